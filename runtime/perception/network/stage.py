"""A frame in, the network's latest opinion out."""

import math
from typing import Optional, Tuple

import numpy as np

from ....kernels.network.plan import shrinking
from ....kernels.program import CpuRunner, Program, Runner
from ....models.network.engine import Beside, Engine, OnnxEngine
from ....models.network.forms import new_tick, set_tick
from ....models.network.model import Model
from ...camera.frame import Rig, checked_bgr
from ...errors import InputError
from .loading import Compiled, load_model
from .opinion import Opinion
from .schedule import Schedule
from .settings import NetworkSettings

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
        self._placing = model.form.placing(rig.width, rig.height)
        captured = np.zeros((rig.height, 3 * rig.width), np.uint8)
        canvas = np.zeros(model.form.canvas_shape, np.uint8)
        self._tick = new_tick()
        steps = shrinking(
            captured, self._placing, None if rig.source_px is None else rig.source_px[0], canvas
        )
        reading = model.form.reading(
            canvas, self._placing.seen(mask), rig.focal_px / self._placing.scale, self._tick
        )
        program = Program(steps + reading.steps, (captured, self._tick), ())

        compiled, self.description = _compiled(model, settings)
        self._prepare: Runner
        self._engine: Engine
        if compiled is None:
            self._prepare, engine = CpuRunner(program), OnnxEngine(model, reading.tensors)
            self._engine = Beside(engine) if live else engine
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

    def step(self, time_s: float, image: np.ndarray) -> Optional[Opinion]:
        """Takes every frame, in BGR as captured. The same opinion stands until the next is due."""
        gap_s = self._schedule.advance(time_s)
        if gap_s is not None:
            set_tick(self._tick, gap_s)
            self._prepare(checked_bgr(image, self._placing.frame_size).reshape(len(image), -1), self._tick)
            self._schedule.looked(time_s)
            self._looks = self._looks + 1 if math.isfinite(gap_s) else 0
            if self._looks <= _SETTLING_LOOKS:
                self._unsettled_s = time_s
        opinion = self._schedule.opinion
        return opinion if opinion and opinion.time_s > self._unsettled_s else None

    def close(self) -> None:
        self._engine.close()

    def _read(self, time_s: float) -> Opinion:
        on_course, imminent, *measures = self._engine.opinion.tolist()
        if not measures:
            return Opinion(time_s, on_course, imminent, None, None)
        x_px, y_px, size_px, ttc_s = measures
        placing, side_px = self._placing, size_px * self._placing.scale
        left_px, top_px = placing.on_frame(x_px, 0) - side_px / 2, placing.on_frame(y_px, 1) - side_px / 2
        return Opinion(time_s, on_course, imminent, (left_px, top_px, side_px, side_px), ttc_s)


def _compiled(model: Model, settings: NetworkSettings) -> Tuple[Optional[Compiled], str]:
    """TensorRT's form of the model if it is wanted, and the engine in words."""
    if settings.engine != "tensorrt":
        return None, "onnxruntime"
    try:
        compiled = Compiled(model, settings.cache)
    except ValueError as error:
        raise InputError(str(error)) from None
    return compiled, compiled.description + (f" (not cached: {compiled.unsaved})" if compiled.unsaved else "")
