"""The circuit cut off from the culture, with spikes put into it at chosen times."""

import numpy as np
import pytest
from jink.runtime.apps.animat.brain import PulseGenerator
from jink.runtime.apps.animat.circuit import RELAY_STRENGTH, Role, wire_brain
from jink.runtime.apps.animat.network import Spikes, SpikingNetwork, Wiring

CELLS, SYNAPSES = wire_brain(0)
ONE_SPIKE = {Role.READOUT: 30.0, Role.PHASE_FILTER: RELAY_STRENGTH}


def probe(role, times_ms, duration_ms, hz=0.0, cut=()):
    kept = (SYNAPSES["source"] >= min(Role)) & ~np.isin(SYNAPSES["source"], cut)
    network = SpikingNetwork(Wiring(CELLS, SYNAPSES[kept]), 0)
    first, *rest = np.split(
        PulseGenerator().pulses(duration_ms, hz), np.rint(np.multiply(times_ms, 2)).astype(int)
    )
    parts = [network.run(first)]
    for pulses in rest:
        network.excite(role, ONE_SPIKE[role])
        parts.append(network.run(pulses))
    spikes = Spikes(*map(np.concatenate, zip(*parts)))
    assert len(spikes.of(role)) == len(times_ms)
    return spikes


def passed_lags_ms(hz, cut=()):
    """Every lag at which a spike of the readout fires the phase filter. Trials are four pulses apart."""
    period_ms = 1000 / hz
    lags_ms = np.arange(period_ms)
    spikes = probe(
        Role.READOUT, lags_ms + 4 * period_ms * (lags_ms + 1), 4 * period_ms * (period_ms + 2), hz, cut
    )
    readout_ms = spikes.of(Role.READOUT)
    return readout_ms[np.searchsorted(readout_ms, spikes.of(Role.PHASE_FILTER)) - 1] % period_ms


@pytest.mark.parametrize("hz", [5, 8, 10])
def test_the_phase_filter_passes_60_to_70_ms(hz):
    lags_ms = passed_lags_ms(hz)
    assert lags_ms.min() == pytest.approx(60, abs=1) and lags_ms.max() == pytest.approx(70, abs=1)
    assert np.diff(lags_ms).max() <= 1


def test_each_veto_closes_one_side_of_the_band():
    early, late = passed_lags_ms(5, [Role.EARLY_VETO]), passed_lags_ms(5, [Role.LATE_VETO])
    assert early.min() < 30 and early.max() <= 71
    assert late.min() >= 59 and late.max() > 110


def test_without_a_stimulus_no_burst_passes_the_phase_filter(trained):
    spikes = trained.stimulate(60, 0)
    assert len(spikes.of(Role.READOUT)) > 100 and not len(spikes.of(Role.PHASE_FILTER))


@pytest.mark.parametrize("hz", [1, 4, 7, 7.8, 8, 8.2, 9, 10, 11, 15])
def test_the_frequency_filter_passes_only_above_8_hz(hz):
    spikes = probe(Role.PHASE_FILTER, np.arange(40) * 1000 / hz, 40_000 / hz)
    passed = len(spikes.of(Role.FREQUENCY_FILTER))
    assert passed >= 28 if hz > 8 else passed == 0


def test_a_short_train_does_not_pass():
    assert not len(probe(Role.PHASE_FILTER, [0, 100, 200], 1000).of(Role.FREQUENCY_FILTER))


def test_the_jaws_open_and_shut_in_turn_and_the_third_bite_turns_it_away():
    spikes = probe(Role.PHASE_FILTER, np.arange(25) * 100, 3000)
    opened, shut = spikes.of(Role.OPEN_JAWS), spikes.of(Role.SHUT_JAWS)
    assert len(opened) == len(shut) >= 3 and (opened < shut).all() and (shut[:-1] + 200 < opened[1:]).all()
    assert shut[2] < spikes.of(Role.LEFT_BACK)[0] < shut[2] + 100
