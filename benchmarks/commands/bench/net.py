"""`jink bench net`: the network beside stock MobileNetV2."""

from pathlib import Path
from typing import Optional, Tuple

import click

from ....runtime.cli.net import model_options, network_settings
from ..figures import NAME, PERCENTILES, Column, frames_option, progress, show, size_option, usual_view

_COLUMNS = NAME, *PERCENTILES, Column("x jink", "ratio", ".2f"), Column("", "engine")


@click.command("net")
@size_option
@frames_option(1000)
@model_options
def command(
    size: str,
    frames: int,
    model: Optional[str],
    config: Optional[Path],
    assignments: Tuple[str, ...],
    as_json: bool,
) -> None:
    """Time the network beside stock MobileNetV2.

    On one CPU thread, or with --set network.engine=tensorrt on the GPU.
    """
    settings, options = network_settings(model, config, assignments), usual_view(size)

    from ...net.speed import race

    with progress(frames, as_json) as advance:
        records = race(settings, options, frames, advance)
    title = f"jink from a {size} colour frame to its opinion; MobileNetV2 at 224 px, inference alone"
    show(records, _COLUMNS, as_json, title, width=options.width, height=options.height)
