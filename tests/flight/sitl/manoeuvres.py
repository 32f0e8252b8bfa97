"""What several of the flights begin with."""

import pytest
from flying import mode_names
from jink.runtime.flight.firmware.arducopter import COPTER
from jink.runtime.flight.mavlink.protocol import mav

WALL = {"escape": (-1, 0, 0), "fixed": True}


def only(info):
    return pytest.mark.parametrize("only", [info.name])


def waypoint(north_m, east_m=0, up_m=0, wait_s=0):
    return (mav.MAV_CMD_NAV_WAYPOINT, wait_s, 0, north_m, east_m, up_m)


def order(command, first=0, second=0):
    return (command, first, second, 0, 0)


def begin_dodge(station, jink, **threat):
    start_s, origin_m = station.time_s, station.position_m
    jink.alarm(**threat)
    station.until(lambda: station.modes_since(start_s), timeout_s=10)
    return start_s, origin_m


def set_off(station, speed_mps, *items):
    """Items count from 4. The wait keeps ArduCopter from planning its first leg before it has the speed."""
    speed = order(mav.MAV_CMD_DO_CHANGE_SPEED, 1, speed_mps)
    station.upload([waypoint(0), waypoint(0), speed, waypoint(0, wait_s=1), *items])
    station.command(mav.MAV_CMD_DO_SET_MISSION_CURRENT, 1)
    station.set_mode(mode_names(station.info)[3])


def begin_mission(station, start_jink, cruise_mps, *items):
    """Returns jink, once the aircraft has cruised north for 3 s."""
    jink = start_jink()
    set_off(station, cruise_mps, *(items or [waypoint(600)]))
    station.until(lambda: station.drift_mps() > 0.95 * cruise_mps)
    station.wait(3)
    return jink


def pause(station):
    """As a ground station's button does it."""
    if station.info is COPTER:
        station.command(mav.MAV_CMD_DO_PAUSE_CONTINUE, 0)
    else:
        station.set_mode("HOLD")
