"""Lists the peaks of saliency as proposals, each with the feature vector that the forest classifies.

Nearly all features are ratios, to the surround or to the image's range, so that haze changes them little.
"""

import numpy as np
from numpy import float32

from ..simt import at, atomic_add, block_stride, grid_stride, helper, kernel
from .cells import BLUE_YELLOW, BRIGHTEST, CELL_PX, CHANGE, DARKEST, EDGE, EDGE_X, GREY, PLANES, RED_GREEN
from .motion import OLD, RECENT
from .proposals import DARK, MEAN_CHANGE, MEAN_EDGE, PROPOSALS, SPAN, WINDOW_RADIUS, noise_floor

# A proposal's position and cell size in pixels, and the thresholds for `localise`; -1 disables a threshold.
X, Y, CELL, MIN_EDGE, MIN_CHANGE = range(5)
PROPOSAL_FIELDS = 5
_CONTEXT, _ORIGIN, FEATURES = 50, 64, 67
MIN_SALIENCY = 1.5


@helper
def _cell(plane: np.ndarray, y: int, x: int) -> int:
    return at(plane[np.uintp(min(max(y, 0), plane.shape[0] - 1))], min(max(x, 0), plane.shape[1] - 1))


@helper
def _window_statistics(plane: np.ndarray, rows: tuple, columns: tuple) -> tuple:
    """The mean and maximum of the 3 x 3 core; the mean, maximum and minimum of the window's rim."""
    core = rim = 0
    peak = high = -32768
    low = 32767
    top, bottom = plane[rows[0]], plane[rows[4]]
    for i in range(1, 4):
        row = plane[rows[i]]
        for j in range(1, 4):
            core, peak = core + at(row, columns[j]), max(peak, at(row, columns[j]))
    for i in range(5):
        row = plane[rows[i]]
        a, b, c, d = at(top, columns[i]), at(bottom, columns[i]), at(row, columns[0]), at(row, columns[4])
        rim, high, low = rim + a + b + c + d, max(high, a, b, c, d), min(low, a, b, c, d)
    return (
        float32(core) * float32(1 / 9),
        float32(peak),
        float32(rim) * float32(0.05),
        float32(high),
        float32(low),
    )


@helper
def _taps(centre: int, size: int) -> tuple:
    return (
        np.uintp(max(centre - WINDOW_RADIUS, 0)),
        np.uintp(max(centre - 1, 0)),
        np.uintp(centre),
        np.uintp(min(centre + 1, size - 1)),
        np.uintp(min(centre + WINDOW_RADIUS, size - 1)),
    )


@helper
def _describe_window(
    cells: np.ndarray, y: int, x: int, statistics: np.ndarray, out: np.ndarray, proposal: np.ndarray
) -> float32:
    """Fills the features before _CONTEXT, and the proposal's thresholds. Returns the core's edge strength."""
    rows, columns = _taps(y, cells.shape[1]), _taps(x, cells.shape[2])
    span, floor = statistics[SPAN], noise_floor(statistics[SPAN])
    grey = darkest = contrast = across = across_rim = edge = isolation = darker = float32(0)
    for plane in range(PLANES):
        core, peak, rim, high, low = _window_statistics(cells[plane], rows, columns)
        if plane == GREY:  # 0 to 3: the background's level and evenness
            grey = rim
            out[0] = rim
            out[1] = (rim - statistics[DARK]) / span
            out[2] = (core - rim) / span
            out[3] = high - low
        elif plane in (BLUE_YELLOW, RED_GREEN):  # 4 to 7: its colour, and the core's difference
            out[2 + 2 * plane], out[3 + 2 * plane] = rim / span, (core - rim) / span
        elif plane == EDGE_X:
            across, across_rim = core, rim
        elif plane == DARKEST:
            darkest, darker = -peak, peak - high
        elif plane == BRIGHTEST:  # 8 to 14: how far the core's extremes pass the background's
            contrast = peak - darkest + floor
            out[3] /= contrast
            out[8], out[9], out[10] = (grey - darkest) / span, (peak - grey) / span, (peak - grey) / contrast
            out[11], out[12], out[13] = darker / contrast, (peak - high) / contrast, contrast / span
            out[14] = max(darker, peak - high) / contrast
        else:  # 20 to 49: six for each plane of texture or motion
            if plane == EDGE:  # 15 to 18: the edges' direction, sharpness and rarity
                edge, isolation = core + floor, core / (high + floor)
                out[15], out[16], out[17] = across / edge, across_rim / (rim + floor), peak / contrast
                out[18] = edge / (statistics[MEAN_EDGE] + floor)
                proposal[MIN_EDGE], proposal[MIN_CHANGE] = min(float32(2) * rim, core) + floor, float32(-1)
            elif plane == CHANGE:
                out[19] = core / (statistics[MEAN_CHANGE] + floor)
                if isolation < float32(2) and core > (high + floor) * isolation:
                    proposal[MIN_EDGE], proposal[MIN_CHANGE] = floor + floor, max(rim, float32(0.5) * core)
            n = 20 + 6 * (plane - EDGE)
            out[n], out[n + 1], out[n + 2] = core / span, core / (rim + floor), peak / (high + floor)
            out[n + 3], out[n + 4], out[n + 5] = core / edge, rim / span, peak / (core + floor)
    return edge


@helper
def _describe_context(edges: np.ndarray, y: int, x: int, edge: float32, out: np.ndarray) -> None:
    """Fills the texture on four sides at three distances: a treetop, lamp or wire is attached to something.

    Near and far it is the mean of five cells in a line, and between those their maximum.
    """
    for ring in range(3):
        gap, step, n = 2 + 2 * ring, 1 + (ring >> 1), _CONTEXT + 4 * ring
        for side in range(4):  # above, below, left, right
            away, total, maximum = gap * (2 * (side & 1) - 1), 0, 0
            for along in range(-2 * step, 3 * step, step):
                cell = _cell(edges, y + (away if side < 2 else along), x + (along if side < 2 else away))
                total, maximum = total + cell, max(maximum, cell)
            out[n + side] = float32(5 * maximum if ring == 1 else total) * float32(0.2) / edge
        out[n + 2], out[n + 3] = min(out[n + 2], out[n + 3]), max(out[n + 2], out[n + 3])
    out[_CONTEXT + 12] = max(out[_CONTEXT], out[_CONTEXT + 1], out[_CONTEXT + 3])
    out[_CONTEXT + 13] = out[_CONTEXT + 5] - max(out[_CONTEXT + 4], out[_CONTEXT + 7])  # a post


@kernel
def describe(
    cells: np.ndarray,
    level: int,
    saliency: np.ndarray,
    statistics: np.ndarray,
    slots: np.ndarray,
    counts: np.ndarray,
    proposals: np.ndarray,
    features: np.ndarray,
) -> None:
    """Appends each 3x3 local maximum of saliency (non-maximum suppression) and its features to the lists."""
    height, width = saliency.shape
    side_px = float32(CELL_PX << level)
    history_count = float32(slots[RECENT] >= 0) + float32(slots[RECENT] != slots[OLD])
    for y in grid_stride(height):
        above, row, below = saliency[max(y - 1, 0)], saliency[y], saliency[min(y + 1, height - 1)]
        for x in block_stride(width):
            value = row[np.uintp(x)]
            if value < float32(MIN_SALIENCY):
                continue
            highest = value
            for near in range(max(x - 1, 0), min(x + 2, width)):
                highest = max(highest, above[near], row[near], below[near])
            if value < highest:
                continue
            number = atomic_add(counts, PROPOSALS, 1)
            if number < len(proposals):
                proposal, out = proposals[number], features[number]
                proposal[X] = (float32(x) + float32(0.5)) * side_px
                proposal[Y] = (float32(y) + float32(0.5)) * side_px
                proposal[CELL] = side_px
                edge = _describe_window(cells, y, x, statistics, out, proposal)
                _describe_context(cells[EDGE], y, x, edge, out)
                out[_ORIGIN], out[_ORIGIN + 1], out[_ORIGIN + 2] = value, side_px, history_count
