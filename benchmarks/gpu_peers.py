"""The peer: jink's dense stages in PyTorch, with no branch on data, under one CUDA graph."""

from typing import Any, Dict

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from ..kernels import records
from ..kernels.haze.plan import HORIZONTAL_TAPS, IN_FLIGHT, VERTICAL_TAPS, TemporalFilter
from ..kernels.haze.veil import BLEND, MAX_GAIN, MAX_STEP, grid_shape
from ..kernels.lucas_kanade import BLOCK
from ..kernels.records import CELL
from ..kernels.resampling import LEVELS, MAX_GRADIENT
from ..runtime.camera.frame import Frame, Rig
from .gpu import FusedDetector

RESULTS = ("inverse_depth", "motion_energy", "flow")  # which come back to the host
_WARM_UPS = 3


class DenseStages(torch.nn.Module):
    """Dehazing, stereo and flow at the sizes that `ours` has chosen. It is given the ego-motion."""

    optics: Tensor
    motion: Tensor
    before: Tensor

    def __init__(self, rig: Rig, ours: FusedDetector) -> None:
        super().__init__()
        rows, columns = ours.flow.hidden.shape
        self._height, self._width = height, width = BLOCK * rows, BLOCK * columns
        self._scale, self._slots = int(ours.stereo.scale), len(ours.stereo.costs)
        self.dehazing = Dehazing(rig.width, rig.height)
        self.levels = torch.nn.ModuleList(
            FlowLevel(width >> level, height >> level, -(-rows >> level), -(-columns >> level))
            for level in range(LEVELS)
            if min(height, width) >> level >= 12
        )
        self.register_buffer("optics", torch.tensor(ours.stereo.optics))
        self.register_buffer("motion", torch.eye(records.MOTION_FIELDS)[records.GAIN].clone())
        self.register_buffer("before", torch.zeros(4, height, width))

    def forward(self, pair: Tensor, limits: Tensor) -> Dict[str, Tensor]:
        """`pair` is uint8 [eye, y, x, channel]."""
        clear = self.dehazing(pair.permute(0, 3, 1, 2).float(), limits)
        small = _downsample(clear, self._scale)[..., : self._height, : self._width]
        colour = _with_grey(small)
        costs = _cost_volume(colour[:, 3], self._slots)
        inverse_depth = _disparities(costs) / (self.optics[records.FOCAL] * self.optics[records.BASELINE])
        motion_energy = _motion_energy(colour[0], self.before, inverse_depth, self.motion, self.optics)
        self.before.copy_(colour[0])
        pyramid = [colour[0, 3:]]
        while len(pyramid) < len(self.levels):
            pyramid.append(_downsample(pyramid[-1], 2))
        flow = motion_energy.new_zeros(2, *self.levels[-1].blocks)  # type: ignore[misc]
        for level, grey in zip(self.levels[::-1], pyramid[::-1]):
            flow = level(grey, flow)
        return {
            "clear": clear,
            "colour": colour,
            "costs": costs,
            "inverse_depth": inverse_depth,
            "motion_energy": motion_energy,
            "flow": flow,
        }


class TorchPeer:
    """Runs `DenseStages` from host frames to `results` on the host. On the CPU there is no graph."""

    @torch.no_grad()
    def __init__(self, rig: Rig, ours: FusedDetector, device: str, compiled: bool = False) -> None:
        self._on_gpu = on_gpu = device == "cuda"
        stages, self._smoothing = DenseStages(rig, ours).to(device), TemporalFilter(IN_FLIGHT)
        self._stages: Any = torch.compile(stages, fullgraph=True) if compiled else stages
        self._pair = torch.zeros(2, rig.height, rig.width, 3, dtype=torch.uint8, device=device)
        self._eyes = self._pair.unbind()
        self._limits = torch.empty(len(self._smoothing.limits), pin_memory=on_gpu)
        self._given_limits = self._limits.numpy()
        self._given_limits[:] = self._smoothing.limits
        first = self._stages(self._pair, self._limits.to(device))
        self.results = torch.empty(sum(first[name].numel() for name in RESULTS), pin_memory=on_gpu)
        self._run = self._capture() if on_gpu else self._work

    def __call__(self, frame: Frame) -> None:
        self._given_limits[:] = self._smoothing.at(frame.time_s)
        for eye, image in zip(self._eyes, (frame.left, frame.right)):
            eye.copy_(torch.from_numpy(np.asarray(image)), non_blocking=True)
        self._run()
        if self._on_gpu:
            torch.cuda.current_stream().synchronize()

    @torch.no_grad()
    def _work(self) -> None:
        found = self._stages(self._pair, self._limits.to(self._pair.device, non_blocking=True))
        self.results.copy_(torch.cat([found[name].flatten() for name in RESULTS]), non_blocking=True)

    def _capture(self) -> Any:
        """Captures the CUDA graph, after a warm-up on a side stream as PyTorch's manual asks."""
        side, self._graph = torch.cuda.Stream(), torch.cuda.CUDAGraph()
        side.wait_stream(torch.cuda.current_stream())
        with torch.cuda.stream(side):
            for _ in range(_WARM_UPS):
                self._work()
        torch.cuda.current_stream().wait_stream(side)
        with torch.cuda.graph(self._graph):
            self._work()
        return self._graph.replay


# The default dehazer in flight, as `kernels.haze` has it


def _blur_matrix(size: int, taps: np.ndarray) -> np.ndarray:
    """A 1-D blur as a matrix, which for so small a grid is one quick launch."""
    padded = np.pad(np.eye(size), ((len(taps) // 2,) * 2, (0, 0)), "reflect")
    return np.asarray(sum(tap * padded[i : i + size] for i, tap in enumerate(taps)), np.float32)


class Dehazing(torch.nn.Module):
    rows: Tensor
    columns: Tensor
    down: Tensor
    across: Tensor
    gain: Tensor
    airlight: Tensor

    def __init__(self, width: int, height: int) -> None:
        super().__init__()
        down, across = grid_shape(width, height)
        tops, lefts = np.arange(down + 1) * height // down, np.arange(across + 1) * width // across
        heights, widths = np.diff(tops)[:, None], np.diff(lefts)[:, None] - 1
        pairs = np.minimum(heights // 2, 8)
        # A small cell repeats its last sample, which changes no extreme.
        constants = {
            "rows": tops[:-1, None] + np.minimum(np.arange(pairs.max()), pairs - 1) * heights // pairs,
            "columns": lefts[:-1, None] + np.minimum(np.arange(widths.max()), widths - 1),
            "down": _blur_matrix(down, VERTICAL_TAPS),
            "across": _blur_matrix(across, HORIZONTAL_TAPS).T.copy(),
            "gain": np.zeros(down, np.float32),
            "airlight": np.full(3, 255, np.float32),
        }
        for name, values in constants.items():
            self.register_buffer(name, torch.from_numpy(values))

    def forward(self, pair: Tensor, limits: Tensor) -> Tensor:
        """Takes and returns float [eye, channel, y, x], in grey levels."""
        columns = pair[0][:, self.rows] + pair[0][:, self.rows + 1]
        fours = (columns[..., :-1] + columns[..., 1:])[..., self.columns]
        off, on = ((each + 2) // 4 for each in (fours.amin((2, 4)), fours.amax((2, 4))))
        gain, airlight = self._estimate(off, on)
        share, step = limits[BLEND], 0.5 * limits[MAX_STEP]
        for state, target, limit in (
            (self.gain, gain.amin(1), step / 255),
            (self.airlight, airlight, step / MAX_GAIN),
        ):
            state += (share * (target - state)).clamp(-limit, limit)
        return self._restore(pair)

    def _estimate(self, off: Tensor, on: Tensor) -> "tuple[Tensor, Tensor]":
        dark, lightest = off.aminmax(dim=0)
        colour, contrast = lightest - dark, ((on - off).mean(0) - 4).relu()
        black = functional.pad((on.amax(0) <= 6).float(), (1, 1, 1, 1), value=1.0) > 0
        by_letterbox = black[:-2, 1:-1] | black[2:, 1:-1] | black[1:-1, :-2] | black[1:-1, 2:]
        weight = contrast**2 / (contrast**2 + 68**2) * ~(by_letterbox & (lightest <= 6))
        total_weight = weight.sum() + 1e-6
        measures = torch.stack([(4 / (dark + 4)) ** 4, colour, dark - 0.85 * contrast])
        darkness, colours, haziness = (measures * weight).sum((1, 2)) / total_weight
        floor = 4 * darkness.clamp_min((4 / 259) ** 4) ** -0.25 - 4
        depth = (
            (haziness - 1.45 * torch.maximum(colours, 20 * (1 - colours)) - 1.05 * floor) / 33 + 2
        ).clamp(0, 1)

        part = (dark - dark.max() + 20).relu()
        sky = (((off + on) * part).sum((1, 2)) * 0.5 / part.sum()).clamp_min(1)
        grey, least = sky.mean(), floor.clamp_min(20)
        level = 0.27 * grey + 0.43 * torch.maximum(on.amin(0).max(), grey)
        level = level + 0.265 * 255 * least / (255 - on.max() + least)
        level = level + depth * (1.5 - floor / 50).clamp(0, 1) * (0.97 * grey - level)
        airlight = torch.maximum(level, 0.97 * grey).clamp_max(255) * (0.3 + 0.7 * sky / grey)
        confidence = (
            ((sky.min() / sky.max() - 0.55) / 0.15).clamp(0, 1)
            * total_weight
            / (total_weight + 0.001 * weight.numel())
        )

        pooled, pooled_dark = (
            self.down @ torch.stack([weight, weight * (dark - colour / 4).relu()]) @ self.across
        )
        veil = (
            1.1 * floor - 29 + (0.15 + depth) * ((pooled_dark + 0.003 * floor) / (pooled + 0.003) - floor)
        ).relu()
        share = (confidence * veil / airlight.min()).clamp_max(MAX_GAIN / (1 + MAX_GAIN))
        return share / (1 - share), airlight

    def _restore(self, pair: Tensor) -> Tensor:
        air = self.airlight[:, None, None]
        by_row = functional.interpolate(self.gain[None, None], pair.shape[2], mode="linear")[..., None]
        veil = (pair * (0.9 / air)).amin(1, keepdim=True).clamp_max(0.9)
        gain = torch.minimum(by_row, veil / (1 - veil))
        shade = pair.sum(1, keepdim=True) * (air / air.sum())
        tint = pair - shade
        tinted = tint.square().sum(1, keepdim=True)
        lift = torch.addcmul(shade - air, tint, tinted / (tinted + 13**2))
        return torch.addcmul(pair, gain, lift).clamp(0, 255).round()


# The dense stages of `kernels.stereo`. Images are float [channel, y, x], in grey levels.


def _downsample(images: Tensor, scale: int) -> Tensor:
    return (functional.avg_pool2d(images, scale) + 0.5).floor()


def _with_grey(pair: Tensor) -> Tensor:
    blue, green, red = pair.split(1, dim=1)
    return torch.cat([pair, (blue + 2 * green + red + 2) // 4], 1)


def _cost_volume(greys: Tensor, slots: int) -> Tensor:
    """The sums of absolute differences, as [slot, row, column], where a slot is a disparity of one less."""
    left, right = functional.pad(
        (greys[..., 2:] - greys[..., :-2]).clamp(-MAX_GRADIENT, MAX_GRADIENT), (1, 1)
    )
    shifted = functional.pad(right, (slots - 2, 1)).unfold(1, left.shape[1], 1).transpose(0, 1)
    return functional.avg_pool2d((left - shifted).abs(), CELL, divisor_override=1).flip(0)


def _disparities(costs: Tensor) -> Tensor:
    """The best match, to a fraction of a pixel, or else -1. jink takes the farthest good one."""
    around = functional.avg_pool2d(costs, 3, 1, 1, divisor_override=1)
    before, cost, after = around[:-2], around[1:-1], around[2:]
    slope = before - after
    best, slot = torch.where((cost <= before) & (cost < after), cost - slope.abs() // 2, 16000.0).min(0)
    fraction = (slope / (2 * (torch.maximum(before, after) - cost) + 1)).gather(0, slot[None])[0]
    return torch.where(cost.mean(0) - 2 * best > 90, (slot + fraction).relu(), -1.0)


def _motion_energy(
    now: Tensor, before: Tensor, inverse_depth: Tensor, motion: Tensor, optics: Tensor
) -> Tensor:
    """Each cell's change, once the camera's motion is cancelled. Two cells share a flow."""
    height, width = now.shape[1:]
    y, x = (torch.arange(side, device=now.device) for side in (height, width))
    near = inverse_depth.unflatten(1, (-1, 2)).amax(2).relu()
    corners = torch.stack(torch.meshgrid(x[:: 2 * CELL], y[::CELL], indexing="xy"))
    centres = torch.stack([corners[0] + (CELL - 0.5), corners[1] + (CELL / 2 - 0.5)])
    positions = _reproject(centres, near, motion, optics) - centres + corners
    seen = (positions >= 0).all(0) & (positions[0] < width - 2 * CELL) & (positions[1] < height - CELL)
    positions = (positions * seen)[:, :, None, :, None]  # to go with [row, y, tile, x]
    (left, top), (across, down) = positions.long(), positions.frac()
    first = (top + y[:CELL, None, None]) * width + left + x[: 2 * CELL]
    four = before.flatten(1)[:, torch.stack([first, first + 1, first + width, first + width + 1])]
    upper, lower = torch.lerp(four[:, ::2], four[:, 1::2], across).unbind(1)
    then = (torch.lerp(upper, lower, down) * motion[records.GAIN]).floor().clamp_max(255)
    least, most = four.aminmax(dim=1)
    excess = ((now.reshape(then.shape) - then).abs() - (most - least) // 4 - 4).clamp(0, 48)
    return (excess.unflatten(4, (2, CELL)).sum((0, 2, 5)) * seen[..., None]).flatten(1)


def _reproject(points: Tensor, near: Tensor, motion: Tensor, optics: Tensor) -> Tensor:
    focal, centre = optics[records.FOCAL], optics[records.CENTRE_X : records.CENTRE_Y + 1, None, None]
    rays = functional.pad((points - centre) / focal, (0, 0, 0, 0, 0, 1), value=1.0)
    rotation, translation = (
        motion[first : first + 3, None, None] for first in (records.ROTATION, records.TRANSLATION)
    )
    sweep = torch.linalg.cross(rotation, rays, dim=0)
    rays = rays + sweep + 0.5 * torch.linalg.cross(rotation, sweep, dim=0) + translation * near
    return centre + rays[:2] * (focal / rays[2].clamp_min(0.1))


# One pyramid level of the Lucas-Kanade block flow of `kernels.flow`. A flow is [(x, y), row, column].

_ITERATIONS = 2  # jink tries up to six guesses for a block, and then takes up to four steps


def _block_sums(planes: Tensor) -> Tensor:
    return functional.avg_pool2d(planes, BLOCK, divisor_override=1)


def _upsample(planes: Tensor) -> Tensor:
    return functional.interpolate(planes[None], scale_factor=BLOCK)[0]


def _solve(xx: Tensor, xy: Tensor, yy: Tensor, x: Tensor, y: Tensor) -> Tensor:
    """Solves the symmetric 2x2 normal equations of each block."""
    return torch.stack([yy * x - xy * y, xx * y - xy * x]) / (xx * yy - xy * xy)


class FlowLevel(torch.nn.Module):
    pixels: Tensor
    unit: Tensor
    grid: Tensor
    before: Tensor

    def __init__(self, width: int, height: int, rows: int, columns: int) -> None:
        super().__init__()
        self.blocks = rows, columns
        x, y = np.meshgrid(
            *(
                (np.clip(BLOCK * np.arange(count), 1, side - BLOCK - 1)[:, None] + np.arange(BLOCK)).ravel()
                for count, side in ((columns, width), (rows, height))
            )
        )
        unit = np.array([2 / (width - 1), 2 / (height - 1)], np.float32)[:, None, None]  # grid_sample's pixel
        constants = {
            "pixels": y * width + x + np.array([0, 1, width, -1, -width])[:, None, None],
            "unit": unit,
            "grid": np.array([x, y], np.float32) * unit - 1,
            "before": np.zeros((1, 1, height, width), np.float32),
        }
        for name, values in constants.items():
            self.register_buffer(name, torch.from_numpy(values))

    def forward(self, now: Tensor, coarser: Tensor) -> Tensor:
        rows, columns = self.blocks
        doubled = functional.interpolate(2 * coarser[None], scale_factor=2, mode="bilinear")
        flow = inherited = doubled[0, :, :rows, :columns]
        around = now.flatten()[self.pixels]
        gradients = around[1:3] - around[3:]
        gradients = gradients - _upsample(
            _block_sums(gradients) / BLOCK**2
        )  # a change of brightness is no error
        xx, xy, yy = _block_sums(torch.cat([gradients[:1] * gradients, gradients[1:].square()]))
        damping = 200 + 0.02 * (xx + yy)
        for _ in range(_ITERATIONS):
            positions = (self.grid - _upsample(flow * self.unit)).permute(1, 2, 0)[None]
            residual = (
                around[:1] - functional.grid_sample(self.before, positions, "bilinear", "border", True)[0]
            )
            b_x, b_y, bias, square = _block_sums(
                torch.cat([residual * gradients, residual, residual.square()])
            )
            flow = flow - 1.8 * _solve(xx + damping, xy, yy + damping, b_x, b_y)
        self.before.copy_(now)
        return _fill(flow, _information(xx, xy, yy, square - bias.square() / BLOCK**2), inherited)


def _information(xx: Tensor, xy: Tensor, yy: Tensor, error: Tensor) -> Tensor:
    """Each block's information matrix: its structure tensor, less the residual error."""
    mean, radius = 0.5 * (xx + yy), torch.hypot(0.5 * (xx - yy), xy) + 0.01
    weight = 0.5 * (mean > 100) / (0.25 * error + 0.004 * mean + 16)
    major, minor = (mean + radius - error).relu(), (mean - radius - error).relu()
    middle, share = (major + minor) * weight, (major - minor) / radius * weight
    return torch.stack([middle + share * (xx - mean), share * xy, middle + share * (yy - mean)])


def _fill(flow: Tensor, information: Tensor, inherited: Tensor) -> Tensor:
    """Fills weak blocks from their neighbours and the coarser level, weighted by information."""
    votes = torch.cat([information, information[:2] * flow[0] + information[1:] * flow[1]])
    shared = functional.pad(votes * (2 / (2 + votes[0] + votes[2])), (0, 0, 1, 1), "replicate")
    votes = votes + functional.avg_pool2d(shared, 3, 1, (0, 1), divisor_override=1)
    x, y = votes[3:] + 0.3 * inherited
    return _solve(votes[0] + 0.3, votes[1], votes[2] + 0.3, x, y)
