"""Saving a command's picture, over nothing but that command's own earlier one."""

import os
from pathlib import Path
from typing import Any

from .errors import InputError

SUFFIXES = (".jpg", ".jpeg", ".png")


class PictureFile:
    """Made before the long work, so that a bad name is refused at once."""

    def __init__(self, path: Path, command: str) -> None:
        self.path, self._command = path, command
        # Viewers ignore what follows an image's end, and editors drop it: an edited copy is the user's.
        self._mark = f"\njink {command}, picture version 1\n".encode()
        self._check()

    def save(self, image: Any) -> None:
        """`image` is BGR."""
        import cv2

        quality = [] if self.path.suffix.lower() == ".png" else [cv2.IMWRITE_JPEG_QUALITY, 85]
        encoded = cv2.imencode(self.path.suffix, image, quality)[1].tobytes()
        self._check()
        self.path.write_bytes(encoded + self._mark)

    def _check(self) -> None:
        path = self.path
        if path.suffix.lower() not in SUFFIXES:
            raise InputError(f"{path}: not the name of a picture; give -o a name that ends in .jpg or .png")
        if not os.path.lexists(path):
            if not (os.path.isdir(path.parent) and os.access(path.parent, os.W_OK | os.X_OK)):
                raise InputError(f"{path}: its folder is missing or read-only; give -o another place")
        elif not self._is_own():
            raise InputError(f"{path}: exists, and is not from jink {self._command}; give -o another name")
        elif not os.access(path, os.W_OK):
            raise InputError(f"{path}: read-only; give -o another name")

    def _is_own(self) -> bool:
        if not self.path.is_file():
            return False
        try:
            with self.path.open("rb") as file:
                file.seek(-len(self._mark), os.SEEK_END)
                return file.read() == self._mark
        except OSError:
            return False
