"""The autopilot's own mission: whether it may be resumed after a dodge, and what resuming it would lose."""

import math
from typing import Dict, List, Optional, Tuple

from ...perception.threat import Vector
from .. import geometry as g
from ..fence import Datum
from ..firmware import Firmware
from ..vehicle import MissionState
from .protocol import Message, mav

_REPORT_LASTS_S, _SETTLING_S = 1.5, 0.3
_REPORTED: Dict[int, MissionState] = {
    mav.MISSION_STATE_NO_MISSION: "finished",
    mav.MISSION_STATE_ACTIVE: "running",
    mav.MISSION_STATE_PAUSED: "paused",
    mav.MISSION_STATE_COMPLETE: "finished",
}
_SAME_SPEED = 0.1  # as a share; wind and corners take this much off a speed
_MOVING_MPS, _SLOWING_MPS, _SMOOTHING_S = 0.5, 0.12, 0.4
_SETTING_OFF_S = 1.5  # a mission that has just been entered is running, though it hardly moves yet
_STARTING_MPS, _QUICKENING_MPS = 0.25, 0.08
_AT_WAYPOINT_M, _AT_END_M = 1.0, 2.5
_ARRIVING_S = 2.5  # from that near a waypoint until the wait at it begins
_WAITS = (mav.MAV_CMD_NAV_WAYPOINT, mav.MAV_CMD_NAV_SPLINE_WAYPOINT, mav.MAV_CMD_NAV_LOITER_TIME)
_ABOVE_HOME = (mav.MAV_FRAME_GLOBAL_RELATIVE_ALT, mav.MAV_FRAME_GLOBAL_RELATIVE_ALT_INT)
_LATE_NAV_COMMANDS = (mav.MAV_CMD_NAV_SET_YAW_SPEED, 42702, 42703)  # and NAV_SCRIPT_TIME, NAV_ATTITUDE_TIME
REGIONS = (mav.MAV_CMD_DO_SET_ROI, mav.MAV_CMD_DO_SET_ROI_LOCATION)
_SETTINGS = {
    **dict.fromkeys((*REGIONS, mav.MAV_CMD_DO_SET_ROI_NONE), "region of interest"),
    **dict.fromkeys((mav.MAV_CMD_DO_MOUNT_CONTROL, mav.MAV_CMD_DO_GIMBAL_MANAGER_PITCHYAW), "gimbal"),
}
_SPEEDS = {0: "speed", 1: "speed", 2: "climb speed", 3: "descent speed"}  # by DO_CHANGE_SPEED's type


def setting_of(item: Message) -> Optional[str]:
    """The name of what the item sets, if that is something which resuming resets."""
    if item.command == mav.MAV_CMD_DO_CHANGE_SPEED:
        return _SPEEDS.get(item.param1) if item.param2 > 0 else None
    return _SETTINGS.get(item.command)


def _navigates(item: Message) -> bool:
    return bool(item.command <= mav.MAV_CMD_NAV_LAST or item.command in _LATE_NAV_COMMANDS)


def _wait_s(item: Message) -> float:
    if item.command == mav.MAV_CMD_NAV_LOITER_UNLIM:
        return math.inf
    return float(item.param1) if item.command in _WAITS else 0.0


class Mission:
    """Its items are read only from an autopilot that `forgets_mission`."""

    def __init__(self, firmware: Firmware) -> None:
        self._forgets, self._modes = firmware.forgets_mission, firmware.info
        self.state: MissionState = "unknown" if self._forgets else "running"
        self.current: Optional[int] = None
        self.count: Optional[int] = None
        self.items: Dict[int, Message] = {}
        self.flying = False  # in the mission's mode
        self._mode: Optional[int] = None
        self._in_force: Dict[str, Message] = {}  # by `setting_of`, in the mission's order
        self._reports_state = False
        self._current_s = self._entered_s = self._moved_s = self._leg_s = self._away_s = -math.inf
        self._moving_since_s, self._smoothed_mps = math.inf, 0.0
        self._cruise, self._cruised_to = _CruiseSpeed(), 0
        self._reread = self._interrupted_item = 0

    @property
    def returning(self) -> bool:
        item = self.items.get(self.current or -1)
        return self.flying and item is not None and item.command == mav.MAV_CMD_NAV_RETURN_TO_LAUNCH

    @property
    def speed_mps(self) -> Optional[float]:
        """The speed that it was last seen to keep, which a ground station may have set; else its item's."""
        listed, seen_mps = self._in_force.get("speed"), self._cruise.speed_mps
        if listed is None:
            # An autopilot that repeats its own speed items is left to, unless this leg's speed has been seen.
            return seen_mps if self._forgets or self._cruised_to == (self.current or 0) else None
        changed = (
            seen_mps and self._cruised_to > listed.seq and abs(seen_mps / listed.param2 - 1) > _SAME_SPEED
        )
        return seen_mps if changed else float(listed.param2)

    @property
    def slowed(self) -> bool:
        """Whether its speed has been seen to be lowered, as it may have been by a ground station."""
        return self._cruise.lowered

    def item_to_resume(self, now_s: float) -> Optional[int]:
        return self.current or None if now_s < self._current_s + _REPORT_LASTS_S else None

    def lost_settings(self) -> List[Message]:
        """The items whose effect must be restored after resuming, but for the speed."""
        lost = [item for name, item in self._in_force.items() if name != "speed"]
        return [item for item in lost if item.command != mav.MAV_CMD_DO_SET_ROI_NONE]

    def start_of_leg(self, index: int) -> int:
        """Where to run the leg to that item from, so that no command that still waits on it is dropped."""
        start = index
        for earlier in range(index - 1, 0, -1):
            item = self.items.get(earlier)
            if item is None or _navigates(item) or item.command == mav.MAV_CMD_DO_JUMP:
                break
            if mav.MAV_CMD_CONDITION_DELAY <= item.command <= mav.MAV_CMD_CONDITION_LAST:
                start = earlier
        return start

    def unread_item(self) -> Optional[int]:
        """The nearest at or before the current one, and then those after it."""
        current = self.current or 0
        indexes = (*range(current, 0, -1), *range(current + 1, self.count or 0))
        return next((index for index in indexes if index not in self.items), None)

    def item_to_reread(self) -> int:
        """Each in turn, since nothing tells of an upload."""
        self._reread = self._reread % max((self.count or 0) - 1, 1) + 1
        return self._reread

    def take_step_back(self) -> Optional[int]:
        """Once, the earlier item at which an interrupted mission has resumed, as a survey does on PX4."""
        if not (self.flying and self._interrupted_item and self._current_s > self._entered_s + _SETTLING_S):
            return None
        interrupted, self._interrupted_item = self._interrupted_item, 0
        return self.current if self.current and self.current < interrupted else None

    def on_mode(self, mode: int, now_s: float) -> None:
        before, self._mode, self.flying = self._mode, mode, mode == self._modes.mission
        if before == self._modes.mission and not self.flying:
            self._interrupted_item = self.current or 0 if mode == self._modes.guided else 0
        if self.flying and before not in (None, mode):
            self.state, self._entered_s, self._away_s = "running", now_s, now_s
            if before != self._modes.guided:  # it is not we who resume it
                self.forget()

    def forget(self) -> None:
        self.items, self._in_force, self._cruise.speed_mps, self._cruise.lowered = {}, {}, None, False

    def on_current(self, message: Message, now_s: float) -> None:
        self._current_s = now_s
        if message.seq != self.current:
            self.current, self._leg_s, self._away_s = message.seq, now_s, now_s
            self.items.pop(message.seq, None)
            self.state = "unknown" if self.state == "finished" else self.state
            self._find_settings()
        if self._forgets and message.mission_state:
            self._reports_state, self.state = True, _REPORTED.get(message.mission_state, self.state)

    def on_count(self, count: int) -> None:
        if self.count not in (None, count):
            self.items, self._in_force = {}, {}
        self.count = count

    def on_item(self, item: Message) -> None:
        self.items[item.seq] = item
        self._find_settings()

    def on_motion(
        self, now_s: float, position_m: Vector, velocity_mps: Vector, datum: Optional[Datum]
    ) -> None:
        if self._cruise.add(now_s, velocity_mps, self.flying, self._cruised_to == (self.current or 0)):
            self._cruised_to = self.current or 0
        speed_mps, share = g.length(velocity_mps), min((now_s - self._moved_s) / _SMOOTHING_S, 1.0)
        self._smoothed_mps += share * (speed_mps - self._smoothed_mps)
        moving = speed_mps > max(_MOVING_MPS, self._smoothed_mps - _SLOWING_MPS)
        moving |= speed_mps > max(_STARTING_MPS, self._smoothed_mps + _QUICKENING_MPS)
        self._moved_s, self._moving_since_s = now_s, min(self._moving_since_s, now_s) if moving else math.inf
        if self._forgets and self.flying and not self._reports_state and self.state != "finished":
            away_m, rise_m = self._to_item_m(position_m, datum)
            if not math.hypot(away_m, rise_m) < _AT_WAYPOINT_M:
                self._away_s = now_s
            self.state = self._inferred(now_s, speed_mps, away_m)

    def _to_item_m(self, position_m: Vector, datum: Optional[Datum]) -> Tuple[float, float]:
        """The level and the vertical distance to the current item. NaN is not known."""
        item = self.items.get(self.current or -1)
        if item is None or datum is None or not (item.x or item.y):
            return math.nan, math.nan
        rise_m = datum.home_down_m - item.z - position_m[2] if item.frame in _ABOVE_HOME else math.nan
        return math.dist(datum.local(item.x, item.y), position_m[:2]), rise_m

    def _inferred(self, now_s: float, speed_mps: float, away_m: float) -> MissionState:
        """The state, from the aircraft's progress. Slowing for a waypoint cannot be told from a pause."""
        item = self.items.get(self.current or -1)
        if item is not None and away_m < _AT_END_M:
            later = [self.items.get(index) for index in range(item.seq + 1, self.count or 0)]
            more = any(each is not None and _navigates(each) for each in later)
            if not (more or item.command == mav.MAV_CMD_NAV_LOITER_UNLIM):
                return "finished" if self.count and all(later) else "unknown"
            # A pause in the last seconds of a leg also ends here, and shows only by outlasting the wait.
            wait_s, there_s = _wait_s(item), now_s - self._away_s
            if there_s > wait_s + _ARRIVING_S:
                return "paused"
            if there_s and wait_s:
                return "running"
        moving_s = now_s - self._moving_since_s
        if now_s < self._entered_s + _SETTING_OFF_S or moving_s >= (1.0 if self.state == "paused" else 0.3):
            return "running"
        if moving_s >= 0:
            return self.state
        stopped = away_m > _AT_END_M and speed_mps < _MOVING_MPS and now_s > self._leg_s + _SETTING_OFF_S
        return "paused" if stopped else "unknown"

    def _find_settings(self) -> None:
        self._in_force = {}
        for index in range(1, self.current or 0):
            if (item := self.items.get(index)) is not None and (name := setting_of(item)):
                self._in_force.pop(name, None)
                self._in_force[name] = item


class _CruiseSpeed:
    """The last speed that the aircraft was seen to keep up in level flight on its mission."""

    def __init__(self) -> None:
        self.speed_mps: Optional[float] = None
        self.lowered = False
        self._since_s = self._first_s = math.inf
        self._low = self._high = self._peak = 0.0

    def add(self, time_s: float, velocity_mps: Vector, on_mission: bool, same_leg: bool) -> bool:
        """True if it is keeping that speed now."""
        speed = math.hypot(*velocity_mps[:2])
        self._first_s = min(self._first_s, time_s)
        self._low, self._high = min(self._low, speed), max(self._high, speed)
        steady = on_mission and speed > 0.5 and abs(velocity_mps[2]) < 0.3 and self._high - self._low < 0.15
        if not steady:
            self._since_s, self._low, self._high = time_s, speed, speed
        # The peak of a short leg is steady for less than 1.5 s.
        kept = steady and time_s - self._since_s >= (0.3 if self._since_s == self._first_s else 1.5)
        # PX4 nears its speed slowly against drag, so each dodge would take a little more off it.
        self._peak = max(self._peak, speed) if on_mission else 0.0
        fallen = speed < (1 - _SAME_SPEED) * self._peak
        nearing = same_leg and not fallen and speed < (self.speed_mps or 0.0)
        if kept and not nearing:
            self.speed_mps, self.lowered = round(speed, 1), self.lowered or fallen
        return kept
