"""`jink net score`: the network alone, on simulated scenes or labelled clips."""

from functools import partial
from pathlib import Path
from typing import Optional, Tuple

import click

from ...sim.scenes.options import SimOptions, assign_kinds
from ..options import emit_json
from ..scene_options import MAX_SEEDS, held_out_seed_option
from .options import footage_options, in_words, model_options, network_settings

_VERDICTS = {True: "warned", False: "missed", None: "quiet"}


@click.command("score")
@footage_options
@click.option(
    "--seeds", default=300, show_default=True, type=click.IntRange(1, MAX_SEEDS), help="Scenes to simulate."
)
@held_out_seed_option
@click.option("--fps", default=30.0, show_default=True, help="Of the simulated camera.")
@click.option("--jobs", type=click.IntRange(1, 256), metavar="N", help="Processes.  [default: every core]")
@model_options
def command(
    tables: Tuple[Path, ...],
    harmless: Tuple[Path, ...],
    seeds: int,
    first_seed: int,
    fps: float,
    jobs: Optional[int],
    model: Optional[str],
    config: Optional[Path],
    assignments: Tuple[str, ...],
    as_json: bool,
) -> None:
    """Score the network alone.

    On the clips that the tables list and any harmless ones, or else on simulated scenes of 640x480.
    """
    settings, options = network_settings(model, config, assignments), SimOptions(fps=fps)

    from ....benchmarks.net import score
    from ....models.network.training.data.labels import gather_labels
    from ...perception.network.loading import load_model
    from ...sim.workers import map_scenes

    load_model(settings.model)  # refused here, before any process starts
    labels = gather_labels(tables, harmless)
    if labels:
        outcomes = map_scenes(partial(score.score_clip, settings), labels, jobs, as_json)
    else:
        scenes = assign_kinds((), range(first_seed, first_seed + seeds), options)
        outcomes = map_scenes(partial(score.score_scene, settings, options), scenes, jobs, as_json)

    for name, _, _, warned, false_alarm, first_s in outcomes if labels else ():
        if as_json:
            emit_json({"clip": name, "warned": warned, "false_alarm": false_alarm, "first_alarm_s": first_s})
        else:
            verdict = "false alarm" if false_alarm else _VERDICTS[warned]
            click.echo(f"{verdict:<12}{'' if first_s is None else f'{first_s:.2f} s':>10}  {name}")
    accuracy, scene_count, threats, warned_count, false_alarms = total = score.total(outcomes)
    if as_json:
        emit_json({**accuracy._asdict(), **dict(list(total._asdict().items())[1:])})
        return
    in_time = "collisions warned in time" if labels else f"throws warned {score.WARNING_S} s ahead"
    click.echo(in_words(accuracy))
    click.echo(
        f"Alarming above {score.ALARM_CHANCE}: {warned_count} of {threats} {in_time}, "
        f"and a false alarm in {false_alarms} of {scene_count} {'clips' if labels else 'scenes'}"
    )
