import os

import numpy as np
import pytest
from jink.benchmarks.animat import brian_simulator, jink_simulator
from jink.runtime.apps.animat.brain import PulseGenerator, rate_hz
from jink.runtime.apps.animat.network import CELL, SYNAPSE, Cell, SpikingNetwork, Synapse, Wiring, noise_seeds
from reference.animat import simulate

PULSES = PulseGenerator().pulses(200, 25)


def random_wiring(count, noise=6.0):
    """Neurons of every sort, wired at random: some have no output, and some pairs have two synapses."""
    random = np.random.default_rng(count)
    cell = Cell(noise=noise, decay_ms=5.0, base_use=0.4, recovery_ms=80.0, facilitation_ms=40.0)
    cells = np.array([cell] * count, CELL)
    cells["a"][::5], cells["d"][::5], cells["pulse"][::3] = 0.1, 2, 40
    synapses = np.zeros(6 * count, SYNAPSE)
    synapses["source"] = random.integers(max(count - 2, 1), size=len(synapses))
    synapses["target"] = random.integers(count, size=len(synapses))
    synapses["delay_ms"], synapses["weight"] = (
        random.integers(30, size=len(synapses)) / 2,
        random.random(len(synapses)),
    )
    synapses["strength"] = np.where(synapses["source"] % 5, 40, -20)
    synapses["learning_rate"] = 0.05 * (random.random(len(synapses)) < 0.7)
    return Wiring(cells, synapses)


def pairs(spikes):
    return list(zip(spikes.times_ms.tolist(), spikes.neurons.tolist()))


@pytest.mark.parametrize("count", [1, 8, 37])
def test_kernel_matches_the_reference(count):
    wiring = random_wiring(count)
    network = SpikingNetwork(wiring, 3)
    spikes, weights = simulate(wiring, noise_seeds(count, 3), PULSES)
    assert pairs(network.run(PULSES)) == spikes and len(spikes) > 2 * count
    np.testing.assert_allclose(network.weights, weights, atol=1e-4)
    assert not np.allclose(weights, wiring.synapses["weight"], atol=1e-3)


@pytest.mark.skipif("JINK_BRIAN_PYTHON" not in os.environ, reason="Brian2 is absent")
def test_without_noise_brian2_fires_the_same_spikes():
    wiring = random_wiring(37, noise=0.0)
    with brian_simulator(os.environ["JINK_BRIAN_PYTHON"], wiring, PULSES) as (_, peer):
        theirs, ours = peer(), jink_simulator(wiring, PULSES)()
    assert pairs(ours.spikes) == pairs(theirs.spikes) and len(ours.spikes.neurons) > 100
    np.testing.assert_allclose(ours.weights, theirs.weights, atol=1e-4)


def test_cutting_a_run_into_calls_changes_nothing():
    pulses = PulseGenerator().pulses(1300, 10)
    whole, pieces = SpikingNetwork(random_wiring(37), 1), SpikingNetwork(random_wiring(37), 1)
    parts = np.split(pulses, [0, 1, 8, 1100, 1101])
    assert pairs(whole.run(pulses)) == [pair for part in parts for pair in pairs(pieces.run(part))]


def test_no_spike_is_lost_when_every_neuron_fires_at_every_step():
    cells = np.array([Cell(d=0.0, pulse=1000.0)] * 3 + [Cell(a=0.0, d=0.0)], CELL)
    synapses = np.array([Synapse(source, 3, 1000.0, delay_ms=40.0) for source in range(3)], SYNAPSE)
    spikes = SpikingNetwork(Wiring(cells, synapses), 0).run(np.ones(2500, bool))
    assert np.bincount(spikes.neurons).tolist() == [2500, 2500, 2500, 2500 - 81]


@pytest.mark.parametrize("delay_ms, sign", [(0.0, -1), (92.0, 1)])
def test_stdp_strengthens_an_input_that_comes_just_before_the_spike(delay_ms, sign):
    cells = np.array([Cell(pulse=25.0)] * 2, CELL)
    synapses = np.array([Synapse(0, 1, 0.0, delay_ms + 3, weight=0.5, learning_rate=0.01)], SYNAPSE)
    network = SpikingNetwork(Wiring(cells, synapses), 0)
    network.run(PulseGenerator().pulses(2000, 10))
    assert sign * (network.weights[0] - 0.5) > 0.03


def test_the_sonar_sets_the_rate():
    rates = [rate_hz(metres) for metres in (0.0, 0.2, 0.3, 1.0, 1.01, np.inf)]
    assert rates == pytest.approx([10, 10, 8, 10 / 3, 0, 0])


def test_pulses_are_whole_and_never_closer_than_the_rate_allows():
    generator, random = PulseGenerator(), np.random.default_rng(0)
    pulses = np.concatenate([generator.pulses(50, random.choice([0, 3.3, 7, 10])) for _ in range(2000)])
    starts, ends = np.flatnonzero(np.diff(pulses, prepend=False, append=False)).reshape(-1, 2).T
    assert set(ends - starts) == {6} and np.diff(starts).min() == 200
    steady = np.concatenate([generator.pulses(50, 8) for _ in range(100)])
    assert set(np.diff(np.flatnonzero(np.diff(steady.astype(int)) > 0))) == {250}
