"""What the `emg` commands share: options, the simulated arm, and the terminal's status line."""

import shlex
import shutil
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Any, Optional, Sequence

import click

from ....cli.options import config_option, json_option, set_option
from ....errors import InputError
from ..settings import BridgeSettings

if TYPE_CHECKING:
    import numpy as np

    from .....models.gestures.takes import Repetitions

FILE = click.Path(path_type=Path)
MOVED_WARNING = "Most gestures look unfamiliar. If the bracelet has moved, run `jink emg recalibrate`."

model_option = click.option(
    "--model", type=FILE, metavar="MODEL", help="From `jink emg train`.  [bridge.model]"
)
play_option = click.option(
    "--play",
    multiple=True,
    type=FILE,
    metavar="FILE",
    help="With --sim: what the bracelet plays; repeatable.",
)


_BLOCKS = " ▁▂▃▄▅▆▇█"


def common_options(function: Any) -> Any:
    sim_option = click.option("--sim", is_flag=True, help="Use emulated devices and a simulated arm.")
    return sim_option(config_option(set_option(json_option(function))))


def check_sim_only(sim: bool, **given: Any) -> None:
    for name, value in given.items():
        if value and not sim:
            raise InputError(f"--{name} is for the emulated bracelet; add --sim")


def model_path(settings: BridgeSettings) -> Path:
    if settings.model is None:
        raise InputError("no model is named; give --model MODEL, from `jink emg train`")
    return Path(settings.model)


def gestures_of(settings: BridgeSettings) -> Sequence[str]:
    return ["rest", *settings.commands.by_gesture()]


def simulated_arm(settings: BridgeSettings, play: Sequence[Path], seed: int = 0) -> "Repetitions":
    """Returns the gestures in the files to play, or else synthetic ones for the settings' commands."""
    from .....models.gestures.takes import repetitions_in
    from ..emulators.simulation import synthetic_arm
    from ..files.reading import read_all

    arm = repetitions_in(read_all(play)) if play else synthetic_arm(gestures_of(settings), seed)
    if not arm:
        raise InputError(f"{play[0]}: no gesture is labelled; play a recording with labels")
    return arm


def print_next_step(*words: Any, config: Optional[Path], assignments: Sequence[str], sim: bool) -> None:
    """Prints the command to run next, with this one's options."""
    again = ["--sim"] * sim + ["--config", config] * bool(config)
    again += [word for assignment in assignments for word in ("--set", assignment)]
    click.echo("\nNext: jink emg " + shlex.join(map(str, [*words, *again])))


def level_bars(counts: "np.ndarray") -> str:
    """Draws a bar for each channel. Each step up is twice the amplitude."""
    if not len(counts):
        return "|        |"
    blocks = _BLOCKS if (sys.stdout.encoding or "").lower().startswith("utf") else " .:-=+*#@"
    peaks = [max(map(abs, channel)) for channel in counts.T.tolist()]
    return "|" + "".join(blocks[int(peak).bit_length()] for peak in peaks) + "|"


class StatusLine:
    """A last line that is redrawn in place. It is drawn only on a terminal."""

    def __init__(self) -> None:
        self.shown = sys.stdout.isatty()
        self._clear = "\r\x1b[K" * self.shown

    def draw(self, text: str) -> None:
        if self.shown:
            sys.stdout.write(self._clear + text[: shutil.get_terminal_size().columns - 1])
            sys.stdout.flush()

    def say(self, text: str) -> None:
        """Prints a line that stays."""
        click.echo(self._clear + text)

    def warn(self, text: str) -> None:
        """Prints a line that stays, on standard error."""
        click.echo(self._clear, nl=False)
        click.echo(text, err=True)
