"""`jink uav`: the UAV spotter."""

import contextlib
import re
from pathlib import Path
from typing import TYPE_CHECKING, List, Optional, Sequence, Tuple

import click

from ...camera.settings import MAX_RATE_HZ, MIN_RATE_HZ
from ...cli.options import emit_json, json_option, say, with_progress
from ...common.files import atomic_write, check_output
from ...errors import InputError
from .settings import METHODS, MIN_SCORE

if TYPE_CHECKING:
    from ....models.uav.model import SpotterModel

_output_option = click.option(
    "-o",
    "--output",
    required=True,
    type=click.Path(path_type=Path),
    metavar="MODEL",
    help="The file to write. It replaces an earlier model, and nothing else.",
)
fps_option = click.option(
    "--fps",
    type=click.FloatRange(MIN_RATE_HZ, MAX_RATE_HZ),
    callback=lambda _, option, value: no_nan(option, value),
    metavar="N",
    help="The rate at which frames are numbered.  [default: 30, or a video's own]",
)
frames_option = click.option(
    "--frames",
    callback=lambda _, __, text: None if text is None else _parse_frame_numbers(text),
    metavar="N,N,N",
    help="The frames to learn from, by the numbers in their names.",
)


def no_nan(option: click.Parameter, value: Optional[float]) -> Optional[float]:
    if value != value:  # click's ranges let it through
        raise click.BadParameter("give a number.", param=option)
    return value


def _parse_frame_numbers(text: str) -> Tuple[int, ...]:
    parts = re.split(r"[,;\s]+", text.strip(" ,;"))
    if not all(re.fullmatch(r"[0-9]{1,18}", part) for part in parts):
        raise InputError(f"--frames {text}: not a list of frame numbers; write it as 0,100,200")
    return tuple(dict.fromkeys(map(int, parts)))


@click.group("uav")
def command() -> None:
    """Spot other drones in pictures and videos."""


@command.command()
@click.argument("clips", nargs=-1, required=True, type=click.Path(path_type=Path), metavar="CLIP...")
@frames_option
@click.option(
    "--method",
    type=click.Choice(METHODS, case_sensitive=False),
    default="jink",
    show_default=True,
    help="jink's own features, or the paper's 16.",
)
@fps_option
@_output_option
@json_option
def train(
    clips: Tuple[Path, ...],
    frames: Optional[Tuple[int, ...]],
    method: str,
    fps: Optional[float],
    output: Path,
    as_json: bool,
) -> None:
    """Learn a scene from a few boxed frames.

    A CLIP is a folder of frames with a boxes.csv (frame,x,y,w,h). Three frames are enough. Without
    --frames it learns from those that have boxes, up to 150 spread over all the clips.
    """
    from ....models.uav.training.train import chosen_frames, train
    from .clips import AnnotatedClip

    opened = [AnnotatedClip(folder, fps) for folder in clips]
    check_output(
        output,
        [file for clip in opened for file in (clip.boxes_file, *clip.files.values())],
        _is_model(output),
    )
    annotated = chosen_frames(opened, frames)
    _save(train(annotated, method), output)
    count, drones = sum(map(len, annotated)), sum(len(frame.boxes) for clip in annotated for frame in clip)
    if as_json:
        emit_json({"model": output, "method": method, "frames": count, "boxes": drones})
    else:
        _say_next(f"Learnt from {drones} boxes in {count} frames.", clips[0], output)


@command.command("train-general")
@click.option("--scenes", type=click.IntRange(1, 10_000), help="How many to paint.  [default: as shipped]")
@_output_option
def train_general(scenes: Optional[int], output: Path) -> None:
    """Train the general model again, on pictures that jink makes. Takes minutes."""
    check_output(output, [], _is_model(output))

    from ....models.uav.model import SpotterModel
    from ....models.uav.training import train

    scenes = scenes or train.SCENES
    seeds = with_progress(range(scenes), scenes, "scene")
    _save(SpotterModel("jink", train.train_general(seeds)), output)
    _say_next("Trained.", Path("SOURCE"), output)


def _is_model(path: Path) -> bool:
    from .spotter import load_model

    try:
        return path.is_file() and bool(load_model(path))
    except InputError:
        return False


def _save(model: "SpotterModel", path: Path) -> None:
    from ....models.uav.model import encode

    with atomic_write(path) as draft:
        draft.write_bytes(encode(model))


def _say_next(done: str, source: Path, model: Path) -> None:
    import shlex

    click.echo(f"{done} Next: {shlex.join(['jink', 'uav', 'find', str(source), '--model', str(model)])}")


@command.command()
@click.argument("source", type=click.Path(path_type=Path))
@click.option(
    "--model",
    type=click.Path(path_type=Path),
    metavar="MODEL",
    help="From `jink uav train`.  [default: the general one]",
)
@fps_option
@click.option(
    "--min-score",
    type=click.FloatRange(0.1, 1),
    callback=lambda _, option, value: no_nan(option, value),
    default=MIN_SCORE,
    show_default=True,
    help="Lower finds fainter drones, and more that are none.",
)
@click.option("--backend", type=click.Choice(("auto", "cpu", "cuda")), default="auto", show_default=True)
@click.option(
    "-o",
    "--video",
    type=click.Path(path_type=Path),
    metavar="FILE",
    help="Write a video with the boxes drawn.",
)
@click.option("--overwrite", is_flag=True, help="Replace that video if it exists.")
@json_option
def find(
    source: Path,
    model: Optional[Path],
    fps: Optional[float],
    min_score: float,
    backend: str,
    video: Optional[Path],
    overwrite: bool,
    as_json: bool,
) -> None:
    """Find drones in a video, a folder of frames or an image."""
    from ...common.backend import choose_backend
    from ...common.video_writer import VideoFile
    from .clips import open_frames
    from .spotter import Spotter, check_size, load_model
    from .tracks import draw_boxes

    video_file = video and VideoFile(video, [source, *filter(None, [model])], overwrite)
    spotter_model, sequence, runner = load_model(model), open_frames(source, fps), choose_backend(backend)[0]
    counts: List[int] = []
    spotter = write = None
    with contextlib.ExitStack() as stack:
        frames = stack.enter_context(contextlib.closing(sequence.frames))
        for number, time_s, picture in with_progress(frames, sequence.frame_count, "frame", as_json):
            height, width = picture.shape[:2]
            if spotter is None or spotter.size != (width, height):
                check_size(width, height, f"{source}, frame {number}")
                if write:
                    raise InputError(f"{source}, frame {number}: the size changes; drop -o, or give one size")
                spotter = Spotter(width, height, spotter_model, min_score, runner)
                write = video_file and stack.enter_context(
                    video_file.writing(sequence.rate_hz, width, height, sequence.presentation)
                )
            drones = spotter.find(picture, time_s)
            if as_json:
                boxes = [[*(round(side, 1) for side in drone[:4]), round(drone.score, 3)] for drone in drones]
                emit_json({"frame": number, "boxes": boxes})
            elif not counts or len(drones) != counts[-1]:
                say(f"frame {number}: {_describe(drones)}")
            counts.append(len(drones))
            if write:
                write(draw_boxes(picture.copy(), drones), time_s)
    if not as_json:
        click.echo(
            f"frames: {len(counts)}, with a drone: {sum(map(bool, counts))}, most at once: {max(counts)}"
        )
        click.echo(
            f"Wrote {video}." if video else "Add --json for every frame's boxes, or -o FILE.mp4 to see them."
        )


def _describe(drones: Sequence[Tuple[float, ...]]) -> str:
    centres = [f"({x + width / 2:.0f}, {y + height / 2:.0f})" for x, y, width, height, _ in drones]
    return f"{len(drones)} at {', '.join(centres)}" if drones else "none"
