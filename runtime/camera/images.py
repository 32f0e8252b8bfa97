"""Reads a folder of images, or one image, as frames."""

import logging
import os
import re
from decimal import Decimal
from pathlib import Path
from typing import List, Optional, Sequence, Tuple

import numpy as np

from ..common.files import unreadable
from ..common.videos import CODECS
from ..errors import InputError
from .image_times import Number, counted_times_s, decimals_in, listed_times, numbers_in, stamps_in, usual_step
from .settings import MIN_RATE_HZ
from .stills import GREY_OR_BGR, IMAGE_SUFFIXES, SizeCheck, as_bgr, read_image

log = logging.getLogger(__name__)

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
        """Its time, and its BGR pixels in 8 or 16 bits. Any thread may ask."""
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
        """Numbers in steps of 5 may be every fifth frame of a video, and --fps may be meant for either."""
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
    """The folder's images in natural order: 2 comes before 10, and 0.05 before 0.1."""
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
