"""Spreads scenes over the cores, and the frames of one scene over the cores that are left."""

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

Result = TypeVar("Result")
_LONGEST_RUN = 25  # of scenes given to one process at a time: neighbouring seeds share their textures


def has_idle_cores(scenes: Sequence[Any], jobs: Optional[int]) -> bool:
    """Whether `map_scenes` would leave cores idle, so that each scene's frames should be spread."""
    return jobs is None and len(scenes) < core_count()


def _start_worker() -> None:
    cv2.setNumThreads(1)
    signal.signal(signal.SIGINT, signal.SIG_DFL)  # Ctrl-C ends it without a traceback


def map_scenes(
    work: Callable[[Any], Result], scenes: Sequence[Any], jobs: Optional[int], quiet: bool
) -> List[Result]:
    """The results in order, with a progress bar on a terminal. `jobs` is every core unless given."""
    jobs = min(jobs or core_count(), len(scenes))

    def gathered(results: Any) -> List[Result]:
        return list(tqdm(results, total=len(scenes), unit="scene", leave=False, disable=quiet or None))

    if jobs <= 1:
        return gathered(map(work, scenes))
    run = min(len(scenes) // (16 * jobs) + 1, _LONGEST_RUN)
    # A fork would inherit OpenCV's threads and CUDA's context, and neither survives it.
    with ProcessPoolExecutor(jobs, multiprocessing.get_context("spawn"), _start_worker) as pool:
        return gathered(pool.map(work, scenes, chunksize=run))


def map_frames(
    work: Callable[["Frame"], Result], footage: "StereoSequence", spread: bool
) -> Iterator[Result]:
    """The result for each frame, in order. One may hold its frame's images until the next is asked for."""
    own = threading.local()

    def render(time_s: float) -> Result:
        if not hasattr(own, "footage"):
            own.footage = footage.twin()
        return work(deepcopy(own.footage.render(time_s)))

    return parallel_map(render, footage.times_s) if spread else map(work, footage.frames())
