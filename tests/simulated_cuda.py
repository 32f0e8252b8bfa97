"""A backend on Numba's CUDA simulator, which runs a Python thread for each thread."""

import threading
from types import SimpleNamespace

import numpy as np
from jink.kernels import simt
from jink.kernels.cuda import simt as cuda_simt
from numba import cuda
from numba.cuda.simulator import kernel as simulator

# Enough to share out jobs, threads and warps, and few enough to be quick.
BLOCKS, WARP = 2, 2


class Block:
    """The simulator's `cuda`, with the shuffle that it lacks and a barrier that does not poll."""

    def __init__(self, threads):
        self.barrier = threading.Barrier(threads, timeout=120)
        self.values = [None] * threads
        memory = np.zeros(threads, np.int64)
        self.shared = SimpleNamespace(array=lambda *_: memory)

    def __getattr__(self, name):
        return getattr(simulator._get_kernel_context(), name)

    def syncthreads(self):
        self.barrier.wait()

    def shfl_xor_sync(self, _mask, value, reach):
        thread = self.threadIdx.x
        self.values[thread] = value
        self.barrier.wait()
        other = self.values[thread ^ reach]
        self.barrier.wait()
        return other


class SimulatedRunner:
    def __init__(self, program):
        self.program = program
        arguments = [each for step in program.steps for each in step.arguments]
        self.memory = {id(each): each.copy() for each in arguments if isinstance(each, np.ndarray)}

    def __call__(self, *inputs):
        for stand_in, given in zip(self.program.inputs, inputs):
            self.memory[id(stand_in)][...] = given
        for step in self.program.steps:
            threads = WARP if step.threads == simt.WARP else 2 * WARP
            cuda_simt.cuda, cuda_simt.WARP = Block(threads), WARP
            arguments = [self.memory.get(id(each), each) for each in step.arguments]
            launch(cuda_simt.with_device_helpers(step.kernel), arguments, min(BLOCKS, step.blocks), threads)
        for output in self.program.outputs:
            output[...] = self.memory[id(output)]


def launch(function, arguments, blocks, threads):
    failed = []

    # Kernels take plain arrays here: the simulator's own wrapper makes each access ten times slower.
    def thread():
        try:
            with np.errstate(over="ignore"):
                function(*arguments)
        except threading.BrokenBarrierError:
            if not failed:
                raise
        except BaseException:
            failed.append(True)
            cuda_simt.cuda.barrier.abort()  # or the other threads would wait for this one
            raise

    cuda.jit(thread)[blocks, threads]()
