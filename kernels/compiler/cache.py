"""Adds checksums to Numba's disk cache, so that it notices damage, and edits to imported files.

A power cut leaves a file empty, cut short or partly zeros. Numba would raise on it at every start, or
run the damaged machine code. Here such an entry counts as absent, so the kernel is compiled again.
Numba has no public hook for this; tests/kernels/test_cache.py checks the private ones.
"""

import multiprocessing
import pickle
import re
import sys
import zlib
from contextlib import suppress
from functools import lru_cache
from pathlib import Path
from typing import Any, List, Set, Tuple

_SIMT = Path(__file__).parents[1] / "simt.py"
_RELATIVE_IMPORT = re.compile(r"^from (\.+)([\w.]*) import (\([^)]*|.*)", re.MULTILINE)


@lru_cache(maxsize=None)
def source_checksum(*sources: Path) -> int:
    """Returns a checksum of these files, and of all that they reach by relative imports."""
    reached: Set[Path] = set()
    pending = list(sources)
    while pending:
        source = pending.pop()
        if source not in reached:
            reached.add(source)
            pending += _checksum_and_imports(source)[1]
    return sum(_checksum_and_imports(source)[0] for source in reached)


@lru_cache(maxsize=None)
def _checksum_and_imports(source: Path) -> Tuple[int, List[Path]]:
    text, imported = source.read_text("utf-8"), []
    for dots, module, names in _RELATIVE_IMPORT.findall(text):
        origin = source.parents[len(dots) - 1].joinpath(*module.split("."))
        stems = [origin / name for name in re.findall(r"\w+", names)] if origin.is_dir() else [origin]
        imported += [file for file in (stem.with_suffix(".py") for stem in stems) if file.is_file()]
    return zlib.crc32(text.encode()), imported


class _ChecksummedCacheFile:
    """Wraps Numba's `IndexDataCacheFile`, through which one function's cache reads and writes."""

    def __init__(self, files: Any, sources_crc: int) -> None:
        self._files, self.flush, self._sources_crc = files, files.flush, sources_crc

    def save(self, key: Any, compiled: Any) -> None:
        # With its key: after a power cut, or a race between processes, the index may name other code.
        entry = self._files._dump((key, compiled))
        with suppress(Exception):  # a full disk costs only a compilation at the next start
            self._files.save(key, (self._checksum(entry), entry))

    def load(self, key: Any) -> Any:
        try:
            stored = self._files.load(key)
            if stored is not None and stored[0] == self._checksum(stored[1]):
                stored_key, compiled = pickle.loads(stored[1])
                if stored_key == key:
                    return compiled
        except Exception:  # unpickling damage fails in many ways
            with suppress(OSError):
                self.flush()
        announce_compiling()
        return None

    def _checksum(self, entry: bytes) -> int:
        return zlib.crc32(entry) ^ self._sources_crc


def cached(dispatcher: Any, *other_sources: Path) -> Any:
    """Turns on a compiled function's cache, and returns the function.

    Numba tries NUMBA_CACHE_DIR, the source's folder, and then the user's cache folder.
    """
    try:
        dispatcher.enable_caching()
    except RuntimeError:
        _print_once(
            "jink compiles at every start, as it has no cache; set NUMBA_CACHE_DIR to a writable folder."
        )
        return dispatcher
    # Numba watches only the function's own file, and not those of its helpers and constants.
    sources_crc = source_checksum(Path(dispatcher.py_func.__code__.co_filename), _SIMT, *other_sources)
    dispatcher._cache._cache_file = _ChecksummedCacheFile(dispatcher._cache._cache_file, sources_crc)
    return dispatcher


def announce_compiling() -> None:
    """Tells a person at a terminal, once, why there is a wait."""
    if sys.stderr and sys.stderr.isatty():
        _print_once("Compiling the kernels. This takes a while, and happens only once.")


@lru_cache(maxsize=None)
def _print_once(text: str) -> None:
    if not multiprocessing.parent_process():
        print(text, file=sys.stderr)
