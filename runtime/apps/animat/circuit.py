"""How the animat's brain is wired: the culture, and the circuit between it and the motors.

The culture is the paper's NeuroNet: it bursts by itself, and through STDP learns to lock to a stimulus. The
circuit is a phase filter and a frequency filter in series, the motoneurons, and the reflexes.
"""

from enum import IntEnum, auto
from typing import Iterable, List

import numpy as np

from ....kernels.spiking.neurons import FAST_SPIKING
from .network import CELL, SYNAPSE, Cell, Synapse, Wiring

EXCITATORY, INHIBITORY = 400, 100
CULTURE_SIZE = EXCITATORY + INHIBITORY
INPUTS = 30
SIDE_MM, SIGMA_MM = 1.2, 0.12  # of the culture, and of the Gaussian by which inputs are chosen
SPEED_MM_MS = 0.028
STRENGTH, INITIAL_WEIGHT, LEARNING_RATE = 10.0, 0.46, 0.004
# Neurons are numbered by their distance from the electrode, the excitatory ones first.
STIMULATED = range(30)
READOUT_BAND = range(285, 335)  # where a learned wave arrives 60 ms after a pulse

_COLUMNS, _ROWS = 25, 20
_ELECTRODE_MM = (0.0, SIDE_MM / 2)
_PULSE_CURRENT = 40.0
_EXCITATORY_CELL = Cell(noise=6.9, decay_ms=5.0, base_use=0.5, recovery_ms=150.0, facilitation_ms=50.0)
_INHIBITORY_CELL = _EXCITATORY_CELL._replace(a=float(FAST_SPIKING[0]), d=float(FAST_SPIKING[3]), noise=0.0)


def positions_mm(seed: int) -> np.ndarray:
    """Places one neuron in each cell of a grid, so that no hole stops a wave. Every fifth is inhibitory."""
    grid = np.mgrid[:_COLUMNS, :_ROWS].reshape(2, CULTURE_SIZE).T
    positions = (
        (grid + np.random.default_rng([seed, 0]).random((CULTURE_SIZE, 2))) / (_COLUMNS, _ROWS) * SIDE_MM
    )
    inhibits = (grid[:, 0] + 2 * grid[:, 1]) % 5 == 0
    return positions[np.lexsort((np.linalg.norm(positions - _ELECTRODE_MM, axis=1), inhibits))]


def grow_culture(seed: int) -> Wiring:
    """Connects each neuron to `INPUTS` others nearby, with delays in proportion to the distance."""
    cells = np.array([_EXCITATORY_CELL] * EXCITATORY + [_INHIBITORY_CELL] * INHIBITORY, CELL)
    cells["pulse"][STIMULATED] = _PULSE_CURRENT

    positions = positions_mm(seed)
    distance_mm = np.linalg.norm(positions[:, None] - positions, axis=2)
    # The largest of log-probabilities plus Gumbel noise are a draw without replacement.
    log_odds = (
        np.random.default_rng([seed, 1]).gumbel(size=distance_mm.shape) - (distance_mm / SIGMA_MM) ** 2 / 2
    )
    np.fill_diagonal(log_odds, -np.inf)
    sources = np.sort(np.argpartition(-log_odds, INPUTS, axis=1)[:, :INPUTS]).ravel()
    targets = np.repeat(np.arange(CULTURE_SIZE), INPUTS)

    synapses = np.zeros(len(sources), SYNAPSE)
    synapses["source"], synapses["target"], synapses["weight"] = sources, targets, INITIAL_WEIGHT
    synapses["delay_ms"] = distance_mm[sources, targets] / SPEED_MM_MS
    synapses["strength"] = np.where(sources < EXCITATORY, STRENGTH, -STRENGTH)
    synapses["learning_rate"] = LEARNING_RATE * (np.maximum(sources, targets) < EXCITATORY)
    return Wiring(cells, synapses)


class Role(IntEnum):
    """The circuit's neurons, by their index in the network."""

    SENSOR = CULTURE_SIZE  # fires once for each pulse of the stimulus
    READOUT = auto()  # fires while a wave crosses the readout band
    EARLY_VETO = auto()
    LATE_VETO = auto()
    PHASE_FILTER = auto()
    FREQUENCY_FILTER = auto()
    OPEN_JAWS = auto()
    SHUT_JAWS = auto()
    TOUCH = auto()
    AVERSION = auto()  # to a touch, or to something that three bites have not removed
    RETREAT = auto()  # fires on for a second or two, and turns the animat away
    HALT = auto()
    LEFT_AHEAD = auto()
    RIGHT_AHEAD = auto()
    LEFT_BACK = auto()
    RIGHT_BACK = auto()


RELAY_STRENGTH = 70.0  # a synapse that always fires a relay, once
JAWS_OPEN_MS = 300.0
_SLOWEST_PERIOD_MS = 124.0  # that passes the frequency filter: 8 Hz itself does not

# With b = 0 a neuron does not rebound from inhibition. It fires from a steady current of 16.25, or from
# one synapse of `_THRESHOLD`. A large d makes it fire once and then wait.
_RELAY = Cell(a=0.1, b=0.0, d=40.0)
_THRESHOLD = 40.04
_MOTONEURON = Cell(a=0.05, b=0.0, d=30.0, decay_ms=40.0)
_CELLS = {
    Role.SENSOR: _RELAY._replace(d=60.0, pulse=60.0),
    Role.READOUT: _RELAY._replace(a=0.2, d=20.0, decay_ms=7.0, recovery_ms=2.5),  # no train adds up
    Role.PHASE_FILTER: _RELAY._replace(a=0.06, base_use=0.05, facilitation_ms=250.0),
    Role.OPEN_JAWS: _RELAY._replace(a=0.0025, d=80.0),  # slow to recover: a bite takes 0.6 s
    Role.SHUT_JAWS: _RELAY._replace(base_use=0.05, facilitation_ms=2000.0),
    Role.AVERSION: _RELAY._replace(recovery_ms=1500.0),
    Role.TOUCH: _RELAY._replace(recovery_ms=500.0),
    Role.RETREAT: _MOTONEURON._replace(decay_ms=1000.0),
    Role.HALT: _MOTONEURON._replace(decay_ms=100.0, base_use=0.5, recovery_ms=60.0),
    Role.RIGHT_BACK: _MOTONEURON._replace(decay_ms=500.0),
    **dict.fromkeys((Role.LEFT_AHEAD, Role.RIGHT_AHEAD, Role.LEFT_BACK), _MOTONEURON),
}


def wire_brain(seed: int) -> Wiring:
    """Returns the culture and the circuit as one network."""
    culture = grow_culture(seed)
    cells = np.array([_CELLS.get(role, _RELAY) for role in Role], CELL)
    synapses = np.array([*_phase_filter(), *_frequency_filter(), *_jaws(), *_wheels()], SYNAPSE)
    return Wiring(np.append(culture.cells, cells), np.append(culture.synapses, synapses))


def _phase_filter() -> List[Synapse]:
    """Passes the readout's spikes that come 60 to 70 ms after a pulse.

    The sensor primes the filter, and two inhibitory neurons hold it down before and after. Each delay is its
    lag after the pulse, less the time that the neurons on the way take to fire.
    """
    return [
        *_fan_in(READOUT_BAND, Role.READOUT, 8.0),
        Synapse(Role.READOUT, Role.PHASE_FILTER, 18.0),
        *_delay_lines(Role.SENSOR, range(20, 118), 6.5),
        Synapse(Role.SENSOR, Role.EARLY_VETO, RELAY_STRENGTH),
        Synapse(Role.SENSOR, Role.LATE_VETO, RELAY_STRENGTH, delay_ms=50.0),
        *_delay_lines(Role.EARLY_VETO, range(15, 53), -12.0),
        *_delay_lines(Role.LATE_VETO, range(19, 67), -12.0),
    ]


def _frequency_filter() -> List[Synapse]:
    """Passes spike trains above 8 Hz, in which facilitation brings the release to the threshold."""
    release = _steady_release(Role.PHASE_FILTER, _SLOWEST_PERIOD_MS)
    return [Synapse(Role.PHASE_FILTER, Role.FREQUENCY_FILTER, _THRESHOLD / release)]


def _jaws() -> List[Synapse]:
    return [
        Synapse(Role.FREQUENCY_FILTER, Role.OPEN_JAWS, RELAY_STRENGTH),
        Synapse(Role.OPEN_JAWS, Role.SHUT_JAWS, RELAY_STRENGTH, JAWS_OPEN_MS),
        Synapse(Role.SHUT_JAWS, Role.AVERSION, _THRESHOLD / 0.1),  # the third bite in a row releases 0.11
    ]


def _wheels() -> List[Synapse]:
    """A stimulus's wave crosses the culture and drives both wheels. Other bursts end on the far side."""
    return [
        *_fan_in(range(0, 240, 4), Role.LEFT_AHEAD, 3.4),
        *_fan_in(range(220, 400, 3), Role.RIGHT_AHEAD, 3.4),
        Synapse(Role.FREQUENCY_FILTER, Role.HALT, 45.0),
        Synapse(Role.AVERSION, Role.RETREAT, 70.0),
        Synapse(Role.RETREAT, Role.HALT, 12.0),
        Synapse(Role.RETREAT, Role.LEFT_BACK, 20.0),
        Synapse(Role.TOUCH, Role.AVERSION, RELAY_STRENGTH),
        Synapse(Role.TOUCH, Role.RIGHT_BACK, 70.0),
        Synapse(Role.HALT, Role.LEFT_AHEAD, -90.0),
        Synapse(Role.HALT, Role.RIGHT_AHEAD, -90.0),
    ]


def _fan_in(sources: Iterable[int], target: Role, strength: float) -> List[Synapse]:
    return [Synapse(source, target, strength) for source in sources]


def _delay_lines(source: Role, delays_ms: range, strength: float) -> List[Synapse]:
    """An axon with a branch of each delay onto the phase filter, so that one spike acts for long."""
    return [Synapse(source, Role.PHASE_FILTER, strength, delay_ms) for delay_ms in delays_ms]


def _steady_release(source: Role, period_ms: float) -> float:
    """What a facilitating synapse releases at each spike of an endless train."""
    cell = _CELLS[source]
    return cell.base_use / (1 - (1 - cell.base_use) * np.exp(-period_ms / cell.facilitation_ms))
