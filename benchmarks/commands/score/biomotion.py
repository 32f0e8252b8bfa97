"""`jink score biomotion`."""

from pathlib import Path
from typing import Any, Dict, Iterator, Tuple

import click

from ....runtime.apps.biomotion.cli import FILE, Number
from ....runtime.cli.options import emit_json, json_option
from ....runtime.errors import InputError

_PARTS = ("table", "athletes", "takes")
_CALLS = {
    "strike": "just before the strike",
    "early": "0.2 s before it",
    "video": "just before it, from video",
}


@click.command("biomotion")
@click.argument("takes", nargs=-1, type=FILE, metavar="[BVH]...")
@click.option("--only", type=click.Choice(_PARTS), help="Measure one part.")
@click.option(
    "--heading",
    "headings_deg",
    multiple=True,
    type=Number(-180, 180),
    metavar="DEG",
    help="Aim each take by this heading when it is tested; one for each.",
)
@click.option("--refit", is_flag=True, help="Fit the unpublished constants anew, and print them.")
@json_option
def command(
    takes: Tuple[Path, ...], only: str, headings_deg: Tuple[float, ...], refit: bool, as_json: bool
) -> None:
    """Measure the observer against the paper's Table 1 and its athletes.

    With two or more BVH takes of one action, each is also watched after training on the others.
    """
    if len(takes) == 1 or (only == "takes" and not takes):
        raise InputError("BVH: leaving one take out needs two or more; give them all")
    if headings_deg and len(headings_deg) != len(takes):
        raise InputError(f"--heading: {len(headings_deg)} for {len(takes)} takes; give one for each")
    previous = None
    for row in _rows(takes, (only,) if only else _PARTS, headings_deg, refit):
        if as_json:
            emit_json(row)
            continue
        if row["part"] != previous and (heading := _HEADINGS.get(row["part"])):
            click.echo(heading)
        click.echo(_line(row))
        previous = row["part"]


def _rows(
    takes: Tuple[Path, ...], parts: Tuple[str, ...], headings_deg: Tuple[float, ...], refit: bool
) -> Iterator[Dict[str, Any]]:
    from tqdm import tqdm

    from ....runtime.apps.biomotion.sources import experiment_on, read_actions
    from ...biomotion import score, table

    learnt = read_actions(takes)
    aimed = [action._replace(heading_deg=each) for action, each in zip(learnt, headings_deg)]
    experiment = experiment_on()
    if refit:
        constants = table.refit(experiment, lambda steps: tqdm(steps, leave=False, disable=None))
        yield {"part": "constants", **constants._asdict()}
    if "table" in parts:
        yield from score.score_table(experiment)
    if "athletes" in parts:
        yield from score.score_athletes(experiment)
    if "takes" in parts and takes:
        yield from score.score_takes(learnt, aimed or learnt)


_MEASURES = f"{'threshold':>16}{'slope':>16}{'reaction s':>16}"
_HEADINGS = {
    "cell": f"{'Table 1 (* fitted)':<20}{_MEASURES}\n{'k':>4}{'tau':>7}{'noise':>7}  "
    + f"{'paper':>9}{'jink':>7}" * 3,
    "athletes": f"\n{'Spearman (mean error)':<20}{_MEASURES}",
    "takes": f"\n{'right calls':<58}" + "".join(f"{angle:>5}°" for angle in (2, 4, 8, 15)),
}


def _line(row: Dict[str, Any]) -> str:
    if row["part"] == "cell":
        cells = "".join(f"{row['paper'][name]:>9.3f}{value:>7.3f}" for name, value in row["ours"].items())
        return (
            f"{row['k']:>4}{row['tau_s']:>7.3f}{row['noise']:>7.3f}{' *' if row['fitted'] else '  '}{cells}"
        )
    if row["part"] == "held_out":
        return f"\n{row['cells']} held-out cells with tau of 0.025 and more\n" + "\n".join(
            f"{kind + ' error':<20}" + "".join(f"{value:>16.1%}" for value in row[f"{kind}_error"].values())
            for kind in ("worst", "mean")
        )
    if row["part"] == "trend":
        return f"The threshold {row['threshold']} in {row['holds']} of {row['steps']} steps."
    if row["part"] == "athletes":
        cells = "".join(
            f"{rho:.3f} ({row['mean_error'][name]:.1%})".rjust(16) for name, rho in row["spearman"].items()
        )
        return f"{str(row['count']) + ' athletes':<21}{cells}   in {row['cpu_s']:.0f} s of CPU"
    if row["part"] == "takes":
        label = f"trained on {row['trained_on']}, {_CALLS[row['call']]}"
        return f"{label:<58}" + "".join(f"{share:>6.0%}" for share in row["accuracy"])
    return ", ".join(f"{name} = {value:g}" for name, value in row.items() if name != "part")
