"""Lists the peaks of salience as candidates, each with the features that the forest judges.

Nearly all are ratios, to the surround or to the picture's span, so that haze changes them little.
"""

import numpy as np
from numpy import float32

from ..simt import at, atomic_add, block_stride, grid_stride, helper, kernel
from .cells import ACROSS, BLUE_YELLOW, BRIGHTEST, CELL_PX, CHANGE, DARKEST, EDGE, GREY, PLANES, RED_GREEN
from .motion import OLD, RECENT
from .proposals import BUSY, CANDIDATES, DARK, REACH, RESTLESS, SPAN, noise_floor

# A candidate, in pixels. Its outline is what has more edge and more change than these; -1 lets all through.
X, Y, CELL, MIN_EDGE, MIN_CHANGE = range(5)
CANDIDATE_FIELDS = 5
_BESIDE, _ORIGIN, FEATURES = 50, 64, 67
MIN_SALIENCE = 1.5


@helper
def _cell(plane: np.ndarray, y: int, x: int) -> int:
    return at(plane[np.uintp(min(max(y, 0), plane.shape[0] - 1))], min(max(x, 0), plane.shape[1] - 1))


@helper
def _around(plane: np.ndarray, rows: tuple, columns: tuple) -> tuple:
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
        np.uintp(max(centre - REACH, 0)),
        np.uintp(max(centre - 1, 0)),
        np.uintp(centre),
        np.uintp(min(centre + 1, size - 1)),
        np.uintp(min(centre + REACH, size - 1)),
    )


@helper
def _describe_window(
    cells: np.ndarray, y: int, x: int, overall: np.ndarray, out: np.ndarray, found: np.ndarray
) -> float32:
    """Fills the features up to _BESIDE, and the candidate's thresholds. Returns the core's edge."""
    rows, columns = _taps(y, cells.shape[1]), _taps(x, cells.shape[2])
    span, floor = overall[SPAN], noise_floor(overall[SPAN])
    grey = darkest = contrast = across = across_rim = edge = isolation = darker = float32(0)
    for plane in range(PLANES):
        core, peak, rim, high, low = _around(cells[plane], rows, columns)
        if plane == GREY:  # 0 to 3: the background's level and evenness
            grey = rim
            out[0], out[1], out[2], out[3] = (
                rim,
                (rim - overall[DARK]) / span,
                (core - rim) / span,
                high - low,
            )
        elif plane in (BLUE_YELLOW, RED_GREEN):  # 4 to 7: its colour, and the core's difference
            out[2 + 2 * plane], out[3 + 2 * plane] = rim / span, (core - rim) / span
        elif plane == ACROSS:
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
                out[18] = edge / (overall[BUSY] + floor)
                found[MIN_EDGE], found[MIN_CHANGE] = min(float32(2) * rim, core) + floor, float32(-1)
            elif plane == CHANGE:
                out[19] = core / (overall[RESTLESS] + floor)
                if isolation < float32(2) and core > (high + floor) * isolation:
                    found[MIN_EDGE], found[MIN_CHANGE] = floor + floor, max(rim, float32(0.5) * core)
            n = 20 + 6 * (plane - EDGE)
            out[n], out[n + 1], out[n + 2] = core / span, core / (rim + floor), peak / (high + floor)
            out[n + 3], out[n + 4], out[n + 5] = core / edge, rim / span, peak / (core + floor)
    return edge


@helper
def _describe_beside(edges: np.ndarray, y: int, x: int, edge: float32, out: np.ndarray) -> None:
    """The texture on four sides, at three distances: a treetop, a lamp or a wire is joined to something.

    Near and far it is the mean of five cells in a line, and between those their maximum.
    """
    for ring in range(3):
        gap, step, n = 2 + 2 * ring, 1 + (ring >> 1), _BESIDE + 4 * ring
        for side in range(4):  # above, below, left, right
            away, five, most = gap * (2 * (side & 1) - 1), 0, 0
            for along in range(-2 * step, 3 * step, step):
                cell = _cell(edges, y + (away if side < 2 else along), x + (along if side < 2 else away))
                five, most = five + cell, max(most, cell)
            out[n + side] = float32(5 * most if ring == 1 else five) * float32(0.2) / edge
        out[n + 2], out[n + 3] = min(out[n + 2], out[n + 3]), max(out[n + 2], out[n + 3])
    out[_BESIDE + 12] = max(out[_BESIDE], out[_BESIDE + 1], out[_BESIDE + 3])
    out[_BESIDE + 13] = out[_BESIDE + 5] - max(out[_BESIDE + 4], out[_BESIDE + 7])  # a post


@kernel
def describe(
    cells: np.ndarray,
    level: int,
    salience: np.ndarray,
    overall: np.ndarray,
    slots: np.ndarray,
    counts: np.ndarray,
    candidates: np.ndarray,
    features: np.ndarray,
) -> None:
    height, width = salience.shape
    side_px = float32(CELL_PX << level)
    pasts = float32(slots[RECENT] >= 0) + float32(slots[RECENT] != slots[OLD])
    for y in grid_stride(height):
        above, row, below = salience[max(y - 1, 0)], salience[y], salience[min(y + 1, height - 1)]
        for x in block_stride(width):
            own = row[np.uintp(x)]
            if own < float32(MIN_SALIENCE):
                continue
            highest = own
            for near in range(max(x - 1, 0), min(x + 2, width)):
                highest = max(highest, above[near], row[near], below[near])
            if own < highest:
                continue
            number = atomic_add(counts, CANDIDATES, 1)
            if number < len(candidates):
                found, out = candidates[number], features[number]
                found[X], found[Y] = (
                    (float32(x) + float32(0.5)) * side_px,
                    (float32(y) + float32(0.5)) * side_px,
                )
                found[CELL] = side_px
                edge = _describe_window(cells, y, x, overall, out, found)
                _describe_beside(cells[EDGE], y, x, edge, out)
                out[_ORIGIN], out[_ORIGIN + 1], out[_ORIGIN + 2] = own, side_px, pasts
