"""Whatever a power cut does to the kernels' cache, the next start computes rightly and repairs it."""

import importlib.util
import random
import sys

import numpy as np
import pytest
from jink.kernels.compiler.cache import source_checksum
from numba import config

SOURCE = """
from jink.kernels.simt import kernel

@kernel
def doubled(value):
    return value + value
"""
DAMAGES = {
    "emptied": lambda data, rng: b"",
    "cut short": lambda data, rng: data[: rng.randrange(1, len(data))],
    "all zeros": lambda data, rng: bytes(len(data)),
    "a block of zeros": lambda data, rng: data[: len(data) // 9] + bytes(512) + data[len(data) // 9 + 512 :],
    "another file's blocks": lambda data, rng: bytes(rng.randrange(256) for _ in data),
}


@pytest.fixture
def start(tmp_path, monkeypatch):
    """Loads the kernel afresh, as a new process would, and says whether it came from the cache."""
    monkeypatch.setattr(config, "CACHE_DIR", str(tmp_path / "cache"))
    (tmp_path / "doubling.py").write_text(SOURCE)

    def run(value=21):
        spec = importlib.util.spec_from_file_location("doubling", tmp_path / "doubling.py")
        module = importlib.util.module_from_spec(spec)
        monkeypatch.setitem(sys.modules, "doubling", module)
        spec.loader.exec_module(module)
        assert module.doubled(value) == 2 * value
        return bool(module.doubled.stats.cache_hits)

    return run


@pytest.mark.parametrize("suffix", ["nbi", "nbc"], ids=["index", "code"])
def test_a_damaged_file_is_compiled_again_once(start, tmp_path, suffix):
    assert [start(), start()] == [False, True]
    for name, damage in DAMAGES.items():
        (file,) = tmp_path.rglob(f"*.{suffix}")
        file.write_bytes(damage(file.read_bytes(), random.Random(0)))
        assert [start(), start()] == [False, True], name


def test_an_index_that_names_older_code_is_not_believed(start, tmp_path):
    start(np.int64(21))
    (index,), (code,) = tmp_path.rglob("*.nbi"), tmp_path.rglob("*.nbc")
    for_integers = code.read_bytes()
    index.unlink()
    start(np.float32(0.25))
    code.write_bytes(for_integers)
    assert [start(np.float32(0.25)), start(np.float32(0.25))] == [False, True]


def test_a_full_disk_does_not_stop_a_start(start, monkeypatch):
    def full(*_):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr("os.replace", full)
    assert [start(), start()] == [False, False]


@pytest.mark.parametrize(
    "edited, noticed",
    [("a/kernel", True), ("a/beside", True), ("a/named", True), ("above", True), ("a/unused", False)],
)
def test_the_checksum_follows_imports(tmp_path, edited, noticed):
    texts = {
        "a/kernel": "from .beside import helper\nfrom . import (\n    named,\n)\n",
        "a/beside": "from ..above import SIZE\n",
        **dict.fromkeys(["a/named", "a/unused", "above"], ""),
    }
    checksums = []
    for version in ("before", "after"):
        (tmp_path / version / "a").mkdir(parents=True)
        for name, text in texts.items():
            (tmp_path / version / f"{name}.py").write_text(f"{text}# {version * (name == edited)}")
        checksums.append(source_checksum(tmp_path / version / "a/kernel.py"))
    assert (checksums[0] != checksums[1]) == noticed
