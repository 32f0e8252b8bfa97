"""Spreads scenes over the cores."""

import multiprocessing
import os
import signal
from concurrent.futures import ProcessPoolExecutor
from typing import Any, Callable, List, Optional, Sequence, TypeVar

import cv2
from tqdm import tqdm

Result = TypeVar("Result")


def _start_worker() -> None:
    cv2.setNumThreads(1)
    signal.signal(signal.SIGINT, signal.SIG_DFL)  # Ctrl-C ends it without a traceback


def over_scenes(
    work: Callable[[Any], Result], scenes: Sequence[Any], jobs: Optional[int], quiet: bool
) -> List[Result]:
    """The results in order, with a progress bar on a terminal. `jobs` is every core unless given."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    jobs = min(jobs or cores, len(scenes))

    def gathered(results: Any) -> List[Result]:
        return list(tqdm(results, total=len(scenes), unit="scene", leave=False, disable=quiet or None))

    if jobs <= 1:
        return gathered(map(work, scenes))
    # A fork would inherit OpenCV's threads and CUDA's context, and neither survives it.
    with ProcessPoolExecutor(jobs, multiprocessing.get_context("spawn"), _start_worker) as pool:
        return gathered(pool.map(work, scenes))
