"""Sensory neurons turn a rectified signal into spikes, and their synapses turn those into smooth features."""

import math

import numpy as np
from numpy import float32

from ..simt import kernel
from .cells import PEAK_MV, REGULAR_SPIKING, izhikevich, tsodyks_markram

STEP_MS, SUBSTEPS = float32(0.5), 10  # of a 5 ms sample
BASE_USE, RECOVERY_MS, FACILITATION_MS = float32(0.1), float32(20.0), float32(50.0)
ACTIVE_MS = 120.0  # how long released transmitter stays active
MAX_CURRENT = float32(400.0)  # beyond which Euler's steps are too coarse
RESTING = (-70.0, -14.0, 1.0, 0.0, 0.0, 0.0, 0.0)  # the rows of the state, as `sense` names them
_FADE = float32(math.exp(-float(STEP_MS) / ACTIVE_MS))
_A, _B, _C, _D = REGULAR_SPIKING


@kernel
def sense(
    signal: np.ndarray,
    start: int,
    rows: int,
    per_row: int,
    gains: np.ndarray,
    state: np.ndarray,
    features: np.ndarray,
) -> None:
    """Each row of the signal feeds a neuron for each gain. Features are roots of the active transmitter."""
    v, u, ready, use, since_ms, active, current = (
        state[0],
        state[1],
        state[2],
        state[3],
        state[4],
        state[5],
        state[6],
    )
    cells = state.shape[1]
    for row in range(rows):
        for n in range(start + row * per_row, start + (row + 1) * per_row):
            for channel in range(signal.shape[0]):
                for which in range(len(gains)):
                    current[channel * len(gains) + which] = min(
                        gains[which] * abs(signal[channel, n]), MAX_CURRENT
                    )
            for _ in range(SUBSTEPS):
                for cell in range(cells):
                    v[cell], u[cell] = izhikevich(v[cell], u[cell], current[cell], _A, _B, STEP_MS)
                    since_ms[cell] += STEP_MS
                    active[cell] *= _FADE
                for cell in range(cells):  # apart, so that the loop above is vectorised
                    if v[cell] >= PEAK_MV:
                        released, ready[cell], use[cell] = tsodyks_markram(
                            ready[cell], use[cell], since_ms[cell], BASE_USE, RECOVERY_MS, FACILITATION_MS
                        )
                        v[cell], since_ms[cell] = _C, float32(0)
                        u[cell] += _D
                        active[cell] += released
        for cell in range(cells):
            if active[cell] < float32(1e-12):  # denormal numbers are slow
                active[cell] = float32(0)
            features[row, cell] = float32(math.sqrt(active[cell]))
