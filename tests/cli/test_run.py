"""`jink run` in real time, with files for cameras and the simulated autopilot on loopback.

A loaded machine drops frames, so the throw is repeated, and tests wait for events and never for times.
"""

import json
import signal
import subprocess
import sys
import time
from contextlib import closing, contextmanager

import numpy as np
import pytest
from flight.plans import waypoint_file
from flying import aircraft
from jink.runtime.flight.mavlink.protocol import mav
from jink.runtime.sim.aircraft.autopilot_port import AutopilotPort
from jink.runtime.sim.aircraft.lockstep import free_port
from jink.runtime.sim.scenes.export import write_scene
from jink.runtime.sim.scenes.scene import SimOptions, make_scene

FPS, PLAY_S = 30, 120
ACT = ("--act", "--clear", "3")


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("scenes") / "throw"
    options = SimOptions(320, 240, FPS, 210, 0.24, flight_s=(1.0, 1.1), hovering=True)
    write_scene(make_scene("throw", 50000, options), folder, "images")
    for eye in ("left", "right"):
        images, again = sorted((folder / eye).iterdir()), folder / "again" / eye
        again.mkdir(parents=True)
        for number in range(FPS * PLAY_S):
            (again / f"{number}.png").symlink_to(images[number % len(images)])
    return folder


def command(eyes, calibration):
    sources = str(eyes / "left"), str(eyes / "right")
    return [sys.executable, "-m", "jink.runtime.cli", "run", *sources, "--calib", str(calibration), "--json"]


class Run:
    def __init__(self, process, port, output):
        self.process, self.port, self.output, self.start_s = process, port, output, time.monotonic()

    @property
    def lines(self):
        return [json.loads(line) for line in (self.output / "out").read_text().split("\n")[:-1]]

    @property
    def moves(self):
        """What it was sent that could move the aircraft or change its mode."""
        return [
            sent
            for _, sent in self.port.received
            if sent.get_type().startswith("SET_") or getattr(sent, "command", 511) not in (511, 512)
        ]  # those two commands ask for reports

    def until(self, condition):
        while not condition():
            said = (self.output / "err").read_text()
            assert self.process.poll() is None or condition(), said
            assert time.monotonic() < self.start_s + 5 * PLAY_S, said
            self.port.advance(time.monotonic() - self.start_s)
            time.sleep(0.02)

    def stop(self):
        self.process.send_signal(signal.SIGTERM)
        self.until(lambda: self.process.poll() is not None)
        self.port.advance(time.monotonic() - self.start_s)
        assert "Traceback" not in (self.output / "err").read_text()


@pytest.fixture
def running(folder, tmp_path):
    @contextmanager
    def start(autopilot, *flags):
        where = f"127.0.0.1:{free_port()}"
        arguments = [*command(folder / "again", folder / "calib.yml"), "--fps", str(FPS), *flags]
        arguments += ["--autopilot", f"udpin:{where}", "--set", f"flight.state_folder={tmp_path}"]
        with open(tmp_path / "out", "w") as out, open(tmp_path / "err", "w") as err:
            process = subprocess.Popen(arguments, stdout=out, stderr=err)
        try:
            with closing(AutopilotPort(autopilot, f"udpout:{where}")) as port:
                yield Run(process, port, tmp_path)
        finally:
            process.kill()
            process.wait()

    return start


def test_files_play_at_their_own_pace_and_end_the_run(folder):
    began_s = time.monotonic()
    run = subprocess.run(command(folder, folder / "calib.yml"), capture_output=True, text=True, check=True)
    lines = [json.loads(line) for line in run.stdout.splitlines()]
    numbers, times_s = np.transpose([(line["frame"], line["t"]) for line in lines])
    assert (np.diff(numbers) > 0).all() and numbers[-1] == len(list((folder / "left").iterdir())) - 1
    assert times_s == pytest.approx((numbers - numbers[0]) / FPS, abs=1e-5)
    assert time.monotonic() - began_s > times_s[-1]
    assert not any(line["acted"] for line in lines)


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        ((), "add --act"),
        (ACT, "absent.plan: no such file"),
        ((*ACT, "--set", "mount.yaw_deg=90"), "nose first"),
    ],
)
def test_a_plan_that_cannot_be_flown_is_refused_at_once(folder, flags, cause):
    plan = "--plan", str(folder / "absent.plan"), "--autopilot", f"udpin:127.0.0.1:{free_port()}"
    run = subprocess.run(
        [*command(folder, folder / "calib.yml"), *plan, *flags], capture_output=True, text=True
    )
    assert run.returncode == 2 and cause in run.stderr and run.stderr.count("\n") == 1


@pytest.mark.parametrize(
    ("airframe", "modes"), [("copter-tuned", ["GUIDED", "LOITER"]), ("px4", ["OFFBOARD", "POSCTL"])]
)
def test_with_act_it_dodges_and_hands_back(running, airframe, modes):
    autopilot = aircraft(airframe)
    start_m = autopilot.copter.state.position_m
    with running(autopilot, *ACT) as run:
        run.until(lambda: np.linalg.norm(np.subtract(autopilot.copter.state.position_m, start_m)) > 0.5)
        run.stop()
    assert [name for _, name in autopilot.modes][:2] == modes
    assert autopilot.mode_name == modes[-1]
    assert np.linalg.norm(np.subtract(autopilot.copter.state.position_m, start_m)) < 3
    assert any(line["alarm"] and line["acted"] and line["action"] == "dodge" for line in run.lines)
    assert run.moves


def test_a_plan_sets_off_when_ordered(running, tmp_path):
    autopilot, path = aircraft("copter-tuned"), tmp_path / "back.waypoints"
    path.write_text(waypoint_file([(16, -30, 0, 5)]))
    with running(autopilot, *ACT, "--plan", str(path), "--set", "alarm.horizon_s=0.1") as run:
        station = mav.MAVLink(run.port.transport, 255, 190)

        def flying():
            station.command_long_send(1, 191, mav.MAV_CMD_MISSION_START, *(0,) * 8)
            return any(line["action"] == "plan" for line in run.lines)

        run.until(flying)
        run.until(lambda: autopilot.modes)
        run.stop()
    assert autopilot.modes[0][1] == "GUIDED" != autopilot.mode_name


@pytest.mark.parametrize(
    ("flags", "armed", "reason"), [((), True, "set to warn only"), (ACT, False, "disarmed")]
)
def test_without_act_or_disarmed_nothing_is_commanded(running, flags, armed, reason):
    autopilot = aircraft("copter-tuned")
    autopilot.armed = armed
    with running(autopilot, *flags) as run:
        run.until(
            lambda: sum(line["alarm"] and reason in (line["standing_down"] or "") for line in run.lines) > 5
        )
        run.stop()
    assert run.port.received
    assert "ready" not in (run.output / "err").read_text().split()
    assert not run.moves and not autopilot.modes
    assert not any(line["acted"] for line in run.lines)


def test_the_published_model_may_not_fly(jink):
    status, _, error = jink("run", "left", "right", "--detector", "bilgmd", "--act", "--clear", 3)
    assert status == 2
    assert "may not fly" in error
