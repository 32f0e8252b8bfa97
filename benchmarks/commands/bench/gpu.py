"""`jink bench gpu`: dehazing, stereo and flow together, beside PyTorch under a CUDA graph."""

import importlib.util

import click

from ....runtime.cli.options import json_option
from ....runtime.errors import InputError
from ..figures import (
    DESCRIPTION,
    NAME,
    PERCENTILES,
    Column,
    frames_option,
    progress,
    show,
    size_option,
    usual_view,
)

_COLUMNS = NAME, *PERCENTILES, Column("x jink", "ratio", ".2f"), DESCRIPTION
_LEFT_OUT = (
    "PyTorch is spared the camera's motion, the eyes' balance, specks, seeds, sightings and the tracker,\n"
    "and the flow's other guesses, scenery, movers and clusters. docs/maintainer/gpu.md has the details."
)


@click.command("gpu")
@size_option
@frames_option(1000)
@click.option("--rehearse", is_flag=True, help="Run both on the CPU, which shows only that they work.")
@json_option
def command(size: str, frames: int, rehearse: bool, as_json: bool) -> None:
    """Time dehazing, stereo and flow together on the GPU, beside PyTorch under a CUDA graph."""
    options = usual_view(size)

    from ....kernels.cuda.gpu import find_gpu

    gpu, problem = (None, "") if rehearse else find_gpu()
    if problem:
        raise InputError(f"{problem}; run this where there is a GPU, or add --rehearse")
    if importlib.util.find_spec("torch") is None:
        raise InputError("the peer needs torch; install it with `pip install '.[train]'` in jink's folder")

    from ...gpu.race import race

    with progress(frames, as_json) as advance:
        records, failure = race(options, frames, "cuda" if gpu else "cpu", advance)
    if failure:
        click.echo(failure, err=True)
    where = "each with one graph and one sync" if gpu else "rehearsed on the CPU"
    title = f"{frames} hazy pairs of {options.width}x{options.height}, from the host and back, {where}"
    show(records, _COLUMNS, as_json, title, [_LEFT_OUT], gpu, width=options.width, height=options.height)
