import cv2
import numpy as np
import pytest
from jink.runtime.apps.uav.silhouette import SilhouetteMeter, SilhouetteTracker
from jink.runtime.apps.uav.tracks import Drone
from jink.runtime.sim.scenes.geometry import centred_rig

RIG = centred_rig(240, 160, 200.0, 0.0)
SKY = np.full((160, 240, 3), (215, 170, 130), np.uint8)
LEAVES = cv2.GaussianBlur(np.random.default_rng(0).random((160, 240)), (0, 0), 1.5)[..., None] ** 2
FOLIAGE = np.clip(LEAVES * (150, 500, 250), 0, 255).astype(np.uint8)


def shown(backdrop, width_px, x=120, tilt_deg=0, flatness=0.4):
    """The picture, and the true box of a level one."""
    picture = backdrop.copy()
    axes = round(8 * width_px), round(8 * width_px * flatness)
    cv2.ellipse(picture, (16 * x - 8, 16 * 80 - 8), axes, tilt_deg, 0, 360, (30, 60, 200), -1, cv2.LINE_AA, 4)
    return picture, Drone(0, 0, width_px, width_px * flatness, 0.9).at(complex(x, 80))


@pytest.mark.parametrize("backdrop", [SKY, FOLIAGE], ids=["sky", "foliage"])
@pytest.mark.parametrize("error", [0.7, 1.6])
def test_a_rough_guess_gives_the_true_box(backdrop, error):
    picture, true = shown(backdrop, 40)
    guess = true._replace(width=40 * error, height=16 * error).at(true.centre + 3 - 2j)
    assert SilhouetteMeter(RIG).measure(picture, guess) == pytest.approx(true, abs=2)
    assert SilhouetteMeter(RIG).measure(backdrop, guess) is None


def test_a_drone_that_banks_steeply_keeps_its_size():
    sizes_px = [
        SilhouetteMeter(RIG).measure(shown(SKY, 50, 120, tilt, 0.1)[0], Drone(95, 60, 50, 40, 1)).size_px
        for tilt in (0, 45, 90)
    ]
    assert sizes_px == pytest.approx([51] * 3, rel=0.08)


def test_boxes_are_in_the_rectified_picture():
    source_px = np.dstack(np.meshgrid(np.arange(240) + 30, np.arange(160))).astype(np.float32)
    picture, captured = shown(SKY, 40)
    true = captured.at(captured.centre - 30)
    assert SilhouetteMeter(RIG._replace(source_px=source_px[None])).measure(picture, true) == pytest.approx(
        true, abs=2
    )


def test_growth_among_clutter_is_followed_from_one_detection():
    tracker = SilhouetteTracker(RIG)
    for frame in range(30):
        picture, true = shown(FOLIAGE, 20 / (1 - frame / 40), 100 + frame)
        boxes = tracker.update(frame / 30, picture, [] if frame else [true])
        assert [box.width for box in boxes] == pytest.approx([true.width] * (frame >= 3), abs=2.5)


def test_what_neither_grows_nor_is_spotted_again_is_dropped():
    tracker, (picture, true) = SilhouetteTracker(RIG), shown(SKY, 30)
    counts = [len(tracker.update(frame / 30, picture, [] if frame else [true])) for frame in range(15)]
    assert (counts[8], counts[-1]) == (1, 0)


def test_a_drone_that_moves_far_between_slow_frames_is_kept():
    tracker = SilhouetteTracker(RIG)
    for frame in range(5):
        picture, true = shown(SKY, 20, 30 + 40 * frame)
        boxes = tracker.update(frame / 5, picture, [true])
    assert [box.centre for box in boxes] == pytest.approx([true.centre], abs=1)


def test_a_size_that_jumps_is_not_passed_on():
    tracker = SilhouetteTracker(RIG)
    for frame in range(12):
        picture, true = shown(SKY, 30 + 9 * (frame % 2))
        assert not tracker.update(frame / 30, picture, [true])


def test_a_tiny_drone_does_not_seem_to_grow():
    tracker, sizes_px = SilhouetteTracker(RIG), []
    for frame in range(15):
        picture, true = shown(SKY, 5 + 0.3 * frame)
        sizes_px += [box.size_px for box in tracker.update(frame / 30, picture, [true])]
    assert sizes_px == pytest.approx([14] * 12)
