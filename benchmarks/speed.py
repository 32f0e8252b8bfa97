"""Times each contender on the same frames, from decoded colour images to the decision, on one thread."""

import gc
import itertools
import math
import time
from typing import Any, Callable, Dict, Iterator, List, Mapping, Sequence

import numpy as np

from ..runtime.camera.frame import Frame
from ..runtime.sim.scenes.scene import SimOptions, make_scene
from .timing import one_thread

KINDS = ("throw", "turn", "double", "fly", "lob", "hover")
FIRST_SEED = 900_000  # far from any seed that the detector was tuned or scored on
UNTIMED_FRAMES = 2  # at each scene's start, where nothing has a past to compare with
BATCH_BYTES = 120_000_000  # a second at the default size
_SCENE_APART_S = 60.0  # on the frames' clock, so that everyone starts afresh
_MAX_SHARE = 0.3  # of a limited race, for any one contender


def race(
    steps: Mapping[str, Callable[[Frame], object]],
    options: SimOptions,
    frame_count: int,
    advance: Callable[[int], object],
    limit_s: float = math.inf,
) -> Dict[str, List[float]]:
    """Each one's times in ms. Near `limit_s` the race ends early, and before that for one that is slow."""
    times_ms: Dict[str, List[float]] = {name: [] for name in steps}
    names, deadline_s, done = list(steps), time.monotonic() + limit_s, 0
    images = np.zeros((2, options.height, options.width, 3), np.uint8)
    with one_thread():
        for index, kind in enumerate(itertools.cycle(KINDS)):
            untimed = UNTIMED_FRAMES
            for batch in batches(kind, index, options, frame_count - done + UNTIMED_FRAMES):
                for name in names:
                    left_ms = 1000 * _MAX_SHARE * limit_s - sum(times_ms[name])
                    if left_ms > 0:
                        times_ms[name] += _time_steps(steps[name], batch, images, untimed, left_ms)
                names.append(names.pop(0))  # so that none is always the one that follows the renderer
                done += len(batch) - untimed
                advance(len(batch) - untimed)
                untimed = 0
                if done == frame_count or time.monotonic() > deadline_s:
                    return times_ms
    raise AssertionError("the scenes have no end")


def batches(kind: str, index: int, options: SimOptions, most: int) -> Iterator[List[Frame]]:
    """The first frames of the race's scene with this index, rendered ahead in lists of bounded size."""
    frames = itertools.islice(make_scene(kind, FIRST_SEED + index, options).frames(), most)
    size = max(BATCH_BYTES // (6 * options.width * options.height), UNTIMED_FRAMES + 1)
    while batch := [
        Frame(time_s + index * _SCENE_APART_S, np.array(left), np.array(right))
        for time_s, left, right in itertools.islice(frames, size)
    ]:
        yield batch


def _time_steps(
    step: Callable[[Frame], object], frames: Sequence[Any], images: np.ndarray, untimed: int, left_ms: float
) -> List[float]:
    left, right = images
    times_ms: List[float] = []
    gc.collect(1)  # nobody pays for another's garbage
    for time_s, *rendered in frames:
        left[...], right[...] = rendered  # in the cache as a decoder would leave them
        frame = Frame(time_s, left, right)
        started_ns = time.perf_counter_ns()
        step(frame)
        times_ms.append((time.perf_counter_ns() - started_ns) / 1e6)
        if sum(times_ms[untimed:]) > left_ms:
            break
    return times_ms[untimed:]
