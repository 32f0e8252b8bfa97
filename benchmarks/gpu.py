"""`jink bench gpu`: dehazing, stereo and flow as one program, beside their dense stages in PyTorch."""

import dataclasses
import importlib.util
from typing import Dict

import click
import numpy as np

from ..kernels.cuda.gpu import find_gpu
from ..kernels.flow.plan import FlowPlan
from ..kernels.program import Backend, Program
from ..runtime.camera.frame import Frame, Rig
from ..runtime.cli.options import json_option
from ..runtime.common.backend import choose_backend
from ..runtime.errors import InputError
from ..runtime.perception.detectors.mono import flow_layout
from ..runtime.perception.detectors.stereo import stereo_plan
from ..runtime.perception.evidence import Evidence
from ..runtime.perception.preprocess import Preprocessor
from ..runtime.perception.reflex import Reflex
from ..runtime.settings import load_settings
from ..runtime.sim.scenes.geometry import centred_rig
from . import harness
from .cli import frames_option, simulated_camera, size_option
from .harness import DESCRIPTION, NAME, PERCENTILES, RATIO, Contender
from .inputs import stereo_rounds

_VISIBILITY_M = 60.0
_DESCRIPTIONS = {
    "jink": "to the decision",
    "pytorch": "the dense stages alone",
    "pytorch-compiled": "the same, fused by torch.compile",
}
_COLUMNS = NAME, *PERCENTILES, RATIO, DESCRIPTION
_LEFT_OUT = """\
PyTorch is spared ego-motion, the eyes' gain balance, residuals, proposals, measurements and the tracker, and
the flow's other guesses, background model, moving blocks and clusters. See docs/maintainer/gpu.md."""


class FusedDetector:
    """Dehazing, stereo and flow as one `Detector`: one upload of each picture, one graph and one sync.

    The tracker gets stereo's evidence, and the flow's results come back beside it.
    """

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


def _contenders(rig: Rig, device: str) -> Dict[str, Contender]:
    import torch

    from .gpu_peers import TorchPeer

    if device == "cuda" and not torch.cuda.is_available():
        raise InputError(f"PyTorch {torch.__version__} cannot use the GPU; install a CUDA build of it")
    ours = FusedDetector(rig, choose_backend(device)[0])
    contenders = {
        "jink": Contender(Reflex(rig, load_settings(flags={"detector.backend": device}), detector=ours).step),
        "pytorch": Contender(TorchPeer(rig, ours, device)),
    }
    if device == "cuda":
        try:
            contenders["pytorch-compiled"] = Contender(TorchPeer(rig, ours, device, compiled=True))
        except Exception as error:  # it needs Triton and a C compiler, and fails in many ways
            cause = str(error).strip()[:200]
            click.echo(f"torch.compile failed, so the quicker peer is missing: {cause}", err=True)
    return contenders


@click.command("gpu")
@size_option
@frames_option(1000)
@click.option("--rehearse", is_flag=True, help="Run both on the CPU, which shows only that they work.")
@json_option
def bench(size: str, frames: int, rehearse: bool, as_json: bool) -> None:
    """Time dehazing, stereo and flow together on the GPU, beside PyTorch under a CUDA graph."""
    options = dataclasses.replace(simulated_camera(size), visibility_m=_VISIBILITY_M)
    gpu, problem = (None, "") if rehearse else find_gpu()
    if problem:
        raise InputError(f"{problem}; run this where there is a GPU, or add --rehearse")
    if importlib.util.find_spec("torch") is None:
        raise InputError("the peer needs torch; install it with `pip install '.[train]'` in jink's folder")

    width, height = options.width, options.height
    rig = centred_rig(width, height, options.focal_px, options.baseline_m)
    contenders = _contenders(rig, "cuda" if gpu else "cpu")
    with harness.progress_bar(as_json, "frame", frames) as bar:
        times_ms = harness.race(stereo_rounds(contenders, options, frames), bar.update)
    records = harness.with_ratio(harness.latency_records(times_ms, description=_DESCRIPTIONS))
    where = "each with one graph and one sync" if gpu else "rehearsed on the CPU"
    title = f"{frames} hazy pairs of {width}x{height}, from the host and back, {where}"
    harness.report_speed(records, _COLUMNS, as_json, title, [_LEFT_OUT], gpu, width=width, height=height)
