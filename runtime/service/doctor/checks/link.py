"""Whether the autopilot is heard, and answers."""

import time
from typing import Iterator

from ..board import Board
from ..finding import Finding, fail, ok, refused, skip, warn


def check(board: Board) -> Iterator[Finding]:
    status = board.status
    if board.settings.flight.autopilot is None:
        fix = "set flight.autopilot, such as to /dev/jink-uart,921600"
        yield warn("no autopilot is named, so jink can neither warn the pilot nor act", fix)
    elif status and (status.autopilot or status.link_trouble):
        yield (
            refused(status.link_trouble)
            if status.link_trouble
            else ok(f"the service hears {status.autopilot}")
        )
    elif board.link is None:
        yield skip("the service is starting, and has it") if status else refused(board.link_refusal)
    elif board.link.telemetry is None:
        yield refused(board.link.trouble())
    else:
        telemetry, vehicle = board.link.telemetry, board.link.vehicle(time.monotonic())
        name = f"{telemetry.firmware.info.name}, system {board.link.autopilot[0]}"
        if telemetry.parameters.unanswered:
            fix = "check the wire from jink's TX to its RX, any signing key, and its port's flow control"
            yield fail(f"{name}, is heard but answers nothing", fix)
            return
        yield ok(f"{name}, {'armed' if vehicle.armed else 'disarmed'}")
        if not (vehicle.fresh and vehicle.position_valid):
            yield warn(
                "it reports no valid position", "jink acts only with one; wait for GPS, or optical flow"
            )
        if (channel := board.settings.flight.switch_channel) and vehicle.switch is None:
            yield warn(f"no signal on channel {channel}", "turn the transmitter on, and put a switch on it")
