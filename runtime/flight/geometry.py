"""Three-vectors as tuples, which at this size are many times quicker than arrays."""

import math
from typing import Optional, Tuple

from ..perception.threat import Vector

Rotation = Tuple[Vector, Vector, Vector]  # rows; body to world
Quaternion = Tuple[float, float, float, float]  # w, x, y, z

ZERO: Vector = (0.0, 0.0, 0.0)
FORWARD: Vector = (1.0, 0.0, 0.0)
UP: Vector = (0.0, 0.0, -1.0)


def add(a: Vector, b: Vector, times: float = 1.0) -> Vector:
    return (a[0] + b[0] * times, a[1] + b[1] * times, a[2] + b[2] * times)


def subtract(a: Vector, b: Vector) -> Vector:
    return (a[0] - b[0], a[1] - b[1], a[2] - b[2])


def scale(a: Vector, times: float) -> Vector:
    return (a[0] * times, a[1] * times, a[2] * times)


def dot(a: Vector, b: Vector) -> float:
    return a[0] * b[0] + a[1] * b[1] + a[2] * b[2]


def length(a: Vector) -> float:
    return math.hypot(*a)


def limited(a: Vector, most: float) -> Vector:
    size = length(a)
    return a if size <= most else scale(a, most / size)


def finite(values: Tuple[float, ...]) -> bool:
    return all(map(math.isfinite, values))


def unit(a: Optional[Vector]) -> Optional[Vector]:
    """The direction of `a`, or None where it has none."""
    if a is None:
        return None
    size = length(a)
    return scale(a, 1 / size) if 1e-6 < size < math.inf else None


def across(a: Vector, axis: Vector) -> Vector:
    """`a` without its part along `axis`, which is a unit vector or zero."""
    return add(a, axis, -dot(a, axis))


def to_world(rotation: Rotation, a: Vector) -> Vector:
    (xx, xy, xz), (yx, yy, yz), (zx, zy, zz) = rotation
    x, y, z = a
    return (xx * x + xy * y + xz * z, yx * x + yy * y + yz * z, zx * x + zy * y + zz * z)


def to_body(rotation: Rotation, a: Vector) -> Vector:
    (xx, xy, xz), (yx, yy, yz), (zx, zy, zz) = rotation
    x, y, z = a
    return (xx * x + yx * y + zx * z, xy * x + yy * y + zy * z, xz * x + yz * y + zz * z)


def heading_rad(rotation: Rotation) -> float:
    return math.atan2(rotation[1][0], rotation[0][0])


def from_euler(roll: float, pitch: float, yaw: float) -> Quaternion:
    cr, sr, cp, sp = math.cos(roll / 2), math.sin(roll / 2), math.cos(pitch / 2), math.sin(pitch / 2)
    return multiply((math.cos(yaw / 2), 0.0, 0.0, math.sin(yaw / 2)), (cp * cr, cp * sr, sp * cr, -sp * sr))


def from_rotation_vector(rotation_rad: Vector) -> Quaternion:
    """The rotation about `rotation_rad` by its length."""
    x, y, z = rotation_rad
    angle = math.hypot(x, y, z)
    times = math.sin(angle / 2) / angle if angle else 0.5
    return (math.cos(angle / 2), x * times, y * times, z * times)


def multiply(p: Quaternion, q: Quaternion) -> Quaternion:
    (a, b, c, d), (w, x, y, z) = p, q
    return (
        a * w - b * x - c * y - d * z,
        a * x + b * w + c * z - d * y,
        a * y - b * z + c * w + d * x,
        a * z + b * y - c * x + d * w,
    )


def to_rotation(q: Quaternion) -> Rotation:
    """`q` need not have unit length."""
    w, x, y, z = q
    s = 2 / (w * w + x * x + y * y + z * z)
    return (
        (1 - s * (y * y + z * z), s * (x * y - w * z), s * (x * z + w * y)),
        (s * (x * y + w * z), 1 - s * (x * x + z * z), s * (y * z - w * x)),
        (s * (x * z - w * y), s * (y * z + w * x), 1 - s * (x * x + y * y)),
    )


LEVEL = to_rotation((1.0, 0.0, 0.0, 0.0))


def in_words(direction: Vector) -> str:
    """A body-frame unit vector, such as "up and left"."""
    names = (("back", "forward"), ("left", "right"), ("up", "down"))
    parts = sorted(zip(direction, names), key=lambda pair: -abs(pair[0]))
    return " and ".join(name[part > 0] for part, name in parts if abs(part) > 0.4)
