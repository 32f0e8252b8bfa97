"""Runs detectors over the same simulated frames, and sums up how they did."""

from statistics import fmean, median
from typing import Any, Callable, Dict, Iterable, List, Mapping, Optional, Sequence, Tuple

import numpy as np

from ..runtime.sim.scenes.geometry import rotation_matrix
from ..runtime.sim.scenes.options import KINDS, TOUR, SimOptions
from ..runtime.sim.scenes.scene import Scene, make_scene
from ..runtime.sim.trials.scoring import Alarm, DetectionScore, score_alarms
from ..runtime.sim.workers import map_frames

THROWS = ("throw", "double", "lob")
QUICK_THROWS = ("throw", "double")


class NoisyAttitude:
    """An autopilot's estimate: a degree off level, any heading, up to 10 ms old, and jittering."""

    def __init__(self, scene: Scene) -> None:
        self._scene, self._rng = scene, np.random.default_rng(scene.seed)
        self._bias = rotation_matrix((0, 0, self._rng.uniform(-np.pi, np.pi))) @ rotation_matrix(
            self._rng.normal(0, np.radians(0.7), 3)
        )
        self._age_s = self._rng.uniform(0, 0.01)

    def __call__(self, time_s: float) -> np.ndarray:
        jitter = rotation_matrix(self._rng.normal(0, np.radians(0.03), 3))
        return self._bias @ self._scene.pose(time_s - self._age_s).rotation @ jitter


def score_scene(
    makers: Mapping[str, Callable[..., Any]],
    options: SimOptions,
    backdrop: Optional[np.ndarray],
    with_attitude: bool,
    kind_and_seed: Tuple[str, int],
    spread: bool = False,
) -> Dict[str, DetectionScore]:
    """Each maker takes a rig and `mask=`, and gives something that steps like a `Reflex`."""
    scene = make_scene(*kind_and_seed, options, backdrop)
    reflexes = {name: make(scene.rig, mask=scene.mask) for name, make in makers.items()}
    alarms: Dict[str, List[Alarm]] = {name: [] for name in makers}
    estimate = NoisyAttitude(scene)
    for frame in map_frames(lambda frame: frame, scene, spread):
        attitude = estimate(frame.time_s) if with_attitude else None
        for name, reflex in reflexes.items():
            threat = reflex.step(frame, attitude)
            if threat is not None and threat.alarm:
                alarms[name].append((frame.time_s, threat))
    return {name: score_alarms(scene, raised) for name, raised in alarms.items()}


def summarise(outcomes: Sequence[DetectionScore]) -> Dict[str, Dict[str, Any]]:
    """The figures for each kind that occurs, and for "all". None stands where nothing was measured."""
    groups = {kind: [outcome for outcome in outcomes if outcome.kind == kind] for kind in (*KINDS, TOUR)}
    return {kind: _figures(group) for kind, group in {**groups, "all": list(outcomes)}.items() if group}


def _over(statistic: Callable[[Any], float], values: Iterable[Optional[float]]) -> Optional[float]:
    known = [value for value in values if value is not None]
    return float(statistic(known)) if known else None


def _figures(outcomes: List[DetectionScore]) -> Dict[str, Any]:
    def of(*kinds: str) -> List[DetectionScore]:
        return [outcome for outcome in outcomes if outcome.kind in kinds]

    false_alarms, quiet_s = sum(o.false_alarms for o in outcomes), sum(o.quiet_s for o in outcomes)
    # A throw that was never seen counts as endlessly late, so that missing the hard ones does not help.
    delay_s = _over(median, (np.inf if o.delay_s is None else o.delay_s for o in of(*QUICK_THROWS)))
    return {
        "scenes": len(outcomes),
        "throws_warned": _over(fmean, (o.in_time for o in of(*THROWS))),
        "flyers_warned": _over(fmean, (o.in_time for o in of("flyer"))),
        "walls_braked": _over(fmean, (o.in_time for o in of("wall"))),
        "quick_delay_s": delay_s,
        "depth_error": _over(median, (o.depth_error for o in outcomes)),
        "escape_off_deg": _over(median, (o.escape_off_deg for o in outcomes)),
        "escape_away": _over(fmean, (o.escape_away for o in outcomes)),
        "false_alarm_scenes": sum(o.false_alarms > 0 for o in outcomes),
        "false_alarms_per_hour": 3600 * false_alarms / quiet_s if quiet_s else None,
        "quiet_s": quiet_s,
        "late_seeds": [o.seed for o in outcomes if o.in_time is False],
        "false_alarm_seeds": [o.seed for o in outcomes if o.false_alarms],
    }
