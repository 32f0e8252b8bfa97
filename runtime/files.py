"""Reading a user's file, with one-line errors."""

from pathlib import Path

from .errors import InputError


def read_bytes(path: Path, limit_mb: int) -> bytes:
    """The whole of a file that is there, readable and no larger than `limit_mb`."""
    try:
        # The size is asked first, so that a video given by mistake is refused unread.
        if path.stat().st_size > limit_mb << 20:
            raise InputError(f"{path}: larger than {limit_mb} MB; check that this is the right file")
        return path.read_bytes()
    except OSError as error:
        raise unreadable(path, error) from None


def read_text(path: Path, limit_mb: int = 1) -> str:
    """UTF-8 text, with every line ending in a line feed."""
    try:
        return "".join(line + "\n" for line in read_bytes(path, limit_mb).decode("utf-8-sig").splitlines())
    except UnicodeDecodeError:
        raise InputError(f"{path}: not UTF-8 text; check that it is the right file, saved as UTF-8") from None


def unreadable(path: Path, error: OSError) -> InputError:
    return InputError(f"{path}: {(error.strerror or 'unreadable').lower()}; check the name and permissions")
