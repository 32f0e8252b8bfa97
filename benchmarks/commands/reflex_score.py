"""`jink score`: detection beside peers."""

import math
from functools import partial
from pathlib import Path
from typing import Any, Dict, Optional, Tuple

import click

from ...runtime.cli.options import config_option, emit_json, json_option, set_option
from ...runtime.cli.scene_options import read_backdrop, scene_options, scoring_options, sim_options
from ...runtime.settings import load_settings
from ...runtime.sim.scenes.options import assign_kinds
from .subjects import Subjects, subject_named

_LISTED = 12
_LEGEND = """\
in time   warned 0.4 s or more before contact (all: the throws); for a wall, braked with room to stop
delay     median from a quick throw's release to the alarm
depth     median error at the first alarm
off 90    median angle by which the escape is not perpendicular to the velocity at contact
away      escapes that lead away from where the object passes
false     scenes with a false alarm, and false alarms an hour
To look at a scene: jink sim --kind KIND --seed SEED, with the same options."""


@click.group("score", cls=Subjects, folder="score")
@click.option(
    "--detector",
    "detectors",
    multiple=True,
    default=("stereo", "bilgmd"),
    show_default=True,
    metavar="NAME",
    help="Repeatable.",
)
@scoring_options
@scene_options
@config_option
@set_option
@json_option
def command(
    detectors: Tuple[str, ...],
    kinds: Tuple[str, ...],
    seeds: int,
    first_seed: int,
    attitude: bool,
    jobs: Optional[int],
    config: Optional[Path],
    assignments: Tuple[str, ...],
    as_json: bool,
    **flags: Any,
) -> None:
    """Measure detection and false alarms on simulated scenes, every detector on the same frames."""
    if subject_named():
        return
    options = sim_options(flags)
    scenes = assign_kinds(kinds, range(first_seed, first_seed + seeds), options)
    settings = {name: load_settings(config, assignments, {"detector.name": name}) for name in detectors}
    backdrop = read_backdrop(flags["backdrop"])

    from ...runtime.perception.reflex import Reflex
    from ...runtime.sim.workers import has_idle_cores, map_scenes
    from ..score import score_scene, summarise

    makers = {name: partial(Reflex, settings=chosen) for name, chosen in settings.items()}
    work = partial(score_scene, makers, options, backdrop, attitude, spread=has_idle_cores(scenes, jobs))
    results = map_scenes(work, scenes, jobs, quiet=as_json)
    for name in settings:
        summary = summarise([result[name] for result in results])
        if as_json:
            for kind, figures in summary.items():
                emit_json({"detector": name, "kind": kind, **figures})
        else:
            click.echo(f"{name}, seeds {first_seed} to {first_seed + seeds - 1}")
            _show(summary)
    if not as_json:
        click.echo(_LEGEND)


def _show(summary: Dict[str, Dict[str, Any]]) -> None:
    titles = ("scenes", "in time", "delay s", "depth", "off 90", "away", "false", "an hour")
    click.echo(f"{'':<8}" + "".join(f"{title:>9}" for title in titles))
    for kind, figures in summary.items():
        cells = (
            ("scenes", "d"),
            ({"flyer": "flyers_warned", "wall": "walls_braked"}.get(kind, "throws_warned"), ".1%"),
            ("quick_delay_s", ".3f"),
            ("depth_error", ".1%"),
            ("escape_off_deg", ".1f"),
            ("escape_away", ".0%"),
            ("false_alarm_scenes", "d"),
            ("false_alarms_per_hour", ".0f"),
        )
        click.echo(f"{kind:<8}" + "".join(f"{cell(figures[key], form):>9}" for key, form in cells))
    for title, key in (("late or missed", "late_seeds"), ("false alarm", "false_alarm_seeds")):
        for kind, figures in summary.items():
            if kind != "all" and figures[key]:
                more = f" and {len(figures[key]) - _LISTED} more" * (len(figures[key]) > _LISTED)
                click.echo(f"{title}, {kind}: {' '.join(map(str, figures[key][:_LISTED]))}{more}")
    click.echo()


def cell(value: Optional[float], form: str) -> str:
    return "-" if value is None else "never" if math.isinf(value) else format(value, form)
