"""What a trial shows the cameras: a swung ball or injected frames. `screen` has the third stimulus."""

import math
import time
from abc import ABC, abstractmethod
from contextlib import closing
from itertools import count
from typing import Callable, Iterator, List, Optional

import numpy as np

from ...camera.feed import Feed
from ...camera.files.playback import Playback
from ...camera.frame import Frame, FrameEvent, Rig
from ...flight.geometry import in_words
from ...perception.settings import MountSettings
from ...perception.threat import Vector
from ...sim.scenes.geometry import Pose, centred_rig, rotation_matrix
from ...sim.scenes.scene import Scene, SimOptions, make_scene
from ..doctor.checks import fail

LEFT, RIGHT = -1, 1  # as seen by someone upright who looks where the cameras do
FLIGHT_S = (0.9, 1.1)
_MIN_OFFSET_M = 0.2  # at the least, so that one way out is plainly the right one
_SEEDS_PER_TRIAL = 1000


def side_vector(mount: MountSettings, side: int) -> Vector:
    """Returns that side as a body-frame unit vector. It ignores the cameras' roll, so a wrong roll shows."""
    yaw_rad = math.radians(mount.yaw_deg)
    return -side * math.sin(yaw_rad), side * math.cos(yaw_rad), 0.0


class StimulusFailed(Exception):
    """The stimulus cannot be shown to the cameras, so no more trials can be run."""

    def __init__(self, cause: str, fix: str) -> None:
        super().__init__(cause)
        self.finding = fail(cause, fix)


class Stimulus(ABC):
    """Something that comes at the aircraft, a little to one side."""

    rig: Rig
    mask: Optional[np.ndarray] = None
    # Of the trial under way, as times of the frames that show them, where the stimulus can know them.
    began_s: Optional[float] = None
    contact_s: Optional[float] = None

    @abstractmethod
    def prepare(self, number: int, side: int) -> Iterator[FrameEvent]:
        """Does any slow work at once. The trial starts with the first frame event, and fails at the last."""

    def show_result(self, text: str) -> None:  # noqa: B027
        """Shows how the last trial went, if the stimulus has somewhere to show it."""


class SwungBall(Stimulus):
    """A ball that a person swings. Its start is taken to be the first frame of its track."""

    TIMEOUT_S = 30.0
    CATCHING_S = 3.0

    def __init__(self, feed: Feed, mount: MountSettings, ask: Callable[[str], None]) -> None:
        self.rig, self.mask = feed.rig, feed.mask
        self._feed, self._mount, self._ask = feed, mount, ask

    def prepare(self, number: int, side: int) -> Iterator[FrameEvent]:
        if number:  # the last swing is still under way, and would be taken for this one
            self._ask("Catch the ball.")
            for _ in self._events(self.CATCHING_S):
                pass
        forward, right, _ = side_vector(self._mount, RIGHT)
        ahead, aside = in_words((right, -forward, 0.0)), in_words(side_vector(self._mount, side)).upper()
        self._ask(
            f"Stand 3 m {ahead} of the aircraft, and swing the ball at it. "
            f"Aim a hand's width {aside} of the cameras, as the aircraft has it."
        )
        yield from self._events(self.TIMEOUT_S)

    def _events(self, duration_s: float) -> Iterator[FrameEvent]:
        deadline_s = time.monotonic() + duration_s
        for event in self._feed:
            if time.monotonic() > deadline_s:
                return
            yield event


class InjectedThrows(Stimulus):
    """Simulated throws, rendered for this rig and its mounting, and played in real time."""

    def __init__(self, rig: Rig, fps: float, mount: MountSettings) -> None:
        defaults = SimOptions()
        baseline_m = rig.baseline_m or defaults.baseline_m
        self._options = SimOptions(
            rig.width, rig.height, fps, rig.focal_px, baseline_m, flight_s=FLIGHT_S, hovering=True
        )
        self.rig = centred_rig(rig.width, rig.height, rig.focal_px, rig.baseline_m)
        # Throws come from where the cameras look, so their yaw drops out.
        pitch_rad, roll_rad = np.radians([mount.pitch_deg, mount.roll_deg])
        self._tilt = rotation_matrix((0, pitch_rad, 0)) @ rotation_matrix((roll_rad, 0, 0))

    def prepare(self, number: int, side: int) -> Iterator[FrameEvent]:
        scenes = (make_scene("throw", seed, self._options) for seed in count(number * _SEEDS_PER_TRIAL))
        scene = next(each for each in scenes if side * each.objects[0].pass_m[1] > _MIN_OFFSET_M)
        still = Pose(np.zeros(3), self._tilt)
        frames = [
            Frame(time_s, left.copy(), right.copy() if self.rig.baseline_m and right is not None else None)
            for time_s, left, right in (scene.render(time_s, lambda _: still) for time_s in scene.times_s)
        ]
        return self._play(scene, frames)

    def _play(self, scene: Scene, frames: List[Frame]) -> Iterator[FrameEvent]:
        (ball,) = scene.objects
        with closing(Playback(frames)) as playback:
            while captured := playback.take(1.0):
                index, seen_s, frame = captured[:3]
                if frame:
                    zero_s = frame.time_s - frames[index].time_s
                    self.began_s, self.contact_s = zero_s + ball.launch_s, zero_s + ball.contact_s
                    yield FrameEvent(index, seen_s, frame, age_s=time.monotonic() - seen_s)
