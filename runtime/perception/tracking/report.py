"""The most urgent danger of a frame: as numbers, which kernels write, and as a `Threat`."""

import math
from typing import Optional

import numpy as np

from ....kernels import records
from ....kernels.simt import helper
from ..threat import Threat
from .tracks import pixel_of
from .vectors import Record, dot, store, turned, turned_back, unit, vector

# These, then the escape, the miss and the velocity in body axes.
FOUND, _SCALED, _ALARM, _FIXED, _DEPTH, _TTC, _RANGE, _BOX, _VECTORS = *range(8), 11
REPORT_FIELDS = _VECTORS + 9


@helper
def offer(state: Record, lens: Record, danger: Record, detections: np.ndarray, row: int) -> None:
    """Reports a danger that outranks the last: an alarm, then the soonest, then the nearest.

    `row` is its detection in this frame, or -1.
    """
    own, report, position = state.own, state.report, vector(danger.position_m)
    # What has a true distance outranks what has only a size.
    square_m2 = dot(position, position) + 1e6 * lens.by_size
    if report[FOUND] and (not danger.alarm, danger.ttc_s, square_m2) >= (
        not report[_ALARM],
        report[_TTC],
        report[_RANGE],
    ):
        return
    point = turned_back(own.to_steady, position)
    x, y, zoom = pixel_of(lens, point)
    half_x = half_y = danger.radius_m * zoom
    if row >= 0:
        x, y = detections[row, records.X], detections[row, records.Y]
        half_x, half_y = detections[row, records.HALF_WIDTH], detections[row, records.HALF_HEIGHT]
    left, top = max(round(x + 0.5 - half_x), 0.0), max(round(y + 0.5 - half_y), 0.0)
    right, bottom = min(round(x + 0.5 + half_x), lens.width), min(round(y + 0.5 + half_y), lens.height)
    report[FOUND], report[_SCALED], report[_ALARM], report[_FIXED] = (
        1.0,
        not lens.by_size,
        danger.alarm,
        danger.fixed,
    )
    report[_DEPTH], report[_TTC], report[_RANGE] = point[2], danger.ttc_s, square_m2
    report[_BOX], report[_BOX + 1], report[_BOX + 2], report[_BOX + 3] = left, top, right - left, bottom - top
    velocity = unit(vector(danger.velocity_mps)) if lens.by_size else vector(danger.velocity_mps)
    for number, steady in enumerate((vector(danger.escape), vector(danger.miss_m), velocity)):
        store(report, _VECTORS + 3 * number, turned(own.to_body, turned_back(own.to_steady, steady)))


def threat_in(report: np.ndarray) -> Optional[Threat]:
    found, scaled, alarm, fixed, depth_m, ttc_s, _, x, y, width, height, *parts = report.tolist()
    if not found:
        return None
    box = (int(x), int(y), int(width), int(height)) if min(width, height, depth_m) > 0 else None
    if ttc_s == math.inf:
        return Threat(False, box, depth_m if scaled else None, None)
    escape, miss_m, velocity = zip(parts[::3], parts[1::3], parts[2::3])
    if not scaled:
        return Threat(bool(alarm), box, None, ttc_s, escape if alarm else None, bool(fixed), path=velocity)
    return Threat(bool(alarm), box, depth_m, ttc_s, escape if alarm else None, bool(fixed), miss_m, velocity)
