"""Runs the network on a stream of frames.

Capture time decides both when it runs and when its result counts, so that a replay decides as the flight did.
"""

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
_WARM_UP_RUNS = 2  # with no history yet, the LSTM takes any quick change of size for an approach
_LOGGED_COUNTS = [10**power for power in range(1, 8)]  # results dropped; a few mean nothing


class InferenceSchedule:
    """Starts one inference at a time. A replay waits for a due result; a live run drops it as `late`."""

    def __init__(
        self,
        engine: Engine,
        read: Callable[[float], NetworkOutput],
        min_gap_s: float,
        lag_s: float,
        live: bool,
    ) -> None:
        """`read` turns the engine's result into the `NetworkOutput` of a frame captured at some time."""
        self._engine, self._read, self._wait = engine, read, not live
        self._min_gap_s, self._lag_s = min_gap_s, lag_s
        self.output: Optional[NetworkOutput] = None
        self.late = 0
        self._started_s, self._pending, self._reset = -math.inf, False, True

    def advance(self, time_s: float) -> Optional[float]:
        """Collects a result that is due. If this frame is to be run, returns the time since the last run.

        That is infinite after a break. The caller then writes the engine's tensors, and calls `start`.
        """
        gap_s = time_s - self._started_s
        if not 0 <= gap_s <= LONGEST_GAP_S:
            self.output, self._pending, self._started_s, gap_s = None, False, -math.inf, math.inf
        if self._pending and gap_s >= self._lag_s - _ROUNDING_S:
            in_time = self._engine.finished(self._wait)
            self.output, self._pending = self._read(self._started_s) if in_time else None, False
            self.late += not in_time
            if not in_time and self.late in _LOGGED_COUNTS:
                log.warning(
                    "the network was late %d times, and its results were dropped; raise network.lag_s",
                    self.late,
                )
        due = math.isfinite(time_s) and not self._pending and gap_s >= self._min_gap_s
        return gap_s if due and self._engine.finished(self._wait) else None

    def start(self, time_s: float) -> None:
        """Starts the inference for the frame whose tensors have just been written."""
        follows = math.isfinite(self._started_s)  # a first frame shows no motion, and is not judged
        if follows:
            self._engine.start(self._reset)
        self._started_s, self._pending, self._reset = time_s, follows, not follows


class Network:
    """The network with its input kernels and its engine, loaded and warmed up.

    `description` names the engine, which is TensorRT only if the settings ask for it.
    """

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
        input_steps = model.form.input_steps(
            canvas, self._letterbox.seen(mask), rig.focal_px / self._letterbox.scale, self._tick
        )
        program = Program(steps + input_steps.steps, (captured, self._tick), ())

        compiled, self.description = _compile(model, settings)
        self._prepare: Runner
        self._engine: Engine
        if compiled is None:
            self._prepare, engine = CpuRunner(program), OnnxEngine(model, input_steps.tensors)
            self._engine = ThreadedEngine(engine) if live else engine
        else:
            from ....kernels.cuda.runner import CudaRunner

            self._prepare = runner = CudaRunner(program)
            self._engine = compiled.engine(
                {name: runner.address(each) for name, each in input_steps.tensors.items()}
            )
        self._prepare(captured, self._tick)
        self._engine.start(reset=True)
        self._engine.finished(wait=True)
        self._schedule = InferenceSchedule(
            self._engine, self._read, model.form.min_gap_s, settings.lag_s, live
        )
        self._runs, self._warm_up_ends_s = 0, math.inf

    @property
    def late(self) -> int:
        """How many results a live run has dropped."""
        return self._schedule.late

    def step(self, time_s: float, image: np.ndarray) -> Optional[NetworkOutput]:
        """Takes each frame, in BGR as captured. Returns the latest output, until the next is due."""
        gap_s = self._schedule.advance(time_s)
        if gap_s is not None:
            set_tick(self._tick, gap_s)
            self._prepare(checked_bgr(image, self._letterbox.frame_size).reshape(len(image), -1), self._tick)
            self._schedule.start(time_s)
            self._runs = self._runs + 1 if math.isfinite(gap_s) else 0
            if self._runs <= _WARM_UP_RUNS:
                self._warm_up_ends_s = time_s
        output = self._schedule.output
        return output if output and output.time_s > self._warm_up_ends_s else None

    def close(self) -> None:
        self._engine.close()

    def _read(self, time_s: float) -> NetworkOutput:
        on_course, imminent, *measures = self._engine.output.tolist()
        if not measures:
            return NetworkOutput(time_s, on_course, imminent, None, None)
        x_px, y_px, size_px, ttc_s = measures
        letterbox, side_px = self._letterbox, size_px * self._letterbox.scale
        left_px, top_px = letterbox.on_frame(x_px, 0) - side_px / 2, letterbox.on_frame(y_px, 1) - side_px / 2
        return NetworkOutput(time_s, on_course, imminent, (left_px, top_px, side_px, side_px), ttc_s)


def _compile(model: Model, settings: NetworkSettings) -> Tuple[Optional[TensorRtModel], str]:
    """The model on TensorRT if the settings ask for it, and a description of the engine."""
    if settings.engine != "tensorrt":
        return None, "onnxruntime"
    try:
        compiled = TensorRtModel(model, settings.cache)
    except ValueError as error:
        raise InputError(str(error)) from None
    return compiled, compiled.description + (f" (not cached: {compiled.unsaved})" if compiled.unsaved else "")
