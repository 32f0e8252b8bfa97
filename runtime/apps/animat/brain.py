"""The animat's brain: sonar range -> stimulus pulses -> spiking network -> muscle activation.

It has no I/O and no clock.
"""

import math
from typing import NamedTuple

import numpy as np

from ....kernels.spiking.network import STEP_MS
from .circuit import JAWS_OPEN_MS, RELAY_STRENGTH, Role, wire_brain
from .network import Spikes, SpikingNetwork

PULSE_MS = 3.0
MAX_STIMULUS_HZ = 10.0
NEAR_M, RANGE_M = 0.2, 1.0
_PERIOD_S_PER_M = 0.25


TICK_S = 0.05
TRAINING_S = 300.0
_TWITCH_SHARE, _RELAX_S = 0.5, 0.25  # a spike takes up this share of a muscle's slack, which then returns
_WHEEL_MUSCLES = [Role.LEFT_AHEAD, Role.RIGHT_AHEAD, Role.LEFT_BACK, Role.RIGHT_BACK]


def rate_hz(distance_m: float) -> float:
    """The stimulus rate for a range: 10 Hz up to `NEAR_M`, 8 Hz at 0.3 m, 3.3 Hz at `RANGE_M`, then none."""
    if distance_m > RANGE_M:
        return 0.0
    return 1 / (1 / MAX_STIMULUS_HZ + _PERIOD_S_PER_M * max(distance_m - NEAR_M, 0))


class PulseGenerator:
    """Makes square pulses, whose rate may change from call to call."""

    def __init__(self) -> None:
        self._since = 2**40  # steps since the last pulse began

    def pulses(self, duration_ms: float, hz: float) -> np.ndarray:
        """Returns whether a pulse is on, for each step of the next `duration_ms`."""
        since = self._since + np.arange(1, round(duration_ms / STEP_MS) + 1)
        if hz:
            period = round(1000 / hz / STEP_MS)
            first = max(period - self._since - 1, 0)  # a pulse that the new rate makes overdue comes at once
            since[first:] = np.arange(len(since[first:])) % period
        self._since = int(since[-1])
        return since < PULSE_MS / STEP_MS


class BrainOutput(NamedTuple):
    left: float  # -1 to 1
    right: float
    jaws: int  # 1 opening, -1 shutting, 0 slack
    bites: bool  # the jaws begin to shut
    stimulus_hz: float
    spikes: Spikes


class Brain:
    def __init__(self, seed: int) -> None:
        self.network = SpikingNetwork(wire_brain(seed), seed)
        self._generator = PulseGenerator()
        self._tension = np.zeros(len(_WHEEL_MUSCLES))
        self._jaws, self._jaws_slack_ms = 0, 0.0

    def stimulate(self, duration_s: float, hz: float) -> Spikes:
        return self.network.run(self._generator.pulses(1000 * duration_s, hz))

    def learn(self) -> None:
        """Trains by STDP: five minutes at the top rate, then a rest in which the reflexes die down."""
        for _ in range(round(TRAINING_S / 10)):
            self.stimulate(10.0, MAX_STIMULUS_HZ)
        self.stimulate(5.0, 0.0)

    def tick(self, distance_m: float, touched: bool) -> BrainOutput:
        """Simulates `TICK_S`. A distance of infinity is no echo."""
        if touched:
            self.network.excite(Role.TOUCH, RELAY_STRENGTH)
        hz = rate_hz(distance_m)
        spikes = self.stimulate(TICK_S, hz)
        counts = np.bincount(spikes.neurons, minlength=max(Role) + 1)

        slack = 1 - self._tension * math.exp(-TICK_S / _RELAX_S)
        self._tension = 1 - slack * (1 - _TWITCH_SHARE) ** counts[_WHEEL_MUSCLES]
        left, right = (self._tension[:2] - self._tension[2:]).tolist()

        now_ms, bites = self.network.time_ms, bool(counts[Role.SHUT_JAWS])
        if bites or counts[Role.OPEN_JAWS]:
            self._jaws, self._jaws_slack_ms = -1 if bites else 1, now_ms + JAWS_OPEN_MS
        elif now_ms > self._jaws_slack_ms:  # so that jaws that hold something do not strain for ever
            self._jaws = 0
        return BrainOutput(left, right, self._jaws, bites, hz, spikes)
