"""The default spotter's buffers, and the order in which its kernels run over them."""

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
_COARSE_REACH = 6  # cells of 16 pixels
_HOPELESS = 0.03
_MAX_DRONES = 1024


class SpotterPlan:
    """`image` is BGR [y, 3x + channel], at least 48 pixels each way.

    `feature_steps` reads it and `slots`, and fills `counts`, `candidates` and `features`.
    `classifier_steps` goes on to `scores` and `drones`.
    """

    def __init__(self, image: np.ndarray) -> None:
        self.image = image
        down, across = image.shape[0] // CELL_PX, image.shape[1] // 3 // CELL_PX
        shapes = [
            (down >> level, across >> level) for level in range(LEVELS) if min(down, across) >> level > 2
        ]
        self.small = np.zeros((3, 2 * down, 2 * across), int16)
        self.levels = [np.zeros((PLANES, *shape), int16) for shape in shapes]
        self.salience = [np.zeros(shape, float32) for shape in shapes]
        self.past = np.zeros((SLOTS, self.small[0].size), int16)
        self.slots, self.shifts = np.array([-1, -1, 0], int32), np.zeros((2, 3), int32)
        self.overall, self.counts = np.zeros(4, float32), np.zeros(2, int32)
        most = max(down * across // 12, 64)
        self.candidates = np.zeros((most, features.CANDIDATE_FIELDS), float32)
        self.features = np.zeros((most, features.FEATURES), float32)
        self.scores = np.zeros(most, float32)
        self.drones = np.zeros((_MAX_DRONES, localisation.DRONE_FIELDS), float32)

    def feature_steps(self) -> List[KernelLaunch]:
        small, levels, slots, shifts = self.small, self.levels, self.slots, self.shifts
        down, across = self.salience[0].shape
        # Scratch, with a row for each team. The CPU only ever touches the first.
        sums = np.zeros((2 * down, 12 * across), int16)
        slopes, differences = (np.zeros((down, rows, 4 * across), int16) for rows in (3, 4))
        columns = np.zeros((down, 2, across + 2 * proposals.REACH), int32)

        def halving(first: int, count: int, last_level: int) -> List[KernelLaunch]:
            return [
                KernelLaunch(cells.halve, (fine, int32(first), int32(count), coarse), coarse.shape[1], 128)
                for fine, coarse in zip(levels, levels[1:last_level])
            ]

        def aligning(planes: np.ndarray, plane: int, past: np.ndarray, coarsest: bool) -> List[KernelLaunch]:
            _, height, width = planes.shape
            gain, reach = (0, min(_COARSE_REACH, height // 4, width // 4)) if coarsest else (2, 1)
            return [
                KernelLaunch(motion.remember, (planes, int32(plane), slots, past), height, 256),
                KernelLaunch(
                    motion.align, (past, int32(width), slots, int32(gain), int32(reach), shifts), 2, 256
                ),
            ]

        steps = [
            KernelLaunch(cells.shrink, (self.image, sums, small), 2 * down, 256),
            KernelLaunch(cells.pool, (small, slopes, levels[0]), down, 256),
            *halving(EDGE, 1, _ALIGNED_LEVELS),
        ]
        for level in reversed(range(_ALIGNED_LEVELS)):
            past = np.zeros((SLOTS, self.salience[level].size), int16)
            steps += aligning(levels[level], EDGE, past, level == _ALIGNED_LEVELS - 1)
        steps += [
            *aligning(small, GREY, self.past, False),
            KernelLaunch(motion.compare, (self.past, slots, shifts, differences, levels[0]), down, 256),
            *halving(0, PLANES, LEVELS),
            KernelLaunch(proposals.begin, (levels[-1], self.overall, self.counts), 1, WARP),
        ]
        listed = (self.overall, slots, self.counts, self.candidates, self.features)
        for level in reversed(range(len(levels))):  # if the list fills up, the nearest drones are in it
            planes, salience = levels[level], self.salience[level]
            steps.append(
                KernelLaunch(
                    proposals.stand_out, (planes, self.overall, columns, salience), len(salience), 128
                )
            )
            steps.append(
                KernelLaunch(features.describe, (planes, int32(level), salience, *listed), len(salience), 128)
            )
        return steps

    def classifier_steps(self, trees: Sequence[np.ndarray]) -> List[KernelLaunch]:
        voting = (self.features, self.counts, *trees, float32(_HOPELESS), self.scores)
        outlining = (self.small, self.levels[0], self.candidates, self.scores, self.counts, self.drones)
        return [
            KernelLaunch(forest.vote, voting, 16, forest.BATCH),
            KernelLaunch(localisation.outline, outlining, 256, WARP),
        ]
