"""`jink score mono`: one camera's detection, and what each of its parts adds."""

from functools import partial
from pathlib import Path
from typing import Any, Dict, List, Optional, Sequence, Tuple

import click

from ....runtime.cli.options import config_option, emit_json, json_option, set_option
from ....runtime.cli.scene_options import read_backdrop, scene_options, scoring_options, sim_options
from ....runtime.errors import InputError
from ....runtime.settings import load_settings
from ....runtime.sim.scenes.options import assign_kinds

_NAMES = """\
mono is the default: outlines+looms, weighed by the network. net and lgmd are the published models."""
_SCENES = """\
throws, flyers  warned 0.25 s or more before contact
walls           braked for with room to stop
away            first escapes that lead away from where the object passes
false           scenes with a false alarm"""
_CLIPS = """\
A cell gives the seconds from the first alarm to contact, or what went wrong; a dot is rightly quiet.
In time is from half a second before onset_frame until contact_frame."""


@click.command("mono")
@click.argument("clips", required=False, type=click.Path(path_type=Path))
@scoring_options
@click.option("--calibrated", is_flag=True, help="Give them the scene's true lens, not an assumed one.")
@click.option("--peers/--no-peers", default=True, help="Score the published models too.")
@scene_options
@config_option
@set_option
@json_option
def command(
    clips: Optional[Path],
    kinds: Tuple[str, ...],
    seeds: int,
    first_seed: int,
    attitude: bool,
    calibrated: bool,
    peers: bool,
    jobs: Optional[int],
    config: Optional[Path],
    assignments: Tuple[str, ...],
    as_json: bool,
    **flags: Any,
) -> None:
    """Measure one camera's detection on simulated scenes, or on labelled CLIPS.

    CLIPS is a folder with a manifest.csv, or that table: file,kind,onset_frame,contact_frame.
    """
    settings = load_settings(config, assignments)
    if clips is None:
        options = sim_options(flags)
        cases: Sequence[Any] = assign_kinds(kinds, range(first_seed, first_seed + seeds), options)
        backdrop = read_backdrop(flags["backdrop"])
    elif kinds or attitude or calibrated or any(flags.values()):
        raise InputError("options for simulated scenes do not apply to CLIPS; leave out one or the other")
    else:
        from ....models.network.training.data.labels import read_labels

        cases = read_labels(clips / "manifest.csv" if clips.is_dir() else clips)

    from ....runtime.sim.workers import map_scenes
    from ...mono import score

    trial = score.Trial(settings, peers, attitude, calibrated)
    work = partial(score.score_clip, trial) if clips else partial(score.score_scene, trial, options, backdrop)
    results: List[Any] = map_scenes(work, cases, jobs, quiet=as_json)
    by_name = {name: [result[name] for result in results] for name in results[0]}
    (_report_clips if clips else _report_scenes)(by_name, as_json)


def _report_scenes(outcomes: Dict[str, List[Any]], as_json: bool) -> None:
    from ...score import summarise

    summaries = {name: summarise(each) for name, each in outcomes.items()}
    if as_json:
        for name, summary in summaries.items():
            for kind, figures in summary.items():
                emit_json({"detector": name, "kind": kind, **figures})
        return
    shares = {
        "throws": "throws_warned",
        "flyers": "flyers_warned",
        "walls": "walls_braked",
        "away": "escape_away",
    }
    click.echo(f"{'':<15}" + "".join(f"{title:>9}" for title in (*shares, "false", "scenes")))
    for name, summary in summaries.items():
        figures = summary["all"]
        cells = ["-" if figures[key] is None else f"{figures[key]:.1%}" for key in shares.values()]
        cells += [figures["false_alarm_scenes"], figures["scenes"]]
        click.echo(f"{name:<15}" + "".join(f"{cell:>9}" for cell in cells))
    for title, key in (("late or missed", "late_seeds"), ("false alarm", "false_alarm_seeds")):
        for kind, figures in summaries["mono"].items():
            if kind != "all" and figures[key]:
                click.echo(f"mono {title}, {kind}: {' '.join(map(str, figures[key][:12]))}")
    click.echo(f"\n{_SCENES}\n{_NAMES}")


def _report_clips(verdicts: Dict[str, List[Any]], as_json: bool) -> None:
    from ...mono.score import summarise_clips

    totals = {name: summarise_clips(each) for name, each in verdicts.items()}
    if as_json:
        for name, each in verdicts.items():
            for record in (*(verdict._asdict() for verdict in each), {"clip": None, **totals[name]}):
                emit_json({"detector": name, **record})
        return
    rows = [["", *verdicts]]
    for clip in zip(*verdicts.values()):
        cells = [
            f"{v.warning_s:.2f}" if v.result == "in time" else "." if v.result == "quiet" else v.result
            for v in clip
        ]
        rows.append([repr(clip[0].clip)[1:-1], *cells])
    rows.append(["in time", *(f"{each['in_time']}/{each['collisions']}" for each in totals.values())])
    rows.append(["false", *(f"{each['false_alarm_clips']}/{each['harmless']}" for each in totals.values())])
    widths = [max(map(len, column)) for column in zip(*rows)]
    for first, *cells in rows:
        click.echo(
            first.ljust(widths[0]) + "".join(cell.rjust(width + 2) for cell, width in zip(cells, widths[1:]))
        )
    click.echo(f"\n{_CLIPS}\n{_NAMES}")
