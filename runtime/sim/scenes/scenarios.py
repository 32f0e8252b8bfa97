"""What happens in each kind of scene: how the camera moves, and what flies at it or past it."""

from typing import List, NamedTuple, Optional, Tuple

import numpy as np
from numpy.random import Generator

from ...camera.frame import Rig
from ...errors import InputError
from .bodies import Body
from .geometry import horizontal, project, unit
from .motion import (
    AIRCRAFT_RADIUS_M,
    GRAVITY_MPS2,
    GROUND_M,
    CameraPath,
    Circuit,
    Trajectory,
    stopping_distance_m,
)
from .options import TOUR, SimOptions, require_possible

QUICK_FLIGHT_S = (0.65, 0.85)
LOB_FLIGHT_S = (0.9, 1.5)
THROW_SPEED_MPS = (5.0, 12.0)
MISS_M = 1.5
WIDEST_PILLAR_M = 0.6
CLEAR_M = 1.2  # nothing harmless passes nearer
RESTS_S = 0.6  # the longest that a scene waits for its first release
_LEVEL, _MISSING = ("flyer", "flyby"), ("miss", "flyby")
_SHAPES = ("ball",) * 6 + ("box", "box", "ellipsoid", "bottle")


class Wall(NamedTuple):
    """A wall across the path. Contact is when the camera would reach it."""

    contact_s: float
    speed_mps: float
    normal: np.ndarray  # pointing away from the camera


class Scenario(NamedTuple):
    path: CameraPath
    bodies: List[Body]
    duration_s: float
    wall: Optional[Wall] = None
    pillars_m: Optional[np.ndarray] = None  # their feet, where the action has been fitted round them


def _camera_path(rng: Generator, kind: str, options: SimOptions, ahead_s: float) -> CameraPath:
    flying, turning = rng.random(2) < (0.4, 0.35)
    flying = kind in ("fly", "wall") or (flying and kind != "hover")
    turning = kind == "turn" or (turning and kind not in ("hover", "wall"))
    # A long lens could not keep a throw in view through the fastest turn.
    fastest_deg = 45 * min(1, 1.4 * options.width / 2 / options.focal_px)
    speed_mps = rng.uniform(1.5 if kind in ("fly", "wall") else 0.5, 4)
    yaw_rate_rps = np.radians(fastest_deg * rng.uniform(0.4 if kind == "turn" else 0.1, 1)) * rng.choice(
        (-1, 1)
    )
    moving = not options.hovering
    return CameraPath(rng, speed_mps * (flying and moving), yaw_rate_rps * (turning and moving), ahead_s)


def _in_view(
    rig: Rig, path: CameraPath, trajectory: Trajectory, time_s: float, or_above: bool = False
) -> bool:
    pose, point_m, margin_px = path.pose(time_s), trajectory.position(time_s), 0.025 * rig.width
    x, y, depth_m = project(rig, pose, point_m)
    if depth_m <= 0 or y > rig.height - margin_px:
        return False
    if y < margin_px:
        return or_above
    return margin_px + rig.focal_px * rig.baseline_m / depth_m < x < rig.width - margin_px


def _start(rng: Generator, rig: Rig, path: CameraPath, time_s: float, distance_m: float) -> np.ndarray:
    """A point on any bearing in view: usually at the height of a hand, sometimes of a balcony."""
    bearing_rad = path.yaw_rad(time_s) + rng.uniform(-1, 1) * np.arctan(rig.width / 2 / rig.focal_px)
    height_m = rng.uniform(0.8, 2.3) if rng.random() < 0.7 else rng.uniform(2.3, 4.5)
    return path.position(time_s) + distance_m * horizontal(bearing_rad) + (0, 0, GROUND_M - height_m)


def _aimed(
    path: CameraPath, start_m: np.ndarray, times_s: Tuple[float, float], falls: bool, miss: np.ndarray
) -> Trajectory:
    """The trajectory that is closest at times_s[1], and then `miss` metres beside and below the camera."""
    flight_s, acceleration = times_s[1] - times_s[0], GRAVITY_MPS2 * falls
    camera_m, camera_mps, offset_m = path.position(times_s[1]), path.velocity(times_s[1]), np.zeros(3)
    for _ in range(8):
        launch_mps = (camera_m + offset_m - start_m) / flight_s - acceleration * flight_s / 2
        closing = unit(launch_mps + acceleration * flight_s - camera_mps)
        side = unit((closing[1], -closing[0], 0))
        below = (closing[2] * side[1], -closing[2] * side[0], closing[1] * side[0] - closing[0] * side[1])
        offset_m = miss[0] * side + miss[1] * np.array(below)
    return Trajectory(times_s[0], start_m, launch_mps, acceleration)


def _approach(
    rng: Generator, rig: Rig, path: CameraPath, kind: str, times_s: Tuple[float, float], miss: np.ndarray
) -> Optional[Trajectory]:
    flight_s, flyer = times_s[1] - times_s[0], kind in _LEVEL
    start_m = _start(rng, rig, path, times_s[0], rng.uniform(2.5, 12 + path.speed_mps) * flight_s)
    if flyer:
        start_m[2] = miss[1]
    trajectory = _aimed(path, start_m, times_s, not flyer, miss)
    if not THROW_SPEED_MPS[0] <= np.linalg.norm(trajectory.launch_mps) <= THROW_SPEED_MPS[1]:
        return None
    if trajectory.launch_mps @ (path.position(times_s[0]) - start_m) * flight_s < 4:
        return None  # tossed straight up, for the aircraft to fly into
    # Anything that misses leaves the view early, and so does a hit at the rim of a narrow one.
    seen = (0.3 if kind in _MISSING else 0.75) * min(
        1, 1.4 * min(rig.width, 1.34 * rig.height) / 2 / rig.focal_px
    )
    later_s = times_s[0] + flight_s * seen * np.linspace(0.2, 1, 5)
    watched = all(_in_view(rig, path, trajectory, time_s, or_above=True) for time_s in later_s)
    return trajectory if watched and _in_view(rig, path, trajectory, times_s[0]) else None


def _passer(
    rng: Generator, rig: Rig, path: CameraPath, kind: str, times_s: Tuple[float, float], falls: bool
) -> Optional[Trajectory]:
    """Something that recedes, or crosses the view close by."""
    launch_s, end_s = times_s
    speed_mps, acceleration = rng.uniform(4, 10), GRAVITY_MPS2 * falls
    if kind == "recede":
        start_m = _start(
            rng, rig, path, launch_s, rng.uniform(1.5, 4) + path.speed_mps * min(launch_s, RESTS_S)
        )
        bearing_rad, seen_s = path.yaw_rad(launch_s) + rng.uniform(-0.4, 0.4), launch_s
        launch_mps = (speed_mps + path.speed_mps) * horizontal(bearing_rad) - acceleration * rng.uniform(
            0.3, 0.6
        )
    else:
        seen_s = launch_s + rng.uniform(0.35, 0.6)
        across_mps = speed_mps * horizontal(
            path.yaw_rad(seen_s) + rng.choice((-1, 1)) * rng.uniform(1.35, 1.8)
        )
        middle_m = path.position(seen_s) + rng.uniform(1.3, 3.5) * horizontal(path.yaw_rad(seen_s))
        middle_m[2] = rng.uniform(-0.7, 0.5)
        launch_mps = across_mps - acceleration * (seen_s - launch_s)
        start_m = middle_m - (launch_mps + across_mps) / 2 * (seen_s - launch_s)
    trajectory = Trajectory(launch_s, start_m, launch_mps, acceleration)
    times = np.linspace(launch_s, end_s + 2, 300)
    clear = np.linalg.norm(trajectory.position(times) - path.position(times), axis=1).min() > CLEAR_M
    aloft = trajectory.position(np.array(times_s))[:, 2].max() < GROUND_M - 0.3
    return trajectory if clear and aloft and _in_view(rig, path, trajectory, seen_s) else None


def in_the_way(path: CameraPath, point_m: np.ndarray, time_s: float) -> bool:
    """Whether something standing at a point would be an obstacle in its own right by then."""
    (north_m, east_m, _), (north, east, _) = point_m - path.position(time_s), path.heading(time_s)
    ahead_m, aside_m = north_m * north + east_m * east, east_m * north - north_m * east
    return path.speed_mps > 0 and abs(aside_m) < MISS_M and ahead_m < stopping_distance_m(path.speed_mps)


def hides(foot_m: np.ndarray, radius_m: float, cameras_m: np.ndarray, flight_m: np.ndarray) -> bool:
    """Whether something upright ever stands between the camera and an object, given both at some times."""
    sight, offset = (flight_m - cameras_m)[:, :2], (foot_m - cameras_m)[:, :2]
    share = np.clip((sight * offset).sum(axis=1) / ((sight * sight).sum(axis=1) + 1e-9), 0, 1)
    return bool(np.linalg.norm(offset - share[:, None] * sight, axis=1).min() < radius_m)


def plan_body(
    rng: Generator, rig: Rig, path: CameraPath, kind: str, times_s: Tuple[float, float]
) -> Optional[Body]:
    passing = kind in ("recede", "cross")
    flies = kind in _LEVEL or (passing and rng.random() < 0.3)
    shape = str(rng.choice(("bird", "drone") if flies else _SHAPES))
    radius_m = rng.uniform(0.15, 0.3) if flies else rng.uniform(0.06, 0.12)
    miss_m = MISS_M if kind in _MISSING else (AIRCRAFT_RADIUS_M + 0.8 * radius_m) * np.sqrt(rng.random())
    miss = miss_m * horizontal(rng.uniform(0, 2 * np.pi))[:2]
    for _ in range(150):
        if passing:
            trajectory = _passer(rng, rig, path, kind, times_s, not flies)
        else:
            trajectory = _approach(rng, rig, path, kind, times_s, miss)
        if trajectory is None:
            continue
        body = Body(rng, shape, radius_m, trajectory, path)
        if not passing and abs(body.contact_s - times_s[1]) + abs(body.miss_m - miss_m) > 0.005:
            continue
        if not flies and rng.random() < 0.6 and not in_the_way(path, trajectory.start_m, body.launch_s):
            body.appears_s = -np.inf
        return body
    return None


def _attempt(rng: Generator, rig: Rig, kind: str, options: SimOptions) -> Optional[Scenario]:
    if kind in ("hover", "fly", "turn", "flicker"):
        duration_s = rng.uniform(1.2, 2)
        return Scenario(_camera_path(rng, kind, options, duration_s / 2), [], duration_s)
    if kind == "wall":
        path, contact_s = _camera_path(rng, kind, options, 0), rng.uniform(3, 4)
        wall = Wall(contact_s, path.speed_mps, horizontal(rng.uniform(-0.4, 0.4)))
        return Scenario(path, [], contact_s - 0.6 / path.speed_mps, wall)

    launch_s = rng.uniform(0.3, RESTS_S)
    flights_s = options.flight_s or (LOB_FLIGHT_S if kind == "lob" else QUICK_FLIGHT_S)
    spans_s = [(launch_s, launch_s + rng.uniform(*flights_s))]
    if kind == "double":
        launch_s += rng.uniform(0, 0.2)
        spans_s.append((launch_s, launch_s + rng.uniform(*flights_s)))
    elif kind in _LEVEL:
        spans_s = [(0.0, rng.uniform(1.6, 2.6))]
    elif kind in ("recede", "cross"):
        spans_s = [(launch_s, launch_s + rng.uniform(0.8, 1.1))]
    duration_s = max(end_s for _, end_s in spans_s)
    path = _camera_path(rng, kind, options, duration_s / 2)
    bodies = [
        body for body in (plan_body(rng, rig, path, kind, span_s) for span_s in spans_s) if body is not None
    ]
    return (
        Scenario(path, bodies, duration_s + 0.1 * (kind == "miss")) if len(bodies) == len(spans_s) else None
    )


def plan_scenario(rng: Generator, rig: Rig, kind: str, options: SimOptions) -> Scenario:
    require_possible(kind, options)
    for _ in range(40):
        action = _attempt(rng, rig, kind, options)
        if action is not None:
            return action
    raise InputError(f"no {kind} scene fits in this camera's view: shorten the focal length or the baseline")


_FLIGHTS_S = {"miss": QUICK_FLIGHT_S, "cross": (0.8, 1.1), "recede": (0.8, 1.1), "flyby": (1.6, 2.6)}
_KINDS = ("miss", "miss", "miss", "cross", "recede", "flyby")
_TRIES = 12
_ARENA_M = 12.0  # beyond the circuit, for objects to fly in


def _harmless(rng: Generator, rig: Rig, path: CameraPath, launch_s: float) -> Optional[Body]:
    """It is gone once it has reached the ground, or has long passed."""
    kind = str(rng.choice(_KINDS))
    end_s = launch_s + rng.uniform(*_FLIGHTS_S[kind])
    body = plan_body(rng, rig, path, kind, (launch_s, end_s))
    if body is not None:
        times_s = np.linspace(launch_s, end_s + 0.5, 100)
        body.gone_s = float(times_s[body.position(times_s)[:, 2] < GROUND_M].max(initial=launch_s))
        body.appears_s = max(body.appears_s, launch_s - RESTS_S)
    return body


def with_bystanders(rng: Generator, rig: Rig, action: Scenario, count: int) -> Scenario:
    """They are all in flight just after the scene's own release. A wall would hide them, and gets none."""
    if action.wall or not count:
        return action
    own = action.bodies[0] if action.bodies else None
    busy_s = max(own.launch_s, own.contact_s - 1.2 if own.hits else 0, 0.3) if own else 0.3
    crowd: List[Body] = []
    for _ in range(_TRIES * count):
        body = _harmless(rng, rig, action.path, busy_s + rng.uniform(-0.29, 0.05))
        crowd += [body] if body else []
        if len(crowd) == count:
            return action._replace(bodies=action.bodies + crowd)
    raise InputError("no bystanders fit in this camera's view: shorten the focal length or the baseline")


def _stays_clear(path: CameraPath, body: Body) -> bool:
    """Even if the aircraft held its velocity from some moment on: otherwise an alarm would be right."""
    for now_s in np.linspace(body.launch_s, body.gone_s, 12):
        later_s = np.linspace(now_s, now_s + 1.5, 100)
        coasting_m = path.position(now_s) + (later_s - now_s)[:, None] * path.velocity(now_s)
        if np.linalg.norm(body.position(later_s) - coasting_m, axis=1).min() < CLEAR_M:
            return False
    return True


def _fits(rig: Rig, path: Circuit, pillars_m: np.ndarray, body: Body) -> bool:
    times_s = np.linspace(max(body.appears_s, 0), body.gone_s, 40)
    cameras_m, flight_m = path.position(times_s), body.position(times_s)
    if np.linalg.norm(flight_m, axis=1).max() > path.radius_m + _ARENA_M or not _stays_clear(path, body):
        return False
    room_m = WIDEST_PILLAR_M + 0.3 + rig.baseline_m
    return not any(hides(foot_m, room_m, cameras_m, flight_m) for foot_m in pillars_m)


def plan_tour(rng: Generator, rig: Rig, options: SimOptions) -> Scenario:
    """Laps between two rings of pillars, with an object every two or three seconds."""
    require_possible(TOUR, options)
    path, spacing_m = Circuit(rng), rng.uniform(6, 14)
    rings_m = path.radius_m + np.array([-1, 1]) * (3 + WIDEST_PILLAR_M / 2)
    pillars_m = np.array(
        [
            ring_m * horizontal(rad)
            for ring_m in rings_m
            for rad in np.arange(0, 2 * np.pi, spacing_m / ring_m)
        ]
    )
    bodies, launch_s = [], rng.uniform(0.5, 2)
    while launch_s < options.tour_s:
        tries = (_harmless(rng, rig, path, launch_s) for _ in range(_TRIES))
        body = next((body for body in tries if body and _fits(rig, path, pillars_m, body)), None)
        bodies += [body] if body else []
        launch_s += rng.uniform(1, 4)
    return Scenario(path, bodies, options.tour_s, pillars_m=pillars_m)
