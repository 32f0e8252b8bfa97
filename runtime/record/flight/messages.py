"""The format of a flight's recording: its messages, their stored names, and its topics."""

from typing import Any, Dict, NamedTuple, Optional, Tuple

import msgspec
import numpy as np
import zstandard

from ...camera.frame import Rig
from ...flight import agility, fence, firmware, vehicle
from ...flight.fence import Datum
from ...flight.interface import PerceptionRecord, StepRecord
from ...flight.plan.route import Route, Waypoint
from ...flight.vehicle import Command, Reaction, Vehicle
from ...perception.evidence import Evidence
from ...perception.threat import Threat, Vector
from .. import foxglove
from ..topics import Topic, decoder, store_as, stored_names, stored_types

SUBJECT = "flight"


class FlightSetup(NamedTuple):
    """The settings and the plan with which a run began."""

    settings: Dict[str, Any]  # by "section.key"
    route: Optional[Route] = None
    live: bool = False
    started: str = ""  # by the board's own calendar, which may be wrong


class CalibrationMessage(NamedTuple):
    """The rig, its mount and its mask, with the two large arrays compressed."""

    rig: Rig  # without its map
    camera_to_body: Tuple[Vector, ...]
    source_px: Optional[bytes] = None  # Zstandard, of the second differences along x of its bits as int32
    mask: Optional[bytes] = None  # Zstandard

    @classmethod
    def of(cls, rig: Rig, mask: Optional[np.ndarray], camera_to_body: np.ndarray) -> "CalibrationMessage":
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
        """Returns the whole rig, and the mask."""
        rig, mask, size = self.rig, None, (-1, self.rig.height, self.rig.width)
        if self.source_px:
            bits = np.frombuffer(_unpacked(self.source_px), np.int32).reshape(*size, 2)
            rig = rig._replace(source_px=bits.cumsum(2, np.int32).cumsum(2, np.int32).view(np.float32))
        if self.mask:
            mask = np.frombuffer(_unpacked(self.mask), np.uint8).reshape(size).copy()
        return rig, mask


def _unpacked(data: bytes) -> bytes:
    """Decompresses bytes, or their base64 from a recording."""
    return zstandard.decompress(msgspec.convert(data, bytes))


class FrameDecision(NamedTuple):
    """One frame event of the loop."""

    event: int  # counted from 1, with no gaps unless some were lost
    frame: int
    time_s: float
    captured_s: Optional[float]  # the time that the tracker was given; None where there was no frame
    eyes: Tuple[bool, bool]  # which gave a picture
    threat: Optional[Threat]
    reaction: Reaction
    camera_inhibit_reason: Optional[str] = None
    attitude: Optional[Tuple[Vector, ...]] = None
    latency_ms: float = 0.0
    age_ms: Optional[float] = None
    skew_ms: Optional[float] = None
    stage_ms: Optional[Dict[str, float]] = None


class Track(NamedTuple):
    """One object that the tracker follows, for display."""

    table: str  # "sighted" by two cameras, "outlined" by one, or "spotted" as a drone
    slot: int
    measurements: int
    to_scale: bool  # or else its metres are those of a nominal size
    radius_m: float
    alarm: bool = False
    ttc_s: Optional[float] = None
    position_m: Optional[Vector] = None  # in the body frame, once it is known
    velocity_mps: Optional[Vector] = None


class Tracks(NamedTuple):
    tracks: Tuple[Track, ...]


class Commands(NamedTuple):
    """What the gate passed in one step."""

    step: int
    commands: Tuple[Command, ...]


class Checkpoint(NamedTuple):
    """The memory after so many frame events and steps, from which a replay can start."""

    events: int
    steps: int
    supervisor: Any  # a `FlightMemory`, with its version
    tracker: Any  # with its version; None before the first frame


# Each type with its stored name and those of its fields, which never change. Most date from release 0.1.0.
_STORED = (
    (FlightSetup, "Setup", "settings route live started"),
    (Route, "Route", "waypoints last_mode fenced"),
    (Waypoint, "Waypoint", "number place height_m speed_mps hold_s"),
    (CalibrationMessage, "Calibration", "rig camera_to_body source_px mask"),
    (Rig, "Rig", "width height focal_px centre_x_px centre_y_px baseline_m source_px"),
    (
        Evidence,
        "Evidence",
        "motion sightings nearness verdict outlines looms spotted network network_box lone_eye",
    ),
    (Tracks, "Tracks", "tracks"),
    (Track, "Track", "table slot fixes to_scale radius_m alarm ttc_s position_m velocity_mps"),
    (
        FrameDecision,
        "Decision",
        "beat frame time_s captured_s eyes threat reaction camera_doubt attitude latency_ms age_ms skew_ms "
        "stage_ms",
    ),
    (Threat, "Threat", "alarm box depth_m ttc_s escape fixed miss_m velocity_mps path"),
    (Reaction, "Reaction", "action acted direction standing_down marked"),
    (
        Vehicle,
        "Vehicle",
        "dialect heard mode mode_s accepted_s armed airborne returning failsafe fence_breached fresh "
        "position_valid position_m velocity_mps rotation height_m rangefinder sticks switch fence "
        "mission_speed_mps mission_resumes objection datum agility mission_state mission_item can_park "
        "park_keeps_failsafes",
    ),
    (
        firmware.FirmwareInfo,
        "Dialect",
        "name autopilot modes guided park mission stick_modes needs_stream winds_up stop_parameters",
    ),
    (vehicle.Sticks, "Sticks", "roll pitch throttle yaw"),
    (Datum, "Datum", "latitude longitude position_m above_home_m"),
    (fence.Fence, "Fence", "stay_in stay_out top_m bottom_m"),
    (fence.Circle, "Circle", "centre radius_m"),
    (fence.Polygon, "Polygon", "corners"),
    (agility.Agility, "Agility", "reach_m table runout spur"),
    (agility.Runout, "Runout", "axis fallback"),
    (agility.Axis, "Axis", "delay_s jerk_mps3 acceleration_mps2 position_gain speed_gain"),
    (agility.LossAction, "Fallback", "after_s jerk_mps3 braking_mps2 coasting_s keeps_braking"),
    (StepRecord, "Step", "number now_s seen order inherited closing phase"),
    (PerceptionRecord, "Seen", "time_s rotation doubt"),
    (vehicle.Order, "Order", "verb first_item asker"),
    (Commands, "Commands", "step commands"),
    (vehicle.Answer, "Answer", "asker accepted"),
    (vehicle.SetMode, "SetMode", "mode speed_mps"),
    (vehicle.GoTo, "GoTo", "position_m velocity_mps yaw_rad"),
    (vehicle.Stop, "Stop", "down_m"),
    (vehicle.SetSpeed, "SetSpeed", "speed_mps"),
    (vehicle.RestoreMission, "RestoreMission", "item"),
    (vehicle.Say, "Say", "text urgent"),
    (Checkpoint, "Checkpoint", "beats steps supervisor tracker"),
)
DECODERS = {tag: decoder(store_as(kind, tag, fields)) for kind, tag, fields in _STORED}
DECODERS["Dialect"] = lambda fields: firmware.FIRMWARES[fields["autopilot"]].info  # compared by identity
build_evidence, build_vehicle = DECODERS["Evidence"], DECODERS["Vehicle"]  # these are stored without a tag

# A vehicle is stored on two topics, as its airframe is large and seldom changes.
AIRFRAME_FIELDS = "dialect", "fence", "agility"
STATE_FIELDS = tuple(name for name in stored_names(Vehicle).fields if name not in AIRFRAME_FIELDS)


def _vehicle_types(names: Tuple[str, ...]) -> Dict[str, Any]:
    return {name: kind for name, kind in stored_types(Vehicle).items() if name in names}


SETUP = Topic.of("/jink/setup", FlightSetup, latched=True)
CALIBRATION = Topic.of("/jink/calibration", CalibrationMessage, latched=True)
AIRFRAME = Topic.of("/jink/airframe", _vehicle_types(AIRFRAME_FIELDS), "jink.Airframe", latched=True)
VEHICLE = Topic.of(
    "/jink/vehicle", {**_vehicle_types(STATE_FIELDS), "mode_name": str}, "jink.Vehicle", latched=True
)
EVIDENCE = Topic.of("/jink/evidence", Evidence)._replace(bulky=True)
DECISION = Topic.of(
    "/jink/decision",
    {**stored_types(FrameDecision), "stage_ms": {"detect": float, "track": float}},
    "jink.Decision",
)
TRACKS = Topic.of("/jink/tracks", Tracks)
STEP = Topic.of("/jink/supervisor", StepRecord)
COMMANDS = Topic.of("/jink/commands", Commands)
CHECKPOINT = Topic.of("/jink/checkpoint", Checkpoint)
LOG = foxglove.log_topic("/jink/log")
EYES = foxglove.picture_topic("/camera/left"), foxglove.picture_topic("/camera/right")
PREVIEW = foxglove.picture_topic("/camera/preview")
MARKS = foxglove.marks_topic("/camera/marks")
TO_PILOT = "to pilot"  # the name on a line of the log that was sent to the ground station
