"""`jink dehaze`: removes the haze from a picture, a folder or a video."""

import os
import time
from contextlib import closing
from pathlib import Path
from typing import Optional

import click

from ...cli.options import emit_json, json_option, with_progress
from ...errors import InputError
from . import DEFAULT, METHODS

MIN_FPS, MAX_FPS = 0.1, 1000


@click.command("dehaze")
@click.argument("source", metavar="IN", type=click.Path(path_type=Path))
@click.argument("output", metavar="OUT", type=click.Path())
@click.option(
    "--method",
    type=click.Choice(list(METHODS), case_sensitive=False),
    default=DEFAULT,
    show_default=True,
    help="; ".join(f"{name}: {description}" for name, description in METHODS.items()) + ".",
)
@click.option(
    "--fps",
    type=float,
    metavar="N",
    help="A video's rate, or that of a folder's frames, to correct smoothly.",
)
@click.option(
    "--backend",
    type=click.Choice(("auto", "cpu", "cuda")),
    default="cpu",
    show_default=True,
    help="The CPU dehazes faster than files decode, and starts sooner.",
)
@click.option("--overwrite", is_flag=True, help="Replace files at OUT. An input is never replaced.")
@json_option
def command(
    source: Path,
    output: str,
    method: str,
    fps: Optional[float],
    backend: str,
    overwrite: bool,
    as_json: bool,
) -> None:
    """Lift the haze from a picture, a folder of pictures or a video.

    A folder keeps its file names, or becomes one video. OUT's ending chooses the format: for a video
    .mp4, .mov, .avi, or .mkv, which is lossless. Sound and metadata are not copied.
    """
    if fps is not None and not MIN_FPS <= fps <= MAX_FPS:
        raise InputError(f"--fps {fps:g}: not a frame rate; give {MIN_FPS} to {MAX_FPS}")
    if output.endswith("/") and os.path.isfile(source) and not os.path.isdir(output):
        raise InputError(f"{output}: no such folder; make it first, or name the file to write")
    start_s = time.perf_counter()

    from ...common.backend import choose_backend
    from .convert import DehazeOptions, plan_job

    job = plan_job(source, Path(output), DehazeOptions(method, choose_backend(backend)[0], fps, overwrite))
    with closing(job.steps) as steps:
        count = sum(1 for _ in with_progress(steps, job.pictures, "picture", as_json or job.pictures == 1))
    elapsed_s = time.perf_counter() - start_s
    if as_json:
        emit_json(
            {
                "output": click.format_filename(job.output),
                "pictures": count,
                "method": method,
                "seconds": elapsed_s,
            }
        )
    else:
        name = click.format_filename(job.output)
        click.echo(f"Wrote {name}: {count} picture{'s' * (count != 1)} in {elapsed_s:.1f} s")
