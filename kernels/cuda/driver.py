"""The few CUDA driver calls that neither Numba 0.56 nor pycuda wraps. CUDA 10.1 has them all."""

import ctypes
import threading
import weakref
from functools import lru_cache
from typing import Any, Callable, Dict, Optional, Tuple

import numpy as np

_CAPTURE_MODE_THREAD_LOCAL = 1


class GpuError(OSError):
    """A driver call failed. It is an OSError since, like a full disk, it is no fault of the program."""


@lru_cache(maxsize=None)
def _driver() -> ctypes.CDLL:
    return ctypes.CDLL("libcuda.so.1")


def _call(name: str, *arguments: Any) -> None:
    status = getattr(_driver(), name)(*arguments)
    if status:
        raise GpuError(f"the GPU failed: {name} returned CUDA error {status}")


def address_of(on_device: Any) -> int:
    return on_device.__cuda_array_interface__["data"][0]


class Stream:
    """A CUDA stream. Its work is done in order, and all of it by the time `wait` returns."""

    def __init__(self, numba_stream: Any) -> None:
        self.handle = ctypes.c_void_p(int(getattr(numba_stream.handle, "value", numba_stream.handle)))

    def copy(self, direction: str, target: int, source: int, size: int) -> None:
        """Enqueues a copy. `direction` is HtoD, DtoH or DtoD, for host and device."""
        ends = ctypes.c_void_p(target), ctypes.c_void_p(source)
        _call(f"cuMemcpy{direction}Async_v2", *ends, ctypes.c_size_t(size), self.handle)

    def wait(self) -> None:
        _call("cuStreamSynchronize", self.handle)


class Graph:
    """A CUDA graph of the work that `enqueue` puts on a stream, captured once."""

    def __init__(self, stream: Stream, enqueue: Callable[[], None]) -> None:
        self._stream, self._executable, graph = stream.handle, ctypes.c_void_p(), ctypes.c_void_p()
        _call("cuStreamBeginCapture_v2", self._stream, _CAPTURE_MODE_THREAD_LOCAL)
        try:
            enqueue()
        finally:
            _call("cuStreamEndCapture", self._stream, ctypes.byref(graph))
        _call("cuGraphInstantiate", ctypes.byref(self._executable), graph, None, None, ctypes.c_size_t(0))
        _call("cuGraphDestroy", graph)
        weakref.finalize(self, _driver().cuGraphExecDestroy, self._executable)

    def launch(self) -> None:
        _call("cuGraphLaunch", self._executable, self._stream)


class _FrameScope(threading.local):
    """`with one_frame:` promises that no picture changes, so that several programs upload it only once."""

    # For each address on the device, the host's and its array, which is held so that none takes its place.
    uploaded: Optional[Dict[int, Tuple[int, np.ndarray]]] = None

    def __enter__(self) -> None:
        self.uploaded = {}

    def __exit__(self, *_: object) -> None:
        self.uploaded = None


one_frame = _FrameScope()


class Transfer:
    """Moves arrays to or from one device buffer where they lie, with no copy of our own.

    Each is contiguous, of the buffer's size, and left alone until the stream has been waited for.

    The driver stages the copy. Pinning these arrays (cuMemHostRegister) would be quicker, but once any child
    process has been forked, Linux 5.10 may move ours to new pages and leave the GPU reading the old frame.
    """

    def __init__(self, on_device: Any, stream: Stream) -> None:
        self._address, self._size, self._stream = address_of(on_device), on_device.nbytes, stream

    def upload(self, array: np.ndarray) -> None:
        source, uploaded = array.ctypes.data, one_frame.uploaded
        if uploaded is not None:
            uploaded.pop(self._address, None)
            for place, (start, earlier) in uploaded.items():
                if start == source and earlier.nbytes == self._size:
                    self._stream.copy("DtoD", self._address, place, self._size)
                    return
            uploaded[self._address] = source, array
        self._stream.copy("HtoD", self._address, source, self._size)

    def download(self, array: np.ndarray) -> None:
        self._stream.copy("DtoH", array.ctypes.data, self._address, self._size)
