"""A fixed list of kernel calls over buffers that are allocated once, and its CPU runner."""

from typing import Any, Callable, NamedTuple, Protocol, Sequence, Tuple

import numpy as np

from .compiler.together import compile_together
from .simt import WARP


class KernelLaunch(NamedTuple):
    """One kernel call. `blocks` and `threads` shape the CUDA launch and never change the result."""

    kernel: Any
    arguments: Tuple[Any, ...]  # NumPy arrays and NumPy scalars
    blocks: int
    threads: int = WARP


class Program(NamedTuple):
    """Steps over host arrays. A GPU keeps its own copy of each, so pass whole arrays and never views."""

    steps: Sequence[KernelLaunch]
    inputs: Sequence[np.ndarray]  # stand-ins for the arrays that each run is given
    outputs: Sequence[np.ndarray]  # up to date on the host after each run


class Runner(Protocol):
    def __call__(self, *inputs: np.ndarray) -> None: ...


Backend = Callable[[Program], Runner]


class CpuRunner:
    """Runs a program in place: inputs are read where they lie."""

    def __init__(self, program: Program) -> None:
        self.program = program
        self._calls = [(step.kernel, list(step.arguments)) for step in program.steps]
        compile_together(self._calls)
        self._input_uses = [
            (arguments, position, which)
            for _, arguments in self._calls
            for position, argument in enumerate(arguments)
            for which, stand_in in enumerate(program.inputs)
            if argument is stand_in
        ]

    def __call__(self, *inputs: np.ndarray) -> None:
        for arguments, position, which in self._input_uses:
            arguments[position] = inputs[which]
        for kernel, arguments in self._calls:
            kernel(*arguments)
