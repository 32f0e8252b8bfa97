"""One level of the block flow of `kernels.flow` in PyTorch. A flow is [(x, y), row, column]."""

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from ...kernels.lucas_kanade import BLOCK

ROUNDS = 2  # jink tries up to six guesses for a block, and then takes up to four steps


def _sums(planes: Tensor) -> Tensor:
    return functional.avg_pool2d(planes, BLOCK, divisor_override=1)


def _spread(planes: Tensor) -> Tensor:
    return functional.interpolate(planes[None], scale_factor=BLOCK)[0]


def _solved(xx: Tensor, xy: Tensor, yy: Tensor, x: Tensor, y: Tensor) -> Tensor:
    return torch.stack([yy * x - xy * y, xx * y - xy * x]) / (xx * yy - xy * xy)


class Level(torch.nn.Module):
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
        slopes = around[1:3] - around[3:]
        slopes = slopes - _spread(_sums(slopes) / BLOCK**2)  # a change of brightness is no error
        xx, xy, yy = _sums(torch.cat([slopes[:1] * slopes, slopes[1:].square()]))
        damping = 200 + 0.02 * (xx + yy)
        for _ in range(ROUNDS):
            places = (self.grid - _spread(flow * self.unit)).permute(1, 2, 0)[None]
            wrong = around[:1] - functional.grid_sample(self.before, places, "bilinear", "border", True)[0]
            pull_x, pull_y, brighter, square = _sums(torch.cat([wrong * slopes, wrong, wrong.square()]))
            flow = flow - 1.8 * _solved(xx + damping, xy, yy + damping, pull_x, pull_y)
        self.before.copy_(now)
        return _filled(flow, _sharpness(xx, xy, yy, square - brighter.square() / BLOCK**2), inherited)


def _sharpness(xx: Tensor, xy: Tensor, yy: Tensor, error: Tensor) -> Tensor:
    mean, reach = 0.5 * (xx + yy), torch.hypot(0.5 * (xx - yy), xy) + 0.01
    weight = 0.5 * (mean > 100) / (0.25 * error + 0.004 * mean + 16)
    most, least = (mean + reach - error).relu(), (mean - reach - error).relu()
    middle, share = (most + least) * weight, (most - least) / reach * weight
    return torch.stack([middle + share * (xx - mean), share * xy, middle + share * (yy - mean)])


def _filled(flow: Tensor, sharpness: Tensor, inherited: Tensor) -> Tensor:
    votes = torch.cat([sharpness, sharpness[:2] * flow[0] + sharpness[1:] * flow[1]])
    lent = functional.pad(votes * (2 / (2 + votes[0] + votes[2])), (0, 0, 1, 1), "replicate")
    votes = votes + functional.avg_pool2d(lent, 3, 1, (0, 1), divisor_override=1)
    x, y = votes[3:] + 0.3 * inherited
    return _solved(votes[0] + 0.3, votes[1], votes[2] + 0.3, x, y)
