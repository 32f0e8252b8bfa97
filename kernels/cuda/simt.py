"""The CUDA meanings of `team`'s words, and the CUDA form of any kernel written in them."""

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

_WHOLE_WARP = 0xFFFFFFFF
SHARED_BYTES = 8 * 32  # for every launch: an int64 for each warp of the widest team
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
def _over_warp(value: Any, adding: bool) -> Any:
    reach = WARP // 2
    while reach:
        other = cuda.shfl_xor_sync(_WHOLE_WARP, value, reach)
        value = value + other if adding else max(value, other)
        reach >>= 1
    return value


@_on_device
def _over_team(value: Any, adding: bool) -> Any:
    value = _over_warp(value, adding)
    if cuda.blockDim.x > WARP:
        # Sized at launch: Numba cannot link a fixed shared array that is reached by two routes.
        warps = cuda.shared.array(0, int64)
        warps[cuda.threadIdx.x // WARP] = value
        cuda.syncthreads()
        value = warps[0]
        for warp in range(1, cuda.blockDim.x // WARP):
            value = value + warps[warp] if adding else max(value, warps[warp])
        cuda.syncthreads()
    return value


def block_sum(value: Any) -> Any:
    return _over_team(value, True)


def block_max(value: Any) -> Any:
    return _over_team(value, False)


def warp_sum(value: Any) -> Any:
    return _over_warp(value, True)


def add_narrow(so_far: Any, value: Any) -> Any:
    return type(so_far)(so_far + value)


def atomic_add(array: Any, index: int, value: Any) -> Any:
    return cuda.atomic.add(array, index, value)


_WORDS = (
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
_MEANINGS = {getattr(simt, word.__name__): word for word in _WORDS}


@lru_cache(maxsize=None)
def _device_function(helper: Any) -> Any:
    return _on_device(_MEANINGS.get(helper) or with_device_helpers(helper))


def with_device_helpers(compiled: Any) -> Callable[..., Any]:
    """The Python function behind a kernel or helper, calling the CUDA form of each helper that it names."""
    function = compiled.py_func
    namespace = dict(function.__globals__)
    for name in function.__code__.co_names:
        if is_jitted(namespace.get(name)):
            namespace[name] = _device_function(namespace[name])
    twin = FunctionType(function.__code__, namespace, function.__name__)
    twin.__qualname__ = f"{function.__qualname__}_cuda"
    return twin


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
