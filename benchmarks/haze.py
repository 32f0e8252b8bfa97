"""`jink score haze` and `jink bench haze`: the dehazers' quality, speed and effect on the reflex."""

from collections import defaultdict
from functools import partial
from pathlib import Path
from statistics import fmean
from typing import Callable, Dict, Iterable, Iterator, List, NamedTuple, Optional, Sequence, Tuple

import click
import cv2
import numpy as np
from numpy.random import Generator

from ..kernels.cuda.gpu import find_gpu
from ..runtime.apps.haze import DEFAULT, METHODS
from ..runtime.apps.haze.dehazer import Dehazer
from ..runtime.camera.files.images import list_images
from ..runtime.camera.files.stills import read_image
from ..runtime.camera.frame import Frame
from ..runtime.cli.options import json_option
from ..runtime.cli.scene_options import held_out_seed_option, parse_size
from ..runtime.errors import InputError
from ..runtime.settings import load_settings
from ..runtime.sim.scenes.options import SimOptions, assign_kinds
from ..runtime.sim.scenes.scene import make_scene
from ..runtime.sim.trials.scoring import DetectionScore
from . import harness
from .cli import frames_option, jobs_option, seeds_option
from .detection import reflex_factories, score_scene, summarise
from .harness import DESCRIPTION, NAME, PERCENTILES, SPEEDUP, Column, Contender, Record, Round
from .haze_peers import OpenCvDarkChannel
from .inputs import FIRST_SEED

PEER = "opencv"


def _dehazers(
    width: int, height: int, with_gpu: bool = False
) -> Dict[str, Callable[[np.ndarray], np.ndarray]]:
    """The contenders: each of jink's methods, and the peer."""
    ours = {method: Dehazer(width, height, method) for method in METHODS}
    if with_gpu:
        from ..kernels.cuda.runner import CudaRunner

        ours[f"{DEFAULT}-cuda"] = Dehazer(width, height, DEFAULT, CudaRunner)
    return {**ours, PEER: OpenCvDarkChannel(width, height)}


# The inputs: hazy pictures with their ground truth

HAZE_KINDS = ("even", "patchy", "deep")


def add_haze(rng: Generator, clear: np.ndarray, kind: Optional[str] = None) -> np.ndarray:
    """The BGR picture under haze of one of `HAZE_KINDS`, by default any, with a little noise."""
    kind = kind or str(rng.choice(HAZE_KINDS))
    height, width = clear.shape[:2]

    def smooth_noise(knots: int) -> np.ndarray:
        coarse = rng.standard_normal((knots, knots), np.float32)
        return cv2.resize(coarse, (width, height), interpolation=cv2.INTER_CUBIC)

    upwards = np.linspace(-1, 1, height, dtype=np.float32)[::-1, None]
    if kind == "even":  # bright and grey, and a little thicker towards the top
        light, blueness = rng.uniform(200, 255), 0.0
        thickness = rng.uniform(0.2, 0.7) * np.exp(rng.uniform(0, 0.25) * upwards + 0.1 * smooth_noise(5))
    elif kind == "patchy":  # dull and blue, like smoke
        light, blueness = rng.uniform(145, 210), rng.uniform(0, 0.13)
        thickness = rng.uniform(0.6, 1.3) * np.exp(rng.uniform(0, 0.3) * upwards + 0.17 * smooth_noise(4))
    else:  # ground that runs away into fog, behind near things that are all but clear
        light, blueness = rng.uniform(155, 235), rng.uniform(-0.03, 0.06)
        thickness = rng.uniform(0.5, 1.1) * np.exp(rng.uniform(0.3, 1) * upwards + 0.15 * smooth_noise(5))
        thickness[upwards + 0.25 * smooth_noise(7) < rng.uniform(-1, -0.4)] = rng.uniform(0.02, 0.2)
    transmission = np.exp(-thickness)[..., None]
    colour = np.minimum(light * (1 + blueness * np.array([1, 0, -0.6])), 255).astype(np.float32)
    noise = rng.uniform(0.3, 1.5) * rng.standard_normal((height, width, 1), np.float32)
    return np.clip(clear * transmission + colour * (1 - transmission) + noise + 0.5, 0, 255).astype(np.uint8)


class HazyPair(NamedTuple):
    group: str
    hazy: np.ndarray
    clear: np.ndarray


def stored_pairs(folder: Path) -> Iterator[HazyPair]:
    """Reads hazy/NAME and clear/NAME. What comes before a name's first underscore is its group."""
    if not ((folder / "hazy").is_dir() and (folder / "clear").is_dir()):
        raise InputError(f"{folder}: no folders hazy and clear in it; give the folder that holds both")
    truths = {file.stem.casefold(): file for file in list_images(folder / "clear")}
    files = list_images(folder / "hazy")
    for file in files:
        if file.stem.casefold() not in truths:
            raise InputError(f"{file}: no picture of this name in {folder / 'clear'}; add it, or remove this")
    for file in files:
        hazy, clear = (read_image(each, cv2.IMREAD_COLOR) for each in (file, truths[file.stem.casefold()]))
        if hazy.shape != clear.shape:
            raise InputError(f"{file}: not the size of its clear twin; give both one size")
        prefix, underscore, _ = file.stem.partition("_")
        yield HazyPair(prefix if underscore and prefix.isalpha() else "", hazy, clear)


def simulated_pairs(seeds: range) -> Iterator[HazyPair]:
    """A simulated view for each seed, under each kind of haze in turn."""
    for seed in seeds:
        clear, kind = make_scene("hover", seed).render(0.0).left, HAZE_KINDS[seed % len(HAZE_KINDS)]
        yield HazyPair(kind, add_haze(np.random.default_rng(seed), clear, kind), clear)


# The measures

MAX_PSNR_DB = 60.0  # stands for the infinity of a perfect copy, so that a mean can be taken
_SSIM_WINDOW = 7


def psnr_db(image: np.ndarray, truth: np.ndarray) -> float:
    return min(cv2.PSNR(image, truth), MAX_PSNR_DB)


def ssim(image: np.ndarray, truth: np.ndarray) -> float:
    """Structural similarity over uniform 7x7 windows with sample variances, as scikit-image has it."""
    x, y, edge = image.astype(np.float32), truth.astype(np.float32), _SSIM_WINDOW // 2
    mean_x, mean_y, squares, products = (
        cv2.blur(each, (_SSIM_WINDOW, _SSIM_WINDOW))[edge:-edge, edge:-edge]
        for each in (x, y, x * x + y * y, x * y)
    )
    both, each, sample = mean_x * mean_y, mean_x**2 + mean_y**2, _SSIM_WINDOW**2 / (_SSIM_WINDOW**2 - 1)
    c1, c2 = (0.01 * 255) ** 2, (0.03 * 255) ** 2
    numerator = (2 * both + c1) * (2 * sample * (products - both) + c2)
    return float((numerator / ((each + c1) * (sample * (squares - each) + c2))).mean())


def score_pictures(pairs: Iterable[HazyPair]) -> List[Record]:
    """A record for each method and group, and for the group "all"."""
    rows: Dict[Tuple[str, str], List[Tuple[float, float, float]]] = defaultdict(list)
    for group, hazy, clear in pairs:
        height, width = hazy.shape[:2]
        methods = _dehazers(width, height)
        methods["untouched"] = np.asarray
        for name, dehaze in methods.items():
            kept_db, result = psnr_db(dehaze(clear), clear), dehaze(hazy)
            row = psnr_db(result, clear), ssim(result, clear), kept_db
            for each in dict.fromkeys(("all", group or "all")):
                rows[each, name].append(row)
    return [
        {
            "method": name,
            "group": group,
            "pairs": len(figures),
            **dict(zip(("psnr_db", "ssim", "clear_db"), np.mean(figures, axis=0).tolist())),
            "worst_clear_db": min(row[2] for row in figures),
        }
        for (group, name), figures in sorted(rows.items(), key=lambda item: item[0][0])
    ]


def score_reflex(
    detector: str, visibility_m: float, seeds: range, jobs: Optional[int], quiet: bool
) -> Iterator[Record]:
    """A record without dehazing and one with it, on the same frames of the usual mix of scenes."""
    options = SimOptions(visibility_m=visibility_m)
    settings = {
        name: load_settings(flags={"detector.name": detector, "detector.dehaze": name == "on"})
        for name in ("off", "on")
    }
    work = partial(score_scene, reflex_factories(settings), options, None, False)
    for name, outcomes in harness.score_cases(work, assign_kinds((), seeds, options), jobs, quiet).items():
        yield {
            "detector": detector,
            "visibility_m": visibility_m,
            "dehaze": name == "on",
            **_figures(outcomes),
        }


def _figures(outcomes: Sequence[DetectionScore]) -> Record:
    threats, summary = [each for each in outcomes if each.in_time is not None], summarise(outcomes)["all"]
    # Walls are seen seconds ahead, and would swamp the rest. No alarm is no warning.
    warnings_s = [max(each.warning_s or 0, 0) for each in threats if each.kind != "wall"]
    return {
        "threats": len(threats),
        "in_time": sum(bool(each.in_time) for each in threats),
        "warning_s": fmean(warnings_s) if warnings_s else None,
        **{key: summary[key] for key in ("scenes", "false_alarm_scenes", "quiet_s", "late_seeds")},
    }


# jink score haze

_PICTURE_COLUMNS = (
    Column("group", "group"),
    Column("pairs", "pairs", "d"),
    Column("method", "method"),
    Column("PSNR dB", "psnr_db", ".2f"),
    Column("SSIM", "ssim", ".3f"),
    Column("clear dB", "clear_db", ".1f"),
    Column("worst", "worst_clear_db", ".1f"),
)
_PICTURE_LEGEND = """\
PSNR, SSIM   the dehazed picture against the clear one
clear dB     a clear picture against itself dehazed: the mean, and the worst (60 is unchanged)"""
_REFLEX_COLUMNS = (
    Column("visibility m", "visibility_m", "g"),
    Column("dehazing", "dehaze"),
    Column("in time", "in_time", "d"),
    Column("of", "threats", "d"),
    Column("warning s", "warning_s", ".3f"),
    Column("false", "false_alarm_scenes", "d"),
    Column("of", "scenes", "d"),
)
_REFLEX_LEGEND = """\
in time     threats warned of 0.4 s or more before contact, or walls braked for
warning s   mean from the alarm to contact, without walls; no alarm counts as 0
false       scenes with a false alarm"""


@click.command("haze")
@click.argument("folder", required=False, type=click.Path(path_type=Path))
@click.option(
    "--visibility",
    "visibilities_m",
    multiple=True,
    type=float,
    metavar="M",
    help="Score the reflex in simulated haze that hides what is this far away; repeatable.",
)
@click.option("--detector", metavar="NAME", help="With --visibility.  [default: stereo]")
@seeds_option("How many scenes.")
@held_out_seed_option
@jobs_option
@json_option
def score(
    folder: Optional[Path],
    visibilities_m: Tuple[float, ...],
    detector: Optional[str],
    seeds: int,
    first_seed: int,
    jobs: Optional[int],
    as_json: bool,
) -> None:
    """Score each dehazer on FOLDER's hazy/NAME and clear/NAME, or without one on simulated pairs.

    With --visibility, score the reflex with and without dehazing instead.
    """
    if folder and visibilities_m:
        raise InputError("--visibility scores simulated scenes, not a folder; drop one or the other")
    if detector and not visibilities_m:
        raise InputError("--detector applies only with --visibility; add that, or drop this")
    for visibility_m in visibilities_m:
        SimOptions(visibility_m=visibility_m)  # refuses a bad one before the long work
    chosen = range(first_seed, first_seed + seeds)
    if visibilities_m:
        records = (
            record
            for visibility_m in visibilities_m
            for record in score_reflex(detector or "stereo", visibility_m, chosen, jobs, as_json)
        )
        harness.report(records, as_json, lambda rows: [harness.table(rows, _REFLEX_COLUMNS), _REFLEX_LEGEND])
    else:
        pairs = harness.progress_bar(
            as_json, "pair", None, stored_pairs(folder) if folder else simulated_pairs(chosen)
        )
        harness.report(
            score_pictures(pairs),
            as_json,
            lambda rows: [harness.table(rows, _PICTURE_COLUMNS), _PICTURE_LEGEND],
        )


# jink bench haze

_ROUND_FRAMES = 10
_DESCRIPTIONS = {
    **METHODS,
    f"{DEFAULT}-cuda": "on the GPU, with both copies",
    PEER: "the same dark channel in OpenCV calls",
}
_SIZE_COLUMNS = Column("width", "width", "d"), Column("height", "height", "d")
_SPEED_COLUMNS = NAME, *_SIZE_COLUMNS, *PERCENTILES, SPEEDUP, DESCRIPTION


def _rounds(width: int, height: int, frame_count: int, with_gpu: bool) -> Iterator[Round]:
    """Each dehazer is timed from a decoded colour image to the clear one."""

    def contender(dehaze: Callable[[np.ndarray], np.ndarray]) -> Contender:
        return Contender(lambda frame: dehaze(frame.left))

    contenders = {name: contender(each) for name, each in _dehazers(width, height, with_gpu).items()}
    scene = make_scene("turn", FIRST_SEED, SimOptions(visibility_m=60))
    for done in range(0, frame_count, _ROUND_FRAMES):
        time_s = done / scene.fps % scene.duration_s
        frame = Frame(time_s, cv2.resize(scene.render(time_s).left, (width, height)), None)
        yield Round(contenders, [frame] * (1 + min(_ROUND_FRAMES, frame_count - done)), warm_up=1)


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
def bench(sizes: Tuple[str, ...], frames: int, as_json: bool) -> None:
    """Time each dehazer beside the dark channel in OpenCV calls, on one thread and on any GPU."""
    parsed = [parse_size(size) for size in sizes]
    gpu, problem = find_gpu()
    records = []
    with harness.progress_bar(as_json, "frame", frames * len(parsed)) as bar:
        for width, height in parsed:
            times_ms = harness.race(_rounds(width, height, frames, bool(gpu)), bar.update)
            for record in harness.with_speedup(
                harness.latency_records(times_ms, description=_DESCRIPTIONS), PEER
            ):
                records.append({**record, "width": width, "height": height})
    title = f"{frames} simulated hazy frames, one thread"
    harness.report_speed(records, _SPEED_COLUMNS, as_json, title, [harness.no_gpu_note(problem)], gpu)
