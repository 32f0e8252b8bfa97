import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from bridging import GESTURES, arm, trained
from jink.models.gestures.decoder import Decoder
from jink.models.gestures.model import from_bytes, to_bytes
from jink.models.gestures.recalibration import Placement, recalibrate
from jink.models.gestures.takes import Take
from jink.models.gestures.training import MAX_STORED_S, fit_logistic, train
from jink.models.gestures.validation import validate

LATER = arm(1)
CALM = LATER["rest"][0][:200]


def accuracy(model, repetitions):
    decoder, right = Decoder(model), []
    for name, held in repetitions.items():
        decoder.reset()
        right += [decision.label == name for decision in decoder.push(held[-1])]
    return np.mean(right)


def commands(counts):
    return [each for each in Decoder(trained()).push(counts) if each.confident and each.label != "rest"]


@pytest.mark.parametrize("method", ["tangent", "spiking"])
def test_new_repetitions_are_recognised_alike_from_a_saved_model_and_in_any_pieces(method):
    assert accuracy(trained(method), LATER) > 0.95
    counts = np.concatenate([held[0] for held in LATER.values()])
    decoder = Decoder(from_bytes(to_bytes(trained(method))))
    cuts = np.sort(np.random.default_rng(0).integers(0, len(counts), 300))
    pieces = [decision for piece in np.split(counts, cuts) for decision in decoder.push(piece)]
    assert pieces == Decoder(trained(method)).push(counts)
    assert [decision.sample for decision in pieces] == list(range(39, len(counts), 10))
    times_s, labels, confident = decoder.decode([Take.unlabelled(counts)])
    assert pieces == list(zip((times_s * 200).round(), labels, confident))


@pytest.mark.parametrize("name", GESTURES[1:])
def test_a_command_begins_and_ends_within_300_ms_at_every_phase(name):
    for start in range(191, 201):
        given = commands(np.concatenate([CALM[:start], LATER[name][0][:200], CALM]))
        assert {each.label for each in given} == {name}
        assert 0 < given[0].sample - start < 60
        assert given[-1].sample + 10 - (start + 200) < 60


@pytest.mark.parametrize("name", GESTURES[1:])
def test_a_twitch_or_a_weak_effort_is_no_command(name):
    for start in range(191, 201):
        assert not commands(np.concatenate([CALM[:start], LATER[name][0][:10], CALM]))
    assert not commands(LATER["rest"][1] + 0.1 * LATER[name][0])


def test_a_bracelet_that_has_come_off_gives_no_command():
    hum = np.sin(np.arange(600) * np.pi / 2 + 0.3)[:, None] * np.full(8, 100)
    noise = np.random.default_rng(0).integers(-128, 128, (600, 8))
    assert not commands(np.concatenate([hum, np.zeros((600, 8)), noise]))


@pytest.mark.parametrize("method", ["tangent", "spiking"])
def test_a_rotated_bracelet_gives_no_other_gestures_command_and_is_noticed(method):
    decoder = Decoder(trained(method))
    for name in GESTURES:
        assert np.mean([each.confident for each in decoder.push(LATER[name][0])]) > 0.8
    assert not decoder.seems_moved
    wrong = []
    for placement in (Placement(pods, mirrored) for pods in range(1, 8) for mirrored in (False, True)):
        for name in GESTURES[1:]:
            decisions = decoder.push(np.concatenate([CALM, placement.apply(LATER[name][0])]))[20:]
            wrong += [each.confident and each.label not in (name, "rest") for each in decisions]
    assert np.mean(wrong) < 0.01 and decoder.seems_moved


@pytest.mark.parametrize("name", GESTURES[1:])
def test_a_gesture_that_was_never_trained_gives_no_command(name):
    decoder = Decoder(train({other: held[:2] for other, held in arm().items() if other != name}))
    decisions = decoder.push(np.concatenate([CALM, *LATER[name]]))
    assert not [each for each in decisions if each.confident and each.label != "rest"]


@pytest.mark.parametrize("placement", [Placement(2.5, False), Placement(5.0, True)])
def test_recalibration_finds_the_electrode_shift(placement):
    moved = {name: list(map(placement.apply, held)) for name, held in LATER.items()}
    model, found = recalibrate(trained(), {name.upper(): [held[0][:220]] for name, held in moved.items()})
    assert found.mirrored == placement.mirrored
    assert found.pods == pytest.approx(placement.pods, abs=0.3)
    assert accuracy(trained(), moved) < 0.7
    assert accuracy(model, moved) > accuracy(trained(), LATER) - 0.03


@pytest.mark.parametrize(
    ("names", "words"), [(["rest", "fist"], "at least 3"), (["wave"], "no gesture 'wave'")]
)
def test_recalibration_needs_enough_known_gestures(names, words):
    with pytest.raises(ValueError, match=words):
        recalibrate(trained(), dict.fromkeys(names, LATER["fist"]))


def test_validation_names_twins_and_gestures_held_once():
    fist = arm()["fist"]
    tested = validate({"rest": arm()["rest"][:1], "fist": fist[:2], "twin": fist[1::-1]}, "tangent")
    assert tested.too_alike == [("fist", "twin")]
    assert tested.held_once == ("rest",)
    assert tested.accuracy < 0.7  # on windows that it had been trained on, it would do well
    assert validate({"rest": [CALM[:120]], "fist": fist}, "tangent") is None


@pytest.mark.parametrize("method", ["tangent", "spiking"])
def test_two_gestures_are_enough(method):
    two = {name: arm()[name][:1] for name in ("fist", "palm")}
    assert accuracy(train(two, method), {name: LATER[name] for name in two}) > 0.95


@pytest.mark.parametrize("classes", [2, 5])
def test_the_logistic_fit_minimises_the_balanced_softmax_loss(classes):
    rng, c = np.random.default_rng(classes), 0.3
    features = [rng.normal(rng.normal(size=6), 1, (30 + 40 * k, 6)).astype("f4") for k in range(classes)]
    sizes = np.array(list(map(len, features)))
    rows, labels = np.insert(np.concatenate(features), 6, 1, axis=1), np.repeat(range(classes), sizes)
    weights = fit_logistic(features, c)
    odds = np.exp(rows @ weights.T)
    errors = (odds / odds.sum(1)[:, None] - np.eye(classes)[labels]) * (sizes.mean() / sizes)[labels, None]
    gradient = c * errors.T @ rows + weights * ([1] * 6 + [0])
    assert gradient == pytest.approx(0, abs=1e-3)


def test_driving_does_not_import_scikit_learn(tmp_path):
    (tmp_path / "model").write_bytes(to_bytes(trained()))
    program = """
import sys
from jink.runtime.apps.emg import cli, driving, model_file, topics
driving.Decoder(model_file.load_model(sys.argv[1]))
assert "sklearn" not in sys.modules
"""
    subprocess.run([sys.executable, "-c", program, tmp_path / "model"], check=True)


@pytest.mark.parametrize("counts", [CALM[0], CALM.T, CALM[:, :1], 3])
def test_samples_of_another_shape_are_refused(counts):
    with pytest.raises(ValueError, match="a row of 8"):
        Decoder(trained()).push(counts)


def test_a_long_recording_makes_no_larger_model():
    model = train({"rest": [np.tile(CALM, (300, 1))], "fist": arm()["fist"][:1]})
    assert sum(map(len, model.examples["rest"])) == MAX_STORED_S * 200


@pytest.mark.parametrize(
    ("repetitions", "words"),
    [
        ({"rest": [CALM]}, "only rest is labelled"),
        ({"rest": [CALM], "fsit": [CALM[:30]] * 9}, "'fsit' is held for 0.00 s"),
        ({"rest": [CALM / 128], "fist": [LATER["fist"][0] / 128]}, "flat"),
    ],
)
def test_what_cannot_be_trained_on_is_refused(repetitions, words):
    with pytest.raises(ValueError, match=words):
        train(repetitions)


def test_the_stored_model_still_works():
    model = from_bytes((Path(__file__).parents[2] / "stored" / "gestures-1.json").read_bytes())
    assert accuracy(model, {name: LATER[name] for name in ("rest", "fist")}) > 0.95


def test_a_damaged_model_is_refused_before_any_kernel_sees_it():
    good = to_bytes(trained())
    parts = json.loads(good)["model"]
    changes = [{key: parts[other]} for key in parts for other in parts if other != key and key != "gestures"]
    changes += [{"gestures": GESTURES[1:]}, {"spread": 0}, {"method": "spiking"}, {"examples": {}}]
    changes += [{"examples": {name: [parts["tuning"]] for name in GESTURES}}]  # shorter than a window
    small = dict.fromkeys(GESTURES, parts["examples"]["rest"][:1])
    for change in changes:
        with pytest.raises(ValueError, match="damaged"):
            model = {**parts, "examples": small, **change}
            from_bytes(json.dumps({"format": "jink gestures", "version": 1, "model": model}).encode())
    for data in (b"", good[:-9], b"\x80\x04K\x01.", b"[" * 9999):
        with pytest.raises(ValueError, match="not a whole"):
            from_bytes(data)
    with pytest.raises(ValueError, match="version 2"):
        from_bytes(good.replace(b'"version":1', b'"version":2'))
