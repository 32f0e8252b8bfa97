"""The optical flow's buffers, and the order in which its kernels run over them."""

from typing import List

import numpy as np
from numpy import float32, int16, int32, uint8

from .. import egomotion, lucas_kanade, records, resampling
from ..lucas_kanade import BLOCK
from ..program import KernelLaunch
from ..records import CELL
from ..simt import WARP
from ..stereo import change
from ..stereo.plan import BufferSet
from . import clustering, moving_tiles, smoothing

MIN_BLOCKS = 2  # along each side of the search image
_HEADING_SIGMA = 0.5


class FlowPlan(BufferSet):
    """Dense flow, rotation and clusters. A run reads `expected`, and writes `field`, `motion` and `regions`.

    `image` is rectified [y, 3x + channel]. `hidden` is the mask, as [row, column] of blocks, and sets the
    search size.
    """

    def __init__(self, image: np.ndarray, optics: np.ndarray, hidden: np.ndarray) -> None:
        rows, columns = hidden.shape
        height, width, cells = BLOCK * rows, BLOCK * columns, 4 * hidden.size
        self.image, self.optics = image, optics
        self.scale = int32(min(optics[records.SCALE], len(image) // height))  # 1 if it is shrunk already
        self.frames = np.zeros(1, np.int64)
        self.expected = np.zeros(records.EXPECTED_FIELDS, float32)
        self.expect(self.expected + 1)
        self.expected[: records.SIGMA] = self.expected[records.PREDICTIONS :] = 0

        self.colour, self.before = (np.zeros((height, 4 * width), uint8) for _ in range(2))
        self.grey = np.zeros((2 * height, width), uint8)
        self.stacks = np.zeros((2, 2 * height, 4 * width), uint8)
        levels = [level for level in range(resampling.LEVELS) if min(height, width) >> level >= 12]
        self._hidden = [_coarsened(hidden, level) for level in levels]
        self._matches = [np.zeros((lucas_kanade.MATCH_FIELDS, each.size), float32) for each in self._hidden]
        self._flows = [np.zeros((2, *each.shape), float32) for each in self._hidden]
        self.hidden, self.matches, self.flow = self._hidden[0], self._matches[0], self._flows[0]
        self.background_flow, self.field = np.zeros_like(self.flow), np.zeros_like(self.flow)
        # Steps of the golden ratio spread the samples evenly, whatever the picture's shape.
        spread = np.arange(egomotion.ROTATION_SAMPLES)
        self.chosen = (
            spread * rows // egomotion.ROTATION_SAMPLES * columns + spread * 0.618034 % 1 * columns
        ).astype(int32)
        self.heading, self.motion = np.zeros(2, float32), np.zeros(records.MOTION_FIELDS, float32)
        self.change = np.zeros((2 * rows, columns, change.TILE_SIZE), uint8)
        self.motion_energy = np.zeros(cells, int16)
        self.count, self.movers = (
            np.zeros(1, int32),
            np.zeros((moving_tiles.MOVER_FIELDS, moving_tiles.MAX_MOVERS), int32),
        )
        self.regions = np.zeros((clustering.MAX_REGIONS, clustering.REGION_FIELDS), float32)

        # Scratch, and what the kernels shared with the stereo detector write for it alone.
        self.blues, self.greens, self.reds = resampling.scratch(height, image)
        self.gains = np.full(3, resampling.UNIT_GAIN, float32)
        self.edges = np.zeros((CELL, height // CELL * width), uint8)
        self.samples = np.zeros((lucas_kanade.MATCH_FIELDS, egomotion.ROTATION_SAMPLES), float32)
        self.links = np.zeros((moving_tiles.MAX_MOVERS, moving_tiles.MAX_MOVERS), uint8)
        self.labels, self.ranks = (np.zeros(moving_tiles.MAX_MOVERS, kind) for kind in (int32, np.int64))

    def expect(self, forecast: np.ndarray) -> np.ndarray:
        """Fills and returns `expected` from the tracker's forecast, with the heading for the translation."""
        self.expected[:] = forecast
        for axis in range(3):
            self.expected[records.TRANSLATION + axis] = 0
            self.expected[records.SIGMA + 3 + axis] = _HEADING_SIGMA
        return self.expected

    def steps(self) -> List[KernelLaunch]:
        """Every step but `last_step`, so that a subclass can add its own before that."""
        height, step = len(self.colour), self.step
        steps = [
            step(resampling.downscale, height, 256),
            step(resampling.build_pyramid, height // resampling.BAND, 256),
            step(lucas_kanade.stack_rows, 2 * height, 256),
        ]
        coarser = np.zeros((2, 1, 1), float32)
        for level, hidden in reversed(list(enumerate(self._hidden))):
            matches, flow = self._matches[level], self._flows[level]
            scratch = np.zeros((len(hidden), smoothing.EQUATION_FIELDS, hidden.shape[1] + 2), float32)
            pictures = self.stacks, self.frames, int32(level), coarser
            steps += [
                KernelLaunch(
                    lucas_kanade.track_blocks,
                    (*pictures, self.expected, self.optics, hidden, matches),
                    hidden.size,
                ),
                KernelLaunch(smoothing.smooth_flow, (matches, coarser, scratch, flow), len(hidden), 2 * WARP),
            ]
            coarser = flow
        return [
            *steps,
            step(egomotion.solve_rotation, 1, WARP),
            step(smoothing.find_background_flow, len(self.hidden), 2 * WARP),
            step(moving_tiles.find_motion_energy, self.motion_energy.size // 2, WARP),
            step(moving_tiles.list_movers, 1, 16 * WARP),
            step(moving_tiles.match_movers, moving_tiles.MAX_MOVERS, WARP),
            step(clustering.cluster_flows, 1, moving_tiles.MAX_MOVERS),
            step(clustering.compose_flow_field, len(self.hidden), 2 * WARP),
        ]

    def last_step(self) -> KernelLaunch:
        """Keeps this frame for the next."""
        return self.step(moving_tiles.keep_frame, len(self.colour), 256)


def _coarsened(hidden: np.ndarray, level: int) -> np.ndarray:
    """The mask at a pyramid level. A coarse block is hidden if most of it is."""
    side = 1 << level
    padded = np.pad(hidden, [(0, -count % side) for count in hidden.shape], "edge")
    return (padded.reshape(len(padded) // side, side, -1, side).mean(axis=(1, 3)) > 0.5).astype(uint8)
