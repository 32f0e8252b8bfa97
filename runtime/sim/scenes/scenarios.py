"""Plans each kind of scene by rejection sampling: the camera's path, and the objects that hit or pass it."""

from typing import List, NamedTuple, Optional, Tuple

import numpy as np
from numpy.random import Generator

from ...camera.frame import Rig
from ...errors import InputError
from .air import BALL_TABLE, AirTrajectory, Ball, random_wind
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
from .options import OBSTACLES, TOUR, SimOptions, require_possible

QUICK_FLIGHT_S = (0.65, 0.85)
LOB_FLIGHT_S = (0.9, 1.5)
THROW_SPEED_MPS = (5.0, 12.0)
MISS_M = 1.5
MAX_PILLAR_WIDTH_M = 0.6
_MIN_PASS_M = 1.2  # nothing harmless passes nearer
MAX_REST_S = 0.6  # the longest that a scene waits for its first release
_LEVEL_KINDS, _MISS_KINDS = ("flyer", "flyby"), ("miss", "flyby")
_SHAPES = ("ball",) * 6 + ("box", "box", "ellipsoid", "bottle")
_FLIGHTS_S = {"miss": QUICK_FLIGHT_S, "cross": (0.8, 1.1), "recede": (0.8, 1.1), "flyby": (1.6, 2.6)}
_HARMLESS_KINDS = ("miss", "miss", "miss", "cross", "recede", "flyby")
_FLYER_RADIUS_M = (0.15, 0.3)
_WIDE_M = (1.3, 2.2)
_MAX_TRIES = 12
_CALM = np.zeros(3)
_ARENA_M = 12.0  # beyond the circuit, for objects to fly in


class Wall(NamedTuple):
    """A wall or another obstacle across the path. Contact is when the camera would reach it."""

    contact_s: float
    speed_mps: float
    normal: np.ndarray  # pointing away from the camera
    shape: str = "wall"  # or one of OBSTACLES


class Scenario(NamedTuple):
    """Everything in a scene that moves, or that the camera may hit."""

    path: CameraPath
    bodies: List[Body]
    duration_s: float
    wall: Optional[Wall] = None
    pillars_m: Optional[np.ndarray] = None  # their bases, if the trajectories were planned around them
    wind_mps: Optional[np.ndarray] = None  # if they were planned in one


def _camera_path(rng: Generator, kind: str, options: SimOptions, north_s: float) -> CameraPath:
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
    return CameraPath(rng, speed_mps * (flying and moving), yaw_rate_rps * (turning and moving), north_s)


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


def _launch_point(rng: Generator, rig: Rig, path: CameraPath, time_s: float, distance_m: float) -> np.ndarray:
    """Draws a point on any bearing in view, usually at hand height and sometimes at a balcony's."""
    bearing_rad = path.yaw_rad(time_s) + rng.uniform(-1, 1) * np.arctan(rig.width / 2 / rig.focal_px)
    height_m = rng.uniform(0.8, 2.3) if rng.random() < 0.7 else rng.uniform(2.3, 4.5)
    return path.position(time_s) + distance_m * horizontal(bearing_rad) + (0, 0, GROUND_M - height_m)


def _pass_offset_m(closing_mps: np.ndarray, miss: np.ndarray) -> np.ndarray:
    """The point `miss` metres (aside, below) off, square to the closing velocity."""
    closing = unit(closing_mps)
    side = unit((closing[1], -closing[0], 0))
    below = (closing[2] * side[1], -closing[2] * side[0], closing[1] * side[0] - closing[0] * side[1])
    return miss[0] * side + miss[1] * np.array(below)


def _aim(
    path: CameraPath, start_m: np.ndarray, times_s: Tuple[float, float], falls: bool, miss: np.ndarray
) -> Trajectory:
    """Solves for the trajectory whose closest approach is at times_s[1], `miss` metres (aside, below) off."""
    flight_s, acceleration = times_s[1] - times_s[0], GRAVITY_MPS2 * falls
    camera_m, camera_mps, offset_m = path.position(times_s[1]), path.velocity(times_s[1]), np.zeros(3)
    for _ in range(8):
        launch_mps = (camera_m + offset_m - start_m) / flight_s - acceleration * flight_s / 2
        offset_m = _pass_offset_m(launch_mps + acceleration * flight_s - camera_mps, miss)
    return Trajectory(times_s[0], start_m, launch_mps, acceleration)


def _sample_approach(
    rng: Generator, rig: Rig, path: CameraPath, kind: str, times_s: Tuple[float, float], miss: np.ndarray
) -> Optional[Trajectory]:
    """Draws a throw or a level approach. None if its speed is implausible or it leaves the view early."""
    flight_s, flyer = times_s[1] - times_s[0], kind in _LEVEL_KINDS
    start_m = _launch_point(rng, rig, path, times_s[0], rng.uniform(2.5, 12 + path.speed_mps) * flight_s)
    if flyer:
        start_m[2] = miss[1]
    trajectory = _aim(path, start_m, times_s, not flyer, miss)
    if not THROW_SPEED_MPS[0] <= np.linalg.norm(trajectory.launch_mps) <= THROW_SPEED_MPS[1]:
        return None
    return trajectory if _is_seen_coming(rig, path, trajectory, times_s[1], kind in _MISS_KINDS) else None


def _is_seen_coming(
    rig: Rig, path: CameraPath, trajectory: Trajectory, contact_s: float, misses: bool
) -> bool:
    """Whether it is launched at the aircraft, in view, and stays there for most of its flight."""
    launch_s, flight_s = trajectory.launch_s, contact_s - trajectory.launch_s
    if trajectory.launch_mps @ (path.position(launch_s) - trajectory.start_m) * flight_s < 4:
        return False  # tossed straight up, for the aircraft to fly into
    # Anything that misses leaves the view early, and so does a hit at the rim of a narrow one.
    visible_share = (0.3 if misses else 0.75) * min(
        1, 1.4 * min(rig.width, 1.34 * rig.height) / 2 / rig.focal_px
    )
    later_s = launch_s + flight_s * visible_share * np.linspace(0.2, 1, 5)
    stays_in_view = all(_in_view(rig, path, trajectory, time_s, or_above=True) for time_s in later_s)
    return stays_in_view and _in_view(rig, path, trajectory, launch_s)


def _sample_ball(
    rng: Generator,
    rig: Rig,
    path: CameraPath,
    ball: Ball,
    times_s: Tuple[float, float],
    miss: np.ndarray,
    wind_mps: np.ndarray,
) -> Optional[Trajectory]:
    """As `_sample_approach`, for a ball in air, which is aimed by the shooting method."""
    from scipy.optimize import root  # slow to import, and only these scenes need it

    launch_s, contact_s = times_s
    start_m = _launch_point(rng, rig, path, launch_s, rng.uniform(*ball.range_m))
    if ball.kicked:
        start_m[2] = GROUND_M - ball.radius_m
    spin_rps = unit(rng.normal(size=3)) * rng.uniform(0, ball.max_spin_rps)
    camera_m, camera_mps = path.position(contact_s), path.velocity(contact_s)

    def launched(launch_mps: np.ndarray) -> Trajectory:
        return AirTrajectory(launch_s, start_m, launch_mps, ball, wind_mps, spin_rps)

    def aiming_error_m(launch_mps: np.ndarray) -> np.ndarray:
        flight = launched(launch_mps)
        return (
            flight.position(contact_s)
            - camera_m
            - _pass_offset_m(flight.velocity(contact_s) - camera_mps, miss)
        )

    aimed = root(aiming_error_m, _aim(path, start_m, times_s, True, miss).launch_mps, tol=1e-6)
    if not (aimed.success and ball.speed_mps[0] <= np.linalg.norm(aimed.x) <= ball.speed_mps[1]):
        return None
    trajectory = launched(aimed.x)
    return trajectory if _is_seen_coming(rig, path, trajectory, contact_s, np.hypot(*miss) > 1) else None


def _sample_pass(
    rng: Generator, rig: Rig, path: CameraPath, kind: str, times_s: Tuple[float, float], falls: bool
) -> Optional[Trajectory]:
    """Draws a trajectory that recedes, or crosses the view. None if it comes too near or is not seen."""
    launch_s, end_s = times_s
    speed_mps, acceleration = rng.uniform(4, 10), GRAVITY_MPS2 * falls
    if kind == "recede":
        start_m = _launch_point(
            rng, rig, path, launch_s, rng.uniform(1.5, 4) + path.speed_mps * min(launch_s, MAX_REST_S)
        )
        bearing_rad, visible_s = path.yaw_rad(launch_s) + rng.uniform(-0.4, 0.4), launch_s
        launch_mps = (speed_mps + path.speed_mps) * horizontal(bearing_rad) - acceleration * rng.uniform(
            0.3, 0.6
        )
    else:
        visible_s = launch_s + rng.uniform(0.35, 0.6)
        across_mps = speed_mps * horizontal(
            path.yaw_rad(visible_s) + rng.choice((-1, 1)) * rng.uniform(1.35, 1.8)
        )
        crossing_m = path.position(visible_s) + rng.uniform(1.3, 3.5) * horizontal(path.yaw_rad(visible_s))
        crossing_m[2] = rng.uniform(-0.7, 0.5)
        launch_mps = across_mps - acceleration * (visible_s - launch_s)
        start_m = crossing_m - (launch_mps + across_mps) / 2 * (visible_s - launch_s)
    trajectory = Trajectory(launch_s, start_m, launch_mps, acceleration)
    times = np.linspace(launch_s, end_s + 2, 300)
    clear = np.linalg.norm(trajectory.position(times) - path.position(times), axis=1).min() > _MIN_PASS_M
    airborne = trajectory.position(np.array(times_s))[:, 2].max() < GROUND_M - 0.3
    return trajectory if clear and airborne and _in_view(rig, path, trajectory, visible_s) else None


def blocks_path(path: CameraPath, point_m: np.ndarray, time_s: float) -> bool:
    """Whether something standing at `point_m` is within the stopping distance on the camera's path."""
    (north_m, east_m, _), (north, east, _) = point_m - path.position(time_s), path.heading(time_s)
    ahead_m, aside_m = north_m * north + east_m * east, east_m * north - north_m * east
    return path.speed_mps > 0 and abs(aside_m) < MISS_M and ahead_m < stopping_distance_m(path.speed_mps)


def occludes(foot_m: np.ndarray, radius_m: float, cameras_m: np.ndarray, flight_m: np.ndarray) -> bool:
    """Whether an upright cylinder crosses any line of sight from `cameras_m[i]` to `flight_m[i]`."""
    sight_line, offset = (flight_m - cameras_m)[:, :2], (foot_m - cameras_m)[:, :2]
    share = np.clip((sight_line * offset).sum(axis=1) / ((sight_line * sight_line).sum(axis=1) + 1e-9), 0, 1)
    return bool(np.linalg.norm(offset - share[:, None] * sight_line, axis=1).min() < radius_m)


def plan_body(
    rng: Generator,
    rig: Rig,
    path: CameraPath,
    kind: str,
    times_s: Tuple[float, float],
    wind_mps: np.ndarray = _CALM,
    wide: bool = False,
) -> Optional[Body]:
    """Draws one object for a scene of this kind, launched at times_s[0]. None if none fits the view.

    A `wide` one misses.
    """
    passing = kind in ("recede", "cross")
    flies = kind in _LEVEL_KINDS or (passing and rng.random() < 0.3)
    if ball := BALL_TABLE.get(kind):
        shape, radius_m = "ball", ball.radius_m
    else:
        shape = str(rng.choice(("bird", "drone") if flies else _SHAPES))
        radius_m = rng.uniform(*_FLYER_RADIUS_M) if flies else rng.uniform(0.06, 0.12)
    miss_m = MISS_M if kind in _MISS_KINDS else (AIRCRAFT_RADIUS_M + 0.8 * radius_m) * np.sqrt(rng.random())
    if wide:
        miss_m = rng.uniform(*_WIDE_M)
    miss = miss_m * horizontal(rng.uniform(0, 2 * np.pi))[:2]
    for _ in range(150):
        if passing:
            trajectory = _sample_pass(rng, rig, path, kind, times_s, not flies)
        elif ball:
            trajectory = _sample_ball(rng, rig, path, ball, times_s, miss, wind_mps)
        else:
            trajectory = _sample_approach(rng, rig, path, kind, times_s, miss)
        if trajectory is None:
            continue
        body = Body(rng, shape, radius_m, trajectory, path)
        if not passing and abs(body.contact_s - times_s[1]) + abs(body.miss_m - miss_m) > 0.005:
            continue
        if not flies and rng.random() < 0.6 and not blocks_path(path, trajectory.start_m, body.launch_s):
            body.appears_s = -np.inf
        return body
    return None


def _sample_obstacle(rng: Generator, kind: str, options: SimOptions) -> Scenario:
    path, contact_s = _camera_path(rng, "wall", options, 0), rng.uniform(3, 4)
    wall, bodies = Wall(contact_s, path.speed_mps, horizontal(rng.uniform(-0.4, 0.4)), kind), []
    if kind == "drone":
        place_m = path.position(contact_s) + np.array([0, *rng.uniform(-0.25, 0.25, 2)])
        hovering = Trajectory(0.0, place_m, np.zeros(3), np.zeros(3))
        bodies.append(Body(rng, "drone", rng.uniform(*_FLYER_RADIUS_M), hovering, path))
    return Scenario(path, bodies, contact_s - 0.6 / path.speed_mps, wall)


def _sample_wide(rng: Generator, rig: Rig, options: SimOptions) -> Optional[Scenario]:
    """Draws up to three balls in air, of different kinds, that all miss."""
    path, wind_mps, bodies = _camera_path(rng, "miss", options, 0.8), random_wind(rng), []
    for kind in rng.permutation(list(BALL_TABLE))[:3]:
        launch_s = rng.uniform(0.3, MAX_REST_S)
        times_s = launch_s, launch_s + rng.uniform(*(options.flight_s or BALL_TABLE[kind].flight_s))
        if body := plan_body(rng, rig, path, kind, times_s, wind_mps, wide=True):
            bodies.append(body)
    return (
        Scenario(path, bodies, max(each.contact_s for each in bodies), wind_mps=wind_mps) if bodies else None
    )


def _sample_scenario(rng: Generator, rig: Rig, kind: str, options: SimOptions) -> Optional[Scenario]:
    if kind in ("hover", "fly", "turn", "flicker"):
        duration_s = rng.uniform(1.2, 2)
        return Scenario(_camera_path(rng, kind, options, duration_s / 2), [], duration_s)
    if kind == "wall" or kind in OBSTACLES:
        return _sample_obstacle(rng, kind, options)
    if kind == "wide":
        return _sample_wide(rng, rig, options)

    launch_s = rng.uniform(0.3, MAX_REST_S)
    ball = BALL_TABLE.get(kind)
    flights_s = options.flight_s or (
        ball.flight_s if ball else LOB_FLIGHT_S if kind == "lob" else QUICK_FLIGHT_S
    )
    spans_s = [(launch_s, launch_s + rng.uniform(*flights_s))]
    if kind == "double":
        launch_s += rng.uniform(0, 0.2)
        spans_s.append((launch_s, launch_s + rng.uniform(*flights_s)))
    elif kind in _LEVEL_KINDS:
        spans_s = [(0.0, rng.uniform(1.6, 2.6))]
    elif kind in ("recede", "cross"):
        spans_s = [(launch_s, launch_s + rng.uniform(0.8, 1.1))]
    duration_s = max(end_s for _, end_s in spans_s)
    path = _camera_path(rng, kind, options, duration_s / 2)
    wind_mps = random_wind(rng) if ball else _CALM
    bodies = [body for span_s in spans_s if (body := plan_body(rng, rig, path, kind, span_s, wind_mps))]
    if len(bodies) < len(spans_s):
        return None
    return Scenario(path, bodies, duration_s + 0.1 * (kind == "miss"), wind_mps=wind_mps if ball else None)


def plan_scenario(rng: Generator, rig: Rig, kind: str, options: SimOptions) -> Scenario:
    """Draws a scenario of any kind but a tour."""
    require_possible(kind, options)
    for _ in range(40):
        scenario = _sample_scenario(rng, rig, kind, options)
        if scenario is not None:
            return scenario
    raise InputError(f"no {kind} scene fits in this camera's view: shorten the focal length or the baseline")


def _sample_harmless(rng: Generator, rig: Rig, path: CameraPath, launch_s: float) -> Optional[Body]:
    """Draws a harmless object, which vanishes when it lands or has long passed."""
    kind = str(rng.choice(_HARMLESS_KINDS))
    end_s = launch_s + rng.uniform(*_FLIGHTS_S[kind])
    body = plan_body(rng, rig, path, kind, (launch_s, end_s))
    if body is not None:
        times_s = np.linspace(launch_s, end_s + 0.5, 100)
        body.vanishes_s = float(times_s[body.position(times_s)[:, 2] < GROUND_M].max(initial=launch_s))
        body.appears_s = max(body.appears_s, launch_s - MAX_REST_S)
    return body


def add_bystanders(rng: Generator, rig: Rig, scenario: Scenario, count: int) -> Scenario:
    """Adds harmless objects, all in flight just after the main launch. None with a wall, which hides them."""
    if scenario.wall or not count:
        return scenario
    main = scenario.bodies[0] if scenario.bodies else None
    release_s = max(main.launch_s, main.contact_s - 1.2 if main.hits else 0, 0.3) if main else 0.3
    crowd: List[Body] = []
    for _ in range(_MAX_TRIES * count):
        body = _sample_harmless(rng, rig, scenario.path, release_s + rng.uniform(-0.29, 0.05))
        crowd += [body] if body else []
        if len(crowd) == count:
            return scenario._replace(bodies=scenario.bodies + crowd)
    raise InputError("no bystanders fit in this camera's view: shorten the focal length or the baseline")


def _stays_clear(path: CameraPath, body: Body) -> bool:
    """Whether it also misses an aircraft that holds its velocity from any moment, so any alarm is false."""
    for now_s in np.linspace(body.launch_s, body.vanishes_s, 12):
        later_s = np.linspace(now_s, now_s + 1.5, 100)
        coasting_m = path.position(now_s) + (later_s - now_s)[:, None] * path.velocity(now_s)
        if np.linalg.norm(body.position(later_s) - coasting_m, axis=1).min() < _MIN_PASS_M:
            return False
    return True


def _fits_circuit(rig: Rig, path: Circuit, pillars_m: np.ndarray, body: Body) -> bool:
    times_s = np.linspace(max(body.appears_s, 0), body.vanishes_s, 40)
    cameras_m, flight_m = path.position(times_s), body.position(times_s)
    if np.linalg.norm(flight_m, axis=1).max() > path.radius_m + _ARENA_M or not _stays_clear(path, body):
        return False
    clearance_m = MAX_PILLAR_WIDTH_M + 0.3 + rig.baseline_m
    return not any(occludes(foot_m, clearance_m, cameras_m, flight_m) for foot_m in pillars_m)


def plan_tour(rng: Generator, rig: Rig, options: SimOptions) -> Scenario:
    """Draws laps between two rings of pillars, with a harmless object every two or three seconds."""
    require_possible(TOUR, options)
    path, spacing_m = Circuit(rng), rng.uniform(6, 14)
    rings_m = path.radius_m + np.array([-1, 1]) * (3 + MAX_PILLAR_WIDTH_M / 2)
    pillars_m = np.array(
        [
            ring_m * horizontal(rad)
            for ring_m in rings_m
            for rad in np.arange(0, 2 * np.pi, spacing_m / ring_m)
        ]
    )
    bodies, launch_s = [], rng.uniform(0.5, 2)
    while launch_s < options.tour_s:
        samples = (_sample_harmless(rng, rig, path, launch_s) for _ in range(_MAX_TRIES))
        body = next((body for body in samples if body and _fits_circuit(rig, path, pillars_m, body)), None)
        bodies += [body] if body else []
        launch_s += rng.uniform(1, 4)
    return Scenario(path, bodies, options.tour_s, pillars_m=pillars_m)
