"""`--record`, `jink replay` of a recording and `jink bench recorder`, with the real detectors."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest
from jink.benchmarks.recorder import compare
from jink.runtime.apps.animat.run_log import TICK
from jink.runtime.cli.main import main
from jink.runtime.record.chunks import find_chunks
from jink.runtime.record.part import ENDING
from jink.runtime.record.recorder import Recorder
from jink.runtime.record.settings import RecordSettings
from jink.runtime.sim.scenes.options import SimOptions
from record.flights import STORED, recorded

SCENE = ("--kind", "throw", "--seed", "50000", "--size", "320x240", "--baseline", "0.24", "--fps", "40")
DECIDED = ("frame", "t", "alarm", "box", "depth_m", "ttc_s", "escape")


@pytest.fixture(scope="module")
def sources(tmp_path_factory):
    root = tmp_path_factory.mktemp("scenes")
    with pytest.raises(SystemExit, match="0"):
        main(["sim", str(root), *SCENE, "--jobs", "1"])
    folder = next(root.iterdir())
    return folder / "left", folder / "right", "--calib", folder / "calib.yml"


def lines(result):
    assert result[0] == 0, result[2]
    return [json.loads(line) for line in result[1].splitlines()]


def decided(found):
    return [[line[name] for name in DECIDED] for line in found]


def test_a_live_run_is_replayed_exactly(jink, sources, tmp_path):
    short = "--set", "record.before_s=0.1", "--set", f"record.folder={tmp_path / 'runs'}"
    live = lines(jink("run", *sources, *short, "--json"))
    result = jink("replay", tmp_path / "runs", "--json")
    assert decided(lines(result)) == decided(live) and "are as recorded" in result[2]
    assert all(line["as_recorded"] and line["exact"] and not line["detected"] for line in lines(result))


def test_a_run_goes_on_when_its_file_can_grow_no_more(jink, sources, tmp_path):
    file, command = tmp_path / "a.mcap", [sys.executable, "-m", "jink.runtime.cli", "run", *map(str, sources)]
    limited = ["bash", "-c", 'ulimit -f 120 && exec "$@"', "bash", *command, "--record", file, "--json"]
    assert jink("replay", *sources)[0] == 0  # so that the kernels are cached
    run = subprocess.run(limited, capture_output=True, text=True, check=True)
    assert json.loads(run.stdout.splitlines()[-1])["frame"] == len(list(sources[0].iterdir())) - 1
    assert "not recording" in run.stderr or len(run.stdout.splitlines()) < 40  # a busy computer skips frames
    assert file.stat().st_size <= 120 * 1024


def test_a_recording_that_a_full_disk_cut_is_no_quiet_flight(jink, dodge, tmp_path):
    whole, cut, page = dodge[0], tmp_path / "cut.mcap", tmp_path / "a.html"
    with whole.open("rb") as file:
        ends = [chunk.offset for chunk in find_chunks(file)]
    for file, is_cut in ((STORED, False), (cut, True)):
        cut.write_bytes(whole.read_bytes()[: ends[len(ends) // 2]] + ENDING)  # as a failed write leaves it
        assert lines(jink("report", file, "-o", page, "--json"))[0]["complete"] != is_cut
        said = jink("report", file, "-o", page)[1], page.read_text(), jink("replay", file)[1]
        assert ["is cut short" in text for text in (*said, jink("replay", file, "--json")[2])] == [is_cut] * 4


def test_detecting_again_says_where_it_is_not_exact(jink, sources, tmp_path):
    first = lines(
        jink("replay", *sources, "--record", tmp_path / "a.mcap", "--set", "record.before_s=0.1", "--json")
    )
    alarm = next(line["frame"] for line in first if line["alarm"])
    result = jink("replay", tmp_path / "a.mcap", "--detect", "--json")
    again = lines(result)
    assert not any(line["detected"] for line in again[: alarm - 4]) and again[alarm - 2]["detected"]
    assert any(line["alarm"] and line["detected"] for line in again)
    assert all(line["as_recorded"] for line in again[: alarm - 4]) and "Not exact in frames" in result[2]
    status, out, _ = jink("replay", tmp_path / "a.mcap", "--set", "alarm.horizon_s=0.2")
    assert status == 0 and "With another alarm.horizon_s, frames " in out


@pytest.mark.parametrize("eyes", [2, 1])
def test_with_every_frame_kept_detecting_again_is_exact(jink, sources, tmp_path, eyes):
    file = tmp_path / "a.mcap"
    always = "--set", "record.lossless=always", "--set", "record.memory_mb=1"
    first = lines(jink("replay", *sources[:eyes], *sources[2:], "--record", file, *always, "--json"))
    again = lines(jink("replay", file, "--detect", "--json"))
    assert decided(again) == decided(first) and any(line["box"] for line in first)
    assert all(line["as_recorded"] and line["exact"] and line["detected"] for line in again)
    assert jink("report", file, "-o", tmp_path / "a.html")[0] == 0
    assert (">Depth" in (tmp_path / "a.html").read_text()) == (eyes == 2)


def test_a_folder_stands_for_its_newest_flight_and_names_the_others(jink, dodge, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for number in range(1, 10):
        Path(f"runs/{number:06d}").mkdir(parents=True)
    for number in range(1, 6):
        os.link(dodge[0], f"runs/{number:06d}/0000{'-kept' * (number == 1)}.mcap")
    Path("runs/000006/0000.mcap").touch()  # the power went at once
    with recorded(Path("runs/000007/0000.mcap")) as sortie:  # it was stopped while the kernels loaded
        sortie.fly(0)
    with Recorder("animat", [TICK], RecordSettings(), Path("runs/000008/0000.mcap")) as recorder:
        recorder.write(TICK, 1.0, {})
    for command in ("report", "replay"):
        status, out, _ = jink(command, "runs")
        assert status == 0 and "frames: 210" in out and "This is run 000005" in out
        assert "runs/000004  up to 1 min\n" in out and "runs/000001  up to 1 min, with alarms" in out
        status, out, err = jink(command, "runs/000007")
        assert (status, out) == (2, "") and "before its first frame" in err
    Path("runs/000001").rename("runs/20270104")
    out = jink("report", "runs")[1]
    assert "This is run 000005" in out and "renamed or copied in: 20270104." in out
    assert "This is run" not in jink("report", "runs/000004")[1]
    for part in ("runs/000002/0000.mcap", "runs/000003/0000.mcap"):
        assert jink("report", part)[0] == 0
    pages = ["000002-0000.html", "000003-0000.html", "000004.html", "000005.html"]
    assert sorted(page.name for page in tmp_path.glob("*.html")) == pages


def test_a_replay_loads_its_kernels_before_it_times_a_frame(dodge):
    script = (
        "import sys; from pathlib import Path; from numba.core import event;"
        "from jink.runtime.record.flight.replay import RecordedFlight, Replay, load_settings;"
        "flight = RecordedFlight(Path(sys.argv[1]));"
        "replay = Replay(flight, load_settings(base=flight.settings), False)\n"
        "with event.install_recorder('numba:compiler_lock') as loads: list(replay)\n"
        "print(replay.frames, len(loads.buffer))"
    )
    assert subprocess.check_output([sys.executable, "-c", script, dodge[0]], text=True) == "210 0\n"


def test_a_recording_is_not_called_a_damaged_video(jink, dodge, tmp_path):
    for arguments in (["run", dodge[0]], ["dehaze", dodge[0], tmp_path / "a.mp4"]):
        status, _, err = jink(*arguments)
        assert status == 2 and "a recording, not a video" in err


def test_bad_input_is_one_line(jink, dodge, sources, tmp_path):
    before = dodge[0].read_bytes()
    for arguments, cause in (
        ([*sources, "--record", dodge[0]], "exists"),
        ([dodge[0], dodge[0]], "alone"),
        ([dodge[0], "--fps", "30"], "--fps"),
        ([dodge[0], "--set", "camera.field_of_view_deg=120"], "its own cameras"),
        ([dodge[0], "--set", "Camera.FPS=30"], "its own cameras"),
        ([dodge[0], "--record", tmp_path / "b.mcap"], "--record"),
        ([dodge[0], "--set", "alarm.horizon=1"], "alarm.horizon_s"),
        ([tmp_path / "absent.mcap"], "no such file"),
    ):
        status, out, err = jink("replay", *arguments)
        assert (status, out, err.count("\n")) == (2, "", 1) and cause in err
    assert dodge[0].read_bytes() == before and not list(tmp_path.iterdir())


def test_the_benchmark_records_every_frame_and_leaves_nothing(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    off, on = compare("hover", 20, SimOptions(160, 120, focal_px=105, hovering=True), int)
    assert (off.frames, on.frames, on.lost_frames, off.disk_mbps) == (20, 20, 0, 0)
    assert on.disk_mbps > 0 and on.p99_ms > 0 and not list(tmp_path.iterdir())
