import json

import cv2
import pytest
from jink.benchmarks import uav as benchmark
from jink.benchmarks.uav import is_hit, painted_clip
from jink.models.uav.training import train as training
from jink.runtime.apps.uav.clips import read_boxes
from jink.runtime.apps.uav.tracks import BOX_COLOUR, Drone


@pytest.fixture(scope="module")
def clip(tmp_path_factory):
    folder, rows = tmp_path_factory.mktemp("clip"), ["frame,x,y,w,h"]
    for number, (_, picture, boxes) in enumerate(painted_clip(200_003, 9, 3, (320, 240))):
        cv2.imwrite(str(folder / f"{10 * number:04d}.png"), picture)
        rows.append(",".join(map(str, (10 * number, *boxes[0]))))
    (folder / "boxes.csv").write_text("\n".join(rows))
    return folder


@pytest.fixture(autouse=True)
def short_lessons(monkeypatch):
    monkeypatch.setattr(training, "SAMPLES", 20)


def lines(result):
    status, out, err = result
    assert (status, err) == (0, "")
    return [json.loads(line) for line in out.splitlines()]


@pytest.mark.parametrize(("method", "unseen"), [("jink", 6), ("paper", 3)])
def test_train_and_find(jink, clip, tmp_path, method, unseen):
    model = tmp_path / "scene"
    [report] = lines(
        jink("uav", "train", clip, "--frames", "0, 30,60", "--method", method, "-o", model, "--json")
    )
    assert (report["frames"], report["method"]) == (3, method)
    found, boxes = (
        lines(jink("uav", "find", clip, "--model", model, "--json")),
        read_boxes(clip / "boxes.csv"),
    )
    assert [line["frame"] for line in found] == list(range(0, 90, 10))
    hits = {
        line["frame"]
        for line in found
        for box in line["boxes"][:1]
        if is_hit(Drone(*box), boxes[line["frame"]])
    }
    assert hits >= {0, 30, 60}
    assert len(hits - {0, 30, 60}) >= unseen


def test_a_video_has_the_boxes_and_the_clips_own_pace(jink, clip, tmp_path):
    video = tmp_path / "boxes.mkv"
    status, out, _ = jink("uav", "find", clip, "-o", video)
    assert status == 0
    assert "frames: 9, with a drone: 9" in out
    capture = cv2.VideoCapture(str(video))
    assert capture.get(cv2.CAP_PROP_FPS) == pytest.approx(3)
    x, y, width, height, _ = lines(jink("uav", "find", clip / "0000.png", "--json"))[0]["boxes"][0]
    assert tuple(capture.read()[1][int(y + height) + 3, int(x + width / 2)]) == BOX_COLOUR
    assert [line["frame"] for line in lines(jink("uav", "find", video, "--json"))] == list(range(9))


def test_photographs_may_be_large_and_of_mixed_sizes(jink, clip, tmp_path):
    picture = cv2.imread(str(clip / "0000.png"))
    cv2.imwrite(str(tmp_path / "a.png"), picture)
    cv2.imwrite(str(tmp_path / "b.png"), cv2.copyMakeBorder(picture, 0, 0, 4160, 0, cv2.BORDER_REPLICATE))
    first, second = (line["boxes"][0] for line in lines(jink("uav", "find", tmp_path, "--json")))
    assert second[:2] == pytest.approx([first[0] + 4160, first[1]], abs=1)
    status, _, err = jink("uav", "find", tmp_path, "-o", tmp_path / "boxes.mp4")
    assert status == 2 and "frame 1: the size changes" in err


def test_only_a_model_is_ever_replaced(jink, clip, tmp_path):
    model, notes = tmp_path / "scene.npz", tmp_path / "notes.mp4"
    notes.write_text("mine")
    train = ("uav", "train", clip, "--method", "paper", "--frames", "0", "-o")
    assert [jink(*train, each)[0] for each in (model, model, notes, clip / "boxes.csv")] == [0, 0, 2, 2]
    assert jink("uav", "find", clip, "-o", notes)[0] == 2
    assert notes.read_text() == "mine"


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ("train CLIP --frames 0,5 -o OUT", "no frame 5"),
        ("train CLIP --frames 0-5 -o OUT", "write it as 0,100,200"),
        ("train CLIP/0000.png -o OUT", "not a folder"),
        ("find CLIP --model CLIP/boxes.csv", "not a UAV model"),
        ("find CLIP --fps nan", "--fps"),
        ("find OUT", "no such file"),
    ],
)
def test_bad_input_gets_one_line(jink, clip, tmp_path, words, cause):
    words = [each.replace("CLIP", str(clip)).replace("OUT", str(tmp_path / "out")) for each in words.split()]
    status, out, err = jink("uav", *words)
    assert (status, out, err.count("\n")) == (2, "", 1)
    assert cause in err
    assert not list(tmp_path.iterdir())


def test_score_sets_it_beside_the_peers(jink, clip):
    found = lines(jink("score", "uav", clip, "--transmission", "0.4", "--json"))
    hits = {line["spotter"]: line["hits"] for line in found if line["clip"] == "all" and line["frames"] == 6}
    assert set(hits) == {"jink", "general", "paper", "spectral-residual", "histogram-contrast"}
    assert hits["jink"] == hits["general"] == 6


def test_score_flies_the_reflex_with_the_spotter_and_without(jink, monkeypatch):
    monkeypatch.delitem(benchmark._BACKDROPS, "clutter")
    found = lines(jink("score", "uav", "--in-loop", 1, "--first-seed", 5011, "--fps", 15, "--json"))
    assert [(line["cameras"], line["uav"]) for line in found] == [
        (2, False),
        (2, True),
        (1, False),
        (1, True),
    ]
    assert (found[1]["in_time"], found[1]["scenes"], found[1]["false_alarm_scenes"]) == (1, 2, 0)


def test_bench_times_each_on_every_frame(jink, monkeypatch):
    monkeypatch.setattr(benchmark, "_PAINTED_CLIPS", 1)
    monkeypatch.setattr(benchmark, "_PAINTED_FRAMES", 4)
    found = {line["name"]: line for line in lines(jink("bench", "uav", "--size", "160x120", "--json"))}
    assert {"jink", "paper", "opencv+sklearn"} <= set(found)
    assert all(line["frames"] == 4 and line["p50_ms"] > 0 for line in found.values())
