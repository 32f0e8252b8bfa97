"""`jink score uav` and `jink bench uav`: the UAV spotter's hit rate, speed and effect on the reflex."""

import statistics
from functools import partial
from itertools import count, islice
from pathlib import Path
from typing import (
    Any,
    Callable,
    Dict,
    Iterable,
    Iterator,
    List,
    NamedTuple,
    Optional,
    Sequence,
    Tuple,
)

import click
import cv2
import numpy as np

from ..kernels.cuda.gpu import find_gpu
from ..models.uav.forest import as_arrays, fit
from ..models.uav.model import SpotterModel
from ..models.uav.training.compositing import add_haze, apply_camera_effects
from ..models.uav.training.landscape import paint_landscape
from ..models.uav.training.sprites import paint_drone, paste, resized
from ..models.uav.training.train import PAPER_FOREST, paper_features, train
from ..runtime.apps.uav.cli import fps_option, frames_option, no_nan
from ..runtime.apps.uav.clips import AnnotatedClip, AnnotatedFrame, Box, clip_folders
from ..runtime.apps.uav.spotter import Spotter
from ..runtime.apps.uav.tracks import Drone
from ..runtime.camera.files.source import eye_size_of
from ..runtime.camera.frame import Frame, Rig
from ..runtime.cli.options import json_option
from ..runtime.cli.scene_options import held_out_seed_option, parse_size
from ..runtime.errors import InputError
from ..runtime.perception.reflex import Reflex
from ..runtime.settings import load_settings
from ..runtime.sim.scenes.options import SimOptions
from ..runtime.sim.scenes.scene import make_scene
from . import harness
from .detection import score_scene
from .harness import DESCRIPTION, NAME, PERCENTILES, Column, Contender, Record, Round
from .uav_peers import HistogramContrast, LibrarySpotter, SpectralResidual

# The inputs: real clips, or painted ones with exact boxes

_PAINTED_CLIPS, _PAINTED_FRAMES = 6, 30
_FIRST_TIMED_SEED = 200_000  # far from those that the general model was trained on


def painted_clip(
    seed: int, frames: int, fps: float, size: Tuple[int, int] = (640, 512), drones: int = 1
) -> Iterator[AnnotatedFrame]:
    """Drones of 10 to 50 pixels wander before a still camera, each in a strip of its own."""
    rng = np.random.default_rng(seed)
    backdrop = cv2.resize(paint_landscape(rng), size, interpolation=cv2.INTER_AREA)
    sprites = [resized(paint_drone(rng), np.exp(rng.uniform(2.3, 3.9))) for _ in range(drones)]
    rates_rps, phases = rng.uniform(0.3, 0.9, (drones, 2)), rng.uniform(0, 7, (drones, 2))
    times_s = np.arange(frames) / fps

    def centres(time_s: float) -> List[np.ndarray]:
        swings = 0.5 + 0.35 * np.sin(rates_rps * time_s + phases)
        return [np.array([(strip + x) / drones, 0.9 * y]) * size for strip, (x, y) in enumerate(swings)]

    def picture(time_s: float) -> np.ndarray:
        canvas = backdrop.copy()
        for sprite, centre in zip(sprites, centres(time_s)):
            paste(canvas, sprite, centre)
        return canvas

    for time_s, filmed in zip(times_s.tolist(), apply_camera_effects(rng, map(picture, times_s))):
        sizes = [np.array(sprite.shape[1::-1]) + 6 for sprite in sprites]
        corners = [centre - each / 2 for centre, each in zip(centres(time_s), sizes)]
        yield AnnotatedFrame(time_s, filmed, [(x, y, *each.tolist()) for (x, y), each in zip(corners, sizes)])


ClipReader = Callable[
    [], Tuple[Sequence[AnnotatedFrame], Iterable[AnnotatedFrame]]
]  # gives the training frames, and all frames


def _three_of(items: Sequence[Any]) -> Sequence[Any]:
    """The first, and those a third and two thirds through."""
    return items[:: -(-len(items) // 3)]


def _real_clips(
    folders: Sequence[Path], frames: Optional[Sequence[int]], fps: Optional[float]
) -> List[Tuple[str, ClipReader]]:
    def read(clip: AnnotatedClip) -> Tuple[List[AnnotatedFrame], Iterator[AnnotatedFrame]]:
        listed = sorted(clip.boxes)
        return [clip.annotated(frame) for frame in frames or _three_of(listed)], map(clip.annotated, listed)

    return [
        (str(each), partial(read, AnnotatedClip(each, fps)))
        for folder in folders
        for each in clip_folders(folder)
    ]


def _painted_clips(fps: float, first_seed: int) -> List[Tuple[str, ClipReader]]:
    def read(seed: int) -> Tuple[Sequence[AnnotatedFrame], List[AnnotatedFrame]]:
        frames = list(painted_clip(seed, _PAINTED_FRAMES, fps))
        return _three_of(frames), frames

    return [
        (f"painted-{seed}", partial(read, seed)) for seed in range(first_seed, first_seed + _PAINTED_CLIPS)
    ]


# Hit rates on clips: train on three frames, and take the strongest box of each of the others

# Each takes the frames to learn from, and their width and height.
SPOTTERS: Dict[str, Callable[..., Any]] = {
    "jink": lambda frames, width, height: Spotter(width, height, train([frames])),
    "general": lambda frames, *size: Spotter(*size),
    "paper": lambda frames, width, height: Spotter(width, height, train([frames], "paper"), 0),
    "spectral-residual": lambda *_: SpectralResidual(),
    "histogram-contrast": lambda *_: HistogramContrast(),
}


class SpotterScore(NamedTuple):
    """One spotter's results on the frames that were scored."""

    hits: List[bool]  # for each that has a drone
    distances_px: List[float]  # from the strongest box to the nearest drone, where there are both
    strays: List[int]  # how many boxes lie on no drone

    def figures(self) -> Dict[str, Optional[float]]:
        return {
            "frames": len(self.hits),
            "hits": sum(self.hits),
            "hit_rate": statistics.fmean(self.hits) if self.hits else None,
            "median_px": statistics.median(self.distances_px) if self.distances_px else None,
            "strays_per_frame": statistics.fmean(self.strays) if self.strays else None,
        }


def pooled(scores: Sequence[SpotterScore]) -> SpotterScore:
    return SpotterScore(*([item for part in parts for item in part] for parts in zip(*scores)))


def is_hit(drone: Drone, boxes: Sequence[Box]) -> bool:
    return any(
        0 <= drone.centre.real - x <= wide and 0 <= drone.centre.imag - y <= tall
        for x, y, wide, tall in boxes
    )


def score_clip(
    names: Sequence[str],
    transmission: float,
    training: Sequence[AnnotatedFrame],
    frames: Iterable[AnnotatedFrame],
) -> Dict[str, SpotterScore]:
    """Scores each spotter on a clip. The training frames are hazed and watched too, but not scored."""
    training = [frame._replace(picture=add_haze(frame.picture, transmission)) for frame in training]
    spotters = {name: SPOTTERS[name](training, *training[0].picture.shape[1::-1]) for name in names}
    scores, training_s = (
        {name: SpotterScore([], [], []) for name in names},
        {frame.time_s for frame in training},
    )
    for time_s, clear, boxes in frames:
        picture = add_haze(clear, transmission)
        for name, spotter in spotters.items():
            drones, result = spotter.find(picture, time_s), scores[name]
            if time_s in training_s:
                continue
            result.strays.append(sum(not is_hit(drone, boxes) for drone in drones))
            if boxes:
                result.hits.append(bool(drones) and is_hit(drones[0], boxes))
            if boxes and drones:
                result.distances_px.append(
                    min(abs(drones[0].centre - Drone(*box, 1).centre) for box in boxes)
                )
    return scores


def _score_clips(
    clips: Sequence[Tuple[str, ClipReader]], names: Sequence[str], transmission: float, quiet: bool
) -> Iterator[Record]:
    """A record for each spotter and clip, and for the clip "all"."""
    results = [
        score_clip(names, transmission, *read())
        for _, read in harness.progress_bar(quiet, "clip", None, clips)
    ]
    for name in results[0]:
        scores = [result[name] for result in results]
        for clip, each in zip([*(title for title, _ in clips), "all"], [*scores, pooled(scores)]):
            yield {"spotter": name, "clip": clip, "transmission": transmission, **each.figures()}


# What the spotter adds to the reflex: simulated drones that hit or miss, watched with it and without

_BACKDROPS = {"sky": np.full((64, 64, 3), (215, 170, 130), np.uint8), "clutter": None}


def score_reflex(scenes: int, first_seed: int, fps: float, quiet: bool) -> Iterator[Record]:
    """Scores `scenes` collision courses and as many misses, each before both backdrops."""
    options = SimOptions(fps=fps)
    chosen = [(kind, seed) for kind in ("flyer", "flyby") for seed in _drone_seeds(kind, first_seed, scenes)]
    factories = {f"{eyes}{uav}": partial(_reflex, eyes, uav) for eyes in (2, 1) for uav in (False, True)}
    for backdrop, picture in _BACKDROPS.items():
        work = partial(score_scene, factories, options, picture, False)
        for name, outcomes in harness.score_cases(work, chosen, None, quiet).items():
            yield {
                "backdrop": backdrop,
                **dict(zip(("cameras", "uav"), factories[name].args)),
                "collisions": scenes,
                "alarmed": sum((each.warning_s or 0) > 0 for each in outcomes),
                "in_time": sum(bool(each.in_time) for each in outcomes),
                "scenes": len(outcomes),
                "false_alarm_scenes": sum(each.false_alarms > 0 for each in outcomes),
            }


def _drone_seeds(kind: str, first_seed: int, scenes: int) -> List[int]:
    """The first seeds whose flyer is a drone, and not a ball or a bird."""
    seeds = (seed for seed in count(first_seed) if _shape(kind, seed) == "drone")
    return list(islice(seeds, scenes))


def _shape(kind: str, seed: int) -> str:
    return make_scene(kind, seed, backdrop=_BACKDROPS["sky"]).objects[0].shape


def _reflex(cameras: int, uav: bool, rig: Rig, mask: Optional[np.ndarray]) -> Reflex:
    rig = rig if cameras == 2 else rig._replace(baseline_m=0.0)
    return Reflex(rig, load_settings(flags={"uav.enabled": uav}), mask)


# jink score uav

_CLIP_COLUMNS = (
    Column("", "spotter"),
    Column("hits", "hits", "d"),
    Column("of", "frames", "d"),
    Column("", "hit_rate", ".0%"),
    Column("px", "median_px", ".1f"),
    Column("strays", "strays_per_frame", ".2f"),
    Column("by clip", "by_clip"),
)
_CLIP_LEGEND = """\
hits      frames whose strongest box has its centre in a labelled box
px        median distance between those centres
strays    boxes on no drone, in a frame
jink and paper learn from three frames of each clip, hazed like the rest; the others learn nothing."""
_REFLEX_COLUMNS = (
    Column("backdrop", "backdrop"),
    Column("cameras", "cameras", "d"),
    Column("--uav", "uav"),
    Column("alarmed", "alarmed", "d"),
    Column("in time", "in_time", "d"),
    Column("of", "collisions", "d"),
    Column("false", "false_alarm_scenes", "d"),
    Column("of", "scenes", "d"),
)
_REFLEX_LEGEND = """\
alarmed   collisions with an alarm before contact; in time, 0.4 s or more before it
false     scenes with an alarm for a drone that misses, or is still far off"""


@click.command("uav")
@click.argument("clips", nargs=-1, type=click.Path(path_type=Path), metavar="[CLIP]...")
@frames_option
@fps_option
@click.option(
    "--transmission",
    "transmissions",
    multiple=True,
    type=click.FloatRange(0.05, 1),
    callback=lambda _, option, values: [no_nan(option, value) for value in values],
    default=(1.0, 0.4),
    show_default=True,
    help="Repeatable: the light that passes through synthetic haze. 1 is none.",
)
@click.option(
    "--spotter",
    "names",
    multiple=True,
    type=click.Choice(tuple(SPOTTERS)),
    default=tuple(SPOTTERS),
    help="Repeatable.  [default: all]",
)
@click.option(
    "--in-loop",
    "scenes",
    type=click.IntRange(1, 10_000),
    metavar="N",
    help="Score the reflex with and without --uav instead, on N simulated collisions and N misses.",
)
@held_out_seed_option
@json_option
def score(
    clips: Tuple[Path, ...],
    frames: Optional[Tuple[int, ...]],
    fps: Optional[float],
    transmissions: Sequence[float],
    names: Sequence[str],
    scenes: Optional[int],
    first_seed: int,
    as_json: bool,
) -> None:
    """Measure how often the UAV spotter finds the drone, beside the paper and two saliency maps.

    A CLIP is a folder of frames with a boxes.csv, or a folder of such clips. Without --frames, it learns
    from the first listed frame and those a third and two thirds through. Without a CLIP it paints six.
    """
    if scenes is None:
        readers = _real_clips(clips, frames, fps) if clips else _painted_clips(fps or 30, first_seed)
        records = (
            record
            for transmission in dict.fromkeys(transmissions)
            for record in _score_clips(readers, names, transmission, as_json)
        )
        harness.report(records, as_json, _layout_clips)
    elif clips or frames:
        raise InputError("--in-loop scores simulated flight, not clips; drop one or the other")
    else:
        flown = score_reflex(scenes, first_seed, fps or 30, as_json)
        harness.report(flown, as_json, lambda rows: [harness.table(rows, _REFLEX_COLUMNS), _REFLEX_LEGEND])


def _layout_clips(records: List[Record]) -> Iterator[str]:
    for transmission, hazed_alike in harness.group_by(records, "transmission").items():
        rows = [
            {**total, "by_clip": " ".join(f"{clip['hits']:>2}" for clip in clips)}
            for *clips, total in harness.group_by(hazed_alike, "spotter").values()
        ]
        title = "clear" if transmission == 1 else f"synthetic haze, transmission {transmission:g}"
        yield f"{title}\n{harness.table(rows, _CLIP_COLUMNS)}"
    yield _CLIP_LEGEND


# jink bench uav

PEER = "opencv+sklearn"
_MAX_TIMED_FRAMES = 60  # of each clip
_DESCRIPTIONS = {
    "jink": "the default, with motion and tracks",
    "jink-cuda": "the same on the GPU",
    "paper": "the paper's features and forest, as kernels",
    PEER: "the same features in OpenCV, and the same forest's predict_proba",
}
_SPEED_COLUMNS = NAME, *PERCENTILES, Column("x faster", "faster", ".1f"), DESCRIPTION


def _spotters(frames: Sequence[AnnotatedFrame], with_gpu: bool) -> Record:
    height, width = frames[0].picture.shape[:2]
    classifier = fit(*paper_features(_three_of(frames)), **PAPER_FOREST)
    spotters = {"jink": Spotter(width, height)}
    if with_gpu:
        from ..kernels.cuda.runner import CudaRunner

        spotters["jink-cuda"] = Spotter(width, height, backend=CudaRunner)
    spotters["paper"] = Spotter(width, height, SpotterModel("paper", as_arrays(classifier)), 0)
    return {**spotters, PEER: LibrarySpotter(classifier)}


def _round(frames: Sequence[AnnotatedFrame], with_gpu: bool) -> Round:
    """One clip. Each spotter is timed from a decoded picture to its boxes."""

    def contender(spotter: Any) -> Contender:
        return Contender(lambda frame: spotter.find(frame.left, frame.time_s))

    contenders = {name: contender(spotter) for name, spotter in _spotters(frames, with_gpu).items()}
    long_before = Frame(-100.0, frames[0].picture, None)
    return Round(contenders, [long_before, *(Frame(f.time_s, f.picture, None) for f in frames)], warm_up=1)


@click.command("uav")
@click.argument("clips", nargs=-1, type=click.Path(path_type=Path), metavar="[CLIP]...")
@click.option("--size", default="640x512", show_default=True, metavar="WxH", help="Of the painted clips.")
@json_option
def bench(clips: Tuple[Path, ...], size: str, as_json: bool) -> None:
    """Time the UAV spotter beside the paper's features in OpenCV with scikit-learn's predict_proba.

    On up to 60 frames of each CLIP, a folder of frames with a boxes.csv. Without one it paints six.
    """
    size_px = eye_size_of(parse_size(size)[::-1], False, "--size")
    real = [AnnotatedClip(each) for folder in clips for each in clip_folders(folder)]
    seeds = range(_FIRST_TIMED_SEED, _FIRST_TIMED_SEED + _PAINTED_CLIPS)
    if real:
        inputs = (
            [clip.annotated(frame) for frame in sorted(clip.boxes)[:_MAX_TIMED_FRAMES]] for clip in real
        )
    else:
        inputs = (list(painted_clip(seed, _PAINTED_FRAMES, 3, size_px)) for seed in seeds)
    gpu, problem = find_gpu()
    times_ms = harness.race(
        _round(frames, bool(gpu))
        for frames in harness.progress_bar(as_json, "clip", len(real or seeds), inputs)
    )
    records = harness.with_speedup(
        harness.latency_records(times_ms, description=_DESCRIPTIONS), PEER, "faster"
    )
    title = f"{len(times_ms[PEER])} frames, from the decoded picture to its boxes, one thread"
    harness.report_speed(records, _SPEED_COLUMNS, as_json, title, [harness.no_gpu_note(problem)], gpu)
