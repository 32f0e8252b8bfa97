"""A model of the aircraft's step response to a position target, and the farthest target that is safe.

It is worked out when a parameter changes, so that a decision only looks it up.
"""

import math
from functools import lru_cache
from itertools import islice
from typing import Iterator, NamedTuple, Optional, Tuple

MAX_REACH_M = 2.4  # with its overshoot, inside the 3 m in which an abandoned dodge must stop
OVERSHOOT_S = 0.3
CLIMBS_RAD = tuple(math.radians(degrees) for degrees in (90, 60, 30, 0, -30, -60, -90))
_ABANDONED_M = 2.95  # of those 3 m, by a model that errs on the far side
_OVERSHOOTS = (0.25, 0.2, 0.15, 0.1, 0.05)  # a higher target would only meet the limit on the climb's speed
_CLEARED_M = 0.6  # directions are compared by when the quickest has gone this far, if contact is later
_STEP_S, _SPAN_S = 0.02, 4.0
_SINK_MPS = 1.5
_WOUND_UP = 1.25  # after a cruise, an integrator goes on pushing against the drag

State = Tuple[float, float, float]  # distance, speed and acceleration


class Axis(NamedTuple):
    """A cascaded P controller with limits: a position error gives a speed, and that an acceleration."""

    delay_s: float
    jerk_mps3: float
    acceleration_mps2: float
    position_gain: float
    speed_gain: float

    def fly(
        self,
        target_m: float,
        start: State = (0.0, 0.0, 0.0),
        top_mps: float = math.inf,
        overshoot: float = 0.0,
    ) -> Iterator[State]:
        """Yields the state at each time step after the target is sent."""
        gone_m, speed_mps, rate_mps2 = start
        for step in range(round(_SPAN_S / _STEP_S)):
            yield gone_m, speed_mps, rate_mps2
            span_s = min(max((step + 1) * _STEP_S - self.delay_s, 0.0), _STEP_S)
            aim_m = target_m * (1 + overshoot) if step * _STEP_S < OVERSHOOT_S + self.delay_s else target_m
            wanted_mps = min(self.position_gain * (aim_m - gone_m), top_mps)
            wanted_mps2 = _within(self.speed_gain * (wanted_mps - speed_mps), self.acceleration_mps2)
            change_mps2 = _within(wanted_mps2 - rate_mps2, self.jerk_mps3 * span_s)
            gone_m += (speed_mps + rate_mps2 * span_s / 2) * span_s
            speed_mps += (rate_mps2 + change_mps2 / 2) * span_s
            rate_mps2 += change_mps2


class LossAction(NamedTuple):
    """What an autopilot does when setpoints cease: after a time-out it drops the target and stops gently."""

    after_s: float
    jerk_mps3: float
    braking_mps2: float
    coasting_s: float
    keeps_braking: bool = False  # as it finds it, instead of starting afresh

    def farthest_m(
        self, axis: Axis, target_m: float, overshoot: float = 0.0, dead_by_s: float = _SPAN_S
    ) -> float:
        """The farthest that the aircraft goes if jink dies at any time up to `dead_by_s`."""
        states = list(
            islice(axis.fly(target_m, overshoot=overshoot), math.ceil((dead_by_s + self.after_s) / _STEP_S))
        )
        lag = round(axis.delay_s / _STEP_S)  # the acceleration that it finds is that of a moment ago
        rests_m = []
        for step in range(min(int(self.after_s / _STEP_S), len(states) - 1), len(states)):
            gone_m, speed_mps, rate_mps2 = states[step]
            speed_mps = max(speed_mps + min(rate_mps2, 0.0) * axis.delay_s, 0.0)
            rests_m.append(gone_m + self.stop_m(speed_mps, max(rate_mps2, states[max(step - lag, 0)][2])))
        return max(*rests_m, *(state[0] for state in states))

    def stop_m(self, speed_mps: float, rate_mps2: float) -> float:
        """The longer of a stick mode's coast and a planned stop, which first unwinds the acceleration."""
        kept_mps2 = min(self.braking_mps2, math.sqrt(2 * speed_mps * self.jerk_mps3)) * self.keeps_braking
        rate_mps2 = max(rate_mps2, -kept_mps2)
        unwinding_s = rate_mps2 / self.jerk_mps3
        peak_mps = speed_mps + rate_mps2 * unwinding_s / 2
        braking_mps2 = min(self.braking_mps2, math.sqrt(peak_mps * self.jerk_mps3)) or 1.0
        hold_m = (speed_mps + rate_mps2 * unwinding_s / 3) * unwinding_s
        hold_m += peak_mps * (0.15 + (peak_mps / braking_mps2 + braking_mps2 / self.jerk_mps3) / 2)
        return max(hold_m, speed_mps * self.coasting_s)


class Runout(NamedTuple):
    """How far the aircraft flies on when the target that it has been following stops, and is then dropped."""

    axis: Axis
    fallback: LossAction

    def lead_m(self, speed_mps: float, rate_mps2: float) -> float:
        """How far ahead a target is that asks for this."""
        return (speed_mps + rate_mps2 / self.axis.speed_gain) / self.axis.position_gain

    def farthest_m(self, lead_m: float, speed_mps: float, rate_mps2: float = 0.0) -> float:
        flown = self.axis.fly(lead_m, (0.0, speed_mps, rate_mps2))
        states = list(islice(flown, int(self.fallback.after_s / _STEP_S) + 1))
        gone_m, speed_mps, rate_mps2 = states[-1]
        rest_m = gone_m + self.fallback.stop_m(max(speed_mps, 0.0), rate_mps2)
        return _WOUND_UP * max(rest_m, *(state[0] for state in states))


class Agility(NamedTuple):
    reach_m: float  # the farthest target that is safe should jink die
    table: Tuple[Tuple[Tuple[float, float], ...], ...]
    runout: Optional[Runout]  # None where the autopilot keeps the target
    # Setpoint overshoot: a climb from a hover is aimed this share higher for `OVERSHOOT_S`.
    # Only an autopilot that drops an abandoned target allows it.
    overshoot: float = 0.0

    def moves_m(self, span_s: float) -> Tuple[Tuple[float, float], ...]:
        """How far level and how far up the aircraft gets in that time, on each of `CLIMBS_RAD`."""
        return self.table[min(round(min(max(span_s, 0.3), _SPAN_S) / _STEP_S), len(self.table) - 1)]


@lru_cache(maxsize=16)
def agility_of(
    level: Axis, vertical: Axis, fallbacks: Optional[Tuple[LossAction, LossAction]] = None
) -> Agility:
    """Tabulates the response. `fallbacks` are for the two axes, if the autopilot drops its target."""
    reach_m, overshoot = MAX_REACH_M, 0.0
    if fallbacks:
        for axis, fallback in zip((level, vertical), fallbacks):
            while reach_m and fallback.farthest_m(axis, reach_m) > _ABANDONED_M:
                reach_m = round(reach_m - 0.1, 1)
        overshoot = _safe_overshoot(vertical, fallbacks[1]) if reach_m == MAX_REACH_M else 0.0

    def move(climb_rad: float) -> Iterator[Tuple[float, float]]:
        rise_m = reach_m * math.sin(climb_rad)
        rises = vertical.fly(abs(rise_m), top_mps=math.inf if rise_m > 0 else _SINK_MPS)
        runs = level.fly(reach_m * math.cos(climb_rad))
        return ((run[0], math.copysign(rise[0], rise_m)) for run, rise in zip(runs, rises))

    table = []
    for moves_m in zip(*map(move, CLIMBS_RAD)):
        table.append(moves_m)
        if max(map(max, moves_m)) > _CLEARED_M:
            break
    return Agility(reach_m, tuple(table), Runout(level, fallbacks[0]) if fallbacks else None, overshoot)


def _safe_overshoot(vertical: Axis, fallback: LossAction) -> float:
    """The largest overshoot from which an abandoned climb still stops in time, or 0."""
    for overshoot in _OVERSHOOTS:
        aim_m = MAX_REACH_M * (1 + overshoot)
        *_, (dropped_m, _, _) = islice(
            vertical.fly(aim_m), math.ceil((OVERSHOOT_S + fallback.after_s) / _STEP_S)
        )
        farthest_m = fallback.farthest_m(vertical, aim_m, dead_by_s=OVERSHOOT_S)
        if (
            dropped_m <= MAX_REACH_M
            and max(farthest_m, fallback.farthest_m(vertical, MAX_REACH_M, overshoot)) <= _ABANDONED_M
        ):
            return overshoot
    return 0.0


def slope(tilt_deg: float) -> float:
    return math.tan(math.radians(min(tilt_deg, 60.0)))


def _within(value: float, most: float) -> float:
    return min(max(value, -most), most)
