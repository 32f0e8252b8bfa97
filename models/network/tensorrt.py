"""TensorRT 8.2 to 10. All that differs between versions is in `build_plan` and `_launcher`.

`trt` is the tensorrt module and `driver` is pycuda.driver, on the primary context that Numba uses too.
"""

import math
from typing import Any, Callable, Dict, Mapping, Optional, Tuple

import numpy as np

from ...kernels.cuda.driver import GpuError
from .forms import NEXT_STATE, OUTPUT, STATE
from .model import Model

OLDEST = (8, 2)
_WORKSPACE_BYTES = 256 << 20


def version_of(trt: Any) -> Tuple[int, ...]:
    return tuple(int(part) for part in trt.__version__.split(".")[:2])


def build_plan(trt: Any, logger: Any, content: bytes, half: bool) -> bytes:
    """Compiles an ONNX model for this GPU, in FP16 if `half`."""
    builder = trt.Builder(logger)
    explicit_batch = getattr(trt.NetworkDefinitionCreationFlag, "EXPLICIT_BATCH", None)
    network = builder.create_network(0 if explicit_batch is None else 1 << int(explicit_batch))
    parser = trt.OnnxParser(network, logger)
    if not parser.parse(content):
        raise ValueError(f"TensorRT cannot read the model: {parser.get_error(0).desc()}")
    config = builder.create_builder_config()
    if hasattr(config, "set_memory_pool_limit"):
        config.set_memory_pool_limit(trt.MemoryPoolType.WORKSPACE, _WORKSPACE_BYTES)
    else:
        config.max_workspace_size = _WORKSPACE_BYTES
    if half:
        config.set_flag(trt.BuilderFlag.FP16)
    plan = builder.build_serialized_network(network, config)
    if plan is None:
        raise ValueError("TensorRT could not build the model, perhaps for want of memory")
    return bytes(plan)


def _launcher(engine: Any, context: Any, addresses: Mapping[str, int], stream: int) -> Callable[[], bool]:
    if hasattr(context, "execute_async_v3"):
        for name, address in addresses.items():
            context.set_tensor_address(name, address)
        return lambda: context.execute_async_v3(stream)
    bindings = [addresses[engine.get_binding_name(index)] for index in range(engine.num_bindings)]
    return lambda: context.execute_async_v2(bindings, stream)


class TensorRtEngine:
    """An `Engine` on its own CUDA stream, driven from the caller's thread. Only the output comes back."""

    def __init__(
        self,
        trt: Any,
        logger: Any,
        driver: Any,
        plan: bytes,
        model: Model,
        addresses: Optional[Mapping[str, int]],
    ) -> None:
        """`addresses` says where the device holds each tensor. Without them, `upload` fills its own."""
        self._driver, self._stream = driver, driver.Stream()
        self._runtime = trt.Runtime(logger)  # each of these must outlive the next
        self._engine = self._runtime.deserialize_cuda_engine(plan)
        self._context = None if self._engine is None else self._engine.create_execution_context()
        if self._context is None:
            raise ValueError("TensorRT refuses the engine")
        given = addresses or {}
        self._memory: Dict[str, Any] = {
            name: driver.mem_alloc(4 * math.prod(shape))
            for name, shape in model.shapes.items()
            if name not in given
        }
        places = {**given, **{name: int(memory) for name, memory in self._memory.items()}}
        self._launch = _launcher(self._engine, self._context, places, self._stream.handle)
        self._state_size = math.prod(model.shapes[STATE])
        self.output = driver.pagelocked_empty(model.shapes[OUTPUT][1], np.float32)

    def upload(self, tensors: Mapping[str, np.ndarray]) -> None:
        for name, tensor in tensors.items():
            self._driver.memcpy_htod_async(self._memory[name], tensor, self._stream)

    def start(self, reset: bool) -> None:
        driver, memory, stream = self._driver, self._memory, self._stream
        if reset:
            driver.memset_d32_async(memory[STATE], 0, self._state_size, stream)
        if not self._launch():
            raise GpuError("the GPU failed: TensorRT did not start the network")
        driver.memcpy_dtod_async(memory[STATE], memory[NEXT_STATE], 4 * self._state_size, stream)
        driver.memcpy_dtoh_async(self.output, memory[OUTPUT], stream)

    def finished(self, wait: bool) -> bool:
        if wait:
            self._stream.synchronize()
        return wait or self._stream.is_done()

    def close(self) -> None:
        self._stream.synchronize()
