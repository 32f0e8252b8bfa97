"""Non-maximum suppression (NMS), on a grid of scores and among detections.

The mono detector and the tracker share `suppresses`. The UAV spotter's `non_maximum_suppression` is a
separate, greedy NMS that also merges boxes.
"""

import numpy as np
from numpy import float32 as f32

from .records import AREA, HALF_HEIGHT, HALF_WIDTH, X, Y
from .simt import at, block_stride, helper, kernel, syncthreads


@helper
def is_local_maximum(scores: np.ndarray, cell: int, across: int) -> bool:
    """Whether a cell has the highest score of its 3 x 3 neighbourhood. Of equal scores, the first wins."""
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
def suppresses(detections: np.ndarray, other_row: int, row: int) -> bool:
    """Whether the detection in `other_row` overlaps the one in `row` and outranks it.

    They overlap if their centres are closer than the larger half size on both axes. The larger area wins,
    and of equal areas the earlier row.
    """
    own, other = detections[row], detections[other_row]
    return (
        abs(own[X] - other[X]) < max(own[HALF_WIDTH], other[HALF_WIDTH])
        and abs(own[Y] - other[Y]) < max(own[HALF_HEIGHT], other[HALF_HEIGHT])
        and (other[AREA] > own[AREA] or (other[AREA] == own[AREA] and other_row < row))
    )


@kernel
def suppress_non_maxima(blobs: np.ndarray, suppressed: np.ndarray) -> None:
    """Zeroes each row of `blobs` that another suppresses. Runs in one thread block."""
    for row in block_stride(len(blobs)):
        lost = False
        for other_row in range(len(blobs)):
            lost = lost or suppresses(blobs, other_row, row)
        suppressed[row] = lost
    syncthreads()
    for row in block_stride(len(blobs)):
        if suppressed[row]:
            for i in range(blobs.shape[1]):
                blobs[row, i] = f32(0)
