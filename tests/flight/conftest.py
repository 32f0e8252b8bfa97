from contextlib import ExitStack

import pytest
from flying import Flight, aircraft


@pytest.fixture(params=["copter-stock", "px4"])
def airframe(request):
    return request.param


@pytest.fixture
def take_off():
    """Starts a lockstep flight, and gives jink a second to get ready."""
    with ExitStack() as exits:

        def start(autopilot, **settings):
            flight = exits.enter_context(Flight(autopilot, **settings))
            flight.coast(1.0)
            return flight

        yield start


@pytest.fixture
def hover(take_off, airframe):
    return take_off(aircraft(airframe))


@pytest.fixture
def cruise(take_off, airframe):
    return take_off(aircraft(airframe, cruise_mps=3.0))
