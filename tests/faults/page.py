"""docs/pilot/faults.md, whose rows are the tests' expectations."""

import re
from pathlib import Path

PAGE = Path(__file__).resolve().parents[2] / "docs/pilot/faults.md"


def table(heading):
    """The rows under a heading by their first cell, each as its other cells by their column."""
    section = PAGE.read_text().partition(f"\n## {heading}\n")[2].partition("\n## ")[0]
    titles, _, *rows = (
        [cell.strip() for cell in line.strip("|").split("|")]
        for line in section.splitlines()
        if line.startswith("|")
    )
    return {row[0]: dict(zip(titles[1:], row[1:])) for row in rows}


def quoted(cell):
    return re.findall("`([^`]+)`", cell)
