"""Three-vectors as tuples, for compiled code that may not allocate."""

import math
from typing import Any

import numpy as np

from ....kernels.simt import helper
from ..threat import Vector

Record = Any  # an element of a structured array, whose fields compiled code reads as attributes


@helper
def vector(array: Any, first: int = 0) -> Vector:
    return np.float64(array[first]), np.float64(array[first + 1]), np.float64(array[first + 2])


@helper
def store(array: np.ndarray, first: int, value: Vector) -> None:
    array[first], array[first + 1], array[first + 2] = value


@helper
def scaled(a: Vector, factor: float) -> Vector:
    return a[0] * factor, a[1] * factor, a[2] * factor


@helper
def plus(a: Vector, b: Vector, factor: float) -> Vector:
    """a + factor * b"""
    return a[0] + factor * b[0], a[1] + factor * b[1], a[2] + factor * b[2]


@helper
def dot(a: Vector, b: Vector) -> float:
    return a[0] * b[0] + a[1] * b[1] + a[2] * b[2]


@helper
def cross(a: Vector, b: Vector) -> Vector:
    return a[1] * b[2] - a[2] * b[1], a[2] * b[0] - a[0] * b[2], a[0] * b[1] - a[1] * b[0]


@helper
def length(a: Vector) -> float:
    return math.sqrt(dot(a, a))


@helper
def unit(a: Vector) -> Vector:
    return scaled(a, 1 / max(length(a), 1e-12))


@helper
def square_to(direction: Vector, down: Vector) -> tuple:
    """Two unit vectors square to a unit `direction`: a level one, and the one most nearly up."""
    side = cross(down, direction)
    if length(side) < 0.05:
        side = cross((1.0, 0.0, 0.0) if abs(direction[0]) < 0.7 else (0.0, 0.0, 1.0), direction)
    side = unit(side)
    return side, cross(side, direction)


@helper
def turned(rotation: np.ndarray, a: Vector) -> Vector:
    return dot(vector(rotation[0]), a), dot(vector(rotation[1]), a), dot(vector(rotation[2]), a)


@helper
def turned_back(rotation: np.ndarray, a: Vector) -> Vector:
    return plus(plus(scaled(vector(rotation[0]), a[0]), vector(rotation[1]), a[1]), vector(rotation[2]), a[2])
