"""The stereo detector's buffers, and the order in which its kernels run over them."""

import inspect
from typing import Any, List, Sequence

import numpy as np
from numpy import float32, int16, int32, uint8

from .. import egomotion, lucas_kanade, records, resampling
from ..program import KernelLaunch
from ..records import CELL
from ..rectify import RECTIFIED, RawEye
from ..simt import WARP
from . import change, depth, detection, disparity, proposals


class BufferSet:
    """A base for plans whose attributes are named after their kernels' parameters."""

    def step(self, kernel: Any, blocks: int, threads: int, **renamed: str) -> KernelLaunch:
        """A launch of `kernel` on the attributes that its parameters name, or that `renamed` maps them to."""
        names = inspect.signature(kernel.py_func).parameters
        return KernelLaunch(
            kernel, tuple(getattr(self, renamed.get(name, name)) for name in names), blocks, threads
        )


class StereoPlan(BufferSet):
    """The stereo detector. A run reads `expected`, and writes `motion`, `inverse_depth` and `detections`.

    The images are rectified [y, 3x + channel]: of full size or, with `raw_eyes`, downscaled already.
    `nearest_slot` is [row, column] of cells, and gives the search image its size.
    """

    def __init__(
        self,
        left_image: np.ndarray,
        right_image: np.ndarray,
        optics: np.ndarray,
        nearest_slot: np.ndarray,
        slots: int,
        raw_eyes: Sequence[RawEye] = (),
    ) -> None:
        down, across = nearest_slot.shape
        height, width, cells = CELL * down, CELL * across, down * across
        self.left_image, self.right_image, self.optics = left_image, right_image, optics
        (self.raw_left, self.left_taps), (self.raw_right, self.right_taps) = raw_eyes or (RECTIFIED,) * 2
        full = [np.zeros_like(eye.captured) for eye in raw_eyes]  # filled only where a disparity is measured
        self.full_left, self.full_right = full or (left_image, right_image)
        self.nearest_slot = nearest_slot.ravel().astype(int16)
        self.scale = int32(1 if raw_eyes else optics[records.SCALE])
        self.across, self.cells = int32(across), int32(cells)
        self.frames = np.zeros(1, np.int64)

        self.left, self.right, self.before = (np.zeros((height, 4 * width), uint8) for _ in range(3))
        self.grey, self.right_grey, self.grey_before = (
            np.zeros((2 * height, width), uint8) for _ in range(3)
        )
        self.left_edges = np.full((CELL, down * width + 2 * slots), resampling.MAX_GRADIENT, uint8)
        self.right_edges = self.left_edges.copy()
        self.left_gains, self.gains = (np.full(3, resampling.UNIT_GAIN, float32) for _ in range(2))
        self.costs = np.zeros((slots, cells + 2 * (across + 1)), int16)
        self.inverse_depth = np.zeros(cells, float32)
        self.confidence, self.stereo_residual, self.motion_energy = (np.zeros(cells, int16) for _ in range(3))
        self.patches = np.zeros((lucas_kanade.MATCH_FIELDS, lucas_kanade.PATCHES), float32)
        self.change = np.zeros((down, across // 2, change.TILE_SIZE), uint8)
        self.counts = np.zeros(proposals.CUES, int32)
        self.proposals = np.zeros((proposals.CUES, cells), np.int64)
        self.expected = np.zeros(records.EXPECTED_FIELDS, float32)
        self.expected[records.SIGMA : records.PREDICTIONS] = 1
        self.motion = np.zeros(records.MOTION_FIELDS, float32)
        self.roi_specs = detection.ROI_SPECS
        self.detections = np.zeros((len(self.roi_specs), records.DETECTION_FIELDS), float32)

        # Scratch, with a row for each thread block. The CPU only ever touches the first.
        self.blues, self.greens, self.reds = resampling.scratch(height, left_image)
        self.columns = np.zeros((-(-cells // depth.CHUNK) * slots, CELL * depth.CHUNK), uint8)
        self.states = np.zeros((-(-cells // depth.GPU_CHUNK), depth.STATE_SIZE), int16)
        self.templates, self.warped = (
            np.zeros((lucas_kanade.PATCHES, lucas_kanade.TEMPLATE_SIZE), int32) for _ in range(2)
        )
        self.flags = np.zeros(cells, uint8)
        self.samples = np.zeros((len(self.detections), disparity.SCRATCH_SIZE), int32)
        self.spans = np.zeros((len(self.detections), *disparity.SPANS_SHAPE), int32)

    def steps(self) -> List[KernelLaunch]:
        height, tiles, step = len(self.left), int(self.cells) // 2, self.step
        left = {"image": "left_image", "colour": "left", "edges": "left_edges", "gains": "left_gains"}
        right = {"image": "right_image", "colour": "right", "edges": "right_edges", "grey": "right_grey"}
        return [
            step(resampling.downscale, height, 256, **left),
            step(resampling.downscale, height, 256, **right),
            step(resampling.build_pyramid, height // resampling.BAND, 256),
            step(depth.build_cost_volume, len(self.columns), 512),
            step(depth.select_disparities, len(self.states), depth.GPU_CHUNK),
            step(lucas_kanade.track_patches, lucas_kanade.PATCHES, WARP),
            step(egomotion.solve_motion, 1, WARP),
            step(depth.match_gains, 3, 6 * WARP),
            step(change.find_stereo_residual, tiles, WARP),
            step(change.find_change, tiles, WARP),
            step(proposals.list_proposals, height // CELL, 4 * WARP),
            step(detection.detect_objects, len(self.detections), 4 * WARP),
            step(change.keep_frame, 2 * height, 256),
        ]
