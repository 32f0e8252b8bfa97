"""What a trial shows the cameras."""

import math
import time
from abc import ABC, abstractmethod
from typing import Callable, Iterator, Optional

import numpy as np

from ...camera.feed import Feed
from ...camera.frame import FrameEvent
from ...camera.rig import Rig
from ...flight.geometry import in_words
from ...perception.settings import MountSettings
from ...perception.threat import Vector
from ..doctor.finding import fail

LEFT, RIGHT = -1, 1  # as seen by someone upright who looks where the cameras do


def beside(mount: MountSettings, side: int) -> Vector:
    """That side, in the body frame. The cameras' roll has no part in it, so a wrong one shows."""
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
        """Hears how the last trial went, for a stimulus that has somewhere to show it."""


class SwungBall(Stimulus):
    """A person swings it, so its start is taken to be the first frame of its track."""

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
        forward, right, _ = beside(self._mount, RIGHT)
        ahead, aside = in_words((right, -forward, 0.0)), in_words(beside(self._mount, side)).upper()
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
