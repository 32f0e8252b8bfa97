"""`jink score quiet`: false alarms an hour."""

import math
from functools import partial
from pathlib import Path
from typing import Any, Dict, List, Optional, Tuple

import click

from ....runtime.cli.options import config_option, emit_json, json_option, set_option
from ....runtime.cli.scene_options import held_out_seed_option, read_backdrop, scene_options, sim_options
from ....runtime.errors import InputError
from ....runtime.settings import load_settings
from ..figures import Column, table

_TOUR_S = 120.0
_MAX_HOURS = 1000
_LISTED = 12
_COLUMNS = (
    Column("", "kind"),
    Column("scenes", "scenes", "d"),
    Column("hours", "hours", ".3f"),
    Column("alarms", "false_alarms", "d"),
    Column("an hour", "false_alarms_per_hour", ".1f"),
    Column("at most", "upper_bound_per_hour", ".1f"),
    Column("in seeds", "seeds"),
)


@click.command("quiet")
@click.option("--hours", default=1.0, show_default=True, help="Of flight, at least.")
@click.option(
    "--detector",
    "detectors",
    multiple=True,
    default=("stereo",),
    show_default=True,
    metavar="NAME",
    help="Repeatable; mono gets the left eye of the same frames.",
)
@held_out_seed_option
@scene_options
@config_option
@set_option
@json_option
def command(
    hours: float,
    detectors: Tuple[str, ...],
    first_seed: int,
    jobs: Optional[int],
    config: Optional[Path],
    assignments: Tuple[str, ...],
    as_json: bool,
    **flags: Any,
) -> None:
    """Count false alarms over harmless simulated flight: half short scenes, and half tours of two minutes."""
    if not 0 < hours <= _MAX_HOURS:
        raise InputError(f"--hours is {hours:g}: give more than 0, and at most {_MAX_HOURS}")
    options = sim_options({**flags, "tour": _TOUR_S if flags["tour"] is None else flags["tour"]})
    settings = {name: load_settings(config, assignments, {"detector.name": name}) for name in detectors}
    backdrop = read_backdrop(flags["backdrop"])

    from ....runtime.perception.reflex import Reflex
    from ....runtime.sim.workers import map_scenes
    from ... import quiet

    makers = {name: partial(Reflex, settings=chosen) for name, chosen in settings.items()}
    work, scenes = (
        partial(quiet.fly_quietly, makers, options, backdrop),
        quiet.quiet_scenes(first_seed, options),
    )
    results: List[Dict[str, Any]] = []
    while (left_s := 3600 * hours - math.fsum(each[detectors[0]].quiet_s for each in results)) > 0:
        results += map_scenes(work, quiet.about(left_s, scenes, options), jobs, quiet=as_json)
    for name in settings:
        outcomes = [result[name] for result in results]
        groups = {
            kind: [o for o in outcomes if o.kind == kind] for kind in sorted({o.kind for o in outcomes})
        }
        summary = {kind: quiet.hourly(group) for kind, group in {**groups, "all": outcomes}.items()}
        if as_json:
            for kind, figures in summary.items():
                emit_json({"detector": name, "kind": kind, **figures})
        else:
            click.echo(f"{name}, seeds {first_seed} to {outcomes[-1].seed}")
            click.echo(table([_row(*each) for each in summary.items()], _COLUMNS) + "\n")
    if not as_json:
        click.echo(
            "The true rate is under `at most` with 95% confidence. No alarm in an hour shows only 3.0."
        )
        click.echo(f"To look at a scene: jink sim --kind KIND --seed SEED --tour {options.tour_s:g}")


def _row(kind: str, figures: Dict[str, Any]) -> Dict[str, Any]:
    return {"kind": kind, "seeds": " ".join(map(str, figures["false_alarm_seeds"][:_LISTED])), **figures}
