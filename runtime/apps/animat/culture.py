"""NeuroNet: a dish of neurons that bursts by itself, and can learn to follow a stimulus."""

import numpy as np

from ....kernels.spiking.cells import FAST_SPIKING
from .wiring import CELL, SYNAPSE, Cell, Wiring

EXCITATORY, INHIBITORY = 400, 100
SIZE = EXCITATORY + INHIBITORY
INPUTS = 30
SIDE_MM, REACH_MM = 1.2, 0.12  # of the dish, and the deviation of the Gaussian by which inputs are chosen
SPEED_MM_MS = 0.028
STRENGTH, FIRST_WEIGHT, LEARNING_RATE = 10.0, 0.46, 0.004
# Neurons are numbered by their distance from the electrode, the excitatory ones first.
STIMULATED = range(30)
FAR_BAND = range(285, 335)  # where a learned wave arrives 60 ms after a pulse

_COLUMNS, _ROWS = 25, 20
_ELECTRODE_MM = (0.0, SIDE_MM / 2)
_PULSE_CURRENT = 40.0
_EXCITATORY_CELL = Cell(noise=6.9, decay_ms=5.0, base_use=0.5, recovery_ms=150.0, fading_ms=50.0)
_INHIBITORY_CELL = _EXCITATORY_CELL._replace(a=float(FAST_SPIKING[0]), d=float(FAST_SPIKING[3]), noise=0.0)


def places_mm(seed: int) -> np.ndarray:
    """One neuron somewhere in each cell of a grid, so that no hole stops a wave. Every fifth inhibits."""
    grid = np.mgrid[:_COLUMNS, :_ROWS].reshape(2, SIZE).T
    places = (grid + np.random.default_rng([seed, 0]).random((SIZE, 2))) / (_COLUMNS, _ROWS) * SIDE_MM
    inhibits = (grid[:, 0] + 2 * grid[:, 1]) % 5 == 0
    return places[np.lexsort((np.linalg.norm(places - _ELECTRODE_MM, axis=1), inhibits))]


def grow_culture(seed: int) -> Wiring:
    cells = np.array([_EXCITATORY_CELL] * EXCITATORY + [_INHIBITORY_CELL] * INHIBITORY, CELL)
    cells["pulse"][STIMULATED] = _PULSE_CURRENT

    places = places_mm(seed)
    apart_mm = np.linalg.norm(places[:, None] - places, axis=2)
    # The largest of log-probabilities plus Gumbel noise are a draw without replacement.
    odds = np.random.default_rng([seed, 1]).gumbel(size=apart_mm.shape) - (apart_mm / REACH_MM) ** 2 / 2
    np.fill_diagonal(odds, -np.inf)
    sources = np.sort(np.argpartition(-odds, INPUTS, axis=1)[:, :INPUTS]).ravel()
    targets = np.repeat(np.arange(SIZE), INPUTS)

    synapses = np.zeros(len(sources), SYNAPSE)
    synapses["source"], synapses["target"], synapses["weight"] = sources, targets, FIRST_WEIGHT
    synapses["delay_ms"] = apart_mm[sources, targets] / SPEED_MM_MS
    synapses["strength"] = np.where(sources < EXCITATORY, STRENGTH, -STRENGTH)
    synapses["learning_rate"] = LEARNING_RATE * (np.maximum(sources, targets) < EXCITATORY)
    return Wiring(cells, synapses)
