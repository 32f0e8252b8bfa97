"""Ray-casts moving ellipsoids and boxes, with many rays to a pixel across the lens and the exposure.

Each part is a unit sphere or cube in its own space. `rays[part]` holds the 3x3 map from a pixel to a
direction in that space and its rate of change; `eyes[part]` the camera's place there and its rate.
"""

from typing import Any

import numpy as np

from ..simt import helper, kernel
from .intrinsics import clamp, float32, int32, on_stack, row_at

PART = np.dtype(
    [
        ("half_m", "f4", 3),
        ("colours", "f4", (2, 3)),
        ("bands", "f4", 3),  # the two colours alternate this often along each axis
        ("is_box", "i4"),
    ]
)
_RUN = 16
_new_scratch = on_stack(float32, 8 * _RUN)
_FAR = 1e9
_RANGE, _LIGHT, _SECOND, _PART, _BLUE, _GREEN, _RED, _HITS = range(0, 8 * _RUN, _RUN)


@helper
def _dot(a: Any, b: Any) -> Any:
    return a[0] * b[0] + a[1] * b[1] + a[2] * b[2]


@helper
def _along(eye: Any, ray: Any, reach: float) -> Any:
    return eye[0] + reach * ray[0], eye[1] + reach * ray[1], eye[2] + reach * ray[2]


@helper
def _meet_sphere(eye: Any, ray: Any) -> Any:
    # Measured from the closest point, which keeps float32 exact enough for a small, far ball.
    inverse = float32(1) / _dot(ray, ray)
    closest = -_dot(eye, ray) * inverse
    point = _along(eye, ray, closest)
    depth = float32(1) - _dot(point, point)
    reach = closest - np.sqrt(abs(depth) * inverse)
    return depth > float32(0), reach, _along(eye, ray, reach)


@helper
def _slab(eye: float, ray: float) -> Any:
    inverse = float32(1) / ray
    return -eye * inverse - abs(inverse), -eye * inverse + abs(inverse)


@helper
def _meet_cube(eye: Any, ray: Any) -> Any:
    x, y, z = _slab(eye[0], ray[0]), _slab(eye[1], ray[1]), _slab(eye[2], ray[2])
    reach = clamp(x[0], clamp(y[0], z[0], _FAR), _FAR)
    point = _along(eye, ray, reach)
    normal = (
        point[0] if reach == x[0] else float32(0),
        point[1] if reach == y[0] else float32(0),
        point[2] if reach == z[0] else float32(0),
    )
    return (reach < x[1]) & (reach < y[1]) & (reach < z[1]), reach, normal


@helper
def _cast(scratch: Any, part: Any, index: int, lines: Any, eye: Any, sun: Any, x0: float) -> None:
    """Keeps, for each ray of a run, the nearer of this part and what it met before."""
    is_box, half, bands = part.is_box, part.half_m, (part.bands[0], part.bands[1], part.bands[2])
    stretch = float32(1) / half[0], float32(1) / half[1], float32(1) / half[2]
    for i in range(_RUN):
        x = x0 + float32(int32(i))
        ray = lines[0][0] * x + lines[0][2], lines[1][0] * x + lines[1][2], lines[2][0] * x + lines[2][2]
        met, reach, normal = _meet_cube(eye, ray) if is_box else _meet_sphere(eye, ray)
        normal = normal[0] * stretch[0], normal[1] * stretch[1], normal[2] * stretch[2]
        light = clamp(_dot(normal, sun) / np.sqrt(_dot(normal, normal)), 0, 9)
        point = _along(eye, ray, reach)
        cell = int32(clamp(point[0] * bands[0] + float32(64), 0, 128))
        cell ^= int32(clamp(point[1] * bands[1] + float32(64), 0, 128))
        cell ^= int32(clamp(point[2] * bands[2] + float32(64), 0, 128))
        nearer = met & (reach > float32(0)) & (reach < scratch[_RANGE + i])
        scratch[_RANGE + i] = reach if nearer else scratch[_RANGE + i]
        scratch[_LIGHT + i] = light if nearer else scratch[_LIGHT + i]
        scratch[_SECOND + i] = float32(int32(cell & 1)) if nearer else scratch[_SECOND + i]
        scratch[_PART + i] = float32(index) if nearer else scratch[_PART + i]


@helper
def _shade(scratch: Any, parts: np.ndarray, ambient: float) -> None:
    for i in range(_RUN):
        if scratch[_RANGE + i] < _FAR:
            colours, second = parts[int(scratch[_PART + i])].colours, int(scratch[_SECOND + i])
            light = float32(ambient) + scratch[_LIGHT + i]
            scratch[_BLUE + i] += light * colours[second, 0]
            scratch[_GREEN + i] += light * colours[second, 1]
            scratch[_RED + i] += light * colours[second, 2]
            scratch[_HITS + i] += float32(1)
            scratch[_RANGE + i] = _FAR


@kernel
def draw_solid(
    canvas: np.ndarray,
    parts: np.ndarray,
    boxes: np.ndarray,
    rays: np.ndarray,
    eyes: np.ndarray,
    suns: np.ndarray,
    ambient: float,
    samples: np.ndarray,
    middle_row: float,
    row_s: float,
) -> None:
    """Paints one body. `boxes[part]` is x0, y0, x1, y1; a sample is x, y and seconds from its pixel's own."""
    scratch = _new_scratch()
    left, top, right, bottom = boxes[0, 0], boxes[0, 1], boxes[0, 2], boxes[0, 3]
    for box in boxes:
        left, top, right, bottom = (
            min(left, box[0]),
            min(top, box[1]),
            max(right, box[2]),
            max(bottom, box[3]),
        )
    for y in range(top, bottom):
        for x0 in range(left, right, _RUN):
            for i in range(_RUN):
                scratch[_RANGE + i] = _FAR
                scratch[_BLUE + i] = scratch[_GREEN + i] = scratch[_RED + i] = scratch[_HITS + i] = 0
            for sample in samples:
                time_s, at_y = sample[2] + (y - middle_row) * row_s, y + sample[1]
                for index in range(len(parts)):
                    box, ray, eye, sun = boxes[index], rays[index], eyes[index], suns[index]
                    if not (box[1] <= y < box[3] and box[0] - _RUN < x0 < box[2]):
                        continue
                    lines = (
                        row_at(ray, 0, time_s, at_y),
                        row_at(ray, 1, time_s, at_y),
                        row_at(ray, 2, time_s, at_y),
                    )
                    place = (
                        float32(eye[0, 0] + time_s * eye[1, 0]),
                        float32(eye[0, 1] + time_s * eye[1, 1]),
                        float32(eye[0, 2] + time_s * eye[1, 2]),
                    )
                    towards = float32(sun[0]), float32(sun[1]), float32(sun[2])
                    _cast(scratch, parts[index], index, lines, place, towards, float32(x0 + sample[0]))
                _shade(scratch, parts, ambient)
            share = float32(1 / len(samples))
            for channel in range(3):
                for i in range(min(_RUN, right - x0)):
                    behind = canvas[y, channel, x0 + i] * (float32(1) - scratch[_HITS + i] * share)
                    canvas[y, channel, x0 + i] = behind + scratch[_BLUE + channel * _RUN + i] * share
