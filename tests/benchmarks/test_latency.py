"""`jink bench`, and what a whole live frame costs a Nano in counts that are the same on any machine."""

import json

import pytest
from jetson import flash, put
from jink.benchmarks import latency, machine
from jink.runtime.sim.scenes.options import SimOptions
from pretend_gpu import Gpu


def test_json_has_a_line_for_each_contender_and_configuration(jink):
    status, out, _ = jink("bench", "--size", "160x120", "--frames", "5", "--json")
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


def test_the_table(jink, monkeypatch):
    times = {"frames": 9, "p50_ms": 2.0, "p99_ms": 17.0, "keeps_60_hz": False, "ratio": 1.0}
    rows = [{"name": "stereo", **times, "ready_s": None, "kernels": 13, "description": "a pair"}]
    monkeypatch.setattr("jink.benchmarks.latency.measure", lambda *_: rows)
    monkeypatch.setattr("jink.benchmarks.machine.board", lambda: {"power": "the mode is 5W"})
    status, out, _ = jink("bench", "--size", "160X120")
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
def test_bad_options_get_one_line(jink, arguments, named):
    status, out, error = jink("bench", *arguments)
    assert (status, out) == (2, "")
    assert named in error and error.count("\n") == 1


@pytest.fixture(scope="module")
def throw():
    return latency.ThrowClip(SimOptions(320, 240, focal_px=210), 60)


def test_a_stereo_frame_keeps_to_its_budget_of_calls(throw):
    """Through an alarm, which costs most. A call takes a Nano about 10 microseconds."""
    cost = latency.fly("stereo", "cpu", throw, 30)
    assert 50 < cost["python_calls"] <= 175 and 30 < cost["c_calls"] <= 160
    assert cost["kernels"] == 13


def test_on_a_gpu_it_takes_four_driver_calls_and_moves_little_but_the_pictures(monkeypatch, throw):
    monkeypatch.setattr("jink.kernels.cuda.gpu.find_gpu", lambda: ("NVIDIA Tegra X1", ""))
    Gpu(monkeypatch)
    cost = latency.fly("stereo", "cuda", throw, 2)
    assert (cost["name"], cost["driver_calls"]) == ("stereo-cuda", 4)
    assert 460 < cost["uploaded_kb"] < 465 and 19 < cost["downloaded_kb"] < 25


def test_a_nano_is_described(tmp_path):
    flash(tmp_path, "4.6")
    cpu, gpu = "sys/devices/system/cpu/cpu0/cpufreq/scaling_", "sys/class/devfreq/57000000.gpu/"
    files = {
        "proc/device-tree/model": "NVIDIA Jetson Nano Developer Kit\0",
        "etc/nvpmodel.conf": "< POWER_MODEL ID=0 NAME=MAXN >\n< POWER_MODEL ID=1 NAME=5W >\n",
        "var/lib/nvpmodel/status": "pmode:0001 fmode:quiet",
        "sys/class/thermal/thermal_zone1/type": "CPU-therm\n",
        "sys/class/thermal/thermal_zone1/temp": "41500\n",
        **{cpu + "min_freq": "102000\n", cpu + "max_freq": "921600\n", cpu + "governor": "schedutil\n"},
        **{gpu + "min_freq": "614400000\n", gpu + "max_freq": "614400000\n", gpu + "governor": "userspace\n"},
    }
    for name, text in files.items():
        put(tmp_path / name, text)
    facts = machine.board(tmp_path)
    assert (facts["board"], facts["JetPack"]) == ("NVIDIA Jetson Nano Developer Kit", "4.6 (L4T 32.7.1)")
    assert facts["clocks"] == "CPU 102 to 921 MHz (schedutil), GPU 614 MHz (userspace)"
    assert "5W" in facts["power"] and "42 C" in facts["heat"] and "numba 0." in facts["libraries"]


def test_a_machine_that_tells_nothing_is_no_fault(tmp_path):
    assert set(machine.board(tmp_path)) == {"system", "libraries"}
