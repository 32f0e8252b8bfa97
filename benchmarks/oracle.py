"""The best escape that an airframe could make, if it were told the object's true path."""

import math
from functools import lru_cache
from typing import Iterator, Tuple

import numpy as np

from ..runtime.flight import geometry as g
from ..runtime.perception.threat import Vector
from ..runtime.sim.aircraft.airframes import AIRFRAMES, Airframe, AxisResponse
from ..runtime.sim.aircraft.copter import STEP_S, ControlTarget, Copter
from ..runtime.sim.scenes.bodies import Body
from ..runtime.sim.scenes.motion import CameraPath

TOLD_S = 0.15  # after the throw, or after a flyer's scene begins
_SPAN_S = 5.0  # by when every manoeuvre has stopped
_PUSHES_S = np.arange(0.1, 1.55, 0.05)
_REACHES_M = (0.0, 0.5, 1.0, 1.5, 2.0, 2.5)
_BEARINGS_RAD = np.radians(np.arange(0, 360, 5))


def _flat_out(airframe: Airframe, response: AxisResponse, axis: Vector, push_s: float) -> Iterator[float]:
    """Full speed and full feed-forward, then as hard a stop."""
    copter, hardest_mps2 = Copter(airframe), response.acceleration_mps2 + response.feed_forward_mps2
    copter.steer(ControlTarget(None, g.scale(axis, response.speed_mps), g.scale(axis, hardest_mps2)))
    yield from _flown(copter, axis, push_s)
    copter.steer(ControlTarget(None, g.scale(axis, -response.speed_mps), g.scale(axis, -hardest_mps2)))
    while copter.state.time_s < _SPAN_S:
        # Let go in time for the braking to fade just as it stops.
        speed_mps, rate_mps2 = (g.dot(each, axis) for each in copter.state[2:])
        rate_mps2 = max(rate_mps2 - response.jerk_mps3 * response.delay_s, -hardest_mps2)
        if (
            rate_mps2 < 0
            and speed_mps < rate_mps2**2 / (2 * response.jerk_mps3) - rate_mps2 * response.delay_s
        ):
            break
        yield from _flown(copter, axis, copter.state.time_s + STEP_S)
    copter.steer(ControlTarget())
    yield from _flown(copter, axis, _SPAN_S)


def _to_point(airframe: Airframe, axis: Vector, reach_m: float) -> Iterator[float]:
    copter = Copter(airframe)
    copter.steer(ControlTarget(g.scale(axis, reach_m)))
    return _flown(copter, axis, _SPAN_S)


def _flown(copter: Copter, axis: Vector, until_s: float) -> Iterator[float]:
    while copter.state.time_s < until_s - STEP_S / 2:
        yield g.dot(copter.state.position_m, axis)
        copter.step()


@lru_cache(maxsize=8)
def manoeuvres(name: str, clear_m: float) -> Tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Level and upward moves from a hover, in metres at each step, and which pairs stay within the room.

    The copter flies the two independently and alike on every bearing, so each is simulated only once.
    """
    airframe = AIRFRAMES[name]

    def moves(response: AxisResponse, axis: Vector) -> np.ndarray:
        flights = [_flat_out(airframe, response, axis, push_s) for push_s in _PUSHES_S]
        flights += [_to_point(airframe, axis, reach_m) for reach_m in _REACHES_M]
        moved_m = np.array([list(flight) for flight in flights])
        return moved_m[np.abs(moved_m).max(axis=1) <= clear_m]

    levels_m, rises_m = moves(airframe.level, g.FORWARD), moves(airframe.vertical, g.UP)
    rises_m = rises_m[rises_m.min(axis=1) >= 0]  # there is no rangefinder
    return levels_m, rises_m, np.hypot(levels_m[:, None], rises_m).max(axis=2) <= clear_m


def widest_miss_m(body: Body, path: CameraPath, airframe: str, clear_m: float, told_s: float) -> float:
    """The most by which any manoeuvre that begins at `told_s` makes the object miss the aircraft's centre."""
    levels_m, rises_m, allowed = manoeuvres(airframe, clear_m)
    times_s = np.arange(body.launch_s, body.contact_s + 1.0, STEP_S)
    relative_m = body.position(times_s) - path.position(times_s)
    near = np.linalg.norm(relative_m, axis=1) < 2 * clear_m
    if not near.any():
        return math.inf
    north, east, down = relative_m[near].T
    steps = np.clip(np.round((times_s[near] - told_s) / STEP_S).astype(int), 0, levels_m.shape[1] - 1)
    vertical_m2, widest_m2 = (down + rises_m[:, steps]) ** 2, 0.0
    for level_m, rises in zip(levels_m[:, steps], allowed):
        level_m2 = (north - np.outer(np.cos(_BEARINGS_RAD), level_m)) ** 2
        level_m2 += (east - np.outer(np.sin(_BEARINGS_RAD), level_m)) ** 2
        widest_m2 = (level_m2[:, None] + vertical_m2[rises]).min(axis=2).max(initial=widest_m2)
    return math.sqrt(widest_m2)
