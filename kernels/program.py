"""A fixed list of kernel launches over buffers that are allocated once, and its CPU runner."""

from typing import Any, Callable, NamedTuple, Protocol, Sequence, Tuple

import numpy as np
from numba import typeof
from numba.extending import is_jitted

from .simt import WARP


class KernelLaunch(NamedTuple):
    """One kernel call. `blocks` and `threads` shape the CUDA launch, and never change the result."""

    kernel: Any
    arguments: Tuple[Any, ...]  # NumPy arrays and NumPy scalars
    blocks: int
    threads: int = WARP


class Program(NamedTuple):
    """Launches over host arrays. A GPU keeps its own copy of each, so pass whole arrays and never views."""

    steps: Sequence[KernelLaunch]
    inputs: Sequence[np.ndarray]  # placeholders for the arrays that each run is given
    outputs: Sequence[np.ndarray]  # up to date on the host after each run


class Runner(Protocol):
    def __call__(self, *inputs: np.ndarray) -> None: ...


Backend = Callable[[Program], Runner]


class CpuRunner:
    """Compiles a program, and runs it in place: inputs are not copied."""

    def __init__(self, program: Program) -> None:
        self.program = program
        self._calls = [(step.kernel, list(step.arguments)) for step in program.steps]
        for kernel, arguments in self._calls:
            if is_jitted(kernel):  # now, since a compile in the frame loop would trip the watchdog
                kernel.compile(tuple(map(typeof, arguments)))
        self._input_uses = [
            (arguments, position, which)
            for _, arguments in self._calls
            for position, argument in enumerate(arguments)
            for which, placeholder in enumerate(program.inputs)
            if argument is placeholder
        ]

    def __call__(self, *inputs: np.ndarray) -> None:
        for arguments, position, which in self._input_uses:
            arguments[position] = inputs[which]
        for kernel, arguments in self._calls:
            kernel(*arguments)
