"""Whether the settings can fly, and what they let the service do."""

from typing import Iterator

from ....flight.interface import FlightInterface
from ....settings import check_flyable
from ...policy import lacking, unattended
from ..board import Board
from ..finding import Finding, ok, warn


def check(board: Board) -> Iterator[Finding]:
    settings = unattended(board.settings)
    flight = settings.flight
    check_flyable(settings)
    FlightInterface(flight)  # it refuses what a run would, and opens nothing
    if keys := lacking(board.settings):
        yield warn("flight.act is true, but the service only warns", f"set {' and '.join(keys)}")
    elif flight.act:
        yield ok(f"jink acts, within {flight.clear_m:g} m, while channel {flight.switch_channel} is high")
    else:
        yield ok("jink only warns; to let it act, set flight.act, flight.clear_m and flight.switch_channel")
