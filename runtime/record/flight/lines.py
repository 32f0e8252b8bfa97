"""jink's log and settings, as a recording can hold them."""

import logging
from collections import deque
from typing import Any, Deque, Dict, Tuple

from ...common.redaction import redact


class LogLines(logging.Handler):
    """The latest, but for what the supervisor says, which is recorded with its step."""

    def __init__(self) -> None:
        super().__init__(logging.INFO)
        self.lines: Deque[Tuple[str, bool]] = deque(maxlen=100)  # and whether each is urgent

    def emit(self, record: logging.LogRecord) -> None:
        if not hasattr(record, "said"):
            self.lines.append((_printable(redact(record.getMessage())), record.levelno >= logging.WARNING))


def flattened(table: Dict[str, Any], prefix: str = "") -> Dict[str, Any]:
    """By "section.key"."""
    flat = {}
    for key, value in table.items():
        if isinstance(value, dict):
            flat.update(flattened(value, f"{prefix}{key}."))
        elif isinstance(value, (tuple, list)):
            flat[prefix + key] = [_printable(each) if isinstance(each, str) else each for each in value]
        else:
            flat[prefix + key] = _printable(value) if isinstance(value, str) else value
    return flat


def _printable(text: str) -> str:
    """Without what UTF-8 cannot hold, such as an undecodable file name."""
    return text.encode(errors="replace").decode()
