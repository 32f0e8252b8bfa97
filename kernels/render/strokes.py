"""Draws strokes: capsules in the image, with motion blur and a depth test against the scenery."""

import math
from typing import Any, Tuple

import numpy as np

from ..simt import helper, kernel

STROKE = np.dtype(
    [
        ("ends_px", "f4", (2, 2)),
        ("rates_px_per_s", "f4", (2, 2)),
        ("radii_px", "f4", 2),
        ("inverse_depths_per_m", "f4", 2),
        ("colour", "f4", 3),
        ("opacity", "f4"),
        ("banding_rad", "f4"),  # the phase that its shading runs through from end to end
    ]
)
_EDGE_PX = 0.9  # half the width of an edge's ramp, which stands for the lens
_MAX_TAPS = 32


@helper
def _mix(pair: np.ndarray, along: float) -> float:
    return pair[0] + along * (pair[1] - pair[0])


@helper
def _nearest(stroke: Any, x: float, y: float, time_s: float) -> Tuple[float, float, float]:
    """How far along its axis a pixel lies, from 0 to 1; the pixel's distance from it; and its length."""
    ends, rates = stroke.ends_px, stroke.rates_px_per_s
    x0, y0 = ends[0, 0] + time_s * rates[0, 0], ends[0, 1] + time_s * rates[0, 1]
    dx, dy = ends[1, 0] + time_s * rates[1, 0] - x0, ends[1, 1] + time_s * rates[1, 1] - y0
    square = dx * dx + dy * dy
    along = min(max(((x - x0) * dx + (y - y0) * dy) / (square + 1e-9), 0.0), 1.0)
    return along, math.sqrt((x - x0 - along * dx) ** 2 + (y - y0 - along * dy) ** 2), math.sqrt(square)


@helper
def _coverage(distance_px: float, radius_px: float, length_px: float) -> float:
    """A stroke under two pixels wide is drawn that wide, and faint enough to cover its true area."""
    drawn_px = max(radius_px, 1.0)
    ramp = min(max(0.5 + (drawn_px - distance_px) / (2 * _EDGE_PX), 0.0), 1.0)
    drawn_area = 2 * drawn_px * length_px + math.pi * (drawn_px**2 + _EDGE_PX**2 / 3)
    return ramp * (2 * radius_px * length_px + math.pi * radius_px**2) / drawn_area


@helper
def _span(ends: np.ndarray, y: int, pad_px: float, width: int) -> Tuple[int, int]:
    """The range of a row's pixels that may lie within `pad_px` of the axis."""
    first, last, rise = 0.0, 1.0, ends[1, 1] - ends[0, 1]
    if abs(rise) > 1:
        first = min(max((y - pad_px - ends[0, 1]) / rise, 0.0), 1.0)
        last = min(max((y + pad_px - ends[0, 1]) / rise, 0.0), 1.0)
    a, b = _mix(ends[:, 0], first), _mix(ends[:, 0], last)
    return int(min(max(min(a, b) - pad_px, 0.0), width)), int(min(max(max(a, b) + pad_px + 1, 0.0), width))


@kernel
def draw_strokes(
    canvas: np.ndarray, inverse_depth: np.ndarray, strokes: np.ndarray, exposure_s: float
) -> None:
    """Paints strokes, sorted farthest first, over canvas[y, BGR, x], where the scenery is behind them."""
    height, width = inverse_depth.shape
    for stroke in strokes:
        ends, rates, radii = stroke.ends_px, stroke.rates_px_per_s, stroke.radii_px
        blur_px = exposure_s * max(math.hypot(rates[0, 0], rates[0, 1]), math.hypot(rates[1, 0], rates[1, 1]))
        taps = int(min(1.3 + blur_px / max(min(radii[0], radii[1]), 1.0), _MAX_TAPS))
        pad_px = max(max(radii[0], radii[1]), 1.0) + _EDGE_PX + blur_px / 2
        top, bottom = min(ends[0, 1], ends[1, 1]) - pad_px, max(ends[0, 1], ends[1, 1]) + pad_px + 1
        for y in range(int(min(max(top, 0.0), height)), int(min(max(bottom, 0.0), height))):
            first, last = _span(ends, y, pad_px, width)
            for x in range(first, last):
                along, distance_px, _ = _nearest(stroke, x, y, 0.0)
                if distance_px > pad_px or inverse_depth[y, x] > _mix(stroke.inverse_depths_per_m, along):
                    continue
                covered = lit = 0.0
                for tap in range(taps):
                    along, distance_px, length_px = _nearest(
                        stroke, x, y, ((tap + 0.5) / taps - 0.5) * exposure_s
                    )
                    radius_px = _mix(radii, along)
                    share = _coverage(distance_px, radius_px, length_px) * stroke.opacity / taps
                    if share > 0:
                        rim = min(distance_px / max(radius_px, 1.0), 1.0)
                        covered += share
                        lit += share * (1.1 - 0.3 * rim * rim + 0.12 * math.sin(stroke.banding_rad * along))
                for channel in range(3):
                    canvas[y, channel, x] += lit * stroke.colour[channel] - covered * canvas[y, channel, x]
