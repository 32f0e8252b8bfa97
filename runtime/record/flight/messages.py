"""The flight's topics. A field that is added to one needs a default, so that older recordings still open."""

from typing import Any, Dict, NamedTuple, Optional, Tuple, get_type_hints

import msgspec
import numpy as np
import zstandard

from ...camera.rig import Rig
from ...flight.interface import Step
from ...flight.plan.route import Route
from ...flight.vehicle import Command, Reaction, Vehicle
from ...perception.threat import Threat, Vector
from .. import foxglove
from ..topics import Topic

SUBJECT = "flight"
# The fields of Vehicle that are large and seldom changed, with the names under which they are stored.
AIRFRAME_FIELDS = {"firmware": "dialect", "fence": "fence", "agility": "agility"}


class Setup(NamedTuple):
    settings: Dict[str, Any]  # by "section.key"
    route: Optional[Route] = None
    live: bool = False
    started: str = ""  # by the board's own calendar, which may be wrong


class Calibration(NamedTuple):
    rig: Rig  # without its map
    camera_to_body: Tuple[Vector, ...]
    source_px: Optional[bytes] = None  # Zstandard, of the second differences along x of its bits as int32
    mask: Optional[bytes] = None  # Zstandard

    @classmethod
    def of(cls, rig: Rig, mask: Optional[np.ndarray], camera_to_body: np.ndarray) -> "Calibration":
        source_px = None
        if rig.source_px is not None:
            bits = np.ascontiguousarray(rig.source_px, np.float32).view(np.int32)
            for _ in range(2):
                bits = np.diff(bits, axis=2, prepend=np.int32(0))
            source_px = zstandard.compress(bits.tobytes())
        hidden = None if mask is None else zstandard.compress(mask.tobytes())
        return cls(
            rig._replace(source_px=None), tuple(map(tuple, camera_to_body.tolist())), source_px, hidden
        )

    def unpacked(self) -> Tuple[Rig, Optional[np.ndarray]]:
        """The whole rig, and the mask."""
        rig, mask, size = self.rig, None, (-1, self.rig.height, self.rig.width)
        if self.source_px:
            bits = np.frombuffer(_unpacked(self.source_px), np.int32).reshape(*size, 2)
            rig = rig._replace(source_px=bits.cumsum(2, np.int32).cumsum(2, np.int32).view(np.float32))
        if self.mask:
            mask = np.frombuffer(_unpacked(self.mask), np.uint8).reshape(size).copy()
        return rig, mask


def _unpacked(data: bytes) -> bytes:
    """From a recording, where bytes are base64, too."""
    return zstandard.decompress(msgspec.convert(data, bytes))


class Decision(NamedTuple):
    """One frame event of the loop."""

    beat: int  # counted from 1, with no gaps unless some were lost
    frame: int
    time_s: float
    captured_s: Optional[float]  # the time that the tracker was given; None where there was no frame
    eyes: Tuple[bool, bool]  # which gave a picture
    threat: Optional[Threat]
    reaction: Reaction
    camera_doubt: Optional[str] = None
    attitude: Optional[Tuple[Vector, ...]] = None
    latency_ms: float = 0.0
    age_ms: Optional[float] = None
    skew_ms: Optional[float] = None
    stage_ms: Optional[Dict[str, float]] = None


class Track(NamedTuple):
    table: str  # of the tracker: sighted by two eyes, outlined by one, or spotted as a drone
    slot: int
    fixes: int
    to_scale: bool  # or else its metres are those of a nominal size
    radius_m: float
    alarm: bool = False
    ttc_s: Optional[float] = None
    position_m: Optional[Vector] = None  # in the body frame, once it is known
    velocity_mps: Optional[Vector] = None


class Tracks(NamedTuple):
    tracks: Tuple[Track, ...]


class Commands(NamedTuple):
    step: int
    commands: Tuple[Command, ...]


class Checkpoint(NamedTuple):
    """The deciders' memory after so many frame events and steps, from which a replay can start."""

    beats: int
    steps: int
    supervisor: Any  # a `FlightMemory`, with its version
    tracker: Any  # None before the first frame


def _vehicle_topic() -> Topic:
    shape = {name: kind for name, kind in get_type_hints(Vehicle).items() if name not in AIRFRAME_FIELDS}
    return Topic.of("/jink/vehicle", {**shape, "mode_name": str}, "jink.Vehicle", standing=True)


SETUP = Topic.of("/jink/setup", Setup, standing=True)
CALIBRATION = Topic.of("/jink/calibration", Calibration, standing=True)
AIRFRAME = Topic.of(
    "/jink/airframe",
    {stored: get_type_hints(Vehicle)[name] for name, stored in AIRFRAME_FIELDS.items()},
    "jink.Airframe",
    True,
)
VEHICLE = _vehicle_topic()
EVIDENCE_NAME = "/jink/evidence"  # its fields are the detectors', whose module is slow to import
DECISION = Topic.of(
    "/jink/decision",
    {**get_type_hints(Decision), "stage_ms": {"detect": float, "track": float}},
    "jink.Decision",
)
TRACKS = Topic.of("/jink/tracks", Tracks)
STEP = Topic.of("/jink/supervisor", Step)
COMMANDS = Topic.of("/jink/commands", Commands)
CHECKPOINT = Topic.of("/jink/checkpoint", Checkpoint)
LOG = foxglove.log_topic("/jink/log")
EYES = foxglove.picture_topic("/camera/left"), foxglove.picture_topic("/camera/right")
PREVIEW = foxglove.picture_topic("/camera/preview")
MARKS = foxglove.marks_topic("/camera/marks")
TO_PILOT = "to pilot"  # the name on a line of the log that was sent to the ground station
