"""Bringing the aircraft to rest."""

from typing import Optional, Union

from . import geometry as g
from .dodge import MAX_CRUISE_MPS, Dodge, pull_up
from .vehicle import GoTo, Stop, Vehicle

STOPPED_MPS = 0.3
MIN_BRAKE_S, MAX_BRAKE_S = 0.3, 3.0  # the longer, plus the time to lose the speed at 2 m/s2


class Brake:
    def __init__(self, now_s: float, vehicle: Vehicle) -> None:
        down_m = vehicle.position_m[2] + 0.25 * min(vehicle.velocity_mps[2], 0.0)
        self.stop = Stop(down_m if vehicle.fresh else None)
        self._start_s, self._began = now_s, vehicle

    def setpoint(
        self, vehicle: Vehicle, dodge: Optional[Dodge], blocked: bool, troubled: bool
    ) -> Union[GoTo, Stop]:
        began = self._began
        if troubled or not (vehicle.fresh and vehicle.position_valid and began.fresh):
            return self.stop
        if blocked:
            return pull_up(began, vehicle) or self.stop
        if dodge and dodge.under_way(vehicle):
            self.stop = Stop(vehicle.position_m[2])
            return dodge.slow_beside(g.limited(dodge.aside_m(began.position_m), dodge.reach_m), vehicle)
        return self.stop

    def over(self, now_s: float, vehicle: Vehicle, hurried: bool) -> bool:
        slowing_s = 0.0 if hurried else min(g.length(self._began.velocity_mps), MAX_CRUISE_MPS) / 2
        stopped = vehicle.fresh and g.length(vehicle.velocity_mps) < STOPPED_MPS
        return now_s - self._start_s >= (MIN_BRAKE_S if stopped else MAX_BRAKE_S + slowing_s)
