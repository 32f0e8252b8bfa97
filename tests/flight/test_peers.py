"""Several aircraft on one link, and several jinks on one aircraft."""

import math
import socket
from contextlib import ExitStack, suppress

import pytest
from flying import Flight, aircraft, throw
from jink.runtime.flight.interface import FlightInterface
from jink.runtime.flight.settings import FlightSettings
from jink.runtime.perception.threat import UNSEEN
from jink.runtime.sim.aircraft.autopilot_port import AutopilotPort
from jink.runtime.sim.aircraft.lockstep import free_port


class Field(Flight):
    """A flight on whose UDP port a stranger sends too."""

    stranger = None

    def meet(self, system=1, same_router=False):
        url = self._settings.autopilot.replace("udpin", "udpout")
        self.stranger = AutopilotPort(aircraft("copter-stock"), url, system)
        self._exits.callback(self.stranger.transport.close)
        self._met_s = self.time_s
        if same_router:
            self.stranger.wire.codec.file = self.port.transport
            self.stranger._periods_s = self.port._periods_s
        return self.stranger

    def _tick(self, *step_s):
        super()._tick(*step_s)
        if self.stranger:
            self.stranger.advance(self.time_s - self._met_s)


@pytest.fixture
def field():
    with Field(aircraft("copter-stock")) as flight:
        yield flight


@pytest.mark.parametrize(
    ("system", "same_router", "reason"),
    [
        (1, False, "two aircraft have id 1; give each its own"),
        (1, True, "two aircraft have id 1; give each its own"),
        (2, False, "two aircraft; set flight.system_id"),
        (2, True, "two aircraft; set flight.system_id"),
    ],
)
def test_it_stands_down_while_a_second_aircraft_is_heard_and_no_longer(field, system, same_router, reason):
    field.coast(4)
    stranger = field.meet(system, same_router)
    field.coast(2)
    assert field.fly(0.5, throw()).standing_down == reason and not field.moves()
    stranger.connected = False
    field.coast(5)
    assert field.see(throw()).acted
    field.coast(5)
    assert field.modes == ["GUIDED", "LOITER"] and not stranger.autopilot.modes


def test_a_system_id_tells_two_aircraft_apart():
    with Field(aircraft("copter-stock"), system_id=1) as field:
        field.meet(2)
        field.coast(2)
        assert field.see(throw()).acted


def test_a_dodge_stays_with_its_aircraft_when_another_of_the_same_id_appears(field):
    field.coast(2)
    field.fly(0.2, throw())
    stranger = field.meet()
    field.coast(6)
    assert field.modes == ["GUIDED", "LOITER"] and field.farthest_m > 1.5 and not stranger.received


@pytest.mark.parametrize("system", [1, 2])
@pytest.mark.parametrize("overlap_s", [0, 1])
def test_an_aircraft_that_is_heard_first_and_briefly_does_not_keep_the_link(field, system, overlap_s):
    field.port.connected, stranger = False, field.meet(system)
    field.coast(2 - overlap_s)
    field.port.connected = True
    field.coast(overlap_s)
    stranger.connected = False
    field.coast(6)
    assert field.see(throw()).acted
    field.coast(5)
    assert field.modes == ["GUIDED", "LOITER"]


@pytest.mark.parametrize(("system", "overlap_s"), [(1, 2), (2, 2), (2, 0)])
def test_when_its_own_aircraft_falls_silent_it_does_not_fly_a_stranger(field, system, overlap_s):
    field.coast(15)
    stranger = field.meet(system)
    field.coast(overlap_s)
    field.port.connected = False
    field.fly(20, throw())
    assert not stranger.autopilot.modes
    stranger.connected, field.port.connected = False, True
    field.coast(5)
    assert field.see(throw()).acted


class Router:
    """Joins jinks to one autopilot. Like mavlink-router, it may pass nothing from one jink to another."""

    def __init__(self, exits, folder, airframe, between_jinks):
        self._exits, self._folder, self._between_jinks = exits, folder, between_jinks
        self.autopilot, self.jinks, self._places = aircraft(airframe), [], []
        self._socket = exits.enter_context(socket.socket(type=socket.SOCK_DGRAM))
        self._socket.bind(("127.0.0.1", 0))
        self._socket.setblocking(False)
        self._autopilot_at = ("127.0.0.1", free_port())
        self.port = AutopilotPort(self.autopilot, f"udpin:127.0.0.1:{self._autopilot_at[1]}")
        exits.callback(self.port.close)

    def start_jink(self, act=True, **more):
        self._places.append(("127.0.0.1", free_port()))
        url = f"udpin:127.0.0.1:{self._places[-1][1]}"
        settings = FlightSettings(url, act, 3.0, state_folder=str(self._folder), **more)
        jink = FlightInterface(settings, lambda: self.autopilot.time_s, self.autopilot.step)
        self.jinks.append(self._exits.enter_context(jink))
        self.port.transport.peer = self._socket.getsockname()

    def fly(self, span_s, threat=None):
        """Returns whether each jink acted on the first frame."""
        acted = [jink.react(self.autopilot.time_s, threat, UNSEEN).acted for jink in self.jinks]
        for _ in range(round(span_s / 0.01)):
            self._forward()
            self.port.advance(self.autopilot.time_s + 0.01)
            self._forward()
            for jink in self.jinks:
                jink.pump()
        return acted

    def _forward(self):
        with suppress(BlockingIOError):
            while True:
                data, sender = self._socket.recvfrom(65536)
                everyone = self._between_jinks or sender == self._autopilot_at
                for place in (self._autopilot_at, *self._places * everyone):
                    if place != sender:
                        self._socket.sendto(data, place)


@pytest.fixture(params=[True, False], ids=["hub", "router"])
def router(request, tmp_path, airframe):
    with ExitStack() as exits:
        yield Router(exits, tmp_path, airframe, request.param)


@pytest.mark.parametrize("later_s", [0, 0.05, 3])
@pytest.mark.parametrize("component_id", [191, 192])
def test_of_two_jinks_exactly_one_acts(router, later_s, component_id):
    router.start_jink()
    router.fly(later_s)
    router.start_jink(component_id=component_id)
    router.fly(1.2)
    acted = router.fly(6, throw())
    assert sorted(acted) == [False, True] and (acted[0] or later_s < 1)
    assert (
        1.5 < math.hypot(*router.autopilot.copter.state.position_m) < 3 and len(router.autopilot.modes) == 2
    )
    router.fly(0.02)
    assert (
        router.jinks[acted.index(False)].supervisor.reaction.standing_down == "another jink has this aircraft"
    )


def test_the_second_jink_acts_once_the_first_has_gone(router):
    for _ in range(2):
        router.start_jink()
        router.fly(2)
    del router.jinks[0]
    router.fly(4)
    assert router.fly(0.1, throw()) == [True]


def test_a_jink_that_only_warns_takes_nothing_from_one_that_acts(router):
    for act in (False, True):
        router.start_jink(act)
        router.fly(2)
    assert router.fly(0.1, throw()) == [False, True]
