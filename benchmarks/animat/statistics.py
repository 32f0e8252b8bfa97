"""What a culture's spikes are judged by, whichever simulator made them."""

from typing import NamedTuple

import numpy as np

from ...runtime.apps.animat.circuit import CULTURE_SIZE, EXCITATORY, READOUT_BAND
from ...runtime.apps.animat.network import Spikes

BIN_MS = 25.0
BURST_SHARE = 0.08  # of the dish, firing in one bin


class Bursting(NamedTuple):
    excitatory_hz: float
    inhibitory_hz: float
    interval_cv: float  # of the intervals between a neuron's spikes, the mean over neurons
    bursts_hz: float
    burst_share: float  # of the spikes


class Locking(NamedTuple):
    """Of the far band."""

    spikes_per_pulse: float
    vector_strength: float  # 1 if every spike has the same lag, 0 if the lags are spread evenly
    lag_ms: float


def within(spikes: Spikes, start_s: float, duration_s: float) -> Spikes:
    """Those of the dish, timed from `start_s`."""
    start_ms, end_ms = 1000 * start_s, 1000 * (start_s + duration_s)
    kept = (start_ms <= spikes.times_ms) & (spikes.times_ms < end_ms) & (spikes.neurons < CULTURE_SIZE)
    return Spikes(spikes.times_ms[kept] - start_ms, spikes.neurons[kept])


def bursting(spikes: Spikes, duration_s: float) -> Bursting:
    counts = np.bincount(spikes.neurons, minlength=CULTURE_SIZE)
    trains = np.split(spikes.times_ms[np.argsort(spikes.neurons, kind="stable")], np.cumsum(counts))
    intervals = [np.diff(train) for train in trains if len(train) > 3]
    bins = np.bincount((spikes.times_ms // BIN_MS).astype(int))
    busy = bins >= BURST_SHARE * CULTURE_SIZE
    return Bursting(
        counts[:EXCITATORY].mean() / duration_s,
        counts[EXCITATORY:].mean() / duration_s,
        float(np.mean([each.std() / each.mean() for each in intervals])),
        np.count_nonzero(np.diff(busy.astype(int), prepend=0) > 0) / duration_s,
        bins[busy].sum() / bins.sum(),
    )


def locking(spikes: Spikes, duration_s: float, hz: float) -> Locking:
    """To pulses at 0, 1 / `hz` and so on."""
    times_s = spikes.of(READOUT_BAND) / 1000
    mean = np.exp(2j * np.pi * hz * times_s).mean()
    lag_ms = np.angle(mean) / (2 * np.pi) % 1 * 1000 / hz
    return Locking(len(times_s) / len(READOUT_BAND) / (duration_s * hz), abs(mean), lag_ms)
