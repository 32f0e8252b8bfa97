import cv2
import numpy as np
import pytest
from jink.kernels.lgmd import MAX_WIDTH, LgmdLayers
from jink.kernels.program import CpuRunner, Program
from reference import lgmd as reference


def run(backend, pairs, disparities, mask=None):
    """G, equation 12's sums and the extent, for each [eye, y, x, channel] pair."""
    height, width = pairs[0].shape[1:3]
    left, right = (np.zeros((height, 3 * width), np.uint8) for _ in range(2))
    layers = LgmdLayers(left, right, mask, disparities)
    runner = backend(
        Program(layers.steps, [left, right, layers.frame_index], [layers.g, layers.match, layers.extent])
    )
    results = []
    for frame_index, pair in enumerate(pairs):
        runner(*pair.reshape(2, height, -1), np.array([frame_index]))
        results.append((layers.g[:, :, :width].astype(np.int64), layers.match.copy(), layers.extent.copy()))
    return results


def speckles(height, width, share=0.3, count=4):
    """Colour pairs in which a share of the pixels change each frame."""
    rng = np.random.default_rng(height * width)
    pairs = [rng.integers(0, 256, (2, height, width, 3), np.uint8)]
    for _ in range(count - 1):
        changed = rng.random((2, height, width, 1)) < share
        pairs.append(np.where(changed, rng.integers(0, 256, pairs[0].shape, np.uint8), pairs[-1]))
    return pairs


def assert_follows_the_paper(results, pairs, disparities):
    for eye in range(2):
        greys = [cv2.cvtColor(pair[eye], cv2.COLOR_BGR2GRAY) for pair in pairs]
        for (g, _, _), exact in zip(results, reference.g_layers(greys)):
            clear = np.abs(exact - 30) > 0.5  # rounding may take the others either way
            np.testing.assert_allclose(g[eye][clear], reference.threshold(exact)[clear], atol=1)
    for g, match, _ in results:
        np.testing.assert_array_equal(match, reference.match(*g, disparities))


@pytest.mark.parametrize(
    ("height", "width", "disparities"), [(1, 1, 1), (3, 5, 5), (9, 37, 11), (5, 131, 35)]
)
def test_layers_follow_the_paper(backend, height, width, disparities):
    pairs = speckles(height, width, share=0.3 if width > 5 else 1)
    results = run(backend, pairs, disparities)
    assert_follows_the_paper(results, pairs, disparities)
    assert not results[0][0].any()
    assert any(match.any() for _, match, _ in results)


def test_backends_agree_to_the_bit(backend):
    pairs = speckles(7, 45)
    for ours, on_cpu in zip(run(backend, pairs, 9), run(CpuRunner, pairs, 9)):
        for layer, expected in zip(ours, on_cpu):
            np.testing.assert_array_equal(layer, expected)


def test_the_strongest_flicker_at_the_greatest_width_does_not_overflow():
    pairs = [np.full((2, 4, MAX_WIDTH, 3), level, np.uint8) for level in (0, 255, 0, 255, 0, 0)]
    results = run(CpuRunner, pairs, 3)
    assert_follows_the_paper(results, pairs, 3)
    assert results[1][0].max() == 1020


def test_wider_images_are_refused():
    too_wide = np.zeros((1, 3 * (MAX_WIDTH + 1)), np.uint8)
    with pytest.raises(ValueError, match="up to 4096 wide"):
        LgmdLayers(too_wide, too_wide, None, 1)


def test_extent_is_the_left_eyes(backend):
    still = np.zeros((2, 11, 21, 3), np.uint8)
    moved = still.copy()
    moved[0, 2:7, 9:20] = moved[1, 1:10, 3:8] = 200
    (_, _, nothing), (_, _, extent) = run(backend, [still, moved], 8)
    assert nothing[2:].tolist() == [0, 0]
    assert extent.tolist() == [9, 2, 20, 7]


def test_masked_cells_never_change(backend):
    pairs = speckles(7, 19)
    mask = np.zeros((2, 7, 19), np.uint8)
    mask[0, :, :6], mask[1, 3:] = 1, 255
    results = run(backend, pairs, 5, mask)
    assert_follows_the_paper(results, [pair * (mask == 0)[..., None] for pair in pairs], 5)
    assert not any(g[mask != 0].any() for g, _, _ in results)
