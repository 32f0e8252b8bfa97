"""In the recorder's process: turns the loop's updates into messages, and feeds the live view."""

import math
from typing import Any, Dict, List, Optional, Tuple, Union

from ...flight.interface import StepRecord
from ...flight.vehicle import Command, Say
from ...perception.evidence import Evidence
from .. import foxglove
from ..topics import Topic, encode, stored_fields
from ..writer import LogWriter
from . import messages as m
from .alarms import AlarmLog
from .frame_pool import FrameLease, FramePool
from .images import ImageEncoder
from .overlay import arrow_ends, overlay_of
from .updates import CameraConfig, LoopUpdate, RawDecision, WorkerConfig

_REQUEST_S = 0.25  # between requests for a checkpoint, as one may be lost too


class FlightWorker:
    """Writes a flight's topics, and asks the loop for a checkpoint at each new part and after any loss."""

    def __init__(self, config: WorkerConfig, restarts: int = 0) -> None:
        self._config = config
        self._writer = config.open_writer(restarts) if config.open_writer else None
        self._view, self._alarm_log = None, AlarmLog()
        if config.view_socket is not None:
            from ..pages.view import LiveView

            self._view = LiveView(config.view_socket, self._writer, self._alarm_log)
        self._encoder: Optional[ImageEncoder] = None
        # These wait for the next update, which tells the time.
        self._preamble: List[Tuple[Topic, Any]] = [(m.SETUP, config.setup), (m.CHECKPOINT, config.start)]
        if restarts:  # that checkpoint is out of date, and the gap in the steps will ask for another
            self._preamble.pop()
        self._time_s = 0.0
        self._behind_s = 0.0  # the frame events' clock is this far behind the flight interface's
        self._events, self._steps, self._dropped = 0, config.start.steps, 0
        self._broken = False  # a replay could not go on from what is written, until there is a checkpoint
        self._asked_s = -math.inf
        self._vehicle: Dict[str, Any] = {}  # by stored name
        self._had_marks = self._had_tracks = False

    def handle(self, item: Union[CameraConfig, tuple]) -> bool:
        """Handles a `CameraConfig` or a `LoopUpdate`. Returns True to ask for a checkpoint."""
        if isinstance(item, CameraConfig):
            self._set_cameras(item)
            return False
        update = LoopUpdate(*item)
        decision = RawDecision(*update.decided).message() if update.decided else None
        leases = [FrameLease(*lease) for lease in update.leases]
        try:
            if decision:
                time_s, threat, reaction = decision.time_s, decision.threat, decision.reaction
                self._alarm_log.update(time_s, decision.frame, threat, reaction, decision.attitude)
            self._write(update, decision)
            if self._view and decision:
                self._update_view(update, decision, leases)
        finally:  # or their buffers would never be free again
            for lease in leases:
                assert self._encoder
                self._encoder.handle(lease)
        return self._writer is not None and self._keep_replayable(self._writer, update.checkpoint)

    def note_loss(self, cause: str) -> None:
        if self._writer:
            self._writer.note_loss(cause)

    def close(self) -> None:
        for each in (self._view, self._encoder, self._writer):
            if each:
                each.close()

    def _set_cameras(self, cameras: CameraConfig) -> None:
        self._cameras, self._to_body = cameras, cameras.camera_to_body.tolist()
        pool = FramePool(self._config.pool_file, cameras.pool_size, cameras.rig)
        self._encoder = ImageEncoder(pool, self._writer, not self._config.setup.live)
        self._preamble.append(
            (m.CALIBRATION, m.CalibrationMessage.of(cameras.rig, cameras.mask, cameras.camera_to_body))
        )
        if self._view:
            self._view.set_cameras(cameras.rig, self._to_body)

    def _write(self, update: LoopUpdate, decision: Optional[m.FrameDecision]) -> None:
        steps = [
            (StepRecord(*step), state, airframe, commands) for step, state, airframe, commands in update.steps
        ]
        if decision:
            self._time_s = decision.time_s
            if steps and not self._config.setup.live:  # files that are replayed keep a clock of their own
                behind_s = steps[-1][0].now_s - decision.time_s
                self._behind_s = behind_s if abs(behind_s) >= 1 else 0.0
        elif steps:
            self._time_s = steps[-1][0].now_s - self._behind_s
        while self._preamble:
            self._add(*self._preamble.pop(0))
        for text, urgent in update.lines:
            self._log(self._time_s, text, urgent, "jink")
        for each in steps:
            self._write_step(*each)
        if decision and self._writer:
            self._write_decision(self._writer, decision, update)

    def _add(self, topic: Topic, message: Any, time_s: Optional[float] = None, sequence: int = 0) -> None:
        if self._writer:
            data = message if isinstance(message, bytes) else encode(message)
            self._writer.add(topic, self._time_s if time_s is None else time_s, data, sequence)

    def _log(self, time_s: float, text: str, urgent: bool, source: str) -> None:
        self._add(m.LOG, foxglove.log_line(time_s, text, urgent, source), time_s)
        if self._view:
            self._view.add_log_line(time_s, text, urgent)

    def _write_step(
        self, step: StepRecord, state: Optional[tuple], airframe: Optional[tuple], commands: List[Command]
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

    def _write_decision(self, writer: LogWriter, decision: m.FrameDecision, update: LoopUpdate) -> None:
        self._broken |= decision.event != self._events + 1
        evidence = Evidence(*update.evidence or ())
        if update.evidence and update.tables:
            self._add(m.EVIDENCE, stored_fields(evidence), sequence=decision.event)
            tracks = self._cameras.layouts.tracks_in(*update.tables)
            if tracks or self._had_tracks:
                self._add(m.TRACKS, m.Tracks(tracks), sequence=decision.frame)
            self._had_tracks = bool(tracks)
        self._add(m.DECISION, decision, sequence=decision.frame)
        self._events = decision.event
        if self._encoder and (decision.threat or decision.reaction.direction or self._had_marks):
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

    def _update_view(self, update: LoopUpdate, decision: m.FrameDecision, leases: List[FrameLease]) -> None:
        assert self._view
        for lease in leases:
            if lease.use == "view" and self._encoder and update.evidence:
                images = self._encoder.pool.images[lease.buffer]
                self._view.set_images(images, lease.eyes, decision, Evidence(*update.evidence))
        self._view.update(decision, m.build_vehicle(self._vehicle))

    def _keep_replayable(self, writer: LogWriter, checkpoint: Optional[m.Checkpoint]) -> bool:
        """Writes a checkpoint to begin each part and after any loss. Returns True to ask for one."""
        # An alarm's lossless frames belong in its own part, so the next one waits for them a while.
        full = writer.fullness >= (2 if self._encoder and self._encoder.busy else 1)
        dropped = writer.dropped > self._dropped and not writer.problem
        if not (full or dropped or self._broken):
            return False
        if checkpoint is None:
            asking = abs(self._time_s - self._asked_s) >= _REQUEST_S
            self._asked_s = self._time_s if asking else self._asked_s
            return asking
        if full:
            writer.next_part()
        else:
            writer.repeat_latched()
        self._broken, self._dropped, self._asked_s = False, writer.dropped, -math.inf
        self._add(m.CHECKPOINT, checkpoint)
        return False
