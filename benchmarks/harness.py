"""What every benchmark runs on: `race` for speed, `score_cases` for quality, a progress bar and a printer.

A subject lists its contenders and its inputs, and gets each contender's results. It turns those into records,
which `report` prints as lines of JSON, or as a table of `Column`s.
"""

import gc
import math
import time
from contextlib import contextmanager
from typing import (
    Any,
    Callable,
    Dict,
    Iterable,
    Iterator,
    List,
    Mapping,
    NamedTuple,
    Optional,
    Sequence,
    Tuple,
    TypeVar,
    Union,
)

import click
import cv2
import numpy as np
from tqdm import tqdm

from ..runtime.camera.frame import Frame
from ..runtime.cli.options import emit_json
from ..runtime.sim.workers import map_scenes
from . import machine

Record = Dict[str, Any]  # a line of `--json`
Advance = Callable[[int], object]  # moves a progress bar on
Result = TypeVar("Result")

_MAX_TIME_SHARE = 0.3  # of a race with a time limit, for any one contender


# Running


class Contender(NamedTuple):
    step: Callable[[Any], object]  # is timed, on one input at a time
    cpu_time: bool = False  # this thread's, in place of the wall clock's; it would miss a GPU's work
    prepare: Optional[Callable[[Any], object]] = None  # gets each input first, untimed


class Round(NamedTuple):
    """Inputs that each contender takes in a row, so that its caches stay warm."""

    contenders: Mapping[str, Contender]
    inputs: Sequence[Any]
    warm_up: int = 0  # how many of the first are not timed


class FrameBuffer:
    """Images that are used again for every frame, and so lie in the cache as a decoder would leave them."""

    def __init__(self) -> None:
        self._left, self._right = np.zeros((2, 0, 0, 3), np.uint8)

    def load(self, frame: Frame) -> Frame:
        if self._left.shape != frame.left.shape:
            self._left, self._right = np.zeros((2, *frame.left.shape), np.uint8)
        self._left[...] = frame.left
        if frame.right is None:
            return Frame(frame.time_s, self._left, None)
        self._right[...] = frame.right
        return Frame(frame.time_s, self._left, self._right)


def race(
    rounds: Iterable[Round], advance: Advance = int, limit_s: float = math.inf
) -> Dict[str, List[float]]:
    """Times the contenders in turn on the same inputs, on one thread. Returns each one's milliseconds.

    The race ends with the round that passes `limit_s`, and sooner for a contender that has used its share.
    """
    times_ms: Dict[str, List[float]] = {}
    buffer, deadline_s = FrameBuffer(), time.monotonic() + limit_s
    with one_opencv_thread():
        for number, (contenders, inputs, warm_up) in enumerate(rounds):
            names, first = list(contenders), number % len(contenders)
            for name in names[first:] + names[:first]:  # so that none always follows the renderer
                times = times_ms.setdefault(name, [])
                budget_ms = 1000 * _MAX_TIME_SHARE * limit_s - sum(times)
                if budget_ms > 0:
                    times += _time_steps(contenders[name], inputs, warm_up, buffer, budget_ms)
            advance(len(inputs) - warm_up)
            if time.monotonic() > deadline_s:
                break
    return times_ms


def _time_steps(
    contender: Contender, inputs: Sequence[Any], warm_up: int, buffer: FrameBuffer, budget_ms: float
) -> List[float]:
    step, clock_ns = contender.step, time.thread_time_ns if contender.cpu_time else time.perf_counter_ns
    times_ms = []
    gc.collect(1)  # nobody pays for another's garbage
    for index, each in enumerate(inputs):
        loaded = buffer.load(each) if isinstance(each, Frame) else each
        if contender.prepare:
            contender.prepare(loaded)
        started_ns = clock_ns()
        step(loaded)
        elapsed_ms = (clock_ns() - started_ns) / 1e6
        if index >= warm_up:
            times_ms.append(elapsed_ms)
            budget_ms -= elapsed_ms
            if budget_ms < 0:
                break
    return times_ms


@contextmanager
def one_opencv_thread() -> Iterator[None]:
    """Holds OpenCV to one thread, which is all that jink's kernels ever use."""
    threads = cv2.getNumThreads()
    cv2.setNumThreads(1)
    try:
        yield
    finally:
        cv2.setNumThreads(threads)


def score_cases(
    score: Callable[[Any], Mapping[str, Result]], cases: Sequence[Any], jobs: Optional[int], quiet: bool
) -> Dict[str, List[Result]]:
    """Scores each scene or clip, in `jobs` processes. Returns each contender's results in order."""
    results = map_scenes(score, cases, jobs, quiet)
    return {name: [result[name] for result in results] for name in results[0]}


def progress_bar(quiet: bool, unit: str, total: Optional[int], items: Optional[Iterable[Any]] = None) -> tqdm:
    """A bar to `update`, or to iterate `items` through. It shows only on a terminal."""
    tqdm.monitor_interval = 0  # its thread would wake during a timing
    return tqdm(items, total=total, unit=unit, leave=False, disable=quiet or None)


# Measures


def percentiles(times_ms: Union[Sequence[float], np.ndarray]) -> Tuple[float, float]:
    """The 50th and the 99th."""
    p50_ms, p99_ms = np.percentile(times_ms, [50, 99]).tolist()
    return p50_ms, p99_ms


def latency_records(times_ms: Mapping[str, Sequence[float]], **columns: Mapping[str, Any]) -> List[Record]:
    """A record for each contender. Each of `columns` adds a field, from its values by contender."""
    records = []
    for name, times in times_ms.items():
        p50_ms, p99_ms = percentiles(times)
        more = {field: values.get(name) for field, values in columns.items()}
        records.append({"name": name, "frames": len(times), "p50_ms": p50_ms, "p99_ms": p99_ms, **more})
    return records


def with_ratio(records: Sequence[Record]) -> List[Record]:
    """Adds `ratio`: each one's median time over that of the first, which is jink."""
    return [{**record, "ratio": record["p50_ms"] / records[0]["p50_ms"]} for record in records]


def with_speedup(records: Sequence[Record], peer: str, field: str = "speedup") -> List[Record]:
    """Adds `field`: the peer's median time over each one's own."""
    peer_ms = next(record["p50_ms"] for record in records if record["name"] == peer)
    return [{**record, field: peer_ms / record["p50_ms"]} for record in records]


def group_by(records: Iterable[Record], field: str) -> Dict[Any, List[Record]]:
    """The records with each value of `field`, in the order in which the values first occur."""
    groups: Dict[Any, List[Record]] = {}
    for record in records:
        groups.setdefault(record[field], []).append(record)
    return groups


# Printing


class Column(NamedTuple):
    title: str
    value: Union[str, Callable[[Any], Any]]  # a field of the row, or a function of it
    spec: str = ""  # as `format` takes it. A column that has one stands to the right; for text it is ">"

    def cell(self, row: Any) -> str:
        value = row.get(self.value) if isinstance(self.value, str) else self.value(row)
        if value is None:
            return "-" if self.spec else ""
        return "never" if value == math.inf else format(value, self.spec)


NAME = Column("", "name")
PERCENTILES = Column("p50 ms", "p50_ms", ".3f"), Column("p99 ms", "p99_ms", ".3f")
RATIO = Column("x jink", "ratio", ".2f")
SPEEDUP = Column("x faster", "speedup", ".2f")
DESCRIPTION = Column("", "description")


def table(rows: Iterable[Any], columns: Sequence[Column]) -> str:
    """The rows under the columns' titles, each column as wide as it needs."""
    lines = [[column.title for column in columns], *([each.cell(row) for each in columns] for row in rows)]
    widths = [max(map(len, cells)) for cells in zip(*lines)]
    aligners = [str.rjust if column.spec else str.ljust for column in columns]
    return "\n".join(
        "  ".join(align(cell, width) for align, cell, width in zip(aligners, line, widths)).rstrip()
        for line in lines
    )


def report(records: Iterable[Record], as_json: bool, layout: Callable[[List[Record]], Iterable[str]]) -> None:
    """Prints each record as JSON as soon as it is known, or else the paragraphs that `layout` makes."""
    if as_json:
        for record in records:
            emit_json(record)
    else:
        click.echo("\n\n".join(filter(None, layout(list(records)))))


def report_speed(
    records: Iterable[Record],
    columns: Sequence[Column],
    as_json: bool,
    title: str,
    notes: Sequence[str] = (),
    gpu: Optional[str] = None,
    **context: Any,
) -> None:
    """Reports timings with the hardware that gave them. `context` goes into every line of JSON."""
    context["hardware"] = hardware = machine.hardware(gpu)
    report(
        ({**record, **context} for record in records),
        as_json,
        lambda rows: [f"{title}\n{hardware}", table(rows, columns), "\n".join(filter(None, notes))],
    )


def no_gpu_note(problem: str) -> str:
    """The note for the problem that `find_gpu` gave, or nothing if it gave none."""
    return problem and f"CUDA was not timed: {problem}."
