"""The default spotter's buffers and kernel launches."""

from typing import List, Sequence

import numpy as np
from numpy import float32, int16, int32

from ..program import KernelLaunch
from ..simt import WARP
from . import cells, features, forest, localisation, motion, proposals
from .cells import CELL_PX, EDGE, GREY, PLANES

LEVELS = 5
SLOTS = 9  # earlier frames that are kept
_ALIGNED_LEVELS = 3
_COARSE_RADIUS = 6  # cells of 16 pixels
_REJECT_BELOW = 0.03
_MAX_DRONES = 1024


class SpotterPlan:
    """Buffers and launches for a BGR `image` [y, 3x + channel] of at least 48 pixels each way.

    `feature_steps` read it and `slots`, and fill `counts`, `proposals` and `features`.
    `classifier_steps` then fill `scores` and `drones`.
    """

    def __init__(self, image: np.ndarray) -> None:
        self.image = image
        down, across = image.shape[0] // CELL_PX, image.shape[1] // 3 // CELL_PX
        shapes = [
            (down >> level, across >> level) for level in range(LEVELS) if min(down, across) >> level > 2
        ]
        self.small = np.zeros((3, 2 * down, 2 * across), int16)
        self.levels = [np.zeros((PLANES, *shape), int16) for shape in shapes]
        self.saliency = [np.zeros(shape, float32) for shape in shapes]
        self.past = np.zeros((SLOTS, self.small[0].size), int16)
        self.slots, self.shifts = np.array([-1, -1, 0], int32), np.zeros((2, 3), int32)
        self.statistics, self.counts = np.zeros(4, float32), np.zeros(2, int32)
        capacity = max(down * across // 12, 64)
        self.proposals = np.zeros((capacity, features.PROPOSAL_FIELDS), float32)
        self.features = np.zeros((capacity, features.FEATURES), float32)
        self.scores = np.zeros(capacity, float32)
        self.drones = np.zeros((_MAX_DRONES, localisation.DRONE_FIELDS), float32)

    def feature_steps(self) -> List[KernelLaunch]:
        small, levels, slots, shifts = self.small, self.levels, self.slots, self.shifts
        down, across = self.saliency[0].shape
        # Scratch, with a row for each thread block. The CPU only ever touches the first.
        sums = np.zeros((2 * down, 12 * across), int16)
        gradients, differences = (np.zeros((down, rows, 4 * across), int16) for rows in (3, 4))
        columns = np.zeros((down, 2, across + 2 * proposals.WINDOW_RADIUS), int32)

        def reduce_steps(first: int, count: int, last_level: int) -> List[KernelLaunch]:
            return [
                KernelLaunch(
                    cells.reduce_level, (fine, int32(first), int32(count), coarse), coarse.shape[1], 128
                )
                for fine, coarse in zip(levels, levels[1:last_level])
            ]

        def align_steps(
            planes: np.ndarray, plane: int, past: np.ndarray, coarsest: bool
        ) -> List[KernelLaunch]:
            _, height, width = planes.shape
            gain, radius = (0, min(_COARSE_RADIUS, height // 4, width // 4)) if coarsest else (2, 1)
            return [
                KernelLaunch(motion.store_frame, (planes, int32(plane), slots, past), height, 256),
                KernelLaunch(
                    motion.align, (past, int32(width), slots, int32(gain), int32(radius), shifts), 2, 256
                ),
            ]

        steps = [
            KernelLaunch(cells.downsample, (self.image, sums, small), 2 * down, 256),
            KernelLaunch(cells.pool, (small, gradients, levels[0]), down, 256),
            *reduce_steps(EDGE, 1, _ALIGNED_LEVELS),
        ]
        for level in reversed(range(_ALIGNED_LEVELS)):
            past = np.zeros((SLOTS, self.saliency[level].size), int16)
            steps += align_steps(levels[level], EDGE, past, level == _ALIGNED_LEVELS - 1)
        steps += [
            *align_steps(small, GREY, self.past, False),
            KernelLaunch(
                motion.difference_frames, (self.past, slots, shifts, differences, levels[0]), down, 256
            ),
            *reduce_steps(0, PLANES, LEVELS),
            KernelLaunch(proposals.image_statistics, (levels[-1], self.statistics, self.counts), 1, WARP),
        ]
        lists = (self.statistics, slots, self.counts, self.proposals, self.features)
        for level in reversed(range(len(levels))):  # if the list fills up, the nearest drones are in it
            planes, saliency = levels[level], self.saliency[level]
            rows = len(saliency)
            steps += [
                KernelLaunch(
                    proposals.centre_surround, (planes, self.statistics, columns, saliency), rows, 128
                ),
                KernelLaunch(features.describe, (planes, int32(level), saliency, *lists), rows, 128),
            ]
        return steps

    def classifier_steps(self, trees: Sequence[np.ndarray]) -> List[KernelLaunch]:
        vote_arguments = (self.features, self.counts, *trees, float32(_REJECT_BELOW), self.scores)
        images, lists = (self.small, self.levels[0]), (self.proposals, self.scores, self.counts, self.drones)
        return [
            KernelLaunch(forest.vote, vote_arguments, 16, forest.BATCH),
            KernelLaunch(localisation.localise, (*images, *lists), 256, WARP),
        ]
