"""The detector of a replay: it repeats the recorded evidence, or looks again where the frames were kept."""

from itertools import islice
from typing import Any, Optional

import numpy as np

from ...camera.frame import Frame
from ...errors import InputError
from ...perception.detectors import DETECTORS, chosen_name
from ...perception.evidence import Detector, Evidence
from ...perception.reflex import Reflex
from ...settings import Settings
from ..reading import Entry
from ..topics import encode
from .messages import EVIDENCE, EYES
from .reading import RecordedFlight


class _Repeating:
    def __init__(self, evidence: Evidence) -> None:
        self._evidence = evidence

    def look(self, frame: Frame, expected: np.ndarray) -> Evidence:
        return self._evidence


def load_tracker_kernels(flight: RecordedFlight, settings: Settings) -> None:
    """Or they would compile within a frame's latency. A reflex warms up on what its detector gives."""
    rig, mask, _ = flight.cameras
    for _, evidence in islice(flight.messages(EVIDENCE.name), 1):
        Reflex(rig, settings, mask, _Repeating(evidence))


class Witness:
    def __init__(self, flight: RecordedFlight, settings: Settings, detect: bool, retuned: bool) -> None:
        """A `retuned` detector has other settings, so its evidence is not expected to be the flight's."""
        self._retuned = retuned
        self.detected, self.exact = False, True  # of the last frame
        self._flight, self._recorded = flight, Evidence()
        self._detector: Optional[Detector] = None
        self._kept = self._follows_kept = False
        self._unbroken = True  # the detector has seen what it saw in flight, from the start
        if detect:
            name = chosen_name(settings.detector.name, flight.cameras.rig.eyes)
            if name not in DETECTORS:  # `load_settings` lets only the recording's own through
                raise InputError(
                    f"{flight.path}: its detector, {name!r}, was added by a program, and is not here; "
                    "replay it as recorded, or choose one of jink's with --detector"
                )
            if not any(len(flight.pictures.times_s[topic.name]) for topic in EYES):
                raise InputError(
                    f"{flight.path}: holds no lossless frames to detect in, as it had no alarm or mark; "
                    "record with --set record.lossless=always"
                )
            self._detector = Reflex(flight.cameras.rig, settings, flight.cameras.mask).detector

    def prepare(self, entry: Entry, frame: Frame, recorded: Evidence, complete: bool) -> Frame:
        """The frame for the decision in `entry`. A `complete` replay has had every frame event so far."""
        self.detected, self.exact, self._recorded = False, True, recorded
        if not self._detector:
            return frame
        pictures: Any = {
            name: self._flight.picture([topic], entry.time_s, entry.sequence)
            for name, topic in zip(("left", "right"), EYES)
            if getattr(frame, name) is not None
        }
        self._follows_kept, self._kept = self._kept, all(each is not None for each in pictures.values())
        self._unbroken &= complete and self._kept
        return frame._replace(**pictures) if self._kept else frame

    def look(self, frame: Frame, expected: np.ndarray) -> Evidence:
        if not (self._detector and self._kept):
            return self._recorded
        evidence = self._detector.look(frame, expected)
        if not (self._unbroken or self._follows_kept):  # it has no frame before to compare this one with
            return self._recorded
        self.detected = True
        self.exact = (self._unbroken and self._retuned) or encode(evidence) == encode(self._recorded)
        return evidence
