"""The few words in which a kernel is written once for both the CPU and CUDA.

A kernel splits its work into `jobs`, and each job among the `lanes` of a team. On CUDA a team is a
thread block. On the CPU it has one lane and takes every job, so the same text becomes plain loops
that LLVM can vectorise. These are the CPU meanings; `cuda_team` has the others.

Kernels use only integers and float32. In Numba `int / int`, `float32 * int` and `float32 * 0.5` are
all float64, which is 32 times slower on a Jetson: wrap such operands in `float32()`.
"""

from typing import Any, Callable

import numpy as np
from numba import njit

# Without Numba's runtime a kernel cannot allocate, and array views cost no reference counting.
_OPTIONS: Any = {"_nrt": False, "error_model": "numpy", "nogil": True}


def kernel(function: Callable[..., Any]) -> Any:
    """Compiles a function that Python calls, and caches it on disk."""
    return njit(cache=True, **_OPTIONS)(function)


def helper(function: Callable[..., Any]) -> Any:
    """Compiles a function that only kernels call."""
    return njit(forceinline=True, no_cpython_wrapper=True, no_cfunc_wrapper=True, **_OPTIONS)(function)


@helper
def jobs(count: int) -> range:
    """This team's share of `count` independent jobs."""
    return range(count)


@helper
def lanes(count: int) -> range:
    """This lane's share of the `count` items of a job."""
    return range(count)


@helper
def leads() -> bool:
    """True in exactly one lane of the team."""
    return True


@helper
def sync() -> None:
    """Waits until every lane has come this far, and can read what the others wrote."""


@helper
def total(value: Any) -> Any:
    """The sum of every lane's value. The team must be WARP lanes wide, and all of them must call."""
    return value


@helper
def greatest(value: Any) -> Any:
    """The maximum of every lane's value, on the same terms as `total`."""
    return value


@helper
def add_to(array: np.ndarray, index: int, value: Any) -> None:
    """Adds to an integer that other lanes or teams add to as well."""
    array[index] += value


WARP = 32
