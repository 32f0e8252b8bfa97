"""jink's own detector: search a shrunken pair for what stands out, then measure it at full size."""

from typing import Optional

import cv2
import numpy as np

from ...kernels import (
    balance, change,
    depth,
    disparity,
    egomotion,
    window,
    patches,
    records,
    retina,
    seeds,
    sightings,
)
from ...kernels.program import Backend, Program, Step
from ...kernels.records import CELL
from ..camera.frame import Frame
from ..camera.rig import Rig
from .evidence import Evidence
from .eyes import Eyes

SEARCH_FOCAL_PX = 210  # at this resolution a 6 cm ball is still a few pixels wide at 8 m
NEAREST_BASELINES = 8  # the depth map reaches this near


def search_scale(rig: Rig) -> int:
    """Full-size pixels to a search pixel. A narrow view keeps at least 300 search pixels across."""
    return int(np.clip(round(rig.focal_px / SEARCH_FOCAL_PX + 0.1), 1, np.clip(rig.width // 300, 1, 16)))


def nearest_slots(
    rig: Rig, mask: Optional[np.ndarray], scale: int, down: int, across: int, slots: int
) -> np.ndarray:
    """For each cell, the last cost slot at which both eyes see it. Zero for a hidden cell."""
    side = CELL * scale
    hidden = np.zeros((2, down, across), np.uint8)
    if mask is not None:
        hidden[:] = (
            mask[:, : down * side, : across * side].reshape(2, down, side, across, side).any(axis=(2, 4))
        )
    left, right = (cv2.dilate(eye, np.ones((3, 3), np.uint8)) > 0 for eye in hidden)
    columns = np.arange(across)
    last_hidden = np.maximum.accumulate(np.where(right, columns, 0), axis=1)
    nearest = np.minimum((columns - last_hidden) * CELL + 1, slots - 2)
    return np.where(left | right, 0, nearest).astype(np.int16).ravel()


class StereoDetector:
    def __init__(self, rig: Rig, mask: Optional[np.ndarray], backend: Backend) -> None:
        self._eyes = eyes = Eyes(rig)
        scale = search_scale(rig)
        height, width = (side // scale // retina.BAND * retina.BAND for side in (rig.height, rig.width))
        down, across = height // CELL, width // CELL
        cells = down * across
        slots = int(np.clip(rig.focal_px / scale / NEAREST_BASELINES, 16, min(width // 2, 96))) + 2
        centre = [(each + 0.5) / scale - 0.5 for each in (rig.centre_x_px, rig.centre_y_px)]
        optics = np.array([rig.focal_px / scale, *centre, rig.baseline_m, scale], np.float32)
        nearest = nearest_slots(rig, mask, scale, down, across, slots)

        def new(dtype: type, *shape: int) -> np.ndarray:
            return np.zeros(shape, dtype)

        left, right, before = (new(np.uint8, height, 4 * width) for _ in range(3))
        changed = new(np.uint8, down, across // 2, change.TILE_SIZE)
        grey, right_grey, grey_before = (new(np.uint8, 2 * height, width) for _ in range(3))
        edges = [np.full((CELL, down * width + 2 * slots), retina.STEEPEST, np.uint8) for _ in range(2)]
        unit_gains, gains = (np.full(3, retina.UNIT_GAIN, np.float32) for _ in range(2))
        costs = new(np.int16, slots, cells + 2 * (across + 1))
        clarity, speck, stir = (new(np.int16, cells) for _ in range(3))
        nearness = new(np.float32, cells)
        followed = new(np.float32, patches.PATCH_FIELDS, patches.PATCHES)
        seed_counts, seed_lists = new(np.int32, seeds.CUES), new(np.int64, seeds.CUES, cells)
        expected, motion = new(np.float32, records.EXPECTED_FIELDS), new(np.float32, records.MOTION_FIELDS)
        expected[records.SIGMA : records.HINTS] = 1
        objects, chunks = sightings.MOST_SIGHTINGS, -(-cells // depth.CHUNK)
        sighted = new(np.float32, objects, records.SIGHTING_FIELDS)
        row_scratch = (new(np.uint8, height, 3 * rig.width), new(np.uint16, height, 3 * rig.width))
        i32, frames = np.int32, new(np.int64, 1)

        steps = [
            *eyes.steps,
            Step(
                retina.shrink,
                (eyes.left, i32(scale), unit_gains, *row_scratch, left, grey, edges[0]),
                height,
                512,
            ),
            Step(
                retina.shrink,
                (eyes.right, i32(scale), gains, *row_scratch, right, right_grey, edges[1]),
                height,
                512,
            ),
            Step(retina.build_pyramid, (grey,), height // retina.BAND, 256),
            Step(
                depth.match_cells,
                (*edges, i32(cells), new(np.uint8, chunks * slots, CELL * depth.CHUNK), costs),
                chunks * slots,
                512,
            ),
            Step(
                depth.choose_depths,
                (
                    costs,
                    i32(across),
                    nearest,
                    optics,
                    new(np.int16, -(-cells // depth.GPU_CHUNK), depth.STATE_SIZE),
                    nearness,
                    clarity),
                -(-cells // depth.GPU_CHUNK),
                depth.GPU_CHUNK,
            ),
            Step(
                patches.follow_patches,
                (
                    *(grey, grey_before, nearness, clarity, expected, optics),
                    *(new(np.int32, patches.PATCHES, patches.TEMPLATE_SIZE) for _ in range(2)),
                    followed,
                ),
                patches.PATCHES,
            ),
            Step(egomotion.solve_motion, (followed, expected, optics, motion), 1),
            Step(balance.balance_eyes, (left, right, nearness, optics, gains), 3),
            Step(change.find_specks, (left, right, nearness, optics, frames, changed, speck), cells // 2),
            Step(change.find_change, (left, before, nearness, motion, optics, changed, stir), cells // 2),
            Step(
                seeds.list_seeds,
                (
                    stir,
                    speck,
                    nearness,
                    clarity,
                    nearest,
                    i32(across),
                    optics,
                    new(np.uint8, cells),
                    seed_counts,
                    seed_lists,
                ),
                down,
                128,
            ),
            Step(
                sightings.sight_objects,
                (
                    *(eyes.left, eyes.right, left, right, changed, nearness, nearest),
                    *(seed_counts, seed_lists, expected, motion, optics),
                    *(
                        new(np.int32, objects, window.SAMPLES + 1),
                        new(np.int32, objects, *disparity.SPANS_SHAPE),
                    ),
                    sighted,
                ),
                objects,
            ),
            Step(retina.remember, (left, grey, before, grey_before, seed_counts, frames), 2 * height, 256),
        ]
        self.dbg = dict(locals())
        self._run = backend(Program(steps, [*eyes.inputs, expected], [motion, sighted, nearness]))
        self._run(*eyes.inputs, expected)
        self._evidence = Evidence(motion, sighted, nearness.reshape(down, across))

    def look(self, frame: Frame, expected: np.ndarray) -> Evidence:
        self._run(*self._eyes.of(frame), expected)
        return self._evidence
