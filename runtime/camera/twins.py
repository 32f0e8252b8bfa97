"""Notices footage that holds one picture for both eyes, in which nothing could be seen coming."""

import zlib
from typing import Set

from ..errors import InputError
from .frame import Frame
from .live.faults import IDENTICAL
from .live.health import identical

_PICTURES_TO_BE_SURE = 30  # a rendered view of distant things is the same in both eyes, but seldom changes
_MIN_CONTRAST = 10


class Twins:
    """One frame whose eyes differ settles it."""

    def __init__(self) -> None:
        self._differed = False
        self._checksums: Set[int] = set()

    def check(self, frame: Frame) -> None:
        self._differed = self._differed or frame.right is None or not identical(frame.left, frame.right)
        if not self._differed and (sample := frame.left[::16, ::4]).std() > _MIN_CONTRAST:
            self._checksums.add(zlib.crc32(sample.tobytes()))
            if len(self._checksums) == _PICTURES_TO_BE_SURE:
                self.conclude()

    def conclude(self) -> None:
        if self._checksums and not self._differed:
            raise InputError("{}, so nothing can be seen coming; {}".format(*IDENTICAL))
