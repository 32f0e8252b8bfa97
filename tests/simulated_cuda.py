"""A backend on Numba's CUDA simulator, which runs a Python thread for each lane."""

import threading

import numpy as np
from numba import cuda
from numba.cuda.simulator import kernel as simulator

from jink.kernels import cuda_team

# Enough to share out jobs and lanes, and few enough to be quick.
TEAMS, LANES = 2, 2


class Warp:
    """The simulator's `cuda`, with the shuffle that it lacks and a barrier that does not poll."""

    def __init__(self):
        self.barrier = threading.Barrier(LANES, timeout=60)
        self.values = [None] * LANES

    def __getattr__(self, name):
        return getattr(simulator._get_kernel_context(), name)

    def syncthreads(self):
        self.barrier.wait()

    def shfl_xor_sync(self, _mask, value, reach):
        lane = self.threadIdx.x
        self.values[lane] = value
        self.barrier.wait()
        other = self.values[lane ^ reach]
        self.barrier.wait()
        return other


class SimulatedRunner:
    def __init__(self, program):
        self.program = program
        self.memory = {
            id(each): each.copy()
            for step in program.steps
            for each in step.arguments
            if isinstance(each, np.ndarray)
        }

    def __call__(self, *inputs):
        cuda_team.cuda, cuda_team.WARP = Warp(), LANES
        for stand_in, given in zip(self.program.inputs, inputs):
            self.memory[id(stand_in)][...] = given
        for step in self.program.steps:
            launch = cuda.jit(cuda_team.with_device_helpers(step.kernel))[min(TEAMS, step.teams), LANES]
            # Kernels take plain arrays here: the simulator's own wrapper makes each access ten times slower.
            launch.fn = with_arguments(
                launch.fn, [self.memory.get(id(each), each) for each in step.arguments]
            )
            launch()
        for output in self.program.outputs:
            output[...] = self.memory[id(output)]


def with_arguments(function, arguments):
    def call():
        with np.errstate(over="ignore"):
            function(*arguments)

    return call
