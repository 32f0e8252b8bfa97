"""The camera's own motion over time: which way it faces, how fast it goes, and which way is down.

"Steady" axes travel with the camera but do not turn with it. They begin as its axes in the first frame.
"""

import math

import numpy as np

from ....kernels import records
from ....kernels.simt import helper
from .vectors import Record, cross, dot, length, plus, scaled, store, turned, turned_back, unit, vector

OWN_MOTION = np.dtype(
    [
        ("to_steady", "f8", (3, 3)),  # from the camera's axes
        ("to_body", "f8", (3, 3)),  # from the camera's axes
        ("to_world", "f8", (3, 3)),  # from the camera's axes, by the autopilot
        ("has_attitude", "?"),
        ("felt_turn", "?"),  # the forecast of the turn came from the attitude
        ("turn_rps", "f8", 3),
        ("velocity_mps", "f8", 3),
        ("down", "f8", 3),
        ("travelled_m", "f8"),
        ("watched_s", "f8"),
        ("measured_s", "f8"),  # for how long the images have given the motion
        ("supported", "?"),
        ("sweeps", "i8"),  # of the way ahead, since it began to move
    ],
    align=True,
)

_VELOCITY_LAG_S = 0.12
_LEVEL_LAG_S = 3.0  # without an attitude, the aircraft is taken to be level on average


@helper
def forecast_motion(
    own: Record, elapsed_s: float, attitude: np.ndarray, has_attitude: bool, expected: np.ndarray
) -> None:
    """`attitude` turns body axes into the world's. Fills in the motion fields of `expected`."""
    turn, turn_sigma = scaled(vector(own.turn_rps), elapsed_s), 0.01 + elapsed_s
    volume = dot(cross(vector(attitude[0]), vector(attitude[1])), vector(attitude[2]))
    has_attitude = has_attitude and abs(volume - 1) < 0.01  # one NaN would stay in the state for good
    own.felt_turn = has_attitude and own.has_attitude
    if has_attitude:
        change = (0.0, 0.0, 0.0)
        for row in range(3):
            now = turned_back(own.to_body, vector(attitude[row]))
            change = plus(change, cross(now, vector(own.to_world[row])), 0.5)
            store(own.to_world[row], 0, now)
        if own.felt_turn:
            turn, turn_sigma = change, 0.002 + 0.05 * elapsed_s
    own.has_attitude = has_attitude
    store(expected, records.ROTATION, turn)
    # In a distant scene a sideways drift looks like a turn, so the forecast leans towards standing still.
    lean = math.exp(-elapsed_s / 0.5)
    store(
        expected,
        records.TRANSLATION,
        scaled(turned_back(own.to_steady, vector(own.velocity_mps)), lean * elapsed_s),
    )
    speed_sigma = 1.0 + 5.0 * math.exp(-own.measured_s / 0.1)
    for axis in range(3):
        expected[records.SIGMA + axis] = turn_sigma
        expected[records.SIGMA + 3 + axis] = speed_sigma * elapsed_s + 1e-6


@helper
def _rotate(rotation: np.ndarray, turn: tuple) -> None:
    """Follows `rotation` with a turn about the camera's own axes."""
    angle, axis = length(turn), unit(turn)
    for row in range(3):
        old = vector(rotation[row])
        new = plus(scaled(old, math.cos(angle)), cross(old, axis), math.sin(angle))
        store(rotation[row], 0, plus(new, axis, dot(old, axis) * (1 - math.cos(angle))))


@helper
def update_motion(own: Record, elapsed_s: float, motion: np.ndarray) -> None:
    """`elapsed_s` is zero for a frame that follows no other."""
    own.supported = motion[records.INLIERS] > 0
    if elapsed_s > 0:
        own.watched_s += elapsed_s
        own.measured_s = own.measured_s + elapsed_s if own.supported else 0.0
        velocity = turned(own.to_steady, scaled(vector(motion, records.TRANSLATION), 1 / elapsed_s))
        share = max(1 - math.exp(-elapsed_s / _VELOCITY_LAG_S), elapsed_s / own.watched_s)
        old = vector(own.velocity_mps)
        store(own.velocity_mps, 0, plus(old, plus(velocity, old, -1.0), share))
        own.travelled_m += length(vector(own.velocity_mps)) * elapsed_s
        turn = vector(motion, records.ROTATION)
        store(own.turn_rps, 0, scaled(turn, (1.0 if own.supported else 0.5) / elapsed_s))
        _rotate(own.to_steady, turn)
    down = turned(own.to_steady, vector(own.to_world[2] if own.has_attitude else own.to_body[2]))
    if elapsed_s > 0 and not own.has_attitude:
        share = elapsed_s / min(own.watched_s + elapsed_s, _LEVEL_LAG_S)
        down = unit(plus(scaled(vector(own.down), 1 - share), down, share))
    store(own.down, 0, down)
