"""Every kernel that a program launches compiles with no float64, and fits each Jetson's GPU. Needs no GPU.

`.ci/run nano ptx` provides the CUDA toolkits and chooses each architecture with NUMBA_FORCE_CUDA_CC.
"""

import ctypes
import importlib
import pkgutil
import re
import subprocess
from collections import namedtuple
from pathlib import Path
from tempfile import NamedTemporaryFile
from types import SimpleNamespace
from unittest import mock

import jink.kernels
import numba
import pytest
from jink.kernels import resampling, simt
from jink.kernels.cuda.simt import SHARED_BYTES, for_cuda, with_device_helpers
from numba import cuda
from numba.core.caching import NullCache
from numba.extending import is_jitted

ARCHITECTURE = numba.config.FORCE_CUDA_CC
SUBJECTS = sorted(path.stem for path in (Path(__file__).parent / "programs").glob("*.py"))
# A block's limits, from the table of compute capabilities in the CUDA Programming Guide.
BLOCK_REGISTERS = {(5, 3): 32 << 10, (8, 7): 64 << 10}
BLOCK_THREADS, BLOCK_SHARED_BYTES = 1024, 48 << 10

Assembly = namedtuple("Assembly", "ptx registers shared_bytes spilled_bytes")


def is_kernel(member):
    return is_jitted(member) and not isinstance(member._cache, NullCache)


def all_kernels():
    for module in pkgutil.walk_packages(jink.kernels.__path__, "jink.kernels."):
        yield from filter(is_kernel, vars(importlib.import_module(module.name)).values())


def uses_a_block(compiled):
    """A kernel that shares out no work, itself or through a helper, is meant for the host alone."""
    function = compiled.py_func
    named = [function.__globals__.get(name) for name in function.__code__.co_names]
    return any(
        each is simt.grid_stride or each is simt.block_stride or (is_jitted(each) and uses_a_block(each))
        for each in named
    )


def launches(subject):
    """Each kernel, its argument types and its block's threads, as tests/programs/SUBJECT.py has them."""
    found = {}

    def record(program):
        found.update(
            {
                (step.kernel, tuple(map(numba.typeof, step.arguments)), step.threads): None
                for step in program.steps
            }
        )
        return lambda *inputs: None

    importlib.import_module(f"programs.{subject}").build(record)
    return list(found)


@pytest.fixture
def chosen_gpu(monkeypatch):
    """Numba asks the driver which GPU it compiles for, whatever `cc` says."""
    if not ARCHITECTURE:
        pytest.skip("no GPU architecture is chosen")
    gpu = SimpleNamespace(compute_capability=ARCHITECTURE)
    monkeypatch.setattr("numba.cuda.dispatcher.get_current_device", lambda: gpu)
    monkeypatch.setattr("numba.cuda.cudadrv.devices.get_context", lambda: SimpleNamespace(device=gpu))


class PtxasLinker:
    """Does what the driver's linker does: ptxas makes relocatable code, under Numba's register cap."""

    info_log = ""

    def __init__(self, max_registers, cc):
        ptxas = Path(importlib.import_module("nvidia.cuda_nvcc").__path__[0], "bin", "ptxas")
        self._command = [ptxas, "--compile-only", "--verbose", "--gpu-name=sm_{}{}".format(*cc)]
        self._command += [f"--maxrregcount={max_registers}"] if max_registers else []

    def add_ptx(self, ptx):
        with NamedTemporaryFile(suffix=".ptx") as source, NamedTemporaryFile() as cubin:
            Path(source.name).write_bytes(ptx)
            done = subprocess.run(
                [*self._command, "-o", cubin.name, source.name], capture_output=True, text=True
            )
        assert done.returncode == 0, done.stderr
        assert b".func" not in ptx, "a function was not inlined, so only nvlink could count the registers"
        (registers,) = re.findall(r"Used (\d+) registers", done.stderr)
        shared, spilled = (
            sum(map(int, re.findall(rf"(\d+) bytes {use}", done.stderr))) for use in ("smem", "spill stores")
        )
        self.assembly = Assembly(ptx.decode(), int(registers), shared, spilled)

    def complete(self):
        return (ctypes.create_string_buffer(1), 1) if numba.version_info.minor < 57 else b""


def assemble(dispatcher, argument_types):
    """Compiles and links as a launch on the board does, but past the disk cache."""
    linkers = []

    def new_linker(**options):
        linkers.append(PtxasLinker(**options))
        return linkers[-1]

    with mock.patch("numba.cuda.cudadrv.driver.Linker.new", new_linker):
        kernel = cuda.dispatcher._Kernel(dispatcher.py_func, argument_types, **dispatcher.targetoptions)
        kernel._codelibrary.get_cubin()
    return linkers[0].assembly


def exceeded_limits(assembly, threads):
    """As in cuda_occupancy.h: a thread's registers count in eights, and a block's warps in fours."""
    registers = -(-assembly.registers // 8) * 8 * -(-threads // 128) * 128
    uses = {
        "threads": (threads, BLOCK_THREADS),
        "registers": (registers, BLOCK_REGISTERS[ARCHITECTURE]),
        "shared bytes": (assembly.shared_bytes + SHARED_BYTES, BLOCK_SHARED_BYTES),
        "spilled bytes": (assembly.spilled_bytes, 0),  # it would run, but slowly: narrow the block
    }
    return [f"{used} {name}, over {limit}" for name, (used, limit) in uses.items() if used > limit]


def faults_of(kernel, argument_types, threads):
    if ARCHITECTURE in BLOCK_REGISTERS:
        assembly = assemble(for_cuda(kernel, threads), argument_types)
        ptx, faults = assembly.ptx, exceeded_limits(assembly, threads)
    else:
        ptx, faults = cuda.compile_ptx(with_device_helpers(kernel), argument_types, cc=ARCHITECTURE)[0], []
    assert re.findall(r"^\.target (\w+)", ptx, re.MULTILINE) == ["sm_{}{}".format(*ARCHITECTURE)]
    return faults + [line.strip() for line in ptx.splitlines() if ".f64" in line][:3]


def test_some_program_launches_every_block_kernel():
    meant_for_cuda = set(filter(uses_a_block, all_kernels()))
    assert meant_for_cuda
    assert not meant_for_cuda - {kernel for subject in SUBJECTS for kernel, *_ in launches(subject)}


@pytest.mark.parametrize("subject", SUBJECTS)
def test_kernels_fit_the_chip_and_use_no_float64(chosen_gpu, subject):
    faults = {
        f"{kernel.__module__}.{kernel.__name__}, {threads} threads": faults_of(
            kernel, argument_types, threads
        )
        for kernel, argument_types, threads in launches(subject)
    }
    assert not {name: found for name, found in faults.items() if found}


def test_float64_would_be_noticed(chosen_gpu):
    @simt.helper
    def careless(values):
        values[0] *= 0.3

    assert ".f64" in faults_of(careless, (numba.float32[::1],), 32)[0]


def test_a_block_that_is_too_wide_would_be_noticed_and_still_launch(chosen_gpu):
    kernel, argument_types, _ = next(each for each in launches("stereo") if each[0] is resampling.downscale)
    if ARCHITECTURE in BLOCK_REGISTERS:
        uncapped, capped = (assemble(for_cuda(kernel, threads), argument_types) for threads in (32, 1024))
        assert "registers, over" in exceeded_limits(uncapped, 1024)[0]
        assert ["spilled" in fault for fault in exceeded_limits(capped, 1024)] == [True]
    else:
        assert for_cuda(kernel, 1024).targetoptions["max_registers"] == 32
