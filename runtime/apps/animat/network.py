"""A running network: the kernel, and the state that it keeps between calls."""

import numpy as np

from ....kernels.animat import network as kernel
from ....kernels.animat.network import STEP_MS
from .wiring import Spikes, Wiring

_BATCH_STEPS = 1000  # the buffer has room for every neuron to fire in each


class Network:
    """`seed` is that of the noise. How a run is cut into calls changes nothing."""

    def __init__(self, wiring: Wiring, seed: int) -> None:
        cells, count = wiring.cells, len(wiring.cells)
        delays = np.rint(wiring.synapses["delay_ms"] / STEP_MS)
        self._order = np.lexsort((delays, wiring.synapses["source"]))
        links = wiring.synapses[self._order]
        self._synapses = _records(links, kernel.SYNAPSE)
        self._synapses["delay"], self._synapses["last_arrival"] = delays[self._order], kernel.LONG_AGO
        plastic = np.flatnonzero(links["learning_rate"])
        self._inputs = plastic[np.argsort(links["target"][plastic], kind="stable")].astype(np.uint32)

        self._neurons = _records(cells, kernel.NEURON)
        self._neurons["ready"], self._neurons["last_spike"] = 1, kernel.LONG_AGO
        for side, owners in (("out", links["source"]), ("in", links["target"][self._inputs])):
            bounds = np.searchsorted(owners, np.arange(count + 1))
            self._neurons[f"first_{side}"], self._neurons[f"end_{side}"] = bounds[:-1], bounds[1:]
        keep = 1 - STEP_MS / cells["decay_ms"]
        self._traits = np.array([cells["a"], cells["b"], cells["noise"], cells["pulse"], keep], np.float32)

        self._v = wiring.resting_mv.astype(np.float32)
        self._u = cells["b"] * self._v
        self._current = np.zeros(count, np.float32)
        self._dice = noise_seeds(count, seed)
        self._fired = np.zeros(-(-count // 8) * 8, np.uint8)
        longest = np.zeros(count, int)
        np.maximum.at(longest, links["source"], self._synapses["delay"])
        self._flights = np.empty(int((longest + 1).sum()), kernel.FLIGHT)  # a spike a step on every axon
        self._spikes = np.empty((_BATCH_STEPS * count, 2), np.int64)
        self._steps = self._flying = 0

    @property
    def time_ms(self) -> float:
        return self._steps * STEP_MS

    @property
    def weights(self) -> np.ndarray:
        """In the order of the wiring's synapses."""
        return self._synapses["weight"][np.argsort(self._order)]

    def excite(self, neuron: int, current: float) -> None:
        """Adds to a neuron's synaptic current, as a sense organ would."""
        self._current[neuron] += current

    def run(self, pulses: np.ndarray) -> Spikes:
        """Takes a step for each of `pulses`, which say whether the stimulus is on."""
        batches = [np.empty((0, 2), np.int64)]
        for first in range(0, len(pulses), _BATCH_STEPS):
            batch = np.ascontiguousarray(pulses[first : first + _BATCH_STEPS], bool)
            count, self._flying = kernel.advance(
                batch,
                self._steps,
                *(self._traits, self._v, self._u, self._current, self._dice, self._fired),
                *(self._neurons, self._synapses, self._inputs, self._flights, self._flying, self._spikes),
            )
            self._steps += len(batch)
            batches.append(self._spikes[:count].copy())
        steps, neurons = np.concatenate(batches).T
        return Spikes(steps * STEP_MS, neurons)


def noise_seeds(count: int, seed: int) -> np.ndarray:
    return np.random.default_rng(seed).integers(1, 2**32, count, np.uint32)


def _records(source: np.ndarray, layout: np.dtype) -> np.ndarray:
    """With the fields that `source` has too, and zeros in the others."""
    records = np.zeros(len(source), layout)
    for name in set(layout.names or ()) & set(source.dtype.names or ()):
        records[name] = source[name]
    return records
