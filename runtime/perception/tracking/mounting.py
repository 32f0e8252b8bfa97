"""Checks the camera's mounting angles: the turns that it sees must be those that the autopilot feels."""

import math

import numpy as np

from ....kernels import records
from ....kernels.simt import helper
from .vectors import Record, dot, length, plus, scaled, store, vector

MOUNTING = np.dtype(
    [
        ("felt_rad", "f8", 3),  # recent turning, in the camera's axes as the settings give them
        ("seen_rad", "f8", 3),
        ("together", "f8", (3, 3)),  # sums of their products
        ("felt_square", "f8"),
        ("seen_square", "f8"),
        ("compared_s", "f8"),
    ]
)

_RECENT_S = 0.4  # long enough to drown the attitude's jitter and lateness
_MEMORY_S = 60.0
_ENOUGH = math.radians(5) ** 2  # times a second
_SHORTEST_S = 2.0  # any two turns look in step for a moment


@helper
def compare_turns(mounting: Record, elapsed_s: float, expected: np.ndarray, motion: np.ndarray) -> None:
    """For a frame whose forecast came from the attitude, and whose motion from the images."""
    recent, kept = math.exp(-elapsed_s / _RECENT_S), math.exp(-elapsed_s / _MEMORY_S)
    felt = plus(vector(expected, records.ROTATION), vector(mounting.felt_rad), recent)
    seen = plus(vector(motion, records.ROTATION), vector(mounting.seen_rad), recent)
    store(mounting.felt_rad, 0, felt)
    store(mounting.seen_rad, 0, seen)
    for row in range(3):
        store(
            mounting.together[row],
            0,
            plus(scaled(vector(mounting.together[row]), kept), seen, felt[row] * elapsed_s),
        )
    mounting.compared_s += elapsed_s
    mounting.felt_square = kept * mounting.felt_square + dot(felt, felt) * elapsed_s
    mounting.seen_square = kept * mounting.seen_square + dot(seen, seen) * elapsed_s


@helper
def mounting_error_deg(mounting: Record) -> float:
    """The angle between the two. Zero until both have turned enough and in step, as a file never does."""
    m, felt, seen = mounting.together, mounting.felt_square, mounting.seen_square
    shared = (
        dot(vector(m[0]), vector(m[0])) + dot(vector(m[1]), vector(m[1])) + dot(vector(m[2]), vector(m[2]))
    )
    if (
        min(felt, seen) < max(_ENOUGH, 0.5 * max(felt, seen))
        or shared < 0.25 * felt * seen
        or mounting.compared_s < _SHORTEST_S
    ):
        return 0.0
    twist = length((m[1, 2] - m[2, 1], m[2, 0] - m[0, 2], m[0, 1] - m[1, 0]))
    return math.degrees(math.atan2(twist, m[0, 0] + m[1, 1] + m[2, 2]))
