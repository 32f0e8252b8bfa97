import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from jink.models.network.evaluation import accuracy
from jink.models.network.forms import DEFAULT
from jink.models.network.training import augment
from jink.models.network.training.clips import HIT_S, SIZE_PX, X_PX, Y_PX, Clip, harmless_truth
from jink.models.network.training.data.dataset import build_dataset, split_by_scene
from jink.models.network.training.data.footage import labelled_clips
from jink.models.network.training.data.labels import read_labels
from jink.models.network.training.data.traffic import plan_clutter, plan_traffic
from jink.runtime.errors import InputError

CLEAN = "file,kind,onset_frame,contact_frame\na.mp4,collision,5,9\nb c.mp4,harmless,,\n"


@pytest.fixture(scope="module")
def labels_in(tmp_path_factory):
    folder = tmp_path_factory.mktemp("clips")
    for name in ("a.mp4", "b c.mp4"):
        (folder / name).touch()

    def read(text):
        (folder / "labels.csv").write_text(text, "utf-8")
        return read_labels(folder / "labels.csv")

    return read


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        CLEAN.replace(",", ";"),
        CLEAN.replace(",", "\t").replace("harmless", " Benign"),
        "My flights\n\n" + CLEAN.replace("onset_frame", "Onset Frame").replace("5,9", '5.0, "9"') + ",,,\n",
        CLEAN.replace("harmless,,", "harmless"),
    ],
)
def test_a_table_reads_alike_however_it_was_saved(labels_in, text):
    found = [(label.path.name, label.onset_frame, label.contact_frame) for label in labels_in(text)]
    assert found == [("a.mp4", 5, 9), ("b c.mp4", None, None)]


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("file,", "name,", "no header"),
        ("5,9", "9,5", "line 2: a collision needs"),
        ("5,9", "5,", "line 2: a collision needs"),
        ("5,9", '0,"1,000"', "contact_frame: '1,000' could be thousands"),
        ("5,9", "-5,9", "line 2: a collision needs"),
        ("a.mp4", "gone.mp4", "'gone.mp4' is not there"),
        ("5,9", "5,1,000", "more cells"),
        ("harmless,,", "harmless,3,4", "line 3: a harmless clip has"),
        ("harmless", "near miss", "collision or harmless"),
    ],
)
def test_a_doubtful_table_is_refused(labels_in, old, new, cause):
    with pytest.raises(InputError, match=cause):
        labels_in(CLEAN.replace(old, new))


@settings(max_examples=100, derandomize=True, deadline=None, database=None)
@given(st.integers(0, len(CLEAN)), st.text(',;"\n\0.-9e #', max_size=6))
def test_a_damaged_table_gives_sound_labels_or_one_line(labels_in, place, junk):
    try:
        labels = labels_in(CLEAN[:place] + junk + CLEAN[place + 1 :])
    except InputError as error:
        assert "\n" not in str(error)
    else:
        assert all(each.onset_frame is None or 0 <= each.onset_frame <= each.contact_frame for each in labels)


def test_a_clip_is_labelled_from_onset_and_ends_at_contact(table):
    label = read_labels(table)[0]
    (clip,) = labelled_clips(DEFAULT, label, 100)
    assert clip.truth[:, HIT_S] == pytest.approx([np.inf] * 5 + [frames / 30 for frames in range(17, -1, -1)])
    assert len(labelled_clips(DEFAULT, label._replace(fps=60), 100)[0].times_s) == 12
    with pytest.raises(InputError, match="has no frame 24"):
        labelled_clips(DEFAULT, label._replace(contact_frame=24), 100)
    with pytest.raises(InputError, match="too much footage"):
        labelled_clips(DEFAULT, label, 10)


def test_too_many_scenes_are_refused_at_once():
    with pytest.raises(InputError, match="too many for this memory"):
        build_dataset(DEFAULT, 10**9, [], 1, True)


def spot(scene="spot", hit_s=np.inf):
    canvases, truth = np.full((20, 1, 128, 160), 90, np.uint8), harmless_truth(20)
    for index, canvas in enumerate(canvases):
        canvas[0, 46:55, 46 + index : 55 + index] = 250
        truth[index, [HIT_S, X_PX, Y_PX, SIZE_PX]] = hit_s, 50 + index, 50, 9
    return Clip(scene, np.arange(20) / 30, canvases, np.ones((128, 160), np.uint8), 100.0, truth)


def test_no_scene_is_on_both_sides_of_the_split():
    clip = spot()
    clips = [clip._replace(scene=f"quiet-{index % 30}") for index in range(90)] + [
        spot("a", 0.3),
        spot("b", 0.3),
    ]
    taught, held = ({clip.scene for clip in side} for side in split_by_scene(clips, 0))
    assert (len(taught), len(held), taught & held, len(held & {"a", "b"})) == (29, 3, set(), 1)
    with pytest.raises(InputError, match="two scenes with a collision"):
        split_by_scene(clips[:-1], 0)


def test_augmenting_keeps_the_label_on_the_object_and_the_original_whole():
    clip, lengths, places = spot(), set(), set()
    for seed in range(25):
        changed = augment.augmented(clip, np.random.default_rng(seed))
        x, y = np.rint(changed.truth[0, [X_PX, Y_PX]]).astype(int)
        assert abs(int(changed.canvases[0, 0, y, x]) - int(changed.canvases[0, 0, y, 80])) > 10
        lengths.add(len(changed.times_s))
        places.add((x, y))
    assert len(lengths) > 2 and len(places) > 5
    assert np.array_equal(clip.canvases, spot().canvases)


@pytest.mark.parametrize("hits", [False, True])
@pytest.mark.parametrize("plan", [plan_traffic, plan_clutter])
def test_of_large_things_only_the_threat_comes_near(plan, hits):
    for seed in range(20):
        action, things = plan(np.random.default_rng(seed), hits)
        gaps_m = [thing.gaps_m(action.path, np.linspace(0, action.duration_s, 50)) for thing in things]
        assert all(each.min() > 0.6 for each in gaps_m[hits:])
        assert not hits or gaps_m[0][-1] < 0.35 < gaps_m[0][0]


def test_accuracy_weighs_both_classes_alike():
    found = accuracy(
        np.array([0.9, 0.1, 0.9, 0.1, 0.1, 0.1]), np.array([0.2, 0.5, 0.6, np.inf, np.inf, np.inf])
    )
    assert found == (6, 2, 0.5, 0.75, 0.625)
