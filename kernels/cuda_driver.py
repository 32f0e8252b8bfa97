"""The few CUDA driver calls that neither Numba 0.56 nor pycuda wraps. CUDA 10.1 has them all."""

import ctypes
import weakref
from collections import OrderedDict, deque
from functools import lru_cache
from typing import Any, Callable, Deque

import numpy as np

_CAPTURE_THIS_THREAD = 1
_MOST_PINNED, _LARGEST_PINNED_BYTES = 8, 128 << 20


@lru_cache(maxsize=None)
def _driver() -> ctypes.CDLL:
    return ctypes.CDLL("libcuda.so.1")


def _call(name: str, *arguments: Any) -> None:
    status = getattr(_driver(), name)(*arguments)
    if status:
        raise RuntimeError(f"the GPU failed: {name} returned CUDA error {status}")


def _handle(stream: Any) -> ctypes.c_void_p:
    return ctypes.c_void_p(int(getattr(stream.handle, "value", stream.handle)))


class Graph:
    """The work that `enqueue` puts on a stream, recorded once."""

    def __init__(self, stream: Any, enqueue: Callable[[], None]) -> None:
        self._stream, self._executable, graph = _handle(stream), ctypes.c_void_p(), ctypes.c_void_p()
        _call("cuStreamBeginCapture_v2", self._stream, _CAPTURE_THIS_THREAD)
        try:
            enqueue()
        finally:
            _call("cuStreamEndCapture", self._stream, ctypes.byref(graph))
        _call("cuGraphInstantiate", ctypes.byref(self._executable), graph, None, None, ctypes.c_size_t(0))
        _call("cuGraphDestroy", graph)
        weakref.finalize(self, _driver().cuGraphExecDestroy, self._executable)

    def run(self) -> None:
        _call("cuGraphLaunch", self._executable, self._stream)
        _call("cuStreamSynchronize", self._stream)


class Upload:
    """Sends arrays to one device buffer from where they lie, with no copy of our own.

    A decoder's buffer that keeps coming back is pinned, which makes its upload three times faster. A Nano
    cannot pin, and there the driver stages the copy.
    """

    # For the whole process, as pinning is. Holding an array keeps it from being freed while it is pinned.
    _pinned: "OrderedDict[int, np.ndarray]" = OrderedDict()  # noqa: RUF012

    def __init__(self, on_device: Any, stream: Any) -> None:
        self._target = ctypes.c_uint64(on_device.__cuda_array_interface__["data"][0])
        self._size, self._stream = ctypes.c_size_t(on_device.nbytes), _handle(stream)
        self._recent: Deque[weakref.ref] = deque(maxlen=_MOST_PINNED // 2)
        self._can_pin = True

    def __call__(self, array: np.ndarray) -> None:
        """`array` is contiguous, of the buffer's size, and left alone until the stream has been synced."""
        owner = array.base if isinstance(array.base, np.ndarray) else array
        if self._can_pin and id(owner) not in self._pinned:
            self._pin_if_reused(owner)
        _call(
            "cuMemcpyHtoDAsync_v2", self._target, ctypes.c_void_p(array.ctypes.data), self._size, self._stream
        )

    def _pin_if_reused(self, owner: np.ndarray) -> None:
        if not any(seen() is owner for seen in self._recent):
            self._recent.append(weakref.ref(owner))
        elif owner.flags.owndata and owner.nbytes <= _LARGEST_PINNED_BYTES:
            if len(self._pinned) == _MOST_PINNED:
                oldest = next(iter(self._pinned))
                _call("cuStreamSynchronize", self._stream)  # the other eye may be on its way from there
                _call("cuMemHostUnregister", ctypes.c_void_p(self._pinned[oldest].ctypes.data))
                del self._pinned[oldest]
            address, size = ctypes.c_void_p(owner.ctypes.data), ctypes.c_size_t(owner.nbytes)
            self._can_pin = _driver().cuMemHostRegister_v2(address, size, 0) == 0
            if self._can_pin:
                self._pinned[id(owner)] = owner
