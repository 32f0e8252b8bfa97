"""Reads a flight's recording, as the types that the flight itself used, or frame by frame for users."""

from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import Any, Dict, Iterator, NamedTuple, Optional, Sequence, Tuple, Union

import msgspec
import numpy as np

from ...camera.frame import Rig
from ...common.redaction import redact
from ...errors import InputError
from ...flight.vehicle import Reaction, Vehicle
from ...perception.threat import Box, Threat, Vector
from ...settings import declarations, redacted_settings
from ..chunks import DAMAGE
from ..folder import runs_in
from ..reading import Entry, Recording, TimeIndex
from ..topics import Topic
from . import messages as m


class RecordedCameras(NamedTuple):
    rig: Rig
    mask: Optional[np.ndarray]
    camera_to_body: Tuple[Vector, ...]


class _Picture(msgspec.Struct):
    data: bytes


class RecordedFlight(Recording):
    """A flight's recording. One whose cameras never started has no frames, and no `cameras`."""

    decoders = m.DECODERS

    def __init__(self, path: Path) -> None:
        super().__init__(path)
        if self.metadata.get("subject") != m.SUBJECT:
            raise InputError(
                f"{path}: a recording of {self.metadata.get('subject')!r}, not of a flight; give a flight's"
            )
        self.setup: m.FlightSetup = self._first(m.SETUP)
        # The time of its first frame, if it has any.
        self.origin_s: Optional[float] = None
        if any(self.entries((m.CALIBRATION.name,))):
            framed = (entry for entry, each in self.messages(m.DECISION.name) if each.captured_s is not None)
            self.origin_s = next((entry.time_s for entry in framed), None)
        if self.origin_s is None:
            self._first(m.DECISION)

    @cached_property
    def cameras(self) -> RecordedCameras:
        if self.origin_s is None:
            raise InputError(f"{self.path}: the recording has no frames; `jink report` tells why")
        calibration: m.CalibrationMessage = self._first(m.CALIBRATION)
        try:
            return RecordedCameras(*calibration.unpacked(), calibration.camera_to_body)
        except (*DAMAGE, msgspec.DecodeError):
            raise self.invalid_message(m.CALIBRATION.name) from None

    @property
    def settings(self) -> Dict[str, Any]:
        """The recorded settings that this release still takes, as a `base` for `load_settings`."""
        known = {}
        for key, declared in declarations().items():
            with suppress(KeyError, msgspec.ValidationError):
                known[key] = msgspec.convert(self.setup.settings[key], declared.annotation)
        return known

    @cached_property
    def pictures(self) -> TimeIndex:
        return TimeIndex(self, [topic.name for topic in (*m.EYES, m.PREVIEW)])

    def decode(self, entry: Entry) -> Any:
        """Decodes a message. Secrets are hidden again, since release 0.1.0 recorded some."""
        message = super().decode(entry)
        if entry.topic == m.EVIDENCE.name:
            return m.build_evidence(message)
        if entry.topic == m.SETUP.name:
            return message._replace(settings=redacted_settings(message.settings))
        if entry.topic == m.LOG.name:
            return {**message, "message": redact(message["message"])}
        return message

    def messages(self, *topics: str) -> Iterator[Tuple[Entry, Any]]:
        return ((entry, self.decode(entry)) for entry in self.entries(frozenset(topics)))

    def vehicle(self, airframe: Dict[str, Any], state: Dict[str, Any]) -> Vehicle:
        """Builds the vehicle from the latest message on each of its two topics."""
        return m.build_vehicle({**airframe, **state})

    def picture(self, topics: Sequence[Topic], time_s: float, frame: int) -> Optional[np.ndarray]:
        """Returns a frame's picture from the first topic that has it. The time is its decision's."""
        for topic in topics:
            for entry in self.pictures.at(topic.name, time_s):
                if entry.sequence == frame:
                    return self._image(entry)
        return None

    def lossless_frames(self, eye: int) -> Iterator[Tuple[int, float, np.ndarray]]:
        """Yields the number, time and image of each lossless frame."""
        for time_s in np.unique(self.pictures.times_s[m.EYES[eye].name]).tolist():
            for entry in self.pictures.at(m.EYES[eye].name, time_s):
                yield entry.sequence, entry.time_s, self._image(entry)

    def _image(self, entry: Entry) -> np.ndarray:
        import cv2

        image, camera = None, self.cameras.rig
        with suppress(msgspec.DecodeError, cv2.error):
            data = msgspec.json.decode(entry.data, type=_Picture).data
            image = cv2.imdecode(np.frombuffer(data, np.uint8), cv2.IMREAD_COLOR)
        if image is None or image.shape[:2] != (camera.height, camera.width):
            raise self.invalid_message(entry.topic)
        return image

    def _first(self, topic: Topic) -> Any:
        for _, message in self.messages(topic.name):
            return message
        why = "is damaged, or was cut off," if self.gaps() else "ended"
        raise InputError(f"{self.path}: the recording {why} before its first frame; give another")


def open_flight(path: Path) -> RecordedFlight:
    """Opens a flight. The folder of all runs stands for its newest flight with frames, if it has one."""
    with suppress(OSError):
        for run in reversed(runs_in(path)):
            with suppress(InputError):
                if (flight := RecordedFlight(run)).origin_s is not None:
                    return flight
    return RecordedFlight(path)


class Moment:
    """What jink concluded from one frame, and what it did. The vehicle and pictures are read on demand."""

    frame: int
    time_s: float  # since the first frame
    threat: Optional[Threat]
    reaction: Reaction
    latency_ms: float

    def __init__(
        self,
        flight: RecordedFlight,
        time_s: float,
        recorded_s: float,
        decision: m.FrameDecision,
        airframe: Dict[str, Any],
        state: Optional[Entry],
    ) -> None:
        self._flight, self._recorded_s, self._eyes = flight, recorded_s, decision.eyes
        self._airframe, self._state = airframe, state
        self.frame, self.time_s = decision.frame, time_s
        self.threat, self.reaction, self.latency_ms = decision.threat, decision.reaction, decision.latency_ms

    def __repr__(self) -> str:
        return f"Moment(frame={self.frame}, time_s={self.time_s:.3f}, threat={self.threat}, {self.reaction})"

    @property
    def vehicle(self) -> Vehicle:
        """The aircraft as the autopilot had last reported it; `heard` is false without one."""
        return self._flight.vehicle(self._airframe, self._flight.decode(self._state) if self._state else {})

    @property
    def box(self) -> Optional[Box]:
        """The threat's x, y, width and height in `picture()`."""
        if not (self.threat and self.threat.box):
            return None
        from ...camera.rectify import captured_box  # OpenCV is slow to import

        return captured_box(self._flight.cameras.rig, self.threat.box)

    def picture(self, eye: int = 0) -> Optional[np.ndarray]:
        """Returns BGR as captured, or None where it was not kept. Eye 0 is the left, and 1 the right."""
        previewed = eye == self._eyes.index(True)
        topics = [m.EYES[eye], m.PREVIEW] if previewed else [m.EYES[eye]]
        return self._flight.picture(topics, self._recorded_s, self.frame)


def read_flight(path: Union[str, Path]) -> Iterator[Moment]:
    """Yields each frame of a .mcap file, of a run's folder, or of the newest run in the folder of runs."""
    return _moments(open_flight(Path(path)))


def _moments(flight: RecordedFlight) -> Iterator[Moment]:
    airframe, state, start_s = {}, None, None
    for entry in flight.entries({m.AIRFRAME.name, m.VEHICLE.name, m.DECISION.name}):
        if entry.topic == m.VEHICLE.name:
            state = entry
        elif entry.topic == m.AIRFRAME.name:
            airframe = flight.decode(entry)
        elif (decision := flight.decode(entry)).captured_s is not None:
            start_s = decision.captured_s if start_s is None else start_s
            yield Moment(flight, decision.captured_s - start_s, entry.time_s, decision, airframe, state)
