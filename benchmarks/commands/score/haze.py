"""`jink score haze`: what dehazing does to pictures, and to the reflex."""

from pathlib import Path
from typing import Optional, Tuple

import click

from ....runtime.cli.options import emit_json, json_option, with_progress
from ....runtime.cli.scene_options import MAX_SEEDS, held_out_seed_option
from ....runtime.errors import InputError
from ....runtime.sim.scenes.options import SimOptions
from ..figures import Column, table

_PICTURE_LEGEND = """\
PSNR, SSIM   the dehazed picture against the clear one
clear dB     a clear picture against itself dehazed: the mean, and the worst (60 is unchanged)"""
_FLIGHT_LEGEND = """\
in time     threats warned of 0.4 s or more before contact, or walls braked for
warning s   mean from the alarm to contact, without walls; no alarm counts as 0
false       scenes with a false alarm"""
_PICTURE_COLUMNS = (
    *(Column("group", "group"), Column("pairs", "pairs", "d"), Column("method", "method")),
    *(Column("PSNR dB", "psnr_db", ".2f"), Column("SSIM", "ssim", ".3f")),
    *(Column("clear dB", "clear_db", ".1f"), Column("worst", "worst_clear_db", ".1f")),
)
_FLIGHT_COLUMNS = (
    *(Column("visibility m", "visibility_m", "g"), Column("dehazing", "dehaze")),
    *(
        Column("in time", "in_time", "d"),
        Column("of", "threats", "d"),
        Column("warning s", "warning_s", ".3f"),
    ),
    *(Column("false", "false_alarm_scenes", "d"), Column("of", "scenes", "d")),
)


@click.command("haze")
@click.argument("folder", required=False, type=click.Path(path_type=Path))
@click.option(
    "--visibility",
    "visibilities_m",
    multiple=True,
    type=float,
    metavar="M",
    help="Score the reflex in simulated haze that hides what is this far away; repeatable.",
)
@click.option("--detector", metavar="NAME", help="With --visibility.  [default: stereo]")
@click.option(
    "--seeds", default=60, show_default=True, type=click.IntRange(1, MAX_SEEDS), help="How many scenes."
)
@held_out_seed_option
@click.option("--jobs", type=click.IntRange(1, 256), metavar="N", help="Processes.  [default: every core]")
@json_option
def command(
    folder: Optional[Path],
    visibilities_m: Tuple[float, ...],
    detector: Optional[str],
    seeds: int,
    first_seed: int,
    jobs: Optional[int],
    as_json: bool,
) -> None:
    """Score each dehazer on FOLDER's hazy/NAME and clear/NAME, or without one on simulated pairs.

    With --visibility, score the reflex with and without dehazing instead.
    """
    if folder and visibilities_m:
        raise InputError("--visibility scores simulated scenes, not a folder; drop one or the other")
    if detector and not visibilities_m:
        raise InputError("--detector applies only with --visibility; add that, or drop this")
    for visibility_m in visibilities_m:
        SimOptions(visibility_m=visibility_m)  # refuses a bad one before the long work
    chosen = range(first_seed, first_seed + seeds)
    if visibilities_m:
        from ...haze.flight import score_flight

        records = [
            record
            for visibility_m in visibilities_m
            for record in score_flight(detector or "stereo", visibility_m, chosen, jobs, as_json)
        ]
    else:
        from ...haze.quality import made_pairs, score, stored_pairs

        pairs = stored_pairs(folder) if folder else made_pairs(chosen)
        records = score(with_progress(pairs, None, "pair", as_json))
    if as_json:
        for record in records:
            emit_json(record)
    elif visibilities_m:
        click.echo(f"{table(records, _FLIGHT_COLUMNS)}\n\n{_FLIGHT_LEGEND}")
    else:
        click.echo(f"{table(records, _PICTURE_COLUMNS)}\n\n{_PICTURE_LEGEND}")
