"""What the running service tells `jink doctor` and the installer, in a file that is kept in memory."""

import os
import time
from contextlib import suppress
from pathlib import Path
from typing import Literal, Optional, Tuple

import msgspec

PERIOD_S, STALE_S = 0.5, 5.0
NOT_READY = "not ready"  # begins a text that names a missing input


class Status(msgspec.Struct, frozen=True):
    version: Literal[1]
    monotonic_s: float
    ready: bool
    text: str  # as `systemctl status` shows it
    armed: Optional[bool] = None  # as last reported, however long ago
    rate_hz: float = 0.0
    camera_inhibit_reason: Optional[str] = msgspec.field(default=None, name="camera_doubt")
    autopilot: Optional[str] = None  # its name, while it is heard
    link_trouble: Optional[str] = None
    objection: Optional[str] = None  # what in the autopilot's set-up forbids acting
    fallbacks: Tuple[str, ...] = ()  # what failed at the start, and why

    @property
    def fresh(self) -> bool:
        return abs(time.monotonic() - self.monotonic_s) < STALE_S


def status_file() -> Path:
    """systemd 237 makes the folder, but does not yet name it."""
    return Path(os.environ.get("RUNTIME_DIRECTORY", "/run/jink"), "status.json")


def read_status(path: Path) -> Optional[Status]:
    try:
        return msgspec.json.decode(path.read_bytes(), type=Status)
    except (OSError, msgspec.DecodeError):
        return None


def write_status(path: Path, status: Status) -> None:
    """Called from the frame loop, so without the folder and the fsync of `outputs.drafting`."""
    with suppress(OSError):  # run by hand there is no such folder, and nobody to tell
        draft = path.with_suffix(".new")
        draft.write_bytes(msgspec.json.encode(status))
        draft.replace(path)
