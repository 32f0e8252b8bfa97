"""A stand-in for the CUDA driver, and for what `CudaRunner` uses of Numba. The CPU does the arithmetic.

It keeps the driver's rules: work waits on its stream until that is synchronised, a graph reads its memory
when it runs, a captured copy needs pinned memory, and a copy stays inside one device buffer. After a
`fork`, as on Linux 5.10, the process gets copies of its registered pages and the GPU keeps the old ones.
"""

import ctypes
from collections import Counter, defaultdict
from types import SimpleNamespace

import numpy as np
from jink.kernels.cuda import driver as cuda_driver
from jink.kernels.cuda import runner as cuda_runner


class DeviceArray(np.ndarray):
    @property
    def __cuda_array_interface__(self):
        return self.__array_interface__

    def copy_to_device(self, array):
        self[...] = array


def _holds(arrays, address, size):
    return any(0 <= address - each.ctypes.data <= each.nbytes - size for each in arrays)


class Gpu:
    """`calls` lists the driver's. `moved` counts the bytes copied each way, and `copies` how often."""

    def __init__(self, monkeypatch):
        self.calls, self.moved, self.copies, self.status = [], Counter(), Counter(), 0
        self._registered, self._old_pages, self._buffers, self._pinned = {}, {}, [], []
        self._work, self._graphs, self._captured = defaultdict(list), [], None
        numba = SimpleNamespace(
            stream=self._stream, to_device=self._to_device, pinned_array=self._pinned_array
        )
        monkeypatch.setattr(cuda_runner, "cuda", numba)
        monkeypatch.setattr(cuda_runner, "for_cuda", lambda kernel, _: _Launcher(kernel, self._put))
        monkeypatch.setattr(cuda_driver, "_driver", lambda: self)

    def clear(self):
        for each in (self.calls, self.moved, self.copies):
            each.clear()

    def fork(self):
        self._old_pages = {at: ctypes.string_at(at, size) for at, size in self._registered.items()}

    def __getattr__(self, name):
        def call(*arguments):
            self.calls.append(name)
            values = [getattr(each, "_obj", getattr(each, "value", each)) for each in arguments]
            if name.startswith("cuMemcpy"):
                return self._copy(name[8:12], *values)
            return self.status or getattr(Gpu, f"_{name}")(self, *values) or 0

        return call

    def _stream(self):
        self._work[len(self._work) + 1] = []
        return SimpleNamespace(handle=ctypes.c_void_p(len(self._work)))

    def _to_device(self, array):
        self._buffers.append(array.copy())
        return self._buffers[-1].view(DeviceArray)

    def _pinned_array(self, size, kind):
        self._pinned.append(np.full(size, 0xAB, kind))
        return self._pinned[-1]

    def _put(self, stream, work):
        (self._work[stream] if self._captured is None else self._captured).append(work)

    def _copy(self, way, target, source, size, stream):
        for side, address in ((way[0], source), (way[-1], target)):
            assert _holds(self._buffers, address, size) == (side == "D")
            assert side == "D" or self._captured is None or _holds(self._pinned, address, size)

        def copy():
            if target not in self._old_pages:
                ctypes.memmove(target, self._old_pages.get(source, source), size)
            self.moved[way] += size
            self.copies[way] += 1

        self._put(stream, copy)
        return self.status

    def _cuStreamSynchronize(self, stream):
        assert self._captured is None
        while self._work[stream]:
            self._work[stream].pop(0)()

    def _cuStreamBeginCapture_v2(self, *_):
        self._captured = []

    def _cuStreamEndCapture(self, _, graph):
        self._graphs.append(self._captured)
        self._captured, graph.value = None, len(self._graphs)

    def _cuGraphInstantiate(self, executable, graph, *_):
        executable.value = graph

    def _cuGraphLaunch(self, executable, stream):
        self._work[stream] += self._graphs[executable - 1]

    def _cuGraphDestroy(self, _):
        pass

    _cuGraphExecDestroy = _cuGraphDestroy

    def _cuMemHostRegister_v2(self, address, size, _):
        self._registered[address] = size


class _Launcher:
    def __init__(self, kernel, put):
        self._kernel, self._put = kernel, put

    def __getitem__(self, shape):
        def launch(*arguments):
            assert all(isinstance(each, (DeviceArray, np.generic)) for each in arguments)
            plain = [np.asarray(each) if isinstance(each, DeviceArray) else each for each in arguments]
            self._put(shape[2].handle.value, lambda: self._kernel(*plain))

        return launch
