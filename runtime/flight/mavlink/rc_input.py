"""Reads the pilot's sticks and switches, from a receiver or a joystick."""

import math
from operator import attrgetter
from typing import Optional, Tuple

from ..settings import FlightSettings
from ..vehicle import Order, Sticks, Switch
from .parameters import Parameters
from .protocol import Message

STALE_S = 1.0
_PULSES = attrgetter(*(f"chan{channel}_raw" for channel in range(1, 19)))
_LOW_US, _HIGH_US = 1300, 1700
_SWITCH: Tuple[Switch, ...] = ("off", "warn", "act")
_PLAN_ORDERS = (Order("stop"), Order("pause"), Order("run"))


def _position(pulse_us: int) -> int:
    return (pulse_us >= _LOW_US) + (pulse_us > _HIGH_US)


class RcInput:
    def __init__(self, settings: FlightSettings, parameters: Parameters) -> None:
        self.receiver_failed = False  # the last pulses may go on being reported without a signal
        self.marks = 0
        self.order: Optional[Order] = None  # until it is taken
        self._settings = settings
        self._parameters = parameters
        self._channels_s = self._joystick_s = -math.inf
        self._sticks: Optional[Sticks] = None
        self._joystick: Optional[Sticks] = None
        self._switch: Optional[Switch] = None
        self._marking = True  # so that a switch that starts high marks nothing
        self._plan_position: Optional[int] = None

    def on_channels(self, message: Message, now_s: float) -> None:
        # By channel. `chancount` is only the receiver's, and leaves out what a joystick overrides.
        pulse_us = {n: us for n, us in enumerate(_PULSES(message), 1) if 800 <= us <= 2200}.get
        self._follow_plan_switch(pulse_us(self._settings.plan_channel or 0, 0), now_s)
        self._channels_s, self._sticks = now_s, None
        sticks_us = [pulse_us(channel, 0) for channel in self._parameters.stick_channels]
        if all(sticks_us):
            travels_us = zip(sticks_us, self._parameters.stick_travels_us)
            self._sticks = Sticks(*[min(max((us - mid) / full, -1.0), 1.0) for us, (mid, full) in travels_us])
        switch_us, mark_us = (
            pulse_us(self._settings.switch_channel or 0, 0),
            pulse_us(self._settings.mark_channel or 0, 0),
        )
        self._switch = _SWITCH[_position(switch_us)] if switch_us else None
        if mark_us:
            self.marks += mark_us > _HIGH_US and not self._marking
            self._marking = mark_us > _HIGH_US

    def _follow_plan_switch(self, pulse_us: int, now_s: float) -> None:
        """Only a throw that is seen runs the plan: not a switch found high, at first or after a gap."""
        position = _position(pulse_us) if pulse_us and not self.receiver_failed else None
        if position is not None and position != self._plan_position:
            order = _PLAN_ORDERS[position]
            if order.verb != "run" or (
                self._plan_position is not None and now_s <= self._channels_s + STALE_S
            ):
                self.order = order
        self._plan_position = position

    def on_joystick(self, message: Message, now_s: float) -> None:
        """Whichever input the autopilot obeys, already mapped and calibrated."""
        self._joystick_s = now_s
        throttle = self._parameters.firmware.throttle(message.z, self._parameters.release)
        self._joystick = Sticks(message.y / 1000, message.x / 1000, throttle, message.r / 1000)

    def read(self, now_s: float) -> Tuple[Optional[Sticks], Optional[Switch]]:
        signal = now_s <= self._channels_s + STALE_S and not self.receiver_failed
        sticks = self._joystick if now_s <= self._joystick_s + STALE_S else self._sticks if signal else None
        return sticks, self._switch if signal else None
