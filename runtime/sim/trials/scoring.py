"""Scores a detector's alarms in one scene against the ground truth.

The criteria are constants, not settings, so that no setting can ease a score.
"""

from typing import Any, Dict, List, NamedTuple, Optional, Sequence, Tuple

import numpy as np

from ...perception.threat import Box, Threat
from ..scenes.bodies import Body
from ..scenes.geometry import project, unit
from ..scenes.motion import AIRCRAFT_RADIUS_M
from ..scenes.scenarios import Wall
from ..scenes.scene import THREATS, Scene

WARNING_S = 0.4
FLYER_TOO_EARLY_S = 1.8
BRAKE_DELAY_S, BRAKE_MPS2 = 0.5, 2.5
_MERGE_ALARMS_S = 0.5  # alarms closer together than this would make one dodge
_OFF_CENTRE_M = 0.1  # for a hit nearer the centre than this, every escape direction is right

Alarm = Tuple[float, Threat]


class DetectionScore(NamedTuple):
    """One scene's score. The optional fields describe the first true alarm, where there is one."""

    kind: str
    seed: int
    false_alarms: int
    quiet_s: float  # the time in which an alarm would have been false
    in_time: Optional[bool] = None
    warning_s: Optional[float] = None
    delay_s: Optional[float] = None
    depth_error: Optional[float] = None  # a share of the true depth
    escape_off_deg: Optional[float] = None  # from perpendicular to the closing velocity at contact
    escape_away: Optional[bool] = None


def score_alarms(scene: Scene, alarms: Sequence[Alarm]) -> DetectionScore:
    """Splits alarms into true and false, counts the false ones and measures the first true one."""
    quiet_s = _quiet_until_s(scene)
    true_alarms = [alarm for alarm in alarms if alarm[0] > quiet_s and not _is_for_a_bystander(scene, *alarm)]
    false_s = np.setdiff1d([time_s for time_s, _ in alarms], [time_s for time_s, _ in true_alarms])
    false_alarms = int((np.diff(false_s, prepend=-np.inf) > _MERGE_ALARMS_S).sum())
    score = DetectionScore(scene.kind, scene.seed, false_alarms, max(quiet_s, 0))
    if scene.kind not in THREATS:
        return score
    if not true_alarms:
        return score._replace(in_time=False)
    return score._replace(
        **(
            _score_braking(scene, scene.wall, true_alarms)
            if scene.wall
            else _score_dodge(scene, *true_alarms[0])
        )
    )


def _braking_s(wall: Wall) -> float:
    """The time to contact at which the aircraft can just stop short."""
    return BRAKE_DELAY_S + wall.speed_mps / (2 * BRAKE_MPS2) + AIRCRAFT_RADIUS_M / wall.speed_mps


def _quiet_until_s(scene: Scene) -> float:
    """The time until which any alarm is false."""
    if scene.kind not in THREATS:
        return scene.duration_s
    if scene.wall:
        return scene.wall.contact_s - 2 * _braking_s(scene.wall) - 1 / scene.wall.speed_mps
    if scene.kind == "flyer":
        return scene.objects[0].contact_s - FLYER_TOO_EARLY_S
    return min(body.launch_s for body in _hitting(scene))


def _hitting(scene: Scene) -> List[Body]:
    return [body for body in scene.objects if body.hits]


def _offset_px(scene: Scene, time_s: float, box: Box, body: Body) -> float:
    centre = np.add(box[:2], np.divide(box[2:], 2))
    return float(np.hypot(*(project(scene.rig, scene.pose(time_s), body.position(time_s))[:2] - centre)))


def _is_for_a_bystander(scene: Scene, time_s: float, threat: Threat) -> bool:
    """Whether its box is on a harmless object, and on none that will hit."""
    box = threat.box
    if box is None or not scene.options.bystanders:
        return False
    boxed = [body for body in scene.objects if _offset_px(scene, time_s, box, body) < max(box[2:])]
    return bool(boxed) and not any(body.hits for body in boxed)


def _depth_error(threat: Threat, true_m: float) -> Optional[float]:
    return None if threat.depth_m is None else float(abs(threat.depth_m - true_m) / abs(true_m))


def _score_braking(scene: Scene, wall: Wall, alarms: List[Alarm]) -> Dict[str, Any]:
    time_s, threat = alarms[0]
    brakes_s = [at_s for at_s, alarm in alarms if alarm.escape is not None and alarm.escape[0] < -0.7]
    return {
        "in_time": bool(brakes_s and wall.contact_s - brakes_s[0] >= _braking_s(wall)),
        "warning_s": wall.contact_s - time_s,
        "depth_error": _depth_error(threat, scene.truth(time_s)[0].depth_m),
    }


def _alarmed_object(scene: Scene, time_s: float, threat: Threat) -> Body:
    """The object in flight that is nearest the alarm's box, or without a box the first to arrive."""
    flying, box = [body for body in _hitting(scene) if body.launch_s <= time_s], threat.box
    return min(
        flying, key=lambda body: body.contact_s if box is None else _offset_px(scene, time_s, box, body)
    )


def _score_dodge(scene: Scene, time_s: float, threat: Threat) -> Dict[str, Any]:
    body, hitting = _alarmed_object(scene, time_s, threat), _hitting(scene)
    warning_s = min(each.contact_s for each in hitting) - time_s
    measures = {
        "in_time": warning_s >= WARNING_S,
        "warning_s": warning_s,
        "delay_s": time_s - min(each.launch_s for each in hitting),
        "depth_error": _depth_error(threat, scene.truth(time_s)[scene.objects.index(body)].depth_m),
    }
    if threat.escape is not None:
        escape = scene.pose(time_s).rotation @ threat.escape
        measures["escape_off_deg"] = float(
            np.degrees(np.arcsin(min(abs(escape @ unit(body.closing_mps)), 1)))
        )
        measures["escape_away"] = bool(escape @ body.pass_m < 0) if body.miss_m >= _OFF_CENTRE_M else None
    return measures
