"""Each example runs, and prints what is true of its input."""

import re
import runpy
import shutil
from pathlib import Path

import cv2
import pytest

ROOT = Path(__file__).parents[2]
RECORDING = ROOT / "tests" / "stored" / "recording-1.mcap"


@pytest.fixture
def example(monkeypatch, capsys, tmp_path):
    def alarms_printed(name, *arguments):
        monkeypatch.chdir(tmp_path)
        monkeypatch.setattr("sys.argv", [name, *map(str, arguments)])
        runpy.run_path(str(ROOT / "examples" / name), run_name="__main__")
        found = re.findall(r"(?m)^([\d.]+) s: contact in ([\d.]+) s", capsys.readouterr().out)
        return [(float(time_s), float(ttc_s)) for time_s, ttc_s in found]

    return alarms_printed


@pytest.mark.parametrize("name", ["own_frames.py", "own_detector.py"])
def test_a_throw_is_warned_of_in_time(example, name, scene, footage):
    alarms, ball = example(name, *footage), scene.objects[0]
    assert ball.launch_s < alarms[0][0] < ball.contact_s - 0.4
    assert all(time_s + ttc_s == pytest.approx(ball.contact_s, abs=0.1) for time_s, ttc_s in alarms)


def test_a_recordings_alarm_is_listed_and_drawn(example, tmp_path):
    assert example("read_recording.py", RECORDING) == [(0.4, 0.77)]
    (picture,) = tmp_path.glob("alarm-*.png")
    assert (cv2.imread(str(picture)) == (0, 0, 255)).all(axis=2).any()


def test_no_example_goes_untested():
    assert all(f'"{file.name}"' in Path(__file__).read_text() for file in (ROOT / "examples").glob("*.py"))


def test_the_manuals_programs_run(footage, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for file in footage:
        shutil.copy(file, tmp_path)
    shutil.copy(RECORDING, "flight.mcap")
    shutil.copy(RECORDING.with_name("gestures-1.json"), "gestures.json")
    cv2.imwrite("hazy.jpg", cv2.VideoCapture(footage[0]).read()[1])
    programs = re.findall(r"(?s)```python\n(.*?)```", (ROOT / "docs/researcher/python.md").read_text("utf-8"))
    assert len(programs) >= 3
    for program in programs:
        exec(program, {})
    assert Path("throw.mcap").exists() and cv2.imread("clear.jpg").shape == (480, 640, 3)
