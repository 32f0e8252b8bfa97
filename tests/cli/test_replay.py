"""`jink replay` on what `jink sim` writes."""

import json
import re
import shlex
import subprocess
import sys

import cv2
import numpy as np
import pytest
from jink.kernels.cuda import gpu
from jink.runtime.cli.main import main

FIELDS = ["frame", "t", "alarm", "box", "depth_m", "ttc_s", "escape", "latency_ms"]
SCENE = ("--kind", "throw", "--seed", 50000, "--size", "320x240", "--baseline", 0.24, "--fps", 40)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    root = tmp_path_factory.mktemp("scenes")
    with pytest.raises(SystemExit, match="0"):
        main(["sim", str(root), *map(str, SCENE), "--jobs", "1"])
    return next(root.iterdir())


@pytest.fixture
def replay(folder):
    return "replay", folder / "left", folder / "right", "--calib", folder / "calib.yml"


def decisions(out):
    return [{**json.loads(line), "latency_ms": None} for line in out.splitlines()]


def assert_refused(result, *words):
    status, out, err = result
    assert (status, len(err.splitlines())) == (2, 1), err
    assert all(word in err for word in words), err
    assert "ALARM" not in out and "{" not in out


def test_standard_output_is_one_true_json_line_for_each_frame(replay, folder):
    command = [sys.executable, "-m", "jink.runtime.cli", *map(str, replay), "--json"]
    run = subprocess.run(command, capture_output=True, text=True, check=True)
    assert re.fullmatch(r"detector stereo on (cpu|cuda) \(.+\)\n", run.stderr)
    lines = [json.loads(line, parse_constant=pytest.fail) for line in run.stdout.splitlines()]
    truth = json.loads((folder / "truth.json").read_text())
    assert len(lines) == len(truth["frames"])
    for line, true in zip(lines, truth["frames"]):
        assert list(line) == FIELDS
        assert (line["frame"], line["t"]) == (true["frame"], pytest.approx(true["t"], abs=1e-5))
        assert line["alarm"] is (line["escape"] is not None)
        assert line["latency_ms"] > 0
    assert [lines[0][field] for field in FIELDS[2:7]] == [False, None, None, None, None]

    first = next(line for line in lines if line["alarm"])
    (ball,), (true,) = truth["objects"], truth["frames"][first["frame"]]["objects"]
    assert ball["launch_s"] < first["t"] < ball["contact_s"] - 0.4
    assert first["depth_m"] == pytest.approx(true["depth_m"], rel=0.1)
    assert first["ttc_s"] == pytest.approx(true["ttc_s"], rel=0.3)
    assert np.linalg.norm(first["escape"]) == pytest.approx(1, abs=1e-5)
    assert all(isinstance(part, int) for part in first["box"])
    assert first["box"] == pytest.approx(true["box"], abs=0.5 * true["box"][2])


@pytest.mark.parametrize("layout", ["videos", "side-by-side"])
def test_videos_decide_as_their_images_do(jink, replay, tmp_path, layout):
    written = json.loads(jink("sim", tmp_path, *SCENE, "--layout", layout, "--jobs", 1, "--json")[1])
    status, out, _ = jink(*shlex.split(written["replay"])[1:], "--json")
    assert status == 0
    assert decisions(out) == decisions(jink(*replay, "--json")[1])


def test_a_person_is_told_of_each_alarm_and_the_totals(jink, replay):
    lines = decisions(jink(*replay, "--json")[1])
    first = next(line for line in lines if line["alarm"])
    status, out, _ = jink(*replay, "--backend", "cpu")
    assert status == 0
    assert "detector stereo on cpu\n" in out
    assert re.search(rf"frame {first['frame']}: ALARM, [\d.]+ m away, [\d.]+ s to contact, .* go \w+", out)
    assert f"frames: {len(lines)}, alarms: 1," in out


def test_the_published_detector_gives_the_same_fields(jink, replay):
    status, out, err = jink(*replay, "--detector", "bilgmd", "--json")
    assert status == 0 and "detector bilgmd" in err
    assert {tuple(line) for line in decisions(out)} == {tuple(FIELDS)}
    assert jink(*replay, "--detector", "bilgmd")[0] == 0


def test_a_replay_never_reaches_the_autopilot_of_its_settings(jink, replay, tmp_path):
    settings = ("--set", f"flight.autopilot={tmp_path / 'absent'}", "--set", "flight.act=true")
    assert decisions(jink(*replay, *settings, "--json")[1]) == decisions(jink(*replay, "--json")[1]) != []


@pytest.mark.parametrize("distortion", [0, -0.01], ids=["rectified", "unrectified"])
def test_swapped_cameras_are_refused(jink, folder, tmp_path, distortion):
    given, path = cv2.FileStorage(str(folder / "calib.yml"), cv2.FILE_STORAGE_READ), tmp_path / "calib.yml"
    made = cv2.FileStorage(str(path), cv2.FILE_STORAGE_WRITE)
    for name in ("M1", "D1", "M2", "D2", "R", "T"):
        made.write(name, np.array([[distortion, 0, 0, 0, 0.0]]) if "D" in name else given.getNode(name).mat())
    made.release()
    assert jink("replay", folder / "left", folder / "right", "--calib", path, "--json")[0] == 0
    assert_refused(jink("replay", folder / "right", folder / "left", "--calib", path, "--json"), "swapped")


def test_the_doctor_takes_a_side_by_side_source_as_a_replay_does(jink, tmp_path):
    written = json.loads(jink("sim", tmp_path, *SCENE, "--layout", "side-by-side", "--jobs", 1, "--json")[1])
    out = jink("doctor", *shlex.split(written["replay"])[2:], "--only", "cameras")[1]
    assert "2 x 320x240" in out


def two_videos(folder, tmp_path, skipped):
    """Equally long and with clocks that start at 0, but each eye lacks its first `skipped` frames."""
    paths = [tmp_path / "left.avi", tmp_path / "right.avi"]
    for path, first in zip(paths, skipped):
        images = sorted((folder / path.stem).iterdir())
        video = cv2.VideoWriter(str(path), cv2.VideoWriter.fourcc(*"MJPG"), 40, (320, 240))
        for image in images[first : len(images) - max(skipped) + first]:
            video.write(cv2.imread(str(image)))
        video.release()
    return "replay", *paths, "--calib", folder / "calib.yml", "--json"


@pytest.mark.parametrize(("skipped", "start_s"), [((0, 3), 0.075), ((2, 0), -0.05), ((0, 8), 0.2)])
def test_videos_out_of_step_are_refused_with_the_setting_that_mends_them(
    jink, folder, tmp_path, skipped, start_s
):
    command = two_videos(folder, tmp_path, skipped)
    status, _, err = jink(*command)
    assert status == 2 and "out of step" in err and err.endswith(f"--set camera.right_start_s={start_s}\n")
    status, out, err = jink(*command, *err.split()[-2:])
    assert status == 0 and any(line["alarm"] for line in decisions(out))


def test_a_lag_that_the_user_chose_is_only_warned_of(jink, folder, tmp_path, caplog):
    status, _, err = jink(*two_videos(folder, tmp_path, (0, 3)), "--set", "camera.right_start_s=0")
    assert status == 0 and "right_start_s=0.075" in err + caplog.text


def test_one_source_is_one_camera_and_two_need_a_calibration(jink, replay):
    status, out, _ = jink(*replay[:2], *replay[3:])
    assert status == 0 and "detector mono" in out
    assert_refused(jink(*replay[:2], *replay[3:], "--detector", "stereo"), "two cameras", "--side-by-side")
    assert_refused(jink(*replay[:3]), "--calib")


def test_without_a_gpu_cuda_is_refused_and_auto_says_why(jink, replay, monkeypatch):
    monkeypatch.setattr(gpu, "find_gpu", lambda: (None, "no NVIDIA driver found"))
    assert_refused(jink(*replay, "--backend", "cuda"), "no NVIDIA driver found", "--backend cpu")
    assert "on cpu (no NVIDIA driver found)" in jink(*replay, "--backend", "auto")[1]
