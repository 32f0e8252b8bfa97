"""Reads a clip's `boxes.csv`."""

import math
from pathlib import Path
from typing import Dict, List, Optional, Tuple

from ...common.sheets import Sheet

Box = Tuple[float, float, float, float]  # x, y, width, height
BOXES_FILE = "boxes.csv"
MAX_MB = 64
_COLUMNS = ("frame", "x", "y", "w", "h")
_ALSO = {"width": "w", "height": "h"}


def read_boxes(path: Path) -> Dict[int, List[Box]]:
    """Each listed frame's boxes. A row with only a frame's number says that it has no drone."""
    sheet = Sheet(path, MAX_MB, _columns, ",".join(_COLUMNS), separators=",;\t| ")
    columns = sheet.layout
    boxes: Dict[int, Dict[Box, None]] = {}
    for line, row in sheet.rows():
        cells = [row[column].strip() for column in columns]
        frame, x, y, width, height = values = sheet.numbers(line, row, columns)
        if frame < 0 or frame % 1:
            raise sheet.fault(line, columns[0], f"{cells[0][:20]!r} is not the number in a file's name")
        found = boxes.setdefault(int(frame), {})
        if any(cells[1:]):
            for value, column, least in zip(values[1:], columns[1:], (-math.inf, -math.inf, 0, 0)):
                if not value > least:
                    raise sheet.fault(line, column, "missing" if math.isnan(value) else "the box has no size")
            found[x, y, width, height] = None  # a repeated row counts once
    return {frame: list(found) for frame, found in boxes.items()}


def _columns(names: List[str]) -> Optional[List[int]]:
    names = [_ALSO.get(name, name) for name in names]
    return list(map(names.index, _COLUMNS)) if all(names.count(each) == 1 for each in _COLUMNS) else None
