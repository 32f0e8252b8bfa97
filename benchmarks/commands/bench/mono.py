"""`jink bench mono`: flow beside OpenCV's DIS, and the one-camera loop beside stock MobileNetV2."""

from pathlib import Path
from typing import Optional, Tuple

import click

from ....runtime.cli.options import config_option, json_option, set_option
from ....runtime.settings import load_settings
from ..figures import NAME, PERCENTILES, Column, frames_option, progress, show, size_option, usual_view

_FPS = 30  # at which the network looks at every frame
_LEGEND = """\
flow         from a colour frame to the flow, the camera's turn and the clusters
opencv-dis   its peer: DIS ultrafast alone, from grey frames
loop         from a colour frame to the decision, with the network on every frame
mobilenetv2  its peer: the stock network alone at 224 px, in ONNX Runtime
error px     mean end-point error on thrown balls"""

_COLUMNS = (
    NAME,
    Column("mean ms", "mean_ms", ".3f"),
    *PERCENTILES,
    Column("x faster", "speedup", ".2f"),
    Column("error px", "error_px", ".2f"),
)


@click.command("mono")
@size_option
@frames_option(1000)
@config_option
@set_option
@json_option
def command(
    size: str, frames: int, config: Optional[Path], assignments: Tuple[str, ...], as_json: bool
) -> None:
    """Time one camera's flow and its whole loop beside peers, on one CPU thread and on any GPU."""
    settings, options = load_settings(config, assignments), usual_view(size, _FPS)

    from ....kernels.cuda.gpu import find_gpu
    from ...mono.balls import pairs_of_throws
    from ...mono.speed import flow_errors_px, race
    from ...speed import FIRST_SEED

    gpu = None if settings.detector.backend == "cpu" else find_gpu()[0]
    with progress(frames, as_json) as advance:
        results = race(settings, options, frames, bool(gpu), advance)
    errors_px = flow_errors_px(pairs_of_throws(min(1 + frames // 40, 50), FIRST_SEED, options))
    records = [{**result._asdict(), "error_px": errors_px.get(result.name)} for result in results]
    title = f"{frames} frames of {options.width}x{options.height}"
    show(records, _COLUMNS, as_json, title, [_LEGEND], gpu, width=options.width, height=options.height)
