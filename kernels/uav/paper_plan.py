"""The published spotter's buffers, and the order in which its kernels run over them."""

from typing import List, Sequence

import numpy as np
from numpy import float32, int16, int32

from ..program import KernelLaunch
from . import forest, paper
from .paper import CELL_PX, CHANNELS, CONTRAST

LEVELS = 7
FEATURES = 16
_HOPELESS = 0.1


def sensitivity(cycles_per_px: np.ndarray) -> np.ndarray:
    """The eagle's contrast sensitivity, at 60 pixels to a degree, scaled to a peak of one."""
    cycles_per_degree = 60 * cycles_per_px
    return (np.exp(-0.25 * cycles_per_degree) - np.exp(-0.32 * cycles_per_degree)) / 0.09058


def band_weights() -> np.ndarray:
    """In 1024ths: the mix of the levels, each enlarged to full size, that is nearest to `sensitivity`."""
    frequencies = np.geomspace(0.003, 0.5, 200)
    passes = [np.cos(np.pi * frequencies * 2**level) ** 8 for level in range(LEVELS - 1)]  # down and up again
    responses = np.cumprod([np.ones_like(frequencies), *passes], axis=0)
    bands = responses[:-1] - responses[1:]
    gains = np.rint(1024 * np.linalg.lstsq(bands.T, sensitivity(frequencies), rcond=None)[0])
    return np.diff(np.r_[0, gains, 0]).astype(int32)


class PaperPlan:
    """`image` is BGR [y, 3x + channel]. `describing` fills `features`, and `judging` then `scores`."""

    def __init__(self, image: np.ndarray) -> None:
        self.image = image
        self.shape = down, across = image.shape[0] // CELL_PX, image.shape[1] // 3 // CELL_PX
        self.levels = [
            np.zeros((CHANNELS, -(-CELL_PX * down >> level), -(-CELL_PX * across >> level)), int16)
            for level in range(LEVELS + 1)  # the last stays zero
        ]
        self.features = np.zeros((FEATURES, down * across), float32)
        self.scores = np.zeros(down * across, float32)

    def describing(self) -> List[KernelLaunch]:
        levels, (down, across) = self.levels, self.shape
        rows, spare = (np.zeros((down, 3, count * CELL_PX * across + 6), int16) for count in (1, 3))

        def pyramid(level: int, first: int, end: int) -> List[KernelLaunch]:
            return [
                KernelLaunch(
                    paper.blur_down, (fine, int32(first), int32(end), rows, spare, coarse), down, 256
                )
                for fine, coarse in zip(levels[level:], levels[level + 1 : LEVELS])
            ]

        steps = [
            KernelLaunch(paper.receive, (self.image, rows, spare, *levels[:2], self.features), down, 256)
        ]
        steps += pyramid(1, 0, CONTRAST)
        for level, weight in reversed(list(enumerate(band_weights()))):
            arguments = (levels[level + 1], weight, np.bool_(level == 0), rows, spare, levels[level])
            steps.append(KernelLaunch(paper.add_band, arguments, down, 256))
        steps += pyramid(0, CONTRAST, CHANNELS)
        for scale, centre in enumerate(levels[:4]):
            averaging = (centre, int32(0 if scale else CONTRAST), int32(scale), rows, self.features)
            steps.append(KernelLaunch(paper.average_cells, averaging, down, 128))
        for scale, surround in enumerate(levels[4:LEVELS]):
            wide = np.zeros((*surround.shape[:2], across), float32)
            steps.append(
                KernelLaunch(
                    paper.less_surround, (surround, int32(scale), wide, self.features), CHANNELS, 256
                )
            )
        return steps

    def judging(self, trees: Sequence[np.ndarray]) -> List[KernelLaunch]:
        places = np.zeros((self.shape[0], forest.BATCH), int32)
        voting = (self.features, *trees, float32(_HOPELESS), places, self.scores)
        return [KernelLaunch(forest.vote_on_maps, voting, len(places))]
