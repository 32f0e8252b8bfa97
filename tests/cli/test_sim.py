"""`jink sim` and `jink score`, as a user runs them."""

import json

import cv2
import numpy as np
import pytest
from jink.runtime.sim.scenes.scene import SimOptions, make_scene

SMALL = ("--size", "128x96", "--fps", "20")


def test_a_folder_holds_the_scene_exactly(jink, tmp_path):
    status, out, _ = jink("sim", tmp_path, "--kind", "throw", "--seed", 2, "--propellers", *SMALL)
    scene, folder = (
        make_scene("throw", 2, SimOptions(128, 96, 20, 84, propellers=True)),
        tmp_path / "throw-000002",
    )
    assert status == 0 and f"Next: jink replay {folder / 'left'} {folder / 'right'} --calib" in out
    assert list(tmp_path.iterdir()) == [folder]
    assert np.loadtxt(folder / "times.txt") == pytest.approx(scene.times_s)
    assert np.array_equal(cv2.imread(str(folder / "right" / "000007.png")), scene.render(7 / 20).right)
    assert np.array_equal(cv2.imread(str(folder / "mask.png"), 0), np.hstack(list(scene.mask)))
    calibration = cv2.FileStorage(str(folder / "calib.yml"), cv2.FILE_STORAGE_READ)
    assert (calibration.getNode("M2").mat()[0, 0], calibration.getNode("T").mat()[0, 0]) == (84, -0.12)
    truth = json.loads((folder / "truth.json").read_text())
    assert truth["version"] == 1 and truth["objects"][0]["contact_s"] == scene.objects[0].contact_s
    assert truth["frames"][12]["objects"][0]["depth_m"] == scene.truth(0.6)[0].depth_m


def test_videos_are_lossless_and_workers_agree_with_one_process(jink, tmp_path):
    arguments = ("--kind", "miss", "--kind", "wall", "--layout", "side-by-side", "--jobs", 2, "--json")
    records = [json.loads(line) for line in jink("sim", tmp_path, *arguments, *SMALL)[1].splitlines()]
    assert [(record["kind"], record["seed"]) for record in records] == [("miss", 0), ("wall", 1)]
    frame = make_scene("wall", 1, SimOptions(128, 96, 20, 84)).render(0)
    assert np.array_equal(
        cv2.VideoCapture(records[1]["folder"] + "/pair.avi").read()[1], np.hstack(frame[1:])
    )


def test_the_papers_stimuli_are_written_too(jink, tmp_path):
    assert jink("sim", tmp_path, "--kind", "paper-recede", "--object-grey", 1)[0] == 0
    assert cv2.imread(str(tmp_path / "paper-recede-000000/left/000000.png"))[300, 300, 0] == 255


def test_nothing_is_overwritten(jink, tmp_path):
    (tmp_path / "hover-000001").mkdir()
    status, _, error = jink("sim", tmp_path, "--kind", "hover", "--seeds", 2, *SMALL)
    assert status == 2 and "hover-000001 exists" in error and len(list(tmp_path.rglob("*"))) == 1


@pytest.mark.parametrize(
    ("arguments", "named"),
    [
        (("--size", "big"), "--size"),
        (("--size", "9000x9000"), "width"),
        (("--baseline", "nan"), "baseline"),
        (("--backdrop", "absent.jpg"), "absent.jpg"),
        (("--backdrop", __file__), "not an image"),
        (("--noise-variance", "0.1"), "--noise-variance"),
        (("--kind", "paper-grating", "--fps", "10"), "--fps"),
        (("--kind", "paper-grating", "--baseline", "0"), "baseline"),
        (("--kind", "paper-grating", "--object-grey", "7"), "grey"),
        (("--kind", "wall", "--hovering"), "wall"),
    ],
)
def test_bad_options_get_one_line_and_write_nothing(jink, tmp_path, arguments, named):
    status, out, error = jink("sim", tmp_path, *arguments)
    assert (status, out, error.count("\n")) == (2, "", 1) and named in error and not list(tmp_path.iterdir())


def test_score_reports_each_detector_on_held_out_seeds(jink):
    arguments = (
        "score",
        "--kind",
        "throw",
        "--kind",
        "hover",
        "--seeds",
        2,
        "--size",
        "320x240",
        "--jobs",
        1,
    )
    status, out, _ = jink(*arguments, "--fps", 30, "--attitude", "--json")
    records = [json.loads(line) for line in out.splitlines()]
    assert status == 0 and [(record["detector"], record["kind"], record["scenes"]) for record in records] == [
        (detector, *group)
        for detector in ("stereo", "bilgmd")
        for group in (("throw", 1), ("hover", 1), ("all", 2))
    ]
    status, out, _ = jink(*arguments, "--fps", 30, "--detector", "bilgmd")
    assert status == 0 and out.startswith("bilgmd, seeds 100000 to 100001") and "stereo" not in out


def test_score_names_an_unknown_detector(jink):
    status, _, error = jink("score", "--detector", "sterio")
    assert status == 2 and "sterio" in error and "bilgmd" in error


def test_score_quiet_flies_at_least_as_long_as_asked(jink):
    arguments = (
        "score",
        "quiet",
        "--size",
        "128x96",
        "--fps",
        10,
        "--jobs",
        1,
        "--tour",
        2,
        "--first-seed",
        39,
    )
    status, out, _ = jink(*arguments, "--hours", 0.001, "--json")
    records = {record["kind"]: record for record in map(json.loads, out.splitlines())}
    assert status == 0 and records["tour"]["scenes"] == 1 and 0.001 <= records["all"]["hours"] < 0.002
    status, out, _ = jink(*arguments, "--hours", 0.0001)
    assert status == 0 and out.startswith("stereo, seeds 39 to 39") and "at most" in out


@pytest.mark.parametrize("hours", ["0", "nan", "1e9"])
def test_impossible_hours_are_refused(jink, hours):
    status, _, error = jink("score", "quiet", "--hours", hours)
    assert status == 2 and "--hours" in error
