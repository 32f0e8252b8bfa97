"""Scores one camera on simulated scenes and on labelled clips. No setting changes the yardsticks."""

from typing import Any, Dict, List, NamedTuple, Optional, Sequence, Tuple

import numpy as np

from ...models.network.training.data.footage import CollisionInterval, open_labelled
from ...models.network.training.data.labels import ClipLabel
from ...runtime.camera.frame import Rig
from ...runtime.camera.rectify import load_rig
from ...runtime.record.folder import is_recording
from ...runtime.settings import Settings
from ...runtime.sim.scenes.scene import Scene, SimOptions, make_scene
from ...runtime.sim.trials.scoring import Alarm, DetectionScore, score_alarms
from ..score import NoisyAttitude
from .panel import Panel

WARNING_S = 0.25
EARLY_S = 0.5  # before a clip's onset, which is a judgement


class Trial(NamedTuple):
    settings: Settings
    with_peers: bool
    with_attitude: bool = False
    calibrated: bool = False


class Verdict(NamedTuple):
    """A detector's first alarm in a clip."""

    clip: str
    collision: bool
    first_alarm_frame: Optional[int]
    warning_s: Optional[float]  # before contact
    result: str  # in time, early or missed; quiet or false


def left_only(scene: Scene) -> Rig:
    """Spares a scene its right eye, and returns the left one's true rig."""
    scene.eyes = 1
    return scene.rig._replace(baseline_m=0.0)


def _assumed(rig: Rig, settings: Settings) -> Rig:
    return load_rig((), rig.width, rig.height, False, settings.camera, stereo=False)


def score_scene(
    trial: Trial, options: SimOptions, backdrop: Optional[np.ndarray], kind_and_seed: Tuple[str, int]
) -> Dict[str, DetectionScore]:
    scene = make_scene(*kind_and_seed, options, backdrop)
    rig, mask = left_only(scene), None if scene.mask is None else scene.mask[:1]
    panel = Panel(
        rig if trial.calibrated else _assumed(rig, trial.settings), trial.settings, mask, trial.with_peers
    )
    alarms: Dict[str, List[Alarm]] = {name: [] for name in panel.names}
    estimate = NoisyAttitude(scene)
    for frame in scene.frames():
        for name, threat in panel.alarms(
            frame, estimate(frame.time_s) if trial.with_attitude else None
        ).items():
            alarms[name].append((frame.time_s, threat))
    outcomes = {name: score_alarms(scene, raised) for name, raised in alarms.items()}
    return {
        name: each
        if scene.wall or each.warning_s is None
        else each._replace(in_time=each.warning_s >= WARNING_S)
        for name, each in outcomes.items()
    }


def score_clip(trial: Trial, label: ClipLabel) -> Dict[str, Verdict]:
    firsts: Dict[str, Tuple[int, float]] = {}
    span = CollisionInterval(label)
    with open_labelled(label) as (rig, mask, frames):
        # A recording knows its camera.
        rig = rig._replace(baseline_m=0.0) if is_recording(str(label.path)) else _assumed(rig, trial.settings)
        panel = Panel(rig, trial.settings, None if mask is None else mask[None], trial.with_peers)
        for number, frame in frames:
            span.note(number, frame.time_s)
            for name in panel.alarms(frame):
                firsts.setdefault(name, (number, frame.time_s))
    return {name: verdict_of(label, span, firsts.get(name)) for name in panel.names}


def verdict_of(label: ClipLabel, span: CollisionInterval, first: Optional[Tuple[int, float]]) -> Verdict:
    """`first` is the first alarm's frame and time."""
    clip, collision = label.path.name, label.contact_frame is not None
    if first is None:
        return Verdict(clip, collision, None, None, "missed" if collision else "quiet")
    if not collision:
        return Verdict(clip, False, first[0], None, "false")
    early = first[1] < span.onset_s - EARLY_S - 1e-6
    return Verdict(clip, True, first[0], round(span.contact_s - first[1], 3), "early" if early else "in time")


def summarise_clips(verdicts: Sequence[Verdict]) -> Dict[str, Any]:
    warnings_s = [each.warning_s or 0.0 for each in verdicts if each.result == "in time"]
    return {
        "collisions": sum(each.collision for each in verdicts),
        "in_time": len(warnings_s),
        "early": sum(each.result == "early" for each in verdicts),
        "median_warning_s": float(np.median(warnings_s)) if warnings_s else None,
        "harmless": sum(not each.collision for each in verdicts),
        "false_alarm_clips": sum(each.result == "false" for each in verdicts),
    }
