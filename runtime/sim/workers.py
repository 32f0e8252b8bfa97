"""Runs scenes in parallel processes, or the frames of one scene in parallel threads."""

import multiprocessing
import signal
import threading
from concurrent.futures import ProcessPoolExecutor
from copy import deepcopy
from typing import TYPE_CHECKING, Any, Callable, Iterator, List, Optional, Sequence, TypeVar

import cv2
from tqdm import tqdm

from ..common.process import core_count, parallel_map

if TYPE_CHECKING:
    from ..camera.frame import Frame
    from .scenes.sequence import StereoSequence

T = TypeVar("T")
_MAX_CHUNK = 25  # of scenes given to one process at a time: neighbouring seeds share their textures


def has_idle_cores(scenes: Sequence[Any], jobs: Optional[int]) -> bool:
    """Whether `map_scenes` would leave cores idle, so that frames should be rendered in parallel instead."""
    return jobs is None and len(scenes) < core_count()


def _start_worker() -> None:
    cv2.setNumThreads(1)
    signal.signal(signal.SIGINT, signal.SIG_DFL)  # Ctrl-C ends it without a traceback


def map_scenes(work: Callable[[Any], T], scenes: Sequence[Any], jobs: Optional[int], quiet: bool) -> List[T]:
    """Maps `work` over scenes, in order, with a progress bar on a terminal. `jobs` defaults to all cores."""
    jobs = min(jobs or core_count(), len(scenes))

    def collect(results: Any) -> List[T]:
        return list(tqdm(results, total=len(scenes), unit="scene", leave=False, disable=quiet or None))

    if jobs <= 1:
        return collect(map(work, scenes))
    chunk = min(len(scenes) // (16 * jobs) + 1, _MAX_CHUNK)
    # A fork would inherit OpenCV's threads and CUDA's context, and neither survives it.
    with ProcessPoolExecutor(jobs, multiprocessing.get_context("spawn"), _start_worker) as pool:
        return collect(pool.map(work, scenes, chunksize=chunk))


def map_frames(work: Callable[["Frame"], T], sequence: "StereoSequence", parallel: bool) -> Iterator[T]:
    """Maps `work` over frames, in order. A result may refer to its frame until the next one is taken."""
    local = threading.local()

    def render(time_s: float) -> T:
        if not hasattr(local, "sequence"):
            local.sequence = sequence.clone()
        return work(deepcopy(local.sequence.render(time_s)))

    return parallel_map(render, sequence.times_s) if parallel else map(work, sequence.frames())
