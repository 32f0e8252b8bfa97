"""`jink hil` in real time, with a simulated autopilot on a pty for the real one.

A loaded machine drops frames and stretches times, so these ask what happened and not how fast.
"""

import json
import signal
import threading
import time
from contextlib import closing, contextmanager
from types import SimpleNamespace

import numpy as np
import pytest
from flight.cable import Cable
from flying import aircraft
from jink.runtime.cli.main import main
from jink.runtime.perception.settings import MountSettings
from jink.runtime.service.hil.simulated_autopilot import SimulatedAutopilot
from jink.runtime.service.hil.stimulus import LEFT, RIGHT, InjectedThrows, SwungBall
from jink.runtime.service.hil.trials import Trial, leads_away, miss_reason, run_trial
from jink.runtime.settings import Settings
from jink.runtime.sim.aircraft.autopilot_port import AutopilotPort
from jink.runtime.sim.aircraft.lockstep import free_port
from jink.runtime.sim.scenes.geometry import centred_rig

RIG = centred_rig(320, 240, 210, 0.24)
UPSIDE_DOWN = MountSettings(roll_deg=180)


@contextmanager
def on_the_bench(device, airframe, armed):
    autopilot = aircraft(airframe)
    autopilot.armed = armed
    port = AutopilotPort(autopilot, f"udpout:127.0.0.1:{free_port()}")
    port.close()
    port.transport = port.wire.transport = port.wire.codec.file = Cable(device)
    stopping, began_s = threading.Event(), time.monotonic() - autopilot.time_s

    def serve():
        while not stopping.wait(0.005):
            port.advance(time.monotonic() - began_s)

    thread = threading.Thread(target=serve)
    thread.start()
    with closing(port):
        try:
            yield port
        finally:
            stopping.set()
            thread.join()


def hil(capsys, *arguments):
    with pytest.raises(SystemExit) as stop:
        main(["hil", "--json", *map(str, arguments)])
    out, err = capsys.readouterr()
    return stop.value.code, [json.loads(line) for line in out.splitlines()], err


def commands(port):
    """Whatever it was sent beyond requests for reports."""
    asking = (511, 512)
    return [
        message
        for _, message in port.received
        if "SET" in message.get_type() or getattr(message, "command", asking[0]) not in asking
    ]


def test_setpoints_go_to_the_stand_in_while_the_real_link_is_only_timed(tmp_path, capsys):
    device, report = tmp_path / "tty", tmp_path / "report.txt"
    with on_the_bench(device, "px4", armed=False) as port:
        status, lines, said = hil(capsys, "--autopilot", f"{device},921600", "--trials", 2, "-o", report)
    assert "dodged" in said
    assert any("PX4: TIMESYNC round trip" in line.get("text", "") for line in lines)
    assert port.received and not commands(port)
    assert not port.autopilot.armed and not port.autopilot.modes
    passed = all(line["level"] != "fail" for line in lines[:-1])
    assert (status, lines[-1]) == (int(not passed), {"passed": passed, "report": str(report)})
    assert report.read_text().startswith("PASS" if passed else "FAIL")
    assert "stimulus to setpoint" in report.read_text()


def test_an_armed_aircraft_fails_at_once(tmp_path, capsys):
    with on_the_bench(tmp_path / "tty", "copter-stock", armed=True) as port:
        status, lines, said = hil(capsys, "--autopilot", tmp_path / "tty", "-o", tmp_path / "report.txt")
    assert status == 1 and [line["text"] for line in lines[:-1]] == ["the aircraft is armed"]
    assert "trial" not in said and not commands(port)


def test_ctrl_c_leaves_a_report_of_the_trials_so_far(tmp_path, capsys, monkeypatch):
    def one_trial(number, *_):
        return signal.raise_signal(signal.SIGINT) if number else Trial((0, -1, 0))

    monkeypatch.setattr("jink.runtime.service.hil.bench_test.run_trial", one_trial)
    status, lines, _ = hil(capsys, "-o", tmp_path / "report.txt")
    report = (tmp_path / "report.txt").read_text()
    assert status == 1 and not lines[-1]["passed"]
    assert report.startswith("FAIL") and "trial 1, aimed left" in report and "interrupted" in report


def test_an_earlier_report_is_kept(tmp_path, capsys):
    (tmp_path / "report.txt").write_text("earlier")
    status, _, said = hil(capsys, "-o", tmp_path / "report.txt")
    assert status == 2 and "exists" in said and (tmp_path / "report.txt").read_text() == "earlier"


@pytest.mark.parametrize(
    ("arguments", "advice"),
    [
        ([], "No camera was tested"),
        (["/dev/video70"], "--stimulus screen"),
        (["/dev/video70", "--side-by-side", "--stimulus", "screen"], "--stimulus ball"),
        (["/dev/video70", "/dev/video71", "--stimulus", "screen"], "--stimulus ball"),
        (["/dev/video70", "--stimulus", "ball"], "a warn-only flight"),
    ],
)
def test_only_a_real_stimulus_leads_on_to_a_flight(tmp_path, capsys, monkeypatch, arguments, advice):
    monkeypatch.setattr("jink.runtime.service.hil.bench_test.bench_test", lambda *_: ())
    with pytest.raises(SystemExit, match="0"):
        main(["hil", *arguments, "-o", str(tmp_path / "report.txt")])
    assert advice in capsys.readouterr().out


class Obedient:
    """A feed in which someone throws as asked, at cameras that are really mounted as `mount`."""

    rig, mask = RIG, None

    def __init__(self, mount):
        self._throws, self._count = InjectedThrows(RIG, 30, mount), 0

    def hear(self, request):
        self._count += 1
        self._events = self._throws.prepare(self._count, LEFT if "LEFT" in request else RIGHT)

    def __iter__(self):
        return self._events


def test_the_last_swing_is_not_taken_for_the_next(monkeypatch):
    now_s, said = [0.0], []

    class Ticking:
        rig, mask = RIG, None

        def __iter__(self):
            while True:
                now_s[0] += 0.1
                yield now_s[0]

    monkeypatch.setattr("jink.runtime.service.hil.stimulus.time", SimpleNamespace(monotonic=lambda: now_s[0]))
    first_s = next(SwungBall(Ticking(), MountSettings(), said.append).prepare(1, RIGHT))
    assert first_s > SwungBall.CATCHING_S and "Catch" in said[0] and "RIGHT" in said[1]


@pytest.fixture(scope="module")
def simulated():
    with SimulatedAutopilot() as simulated:
        yield simulated


@pytest.mark.parametrize(("written", "right"), [(UPSIDE_DOWN, True), (MountSettings(), False)])
def test_a_ball_shows_whether_cameras_hang_as_the_settings_say(simulated, written, right):
    feed = Obedient(UPSIDE_DOWN)
    ball, settings = SwungBall(feed, written, feed.hear), Settings(mount=written)
    trials = [run_trial(0, side, ball, settings, simulated, "copter-stock") for side in (LEFT, RIGHT, LEFT)]
    dodges = [trial for trial in trials if not miss_reason(trial)]
    assert (sum(map(leads_away, dodges)) > len(trials) / 2) == right
    assert all(0 < trial.since_frame_s <= trial.since_stimulus_s for trial in dodges)
    assert np.linalg.norm([trial.setpoint for trial in dodges] or [[1]], axis=1) == pytest.approx(1)
