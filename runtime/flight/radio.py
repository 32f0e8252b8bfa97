"""The pilot's sticks and switches."""

import math
from typing import List, Optional, Tuple

from .parameters import Parameters
from .settings import FlightSettings
from .vehicle import Order, Sticks, Switch
from .wire import Message

STALE_S = 1.0
_LOW_US, _HIGH_US = 1300, 1700
_SWITCH: Tuple[Switch, ...] = ("off", "warn", "act")
_PLAN_ORDERS = (Order("stop"), Order("pause"), Order("run"))


def _position(pulse_us: int) -> int:
    return (pulse_us >= _LOW_US) + (pulse_us > _HIGH_US)


class Radio:
    def __init__(self, settings: FlightSettings, parameters: Parameters) -> None:
        self.receiver_failed = False  # ArduCopter goes on reporting the last pulses without a signal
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
        def pulse_us(channel: Optional[int]) -> int:
            """Zero where there is none."""
            value = getattr(message, f"chan{channel}_raw") if channel and channel <= message.chancount else 0
            return value if 800 <= value <= 2200 else 0

        self._follow_plan_switch(pulse_us(self._settings.plan_channel), now_s)
        self._channels_s = now_s
        channels: List[int] = self._parameters.stick_channels()
        self._sticks = None
        if all(map(pulse_us, channels)):
            self._sticks = Sticks(*(self._parameters.deflection(n, pulse_us(n)) for n in channels))
        switch_us, mark_us = pulse_us(self._settings.switch_channel), pulse_us(self._settings.mark_channel)
        self._switch = _SWITCH[_position(switch_us)] if switch_us else None
        if mark_us:
            self.marks += mark_us > _HIGH_US and not self._marking
            self._marking = mark_us > _HIGH_US

    def _follow_plan_switch(self, pulse_us: int, now_s: float) -> None:
        """Only a throw that is seen runs the plan: not a switch found high, at first or after a gap."""
        position = _position(pulse_us) if pulse_us and not self.receiver_failed else None
        if position is not None and position != self._plan_position:
            order = _PLAN_ORDERS[position]
            if order.verb != "run" or (self._plan_position is not None and self._has_signal(now_s)):
                self.order = order
        self._plan_position = position

    def on_joystick(self, message: Message, now_s: float) -> None:
        """PX4 reports whichever input it obeys in this form, already mapped and calibrated."""
        self._joystick_s = now_s
        self._joystick = Sticks(message.y / 1000, message.x / 1000, message.z / 500 - 1, message.r / 1000)

    def sticks(self, now_s: float) -> Optional[Sticks]:
        if now_s - self._joystick_s <= STALE_S:
            return self._joystick
        return self._sticks if self._has_signal(now_s) else None

    def switch(self, now_s: float) -> Optional[Switch]:
        return self._switch if self._has_signal(now_s) else None

    def _has_signal(self, now_s: float) -> bool:
        return now_s - self._channels_s <= STALE_S and not self.receiver_failed
