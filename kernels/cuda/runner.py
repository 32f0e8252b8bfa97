"""Runs a program on the GPU with one graph launch and one sync."""

import warnings
from functools import partial
from itertools import accumulate
from typing import Any, Dict, List, Sequence

import numpy as np
from numba import cuda

from ..program import Program
from .driver import Graph, Stream, Transfer, address_of
from .simt import SHARED_BYTES, for_cuda

_SMALL_BYTES = 64 << 10  # the host copies this much in less time than a call to the driver takes
_ALIGNMENT = 256


class _StagingBuffer:
    """Packs a program's small inputs and outputs in pinned memory, for one copy each way in the graph."""

    def __init__(self, inputs: Sequence[np.ndarray], outputs: Sequence[np.ndarray], stream: Stream) -> None:
        self._arrays, self._stream = _arrays_by_id([*inputs, *outputs]), stream
        sizes = [-(-each.nbytes // _ALIGNMENT) * _ALIGNMENT for each in self._arrays.values()]
        self._starts, self._size = dict(zip(self._arrays, accumulate([0, *sizes]))), sum(sizes)
        self._inputs_end = sum(sizes[: len(inputs)])
        self._outputs_start = min((self._starts[id(each)] for each in outputs), default=self._size)
        self._pinned = cuda.pinned_array(max(self._size, 1), np.uint8)
        self._device = cuda.to_device(self._pinned)
        self.on_host, self.on_device = self._views(self._pinned), self._views(self._device)

    def reset(self) -> None:
        """Gives the device what the host's own arrays hold."""
        for key, array in self._arrays.items():
            self.on_host[key][...] = array
        self._device.copy_to_device(self._pinned)

    def upload(self) -> None:
        if self._inputs_end:
            self._stream.copy("HtoD", address_of(self._device), self._pinned.ctypes.data, self._inputs_end)

    def download(self) -> None:
        start = self._outputs_start
        if start < self._size:
            ends = self._pinned.ctypes.data + start, address_of(self._device) + start
            self._stream.copy("DtoH", *ends, self._size - start)

    def _views(self, buffer: Any) -> Dict[int, Any]:
        return {
            key: buffer[start : start + array.nbytes].view(array.dtype).reshape(array.shape)
            for (key, array), start in zip(self._arrays.items(), self._starts.values())
        }


class CudaRunner:
    """Captures a program as a CUDA graph, and keeps all its arrays on the device."""

    def __init__(self, program: Program) -> None:
        self.program, self._numba_stream = program, cuda.stream()
        self._stream = stream = Stream(self._numba_stream)
        self._staging = staging = _StagingBuffer(_small(program.inputs), _small(program.outputs), stream)
        arguments = [each for step in program.steps for each in step.arguments]
        separate = {
            key: each for key, each in _arrays_by_id(arguments).items() if key not in staging.on_device
        }
        self._on_device = {
            **staging.on_device,
            **{key: cuda.to_device(each) for key, each in separate.items()},
        }
        self._uploads = [
            Transfer(self._on_device[key], stream).upload
            if key in separate
            else partial(np.copyto, staging.on_host[key])
            for key in map(id, program.inputs)
        ]
        self._downloads = [
            (Transfer(self._on_device[id(each)], stream).download, each)
            for each in program.outputs
            if id(each) in separate
        ]
        self._small_outputs = [(each, staging.on_host[id(each)]) for each in _small(program.outputs)]
        # Compiling and loading are not allowed during capture, so launch everything once before it.
        staging.reset()
        self._enqueue()
        stream.wait()
        self._graph = Graph(stream, self._enqueue)
        self._graph.launch()  # so that a GPU which cannot run it fails here, and not at the first frame
        stream.wait()
        staging.reset()
        for key, array in separate.items():
            self._on_device[key].copy_to_device(array)

    def __call__(self, *inputs: np.ndarray) -> None:
        for upload, given in zip(self._uploads, inputs):
            upload(given)
        self._graph.launch()
        for download, output in self._downloads:
            download(output)
        self._stream.wait()
        for output, pinned in self._small_outputs:
            output[...] = pinned

    def address(self, array: np.ndarray) -> int:
        """Returns the device address of one of the program's arrays, for a library on the same context."""
        return address_of(self._on_device[id(array)])

    def _enqueue(self) -> None:
        self._staging.upload()
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", message=".*Grid size")  # some steps are small by nature
            for step in self.program.steps:
                arguments = [self._on_device.get(id(each), each) for each in step.arguments]
                kernel = for_cuda(step.kernel, step.threads)
                kernel[step.blocks, step.threads, self._numba_stream, SHARED_BYTES](*arguments)
        self._staging.download()


def _arrays_by_id(arguments: Sequence[Any]) -> Dict[int, np.ndarray]:
    return {id(each): each for each in arguments if isinstance(each, np.ndarray)}


def _small(arrays: Sequence[np.ndarray]) -> List[np.ndarray]:
    return [each for each in arrays if each.nbytes <= _SMALL_BYTES]
