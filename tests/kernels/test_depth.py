import numpy as np
import pytest
from jink.kernels.stereo import depth
from numpy.testing import assert_allclose, assert_array_equal
from reference import drawn
from reference import stereo as reference


def assert_follows_the_reference(backend, bench):
    plan, across, scale = bench.plan, bench.cells[1], bench.scale
    disc = drawn.Disc(40 * scale, 20 * scale, 9 * scale, 11.3 * scale)
    pair = drawn.pair(drawn.wall(*bench.full_size, scale), 5.4 * scale, [disc])
    pair[:, -14 * scale :] = 90  # nothing to match
    bench.show(pair, until=depth.build_cost_volume)
    bench.run(backend, depth.build_cost_volume, depth.select_disparities)

    costs = reference.costs(bench.image("left")[..., 3], bench.image("right")[..., 3], bench.slots)
    assert_array_equal(plan.costs, np.pad(costs, ((0, 0), (across + 1, across + 1))))
    disparities, slots, confidence = reference.depths(costs, across)
    known, sure = (confidence > 0) & (slots <= plan.nearest_slot), np.abs(confidence - 0.5) > 1
    assert 0.3 < known.mean() < 0.9
    assert_allclose(plan.confidence, confidence * known, atol=1)  # a mean, in float32
    assert_allclose(plan.inverse_depth[sure], np.where(known, disparities / bench.px_m, -1)[sure], atol=1e-5)


def test_costs_and_depths(backend, bench):
    assert_follows_the_reference(backend, bench)


def test_costs_and_depths_across_chunks(backend, long_bench):
    assert long_bench.plan.cells > depth.CHUNK
    assert_follows_the_reference(backend, long_bench)


@pytest.mark.parametrize("disparity", [0, 2.25, 7.5, 13.8])
def test_a_wall_is_found_at_its_depth(bench, disparity):
    bench.show(drawn.pair(drawn.wall(*bench.full_size, bench.scale), disparity * bench.scale))
    assert_allclose(bench.map("inverse_depth")[1:-1, 5:-1] * bench.px_m, disparity, atol=0.3)


def test_stripes_are_put_at_their_farthest_match(bench):
    x = np.arange(bench.full_size[1]) / bench.scale + np.array([[0], [2]])
    rows = 128 + 20 * np.sin(2 * np.pi * x / 6)
    bench.show(np.broadcast_to(np.uint8(rows)[:, None, :, None], (2, *bench.full_size, 3)))
    assert_allclose(bench.map("inverse_depth")[1:-1, 5:-2] * bench.px_m, 2, atol=0.3)
