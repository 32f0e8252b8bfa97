"""`jink score emg`."""

from pathlib import Path
from statistics import mean, median
from typing import TYPE_CHECKING, Dict, List, Optional

import click

from ....runtime.cli.options import emit_json, json_option
from ....runtime.errors import InputError

if TYPE_CHECKING:
    from ...emg.score import Score

IN_TIME_S = 0.3
_LEGEND = """\
accuracy  mean recall of 200 ms windows wholly inside one gesture; the worst split is in brackets
followed  share of a held gesture that gives its command; mistaken: that gives another's
untrained share that gives a command when left out of the training; turned: another's under a turned band
labelled  median seconds from a label's start to its command, and how many took 0.3 s or less
formed    the same when the hand is in the gesture at once
stop      the longest from a gesture's end to no command"""


@click.command("emg")
@click.argument("folder", required=False, type=click.Path(path_type=Path))
@json_option
def command(folder: Optional[Path], as_json: bool) -> None:
    """Measure gesture recognition beside its peers.

    FOLDER holds public recordings under uci, kanoga or myo-readings. Without it, synthetic arms are used.
    """
    from tqdm import tqdm

    from ...emg.score import score
    from ...emg.splits import public_splits, synthetic_splits

    splits = list(public_splits(folder) if folder else synthetic_splits())
    if not splits:
        raise InputError(f"{folder}: no recordings; give a folder that holds uci, kanoga or myo-readings")
    groups: Dict[str, List[Score]] = {}
    for split in tqdm(splits, unit="split", leave=False, disable=True if as_json else None):
        try:
            result = score(split)
        except ValueError as error:
            raise InputError(f"{folder}: {split.group}, {split.person}: {error}") from None
        groups.setdefault(result.group, []).append(result)
        if as_json:
            emit_json({**result._asdict(), "timings": [each._asdict() for each in result.timings]})
    if not as_json:
        _show_accuracy(groups)
        _show_commands(groups)
        click.echo(f"\n{_LEGEND}")


def _show_accuracy(groups: Dict[str, List["Score"]]) -> None:
    names = list(next(iter(groups.values()))[0].accuracy)
    click.echo(f"{'accuracy %':<19}{'splits':>7}" + "".join(f"{name:>14}" for name in names))
    for group, scores in groups.items():
        columns = [[100 * each.accuracy[name] for each in scores] for name in names]
        cells = "".join(f"{mean(column):.1f} ({min(column):.1f})".rjust(14) for column in columns)
        click.echo(f"{group:<19}{len(scores):>7}{cells}")


def _show_commands(groups: Dict[str, List["Score"]]) -> None:
    click.echo(
        f"\n{'commands':<19}{'followed':>10}{'mistaken':>10}{'untrained':>10}{'turned':>10}"
        f"{'labelled':>15}{'formed':>15}{'stop s':>9}"
    )
    for group, scores in groups.items():
        cells = ""
        for name in ("followed", "mistaken", "untrained", "turned"):
            shares = [share for each in scores if (share := getattr(each, name)) is not None]
            cells += f"{mean(shares):>10.1%}" if shares else " " * 10
        if timings := [timing for each in scores for timing in each.timings]:
            *delays, stops_s = zip(*timings)
            for delays_s in delays:
                in_time = sum(delay_s <= IN_TIME_S for delay_s in delays_s)
                cells += f"{median(delays_s):.3f} {in_time}/{len(delays_s)}".rjust(15)
            cells += f"{max(stops_s):>9.3f}"
        click.echo(f"{group:<19}{cells}")
    click.echo()
    for each in (each for scores in groups.values() for each in scores):
        if each.idle_commands is not None:
            click.echo(f"{each.group}, {each.person}: {each.idle_commands} commands while idle")
        if each.recalibrated is not None:
            click.echo(
                f"{each.group}, {each.person}: {each.accuracy['jink']:.1%} as it was, "
                f"{each.recalibrated:.1%} recalibrated, {each.calibrated:.1%} calibrated anew"
            )
