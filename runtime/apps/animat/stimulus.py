"""The generator of square pulses, whose rate the sonar sets."""

import numpy as np

from ....kernels.animat.network import STEP_MS

PULSE_MS = 3.0
TOP_HZ = 10.0
NEAR_M, RANGE_M = 0.2, 1.0
_PERIOD_S_PER_M = 0.25


def rate_hz(distance_m: float) -> float:
    """The top rate up to `NEAR_M`, 8 Hz at 0.3 m, 3.3 Hz at `RANGE_M`, and none beyond."""
    if distance_m > RANGE_M:
        return 0.0
    return 1 / (1 / TOP_HZ + _PERIOD_S_PER_M * max(distance_m - NEAR_M, 0))


class Generator:
    def __init__(self) -> None:
        self._since = 2**40  # steps since the last pulse began

    def pulses(self, duration_ms: float, hz: float) -> np.ndarray:
        """Whether a pulse is on, for each step of the next `duration_ms`."""
        since = self._since + np.arange(1, round(duration_ms / STEP_MS) + 1)
        if hz:
            period = round(1000 / hz / STEP_MS)
            first = max(period - self._since - 1, 0)  # a pulse that the new rate makes overdue comes at once
            since[first:] = np.arange(len(since[first:])) % period
        self._since = int(since[-1])
        return since < PULSE_MS / STEP_MS
