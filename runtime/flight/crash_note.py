"""A file that exists while jink has the aircraft, by which the next run knows of a crash in a dodge."""

import fcntl
import logging
import math
import os
import time
from pathlib import Path
from typing import Literal, Optional
from urllib.parse import quote

import msgspec

from ..perception.threat import Vector
from . import geometry as g
from .dodge import stopping_m
from .log_queue import LogQueue
from .vehicle import Vehicle

log = logging.getLogger(__name__)


class DodgeNote(msgspec.Struct, frozen=True):
    version: Literal[1]
    in_control: bool  # false once released, while jink only warns
    board_s: float  # the monotonic clock, which outlasts a process; the date jumps
    boot_s: float  # the autopilot's time
    position_m: Vector
    speed_mps: float

    def abandoned(self, vehicle: Vehicle, boot_s: float) -> bool:
        """The aircraft is where that dodge would have left it, not under somebody else's guidance."""
        range_m = 5.0 + 6.0 * self.speed_mps + stopping_m(self.speed_mps)
        near = math.dist(vehicle.position_m, self.position_m) <= range_m
        return self.in_control and vehicle.mode == vehicle.firmware.guided and boot_s >= self.boot_s and near

    def same_boot(self, boot_s: float) -> bool:
        passed_s = time.monotonic() - self.board_s
        return boot_s >= self.boot_s and abs(boot_s - self.boot_s - passed_s) < 1.0 + 0.01 * passed_s


class CrashNote:
    def __init__(self, folder: str, url: str, log_queue: LogQueue) -> None:
        self.path = Path(os.path.expanduser(folder)) / f"dodge-{quote(url, safe='')}.json"
        self._log_queue = log_queue
        self._state: Optional[bool] = None
        self._at_m, self._good_for_m = g.ZERO, math.inf
        self.found: Optional[DodgeNote] = None  # left by a process that died, until it is judged
        self._lock_file: Optional[int] = None
        try:
            if not self._lock():
                return
            self.found = msgspec.json.decode(self.path.read_bytes(), type=DodgeNote)
            self._state = self.found.in_control
        except (FileNotFoundError, NotADirectoryError):
            pass
        except (OSError, msgspec.DecodeError, RecursionError) as error:
            log.warning("ignoring %s: %s", self.path, error)

    def judge(self, vehicle: Vehicle, boot_s: float) -> Optional[bool]:
        """Once, when the aircraft is known and the note is of this flight: whether its dodge is abandoned."""
        found = self.found
        if not (found and vehicle.heard and (vehicle.fresh or not vehicle.armed)):
            return None
        self.found = None
        if not vehicle.armed:
            return None
        abandoned = found.abandoned(vehicle, boot_s)
        return abandoned if abandoned or found.same_boot(boot_s) else None

    def keep(self, in_control: Optional[bool], vehicle: Vehicle, boot_s: float) -> None:
        """None removes the note. The disk is touched when the state changes, or a plan has flown on."""
        left_behind = in_control and math.dist(vehicle.position_m, self._at_m) > self._good_for_m
        if self.found or (in_control is self._state and not left_behind):
            return
        speed_mps = g.length(vehicle.velocity_mps)
        self._state, self._at_m, self._good_for_m = in_control, vehicle.position_m, 1.0 + 2.0 * speed_mps
        note = None
        if in_control is not None:
            note = DodgeNote(1, in_control, time.monotonic(), boot_s, vehicle.position_m, speed_mps)
        self._log_queue.do(self._write, note)

    def close(self) -> None:
        if self._lock_file is not None:
            os.close(self._lock_file)
            self._lock_file = None

    def _lock(self) -> bool:
        """False while another jink with this address is alive, since the note is then no sign of a crash."""
        try:
            if self._lock_file is None:
                self.path.parent.mkdir(parents=True, exist_ok=True)
                name = self.path.with_name(f".{self.path.stem}.lock")
                self._lock_file = os.open(name, os.O_RDWR | os.O_CREAT, 0o644)
            fcntl.lockf(self._lock_file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except OSError as error:
            return not isinstance(error, BlockingIOError)
        return True

    def _write(self, note: Optional[DodgeNote]) -> None:
        """It need not outlast a power cut, so it is not synced."""
        try:
            if note is None:
                self.path.unlink(missing_ok=True)
                return
            self._lock()  # the jink that had it may have gone
            self.path.parent.mkdir(parents=True, exist_ok=True)
            draft = self.path.with_suffix(".new")
            draft.write_bytes(msgspec.json.encode(note))
            draft.replace(self.path)
        except OSError as error:
            log.warning("a crash in this dodge would go unnoticed: %s; set flight.state_folder", error)
