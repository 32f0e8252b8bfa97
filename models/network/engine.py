"""The interface of an inference engine, and its implementation on ONNX Runtime."""

from concurrent.futures import Future, ThreadPoolExecutor
from typing import Mapping, Optional, Protocol

import numpy as np

from .forms import NEXT_STATE, OUTPUT, STATE
from .model import Model


class Engine(Protocol):
    """Runs a model on tensors in place, and carries its recurrent state from one run to the next."""

    output: np.ndarray

    def start(self, reset: bool) -> None:
        """Begins a run, from a blank state if `reset`. The tensors must stay as they are until it ends."""

    def finished(self, wait: bool) -> bool:
        """Whether `output` is that of the last run started."""

    def close(self) -> None: ...


class OnnxEngine:
    """An `Engine` on the CPU, in the caller's thread."""

    def __init__(self, model: Model, tensors: Mapping[str, np.ndarray]) -> None:
        self._session, self._binding = model.session, model.session.io_binding()
        self._state, self._next_state, result = (
            np.zeros(model.shapes[name], np.float32) for name in (STATE, NEXT_STATE, OUTPUT)
        )
        self._arrays = {**tensors, STATE: self._state, NEXT_STATE: self._next_state, OUTPUT: result}
        for name, array in self._arrays.items():
            bind = self._binding.bind_output if name in (NEXT_STATE, OUTPUT) else self._binding.bind_input
            bind(name, "cpu", 0, np.float32, model.shapes[name], array.ctypes.data)
        self.output = result[0]

    def start(self, reset: bool) -> None:
        if reset:
            self._state.fill(0)
        self._session.run_with_iobinding(self._binding)
        self._state[...] = self._next_state

    def finished(self, wait: bool) -> bool:
        return True

    def close(self) -> None:
        pass


class ThreadedEngine:
    """Runs a CPU engine on a thread of its own. ONNX Runtime releases the GIL while it works."""

    def __init__(self, engine: Engine) -> None:
        self._engine, self.output = engine, engine.output
        self._pool = ThreadPoolExecutor(1, "jink-network")
        self._run: Optional[Future] = None

    def start(self, reset: bool) -> None:
        self._run = self._pool.submit(self._engine.start, reset)

    def finished(self, wait: bool) -> bool:
        if self._run is not None and (wait or self._run.done()):
            self._run.result()
            self._run = None
        return self._run is None

    def close(self) -> None:
        self._pool.shutdown()
