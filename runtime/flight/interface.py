"""The loop's interface to the aircraft: the link, the supervisor, the gate, and the thread that runs them."""

import logging
import math
import threading
import time
from collections import deque
from contextlib import ExitStack
from typing import TYPE_CHECKING, Callable, List, NamedTuple, Optional

import numpy as np

from ..common.process import exit_on_signals, signals_ignored
from ..perception.threat import FreeSpace, Threat
from .crash_note import CrashNote
from .gate import Gate
from .geometry import Rotation
from .log_queue import LogQueue, log_status_text, relay_errors
from .permission import silenced
from .plan.files import read_route
from .proximity import Proximity
from .settings import FlightSettings, check_flight
from .supervisor import Supervisor
from .vehicle import UNHEARD, Command, Inputs, Order, Perception, Reaction, Say, Vehicle

if TYPE_CHECKING:
    from .mavlink.link import Link

log = logging.getLogger(__name__)

TICK_S, IDLE_TICK_S = 0.01, 0.05  # between steps, while jink has the aircraft and while it has not
HEARING_S, CLOSING_S = 3.0, 6.0  # the longest waits for the autopilot, and for the last hand-back


class PerceptionRecord(NamedTuple):
    """What a `Perception` holds beyond what its frame's evidence gives."""

    time_s: float
    rotation: Rotation
    inhibit_reason: Optional[str]


class StepRecord(NamedTuple):
    """One call of the supervisor. With the vehicle and the evidence, it is enough to make that call again."""

    number: int
    now_s: float
    seen: Optional[PerceptionRecord] = None
    order: Optional[Order] = None
    inherited: Optional[bool] = None
    closing: bool = False
    state: str = "IDLE"  # afterwards


class FlightInterface:
    """Gives the loop the attitude, and acts on each frame's threat.

    Use it in a `with` block: leaving that, for whatever reason, brakes and hands the aircraft back.
    With `lockstep` there is no thread. The owner calls `pump` whenever its `clock` has moved, and
    `lockstep` is called to move that clock while the flight interface waits.
    """

    def __init__(
        self,
        settings: FlightSettings,
        clock: Callable[[], float] = time.monotonic,
        lockstep: Optional[Callable[[], object]] = None,
    ) -> None:
        check_flight(settings)
        route = None if settings.plan is None else read_route(settings.plan, settings)
        self.supervisor, self.gate, self.log_queue = (
            Supervisor(settings, route),
            Gate(settings, route),
            LogQueue(),
        )
        self._proximity = Proximity() if settings.send_obstacles else None
        self.link: Optional[Link] = None
        self._note: Optional[CrashNote] = None
        if settings.autopilot is not None:
            from .mavlink import link  # pymavlink is slow to import

            self.link = link.Link(settings.autopilot, settings, settings.act)
            if settings.act:
                self._note = CrashNote(settings.state_folder, settings.autopilot, self.log_queue)
        self._settings, self._clock, self._lockstep = settings, clock, lockstep
        self.lock = threading.Lock()  # held throughout a step
        # Told of each step once its commands are sent, on either thread, with the lock held.
        self.tap: Optional[Callable[[StepRecord, Vehicle, List[Command]], None]] = None
        self.steps, self._stepped_s = 0, -math.inf
        self._stopping, self._failure = threading.Event(), ""
        self._exits = ExitStack()
        self._rotations = deque(np.empty((3, 3)) for _ in range(8))
        self._marks, self._was_ready, self._closing = 0, False, False

    def __enter__(self) -> "FlightInterface":
        if self.link is None:
            return self
        self.link.open(self._clock())
        if self._note:
            self._exits.callback(self._note.close)
        self._exits.callback(self.link.transport.close)
        self._exits.enter_context(exit_on_signals())  # or a kill would skip `__exit__`
        self._exits.enter_context(relay_errors(self.link.tell))
        if self._lockstep is None:
            self._exits.enter_context(self.log_queue.in_background())
            thread = threading.Thread(target=self._serve, args=(self.link,), name="autopilot", daemon=True)
            thread.start()
            self._exits.callback(thread.join, 1.0)
            self._exits.callback(self._stopping.set)
        return self

    def __exit__(self, *_: object) -> None:
        # A second Ctrl-C must not abandon the aircraft.
        with self._exits, signals_ignored():
            with self.lock:
                self._closing = True
            # A start that fails must still release an abandoned dodge.
            self._wait_while(lambda: self._note and self._note.found, HEARING_S)
            self._wait_while(lambda: self.supervisor.in_control, CLOSING_S)
            with self.lock:
                if self.supervisor.in_control:
                    log.warning("could not hand the aircraft back; it will hold until its mode is changed")
                if self.link:
                    self.link.announce_stop(self._clock())

    def tell(self, text: str) -> None:
        """Sends a text to the log, and to the ground station once that is heard. From any thread."""
        self.log_queue.do(log.warning, "%s", text)
        if self.link:
            self.link.tell(text)

    def await_autopilot(self, timeout_s: float = HEARING_S) -> None:
        """Gives the link time to come up, so that a short file is not over before it has."""

        def unready() -> bool:
            with self.lock:
                vehicle = link.vehicle(self._clock()) if link else UNHEARD
            return not (vehicle.heard and vehicle.fresh) or vehicle.objection is not None

        if link := self.link:
            self._wait_while(unready, timeout_s)

    def attitude(self, time_s: float) -> Optional[np.ndarray]:
        """The body-to-world (north, east, down) rotation at that time, or None where it is not known.

        The array is written over by the eighth call after this one.
        """
        with self.lock:
            rotation = self.link.rotation(time_s) if self.link else None
        if rotation is None:
            return None
        self._rotations.rotate()
        self._rotations[0][:] = rotation
        return self._rotations[0]

    def react(
        self,
        time_s: float,
        threat: Optional[Threat],
        free_space: FreeSpace,
        inhibit_reason: Optional[str] = None,
    ) -> Reaction:
        """Steps the supervisor and sends its commands. Call it for every frame, with its capture time."""
        link = self.link
        with self.lock:
            now_s = self._clock()
            vehicle = link.vehicle(now_s) if link else UNHEARD
            rotation = link.rotation(time_s) if link and threat else None
            perception = Perception(time_s, threat, free_space, rotation or vehicle.rotation, inhibit_reason)
            self._step(now_s, vehicle, perception)
            reaction = self.gate.amend(self.supervisor.reaction)
            if link and self._proximity and not silenced(self._settings, vehicle):
                ring_m = self._proximity.ring_m(vehicle, perception)
                if ring_m:
                    link.send_obstacles(ring_m, now_s)
            marks = link.telemetry.radio.marks if link and link.telemetry else 0
            marked, self._marks = marks > self._marks, marks
        if marked:
            self.log_queue.do(log_status_text, Say(f"mark {marks}", urgent=False))
        return reaction._replace(marked=True) if marked else reaction

    def pump(self) -> None:
        """Reads all that is waiting, and lets the supervisor act on it and on the time."""
        link, supervisor = self.link, self.supervisor
        assert link
        began_s = self._clock()
        try:
            for message, sender in link.receive(began_s):
                with self.lock:
                    now_s = self._clock()
                    if link.take(message, sender, now_s) and supervisor.in_control:
                        self._step(now_s, link.vehicle(now_s))
        finally:  # a dodge must be seen to its end whatever one message does
            with self.lock:
                now_s = self._clock()
                if (held_s := link.drained(began_s)) and self._was_ready:
                    self.tell(f"was held up for {held_s:.1f} s")
                self._was_ready = supervisor.reaction.standing_down is None
                if supervisor.in_control or link.orders or now_s >= self._stepped_s + IDLE_TICK_S:
                    vehicle = link.vehicle(now_s)
                    self._step(now_s, vehicle)
                    while link.orders:
                        self._step(now_s, vehicle, order=link.orders.popleft())
                link.send_due(now_s)

    def pump_safely(self) -> None:
        """`pump`, with a failure told once instead of raised."""
        try:
            self.pump()
        except Exception as error:
            if repr(error) != self._failure:
                self._failure = repr(error)
                log.exception("the autopilot link has failed, and goes on: %s", self._failure)

    def _serve(self, link: "Link") -> None:
        while not self._stopping.is_set():
            self.pump_safely()
            link.transport.wait(TICK_S if self.supervisor.in_control else IDLE_TICK_S)

    def _wait_while(self, condition: Callable[[], object], timeout_s: float) -> None:
        deadline_s = self._clock() + timeout_s
        while condition() and self._clock() < deadline_s:
            if self._lockstep:
                self._lockstep()
                self.pump()
            else:
                time.sleep(TICK_S)

    def _step(
        self,
        now_s: float,
        vehicle: Vehicle,
        perception: Optional[Perception] = None,
        order: Optional[Order] = None,
    ) -> None:
        supervisor, note, link = self.supervisor, self._note, self.link
        boot_s = link.telemetry.timebase.boot_s if link and link.telemetry else 0.0
        inherited = note.judge(vehicle, boot_s) if note and note.found else None
        inputs = Inputs(now_s, vehicle, perception, order, self._closing, inherited)
        commands = self.gate.filter(inputs, supervisor.step(inputs), supervisor.plan.flying_to)
        if link:
            for command in commands:
                link.send(command, now_s)
                if isinstance(command, Say):
                    self.log_queue.do(log_status_text, command)
        self.steps, self._stepped_s = self.steps + 1, now_s
        if note:
            restarted = supervisor.memory.latches.restarted
            note.keep(True if supervisor.in_control else False if restarted else None, vehicle, boot_s)
        if self.tap:
            seen = perception and PerceptionRecord(
                perception.time_s, perception.rotation, perception.inhibit_reason
            )
            state = supervisor.memory.state._value_  # `value` costs two calls in every frame
            step = StepRecord(self.steps, now_s, seen, order, inherited, self._closing, state)
            self.tap(step, vehicle, commands)
