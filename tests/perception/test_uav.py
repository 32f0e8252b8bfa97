"""The spotter's boxes reach the common tracker. No other detector takes part, so the alarms are its own."""

from pathlib import Path

import cv2
import numpy as np
import pytest
from jink.kernels import records
from jink.kernels.program import CpuRunner
from jink.runtime.apps.uav.settings import UavSettings
from jink.runtime.errors import InputError
from jink.runtime.perception.evidence import Evidence
from jink.runtime.perception.reflex import Reflex
from jink.runtime.perception.uav import UavStage
from jink.runtime.settings import load_settings
from jink.runtime.sim.scenes.geometry import centred_rig
from jink.runtime.sim.scenes.scene import SimOptions, make_scene

SKY = np.full((64, 64, 3), (215, 170, 130), np.uint8)


class SpotterAlone:
    """With the camera's true turn, in place of a detector's measure of it."""

    def __init__(self, scene):
        self.scene, self.stage = scene, UavStage(scene.rig, UavSettings(), None, CpuRunner)
        self.motion, self.before = np.zeros(records.MOTION_FIELDS, np.float32), np.eye(3)
        self.motion[records.GAIN], self.motion[records.INLIERS] = 1, 100

    def detect(self, frame, _):
        now = self.scene.pose(max(frame.time_s, 0)).rotation[:, [1, 2, 0]]
        self.motion[:3], self.before = cv2.Rodrigues(self.before.T @ now)[0].ravel(), now
        return Evidence(self.motion, uav_boxes=self.stage.detect(frame.time_s, frame.left))


def watch(scene):
    """The seconds left before it passes, and the threat, for each frame."""
    settings = load_settings(flags={"detector.backend": "cpu"})
    reflex = Reflex(scene.rig, settings, detector=SpotterAlone(scene))
    return [(scene.duration_s - frame.time_s, reflex.step(frame)) for frame in scene.frames()]


def flight(kind, seed):
    scene = make_scene(kind, seed, SimOptions(fps=20), SKY)
    assert scene.objects[0].shape == "drone"
    return watch(scene)


def test_a_drone_on_a_collision_course_alarms_in_time():
    left_s, threat = next(
        (left_s, threat) for left_s, threat in flight("flyer", 5011) if threat and threat.alarm
    )
    assert left_s > 0.4
    assert threat.ttc_s == pytest.approx(left_s, rel=0.4)


def test_a_drone_alarms_before_a_tiled_wall_whose_edges_mingle_with_its_own():
    frames = watch(make_scene("flyer", 5015, SimOptions(fps=30)))
    left_s, threat = next((left_s, threat) for left_s, threat in frames if threat and threat.alarm)
    assert left_s > 0.3
    assert threat.ttc_s == pytest.approx(left_s, rel=0.4)


def test_a_drone_that_passes_alongside_is_reported_and_does_not_alarm():
    threats = [threat for _, threat in flight("flyby", 5014) if threat]
    assert len(threats) > 15
    assert not any(threat.alarm for threat in threats)


def test_a_drone_in_formation_does_not_alarm():
    scene = make_scene("flyer", 5011, SimOptions(fps=20, hovering=True), SKY)
    body = scene.objects[0]
    body.position = lambda time_s: np.array([4, 0.4 * np.sin(2 * time_s), -1])
    threats = [threat for _, threat in watch(scene) if threat]
    assert len(threats) > 15
    assert not any(threat.alarm for threat in threats)


def test_nothing_is_spotted_under_the_mask():
    rig, picture = centred_rig(160, 120, 100.0, 0.0), np.full((120, 160, 3), SKY[0, 0])
    picture[58:62, 34:46] = picture[58:62, 114:126] = 30
    mask = np.zeros((1, 120, 160), np.uint8)
    mask[..., :80] = 255
    stage = UavStage(rig, UavSettings(), mask, CpuRunner)
    spotted = [stage.detect(frame / 30, picture) for frame in range(5)][-1]
    assert spotted[0, :2] + spotted[0, 2:4] / 2 == pytest.approx((120, 60), abs=0.5)
    assert not spotted[1:].any()


def test_the_papers_model_is_refused():
    settings = UavSettings(model=str(Path(__file__).parents[1] / "stored" / "uav-model-1.npz"))
    with pytest.raises(InputError, match="without --method paper"):
        UavStage(centred_rig(160, 120, 100.0, 0.0), settings, None, CpuRunner)
