"""The entry point: finds the subcommand, and turns whatever ends it into an exit status."""

import atexit
import contextlib
import faulthandler
import gc
import importlib
import os
import sys
from pathlib import Path
from typing import Any, Iterator, List, NoReturn, Optional, Sequence

import click

from ..common.process import exit_on_signals
from ..common.redaction import redact
from ..errors import InputError

# Each one's "module" or "module:name" (by default `command`), and a summary, so that --help imports none.
SUBCOMMANDS = {
    "demo": (".demo", "Fly a simulated drone against throws, with the real loop."),
    "replay": (".replay", "Look for threats in videos, image folders or a recording."),
    "run": (".run", "Watch live, warn the pilot and, with --act, dodge."),
    "report": (".report", "Turn a recording into one self-contained page."),
    "calib": (".calib", "Make a camera calibration, or read one."),
    "doctor": (".doctor", "Check this board, its cameras and its autopilot."),
    "hil": (".hil", "Test the real cameras and link on a bench, propellers off."),
    "sim": (".sim", "Write seeded stereo scenes with exact truth."),
    "copter": (".sim:copter", "Hover a simulated aircraft, for `jink run` to talk to."),
    "score": ("...benchmarks.cli:score", "Measure detection and false alarms, beside peers."),
    "envelope": ("...benchmarks.cli:envelope", "Measure which throws each airframe escapes."),
    "bench": ("...benchmarks.cli:bench", "Time jink on this machine, beside peers."),
    "dehaze": ("..apps.haze.cli", "Lift the haze from a picture, a folder or a video."),
    "uav": ("..apps.uav.cli", "Spot other drones in pictures and videos."),
    "net": (".net", "Train, score and compile the network."),
    "emg": ("..apps.emg.cli", "Drive an NXT car with a Myo bracelet."),
    "animat": ("..apps.animat.cli", "Let a spiking network drive the NXT crocodile."),
    "biomotion": ("..apps.biomotion.cli", "Tell from a point-light figure which way a ball will go."),
    "service": (".service", "What the boot service and the installer run."),
}
BAD_INPUT, OTHER_FAILURE = 2, 1
_BUNDLED_OPENMP = "scikit_learn.libs/libgomp*"


class LazyGroup(click.Group):
    """Imports a subcommand's module only when it is asked for."""

    def list_commands(self, ctx: click.Context) -> List[str]:
        return list(SUBCOMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> Optional[click.Command]:
        if cmd_name not in SUBCOMMANDS:
            return None
        module, _, name = SUBCOMMANDS[cmd_name][0].partition(":")
        return getattr(importlib.import_module(module, __package__), name or "command")

    def resolve_command(self, ctx: click.Context, args: List[str]) -> Any:
        if args[0] not in SUBCOMMANDS and not ctx.resilient_parsing:
            import difflib

            for nearest in difflib.get_close_matches(args[0].lower(), SUBCOMMANDS, 1):
                ctx.fail(f"No such command {args[0]!r}; did you mean {nearest}?")
        return super().resolve_command(ctx, args)

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        with formatter.section("Commands"):
            formatter.write_dl([(name, summary) for name, (_, summary) in SUBCOMMANDS.items()])


@click.group("jink", cls=LazyGroup, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="jink", message="jink %(version)s")
def cli() -> None:
    """A reflex for drones: sees what is about to hit the aircraft, and dodges.

    Start with `jink demo`, which needs no hardware and no files.
    """


def main(arguments: Optional[Sequence[str]] = None) -> NoReturn:
    atexit.register(gc.freeze)  # or Python would search all of Numba's objects for garbage as it ends
    if os.uname().machine == "aarch64":
        _load_openmp_first()
    with _libraries_silenced(), exit_on_signals():
        status = _run(arguments)
    sys.exit(status)


def _run(arguments: Optional[Sequence[str]]) -> int:
    try:
        # click itself ends quietly, with status 1, when the reader of our output has gone.
        status = cli.main(arguments, prog_name="jink", standalone_mode=False)
    except InputError as error:
        return _complain(str(error), BAD_INPUT)
    except click.UsageError as error:
        if type(error).__name__ == "NoArgsIsHelpError":  # older clicks print the help and succeed
            click.echo(error.format_message())
            return 0
        command = error.ctx.command_path if error.ctx else "jink"
        return _complain(f"{error.format_message()} See `{command} --help`.", BAD_INPUT)
    except click.ClickException as error:
        return _complain(error.format_message(), error.exit_code)
    except click.Abort as abort:
        if isinstance(abort.__context__, EOFError):
            return _complain(
                "the input ended before the question was answered; run this in a terminal", BAD_INPUT
            )
        return OTHER_FAILURE  # Ctrl-C
    except OSError as error:  # such as a full disk: no fault of the program, so no traceback
        return _complain(str(error), OTHER_FAILURE)
    return status if isinstance(status, int) else 0


def _load_openmp_first() -> None:
    """Preloads the OpenMP library that scikit-learn bundles.

    On JetPack 4 and 5, scikit-learn "cannot allocate memory in static TLS block" after other libraries.
    """
    import ctypes

    for library in (each for top in sys.path if top for each in Path(top).glob(_BUNDLED_OPENMP)):
        with contextlib.suppress(OSError):  # only the commands that train need it
            ctypes.CDLL(str(library))


def _complain(message: str, status: int) -> int:
    click.echo("jink: " + " ".join(line.strip() for line in redact(message).splitlines()), err=True)
    return status


@contextlib.contextmanager
def _libraries_silenced() -> Iterator[None]:
    """Hides what native libraries print.

    FFmpeg, libpng and libjpeg write straight to descriptor 2, so Python's stderr moves to a copy.
    """
    os.environ.setdefault("OPENCV_LOG_LEVEL", "SILENT")  # OpenCV's lesser messages go to standard output
    original = sys.__stderr__
    if original is None or original is not sys.stderr:  # closed, or whoever called us has taken it
        yield
        return
    with open(os.dup(2), "w", buffering=1, encoding=original.encoding, errors="backslashreplace") as copy:
        with open(os.devnull, "wb") as nowhere:
            os.dup2(nowhere.fileno(), 2)
        sys.stderr = copy
        faulthandler.enable(copy)  # a crash in native code must still leave a trace
        try:
            yield
        finally:
            os.dup2(copy.fileno(), 2)
            sys.stderr = original
            faulthandler.enable(original)
