"""Reads a table of labelled clips."""

import math
import os
from pathlib import Path
from typing import Dict, List, NamedTuple, Optional, Sequence

from .....runtime.camera.settings import MAX_RATE_HZ, MIN_RATE_HZ
from .....runtime.common.csv_reader import CsvReader
from .....runtime.errors import InputError

MAX_MB = 16
_NUMBERS = ("onset_frame", "contact_frame", "fps")
_HEADER = "file,kind,onset_frame,contact_frame"
_COLLIDES = {"collision": True, "harmless": False, "benign": False}


class ClipLabel(NamedTuple):
    """One row of the table. Frames count from 0. A harmless clip has neither onset nor contact."""

    path: Path
    scene: str
    onset_frame: Optional[int] = None
    contact_frame: Optional[int] = None
    fps: Optional[float] = None


def gather_labels(tables: Sequence[Path], harmless: Sequence[Path]) -> List[ClipLabel]:
    """Reads the tables, and adds a harmless label for each path in `harmless`."""
    return [*(label for table in tables for label in read_labels(table)), *map(_harmless, harmless)]


def read_labels(path: Path) -> List[ClipLabel]:
    try:
        sheet = CsvReader(
            path, MAX_MB, lambda names: names if {"file", "kind"} <= set(names) else None, _HEADER, ",;\t|"
        )
    except InputError:
        if os.path.exists(path) and path.suffix.lower() not in (".csv", ".tsv", ".txt"):
            raise InputError(
                f"{path}: not a table of labels; give footage in which nothing hits with --harmless, "
                f"or list it in a CSV of {_HEADER}"
            ) from None
        raise
    names = sheet.layout
    if any(names.count(name) > 1 for name in ("file", "kind", "scene", *_NUMBERS)):
        raise InputError(f"{path}: a column is named twice; keep one")
    numbered, labels = {name: names.index(name) for name in _NUMBERS if name in names}, []
    for line, row in sheet.rows():
        values = sheet.numbers(line, row, list(numbered.values())) if numbered else []
        numbers = {name: value for name, value in zip(numbered, values) if not math.isnan(value)}
        labels.append(_label(dict(zip(names, map(str.strip, row))), numbers, path, f"{path}, line {line}"))
    if not labels:
        raise InputError(f"{path}: lists no clips; add a row for each")
    return labels


def _harmless(path: Path) -> ClipLabel:
    return ClipLabel(path, os.path.abspath(path))


def _label(words: Dict[str, str], numbers: Dict[str, float], table: Path, place: str) -> ClipLabel:
    name, kind = words["file"], words["kind"]
    if not name or kind.lower() not in _COLLIDES:
        raise InputError(
            f"{place}: the file is {name[:60]!r} and its kind {kind[:20]!r}; "
            "give a name, and collision or harmless"
        )
    onset, contact, fps = map(numbers.get, _NUMBERS)
    if fps is not None and not MIN_RATE_HZ <= fps <= MAX_RATE_HZ:
        raise InputError(f"{place}: fps is {fps:g}; give {MIN_RATE_HZ} to {MAX_RATE_HZ}, or leave it empty")
    path = table.parent / name.replace("\\", "/")
    if not os.path.exists(path):  # before hours are spent on the others
        raise InputError(f"{place}: {name[:200]!r} is not there; name each file from the table's own folder")
    label = ClipLabel(path, words.get("scene", "").lower() or os.path.abspath(path), fps=fps)
    if not _COLLIDES[kind.lower()]:
        if onset is not None or contact is not None:
            raise InputError(
                f"{place}: a harmless clip has an onset or a contact; empty them, or call it a collision"
            )
        return label
    if onset is None or contact is None or not 0 <= onset <= contact or onset % 1 or contact % 1:
        raise InputError(
            f"{place}: a collision needs onset_frame and contact_frame; give whole numbers, in that order"
        )
    return label._replace(onset_frame=int(onset), contact_frame=int(contact))
