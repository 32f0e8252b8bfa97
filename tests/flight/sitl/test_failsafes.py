"""The autopilot's failsafes fire while jink holds, and a dodge sets none of them off."""

import pytest
from flight.sitl.manoeuvres import WALL, begin_dodge, begin_mission, only, pause
from flying import mode_names
from jink.runtime.flight.firmware.arducopter import COPTER
from jink.runtime.flight.firmware.px4 import PX4


def lose(station, what):
    if what == "station":
        station.station_lost = True
    elif what == "radio":
        station.radio_lost = True
        if station.info is COPTER:
            station.set_parameter("SIM_RC_FAIL", 1)
    else:
        station.spent = True  # a low battery is not forgotten
        flat = {"BAT_LOW_THR": 0.99, "BAT_CRIT_THR": 0.98, "COM_LOW_BAT_ACT": 3}
        if station.info is COPTER:
            flat = {"BATT_FS_LOW_ACT": 2, "BATT_LOW_TIMER": 1, "BATT_LOW_VOLT": 50}
        for name, value in flat.items():
            station.set_parameter(name, value)


def guard_the_station(station):
    station.set_parameter(*(("FS_GCS_ENABLE", 1) if station.info is COPTER else ("NAV_DLL_ACT", 2)))


@pytest.mark.parametrize(
    ("only", "protection"),
    [
        (COPTER.name, {"FS_OPTIONS": 3}),
        (COPTER.name, {"FS_OPTIONS": 7}),
        (PX4.name, {"COM_RCL_EXCEPT": 1}),
        (PX4.name, {"COM_RCL_EXCEPT": 5}),
    ],
    ids=["copter-excepted", "copter-guided too", "px4-excepted", "px4-offboard too"],
)
def test_a_dodge_out_of_radio_range_sets_off_no_return(station, start_jink, only, protection):
    guided, _, _, mission = mode_names(station.info)
    for name, value in {**protection, **({"COM_OBL_RC_ACT": 5} if station.info is PX4 else {})}.items():
        station.set_parameter(name, value)
    jink = begin_mission(station, start_jink, 3)
    lose(station, "radio")
    station.wait(4)
    start_s = station.time_s
    jink.alarm()
    station.wait(14)
    print(f"measured: {station.modes_since(start_s)}")
    assert station.modes_since(start_s) == (
        [guided, mission] if protection.get("COM_RCL_EXCEPT") == 5 else []
    )
    assert station.mode == mission and station.speed_mps > 2


@only(PX4)
@pytest.mark.parametrize("exceptions", [1, 5])
def test_a_dodge_out_of_the_stations_range_sets_off_no_return(station, start_jink, exceptions, only):
    if station.version < (1, 16):
        pytest.skip("this release lacks it")
    guard_the_station(station)
    station.set_parameter("COM_DLL_EXCEPT", exceptions)
    station.set_parameter("COM_DL_LOSS_T", 5)
    jink = begin_mission(station, start_jink, 3)
    lose(station, "station")
    station.wait(7)
    start_s = station.time_s
    jink.alarm()
    station.wait(14)
    assert station.modes_since(start_s) == (["OFFBOARD", "MISSION"] if exceptions == 5 else [])
    assert ("COM_DLL_EXCEPT is 1; set it to 5" in jink.said()) == (exceptions == 1)
    assert station.mode == "MISSION" and station.speed_mps > 2


@pytest.mark.parametrize(
    ("only", "hold", "lost"),
    [
        (COPTER.name, "BRAKE", "radio"),
        *((COPTER.name, "GUIDED", lost) for lost in ("radio", "station", "battery")),
        (COPTER.name, "BRAKE", "battery"),
        *((PX4.name, "HOLD", lost) for lost in ("radio", "station", "battery")),
    ],
)
def test_a_failsafe_fires_while_holding(station, start_jink, only, hold, lost):
    if hold != "BRAKE":
        guard_the_station(station)
    jink = begin_mission(station, start_jink, 3)
    if station.info is COPTER:
        pause(station)
        station.wait(4)
    begin_dodge(station, jink, **({} if station.info is COPTER else WALL))
    station.until(lambda: f"holding in {hold}" in jink.said(), timeout_s=20)
    station.wait(4)
    assert station.mode == hold
    lost_s = station.time_s
    lose(station, lost)
    station.until(lambda: station.mode != hold, timeout_s=40)
    print(f"measured: {station.mode} after {station.time_s - lost_s:.1f} s")
    station.wait(2, doing=jink.alarm)
    assert station.modes_since(lost_s) == ["RTL"]
