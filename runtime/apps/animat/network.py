"""A spiking network: its description (`Wiring`), and its simulation (`SpikingNetwork`)."""

from typing import NamedTuple

import numpy as np

from ....kernels.spiking import network as kernel
from ....kernels.spiking.network import STEP_MS
from ....kernels.spiking.neurons import REGULAR_SPIKING

_BATCH_STEPS = 1000  # the buffer has room for every neuron to fire in each


class Cell(NamedTuple):
    """A neuron's parameters, of which a to d are Izhikevich's. By default it has no short-term plasticity."""

    a: float = float(REGULAR_SPIKING[0])
    b: float = float(REGULAR_SPIKING[1])
    c: float = float(REGULAR_SPIKING[2])
    d: float = float(REGULAR_SPIKING[3])
    noise: float = 0.0  # a current, drawn uniformly from -noise to noise at each step
    pulse: float = 0.0  # the current that it gets during a pulse of the stimulus
    decay_ms: float = 2.0  # of the synaptic current into it
    base_use: float = 1.0  # these three are Tsodyks and Markram's, for the synapses out of it
    recovery_ms: float = 0.01
    facilitation_ms: float = 0.01


class Synapse(NamedTuple):
    source: int
    target: int
    strength: float  # the current at a weight of 1; negative inhibits
    delay_ms: float = 0.0
    weight: float = 1.0
    learning_rate: float = 0.0


CELL = np.dtype([(name, np.float32) for name in Cell._fields])
SYNAPSE = np.dtype([(name, kind) for name, kind in Synapse.__annotations__.items()])


class Wiring(NamedTuple):
    cells: np.ndarray  # of CELL
    synapses: np.ndarray  # of SYNAPSE

    @property
    def resting_mv(self) -> np.ndarray:
        """Each neuron's resting potential: the lower root of Izhikevich's parabola."""
        slope = 5 - self.cells["b"]
        return (-slope - np.sqrt(slope**2 - 4 * 0.04 * 140)) / (2 * 0.04)


class Spikes(NamedTuple):
    """A spike train of many neurons, in order of time."""

    times_ms: np.ndarray
    neurons: np.ndarray

    def of(self, neurons: "np.typing.ArrayLike") -> np.ndarray:
        """The times at which one neuron fired, or any of several."""
        return self.times_ms[np.isin(self.neurons, neurons)]


class SpikingNetwork:
    """Simulates a `Wiring`. `seed` is that of the noise. How a run is cut into calls changes nothing."""

    def __init__(self, wiring: Wiring, seed: int) -> None:
        cells, count = wiring.cells, len(wiring.cells)
        delays = np.rint(wiring.synapses["delay_ms"] / STEP_MS)
        self._order = np.lexsort((delays, wiring.synapses["source"]))
        synapses = wiring.synapses[self._order]
        self._synapses = _copy_fields(synapses, kernel.SYNAPSE)
        self._synapses["delay"], self._synapses["last_arrival"] = delays[self._order], kernel.NEVER
        plastic = np.flatnonzero(synapses["learning_rate"])
        self._inputs = plastic[np.argsort(synapses["target"][plastic], kind="stable")].astype(np.uint32)

        self._neurons = _copy_fields(cells, kernel.NEURON)
        self._neurons["resources"], self._neurons["last_spike"] = 1, kernel.NEVER
        for side, owners in (("out", synapses["source"]), ("in", synapses["target"][self._inputs])):
            bounds = np.searchsorted(owners, np.arange(count + 1))
            self._neurons[f"first_{side}"], self._neurons[f"end_{side}"] = bounds[:-1], bounds[1:]
        decay = 1 - STEP_MS / cells["decay_ms"]
        self._parameters = np.array(
            [cells["a"], cells["b"], cells["noise"], cells["pulse"], decay], np.float32
        )

        self._v = wiring.resting_mv.astype(np.float32)
        self._u = cells["b"] * self._v
        self._current = np.zeros(count, np.float32)
        self._rng_state = noise_seeds(count, seed)
        self._fired = np.zeros(-(-count // 8) * 8, np.uint8)
        longest = np.zeros(count, int)
        np.maximum.at(longest, synapses["source"], self._synapses["delay"])
        self._events = np.empty(int((longest + 1).sum()), kernel.SPIKE_EVENT)  # a spike a step on every axon
        self._spikes = np.empty((_BATCH_STEPS * count, 2), np.int64)
        self._steps = self._pending = 0

    @property
    def time_ms(self) -> float:
        return self._steps * STEP_MS

    @property
    def weights(self) -> np.ndarray:
        """The synaptic weights, in the order of the wiring's synapses."""
        return self._synapses["weight"][np.argsort(self._order)]

    def excite(self, neuron: int, current: float) -> None:
        """Adds to a neuron's synaptic current, as a sense organ would."""
        self._current[neuron] += current

    def run(self, pulses: np.ndarray) -> Spikes:
        """Takes a step for each of `pulses`, which say whether the stimulus is on."""
        batches = [np.empty((0, 2), np.int64)]
        for first in range(0, len(pulses), _BATCH_STEPS):
            batch = np.ascontiguousarray(pulses[first : first + _BATCH_STEPS], bool)
            count, self._pending = kernel.advance(
                batch,
                self._steps,
                *(self._parameters, self._v, self._u, self._current, self._rng_state, self._fired),
                *(self._neurons, self._synapses, self._inputs, self._events, self._pending, self._spikes),
            )
            self._steps += len(batch)
            batches.append(self._spikes[:count].copy())
        steps, neurons = np.concatenate(batches).T
        return Spikes(steps * STEP_MS, neurons)


def noise_seeds(count: int, seed: int) -> np.ndarray:
    return np.random.default_rng(seed).integers(1, 2**32, count, np.uint32)


def _copy_fields(source: np.ndarray, layout: np.dtype) -> np.ndarray:
    """Returns records of `layout`, with the fields that `source` has too, and zeros in the others."""
    records = np.zeros(len(source), layout)
    for name in set(layout.names or ()) & set(source.dtype.names or ()):
        records[name] = source[name]
    return records
