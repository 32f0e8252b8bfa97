import os

import numpy as np
import pytest
from jink.kernels.program import CpuRunner, Program
from jink.kernels.records import CELL
from jink.kernels.stereo.plan import StereoPlan
from jink.runtime.perception.detectors.stereo import nearest_slots

# The simulator has no driver, and its run must skip nothing.
collect_ignore = ["test_real_gpu.py", "test_cuda_runner.py"] * (os.environ.get("NUMBA_ENABLE_CUDASIM") == "1")


class Bench:
    """A small plan. Its optics are powers of two, so that a shift by quarters of a pixel is exact."""

    FOCAL_PX, BASELINE_M = 64, 0.125

    def __init__(self, scale, height, width, slots):
        self.scale, self.height, self.width, self.slots = scale, height, width, slots
        self.cells = height // CELL, width // CELL
        self.full_size = height * scale + 3, width * scale + 5
        self.px_m = self.FOCAL_PX * self.BASELINE_M
        optics = np.float32([self.FOCAL_PX, width / 2 - 2.5, height / 2 + 0.5, self.BASELINE_M, scale])
        eyes = (np.zeros((self.full_size[0], 3 * self.full_size[1]), np.uint8) for _ in range(2))
        self.plan = StereoPlan(*eyes, optics, nearest_slots(None, CELL * scale, self.cells, slots), slots)

    def show(self, pair, until=None):
        """Runs a frame on the CPU, or only the steps before a kernel."""
        self.plan.full_left[:], self.plan.full_right[:] = pair.reshape(2, self.full_size[0], -1)
        steps = self.plan.steps()
        count = [step.kernel for step in steps].index(until) if until else len(steps)
        CpuRunner(Program(steps[:count], [], []))()

    def run(self, backend, *kernels):
        """Runs the plan's own steps of these kernels, and brings back every array that they are given."""
        steps = [step for step in self.plan.steps() if step.kernel in kernels]
        arrays = {id(each): each for step in steps for each in step.arguments if isinstance(each, np.ndarray)}
        backend(Program(steps, [], list(arrays.values())))()

    def image(self, name):
        return getattr(self.plan, name).reshape(self.height, self.width, 4)

    def map(self, name):
        return getattr(self.plan, name).reshape(self.cells)


@pytest.fixture(params=[(1, 56, 72, 23), (2, 48, 88, 18), (3, 48, 64, 19)], ids="scale{0[0]}".format)
def bench(request):
    return Bench(*request.param)


@pytest.fixture
def long_bench():
    """With more cells than one thread block takes."""
    return Bench(1, 40, 216, 18)
