"""Times the whole pipeline and its peers on the same hazy frames, in the same host buffers."""

import dataclasses
from typing import Any, Callable, Dict, List, Tuple

import torch

from ...runtime.camera.frame import Frame
from ...runtime.common.backend import choose_backend
from ...runtime.errors import InputError
from ...runtime.perception.reflex import Reflex
from ...runtime.settings import load_settings
from ...runtime.sim.scenes.geometry import centred_rig
from ...runtime.sim.scenes.options import SimOptions
from .. import speed
from ..timing import summary
from .peer import Peer
from .whole import AllOn

_VISIBILITY_M = 60.0
_DESCRIPTIONS = {
    "jink": "to the decision",
    "pytorch": "the dense stages alone",
    "pytorch-compiled": "the same, fused by torch.compile",
}


def race(
    options: SimOptions, frame_count: int, device: str, advance: Callable[[int], object]
) -> Tuple[List[Dict[str, Any]], str]:
    """The records, and why the compiled peer is not among them if it failed."""
    if device == "cuda" and not torch.cuda.is_available():
        raise InputError(f"PyTorch {torch.__version__} cannot use the GPU; install a CUDA build of it")
    rig = centred_rig(options.width, options.height, options.focal_px, options.baseline_m)
    ours, failure = AllOn(rig, choose_backend(device)[0]), ""
    steps: Dict[str, Callable[[Frame], object]] = {
        "jink": Reflex(rig, load_settings(flags={"detector.backend": device}), detector=ours).step,
        "pytorch": Peer(rig, ours, device),
    }
    if device == "cuda":
        try:
            steps["pytorch-compiled"] = Peer(rig, ours, device, compiled=True)
        except Exception as error:  # it needs Triton and a C compiler, and fails in many ways
            failure = f"torch.compile failed, so the quicker peer is missing: {str(error).strip()[:200]}"
    hazy = dataclasses.replace(options, visibility_m=_VISIBILITY_M)
    records = [summary(*each) for each in speed.race(steps, hazy, frame_count, advance).items()]
    for each in records:
        each.update(ratio=each["p50_ms"] / records[0]["p50_ms"], description=_DESCRIPTIONS[each["name"]])
    return records, failure
