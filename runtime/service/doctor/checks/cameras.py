"""Runs the cameras for a moment, as a flight would."""

from typing import Iterator

from ....camera.probe import Findings, probe
from ..board import Board
from ..finding import Finding, fail, ok, skip, warn


def check(board: Board) -> Iterator[Finding]:
    if board.status:
        if board.status.camera_inhibit_reason:
            yield fail(
                board.status.camera_inhibit_reason,
                "the service's log has the remedy: `journalctl -u jink -e`",
            )
        elif board.status.ready:
            yield ok(f"the service takes {board.status.rate_hz:.0f} frames a second")
        else:
            yield skip("the service is starting, and has them")
        return
    yield from judge_cameras(probe((), board.settings.camera))


def judge_cameras(found: Findings) -> Iterator[Finding]:
    yield from (fail(*fault) for fault in found.faults)
    if found.rig and found.rate_hz and not found.faults:
        skew = "" if found.skew_ms is None else f", {found.skew_ms:.1f} ms apart"
        yield ok(
            f"{found.rig.eyes} x {found.rig.width}x{found.rig.height} at {found.rate_hz:.0f} Hz, "
            f"{found.age_ms:.0f} ms old{skew}"
        )
    elif not found.faults:
        yield fail("fewer than two frames came", "check camera.sources")
    yield from (warn(*fault) for fault in found.advice)
