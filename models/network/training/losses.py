"""The losses of the encoder and the head. A label that is NaN is unknown, and costs nothing."""

import torch
from torch import Tensor
from torch.nn import functional

from ....kernels.network.inputs import HALF_SCALE_PX_PER_S
from ..forms import DEFAULT, IMMINENT_S, ON_COURSE_S
from .clips import CLOSEST_S, HIT_S, SIZE_PX, TRUTH_FIELDS, X_PX, Y_PX
from .nets import LOG_SIZE, PLACE_UNIT_PX, STRIDE, FrameOutput, cell_places

UNDECIDED_S = 0.4  # for this long before ON_COURSE_S, either answer is right
IMMINENT_WEIGHT = (
    5.0  # about how much rarer such frames are, so that a probability of a half balances the classes
)


def _masked_mean(costs: Tensor, counted: Tensor) -> Tensor:
    return (costs * counted).sum() / counted.expand_as(costs).sum().clamp(min=1)


def _regression_loss(guess: Tensor, truth: Tensor) -> Tensor:
    costs = functional.smooth_l1_loss(guess, truth.nan_to_num(), reduction="none", beta=0.1)
    return _masked_mean(costs, truth.isfinite())


def _classification_loss(logits: Tensor, hit_s: Tensor, imminent_weight: float, single: bool) -> Tensor:
    """Cross-entropy of ON_COURSE and IMMINENT. With `single`, both logits are one and answer IMMINENT."""
    known = ~hit_s.isnan()
    wanted = torch.stack([hit_s <= ON_COURSE_S, hit_s <= IMMINENT_S], dim=-1)
    costs = functional.binary_cross_entropy_with_logits(logits, wanted.float(), reduction="none")
    imminent = _masked_mean(costs[..., 1] * torch.where(wanted[..., 1], imminent_weight, 1.0), known)
    decided = known & (wanted[..., 0] | (hit_s > ON_COURSE_S + UNDECIDED_S))
    return imminent if single else imminent + _masked_mean(costs[..., 0], decided)


def encoder_loss(frame_output: FrameOutput, truth: Tensor, camera: Tensor) -> Tensor:
    """The per-frame loss. `truth` has the object's velocity on the canvas after its other fields."""
    loss = _classification_loss(
        frame_output.logits, truth[:, HIT_S], 1.0, single=frame_output.heatmap is None
    )
    if frame_output.heatmap is None or frame_output.places is None or frame_output.measures is None:
        return loss
    middle_px = (torch.tensor(DEFAULT.canvas_shape[:0:-1]) - 1) / 2
    place, size_px = (truth[:, [X_PX, Y_PX]] - middle_px) / PLACE_UNIT_PX, truth[:, SIZE_PX]
    located, wanted = size_px.isfinite(), place.nan_to_num()[:, :, None]
    reach = (size_px.nan_to_num() / 5).clamp(min=STRIDE / 3)[:, None] / PLACE_UNIT_PX
    share = (-((cell_places() - wanted) ** 2).sum(dim=1) / (2 * reach**2)).softmax(dim=1)
    loss = loss + 0.5 * _masked_mean(-(share * frame_output.heatmap.log_softmax(dim=1)).sum(dim=1), located)
    loss = loss + 0.25 * _masked_mean(
        (share * (frame_output.places - wanted).abs().sum(dim=1) / reach).sum(dim=1), located
    )

    # The inputs have the camera's rotation taken out, so the velocity has too.
    rotation = camera[:, 1:3] / (1 - camera[:, 1:3].abs()).clamp(min=0.01)
    velocity = torch.asinh(truth[:, TRUTH_FIELDS:] / HALF_SCALE_PX_PER_S - rotation)
    logs = torch.log(size_px / STRIDE)[:, None], truth[:, CLOSEST_S, None].clamp(0.1, 2).log()
    return loss + 2 * _regression_loss(
        frame_output.measures[:, LOG_SIZE:], torch.cat([logs[0], velocity, logs[1]], dim=1)
    )


def head_loss(predictions: Tensor, hit_s: Tensor) -> Tensor:
    """The loss over a sequence: both classes and, in the default form, the log of the time to contact."""
    timed = predictions.shape[-1] > 2
    loss = _classification_loss(predictions[..., :2], hit_s, IMMINENT_WEIGHT, single=not timed)
    if not timed:
        return loss
    soon_s = torch.where(hit_s < ON_COURSE_S + UNDECIDED_S, hit_s.clamp(min=0.1), torch.nan)
    return loss + 0.3 * _regression_loss(predictions[..., 2], soon_s.log())
