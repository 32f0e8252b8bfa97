"""The layers of the binocular LGMD (equations 1 to 12 of the paper in bilgmd.md), and of the classic one.

P and S are 16 bits in sixteenths of a grey level, and G is in whole grey levels, so that every sum is an
integer and both backends agree to the bit. Layers have a border of zeros, which is what their 3x3
neighbourhoods see outside the image.
"""

import math
from typing import Optional, Tuple

import numpy as np
from numpy import float32, int16, int32, int64, uint16, uint32

from .program import KernelLaunch
from .simt import (
    WARP,
    atomic_add,
    block_max,
    block_stride,
    block_sum,
    grid_stride,
    helper,
    is_first_thread,
    kernel,
)

PERSISTENCE = 1 / (1 + math.e)  # a_1, with n_p = 1
INHIBITION = 0.3  # W_I
GROUPING = 4  # C_w
GROUPING_FLOOR = 0.01  # delta_c
THRESHOLD = 30  # T_de

MAX_WIDTH = 4096  # G is at most 1020, so a row of products fits 32 bits
STEPS_PER_LEVEL = 16

_PERSISTENCE_Q15 = round(PERSISTENCE * 2**15)
_INHIBITION_Q15 = round(INHIBITION / 8 * 2**15)  # the neighbours' weights are whole eighths
_FLOOR = GROUPING * GROUPING_FLOOR * 9 * STEPS_PER_LEVEL
_GAIN = 2 * GROUPING / STEPS_PER_LEVEL
_RUN = 4  # right-eye cells that equation 12 takes, or skips, at once
_WIDE = 4 * WARP  # threads, for the kernels that call no `block_max`


@helper
def _times_q15(value: int32, factor_q15: int) -> int32:
    return int32(int32(int32(value * int32(factor_q15)) + int32(1 << 14)) >> 15)


@helper
def _three(row: np.ndarray, x: int) -> uint16:
    return uint16(row[x] + row[x + 1] + row[x + 2])


@kernel
def to_grey(colour: np.ndarray, grey: np.ndarray, eye: int) -> None:
    """BT.601 luma, rounded as OpenCV rounds it."""
    for y in grid_stride(grey.shape[1]):
        bgr, row = colour[y], grey[eye, y]
        for x in block_stride(len(row)):
            blue, green, red = int32(bgr[3 * x]), int32(bgr[3 * x + 1]), int32(bgr[3 * x + 2])
            row[x] = int32(3735 * blue + 19235 * green + 9798 * red + (1 << 14)) >> 15


@kernel
def apply_mask(mask: np.ndarray, grey: np.ndarray) -> None:
    """Holds masked cells at black, so that they never change."""
    for y in grid_stride(grey.shape[1]):
        for eye in range(2):
            hidden, row = mask[eye, y], grey[eye, y]
            for x in block_stride(len(row)):
                row[x] = row[x] * (hidden[x] == 0)


@kernel
def excite(grey: np.ndarray, frame_index: np.ndarray, last: np.ndarray, p: np.ndarray, s: np.ndarray) -> None:
    """Computes the P, E, I and S layers. `p` holds this frame's and the last one's, which swap each frame."""
    _, height, width = grey.shape
    now = frame_index[0] & 1
    has_past = frame_index[0] > 0
    for item in grid_stride(2 * height):
        eye = item // height
        y = item - eye * height
        seen, seen_last = grey[eye, y], last[eye, y]
        above, level, below = p[1 - now, eye, y], p[1 - now, eye, y + 1], p[1 - now, eye, y + 2]
        p_row, s_row = p[now, eye, y + 1], s[eye, y + 1]
        if not has_past:
            for x in block_stride(width):
                seen_last[x] = seen[x]
                p_row[x + 1] = 0
                s_row[x + 1] = 0
            continue
        for x in block_stride(width):
            change = int32(int32(seen[x]) - int32(seen_last[x]))
            seen_last[x] = seen[x]
            p_row[x + 1] = change * STEPS_PER_LEVEL + _times_q15(int32(level[x + 1]), _PERSISTENCE_Q15)
        for x in block_stride(width):
            sides = int16(above[x + 1] + below[x + 1] + level[x] + level[x + 2])
            corners = int16(above[x] + above[x + 2] + below[x] + below[x + 2])
            inhibition = _times_q15(abs(int32(2 * int32(sides) + int32(corners))), _INHIBITION_Q15)
            s_row[x + 1] = max(int16(abs(int32(p_row[x + 1])) - inhibition), int16(0))


@kernel
def cluster(s: np.ndarray, ce: np.ndarray, peaks: np.ndarray) -> None:
    """Computes Ce, as the sum of nine cells, and each row's maximum."""
    height, width = s.shape[1] - 2, s.shape[2] - 2
    for item in grid_stride(2 * height):
        eye = item // height
        y = item - eye * height
        above, level, below, ce_row = s[eye, y], s[eye, y + 1], s[eye, y + 2], ce[eye, y]
        peak = uint16(0)
        for x in block_stride(width):
            around = uint16(_three(above, x) + _three(level, x) + _three(below, x))
            ce_row[x] = around
            peak = max(peak, around)
        row_peak = block_max(int32(peak))
        if is_first_thread():
            peaks[eye, y] = row_peak


@helper
def _scale(peaks: np.ndarray) -> float32:
    """1 / w of equation 10, in the units that take S times the sum of nine to halves of G."""
    peak = int32(0)
    for y in block_stride(len(peaks)):
        peak = max(peak, peaks[y])
    return float32(float32(_GAIN) / (float32(block_max(peak)) + float32(_FLOOR)))


@helper
def _span(row: np.ndarray, columns: np.ndarray) -> Tuple[int32, int32]:
    """The live columns [first, end). Reading each x from `columns` keeps the loop in 16 bits."""
    width = int16(len(columns))
    from_right, end = int16(0), int16(0)
    for x in block_stride(len(columns)):
        live = int16(-int16(row[x])) >> 15  # all ones, or zero
        from_right = max(from_right, int16((width - columns[x]) & live))
        end = max(end, int16((columns[x] + 1) & live))
    return int32(width - block_max(int32(from_right))), int32(block_max(int32(end)))


@kernel
def group(
    s: np.ndarray, peaks: np.ndarray, columns: np.ndarray, g: np.ndarray, spans: np.ndarray, match: np.ndarray
) -> None:
    """Turns Ce, which `g` holds, into the thresholded G layer. Notes each row's span; clears `match`."""
    height, width = s.shape[1] - 2, s.shape[2] - 2
    left_scale, right_scale = _scale(peaks[0]), _scale(peaks[1])
    for item in grid_stride(2 * height):
        eye = item // height
        y = item - eye * height
        scale = left_scale if eye == 0 else right_scale
        s_row, g_row = s[eye, y + 1], g[eye, y]
        for x in block_stride(width):
            # In halves, so that rounding needs no float addition, which a backend might fuse.
            halves = int32(float32(int32(int32(s_row[x + 1]) * int32(g_row[x]))) * scale)
            g_row[x] = (int16(halves + 1) >> 1) * (halves >= 2 * THRESHOLD)
        first, end = _span(g_row, columns)
        if is_first_thread():
            spans[eye, y, 0] = first
            spans[eye, y, 1] = end
        if item == 0:
            for disparity in block_stride(len(match)):
                match[disparity] = 0


@kernel
def correlate(g: np.ndarray, spans: np.ndarray, row_match: np.ndarray, match: np.ndarray) -> None:
    """Computes equation 12's sum at every disparity. G is mostly zero, so only active cells cost time."""
    count = len(match)
    for y in grid_stride(g.shape[1]):
        first, end = spans[1, y, 0], min(spans[1, y, 1], spans[0, y, 1])
        if first >= end:
            continue
        left, right, sums = g[0, y], g[1, y], row_match[y]
        for d in block_stride(count):
            sums[d] = 0
        for x in range(first, end, _RUN):
            g0, g1, g2, g3 = int32(right[x]), int32(right[x + 1]), int32(right[x + 2]), int32(right[x + 3])
            if g0 | g1 | g2 | g3:
                l0, l1, l2, l3 = left[x:], left[x + 1 :], left[x + 2 :], left[x + 3 :]
                for d in block_stride(count):
                    sums[d] += uint32(g0 * l0[d] + g1 * l1[d] + g2 * l2[d] + g3 * l3[d])
        for d in block_stride(count):
            atomic_add(match, d, int64(sums[d]))


@kernel
def bounding_box(spans: np.ndarray, extent: np.ndarray) -> None:
    """Writes the left G layer's first column and row, and their ends, which are zero when it is empty."""
    height = spans.shape[1]
    from_right, from_bottom, end_x, end_y = int32(0), int32(0), int32(0), int32(0)
    for y in block_stride(height):
        if spans[0, y, 1]:
            from_right = max(from_right, int32(MAX_WIDTH - spans[0, y, 0]))
            from_bottom = max(from_bottom, int32(height - y))
            end_x, end_y = max(end_x, spans[0, y, 1]), int32(y + 1)
    edges = (
        MAX_WIDTH - block_max(from_right),
        height - block_max(from_bottom),
        block_max(end_x),
        block_max(end_y),
    )
    if is_first_thread():
        extent[0], extent[1], extent[2], extent[3] = edges


class LgmdLayers:
    """The buffers and steps that take two uint8 [y, 3x + channel] images to equation 12's sums."""

    def __init__(
        self, left: np.ndarray, right: np.ndarray, mask: Optional[np.ndarray], disparities: int
    ) -> None:
        height, width = left.shape[0], left.shape[1] // 3
        if width > MAX_WIDTH:
            raise ValueError(f"the LGMD kernels take images up to {MAX_WIDTH} wide, not {width}")
        self.frame_index = np.zeros(1, int64)  # an input: frames since the first, which has no past
        self.g = np.zeros((2, height, width + disparities + _RUN), uint16)
        self.extent = np.zeros(4, int32)
        self.match = np.zeros(disparities, int64)
        grey = np.zeros((2, height, width), np.uint8)
        p = np.zeros((2, 2, height + 2, width + 2), int16)
        s = np.zeros((2, height + 2, width + 2), uint16)
        peaks = np.zeros((2, height), int32)
        spans = np.zeros((2, height, 2), int32)
        columns = np.arange(width, dtype=int16)
        row_match = np.zeros((height, disparities), uint32)
        self.steps = [
            KernelLaunch(to_grey, (left, grey, int32(0)), height, _WIDE),
            KernelLaunch(to_grey, (right, grey, int32(1)), height, _WIDE),
            *([] if mask is None else [KernelLaunch(apply_mask, (mask, grey), height, _WIDE)]),
            KernelLaunch(excite, (grey, self.frame_index, np.zeros_like(grey), p, s), 2 * height, _WIDE),
            KernelLaunch(cluster, (s, self.g, peaks), 2 * height),
            KernelLaunch(group, (s, peaks, columns, self.g, spans, self.match), 2 * height),
            KernelLaunch(correlate, (self.g, spans, row_match, self.match), height, _WIDE),
            KernelLaunch(bounding_box, (spans, self.extent), 1),
        ]


@kernel
def sum_layer(g: np.ndarray, match: np.ndarray) -> None:
    """Adds the sum of the left G layer to `match[0]`."""
    for y in grid_stride(g.shape[1]):
        row, whole = g[0, y], int32(0)
        for x in block_stride(len(row)):
            whole = int32(whole + row[x])
        whole = block_sum(whole)
        if is_first_thread():
            atomic_add(match, 0, int64(whole))


class MonoLgmdLayers(LgmdLayers):
    """The classic single-camera LGMD: the same layers on the left eye alone. `match` holds the sum of G."""

    def __init__(self, image: np.ndarray, mask: Optional[np.ndarray]) -> None:
        super().__init__(image, image, None if mask is None else np.concatenate([mask[:1]] * 2), 1)
        right_eye = [step for step in self.steps if step.kernel is to_grey][1]
        self.steps = [step for step in self.steps if step is not right_eye and step.kernel is not correlate]
        self.steps.append(KernelLaunch(sum_layer, (self.g, self.match), len(image)))
