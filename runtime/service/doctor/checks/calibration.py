"""Whether the calibration is there and can be read. The cameras' check holds it against their frames."""

import os
from typing import Iterator

from ....camera.calibration.read import read_calibration
from ..board import Board
from ..finding import Finding, fail, ok, skip, warn

_MAKE = "run `jink calib make`, and name its file in camera.calibration"


def check(board: Board) -> Iterator[Finding]:
    camera = board.settings.camera
    stereo = len(camera.sources) == 2 or camera.side_by_side
    if not camera.calibration:
        if stereo:
            yield fail("two cameras need a calibration, and none is named", _MAKE)
        elif camera.sources:
            yield warn(f"none is named, so the view is taken as {camera.field_of_view_deg:g} degrees", _MAKE)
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
        yield fail("it is of one camera, and there are two", _MAKE)
    else:
        yield ok(f"{focal}, one camera")
