"""The default dehazer in flight, as `kernels.haze` has it, in PyTorch."""

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from ...kernels.haze.plan import HORIZONTAL_TAPS, VERTICAL_TAPS
from ...kernels.haze.veil import BLEND, MAX_GAIN, MAX_STEP, grid_shape


def _blurring(size: int, taps: np.ndarray) -> np.ndarray:
    """As a matrix, which for so small a grid is one quick launch."""
    padded = np.pad(np.eye(size), ((len(taps) // 2,) * 2, (0, 0)), "reflect")
    return np.asarray(sum(tap * padded[i : i + size] for i, tap in enumerate(taps)), np.float32)


class Dehazing(torch.nn.Module):
    rows: Tensor
    columns: Tensor
    down: Tensor
    across: Tensor
    stretch: Tensor
    airlight: Tensor

    def __init__(self, width: int, height: int) -> None:
        super().__init__()
        down, across = grid_shape(width, height)
        tops, lefts = np.arange(down + 1) * height // down, np.arange(across + 1) * width // across
        talls, wides = np.diff(tops)[:, None], np.diff(lefts)[:, None] - 1
        pairs = np.minimum(talls // 2, 8)
        # A small cell repeats its last sample, which changes no extreme.
        constants = {
            "rows": tops[:-1, None] + np.minimum(np.arange(pairs.max()), pairs - 1) * talls // pairs,
            "columns": lefts[:-1, None] + np.minimum(np.arange(wides.max()), wides - 1),
            "down": _blurring(down, VERTICAL_TAPS),
            "across": _blurring(across, HORIZONTAL_TAPS).T.copy(),
            "stretch": np.zeros(down, np.float32),
            "airlight": np.full(3, 255, np.float32),
        }
        for name, values in constants.items():
            self.register_buffer(name, torch.from_numpy(values))

    def forward(self, pair: Tensor, limits: Tensor) -> Tensor:
        """Float [eye, channel, y, x], in levels."""
        columns = pair[0][:, self.rows] + pair[0][:, self.rows + 1]
        fours = (columns[..., :-1] + columns[..., 1:])[..., self.columns]
        off, on = ((each + 2) // 4 for each in (fours.amin((2, 4)), fours.amax((2, 4))))
        stretch, airlight = self._wanted(off, on)
        share, step = limits[BLEND], 0.5 * limits[MAX_STEP]
        for held, wanted, most in (
            (self.stretch, stretch.amin(1), step / 255),
            (self.airlight, airlight, step / MAX_GAIN),
        ):
            held += (share * (wanted - held)).clamp(-most, most)
        return self._restored(pair)

    def _wanted(self, off: Tensor, on: Tensor) -> "tuple[Tensor, Tensor]":
        dark, lightest = off.aminmax(dim=0)
        colour, contrast = lightest - dark, ((on - off).mean(0) - 4).relu()
        black = functional.pad((on.amax(0) <= 6).float(), (1, 1, 1, 1), value=1.0) > 0
        by_a_bar = black[:-2, 1:-1] | black[2:, 1:-1] | black[1:-1, :-2] | black[1:-1, 2:]
        say = contrast**2 / (contrast**2 + 68**2) * ~(by_a_bar & (lightest <= 6))
        says = say.sum() + 1e-6
        measures = torch.stack([(4 / (dark + 4)) ** 4, colour, dark - 0.85 * contrast])
        darkness, colours, murk = (measures * say).sum((1, 2)) / says
        floor = 4 * darkness.clamp_min((4 / 259) ** 4) ** -0.25 - 4
        depth = ((murk - 1.45 * torch.maximum(colours, 20 * (1 - colours)) - 1.05 * floor) / 33 + 2).clamp(
            0, 1
        )

        part = (dark - dark.max() + 20).relu()
        sky = (((off + on) * part).sum((1, 2)) * 0.5 / part.sum()).clamp_min(1)
        grey, least = sky.mean(), floor.clamp_min(20)
        level = 0.27 * grey + 0.43 * torch.maximum(on.amin(0).max(), grey)
        level = level + 0.265 * 255 * least / (255 - on.max() + least)
        level = level + depth * (1.5 - floor / 50).clamp(0, 1) * (0.97 * grey - level)
        airlight = torch.maximum(level, 0.97 * grey).clamp_max(255) * (0.3 + 0.7 * sky / grey)
        trust = ((sky.min() / sky.max() - 0.55) / 0.15).clamp(0, 1) * says / (says + 0.001 * say.numel())

        pooled, said = self.down @ torch.stack([say, say * (dark - colour / 4).relu()]) @ self.across
        veil = (
            1.1 * floor - 29 + (0.15 + depth) * ((said + 0.003 * floor) / (pooled + 0.003) - floor)
        ).relu()
        share = (trust * veil / airlight.min()).clamp_max(MAX_GAIN / (1 + MAX_GAIN))
        return share / (1 - share), airlight

    def _restored(self, pair: Tensor) -> Tensor:
        air = self.airlight[:, None, None]
        by_row = functional.interpolate(self.stretch[None, None], pair.shape[2], mode="linear")[..., None]
        veil = (pair * (0.9 / air)).amin(1, keepdim=True).clamp_max(0.9)
        stretch = torch.minimum(by_row, veil / (1 - veil))
        shade = pair.sum(1, keepdim=True) * (air / air.sum())
        tint = pair - shade
        tinted = tint.square().sum(1, keepdim=True)
        lift = torch.addcmul(shade - air, tint, tinted / (tinted + 13**2))
        return torch.addcmul(pair, stretch, lift).clamp(0, 255).round()
