"""Reads a folder of images as frames, timed by the numbers in their names or by a `times.txt`."""

import logging
import os
import re
from decimal import Decimal
from pathlib import Path
from typing import List, Optional, Sequence, Tuple, Union

import numpy as np

from ...common.files import read_lines, unreadable
from ...common.video_writer import CODECS
from ...errors import InputError
from ..settings import MIN_RATE_HZ
from .stills import GREY_OR_BGR, IMAGE_SUFFIXES, SizeCheck, as_bgr, read_image

log = logging.getLogger(__name__)

Number = Union[int, Decimal]
_NUMBER = re.compile(r"(\d+)")


class ImageReader:
    """One folder of images, or one image. It keeps names, as a long folder's paths are slow to make.

    With `fps`, frames are timed by that and by the numbers in their names. Otherwise `rate_hz`, `start_s` and
    `duration_s` are those of the folder's own times, and None if it has none.
    """

    def __init__(self, path: Path, fps: Optional[float], check_size: Optional[SizeCheck] = None) -> None:
        self.path, self._fps, self._check_size = path, fps, check_size
        self._folder, self.names = (path, _image_names(path)) if path.is_dir() else (path.parent, [path.name])
        stamps = stamps_in(self.names)
        self.numbers: Optional[Sequence[Number]] = stamps or numbers_in(self.names)
        self.times_s: Optional[List[float]] = None
        self.rate_hz: Optional[float] = None
        self.start_s: Optional[float] = None
        self.duration_s: Optional[float] = None
        if fps:
            self.times_s = counted_times_s(self.numbers or range(len(self.names)), fps)
        elif len(self.names) > 1 and (stamps := stamps or listed_times(path, len(self.names))):
            self._read_clock(stamps)

    @property
    def frame_count(self) -> int:
        return len(self.names)

    @property
    def files(self) -> List[Path]:
        return [self._folder / name for name in self.names]

    def picture(self, index: int) -> Tuple[Optional[float], np.ndarray]:
        """Returns a frame's time, and its BGR pixels in 8 or 16 bits. Any thread may call it."""
        file = self._folder / self.names[index]
        picture = read_image(file, GREY_OR_BGR, self._check_size)
        return self.times_s[index] if self.times_s else None, as_bgr(
            picture
        )  # quicker than the decoders' way

    def keep_shared(self, other_numbers: Sequence[Number]) -> None:
        """Drops the frames whose numbers the other eye lacks. The rest keep their times."""
        numbers, others = self.numbers or [], set(other_numbers)
        kept = [index for index, number in enumerate(numbers) if number in others]
        if self._fps:
            either = sorted(others.union(numbers))
            time_of = dict(zip(either, counted_times_s(either, self._fps)))
            self.times_s = [time_of[number] for number in numbers]
        self.names, self.numbers = [self.names[i] for i in kept], [numbers[i] for i in kept]
        self.times_s = self.times_s and [self.times_s[index] for index in kept]

    def warn_of_steps(self) -> None:
        """Warns of frame numbers that rise in steps.

        Numbers in steps of 5 may be every fifth frame of a video, and --fps may be meant for either.
        """
        step = usual_step(self.numbers or [])
        if self._fps and step > 1 and self._fps / step >= MIN_RATE_HZ:
            log.warning(
                "%s: numbered in steps of %d, and taken as %g files a second; "
                "if they were picked from a video of that rate, give --fps %.6g",
                *(self.path, step, self._fps, self._fps / step),
            )

    def place(self, index: int) -> str:
        return str(self._folder / self.names[index])

    def close(self) -> None:
        """Nothing stays open between pictures."""

    def _read_clock(self, stamps: Sequence[Decimal]) -> None:
        # Subtracted as decimals: a float cannot hold a Unix time to the nanosecond.
        self.times_s = [float(stamp - stamps[0]) for stamp in stamps]
        steps_s = np.diff(self.times_s)
        if steps_s.min() <= 0:
            place = self.place(int(steps_s.argmin()) + 1)
            raise InputError(f"{place}: this time is not after the one before; correct it, or give --fps")
        self.rate_hz, self.start_s = 1 / float(np.median(steps_s)), float(stamps[0])
        self.duration_s = self.times_s[-1] + 1 / self.rate_hz


def list_images(folder: Path) -> List[Path]:
    """Lists a folder's images in natural order: 2 comes before 10, and 0.05 before 0.1."""
    return [folder / name for name in _image_names(folder)]


def _image_names(folder: Path) -> List[str]:
    try:
        names = sorted((name for name in os.listdir(folder) if name[0] != "."), key=_natural_key)
    except OSError as error:
        raise unreadable(folder, error) from None
    if images := [name for name in names if name.lower().endswith(IMAGE_SUFFIXES)]:
        fractions = decimals_in(images)
        return [name for _, name in sorted(zip(fractions, images))] if fractions else images
    inner = " or ".join([str(folder / name) for name in names if os.path.isdir(folder / name)][:2])
    fix = f"give the folder that holds them, such as {inner}" if inner else "give PNG or JPEG files"
    if films := [str(folder / name) for name in names if name.lower().endswith((*CODECS, ".mcap"))]:
        fix = f"give the file itself, such as {' or '.join(films[:2])}"
    raise InputError(f"{folder}: no images in this folder; {fix}")


def _natural_key(name: str) -> tuple:
    parts = _NUMBER.split(name.rpartition(".")[0].casefold())
    parts[1::2] = map(int, parts[1::2])
    return (*parts, -1, name)  # -1 stands where a longer name has its next number


TIMES_FILE, MAX_TIMES_MB = "times.txt", 64
MAX_FRAME_NUMBER = 10**9  # a larger number is a date or a time
_DECIMAL = re.compile(r"(\d+(?:\.\d+)?)")
_DIGITS = re.compile(r"\d+")
# Unix times from 2001 to 2033 start with 1, and have ten digits in seconds. Dates start with 2.
_UNIX_S = (10**9, 2 * 10**9)
_UNIX_DIGITS = (10, 13, 16, 19)  # seconds to nanoseconds
_SECONDS = re.compile(r"[-+]?(\d{1,40}(\.\d*)?|\.\d+)([eE][-+]?\d{1,2})?")


def decimals_in(names: Sequence[str]) -> Optional[List[Decimal]]:
    """Returns the numbers of names that differ only in a decimal, such as `0.05.png` and `0.1.png`."""
    if not any(name.count(".") > 1 for name in names) or (texts := _varying_number(names)) is None:
        return None
    fractions = {text.partition(".")[2] for text in texts} - {"", "0"}
    # 1.9 and 1.10 are a take and its frames, unless a fraction such as .05 shows otherwise.
    if any(each.endswith("0") for each in fractions) and not any(each[0] == "0" for each in fractions):
        return None
    return list(map(Decimal, texts))


def stamps_in(names: Sequence[str]) -> Optional[List[Decimal]]:
    """Returns the Unix times in names, in seconds. They may be written in s, ms, us or (EuRoC) ns."""
    texts = _varying_number(names)
    if texts is None or (digits := len(texts[0].partition(".")[0])) not in _UNIX_DIGITS:
        return None
    stamps = [Decimal(text).scaleb(10 - digits) for text in texts]
    is_fine = digits > 10 or any("." in text for text in texts)  # whole seconds may as well be a count
    is_bare = texts[0] == names[0].rpartition(".")[0] and digits in (10, 19)  # no date is written so
    return stamps if is_fine and (is_bare or _UNIX_S[0] <= stamps[0] < _UNIX_S[1]) else None


def numbers_in(names: Sequence[str]) -> Optional[List[int]]:
    """Returns the frame numbers: the last number in the names that rises from each to the next."""
    fields = [_DIGITS.findall(name.rpartition(".")[0]) for name in names]
    for place in range(1, min(map(len, fields)) + 1):
        numbers = [int(each[-place]) for each in fields]
        if all(before < after for before, after in zip(numbers, numbers[1:])):
            return numbers
    return None


def usual_step(numbers: Sequence[Number]) -> int:
    """Returns the step from one frame's number to the next, where none is missing. 1 for timestamps."""
    if len(numbers) < 2 or numbers[-1] >= MAX_FRAME_NUMBER:
        return 1
    steps = np.sort(np.diff(np.array(numbers, np.int64)))
    return max(int(steps[(len(steps) - 1) // 4]), 1)


def counted_times_s(numbers: Sequence[Number], fps: float) -> List[float]:
    """Returns times from zero at `fps`. A gap in the numbers lasts as long as its missing frames."""
    if numbers[-1] >= MAX_FRAME_NUMBER:
        numbers = range(len(numbers))
    frames = np.maximum(np.rint(np.diff(np.array(numbers, np.int64)) / usual_step(numbers)), 1)
    return [0.0, *(np.cumsum(frames) / fps).tolist()]


def listed_times(folder: Path, count: int) -> Optional[List[Decimal]]:
    """Reads the rising seconds of a `times.txt` in the folder or beside it. None if there is none."""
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
    """Returns each name's text of the one number in which they differ. None if they differ in more."""
    parts = [_DECIMAL.split(name.rpartition(".")[0]) for name in names]  # text and numbers by turns
    varying = [(place, texts) for place, texts in enumerate(zip(*parts)) if len(set(texts)) > 1]
    if len(varying) != 1 or varying[0][0] % 2 == 0 or len(set(map(len, parts))) > 1:
        return None
    return list(varying[0][1])
