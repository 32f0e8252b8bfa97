"""The files are read here by the ground stations' own rules, under which a misshapen line is skipped."""

import re
from pathlib import Path

import msgspec
import pytest
from jink.runtime.flight.firmware.arducopter import ArduCopter
from jink.runtime.flight.mavlink.parameters import Parameters
from jink.runtime.sim.aircraft.airframes import AIRFRAMES

DEPLOY = Path(__file__).resolve().parents[2] / "deploy"
RENAMED = {
    "ATC_ANGLE_MAX": ("ANGLE_MAX", 100),
    "WP_ACC": ("WPNAV_ACCEL", 100),
    "WP_ACC_Z": ("WPNAV_ACCEL_Z", 100),
    "WP_SPD_UP": ("WPNAV_SPEED_UP", 100),
    **dict.fromkeys(("PSC_JERK_NE", "PSC_NE_JERK"), ("PSC_JERK_XY", 1)),
    **dict.fromkeys(("PSC_JERK_D", "PSC_D_JERK"), ("PSC_JERK_Z", 1)),
}


def rows(name, separators):
    lines = (DEPLOY / name).read_text(encoding="ascii").splitlines()
    return [re.split(separators, line) for line in lines if not line.startswith("#")]


def mission_planner(name):
    return {key: float(value) for key, value in rows(name, "[ ,\t]+")}


def learnt(values):
    parameters = Parameters(ArduCopter())
    for name, value in values.items():
        parameters.store(name, value, 9)
    return parameters


def test_the_arducopter_files_are_the_tuned_profile():
    tuning, newer = AIRFRAMES["copter-tuned"].tuning, mission_planner("quick-arducopter-4.7.param")
    assert mission_planner("quick-arducopter-4.6.param") == tuning
    assert newer.keys() == RENAMED.keys()
    assert {(old, newer[new] * times) for new, (old, times) in RENAMED.items()} == set(tuning.items())


@pytest.mark.parametrize("absent", ["PSC_JERK_(NE|D)", "PSC_(NE|D)_JERK"], ids=["4.7.1", "4.7.0"])
def test_jink_learns_the_same_from_each_naming(absent):
    newer = mission_planner("quick-arducopter-4.7.param")
    parameters = learnt({name: value for name, value in newer.items() if not re.fullmatch(absent, name)})
    assert parameters.agility == learnt(AIRFRAMES["copter-tuned"].tuning).agility != learnt({}).agility
    assert not [name for name in parameters.missing() if name.startswith(("WP", "PSC", "ANGLE"))]


def test_the_px4_file_is_the_tuned_profile():
    found = {}
    for vehicle, component, name, value, kind in rows("quick-px4.params", "\t"):
        assert (vehicle, component) == ("1", "1")
        found[name] = {"6": int, "9": float}[kind](value)
    tuning = AIRFRAMES["px4-tuned"].tuning
    assert found == tuning and all(type(found[name]) is type(tuning[name]) for name in tuning)


def test_the_wheel_takes_each_file_and_the_manual_prices_each_change():
    project = msgspec.toml.decode((DEPLOY.parent / "pyproject.toml").read_bytes())
    patterns = project["tool"]["setuptools"]["package-data"]["jink.deploy"]
    manual = (DEPLOY.parent / "docs/pilot/escape.md").read_text(encoding="utf-8")
    for path in DEPLOY.glob("quick-*"):
        assert any(map(path.match, patterns)) and path.name in manual
    assert all(f"`{name}`" in manual for airframe in AIRFRAMES.values() for name in airframe.tuning)
