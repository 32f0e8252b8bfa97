import copy

import numpy as np
import pytest
from jink.kernels import records
from jink.kernels.program import CpuRunner
from jink.kernels.records import DISPARITY, HALF_HEIGHT, HALF_WIDTH, MAX_PREDICTIONS, X, Y
from jink.kernels.stereo.detection import detect_objects
from numpy.testing import assert_allclose
from reference import drawn


def show(bench, *frames):
    """Each frame is a list of discs, in search pixels. Returns the last one's, at full size."""
    wall = drawn.wall(*bench.full_size, bench.scale)
    for number, frame in enumerate(frames, 1):
        discs = [drawn.Disc(*np.multiply(disc, bench.scale)) for disc in frame]
        bench.show(
            drawn.pair(wall, 2.2 * bench.scale, discs), detect_objects if number == len(frames) else None
        )
    return discs


def detect(backend, bench):
    """The detections, which must be the CPU's."""
    bench.run(CpuRunner, detect_objects)
    on_cpu = bench.plan.detections.copy()
    bench.plan.detections[:] = 7
    bench.run(backend, detect_objects)
    assert_allclose(bench.plan.detections, on_cpu, rtol=0.03, atol=0.05)
    return bench.plan.detections


def assert_measured(detections, disc, scale):
    near = detections[np.hypot(detections[:, X] - disc.x, detections[:, Y] - disc.y) < disc.radius]
    assert len(near)
    best = near[near[:, records.AREA].argmax()]
    assert_allclose(best[[X, Y]], disc[:2], atol=min(2 * best[records.POSITION_SIGMA], scale))
    assert_allclose(best[[HALF_WIDTH, HALF_HEIGHT]], disc.radius, atol=scale)
    assert best[records.AREA] == pytest.approx(np.pi * disc.radius**2, abs=np.pi * disc.radius * scale)
    assert_allclose(best[records.BLUE : records.RED + 1], disc.colour, atol=25)
    assert abs(best[DISPARITY] - disc.disparity) < min(0.2, 3 * best[records.DISPARITY_SIGMA])


@pytest.mark.parametrize(("radius", "disparity"), [(3.2, 6.37), (6.5, 10.81)])
def test_a_moving_disc_is_measured_to_a_fraction_of_a_pixel(backend, bench, radius, disparity):
    (disc,) = show(bench, [(38.3, 22.1, radius, disparity)], [(40.6, 24.4, radius, disparity)])
    assert_measured(detect(backend, bench), disc, bench.scale)


def test_two_discs_are_told_apart(backend, bench):
    discs = show(
        bench, [(24, 13, 3.5, 5.3), (46, 35, 4, 9.6)], [(26.2, 15.1, 3.5, 5.3), (47.7, 32.3, 4, 9.6)]
    )
    detections = detect(backend, bench)
    for disc in discs:
        assert_measured(detections, disc, bench.scale)


def test_a_disc_that_does_not_move_is_found_by_its_depth(backend, bench):
    (disc,) = show(bench, *[[(36.4, 23.7, 4.5, 8.45)]] * 2)
    assert_measured(detect(backend, bench), disc, bench.scale)


def test_a_predicted_roi_is_searched_without_a_proposal(backend, bench):
    plan, (x, y, radius, disparity) = bench.plan, (36.4, 23.7, 4.5, 8.45)
    (disc,) = show(bench, *[[(x, y, radius, disparity)]] * 2)
    off = x + 1 - plan.optics[records.CENTRE_X], y - 1 - plan.optics[records.CENTRE_Y]
    plan.expected[-records.PREDICTION_FIELDS :] = (
        np.array([*off, bench.FOCAL_PX, radius]) * bench.BASELINE_M / disparity
    )
    plan.counts[:] = 0
    detections = detect(backend, bench)
    assert np.flatnonzero(detections[:, DISPARITY]).tolist() == [MAX_PREDICTIONS - 1]
    assert_measured(detections, disc, bench.scale)


def test_a_bare_wall_gives_nothing_whatever_is_predicted(backend, bench):
    show(bench, [], [])
    bench.plan.expected[-records.PREDICTION_FIELDS :] = 0, 0, 1, 0.06
    assert not detect(backend, bench).any()


@pytest.mark.parametrize("bench", [(2, 48, 64, 18)], indirect=True)
def test_the_whole_plan_agrees_with_the_cpu(backend, bench):
    plan, scale = bench.plan, bench.scale
    wall = drawn.wall(*bench.full_size, scale)
    first, disc = (drawn.Disc(*np.multiply((x, 22.1, 4, 9.4), scale)) for x in (37.2, 40.3))
    bench.show(drawn.pair(wall, 2.2 * scale, [first]))
    pair = drawn.pair(wall, 2.2 * scale, [disc], shift=(0.7 * scale, -0.4 * scale))
    bench.show(pair, until=plan.steps()[0].kernel)
    on_cpu = copy.deepcopy(bench)
    on_cpu.show(pair)
    bench.run(backend, *(step.kernel for step in plan.steps()))
    assert plan.motion[records.INLIERS] > 40
    assert_allclose(plan.motion[: records.INLIERS], on_cpu.plan.motion[: records.INLIERS], atol=2e-3)
    assert_allclose(plan.inverse_depth, on_cpu.plan.inverse_depth, atol=1e-5)
    assert_measured(plan.detections, disc, scale)
