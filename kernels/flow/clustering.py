"""Optical Flow Clustering (Pedro and others, 2021): merges the movers' flows into regions, largest first.

The paper merges pairs in the order of a list until none is left. Here the regions are the connected
components of its rule, so that the order does not matter.
"""

import math

import numpy as np
from numpy import float32 as f32

from ..lucas_kanade import BLOCK
from ..records import SCALE
from ..simt import at, block_max, block_stride, grid_stride, helper, kernel, put, syncthreads
from .moving_tiles import BOTTOM, FLOW_X, FLOW_Y, LEFT, RIGHT, TILE, TOP, WEIGHT

MAX_REGIONS = 8
# A region, in full-size pixels: left, top, right, bottom, then these. No flows, no region.
REGION_FLOW, REGION_FLOWS = 4, 6
REGION_FIELDS = 7

NEAR_PX = 9  # the paper's threshold on alpha, in search pixels: it spans a tile
FAINT = 7  # times weaker than the strongest flow of its region
_RIM = f32(1)  # an object's faint edge changes too little to show
_UNLINKED = 1 << 30


@helper
def _ends(movers: np.ndarray, mover: int) -> tuple:
    """Where a flow ends, and where it starts."""
    i, half = np.uintp(mover), f32(0.5)
    x, y = half * f32(movers[LEFT, i] + movers[RIGHT, i]), half * f32(movers[TOP, i] + movers[BOTTOM, i])
    return x, y, x - f32(movers[FLOW_X, i]), y - f32(movers[FLOW_Y, i])


@helper
def _square(x: f32, y: f32) -> f32:
    return x * x + y * y


@helper
def _are_linked(a: tuple, b: tuple) -> bool:
    """Equations 8 to 10: whether two of the flows' ends are near, or one's circle holds the other's."""
    alpha = min(
        min(_square(a[0] - b[0], a[1] - b[1]), _square(a[0] - b[2], a[1] - b[3])),
        min(_square(a[2] - b[0], a[3] - b[1]), _square(a[2] - b[2], a[3] - b[3])),
    )
    wider = math.sqrt(_square(a[0] - a[2], a[1] - a[3])) - math.sqrt(_square(b[0] - b[2], b[1] - b[3]))
    apart = _square(a[0] + a[2] - b[0] - b[2], a[1] + a[3] - b[1] - b[3])  # doubled, as the diameters are
    return (alpha <= f32(NEAR_PX**2)) | (apart + f32(0.01) < wider * wider)


@helper
def _label_components(movers: np.ndarray, count: int, links: np.ndarray, labels: np.ndarray) -> None:
    """Labels connected components by propagation. A flow's label is the lowest tile of its region."""
    for mover in block_stride(count):
        mine, row, moves = _ends(movers, mover), links[mover], movers[WEIGHT, mover] > 0
        labels[mover] = movers[TILE, mover] if moves else _UNLINKED
        for other in range(count):
            put(row, other, _are_linked(mine, _ends(movers, other)) & moves)
    changed = 1
    while changed:
        syncthreads()
        changed = 0
        for mover in block_stride(count):
            lowest, row = at(labels, mover), links[mover]
            for other in range(count):
                lowest = min(lowest, np.int32(at(labels, other) | (1 - at(row, other)) << 30))
            changed |= lowest < labels[mover]
            labels[mover] = lowest
        changed = block_max(changed)
    syncthreads()


@helper
def _region(movers: np.ndarray, count: int, labels: np.ndarray, label: int) -> tuple:
    """A region's box, flow count and weight. The box omits faint flows, which run into the background."""
    left, top, right, bottom, flows, weight, peak = _UNLINKED, _UNLINKED, 0, 0, 0, 0, 0
    for mover in range(count):
        if labels[mover] == label:
            flows, weight = flows + 1, weight + int(movers[WEIGHT, mover])
            peak = max(peak, int(movers[WEIGHT, mover]))
    for mover in range(count):
        if labels[mover] == label and FAINT * movers[WEIGHT, mover] >= peak:
            left, top = min(left, movers[LEFT, mover]), min(top, movers[TOP, mover])
            right, bottom = max(right, movers[RIGHT, mover]), max(bottom, movers[BOTTOM, mover])
    return f32(left), f32(top), f32(right), f32(bottom), flows, weight


@helper
def _robust_mean_flow(movers: np.ndarray, count: int, labels: np.ndarray, label: int) -> tuple:
    """A region's mean flow, reweighted against outliers: what a ball uncovers matches anywhere."""
    x = y = strictness = f32(0)
    for _ in range(4):
        mass = sum_x = sum_y = f32(0)
        for mover in range(count):
            if labels[mover] == label:
                flow_x, flow_y = f32(movers[FLOW_X, mover]), f32(movers[FLOW_Y, mover])
                apart = f32(1) + strictness * _square(flow_x - x, flow_y - y)
                weight = f32(movers[WEIGHT, mover]) / (apart * apart)
                mass, sum_x, sum_y = mass + weight, sum_x + weight * flow_x, sum_y + weight * flow_y
        x, y, strictness = sum_x / mass, sum_y / mass, f32(1 / 12)
    return x, y


@kernel
def cluster_flows(
    movers: np.ndarray,
    count: np.ndarray,
    grey: np.ndarray,
    optics: np.ndarray,
    links: np.ndarray,
    labels: np.ndarray,
    ranks: np.ndarray,
    regions: np.ndarray,
) -> None:
    """Writes the MAX_REGIONS heaviest regions. Runs in one thread block; `grey` gives the image's size."""
    listed, scale, zero = count[0], optics[SCALE], f32(0)
    _label_components(movers, listed, links, labels)
    for place in block_stride(MAX_REGIONS):
        for part in range(REGION_FIELDS):
            regions[place, part] = zero
    for mover in block_stride(listed):
        ranks[mover] = 0
        if labels[mover] == movers[TILE, mover]:
            # The paper ranks by area. Weight is the area that moved, which a sparse chain of flows lacks.
            ranks[mover] = _region(movers, listed, labels, labels[mover])[5] << 24 | int(labels[mover])
    syncthreads()
    for mover in block_stride(listed):
        place = 0
        for other in range(listed):
            place += ranks[other] > ranks[mover]
        if ranks[mover] and place < MAX_REGIONS:
            left, top, right, bottom, flows, _ = _region(movers, listed, labels, labels[mover])
            flow_x, flow_y = _robust_mean_flow(movers, listed, labels, labels[mover])
            # What changed takes in where the object was, so the box's trailing sides are drawn in.
            limit_x, limit_y = f32(0.3) * (right - left), f32(0.3) * (bottom - top)
            left, top = max(left - _RIM, zero), max(top - _RIM, zero)
            right, bottom = min(right + _RIM, f32(grey.shape[1])), min(bottom + _RIM, f32(grey.shape[0] // 2))
            trail_x, trail_y = min(max(flow_x, -limit_x), limit_x), min(max(flow_y, -limit_y), limit_y)
            region = regions[place]
            region[0], region[1] = (left + max(trail_x, zero)) * scale, (top + max(trail_y, zero)) * scale
            region[2], region[3] = (right + min(trail_x, zero)) * scale, (bottom + min(trail_y, zero)) * scale
            region[REGION_FLOW], region[REGION_FLOW + 1] = flow_x * scale, flow_y * scale
            region[REGION_FLOWS] = f32(flows)


@kernel
def compose_flow_field(
    flow: np.ndarray, background_flow: np.ndarray, regions: np.ndarray, optics: np.ndarray, field: np.ndarray
) -> None:
    """Writes `field`, the flow in full-size pixels. A region lends its flow to blocks that missed it."""
    scale, half = optics[SCALE], f32(BLOCK / 2)
    for row in grid_stride(flow.shape[1]):
        for column in block_stride(flow.shape[2]):
            x, y, reach = (
                (f32(BLOCK * column) + half) * scale,
                (f32(BLOCK * row) + half) * scale,
                half * scale,
            )
            still_x, still_y = (
                background_flow[0, row, column] * scale,
                background_flow[1, row, column] * scale,
            )
            own_x, own_y = flow[0, row, column] * scale - still_x, flow[1, row, column] * scale - still_y
            for place in range(MAX_REGIONS):
                region = regions[place]
                touched = (
                    region[0] - reach < x < region[2] + reach and region[1] - reach < y < region[3] + reach
                )
                if touched and region[REGION_FLOWS] > f32(1):
                    shared_x, shared_y = region[REGION_FLOW], region[REGION_FLOW + 1]
                    if own_x * shared_x + own_y * shared_y < f32(0.8) * _square(shared_x, shared_y):
                        own_x, own_y = shared_x, shared_y
                    break
            field[0, row, column], field[1, row, column] = still_x + own_x, still_y + own_y
