"""The SIMT primitives with which a kernel is written once for both the CPU and CUDA.

A kernel shares work items among thread blocks with a grid-stride loop, and each item among a block's
threads with a block-stride loop. The CPU has one block of one thread, so the same source becomes plain
loops that LLVM can vectorise. These are the CPU versions; `cuda.simt` has the others.

Kernels use only integers and float32. In Numba `int / int`, `float32 * int` and `float32 * 0.5` are
all float64, which is 32 times slower on a Jetson: wrap such operands in `float32()`.
"""

from typing import Any, Callable, Iterable

import numpy as np

from .compiler.intrinsics import add_without_widening, count_to
from .compiler.jit import Helper, compile_kernel

WARP = 32


def kernel(function: Callable[..., Any]) -> Any:
    """Compiles a function that Python calls, cached on disk. An array that it writes is passed only once."""
    return compile_kernel(function)


def helper(function: Callable[..., Any]) -> Any:
    """Compiles a device function: one that only kernels call."""
    return Helper(function)


@helper
def grid_stride(count: int) -> Iterable[int]:
    """Yields this thread block's share of `count` independent work items."""
    return count_to(count)


@helper
def block_stride(count: int) -> Iterable[int]:
    """Yields this thread's share of the `count` elements of a work item."""
    return count_to(count)


@helper
def block_index() -> int:
    """Returns blockIdx.x: the row of a scratch array that this block may use."""
    return 0


@helper
def per_backend(on_cpu: int, on_gpu: int) -> int:
    """Chooses a size that suits the backend. It must never change the result."""
    return on_cpu


@helper
def is_first_thread() -> bool:
    """True in exactly one thread of the block."""
    return True


@helper
def syncthreads() -> None:
    """Waits until every thread of the block has come this far, and can read what the others wrote."""


@helper
def block_sum(value: Any) -> Any:
    """Sums every thread's integer. All must call, and the block must be whole warps wide."""
    return value


@helper
def block_max(value: Any) -> Any:
    """Returns the maximum of every thread's integer, on the same terms as `block_sum`."""
    return value


@helper
def warp_sum(value: Any) -> Any:
    """Sums every thread's float32, in a block that is one warp wide."""
    return value


@helper
def block_sum_rounded(value: Any) -> Any:
    """Sums every thread's float32 to within a few units, in any block that `block_sum` serves."""
    return np.float32(block_sum(np.int64(value)))


@helper
def add_narrow(total: Any, value: Any) -> Any:
    """Adds in the integer type of `total`. Only such a running sum is vectorised on a Nano."""
    return add_without_widening(total, value)


@helper
def atomic_add(array: np.ndarray, index: int, value: Any) -> Any:
    """Adds to an integer that other threads or blocks add to as well. Returns what it held before."""
    before = array[index]
    array[index] = before + value
    return before


@helper
def at(row: np.ndarray, index: int) -> Any:
    """Reads an integer element as int32. Unlike `row[index]` it spends nothing on negative indices."""
    return np.int32(row[np.uintp(index)])


@helper
def put(row: np.ndarray, index: int, value: Any) -> None:
    """Writes an element, as `at` reads one."""
    row[np.uintp(index)] = value


@helper
def floor(value: Any) -> Any:
    """Rounds a float32 down to an integer, without passing through float64."""
    whole = np.int32(value)
    return whole - np.int32(np.float32(whole) > value)
