"""The link without a supervisor, for commands that only look or speak. It cannot move the aircraft."""

import time
from contextlib import closing, contextmanager
from typing import Callable, Iterator

from ..errors import InputError
from .link import Link
from .settings import FlightSettings

_TICK_S = 0.01


@contextmanager
def listening(settings: FlightSettings) -> Iterator[Link]:
    if settings.autopilot is None:
        raise InputError("no autopilot is named; set flight.autopilot")
    link = Link(settings.autopilot, settings)
    with closing(link.transport):
        link.open(time.monotonic())
        yield link


def listen(link: Link, until: Callable[[], object], timeout_s: float) -> bool:
    """Keeps the conversation going. False if the patience ran out first."""
    deadline_s = time.monotonic() + timeout_s
    while not until():
        if time.monotonic() > deadline_s:
            return False
        link.transport.wait(_TICK_S)
        for message, sender in link.receive(time.monotonic()):
            link.take(message, sender, time.monotonic())
        link.keep_up(time.monotonic())
    return True
