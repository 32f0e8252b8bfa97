"""`jink bench haze`: the dehazers' speed beside OpenCV."""

from typing import Tuple

import click

from ....runtime.apps.haze import METHODS
from ....runtime.cli.options import json_option
from ....runtime.cli.scene_options import parse_size
from ..figures import DESCRIPTION, NAME, PERCENTILES, Column, frames_option, show, without_gpu

_SIZE = Column("width", "width", "d"), Column("height", "height", "d")
_COLUMNS = NAME, *_SIZE, *PERCENTILES, Column("x faster", "speedup", ".2f"), DESCRIPTION


@click.command("haze")
@click.option(
    "--size",
    "sizes",
    multiple=True,
    default=("640x480", "1920x1080"),
    show_default=True,
    metavar="WxH",
    help="Repeatable.",
)
@frames_option(50)
@json_option
def command(sizes: Tuple[str, ...], frames: int, as_json: bool) -> None:
    """Time each dehazer beside the dark channel in OpenCV calls, on one thread and on any GPU."""
    parsed = [parse_size(size) for size in sizes]

    from ....kernels.cuda.gpu import find_gpu
    from ...haze.speed import PEER, race
    from ...timing import beside_peer

    gpu, problem = find_gpu()
    about = {**METHODS, PEER: "the same dark channel in OpenCV calls"}
    records = [
        {**record, "width": width, "height": height}
        for width, height in parsed
        for record in beside_peer(race(width, height, frames, bool(gpu)), PEER, "speedup")
    ]
    for record in records:
        record["description"] = about.get(record["name"], "on the GPU, with both copies")
    show(
        records, _COLUMNS, as_json, f"{frames} simulated hazy frames, one thread", [without_gpu(problem)], gpu
    )
