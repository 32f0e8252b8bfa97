"""Checkpoints: the memory of the tracker, the supervisor and the gate, so that each part replays alone.

Each memory is stored with a version. Raise it whenever a field is added, removed or given another meaning:
a replay then starts afresh at an older checkpoint, and says so.
"""

from typing import TYPE_CHECKING, Any, Dict, Literal

import msgspec
import numpy as np

from ...flight import gate, supervisor

if TYPE_CHECKING:
    from ...perception.tracking.tracker import Tracker

TRACKER_VERSION = 2


class IncompatibleCheckpoint(ValueError):
    """The checkpoint is of another release, whose memory is laid out differently."""


class FlightMemory(msgspec.Struct):
    version: Literal[2]
    supervisor: supervisor.Memory
    gate: gate.Memory


def save_flight(deciding: supervisor.Supervisor, guarding: gate.Gate) -> Dict[str, Any]:
    memory = FlightMemory(2, deciding.memory, guarding.memory)
    return msgspec.to_builtins(memory, enc_hook=np.generic.item)


def load_flight(saved: Any) -> FlightMemory:
    try:
        return msgspec.convert(saved, FlightMemory)
    except msgspec.ValidationError:
        raise IncompatibleCheckpoint from None


def save_tracker(tracker: "Tracker") -> Dict[str, Any]:
    """Returns the tracker's memory. Its arrays are stored as bytes, so their fields' names are not."""
    return {
        "version": TRACKER_VERSION,
        "arrays": {name: np.frombuffer(each.tobytes(), np.uint8) for name, each in tracker.arrays.items()},
        "inverse_depth": tracker.inverse_depth,
        "time_s": tracker.time_s,
        "lone_eye": tracker.lone_eye,
        "mounting_error_deg": tracker.mounting_error_deg,
    }


def restore_tracker(tracker: "Tracker", saved: Dict[str, Any]) -> None:
    """Gives the tracker all of a saved memory, or raises and leaves it as it was."""
    arrays = tracker.arrays
    sizes = {name: each.nbytes for name, each in saved.get("arrays", {}).items()}
    if saved.get("version") != TRACKER_VERSION or sizes != {name: it.nbytes for name, it in arrays.items()}:
        raise IncompatibleCheckpoint
    for name, array in arrays.items():  # in place, since the tracker holds views of them
        array[...] = saved["arrays"][name].view(array.dtype).reshape(array.shape)
    tracker.inverse_depth, tracker.time_s = saved["inverse_depth"], saved["time_s"]
    tracker.lone_eye, tracker.mounting_error_deg = saved["lone_eye"], saved["mounting_error_deg"]
