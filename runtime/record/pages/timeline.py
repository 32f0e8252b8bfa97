"""A flight's timeline, gathered for its report in one pass over the recording."""

import math
from array import array
from collections import defaultdict, deque
from functools import cached_property
from typing import Callable, Deque, Dict, Iterable, List, NamedTuple, Optional, Sequence, Tuple, TypeVar

import msgspec
import numpy as np

from ...errors import InputError
from ...flight import geometry as g
from ...perception.evidence import Evidence
from ..flight import messages as m
from ..flight.alarms import SAME_ALARM_S, Alarm, AlarmLog, DodgeArrow
from ..flight.reading import RecordedFlight
from ..foxglove import WARNING
from ..reading import Entry, TimeIndex

BEFORE_S, AFTER_S = 1.0, 0.5  # shown around an event
FIRST_PICTURED, LAST_PICTURED = 10, 20  # of the events; a flight that ends badly ends with one
LANES = ("jink", "Not acting", "Cameras", "Autopilot")
_SERIES = ("depth", "contact", "latency", "age", "speed", "height", "detect", "track")
_MAX_NEAR_PASSES = 5
_NEAR_M, _NEAR_S = 2.0, 1.2  # a near pass is predicted to come this close, this soon
_MAX_OVERVIEW_SHOTS = 150
_OVERVIEW_HZ = 4.0  # at most, as the pictures around an alarm have a section of their own
_SAME_S = 1e-6
_LONGEST_S = 5.0  # of an event's frames
_HOLE_S = 1.0
_BRIEF_S = 0.005  # less than any frame
_Item = TypeVar("_Item")


class _Aircraft(msgspec.Struct):
    """The stored fields of the vehicle that a report shows."""

    heard: bool = False
    armed: bool = False
    mode_name: str = ""
    height_m: float = math.nan
    velocity_mps: Tuple[float, ...] = ()


_read_aircraft = msgspec.json.Decoder(_Aircraft).decode


class TimeSpan(NamedTuple):
    start_s: float
    end_s: float
    text: str
    link: str = ""  # the anchor of its section, if it has one


class LogLine(NamedTuple):
    time_s: float
    text: str
    urgent: bool
    to_pilot: bool


class TimelineFrame(NamedTuple):
    """A frame that may be pictured."""

    time_s: float
    decision: m.FrameDecision
    arrow: Optional[DodgeArrow]


class FlightEvent:
    """An "Alarm", a "Mark" by the pilot, or a "Near pass" that raised no alarm."""

    def __init__(self, kind: str, number: int, first: TimelineFrame, before: Iterable[TimelineFrame]) -> None:
        self.kind, self.number = kind, number  # each kind is counted from 1
        self.start_s = self.end_s = first.time_s
        self.first = first.decision  # of a near pass, the frame that put it nearest
        self.alarm: Optional[Alarm] = None
        self.frames = list(before)  # empty unless it is pictured

    @property
    def name(self) -> str:
        return f"{self.kind} {self.number}"

    @property
    def anchor(self) -> str:
        return self.name.lower().replace(" ", "-") if self.frames else ""


class FlightTimeline:
    """A flight's events, states, log and plotted series. It keeps 40 bytes of each frame.

    Times are seconds since the first frame, as in `jink replay`.
    """

    def __init__(
        self,
        flight: RecordedFlight,
        progress: Callable[[Iterable[Entry]], Iterable[Entry]] = iter,
        around_s: Optional[float] = None,
    ) -> None:
        """`progress` may put a bar round the messages. `around_s` narrows the `overview` to a time."""
        self.flight, self.around_s, self.alarm_log = flight, around_s, AlarmLog()
        self.lanes: Dict[str, List[TimeSpan]] = {lane: [] for lane in LANES}
        self.events: List[FlightEvent] = []  # alarms and marks
        self.near_passes: List[FlightEvent] = []  # the nearest few
        self.overview: List[TimelineFrame] = []
        self.marks = 0
        self.lines: List[LogLine] = []
        self.frames = self.skipped = self.lost = 0
        self.start_s, self.end_s = math.inf, -math.inf
        self._times_s, self._values = array("d"), array("f")
        self._recent: Deque[TimelineFrame] = deque()
        self._unfinished: List[FlightEvent] = []
        self._last: Optional[m.FrameDecision] = None
        self._alarm: Optional[FlightEvent] = None
        self._near: Optional[FlightEvent] = None  # the pass under way
        self._texts, self._since_s = ("",) * len(LANES), [0.0] * len(LANES)
        self._aircraft = math.nan, math.nan, ""  # its speed, height and mode
        first_s = next(flight.entries((m.DECISION.name,))).time_s
        self.origin_s = first_s if flight.origin_s is None else flight.origin_s
        self.picture_count, self._overview_s = self._choose_overview()
        self._gather(progress(flight.entries({m.DECISION.name, m.VEHICLE.name, m.LOG.name})))
        self._change_lanes(self.end_s, ("",) * len(LANES))
        self.lines.sort(key=lambda line: line.time_s)
        self._end_near_pass()
        for number, event in enumerate(self.near_passes, 1):
            event.number = number
        if around_s is not None and not self.start_s - 1 <= around_s <= self.end_s + 1:
            raise InputError(f"--around {around_s:g}: give a time from 0 to {self.end_s:.1f} s")
        self.times_s = np.frombuffer(self._times_s)
        self.series = dict(zip(_SERIES, np.frombuffer(self._values, np.float32).reshape(-1, len(_SERIES)).T))

    @property
    def camera_faults_s(self) -> Dict[str, float]:
        """How long each camera fault lasted, in all."""
        totals_s: Dict[str, float] = defaultdict(float)
        for span in self.lanes["Cameras"]:
            totals_s[span.text] += span.end_s - span.start_s
        return {fault: round(total_s, 3) for fault, total_s in totals_s.items() if total_s >= _BRIEF_S}

    @property
    def pictured(self) -> List[FlightEvent]:
        return [event for event in self.events + self.near_passes if event.frames]

    def evidence_of(self, frame: TimelineFrame) -> Evidence:
        """Returns the evidence of a frame that has a box, or nothing."""
        if frame.decision.threat and frame.decision.threat.box:
            for entry in self._evidence.at(m.EVIDENCE.name, frame.time_s + self.origin_s):
                return self.flight.decode(entry)
        return Evidence()

    @cached_property
    def _evidence(self) -> TimeIndex:
        return TimeIndex(self.flight, (m.EVIDENCE.name,))

    def _choose_overview(self) -> Tuple[int, Deque[float]]:
        """Returns how many frames have a picture, and the times of those to show."""
        index = self.flight.pictures.times_s
        times_s = np.union1d(index[m.PREVIEW.name], index[m.EYES[0].name]) - self.origin_s
        if self.around_s is not None:
            nearest = np.abs(times_s - self.around_s).argsort()[:_MAX_OVERVIEW_SHOTS]
            return len(times_s), deque(np.sort(times_s[nearest]).tolist())
        if not len(times_s):
            return 0, deque()
        # The first picture of each stretch. The allowance keeps previews at just that rate in their own.
        step_s = max(1 / _OVERVIEW_HZ, (times_s[-1] - times_s[0]) / (_MAX_OVERVIEW_SHOTS - 1))
        firsts = np.unique((times_s - times_s[0] + 0.01) // step_s, return_index=True)[1]
        return len(times_s), deque(times_s[firsts].tolist())

    def between(self, name: str, start_s: float, end_s: float) -> Tuple[np.ndarray, np.ndarray]:
        within = slice(self.times_s.searchsorted(start_s), self.times_s.searchsorted(end_s, "right"))
        return self.times_s[within], self.series[name][within]

    def _gather(self, entries: Iterable[Entry]) -> None:
        flight, vehicle = self.flight, None
        for entry in entries:
            if entry.topic == m.DECISION.name:
                if vehicle:
                    self._aircraft, vehicle = _aircraft_state(vehicle), None
                self._add_decision(entry.time_s - self.origin_s, flight.decode(entry))
            elif entry.topic == m.VEHICLE.name:
                vehicle = entry
            else:
                line, time_s = flight.decode(entry), entry.time_s - self.origin_s
                self.lines.append(
                    LogLine(time_s, line["message"], line["level"] >= WARNING, line["name"] == m.TO_PILOT)
                )

    def _add_decision(self, time_s: float, decision: m.FrameDecision) -> None:
        last, threat, reaction, alarm_log = self._last, decision.threat, decision.reaction, self.alarm_log
        alarm_log.update(time_s, decision.frame, threat, reaction, decision.attitude)
        frame = TimelineFrame(time_s, decision, alarm_log.arrow)
        if last is None:
            self.start_s = self.end_s = time_s
        elif lost := decision.event - last.event - 1:
            self.lost += lost
        elif decision.frame > last.frame + 1 and self.frames:
            self.skipped += decision.frame - last.frame - 1
        # A state lasts until the next frame event, unless the recording has a hole.
        if time_s > self.end_s + _HOLE_S:
            self._change_lanes(self.end_s, ("",) * len(LANES))
        time_s = self.end_s = max(time_s, self.end_s)
        framed, stages, (speed_mps, height_m, mode) = (
            decision.captured_s is not None,
            decision.stage_ms or {},
            self._aircraft,
        )
        self._last, self.frames = decision, self.frames + framed
        values = (
            *(threat and threat.depth_m, threat and threat.ttc_s),
            *(decision.latency_ms if framed else None, decision.age_ms, speed_mps, height_m),
            *(stages.get("detect") or None, stages.get("track") or None),
        )
        self._times_s.append(time_s)
        self._values.extend([math.nan if value is None else value for value in values])
        action = f"dodge {alarm_log.heading}" if alarm_log.heading else reaction.action
        doing = (action, "") if reaction.acted else ("", reaction.standing_down or "")
        texts = (*doing, decision.camera_inhibit_reason or "", mode)
        if texts != self._texts:
            self._change_lanes(time_s, texts)
        while self._overview_s and self._overview_s[0] < frame.time_s + _SAME_S:
            if self._overview_s.popleft() > frame.time_s - _SAME_S:
                self.overview.append(frame)
        while self._recent and self._recent[0].time_s < time_s - BEFORE_S:
            self._recent.popleft()
        if threat or reaction.marked or self._unfinished:
            self._update_events(frame)
        self._recent.append(frame)

    def _change_lanes(self, time_s: float, texts: Tuple[str, ...]) -> None:
        for row, (lane, old, new) in enumerate(zip(LANES, self._texts, texts)):
            if old and new != old:
                self.lanes[lane].append(TimeSpan(self._since_s[row], time_s, old))
            if new != old:
                self._since_s[row] = time_s
        self._texts = texts

    def _update_events(self, frame: TimelineFrame) -> None:
        time_s, decision, alarm = frame.time_s, frame.decision, self.alarm_log.alarm
        if alarm and not (self._alarm and self._alarm.number == alarm.number):
            self._alarm = self._begin("Alarm", alarm.number, frame)
        if alarm and self._alarm:
            self._alarm.alarm, self._alarm.end_s = alarm, alarm.end_s
        if decision.reaction.marked:
            self.marks += 1
            self._begin("Mark", self.marks, frame)
        self._update_near_pass(frame)
        self._unfinished = [
            event
            for event in self._unfinished
            if time_s <= min(event.end_s + AFTER_S, event.start_s + _LONGEST_S)
        ]
        for event in self._unfinished:
            event.frames.append(frame)

    def _begin(self, kind: str, number: int, frame: TimelineFrame) -> FlightEvent:
        if len(self.events) >= FIRST_PICTURED + LAST_PICTURED:
            dropped = self.events[-LAST_PICTURED]
            dropped.frames = []
            self._unfinished = [event for event in self._unfinished if event is not dropped]
        self.events.append(FlightEvent(kind, number, frame, self._recent))
        self._unfinished.append(self.events[-1])
        return self.events[-1]

    def _update_near_pass(self, frame: TimelineFrame) -> None:
        """Begins, extends or ends a near pass. An approach next to an alarm is a part of that alarm."""
        time_s, decision, alarm = frame.time_s, frame.decision, self.alarm_log.alarm
        if self._near and time_s >= min(self._near.end_s + SAME_ALARM_S, self._near.start_s + _LONGEST_S):
            self._end_near_pass()
        if alarm and time_s < alarm.end_s + _NEAR_S:
            self._near = None
        elif _closeness(decision) < math.inf:
            if self._near is None:
                self._near = FlightEvent("Near pass", 0, frame, self._recent)
                self._unfinished.append(self._near)
            self._near.end_s = time_s
            self._near.first = min(self._near.first, decision, key=_closeness)

    def _end_near_pass(self) -> None:
        if self._near:
            self.near_passes.append(self._near)
            if len(self.near_passes) > _MAX_NEAR_PASSES:
                self.near_passes.remove(max(self.near_passes, key=lambda event: _closeness(event.first)))
        self._near = None


def spread(items: Sequence[_Item], count: int) -> List[_Item]:
    """Returns at most `count` of the items, evenly spaced from the first."""
    return [items[round(index)] for index in np.linspace(0, len(items) - 1, min(count, len(items))).tolist()]


def _closeness(decision: m.FrameDecision) -> float:
    """Ranks a frame of a near pass: by its miss, or with one camera by its time to contact."""
    threat = decision.threat
    if threat is None or threat.fixed or threat.ttc_s is None or not threat.ttc_s < _NEAR_S:
        return math.inf
    if threat.miss_m is None:
        return _NEAR_M + threat.ttc_s
    return miss_m if (miss_m := g.length(threat.miss_m)) < _NEAR_M else math.inf


def _aircraft_state(vehicle: Entry) -> Tuple[float, float, str]:
    """Returns the aircraft's speed, height and mode."""
    try:
        aircraft = _read_aircraft(vehicle.data)
    except msgspec.DecodeError:  # such as a speed that is no number
        aircraft = _Aircraft()
    if not aircraft.heard:
        return math.nan, math.nan, ""
    mode = aircraft.mode_name + ", disarmed" * (not aircraft.armed)
    return math.hypot(*aircraft.velocity_mps), aircraft.height_m, mode
