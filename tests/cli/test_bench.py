import json

import pytest
from jink.runtime.cli.main import main


def bench(capsys, *arguments):
    with pytest.raises(SystemExit) as ended:
        main(["bench", *arguments])
    return ended.value.code, *capsys.readouterr()


def test_json_has_a_line_for_each_contender_and_configuration(capsys):
    status, out, _ = bench(capsys, "--size", "160x120", "--frames", "5", "--json")
    lines = {line["name"]: line for line in map(json.loads, out.splitlines())}
    flown = {"stereo", "rectifying", "dehazing", "one-camera", "everything"}
    assert status == 0
    assert set(lines) >= {"jink", "bilgmd", "opencv-bilgmd", "opencv-sgbm", *flown}
    for name, line in lines.items():
        assert (line["frames"], line["width"], line["height"]) == (5, 160, 120)
        assert 0 < line["p50_ms"] <= line["p99_ms"]
        assert line["keeps_60_hz"] == (line["p99_ms"] <= 16)
        assert line["ratio"] == pytest.approx(line["p50_ms"] / lines["jink"]["p50_ms"])
        assert "OpenCV" in line["hardware"] and "numpy" in line["board"]["libraries"]
        assert bool(line["ready_s"] and line["peak_mb"]) == name.startswith(("jink", "bilgmd"))
    kernels = {name: lines[name]["kernels"] for name in flown}
    assert kernels["stereo"] < min(kernels["rectifying"], kernels["dehazing"]) < kernels["everything"]


def test_the_table(capsys, monkeypatch):
    times = {"frames": 9, "p50_ms": 2.0, "p99_ms": 17.0, "keeps_60_hz": False, "ratio": 1.0}
    rows = [{"name": "stereo", **times, "ready_s": None, "kernels": 13, "description": "a pair"}]
    monkeypatch.setattr("jink.benchmarks.latency.measure", lambda *_: rows)
    monkeypatch.setattr("jink.benchmarks.machine.board", lambda: {"power": "the mode is 5W"})
    status, out, _ = bench(capsys, "--size", "160X120")
    assert status == 0 and "\npower: the mode is 5W\n" in out
    assert "stereo 9 2.000 17.000 NO 1.00 - - - - 13 - - - - stereo a pair" in " ".join(out.split())


@pytest.mark.parametrize(
    ("arguments", "named"),
    [
        (["--size", "640"], "640x480"),
        (["--size", "64x64"], "128 or more"),
        (["--size", "9000x480"], "4096"),
        (["--size", "640x0"], "height"),
        (["--size", "1280x100"], "--size 1280x100"),
        (["--frames", "0"], "--frames"),
    ],
)
def test_bad_options_get_one_line(capsys, arguments, named):
    status, out, error = bench(capsys, *arguments)
    assert (status, out) == (2, "")
    assert named in error and error.count("\n") == 1
