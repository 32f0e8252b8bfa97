"""Senses in, muscles out, and nothing but spikes between. No I/O and no clock."""

import math
from typing import NamedTuple

import numpy as np

from .circuit import GAPE_MS, SURE, Role, wire_brain
from .network import Network
from .stimulus import TOP_HZ, Generator, rate_hz
from .wiring import Spikes

TICK_S = 0.05
LESSON_S = 300.0
_TWITCH, _RELAX_S = 0.5, 0.25  # a spike takes up this share of a muscle's slack, which then returns
_WHEEL_MUSCLES = [Role.LEFT_AHEAD, Role.RIGHT_AHEAD, Role.LEFT_BACK, Role.RIGHT_BACK]


class Action(NamedTuple):
    left: float  # -1 to 1
    right: float
    jaws: int  # 1 opening, -1 shutting, 0 slack
    bites: bool  # the jaws begin to shut
    stimulus_hz: float
    spikes: Spikes


class Brain:
    def __init__(self, seed: int) -> None:
        self.network = Network(wire_brain(seed), seed)
        self._generator = Generator()
        self._tension = np.zeros(len(_WHEEL_MUSCLES))
        self._jaws, self._jaws_slack_ms = 0, 0.0

    def stimulate(self, duration_s: float, hz: float) -> Spikes:
        return self.network.run(self._generator.pulses(1000 * duration_s, hz))

    def learn(self) -> None:
        """Five minutes with food before its nose, then a rest in which the reflexes die down."""
        for _ in range(round(LESSON_S / 10)):
            self.stimulate(10.0, TOP_HZ)
        self.stimulate(5.0, 0.0)

    def tick(self, distance_m: float, touched: bool) -> Action:
        """Lives for `TICK_S`. Infinity is no echo."""
        if touched:
            self.network.excite(Role.TOUCH, SURE)
        hz = rate_hz(distance_m)
        spikes = self.stimulate(TICK_S, hz)
        counts = np.bincount(spikes.neurons, minlength=max(Role) + 1)

        slack = 1 - self._tension * math.exp(-TICK_S / _RELAX_S)
        self._tension = 1 - slack * (1 - _TWITCH) ** counts[_WHEEL_MUSCLES]
        left, right = (self._tension[:2] - self._tension[2:]).tolist()

        now_ms, bites = self.network.time_ms, bool(counts[Role.SHUT_JAWS])
        if bites or counts[Role.OPEN_JAWS]:
            self._jaws, self._jaws_slack_ms = -1 if bites else 1, now_ms + GAPE_MS
        elif now_ms > self._jaws_slack_ms:  # so that jaws that hold something do not strain for ever
            self._jaws = 0
        return Action(left, right, self._jaws, bites, hz, spikes)
