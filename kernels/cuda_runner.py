"""Runs a program on the GPU with one graph launch and one sync."""

import ctypes
import warnings
import weakref
from typing import Any, Callable

import numpy as np
from numba import cuda

from .cuda_team import for_cuda
from .program import Program

_CAPTURE_THIS_THREAD = 1


class Graph:
    """The work that `enqueue` puts on a stream, recorded once.

    Calls the driver directly, as neither Numba 0.56 nor pycuda wraps capture. CUDA 10.1 has every call.
    """

    def __init__(self, stream: Any, enqueue: Callable[[], None]) -> None:
        self._driver = ctypes.CDLL("libcuda.so.1")
        self._stream = ctypes.c_void_p(int(getattr(stream.handle, "value", stream.handle)))
        self._executable = ctypes.c_void_p()
        graph = ctypes.c_void_p()
        self._call("cuStreamBeginCapture_v2", self._stream, _CAPTURE_THIS_THREAD)
        try:
            enqueue()
        finally:
            self._call("cuStreamEndCapture", self._stream, ctypes.byref(graph))
        self._call(
            "cuGraphInstantiate", ctypes.byref(self._executable), graph, None, None, ctypes.c_size_t(0)
        )
        self._call("cuGraphDestroy", graph)
        weakref.finalize(self, self._driver.cuGraphExecDestroy, self._executable)

    def run(self) -> None:
        self._call("cuGraphLaunch", self._executable, self._stream)
        self._call("cuStreamSynchronize", self._stream)

    def _call(self, name: str, *arguments: Any) -> None:
        status = getattr(self._driver, name)(*arguments)
        if status:
            raise RuntimeError(f"the GPU failed: {name} returned CUDA error {status}")


class CudaRunner:
    """Keeps every array of a program on the device. Pinned buffers only hand inputs and outputs over."""

    def __init__(self, program: Program) -> None:
        arrays = [each for step in program.steps for each in step.arguments if isinstance(each, np.ndarray)]
        self._on_device = {id(each): cuda.to_device(each) for each in {id(a): a for a in arrays}.values()}
        self._program = program
        self._inputs = [cuda.pinned_array_like(each) for each in program.inputs]
        self._outputs = [cuda.pinned_array_like(each) for each in program.outputs]
        self._stream = cuda.stream()
        # Compiling and loading are not allowed during capture, so launch everything once before it.
        for pinned, stand_in in zip(self._inputs, program.inputs):
            pinned[...] = stand_in
        self._enqueue()
        self._stream.synchronize()
        for each in arrays:
            self._on_device[id(each)].copy_to_device(each)
        self._graph = Graph(self._stream, self._enqueue)

    def __call__(self, *inputs: np.ndarray) -> None:
        for pinned, given in zip(self._inputs, inputs):
            pinned[...] = given
        self._graph.run()
        for output, pinned in zip(self._program.outputs, self._outputs):
            output[...] = pinned

    def _enqueue(self) -> None:
        program, stream = self._program, self._stream
        for pinned, stand_in in zip(self._inputs, program.inputs):
            self._on_device[id(stand_in)].copy_to_device(pinned, stream=stream)
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", message=".*Grid size")  # some steps are small by nature
            for step in program.steps:
                arguments = [self._on_device.get(id(each), each) for each in step.arguments]
                for_cuda(step.kernel)[step.teams, step.lanes, stream](*arguments)
        for pinned, output in zip(self._outputs, program.outputs):
            self._on_device[id(output)].copy_to_host(pinned, stream=stream)
