"""`jink emg train` and `jink emg classify`."""

from collections import Counter
from itertools import groupby
from pathlib import Path
from typing import TYPE_CHECKING, Optional, Tuple

import click
import msgspec

from ....cli.options import emit_json
from ....errors import InputError
from ....settings import load_settings
from .common import (
    FILE,
    MOVED_WARNING,
    common_options,
    model_option,
    model_path,
    print_next_step,
    simulated_arm,
)

if TYPE_CHECKING:
    from .....models.gestures.decoder import Timeline
    from .....models.gestures.model import Method
    from .....models.gestures.validation import Validation


@click.command()
@click.argument("files", nargs=-1, type=FILE, metavar="FILE...")
@click.option("-o", "--output", required=True, type=FILE, metavar="MODEL", help="Where the model goes.")
@click.option(
    "--method",
    type=click.Choice(["tangent", "spiking"], case_sensitive=False),
    default="tangent",
    show_default=True,
    help="`spiking` is the published one: sensory neurons and an MLP.",
)
@common_options
def train(
    files: Tuple[Path, ...],
    output: Path,
    method: "Method",
    sim: bool,
    config: Optional[Path],
    assignments: Tuple[str, ...],
    as_json: bool,
) -> None:
    """Train on labelled recordings; test on held-out repetitions."""
    settings = load_settings(config, assignments).bridge
    if not (files or sim):
        raise InputError("no recording is named; give the FILE from `jink emg record`, or --sim")

    from .....models.gestures import training
    from .....models.gestures.takes import REST, repetitions_in
    from .....models.gestures.validation import validate
    from ..files.reading import read_all
    from ..model_file import check_destination, save_model

    check_destination(output)
    repetitions = repetitions_in(read_all(files)) if files else simulated_arm(settings, ())
    try:
        model = training.train(repetitions, method)
    except ValueError as error:
        raise InputError(
            f"{files[0] if files else 'bridge.commands'}{' and the rest' * (len(files) > 1)}: {error}"
        ) from None
    save_model(model, output)
    validation = validate(repetitions, method)

    if as_json:
        figures = {
            name: validation and getattr(validation, name)
            for name in ("accuracy", "confusion", "too_alike", "held_once")
        }
        emit_json({"model": output, "method": method, "gestures": model.gestures, **figures})
        return
    if validation:
        _print_validation(validation)
    else:
        click.echo("Too little was recorded to hold any out, so the accuracy is unknown.")
    commands = settings.commands.by_gesture()
    if idle := [name for name in model.gestures if name != REST and name.casefold() not in commands]:
        click.echo(f"No command is set for {', '.join(idle)}: see bridge.commands in the settings.")
    click.echo(f"Saved {output}.")
    if REST in model.gestures:
        print_next_step("drive", "--model", output, config=config, assignments=assignments, sim=sim)
    else:
        click.echo("No gesture is named rest, so this model can classify but not drive.")


def _print_validation(validation: "Validation") -> None:
    width = max(map(len, validation.gestures)) + 1
    click.echo("Percent of each gesture (rows) taken for each (columns), on held-out repetitions:\n")
    click.echo(
        " " * (width + 3) + "".join(f"{number:>5}" for number in range(1, len(validation.gestures) + 1))
    )
    for number, (name, row) in enumerate(zip(validation.gestures, validation.confusion), 1):
        cells = "".join(f"{share * 100:>5.0f}" if share else "    ." for share in row)
        click.echo(f"{number:>2} {name:<{width}}{cells}")
    click.echo(f"\nAccuracy {validation.accuracy:.1%}, the mean over gestures.")
    if validation.held_once:
        click.echo(f"Held only once, so tested on halves, which flatters: {', '.join(validation.held_once)}.")
    for first, second in validation.too_alike:
        click.echo(
            f"Too alike: {first} and {second}. Make them more distinct, or leave one out, and record again."
        )


@click.command()
@click.argument("file", required=False, type=FILE, metavar="FILE")
@model_option
@common_options
def classify(
    file: Optional[Path],
    model: Optional[Path],
    sim: bool,
    config: Optional[Path],
    assignments: Tuple[str, ...],
    as_json: bool,
) -> None:
    """Decide on a recording every 50 ms, exactly as `drive` would."""
    settings = load_settings(config, assignments, {"bridge.model": model}).bridge
    if not (file or sim):
        raise InputError("no recording is named; give a FILE, or --sim")

    from .....models.gestures.decoder import Decoder
    from ..emulators.simulation import demo_cues, perform
    from ..files.reading import read_takes
    from ..model_file import load_model

    loaded = load_model(model_path(settings))
    takes = read_takes(file) if file else [perform(loaded.examples, demo_cues(loaded.gestures))]
    decoder = Decoder(loaded)
    timeline = decoder.decode(takes)
    if decoder.seems_moved:
        click.echo(MOVED_WARNING, err=True)
    if not len(timeline.times_s):
        raise InputError(f"{file}: shorter than one window of 0.2 s; give a longer recording")
    (_emit_timeline if as_json else _print_timeline)(timeline)


class _DecisionLine(msgspec.Struct):
    t: float
    label: str
    confident: bool


def _emit_timeline(timeline: "Timeline") -> None:
    """Prints the JSON in one write: an hour has 72,000 lines, and flushing each costs more than decoding."""
    fields = timeline.times_s.round(6), timeline.labels, timeline.confident
    lines = map(msgspec.json.encode, map(_DecisionLine, *(field.tolist() for field in fields)))
    click.echo(b"\n".join([msgspec.json.format(line, indent=0) for line in lines]))


def _print_timeline(timeline: "Timeline") -> None:
    lines, start = [f"{'from s':>9}{'to s':>9}  gesture"], 0
    counts: Counter = Counter()
    for (label, confident), run in groupby(zip(timeline.labels.tolist(), timeline.confident.tolist())):
        end = start + len(list(run))
        counts[label if confident else "not confident"] += end - start
        if confident:
            lines.append(f"{timeline.times_s[start]:>9.2f}{timeline.times_s[end - 1]:>9.2f}  {label}")
        start = end
    shares = ", ".join(f"{name} {count / start:.0%}" for name, count in counts.most_common())
    click.echo("\n".join([*lines, "", shares]))
