"""Draws textured rectangles in perspective: ground, sky, walls, pillars and cut-out figures.

A texture is uint32 BGRA, square, a power of two wide, and tiles. Its mip level of width n lies at
n * n onwards as [y, x, (this row, the next)], with n + 1 columns, so that the four texels round a point
are one read.
A panel's `maps` are three 3x3 matrices: from a pixel to homogeneous texel
coordinates, that map's rate of change, and from a pixel to its homogeneous velocity in the image.
"""

import math
from typing import Any, Tuple

import numpy as np

from ..simt import helper, kernel
from .intrinsics import clamp, copy_four, float32, int32, prefetch, row_at, stack_allocator, uint32

PANEL = np.dtype(
    [
        ("bounds", "f4", 4),  # least and greatest u, then v, in texels
        ("tint", "f4", 3),
        ("haze", "f4", 3),
        ("texture", "i4"),
        ("levels", "i4"),  # log2 of the texture's width
        ("cutout", "i4"),  # whether the texture's alpha counts
        ("taps", "i4"),  # vertical samples in each pixel: anisotropic filtering for the ground
    ]
)
RUN = 32  # pixels shaded together; the canvas is this much wider than the picture
_MAX_WIDTH = 4096
_EDGE_PX = 1.2  # half the width of an edge's ramp, which stands for the lens
_new_scratch = stack_allocator(float32, 8 * RUN)
_new_texels = stack_allocator(uint32, 7 * RUN)
_new_row = stack_allocator(float32, _MAX_WIDTH + RUN)
_U, _V, _LEVEL, _COVER, _BLUE, _GREEN, _RED, _ALPHA = range(0, 8 * RUN, RUN)
_ACROSS, _DOWN, _FIRST = range(4 * RUN, 7 * RUN, RUN)  # these follow each pixel's four texels


@helper
def _edge(u: Any, w: Any, bound: float, sign: float) -> Any:
    """The distance in pixels inside the line u / w = bound, as its slope along x and its value at x = 0."""
    along_x, along_y = u[0] - bound * w[0], u[1] - bound * w[1]
    scale = float32(sign) / (np.sqrt(along_x * along_x + along_y * along_y) + float32(1e-20))
    return along_x * scale, (u[2] - bound * w[2]) * scale


@helper
def _scanline(maps: np.ndarray, bounds: np.ndarray, time_s: float, y: float) -> Any:
    u, v, w = row_at(maps, 0, time_s, y), row_at(maps, 1, time_s, y), row_at(maps, 2, time_s, y)
    sides = _edge(u, w, bounds[0], 1), _edge(u, w, bounds[1], -1)
    ends = _edge(v, w, bounds[2], 1), _edge(v, w, bounds[3], -1)
    return u, v, w, sides + ends


@helper
def _span(edges: Any, width: int) -> Tuple[int, int]:
    """The range of a row's pixels that a panel or its blur may touch."""
    first, last = 0.0, float(width)
    for slope, start in edges:
        extent = start + 4.0
        if slope > 0:
            first = max(first, -extent / slope)
        elif slope < 0:
            last = min(last, -extent / slope)
        elif extent < 0:
            last = 0.0
    return int(min(first, width)), int(max(last, 0.0))


@helper
def _map_to_texture(scratch: Any, lines: Any, x0: int, panel: Any) -> int:
    """Fills in each pixel's texel, mip level and coverage. Returns whether any lies between two levels."""
    u, v, w, edges = lines
    anisotropy = float32(1) / float32(panel.taps * panel.taps)
    top = float32(panel.levels - 3)
    between = int32(0)
    for i in range(RUN):
        x = float32(int32(x0 + i))
        depth = float32(1) / clamp(w[0] * x + w[2], 1e-12, 1e12)
        at_u, at_v = (u[0] * x + u[2]) * depth, (v[0] * x + v[2]) * depth
        ux, vx, uy, vy = u[0] - at_u * w[0], v[0] - at_v * w[0], u[1] - at_u * w[1], v[1] - at_v * w[1]
        area = clamp(ux * ux + vx * vx, (uy * uy + vy * vy) * anisotropy, 1e30) * depth * depth
        # A float's bits are a piecewise linear logarithm.
        level = float32(float32(area).view(int32)) * float32(2.0**-24) - float32(63.5)
        # Blending over only a third of each octave lets most runs read a single level.
        level = clamp(level, 0, top)
        whole = float32(int32(level))
        fraction = clamp((level - whole - float32(0.15)) * float32(3), 0, 1)
        inside = float32(_EDGE_PX)
        inside = clamp(edges[0][0] * x + edges[0][1], -_EDGE_PX, inside)
        inside = clamp(edges[1][0] * x + edges[1][1], -_EDGE_PX, inside)
        inside = clamp(edges[2][0] * x + edges[2][1], -_EDGE_PX, inside)
        inside = clamp(edges[3][0] * x + edges[3][1], -_EDGE_PX, inside) * float32(1 / _EDGE_PX)
        scratch[_U + i], scratch[_V + i] = clamp(at_u, -1e6, 1e6), clamp(at_v, -1e6, 1e6)
        scratch[_LEVEL + i] = whole + fraction
        scratch[_COVER + i] = float32(0.5) + inside * (float32(0.75) - float32(0.25) * inside * inside)
        between = int32(between | int32((fraction > float32(0)) & (fraction < float32(1))))
    return between


@helper
def _prefetch_offset(lines: Any, x: int) -> Any:
    """The offset, in texels, of the pixel three rows further down."""
    u, v, w, _ = lines
    depth = 1 / max(w[0] * x + w[2], 1e-12)
    along_u, along_v = u[1] - (u[0] * x + u[2]) * depth * w[1], v[1] - (v[0] * x + v[2]) * depth * w[1]
    return 3 * along_u * depth, 3 * along_v * depth


@helper
def _lerp_packed(first: int, second: int, share: int) -> Any:
    """Blends two pairs of bytes, each pair 16 bits apart, by share / 256."""
    return uint32(uint32(first * uint32(256 - share)) + uint32(second * share))


@helper
def _bilinear(a: int, b: int, c: int, d: int, across: int, down: int) -> Any:
    pair, half = uint32(0x00FF00FF), uint32(0x00800080)
    upper = uint32(_lerp_packed(a & pair, b & pair, across) + half) >> uint32(8)
    lower = uint32(_lerp_packed(c & pair, d & pair, across) + half) >> uint32(8)
    both = _lerp_packed(upper & pair, lower & pair, down)
    return float32(int32(both & uint32(0xFFFF))), float32(int32(both >> uint32(16)))


@helper
def _fetch(scratch: Any, texels: Any, texture: np.ndarray, levels: int, coarser: int, ahead: Any) -> None:
    """Reads the 2x2 texels for each pixel, and prefetches those `ahead`, which later rows will read."""
    for i in range(RUN):
        level = int32(int32(scratch[_LEVEL + i]) + coarser)
        scale = int32((135 - level) << 23).view(float32)  # 256 / 2 ** level
        u, v = int32(scratch[_U + i] * scale - float32(128)), int32(scratch[_V + i] * scale - float32(128))
        size = uint32(int32(int32((127 + levels - level) << 23).view(float32)))
        wrap = uint32(size - uint32(1))
        x0, y0 = uint32(uint32(u) >> uint32(8)) & wrap, uint32(uint32(v) >> uint32(8)) & wrap
        texels[_FIRST + i] = uint32(uint32(size + y0 + y0) * size) + uint32(uint32(x0 + y0) << uint32(1))
        texels[_ACROSS + i], texels[_DOWN + i] = u & 255, v & 255
    for i in range(RUN):  # a loop of its own, so that the rest vectorises
        copy_four(texture, texels[_FIRST + i], texels, 4 * i)
    level = int32(scratch[_LEVEL]) + coarser
    offset = 2 * ((int(ahead[0]) >> level) + (int(ahead[1]) >> level) * ((1 << levels - level) + 1))
    for i in range(0, RUN, 2):
        prefetch(texture, texels[_FIRST + i] + offset)


@helper
def _blend(scratch: Any, texels: Any, cutout: int, coarser: int) -> None:
    """Adds one of the two mip levels of a trilinear sample, weighted by coverage."""
    eight, opaque = uint32(8), float32(0 if cutout else 1)
    for i in range(RUN):
        a, c, b, d = texels[4 * i], texels[4 * i + 1], texels[4 * i + 2], texels[4 * i + 3]
        across, down = texels[_ACROSS + i], texels[_DOWN + i]
        fraction = scratch[_LEVEL + i] - float32(int32(scratch[_LEVEL + i]))
        blue, red = _bilinear(a, b, c, d, across, down)
        green, alpha = _bilinear(a >> eight, b >> eight, c >> eight, d >> eight, across, down)
        weight = (fraction if coarser else float32(1) - fraction) * scratch[_COVER + i]
        weight *= clamp(alpha * float32(1 / (255 * 256)), opaque, 1)
        scratch[_BLUE + i] += weight * blue
        scratch[_GREEN + i] += weight * green
        scratch[_RED + i] += weight * red
        scratch[_ALPHA + i] += weight


@helper
def _blur_taps(flow: np.ndarray, x: float, y: float, exposure_s: float) -> int:
    """The number of samples in time that a pixel's motion blur needs."""
    w = flow[2, 0] * x + flow[2, 1] * y + flow[2, 2]
    along_x = flow[0, 0] * x + flow[0, 1] * y + flow[0, 2] - x * w
    along_y = flow[1, 0] * x + flow[1, 1] * y + flow[1, 2] - y * w
    blur_px = np.sqrt(along_x * along_x + along_y * along_y) * exposure_s
    return 1 if blur_px < 0.7 else int(min(2 + blur_px / 3, 8))


@helper
def _apply_haze(scratch: Any, w: Any, x0: int, centre: Any, atmosphere: np.ndarray) -> None:
    """Attenuates a run by the transmission, and stores the airlight's weight in `_U`."""
    for i in range(RUN):
        x = float32(int32(x0 + i))
        off_axis = ((x - centre[0]) * (x - centre[0]) + centre[1] * centre[1]) / (
            atmosphere[4] * atmosphere[4]
        )
        range_m = np.sqrt(float32(1) + off_axis) / clamp(w[0] * x + w[2], 1e-12, 1e12)
        transmission = float32(math.exp(-min(atmosphere[3] * range_m, float32(20))))
        scratch[_U + i] = scratch[_COVER + i] * (float32(1) - transmission)
        scratch[_COVER + i] *= transmission
        scratch[_ALPHA + i] *= transmission


@kernel
def draw_panels(
    canvas: np.ndarray,
    panels: np.ndarray,
    maps: np.ndarray,
    textures: Tuple[np.ndarray, ...],
    exposure_s: float,
    row_s: float,
    atmosphere: np.ndarray,
    inverse_depth: np.ndarray,
) -> None:
    """Paints float32 canvas[y, BGR, x] with panels sorted nearest first. Rows are exposed `row_s` apart.

    `atmosphere` is float32: the haze's blue, green and red, its extinction per metre, and the focal length.
    Each pixel's mean inverse depth is added to `inverse_depth[y, x]`, unless that is empty.
    """
    height, width = canvas.shape[0], canvas.shape[2] - RUN
    if width > _MAX_WIDTH:
        raise ValueError("the canvas is too wide")
    scratch = _new_scratch()
    texels = _new_texels()
    unfilled = _new_row()
    for x in range(width, width + RUN):
        unfilled[x] = 0
    for y in range(height):
        time_s = (y - (height - 1) / 2) * row_s
        for channel in range(3):
            row = canvas[y, channel]
            for x in range(width + RUN):
                row[x] = 0
        for x in range(width):
            unfilled[x] = 1
        for index in range(len(panels)):
            panel, panel_maps = panels[index], maps[index]
            texture = textures[panel.texture]
            unblurred = _scanline(panel_maps, panel.bounds, time_s, float(y))
            x0, last = _span(unblurred[3], width)
            while x0 < last:
                if unfilled[x0] < 0.002:
                    x0 += 1
                    continue
                for i in range(4 * RUN):
                    scratch[_BLUE + i] = 0  # and on through the three rows after it
                taps = max(panel.taps, _blur_taps(panel_maps[2], x0 + RUN / 2, float(y), exposure_s))
                ahead = _prefetch_offset(unblurred, x0)
                for tap in range(taps):
                    lines = unblurred
                    if taps > 1:
                        # Spaced to have the variance of the whole exposure, however few they are.
                        offset = (tap - (taps - 1) / 2) / np.sqrt(taps * taps - 1.0)
                        down = offset if panel.taps > 1 else 0.0
                        lines = _scanline(panel_maps, panel.bounds, time_s + offset * exposure_s, y + down)
                    for coarser in range(1 + _map_to_texture(scratch, lines, x0, panel)):
                        _fetch(scratch, texels, texture, panel.levels, coarser, ahead)
                        _blend(scratch, texels, panel.cutout, coarser)
                # Coverage saturates front to back, so that no seam shows between faces.
                for i in range(RUN):
                    alpha = scratch[_ALPHA + i]
                    taken = clamp(alpha / float32(taps), 0, unfilled[x0 + i])
                    unfilled[x0 + i] -= taken
                    scratch[_COVER + i] = taken
                    scratch[_ALPHA + i] = taken / (float32(256) * alpha + float32(1e-9))
                if len(inverse_depth):
                    w = unblurred[2]
                    for i in range(min(RUN, width - x0)):
                        inverse_depth[y, x0 + i] += scratch[_COVER + i] * (w[0] * (x0 + i) + w[2])
                if atmosphere[3] > 0:
                    centre = float32((width - 1) / 2), float32(y - (height - 1) / 2)
                    _apply_haze(scratch, unblurred[2], x0, centre, atmosphere)
                    for channel in range(3):
                        for i in range(RUN):
                            canvas[y, channel, x0 + i] += scratch[_U + i] * atmosphere[channel]
                for channel in range(3):
                    run, tint, haze = canvas[y, channel, x0:], panel.tint[channel], panel.haze[channel]
                    for i in range(RUN):
                        colour = scratch[_BLUE + channel * RUN + i] * scratch[_ALPHA + i]
                        run[i] += colour * tint + scratch[_COVER + i] * haze
                x0 += RUN
