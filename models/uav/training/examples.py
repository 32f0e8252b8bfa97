"""Turns takes into rows of features, labelled drone or not."""

from typing import Dict, Iterable, List, Tuple

import numpy as np

from ....kernels.program import CpuRunner, Program
from ....kernels.uav.cells import CELL_PX
from ....kernels.uav.describe import CELL, X, Y
from ....kernels.uav.plan import Plan
from ....runtime.apps.uav.history import History
from .takes import Take

DOUBTFUL = -1


def label(candidates: np.ndarray, take: Take) -> np.ndarray:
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


def examples(takes: Iterable[Take]) -> Tuple[np.ndarray, np.ndarray]:
    """The features and labels of the candidates in each take's last frame."""
    plans: Dict[Tuple[int, ...], Tuple[Plan, CpuRunner]] = {}
    rows: List[np.ndarray] = []
    labels = []
    for take in takes:
        history = History()
        for time_s, picture in take.frames:
            image = np.ascontiguousarray(picture).reshape(len(picture), -1)
            if image.shape not in plans:
                plan = Plan(np.zeros_like(image))
                plans[image.shape] = plan, CpuRunner(Program(plan.describing(), (plan.image, plan.slots), ()))
            plan, run = plans[image.shape]
            run(image, history.advance(time_s))
        found = label(plan.candidates[: plan.counts[0]], take)
        rows.append(plan.features[: len(found)][found != DOUBTFUL])
        labels.append(found[found != DOUBTFUL])
    return np.concatenate(rows), np.concatenate(labels)
