"""The peer: the dense stages of jink's pipeline in PyTorch, with no branch on data, under one CUDA graph."""

from typing import Any, Dict

import numpy as np
import torch
from torch import Tensor

from ...kernels import records
from ...kernels.haze.plan import IN_FLIGHT, TemporalFilter
from ...kernels.lucas_kanade import BLOCK
from ...kernels.resampling import LEVELS
from ...runtime.camera.frame import Frame, Rig
from . import torch_stereo
from .torch_flow import Level
from .torch_haze import Dehazing
from .whole import AllOn

RESULTS = ("nearness", "stir", "flow")  # which come back to the host
_WARM_UPS = 3


class Stages(torch.nn.Module):
    """At the sizes that `ours` has chosen. It is given the camera's `motion`, which jink measures."""

    optics: Tensor
    motion: Tensor
    before: Tensor

    def __init__(self, rig: Rig, ours: AllOn) -> None:
        super().__init__()
        rows, columns = ours.flow.hidden.shape
        self._height, self._width = height, width = BLOCK * rows, BLOCK * columns
        self._scale, self._slots = int(ours.stereo.scale), len(ours.stereo.costs)
        self.dehazing = Dehazing(rig.width, rig.height)
        self.levels = torch.nn.ModuleList(
            Level(width >> level, height >> level, -(-rows >> level), -(-columns >> level))
            for level in range(LEVELS)
            if min(height, width) >> level >= 12
        )
        self.register_buffer("optics", torch.tensor(ours.stereo.optics))
        self.register_buffer("motion", torch.eye(records.MOTION_FIELDS)[records.GAIN].clone())
        self.register_buffer("before", torch.zeros(4, height, width))

    def forward(self, pair: Tensor, limits: Tensor) -> Dict[str, Tensor]:
        """`pair` is uint8 [eye, y, x, channel]."""
        clear = self.dehazing(pair.permute(0, 3, 1, 2).float(), limits)
        small = torch_stereo.shrunk(clear, self._scale)[..., : self._height, : self._width]
        colour = torch_stereo.with_grey(small)
        costs = torch_stereo.costs_of(colour[:, 3], self._slots)
        nearness = torch_stereo.disparities_of(costs) / (
            self.optics[records.FOCAL] * self.optics[records.BASELINE]
        )
        stir = torch_stereo.stir_of(colour[0], self.before, nearness, self.motion, self.optics)
        self.before.copy_(colour[0])
        pyramid = [colour[0, 3:]]
        while len(pyramid) < len(self.levels):
            pyramid.append(torch_stereo.shrunk(pyramid[-1], 2))
        flow = stir.new_zeros(2, *self.levels[-1].blocks)  # type: ignore[misc]
        for level, grey in zip(self.levels[::-1], pyramid[::-1]):
            flow = level(grey, flow)
        return {
            "clear": clear,
            "colour": colour,
            "costs": costs,
            "nearness": nearness,
            "stir": stir,
            "flow": flow,
        }


class Peer:
    """From host frames to `results` on the host. On the CPU there is no graph."""

    @torch.no_grad()
    def __init__(self, rig: Rig, ours: AllOn, device: str, compiled: bool = False) -> None:
        self._on_gpu = on_gpu = device == "cuda"
        stages, self._pace = Stages(rig, ours).to(device), TemporalFilter(IN_FLIGHT)
        self._stages: Any = torch.compile(stages, fullgraph=True) if compiled else stages
        self._pair = torch.zeros(2, rig.height, rig.width, 3, dtype=torch.uint8, device=device)
        self._eyes = self._pair.unbind()
        self._limits = torch.empty(len(self._pace.limits), pin_memory=on_gpu)
        self._given_limits = self._limits.numpy()
        self._given_limits[:] = self._pace.limits
        first = self._stages(self._pair, self._limits.to(device))
        self.results = torch.empty(sum(first[name].numel() for name in RESULTS), pin_memory=on_gpu)
        self._run = self._captured() if on_gpu else self._work

    def __call__(self, frame: Frame) -> None:
        self._given_limits[:] = self._pace.at(frame.time_s)
        for eye, image in zip(self._eyes, (frame.left, frame.right)):
            eye.copy_(torch.from_numpy(np.asarray(image)), non_blocking=True)
        self._run()
        if self._on_gpu:
            torch.cuda.current_stream().synchronize()

    @torch.no_grad()
    def _work(self) -> None:
        found = self._stages(self._pair, self._limits.to(self._pair.device, non_blocking=True))
        self.results.copy_(torch.cat([found[name].flatten() for name in RESULTS]), non_blocking=True)

    def _captured(self) -> Any:
        """As PyTorch's manual has it: warmed up on a side stream first."""
        side, self._graph = torch.cuda.Stream(), torch.cuda.CUDAGraph()
        side.wait_stream(torch.cuda.current_stream())
        with torch.cuda.stream(side):
            for _ in range(_WARM_UPS):
                self._work()
        torch.cuda.current_stream().wait_stream(side)
        with torch.cuda.graph(self._graph):
            self._work()
        return self._graph.replay
