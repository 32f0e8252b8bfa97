"""The Jetson's power mode. A low one turns cores off and halves the clocks."""

import re
from typing import Iterator

from ..board import Board
from ..finding import Finding, ok, skip, warn


def check(board: Board) -> Iterator[Finding]:
    if not board.is_jetson:
        yield skip("this is no Jetson")
        return
    try:
        table = (board.root / "etc/nvpmodel.conf").read_text()
        number = int(re.findall(r"pmode:(\d+)", (board.root / "var/lib/nvpmodel/status").read_text())[0])
        modes = {int(n): name for n, name in re.findall(r"(?m)^< *POWER_MODEL +ID=(\d+) +NAME=(\w+)", table)}
        name = modes[number]
    except (OSError, LookupError):
        yield warn("the power mode cannot be read", "run `sudo nvpmodel -q`, and set one with `-m`")
        return
    best = max(modes, key=lambda each: _watts(modes[each]))
    if _watts(name) < _watts(modes[best]):
        fix = f"run `sudo nvpmodel -m {best}`, if the board's supply can give that"
        yield warn(f"the mode is {name}, which is slower than {modes[best]}", fix)
    else:
        yield ok(f"the mode is {name}")


def _watts(name: str) -> float:
    return float("inf") if name.startswith("MAXN") else max(map(int, re.findall(r"(\d+)W", name)), default=0)
