import numpy as np
from jink.kernels.network.plan import resize_steps
from jink.kernels.program import Program
from jink.models.network.forms import FORMS, new_tick


def build(backend):
    for form in FORMS.values():
        letterbox, tick = form.letterbox(64, 48), new_tick()
        captured, canvas = np.zeros((48, 3 * 64), np.uint8), np.zeros(form.canvas_shape, np.uint8)
        steps = resize_steps(captured, letterbox, np.zeros((48, 64, 2), np.float32), canvas)
        backend(
            Program(
                steps + form.input_steps(canvas, letterbox.seen(), 100.0, tick).steps, [captured, tick], []
            )
        )
