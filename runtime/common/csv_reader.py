"""A table with a header, however a spreadsheet has saved it."""

import csv
import math
import re
from contextlib import suppress
from itertools import chain, islice
from pathlib import Path
from typing import Callable, Generic, Iterable, Iterator, List, Optional, Sequence, Tuple, TypeVar

from ..errors import InputError
from .files import read_lines

TITLE_LINES = 50
_LARGEST = 1e15
_EMPTY = ("", "na", "n/a", "#n/a", "null", "none")
_THOUSANDS = re.compile(r"[-+]?[1-9]\d{0,2}([.,])\d{3}")
_DECIMAL = re.compile(r"[-+]?\d*([.,])\d+")
_SAMPLED_ROWS = 200
_END = "\N{END OF TEXT}"  # a last row, which only an open quote can hide
Layout = TypeVar("Layout")


class CsvReader(Generic[Layout]):
    """The header is the first line whose names `recognise` makes a layout of.

    The names are in lower case, with one `_` between words.
    """

    def __init__(
        self,
        path: Path,
        limit_mb: int,
        recognise: Callable[[List[str]], Optional[Layout]],
        example: str,
        separators: str = "\t;,",
    ) -> None:
        self.path, self._lines = path, read_lines(path, limit_mb)
        for self._header, line in enumerate(self._lines[:TITLE_LINES]):  # noqa: B020
            for self._separator in separators:
                cells = next(self._split([line]), (0, []))[1]
                self._names = ["_".join(re.findall(r"[^\W_]+", cell.lower())) for cell in cells]
                if (layout := recognise(self._names)) is not None:
                    self.layout: Layout = layout
                    self._mark = self._decimal_mark()
                    return
        raise InputError(f"{path}: no header was found; give a CSV that starts with {example}")

    def rows(self) -> Iterator[Tuple[int, List[str]]]:
        """Each row with its line's number, less blank ones and `# comments`. It is as long as the header."""
        width, header, line = len(self._names), self._lines[self._header], self._header + 2
        for count, row in self._split(chain(islice(self._lines, self._header + 1, None), [_END])):
            if self._header + count == len(self._lines):
                if row != [_END]:
                    raise InputError(
                        f"{self.path}: line {line} opens a quote and never closes it; correct it"
                    )
            elif any(map(str.strip, row)) and not row[0].startswith("# ") and self._lines[line - 1] != header:
                if any(map(str.strip, row[width:])):
                    raise InputError(
                        f"{self.path}: line {line} has more cells than the header; "
                        "correct it, and write decimals with a point"
                    )
                yield line, row + [""] * (width - len(row))
            line = self._header + 2 + count

    def numbers(self, line: int, row: List[str], columns: Sequence[int]) -> List[float]:
        """NaN for an empty cell."""
        if self._mark == ".":  # the usual case, and several times as fast
            with suppress(ValueError):
                values = [float(row[column]) for column in columns]
                if max(map(abs, values)) <= _LARGEST:
                    return values
        return [self._number(line, row[column].strip(), column) for column in columns]

    def fault(self, line: int, column: int, cause: str) -> InputError:
        name = self._names[column][:40]
        return InputError(f"{self.path}: line {line}, {name}: {cause}; correct or delete the row")

    def _decimal_mark(self) -> Optional[str]:
        """As the first rows show it, in numbers whose mark cannot stand between thousands."""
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
            value = float(cell.replace(",", ".").replace("\N{MINUS SIGN}", "-"))
        except ValueError:
            value = math.nan if cell.lower() in _EMPTY else math.inf
        if abs(value) > _LARGEST:
            raise self.fault(line, column, f"{cell[:20]!r} is not a number")
        return value

    def _split(self, lines: Iterable[str]) -> Iterator[Tuple[int, List[str]]]:
        """Each row, and how many lines have been read."""
        reader = csv.reader(lines, delimiter=self._separator, skipinitialspace=True)
        try:
            for row in reader:
                yield reader.line_num, row
        except csv.Error as error:
            raise InputError(f"{self.path}: {error}; check that it is the right file") from None
