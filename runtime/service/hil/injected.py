"""Simulated throws, rendered for this rig and its mounting, and played in real time."""

import time
from contextlib import closing
from itertools import count
from typing import Iterator, List

import numpy as np

from ...camera.frame import Frame, FrameEvent
from ...camera.pacing import Player
from ...camera.rig import Rig
from ...perception.settings import MountSettings
from ...sim.scenes.geometry import Pose, centred_rig, rotation_matrix
from ...sim.scenes.scene import Scene, SimOptions, make_scene
from .stimulus import Stimulus

FLIGHT_S = (0.9, 1.1)
_ASIDE_M = 0.2  # at the least, so that one way out is plainly the right one
_SEEDS_A_TRIAL = 1000


class Injected(Stimulus):
    def __init__(self, rig: Rig, fps: float, mount: MountSettings) -> None:
        usual = SimOptions()
        baseline_m = rig.baseline_m or usual.baseline_m
        self._options = SimOptions(
            rig.width, rig.height, fps, rig.focal_px, baseline_m, flight_s=FLIGHT_S, hovering=True
        )
        self.rig = centred_rig(rig.width, rig.height, rig.focal_px, rig.baseline_m)
        # Throws come from where the cameras look, so their yaw drops out.
        pitch_rad, roll_rad = np.radians([mount.pitch_deg, mount.roll_deg])
        self._tilt = rotation_matrix((0, pitch_rad, 0)) @ rotation_matrix((roll_rad, 0, 0))

    def prepare(self, number: int, side: int) -> Iterator[FrameEvent]:
        scenes = (make_scene("throw", seed, self._options) for seed in count(number * _SEEDS_A_TRIAL))
        scene = next(each for each in scenes if side * each.objects[0].pass_m[1] > _ASIDE_M)
        still = Pose(np.zeros(3), self._tilt)
        frames = [
            Frame(time_s, left.copy(), right.copy() if self.rig.baseline_m and right is not None else None)
            for time_s, left, right in (scene.render(time_s, lambda _: still) for time_s in scene.times_s)
        ]
        return self._play(scene, frames)

    def _play(self, scene: Scene, frames: List[Frame]) -> Iterator[FrameEvent]:
        (ball,) = scene.objects
        with closing(Player(frames)) as player:
            while not player.over:
                if newest := player.take(1.0):
                    index, frame, late_s = newest
                    seen_s = frame.time_s + late_s
                    zero_s = frame.time_s - frames[index].time_s
                    self.began_s, self.contact_s = zero_s + ball.launch_s, zero_s + ball.contact_s
                    yield FrameEvent(index, seen_s, frame, age_s=time.monotonic() - seen_s)
