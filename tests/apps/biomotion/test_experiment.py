import math

import numpy as np
import pytest
from jink.benchmarks.biomotion import FITTED_CELLS, TABLE, time_trials
from jink.models.biomotion.experiment import ANGLES_DEG, PsychometricCurve, fit_curve
from jink.models.biomotion.fitting import Fitter, ObserverFit, rank_correlations
from jink.models.biomotion.observer import Observer


def test_a_curve_is_recovered_from_its_own_shares():
    assert fit_curve(1e6 * PsychometricCurve(7.5, 0.2).at(ANGLES_DEG), 10**6) == pytest.approx(
        (7.5, 0.2), rel=1e-3
    )


def test_curves_of_a_chance_observer_and_a_perfect_one():
    assert fit_curve(np.full(4, 120), 240).threshold_deg == math.inf
    assert 0 < fit_curve(np.full(4, 240), 240).threshold_deg < 1


@pytest.mark.parametrize(
    "cell", [Observer(2, 0.033, 0.03), Observer(8, 0.025, 0.03), Observer(32, 0.03, 0.034)]
)
def test_cells_that_the_constants_were_not_fitted_on(experiment, cell):
    assert cell not in FITTED_CELLS
    result = experiment.run(cell, sessions=8)
    assert result.threshold_deg == pytest.approx(TABLE[cell][0], rel=0.3)
    assert result.reaction_s == pytest.approx(TABLE[cell][2], rel=0.15)


def test_trends(experiment):
    def run(**changes):
        return experiment.run(Observer(8)._replace(**changes), sessions=10)

    assert run(k=2).threshold_deg < run().threshold_deg < run(k=32).threshold_deg
    assert run(tau_s=0.037).threshold_deg < run(tau_s=0.025).threshold_deg
    assert run().threshold_deg < run(noise=0.034).threshold_deg
    assert run(onset_s=1.0).reaction_s < run().reaction_s < run(onset_s=1.6).reaction_s


def test_a_result_comes_from_its_seeds_trials(experiment):
    first, again, other = (experiment.run(Observer(), seed) for seed in (1, 1, 2))
    assert first.trials == 960
    assert first[:3] == again[:3] != other[:3]


def test_adaptation_before_any_evidence_leaves_a_guess(experiment):
    assert experiment.run(Observer(onset_s=0.4))[:3] == pytest.approx((math.inf, 0, 0.4), abs=1e-6)


def test_a_simulated_observer_is_fitted(experiment):
    measured = experiment.run(Observer(11, 0.028, 0.04, 1.05), sessions=20)[:3]
    assert Fitter(experiment, survey=150).fit(*measured).result[:3] == pytest.approx(measured, rel=0.1)


@pytest.mark.filterwarnings("error")
def test_spearman_shares_tied_ranks():
    fits = [ObserverFit(Observer(), (value, value)) for value in (1, 3, 2, 4)]
    tied, constant = rank_correlations([(value, 1) for value in (1, 2, 2, 9)], fits)
    assert tied == pytest.approx(math.sqrt(0.9)) and math.isnan(constant)


def test_the_race_runs_both_contenders():
    assert min(next(time_trials(1)).values()) > 0
