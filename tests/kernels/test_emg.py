import numpy as np
import pytest
from jink.kernels.emg.classification import HISTORY, MEASURES, PLACEMENTS, score_windows
from jink.models.gestures.features import SpikingFeatures, TangentFeatures, whitening_of
from reference import emg


def floats(*shape, seed=0):
    return np.random.default_rng([seed, *shape]).normal(size=shape).astype(np.float32)


SIGNALS = {
    "mixed": floats(77, 8) @ floats(8, 8) * 10,
    "a dead channel": floats(40, 8) * [0, 1, 2, 4, 8, 16, 32, 64],
    "more than a block": floats(237, 8) @ floats(8, 8) * 10,
    "silent": np.zeros((40, 8)),
}


@pytest.mark.parametrize("name", SIGNALS)
def test_tangent_features_match_the_reference(name):
    counts, whitening = SIGNALS[name], whitening_of([SIGNALS["mixed"] + floats(77, 8, seed=1)])
    gains = np.exp(0.3 * floats(8))
    expected = [
        emg.tangent_features(counts[start : start + 40].astype(float), gains, whitening)
        for start in range(0, len(counts) - 39, 10)
    ]
    assert TangentFeatures(whitening).of([counts], gains) == pytest.approx(np.array(expected), abs=0.03)


def test_a_window_gets_the_same_bits_alone_as_among_others():
    counts = SIGNALS["more than a block"]
    tangent = TangentFeatures(whitening_of([counts]))
    alone = tangent.of([counts[start : start + 40] for start in range(0, len(counts) - 39, 10)])
    assert (alone == tangent.of([counts])).all()


def test_the_whitening_centres_the_logarithms():
    held = [SIGNALS["mixed"] * scale for scale in (0.5, 4)]
    assert TangentFeatures(whitening_of(held)).of(held)[:, :36].mean(0) == pytest.approx(0, abs=0.05)


def test_channels_that_saturate_together_give_finite_features():
    counts = np.sign(floats(200, 1)) * np.full(8, 128)
    assert np.isfinite(TangentFeatures(whitening_of([SIGNALS["mixed"]])).of([counts], np.ones(1))).all()


def test_sensory_neurons_match_the_reference():
    counts, gains = floats(63, 8) * 10, np.array([1, 3, 9], np.float32)
    features = SpikingFeatures(gains).of([counts])
    expected = [
        emg.active_transmitter(gain * np.abs(channel))[39::10] for channel in counts.T for gain in gains
    ]
    # In float32 a spike can fall in the next step.
    assert np.square(features) == pytest.approx(np.transpose(expected), rel=0.03, abs=0.005)


def test_sensory_output_grows_with_the_signal_and_is_nothing_without_one():
    features = SpikingFeatures(np.ones(1, np.float32)).of([floats(400, 1) * 5 * (2 ** np.arange(8) // 2)])
    assert features[:, 0].max() == 0
    assert (np.diff(features.mean(0)) > 0).all()


@pytest.mark.parametrize("units", [0, 7])
def test_window_scores_match_the_reference(units):
    windows, width, gestures, spread = 3, 12, 5, 9.0
    signal, features = floats(8, 70), floats(HISTORY + windows, width)
    hidden, scoring = floats(units, width + 1), floats(gestures, (units or width) + 1) / 3
    centres, work = floats(gestures + 1, width), np.empty(7 + width, np.float32)
    rejection = floats(width, width + gestures * PLACEMENTS) / 5
    seen = np.empty(rejection.shape[1], np.float32)
    inputs = np.maximum(features @ hidden[:, :-1].T + hidden[:, -1], 0) if units else features
    scores = inputs @ scoring[:, :-1].T + scoring[:, -1]
    scores[HISTORY:] = 0
    expected = [
        emg.measures(signal.T[10 * w :][:40], features[w:][:13], hidden, scoring, rejection, centres, spread)
        for w in range(windows)
    ]
    slid, measures = features[windows:].copy(), np.empty((windows, MEASURES), np.float32)
    score_windows(
        signal, windows, hidden, scoring, rejection, centres, spread, features, scores, work, seen, measures
    )
    assert measures == pytest.approx(np.array(expected), abs=1e-3)
    assert (features[:HISTORY] == slid).all()
