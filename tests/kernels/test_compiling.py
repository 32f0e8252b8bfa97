"""What jink relies on in Numba's compiler."""

import importlib
import sys

import numpy as np
import pytest
from jink.kernels.program import CpuRunner, KernelLaunch, Program
from jink.kernels.simt import at, block_stride, helper, kernel, put
from numba import config

ROW = np.arange(100, dtype=np.uint8)


@pytest.fixture(autouse=True)
def empty_cache(tmp_path, monkeypatch):
    monkeypatch.setattr(config, "CACHE_DIR", str(tmp_path))


@helper
def add_constant(row, sums, constant):
    for i in block_stride(len(row)):
        put(sums, i, at(row, i) + constant)


def add_twice(row, first, second):
    add_constant(row, first, 1)
    add_constant(row, second, 2)


def test_a_helper_is_compiled_once_and_vectorised_inside_its_kernel():
    compiled, first, second = kernel(add_twice), ROW.copy(), ROW.copy()
    compiled(ROW, first, second)
    assert (first == ROW + 1).all() and (second == ROW + 2).all()
    assert len(add_constant.signatures) == 1
    (code,) = compiled.inspect_llvm().values()
    assert " x i8>" in code
    assert not [
        line for line in code.splitlines() if " call " in line and "add_constant" in line.split("(")[0]
    ]


def test_a_kernels_arrays_are_known_not_to_overlap():
    compiled = kernel(add_twice)
    compiled(ROW, ROW.copy(), ROW.copy())
    (code,) = compiled.inspect_llvm().values()
    assert "vector.body" in code and "vector.memcheck" not in code


def test_a_kernel_cannot_allocate():
    with pytest.raises(Exception, match="NRT"):
        kernel(lambda: np.zeros(3).sum())()


def test_a_program_is_compiled_before_its_first_frame():
    compiled, arguments = kernel(add_twice), (ROW, ROW.copy(), ROW.copy())
    CpuRunner(Program([KernelLaunch(compiled, arguments, 1)], [], []))
    assert compiled.signatures and (arguments[1] == ROW).all()


def test_python_can_call_a_helper():
    assert at(ROW, 7) == 7


def test_a_kernel_runs_where_no_folder_can_be_written(monkeypatch, capsys):
    def read_only(*_, **__):
        raise PermissionError

    monkeypatch.setattr("os.makedirs", read_only)
    compiled, arguments = kernel(add_twice), (ROW, ROW.copy(), ROW.copy())
    compiled(*arguments)
    assert (arguments[2] == ROW + 2).all()
    assert "NUMBA_CACHE_DIR" in capsys.readouterr().err


@pytest.fixture
def one(tmp_path, monkeypatch):
    """A kernel in a module that any process can import."""
    (tmp_path / "one.py").write_text("from jink.kernels.simt import kernel\n@kernel\ndef one(): return 1\n")
    monkeypatch.syspath_prepend(tmp_path)
    yield lambda: importlib.import_module("one").one
    sys.modules.pop("one", None)


def test_a_read_only_package_is_cached_in_the_users_folder(one, tmp_path, monkeypatch):
    monkeypatch.setattr(config, "CACHE_DIR", "")
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "user"))
    (tmp_path / "__pycache__").touch()  # even root cannot write into this
    assert one()() == 1
    again = kernel(one().py_func)
    assert again() == 1 and again.stats.cache_hits
    assert list(tmp_path.glob("user/**/*.nbc"))
