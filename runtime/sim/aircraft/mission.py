"""The simulated autopilot's mission. It follows ArduCopter's `AP_Mission` and PX4's `MissionBase`."""

import math
from typing import Dict, List, NamedTuple, Tuple

from ...flight import geometry as g
from ...flight.mavlink.protocol import mav
from ...perception.threat import Vector

_ARRIVED_M = 0.3
_BRAKING_MPS2 = 0.8
_WINDING_S = 7.0
_NAVIGATOR_S = 0.1  # PX4 repeats its commands this long after it has reported the mode
# A leg is an S-curve. Once begun, its top speed cannot be cut below acceleration squared over jerk.
_COMMITTED_MPS = 2.5**2 / 1.0


class SimItem(NamedTuple):
    command: int = mav.MAV_CMD_NAV_WAYPOINT
    values: Tuple[float, float] = (0.0, 0.0)  # the first two parameters
    position_m: Vector = g.ZERO


def speed_item(speed_mps: float, kind: int = 1) -> SimItem:
    return SimItem(mav.MAV_CMD_DO_CHANGE_SPEED, (kind, speed_mps))


class SimMission:
    """Flies a list of items, of which 0 is home. ArduCopter's legs overshoot a speed that is lowered late."""

    def __init__(self, items: List[SimItem], default_mps: float, like_px4: bool) -> None:
        self.items, self.default_mps, self._like_px4 = [SimItem(), *items], default_mps, like_px4
        self.current, self.starts = 0, 0
        self.complete = self.paused = False
        self.speed_mps = default_mps
        self.in_force: Dict[int, SimItem] = {}  # by command: gimbal, region of interest and climb speed
        self.heading_fixed = False  # by a gimbal command, until the next leg
        self.drag_lag = 0.0  # the share of its speed that PX4 lacks until its integrator has wound up
        self._flown_s = 0.0
        self._to_repeat: List[SimItem] = []
        self._planned_mps = 0.0  # the top speed of the present leg; zero until that has begun
        self._waited_s = 0.0

    def enter(self, restart: bool) -> None:
        """Forgets the pause and all that earlier items have set. A finished mission starts again."""
        self.paused, self.speed_mps, self.in_force, self._planned_mps = False, self.default_mps, {}, 0.0
        self._flown_s = 0.0
        if restart or self.complete or not self.current:
            self.complete, self.starts = False, self.starts + 1
            self.go_to(1)
        elif self._like_px4:  # it repeats its commands, and a line on which it was taking pictures
            earlier = list(enumerate(self.items[: self.current]))
            self._to_repeat = [item for _, item in earlier if item.command > mav.MAV_CMD_NAV_LAST]
            if any(item.command == mav.MAV_CMD_DO_SET_CAM_TRIGG_DIST for item in self._to_repeat):
                self.go_to(max(number for number, item in earlier if item.command <= mav.MAV_CMD_NAV_LAST))

    def jump_to(self, index: int) -> None:
        """On a command. ArduCopter drops the climb speed along with the leg that it was flying."""
        self.in_force.pop(mav.MAV_CMD_DO_CHANGE_SPEED, None)
        self.go_to(index)

    def go_to(self, index: int) -> None:
        """Runs the commands from there to the next waypoint, and plans the leg anew."""
        self._planned_mps, self._waited_s, self.heading_fixed = 0.0, 0.0, False
        for number, item in enumerate(self.items[index:], index):
            if item.command <= mav.MAV_CMD_NAV_LAST:
                self.current = number
                return
            self.obey(item)
        self.complete = True

    def obey(self, item: SimItem) -> None:
        if item.command == mav.MAV_CMD_DO_CHANGE_SPEED and item.values[0] < 2:
            self.speed_mps = item.values[1]
        else:
            self.in_force[item.command] = item

    def velocity_mps(self, position_m: Vector, speed_mps: float, step_s: float) -> Vector:
        """What the aircraft should fly for the next step."""
        self._flown_s += step_s
        while self._to_repeat and self._flown_s > _NAVIGATOR_S:
            self.obey(self._to_repeat.pop(0))
        if self.complete or self.paused:
            return g.ZERO
        item = self.items[self.current]
        offset_m = g.subtract(item.position_m, position_m)
        if self._waited_s or g.length(offset_m) < _ARRIVED_M:
            self._waited_s += step_s
            if self._waited_s > item.values[0]:
                self.go_to(self.current + 1)
            return g.ZERO
        committed_mps = 0.0 if self._like_px4 else min(self._planned_mps, _COMMITTED_MPS)
        if speed_mps >= committed_mps - 0.1:
            self._planned_mps = self.speed_mps
        lag = self.drag_lag * math.exp(-self._flown_s / _WINDING_S)
        top_mps = max(self.speed_mps, committed_mps) * (1 - lag)
        wanted_mps = min(top_mps, math.sqrt(2 * _BRAKING_MPS2 * g.length(offset_m)), g.length(offset_m))
        return g.scale(g.unit(offset_m) or g.ZERO, wanted_mps)
