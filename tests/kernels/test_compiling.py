"""What jink relies on in Numba's compiler, and how processes share the work."""

import importlib
import multiprocessing
import subprocess
import sys

import numpy as np
import pytest
from jink.kernels.compiler import dispatchers
from jink.kernels.compiler import together as compiling
from jink.kernels.compiler.cache import claim
from jink.kernels.compiler.together import compile_together
from jink.kernels.simt import at, block_stride, helper, kernel, put
from numba import config, typeof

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


def test_python_can_call_a_helper():
    assert at(ROW, 7) == 7


def test_a_claim_is_waited_for_but_not_for_ever(monkeypatch):
    compiled, arguments = kernel(add_twice), (ROW, ROW.copy(), ROW.copy())
    monkeypatch.setattr(dispatchers, "_TIMEOUT_S", 0.05)
    with claim(compiled):
        assert not compiled.compile_unless_claimed(tuple(map(typeof, arguments)))
        assert not compiled.signatures
        compiled(*arguments)
    assert (arguments[2] == ROW + 2).all()


def test_a_kernel_runs_where_no_folder_can_be_written(monkeypatch, capsys):
    def read_only(*_, **__):
        raise PermissionError

    monkeypatch.setattr("os.makedirs", read_only)
    compiled, arguments = kernel(add_twice), (ROW, ROW.copy(), ROW.copy())
    compile_together([(compiled, arguments)])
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
    assert kernel(one().py_func).load(())
    assert list(tmp_path.glob("user/**/*.nbc"))


def test_another_process_compiles_and_a_third_loads_without_the_compiler(one, tmp_path, monkeypatch):
    monkeypatch.setattr(compiling, "_OUR_PACKAGE", "one")
    monkeypatch.setattr(compiling, "_assistants_for", len)
    monkeypatch.setattr(one(), "compile_unless_claimed", one().load)  # leaves it to the assistant
    compile_together([(one(), ())])
    assert one().stats.cache_hits and not one().stats.cache_misses
    monkeypatch.setenv("NUMBA_CACHE_DIR", str(tmp_path))
    script = "import sys, one; print(one.one(), 'numba.np.arraymath' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", script], cwd=tmp_path).split() == [b"1", b"False"]


def test_only_long_work_on_spare_cores_is_shared(monkeypatch):
    from jink.kernels import lucas_kanade, resampling
    from jink.kernels.stereo import change, detection

    short = [(change.keep_frame, ()), (resampling.build_pyramid, ())]
    long = [*short, (detection.detect_objects, ()), (lucas_kanade.track_patches, ())]
    monkeypatch.setattr(config, "NUMBA_NUM_THREADS", 2)
    assert compiling._assistants_for(long) == 1
    assert compiling._assistants_for(short) <= 0
    monkeypatch.setattr(multiprocessing, "parent_process", object)
    assert compiling._assistants_for(long) == 0
