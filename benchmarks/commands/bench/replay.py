"""`jink bench replay`: from files to decisions, beside a plain OpenCV script."""

import tempfile
from pathlib import Path
from typing import Optional, Tuple

import click

from ....runtime.cli.options import config_option, json_option, set_option
from ....runtime.errors import InputError
from ....runtime.settings import load_settings
from ..figures import NAME, Column, frames_option, progress, show, size_option, usual_view

_COLUMNS = (
    NAME,
    *(Column(f"{name} ms", f"{name}_ms", ".2f") for name in ("jink", "opencv", "decoding")),
    Column("x faster", "speedup", ".2f"),
    *(Column(f"{name} CPU ms", f"{name}_cpu_ms", ".2f") for name in ("jink", "opencv")),
)
_NOTES = (
    "opencv    a script that decodes, remaps and runs the published LGMD in OpenCV calls",
    "decoding  jink's decoding alone, on the same threads: the floor",
)


@click.command("replay")
@size_option
@frames_option(600, least=20)
@config_option
@set_option
@json_option
def command(
    size: str, frames: int, config: Optional[Path], assignments: Tuple[str, ...], as_json: bool
) -> None:
    """Time a replay from files to decisions, beside a plain OpenCV script."""
    settings, options = load_settings(config, assignments), usual_view(size)
    if options.width % 2 or options.height % 2:
        raise InputError(f"--size {size}: a video's sides are even; give two even numbers")

    from ...replay import FORMS, race

    with tempfile.TemporaryDirectory() as folder, progress(len(FORMS), as_json, "form") as advance:
        records = race(settings, options, frames, Path(folder), advance)
    threads = settings.detector.decoders(live=False)
    title = f"{frames} unrectified pairs of {size} on {threads} threads; the time for each, without start-up"
    show(
        records, _COLUMNS, as_json, title, _NOTES, width=options.width, height=options.height, threads=threads
    )
