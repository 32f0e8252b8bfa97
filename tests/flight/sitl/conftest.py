"""Flights against the real autopilots. docs/maintainer/supervisor.md says how to run them."""

import os
from contextlib import ExitStack

import pytest
from flight.process import Jink
from flight.sitl.relay import Relay
from flight.sitl.simulator import COMPANION_PORT, start_simulator
from flight.sitl.station import Station
from jink.runtime.flight.firmware.arducopter import COPTER
from jink.runtime.flight.firmware.px4 import PX4
from jink.runtime.sim.aircraft.airframes import AIRFRAMES


class Airfield(ExitStack):
    """Keeps one simulator in the air for as many tests as it will serve."""

    def __init__(self, info, path, folders):
        super().__init__()
        self.info, self._path, self._folders, self._station = info, path, folders, None

    def hovering(self, lacking):
        station = self._station
        lacking = None if (self.info, lacking) == (PX4, "receiver") else lacking
        if station is None or station.spent or station.lacking != lacking:
            self.close()
            station = self._station = Station(self.info, lacking)
            self.callback(station.close)
            simulator = start_simulator(self.info, self._path, self._folders.mktemp("simulator"), lacking)
            self.callback(simulator.wait)
            self.callback(simulator.kill)
            station.spent = True
            station.take_off()
        station.spent = True  # should it not come to a hover
        station.hover()
        station.spent = False
        return station


@pytest.fixture(
    scope="session", params=[("JINK_ARDUCOPTER", COPTER), ("JINK_PX4", PX4)], ids=["copter", "px4"]
)
def airfield(request, tmp_path_factory):
    variable, info = request.param
    if not os.environ.get(variable):
        pytest.skip(f"{variable} names no simulator")
    with Airfield(info, os.environ[variable], tmp_path_factory) as field:
        yield field


@pytest.fixture
def lacking():
    return None


@pytest.fixture
def station(request, airfield, lacking):
    """A test with a parameter `only` or `name` is for that autopilot, or for that airframe's."""
    given = request.node.callspec.params
    meant = AIRFRAMES[given["name"]].info.name if "name" in given else given.get("only")
    if meant not in (None, airfield.info.name):
        pytest.skip("the other autopilot's airframe")
    return airfield.hovering(lacking)


@pytest.fixture
def relay(station):
    with Relay(COMPANION_PORT) as router:
        yield router


@pytest.fixture
def start_jink(station, relay, tmp_path):
    started = []

    def start(until="ready", url=None, **settings):
        jink = Jink(url or relay.urls[0], tmp_path, **settings)
        started.append(jink)
        station.until(lambda: until in jink.said(), timeout_s=40)
        return jink

    yield start
    for jink in started:
        jink.process.kill()
        jink.process.wait()
        print(jink.said())
    assert not any("safety gate" in jink.said() for jink in started)


@pytest.fixture
def tune(station):
    """Sets an airframe's parameters and some more, until the test ends."""

    def set_all(name, changes):
        for key, value in {**AIRFRAMES[name].tuning, **changes}.items():
            station.set_parameter(key, value)

    return set_all
