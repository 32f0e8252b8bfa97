import numpy as np
import pytest
from jink.runtime.camera import stereo_checks as eye_order
from jink.runtime.camera.feed import replay_events
from jink.runtime.camera.frame import Frame
from jink.runtime.camera.stereo_checks import SwapCheck
from jink.runtime.errors import InputError
from jink.runtime.sim.scenes.geometry import centred_rig
from jink.runtime.sim.scenes.scene import make_scene
from reference import drawn
from reference.lenses import Lenses

RIG = centred_rig(640, 480, 420, 0.12)
WALL = drawn.wall(480, 640, 2)


def swapped(frame):
    return Frame(frame.time_s, frame.right, frame.left)


def noisy(pair, seed=0):
    levels = np.random.default_rng(seed).normal(pair, 3)
    return Frame(0.0, *np.clip(levels, 0, 255).astype(np.uint8))


def pattern(period_px, disparity, brick):
    y, x = np.mgrid[:480, :640]
    x = x + np.reshape([0, disparity], (2, 1, 1)) + brick * (y // 16 % 2) * period_px / 2
    phase = np.cos(2 * np.pi * x / period_px)
    light = np.maximum(np.clip(4 * phase - 3, 0, 1), y % 16 < 3) if brick else (phase + 1) / 2
    return np.repeat(70 + 110 * light[..., None], 3, axis=3)


@pytest.mark.parametrize("rectified", [True, False], ids=["rectified", "unrectified"])
@pytest.mark.parametrize("seed", range(50000, 50004))
def test_only_swapped_cameras_are_reported(seed, rectified):
    rig, frame = RIG, make_scene("hover", seed).render(0.0)
    if not rectified:
        lenses = Lenses(rig)
        rig, frame = lenses.rig, lenses.capture(frame)
    SwapCheck(rig).check(frame)
    with pytest.raises(InputError, match=r"cameras look swapped.*give the left one first"):
        SwapCheck(rig).check(swapped(frame))


@pytest.mark.parametrize("brick", [False, True], ids=["stripes", "brick"])
def test_a_repeating_pattern_is_not_taken_for_a_swap(brick):
    for period_px, disparity in np.random.default_rng(0).uniform((8, 1), (120, 100), (30, 2)):
        SwapCheck(RIG).check(noisy(pattern(period_px, disparity, brick)))


@pytest.mark.parametrize(
    "pair",
    [np.full((2, 480, 640, 3), 128), drawn.pair(WALL, 0.5), drawn.pair(WALL, -1)],
    ids=["blank", "far", "far and miscalibrated"],
)
def test_a_view_that_tells_nothing_is_looked_at_again_a_second_later(pair):
    order, near = SwapCheck(RIG), swapped(noisy(drawn.pair(WALL, 12)))
    order.check(noisy(pair))
    order.check(near._replace(time_s=0.9))
    with pytest.raises(InputError, match="swapped"):
        order.check(near._replace(time_s=1.1))


def test_once_the_order_is_known_it_costs_nothing(monkeypatch):
    order, frame = SwapCheck(RIG), noisy(drawn.pair(WALL, 12))
    order.check(frame)
    monkeypatch.setattr(eye_order, "count_disparities", lambda *_: pytest.fail("looked again"))
    order.check(frame._replace(time_s=60.0))


@pytest.mark.parametrize(("width", "height"), [(64, 48), (161, 119), (1242, 375), (2000, 48)])
def test_any_size_will_do(width, height):
    frame = noisy(drawn.pair(drawn.wall(height, width, max(width / 400, 1)), max(width / 50, 4)))
    rig = centred_rig(width, height, width, 0.12)
    SwapCheck(rig).check(frame)
    with pytest.raises(InputError, match="swapped"):
        SwapCheck(rig).check(swapped(frame))


PICTURES = np.random.default_rng(0).integers(0, 256, (40, 48, 64, 3), np.uint8)


def events(pairs):
    return replay_events(
        (Frame(index / 60, *pair) for index, pair in enumerate(pairs)), centred_rig(64, 48, 50, 0.1)
    )


@pytest.mark.parametrize(("count", "given"), [(1, 1), (40, 29)])
def test_one_video_for_both_eyes_is_refused_soon_or_at_its_end(count, given):
    seen = []
    with pytest.raises(InputError, match="both eyes show one picture"):
        seen.extend(events(zip(PICTURES[:count], PICTURES)))
    assert len(seen) == given


def test_a_still_backdrop_a_blank_view_and_one_camera_are_no_duplicates():
    for pairs in (
        [PICTURES[[0, 0]]] * 39 + [PICTURES[[0, 1]]],
        np.zeros((40, 2, 48, 64, 3), np.uint8),
        [(picture, None) for picture in PICTURES],
    ):
        assert len(list(events(pairs))) == 40
