import json
import os
import signal
import sys
import time

import cv2
import pytest
from jink.runtime.apps.animat.brain import TRAINING_S
from jink.runtime.apps.animat.circuit import Role
from jink.runtime.apps.animat.controller import Animat
from jink.runtime.apps.emg.emulators.nxt import NxtEmulator
from jink.runtime.record.reading import read_recording


@pytest.fixture(autouse=True)
def elsewhere(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def test_the_simulated_crocodile_eats_and_is_drawn_and_recorded(jink, tmp_path):
    status, out, err = jink("animat", "--sim", "--seconds", 30, "--json", "--record", "life.mcap")
    *events, summary = map(json.loads, out.splitlines())
    assert (status, err) == (0, "")
    assert [each["event"] for each in events[:4]] == ["stands", "searches", "bites", "eats"]
    assert summary["seconds"] == 30 and summary["eaten"] >= 1 and summary["travelled_m"] > 0.5
    picture = cv2.imread(summary["picture"])
    assert (picture[:, :700].max(axis=2) < 80).mean() > 0.01
    ticks = [fields for _, _, fields in read_recording(tmp_path / "life.mcap", ["/animat/tick"])]
    assert len(ticks) == 600
    assert sum(Role.SHUT_JAWS in each["spike_neurons"] for each in ticks[20:]) == summary["bites"]


def test_real_time_goes_through_the_driver(jink):
    status, out, _ = jink("animat", "--sim", "--real-time", "--naive", "--seconds", 0.2)
    assert status == 0 and "stands: waiting" in out and "0 of 8 pieces eaten" in out


def crash():
    raise RuntimeError("a fault")


@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGHUP, crash])
def test_the_brick_stops_on_every_exit(jink, monkeypatch, ending):
    tick, seen_moving, ticks = Animat.tick, [], []

    def tick_until_moving(animat):
        ticks.append(animat)
        assert len(ticks) < 1200, "it never moved"
        if nxt.firmware.powers and not seen_moving:
            seen_moving.append(True)
            ending() if callable(ending) else os.kill(os.getpid(), ending)
        return tick(animat)

    monkeypatch.setattr(Animat, "tick", tick_until_moving)
    with NxtEmulator(reply_s=0) as nxt:
        nxt.firmware.distance_m = 0.6
        arguments = ("animat", "--naive", "--set", f"bridge.nxt.port={nxt.path}")
        if callable(ending):
            with pytest.raises(RuntimeError):
                jink(*arguments)
        else:
            assert jink(*arguments)[0] == 0 and os.path.exists("animat.png")
        deadline_s = time.monotonic() + 10
        while any(each.command != (0,) * 6 for each in nxt.firmware.motors.values()):
            assert time.monotonic() < deadline_s, "the motors were not freed"
            time.sleep(0.01)
        assert seen_moving and not nxt.firmware.powers and nxt.firmware.beeps == 1


@pytest.mark.parametrize(
    "arguments, cause",
    [
        (["animat"], "no brick is bound"),
        (["animat", "--set", "bridge.nxt.port=nowhere"], "nowhere"),
        (["animat", "--real-time"], "add --sim"),
        (["animat", "--sim", "--seconds", "0"], "--seconds"),
        (["animat", "--sim", "--seconds", "nan"], "--seconds"),
        (["animat", "--sim", "-o", "mine.png"], "mine.png: exists"),
        (["animat", "--sim", "--set", "animat.touch_port=4"], "both sensors"),
        (["bench", "animat", "--brian-python", "./nowhere"], "pip install brian2"),
    ],
)
def test_bad_input_is_refused_in_a_line(jink, tmp_path, arguments, cause):
    (tmp_path / "mine.png").write_text("mine")
    status, out, err = jink(*arguments)
    assert (status, out) == (2, "") and cause in err and err.count("\n") == 1
    assert [(each.name, each.read_text()) for each in tmp_path.iterdir()] == [("mine.png", "mine")]


def test_a_peer_that_fails_is_named_with_its_cause(jink, tmp_path):
    python = tmp_path / "python"
    python.write_text('#!/bin/sh\n[ "$2" = -c ] || { echo "no compiler" >&2; exit 1; }\n')
    python.chmod(0o755)
    status, _, err = jink("bench", "animat", "--brian-python", python)
    assert status == 2 and "Brian2 failed (no compiler)" in err


def test_without_brian2_the_benchmark_runs_jink_alone(jink, monkeypatch):
    monkeypatch.setattr(sys, "executable", "./nowhere")
    status, out, err = jink("bench", "animat", "--rounds", 2, "--json")
    (result,) = map(json.loads, out.splitlines())
    assert status == 0 and "--brian-python" in err and result["times_real_time"] > 0
    assert result["means"]["taught vector_strength"] > 0.9 > result["means"]["naive vector_strength"]
    assert result["means"]["phase_filter spikes"] > 5 * TRAINING_S
