"""LLVM intrinsics and small helpers for the renderer's kernels, which run on the CPU only."""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import from_dtype, types
from numba.core import cgutils
from numba.extending import intrinsic

from ..simt import helper

# Inside a kernel these are casts, which NumPy's own annotations do not describe.
float32: Any = np.float32
int32: Any = np.int32
uint32: Any = np.uint32


def stack_allocator(kind: Any, count: int) -> Any:
    """Makes an intrinsic that allocates `count` items on the stack. With no aliasing, loops vectorise."""
    item = from_dtype(kind)

    def build(context: Any, builder: Any, _signature: Any, _arguments: Any) -> Any:
        return cgutils.alloca_once(builder, context.get_data_type(item), size=count)

    def reserve(_typing: Any) -> Any:
        return types.CPointer(item)(), build

    return intrinsic(reserve)


@intrinsic
def copy_four(_typing: Any, source: Any, start: Any, target: Any, place: Any) -> Any:
    """Moves four uint32 from an array to the stack as one vector, which LLVM would gather one by one."""

    def build(context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
        array = context.make_array(source)(context, builder, arguments[0])
        first = context.cast(builder, arguments[1], start, types.intp)
        ends = builder.gep(arguments[2], [arguments[3]]), builder.gep(array.data, [first])
        cgutils.raw_memcpy(builder, *ends, context.get_constant(types.intp, 4), 4)
        return context.get_dummy_value()

    return types.none(source, start, target, place), build


@intrinsic
def prefetch(_typing: Any, source: Any, index: Any) -> Any:
    """Asks for an item to be brought into the cache. It may lie outside the array."""

    def build(context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
        item = builder.gep(context.make_array(source)(context, builder, arguments[0]).data, [arguments[1]])
        pointer = builder.bitcast(item, cgutils.voidptr_t)
        flags = [cgutils.int32_t(each) for each in (0, 2, 1)]
        kind = ir.FunctionType(ir.VoidType(), [pointer.type, *(flag.type for flag in flags)])
        builder.call(
            cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0i8"), [pointer, *flags]
        )
        return context.get_dummy_value()

    return types.none(source, types.intp), build


@helper
def clamp(value: float, low: float, high: float) -> Any:
    """Clamps in float32. NaN becomes `low`."""
    above = value if value > float32(low) else float32(low)
    return above if above < float32(high) else float32(high)


@helper
def row_at(matrices: np.ndarray, row: int, time_s: float, y: float) -> Any:
    """One row of (matrices[0] + time_s * matrices[1]) @ (x, y, 1), as its slopes and its value at x = 0."""
    along_x = matrices[0, row, 0] + time_s * matrices[1, row, 0]
    along_y = matrices[0, row, 1] + time_s * matrices[1, row, 1]
    start = matrices[0, row, 2] + time_s * matrices[1, row, 2] + y * along_y
    return float32(along_x), float32(along_y), float32(start)
