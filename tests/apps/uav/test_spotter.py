import cv2
import numpy as np
import pytest
from jink.benchmarks.uav import is_hit, painted_clip, pooled, score_clip
from jink.models.uav.forest import fit
from jink.models.uav.training.compositing import add_haze
from jink.models.uav.training.train import fit_general, labelled_features, synthetic_samples
from jink.runtime.apps.uav.clips import AnnotatedClip
from jink.runtime.apps.uav.spotter import FrameHistory, Spotter, salient_regions
from jink.runtime.apps.uav.tracks import Drone, DroneTracker, non_maximum_suppression
from jink.runtime.errors import InputError


def spot(frames, transmission=1.0):
    frames = list(frames)
    spotter = Spotter(*frames[0].picture.shape[1::-1])
    return [
        (spotter.find(add_haze(picture, transmission), time_s), boxes) for time_s, picture, boxes in frames
    ]


@pytest.mark.parametrize(("fps", "transmission"), [(30, 1), (3, 1), (3, 0.35)])
def test_several_drones_are_each_found_once(fps, transmission):
    found = spot(painted_clip(200_003, 10, fps, (641, 451), drones=3), transmission)[2:]
    hits = [sum(is_hit(drone, [box]) for drone in drones) for drones, boxes in found for box in boxes]
    assert hits.count(1) >= 0.85 * len(hits)
    assert sum(len(drones) for drones, _ in found) - sum(hits) <= 2


def test_empty_skies_hold_none():
    clips = [painted_clip(seed, 3, 3, drones=0) for seed in range(200_000, 200_005)]
    skies = [[frame._replace(picture=frame.picture[:96]) for frame in clip] for clip in clips]
    assert not any(drones for sky in skies for drones, _ in spot(sky))


@pytest.mark.parametrize("level", [0, 128, 255])
def test_a_blank_picture_of_the_least_size_holds_none(level):
    spotter = Spotter(64, 48)
    assert not any(spotter.find(np.full((48, 64, 3), level, np.uint8), time_s) for time_s in (0, 1, 1, 0.5))
    with pytest.raises(InputError, match=r"\(48, 64, 3\)"):
        spotter.find(np.zeros((48, 65, 3), np.uint8), 2)


def test_motion_shows_a_drone_among_clutter_while_the_camera_pans():
    rng = np.random.default_rng(1)
    wood = cv2.GaussianBlur(rng.integers(0, 200, (260, 420, 1), np.uint8), (0, 0), 1.2)
    moving, still = (Spotter(320, 240) for _ in range(2))
    for step in range(4):
        picture = np.dstack([wood[10 - step : 250 - step, 14 * step : 320 + 14 * step]] * 3)
        picture[120:126, 60 + 40 * step : 76 + 40 * step] = 60
        drones = moving.find(picture, step / 3)
    assert [is_hit(drone, [(178, 117, 20, 12)]) for drone in drones] == [True]
    assert not still.find(picture, 0)


@pytest.mark.parametrize("transmission", [1, 0.3])
def test_the_general_model_finds_real_drones(data, transmission):
    clips = [AnnotatedClip(folder) for folder in sorted((data / "uav").glob("drone*"))]
    tallies = [
        score_clip(["general"], transmission, [c.annotated(0)], map(c.annotated, c.files)) for c in clips
    ]
    figures = pooled([tally["general"] for tally in tallies]).figures()
    assert figures["hit_rate"] > 0.93
    assert figures["strays_per_frame"] < 0.1


def test_the_general_training_is_repeatable():
    first, second = (fit_general(*labelled_features(synthetic_samples(1))) for _ in range(2))
    assert len(first.right) > 3 * len(first.roots)
    assert all(map(np.array_equal, first, second))


def test_every_tree_learns_a_rare_drone_whatever_the_version_of_scikit_learn():
    features = np.random.default_rng(0).normal(size=(500, 4)).astype(np.float32)
    classifier = fit(features, np.arange(500) < 3, trees=10)
    assert classifier.predict_proba(features[:3])[:, 1].min() == 1


def test_the_paper_keeps_regions_above_three_quarters_and_ranks_them_by_their_sums():
    saliency = np.zeros((6, 9), np.float32)
    saliency[0, 0], saliency[2, 3:5], saliency[4, :] = 1, 0.8, 0.7
    assert np.allclose(salient_regions(saliency, 8, 0.5), [(24, 16, 16, 8, 1), (0, 0, 8, 8, 1 / 1.6)])
    assert not salient_regions(0.4 * saliency, 8, 0.5)


@pytest.mark.parametrize("fps", [3, 30, 240])
def test_earlier_frames_are_chosen_by_their_age(fps):
    history, stored_s = FrameHistory(), {}
    for time_s in np.arange(4 * fps) / fps:
        recent, old, now = history.advance(time_s).tolist()
        assert now not in (recent, old)
        assert (recent < 0) == (old < 0) == (time_s == 0)
        if time_s > 2:
            assert 0.19 <= time_s - stored_s[recent] < 0.45
            assert 1.2 <= time_s - stored_s[old] < 1.6
        stored_s[now] = time_s
    assert history.advance(100)[:2].tolist() == history.advance(5)[:2].tolist() == [-1, -1]


@pytest.mark.parametrize("fps", [3, 30])
def test_a_track_carries_a_drone_that_grows_faint_but_does_not_boost_a_faint_fixture(fps):
    tracks = DroneTracker()
    for frame in range(2 * fps):
        time_s = frame / fps
        drone, fixture = (
            Drone(100 + 60 * time_s, 100, 20, 10, 0.95 if time_s < 1.5 else 0.25),
            Drone(400, 300, 20, 10, 0.35),
        )
        first, second = tracks.update(time_s, [fixture, drone])
    assert first.y == 100
    assert first.score > 0.5
    assert second.score == pytest.approx(0.35)


def test_non_maximum_suppression_merges_a_drone_and_its_rotor():
    rotor, whole, other = Drone(10, 10, 8, 4, 0.9), Drone(8, 8, 40, 16, 0.85), Drone(70, 8, 10, 5, 0.5)
    assert non_maximum_suppression([other, whole, rotor]) == [whole._replace(score=0.9), other]
