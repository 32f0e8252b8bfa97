"""Closed-loop trials, judged on the true paths."""

from typing import Dict, List, NamedTuple, Optional, Sequence, Tuple

import numpy as np

from ..settings import Settings
from .bodies import Body
from .closed_loop import Flight, fly
from .judge import judge
from .motion import AIRCRAFT_RADIUS_M
from .scenes import Scene, SimOptions, make_scene


class Plan(NamedTuple):
    kind: str
    seed: int
    flight_s: Optional[Tuple[float, float]] = None  # the shortest and longest, in place of the kind's own

    def scene(self) -> Scene:
        return make_scene(self.kind, self.seed, SimOptions(hovering=True, flight_s=self.flight_s))


class Result(NamedTuple):
    """How one airframe fared. Distances are between centres, at their least."""

    miss_m: float
    hit: bool
    warning_s: Optional[float]  # from the first alarming frame to contact
    false_alarms: int
    boxed_frames: int
    latencies_ms: List[float]
    command_ms: Optional[float]


class Trial(NamedTuple):
    plan: Plan
    flight_s: float
    miss_m: float  # without jink
    hit: bool
    results: Dict[str, Result]  # for each airframe


def gaps_m(body: Body, flight: Flight) -> np.ndarray:
    return np.linalg.norm(body.position(flight.times_s) - flight.track_m, axis=1)


def is_hit(body: Body, miss_m: float) -> bool:
    return bool(miss_m < AIRCRAFT_RADIUS_M + body.radius_m)


def run_trial(scene: Scene, airframes: Sequence[str], settings: Settings) -> Trial:
    """For a scene with one object."""
    (body,) = scene.objects
    results = {}
    for name, flight in fly(scene, airframes, settings).items():
        miss_m, verdict = float(gaps_m(body, flight).min()), judge(scene, flight.alarms)
        results[name] = Result(
            miss_m,
            is_hit(body, miss_m),
            verdict.warning_s,
            verdict.false_alarms,
            len(flight.boxed),
            flight.latencies_ms,
            flight.command_ms,
        )
    plan = Plan(scene.kind, scene.seed, scene.options.flight_s)
    return Trial(plan, body.contact_s - body.launch_s, body.miss_m, body.hits, results)
