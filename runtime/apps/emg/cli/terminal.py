"""The live line of `record` and `drive`."""

import shutil
import sys
from typing import TYPE_CHECKING

import click

if TYPE_CHECKING:
    import numpy as np

_BLOCKS = " ▁▂▃▄▅▆▇█"


def level_bars(counts: "np.ndarray") -> str:
    """A bar for each channel; each step up is twice the signal."""
    if not len(counts):
        return "|        |"
    blocks = _BLOCKS if (sys.stdout.encoding or "").lower().startswith("utf") else " .:-=+*#@"
    peaks = [max(map(abs, channel)) for channel in counts.T.tolist()]
    return "|" + "".join(blocks[int(peak).bit_length()] for peak in peaks) + "|"


class LiveLine:
    """A last line that is redrawn in place. It is drawn only on a terminal."""

    def __init__(self) -> None:
        self.shown = sys.stdout.isatty()
        self._clear = "\r\x1b[K" * self.shown

    def draw(self, text: str) -> None:
        if self.shown:
            sys.stdout.write(self._clear + text[: shutil.get_terminal_size().columns - 1])
            sys.stdout.flush()

    def say(self, text: str) -> None:
        """A line that stays."""
        click.echo(self._clear + text)

    def warn(self, text: str) -> None:
        """A line that stays, on standard error."""
        click.echo(self._clear, nl=False)
        click.echo(text, err=True)
