import cv2
import numpy as np
import pytest
from jink.kernels.network import inputs, plan
from jink.kernels.program import CpuRunner, Program
from reference import network as reference


def shrunk(backend, image, canvas_shape, source_px=None):
    height, width = image.shape[:2]
    letterbox = plan.Letterbox((width, height), canvas_shape[:0:-1])
    captured, canvas = np.zeros((height, 3 * width), np.uint8), np.zeros(canvas_shape, np.uint8)
    backend(Program(plan.resize_steps(captured, letterbox, source_px, canvas), [captured], [canvas]))(
        image.reshape(height, -1)
    )
    return letterbox, canvas


@pytest.mark.parametrize(
    ("size", "canvas_shape"), [((37, 21), (1, 8, 9)), ((13, 75), (3, 7, 5)), ((5, 4), (1, 9, 11))]
)
def test_shrinking_matches_the_reference(backend, size, canvas_shape):
    image = np.random.default_rng(0).integers(0, 256, (size[1], size[0], 3), np.uint8)
    letterbox, canvas = shrunk(backend, image, canvas_shape)
    assert np.abs(canvas - reference.shrink(image, letterbox, canvas_shape[0])).max() < 1.6


@pytest.mark.parametrize("size", [(4096, 3072), (64, 8192), (8192, 48)])
def test_white_stays_white_at_the_extreme_sizes(size):
    assert (shrunk(CpuRunner, np.full((size[1], size[0], 3), 255, np.uint8), (1, 128, 160))[1] == 255).all()


def test_a_distorted_frame_is_rectified(backend):
    image = np.random.default_rng(1).integers(0, 256, (14, 18, 3), np.uint8)
    source_px = np.dstack(np.indices((14, 18))[::-1]) * np.float32(0.8) + np.float32(1.3)
    letterbox, canvas = shrunk(backend, image, (1, 7, 9), source_px)
    x, y = (letterbox.on_canvas(0.8 * np.rint(letterbox.centres_px(axis)) + 1.3, axis) for axis in (0, 1))
    wanted = reference.bilinear(reference.shrink(image, letterbox, 1)[0], *np.meshgrid(x, y))
    assert np.abs(canvas[0] - wanted).max() < 2.5


def test_the_papers_picture_is_grey_where_nothing_is_seen(backend):
    rng = np.random.default_rng(2)
    canvas, seen = rng.integers(0, 256, (3, 5, 7), np.uint8), rng.integers(0, 2, (5, 7), np.uint8)
    steps, tensors = plan.appearance_steps(canvas, seen)
    backend(Program(steps, [canvas], [tensors["picture"]]))(canvas)
    assert np.allclose(tensors["picture"], np.where(seen, canvas / 255, 0.5))


def panning(shape, step_px, frames=3, brighter=1.0):
    noise = np.random.default_rng(3).normal(size=(256, 256))
    ground = 110 + 100 * cv2.GaussianBlur(noise, (0, 0), 1.5) + 300 * cv2.GaussianBlur(noise, (0, 0), 6)
    y, x = np.indices(shape) + 60
    views = [
        reference.bilinear(ground, x - i * step_px[0], y - i * step_px[1]) * brighter**i
        for i in range(frames)
    ]
    return np.clip(views, 0, 255).astype(np.uint8)


def computed_inputs(backend, greys, seen, focal_px):
    canvas, tick = np.zeros((1, *seen.shape), np.uint8), np.zeros(inputs.TICK_FIELDS, np.float32)
    steps, tensors = plan.motion_steps(canvas, seen, focal_px, tick)
    run = backend(Program(steps, [canvas, tick], list(tensors.values())))
    for index, grey in enumerate(greys):
        run(grey[None], np.array([0.04, index > 0], np.float32))
    return tensors


def test_motion_matches_the_reference(backend):
    shape = (96, 160) if backend is CpuRunner else (32, 64)
    greys, seen = panning(shape, (1.4, -0.7), brighter=1.05), np.ones(shape, np.uint8)
    seen[:5, 20:31] = 0
    for index, grey in enumerate(greys):
        grey[14:19, 30 - 4 * index :][:, :5] = 10
    wanted = reference.motion(greys, seen, 70.0, 0.04)
    for name, tensor in computed_inputs(backend, greys, seen, 70.0).items():
        assert np.abs(tensor - wanted[name]).max() < 2e-3, name


def test_a_quick_pan_and_a_change_of_light_leave_only_what_moved():
    greys = panning((128, 160), (7.3, 2.1), brighter=0.85)
    for index, grey in enumerate(greys):
        grey[60:65, 80 + 2 * index :][:, :5] = 240
    tensors = computed_inputs(CpuRunner, greys, np.ones((128, 160), np.uint8), 1e4)
    shift = tensors["camera"][1:3] / (1 - tensors["camera"][1:3]) * inputs.HALF_SCALE_PX_PER_S * 0.04
    assert shift == pytest.approx((7.3, 2.1), abs=0.1)
    rows, columns = np.nonzero(tensors["picture"][inputs.TRAIL] > 0.6)
    assert len(rows) >= 25
    assert np.hypot(rows - 63, columns - 88).max() < 15


def test_a_first_frame_gives_blank_inputs():
    tensors = computed_inputs(CpuRunner, panning((32, 32), (0, 0), 1), np.ones((32, 32), np.uint8), 30.0)
    assert not tensors["picture"].any()
    assert not tensors["field"][: inputs.CONFIDENCE].any()
