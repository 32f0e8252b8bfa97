import cv2
import numpy as np
import pytest
from jink.runtime.errors import InputError
from jink.runtime.sim.scenes.options import STIMULI
from jink.runtime.sim.scenes.stimuli import LgmdStimulus


def darkness(image):
    return 1 - image[..., 0] / 128


@pytest.mark.parametrize("kind", STIMULI)
def test_both_eyes_differ_by_the_true_disparity(kind):
    stimulus = LgmdStimulus(kind)
    _, left, right = stimulus.render(0.7)
    assert left.shape == (600, 600, 3) and len(stimulus.times_s) == 60
    disparity_px, x = 60 / stimulus.truth(0.7)[0].depth_m, np.arange(100, 500)
    assert np.ptp(left[300, x]) == 128
    assert (
        np.abs(np.interp(x - disparity_px, np.arange(600), right[300, :, 0]) - left[300, x, 0]).mean() < 0.4
    )


def test_the_square_has_its_true_box():
    stimulus = LgmdStimulus("paper-approach")
    x, y, width, height = stimulus.truth(1.1)[0].box
    area = cv2.moments(darkness(stimulus.render(1.1).left))
    assert area["m00"] == pytest.approx(width * height, rel=1e-3)
    assert (area["m10"] / area["m00"], area["m01"] / area["m00"]) == pytest.approx(
        (x + width / 2, y + height / 2), abs=0.02
    )


def test_the_three_approaches_grow_faster_steadily_and_slower():
    for kind, sign in (("paper-approach", 1), ("paper-approach-2", 0), ("paper-approach-3", -1)):
        stimulus = LgmdStimulus(kind)
        widths_px = [stimulus.truth(time_s)[0].box[2] for time_s in stimulus.times_s]
        assert (np.diff(widths_px) > 0).all() and (np.sign(np.diff(widths_px, 2).round(6)) == sign).all()


@pytest.mark.parametrize(
    ("kind", "sign"), [("paper-elongate", 1), ("paper-shorten", -1), ("paper-translate", 0)]
)
def test_sideways_stimuli_change_length_as_named(kind, sign):
    stimulus = LgmdStimulus(kind)
    early, late = (darkness(stimulus.render(time_s).left).sum() for time_s in (0.5, 1.5))
    assert np.sign(round(late / early - 1, 2)) == sign
    assert (
        np.abs(
            LgmdStimulus(kind, leftward=True).render(0.5).left[:, ::-1]
            - stimulus.render(0.5).right.astype(int)
        ).max()
        <= 1
    )


def test_contrast_and_noise_are_as_asked():
    image = LgmdStimulus("paper-approach", object_grey=1, background_grey=0.2).render(1).left
    assert (image[0, 0, 0], image[300, 315, 0]) == (51, 255)
    assert (
        LgmdStimulus("paper-approach", noise_variance=0.02).render(0).left[:200] / 255
    ).var() == pytest.approx(0.02, rel=0.03)
    with pytest.raises(InputError, match="variance"):
        LgmdStimulus("paper-approach", noise_variance=-1)
