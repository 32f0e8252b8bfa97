import os

import cv2
import numpy as np
import pytest
from jink.benchmarks.uav_peers import opencv_features
from jink.kernels.program import KernelLaunch, Program
from jink.kernels.uav import forest
from jink.kernels.uav.paper import PaperPlan
from jink.kernels.uav.plan import SpotterPlan
from jink.models.uav.forest import Forest, as_arrays, fit, join_trees
from reference import uav as reference

SIZES = [(51, 70)] if os.environ.get("NUMBA_ENABLE_CUDASIM") == "1" else [(51, 70), (133, 211)]
ACCEPTS_ALL = Forest(np.uint32([0]), np.uint8([0]), np.float32([1]), np.uint32([0]))


def texture(height, width, blur_px=2.0):
    speckle = np.random.default_rng(0).normal(128, 100 * blur_px, (height, width, 3))
    return np.clip(cv2.GaussianBlur(speckle, (0, 0), blur_px), 0, 255).astype(np.uint8)


def flat(image):
    return np.ascontiguousarray(image).reshape(len(image), -1)


def runner(backend, plan, steps):
    outputs = [plan.small, *plan.levels, *plan.saliency, plan.shifts, plan.statistics, plan.counts]
    outputs += [plan.proposals, plan.features, *[plan.drones] * (len(steps) > len(plan.feature_steps()))]
    return backend(Program(steps, (plan.image, plan.slots), outputs))


@pytest.mark.parametrize("size", SIZES)
def test_the_default_features_match_the_reference(backend, size):
    height, width = size
    wide = texture(height + 20, width + 20)
    old, recent, now = (wide[y : y + height, x : x + width].copy() for x, y in ((6, 12), (12, 8), (10, 10)))
    now[20:27, 30:39], now[22:25, 33:36] = 0, 255
    plan = SpotterPlan(flat(np.zeros_like(now)))
    run = runner(backend, plan, plan.feature_steps())
    for image, slots in ((old, (-1, -1, 4)), (recent, (-1, -1, 1)), (now, (1, 4, 2))):
        run(flat(image), np.int32(slots))

    assert plan.shifts[:, :2].tolist() == [[-1, 1], [2, -1]]
    grey, cells = reference.appearance(now)
    earlier = [reference.appearance(each)[0] for each in (recent, old)]
    cells = np.concatenate([cells, reference.motion(grey, earlier, plan.shifts)])
    assert np.array_equal(plan.small[0], grey)
    expected = {}
    for level, (planes, saliency) in enumerate(zip(plan.levels, plan.saliency)):
        assert np.array_equal(planes, cells)
        assert saliency == pytest.approx(reference.saliency(cells, 8 + 0.005 * plan.statistics[1]), rel=1e-4)
        for y, x in reference.peaks(saliency):
            side_px = 4 << level
            found = reference.features(cells, y, x, plan.statistics)
            expected[(x + 0.5) * side_px, (y + 0.5) * side_px, side_px] = [*found, saliency[y, x], side_px, 2]
        coarsest, cells = cells, reference.halved(cells)
    darkest = -coarsest[4].max()
    statistics = [darkest, coarsest[5].max() - darkest, coarsest[6].mean(), coarsest[8].mean()]
    assert plan.statistics == pytest.approx(statistics, rel=1e-4)
    assert plan.counts[0] == len(expected) > 0
    for proposal, features in zip(plan.proposals[: len(expected)], plan.features):
        assert features == pytest.approx(expected[tuple(proposal[:3].tolist())], rel=1e-3, abs=1e-4)


@pytest.mark.parametrize(
    ("radius_px", "colour"), [(4, (30, 30, 30)), (7, (60, 220, 220))], ids=["dark", "as-bright"]
)
def test_localisation_finds_the_position_and_size_of_a_disc(backend, radius_px, colour):
    image = np.full((51, 70, 3), 180, np.uint8)
    cv2.circle(image, (37, 22), radius_px, colour, -1, cv2.LINE_AA)
    plan = SpotterPlan(flat(image))
    runner(backend, plan, plan.feature_steps() + plan.classifier_steps(ACCEPTS_ALL))(plan.image, plan.slots)
    x, y, half_width, half_height, score = max(
        plan.drones[: plan.counts[1]].tolist(), key=lambda row: row[2] * row[3]
    )
    assert (x, y, score) == pytest.approx((37.5, 22.5, 1), abs=0.3)
    # The edges lie on a ring, whose standard deviation is its radius over the root of two.
    assert (half_width, half_height) == pytest.approx([2 * (radius_px + 0.5) / 2**0.5] * 2, rel=0.15)


@pytest.mark.parametrize("size", SIZES)
def test_the_papers_features_match_opencv_with_an_fft(backend, size):
    image = np.full((*size, 3), 128, np.uint8)
    image[12:-14, 12:-14] = texture(size[0] - 26, size[1] - 26, 3.0)  # the FFT wraps round at the borders
    plan = PaperPlan(flat(image))
    backend(Program(plan.feature_steps(), (), (plan.features,)))()
    expected, features = opencv_features(image), plan.features.T
    assert features[:, :12] == pytest.approx(expected[:, :12], abs=0.4)
    assert np.corrcoef(features[:, 15], expected[:, 15])[0, 1] > 0.97
    assert np.abs(features - expected)[:, 12:].mean() < 0.2 * expected[:, 15].mean()


@pytest.mark.parametrize("options", [{"max_depth": 6}, {"max_leaf_nodes": 12, "drone_weight": 2}])
def test_the_forest_votes_as_scikit_learn_does(backend, options):
    rng = np.random.default_rng(0)
    features = rng.normal(size=(301, 5)).astype(np.float32)
    classifier = fit(features, features[:, 0] * features[:, 1] > rng.random(301), trees=7, **options)
    trees = join_trees(as_arrays(classifier).trees())
    features[:20] = rng.choice(trees.value[trees.right > 0], (20, 5))  # on the thresholds themselves
    expected = classifier.predict_proba(features)[:, 1]
    for reject_below in (0, 0.1):
        scores = np.full(301, -1, np.float32)
        arguments = (features, np.int32([299]), *trees, np.float32(reject_below), scores)
        backend(Program([KernelLaunch(forest.vote, arguments, 3, forest.BATCH)], (), (scores,)))()
        dropped = (scores == 0) & (expected < 0.5) & (reject_below > 0)
        assert scores[:299] == pytest.approx(np.where(dropped, 0, expected)[:299], abs=1e-6)
        assert scores[299:].tolist() == [-1, -1]
        maps, mapped = features[:299].T.copy(), np.ones(299, np.float32)
        arguments = (maps, *trees, np.float32(reject_below), np.zeros((2, forest.BATCH), np.int32), mapped)
        backend(Program([KernelLaunch(forest.vote_on_maps, arguments, 2)], (), (mapped,)))()
        assert mapped == pytest.approx(scores[:299], abs=1e-6)
