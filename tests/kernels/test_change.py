import numpy as np
import pytest
from jink.kernels import records
from jink.kernels.records import CELL
from jink.kernels.stereo import change, proposals
from numpy.testing import assert_allclose, assert_array_equal
from reference import drawn
from reference import stereo as reference


def show_two_walls(bench):
    """Returns disparities that have nothing to do with them, in quarters of a pixel, some unknown."""
    bench.show(drawn.pair(drawn.wall(*bench.full_size, bench.scale, seed=1), 2))
    bench.show(drawn.pair(drawn.wall(*bench.full_size, bench.scale), 5), until=change.find_stereo_residual)
    rng = np.random.default_rng(2)
    disparities = np.where(rng.random(bench.cells) < 0.4, -bench.px_m, rng.integers(0, 40, bench.cells) / 4)
    bench.map("inverse_depth")[:] = disparities / bench.px_m
    return disparities


@pytest.mark.parametrize(
    ("motion", "tolerance"),
    [
        ((0, 0, 0, 0, 0, 0, 1), 0),
        ((0, 0, 0, 0.125, -0.125, 0, 1.25), 0),
        ((0.004, -0.007, 0.009, 0.03, 0.02, 0.08, 0.8), 3),  # its weights are rounded to 128ths
    ],
    ids=["still", "sideways", "turning"],
)
def test_find_change(backend, bench, motion, tolerance):
    plan = bench.plan
    show_two_walls(bench)
    plan.motion[: records.INLIERS] = motion
    bench.run(backend, change.find_change)
    tiles = plan.change.reshape(bench.cells[0], -1, CELL, 2 * CELL, 4)
    changed = tiles.swapaxes(1, 2).reshape(bench.height, bench.width, 4)
    images = bench.image("left"), bench.image("before")
    wanted = reference.changes(*images, bench.map("inverse_depth"), plan.motion, plan.optics)
    assert 0.3 < np.mean(wanted > 0) < 0.9
    assert_allclose(changed, wanted, atol=tolerance)
    assert_array_equal(bench.map("motion_energy"), reference.cell_sums(changed))
    for y, x in ((0, 0), (13, 22), (30, 47)):
        assert change.change_at(plan.change, x, y) == changed[y, x, :3].sum()


def test_find_stereo_residual_covers_the_view_in_strips(backend, bench):
    disparities, looked = show_two_walls(bench), np.zeros(bench.cells, bool)
    for frame in range(7, 7 + change.STRIPS):
        bench.plan.frames[0] = frame
        bench.run(backend, change.find_stereo_residual)
        wanted = reference.stereo_residuals(bench.image("left"), bench.image("right"), disparities, frame)
        assert_array_equal(bench.map("stereo_residual"), wanted)
        looked |= wanted > 0
    assert looked[:, 2:-2].any(axis=0).all()


def test_list_proposals(backend, bench):
    plan, rng = bench.plan, np.random.default_rng(3)
    for scores in (
        plan.motion_energy,
        plan.stereo_residual,
        plan.confidence,
    ):  # with many ties, and some as high as can be
        scores[:] = rng.choice([0, 10, proposals._MIN_ENERGY, 300, 64 * change._MAX_CHANGE], scores.size)
    disparities = np.where(rng.random(bench.cells) < 0.3, rng.uniform(0, 16, bench.cells), -bench.px_m)
    bench.map("inverse_depth")[:] = disparities / bench.px_m
    bench.map("nearest_slot")[3:6, 4:9] = 0
    bench.run(backend, proposals.list_proposals)
    motion_energy, stereo_residual, confidence, nearest_slot = map(
        bench.map, ("motion_energy", "stereo_residual", "confidence", "nearest_slot")
    )
    for cue, wanted in enumerate(
        reference.listed_proposals(motion_energy, stereo_residual, disparities, confidence, nearest_slot)
    ):
        count, best_first = plan.counts[cue], sorted(wanted, reverse=True)
        listed = [
            divmod(proposal, 1 << proposals._CELL_BITS) for proposal in plan.proposals[cue, :count].tolist()
        ]
        assert wanted
        assert sorted(listed, reverse=True) == best_first
        ranked = [proposals.ranked_proposal(plan.proposals[cue], count, rank, 0) for rank in range(count + 1)]
        assert ranked == [*(cell for _, cell in best_first), -1]
        best = best_first[0][0]
        assert [proposals.ranked_proposal(plan.proposals[cue], count, 0, best + more) for more in (0, 1)] == [
            ranked[0],
            -1,
        ]
