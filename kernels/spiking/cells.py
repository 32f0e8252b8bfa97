"""One Izhikevich neuron and one Tsodyks-Markram synapse, a step at a time. Times are in ms, all float32."""

import math
from typing import Tuple

from numpy import float32

from ..simt import helper

PEAK_MV = float32(30.0)
# a, b, c and d, from Izhikevich's "Simple model of spiking neurons".
REGULAR_SPIKING = (float32(0.02), float32(0.2), float32(-65.0), float32(8.0))
FAST_SPIKING = (float32(0.1), float32(0.2), float32(-65.0), float32(2.0))


@helper
def izhikevich(
    v: float32, u: float32, current: float32, a: float32, b: float32, step_ms: float32
) -> Tuple[float32, float32]:
    """One Euler step of the potential and the recovery. At `PEAK_MV` the caller sets v = c and u += d."""
    slope = (float32(0.04) * v + float32(5.0)) * v + float32(140.0) - u + current
    return v + step_ms * slope, u + step_ms * a * (b * v - u)


@helper
def tsodyks_markram(
    ready: float32,
    use: float32,
    since_ms: float32,
    base_use: float32,
    recovery_ms: float32,
    fading_ms: float32,
) -> Tuple[float32, float32, float32]:
    """A spike, `since_ms` after the last: the transmitter released, and the new `ready` and `use`.

    `ready` (1 at first) recovers towards 1 between spikes, and `use` (0 at first) fades towards 0.
    """
    one = float32(1.0)
    use = use * float32(math.exp(-since_ms / fading_ms))
    use += base_use * (one - use)
    ready = one - (one - ready) * float32(math.exp(-since_ms / recovery_ms))
    released = use * ready
    return released, ready - released, use
