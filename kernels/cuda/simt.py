"""The CUDA versions of `simt`'s primitives, and the CUDA form of any kernel that is written with them."""

from functools import lru_cache
from pathlib import Path
from types import FunctionType
from typing import Any, Callable, Optional

from numba import config, cuda
from numba.extending import is_jitted
from numpy import int64

from .. import simt
from ..compiler.cache import cached
from ..simt import WARP

_FULL_MASK = 0xFFFFFFFF
SHARED_BYTES = 8 * 32  # for every launch: an int64 for each warp of the largest block
_BLOCK_REGISTERS = 32 << 10  # sm_53's limit, which is half of most other chips'
_THREAD_REGISTERS = 255  # no chip's compiler uses more
_THREAD_GRANULARITY = 4 * WARP  # in a block's use of registers


def grid_stride(count: int) -> range:
    return range(cuda.blockIdx.x, count, cuda.gridDim.x)


def block_stride(count: int) -> range:
    return range(cuda.threadIdx.x, count, cuda.blockDim.x)


def block_index() -> int:
    return cuda.blockIdx.x


def per_backend(on_cpu: int, on_gpu: int) -> int:
    return on_gpu


def is_first_thread() -> bool:
    return cuda.threadIdx.x == 0


def syncthreads() -> None:
    cuda.syncthreads()


def _on_device(function: Callable[..., Any]) -> Any:
    return function if config.ENABLE_CUDASIM else cuda.jit(device=True, fastmath=True)(function)


@_on_device
def _warp_reduce(value: Any, is_sum: bool) -> Any:
    lane_mask = WARP // 2
    while lane_mask:
        other = cuda.shfl_xor_sync(_FULL_MASK, value, lane_mask)
        value = value + other if is_sum else max(value, other)
        lane_mask >>= 1
    return value


@_on_device
def _block_reduce(value: Any, is_sum: bool) -> Any:
    value = _warp_reduce(value, is_sum)
    if cuda.blockDim.x > WARP:
        # Sized at launch: Numba cannot link a fixed shared array that is reached by two routes.
        warps = cuda.shared.array(0, int64)
        warps[cuda.threadIdx.x // WARP] = value
        cuda.syncthreads()
        value = warps[0]
        for warp in range(1, cuda.blockDim.x // WARP):
            value = value + warps[warp] if is_sum else max(value, warps[warp])
        cuda.syncthreads()
    return value


def block_sum(value: Any) -> Any:
    return _block_reduce(value, True)


def block_max(value: Any) -> Any:
    return _block_reduce(value, False)


def warp_sum(value: Any) -> Any:
    return _warp_reduce(value, True)


def add_narrow(total: Any, value: Any) -> Any:
    return type(total)(total + value)


def atomic_add(array: Any, index: int, value: Any) -> Any:
    return cuda.atomic.add(array, index, value)


_PRIMITIVES = (
    grid_stride,
    block_stride,
    block_index,
    per_backend,
    is_first_thread,
    syncthreads,
    block_sum,
    block_max,
    warp_sum,
    add_narrow,
    atomic_add,
)
_CUDA_VERSIONS = {getattr(simt, each.__name__): each for each in _PRIMITIVES}


@lru_cache(maxsize=None)
def _device_function(helper: Any) -> Any:
    return _on_device(_CUDA_VERSIONS.get(helper) or with_device_helpers(helper))


def with_device_helpers(compiled: Any) -> Callable[..., Any]:
    """Returns a copy of a kernel's or helper's Python function that calls each helper's CUDA form."""
    function = compiled.py_func
    namespace = dict(function.__globals__)
    for name in function.__code__.co_names:
        if is_jitted(namespace.get(name)):
            namespace[name] = _device_function(namespace[name])
    copy = FunctionType(function.__code__, namespace, function.__name__)
    copy.__qualname__ = f"{function.__qualname__}_cuda"
    return copy


def for_cuda(kernel: Any, block_threads: int) -> Any:
    """Returns a kernel's CUDA form, with few enough registers for blocks of this size on any chip."""
    threads = -(-block_threads // _THREAD_GRANULARITY) * _THREAD_GRANULARITY
    registers = _BLOCK_REGISTERS // threads // 8 * 8  # they are given out in eights
    return _cuda_kernel(kernel, registers if registers < _THREAD_REGISTERS else None)


@lru_cache(maxsize=None)
def _cuda_kernel(kernel: Any, max_registers: Optional[int]) -> Any:
    function = with_device_helpers(kernel)
    function.__qualname__ += f"_{max_registers}"  # Numba's disk cache goes by the name, and not the options
    return cached(cuda.jit(fastmath=True, max_registers=max_registers)(function), Path(__file__))
