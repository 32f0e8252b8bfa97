"""Reports the service's state: to systemd by sd_notify, and to the doctor and the installer in a file."""

import math
import os
import socket
import time
from contextlib import suppress
from pathlib import Path
from typing import Callable, Literal, Optional, Tuple

import msgspec

PERIOD_S, STALE_S = 0.5, 5.0
NOT_READY = "not ready"  # begins a text that names a missing input
_PINGS_PER_WATCHDOG = 10


class Status(msgspec.Struct, frozen=True):
    """The status file, which lies in memory under /run. Other releases read its field names."""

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
    """Returns the status file's path. systemd 237 makes the folder, but sets no RUNTIME_DIRECTORY."""
    return Path(os.environ.get("RUNTIME_DIRECTORY", "/run/jink"), "status.json")


def read_status(path: Path) -> Optional[Status]:
    try:
        return msgspec.json.decode(path.read_bytes(), type=Status)
    except (OSError, msgspec.DecodeError):
        return None


def write_status(path: Path, status: Status) -> None:
    """Replaces the file atomically. The frame loop calls this, so it makes no folder and does no fsync."""
    with suppress(OSError):  # run by hand there is no such folder, and nobody to tell
        draft = path.with_suffix(".new")
        draft.write_bytes(msgspec.json.encode(status))
        draft.replace(path)


class Notifier:
    """A client of systemd's sd_notify protocol. Outside systemd it does nothing.

    No call blocks or raises: a busy systemd must not delay a frame.
    """

    def __init__(self, clock: Callable[[], float] = time.monotonic) -> None:
        address = os.environ.get("NOTIFY_SOCKET", "")
        self._address = "\0" + address[1:] if address.startswith("@") else address
        self._socket = socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM)
        self._socket.setblocking(False)
        ours = os.environ.get("WATCHDOG_PID", str(os.getpid())) == str(os.getpid())
        watchdog_s = int(os.environ.get("WATCHDOG_USEC", 0)) / 1e6 if ours else 0
        self._period_s = watchdog_s / _PINGS_PER_WATCHDOG
        self._due_s = -math.inf if watchdog_s else math.inf
        self._clock = clock
        self._status = ""

    def ready(self, text: str) -> None:
        self.status(text)
        self._send("READY=1")

    def alive(self) -> None:
        """Feeds the watchdog. Call it on every pass of the loop that must not hang."""
        now_s = self._clock()
        if now_s >= self._due_s:
            self._due_s = now_s + self._period_s
            self._send("WATCHDOG=1")

    def status(self, text: str) -> None:
        """Sets the line that `systemctl status` shows."""
        if text != self._status:
            self._status = text
            self._send("STATUS=" + " ".join(text.split()))  # a second line would be read as a command

    def extend(self, span_s: float) -> None:
        """Lets the start take this long from now."""
        self._send(f"EXTEND_TIMEOUT_USEC={round(span_s * 1e6)}")

    def stopping(self) -> None:
        self._send("STOPPING=1")

    def close(self) -> None:
        self._socket.close()

    def _send(self, message: str) -> None:
        if self._address:
            with suppress(OSError):
                self._socket.sendto(message.encode(errors="replace"), self._address)
