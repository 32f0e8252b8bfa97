"""`jink replay` on other people's recordings."""

import csv
import json

import cv2
import numpy as np
import pytest
from jink.runtime.camera.files.source import open_source
from jink.runtime.camera.settings import CameraSettings


def replayed(jink, *words):
    status, out, err = jink("replay", *words, "--backend", "cpu", "--json")
    assert status == 0, err
    return [json.loads(line) for line in out.splitlines()]


@pytest.mark.parametrize("name", ["before_a_whiteboard", "dim", "past_a_person", "wide"])
def test_a_real_pitch_alarms_in_time(jink, data, name):
    with (data / "pitches" / "manifest.csv").open() as file:
        (truth,) = (row for row in csv.DictReader(file) if row["name"] == name)
    left, right, calibration = (data / "pitches" / name / each for each in ("left", "right", "calib.yml"))
    frames = replayed(jink, left, right, "--calib", calibration, "--fps", 60, "--set", "alarm.radius_m=1")
    first = next(frame for frame in frames if frame["alarm"])
    left_s = (float(truth["closest_frame"]) - first["frame"]) / 60
    assert len(frames) == int(truth["frames"]) and first["frame"] > int(truth["first_seen_frame"])
    assert left_s > 0.3 and first["ttc_s"] == pytest.approx(left_s, abs=0.1)


def test_a_throw_in_reordered_frames(jink, data):
    folder = data / "faults"
    frames = replayed(
        jink, folder / "b_frames.avi", "--side-by-side", "--calib", folder / "b_frames_calib.yml"
    )
    assert [frame["t"] for frame in frames] == pytest.approx(np.arange(39) / 30, abs=1e-5)
    assert frames[20]["alarm"]


def test_every_harmless_clip_is_read_to_its_end(data):
    clips = [path for path in (data / "harmless").iterdir() if path.suffix in (".avi", ".m4v", ".mp4")]
    counts = {}
    for clip in clips:
        with open_source([clip], CameraSettings(), 2) as source:
            steps_s = np.diff([frame.time_s for frame in source])
        counts[clip.name] = len(steps_s) + 1
        assert steps_s.min() > 0.015, clip
        if clip.name not in ("cv_tree.avi", "wmet_snow.mp4"):  # which state more, and none
            assert counts[clip.name] == cv2.VideoCapture(str(clip)).get(cv2.CAP_PROP_FRAME_COUNT), clip
    assert len(clips) >= 20 and (counts["cv_tree.avi"], counts["wmet_snow.mp4"]) == (68, 480)
