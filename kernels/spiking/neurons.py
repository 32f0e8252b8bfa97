"""The Izhikevich neuron, the Tsodyks-Markram synapse, and a layer of both that encodes EMG as spikes.

Times are in ms, and all numbers are float32.
"""

import math
from typing import Tuple

import numpy as np
from numpy import float32

from ..simt import helper, kernel

PEAK_MV = float32(30.0)
# a, b, c and d, from Izhikevich's "Simple model of spiking neurons".
REGULAR_SPIKING = (float32(0.02), float32(0.2), float32(-65.0), float32(8.0))
FAST_SPIKING = (float32(0.1), float32(0.2), float32(-65.0), float32(2.0))


# The sensory neurons.
STEP_MS, SUBSTEPS = float32(0.5), 10  # of a 5 ms sample
BASE_USE, RECOVERY_MS, FACILITATION_MS = float32(0.1), float32(20.0), float32(50.0)
ACTIVE_MS = 120.0  # how long released transmitter stays active
MAX_CURRENT = float32(400.0)  # beyond which Euler's steps are too coarse
RESTING_STATE = (
    -70.0,
    -14.0,
    1.0,
    0.0,
    0.0,
    0.0,
    0.0,
)  # the rows of the state, as `encode_spikes` names them
_ACTIVE_DECAY = float32(math.exp(-float(STEP_MS) / ACTIVE_MS))
_A, _B, _C, _D = REGULAR_SPIKING


@helper
def izhikevich(
    v: float32, u: float32, current: float32, a: float32, b: float32, step_ms: float32
) -> Tuple[float32, float32]:
    """One Euler step of the potential and the recovery. At `PEAK_MV` the caller sets v = c and u += d."""
    slope = (float32(0.04) * v + float32(5.0)) * v + float32(140.0) - u + current
    return v + step_ms * slope, u + step_ms * a * (b * v - u)


@helper
def tsodyks_markram(
    resources: float32,
    use: float32,
    since_ms: float32,
    base_use: float32,
    recovery_ms: float32,
    facilitation_ms: float32,
) -> Tuple[float32, float32, float32]:
    """Updates a synapse at a spike. Returns the transmitter released, and the new `resources` and `use`.

    In the `since_ms` from the last spike, `resources` (1 at first) has recovered towards 1, which is
    depression, and `use` (0 at first) has decayed towards 0, which is facilitation.
    """
    one = float32(1.0)
    use = use * float32(math.exp(-since_ms / facilitation_ms))
    use += base_use * (one - use)
    resources = one - (one - resources) * float32(math.exp(-since_ms / recovery_ms))
    released = use * resources
    return released, resources - released, use


@kernel
def encode_spikes(
    signal: np.ndarray,
    start: int,
    rows: int,
    per_row: int,
    gains: np.ndarray,
    state: np.ndarray,
    features: np.ndarray,
) -> None:
    """Feeds each rectified channel to one regular-spiking neuron for each gain.

    After each `per_row` samples it writes a row of `features`: the square root of each synapse's active
    transmitter.
    """
    v, u, resources, use, since_ms, active, current = (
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
                for gain in range(len(gains)):
                    current[channel * len(gains) + gain] = min(
                        gains[gain] * abs(signal[channel, n]), MAX_CURRENT
                    )
            for _ in range(SUBSTEPS):
                for cell in range(cells):
                    v[cell], u[cell] = izhikevich(v[cell], u[cell], current[cell], _A, _B, STEP_MS)
                    since_ms[cell] += STEP_MS
                    active[cell] *= _ACTIVE_DECAY
                for cell in range(cells):  # apart, so that the loop above is vectorised
                    if v[cell] >= PEAK_MV:
                        released, resources[cell], use[cell] = tsodyks_markram(
                            resources[cell], use[cell], since_ms[cell], BASE_USE, RECOVERY_MS, FACILITATION_MS
                        )
                        v[cell], since_ms[cell] = _C, float32(0)
                        u[cell] += _D
                        active[cell] += released
        for cell in range(cells):
            if active[cell] < float32(1e-12):  # denormal numbers are slow
                active[cell] = float32(0)
            features[row, cell] = float32(math.sqrt(active[cell]))
