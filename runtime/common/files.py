"""Reads and writes users' files: with limits, one-line errors, and atomic writes that spare the inputs."""

import errno
import os
import tempfile
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Iterator, List, Sequence

from ..errors import InputError


def read_bytes(path: Path, limit_mb: int) -> bytes:
    """Reads a whole file. Raises InputError if it is missing, unreadable or larger than `limit_mb`."""
    limit = limit_mb << 20
    try:
        if path.is_char_device() or path.is_block_device():
            raise InputError(f"{path}: a device, not a file; check the name")
        with path.open("rb") as file:
            # The size is asked first, so that a video given by mistake is refused unread. A pipe has none.
            size = path.stat().st_size
            data = b"" if size > limit else file.read(-1 if size else limit + 1)
    except OSError as error:
        raise unreadable(path, error) from None
    if max(size, len(data)) > limit:
        raise InputError(f"{path}: larger than {limit_mb} MB; check that this is the right file")
    return data


def read_lines(path: Path, limit_mb: int = 1) -> List[str]:
    """Reads a UTF-8 file as lines, whatever its line ends and byte-order mark."""
    try:
        return read_bytes(path, limit_mb).decode("utf-8-sig").splitlines()
    except UnicodeDecodeError:
        raise InputError(f"{path}: not UTF-8 text; check that it is the right file, saved as UTF-8") from None


def read_text(path: Path, limit_mb: int = 1) -> str:
    """Reads a UTF-8 file, with every line ending in a line feed."""
    return "\n".join([*read_lines(path, limit_mb), ""])


def unreadable(path: Path, error: OSError) -> InputError:
    """Returns the error to raise for a file that the system refused."""
    if isinstance(error, IsADirectoryError):
        return InputError(f"{path}: this is a folder; name a file")
    return InputError(f"{path}: {(error.strerror or 'unreadable').lower()}; check the name and permissions")


def check_output(path: Path, sources: Sequence[Path], overwrite: bool) -> None:
    """Refuses an output that cannot be written, is an input by any name, or exists without `overwrite`."""
    if os.path.exists(path) and any(os.path.exists(each) and path.samefile(each) for each in sources):
        raise InputError(f"{path}: this is the input, which is never overwritten; name another output")
    if os.path.exists(path) and not os.path.isfile(path):
        raise InputError(f"{path}: exists, and is not a file; name another output")
    if os.path.lexists(path) and not overwrite:
        raise InputError(f"{path}: exists already; name another output, or remove this one")
    if not (os.path.isdir(path.parent) and os.access(path.parent, os.W_OK | os.X_OK)):
        raise InputError(f"{path}: its folder is missing or read-only; name another output")


@contextmanager
def atomic_write(path: Path) -> Iterator[Path]:
    """Yields a temporary path, which replaces `path` only if the block succeeds."""
    try:
        with tempfile.TemporaryDirectory(prefix=".unfinished-", dir=path.parent) as scratch:
            draft = Path(scratch).absolute() / f"draft{path.suffix.lower()}"
            yield draft
            if draft.is_file():  # or a loss of power could leave the name on an empty file
                with draft.open("rb") as file:
                    os.fsync(file.fileno())
            os.replace(draft, path)
    except OSError as error:
        if error.errno != errno.ENOSPC:
            raise
        # A failed write names no file.
        raise OSError(f"{path} could not be written: {error.strerror}") from None


SUFFIXES = (".jpg", ".jpeg", ".png")


class PictureFile:
    """A command's output picture, which replaces nothing but that command's own earlier one.

    Make it before the long work, so that a bad name is refused at once.
    """

    def __init__(self, path: Path, command: str) -> None:
        self.path, self._command = path, command
        # Viewers ignore what follows an image's end, and editors drop it: an edited copy is the user's.
        self._mark = f"\njink {command}, picture version 1\n".encode()
        self._check()

    def save(self, image: Any) -> None:
        """Encodes a BGR image, and writes it with the command's mark."""
        import cv2

        quality = [] if self.path.suffix.lower() == ".png" else [cv2.IMWRITE_JPEG_QUALITY, 85]
        encoded = cv2.imencode(self.path.suffix, image, quality)[1].tobytes()
        self._check()
        with atomic_write(self.path) as draft:
            draft.write_bytes(encoded + self._mark)

    def _check(self) -> None:
        path = self.path
        if path.suffix.lower() not in SUFFIXES:
            raise InputError(f"{path}: not the name of a picture; give -o a name that ends in .jpg or .png")
        if os.path.lexists(path) and not self._is_own():
            raise InputError(f"{path}: exists, and is not from jink {self._command}; give -o another name")
        if os.path.lexists(path) and not os.access(path, os.W_OK):
            raise InputError(f"{path}: read-only; give -o another name")
        check_output(path, (), overwrite=True)

    def _is_own(self) -> bool:
        if not self.path.is_file():
            return False
        try:
            with self.path.open("rb") as file:
                file.seek(-len(self._mark), os.SEEK_END)
                return file.read() == self._mark
        except OSError:
            return False
