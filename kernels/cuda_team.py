"""The CUDA meanings of `team`'s words, and the CUDA form of any kernel written in them."""

from functools import lru_cache
from types import FunctionType
from typing import Any, Callable

from numba import config, cuda
from numba.extending import is_jitted

from . import team
from .team import WARP

_WHOLE_WARP = 0xFFFFFFFF


def jobs(count: int) -> range:
    return range(cuda.blockIdx.x, count, cuda.gridDim.x)


def lanes(count: int) -> range:
    return range(cuda.threadIdx.x, count, cuda.blockDim.x)


def team_number() -> int:
    return cuda.blockIdx.x


def tuned(on_cpu: int, on_gpu: int) -> int:
    return on_gpu


def leads() -> bool:
    return cuda.threadIdx.x == 0


def sync() -> None:
    cuda.syncthreads()


def total(value: Any) -> Any:
    reach = WARP // 2
    while reach:
        value += cuda.shfl_xor_sync(_WHOLE_WARP, value, reach)
        reach >>= 1
    return value


def greatest(value: Any) -> Any:
    reach = WARP // 2
    while reach:
        value = max(value, cuda.shfl_xor_sync(_WHOLE_WARP, value, reach))
        reach >>= 1
    return value


def add_to(array: Any, index: int, value: Any) -> Any:
    return cuda.atomic.add(array, index, value)


_WORDS = {
    getattr(team, word.__name__): word
    for word in (jobs, lanes, team_number, tuned, leads, sync, total, greatest, add_to)
}


@lru_cache(maxsize=None)
def _device_function(helper: Any) -> Any:
    function = _WORDS.get(helper) or with_device_helpers(helper)
    return function if config.ENABLE_CUDASIM else cuda.jit(device=True, fastmath=True)(function)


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


@lru_cache(maxsize=None)
def for_cuda(kernel: Any) -> Any:
    """A kernel as CUDA runs it, cached on disk."""
    return cuda.jit(cache=True, fastmath=True)(with_device_helpers(kernel))
