"""Stack memory for the simulator's kernels, which run on the CPU only."""

from typing import Any

import numpy as np
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from .team import helper


@intrinsic(prefer_literal=True)
def on_stack(_typing: Any, kind: Any, count: Any) -> Any:
    """A pointer to a constant number of items. Nothing can alias them, so loops that fill them vectorise."""

    def build(context: Any, builder: Any, _signature: Any, _arguments: Any) -> Any:
        return cgutils.alloca_once(builder, context.get_data_type(kind.dtype), size=count.literal_value)

    return types.CPointer(kind.dtype)(kind, count), build


@helper
def clamp(value: float, low: float, high: float) -> Any:
    """In float32, with NaN going to `low`."""
    above = value if value > np.float32(low) else np.float32(low)
    return above if above < np.float32(high) else np.float32(high)


@helper
def row_at(matrices: np.ndarray, row: int, time_s: float, y: float) -> Any:
    """One row of (matrices[0] + time_s * matrices[1]) @ (x, y, 1), as its slopes and its value at x = 0."""
    along_x = matrices[0, row, 0] + time_s * matrices[1, row, 0]
    along_y = matrices[0, row, 1] + time_s * matrices[1, row, 1]
    start = matrices[0, row, 2] + time_s * matrices[1, row, 2] + y * along_y
    return np.float32(along_x), np.float32(along_y), np.float32(start)
