"""Whether jink may move the aircraft now, and if not, why."""

import math
from collections import deque
from typing import Callable, Deque, Optional, Tuple

from .settings import FlightSettings
from .vehicle import Switch, Vehicle

MAX_DODGES, WINDOW_S = 3, 30.0
DEFER_S = 10.0  # after the pilot takes over
QUIET_S = 2.0  # and until there has been no alarm for this long

_Check = Tuple[Callable[[Vehicle, FlightSettings], bool], str]

# These also end a dodge that is under way.
_FAULTS: Tuple[_Check, ...] = (
    (lambda v, _: not v.heard, "no autopilot heard"),
    (lambda v, _: not v.armed, "disarmed"),
    (lambda v, _: v.failsafe, "failsafe"),
    (lambda v, _: v.fence_breached, "fence breached"),
    (lambda v, _: not v.fresh, "telemetry is stale"),
    (lambda v, _: not v.position_valid, "no valid position"),
    (lambda v, _: not v.airborne, "landed, taking off or landing"),
)

_UNREADY: Tuple[_Check, ...] = (
    (lambda v, s: v.dialect.mode_name(v.mode) not in s.modes, "{mode} is not in flight.modes"),
    (lambda v, _: v.returning, "the mission is returning"),
)
_LOW: Tuple[_Check, ...] = ((lambda v, s: not v.height_m >= s.min_height_m, "below {height:g} m"),)


class Permission:
    """The switch, the latches and the aircraft's state, taken together."""

    def __init__(self, settings: FlightSettings) -> None:
        self._settings = settings
        self._dodges_s: Deque[float] = deque(maxlen=MAX_DODGES)
        self._too_many = False
        self._deferring_until_s = -math.inf
        self._lowered = False
        self.restarted = False
        self.doubt: Optional[str] = None  # of the last frame

    def update(self, now_s: float, vehicle: Vehicle, alarm: bool) -> None:
        """The pilot resets the latches by disarming, or by moving the switch back to act."""
        if (self._lowered and vehicle.switch == "act") or (vehicle.heard and not vehicle.armed):
            self._dodges_s.clear()
            self._too_many = self.restarted = False
            self._deferring_until_s = -math.inf
        if vehicle.switch is not None:  # a signal that drops out and returns resets nothing
            self._lowered = vehicle.switch != "act"
        if alarm and now_s < self._deferring_until_s:
            self._deferring_until_s = max(self._deferring_until_s, now_s + QUIET_S)

    def count_dodge(self, now_s: float) -> None:
        self._dodges_s.append(now_s)
        if len(self._dodges_s) == MAX_DODGES and now_s - self._dodges_s[0] <= WINDOW_S:
            self._too_many = True

    def defer_to_pilot(self, now_s: float) -> None:
        self._deferring_until_s = now_s + DEFER_S

    def switch(self, vehicle: Vehicle) -> Switch:
        chosen = "act" if self._settings.switch_channel is None else vehicle.switch or "warn"
        return "warn" if chosen == "act" and not self._settings.act else chosen

    def fault(self, vehicle: Vehicle) -> Optional[str]:
        """Why even a dodge that has begun must end."""
        return self._first(_FAULTS, vehicle) or self._switched_off(vehicle)

    def refusal(self, now_s: float, vehicle: Vehicle, *, brake: bool, flying: bool) -> Optional[str]:
        """Why no dodge, or no `brake`, may begin. `flying` says that we already have the aircraft."""
        reason = vehicle.objection or self._first(_FAULTS, vehicle)
        reason = reason or self._first(_LOW if flying else _UNREADY + _LOW, vehicle)
        if reason:
            return reason
        if self.restarted:
            return "restarted in a dodge; reset me"
        if now_s < self._deferring_until_s:
            return "the pilot took over"
        if self._too_many and not brake:
            return f"{MAX_DODGES} dodges in {WINDOW_S:g} s; reset me"
        # A brake follows the aircraft's own velocity, and needs no direction from the cameras.
        return self._switched_off(vehicle) or (None if brake else self.doubt)

    def _switched_off(self, vehicle: Vehicle) -> Optional[str]:
        if not self._settings.act:
            return "started without --act"
        if self.switch(vehicle) == "act":
            return None
        return f"switch at {vehicle.switch}" if vehicle.switch else "no signal from the switch"

    def _first(self, checks: Tuple[_Check, ...], vehicle: Vehicle) -> Optional[str]:
        for failed, reason in checks:
            if failed(vehicle, self._settings):
                mode = vehicle.dialect.mode_name(vehicle.mode)
                return reason.format(mode=mode, height=self._settings.min_height_m)
        return None
