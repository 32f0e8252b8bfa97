"""The pilot's sticks and switches."""

import math
from typing import List, Optional

from .parameters import Parameters
from .settings import FlightSettings
from .vehicle import Sticks, Switch
from .wire import Message

STALE_S = 1.0
_LOW_US, _HIGH_US = 1300, 1700


class Radio:
    def __init__(self, settings: FlightSettings, parameters: Parameters) -> None:
        self.receiver_failed = False  # ArduCopter goes on reporting the last pulses without a signal
        self.marks = 0
        self._settings = settings
        self._parameters = parameters
        self._channels_s = self._joystick_s = -math.inf
        self._sticks: Optional[Sticks] = None
        self._joystick: Optional[Sticks] = None
        self._switch: Optional[Switch] = None
        self._marking = True  # so that a switch that starts high marks nothing

    def on_channels(self, message: Message, now_s: float) -> None:
        def pulse_us(channel: Optional[int]) -> int:
            """Zero where there is none."""
            value = getattr(message, f"chan{channel}_raw") if channel and channel <= message.chancount else 0
            return value if 800 <= value <= 2200 else 0

        self._channels_s = now_s
        channels: List[int] = self._parameters.stick_channels()
        self._sticks = None
        if all(map(pulse_us, channels)):
            self._sticks = Sticks(*(self._parameters.deflection(n, pulse_us(n)) for n in channels))
        switch_us, mark_us = pulse_us(self._settings.switch_channel), pulse_us(self._settings.mark_channel)
        self._switch = None
        if switch_us:
            self._switch = "off" if switch_us < _LOW_US else "act" if switch_us > _HIGH_US else "warn"
        if mark_us:
            self.marks += mark_us > _HIGH_US and not self._marking
            self._marking = mark_us > _HIGH_US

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
