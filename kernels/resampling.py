"""Linear interpolation from a coarse grid to a fine one."""

from typing import Any, Tuple

from numpy import float32 as f32
from numpy import int32

from .simt import helper


@helper
def between(index: int, size: int, cells: int) -> Tuple[Any, Any, Any]:
    """The cells whose centres lie either side of one of `size` places, and how far it is to the second."""
    place = (f32(int32(index)) + f32(0.5)) * (f32(cells) / f32(size)) - f32(0.5)
    place = min(max(place, f32(0)), f32(cells - 1))
    before = int32(place)
    return before, min(int32(before + 1), int32(cells - 1)), place - f32(before)
