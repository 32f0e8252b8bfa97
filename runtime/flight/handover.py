"""Asking the autopilot for a mode until it reports it: the guided one, and the one that ends our control."""

import math
from typing import List, Literal, Tuple

from .loan import Loan
from .vehicle import Command, Say, SetMode, SetSpeed, Stop, Vehicle

SETPOINT_PERIOD_S = 0.05
RELEASE_S = 1.0  # for each of the two modes tried
_ASK_PERIOD_S = 0.2
_STREAM_ASK_PERIOD_S = 0.03  # PX4 refuses until it has counted a setpoint, so it is asked again soon


class Stream:
    """The setpoints of one loan, with the request for the guided mode until that is granted."""

    def __init__(self) -> None:
        self._sent_s = self._asked_s = -math.inf

    def hurry(self) -> None:
        """The next setpoint does not wait for its turn."""
        self._sent_s = -math.inf

    def send(self, now_s: float, vehicle: Vehicle, granted: bool, setpoint: Command) -> Tuple[Command, ...]:
        dialect = vehicle.dialect
        ask_period_s = _STREAM_ASK_PERIOD_S if dialect.needs_stream else _ASK_PERIOD_S
        if not granted and now_s >= self._asked_s + ask_period_s:
            # ArduCopter drops a setpoint that comes before the mode; PX4 refuses a mode that does.
            self._asked_s = self._sent_s = now_s
            mode_change = SetMode(dialect.guided)
            return (setpoint, mode_change) if dialect.needs_stream else (mode_change, setpoint)
        # PX4 dropped every setpoint that came before it accepted the mode.
        if now_s >= self._sent_s + SETPOINT_PERIOD_S or self._sent_s < vehicle.accepted_s:
            self._sent_s = now_s
            return (setpoint,)
        return ()


class HandBack:
    def __init__(self, now_s: float, wanted: int, ours: Tuple[int, ...], stop: Stop) -> None:
        """`ours` are the modes that are our doing, and to be left for the `wanted` one."""
        self.ours, self.stop = ours, stop
        self._ask_for(now_s, wanted)

    def _ask_for(self, now_s: float, wanted: int) -> None:
        self.wanted, self._since_s, self._until_s = wanted, now_s, now_s + RELEASE_S
        self._sent_s = self._asked_s = -math.inf

    def step(
        self, now_s: float, vehicle: Vehicle, loan: Loan, out: List[Command]
    ) -> Literal["asking", "done", "parked", "overruled"]:
        dialect = vehicle.dialect
        if not vehicle.heard:
            self._until_s = now_s + RELEASE_S
            return "asking"
        loan.entered |= vehicle.mode == dialect.guided
        # Until the guided mode has been reported, the mode that we found may be old news.
        news = loan.entered or vehicle.mode_s > self._since_s or vehicle.mode != loan.found_mode
        if news and vehicle.mode == self.wanted:
            return _arrive(vehicle, loan, out)
        if news and vehicle.mode not in self.ours and (loan.entered or vehicle.mode != loan.found_mode):
            return "overruled"
        awaited = vehicle.accepted_s > self._since_s and not vehicle.reported_since_accepted
        if now_s > self._until_s and not awaited:
            out.append(Say(f"{dialect.mode_name(self.wanted)} refused: change the mode"))
            if vehicle.mode != dialect.guided or self.wanted == dialect.park:
                return "done"
            self._ask_for(now_s, dialect.park)
        if dialect.guided in self.ours and now_s >= self._sent_s + SETPOINT_PERIOD_S:
            self._sent_s = now_s
            out.append(self.stop)
        if now_s >= self._asked_s + _ASK_PERIOD_S and not awaited:
            self._asked_s = now_s
            out.append(
                SetMode(self.wanted, loan.mission_speed_mps if self.wanted == dialect.mission else None)
            )
        return "asking"


def _arrive(vehicle: Vehicle, loan: Loan, out: List[Command]) -> Literal["done", "parked"]:
    dialect = vehicle.dialect
    name = dialect.mode_name(vehicle.mode)
    if vehicle.mode == dialect.park and (loan.blocked or loan.earlier != dialect.park):
        sinking = vehicle.sticks is not None and vehicle.sticks.sinking
        why = "obstacle ahead" if loan.blocked else "throttle is low" if sinking else "take over"
        out.append(Say(f"holding in {name}: {why}"))
        return "parked"
    if vehicle.mode != dialect.mission:
        out.append(Say(f"{'back' if vehicle.mode == loan.found_mode else 'now'} in {name}", urgent=False))
    elif loan.mission_speed_mps:
        out.append(SetSpeed(loan.mission_speed_mps))
        out.append(Say(f"back in {name} at {loan.mission_speed_mps:.1f} m/s", urgent=False))
    else:
        out.append(Say(f"back in {name}: check its speed"))
    return "done"
