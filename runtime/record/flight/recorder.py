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
from ...flight.interface import FlightInterface, StepRecord
from ...flight.vehicle import Command, Vehicle
from ...settings import Settings, redacted_settings
from ..process import WorkerProcess
from ..recorder import RESTARTED, writer_factory
from . import messages as m
from .checkpoint import save_flight, save_tracker
from .frame_pool import FramePool, FrameSampler, pool_size, shared_file
from .updates import CameraConfig, StepUpdate, TrackCopier, WorkerConfig, airframe_of, state_of

if TYPE_CHECKING:
    from ...loop import Outcome
    from ...perception.reflex import Reflex

_MAX_WAITING_STEPS = 25  # a quarter of a second: the loop has stopped, so the link's thread sends them
_USES = {"live pictures": "view", "previews": "preview"}

log = logging.getLogger(__name__)


class FlightRecorder:
    """Records a flight, and serves the live view.

    Pass the loop's outcomes through `record`, and leave its `with` block after the flight interface's.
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
        self._log = LogBuffer()
        self._steps: List[StepUpdate] = []
        self._state: Optional[tuple] = None  # of the vehicle, as the other process has it
        self._airframe: Optional[tuple] = None  # likewise
        self._events = 0
        self._cameras: Optional[CameraConfig] = None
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
        """Yields each outcome once it has been sent to the recorder's process."""
        if self.process is None:
            return iter(outcomes)
        try:
            if self._reflex is None:
                self._start_cameras(self.process, reflex, mask)
        except OSError as error:
            self._give_up(error)
            return iter(outcomes)
        return self._recorded(outcomes, reflex)

    def pause(self, work: str) -> None:
        """Stops one of `optional_work`. Evidence, decisions and the pictures around alarms never stop."""
        self._paused.add(_USES[work])

    def resume(self, work: str) -> None:
        self._paused.discard(_USES[work])

    def _give_up(self, error: Exception) -> None:
        """Stops recording, since a live flight does not end for its recording."""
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
        self._pool_file = shared_file()
        self._exits.callback(os.close, self._pool_file)
        with interface.lock:
            start, interface.tap = self._checkpoint(), self._on_step
        config = WorkerConfig(open_writer, view_socket, self._pool_file, self._setup(), start)
        files = [file for file in (self._pool_file, view_socket) if file is not None]
        self.process = WorkerProcess(config.make_worker, not self._live, files)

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

    def _setup(self) -> m.FlightSetup:
        settings, route = self._settings, self._interface.supervisor.plan.route
        if not (self._live or self._interface.link):  # a replay of videos leaves [flight] aside
            settings = msgspec.structs.replace(settings, flight=Settings().flight)
        started = time.strftime("%Y-%m-%d %H:%M UTC", time.gmtime())
        flat = redacted_settings(_flattened(msgspec.to_builtins(settings)))
        return m.FlightSetup(flat, route if route.waypoints else None, self._live, started)

    def _start_cameras(self, process: WorkerProcess, reflex: "Reflex", mask: Optional[np.ndarray]) -> None:
        """Makes the frame pool, and tells the recorder's process about the cameras."""
        from ...perception.reflex import camera_to_body  # it imports Numba, which the other process is spared

        wanted = self._settings.record
        if not self._records:
            wanted = msgspec.structs.replace(wanted, lossless="never", preview_hz=0.0)
        count, self._tables = pool_size(wanted, reflex.rig), TrackCopier(reflex.tracker)
        pool = FramePool(self._pool_file, count, reflex.rig, touch=self._live)
        blocking = None if self._live else lambda: process.alive
        self._sampler = FrameSampler(pool, wanted, bool(self.view_url), self._paused, blocking)
        mount = camera_to_body(self._settings.mount)
        self._cameras = CameraConfig(reflex.rig, mask, mount, count, self._tables.layouts)
        process.send(self._cameras, needed=True)
        self._reflex = reflex
        process.catch_up()

    def _on_step(self, step: StepRecord, vehicle: Vehicle, commands: List[Command]) -> None:
        """Takes each step of the supervisor, on whichever thread made it."""
        state, airframe = state_of(vehicle), airframe_of(vehicle)
        changes = None if state == self._state else state, None if airframe == self._airframe else airframe
        self._state, self._airframe = state, airframe
        self._steps.append((step[:], *changes, commands))
        try:
            if step.seen and not self._reflex:
                self._events += 1
                reaction = self._interface.supervisor.reaction[:]
                self._send((self._events, -1, step.seen.time_s, None, reaction, step.seen.inhibit_reason))
            elif len(self._steps) >= _MAX_WAITING_STEPS and self.process:
                self._send(None)
        except Exception as error:
            self._give_up(error)

    def _recorded(self, outcomes: Iterable["Outcome"], reflex: "Reflex") -> Iterator["Outcome"]:
        for outcome in outcomes:
            try:
                if self._interface.tap:
                    self._send_outcome(outcome, reflex)
            except Exception as error:
                self._give_up(error)
            yield outcome

    def _send_outcome(self, outcome: "Outcome", reflex: "Reflex") -> None:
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
        leases = self._sampler.offer(event, frame, threat is not None and threat.alarm, reaction.marked)
        tables = self._tables.copy()
        with self._interface.lock:
            if self._send(decided, reflex.evidence[:], tables, leases) and leases:
                self._sampler.sent(leases)

    def _send(self, decided: Optional[tuple], *seen: Any) -> bool:
        """Sends a `LoopUpdate`. The interface's lock is held, which keeps both threads' in order."""
        process, lines, checkpoint = self.process, [], None
        assert process
        while self._log.lines and process.alive:
            lines.append(self._log.lines.popleft())
        if decided and process.requested:
            process.requested, checkpoint = False, self._checkpoint()
        steps, self._steps = self._steps, []
        sent = process.send((lines, steps, checkpoint, decided, *seen))
        if not sent:
            self._state = self._airframe = None
            if decided and process.successor:  # only the loop's thread may touch the sampler
                self._switch_to(process.switch_to_successor())
        return sent

    def _switch_to(self, successor: WorkerProcess) -> None:
        """Switches to a restarted recorder."""
        self.process = successor
        if self._cameras:
            self._sampler.reclaim()
            successor.send(self._cameras, needed=True)
        self._interface.tell(RESTARTED)

    def _checkpoint(self) -> m.Checkpoint:
        tracker = self._reflex and save_tracker(self._reflex.tracker)
        interface = self._interface
        return m.Checkpoint(
            self._events, interface.steps, save_flight(interface.supervisor, interface.gate), tracker
        )


class LogBuffer(logging.Handler):
    """Keeps the latest lines of the log, but for the supervisor's, which are recorded with its step."""

    def __init__(self) -> None:
        super().__init__(logging.INFO)
        self.lines: Deque[Tuple[str, bool]] = deque(maxlen=100)  # and whether each is urgent

    def emit(self, record: logging.LogRecord) -> None:
        if not hasattr(record, "said"):
            self.lines.append((_printable(redact(record.getMessage())), record.levelno >= logging.WARNING))


def _flattened(table: Dict[str, Any], prefix: str = "") -> Dict[str, Any]:
    """Returns nested settings by "section.key"."""
    flat = {}
    for key, value in table.items():
        if isinstance(value, dict):
            flat.update(_flattened(value, f"{prefix}{key}."))
        elif isinstance(value, (tuple, list)):
            flat[prefix + key] = [_printable(each) if isinstance(each, str) else each for each in value]
        else:
            flat[prefix + key] = _printable(value) if isinstance(value, str) else value
    return flat


def _printable(text: str) -> str:
    """Replaces what UTF-8 cannot hold, such as an undecodable file name."""
    return text.encode(errors="replace").decode()
