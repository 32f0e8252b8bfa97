"""Reads CSV files however a spreadsheet or a logger has saved them.

The separator and the header are found below any title rows. Blank rows and repeated headers are skipped, and
decimal commas are understood. `CsvReader` is for tables that people edit, and refuses what is ambiguous.
`read_log` is for long numeric logs: it is ten times as fast, and tolerates the damage that a log can have.
"""

import csv
import math
import re
from collections import defaultdict
from contextlib import suppress
from functools import partial
from itertools import chain, count, islice
from pathlib import Path
from typing import (
    Any,
    Callable,
    Dict,
    Generic,
    Iterable,
    Iterator,
    List,
    NamedTuple,
    Optional,
    Sequence,
    Tuple,
    TypeVar,
)

import numpy as np

from ..errors import InputError
from .files import read_lines

MAX_TITLE_LINES = 50
SEPARATORS = "\t;,"
_MAX_VALUE = 1e15
_EMPTY = ("", "na", "n/a", "#n/a", "null", "none")
_THOUSANDS = re.compile(r"[-+]?[1-9]\d{0,2}([.,])\d{3}")
_DECIMAL = re.compile(r"[-+]?\d*([.,])\d+")
# Thousands separators that cannot be decimal marks: a space, an apostrophe, or one beside a further mark.
_GROUPING = re.compile(
    r"(?<=\d)([ \xa0\u2009\u202f'\u2019](?=\d{3})"
    r"|[,.](?=\d{3}[,.])|(?<=,\d{3}),(?=\d{3})|(?<=\.\d{3})\.(?=\d{3}))"
)
_SAMPLED_ROWS = 200
_BLOCK_LINES = 2000  # an irregular row slows only its own block
_SENTINEL = "\N{END OF TEXT}"  # appended as a last row, which only an open quote can hide
Layout = TypeVar("Layout")


def split_line(line: str, separator: str) -> List[str]:
    """Returns the cells of one line. A quote that is left open ends with the line."""
    return next(_reader([line], separator), [])


def header_candidates(lines: List[str], separators: str = SEPARATORS) -> Iterator[Tuple[int, str, List[str]]]:
    """Yields each line that could be the header, split by each separator: (index, separator, cells)."""
    for index, line in enumerate(lines[:MAX_TITLE_LINES]):
        for separator in separators:
            yield index, separator, split_line(line, separator)


def _reader(lines: Iterable[str], separator: str) -> Any:
    return csv.reader(lines, delimiter=separator, skipinitialspace=True)


def _is_data(line: str, row: List[str], header: str) -> bool:
    return line != header and any(map(str.strip, row))


def _in_python_notation(numbers: str) -> str:
    return numbers.replace(",", ".").replace("\N{MINUS SIGN}", "-")


class CsvReader(Generic[Layout]):
    """Reads a table row by row. Its header is the first line for which `recognise` returns a layout.

    `recognise` is given the columns' names in lower case, with one `_` between words.
    """

    def __init__(
        self,
        path: Path,
        limit_mb: int,
        recognise: Callable[[List[str]], Optional[Layout]],
        example: str,
        separators: str = SEPARATORS,
    ) -> None:
        self.path, self._lines = path, read_lines(path, limit_mb)
        try:
            for index, separator, cells in header_candidates(self._lines, separators):
                self._header, self._separator = index, separator
                self._names = ["_".join(re.findall(r"[^\W_]+", cell.lower())) for cell in cells]
                if (layout := recognise(self._names)) is not None:
                    self.layout: Layout = layout
                    self._mark = self._decimal_mark()
                    return
        except csv.Error as error:
            raise self._not_csv(error) from None
        raise InputError(f"{path}: no header was found; give a CSV that starts with {example}")

    def rows(self) -> Iterator[Tuple[int, List[str]]]:
        """Yields each row, padded to the header's width, after its line number. `# comments` are skipped."""
        width, header, line = len(self._names), self._lines[self._header], self._header + 2
        reader = _reader(chain(islice(self._lines, self._header + 1, None), [_SENTINEL]), self._separator)
        try:
            for row in reader:
                if self._header + reader.line_num == len(self._lines):
                    if row != [_SENTINEL]:
                        raise InputError(
                            f"{self.path}: line {line} opens a quote and never closes it; correct it"
                        )
                elif _is_data(self._lines[line - 1], row, header) and not row[0].startswith("# "):
                    if any(map(str.strip, row[width:])):
                        raise InputError(
                            f"{self.path}: line {line} has more cells than the header; "
                            "correct it, and write decimals with a point"
                        )
                    yield line, row + [""] * (width - len(row))
                line = self._header + 2 + reader.line_num
        except csv.Error as error:
            raise self._not_csv(error) from None

    def numbers(self, line: int, row: List[str], columns: Sequence[int]) -> List[float]:
        """Parses these columns of a row. An empty cell is NaN."""
        if self._mark == ".":  # the usual case, and several times as fast
            with suppress(ValueError):
                values = [float(row[column]) for column in columns]
                if max(map(abs, values)) <= _MAX_VALUE:
                    return values
        return [self._number(line, row[column].strip(), column) for column in columns]

    def fault(self, line: int, column: int, cause: str) -> InputError:
        """Returns the error to raise for a bad cell."""
        name = self._names[column][:40]
        return InputError(f"{self.path}: line {line}, {name}: {cause}; correct or delete the row")

    def _not_csv(self, error: csv.Error) -> InputError:
        return InputError(f"{self.path}: {error}; check that it is the right file")

    def _decimal_mark(self) -> Optional[str]:
        """Infers the decimal mark from those numbers of the first rows in which it cannot group thousands."""
        cells = [cell.strip() for _, row in islice(self.rows(), _SAMPLED_ROWS) for cell in row]
        marks = {
            found[1]
            for cell in cells
            if (found := _DECIMAL.fullmatch(cell)) and not _THOUSANDS.fullmatch(cell)
        }
        return marks.pop() if len(marks) == 1 else "." if self._separator == "," else None

    def _number(self, line: int, cell: str, column: int) -> float:
        if (grouped := _THOUSANDS.fullmatch(cell)) and grouped[1] != self._mark:
            raise self.fault(line, column, f"{cell!r} could be thousands or decimals")
        try:
            value = float(_in_python_notation(cell))
        except ValueError:
            value = math.nan if cell.lower() in _EMPTY else math.inf
        if abs(value) > _MAX_VALUE:
            raise self.fault(line, column, f"{cell[:20]!r} is not a number")
        return value


class LogColumns(NamedTuple):
    """Where a log's values are."""

    separator: str
    first_line: int  # the index of the line after the header; 0 without one
    numbers: List[int]
    label: Optional[int]  # a column of text
    min_cells: int  # a shorter line within quotes is part of a note, and no row


def read_log(lines: List[str], columns: LogColumns) -> Tuple[np.ndarray, np.ndarray, List[str]]:
    """Returns a log's numbers as a matrix, each row's index into its labels, and the labels.

    A last row that was cut off is dropped. Raises ValueError or csv.Error, which name no file.
    """
    codes: Dict[str, int] = defaultdict(count().__next__)
    blocks = [np.empty((0, len(columns.numbers) + 1))]
    header = lines[columns.first_line - 1] if columns.first_line else ""
    end = len(lines) - _last_row_is_cut_off(lines, columns)
    for start in range(columns.first_line, end, _BLOCK_LINES):
        block = lines[start : min(start + _BLOCK_LINES, end)]
        try:
            blocks.append(_regular_block(block, columns, codes))
        except ValueError:
            blocks.append(_irregular_block(block, start + 1, header, columns, codes))
    table = np.concatenate(blocks)
    if not len(table):
        raise ValueError("no row follows the header; check that it is the right file")
    if not np.isfinite(table).all():
        raise ValueError(f"data row {np.isfinite(table).all(1).argmin() + 1} is not finite; correct it")
    return table[:, :-1], table[:, -1].astype(np.int32), list(codes)


def _last_row_is_cut_off(lines: List[str], columns: LogColumns) -> bool:
    """A power cut or a full disk can end a file anywhere in a row, even within its label."""
    if len(lines) < columns.first_line + 2:
        return False
    before, last = (split_line(line.rstrip("\0"), columns.separator) for line in lines[-2:])
    if columns.label is not None and columns.label == len(last) - 1 == len(before) - 1:
        return last[-1] not in ("", before[-1]) and before[-1].startswith(last[-1])
    return len(last) - (last[-1:] in ([""], ["-"])) <= max(columns.numbers) or lines[-1].endswith("\0")


def _regular_block(lines: List[str], columns: LogColumns, codes: Dict[str, int]) -> np.ndarray:
    """Parses the numbers and the label's code with NumPy. Raises ValueError at anything irregular."""
    if not (text := "".join(lines)) or '"' in text:
        raise ValueError
    # The Nano's NumPy 1.23 writes past its buffer on a row that ends in a separator (numpy/numpy#22833).
    lines = [f"{line} " if line[-1:] == columns.separator else line for line in lines]
    load = partial(np.loadtxt, lines, delimiter=columns.separator, comments=None, ndmin=2, encoding=None)
    if columns.label is None:
        return np.insert(load(usecols=columns.numbers), len(columns.numbers), codes[""], axis=1)
    return load(usecols=[*columns.numbers, columns.label], converters={columns.label: codes.__getitem__})


def _irregular_block(
    lines: List[str], first: int, header: str, columns: LogColumns, codes: Dict[str, int]
) -> np.ndarray:
    """Parses line by line, so that a quote left open cannot swallow the rows after it."""
    values: List[float] = []
    width, quoted = max(*columns.numbers, columns.label or 0) + 1, False
    for number, line in enumerate(lines, first):
        row = split_line(line, columns.separator)
        within_cell, quoted = quoted, quoted != line.count('"') % 2
        if not _is_data(line, row, header) or (within_cell and len(row) < columns.min_cells):
            continue
        row += [""] * (width - len(row))
        values += _log_numbers(row, columns.numbers, number)
        values.append(codes["" if columns.label is None else row[columns.label]])
    return np.reshape(values, (-1, len(columns.numbers) + 1))


def _log_numbers(row: List[str], columns: List[int], line: int) -> Iterator[float]:
    cells = _GROUPING.sub("", "\n".join([row[column] for column in columns]))
    for column, cell in zip(columns, _in_python_notation(cells).split("\n")):
        try:
            yield float(cell)
        except ValueError:
            raise ValueError(
                f"line {line}, column {column + 1}: {row[column][:20]!r} is not a number; "
                "correct or delete the row"
            ) from None
