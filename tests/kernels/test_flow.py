"""Each kernel of the flow and of the one-camera detector, against a reference or a known motion."""

import cv2
import numpy as np
import pytest
from jink.kernels import egomotion, lgmd, lucas_kanade, nms, records
from jink.kernels.flow import clustering, moving_tiles, smoothing
from jink.kernels.mono import background, detection, looming
from jink.kernels.mono.plan import MonoPlan
from jink.kernels.program import CpuRunner, Program
from numpy.testing import assert_allclose, assert_array_equal
from reference import drawn, stereo
from reference import flow as reference

FOCAL_PX, STEP_S = 64, 1 / 30


class Small:
    """A plan for pictures with a few pixels to spare, and odd numbers of blocks."""

    def __init__(self, scale=1, rows=7, columns=9):
        self.scale, size = scale, (8 * rows * scale + 3, 8 * columns * scale + 5)
        optics = np.float32([FOCAL_PX, 4 * columns - 0.5, 4 * rows - 0.5, 0, scale])
        image = np.zeros((size[0], 3 * size[1]), np.uint8)
        self.plan = MonoPlan(image, optics, np.zeros((rows, columns), np.uint8))
        self.texture = drawn.wall(*size, 1.3 * scale)

    def show(self, backend=CpuRunner, *kernels, **motion):
        """Runs a frame: the steps of these kernels on the backend, and the rest on the CPU."""
        plan = self.plan
        plan.image[:] = reference.picture(self.texture, **motion).reshape(plan.image.shape)
        plan.elapsed_s[0] = STEP_S if plan.frames[0] else 0
        for step in (*plan.steps(), plan.last_step()):
            run(backend if step.kernel in kernels else CpuRunner, step)


def run(backend, step):
    backend(Program([step], [], [each for each in step.arguments if isinstance(each, np.ndarray)]))()


def step_of(plan, kernel):
    return [step for step in plan.steps() if step.kernel is kernel][-1]


@pytest.mark.parametrize(("scale", "shift"), [(1, (0.6, -0.3)), (2, (-4.4, 2.7))])
def test_the_flow_follows_a_shift_through_a_change_of_light(backend, scale, shift):
    small = Small(scale)
    small.show()
    kernels = lucas_kanade.stack_rows, lucas_kanade.track_blocks, moving_tiles.keep_frame
    small.show(backend, *kernels, shift=np.multiply(shift, scale), light=1.15)
    plan = small.plan
    assert_array_equal(plan.stacks[1, :56], reference.stacked(plan.grey)[:56])
    assert_array_equal(plan.before, plan.colour)
    errors = np.hypot(*(plan.flow - np.reshape(shift, (2, 1, 1))))[1:-1, 1:-1]
    assert np.median(errors) < 0.1 and errors.max() < 0.4
    assert plan.motion[records.GAIN] == pytest.approx(1.15, rel=0.02)


def test_a_blank_view_has_no_flow_and_keeps_the_forecast(backend):
    small = Small(rows=3, columns=3)
    small.texture[:], small.plan.expected[:3] = 90, (0.01, 0.02, 0.03)
    small.show()
    small.show(backend, lucas_kanade.track_blocks)
    assert not small.plan.flow.any() and not small.plan.regions.any()
    assert_allclose(small.plan.motion, [0.01, 0.02, 0.03, 0, 0, 0, 1, 0])


def test_smoothing_and_the_background_flow_match_their_references(backend):
    rng, plan = np.random.default_rng(0), Small(rows=9, columns=5).plan
    flows, roots = (
        rng.normal(0, 2, (9, 5, 2)),
        rng.normal(0, 2, (9, 5, 2, 2)) * rng.integers(0, 2, (9, 5, 1, 2)),
    )
    information, step = roots @ roots.swapaxes(2, 3), step_of(plan, smoothing.smooth_flow)
    plan.matches[[lucas_kanade.NOW_X, lucas_kanade.NOW_Y]] = flows.reshape(-1, 2).T
    plan.matches[lucas_kanade.INFO_XX : lucas_kanade.INFO_YY + 1] = information.reshape(-1, 4).T[[0, 1, 3]]
    coarser = step.arguments[1]
    coarser[:] = rng.normal(size=coarser.shape)
    run(backend, step)
    assert_allclose(plan.flow, reference.filled(flows, information, coarser), atol=1e-3)
    run(backend, step_of(plan, smoothing.find_background_flow))
    assert_allclose(plan.background_flow, reference.background_flow(plan.flow), atol=1e-4)


def test_rotation_is_told_from_translation_past_things_of_any_depth(backend):
    rng, plan = np.random.default_rng(1), Small().plan
    motion, count = np.array([0.004, -0.01, 0.006, 0.02, -0.01, 0.1]), plan.hidden.size
    at = rng.uniform((0, 0), (72, 56), (count, 2))
    was = np.array([stereo.reproject(*each, rng.random() ** 3 / 2, motion, plan.optics) for each in at])
    was[:8] += 2  # something that moves by itself
    (
        plan.matches[[lucas_kanade.NOW_X, lucas_kanade.NOW_Y]],
        plan.matches[[lucas_kanade.BEFORE_X, lucas_kanade.BEFORE_Y]],
    ) = at.T, was.T
    plan.matches[
        [lucas_kanade.INFO_XX, lucas_kanade.INFO_YY, lucas_kanade.LEVEL, lucas_kanade.LEVEL_BEFORE]
    ] = 400
    for _ in range(2):  # the heading is kept from frame to frame
        run(backend, step_of(plan, egomotion.solve_rotation))
    assert_allclose(plan.motion[:3], motion[:3], atol=0.1 / FOCAL_PX)
    assert_allclose(plan.heading, motion[3:5] / motion[5], atol=0.06)


def test_a_small_fast_disc_is_the_one_region_and_lends_the_field_its_flow(backend):
    small = Small(2)
    small.show(discs=[(60, 62, 9)])
    kernels = (
        moving_tiles.find_motion_energy,
        moving_tiles.list_movers,
        moving_tiles.match_movers,
        clustering.compose_flow_field,
    )
    small.show(backend, *kernels, shift=(2, 0), discs=[(72, 52, 9)])
    first, second = small.plan.regions[:2]
    assert (first[:2] <= (63, 43)).all() and (first[2:4] >= (81, 61)).all()
    assert (first[:2] > (52, 39)).all() and (first[2:4] < (86, 72)).all()
    assert not second.any()
    assert_allclose(small.plan.field[:, 3, 4], (12, -10), atol=4)
    assert_allclose(small.plan.field[:, 5, 1], (2, 0), atol=0.4)


@pytest.mark.parametrize("count", [0, 1, 37])
def test_clusters_are_the_papers_in_any_order(backend, count):
    rng, plan = np.random.default_rng(count), Small(rows=20, columns=25).plan
    corners, flows = rng.integers(20, 130, (2, count)), rng.integers(-12, 13, (2, count))
    weights = rng.integers(1, 500, count) * (np.arange(count) % 7 != 3)
    plan.count[0] = count
    plan.movers[:, :count] = np.vstack([rng.permutation(count), corners, corners + 4, flows, weights])
    run(backend, step_of(plan, clustering.cluster_flows))
    moving = np.flatnonzero(weights)
    ends = np.stack([corners + 2.0, corners + 2.0 - flows]).transpose(2, 0, 1)[moving]
    groups = [moving[sorted(group)] for group in reference.clustered(ends, clustering.NEAR_PX)]
    groups = sorted(groups, key=lambda group: -weights[group].sum())[: clustering.MAX_REGIONS]
    assert not plan.regions[len(groups) :].any()
    for group, region in zip(groups, plan.regions):
        assert region[clustering.REGION_FLOWS] == len(group)
        assert_allclose(region[4:6], reference.shared_flow(flows[:, group].T, weights[group]), atol=1e-2)
        assert (region[:2] >= corners[:, group].min(axis=1) - 1).all()
        assert (region[2:4] <= corners[:, group].max(axis=1) + 5).all()


def test_the_most_divergent_place_starts_a_loom_and_then_cools_down(backend):
    plan = Small().plan
    plan.flow[:], plan.elapsed_s[0] = np.random.default_rng(2).normal(0, 0.4, plan.flow.shape), STEP_S
    plan.matches[lucas_kanade.INFO_XX] = 5
    run(backend, step_of(plan, looming.derotate_flow))
    assert_allclose(plan.derotated[:2], plan.flow, atol=1e-4)
    run(backend, step_of(plan, looming.find_divergence))
    first = reference.divergence(plan.derotated, 1, STEP_S).argmax()
    assert (plan.starts[0], plan.starts[3]) == (first, -1)  # the largest patch does not fit
    run(backend, step_of(plan, looming.find_divergence))
    assert plan.starts[0] != first


def test_a_loom_measures_the_time_to_contact_and_the_focus(backend):
    small, focus = Small(), (33, 29)
    small.plan.expected[records.SIGMA : records.SIGMA + 3] = 1e-5  # so small a wall could hide a turn
    for frame in range(7):
        kernels = (looming.start_looms,) if frame == 1 else (looming.track_looms,) * (frame == 6)
        small.show(backend, *kernels, zoom=1 / (1 - frame * STEP_S), focus=focus)
    found = small.plan.looms[small.plan.looms[:, records.GROWTH] > 1.15]
    assert len(found)
    assert np.median(1 / found[:, records.INVERSE_TTC]) == pytest.approx(1 - 6 * STEP_S, rel=0.05)
    assert np.hypot(*(found[:, [records.FOCUS_X, records.FOCUS_Y]] - focus).T).max() < 2


def test_a_blob_is_of_the_whole_disc_and_not_of_reproject(backend):
    small = Small(rows=5, columns=7)
    small.show()
    small.show(shift=(0.5, 0), discs=[(25, 22, 3.6)])
    kernels = detection.list_motion_peaks, detection.detect_blobs, nms.suppress_non_maxima
    small.show(
        backend,
        *kernels,
        background.warp_background,
        background.update_background,
        shift=(1, 0),
        discs=[(27.3, 19.4, 4)],
    )
    (found,) = small.plan.blobs[small.plan.blobs[:, records.AREA] > 0]
    assert_allclose(found[[records.X, records.Y]], (27.3, 19.4), atol=0.3)
    assert found[records.DISPARITY] == pytest.approx(4, rel=0.08)
    empty = cv2.cvtColor(reference.picture(small.texture, shift=(1, 0)), cv2.COLOR_BGR2BGRA)[:40, :56]
    background_before = small.plan.background_before.reshape(40, 56, 4)
    assert np.abs(background_before[..., :3] - empty[..., :3].astype(int)).max() < 20


def test_the_mono_lgmd_sums_the_left_g_layer(backend):
    image = np.zeros((9, 3 * 13), np.uint8)
    layers = lgmd.MonoLgmdLayers(image, None)
    runner = backend(Program(layers.steps, [image, layers.frame_index], [layers.g, layers.match]))
    runner(image, layers.frame_index)
    runner(np.pad(np.full((4, 12), 200, np.uint8), ((2, 3), (9, 18))), layers.frame_index + 1)
    assert layers.match[0] == layers.g[0].sum() > 0
