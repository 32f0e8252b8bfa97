import numpy as np
import pytest
from jink.kernels.haze import filters
from jink.kernels.haze.plan import veil_steps
from jink.kernels.program import Program
from jink.runtime.apps.haze.dehazer import Dehazer
from numba import config
from reference import haze
from reference.haze import landscape, under_haze

SLOW = config.ENABLE_CUDASIM


def assert_rounds_to(result, wanted, within=0.6):
    assert np.abs(result.reshape(wanted.shape) - wanted).max() < within


@pytest.mark.parametrize("size", [(8, 9), (37, 23)] + [(803, 131)] * (not SLOW), ids=str)
@pytest.mark.parametrize("haze_of", [(0.55, 0.55), (0.25, 1.0)], ids=["even", "deep"])
def test_the_default_matches_its_reference(backend, size, haze_of):
    hazy = under_haze(landscape(1, *size), *haze_of)
    hazy[:, : size[0] // 5] = 0  # a bar
    assert_rounds_to(Dehazer(*size, backend=backend)(hazy), haze.veil(hazy))


@pytest.mark.parametrize("size", [(11, 9)] + [(75, 141)] * (not SLOW), ids=str)
@pytest.mark.parametrize("method", ["published", "dark-channel"])
def test_the_published_methods_match_their_references(backend, size, method):
    dehazer, reference = Dehazer(*size, method, backend), getattr(haze, method.replace("-", "_"))
    for air in (215, (190, 150, 120)):  # with a sky and without; nothing may linger from the first
        hazy = under_haze(landscape(2, *size), 0.3, 0.8, np.array(air))
        assert_rounds_to(dehazer(hazy), reference(hazy), within=1)


def test_running_sums_cross_their_bands(backend):
    planes = np.random.default_rng(0).random((2, 19, 21), np.float32)
    means = np.zeros_like(planes)
    backend(Program([filters.box_filter(planes, 4, means)], [], [means]))()
    assert np.allclose(means, [haze.box(plane, 4) for plane in planes], atol=1e-5)


def test_two_eyes_take_the_first_ones_correction_by_rows_and_within_the_step(backend):
    left, right = (under_haze(landscape(seed, 29, 22), 0.4, 0.8) for seed in (3, 4))
    hazy, clear = ([np.zeros((22, 3 * 29), np.uint8) for _ in range(2)] for _ in range(2))
    limits = np.float32([1, np.inf, 0])
    run = backend(Program(veil_steps(hazy, clear, limits, by_rows=True), [*hazy, limits], clear))
    run(left.reshape(22, -1), right.reshape(22, -1), limits)
    stretch, air = haze.veil_of(*haze.cells_of(left))
    stretch = np.broadcast_to(stretch.min(axis=1, keepdims=True), stretch.shape)
    assert stretch.max() > 0.3
    assert_rounds_to(clear[0], haze.restored(left, stretch, air))
    assert_rounds_to(clear[1], haze.restored(right, stretch, air))

    before = clear[1].astype(int)
    run(landscape(3, 29, 22).reshape(22, -1), right.reshape(22, -1), np.float32([1, 4, np.inf]))
    assert 1 <= np.abs(clear[1] - before).max() <= 4
