"""The dense stages of `kernels.stereo` in PyTorch. Images are float [channel, y, x], in levels."""

import torch
from torch import Tensor
from torch.nn import functional

from ...kernels import records
from ...kernels.records import CELL
from ...kernels.resampling import STEEPEST


def shrunk(images: Tensor, scale: int) -> Tensor:
    return (functional.avg_pool2d(images, scale) + 0.5).floor()


def with_grey(pair: Tensor) -> Tensor:
    blue, green, red = pair.split(1, dim=1)
    return torch.cat([pair, (blue + 2 * green + red + 2) // 4], 1)


def costs_of(greys: Tensor, slots: int) -> Tensor:
    """[slot, row, column], where a slot is a disparity of one less."""
    left, right = functional.pad((greys[..., 2:] - greys[..., :-2]).clamp(-STEEPEST, STEEPEST), (1, 1))
    shifted = functional.pad(right, (slots - 2, 1)).unfold(1, left.shape[1], 1).transpose(0, 1)
    return functional.avg_pool2d((left - shifted).abs(), CELL, divisor_override=1).flip(0)


def disparities_of(costs: Tensor) -> Tensor:
    """The best match, to a fraction of a pixel, or else -1. jink takes the farthest good one."""
    around = functional.avg_pool2d(costs, 3, 1, 1, divisor_override=1)
    before, cost, after = around[:-2], around[1:-1], around[2:]
    tilt = before - after
    best, slot = torch.where((cost <= before) & (cost < after), cost - tilt.abs() // 2, 16000.0).min(0)
    fraction = (tilt / (2 * (torch.maximum(before, after) - cost) + 1)).gather(0, slot[None])[0]
    return torch.where(cost.mean(0) - 2 * best > 90, (slot + fraction).relu(), -1.0)


def stir_of(now: Tensor, before: Tensor, nearness: Tensor, motion: Tensor, optics: Tensor) -> Tensor:
    """Each cell's change, once the camera's motion is cancelled. Two cells share a flow."""
    height, width = now.shape[1:]
    y, x = (torch.arange(side, device=now.device) for side in (height, width))
    near = nearness.unflatten(1, (-1, 2)).amax(2).relu()
    corners = torch.stack(torch.meshgrid(x[:: 2 * CELL], y[::CELL], indexing="xy"))
    middles = torch.stack([corners[0] + (CELL - 0.5), corners[1] + (CELL / 2 - 0.5)])
    places = _where_they_were(middles, near, motion, optics) - middles + corners
    seen = (places >= 0).all(0) & (places[0] < width - 2 * CELL) & (places[1] < height - CELL)
    places = (places * seen)[:, :, None, :, None]  # to go with [row, y, tile, x]
    (left, top), (across, down) = places.long(), places.frac()
    first = (top + y[:CELL, None, None]) * width + left + x[: 2 * CELL]
    four = before.flatten(1)[:, torch.stack([first, first + 1, first + width, first + width + 1])]
    upper, lower = torch.lerp(four[:, ::2], four[:, 1::2], across).unbind(1)
    then = (torch.lerp(upper, lower, down) * motion[records.GAIN]).floor().clamp_max(255)
    least, most = four.aminmax(dim=1)
    excess = ((now.reshape(then.shape) - then).abs() - (most - least) // 4 - 4).clamp(0, 48)
    return (excess.unflatten(4, (2, CELL)).sum((0, 2, 5)) * seen[..., None]).flatten(1)


def _where_they_were(points: Tensor, near: Tensor, motion: Tensor, optics: Tensor) -> Tensor:
    focal, centre = optics[records.FOCAL], optics[records.CENTRE_X : records.CENTRE_Y + 1, None, None]
    rays = functional.pad((points - centre) / focal, (0, 0, 0, 0, 0, 1), value=1.0)
    turn, travel = (
        motion[first : first + 3, None, None] for first in (records.ROTATION, records.TRANSLATION)
    )
    swing = torch.linalg.cross(turn, rays, dim=0)
    rays = rays + swing + 0.5 * torch.linalg.cross(turn, swing, dim=0) + travel * near
    return centre + rays[:2] * (focal / rays[2].clamp_min(0.1))
