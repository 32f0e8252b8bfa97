"""The pixels agree with the truth."""

import cv2
import numpy as np
import pytest
from jink.runtime.sim.scenes.bodies import Body
from jink.runtime.sim.scenes.geometry import project, rotation_matrix
from jink.runtime.sim.scenes.motion import Trajectory
from jink.runtime.sim.scenes.renderer import Renderer
from jink.runtime.sim.scenes.scene import SimOptions, make_scene

CLEAN = SimOptions(clean=True)


def still(_time_s):
    return np.zeros(3), np.eye(3)


def coverage(body, time_s, eye=0, exposure_s=0.0, readout_s=0.0):
    """How much of each pixel a body hides, from drawing it once in black and once in white."""
    scene = make_scene("hover", 0, CLEAN)
    scene.scenery.ambient, scene.scenery.sun = 1.0, np.zeros(3)
    renderer, drawn = Renderer(scene.rig, scene.scenery, [body], exposure_s, readout_s), []
    for grey in (0, 1):
        body.parts["colours"] = grey
        drawn.append(renderer.draw(time_s, still, eye)[:, 0, :640].astype(float))
    return drawn[1] - drawn[0]


def make_body(place_m, velocity_mps=(0, 0, 0), shape="ball"):
    trajectory = Trajectory(0.0, np.array(place_m, float), np.array(velocity_mps, float), np.zeros(3))
    return Body(np.random.default_rng(1), shape, 0.06, trajectory, make_scene("hover", 0, CLEAN).path)


def centroid(cover):
    moments = cv2.moments(cover)
    return np.array([moments["m10"], moments["m01"]]) / moments["m00"]


def grey(image):
    return cv2.cvtColor(image, cv2.COLOR_BGR2GRAY).astype(np.float32)


def residual_px(first, second, map_x, map_y, rows):
    """How far, along x and y, `second` sampled through the map lies from `first`; and what is left over."""
    first = cv2.GaussianBlur(first, (0, 0), 1)
    warped = cv2.remap(second, map_x.astype(np.float32), map_y.astype(np.float32), cv2.INTER_LANCZOS4)
    warped, window = cv2.GaussianBlur(warped, (0, 0), 1), (rows, slice(220, 420))
    slopes = np.stack([slope[window].ravel() for slope in np.gradient(first)[::-1]], axis=1)
    difference = (warped - first)[window].ravel()
    return np.linalg.lstsq(slopes, difference, rcond=None)[0], difference.std() / first[window].std()


def test_a_tiny_ball_has_its_true_centre_area_and_disparity():
    for place_m in np.random.default_rng(0).uniform((9.5, -2, -2), (10.5, 2, 1), (6, 3)):
        left, right = (coverage(make_body(place_m), 0, eye) for eye in range(2))
        assert centroid(left) == pytest.approx(420 * place_m[1:] / place_m[0] + (319.5, 239.5), abs=0.03)
        assert centroid(left) - centroid(right) == pytest.approx((420 * 0.12 / place_m[0], 0), abs=0.03)
        area_px = np.pi * (420 * 0.06) ** 2 * np.linalg.norm(place_m) / place_m[0] ** 3
        assert left.sum() == pytest.approx(area_px, rel=0.015)


def test_motion_blur_is_as_long_as_the_exposure_and_centred():
    ball = make_body((4.2, 0, 0), (0, 10, 0))
    sharp, blurred = (cv2.moments(coverage(ball, 0, exposure_s=exposure_s)) for exposure_s in (0, 0.008))
    assert blurred["m10"] / blurred["m00"] == pytest.approx(319.5, abs=0.03)
    assert np.sqrt(12 * (blurred["mu20"] - sharp["mu20"]) / sharp["m00"]) == pytest.approx(8, rel=0.06)


def test_a_rolling_shutter_sees_low_rows_late():
    ball = make_body((4.2, 0, 1.2), (0, 10, 0))
    assert centroid(coverage(ball, 0, readout_s=0.016)) == pytest.approx(
        (319.5 + 1000 * 0.004, 359.5), abs=0.1
    )


@pytest.mark.parametrize(
    ("kind", "seed"), [("throw", 0), ("throw", 1), ("double", 1), ("flyer", 0), ("flyer", 3)]
)
def test_the_true_box_fits_what_is_drawn(kind, seed):
    scene = make_scene(kind, seed, CLEAN)
    body = scene.objects[-1]
    time_s = next(t for t in scene.times_s[::-1] if t < body.contact_s - 0.4 and scene.truth(t)[-1].visible)
    shown, truth = scene.render(time_s).left.copy(), scene.truth(time_s)[-1]
    body.appears_s = np.inf
    rows, columns, _ = np.nonzero(shown != scene.render(time_s).left)
    x, y, width, height = truth.box
    assert (columns.min(), rows.min(), columns.max(), rows.max()) == pytest.approx(
        (x, y, x + width, y + height), abs=1.8
    )
    assert truth.ttc_s == pytest.approx(body.contact_s - time_s)
    assert not scene.truth(time_s)[-1].visible


@pytest.mark.parametrize("seed", range(3))
def test_the_ground_has_the_disparity_of_a_plane_two_metres_down(seed):
    frame, (y, x) = make_scene("hover", seed, CLEAN).render(0, still), np.mgrid[:480, :640]
    shift, left_over = residual_px(
        grey(frame.left), grey(frame.right), x - 0.12 * (y - 239.5) / 2, y, slice(350, 470)
    )
    assert np.abs(shift).max() < 0.02 and left_over < 0.03


def test_the_wall_is_where_its_truth_says():
    scene = make_scene("wall", 0, CLEAN)
    time_s = scene.wall.contact_s - 3 / scene.wall.speed_mps
    frame, (position, rotation), (y, x) = scene.render(time_s), scene.pose(time_s), np.mgrid[:480, :640]
    rays = np.stack([np.ones(x.shape), (x - 319.5) / 420, (y - 239.5) / 420], axis=-1) @ rotation.T
    depth_m = (
        (scene.path.position(scene.wall.contact_s) - position)
        @ scene.wall.normal
        / (rays @ scene.wall.normal)
    )
    shift, _ = residual_px(grey(frame.left), grey(frame.right), x - 420 * 0.12 / depth_m, y, slice(140, 340))
    assert np.abs(shift).max() < 0.02
    assert scene.truth(time_s)[0].depth_m == pytest.approx(3, abs=0.05)


@pytest.mark.parametrize("seed", range(4))
def test_scenery_does_not_shimmer_as_the_camera_turns(seed):
    scene, rotation = make_scene("hover", seed, CLEAN), rotation_matrix((0, 0.5 / 420, 0.5 / 420))
    before = grey(scene.render(0, still).left)
    after = grey(scene.render(0, lambda _: (np.zeros(3), rotation)).left)
    y, x = np.mgrid[:480, :640]
    rays = np.stack([np.full(x.shape, 420), x - 319.5, y - 239.5], axis=-1) @ rotation
    moved = (420 * rays[..., 1:] / rays[..., :1] + (319.5, 239.5)).astype(np.float32)
    error = (cv2.remap(after, moved, None, cv2.INTER_LANCZOS4) - before)[8:-8, 8:-8]
    assert error.std() < 2  # grey levels, at the worst phase: less than the usual sensor noise


def test_a_turning_camera_blurs_the_scenery_along_its_turn():
    scene = make_scene("hover", 1, CLEAN)

    def turning(time_s):
        return np.zeros(3), rotation_matrix((0, 0, 0.8 * time_s))

    sharp, blurred = (
        Renderer(scene.rig, scene.scenery, [], 0, 0),
        Renderer(scene.rig, scene.scenery, [], 0.008, 0),
    )
    instants = [sharp.draw(t, turning, 0)[..., :640].copy() for t in np.linspace(-0.004, 0.004, 19)[1::2]]
    mean = np.mean(instants, axis=0)
    assert (blurred.draw(0, turning, 0)[..., :640] - mean).std() < 0.35 * (instants[4] - mean).std()


def test_skew_exposes_the_right_eye_later():
    skewed = make_scene("throw", 0, SimOptions(skew_s=0.005, clean=True)).render(0.8)
    scene = make_scene("throw", 0, CLEAN)
    assert np.array_equal(skewed.left, scene.render(0.8).left)
    assert np.array_equal(skewed.right, scene.render(0.8 + 0.005).right)


def test_the_mask_hides_all_of_the_propellers_and_little_else():
    scene = make_scene("hover", 2, SimOptions(propellers=True, clean=True))
    for time_s in (0.0, 0.1):
        pairs = zip(scene.render(time_s)[1:], make_scene("hover", 2, CLEAN).render(time_s)[1:], scene.mask)
        for with_blades, without, mask in pairs:
            changed = (with_blades != without).any(axis=2)
            assert not changed[mask == 0].any() and 0.01 < (mask > 0).mean() < 0.25
    assert changed.any()


def test_flicker_changes_the_light_by_a_third():
    scene = make_scene("flicker", 0, CLEAN)
    change_s = scene.sensor.light_changes_s[0]
    before, after = (np.median(scene.render(change_s + side).left[300:]) for side in (-0.001, 0.001))
    assert abs(after / before - 1) == pytest.approx(1 / 3, abs=0.02)


def test_noise_is_as_strong_as_stated_and_new_in_every_eye_and_frame():
    sensor = next(s for s in (make_scene("hover", seed).sensor for seed in range(9)) if not s.jpeg_quality)
    sensor.gains[:] = 1
    images, canvas = np.empty((3, 480, 640, 3), np.uint8), np.full((480, 3, 640), 128, np.float32)
    for image, (time_s, eye) in zip(images, ((0, 0), (0, 1), (0.01, 0))):
        sensor.read(image, canvas, time_s, eye)
    middles = images[:, 190:290, 270:370].reshape(3, -1).astype(float)
    assert middles.std(axis=1) == pytest.approx(sensor.noise, rel=0.06)
    assert np.abs(np.corrcoef(middles) - np.eye(3)).max() < 0.05


def test_a_photograph_stands_upright_ahead():
    photograph = np.zeros((300, 400, 3), np.uint8)
    photograph[:150, :200, 0] = photograph[:150, 200:, 1] = photograph[150:, :, 2] = 200
    scene = make_scene("hover", 0, CLEAN, photograph)
    foot = int(project(scene.rig, still(0), np.array([scene.scenery.backdrop_m, 0, 2]))[1])
    photograph[:] = 0  # the scene has its own copy
    image = scene.render(0, still).left
    assert [image[y, x].argmax() for y, x in ((0, 280), (0, 360), (foot - 20, 280))] == [0, 1, 2]
