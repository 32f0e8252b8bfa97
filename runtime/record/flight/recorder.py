"""The loop's side of a flight recording and of the live view. It acts after a frame's commands are sent."""

import logging
import os
import socket
import time
from collections import deque
from contextlib import ExitStack
from pathlib import Path
from typing import TYPE_CHECKING, Any, Deque, Dict, Iterable, Iterator, List, Optional, Set, Tuple

import msgspec
import numpy as np

from ...common.console import log_handler_attached
from ...common.redaction import redact
from ...errors import InputError
from ...flight.interface import FlightInterface, Step
from ...flight.vehicle import Command, Vehicle
from ...settings import Settings, redacted_settings
from ..process import WorkerProcess
from ..recorder import RESTARTED, writer_factory
from . import messages as m
from .checkpoint import save_flight, save_tracker
from .frame_pool import Lender, Slots, shared_file, slot_count
from .updates import Brief, Cameras, Stepped, Tables, airframe_of, state_of

if TYPE_CHECKING:
    from ...loop import Outcome
    from ...perception.reflex import Reflex

_MAX_WAITING_STEPS = 25  # a quarter of a second: the loop has stopped, so the link's thread hands them over
_USES = {"live pictures": "view", "previews": "preview"}

log = logging.getLogger(__name__)


class FlightRecorder:
    """Pass the loop's outcomes through `record`, and leave its `with` block after the flight interface's.

    It records into `file`, or if `live` into the settings' folder, and serves the view if `live` and asked.
    A live one never waits for the disk. Any other waits rather than lose a frame. Until `record` is called,
    whatever the flight interface reacts to is recorded as a frame event without a frame.
    """

    def __init__(
        self, settings: Settings, interface: FlightInterface, file: Optional[Path], live: bool
    ) -> None:
        self.announcements: List[str] = []
        self.view_url: Optional[str] = None
        self.optional_work: List[str] = []  # which `pause` takes, the least needed first
        self.process: Optional[WorkerProcess] = None
        self._settings, self._interface, self._file, self._live = settings, interface, file, live
        self._records = bool(file or (live and settings.record.folder))
        self._exits = ExitStack()
        self._paused: Set[str] = set()
        self._reflex: Optional[Reflex] = None
        self._log = LogLines()
        self._steps: List[Stepped] = []
        self._state: Optional[tuple] = None  # of the vehicle, as the other process has it
        self._airframe: Optional[tuple] = None  # likewise
        self._events = 0
        self._cameras: Optional[Cameras] = None
        self._listener: Optional[socket.socket] = None  # the view's, kept for a restarted recorder

    def __enter__(self) -> "FlightRecorder":
        view = self._live and self._settings.view.on
        try:
            if view or self._records:
                with self._exits:
                    self._start(view)
                    self._exits = self._exits.pop_all()
        except OSError as error:  # such as too little memory
            self.announcements, self.optional_work = [], []
            self._give_up(error)
        return self

    def __exit__(self, _: object, failure: Optional[BaseException], *__: object) -> None:
        with self._exits:
            if self.process:
                with self._interface.lock:
                    self._interface.tap = None
                    self._send(None)
                if self._listener:  # the port is free while the last frames are still being written
                    self._listener.close()
                self.process.close()
                refused = isinstance(failure, InputError) and not self._reflex
                if self._file and failure and (refused or not self._events):
                    self._file.unlink(missing_ok=True)  # or it would be in the way of the next try

    def record(
        self, outcomes: Iterable["Outcome"], reflex: "Reflex", mask: Optional[np.ndarray]
    ) -> Iterator["Outcome"]:
        if self.process is None:
            return iter(outcomes)
        try:
            if self._reflex is None:
                self._introduce(self.process, reflex, mask)
        except OSError as error:
            self._give_up(error)
            return iter(outcomes)
        return self._kept(outcomes, reflex)

    def pause(self, work: str) -> None:
        """Stops one of `optional_work`. Evidence, decisions and the pictures around alarms never stop."""
        self._paused.add(_USES[work])

    def resume(self, work: str) -> None:
        self._paused.discard(_USES[work])

    def _give_up(self, error: Exception) -> None:
        """A flight does not end for its recording."""
        if not self._live:
            raise error
        self._interface.tap = None
        log.error("the recorder has failed, and jink goes on without it: %r", error)

    def _start(self, view: bool) -> None:
        settings, interface = self._settings, self._interface
        self._exits.enter_context(log_handler_attached(self._log))
        view_socket = self._listen() if view else None
        open_writer = writer_factory(m.SUBJECT, settings.record, self._file, not self._live)
        if open_writer:
            self.announcements.append(f"recording to {self._file or settings.record.folder}")
            self.optional_work += ["previews"] * bool(settings.record.preview_hz)
        elif view_socket is None:
            return
        self._slots_file = shared_file()
        self._exits.callback(os.close, self._slots_file)
        with interface.lock:
            start, interface.tap = self._checkpoint(), self._tap
        brief = Brief(open_writer, view_socket, self._slots_file, self._setup(), start)
        files = [file for file in (self._slots_file, view_socket) if file is not None]
        self.process = WorkerProcess(brief.make_worker, not self._live, files)

    def _listen(self) -> Optional[int]:
        """Opens the view's socket. If it cannot, it says so and the flight goes on."""
        from ..pages.server import listen

        try:
            listener, self.view_url = listen(self._settings.view)
        except InputError as error:
            log.error("no %s", error)
            return None
        self._listener = self._exits.enter_context(listener)
        self.announcements.append(f"live view at {self.view_url}")
        self.optional_work.append("live pictures")
        return listener.fileno()

    def _setup(self) -> m.Setup:
        settings, route = self._settings, self._interface.supervisor.plan.route
        if not (self._live or self._interface.link):  # a replay of videos leaves [flight] aside
            settings = msgspec.structs.replace(settings, flight=Settings().flight)
        started = time.strftime("%Y-%m-%d %H:%M UTC", time.gmtime())
        flat = redacted_settings(flattened(msgspec.to_builtins(settings)))
        return m.Setup(flat, route if route.waypoints else None, self._live, started)

    def _introduce(self, process: WorkerProcess, reflex: "Reflex", mask: Optional[np.ndarray]) -> None:
        from ...perception.reflex import camera_to_body  # it imports Numba, which the other process is spared

        wanted = self._settings.record
        if not self._records:
            wanted = msgspec.structs.replace(wanted, lossless="never", preview_hz=0.0)
        count, self._tables = slot_count(wanted, reflex.rig), Tables(reflex.tracker)
        slots = Slots(self._slots_file, count, reflex.rig, touch=self._live)
        blocking = None if self._live else lambda: process.alive
        self._lender = Lender(slots, wanted, bool(self.view_url), self._paused, blocking)
        turn = camera_to_body(self._settings.mount)
        self._cameras = Cameras(reflex.rig, mask, turn, count, self._tables.layouts)
        process.send(self._cameras, needed=True)
        self._reflex = reflex
        process.catch_up()

    def _tap(self, step: Step, vehicle: Vehicle, commands: List[Command]) -> None:
        state, airframe = state_of(vehicle), airframe_of(vehicle)
        changes = None if state == self._state else state, None if airframe == self._airframe else airframe
        self._state, self._airframe = state, airframe
        self._steps.append((step[:], *changes, commands))
        try:
            if step.seen and not self._reflex:
                self._events += 1
                reaction = self._interface.supervisor.reaction[:]
                self._send((self._events, -1, step.seen.time_s, None, reaction, step.seen.doubt))
            elif len(self._steps) >= _MAX_WAITING_STEPS and self.process:
                self._send(None)
        except Exception as error:
            self._give_up(error)

    def _kept(self, outcomes: Iterable["Outcome"], reflex: "Reflex") -> Iterator["Outcome"]:
        for outcome in outcomes:
            try:
                if self._interface.tap:
                    self._hand_over(outcome, reflex)
            except Exception as error:
                self._give_up(error)
            yield outcome

    def _hand_over(self, outcome: "Outcome", reflex: "Reflex") -> None:
        event, threat, reaction, attitude = outcome.event, outcome.threat, outcome.reaction, outcome.attitude
        frame = event.frame
        self._events += 1
        decided: tuple = self._events, event.number, event.time_s, threat, reaction[:], event.inhibit_reason
        if frame is None:
            with self._interface.lock:
                self._send(decided)
            return
        decided += (
            *(frame.time_s, (frame.left is not None, frame.right is not None)),
            *(None if attitude is None else attitude.tolist(), outcome.latency_ms),
            *(event.age_s, event.skew_s, reflex.stage_ms),
        )
        loans = self._lender.offer(event, frame, threat is not None and threat.alarm, reaction.marked)
        tables = self._tables.copy()
        with self._interface.lock:
            if self._send(decided, reflex.evidence[:], tables, loans) and loans:
                self._lender.sent(loans)

    def _send(self, decided: Optional[tuple], *seen: Any) -> bool:
        """A `Handover`. The interface's lock is held, which keeps both threads' handovers in order."""
        process, lines, checkpoint = self.process, [], None
        assert process
        while self._log.lines and process.alive:
            lines.append(self._log.lines.popleft())
        if decided and process.asked:
            process.asked, checkpoint = False, self._checkpoint()
        steps, self._steps = self._steps, []
        sent = process.send((lines, steps, checkpoint, decided, *seen))
        if not sent:
            self._state = self._airframe = None
            if decided and process.successor:  # only the loop's thread may touch the lender
                self._go_over(process.hand_on())
        return sent

    def _go_over(self, successor: WorkerProcess) -> None:
        """Takes up with a restarted recorder."""
        self.process = successor
        if self._cameras:
            self._lender.reclaim()
            successor.send(self._cameras, needed=True)
        self._interface.tell(RESTARTED)

    def _checkpoint(self) -> m.Checkpoint:
        tracker = self._reflex and save_tracker(self._reflex.tracker)
        interface = self._interface
        return m.Checkpoint(
            self._events, interface.steps, save_flight(interface.supervisor, interface.gate), tracker
        )


class LogLines(logging.Handler):
    """The latest, but for what the supervisor says, which is recorded with its step."""

    def __init__(self) -> None:
        super().__init__(logging.INFO)
        self.lines: Deque[Tuple[str, bool]] = deque(maxlen=100)  # and whether each is urgent

    def emit(self, record: logging.LogRecord) -> None:
        if not hasattr(record, "said"):
            self.lines.append((_printable(redact(record.getMessage())), record.levelno >= logging.WARNING))


def flattened(table: Dict[str, Any], prefix: str = "") -> Dict[str, Any]:
    """By "section.key"."""
    flat = {}
    for key, value in table.items():
        if isinstance(value, dict):
            flat.update(flattened(value, f"{prefix}{key}."))
        elif isinstance(value, (tuple, list)):
            flat[prefix + key] = [_printable(each) if isinstance(each, str) else each for each in value]
        else:
            flat[prefix + key] = _printable(value) if isinstance(value, str) else value
    return flat


def _printable(text: str) -> str:
    """Without what UTF-8 cannot hold, such as an undecodable file name."""
    return text.encode(errors="replace").decode()
