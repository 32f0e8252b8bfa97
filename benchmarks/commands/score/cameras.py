"""`jink score cameras`: what a rolling shutter and skew cost."""

from typing import Optional, Tuple

import click

from ....runtime.cli.options import emit_json, json_option
from ....runtime.cli.scene_options import MAX_SEEDS, held_out_seed_option
from ....runtime.settings import Settings
from ..reflex_score import cell

_USUAL_ROLLS_MS, _USUAL_SKEWS_MS = (8.0, 16.0), (1.0, 2.0, 4.0, 8.0)
_COLUMNS = (
    ("rolling ms", "rolling_shutter_ms", "g"),
    ("skew ms", "skew_ms", "g"),
    ("in time", "throws_warned", ".0%"),
    ("delay s", "quick_delay_s", ".3f"),
    ("depth", "depth_error", ".1%"),
    ("away", "escape_away", ".0%"),
    ("false", "false_alarm_scenes", "d"),
)


@click.command("cameras")
@click.option("--rolling-ms", multiple=True, type=float, help="A readout time to try; repeatable.")
@click.option("--skew-ms", multiple=True, type=float, help="A delay of the right eye to try; repeatable.")
@click.option("--fps", default=60.0, show_default=True, type=click.FloatRange(5, 500))
@click.option(
    "--seeds", default=60, show_default=True, type=click.IntRange(1, MAX_SEEDS), help="Scenes for each row."
)
@held_out_seed_option
@click.option("--jobs", type=click.IntRange(1, 256), metavar="N", help="Processes.  [default: every core]")
@json_option
def command(
    rolling_ms: Tuple[float, ...],
    skew_ms: Tuple[float, ...],
    fps: float,
    seeds: int,
    first_seed: int,
    jobs: Optional[int],
    as_json: bool,
) -> None:
    """What a rolling shutter, or skew between the eyes, costs beside a flawless pair.

    Half of the scenes are throws, and half are harmless. The columns are those of `jink score`.
    """
    from ...cameras.flaws import costs

    if not (rolling_ms or skew_ms):
        rolling_ms, skew_ms = tuple(each for each in _USUAL_ROLLS_MS if each <= 1000 / fps), _USUAL_SKEWS_MS
    flaws_ms = [(0.0, 0.0), *((each, 0.0) for each in rolling_ms), *((0.0, each) for each in skew_ms)]
    rows = costs(flaws_ms, fps, range(first_seed, first_seed + seeds), Settings(), jobs, as_json)
    for index, row in enumerate(rows):
        if as_json:
            emit_json(row)
            continue
        if index == 0:
            click.echo("".join(f"{title:>11}" for title, _, _ in _COLUMNS))
        cells = (cell(row[key], form) for _, key, form in _COLUMNS)
        click.echo("".join(f"{text:>11}" for text in cells))
