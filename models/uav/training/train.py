"""Turns takes into rows of features, labelled drone or not."""

from typing import Any, Dict, Iterable, Iterator, List, Optional, Sequence, Tuple

import cv2
import numpy as np
from numpy.random import Generator

from ....kernels.program import CpuRunner, Program
from ....kernels.uav.cells import CELL_PX
from ....kernels.uav.features import CELL, X, Y
from ....kernels.uav.paper import CELL_PX as PAPER_CELL_PX
from ....kernels.uav.paper import PaperPlan
from ....kernels.uav.plan import SpotterPlan
from ....runtime.apps.uav.clips import AnnotatedClip, AnnotatedFrame, Box
from ....runtime.apps.uav.spotter import FORGOTTEN_S, FrameHistory
from ....runtime.errors import InputError
from ....runtime.sim.scenes.scene import SimOptions, make_scene
from ..forest import Forest, as_arrays, fit, join_trees
from ..model import SpotterModel, general_model
from .compositing import TIMES_S, TrainingSample, composite
from .landscape import paint_landscape
from .sprites import cut_out, paint_drone

DOUBTFUL = -1


def label(candidates: np.ndarray, take: TrainingSample) -> np.ndarray:
    """1 for a candidate on a drone and of its size, DOUBTFUL for a near miss, and otherwise 0."""
    labels, cell_px = np.zeros(len(candidates), np.int8), candidates[:, CELL]
    for is_drone, boxes in ((False, take.doubtful), (True, take.drones)):
        for x, y, width, height in boxes:
            off_x, off_y = np.abs(candidates[:, X] - x - width / 2), np.abs(candidates[:, Y] - y - height / 2)
            cells = max(width, height) / cell_px
            near = (off_x < width / 2 + 1.2 * cell_px) & (off_y < height / 2 + 1.2 * cell_px)
            labels[near & (cells > 1.0)] = DOUBTFUL  # any coarser, and its outline takes in the scenery
            centred = (off_x < 0.25 * width + 0.8 * cell_px) & (off_y < 0.25 * height + 0.8 * cell_px)
            if is_drone:
                labels[centred & ((cells > 1.5) | (cell_px == CELL_PX)) & (cells < 6.5)] = 1
    return labels


def labelled_features(takes: Iterable[TrainingSample]) -> Tuple[np.ndarray, np.ndarray]:
    """The features and labels of the candidates in each take's last frame."""
    plans: Dict[Tuple[int, ...], Tuple[SpotterPlan, CpuRunner]] = {}
    rows: List[np.ndarray] = []
    labels = []
    for take in takes:
        history = FrameHistory()
        for time_s, picture in take.frames:
            image = np.ascontiguousarray(picture).reshape(len(picture), -1)
            if image.shape not in plans:
                plan = SpotterPlan(np.zeros_like(image))
                plans[image.shape] = (
                    plan,
                    CpuRunner(Program(plan.feature_steps(), (plan.image, plan.slots), ())),
                )
            plan, run = plans[image.shape]
            run(image, history.advance(time_s))
        found = label(plan.candidates[: plan.counts[0]], take)
        rows.append(plan.features[: len(found)][found != DOUBTFUL])
        labels.append(found[found != DOUBTFUL])
    return np.concatenate(rows), np.concatenate(labels)


SCENES = 600
TREES = 32
_TAKES_PER_LANDSCAPE = 3
_FLIGHT_EVERY = 4
_FLIGHTS = ("flyer", "flyby", "fly", "flyer", "turn")


def any_drone(rng: Generator) -> Tuple[np.ndarray, float]:
    return paint_drone(rng), float(np.clip(np.exp(rng.normal(3.05, 0.75)), 5, 220))


def _flight(rng: Generator, seed: int) -> Iterator[TrainingSample]:
    """The simulator's camera flies and turns among near things, which pasting cannot imitate."""
    scene = make_scene(_FLIGHTS[seed % len(_FLIGHTS)], seed, SimOptions(baseline_m=0.01))
    frames = []
    for time_s in np.arange(rng.uniform(0, 0.2), scene.duration_s - 0.15, 0.25):
        frames.append((time_s, scene.render(time_s).left.copy()))
        yield TrainingSample(frames[:], [truth.box for truth in scene.truth(time_s) if truth.box], [])


def synthetic_samples(seed: int) -> Iterator[TrainingSample]:
    rng = np.random.default_rng(seed)
    backdrop = paint_landscape(rng)
    for _ in range(_TAKES_PER_LANDSCAPE):
        backdrop = np.ascontiguousarray(backdrop[:, ::-1])
        yield composite(rng, [backdrop] * len(TIMES_S), [], any_drone, raw=True)
    if seed % _FLIGHT_EVERY == 0:
        yield from _flight(rng, seed)


def fit_general(features: np.ndarray, labels: np.ndarray) -> Forest:
    options = {"max_leaf_nodes": 500, "min_samples_leaf": 3, "criterion": "entropy"}
    return as_arrays(fit(features, labels, TREES, drone_weight=2, share=0.4, **options))


def train_general(seeds: Iterable[int]) -> Forest:
    return fit_general(*labelled_features(take for seed in seeds for take in synthetic_samples(seed)))


TAKES = 150
MAX_FRAMES = 1000
_SCENE_TREES = 24
_WINDOW_PX = np.array([800, 600])  # a larger picture is learnt in pieces, so that the time does not grow
_MAX_PAPER_CELLS = 200_000
PAPER_FOREST: Dict[str, Any] = {"trees": 30, "max_depth": 12}


def chosen_frames(
    clips: Sequence[AnnotatedClip], frames: Optional[Sequence[int]]
) -> List[List[AnnotatedFrame]]:
    """Those named, of every clip; or else an even spread of the listed ones."""
    if len(clips) * len(frames or [0]) > MAX_FRAMES:
        raise InputError(f"more than {MAX_FRAMES} frames in all; give fewer clips or fewer --frames")
    chosen = []
    for clip in clips:
        listed = sorted(clip.boxes)
        spread = listed[:: -(-len(listed) // max(TAKES // len(clips), 1))]
        chosen.append([clip.annotated(frame) for frame in frames or spread])
    return chosen


def train(clips: Sequence[Sequence[AnnotatedFrame]], method: str = "jink") -> SpotterModel:
    """`clips` holds each clip's boxed frames."""
    frames = [frame for clip in clips for frame in clip]
    if not any(frame.boxes for frame in frames):
        raise InputError("none of these frames has a box; choose frames that show a drone")
    if method == "paper":
        return SpotterModel(method, as_arrays(fit(*_checked(*paper_features(frames)), **PAPER_FOREST)))
    features, labels = _checked(*labelled_features(_takes(np.random.default_rng(0), clips)))
    options = {"min_samples_leaf": 2, "criterion": "entropy"}
    own = as_arrays(fit(features, labels, _SCENE_TREES, drone_weight=2, share=0.6, **options)).trees()
    # Half the votes stay with the general model, which has seen far more skies than these frames show.
    return SpotterModel(
        method, join_trees([tree for pair in zip(own, general_model().forest.trees()) for tree in pair])
    )


def _checked(features: np.ndarray, labels: np.ndarray) -> Tuple[np.ndarray, np.ndarray]:
    if labels.all() or not labels.any():
        raise InputError("the boxes leave no drone or no background to learn; check their sizes")
    return features, labels


def paper_labels(shape: Tuple[int, int], boxes: Sequence[Box]) -> np.ndarray:
    """Whether half of each cell is in a box. A box too small for that has the cell that it covers most."""
    labels = np.zeros(shape, bool)
    for x, y, width, height in boxes:
        down, across = (
            np.diff(np.clip(PAPER_CELL_PX * np.arange(cells + 1), start, start + size)) / PAPER_CELL_PX
            for cells, start, size in zip(shape, (y, x), (height, width))
        )
        covered: np.ndarray = np.outer(down, across)
        labels |= (covered >= min(0.5, covered.max())) & (covered > 0)
    return labels.ravel()


def paper_features(frames: Sequence[AnnotatedFrame]) -> Tuple[np.ndarray, np.ndarray]:
    rows, labels, rng = [], [], np.random.default_rng(0)
    for _, picture, boxes in frames:
        plan = PaperPlan(np.ascontiguousarray(picture).reshape(len(picture), -1))
        CpuRunner(Program(plan.feature_steps(), (), ()))()
        is_drone = paper_labels(plan.shape, boxes)
        kept = is_drone | (rng.random(len(is_drone)) < _MAX_PAPER_CELLS / len(frames) / len(is_drone))
        rows.append(plan.features.T[kept])
        labels.append(is_drone[kept])
    return np.concatenate(rows), np.concatenate(labels)


def _takes(rng: Generator, clips: Sequence[Sequence[AnnotatedFrame]]) -> Iterator[TrainingSample]:
    """The frames, with their own drones and painted ones pasted all over them."""
    cuts: List[np.ndarray] = []
    tightened = [[_tightened(frame, cuts) for frame in clip] for clip in clips]

    def sprites(rng: Generator) -> Tuple[np.ndarray, float]:
        if not cuts or rng.random() < 0.3:
            return any_drone(rng)
        sprite = _tilted(cuts[rng.integers(len(cuts))][:, :: rng.choice((-1, 1))], rng.normal(0, 15))
        return sprite, float(np.clip(max(sprite.shape[:2]) * np.exp(rng.normal(0, 0.4)), 5, 260))

    order = rng.permutation([(which, each) for which, clip in enumerate(clips) for each in range(len(clip))])
    for number in range(max(TAKES, len(order))):
        which, each = order[number % len(order)]
        clip = tightened[which]
        now = clip[each]
        alike = [
            frame.picture
            for frame in clip
            if frame.picture.shape == now.picture.shape and abs(frame.time_s - now.time_s) < FORGOTTEN_S
        ]
        size = np.array(now.picture.shape[1::-1])
        x, y = np.clip(rng.uniform(0, size) - _WINDOW_PX / 2, 0, np.maximum(size - _WINDOW_PX, 0)).astype(int)
        window = np.s_[y : y + _WINDOW_PX[1], x : x + _WINDOW_PX[0]]
        pictures = [alike[rng.integers(len(alike))] for _ in range(2)] + [now.picture]
        pieces = {id(picture): picture[window] for picture in pictures}
        own = [(left - x, top - y, wide, tall) for left, top, wide, tall in now.boxes]
        take = composite(rng, [pieces[id(picture)] for picture in pictures], own, sprites, raw=False)
        yield take._replace(drones=take.drones + own)


def _tightened(frame: AnnotatedFrame, cuts: List[np.ndarray]) -> AnnotatedFrame:
    """Draws the boxes close round their drones, or guesses at that, and adds the plain ones to `cuts`."""
    boxes = []
    for box in frame.boxes:
        if cut := cut_out(frame.picture, box):
            cuts.append(cut[0])
        x, y, width, height = box
        boxes.append(cut[1] if cut else (x + 0.15 * width, y + 0.15 * height, 0.7 * width, 0.7 * height))
    return frame._replace(boxes=boxes)


def _tilted(sprite: np.ndarray, degrees: float) -> np.ndarray:
    margin = int(sprite.shape[1] * abs(np.sin(np.radians(degrees))) / 3)
    padded = np.pad(sprite, ((margin, margin), (0, 0), (0, 0)))
    height, width = padded.shape[:2]
    turn = cv2.getRotationMatrix2D(((width - 1) / 2, (height - 1) / 2), degrees, 1)
    return cv2.warpAffine(padded, turn, (width, height))
