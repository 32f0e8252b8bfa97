"""`jink emg record` and `jink emg recalibrate`: the guided sessions."""

import time
from contextlib import ExitStack
from pathlib import Path
from typing import TYPE_CHECKING, Optional, Sequence, Tuple

import click

from ....cli.options import emit_json
from ....errors import InputError
from ....settings import load_settings
from ..settings import BridgeSettings
from .common import (
    FILE,
    StatusLine,
    check_sim_only,
    common_options,
    gestures_of,
    level_bars,
    model_option,
    model_path,
    play_option,
    print_next_step,
    simulated_arm,
)

if TYPE_CHECKING:
    from .....models.gestures.takes import Repetitions
    from ..cues import GestureCue

_BAR = 20
_speed_option = click.option(
    "--speed", type=click.IntRange(1, 100), metavar="N", help="With --sim: play N times faster than life."
)


@click.command()
@click.option("-o", "--output", type=FILE, metavar="FILE.csv", help="A new file.  [emg-DATE-TIME.csv]")
@click.option(
    "--series", default=4, show_default=True, type=click.IntRange(1, 50), help="Times for each gesture."
)
@play_option
@_speed_option
@common_options
def record(
    output: Optional[Path],
    series: int,
    play: Tuple[Path, ...],
    speed: Optional[int],
    sim: bool,
    config: Optional[Path],
    assignments: Tuple[str, ...],
    as_json: bool,
) -> None:
    """Record your gestures on cue, in about two minutes. What is recorded survives an interrupt."""
    from ..cues import calibration_cues

    check_sim_only(sim, play=play, speed=speed)
    settings = load_settings(config, assignments).bridge
    output = output or Path(time.strftime("emg-%Y%m%d-%H%M%S.csv"))
    arm = simulated_arm(settings, play) if sim else None
    _record_cues(
        settings, calibration_cues(list(arm or gestures_of(settings)), series), output, arm, speed, as_json
    )
    if not as_json:
        print_next_step(
            "train",
            output,
            "-o",
            output.with_suffix(".json"),
            config=config,
            assignments=assignments,
            sim=sim,
        )


@click.command()
@click.argument("files", nargs=-1, type=FILE, metavar="[FILE]...")
@model_option
@click.option("-o", "--output", required=True, type=FILE, metavar="MODEL", help="The recalibrated model.")
@_speed_option
@common_options
def recalibrate(
    files: Tuple[Path, ...],
    model: Optional[Path],
    output: Path,
    speed: Optional[int],
    sim: bool,
    config: Optional[Path],
    assignments: Tuple[str, ...],
    as_json: bool,
) -> None:
    """Fit a model to the bracelet as you wear it now.

    It needs ten seconds of gestures, and about twice that with the pauses. They are recorded on cue and
    kept beside the new model, unless FILEs hold them already.
    """
    check_sim_only(sim, speed=speed)
    settings = load_settings(config, assignments, {"bridge.model": model}).bridge

    from .....models.gestures import recalibration
    from .....models.gestures.takes import repetitions_in
    from .. import cues
    from ..files.reading import read_all
    from ..model_file import check_destination, load_model, save_model

    old = load_model(model_path(settings))
    check_destination(output)
    if not files:
        rotate = recalibration.Placement(1.0, False).apply
        arm = {name: list(map(rotate, held)) for name, held in old.examples.items()} if sim else None
        files = (output.with_name(output.stem + time.strftime("-%Y%m%d-%H%M%S.csv")),)
        _record_cues(settings, cues.recalibration_cues(old.gestures), files[0], arm, speed, as_json)
    try:
        new, placement = recalibration.recalibrate(old, repetitions_in(read_all(files)))
    except ValueError as error:
        raise InputError(f"{files[0]}: {error}") from None
    save_model(new, output)
    if as_json:
        emit_json({"model": output, "turned_deg": placement.degrees, "mirrored": placement.mirrored})
        return
    state = "the other way up" if placement.mirrored else f"turned by {abs(placement.degrees):.0f} degrees"
    click.echo(f"The bracelet is {state}. Saved {output}.")
    print_next_step("drive", "--model", output, config=config, assignments=assignments, sim=sim)


def _record_cues(
    settings: BridgeSettings,
    cues: Sequence["GestureCue"],
    output: Path,
    arm: Optional["Repetitions"],
    speed: Optional[int],
    as_json: bool,
) -> None:
    """Records the cues into `output`; with an `arm`, from the emulator."""
    from .....models.gestures.takes import RATE_HZ
    from ....common.process import stop_on_signals
    from ..cues import run_cues
    from ..emulators.simulation import EmulatedDevices, perform
    from ..files.writing import EmgWriter
    from ..myo.bracelet import Bracelet

    writer, line = EmgWriter(output, [cue.gesture for cue in cues]), StatusLine()
    say = (lambda text: click.echo(text, err=True)) if as_json else line.say
    with ExitStack() as stack:
        stop = stack.enter_context(stop_on_signals())
        if arm:
            settings = stack.enter_context(
                EmulatedDevices(settings, perform(arm, cues).counts, speed or 1)
            ).settings
        bracelet = stack.enter_context(Bracelet(settings.myo))
        bracelet.buzz()
        stack.enter_context(writer)
        span_s = sum(cue.samples for cue in cues) / RATE_HZ
        say(
            f"For {span_s:.0f} s, make each gesture as soon as it is named, and hold it with moderate effort."
        )
        announced, problem = -1, ""
        for progress in run_cues(bracelet, cues, stop):
            writer.write(progress.times_s, progress.counts, progress.labels)
            if problem != (problem := str(bracelet.problem or "")):
                say(f"Paused: {problem}" if problem else "The bracelet is back: make the same gesture again.")
            if announced < progress.cue < len(cues):
                announced, cue = progress.cue, cues[progress.cue]
                writer.sync()
                say(f"{announced + 1:>3}/{len(cues)}  {cue.gesture.upper():<12} {cue.instruction}")
            if not as_json:
                bar = ("#" * round(progress.share * _BAR)).ljust(_BAR, ".")
                line.draw(
                    f"{level_bars(progress.counts)} {bar} {'HOLD' if progress.holding else 'change now'}"
                )
    summary = f"{writer.rows / RATE_HZ:.0f} s are in {output}" if writer.rows else "nothing was recorded"
    if stop:
        raise click.ClickException(f"interrupted: {summary}")
    if as_json:
        emit_json({"file": output, "seconds": writer.rows / RATE_HZ, "lost_packets": bracelet.lost_packets})
    else:
        say(f"Done: {summary}, and {bracelet.lost_packets} packets were lost.")
