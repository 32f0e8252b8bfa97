"""The hottest sensor. A Jetson slows its clocks a little under 100 degrees."""

from contextlib import suppress
from typing import Iterator

from ..board import Board
from ..finding import Finding, fail, ok, skip, warn

WARM_C, HOT_C = 80, 95
_NO_SENSOR = "PMIC-Die"  # always reads 100
_FIX = "fit a fan, or give the heat sink air, and keep the board out of the sun"


def check(board: Board) -> Iterator[Finding]:
    readings_c = {}
    for zone in board.root.glob("sys/class/thermal/thermal_zone*"):
        with suppress(OSError, TypeError, ValueError):  # a part that is powered down gives no number
            readings_c[(zone / "type").read_text().strip()] = int((zone / "temp").read_bytes()) / 1000
    readings_c.pop(_NO_SENSOR, None)
    if not readings_c:
        yield skip("no temperature sensor")
        return
    hottest_c, name = max((degrees, name) for name, degrees in readings_c.items())
    text = f"{name} is at {hottest_c:.0f} C"
    yield fail(text, _FIX) if hottest_c >= HOT_C else warn(text, _FIX) if hottest_c >= WARM_C else ok(text)
