"""MobileNetV2, cut from the published weights: all of it, or chosen blocks with their strongest channels."""

from pathlib import Path
from typing import Dict, Optional

import torch
from torch import Tensor, nn

PRETRAINED = "timm/mobilenetv2_100.ra_in1k"
_EPSILON = 1e-5  # BatchNorm2d's
_STRIDED = ("1.0", "2.0", "3.0", "5.0")
BLOCKS = tuple(
    f"{stage}.{block}" for stage, count in enumerate((1, 2, 3, 4, 3, 3, 1)) for block in range(count)
)
Weights = Dict[str, Tensor]


def pretrained(file: Optional[Path]) -> Weights:
    """From timm's `model.safetensors`, which is fetched from Hugging Face unless it is given."""
    from huggingface_hub import hf_hub_download
    from safetensors.torch import load_file

    try:
        weights = load_file(file or hf_hub_download(PRETRAINED, "model.safetensors"))
    except Exception as error:  # the hub, the network and the reader each have errors of their own
        raise ValueError(
            f"{file or PRETRAINED}: cannot be loaded ({type(error).__name__}); "
            f"give the model.safetensors of {PRETRAINED} with --pretrained"
        ) from None
    if "blocks.6.0.conv_pwl.weight" not in weights or len(weights["conv_stem.weight"]) != 32:
        raise ValueError(f"{file}: not the weights of {PRETRAINED}; give its model.safetensors")
    return weights


def _layer(kernel: Tensor, weights: Weights, norm: str, kept: Tensor, stride: int = 1) -> nn.Sequential:
    """A convolution and its normalisation, for the `kept` output channels."""
    kernel = kernel[kept]
    outputs, inputs, side, _ = kernel.shape
    groups = outputs if inputs == 1 else 1
    layer = nn.Sequential(
        nn.Conv2d(inputs * groups, outputs, side, stride, side // 2, groups=groups, bias=False),
        nn.BatchNorm2d(outputs),
    )
    learned = {
        f"1.{name}": weights[f"{norm}.{name}"][kept]
        for name in ("weight", "bias", "running_mean", "running_var")
    }
    # The normalisation undoes any scale, and at a known one the learning rate means the same in every layer.
    scale = kernel.flatten(1).norm(dim=1).mean()
    learned["1.running_mean"] /= scale
    learned["1.running_var"] = (learned["1.running_var"] + _EPSILON) / scale**2 - _EPSILON
    layer.load_state_dict({"0.weight": kernel / scale, **learned}, strict=False)
    return layer


class InvertedResidual(nn.Module):
    """An inverted residual that keeps `width` of its inner channels. The first block includes the stem."""

    def __init__(self, weights: Weights, name: str, width: Optional[int] = None) -> None:
        super().__init__()
        at = f"blocks.{name}."
        parts = [(at + "conv_pw", at + "bn1"), (at + "conv_dw", at + "bn2"), (at + "conv_pwl", at + "bn3")]
        if name == BLOCKS[0]:
            parts = [("conv_stem", "bn1"), (at + "conv_dw", at + "bn1"), (at + "conv_pw", at + "bn2")]
        (expand, depthwise, project), norms = (
            (weights[f"{conv}.weight"] for conv, _ in parts),
            [each for _, each in parts],
        )
        alive = weights[f"{norms[1]}.running_var"] > 1e-5
        strength = weights[f"{norms[1]}.weight"].abs() * project.flatten(1).norm(dim=0) * alive
        kept = strength.argsort(descending=True, stable=True)[:width].sort().values
        self.layers = nn.Sequential(
            _layer(expand, weights, norms[0], kept, 2 if name == BLOCKS[0] else 1),
            nn.ReLU6(inplace=True),
            _layer(depthwise, weights, norms[1], kept, 2 if name in _STRIDED else 1),
            nn.ReLU6(inplace=True),
            _layer(project[:, kept], weights, norms[2], torch.arange(len(project))),
        )
        self.skips = not name.endswith(".0")

    def forward(self, maps: Tensor) -> Tensor:
        return maps + self.layers(maps) if self.skips else self.layers(maps)


def full_mobilenet(weights: Weights) -> nn.Sequential:
    """From a normalised RGB picture to its 1280 pooled features."""
    last = _layer(weights["conv_head.weight"], weights, "bn2", torch.arange(1280))
    blocks = (InvertedResidual(weights, name) for name in BLOCKS)
    return nn.Sequential(*blocks, last, nn.ReLU6(inplace=True), nn.AdaptiveAvgPool2d(1), nn.Flatten())
