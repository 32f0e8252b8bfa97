"""Ray-casts moving ellipsoids and boxes, with many rays to a pixel across the lens and the exposure.

Each part is a unit sphere or cube in its own space. `rays[part]` holds the 3x3 map from a pixel to a
direction in that space and its rate of change; `eyes[part]` the camera's position there and its rate.
"""

from typing import Any

import numpy as np

from ..simt import helper, kernel
from .intrinsics import clamp, float32, int32, row_at, stack_allocator

PART = np.dtype(
    [
        ("half_m", "f4", 3),
        ("colours", "f4", (2, 3)),
        ("bands", "f4", 3),  # the two colours alternate this often along each axis
        ("is_box", "i4"),
    ]
)
_RUN = 16
_new_scratch = stack_allocator(float32, 8 * _RUN)
_FAR = 1e9
_RANGE, _LIGHT, _SECOND, _PART, _BLUE, _GREEN, _RED, _HITS = range(0, 8 * _RUN, _RUN)


@helper
def _dot(a: Any, b: Any) -> Any:
    return a[0] * b[0] + a[1] * b[1] + a[2] * b[2]


@helper
def _point_at(origin: Any, ray: Any, distance: float) -> Any:
    return origin[0] + distance * ray[0], origin[1] + distance * ray[1], origin[2] + distance * ray[2]


@helper
def _intersect_sphere(origin: Any, ray: Any) -> Any:
    # Measured from the closest point, which keeps float32 exact enough for a small, far ball.
    inverse = float32(1) / _dot(ray, ray)
    closest = -_dot(origin, ray) * inverse
    point = _point_at(origin, ray, closest)
    depth = float32(1) - _dot(point, point)
    distance = closest - np.sqrt(abs(depth) * inverse)
    return depth > float32(0), distance, _point_at(origin, ray, distance)


@helper
def _slab(origin: float, ray: float) -> Any:
    """The distances at which a ray enters and leaves the slab from -1 to 1 on one axis."""
    inverse = float32(1) / ray
    return -origin * inverse - abs(inverse), -origin * inverse + abs(inverse)


@helper
def _intersect_cube(origin: Any, ray: Any) -> Any:
    x, y, z = _slab(origin[0], ray[0]), _slab(origin[1], ray[1]), _slab(origin[2], ray[2])
    distance = clamp(x[0], clamp(y[0], z[0], _FAR), _FAR)
    point = _point_at(origin, ray, distance)
    normal = (
        point[0] if distance == x[0] else float32(0),
        point[1] if distance == y[0] else float32(0),
        point[2] if distance == z[0] else float32(0),
    )
    return (distance < x[1]) & (distance < y[1]) & (distance < z[1]), distance, normal


@helper
def _cast_rays(scratch: Any, part: Any, index: int, lines: Any, origin: Any, sun: Any, x0: float) -> None:
    """Intersects a run of rays with one part, and keeps each ray's nearest hit."""
    is_box, half, bands = part.is_box, part.half_m, (part.bands[0], part.bands[1], part.bands[2])
    stretch = float32(1) / half[0], float32(1) / half[1], float32(1) / half[2]
    for i in range(_RUN):
        x = x0 + float32(int32(i))
        ray = lines[0][0] * x + lines[0][2], lines[1][0] * x + lines[1][2], lines[2][0] * x + lines[2][2]
        hit, distance, normal = _intersect_cube(origin, ray) if is_box else _intersect_sphere(origin, ray)
        normal = normal[0] * stretch[0], normal[1] * stretch[1], normal[2] * stretch[2]
        light = clamp(_dot(normal, sun) / np.sqrt(_dot(normal, normal)), 0, 9)
        point = _point_at(origin, ray, distance)
        cell = int32(clamp(point[0] * bands[0] + float32(64), 0, 128))
        cell ^= int32(clamp(point[1] * bands[1] + float32(64), 0, 128))
        cell ^= int32(clamp(point[2] * bands[2] + float32(64), 0, 128))
        nearer = hit & (distance > float32(0)) & (distance < scratch[_RANGE + i])
        scratch[_RANGE + i] = distance if nearer else scratch[_RANGE + i]
        scratch[_LIGHT + i] = light if nearer else scratch[_LIGHT + i]
        scratch[_SECOND + i] = float32(int32(cell & 1)) if nearer else scratch[_SECOND + i]
        scratch[_PART + i] = float32(index) if nearer else scratch[_PART + i]


@helper
def _shade(scratch: Any, parts: np.ndarray, ambient: float) -> None:
    """Accumulates the ambient and Lambertian shading of each hit, and resets the depths."""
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
    origins: np.ndarray,
    suns: np.ndarray,
    ambient: float,
    samples: np.ndarray,
    middle_row: float,
    row_s: float,
) -> None:
    """Draws one body. `boxes[part]` is x0, y0, x1, y1; a sample is a pixel's offset in x, y and seconds."""
    scratch = _new_scratch()
    left, top, right, bottom = boxes[0, 0], boxes[0, 1], boxes[0, 2], boxes[0, 3]
    for box in boxes:
        left = min(left, box[0])
        top = min(top, box[1])
        right = max(right, box[2])
        bottom = max(bottom, box[3])
    for y in range(top, bottom):
        for x0 in range(left, right, _RUN):
            for i in range(_RUN):
                scratch[_RANGE + i] = _FAR
                scratch[_BLUE + i] = scratch[_GREEN + i] = scratch[_RED + i] = scratch[_HITS + i] = 0
            for sample in samples:
                time_s, at_y = sample[2] + (y - middle_row) * row_s, y + sample[1]
                for index in range(len(parts)):
                    box, ray, origin, sun = boxes[index], rays[index], origins[index], suns[index]
                    if not (box[1] <= y < box[3] and box[0] - _RUN < x0 < box[2]):
                        continue
                    lines = (
                        row_at(ray, 0, time_s, at_y),
                        row_at(ray, 1, time_s, at_y),
                        row_at(ray, 2, time_s, at_y),
                    )
                    start = (
                        float32(origin[0, 0] + time_s * origin[1, 0]),
                        float32(origin[0, 1] + time_s * origin[1, 1]),
                        float32(origin[0, 2] + time_s * origin[1, 2]),
                    )
                    to_sun = float32(sun[0]), float32(sun[1]), float32(sun[2])
                    _cast_rays(scratch, parts[index], index, lines, start, to_sun, float32(x0 + sample[0]))
                _shade(scratch, parts, ambient)
            share = float32(1 / len(samples))
            for channel in range(3):
                for i in range(min(_RUN, right - x0)):
                    behind = canvas[y, channel, x0 + i] * (float32(1) - scratch[_HITS + i] * share)
                    canvas[y, channel, x0 + i] = behind + scratch[_BLUE + channel * _RUN + i] * share
