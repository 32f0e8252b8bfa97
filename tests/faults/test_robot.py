"""The robot's half of the fault table.

Each row runs `emg drive` and `animat` at rest, driving and firing: six real processes side by side. Bounds
in degrees are checked there, and bounds in seconds on a simulated clock, which no load can upset.
"""

import json
import os
import random
import resource
import signal
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from itertools import product
from pathlib import Path
from pipes import Pipe
from types import SimpleNamespace

import numpy as np
import pytest
from bridging import arm, trained
from jink.models.gestures.decoder import Decoder
from jink.models.gestures.model import to_bytes
from jink.runtime.apps.emg import driving
from jink.runtime.apps.emg.emulators.myo import EmulatedBracelet, MyoEmulator
from jink.runtime.apps.emg.emulators.nxt import NxtEmulator
from jink.runtime.apps.emg.myo.bracelet import Bracelet
from jink.runtime.apps.emg.settings import BridgeSettings, MyoSettings, NxtSettings
from jink.runtime.cli.main import main
from jink.runtime.common import console
from robots import GESTURES, Robot, WatchedFirmware

RUN_ON_DEG = {"drive": NxtSettings().travel_deg + 10, "animat": 2 * NxtSettings().travel_deg}  # it reverses


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    path = tmp_path_factory.mktemp("model") / "model.json"
    path.write_bytes(to_bytes(trained()))
    return path


@pytest.fixture(scope="module")
def on_every_robot(tmp_path_factory, model):
    """Runs a scenario on each at once. Those that a scenario leaves sound serve the next one."""
    robots = {}
    script = Path(__file__).parents[1] / "robot_launcher.py"
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True, "bufsize": 1}
    alone = {**os.environ, "OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}

    def launch(*job):
        print(json.dumps(job), file=launcher.stdin)
        return int(launcher.stdout.readline())

    def run(scenario, programs=("drive", "animat"), survived=True):
        keys = list(product(programs, GESTURES))
        for key in keys:
            if key in robots and not robots[key].sound:
                robots.pop(key).close()
            if key not in robots:
                robots[key] = Robot(*key, tmp_path_factory.mktemp("-".join(key)), model, launch)
            robots[key].sound = False
        with ThreadPoolExecutor(len(keys)) as pool:
            list(pool.map(scenario, [robots[key] for key in keys]))
        for key in keys:
            robots[key].sound = survived

    with subprocess.Popen([sys.executable, script, model], env=alone, **pipes) as launcher:
        yield run
        for robot in robots.values():
            robot.close()


def garble(emulator):
    """From now on it sends noise, of the right length."""
    send, rng = emulator.send, random.Random(0)
    emulator.send = lambda data: send(bytes(rng.choices(range(256), k=len(data))))


def ungarble(emulator):
    del emulator.send


def restart(nxt):
    """Its motors lose their power, and it counts from zero again."""
    nxt.unplug()
    nxt.firmware = WatchedFirmware()


def freeze(band):
    band.packets = band.packets[:4]


# What breaks, what mends it, and what the user is told.
BRACELET_FAULTS = {
    "lost": (lambda myo: myo.unplug(), lambda myo: myo.plug(), "connection was lost"),
    "frozen": (lambda myo: freeze(myo.bands[0]), lambda myo: None, "frozen"),
    "garbled": (garble, ungarble, "no signed EMG"),
}
BRICK_FAULTS = {
    "cut": (
        lambda nxt: vars(nxt).update(link_down=True),
        lambda nxt: vars(nxt).update(link_down=False),
        "answering",
    ),
    "garbled": (garble, ungarble, "not answering"),
    "restarted": (restart, lambda nxt: nxt.plug(), "switch the brick on"),
}


def stands_and_says(robot, words):
    robot.wait(f"said {words}", lambda: words in robot.news())
    robot.wait("stood", lambda: robot.nxt.firmware.stood)


def stays_standing_until_rest(robot):
    """The arm still holds its gesture."""
    if robot.program == "drive":
        robot.wait("stood", lambda: not robot.nxt.firmware.powers)
        robot.nxt.firmware.moved = False
        robot.band.packets = robot.packets[GESTURES[robot.stage]]
        back = {"label": GESTURES[robot.stage], "confident": True, "problem": None}
        robot.wait("came back", lambda: back.items() <= robot.lines()[-1].items())
        assert not robot.nxt.firmware.moved and not robot.lines()[-1]["command"]


@pytest.mark.parametrize("fault", BRACELET_FAULTS)
def test_the_bracelet_is(on_every_robot, fault):
    inject, repair, words = BRACELET_FAULTS[fault]

    def scenario(robot):
        robot.reach(robot.stage, lambda: inject(robot.myo))
        stands_and_says(robot, words)
        repair(robot.myo)
        stays_standing_until_rest(robot)
        robot.wait_until_recorded()

    on_every_robot(scenario, ["drive"])


@pytest.mark.parametrize("fault", BRICK_FAULTS)
def test_the_brick_is(on_every_robot, fault):
    inject, repair, words = BRICK_FAULTS[fault]

    def scenario(robot):
        robot.reach(robot.stage, lambda: inject(robot.nxt))
        stands_and_says(robot, words)
        assert fault == "restarted" or robot.travel_deg() <= RUN_ON_DEG[robot.program]
        repair(robot.nxt)
        stays_standing_until_rest(robot)
        robot.wait_until_recorded()

    on_every_robot(scenario)


def test_the_bricks_thread_fails(on_every_robot):
    def scenario(robot):
        robot.reach(robot.stage, lambda: os.kill(robot.pid, signal.SIGUSR2))
        stands_and_says(robot, "a planted fault")
        stays_standing_until_rest(robot)
        robot.wait_until_recorded()

    on_every_robot(scenario)


def test_the_clocks_jump(on_every_robot):
    def scenario(robot):
        robot.reach(robot.stage, lambda: os.kill(robot.pid, signal.SIGUSR1))
        if robot.program == "drive":
            stands_and_says(robot, '"unlocked": false')
            robot.wait("saw the jump", lambda: robot.lines()[-1]["t"] > 3600)
        elif robot.stage != "resting":  # when it has said already why it stands
            stands_and_says(robot, "waiting")
        stays_standing_until_rest(robot)
        robot.wait_until_recorded()

    on_every_robot(scenario)


@pytest.mark.parametrize("fault", ["full", "stalled"])
def test_the_robot_obeys_and_nothing_is_lost_while_the_disk_is(on_every_robot, fault):
    def scenario(robot):
        robot.reach(robot.stage)
        (recorder,), file = robot.children(), robot.folder / "run.mcap"
        limits = resource.prlimit(recorder, resource.RLIMIT_FSIZE)
        if fault == "full":
            resource.prlimit(recorder, resource.RLIMIT_FSIZE, (file.stat().st_size, limits[1]))
            robot.wait("said so", lambda: "not recording" in robot.text("err"))
        else:
            os.kill(recorder, signal.SIGSTOP)
            robot.wait("stalled", lambda: ") T" in Path(f"/proc/{recorder}/stat").read_text())
        robot.reach("driving" if robot.stage == "resting" else "resting")
        resource.prlimit(recorder, resource.RLIMIT_FSIZE, limits)
        os.kill(recorder, signal.SIGCONT)
        robot.wait_until_recorded()

    on_every_robot(scenario)


def test_sigterm(on_every_robot):
    def scenario(robot):
        robot.reach(robot.stage, lambda: os.kill(robot.pid, signal.SIGTERM))
        robot.wait("ended", lambda: robot.text("status"))
        assert robot.text("status") == "0"
        robot.wait(
            "freed the motors", lambda: not any(any(m.command) for m in robot.nxt.firmware.motors.values())
        )
        robot.wait_until_recorded()

    on_every_robot(scenario, survived=False)


def test_sigkill(on_every_robot):
    def scenario(robot):
        robot.reach(robot.stage, lambda: os.kill(robot.pid, signal.SIGKILL))
        robot.wait("died and stood", lambda: not robot.runs() and not robot.nxt.firmware.powers)
        assert not robot.text("status") and robot.travel_deg() <= RUN_ON_DEG[robot.program]
        robot.wait_until_recorded()

    on_every_robot(scenario, survived=False)


def test_the_robot_obeys_when_the_recorder_dies(on_every_robot):
    def scenario(robot):
        robot.reach(robot.stage)
        printed, (recorder,) = robot.lines(), robot.children()
        robot.wait_until_recorded(printed)
        robot.reach(robot.stage, lambda: os.kill(recorder, signal.SIGKILL))
        robot.wait("said so", lambda: "recorder has stopped" in robot.news())
        robot.wait("recorded again", lambda: "runs again" in robot.text("err"))
        robot.wait("began another file", (robot.folder / "run-2.mcap").exists)
        robot.reach("resting")
        robot.wait_until_recorded(printed)

    on_every_robot(scenario, survived=False)


@pytest.mark.parametrize(
    ("arguments", "name", "damage", "words"),
    [
        ("emg drive --model model", "model", lambda data: data[:-99], "not a whole gesture model"),
        ("emg drive --model model", "model", lambda data: data.replace(b"A", b"B", 1), "damaged"),
        ("emg drive --model model", "settings", lambda data: data[:-4], "not valid TOML"),
        ("animat", "settings", lambda data: data.replace(b"port", b"\0\0\0\0"), "not valid TOML"),
    ],
)
def test_a_damaged_file_is_named_before_any_telegram(
    tmp_path, monkeypatch, capsys, model, arguments, name, damage, words
):
    monkeypatch.chdir(tmp_path)
    with NxtEmulator() as nxt, pytest.raises(SystemExit) as ending:
        Path("model").write_bytes(model.read_bytes())
        Path("settings").write_text(f"[bridge.nxt]\nport = '{nxt.path}'\n")
        Path(name).write_bytes(damage(Path(name).read_bytes()))
        main([*arguments.split(), "--config", "settings"])
    (line,) = capsys.readouterr().err.splitlines()
    assert ending.value.code == 2 and name in line and words in line and not nxt.telegrams_received


@pytest.mark.parametrize("program", ["drive", "animat"])
def test_the_robot_obeys_and_ends_while_its_output_is_stalled(
    tmp_path, monkeypatch, capsys, caplog, model, program
):
    def stop_once_it_moves():
        while not (done.wait(0.02) or nxt.firmware.moved):
            pass
        if not done.is_set():
            os.kill(os.getpid(), signal.SIGINT)

    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(console, "STALL_TIMEOUT_S", 0.05)
    counts = np.concatenate([arm(1)["rest"][0][:300], arm(1)["radial"][1][:200]] * 40)
    arguments = ["emg", "drive", "--model", str(model)] if program == "drive" else ["animat", "--naive"]
    with ExitStack() as stack:
        nxt, done = stack.enter_context(NxtEmulator(WatchedFirmware(), reply_s=0)), threading.Event()
        nxt.firmware.distance_m, myo = 0.6, stack.enter_context(MyoEmulator(EmulatedBracelet(counts)))
        devices = [
            f"[bridge.{name}]\naddress = '{device.address}'\nport = '{device.port}'"
            for name, device in (("nxt", nxt.settings), ("myo", myo.settings))
        ]
        Path("jink.toml").write_text("\n".join(["[flight]\nact = yes", *devices, "[animat]\ntouch_port = 0"]))
        stack.enter_context(Pipe("stdout")).fill()
        stack.callback(done.set)
        threading.Thread(target=stop_once_it_moves).start()
        with pytest.raises(SystemExit, match="0"):
            main([*arguments, "--config", "jink.toml", "--json"])
        assert nxt.firmware.moved and not nxt.firmware.powers
    assert "[flight] is ignored" in capsys.readouterr().err and "were dropped" in caplog.text


class SteppedMyoEmulator(MyoEmulator):
    """The dongle, its port and the clock in one, with no thread."""

    now_s, name = 0.0, "port"

    def monotonic(self):
        return self.now_s

    def sleep(self, span_s):
        self.now_s += span_s + 0.002

    def send(self, data):
        self._unsent += data

    def read(self, timeout_s=0.0):
        self.on_time(self.now_s)
        data, self._unsent = bytes(self._unsent), bytearray()
        self.now_s += 0 if data else timeout_s
        return data

    def write(self, data):
        self.on_bytes(data)

    def close(self):
        pass


@pytest.mark.parametrize("stage", GESTURES)
@pytest.mark.parametrize("fault", ["lost", "frozen", "garbled", "noise"])
def test_the_car_follows_a_gesture_and_then_a_failing_bracelet_within_300_ms(monkeypatch, stage, fault):
    decoder, begins_s = Decoder(trained()), 1.5
    for phase in range(0, 10, 2):
        counts = np.concatenate([arm(1)["rest"][0][: 300 + phase], arm(1)[GESTURES[stage]][1][:100]])
        after = np.random.default_rng(phase).integers(-128, 128, (400, 8))
        myo = SteppedMyoEmulator(
            EmulatedBracelet(
                np.concatenate([counts, np.tile(counts[-8:], (50, 1)) if fault == "frozen" else after])
            )
        )
        myo._time_s, sent = 0.0, []
        for module in ("driving", "myo.bracelet", "myo.dongle"):
            monkeypatch.setattr(f"jink.runtime.apps.emg.{module}.time", myo)
        monkeypatch.setattr("jink.runtime.apps.emg.myo.dongle.open_serial", lambda *_, myo=myo: myo)
        brick = SimpleNamespace(drive=sent.append, connected=True, problem=None)
        with Bracelet(MyoSettings(myo.bands[0].address, "port")) as bracelet:
            times_s, failed_s = [], None
            for tick in driving.drive(bracelet, decoder, brick, BridgeSettings()):
                times_s.append(tick.time_s)
                if failed_s is None and tick.time_s + 0.05 > len(counts) / 200:
                    failed_s = tick.time_s if fault in ("lost", "garbled") else len(counts) / 200
                    myo.packets_to_drop = 999 * (fault == "lost")
                    if fault == "garbled":
                        garble(myo)
                if tick.time_s > 2.6:
                    break
        moving = [index for index, powers in enumerate(sent) if powers]
        assert bool(moving) == (stage != "resting") and not (tick.state.confident and tick.state.unlocked)
        if moving:
            assert 0 < times_s[moving[0]] - (begins_s + phase / 200) < 0.3
            assert 0 < times_s[moving[-1] + 1] - failed_s < 0.26
