"""The autopilot's parameters that a dodge depends on. They are only read."""

import time
from typing import Iterator, Optional

from ....flight.agility import MAX_REACH_M
from ..board import Board
from ..finding import Finding, ok, refused, skip, warn


def check(board: Board) -> Iterator[Finding]:
    status = board.status
    if status and status.autopilot:
        yield _judged(board, status.objection)
        return
    link = None if status and status.link_trouble else board.link
    if not (link and link.telemetry) or link.telemetry.parameters.unanswered:
        yield skip("no autopilot answers")
        return
    parameters = link.telemetry.parameters
    yield _judged(board, link.vehicle(time.monotonic()).objection)
    if assumed := parameters.assumed():
        fix = "check the link for lost bytes, or update the firmware"
        yield warn(f"cannot read {', '.join(assumed)}, so stock values are assumed", fix)
    for notice in link.notices():
        problem, _, fix = notice.partition("; ")
        yield warn(problem, fix)
    if parameters.agility.reach_m < MAX_REACH_M:
        fix = f"raise {parameters.firmware.loss_time} to 3, or load a quick-* file (docs/pilot/escape.md)"
        yield warn(f"dodges reach only {parameters.agility.reach_m:.1f} m of {MAX_REACH_M:g}", fix)


def _judged(board: Board, objection: Optional[str]) -> Finding:
    if objection is None:
        return ok("the aircraft would stop by itself if jink died in a dodge")
    return refused(objection)._replace(level="fail" if board.settings.flight.act else "warn")
