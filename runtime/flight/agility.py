"""How quickly the aircraft answers a position target, and how far one may be set, from its parameters.

It is worked out when a parameter changes, so that a decision only looks it up.
"""

import math
from functools import lru_cache
from itertools import islice
from typing import Iterator, List, NamedTuple, Optional, Tuple

from .dialects import COPTER, Dialect

MAX_REACH_M = 2.4  # with its overshoot, inside the 3 m in which an abandoned dodge must stop
CLIMBS_RAD = tuple(math.radians(degrees) for degrees in (90, 60, 30, 0, -30, -60, -90))
_ABANDONED_M = 2.95  # of those 3 m, by a model that errs on the far side
_CLEARED_M = 0.6  # directions are compared by when the quickest has gone this far, if contact is later
_STEP_S, _SPAN_S = 0.02, 4.0
_SINK_MPS = 1.5
_WOUND_UP = 1.25  # after a cruise, PX4's integrator goes on pushing against the drag


class Figure(NamedTuple):
    """One quantity, in metres, seconds and degrees, with each name that a release has given it."""

    stock: float
    names: Tuple[str, ...]
    first_unit: float = 1.0  # what 1 is worth under the first name


_COPTER_FIGURES = (
    Figure(2.5, ("WPNAV_ACCEL", "WP_ACC"), 0.01),
    Figure(1.0, ("WPNAV_ACCEL_Z", "WP_ACC_Z"), 0.01),
    Figure(5.0, ("PSC_JERK_XY", "PSC_JERK_NE", "PSC_NE_JERK")),
    Figure(5.0, ("PSC_JERK_Z", "PSC_JERK_D", "PSC_D_JERK")),
    Figure(30.0, ("ANGLE_MAX", "ATC_ANGLE_MAX"), 0.01),
)
_PX4_FIGURES = (
    Figure(0.95, ("MPC_XY_P",)),
    Figure(1.8, ("MPC_XY_VEL_P_ACC",)),
    Figure(1.0, ("MPC_Z_P",)),
    Figure(4.0, ("MPC_Z_VEL_P_ACC",)),
    Figure(45.0, ("MPC_TILTMAX_AIR",)),
    Figure(4.0, ("MPC_JERK_AUTO",)),
    Figure(3.0, ("MPC_ACC_HOR",)),
    Figure(10.0, ("MPC_VEL_MANUAL",)),
)


def figures(dialect: Dialect) -> Tuple[Figure, ...]:
    return _COPTER_FIGURES if dialect is COPTER else _PX4_FIGURES


class _Axis(NamedTuple):
    delay_s: float
    jerk_mps3: float
    acceleration_mps2: float
    position_gain: float
    speed_gain: float

    def fly(
        self, target_m: float, top_mps: float = math.inf, speed_mps: float = 0.0, rate_mps2: float = 0.0
    ) -> Iterator[Tuple[float, float, float]]:
        """Distance, speed and acceleration at each step after the target is sent."""
        gone_m = 0.0
        for step in range(round(_SPAN_S / _STEP_S)):
            yield gone_m, speed_mps, rate_mps2
            span_s = min(max((step + 1) * _STEP_S - self.delay_s, 0.0), _STEP_S)
            wanted_mps = min(self.position_gain * (target_m - gone_m), top_mps)
            wanted_mps2 = _within(self.speed_gain * (wanted_mps - speed_mps), self.acceleration_mps2)
            change_mps2 = _within(wanted_mps2 - rate_mps2, self.jerk_mps3 * span_s)
            gone_m += (speed_mps + rate_mps2 * span_s / 2) * span_s
            speed_mps += (rate_mps2 + change_mps2 / 2) * span_s
            rate_mps2 += change_mps2


class _Fallback(NamedTuple):
    """PX4 without setpoints: it drops the target after its time-out, and stops as gently as in any flight."""

    after_s: float
    jerk_mps3: float
    braking_mps2: float
    coasting_s: float

    def farthest_m(self, axis: _Axis, target_m: float) -> float:
        """Whenever jink dies."""
        states = list(axis.fly(target_m))
        lag = round(axis.delay_s / _STEP_S)  # the acceleration that it finds is that of a moment ago
        rests_m = []
        for step in range(min(int(self.after_s / _STEP_S), len(states) - 1), len(states)):
            gone_m, speed_mps, rate_mps2 = states[step]
            speed_mps = max(speed_mps + min(rate_mps2, 0.0) * axis.delay_s, 0.0)
            rests_m.append(
                gone_m + self.stop_m(speed_mps, max(rate_mps2, states[max(step - lag, 0)][2], 0.0))
            )
        return max(*rests_m, *(state[0] for state in states))

    def stop_m(self, speed_mps: float, rate_mps2: float) -> float:
        """The longer of Position mode's coast and Hold's stop, which first unwinds the acceleration."""
        unwinding_s = rate_mps2 / self.jerk_mps3
        peak_mps = speed_mps + rate_mps2 * unwinding_s / 2
        braking_mps2 = min(self.braking_mps2, math.sqrt(peak_mps * self.jerk_mps3)) or 1.0
        hold_m = (speed_mps + rate_mps2 * unwinding_s / 3) * unwinding_s
        hold_m += peak_mps * (0.15 + (peak_mps / braking_mps2 + braking_mps2 / self.jerk_mps3) / 2)
        return max(hold_m, speed_mps * self.coasting_s)


class Runout(NamedTuple):
    """How far PX4 flies on when the target that it has been following stops, and is then dropped."""

    axis: _Axis
    fallback: _Fallback

    def lead_m(self, speed_mps: float, rate_mps2: float) -> float:
        """How far ahead a target is that asks for this."""
        return (speed_mps + rate_mps2 / self.axis.speed_gain) / self.axis.position_gain

    def farthest_m(self, lead_m: float, speed_mps: float, rate_mps2: float = 0.0) -> float:
        flown = self.axis.fly(lead_m, speed_mps=speed_mps, rate_mps2=rate_mps2)
        states = list(islice(flown, int(self.fallback.after_s / _STEP_S) + 1))
        gone_m, speed_mps, rate_mps2 = states[-1]
        rest_m = gone_m + self.fallback.stop_m(max(speed_mps, 0.0), max(rate_mps2, 0.0))
        return _WOUND_UP * max(rest_m, *(state[0] for state in states))


class Agility(NamedTuple):
    reach_m: float  # the farthest target that is safe to die with
    table: Tuple[Tuple[Tuple[float, float], ...], ...]
    runout: Optional[Runout]  # None where the autopilot keeps the target

    def moves_m(self, span_s: float) -> Tuple[Tuple[float, float], ...]:
        """How far level and how far up the aircraft gets in that time, on each of `CLIMBS_RAD`."""
        return self.table[min(round(min(max(span_s, 0.3), _SPAN_S) / _STEP_S), len(self.table) - 1)]


def _within(value: float, most: float) -> float:
    return min(max(value, -most), most)


@lru_cache(maxsize=16)
def agility(copter: bool, values: Tuple[float, ...], loss_s: float) -> Agility:
    """`values` are those of `figures`. The constants are fitted to the autopilots' own simulators."""
    reach_m, runout = MAX_REACH_M, None
    if copter:  # it keeps the target for good, and shapes its path so as to stop there
        level_mps2, up_mps2, level_mps3, up_mps3, tilt_deg = values
        level = _Axis(0.11, min(level_mps3, 13.0), min(level_mps2, 9.81 * _slope(tilt_deg)), 1.5, 5.0)
        vertical = _Axis(0.06, min(up_mps3, 21.0), up_mps2, 2.5, 5.0)
    else:
        level_p, level_speed_p, up_p, up_speed_p, tilt_deg, jerk_mps3, braking_mps2, stick_mps = values
        level = _Axis(0.14, 40.0, 6.1 * _slope(tilt_deg), level_p, 0.73 * level_speed_p)
        vertical = _Axis(0.02, 60.0, 10.0, 1.13 * up_p, up_speed_p)
        fallback = _Fallback(loss_s, jerk_mps3, braking_mps2, 0.26 + stick_mps / (4 * braking_mps2))
        runout = Runout(level, fallback)
        for axis, stop in (
            (level, fallback),
            (vertical, fallback._replace(braking_mps2=3.0, coasting_s=0.0)),
        ):
            while reach_m and stop.farthest_m(axis, reach_m) > _ABANDONED_M:
                reach_m = round(reach_m - 0.1, 1)

    def move(climb_rad: float) -> List[Tuple[float, float]]:
        rise_m = reach_m * math.sin(climb_rad)
        rises = vertical.fly(abs(rise_m), math.inf if rise_m > 0 else _SINK_MPS)
        runs = level.fly(reach_m * math.cos(climb_rad))
        return [(run[0], math.copysign(rise[0], rise_m)) for run, rise in zip(runs, rises)]

    table = []
    for moves_m in zip(*map(move, CLIMBS_RAD)):
        table.append(moves_m)
        if max(map(max, moves_m)) > _CLEARED_M:
            break
    return Agility(reach_m, tuple(table), runout)


def _slope(tilt_deg: float) -> float:
    return math.tan(math.radians(min(tilt_deg, 60.0)))


STOCK = agility(True, tuple(figure.stock for figure in _COPTER_FIGURES), 0.0)
