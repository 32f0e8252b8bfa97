import configparser
import shlex
from contextlib import closing
from pathlib import Path
from types import SimpleNamespace

from bridging import trained
from jink.models.gestures.model import to_bytes
from jink.runtime.apps.emg.cli import drive
from jink.runtime.apps.emg.doctor import check
from jink.runtime.apps.emg.port import open_serial
from jink.runtime.apps.emg.settings import BridgeSettings
from jink.runtime.settings import Settings, load_settings


def levels(**bridge):
    findings = list(check(SimpleNamespace(settings=Settings(bridge=BridgeSettings(**bridge)))))
    assert all(finding.fix for finding in findings if finding.level in ("warn", "fail"))
    return [finding.level for finding in findings]


def test_a_drone_without_the_bridge_passes_and_the_animat_needs_only_a_brick(nxt):
    assert levels() == ["skip"]
    assert levels(nxt=nxt.settings) == ["ok"]
    with closing(open_serial(nxt.path, "")):
        assert levels(nxt=nxt.settings) == ["warn"]


def test_each_part_is_checked_and_no_motor_is_touched(myo, nxt, tmp_path):
    (tmp_path / "model").write_bytes(to_bytes(trained()))
    parts = {"myo": myo.settings, "nxt": nxt.settings}
    assert levels(**parts, model=str(tmp_path / "model")) == ["ok"] * 3
    nxt.firmware.battery_v = 6.0
    myo.unplug()
    assert levels(**parts) == ["fail", "warn", "fail"]
    assert not any(any(motor.command) for motor in nxt.firmware.motors.values())


def test_the_unit_runs_a_real_command_below_the_vision_loop():
    unit = configparser.ConfigParser(interpolation=None)
    unit.read(Path(__file__).parents[3] / "systemd" / "jink-bridge.service")
    _, *words = shlex.split(unit["Service"]["ExecStart"])
    assert words[:2] == ["emg", "drive"]
    options = drive.make_context("drive", words[2:]).params
    assert options["wait"] and load_settings(None, options["assignments"]).record.folder
    assert int(unit["Service"]["Nice"]) > 0
