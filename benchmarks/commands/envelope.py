"""`jink envelope`: which throws each airframe escapes, beside an oracle."""

from functools import partial
from pathlib import Path
from typing import Any, Dict, List, Optional, Tuple

import click

from ...runtime.cli.options import config_option, emit_json, json_option, picture_option, set_option
from ...runtime.cli.scene_options import held_out_seed_option
from ...runtime.common.files import PictureFile
from ...runtime.errors import InputError
from ...runtime.settings import load_settings

MAX_SEEDS = 10_000
_LEGEND = """\
oracle  the same airframe in the same room, told the true path 0.15 s after the throw
ratio   the hits that jink avoids, as a share of those that the oracle avoids
late    the oracle, told only at jink's alarm: what is lost by seeing late
"""


@click.command("envelope")
@click.option("--airframe", "airframes", multiple=True, metavar="NAME", help="Repeatable.  [default: all]")
@click.option("--seeds", default=100, show_default=True, type=click.IntRange(1, MAX_SEEDS), help="How many.")
@held_out_seed_option
@click.option("--jobs", type=click.IntRange(1, 256), metavar="N", help="Processes.  [default: every core]")
@picture_option("jink-envelope.png")
@config_option
@set_option
@json_option
def command(
    airframes: Tuple[str, ...],
    seeds: int,
    first_seed: int,
    jobs: Optional[int],
    output: Path,
    config: Optional[Path],
    assignments: Tuple[str, ...],
    as_json: bool,
) -> None:
    """Measure which throws each airframe escapes, beside an oracle.

    The real loop flies a simulated, hovering copter against throws of 0.65 to 1.5 s and level flyers.
    Of the settings, only [detector] and [alarm] apply.
    """
    from ...runtime.sim.aircraft.airframes import AIRFRAMES

    settings = load_settings(config, assignments, {})
    names = list(dict.fromkeys(name.lower() for name in airframes or AIRFRAMES))
    for name in names:
        if name not in AIRFRAMES:
            raise InputError(f"--airframe {name}: no such profile; choose from {', '.join(AIRFRAMES)}")
    picture = PictureFile(output, "envelope")

    from ...runtime.sim.workers import map_scenes
    from ..envelope import envelope_plans, run_contest, summarise
    from ..envelope_plot import plot_envelope

    plans = envelope_plans(range(first_seed, first_seed + seeds))
    contests = map_scenes(partial(run_contest, names, settings), plans, jobs, quiet=as_json)
    summaries = {name: summarise(contests, name) for name in names}
    for name, rows in summaries.items():
        if as_json:
            for row in rows:
                emit_json(row)
        else:
            click.echo(f"{name}, seeds {first_seed} to {first_seed + seeds - 1}")
            _show(rows)
    picture.save(plot_envelope(summaries))
    if not as_json:
        click.echo(f"{_LEGEND}\nThe plot is {output}. For finer figures, raise --seeds.")


def _show(rows: List[Dict[str, Any]]) -> None:
    click.echo(
        f"{'flight s':<12}" + "".join(f"{title:>8}" for title in ("hits", "jink", "oracle", "ratio", "late"))
    )
    for row in rows:
        name = "{:.2f}-{:.2f}".format(*row["flight_s"]) if row["flight_s"] else row["group"]
        ours, oracle, late = (
            row[key] / row["hits"] for key in ("dodged", "oracle_dodged", "late_oracle_dodged")
        )
        ratio = "-" if row["ratio"] is None else f"{row['ratio']:.1%}"
        click.echo(f"{name:<12}{row['hits']:>8}{ours:>8.1%}{oracle:>8.1%}{ratio:>8}{late:>8.1%}")
    whole = rows[-1]
    click.echo(f"false alarms: {whole['false_alarms']}")
    if whole["command_p50_ms"] is not None:
        p50_ms, p99_ms = whole["command_p50_ms"], whole["command_p99_ms"]
        click.echo(f"from decision to bytes written: p50 {p50_ms:.2f} ms, p99 {p99_ms:.2f} ms")
    click.echo()
