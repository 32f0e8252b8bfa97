"""The simulated autopilots have the real ones' traps, or the tests that fly them would prove little."""

import pytest
from flying import ZERO, aircraft
from jink.runtime.flight.firmware.arducopter import COPTER
from jink.runtime.flight.firmware.px4 import PX4
from jink.runtime.flight.vehicle import Sticks


def run(autopilot, span_s, setpoint=None):
    for _ in range(round(span_s / 0.005)):
        if setpoint:
            autopilot.take_setpoint(*setpoint, ZERO)
        autopilot.step()
    return autopilot.copter.state


EAST = (1479, ZERO, (0, 3, 0))


def test_copter_drops_setpoints_outside_guided_and_keeps_the_last_for_3_s():
    autopilot = aircraft("copter-stock")
    assert run(autopilot, 1, EAST).position_m == ZERO
    autopilot.request_mode(COPTER.guided)
    run(autopilot, 0.1, EAST)
    assert run(autopilot, 2.9).velocity_mps[1] > 2.8
    assert run(autopilot, 4).position_m[1] > 8
    assert autopilot.mode_name == "GUIDED"


def test_px4_needs_a_stream_and_returns_with_it():
    autopilot = aircraft("px4")
    assert not autopilot.request_mode(PX4.guided)
    run(autopilot, 0.1, EAST)
    assert autopilot.request_mode(PX4.guided)
    run(autopilot, 1.1)
    assert (autopilot.mode_name, autopilot.in_failsafe) == ("POSCTL", True)
    assert run(autopilot, 3, EAST).position_m[2] > 0.1  # and its height drifts
    assert autopilot.mode_name == "OFFBOARD"


def test_a_mission_forgets_its_speed_and_a_low_throttle_sinks():
    autopilot = aircraft("copter-stock", cruise_mps=2)
    autopilot.sticks = Sticks(0, 0, -1, 0)
    autopilot.request_mode(COPTER.stick_modes[0])
    assert run(autopilot, 3).velocity_mps[2] > 1
    autopilot.request_mode(COPTER.mission)
    assert run(autopilot, 8).velocity_mps[0] == pytest.approx(10, abs=0.1)
