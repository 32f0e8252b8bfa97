"""Makes Numba's disk cache notice every edit, heal itself, and serve several processes.

A power cut leaves a file empty, cut short or partly zeros. Numba would raise on it at every start, or
run the damaged machine code. Here such an entry counts as absent, so the kernel is compiled again.
"""

import fcntl
import multiprocessing
import os
import pickle
import re
import sys
import zlib
from contextlib import ExitStack, contextmanager, suppress
from functools import lru_cache
from pathlib import Path
from typing import Any, Iterator, List, Set, Tuple

_SIMT = Path(__file__).parents[1] / "simt.py"
_RELATIVE_IMPORT = re.compile(r"^from (\.+)([\w.]*) import (\([^)]*|.*)", re.MULTILINE)


@lru_cache(maxsize=None)
def stamp(*sources: Path) -> int:
    """A checksum of these files, and of all that they reach by relative imports."""
    reached: Set[Path] = set()
    waiting = list(sources)
    while waiting:
        source = waiting.pop()
        if source not in reached:
            reached.add(source)
            waiting += _checksum_and_imports(source)[1]
    return sum(_checksum_and_imports(source)[0] for source in reached)


@lru_cache(maxsize=None)
def _checksum_and_imports(source: Path) -> Tuple[int, List[Path]]:
    text, imported = source.read_text("utf-8"), []
    for dots, module, names in _RELATIVE_IMPORT.findall(text):
        origin = source.parents[len(dots) - 1].joinpath(*module.split("."))
        stems = [origin / name for name in re.findall(r"\w+", names)] if origin.is_dir() else [origin]
        imported += [file for file in (stem.with_suffix(".py") for stem in stems) if file.is_file()]
    return zlib.crc32(text.encode()), imported


class _CheckedFiles:
    """Stands in for the object by which one function's cache reads and writes its files."""

    def __init__(self, files: Any, sources_stamp: int) -> None:
        self._files, self.flush, self._stamp = files, files.flush, sources_stamp

    def save(self, key: Any, compiled: Any) -> None:
        # With its key, since the index may reach the disk and name a file that still holds older code.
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
        return zlib.crc32(entry) ^ self._stamp


def cached(dispatcher: Any, *other_sources: Path) -> Any:
    """Turns on a compiled function's cache, and returns the function.

    Numba tries NUMBA_CACHE_DIR, the source's folder, and then the user's cache folder.
    """
    try:
        dispatcher.enable_caching()
    except RuntimeError:
        _say_once(
            "jink compiles at every start, as it has no cache; set NUMBA_CACHE_DIR to a writable folder."
        )
        return dispatcher
    # Numba watches only the function's own file, and not those of its helpers and constants.
    sources_stamp = stamp(Path(dispatcher.py_func.__code__.co_filename), _SIMT, *other_sources)
    dispatcher._cache._cache_file = _CheckedFiles(dispatcher._cache._cache_file, sources_stamp)
    return dispatcher


@contextmanager
def claim(dispatcher: Any) -> Iterator[bool]:
    """False if another process is compiling this function. A claim ends with its process."""
    ours, folder = True, dispatcher.stats.cache_path
    with ExitStack() as stack:
        with suppress(OSError):  # without locks, each process compiles for itself
            if folder:
                name = f"{dispatcher._cache._impl.filename_base}.lock"
                lock = os.open(Path(folder, name), os.O_RDWR | os.O_CREAT, 0o666)
                stack.callback(os.close, lock)
                try:
                    fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
                except BlockingIOError:
                    ours = False
        yield ours


def announce_compiling() -> None:
    """Tells a person at a terminal, once, why there is a wait."""
    if sys.stderr and sys.stderr.isatty():
        _say_once("Compiling the kernels. This takes a while, and happens only once.")


@lru_cache(maxsize=None)
def _say_once(text: str) -> None:
    if not multiprocessing.parent_process():
        print(text, file=sys.stderr)
