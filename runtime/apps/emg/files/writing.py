"""Writes jink's EMG file as the signal comes, so that an interrupt or a crash loses none of it."""

import csv
import io
import os
from pathlib import Path
from typing import Iterable, Optional, Sequence

import numpy as np

from .....models.gestures.takes import CHANNELS, is_plain_text
from ....common.files import check_output
from ....errors import InputError

HEADER = ("t", *(f"ch{number}" for number in range(1, CHANNELS + 1)), "label")
_FORMULA_STARTS = ("=", "+", "-", "@")


class EmgWriter:
    """Never writes over a file, and leaves none behind that holds no signal."""

    def __init__(self, path: Path, gestures: Iterable[str]) -> None:
        check_output(path, (), overwrite=False)
        self.path, self.rows = path, 0
        for name in gestures:
            if name.startswith(_FORMULA_STARTS) or not is_plain_text(name):
                raise InputError(
                    f"gesture {name!r}: a spreadsheet would not keep it as text; start it with a letter"
                )

    def __enter__(self) -> "EmgWriter":
        self._file = self.path.open("x", encoding="utf-8", newline="")
        self._file.write(",".join(HEADER) + "\n")
        return self

    def __exit__(self, *_: object) -> None:
        with self._file:
            self.sync()
        if not self.rows:
            self.path.unlink()

    def write(self, times_s: np.ndarray, counts: np.ndarray, labels: Sequence[Optional[str]]) -> None:
        lines = io.StringIO()
        rows = zip(times_s.tolist(), counts.astype(int).tolist(), labels)
        csv.writer(lines, lineterminator="\n").writerows((f"{t:.3f}", *row, label) for t, row, label in rows)
        self._file.write(lines.getvalue())
        self._file.flush()
        self.rows += len(labels)

    def sync(self) -> None:
        """After this a power cut loses nothing either."""
        self._file.flush()
        os.fsync(self._file.fileno())
