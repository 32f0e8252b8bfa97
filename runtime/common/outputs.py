"""Writing a file that a user named: never over an input, and whole or not at all."""

import errno
import os
import tempfile
from contextlib import contextmanager
from pathlib import Path
from typing import Iterator, Sequence

from ..errors import InputError


def check_output(path: Path, sources: Sequence[Path], overwrite: bool) -> None:
    """Refuses a place that cannot be written, an input by any name, and unless told any other file."""
    if os.path.exists(path) and any(os.path.exists(each) and path.samefile(each) for each in sources):
        raise InputError(f"{path}: this is the input, which is never overwritten; name another output")
    if os.path.exists(path) and not os.path.isfile(path):
        raise InputError(f"{path}: exists, and is not a file; name another output")
    if os.path.lexists(path) and not overwrite:
        raise InputError(f"{path}: exists already; name another output, or remove this one")
    if not (os.path.isdir(path.parent) and os.access(path.parent, os.W_OK | os.X_OK)):
        raise InputError(f"{path}: its folder is missing or read-only; name another output")


@contextmanager
def drafting(path: Path) -> Iterator[Path]:
    """A place to write, which becomes `path` if the block ends well."""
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
        raise OSError(
            f"{path} could not be written: {error.strerror}"
        ) from None  # a failed write names no file
