import numpy as np
import pytest
from jink.kernels import egomotion, lucas_kanade, records
from jink.kernels.lucas_kanade import BEFORE_X, BEFORE_Y, INFO_XX, INFO_XY, INFO_YY, NOW_X, NOW_Y, PATCHES
from jink.kernels.program import CpuRunner
from numpy.testing import assert_allclose, assert_array_equal
from reference import drawn
from reference import stereo as reference

MOTION = np.array([0.012, -0.02, 0.008, 0.03, -0.01, 0.06])


def test_reproject_is_good_to_a_tenth_of_a_pixel_for_seven_degrees():
    rng, optics = np.random.default_rng(0), np.float32([210, 159.5, 119.5, 0.12, 2])
    for rotation in rng.normal(size=(100, 3)):
        motion = np.float32(
            [*np.radians(7) * rotation / np.linalg.norm(rotation), *rng.uniform(-0.1, 0.1, 3)]
        )
        point = np.float32(rng.uniform((110, 70, 0), (210, 170, 1)))
        wanted = reference.reproject(*point, motion, optics)
        assert_allclose(records.reproject(*point, motion, optics), wanted, atol=0.1)


@pytest.mark.parametrize(("shift", "forecast"), [((0.6, -0.3), False), ((-5.4, 3.7), True)])
def test_patches_track_a_known_shift_through_a_change_of_light(backend, bench, shift, forecast):
    plan, scale = bench.plan, bench.scale
    wall = drawn.wall(*bench.full_size, 1.3 * scale)
    bench.show(drawn.pair(wall, 4 * scale))
    moved = drawn.pair(wall, 4 * scale, shift=np.multiply(shift, scale), light=1.2)
    bench.show(moved, until=lucas_kanade.track_patches)
    if forecast:  # nearly right
        plan.expected[records.TRANSLATION : records.TRANSLATION + 2] = np.multiply(
            shift, -0.9 * bench.BASELINE_M / 4
        )
    bench.run(CpuRunner, lucas_kanade.track_patches)
    on_cpu = plan.patches.copy()
    plan.patches[:] = 7
    bench.run(backend, lucas_kanade.track_patches)

    followed = plan.patches[INFO_XX] > 0
    found = plan.patches[:, followed]
    assert followed.mean() > 0.6
    errors = np.hypot(*(found[[NOW_X, NOW_Y]] - found[[BEFORE_X, BEFORE_Y]] - np.array(shift)[:, None]))
    assert np.median(errors) < 0.08
    assert errors.max() < 0.5
    assert_allclose(found[lucas_kanade.LEVEL] / found[lucas_kanade.LEVEL_BEFORE], 1.2, rtol=0.02)
    # Rounding may end a search one step sooner or later.
    assert (followed != (on_cpu[INFO_XX] > 0)).sum() <= 2
    assert np.isclose(found, on_cpu[:, followed], rtol=1e-3, atol=0.01).all(axis=0).mean() > 0.9


def test_no_patch_is_tracked_in_a_blank_view(backend, bench):
    bench.show(np.full((2, *bench.full_size, 3), 90, np.uint8), until=lucas_kanade.track_patches)
    bench.plan.patches[:] = 7
    bench.run(backend, lucas_kanade.track_patches)
    assert not bench.plan.patches[[INFO_XX, INFO_XY, INFO_YY]].any()


def lay_patches(bench, noise_px):
    """As MOTION would move them, while the light rose by a quarter."""
    rng, rows = np.random.default_rng(bench.scale), bench.plan.patches
    points = rng.uniform(0, (bench.width, bench.height, 1), (PATCHES, 3))
    rows[[NOW_X, NOW_Y, lucas_kanade.INVERSE_DEPTH]] = points.T
    was = np.array([reference.reproject(*point, MOTION, bench.plan.optics) for point in points])
    rows[[BEFORE_X, BEFORE_Y]] = rng.normal(was, noise_px).T
    rows[[INFO_XX, INFO_XY, INFO_YY]] = rng.uniform((60, -40, 60), (200, 40, 200), (PATCHES, 3)).T
    rows[lucas_kanade.LEVEL], rows[lucas_kanade.LEVEL_BEFORE] = 5000, 4000
    return rows


def test_a_known_motion_is_solved_for(backend, bench):
    lay_patches(bench, 0)
    bench.run(backend, egomotion.solve_motion)
    assert_allclose(bench.plan.motion, [*MOTION, 1.25, PATCHES], atol=1e-4)


def test_patches_on_a_moving_object_and_lost_ones_do_not_count(backend, bench):
    rows = lay_patches(bench, 0.02)
    rows[BEFORE_X, :16] += 4
    rows[lucas_kanade.LEVEL, :26] = 100
    rows[[INFO_XX, INFO_XY, INFO_YY, BEFORE_Y], 16:26] = 0
    bench.run(backend, egomotion.solve_motion)
    assert_allclose(bench.plan.motion, [*MOTION, 1.25, PATCHES - 26], atol=1e-3)


def test_a_sure_forecast_outweighs_the_patches(backend, bench):
    lay_patches(bench, 0)
    bench.plan.expected[0], bench.plan.expected[records.SIGMA] = MOTION[0] + 0.002, 1e-6
    bench.run(backend, egomotion.solve_motion)
    assert bench.plan.motion[records.INLIERS] > 0
    assert bench.plan.motion[0] == pytest.approx(MOTION[0] + 0.002, abs=1e-5)


def test_with_too_few_patches_the_forecast_stands(backend, bench):
    lay_patches(bench, 0)[[INFO_XX, INFO_XY, INFO_YY], egomotion.MIN_INLIERS - 1 :] = 0
    bench.plan.expected[:6] = MOTION / 2
    bench.run(backend, egomotion.solve_motion)
    assert_array_equal(bench.plan.motion, np.float32([*MOTION / 2, 1, 0]))
