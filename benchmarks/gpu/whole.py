"""Dehazing, stereo and flow as one program: one upload of each picture, one graph and one sync."""

import numpy as np

from ...kernels.flow.plan import FlowPlan
from ...kernels.program import Backend, Program
from ...runtime.camera.frame import Frame, Rig
from ...runtime.perception.detectors.mono import flow_layout
from ...runtime.perception.detectors.stereo import stereo_plan
from ...runtime.perception.evidence import Evidence
from ...runtime.perception.preprocess import Preprocessor


class AllOn:
    """A `Detector`. The tracker gets stereo's evidence, and the flow's results come back beside it."""

    def __init__(self, rig: Rig, backend: Backend) -> None:
        self.eyes = eyes = Preprocessor(rig, dehaze=True)
        self.stereo = stereo = stereo_plan(rig, None, eyes)
        self.flow = flow = FlowPlan(eyes.left, *flow_layout(rig, None))
        steps = [*eyes.steps, *stereo.steps(), *flow.steps(), flow.last_step()]
        inputs = (*eyes.inputs, stereo.expected, flow.expected)
        outputs = (
            stereo.motion,
            stereo.detections,
            stereo.inverse_depth,
            flow.field,
            flow.motion,
            flow.regions,
        )
        self._run = backend(Program(steps, inputs, outputs))
        self._evidence = Evidence(
            stereo.motion, stereo.detections, stereo.inverse_depth.reshape(-1, stereo.across)
        )

    def detect(self, frame: Frame, expected: np.ndarray) -> Evidence:
        self._run(*self.eyes.of(frame), expected, self.flow.expect(expected))
        return self._evidence
