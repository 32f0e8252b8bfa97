"""jink's own detector for one camera: flow cancels the scenery, and what is left is watched for growth."""

import math
from typing import Optional

import numpy as np

from ....kernels import records
from ....kernels.mono.plan import MonoPlan
from ....kernels.program import Backend, Program
from ...camera.frame import Frame, Rig
from ..evidence import Evidence
from ..eyes import Eyes
from ..tracking.tracker import follows
from .flow import layout
from .stereo import search_scale


class MonoDetector:
    def __init__(self, rig: Rig, mask: Optional[np.ndarray], backend: Backend, dehaze: bool = False) -> None:
        self._eyes = eyes = Eyes(rig, dehaze, count=1, scale=search_scale(rig))
        self.plan = plan = MonoPlan(eyes.left, *layout(rig, mask))
        inputs, outputs = (
            (*eyes.inputs, plan.expected, plan.elapsed_s),
            (plan.motion, plan.outlines, plan.looms),
        )
        self._run = backend(Program([*eyes.steps, *plan.steps(), plan.last_step()], inputs, outputs))
        self._run(*inputs)
        self._evidence = Evidence(plan.motion, outlines=plan.outlines, looms=plan.looms)
        self._time_s = -math.inf

    def look(self, frame: Frame, expected: np.ndarray) -> Evidence:
        plan, elapsed_s = self.plan, frame.time_s - self._time_s
        self._time_s, plan.elapsed_s[0] = frame.time_s, elapsed_s if follows(elapsed_s) else 0.0
        self._run(*self._eyes.of(frame), plan.expect(expected), plan.elapsed_s)
        if not follows(elapsed_s):
            plan.motion[: records.TRAVEL] = expected[: records.TRAVEL]
            plan.motion[records.LIGHT], plan.motion[records.SUPPORT] = 1, 0
        return self._evidence
