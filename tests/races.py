"""Runs a kernel's Python thread by thread, as a GPU may, to find data races and out-of-bounds accesses.

compute-sanitizer finds races only in shared memory, and the kernels keep their scratch in global memory.
Here each element remembers who last read and wrote it. Two threads may share it only across a barrier, and
two blocks not at all. A shuffle inside one warp is no barrier.
"""

import sys
from types import FunctionType, SimpleNamespace
from typing import NamedTuple

import numpy as np
from greenlet import greenlet
from jink.kernels import simt
from numba.extending import is_jitted

THREADS, MAX_BLOCKS = 3, 7  # odd, so that no shift by a power of two keeps an element with its thread
_SEVERAL = -1


class Access(NamedTuple):
    block: int
    thread: int
    barriers: int  # passed so far


class Watched:
    """An array, or a view of one. `places` numbers its elements among all those of the launch."""

    def __init__(self, launch, name, values, places):
        self.launch, self.name, self.values, self.places = launch, name, values, places
        self.shape, self.size = values.shape, values.size

    def __len__(self):
        return len(self.values)

    def __getitem__(self, index):
        place, launch = self.places[index], self.launch
        if isinstance(place, np.ndarray):
            return Watched(launch, self.name, self.values[index], place)
        self._check(launch.written.get(place))
        read = launch.read.get(place)
        launch.read[place] = read._replace(thread=_SEVERAL) if launch.clashes(read) else launch.now
        value = self.values[index]
        return value if isinstance(value, np.float32) else np.int64(value)

    def __setitem__(self, index, value):
        place, value = self.places[index], np.array(value).astype(self.values.dtype)
        if value != self.values[index]:
            self._check(self.launch.written.get(place))
            self._check(self.launch.read.get(place))
        self.launch.written[place], self.values[index] = self.launch.now, value

    def _check(self, earlier):
        if self.launch.clashes(earlier):
            self.launch.races.add(self.name)


class RaceChecker:
    """Runs a step on copies of its arrays. `races` names the parameters in which it found one.

    An index out of bounds, or a barrier that not all threads reach, raises an error.
    """

    def __init__(self, step, arguments):
        self.races, self.read, self.written = set(), {}, {}
        self._blocks, self._is_wide = min(step.blocks, MAX_BLOCKS), step.threads > simt.WARP
        self._home, self._twins = greenlet.getcurrent(), self._words()
        function, first, watched = self._twin(step.kernel), 0, []
        for name, each in zip(function.__code__.co_varnames, arguments):
            if isinstance(each, np.ndarray):
                watched.append(
                    Watched(self, name, each.copy(), first + np.arange(each.size).reshape(each.shape))
                )
                first += each.size
            else:
                watched.append(each if isinstance(each, np.float32) else np.int64(each))
        with np.errstate(all="ignore"):
            for number in range(self._blocks):
                self._run_block(number, lambda _: function(*watched))

    def clashes(self, other):
        now = self.now
        return other and (
            other.block != now.block or (other.thread != now.thread and other.barriers == now.barriers)
        )

    def _run_block(self, number, work):
        threads, barriers, shared = (
            [greenlet(np.errstate(all="ignore")(work)) for _ in range(THREADS)],
            0,
            None,
        )
        while True:
            stops = []
            for index, thread in enumerate(threads):
                self.now = Access(number, index, barriers)
                stops.append(thread.switch(shared))
            if all(thread.dead for thread in threads):
                return
            assert all(stops) and len({line for line, _, _ in stops}) == 1, f"threads part ways: {stops}"
            barriers, shared = barriers + stops[0][1], [value for _, _, value in stops]

    def _meet(self, value, is_barrier):
        """Every thread's value."""
        caller = sys._getframe(2)
        return self._home.switch(((caller.f_code.co_name, caller.f_lineno), is_barrier, value))

    def _words(self):
        def float_total(value):
            assert not self._is_wide
            return np.float32(sum(self._meet(value, False)))

        def add_to(array, index, value):
            array.values[index] += value
            return np.int64(array.values[index] - value)

        return {
            simt.grid_stride: lambda count: range(self.now.block, count, self._blocks),
            simt.block_stride: lambda count: range(self.now.thread, count, THREADS),
            simt.block_index: lambda: self.now.block,
            simt.per_backend: lambda on_cpu, on_gpu: on_gpu,
            simt.is_first_thread: lambda: self.now.thread == 0,
            simt.syncthreads: lambda: self._meet(None, True),
            simt.block_sum: lambda value: sum(map(np.int64, self._meet(value, self._is_wide))),
            simt.block_max: lambda value: max(self._meet(value, self._is_wide)),
            simt.warp_sum: float_total,
            simt.add_narrow: lambda so_far, value: so_far + value,
            simt.atomic_add: add_to,
            simt.at: lambda row, index: row[_unsigned(index)],
            simt.put: lambda row, index, value: row.__setitem__(_unsigned(index), value),
        }

    def _twin(self, compiled):
        if compiled not in self._twins:
            function = compiled.py_func
            names = {**function.__globals__, "np": _NUMPY, **_CASTS}
            for name in function.__code__.co_names:
                if is_jitted(names.get(name)):
                    names[name] = self._twin(names[name])
            self._twins[compiled] = FunctionType(function.__code__, names)
        return self._twins[compiled]


def _unsigned(index):
    assert index >= 0
    return int(index)


def _cast(kind):
    """Numba widens an integer again before any arithmetic."""
    return lambda value: np.int64(np.array(value).astype(kind))


_CASTS = {name: _cast(name) for name in ("uint8", "uint16", "int16", "int32", "uint32")}
_CASTS["uintp"] = _unsigned
_NUMPY = SimpleNamespace(**{**vars(np), **_CASTS})
