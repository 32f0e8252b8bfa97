"""`jink score uav`: the spotter's hit rate beside peers."""

from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, Iterator, List, Optional, Sequence, Tuple

import click

from ....runtime.apps.uav.cli import fps_option, frames_option, no_nan
from ....runtime.cli.options import emit_json, json_option, with_progress
from ....runtime.cli.scene_options import held_out_seed_option
from ....runtime.errors import InputError
from ..figures import Column, table

if TYPE_CHECKING:
    from ....runtime.apps.uav.clips import AnnotatedFrame

_NAMES = ("jink", "general", "paper", "spectral-residual", "histogram-contrast")
_PAINTED_CLIPS, _PAINTED_FRAMES = 6, 30
_LEGEND = """\
hits      frames whose strongest box has its centre in a labelled box
px        median distance between those centres
strays    boxes on no drone, in a frame
jink and paper learn from three frames of each clip, hazed like the rest; the others learn nothing."""
_COLUMNS = (
    Column("", "spotter"),
    *(Column("hits", "hits", "d"), Column("of", "frames", "d"), Column("", "hit_rate", ".0%")),
    *(
        Column("px", "median_px", ".1f"),
        Column("strays", "strays_per_frame", ".2f"),
        Column("by clip", "by_clip"),
    ),
)
_LOOP_LEGEND = """\
alarmed   collisions with an alarm before contact; in time, 0.4 s or more before it
false     scenes with an alarm for a drone that misses, or is still far off"""
_LOOP_COLUMNS = (
    *(Column("backdrop", "backdrop"), Column("cameras", "cameras", "d"), Column("--uav", "uav")),
    *(Column("alarmed", "alarmed", "d"), Column("in time", "in_time", "d"), Column("of", "collisions", "d")),
    *(Column("false", "false_alarm_scenes", "d"), Column("of", "scenes", "d")),
)


@click.command("uav")
@click.argument("clips", nargs=-1, type=click.Path(path_type=Path), metavar="[CLIP]...")
@frames_option
@fps_option
@click.option(
    "--transmission",
    "transmissions",
    multiple=True,
    type=click.FloatRange(0.05, 1),
    callback=lambda _, option, values: [no_nan(option, value) for value in values],
    default=(1.0, 0.4),
    show_default=True,
    help="Repeatable: the light that passes through synthetic haze. 1 is none.",
)
@click.option(
    "--spotter",
    "names",
    multiple=True,
    type=click.Choice(_NAMES),
    default=_NAMES,
    help="Repeatable.  [default: all]",
)
@click.option(
    "--in-loop",
    "scenes",
    type=click.IntRange(1, 10_000),
    metavar="N",
    help="Score the reflex with and without --uav instead, on N simulated collisions and N misses.",
)
@held_out_seed_option
@json_option
def command(
    clips: Tuple[Path, ...],
    frames: Optional[Tuple[int, ...]],
    fps: Optional[float],
    transmissions: Sequence[float],
    names: Sequence[str],
    scenes: Optional[int],
    first_seed: int,
    as_json: bool,
) -> None:
    """Measure how often the UAV spotter finds the drone, beside the paper and two saliency maps.

    A CLIP is a folder of frames with a boxes.csv, or a folder of such clips. Without --frames, it learns
    from the first listed frame and those a third and two thirds through. Without a CLIP it paints six.
    """
    if scenes is None:
        opened = _real(clips, frames, fps) if clips else _painted(fps, first_seed)
        for transmission in transmissions:
            _score_clips(opened, names, transmission, as_json)
    elif clips or frames:
        raise InputError("--in-loop scores simulated flight, not clips; drop one or the other")
    else:
        _score_flight(scenes, first_seed, fps or 30, as_json)
    if not as_json:
        click.echo(_LEGEND if scenes is None else _LOOP_LEGEND)


def _score_clips(
    opened: List[Tuple[str, Any]], names: Sequence[str], transmission: float, as_json: bool
) -> None:
    from ...uav.score import pooled, score_clip

    results = [
        score_clip(names, transmission, *read()) for _, read in with_progress(opened, None, "clip", as_json)
    ]
    rows = []
    for name in results[0]:
        tallies = [result[name] for result in results]
        by_clip = " ".join(f"{sum(tally.hits):>2}" for tally in tallies)
        rows.append({"spotter": name, **pooled(tallies).figures(), "by_clip": by_clip})
        if as_json:
            for clip, tally in zip([*(title for title, _ in opened), "all"], [*tallies, pooled(tallies)]):
                emit_json({"spotter": name, "clip": clip, "transmission": transmission, **tally.figures()})
    if not as_json:
        click.echo("clear" if transmission == 1 else f"synthetic haze, transmission {transmission:g}")
        click.echo(f"{table(rows, _COLUMNS)}\n")


def _score_flight(scenes: int, first_seed: int, fps: float, as_json: bool) -> None:
    from ...uav.flight import score_flight

    records = list(score_flight(scenes, first_seed, fps, as_json))
    if as_json:
        for record in records:
            emit_json(record)
    else:
        click.echo(f"{table(records, _LOOP_COLUMNS)}\n")


def _thirds(items: Sequence[Any]) -> Sequence[Any]:
    return items[:: -(-len(items) // 3)]


def _real(
    folders: Sequence[Path], frames: Optional[Sequence[int]], fps: Optional[float]
) -> List[Tuple[str, Any]]:
    """Each clip's name, and what gives its lessons and its frames."""
    from ....runtime.apps.uav.clips import AnnotatedClip, clip_folders

    def read(clip: AnnotatedClip) -> Tuple[List["AnnotatedFrame"], Iterator["AnnotatedFrame"]]:
        listed = sorted(clip.boxes)
        return [clip.annotated(frame) for frame in frames or _thirds(listed)], map(clip.annotated, listed)

    return [
        (str(each), partial(read, AnnotatedClip(each, fps)))
        for folder in folders
        for each in clip_folders(folder)
    ]


def _painted(fps: Optional[float], first_seed: int) -> List[Tuple[str, Any]]:
    from ...uav.painted import painted_clip

    def read(seed: int) -> Tuple[Sequence["AnnotatedFrame"], List["AnnotatedFrame"]]:
        frames = list(painted_clip(seed, _PAINTED_FRAMES, fps or 30))
        return _thirds(frames), frames

    return [
        (f"painted-{seed}", partial(read, seed)) for seed in range(first_seed, first_seed + _PAINTED_CLIPS)
    ]
