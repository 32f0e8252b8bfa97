"""`jink replay`: the loop over files."""

from pathlib import Path
from typing import Any, Optional, Tuple

import click

from ..errors import InputError
from ..record.folder import is_recording
from .recorded import replay_recording
from .watching import dotted, watch_sources, watching_options


@click.command("replay")
@click.argument("sources", nargs=-1, required=True, metavar="SOURCE [RIGHT]")
@watching_options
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
