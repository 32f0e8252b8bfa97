import numpy as np
from jink.benchmarks.animat import bursting, locking, within
from jink.runtime.apps.animat import circuit
from jink.runtime.apps.animat.circuit import Role, wire_brain
from jink.runtime.apps.animat.network import SpikingNetwork, Wiring


def answer_to_10_hz(brain, seconds=5):
    brain.stimulate(1, 10)
    start_s = brain.network.time_ms / 1000
    spikes = brain.stimulate(seconds, 10)
    return spikes, locking(within(spikes, start_s, seconds), seconds, 10)


def test_it_is_built_as_published():
    cells, synapses = circuit.grow_culture(1)
    places = circuit.positions_mm(1)
    assert len(cells) == 500 and len(set(synapses["source"][synapses["strength"] < 0])) == 100
    assert (
        set(np.bincount(synapses["target"])) == {30} and not (synapses["source"] == synapses["target"]).any()
    )
    length_mm = np.linalg.norm(places[synapses["source"]] - places[synapses["target"]], axis=1)
    np.testing.assert_allclose(synapses["delay_ms"] * circuit.SPEED_MM_MS, length_mm)
    rings_mm = np.arange(6) / 10
    apart_mm = np.linalg.norm(places[:, None] - places, axis=2)[~np.eye(500, dtype=bool)]
    coupled = np.histogram(length_mm, rings_mm)[0] / np.histogram(apart_mm, rings_mm)[0]
    assert (np.diff(coupled) < 0).all()


def test_it_bursts_by_itself(naive):
    found = bursting(within(naive.stimulate(30, 0), 0, 30), 30)
    assert 0.5 < found.bursts_hz < 3 and found.burst_share > 0.7 and found.excitatory_hz < 4


def test_the_bursts_come_from_the_coupling():
    cells, synapses = circuit.grow_culture(200_000)
    cells["noise"] *= 1.3  # or unconnected neurons would hardly fire
    found = bursting(SpikingNetwork(Wiring(cells, synapses[:0]), 0).run(np.zeros(20_000, bool)), 10)
    assert found.excitatory_hz > 1 and found.burst_share < 0.1


def test_it_does_not_lock_before_learning(naive):
    spikes, found = answer_to_10_hz(naive)
    assert found.vector_strength < 0.7 and found.spikes_per_pulse < 0.6
    assert len(spikes.of(Role.PHASE_FILTER)) < 10 and not len(spikes.of(Role.FREQUENCY_FILTER))


def test_it_locks_after_learning(trained):
    spikes, found = answer_to_10_hz(trained)
    assert found.vector_strength > 0.9 and found.spikes_per_pulse > 0.9
    assert 60 <= np.median(spikes.of(Role.READOUT) % 100) <= 70
    assert len(spikes.of(Role.FREQUENCY_FILTER)) >= 45


def test_training_strengthens_the_synapses_that_lead_away_from_the_electrode(trained):
    synapses = wire_brain(200_000).synapses
    plastic, weights = synapses["learning_rate"] > 0, trained.network.weights
    further = synapses["target"] - synapses["source"]
    assert weights[plastic & (further > 30)].mean() > circuit.INITIAL_WEIGHT + 0.05
    assert weights[plastic & (further < -30)].mean() < circuit.INITIAL_WEIGHT - 0.2
    np.testing.assert_allclose(weights[~plastic], synapses["weight"][~plastic])


def test_without_stdp_training_teaches_nothing(naive):
    wiring = wire_brain(200_000)
    wiring.synapses["learning_rate"] = 0
    naive.network = SpikingNetwork(wiring, 0)
    naive.learn()
    assert not len(answer_to_10_hz(naive)[0].of(Role.FREQUENCY_FILTER))
