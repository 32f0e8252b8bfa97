import numpy as np
import pytest
from jink.models.biomotion.takes import Take
from jink.models.biomotion.training import train
from jink.models.biomotion.watching import PointLights, seen_from_front, watch
from jink.runtime.apps.biomotion.sources import read_actions


def call_at_strike(action, lights, classifier):
    judgements, frame = watch(lights, classifier), lights.times_s.searchsorted(action.strike_s - 1e-6) - 1
    return judgements.right[frame], judgements.confidence[frame]


@pytest.mark.parametrize("mirror", [1, -1], ids=["right foot", "left foot"])
@pytest.mark.parametrize("stride", [1, 4], ids=["120 Hz", "30 Hz"])
def test_either_foot_at_any_rate(kick, classifier, mirror, stride):
    for angle_deg in (-15, -6, 6, 15):
        take = Take(kick.aimed(angle_deg).lights[::stride] * (mirror, 1, 1), kick.take.frame_s * stride)
        right, confidence = call_at_strike(kick, seen_from_front(take), classifier)
        assert right == (mirror * angle_deg > 0)
        assert confidence > (0.95 if abs(angle_deg) > 10 else 0.7)


def test_no_call_looks_ahead(kick, classifier):
    lights = seen_from_front(kick.aimed(4))
    whole, cut = (
        watch(lights, classifier),
        watch(PointLights(lights.times_s[:131], lights.points[:131]), classifier),
    )
    for all_frames, first_frames in zip(whole, cut):
        np.testing.assert_allclose(all_frames[:131], first_frames, atol=1e-3)


def test_the_call_is_held_from_the_strike_until_the_next_kick(kick, classifier):
    first, second = kick.aimed(-10).lights, kick.aimed(10).lights
    lights = seen_from_front(Take(np.concatenate([first, first[[-1] * 200], second]), kick.take.frame_s))
    judgements = watch(lights, classifier)
    assert lights.times_s[judgements.struck.argmax()] == pytest.approx(kick.strike_s, abs=0.05)
    assert judgements.right[[len(first) + 199, -1]].tolist() == [False, True]


def test_a_figure_that_stands_or_is_hidden_gives_no_confidence(kick, classifier):
    for points in (kick.take.lights[[0] * 200, :, :2], np.full((200, 13, 2), np.nan)):
        judgements = watch(PointLights(np.arange(200) / 60, points), classifier)
        assert judgements.confidence.max() < 0.6
        assert not judgements.struck.any()


def test_lights_may_drop_out(kick, classifier):
    for angle_deg in (-10, 10):
        lights = seen_from_front(kick.aimed(angle_deg))
        lights.points[np.random.default_rng(0).random(lights.points.shape[:2]) < 0.03] = np.nan
        assert call_at_strike(kick, lights, classifier)[0] == (angle_deg > 0)


def test_real_kicks_left_out_of_training(data):
    kicks, right = read_actions(sorted((data / "mocap").glob("kick*.bvh"))), []
    for i, kick in enumerate(kicks):
        classifier = train(kicks[:i] + kicks[i + 1 :])
        for angle_deg in (-4, 4):
            right.append(
                call_at_strike(kick, seen_from_front(kick.aimed(angle_deg)), classifier)[0] == (angle_deg > 0)
            )
    assert np.mean(right) >= 0.9


def test_a_real_throw_is_learnt(data):
    (throw,) = read_actions([data / "mocap" / "throw_124_01.bvh"])
    classifier = train([throw])
    judgements = [
        call_at_strike(throw, seen_from_front(throw.aimed(each)), classifier)[0] for each in (-4, 4)
    ]
    assert (classifier.limb, judgements) == ("hand", [False, True])


def test_the_shipped_model_is_what_training_gives(kick, classifier):
    np.testing.assert_allclose(train([kick]).errors_deg, classifier.errors_deg, rtol=0.01)
