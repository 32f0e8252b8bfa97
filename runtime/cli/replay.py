"""`jink replay`: the loop over files, or over a recording with its own settings or others."""

from contextlib import suppress
from importlib.metadata import version
from pathlib import Path
from typing import TYPE_CHECKING, Any, Iterator, Mapping, Optional, Sequence, Tuple

import click

from ..errors import InputError
from ..record.folder import is_kept, is_recording, numbered_in, parts_in, runs_in
from ..settings import BRIDGE_SECTIONS
from .options import dotted, settings_without
from .run import pipeline_options, watch_sources


@click.command("replay")
@click.argument("sources", nargs=-1, required=True, metavar="SOURCE [RIGHT]")
@pipeline_options
@click.option("--detect", is_flag=True, help="Of a recording: detect again where it has lossless frames.")
def command(
    sources: Tuple[str, ...],
    config: Optional[Path],
    assignments: Tuple[str, ...],
    as_json: bool,
    detect: bool,
    record: Optional[Path],
    **flags: Any,
) -> None:
    """Look for threats in every frame of videos, image folders or a recording.

    Give the left camera's and then the right's, or one source with --side-by-side. A replay never
    talks to an autopilot.
    """
    if is_recording(sources[0]):
        replay_recording(sources, config, assignments, dotted(flags), as_json, detect, record)
    elif detect:
        raise InputError(f"{sources[0]}: not a recording, which --detect is for; drop it")
    else:
        watch_sources(False, sources, config, assignments, as_json, record, **flags)


if TYPE_CHECKING:
    from ..record.flight.reading import RecordedFlight
    from ..record.flight.replay import Replay

_MAX_STRETCHES = 6
_MAX_RUNS = 3


def replay_recording(
    sources: Sequence[str],
    config: Optional[Path],
    assignments: Sequence[str],
    flags: Mapping[str, Any],
    as_json: bool,
    detect: bool,
    record: Optional[Path],
) -> None:
    """Decides a recorded flight again, and says where the decisions differ."""
    if len(sources) > 1:
        raise InputError(f"{sources[0]}: a recording holds both eyes; give it alone")
    if record:
        raise InputError(f"--record: {sources[0]} is a recording already; drop --record")
    given = [*assignments, *(key for key, flag in flags.items() if flag not in (None, ()))]
    if any(key.strip().lower().startswith("camera.") for key in given):
        raise InputError(
            f"{sources[0]}: a recording has its own cameras; drop --calib, --fps, --side-by-side and camera.*"
        )
    from ..record.flight.reading import open_flight

    flight = open_flight(Path(sources[0]))
    # The flight's own backend may not be on this computer.
    base = {key: value for key, value in flight.settings.items() if key != "detector.backend"}
    settings = settings_without((*BRIDGE_SECTIONS, "record", "view"), config, assignments, flags, base)

    from ..record.flight.replay import Replay
    from .outcomes import print_json, print_summary

    replay = Replay(flight, settings, detect)
    if as_json:
        print_json(replay, flight.cameras.rig, True, lambda: replay.last)
    else:
        print_summary(replay, None)
    for line in (*_verdict(replay, flight.metadata.get("release")), *what_was_read(flight, Path(sources[0]))):
        click.echo(line, err=as_json)


def what_was_read(flight: "RecordedFlight", asked: Path) -> Iterator[str]:
    """Yields lines on what is missing from a recording, and on which run of a folder was chosen.

    After a reboot the newest run is from the desk, and not the flight.
    """
    yield from flight.gaps()
    if flight.path == asked:
        return
    earlier, later, strays = [], [], []
    with suppress(OSError):  # the quota may delete a run at any moment
        runs = runs_in(asked)
        strays = sorted({*numbered_in(asked)} - {*runs, flight.path})
        for run in reversed(runs):
            if int(run.name) < int(flight.path.name) and (parts := parts_in(run)):
                earlier.append((run, len(parts), sum(map(is_kept, parts))))
            elif int(run.name) > int(flight.path.name):
                later.append(run)
    others = " Each start of jink begins another. For an earlier one, give its folder:" * bool(earlier)
    framed = " with frames" * (flight.origin_s is not None)
    yield f"This is run {flight.path.name}, the newest{framed}.{others}"
    eventful = [each for each in earlier if each[2]]
    for run, minutes, kept in sorted({*earlier[:_MAX_RUNS], *eventful[:_MAX_RUNS]}, reverse=True):
        yield f"  {click.format_filename(run)}  up to {minutes} min{', with alarms or marks' * bool(kept)}"
    if later:
        yield f"Later runs have no frames; `jink report {click.format_filename(later[0])}` tells of the last."
    if strays:
        names = ", ".join(run.name for run in strays[-_MAX_RUNS:])
        yield f"Not counted, as they were renamed or copied in: {names}. Give such a folder by its name."


def _verdict(replay: "Replay", release: Optional[str]) -> Iterator[str]:
    """Yields lines on how the replay compares with the recording."""
    if release not in (None, version("jink")):
        yield (
            f"Recorded by jink {release!s:.40}, replayed by {version('jink')}, which may decide otherwise; "
            "`jink report` shows the flight's own decisions."
        )
    if replay.started_afresh:
        yield "Its checkpoints are of another release, so the supervisor started afresh in mid-flight."
    if replay.detected:
        yield f"Detected again in frames {_listed(replay.detected)}; the others use the recorded evidence."
    if replay.approximate:
        why = "the detector lacks its memory of earlier frames, or the flight's GPU or network timing"
        yield f"Not exact in frames {_listed(replay.approximate)}: {why}."
    if replay.unsure:
        yield f"Not exact in frames {_listed(replay.unsure)}: the recording lacks what came before them."
    others = f"With another {', '.join(replay.changed)}, " if replay.changed else ""
    steps = f"{replay.steps} supervisor steps"
    if replay.differing or replay.differing_steps:
        frames = f"frames {_listed(replay.differing)} and " if replay.differing else ""
        yield f"{others or 'Here '}{frames}{replay.differing_steps} of {steps} differ from the recording."
        yield from (f"  {difference}" for difference in replay.differences)
    else:
        yield f"{others + 'all' if others else 'All'} {replay.frames} frames and {steps} are as recorded."


def _listed(stretches: Sequence[Sequence[int]]) -> str:
    words = [str(first) if first == last else f"{first}-{last}" for first, last in stretches[:_MAX_STRETCHES]]
    more = len(stretches) - len(words)
    return ", ".join(words) + f" and {more} more stretches" * bool(more)
