"""Trains the spotter: the general model on synthetic images, or a scene's on a few annotated frames."""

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
from ....runtime.apps.uav.spotter import MAX_AGE_S, FrameHistory
from ....runtime.errors import InputError
from ....runtime.sim.scenes.scene import SimOptions, make_scene
from ..forest import Forest, as_arrays, fit, join_trees
from ..model import SpotterModel, general_model
from .compositing import TIMES_S, TrainingSample, composite
from .landscape import paint_landscape
from .sprites import cut_out, paint_drone

IGNORE = -1  # the label of a proposal that is neither positive nor negative

# The general model.
SCENES = 600
TREES = 32
_SAMPLES_PER_LANDSCAPE = 3
_FLIGHT_EVERY = 4
_FLIGHTS = ("flyer", "flyby", "fly", "flyer", "turn")

# A scene's model.
SAMPLES = 150
MAX_FRAMES = 1000
_SCENE_TREES = 24
_CROP_PX = np.array([800, 600])  # a larger picture is cropped, so that the time does not grow
_MAX_PAPER_CELLS = 200_000
PAPER_FOREST: Dict[str, Any] = {"trees": 30, "max_depth": 12}


def _label_proposals(proposals: np.ndarray, sample: TrainingSample) -> np.ndarray:
    """Labels each proposal: 1 if on a drone and of its size, IGNORE for a near miss, and otherwise 0."""
    labels, cell_px = np.zeros(len(proposals), np.int8), proposals[:, CELL]
    for is_drone, boxes in ((False, sample.ignored), (True, sample.drones)):
        for x, y, width, height in boxes:
            off_x, off_y = np.abs(proposals[:, X] - x - width / 2), np.abs(proposals[:, Y] - y - height / 2)
            cells = max(width, height) / cell_px
            near = (off_x < width / 2 + 1.2 * cell_px) & (off_y < height / 2 + 1.2 * cell_px)
            labels[near & (cells > 1.0)] = IGNORE  # any coarser, and its outline takes in the scenery
            centred = (off_x < 0.25 * width + 0.8 * cell_px) & (off_y < 0.25 * height + 0.8 * cell_px)
            if is_drone:
                labels[centred & ((cells > 1.5) | (cell_px == CELL_PX)) & (cells < 6.5)] = 1
    return labels


def labelled_features(samples: Iterable[TrainingSample]) -> Tuple[np.ndarray, np.ndarray]:
    """Returns the features and labels of the proposals in each sample's last frame."""
    plans: Dict[Tuple[int, ...], Tuple[SpotterPlan, CpuRunner]] = {}
    rows: List[np.ndarray] = []
    labels = []
    for sample in samples:
        history = FrameHistory()
        for time_s, picture in sample.frames:
            image = np.ascontiguousarray(picture).reshape(len(picture), -1)
            if image.shape not in plans:
                plan = SpotterPlan(np.zeros_like(image))
                plans[image.shape] = (
                    plan,
                    CpuRunner(Program(plan.feature_steps(), (plan.image, plan.slots), ())),
                )
            plan, run = plans[image.shape]
            run(image, history.advance(time_s))
        found = _label_proposals(plan.proposals[: plan.counts[0]], sample)
        rows.append(plan.features[: len(found)][found != IGNORE])
        labels.append(found[found != IGNORE])
    return np.concatenate(rows), np.concatenate(labels)


def _random_drone(rng: Generator) -> Tuple[np.ndarray, float]:
    return paint_drone(rng), float(np.clip(np.exp(rng.normal(3.05, 0.75)), 5, 220))


def _flight_samples(rng: Generator, seed: int) -> Iterator[TrainingSample]:
    """Renders samples in the simulator, for the parallax that pasting cannot imitate."""
    scene = make_scene(_FLIGHTS[seed % len(_FLIGHTS)], seed, SimOptions(baseline_m=0.01))
    frames = []
    for time_s in np.arange(rng.uniform(0, 0.2), scene.duration_s - 0.15, 0.25):
        frames.append((time_s, scene.render(time_s).left.copy()))
        yield TrainingSample(frames[:], [truth.box for truth in scene.truth(time_s) if truth.box], [])


def synthetic_samples(seed: int) -> Iterator[TrainingSample]:
    """Yields one seed's samples for the general model."""
    rng = np.random.default_rng(seed)
    backdrop = paint_landscape(rng)
    for _ in range(_SAMPLES_PER_LANDSCAPE):
        backdrop = np.ascontiguousarray(backdrop[:, ::-1])
        yield composite(rng, [backdrop] * len(TIMES_S), [], _random_drone, synthetic=True)
    if seed % _FLIGHT_EVERY == 0:
        yield from _flight_samples(rng, seed)


def fit_general(features: np.ndarray, labels: np.ndarray) -> Forest:
    options = {"max_leaf_nodes": 500, "min_samples_leaf": 3, "criterion": "entropy"}
    return as_arrays(fit(features, labels, TREES, drone_weight=2, share=0.4, **options))


def train_general(seeds: Iterable[int]) -> Forest:
    return fit_general(*labelled_features(sample for seed in seeds for sample in synthetic_samples(seed)))


def chosen_frames(
    clips: Sequence[AnnotatedClip], frames: Optional[Sequence[int]]
) -> List[List[AnnotatedFrame]]:
    """Reads the named frames of every clip, or else an even spread of the annotated ones."""
    if len(clips) * len(frames or [0]) > MAX_FRAMES:
        raise InputError(f"more than {MAX_FRAMES} frames in all; give fewer clips or fewer --frames")
    chosen = []
    for clip in clips:
        listed = sorted(clip.boxes)
        spread = listed[:: -(-len(listed) // max(SAMPLES // len(clips), 1))]
        chosen.append([clip.annotated(frame) for frame in frames or spread])
    return chosen


def train(clips: Sequence[Sequence[AnnotatedFrame]], method: str = "jink") -> SpotterModel:
    """Trains a model for one scene. `clips` holds each clip's annotated frames."""
    frames = [frame for clip in clips for frame in clip]
    if not any(frame.boxes for frame in frames):
        raise InputError("none of these frames has a box; choose frames that show a drone")
    if method == "paper":
        return SpotterModel(
            method, as_arrays(fit(*_require_both_classes(*paper_features(frames)), **PAPER_FOREST))
        )
    features, labels = _require_both_classes(
        *labelled_features(_augmented_samples(np.random.default_rng(0), clips))
    )
    options = {"min_samples_leaf": 2, "criterion": "entropy"}
    own = as_arrays(fit(features, labels, _SCENE_TREES, drone_weight=2, share=0.6, **options)).trees()
    # Half the votes stay with the general model, which has seen far more skies than these frames show.
    return SpotterModel(
        method, join_trees([tree for pair in zip(own, general_model().forest.trees()) for tree in pair])
    )


def _require_both_classes(features: np.ndarray, labels: np.ndarray) -> Tuple[np.ndarray, np.ndarray]:
    if labels.all() or not labels.any():
        raise InputError("the boxes leave no drone or no background to learn; check their sizes")
    return features, labels


def paper_labels(shape: Tuple[int, int], boxes: Sequence[Box]) -> np.ndarray:
    """Labels each cell that is half inside a box. A box too small for that gets the cell it covers most."""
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


def _augmented_samples(rng: Generator, clips: Sequence[Sequence[AnnotatedFrame]]) -> Iterator[TrainingSample]:
    """Yields crops of the frames, with cut-outs of their own drones and painted ones pasted in."""
    cutouts: List[np.ndarray] = []
    tightened = [[_tightened(frame, cutouts) for frame in clip] for clip in clips]

    def sprites(rng: Generator) -> Tuple[np.ndarray, float]:
        if not cutouts or rng.random() < 0.3:
            return _random_drone(rng)
        sprite = _rotated(cutouts[rng.integers(len(cutouts))][:, :: rng.choice((-1, 1))], rng.normal(0, 15))
        return sprite, float(np.clip(max(sprite.shape[:2]) * np.exp(rng.normal(0, 0.4)), 5, 260))

    order = rng.permutation([(which, each) for which, clip in enumerate(clips) for each in range(len(clip))])
    for number in range(max(SAMPLES, len(order))):
        which, each = order[number % len(order)]
        clip = tightened[which]
        now = clip[each]
        neighbours = [
            frame.picture
            for frame in clip
            if frame.picture.shape == now.picture.shape and abs(frame.time_s - now.time_s) < MAX_AGE_S
        ]
        size = np.array(now.picture.shape[1::-1])
        x, y = np.clip(rng.uniform(0, size) - _CROP_PX / 2, 0, np.maximum(size - _CROP_PX, 0)).astype(int)
        window = np.s_[y : y + _CROP_PX[1], x : x + _CROP_PX[0]]
        pictures = [neighbours[rng.integers(len(neighbours))] for _ in range(2)] + [now.picture]
        pieces = {id(picture): picture[window] for picture in pictures}
        own = [(left - x, top - y, wide, tall) for left, top, wide, tall in now.boxes]
        sample = composite(rng, [pieces[id(picture)] for picture in pictures], own, sprites, synthetic=False)
        yield sample._replace(drones=sample.drones + own)


def _tightened(frame: AnnotatedFrame, cutouts: List[np.ndarray]) -> AnnotatedFrame:
    """Shrinks the boxes to their drones, by matting or else by a fixed ratio. Adds mattes to `cutouts`."""
    boxes = []
    for box in frame.boxes:
        if cutout := cut_out(frame.picture, box):
            cutouts.append(cutout[0])
        x, y, width, height = box
        boxes.append(
            cutout[1] if cutout else (x + 0.15 * width, y + 0.15 * height, 0.7 * width, 0.7 * height)
        )
    return frame._replace(boxes=boxes)


def _rotated(sprite: np.ndarray, degrees: float) -> np.ndarray:
    margin = int(sprite.shape[1] * abs(np.sin(np.radians(degrees))) / 3)
    padded = np.pad(sprite, ((margin, margin), (0, 0), (0, 0)))
    height, width = padded.shape[:2]
    rotation = cv2.getRotationMatrix2D(((width - 1) / 2, (height - 1) / 2), degrees, 1)
    return cv2.warpAffine(padded, rotation, (width, height))
