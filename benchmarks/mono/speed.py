"""Times flow with clustering beside OpenCV's DIS, and the whole loop beside stock MobileNetV2."""

import itertools
import time
from typing import Callable, Dict, Iterable, List, NamedTuple, Optional, Tuple

import cv2
import msgspec
import numpy as np

from ...runtime.camera.frame import Frame, Rig
from ...runtime.common.backend import choose_backend
from ...runtime.perception.detectors.mono import Flow
from ...runtime.perception.reflex import Reflex
from ...runtime.settings import Settings
from ...runtime.sim.scenes.scene import SimOptions, make_scene
from ..net.stock import stock_network
from ..speed import FIRST_SEED, KINDS
from .balls import Pair
from .score import left_only

_ROUND = 20  # frames that each runs in a row, so that all have warm caches
PEER_OF = {"flow": "opencv-dis", "loop": "mobilenetv2"}


class Result(NamedTuple):
    name: str
    frames: int
    mean_ms: float
    p50_ms: float
    p99_ms: float
    speedup: Optional[float]  # its peer's mean over its own


class _Dis:
    """Ultrafast, from grey frames: it is spared the conversion."""

    def __init__(self) -> None:
        self._dis = cv2.DISOpticalFlow.create(cv2.DISOPTICAL_FLOW_PRESET_ULTRAFAST)
        self._greys: List[np.ndarray] = []

    def show(self, frame: Frame) -> None:
        grey = cv2.cvtColor(frame.left, cv2.COLOR_BGR2GRAY)
        self._greys = [grey, *(self._greys[:1] or [grey])]

    def back_px(self, _: object = None) -> np.ndarray:
        return self._dis.calc(self._greys[0], self._greys[1], None)  # type: ignore[call-overload]


def flow_errors_px(pairs: Iterable[Pair]) -> Dict[str, float]:
    """The mean end-point error over each ball's pixels, and then over the pairs."""
    errors = []
    for pair in pairs:
        flow, dis = Flow(pair.rig), _Dis()
        for frame in (pair.before, pair.now):
            flow.update(frame)
            dis.show(frame)
        cells = np.dstack(list(flow.field))
        ours = cv2.resize(cells, None, fx=flow.cell_px, fy=flow.cell_px)
        rows, columns = np.nonzero(pair.ball)
        found = (
            ours[rows.clip(max=len(ours) - 1), columns.clip(max=ours.shape[1] - 1)],
            -dis.back_px()[pair.ball],
        )
        errors.append([np.linalg.norm(each - pair.flow_px, axis=1).mean() for each in found])
    return dict(zip(("flow", "opencv-dis"), np.mean(errors, axis=0).tolist()))


def race(
    settings: Settings, options: SimOptions, frame_count: int, gpu: bool, advance: Callable[[int], object]
) -> List[Result]:
    cv2.setNumThreads(1)
    times_ms: Dict[str, List[float]] = {}
    stock, done = stock_network(), 0
    for kind, seed in zip(itertools.cycle(KINDS), itertools.count(FIRST_SEED)):
        scene, dis = make_scene(kind, seed, options), _Dis()
        rig = left_only(scene)
        reflexes, steps = _ours(rig, settings, gpu)
        steps.update({"opencv-dis": dis.back_px, "mobilenetv2": lambda _: stock()})
        times_s, image = scene.times_s[: frame_count - done], np.zeros((rig.height, rig.width, 3), np.uint8)
        for first in range(0, len(times_s), _ROUND):
            batch = [(time_s, scene.render(time_s).left.copy()) for time_s in times_s[first : first + _ROUND]]
            for name, step in steps.items():
                for time_s, rendered in batch:
                    image[...] = rendered  # in the cache, as a decoder would leave it
                    frame = Frame(time_s, image, None)
                    if name == "opencv-dis":
                        dis.show(frame)
                    began_ns = time.perf_counter_ns() if "cuda" in name else time.thread_time_ns()
                    step(frame)
                    ended_ns = time.perf_counter_ns() if "cuda" in name else time.thread_time_ns()
                    times_ms.setdefault(name, []).append((ended_ns - began_ns) / 1e6)
            advance(len(batch))
        for reflex in reflexes:
            reflex.close()
        done += len(times_s)
        if done >= frame_count:
            break
    means_ms, results = {name: float(np.mean(each)) for name, each in times_ms.items()}, []
    for name, taken_ms in times_ms.items():
        peer, (p50_ms, p99_ms) = PEER_OF.get(name.split("-")[0]), np.percentile(taken_ms, [50, 99]).tolist()
        speedup = means_ms[peer] / means_ms[name] if peer else None
        results.append(Result(name, len(taken_ms), means_ms[name], p50_ms, p99_ms, speedup))
    return results


def _ours(
    rig: Rig, settings: Settings, gpu: bool
) -> Tuple[List[Reflex], Dict[str, Callable[[Frame], object]]]:
    reflexes: List[Reflex] = []
    steps: Dict[str, Callable[[Frame], object]] = {}
    for backend, suffix in (("cpu", ""), ("cuda", "-cuda"))[: 1 + gpu]:
        detector = msgspec.structs.replace(settings.detector, name="mono", backend=backend)
        reflexes.append(Reflex(rig, msgspec.structs.replace(settings, detector=detector)))
        steps["flow" + suffix] = Flow(rig, None, choose_backend(backend)[0]).update
        steps["loop" + suffix] = reflexes[-1].step
    return reflexes, steps
