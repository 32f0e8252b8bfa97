"""Whether the supervisor may move the aircraft now, and if not, why."""

import math
from typing import Optional, Tuple

import msgspec

from .settings import FlightSettings
from .vehicle import Perception, Vehicle

MAX_DODGES, WINDOW_S = 3, 30.0
DEFER_S = 10.0  # after the pilot takes over
QUIET_S = 2.0  # and until there has been no alarm for this long
NO_FRESH_FRAMES = "no fresh frames"
MODE_NOT_LISTED = "is not in flight.modes"
BLIND_S = 1.0  # without a frame of that age, the loop has hung or the cameras' clock is wrong


class Latches(msgspec.Struct):
    """What forbids acting until time passes or the pilot resets it, and what the last frame showed."""

    dodges_s: Tuple[float, ...] = ()  # the latest
    too_many_dodges: bool = False
    restarted: bool = False  # after a crash in a dodge
    deferring_until_s: float = -math.inf
    switch_lowered: bool = False
    frame_s: float = -math.inf
    alarm: bool = False
    inhibit_reason: Optional[str] = None

    def update(self, now_s: float, vehicle: Vehicle, perception: Optional[Perception], crashed: bool) -> None:
        """The pilot resets them by disarming, or by moving the switch back to act."""
        self.restarted |= crashed
        if (self.switch_lowered and vehicle.switch == "act") or (vehicle.heard and not vehicle.armed):
            self.dodges_s, self.deferring_until_s = (), -math.inf
            self.too_many_dodges = self.restarted = False
        if vehicle.switch is not None:  # a signal that drops out and returns resets nothing
            self.switch_lowered = vehicle.switch != "act"
        if perception:
            self.frame_s, self.inhibit_reason = perception.time_s, perception.inhibit_reason
            self.alarm = perception.alarm is not None
            if self.alarm and now_s < self.deferring_until_s:
                self.deferring_until_s = max(self.deferring_until_s, now_s + QUIET_S)

    def count_dodge(self, now_s: float) -> None:
        self.dodges_s = (*self.dodges_s, now_s)[-MAX_DODGES:]
        self.too_many_dodges = len(self.dodges_s) == MAX_DODGES and now_s - self.dodges_s[0] <= WINDOW_S

    def defer_to_pilot(self, now_s: float) -> None:
        self.deferring_until_s = now_s + DEFER_S


def refusal(
    settings: FlightSettings, latches: Latches, now_s: float, vehicle: Vehicle, brake: bool, flying: bool
) -> Optional[str]:
    """Why no dodge, or no `brake`, may begin. `flying` says that we already have the aircraft."""
    reason = vehicle.objection or _unfit(vehicle) or (None if flying else _wrong_mode(settings, vehicle))
    if reason:
        return reason
    if not vehicle.height_m >= settings.min_height_m:
        return f"below {settings.min_height_m:g} m"
    if latches.restarted:
        return "restarted in a dodge; reset me"
    if now_s < latches.deferring_until_s:
        return "the pilot took over"
    if latches.too_many_dodges and not brake:
        return f"{MAX_DODGES} dodges in {WINDOW_S:g} s; reset me"
    # An inhibit forbids a brake too: a knocked or lagging pair sees walls where there are none.
    reason = _switched_off(settings, vehicle) or latches.inhibit_reason
    return reason or (None if abs(now_s - latches.frame_s) <= BLIND_S else NO_FRESH_FRAMES)


def fault(settings: FlightSettings, vehicle: Vehicle) -> Optional[str]:
    """Why even a dodge that has begun must end."""
    return _unfit(vehicle) or _switched_off(settings, vehicle)


def silenced(settings: FlightSettings, vehicle: Vehicle) -> bool:
    """Whether the switch is at off, where jink does not even warn."""
    return settings.switch_channel is not None and vehicle.switch == "off"


def _unfit(vehicle: Vehicle) -> Optional[str]:
    if not vehicle.heard:
        return "no autopilot heard"
    if not vehicle.armed:
        return "disarmed"
    if vehicle.failsafe:
        return "failsafe"
    if vehicle.fence_breached:
        return "fence breached"
    if not vehicle.fresh:
        return "telemetry is stale"
    if not vehicle.position_valid:
        return "no valid position"
    return None if vehicle.airborne else "landed, taking off or landing"


def _switched_off(settings: FlightSettings, vehicle: Vehicle) -> Optional[str]:
    if not settings.act:
        return "set to warn only"
    if settings.switch_channel is None or vehicle.switch == "act":
        return None
    return f"switch at {vehicle.switch}" if vehicle.switch else "no signal from the switch"


def _wrong_mode(settings: FlightSettings, vehicle: Vehicle) -> Optional[str]:
    mode = vehicle.firmware.mode_name(vehicle.mode)
    if mode not in settings.modes:
        return f"{mode} {MODE_NOT_LISTED}"
    return "the mission is returning" if vehicle.returning else None
