"""`jink bench uav`: the spotter's speed beside its peer."""

from functools import partial
from pathlib import Path
from typing import Any, List, Tuple

import click

from ....runtime.cli.options import json_option
from ....runtime.cli.scene_options import parse_size
from ..figures import DESCRIPTION, NAME, PERCENTILES, Column, show, without_gpu

_PAINTED_CLIPS, _MAX_FRAMES = 6, 60
_COLUMNS = NAME, *PERCENTILES, Column("x faster", "faster", ".1f"), DESCRIPTION


@click.command("uav")
@click.argument("clips", nargs=-1, type=click.Path(path_type=Path), metavar="[CLIP]...")
@click.option("--size", default="640x512", show_default=True, metavar="WxH", help="Of the painted clips.")
@json_option
def command(clips: Tuple[Path, ...], size: str, as_json: bool) -> None:
    """Time the UAV spotter beside the paper's features in OpenCV with scikit-learn's predict_proba.

    On up to 60 frames of each CLIP, a folder of frames with a boxes.csv. Without one it paints six.
    """
    from ....kernels.cuda.gpu import find_gpu
    from ....runtime.apps.uav.clips import AnnotatedClip, clip_folders
    from ....runtime.camera.files.source import eye_size_of
    from ...timing import beside_peer
    from ...uav.painted import FIRST_SEED, painted_clip
    from ...uav.speed import DESCRIPTIONS, PEER, race

    size_px = eye_size_of(parse_size(size)[::-1], False, "--size")

    def real(clip: AnnotatedClip) -> List[Any]:
        return [clip.annotated(frame) for frame in sorted(clip.boxes)[:_MAX_FRAMES]]

    def painted(seed: int) -> List[Any]:
        return list(painted_clip(seed, _MAX_FRAMES // 2, 3, size_px))

    readers = [partial(real, AnnotatedClip(each)) for folder in clips for each in clip_folders(folder)]
    gpu, problem = find_gpu()
    times_ms = race(
        readers or [partial(painted, FIRST_SEED + each) for each in range(_PAINTED_CLIPS)], bool(gpu)
    )
    records = [
        {**record, "description": DESCRIPTIONS[record["name"]]}
        for record in beside_peer(times_ms, PEER, "faster")
    ]
    title = f"{len(times_ms[PEER])} frames, from the decoded picture to its boxes, one thread"
    show(records, _COLUMNS, as_json, title, [without_gpu(problem)], gpu)
