"""Times each dehazer on the same frames, from a decoded colour image to the clear one, on one thread."""

import time
from typing import Callable, Dict, List

import cv2
import numpy as np

from ...runtime.apps.haze import DEFAULT, METHODS
from ...runtime.apps.haze.dehazer import Dehazer
from ...runtime.sim.scenes.scene import SimOptions, make_scene
from ..speed import FIRST_SEED
from .peers import OpenCvDarkChannel

PEER = "opencv"
_BURST = 10  # frames that one contender takes in a row, after one that warms the processor's cache


def race(width: int, height: int, frame_count: int, with_gpu: bool) -> Dict[str, List[float]]:
    """Each contender's times in ms."""
    contenders: Dict[str, Callable[[np.ndarray], np.ndarray]] = {
        method: Dehazer(width, height, method) for method in METHODS
    }
    if with_gpu:
        from ...kernels.cuda.runner import CudaRunner

        contenders[f"{DEFAULT}-cuda"] = Dehazer(width, height, DEFAULT, CudaRunner)
    contenders[PEER] = OpenCvDarkChannel(width, height)
    scene = make_scene("turn", FIRST_SEED, SimOptions(visibility_m=60))
    image = np.empty((height, width, 3), np.uint8)
    times_ms: Dict[str, List[float]] = {name: [] for name in contenders}
    threads = cv2.getNumThreads()
    cv2.setNumThreads(1)
    try:
        for done in range(0, frame_count, _BURST):
            frame = cv2.resize(scene.render(done / scene.fps % scene.duration_s).left, (width, height))
            for name, dehaze in contenders.items():
                dehaze(frame)
                for _ in range(min(_BURST, frame_count - done)):
                    image[...] = frame  # in the cache as a decoder would leave it
                    started_ns = time.perf_counter_ns()
                    dehaze(image)
                    times_ms[name].append((time.perf_counter_ns() - started_ns) / 1e6)
    finally:
        cv2.setNumThreads(threads)
    return times_ms
