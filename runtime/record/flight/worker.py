"""In the recorder's process: turns what the loop hands over into messages, and feeds the live view."""

import math
from typing import Any, Dict, List, Optional, Tuple, Union

from ...flight.interface import Step
from ...flight.vehicle import Command, Say
from ...perception.evidence import Evidence
from .. import foxglove
from ..topics import Topic, encode, stored_fields
from ..writer import LogWriter
from . import messages as m
from .alarms import AlarmLog
from .frame_pool import Loan, Slots
from .images import Pictures
from .overlay import arrow_ends, overlay_of
from .updates import Brief, Cameras, Decided, Handover

_ASKING_S = 0.25  # between requests for a checkpoint, as one may be lost too


class FlightWorker:
    def __init__(self, brief: Brief, restarts: int = 0) -> None:
        self._brief = brief
        self._writer = brief.open_writer(restarts) if brief.open_writer else None
        self._view, self._alarm_log = None, AlarmLog()
        if brief.view_socket is not None:
            from ..pages.view import View

            self._view = View(brief.view_socket, self._writer, self._alarm_log)
        self._pictures: Optional[Pictures] = None
        # These wait for the next handover, which tells the time.
        self._opening: List[Tuple[Topic, Any]] = [(m.SETUP, brief.setup), (m.CHECKPOINT, brief.start)]
        if restarts:  # that checkpoint is out of date, and the gap in the steps will ask for another
            self._opening.pop()
        self._time_s = self._behind_s = (
            0.0  # the frame events' clock is this far behind the flight interface's
        )
        self._events, self._steps, self._dropped = 0, brief.start.steps, 0
        self._broken = False  # a replay could not go on from what is written, until there is a checkpoint
        self._asked_s = -math.inf
        self._vehicle: Dict[str, Any] = {}  # by stored name
        self._had_marks = self._had_tracks = False

    def take(self, item: Union[Cameras, tuple]) -> bool:
        """True asks for a checkpoint."""
        if isinstance(item, Cameras):
            self._meet(item)
            return False
        handover = Handover(*item)
        decision = Decided(*handover.decided).message() if handover.decided else None
        loans = [Loan(*loan) for loan in handover.loans]
        try:
            if decision:
                time_s, threat, reaction = decision.time_s, decision.threat, decision.reaction
                self._alarm_log.follow(time_s, decision.frame, threat, reaction, decision.attitude)
            self._write(handover, decision)
            if self._view and decision:
                self._show(handover, decision, loans)
        finally:  # or their slots would never be free again
            for loan in loans:
                assert self._pictures
                self._pictures.take(loan)
        return self._writer is not None and self._keep_replayable(self._writer, handover.checkpoint)

    def note_loss(self, cause: str) -> None:
        if self._writer:
            self._writer.note_loss(cause)

    def close(self) -> None:
        for each in (self._view, self._pictures, self._writer):
            if each:
                each.close()

    def _meet(self, cameras: Cameras) -> None:
        self._cameras, self._to_body = cameras, cameras.camera_to_body.tolist()
        slots = Slots(self._brief.slots_file, cameras.slot_count, cameras.rig)
        self._pictures = Pictures(slots, self._writer, not self._brief.setup.live)
        self._opening.append((m.CALIBRATION, m.Calibration.of(*cameras[:3])))
        if self._view:
            self._view.meet(cameras.rig, self._to_body)

    def _write(self, handover: Handover, decision: Optional[m.Decision]) -> None:
        steps = [
            (Step(*step), state, airframe, commands) for step, state, airframe, commands in handover.steps
        ]
        if decision:
            self._time_s = decision.time_s
            if steps and not self._brief.setup.live:  # files that are replayed keep a clock of their own
                behind_s = steps[-1][0].now_s - decision.time_s
                self._behind_s = behind_s if abs(behind_s) >= 1 else 0.0
        elif steps:
            self._time_s = steps[-1][0].now_s - self._behind_s
        while self._opening:
            self._add(*self._opening.pop(0))
        for text, urgent in handover.lines:
            self._log(self._time_s, text, urgent, "jink")
        for each in steps:
            self._step(*each)
        if decision and self._writer:
            self._decide(self._writer, decision, handover)

    def _add(self, topic: Topic, message: Any, time_s: Optional[float] = None, sequence: int = 0) -> None:
        if self._writer:
            data = message if isinstance(message, bytes) else encode(message)
            self._writer.add(topic, self._time_s if time_s is None else time_s, data, sequence)

    def _log(self, time_s: float, text: str, urgent: bool, source: str) -> None:
        self._add(m.LOG, foxglove.log_line(time_s, text, urgent, source), time_s)
        if self._view:
            self._view.tell(time_s, text, urgent)

    def _step(
        self, step: Step, state: Optional[tuple], airframe: Optional[tuple], commands: List[Command]
    ) -> None:
        time_s = step.now_s - self._behind_s
        self._broken |= step.number != self._steps + 1
        self._steps = step.number
        if airframe:
            fields = dict(zip(m.AIRFRAME_FIELDS, airframe))
            self._vehicle.update(fields)
            self._add(m.AIRFRAME, fields, time_s)
        if state:
            fields = dict(zip(m.STATE_FIELDS, state))
            self._vehicle.update(fields)
            fields["mode_name"] = self._vehicle["dialect"].mode_name(fields["mode"])
            self._add(m.VEHICLE, fields, time_s)
        if commands:
            self._add(m.COMMANDS, m.Commands(step.number, tuple(commands)), time_s)
        self._add(m.STEP, step, time_s)
        for command in commands:
            if isinstance(command, Say):
                self._log(time_s, command.text, command.urgent, m.TO_PILOT)

    def _decide(self, writer: LogWriter, decision: m.Decision, handover: Handover) -> None:
        self._broken |= decision.event != self._events + 1
        evidence = Evidence(*handover.evidence or ())
        if handover.evidence and handover.tables:
            self._add(m.EVIDENCE, stored_fields(evidence), sequence=decision.event)
            tracks = self._cameras.layouts.tracks_in(*handover.tables)
            if tracks or self._had_tracks:
                self._add(m.TRACKS, m.Tracks(tracks), sequence=decision.frame)
            self._had_tracks = bool(tracks)
        self._add(m.DECISION, decision, sequence=decision.frame)
        self._events = decision.event
        if self._pictures and (decision.threat or decision.reaction.direction or self._had_marks):
            rig = self._cameras.rig
            overlay = overlay_of(decision, self._alarm_log.arrow, evidence, rig, self._to_body)
            box, arrow = overlay.box, arrow_ends(overlay, rig)
            if box or arrow or self._had_marks:
                marks = foxglove.marks(
                    self._time_s, box, overlay.alarm, overlay.measured, arrow, overlay.flown
                )
                self._add(m.MARKS, marks, sequence=decision.frame)
            self._had_marks = bool(box or arrow)
        if (decision.threat and decision.threat.alarm) or decision.reaction.marked:
            writer.keep()

    def _show(self, handover: Handover, decision: m.Decision, loans: List[Loan]) -> None:
        assert self._view
        for loan in loans:
            if loan.use == "view" and self._pictures and handover.evidence:
                images = self._pictures.slots.images[loan.slot]
                self._view.show(images, loan.eyes, decision, Evidence(*handover.evidence))
        self._view.follow(decision, m.build_vehicle(self._vehicle))

    def _keep_replayable(self, writer: LogWriter, checkpoint: Optional[m.Checkpoint]) -> bool:
        """A checkpoint begins each part, and follows any loss. True if it is time to ask for one."""
        # An alarm's lossless frames belong in its own part, so the next one waits for them a while.
        ripe = writer.ripeness >= (2 if self._pictures and self._pictures.busy else 1)
        dropped = writer.dropped > self._dropped and not writer.problem
        if not (ripe or dropped or self._broken):
            return False
        if checkpoint is None:
            asking = abs(self._time_s - self._asked_s) >= _ASKING_S
            self._asked_s = self._time_s if asking else self._asked_s
            return asking
        if ripe:
            writer.next_part()
        else:
            writer.restate()
        self._broken, self._dropped, self._asked_s = False, writer.dropped, -math.inf
        self._add(m.CHECKPOINT, checkpoint)
        return False
