"""Each kernel against its NumPy form, and what each level is for."""

import numpy as np
import pytest
from jink.benchmarks import biomotion_peers as reference
from jink.kernels.biomotion import motion
from jink.models.biomotion.experiment import STIMULUS_ANGLES_DEG, normals
from jink.models.biomotion.observer import (
    FITTED,
    Observer,
    decide,
    detect,
    mirror_order,
    pattern_activity,
    pattern_inputs,
)
from jink.models.biomotion.takes import LAG


@pytest.fixture(scope="module")
def responses(kick):
    return detect(kick.clip(STIMULUS_ANGLES_DEG[[1, 7]]), True)


@pytest.mark.parametrize("rotation", [True, False])
def test_detectors_match_the_reference(rotation):
    rng = np.random.default_rng(0)
    lights = rng.normal(0, (0.8, 0.5), (2, 1, 11, 2)) + rng.normal(0, 0.02, (2, 67, 11, 2)).cumsum(axis=1)
    grid = reference.local_motion(lights)
    assert grid.shape[2:] == (4, 31, 36)
    expected = reference.opponent_motion(grid, rotation)
    assert expected.shape[2] == (120 if rotation else 80)
    np.testing.assert_allclose(detect(lights, rotation), expected, atol=1e-3)


@pytest.mark.parametrize(
    ("flow", "kind"),
    [
        ([[1, 0], [0, 0]], motion.EXPANSION_X),
        ([[-1, 0], [0, 0]], motion.CONTRACTION_X),
        ([[0, 0], [0, 1]], motion.EXPANSION_Y),
        ([[0, 0], [0, -1]], motion.CONTRACTION_Y),
        ([[0, -1], [1, 0]], motion.CLOCKWISE),
        ([[0, 1], [-1, 0]], motion.ANTICLOCKWISE),
    ],
)
def test_each_detector_answers_to_its_own_flow(flow, kind):
    ring = np.array([(0, 0.5), (0, -0.5), (0.2, 0), (-0.2, 0), (0, 0.2), (0, -0.2)])
    lights = np.array([ring + 0.01 * frame * ring @ flow for frame in range(LAG + 1)])
    assert detect(lights[None], True).reshape(6, -1).max(axis=1).argmax() == kind


def test_place_and_size_do_not_matter_and_a_mirror_reorders(kick, responses):
    lights = kick.clip(STIMULUS_ANGLES_DEG[[1, 7]])
    drift = np.arange(lights.shape[1])[:, None, None]
    np.testing.assert_allclose(detect(300 * lights + drift, True), responses, atol=0.01)
    np.testing.assert_allclose(detect(lights * (-1, 1), True), responses[..., mirror_order(120)], atol=0.01)


def test_the_classifier_and_pattern_neurons_match_the_reference(classifier, responses):
    posterior, expected = classifier.infer(responses), reference.infer(classifier, responses)
    np.testing.assert_allclose(posterior.probabilities, expected.probabilities, atol=1e-3)
    np.testing.assert_allclose(np.prod(posterior[:2], axis=0), np.prod(expected[:2], axis=0), atol=0.01)
    constants = FITTED._replace(haste=0.0, step=0.6, gain=1.0)
    activity = pattern_activity(posterior, constants)
    np.testing.assert_allclose(
        activity, reference.pattern_activity(pattern_inputs(posterior, constants), constants), atol=2e-3
    )
    assert activity[0, 0].size == 18
    assert activity[1, 19::10, 1].argmax(axis=1).tolist() == list(range(1, 9))  # each in its turn


@pytest.mark.parametrize("observer", [Observer(), Observer(64, 0.024, 0.036, 1.71)])
def test_trials_match_the_reference(experiment, observer):
    starts = np.random.default_rng(1).integers(0, 1 << 16, (107, 2, 9, 8), np.uint16)
    sides, times_s = experiment.answer(observer, starts)
    noise = normals()[starts[..., None] + np.arange(120)].reshape(107, 2, 9, -1)
    expected = reference.answer(experiment.patterns, noise, observer, FITTED)
    np.testing.assert_array_equal(sides, expected[0])
    np.testing.assert_allclose(times_s, expected[1], atol=0.01)


def test_the_stronger_input_wins_and_adaptation_is_exponential():
    inputs = np.tile(np.array([[120], [100]], np.float32), (70, 1, 1))
    left, right = decide(inputs, Observer(k=4, tau_s=0.05, onset_s=1.0))[..., 0].T
    assert (left[59], right[59]) == pytest.approx((50, 0), abs=0.01)
    assert left[62] == pytest.approx(50 * np.exp(-4 * 0.05 / 0.05), rel=0.02)
