"""Where to look closely: the cells that stand out by motion or by depth, in a ranked list for each cue."""

import numpy as np
from numpy import float32 as f32

from ..records import BASELINE, FOCAL
from ..simt import at, atomic_add, block_max, block_stride, block_sum, grid_stride, helper, kernel, put

MOVING, SPECK, BULK = range(3)  # the cues: a change, a small thing in front, a larger thing in front
CUES = 3
_MIN_STIR = 24
_CELL_BITS = 24


@helper
def ring_cell(x: int, y: int, reach_x: int, reach_y: int, spoke: int, across: int, down: int) -> int:
    """One of the eight cells around (x, y), kept inside the map."""
    place = spoke + (spoke >= 4)  # in a 3 x 3 block, skipping its centre
    step_x, step_y = place % 3 - 1, place // 3 - 1
    row = min(max(y + step_y * reach_y, 0), down - 1)
    return row * across + min(max(x + step_x * reach_x, 0), across - 1)


@helper
def is_peak(scores: np.ndarray, cell: int, across: int) -> bool:
    """Of equal neighbours, the first one is the peak."""
    score = at(scores, cell)
    above, below = cell - across, cell + across
    earlier = max(
        max(at(scores, above - 1), at(scores, above)), max(at(scores, above + 1), at(scores, cell - 1))
    )
    later = max(
        max(at(scores, below - 1), at(scores, below)), max(at(scores, below + 1), at(scores, cell + 1))
    )
    return (score > earlier) & (score >= later)


@helper
def over_surround(scores: np.ndarray, x: int, y: int, across: int) -> int:
    """A compact thing beats a line or a busy area."""
    around = 0
    for spoke in range(8):
        around += at(scores, ring_cell(x, y, 3, 3, spoke, across, scores.size // across))
    return 256 * at(scores, y * across + x) // (64 + around // 2)


@helper
def _stands_in_front(inverse_depth: np.ndarray, x: int, y: int, across: int, step: f32) -> bool:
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
def offer(cue: int, score: int, cell: int, counts: np.ndarray, proposals: np.ndarray) -> None:
    put(proposals[cue], atomic_add(counts, cue, 1), int(score) << _CELL_BITS | int(cell))


@kernel
def list_seeds(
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
    """Appends to `proposals`, whose `counts` must start at zero. Their order does not matter."""
    step = f32(0.7) / (optics[FOCAL] * optics[BASELINE])
    for row in grid_stride(motion_energy.size // across - 2):
        y = row + 1
        first = y * across + 1
        for i in block_stride(across - 2):
            cell = first + i
            moving = (at(motion_energy, cell) >= _MIN_STIR) & is_peak(motion_energy, cell, across)
            specked = (at(stereo_residual, cell) >= _MIN_STIR) & is_peak(stereo_residual, cell, across)
            found = moving << MOVING | specked << SPECK | is_peak(confidence, cell, across) << BULK
            put(flags, cell, found if at(nearest_slot, cell) > 1 else 0)
        for i in block_stride(across - 2):
            x, cell = i + 1, first + i
            found = at(flags, cell)
            if not found:
                continue
            if found & 1 << MOVING:
                offer(MOVING, over_surround(motion_energy, x, y, across), cell, counts, proposals)
            if found & 1 << SPECK:
                offer(SPECK, over_surround(stereo_residual, x, y, across), cell, counts, proposals)
            if found & 1 << BULK and _stands_in_front(inverse_depth, x, y, across, step):
                offer(BULK, at(confidence, cell), cell, counts, proposals)


@helper
def ranked_seed(proposals: np.ndarray, count: int, rank: int, least_score: int) -> int:
    """The cell of the seed that is `rank` places from the best, or -1 if there is none so good."""
    good = 0
    for i in block_stride(count):
        good += int(proposals[i] >> _CELL_BITS >= least_score)
    if rank >= block_sum(good):
        return -1
    ceiling = 1 << 62
    for _ in range(rank + 1):
        best = 0
        for i in block_stride(count):
            best = max(best, proposals[i] if proposals[i] < ceiling else 0)
        ceiling = block_max(best)
    return ceiling & (1 << _CELL_BITS) - 1
