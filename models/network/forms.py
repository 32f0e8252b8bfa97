"""The two forms of the network, and their inputs and outputs.

A model takes its form's tensors and STATE, each with a leading axis of 1, and gives OUTPUT and NEXT_STATE.
The state starts as zeros.
"""

from typing import Dict, NamedTuple, Tuple

import numpy as np

from ...kernels.network import plan
from ...kernels.network.inputs import ELAPSED_S, FOLLOWS, TICK_FIELDS

STATE, NEXT_STATE, OUTPUT = "state", "next_state", "opinion"  # as stored in model files
# The output: two probabilities; then, from the default form only, the middle of the object and its size,
# in pixels of the canvas, and the time to contact.
ON_COURSE, IMMINENT, MIDDLE_X, MIDDLE_Y, SIZE, TTC_S, OUTPUT_FIELDS = range(7)
IMMINENT_S, ON_COURSE_S = 0.5, 1.0
LONGEST_GAP_S = 0.3  # after a longer one, a frame has nothing before it


def new_tick() -> np.ndarray:
    """The array that gives the input kernels the time step, set for a first frame."""
    tick = np.zeros(TICK_FIELDS, np.float32)
    set_tick(tick, np.inf)
    return tick


def set_tick(tick: np.ndarray, gap_s: float) -> None:
    tick[ELAPSED_S], tick[FOLLOWS] = min(gap_s, LONGEST_GAP_S), gap_s <= LONGEST_GAP_S


class Form(NamedTuple):
    """One form of the network: its canvas, its rate and the size of its output."""

    name: str
    canvas_shape: Tuple[int, int, int]  # planes, height, width
    min_gap_s: float  # between two runs; a little under its period, so that jitter skips no frame
    output_fields: int

    def letterbox(self, width: int, height: int) -> plan.Letterbox:
        return plan.Letterbox((width, height), (self.canvas_shape[2], self.canvas_shape[1]))

    def input_steps(
        self, canvas: np.ndarray, seen: np.ndarray, focal_px: float, tick: np.ndarray
    ) -> plan.InputSteps:
        """The steps from the canvas to this form's inputs. `focal_px` is in the canvas's pixels."""
        return (
            plan.appearance_steps(canvas, seen)
            if self == PAPER
            else plan.motion_steps(canvas, seen, focal_px, tick)
        )

    def tensor_shapes(self) -> Dict[str, Tuple[int, ...]]:
        canvas = np.zeros(self.canvas_shape, np.uint8)
        input_steps = self.input_steps(canvas, canvas[0], 1.0, new_tick())
        return {name: tensor.shape for name, tensor in input_steps.tensors.items()}


DEFAULT = Form("default", (1, 128, 160), 0.029, OUTPUT_FIELDS)
PAPER = Form("paper", (3, 224, 224), 0.032, MIDDLE_X)
FORMS = {form.name: form for form in (DEFAULT, PAPER)}
