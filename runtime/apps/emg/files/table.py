"""Recognises the layout of an EMG file, and reads its rows."""

import csv
import re
from pathlib import Path
from typing import List, NamedTuple, Tuple

import numpy as np

from .....models.gestures.takes import CHANNELS
from ....common.csv_reader import MAX_TITLE_LINES, LogColumns, header_candidates, read_log, split_line
from ....common.files import read_lines
from ....errors import InputError
from ..settings import tidy_name
from .writing import HEADER

LIMIT_MB = 128  # about four hours
MAX_LABEL = 100  # letters
_UCI_HEADER = ("time", *(f"channel{number}" for number in range(1, CHANNELS + 1)), "class")
_MYO_HEADER = ("timestamp", *(f"emg{number}" for number in range(1, CHANNELS + 1)), "label")
_HEADERS = {"jink": HEADER, "uci": _UCI_HEADER, "myo": _MYO_HEADER}
_NUMBER = re.compile(r"[-+\N{MINUS SIGN}]?(\d+[.,]?\d*|[.,]\d+)(e[-+\N{MINUS SIGN}]?\d+)?")
_FIX = f"give a CSV with the header {','.join(HEADER[:2])},...,{','.join(HEADER[-2:])}"


class Table(NamedTuple):
    layout: str  # jink, uci, myo or bare
    numbers: np.ndarray  # the time if there is one, then the channels
    labels: np.ndarray  # for each row an index into `texts`
    texts: List[str]


def read_table(path: Path) -> Table:
    if path.is_dir():
        raise InputError(f"{path}: is a folder; name the recordings in it, as in {path / '*.csv'}")
    lines = read_lines(path, LIMIT_MB)
    try:
        layout, columns = _find_layout(lines)
        numbers, labels, texts = read_log(lines, columns)
        if len(longest := max(texts, key=len)) > MAX_LABEL:
            raise ValueError(f"the label {longest[:20]!r} runs on for {len(longest)} letters; shorten it")
        return Table(layout, numbers, labels, list(map(tidy_name, texts)))
    except (ValueError, csv.Error) as error:
        raise InputError(f"{path}: {error}" + ("" if ";" in str(error) else f"; {_FIX}")) from None


def _find_layout(lines: List[str]) -> Tuple[str, LogColumns]:
    for index, separator, written in header_candidates(lines):
        cells = [re.sub(r"[\s_#]", "", cell).lower() for cell in written]
        filled = [column for column, cell in enumerate(cells) if cell]
        if len(filled) < CHANNELS:
            continue
        for layout, (*wanted, label) in _HEADERS.items():
            if all(cells.count(name) == 1 for name in wanted) and cells.count(label) <= 1:
                numbers, labels = (
                    list(map(cells.index, wanted)),
                    cells.index(label) if label in cells else None,
                )
                return layout, LogColumns(separator, index + 1, numbers, labels, CHANNELS)
        if len(filled) <= CHANNELS + 1 and all(_NUMBER.fullmatch(cells[column]) for column in filled):
            return "bare", _headerless_columns(lines, index, separator)
        raise ValueError(f"line {index + 1} is neither a known header nor eight channels")
    raise ValueError("no EMG is in it")


def _headerless_columns(lines: List[str], first_line: int, separator: str) -> LogColumns:
    """Looks at several rows: a cell that the first lacks must not shift the channels, or lose the labels."""
    rows = (split_line(line, separator) for line in lines[first_line : first_line + MAX_TITLE_LINES])
    filled = sorted({column for row in rows for column, cell in enumerate(row) if cell.strip()})
    return LogColumns(separator, first_line, filled[:CHANNELS], next(iter(filled[CHANNELS:]), None), CHANNELS)
