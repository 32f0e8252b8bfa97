"""Runs the tracker and the supervisor again on a recording, and checks them against it."""

import math
import time
from collections import deque
from itertools import islice
from operator import attrgetter
from typing import Any, Deque, Dict, Iterable, Iterator, List, Optional, Sequence, Tuple

import numpy as np

from ...camera.frame import Frame, FrameEvent
from ...errors import InputError
from ...flight.gate import Gate
from ...flight.interface import StepRecord
from ...flight.permission import MODE_NOT_LISTED
from ...flight.supervisor import Supervisor
from ...flight.vehicle import Command, Inputs, Perception, Say, Vehicle
from ...loop import Outcome
from ...perception.detectors import DETECTORS, chosen_name
from ...perception.evidence import Detector, Evidence
from ...perception.reflex import Reflex
from ...perception.threat import Threat
from ...settings import Settings, declarations, load_settings
from ..reading import Entry
from ..topics import TAG, encode, to_builtins
from . import messages as m
from .checkpoint import IncompatibleCheckpoint, load_flight, restore_tracker
from .reading import RecordedFlight

_TOPICS = {
    m.AIRFRAME.name,
    m.VEHICLE.name,
    m.COMMANDS.name,
    m.STEP.name,
    m.EVIDENCE.name,
    m.DECISION.name,
    m.CHECKPOINT.name,
}
_DECIDING, _DETECTING = ("alarm", "mount", "flight"), ("detector", "network", "uav")  # sections
_ROUNDING = 1e-6  # relative or absolute; processors differ by far less, and decisions by far more
_MAX_LISTED = 5


class FrameRanges(List[List[int]]):
    """Runs of frames, each as its first and last."""

    _open = False

    def note(self, frame: int, within: bool) -> None:
        if within and self._open:
            self[-1][1] = frame
        elif within:
            self.append([frame, frame])
        self._open = within


class _FixedDetector:
    """A detector that always gives the same evidence."""

    def __init__(self, evidence: Evidence) -> None:
        self._evidence = evidence

    def detect(self, frame: Frame, expected: np.ndarray) -> Evidence:
        return self._evidence


def load_tracker_kernels(flight: RecordedFlight, settings: Settings) -> None:
    """Loads the kernels that the recorded evidence needs, or that would count as a frame's latency."""
    rig, mask, _ = flight.cameras
    for _, evidence in islice(flight.messages(m.EVIDENCE.name), 1):
        Reflex(rig, settings, mask, _FixedDetector(evidence))


class RecordedDetector:
    """The detector of a replay: it gives the recorded evidence, or detects again where frames were kept."""

    def __init__(self, flight: RecordedFlight, settings: Settings, detect: bool, retuned: bool) -> None:
        """A `retuned` detector has other settings, so its evidence is not expected to be the flight's."""
        self._retuned = retuned
        self.detected, self.exact = False, True  # of the last frame
        self._flight, self._recorded = flight, Evidence()
        self._detector: Optional[Detector] = None
        self._kept = self._follows_kept = False
        self._unbroken = True  # the detector has seen what it saw in flight, from the start
        if detect:
            name = chosen_name(settings.detector.name, flight.cameras.rig.eyes)
            if name not in DETECTORS:  # `load_settings` lets only the recording's own through
                raise InputError(
                    f"{flight.path}: its detector, {name!r}, was added by a program, and is not here; "
                    "replay it as recorded, or choose one of jink's with --detector"
                )
            if not any(len(flight.pictures.times_s[topic.name]) for topic in m.EYES):
                raise InputError(
                    f"{flight.path}: holds no lossless frames to detect in, as it had no alarm or mark; "
                    "record with --set record.lossless=always"
                )
            self._detector = Reflex(flight.cameras.rig, settings, flight.cameras.mask).detector

    def prepare(self, entry: Entry, frame: Frame, recorded: Evidence, complete: bool) -> Frame:
        """Returns the frame for the decision in `entry`. A `complete` replay has had every frame event."""
        self.detected, self.exact, self._recorded = False, True, recorded
        if not self._detector:
            return frame
        pictures: Any = {
            name: self._flight.picture([topic], entry.time_s, entry.sequence)
            for name, topic in zip(("left", "right"), m.EYES)
            if getattr(frame, name) is not None
        }
        self._follows_kept, self._kept = self._kept, all(each is not None for each in pictures.values())
        self._unbroken &= complete and self._kept
        return frame._replace(**pictures) if self._kept else frame

    def detect(self, frame: Frame, expected: np.ndarray) -> Evidence:
        if not (self._detector and self._kept):
            return self._recorded
        evidence = self._detector.detect(frame, expected)
        if not (self._unbroken or self._follows_kept):  # it has no frame before to compare this one with
            return self._recorded
        self.detected = True
        self.exact = (self._unbroken and self._retuned) or encode(evidence) == encode(self._recorded)
        return evidence


class Replay:
    """Decides a recorded flight again, and notes where it differs. Iterate it once.

    With `detect`, or other detector settings, it detects again in lossless frames.
    """

    def __init__(self, flight: RecordedFlight, settings: Settings, detect: bool) -> None:
        self.frames = self.steps = self._events = 0
        self.differing, self.unsure = FrameRanges(), FrameRanges()
        self.detected, self.approximate = FrameRanges(), FrameRanges()
        self.last: Dict[str, bool] = {}  # what is known of the last frame
        self.differing_steps = 0
        self.differences: List[str] = []  # the first of each stretch, in words
        self.started_afresh = False  # somewhere, for want of a checkpoint that this release can read
        self._flight, self.changed = flight, _changed(load_settings(base=flight.settings), settings)
        sections = {key.partition(".")[0] for key in self.changed if key != "detector.act_on_one_camera"}
        retuned = not sections.isdisjoint(_DETECTING)
        self._detector = RecordedDetector(flight, settings, detect or retuned, retuned)
        load_tracker_kernels(flight, settings)
        rig, mask, _ = flight.cameras
        self.reflex = Reflex(rig, settings, mask, self._detector)
        self._limits = settings.flight, flight.setup.route
        self._supervisor, self._gate = Supervisor(*self._limits), Gate(*self._limits)
        # Memory that was formed under other settings would bring them back with it.
        self._restores_tracker = sections.isdisjoint(("alarm", "mount"))
        self._restores_supervisor = "flight" not in sections
        self._blank = np.zeros((rig.height, rig.width, 3), np.uint8)
        self._waiting: List[Tuple[StepRecord, Vehicle, Tuple[Command, ...]]] = []
        self._event_number, self._step_number = 0, -1
        self._sure = False  # nothing is missing since the start, or since a checkpoint

    def __iter__(self) -> Iterator[Outcome]:
        flight = self._flight
        airframe: Dict[str, Any] = {}
        state, vehicle, commands = airframe, Vehicle(), m.Commands(0, ())
        evidence: Deque[Entry] = deque()  # it lies a little ahead of its decisions
        for entry in flight.entries(_TOPICS):
            if entry.topic == m.EVIDENCE.name:
                evidence.append(entry)
                continue
            topic, message = entry.topic, flight.decode(entry)
            if topic == m.STEP.name:
                sent = commands.commands if commands.step == message.number else ()
                self._waiting.append((message, vehicle, sent))
                if not self._waiting[0][0].seen:  # a frame, and what follows it, wait for its evidence
                    difference = self._supervise()
                    if difference and not self.differences:
                        self._list(f"step {message.number}", difference)
            elif topic == m.DECISION.name:
                while evidence and evidence[0].sequence < message.event:
                    evidence.popleft()
                if message.captured_s is None:
                    yield self._decide(entry, message, Evidence())
                elif evidence and evidence[0].sequence == message.event:
                    yield self._decide(entry, message, flight.decode(evidence.popleft()))
            elif topic == m.COMMANDS.name:
                commands = message
            elif topic == m.CHECKPOINT.name:
                self._resume(message)
            else:
                airframe, state = (airframe, message) if topic == m.VEHICLE.name else (message, state)
                vehicle = flight.vehicle(airframe, state)

    def _resume(self, checkpoint: m.Checkpoint) -> None:
        """Restores a checkpoint, unless nothing has been missing before it."""
        unbroken = (checkpoint.events, checkpoint.steps) == (self._event_number, self._step_number)
        if self._sure and unbroken:
            return
        self._event_number, self._step_number, self._sure = checkpoint.events, checkpoint.steps, True
        self._waiting.clear()
        try:
            if self._restores_tracker and checkpoint.tracker:
                restore_tracker(self.reflex.tracker, checkpoint.tracker)
            if self._restores_supervisor:
                memory = load_flight(checkpoint.supervisor)
                self._supervisor = Supervisor(*self._limits, memory.supervisor)
                self._gate = Gate(*self._limits, memory.gate)
        except IncompatibleCheckpoint:
            self._sure = not checkpoint.events
            if checkpoint.events and not unbroken:
                self._supervisor, self._gate = Supervisor(*self._limits), Gate(*self._limits)
                self.started_afresh = True

    def _decide(self, entry: Entry, recorded: m.FrameDecision, evidence: Evidence) -> Outcome:
        self._sure &= recorded.event == self._event_number + 1
        self._event_number, self._events = recorded.event, self._events + 1
        frame, threat, latency_ms = None, None, 0.0
        attitude = None if recorded.attitude is None else np.array(recorded.attitude)
        if recorded.captured_s is not None:
            eyes: Any = [self._blank if seen else None for seen in recorded.eyes]
            frame = self._detector.prepare(
                entry, Frame(recorded.captured_s, *eyes), evidence, self._events == recorded.event
            )
            began_s = time.perf_counter()
            threat = self.reflex.step(frame, attitude)
            latency_ms = 1000 * (time.perf_counter() - began_s)
        in_steps = self._supervise(threat, recorded.camera_inhibit_reason or self.reflex.inhibit_reason)
        reaction = self._gate.amend(self._supervisor.reaction)
        wrong_mode = (reaction.standing_down or "").endswith(MODE_NOT_LISTED)
        if wrong_mode and recorded.reaction.acted and "flight.modes" not in self.changed:
            reaction = reaction._replace(standing_down="the recorded manoeuvre had begun")
        if recorded.reaction.marked:
            reaction = reaction._replace(marked=True)
        difference = (
            _difference("threat", recorded.threat, threat)
            or _difference("reaction", recorded.reaction, reaction)
            or in_steps
        )
        same = difference is None
        if difference and self.last.get("as_recorded", True):
            self._list(f"frame {recorded.frame}", difference)
        if frame:
            self.frames += 1
            self.last = {"as_recorded": same, "detected": self._detector.detected}
            self.last["exact"] = self._sure and self._detector.exact
            self.differing.note(recorded.frame, not same)
            self.unsure.note(recorded.frame, not self._sure)
            self.detected.note(recorded.frame, self._detector.detected)
            self.approximate.note(recorded.frame, not self._detector.exact)
        age_s, skew_s = (ms and ms / 1000 for ms in (recorded.age_ms, recorded.skew_ms))
        event = FrameEvent(
            recorded.frame, recorded.time_s, frame, recorded.camera_inhibit_reason, age_s, skew_s
        )
        return Outcome(event, threat, reaction, latency_ms, attitude)

    def _supervise(self, threat: Optional[Threat] = None, inhibit: Optional[str] = None) -> Optional[str]:
        """Takes the waiting steps, whose last frame is this frame event's. Returns their first difference."""
        supervisor, first = self._supervisor, None
        own = max([step.number for step, _, _ in self._waiting if step.seen] or [-1])
        for step, vehicle, sent in self._waiting:
            self._sure &= step.number == self._step_number + 1
            self._step_number, perception = step.number, None
            if step.seen:
                time_s, rotation, recorded_inhibit = step.seen
                seen, why = (threat, inhibit) if step.number == own else (None, recorded_inhibit)
                perception = Perception(time_s, seen, self.reflex.free_space, rotation, why)
            inputs = Inputs(step.now_s, vehicle, perception, step.order, step.closing, step.inherited)
            commands = self._gate.filter(inputs, supervisor.step(inputs), supervisor.plan.flying_to)
            difference = _difference("state", step.state, supervisor.state.value)
            if commands or sent:
                difference = difference or _difference("commands", _texts_last(sent), _texts_last(commands))
            self.steps += 1
            self.differing_steps += difference is not None
            first = first or difference
        self._waiting.clear()
        return first

    def _list(self, where: str, difference: str) -> None:
        if len(self.differences) < _MAX_LISTED:
            self.differences.append(f"{where}: {difference}")


def _texts_last(commands: Sequence[Command]) -> List[Any]:
    """Sorts the texts last, since where one stands among a step's commands does not matter."""
    ordered = sorted(commands, key=lambda each: each.text if isinstance(each, Say) else "")
    return to_builtins(ordered)


def _difference(name: str, recorded: Any, now: Any) -> Optional[str]:
    """Returns the first way in which two values differ by more than rounding, in words."""
    if recorded == now:
        return None
    recorded, now = to_builtins(recorded), to_builtins(now)
    parts: Iterable[Tuple[str, Any, Any]] = ()
    if isinstance(recorded, dict) and isinstance(now, dict) and recorded.get(TAG) == now.get(TAG) != "float":
        parts = ((f"{name}.{key}", recorded[key], now[key]) for key in recorded)
    elif isinstance(recorded, list) and isinstance(now, list) and len(recorded) == len(now):
        parts = ((f"{name}[{index}]", *pair) for index, pair in enumerate(zip(recorded, now)))
    elif not (recorded == now or _close(recorded, now)):
        if isinstance(recorded, dict) and now is None:
            return f"{name} was present, and is now absent"
        if isinstance(now, dict) and recorded is None:
            return f"{name} was absent, and is now present"
        return f"{name} was {_in_words(recorded)}, and is now {_in_words(now)}"
    return next(filter(None, (_difference(*part) for part in parts)), None)


def _close(one: Any, other: Any) -> bool:
    numbers = isinstance(one, (int, float)) and isinstance(other, (int, float))
    return numbers and math.isclose(one, other, rel_tol=_ROUNDING, abs_tol=_ROUNDING)


def _in_words(value: Any) -> str:
    if isinstance(value, dict):
        return repr(value["text"]) if "text" in value else value[TAG]
    if isinstance(value, list):
        return f"[{', '.join(map(_in_words, value))}]"
    return f"{value:.7g}" if isinstance(value, float) else repr(value)


def _changed(recorded: Settings, settings: Settings) -> List[str]:
    """Returns the keys that differ, of those that bear on a decision."""
    return [
        key
        for key in declarations()
        if key.startswith((*_DECIDING, *_DETECTING))
        and not key.endswith((".backend", ".threads"))
        and attrgetter(key)(recorded) != attrgetter(key)(settings)
    ]
