"""Joysticks, slow links, and what else runs on them."""

import pytest
from flight.sitl.manoeuvres import begin_dodge, only
from flight.sitl.relay import Relay
from flight.sitl.simulator import SLOW_PORTS
from flying import mode_names
from jink.runtime.flight.firmware.arducopter import COPTER
from jink.runtime.flight.firmware.px4 import PX4
from jink.runtime.flight.mavlink.protocol import mav

# What Mission Planner asks for unless it is told otherwise, by REQUEST_DATA_STREAM.
PLANNERS_RATES_HZ = {2: 2, 6: 2, 10: 4, 11: 4, 12: 2, 1: 2, 3: 2}
GAUGES = ("ATTITUDE_QUATERNION", "LOCAL_POSITION_NED", "RC_CHANNELS", "MANUAL_CONTROL")


def assert_dodges(station, *jinks, meanwhile=lambda: None):
    start_s, origin_m = station.time_s, station.position_m
    for jink in jinks:
        jink.alarm()
    meanwhile()
    station.wait(7)
    farthest_m = station.farthest_m(start_s, origin_m)
    print(f"measured: {farthest_m:.2f} m, handed back after {station.modes[-1][0] - start_s:.1f} s")
    assert station.modes_since(start_s) == mode_names(station.info)[:2]
    assert 1.5 < farthest_m < 3 and not any("cut short" in jink.said() for jink in jinks)


@pytest.mark.parametrize("lacking", ["receiver"])
@pytest.mark.parametrize("stick", [{"roll": -0.5}, {"throttle": 0.4}], ids=["roll", "throttle"])
def test_a_joystick_takes_over(station, start_jink, stick):
    if station.info is COPTER:
        station.stream("RC_CHANNELS", 2)
        station.wait(2)
        assert station.latest["RC_CHANNELS"].chancount == 0
    start_s, _ = begin_dodge(station, start_jink())
    station.wait(0.3)
    taken_s = station.time_s
    station.sticks.update(stick)
    station.wait(2)
    print(f"measured: the pilot had it after {station.modes[-1][0] - taken_s:.2f} s")
    assert station.modes_since(start_s) == mode_names(station.info)[:2]
    assert station.modes[-1][0] - taken_s < 0.6


@only(COPTER)
def test_guided_options_that_spoil_a_dodge_are_refused(station, start_jink, only):
    station.set_parameter("GUID_OPTIONS", 33)
    jink, start_s = start_jink(until="not acting: GUID_OPTIONS is 33; set it to 1"), station.time_s
    station.wait(2, doing=jink.alarm)
    assert not station.modes_since(start_s)


@only(COPTER)
@pytest.mark.parametrize("after_s", [0, 0.5])
def test_a_dodge_outlasts_a_ground_station_that_resets_the_streams(station, start_jink, relay, after_s, only):
    def reset():
        station.wait(after_s)
        planner = mav.MAVLink(relay, 255, 190)
        for group, rate_hz in PLANNERS_RATES_HZ.items():
            planner.request_data_stream_send(1, 1, group, rate_hz, 1)

    jink = start_jink()
    station.wait(4)
    assert_dodges(station, jink, meanwhile=reset)
    relay.down.counts.clear()
    station.wait(2)
    assert relay.down.counts[mav.MAVLINK_MSG_ID_LOCAL_POSITION_NED] > 30


@pytest.mark.parametrize(
    ("line", "only"), [(0, None), (1, None), (2, PX4.name)], ids=["serial", "router", "router, minimal"]
)
def test_at_57600_baud_it_dodges_or_says_why_not(station, start_jink, relay, line, only):
    relay.cut = True
    with Relay(SLOW_PORTS[line], 57600, serial=line == 0) as slow:
        jink = start_jink(until="found", url=slow.urls[0])
        station.wait(10)
        slow.down.counts.clear()
        slow.down.bytes, start_s = 0, station.time_s
        station.wait(10)
        rates = {name: slow.down.counts[getattr(mav, f"MAVLINK_MSG_ID_{name}")] / 10 for name in GAUGES}
        print(f"measured: {slow.down.bytes / 10:.0f} B/s, {rates}")
        if station.info is PX4 and line == 1:
            station.wait(2, doing=jink.alarm)
            assert "not acting: the link is too slow" in jink.said() and not station.modes_since(start_s)
        else:
            assert_dodges(station, jink)


@pytest.mark.parametrize("between_jinks", [True, False], ids=["hub", "router"])
def test_of_two_jinks_exactly_one_acts(station, start_jink, relay, tmp_path, between_jinks):
    relay.between_jinks = between_jinks
    first = start_jink()
    second = start_jink("another jink has", relay.urls[1], state_folder=str(tmp_path / "second"))
    assert_dodges(station, first, second)
    assert "dodging" in first.said() and "dodging" not in second.said()
    first.kill()
    station.until(lambda: second.said().rstrip().endswith("ready"), timeout_s=15)
    assert_dodges(station, second)
