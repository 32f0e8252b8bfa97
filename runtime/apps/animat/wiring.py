"""A network's description, apart from whatever simulates it."""

from typing import NamedTuple

import numpy as np

from ....kernels.spiking.cells import REGULAR_SPIKING


class Cell(NamedTuple):
    """One kind of neuron. By default its synapses release in full at every spike."""

    a: float = float(REGULAR_SPIKING[0])
    b: float = float(REGULAR_SPIKING[1])
    c: float = float(REGULAR_SPIKING[2])
    d: float = float(REGULAR_SPIKING[3])
    noise: float = 0.0  # a current, drawn evenly from -noise to noise at each step
    pulse: float = 0.0  # the current that it gets during a pulse of the stimulus
    decay_ms: float = 2.0  # of the synaptic current into it
    base_use: float = 1.0  # these three are Tsodyks and Markram's, for the synapses out of it
    recovery_ms: float = 0.01
    fading_ms: float = 0.01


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
        """Where each membrane settles without input: the lower root of Izhikevich's parabola."""
        slope = 5 - self.cells["b"]
        return (-slope - np.sqrt(slope**2 - 4 * 0.04 * 140)) / (2 * 0.04)


class Spikes(NamedTuple):
    """In order of time."""

    times_ms: np.ndarray
    neurons: np.ndarray

    def of(self, neurons: "np.typing.ArrayLike") -> np.ndarray:
        """The times at which one neuron fired, or any of several."""
        return self.times_ms[np.isin(self.neurons, neurons)]
