"""Times the spotters on the same frames, from a decoded picture to its boxes, on one thread."""

import time
from typing import Any, Callable, Dict, List, Sequence

import numpy as np

from ...models.uav.forest import as_arrays, fit
from ...models.uav.model import SpotterModel
from ...models.uav.training.train import PAPER_FOREST, paper_features
from ...runtime.apps.uav.clips import AnnotatedFrame
from ...runtime.apps.uav.spotter import Spotter
from ..timing import one_thread
from .peers import LibrarySpotter

PEER = "opencv+sklearn"
DESCRIPTIONS = {
    "jink": "the default, with motion and tracks",
    "jink-cuda": "the same on the GPU",
    "paper": "the paper's features and forest, as kernels",
    PEER: "the same features in OpenCV, and the same forest's predict_proba",
}


def race(clips: Sequence[Callable[[], List[AnnotatedFrame]]], with_gpu: bool) -> Dict[str, List[float]]:
    """Each spotter's milliseconds for every frame. The paper's forest is fitted to three of each clip's."""
    times_ms: Dict[str, List[float]] = {}
    with one_thread():
        for clip in clips:
            frames = clip()
            picture = np.empty_like(frames[0].picture)
            for name, spotter in _spotters(frames, with_gpu).items():
                spotter.find(picture, -100.0)
                for frame in frames:
                    picture[...] = frame.picture  # in the cache as a decoder would leave it
                    started_ns = time.perf_counter_ns()
                    spotter.find(picture, frame.time_s)
                    times_ms.setdefault(name, []).append((time.perf_counter_ns() - started_ns) / 1e6)
    return times_ms


def _spotters(frames: Sequence[AnnotatedFrame], with_gpu: bool) -> Dict[str, Any]:
    height, width = frames[0].picture.shape[:2]
    classifier = fit(*paper_features(frames[:: -(-len(frames) // 3)]), **PAPER_FOREST)
    spotters = {"jink": Spotter(width, height)}
    if with_gpu:
        from ...kernels.cuda.runner import CudaRunner

        spotters["jink-cuda"] = Spotter(width, height, backend=CudaRunner)
    spotters["paper"] = Spotter(width, height, SpotterModel("paper", as_arrays(classifier)), 0)
    return {**spotters, PEER: LibrarySpotter(classifier)}
