"""A frame in, the network's latest opinion out."""

import logging
import math
from typing import Callable, Optional, Tuple

import numpy as np

from ....kernels.network.plan import resize_steps
from ....kernels.program import CpuRunner, Program, Runner
from ....models.network.engine import Engine, OnnxEngine, ThreadedEngine
from ....models.network.forms import LONGEST_GAP_S, new_tick, set_tick
from ....models.network.model import Model
from ...camera.frame import Rig, checked_bgr
from ...errors import InputError
from ..evidence import NetworkOutput
from ..settings import NetworkSettings
from .loading import TensorRtModel, load_model

log = logging.getLogger(__name__)

_ROUNDING_S = 1e-6
_TOLD_AT = [10**power for power in range(1, 8)]  # results dropped; a few mean nothing


class Schedule:
    """One run at a time. A replay waits for a result that is due; a live run drops it as `late`."""

    def __init__(
        self,
        engine: Engine,
        read: Callable[[float], NetworkOutput],
        shortest_gap_s: float,
        lag_s: float,
        live: bool,
    ) -> None:
        """`read` gives the engine's result as the opinion of a frame captured at some time."""
        self._engine, self._read, self._wait = engine, read, not live
        self._shortest_gap_s, self._lag_s = shortest_gap_s, lag_s
        self.opinion: Optional[NetworkOutput] = None
        self.late = 0
        self._looked_s, self._pending, self._afresh = -math.inf, False, True

    def advance(self, time_s: float) -> Optional[float]:
        """Lands what is due. If this frame is to be looked at, gives the time since the last look.

        That is endless after a break. The caller then writes the engine's tensors, and calls `looked`.
        """
        gap_s = time_s - self._looked_s
        if not 0 <= gap_s <= LONGEST_GAP_S:
            self.opinion, self._pending, self._looked_s, gap_s = None, False, -math.inf, math.inf
        if self._pending and gap_s >= self._lag_s - _ROUNDING_S:
            in_time = self._engine.finished(self._wait)
            self.opinion, self._pending = self._read(self._looked_s) if in_time else None, False
            self.late += not in_time
            if not in_time and self.late in _TOLD_AT:
                log.warning("the network was late %d times, and went unheard; raise network.lag_s", self.late)
        due = math.isfinite(time_s) and not self._pending and gap_s >= self._shortest_gap_s
        return gap_s if due and self._engine.finished(self._wait) else None

    def looked(self, time_s: float) -> None:
        follows = math.isfinite(self._looked_s)  # a first frame shows no motion, and is not judged
        if follows:
            self._engine.start(self._afresh)
        self._looked_s, self._pending, self._afresh = time_s, follows, not follows


_SETTLING_LOOKS = 2  # with no history yet, the LSTM takes any quick change of size for an approach


class Network:
    """Loaded and warm once it is made. `description` names its engine: TensorRT only if the settings do."""

    def __init__(
        self,
        rig: Rig,
        settings: NetworkSettings,
        mask: Optional[np.ndarray] = None,
        live: bool = False,
    ) -> None:
        """`mask` is uint8 [y, x], rectified, and non-zero where hidden."""
        model = load_model(settings.model)
        self._letterbox = model.form.letterbox(rig.width, rig.height)
        captured = np.zeros((rig.height, 3 * rig.width), np.uint8)
        canvas = np.zeros(model.form.canvas_shape, np.uint8)
        self._tick = new_tick()
        steps = resize_steps(
            captured, self._letterbox, None if rig.source_px is None else rig.source_px[0], canvas
        )
        reading = model.form.reading(
            canvas, self._letterbox.seen(mask), rig.focal_px / self._letterbox.scale, self._tick
        )
        program = Program(steps + reading.steps, (captured, self._tick), ())

        compiled, self.description = _compile(model, settings)
        self._prepare: Runner
        self._engine: Engine
        if compiled is None:
            self._prepare, engine = CpuRunner(program), OnnxEngine(model, reading.tensors)
            self._engine = ThreadedEngine(engine) if live else engine
        else:
            from ....kernels.cuda.runner import CudaRunner

            self._prepare = runner = CudaRunner(program)
            self._engine = compiled.engine(
                {name: runner.address(each) for name, each in reading.tensors.items()}
            )
        self._prepare(captured, self._tick)
        self._engine.start(afresh=True)
        self._engine.finished(wait=True)
        self._schedule = Schedule(self._engine, self._read, model.form.shortest_gap_s, settings.lag_s, live)
        self._looks, self._unsettled_s = 0, math.inf

    @property
    def late(self) -> int:
        """How many results a live run has dropped."""
        return self._schedule.late

    def step(self, time_s: float, image: np.ndarray) -> Optional[NetworkOutput]:
        """Takes every frame, in BGR as captured. The same opinion stands until the next is due."""
        gap_s = self._schedule.advance(time_s)
        if gap_s is not None:
            set_tick(self._tick, gap_s)
            self._prepare(checked_bgr(image, self._letterbox.frame_size).reshape(len(image), -1), self._tick)
            self._schedule.looked(time_s)
            self._looks = self._looks + 1 if math.isfinite(gap_s) else 0
            if self._looks <= _SETTLING_LOOKS:
                self._unsettled_s = time_s
        opinion = self._schedule.opinion
        return opinion if opinion and opinion.time_s > self._unsettled_s else None

    def close(self) -> None:
        self._engine.close()

    def _read(self, time_s: float) -> NetworkOutput:
        on_course, imminent, *measures = self._engine.opinion.tolist()
        if not measures:
            return NetworkOutput(time_s, on_course, imminent, None, None)
        x_px, y_px, size_px, ttc_s = measures
        letterbox, side_px = self._letterbox, size_px * self._letterbox.scale
        left_px, top_px = letterbox.on_frame(x_px, 0) - side_px / 2, letterbox.on_frame(y_px, 1) - side_px / 2
        return NetworkOutput(time_s, on_course, imminent, (left_px, top_px, side_px, side_px), ttc_s)


def _compile(model: Model, settings: NetworkSettings) -> Tuple[Optional[TensorRtModel], str]:
    """TensorRT's form of the model if it is wanted, and the engine in words."""
    if settings.engine != "tensorrt":
        return None, "onnxruntime"
    try:
        compiled = TensorRtModel(model, settings.cache)
    except ValueError as error:
        raise InputError(str(error)) from None
    return compiled, compiled.description + (f" (not cached: {compiled.unsaved})" if compiled.unsaved else "")
