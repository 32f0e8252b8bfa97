"""Flights against the real autopilots. docs/flight.md says how to run them, and links to the results."""

import os

import pytest
from flight.process import Jink
from flight.sitl.station import JINK_URL, Station, start_simulator
from jink.runtime.flight.firmware.arducopter import COPTER
from jink.runtime.flight.firmware.px4 import PX4
from jink.runtime.sim.airframes import AIRFRAMES


@pytest.fixture(
    scope="session", params=[("JINK_ARDUCOPTER", COPTER), ("JINK_PX4", PX4)], ids=["copter", "px4"]
)
def airborne(request, tmp_path_factory):
    variable, info = request.param
    if not os.environ.get(variable):
        pytest.skip(f"{variable} names no simulator")
    station = Station(info)
    simulator = start_simulator(info, os.environ[variable], tmp_path_factory.mktemp("simulator"))
    try:
        station.take_off()
        yield station
    finally:
        simulator.kill()
        simulator.wait()
        station.close()


@pytest.fixture
def station(airborne):
    airborne.hover()
    return airborne


@pytest.fixture
def start_jink(station, tmp_path):
    started = []

    def start(until="ready", **settings):
        started.append(Jink(JINK_URL, tmp_path, **settings))
        station.until(lambda: until in started[-1].said(), patience_s=30)
        return started[-1]

    yield start
    for jink in started:
        jink.process.kill()
        jink.process.wait()
        print(jink.said())


@pytest.fixture
def tune(station):
    """Sets an airframe's parameters and some more, until the test ends."""
    earlier = {}

    def set_all(name, changes):
        if AIRFRAMES[name].info is not station.info:
            pytest.skip("the other autopilot's airframe")
        for key, value in {**AIRFRAMES[name].tuning, **changes}.items():
            earlier[key] = station.set_parameter(key, value)

    yield set_all
    for key, value in earlier.items():
        station.set_parameter(key, value)
