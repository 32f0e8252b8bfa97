"""Counts what a frame costs in ways that do not depend on the machine."""

import sys
from types import FrameType
from typing import Any, Dict

import numpy as np

from ..kernels.program import Program

FIELDS = ("python_calls", "c_calls", "kernels", "driver_calls", "uploaded_kb", "downloaded_kb", "buffers_kb")


class Counts:
    """Counts this thread's work from each `begin` to its `end`, which slows that work several times.

    A CPU's `uploaded_kb` and `downloaded_kb` are what a GPU would move. `buffers_kb` is all the arrays that
    the kernels are given, of which they touch a part.
    """

    def __init__(self) -> None:
        self._sums: Dict[str, float] = dict.fromkeys(FIELDS, 0)
        self._frames = 0
        self._given: Dict[int, int] = {}  # the sizes of this frame's inputs, by address

    def begin(self) -> None:
        self._given.clear()
        sys.setprofile(self._note)

    def end(self) -> None:
        sys.setprofile(None)
        self._frames += 1
        self._sums["uploaded_kb"] += sum(self._given.values()) / 1000

    def per_frame(self) -> Dict[str, int]:
        return {field: round(self._sums[field] / self._frames) for field in FIELDS}

    def _note(self, frame: FrameType, event: str, _: Any) -> None:
        if event == "c_call":
            self._sums["c_calls"] += 1
        elif event == "call":
            self._sums["python_calls"] += 1
            name = frame.f_code.co_name
            if name == "_call" and frame.f_code.co_filename.endswith("cuda/driver.py"):
                self._sums["driver_calls"] += 1
            elif name == "__call__":
                program = getattr(frame.f_locals.get("self"), "program", None)
                if isinstance(program, Program):
                    self._note_run(program, frame.f_locals["inputs"])

    def _note_run(self, program: Program, inputs: Any) -> None:
        arrays = {
            id(a): a.nbytes for step in program.steps for a in step.arguments if isinstance(a, np.ndarray)
        }
        self._given.update({each.ctypes.data: each.nbytes for each in inputs})
        self._sums["kernels"] += len(program.steps)
        self._sums["downloaded_kb"] += sum(each.nbytes for each in program.outputs) / 1000
        self._sums["buffers_kb"] += sum(arrays.values()) / 1000
