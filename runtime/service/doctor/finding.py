"""What a check says. Nothing is wrong without a fix."""

from typing import Literal, NamedTuple, Optional


class Finding(NamedTuple):
    level: Literal["ok", "skip", "warn", "fail"]
    text: str  # what was measured, or which input is missing
    fix: Optional[str] = None


def ok(text: str) -> Finding:
    return Finding("ok", text)


def skip(why: str) -> Finding:
    """The check does not apply here, or waits for another's fix."""
    return Finding("skip", why)


def warn(text: str, fix: str) -> Finding:
    """jink runs, but less well than it could."""
    return Finding("warn", text, fix)


def fail(text: str, fix: str) -> Finding:
    """jink will not do what the settings ask."""
    return Finding("fail", text, fix)


def refused(message: object) -> Finding:
    """From a message in the form of an `InputError`'s: the cause, a semicolon and the fix."""
    cause, _, fix = str(message).partition("; ")
    return fail(cause, fix or "correct that, and run `jink doctor` again")
