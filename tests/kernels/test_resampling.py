import numpy as np
from jink.kernels import resampling
from jink.kernels.stereo import change, depth
from numpy.testing import assert_allclose, assert_array_equal
from reference import drawn
from reference import stereo as reference


def scramble(*arrays):
    rng = np.random.default_rng(0)
    for array in arrays:
        array[:] = rng.integers(1, 256, array.shape)


def test_downscale(backend, bench):
    plan, height, width = bench.plan, bench.height, bench.width
    scramble(plan.full_left, plan.full_right)
    plan.full_right[:12] |= 0xF8  # on both sides of saturation
    plan.gains[:] = 64, 141.7, 255
    bench.run(backend, resampling.downscale)
    for eye, grey, gains in (("left", plan.grey, plan.left_gains), ("right", plan.right_grey, plan.gains)):
        full = getattr(plan, f"full_{eye}").reshape(*bench.full_size, 3)
        colour = reference.downscale(full, bench.scale, gains)[:height, :width]
        assert_array_equal(bench.image(eye), colour)
        assert_array_equal(grey[:height], colour[..., 3])
        bands = reference.in_bands(reference.edges(colour[..., 3]))
        margins = (0, 0), (bench.slots, bench.slots)
        assert_array_equal(
            getattr(plan, f"{eye}_edges"), np.pad(bands, margins, constant_values=resampling.MAX_GRADIENT)
        )


def test_build_pyramid(backend, bench):
    grey = bench.plan.grey
    scramble(grey)
    levels = reference.pyramid(grey[: bench.height].copy())
    bench.run(backend, resampling.build_pyramid)
    for number, level in enumerate(levels):
        top = sum(map(len, levels[:number]))
        assert_array_equal(grey[top : top + len(level), : level.shape[1]], level)


def test_keep_frame(backend, bench):
    plan = bench.plan
    scramble(plan.left, plan.grey, plan.counts)
    left, grey, plan.frames[0] = plan.left.copy(), plan.grey.copy(), 41
    bench.run(backend, change.keep_frame)
    assert_array_equal(plan.before, left)
    assert_array_equal(plan.grey_before, grey)
    assert (plan.frames[0], plan.counts.any()) == (42, False)


def test_match_gains(backend, bench):
    plan = bench.plan
    scramble(plan.left, plan.right)
    bench.image("right")[..., 0] //= 4
    disparities = np.random.default_rng(1).integers(-16, 64, bench.cells) / 4
    bench.map("inverse_depth")[:], plan.gains[:] = disparities / bench.px_m, (200, 128, 90)
    wanted = reference.balanced_gains(bench.image("left"), bench.image("right"), disparities, plan.gains)
    bench.run(backend, depth.match_gains)
    assert_allclose(plan.gains, wanted, rtol=1e-5)
    assert plan.gains[0] == 255


def test_unequal_cameras_are_matched_within_a_few_frames(bench):
    pair = drawn.pair(drawn.wall(*bench.full_size, bench.scale), 3 * bench.scale)
    pair[1] = pair[1] * (0.7, 0.9, 1.15) + 0.5
    for _ in range(4):
        bench.show(pair)
    assert_allclose(bench.plan.gains * (0.7, 0.9, 1.15), resampling.UNIT_GAIN, rtol=0.02)
