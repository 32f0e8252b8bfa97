"""Labelled footage on the network's canvas."""

from typing import Dict, Iterator, NamedTuple, Optional

import numpy as np

from ....kernels.network.plan import resize_steps
from ....kernels.program import CpuRunner, Program
from ..forms import Form, new_tick, set_tick

# A frame's truth. The first is the time until something hits, endless if nothing is on its way. The rest
# describe the object that matters most, and are NaN where there is none or it is not known: its middle and
# size on the canvas, the time to its closest approach, and the gap that it leaves then.
HIT_S, X_PX, Y_PX, SIZE_PX, CLOSEST_S, GAP_M, TRUTH_FIELDS = range(7)


class Clip(NamedTuple):
    scene: str  # clips of one scene stay on one side of a split
    times_s: np.ndarray
    canvases: np.ndarray  # uint8 [frame, plane, y, x]
    seen: np.ndarray
    focal_px: float  # on the canvas
    truth: np.ndarray  # float32 [frame, TRUTH_FIELDS]


def harmless_truth(frames: int) -> np.ndarray:
    truth = np.full((frames, TRUTH_FIELDS), np.nan, np.float32)
    truth[:, HIT_S] = np.inf
    return truth


class Resizer:
    """Puts frames on a form's canvas, exactly as the loop does."""

    def __init__(self, form: Form, width: int, height: int, source_px: Optional[np.ndarray] = None) -> None:
        self.letterbox = form.letterbox(width, height)
        captured, self._canvas = (
            np.zeros((height, 3 * width), np.uint8),
            np.zeros(form.canvas_shape, np.uint8),
        )
        steps = resize_steps(captured, self.letterbox, source_px, self._canvas)
        self._run = CpuRunner(Program(steps, [captured], [self._canvas]))

    def __call__(self, image: np.ndarray) -> np.ndarray:
        self._run(np.ascontiguousarray(image).reshape(len(image), -1))
        return self._canvas.copy()


def network_inputs(form: Form, clip: Clip) -> Iterator[Dict[str, np.ndarray]]:
    """The network's inputs for each frame but the first, in buffers that the next reuses."""
    canvas, tick = np.zeros(form.canvas_shape, np.uint8), new_tick()
    input_steps = form.input_steps(canvas, clip.seen, clip.focal_px, tick)
    run = CpuRunner(Program(input_steps.steps, [canvas], []))
    for index, gap_s in enumerate(np.diff(clip.times_s, prepend=-np.inf)):
        set_tick(tick, gap_s)
        canvas[...] = clip.canvases[index]
        run(canvas)
        if index:
            yield input_steps.tensors
