"""Checks of the cameras and their calibration."""

import os
from typing import Iterator

from ...camera.calibration.read import read_calibration
from ...camera.probe import ProbeResult, probe
from .checks import Board, Finding, fail, ok, skip, warn

_CALIBRATE_FIX = "run `jink calib make`, and name its file in camera.calibration"


def check_calibration(board: Board) -> Iterator[Finding]:
    """Checks that the calibration can be read. `check_cameras` compares it with real frames."""
    camera = board.settings.camera
    stereo = len(camera.sources) == 2 or camera.side_by_side
    if not camera.calibration:
        if stereo:
            yield fail("two cameras need a calibration, and none is named", _CALIBRATE_FIX)
        elif camera.sources:
            text = f"none is named, so the view is taken as {camera.field_of_view_deg:g} degrees"
            yield warn(text, _CALIBRATE_FIX)
        else:
            yield skip("none is named")
        return
    if absent := [name for name in camera.calibration if not os.path.exists(name)]:
        fix = (
            "calibrate this aircraft with `jink calib make` (docs/pilot/install.md), "
            "or correct camera.calibration"
        )
        yield fail(f"{absent[0]}: no such file", fix)
        return
    mode = read_calibration(camera.calibration, camera, bool(camera.sources) and not stereo).modes[0]
    focal = f"focal length {mode.cameras[0].matrix[0, 0]:.0f} px"
    if mode.baseline:
        yield ok(f"{focal}, baseline {mode.baseline:.3f} m")
    elif stereo:
        yield fail("it is of one camera, and there are two", _CALIBRATE_FIX)
    else:
        yield ok(f"{focal}, one camera")


def check_cameras(board: Board) -> Iterator[Finding]:
    """Runs the cameras for a moment as a flight would, or reads the running service's status."""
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


def judge_cameras(found: ProbeResult) -> Iterator[Finding]:
    """Turns the result of a camera probe into findings."""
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
