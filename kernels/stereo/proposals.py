"""Region proposals: the cells that stand out by motion or by depth, in a ranked list for each cue."""

import numpy as np
from numpy import float32 as f32

from ..nms import is_local_maximum
from ..records import BASELINE, FOCAL
from ..simt import at, atomic_add, block_max, block_stride, block_sum, grid_stride, helper, kernel, put

MOTION, RESIDUAL, DEPTH = range(3)  # the cues: a change, a small thing in front, a larger thing in front
CUES = 3
_MIN_ENERGY = 24
_CELL_BITS = 24


@helper
def ring_cell(x: int, y: int, reach_x: int, reach_y: int, spoke: int, across: int, down: int) -> int:
    """One of the eight cells around (x, y), kept inside the map."""
    place = spoke + (spoke >= 4)  # in a 3 x 3 block, skipping its centre
    step_x, step_y = place % 3 - 1, place // 3 - 1
    row = min(max(y + step_y * reach_y, 0), down - 1)
    return row * across + min(max(x + step_x * reach_x, 0), across - 1)


@helper
def centre_surround_score(scores: np.ndarray, x: int, y: int, across: int) -> int:
    """A cell's score over its surround's, so that a compact thing beats a line or a busy area."""
    around = 0
    for spoke in range(8):
        around += at(scores, ring_cell(x, y, 3, 3, spoke, across, scores.size // across))
    return 256 * at(scores, y * across + x) // (64 + around // 2)


@helper
def _stands_in_front(inverse_depth: np.ndarray, x: int, y: int, across: int, step: f32) -> bool:
    """Whether a cell is nearer than all but one of a ring of cells around it."""
    limit = inverse_depth[y * across + x] * f32(0.85) - step
    for reach in (4, 9):
        level_with_it = 0
        for spoke in range(8):
            level_with_it += (
                inverse_depth[ring_cell(x, y, reach, reach, spoke, across, inverse_depth.size // across)]
                > limit
            )
        if level_with_it <= 1:
            return limit > f32(0)
    return False


@helper
def append_proposal(cue: int, score: int, cell: int, counts: np.ndarray, proposals: np.ndarray) -> None:
    """Adds a cell to a cue's list, with its score in the high bits so that entries sort by score."""
    put(proposals[cue], atomic_add(counts, cue, 1), int(score) << _CELL_BITS | int(cell))


@kernel
def list_proposals(
    motion_energy: np.ndarray,
    stereo_residual: np.ndarray,
    inverse_depth: np.ndarray,
    confidence: np.ndarray,
    nearest_slot: np.ndarray,
    across: int,
    optics: np.ndarray,
    flags: np.ndarray,
    counts: np.ndarray,
    proposals: np.ndarray,
) -> None:
    """Appends each cue's local maxima to `proposals`, in any order. `counts` must start at zero."""
    step = f32(0.7) / (optics[FOCAL] * optics[BASELINE])
    for row in grid_stride(motion_energy.size // across - 2):
        y = row + 1
        first = y * across + 1
        for i in block_stride(across - 2):
            cell = first + i
            moving = (at(motion_energy, cell) >= _MIN_ENERGY) & is_local_maximum(motion_energy, cell, across)
            has_residual = (at(stereo_residual, cell) >= _MIN_ENERGY) & is_local_maximum(
                stereo_residual, cell, across
            )
            found = (
                moving << MOTION
                | has_residual << RESIDUAL
                | is_local_maximum(confidence, cell, across) << DEPTH
            )
            put(flags, cell, found if at(nearest_slot, cell) > 1 else 0)
        for i in block_stride(across - 2):
            x, cell = i + 1, first + i
            found = at(flags, cell)
            if not found:
                continue
            if found & 1 << MOTION:
                append_proposal(
                    MOTION, centre_surround_score(motion_energy, x, y, across), cell, counts, proposals
                )
            if found & 1 << RESIDUAL:
                append_proposal(
                    RESIDUAL, centre_surround_score(stereo_residual, x, y, across), cell, counts, proposals
                )
            if found & 1 << DEPTH and _stands_in_front(inverse_depth, x, y, across, step):
                append_proposal(DEPTH, at(confidence, cell), cell, counts, proposals)


@helper
def ranked_proposal(proposals: np.ndarray, count: int, rank: int, min_score: int) -> int:
    """The cell that is `rank` places from the best, or -1 if that one scores under `min_score`."""
    good = 0
    for i in block_stride(count):
        good += int(proposals[i] >> _CELL_BITS >= min_score)
    if rank >= block_sum(good):
        return -1
    ceiling = 1 << 62
    for _ in range(rank + 1):
        best = 0
        for i in block_stride(count):
            best = max(best, proposals[i] if proposals[i] < ceiling else 0)
        ceiling = block_max(best)
    return ceiling & (1 << _CELL_BITS) - 1
