"""The rows of an EMG file, however a spreadsheet has saved them."""

import csv
import re
from collections import defaultdict
from functools import partial
from itertools import count
from pathlib import Path
from typing import Dict, Iterator, List, NamedTuple, Optional

import numpy as np

from .....models.gestures.takes import CHANNELS
from ....common.files import read_lines
from ....errors import InputError
from ..settings import tidy_name
from .writing import HEADER

LIMIT_MB = 128  # about four hours
TITLE_LINES = 50
MAX_LABEL = 100  # letters
_BLOCK_LINES = 2000  # an odd row slows only its own block
_UCI_HEADER = ("time", *(f"channel{number}" for number in range(1, CHANNELS + 1)), "class")
_MYO_HEADER = ("timestamp", *(f"emg{number}" for number in range(1, CHANNELS + 1)), "label")
_HEADERS = {"jink": HEADER, "uci": _UCI_HEADER, "myo": _MYO_HEADER}
_NUMBER = re.compile(r"[-+\N{MINUS SIGN}]?(\d+[.,]?\d*|[.,]\d+)(e[-+\N{MINUS SIGN}]?\d+)?")
# Thousands, where they cannot be taken for decimals: by a space or an apostrophe, or with a further mark.
_GROUPING = re.compile(
    r"(?<=\d)([ \xa0\u2009\u202f'\u2019](?=\d{3})"
    r"|[,.](?=\d{3}[,.])|(?<=,\d{3}),(?=\d{3})|(?<=\.\d{3})\.(?=\d{3}))"
)
_FIX = f"give a CSV with the header {','.join(HEADER[:2])},...,{','.join(HEADER[-2:])}"


class Table(NamedTuple):
    layout: str  # jink, uci, myo or bare
    numbers: np.ndarray  # the time if there is one, then the channels
    labels: np.ndarray  # for each row an index into `texts`
    texts: List[str]


class _Columns(NamedTuple):
    layout: str
    separator: str
    first_line: int
    numbers: List[int]
    label: Optional[int]


def read_table(path: Path) -> Table:
    if path.is_dir():
        raise InputError(f"{path}: is a folder; name the recordings in it, as in {path / '*.csv'}")
    lines = read_lines(path, LIMIT_MB)
    try:
        return _read_rows(lines, _find_columns(lines))
    except (ValueError, csv.Error) as error:
        raise InputError(f"{path}: {error}" + ("" if ";" in str(error) else f"; {_FIX}")) from None


def _find_columns(lines: List[str]) -> _Columns:
    for number, line in enumerate(lines[:TITLE_LINES]):
        for separator in "\t;,":
            cells = [re.sub(r"[\s_#]", "", cell).lower() for cell in _cells(line, separator)]
            filled = [column for column, cell in enumerate(cells) if cell]
            if len(filled) < CHANNELS:
                continue
            for layout, (*wanted, label) in _HEADERS.items():
                if all(cells.count(name) == 1 for name in wanted) and cells.count(label) <= 1:
                    label_column = cells.index(label) if label in cells else None
                    return _Columns(
                        layout, separator, number + 1, list(map(cells.index, wanted)), label_column
                    )
            if len(filled) <= CHANNELS + 1 and all(_NUMBER.fullmatch(cells[column]) for column in filled):
                return _bare_columns(lines, number, separator)
            raise ValueError(f"line {number + 1} is neither a known header nor eight channels")
    raise ValueError("no EMG is in it")


def _bare_columns(lines: List[str], first_line: int, separator: str) -> _Columns:
    """By several rows: a cell that the first one lacks must not shift the channels, or lose the labels."""
    rows = (_cells(line, separator) for line in lines[first_line : first_line + TITLE_LINES])
    filled = sorted({column for row in rows for column, cell in enumerate(row) if cell.strip()})
    return _Columns("bare", separator, first_line, filled[:CHANNELS], next(iter(filled[CHANNELS:]), None))


def _read_rows(lines: List[str], columns: _Columns) -> Table:
    codes: Dict[str, int] = defaultdict(count().__next__)
    blocks = [np.empty((0, len(columns.numbers) + 1))]
    end = len(lines) - _ends_torn(lines, columns)
    for start in range(columns.first_line, end, _BLOCK_LINES):
        block = lines[start : min(start + _BLOCK_LINES, end)]
        try:
            blocks.append(_plain_rows(block, columns, codes))
        except ValueError:
            header = lines[columns.first_line - 1] if columns.first_line else ""
            blocks.append(_any_rows(block, start + 1, header, columns, codes))
    table = np.concatenate(blocks)
    if not len(table):
        raise ValueError("no row follows the header; check that it is the right file")
    if not np.isfinite(table).all():
        raise ValueError(f"data row {np.isfinite(table).all(1).argmin() + 1} is not finite; correct it")
    if len(longest := max(codes, key=len)) > MAX_LABEL:
        raise ValueError(f"the label {longest[:20]!r} runs on for {len(longest)} letters; shorten it")
    return Table(columns.layout, table[:, :-1], table[:, -1].astype(np.int32), list(map(tidy_name, codes)))


def _ends_torn(lines: List[str], columns: _Columns) -> bool:
    """A power cut or a full disk can end a file anywhere in a row, even within its label."""
    if len(lines) < columns.first_line + 2:
        return False
    before, last = (_cells(line.rstrip("\0"), columns.separator) for line in lines[-2:])
    if columns.label is not None and columns.label == len(last) - 1 == len(before) - 1:
        return last[-1] not in ("", before[-1]) and before[-1].startswith(last[-1])
    return len(last) - (last[-1:] in ([""], ["-"])) <= max(columns.numbers) or lines[-1].endswith("\0")


def _plain_rows(lines: List[str], columns: _Columns, codes: Dict[str, int]) -> np.ndarray:
    """The numbers and the label's code, ten times as fast as `_any_rows`. Raises ValueError at any oddity."""
    if not (text := "".join(lines)) or '"' in text:
        raise ValueError
    # The Nano's NumPy 1.23 writes past its buffer on a row that ends in a separator (numpy/numpy#22833).
    lines = [f"{line} " if line[-1:] == columns.separator else line for line in lines]
    load = partial(np.loadtxt, lines, delimiter=columns.separator, comments=None, ndmin=2, encoding=None)
    if columns.label is None:
        return np.insert(load(usecols=columns.numbers), len(columns.numbers), codes[""], axis=1)
    return load(usecols=[*columns.numbers, columns.label], converters={columns.label: codes.__getitem__})


def _any_rows(
    lines: List[str], first: int, header: str, columns: _Columns, codes: Dict[str, int]
) -> np.ndarray:
    """Allows quotes, notes of several lines, decimal commas, thousands, blank rows and a repeated header."""
    values: List[float] = []
    width, quoted = max(*columns.numbers, columns.label or 0) + 1, False
    for number, line in enumerate(lines, first):
        row = _cells(line, columns.separator)
        within_cell, quoted = quoted, quoted != line.count('"') % 2
        if line == header or not "".join(row).strip() or (within_cell and len(row) < CHANNELS):
            continue
        row += [""] * (width - len(row))
        values += _numbers(row, columns.numbers, number)
        values.append(codes["" if columns.label is None else row[columns.label]])
    return np.reshape(values, (-1, len(columns.numbers) + 1))


def _numbers(row: List[str], columns: List[int], line: int) -> Iterator[float]:
    cells = _GROUPING.sub("", "\n".join([row[column] for column in columns]))
    for column, cell in zip(columns, cells.replace(",", ".").replace("\N{MINUS SIGN}", "-").split("\n")):
        try:
            yield float(cell)
        except ValueError:
            raise ValueError(
                f"line {line}, column {column + 1}: {row[column][:20]!r} is not a number; "
                "correct or delete the row"
            ) from None


def _cells(line: str, separator: str) -> List[str]:
    """One line alone, so that a quote left open cannot swallow the rows after it."""
    return next(csv.reader([line], delimiter=separator, skipinitialspace=True), [])
