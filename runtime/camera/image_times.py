"""The order and times of a folder's images, from the numbers in their names or from a list beside them."""

import os
import re
from decimal import Decimal
from pathlib import Path
from typing import List, Optional, Sequence, Union

import numpy as np

from ..common.files import read_lines
from ..errors import InputError

Number = Union[int, Decimal]

TIMES_FILE, MAX_TIMES_MB = "times.txt", 64
MAX_FRAME_NUMBER = 10**9  # a larger number is a date or a time
_DECIMAL = re.compile(r"(\d+(?:\.\d+)?)")
_DIGITS = re.compile(r"\d+")
# Unix times from 2001 to 2033 start with 1, and have ten digits in seconds. Dates start with 2.
_UNIX_S = (10**9, 2 * 10**9)
_UNIX_DIGITS = (10, 13, 16, 19)  # seconds to nanoseconds
_SECONDS = re.compile(r"[-+]?(\d{1,40}(\.\d*)?|\.\d+)([eE][-+]?\d{1,2})?")


def decimals_in(names: Sequence[str]) -> Optional[List[Decimal]]:
    """The numbers of names that differ only in one decimal fraction, such as `0.05.png` and `0.1.png`."""
    if not any(name.count(".") > 1 for name in names) or (texts := _varying_number(names)) is None:
        return None
    fractions = {text.partition(".")[2] for text in texts} - {"", "0"}
    # 1.9 and 1.10 are a take and its frames, unless a fraction such as .05 shows otherwise.
    if any(each.endswith("0") for each in fractions) and not any(each[0] == "0" for each in fractions):
        return None
    return list(map(Decimal, texts))


def stamps_in(names: Sequence[str]) -> Optional[List[Decimal]]:
    """The Unix times in names, in seconds. They may be written in those, or in ms, us or ns as in EuRoC."""
    texts = _varying_number(names)
    if texts is None or (digits := len(texts[0].partition(".")[0])) not in _UNIX_DIGITS:
        return None
    stamps = [Decimal(text).scaleb(10 - digits) for text in texts]
    is_fine = digits > 10 or any("." in text for text in texts)  # whole seconds may as well be a count
    is_bare = texts[0] == names[0].rpartition(".")[0] and digits in (10, 19)  # no date is written so
    return stamps if is_fine and (is_bare or _UNIX_S[0] <= stamps[0] < _UNIX_S[1]) else None


def numbers_in(names: Sequence[str]) -> Optional[List[int]]:
    """The frames' numbers: the last number in the names that rises from each to the next."""
    fields = [_DIGITS.findall(name.rpartition(".")[0]) for name in names]
    for place in range(1, min(map(len, fields)) + 1):
        numbers = [int(each[-place]) for each in fields]
        if all(before < after for before, after in zip(numbers, numbers[1:])):
            return numbers
    return None


def usual_step(numbers: Sequence[Number]) -> int:
    """How far the number moves from one frame to the next, where none is missing. 1 for dates and times."""
    if len(numbers) < 2 or numbers[-1] >= MAX_FRAME_NUMBER:
        return 1
    steps = np.sort(np.diff(np.array(numbers, np.int64)))
    return max(int(steps[(len(steps) - 1) // 4]), 1)


def counted_times_s(numbers: Sequence[Number], fps: float) -> List[float]:
    """Times from zero, at `fps`. A gap in the numbers lasts as long as the frames that are missing."""
    if numbers[-1] >= MAX_FRAME_NUMBER:
        numbers = range(len(numbers))
    frames = np.maximum(np.rint(np.diff(np.array(numbers, np.int64)) / usual_step(numbers)), 1)
    return [0.0, *(np.cumsum(frames) / fps).tolist()]


def listed_times(folder: Path, count: int) -> Optional[List[Decimal]]:
    """The seconds in a `times.txt` in the folder or beside it, which increase. None if there is none."""
    places = (folder / TIMES_FILE, Path(os.path.normpath(folder / ".." / TIMES_FILE)))
    path = next((place for place in places if place.is_file()), None)
    if path is None:
        return None
    stamps: List[Decimal] = []
    for number, line in enumerate(read_lines(path, MAX_TIMES_MB), 1):
        text = line.partition("#")[0].strip(" \t\xa0,;\"'")
        is_title = not stamps and text[:1].isalpha()
        if not text or is_title:
            continue
        if not _SECONDS.fullmatch(text):
            raise InputError(f"{path}, line {number}: {text[:40]!r} is no time; write seconds, such as 0.05")
        stamps.append(Decimal(text))
        if len(stamps) > 1 and stamps[-1] <= stamps[-2]:
            raise InputError(
                f"{path}, line {number}: this time is not after the one before; correct it, or give --fps"
            )
    if len(stamps) != count:
        raise InputError(
            f"{path}: {len(stamps)} times for the {count} images in {folder}; give one for each, or --fps"
        )
    return stamps


def _varying_number(names: Sequence[str]) -> Optional[List[str]]:
    """Each name's form of the one number in which the names differ. None if they differ in more."""
    parts = [_DECIMAL.split(name.rpartition(".")[0]) for name in names]  # text and numbers by turns
    varying = [(place, texts) for place, texts in enumerate(zip(*parts)) if len(set(texts)) > 1]
    if len(varying) != 1 or varying[0][0] % 2 == 0 or len(set(map(len, parts))) > 1:
        return None
    return list(varying[0][1])
