"""docs/maintainer/supervisor.md shows the transition table that the code has."""

import math
import re
from pathlib import Path

from jink.runtime.flight.supervisor import FLYING, TRANSITIONS

PAGE = (Path(__file__).resolve().parents[2] / "docs/maintainer/supervisor.md").read_text("utf-8")
ROWS = [(stage, row) for stage, rows in TRANSITIONS.items() for row in rows]


def test_the_page_lists_every_transition():
    lines = [
        f"| {stage} | {', '.join(state.value for state in row.sources)} | `{row.guard.__name__}` "
        f"| {row.target.value}{f' ({row.timeout_s:g} s)' * math.isfinite(row.timeout_s)} "
        f"| {f'`{row.action.__name__}`' if row.action else ''} |\n"
        for stage, row in ROWS
    ]
    table = "|---|---|---|---|---|\n" + "".join(lines) + "\n"
    assert table in PAGE, f"it should read:\n{table}"


def test_the_diagram_has_every_change_of_state_but_disarming():
    groups = {"Flying": [state.value for state in FLYING], "[*]": []}
    arrows = re.findall(r"(\S+) --> (\w+)", PAGE)
    drawn = {(each, target) for source, target in arrows for each in groups.get(source, [source])}
    changes = {
        (state.value, row.target.value) for _, row in ROWS for state in row.sources if state is not row.target
    }
    disarming = {(source, "IDLE") for source, _ in changes}
    assert changes - disarming <= drawn <= changes
