"""The networks in PyTorch. Each form has a CNN encoder for single frames, and an LSTM head over its features.

An encoder gives its features and a `FrameOutput`, which only its own training reads. A head takes [clip,
frame, feature] and a state, and gives logits of ON_COURSE and IMMINENT, perhaps the log of the time to
contact, and the next state.
"""

from typing import NamedTuple, Optional, Tuple

import torch
from torch import Tensor, nn

from ....kernels.network.inputs import CAMERA_FIELDS, FIELD_PLANES
from ..forms import DEFAULT, PAPER, Form
from .mobilenet import InvertedResidual, Weights, full_mobilenet

STRIDE = 16
PLACE_UNIT_PX = 80  # half the canvas
WINDOW = 25
# What the default encoder measures of the object that it attends to.
PLACE, LOG_SIZE, VELOCITY, LOG_CLOSEST, MEASURES = 0, 2, 3, 5, 6


class FrameOutput(NamedTuple):
    """What an encoder predicts from one frame alone."""

    logits: Tensor  # ON_COURSE and IMMINENT, from this frame alone
    heatmap: Optional[Tensor] = None  # logits of where the object is, over the cells
    places: Optional[Tensor] = None  # where each cell takes it to be
    measures: Optional[Tensor] = None


def cell_places() -> Tensor:
    """[(x, y), cell], from the middle of the canvas and in PLACE_UNIT_PX."""
    y, x = ((torch.arange(side // STRIDE) + 0.5) * STRIDE - side / 2 for side in DEFAULT.canvas_shape[1:])
    return torch.stack(torch.meshgrid(x, y, indexing="xy")).flatten(1) / PLACE_UNIT_PX


class MotionEncoder(nn.Module):
    """A slim MobileNetV2 over the motion picture, joined by the flow, then pooled where it attends."""

    _CHANNELS, HIDDEN = 64, 96
    features = MEASURES + 2 + 2 + CAMERA_FIELDS + HIDDEN
    cells: Tensor

    def __init__(self, weights: Weights) -> None:
        super().__init__()
        fine, coarse = {"0.0": 16, "1.0": 32, "2.0": 64}, {"2.1": 96, "3.0": 128, "3.1": 160, "3.2": 160}
        self.fine, self.coarse = (
            nn.Sequential(*(InvertedResidual(weights, *each) for each in blocks.items()))
            for blocks in (fine, coarse)
        )
        self.flow = nn.Sequential(*_conv_bn_relu(FIELD_PLANES, 32, 3, 2), nn.Conv2d(32, 32, 1))
        self.last = nn.Sequential(*_conv_bn_relu(self._CHANNELS, self._CHANNELS, 1, 1))
        self.point = nn.Conv2d(self._CHANNELS, 3, 1)
        self.mix = nn.Sequential(nn.Linear(2 * self._CHANNELS + 4 + CAMERA_FIELDS, self.HIDDEN), nn.ReLU())
        self.classifier = nn.Linear(self.HIDDEN, MEASURES - LOG_SIZE + 2)
        self.register_buffer("cells", cell_places())

    def forward(self, picture: Tensor, field: Tensor, camera: Tensor) -> Tuple[Tensor, FrameOutput]:
        maps = self.last(self.coarse(self.fine(picture) + self.flow(field)))
        cells = int(self.cells.shape[1])
        pointed, maps = self.point(maps).reshape(-1, 3, cells), maps.reshape(-1, self._CHANNELS, cells)
        heatmap, places = pointed[:, :1], self.cells + pointed[:, 1:] * (STRIDE / PLACE_UNIT_PX)
        attention = heatmap.softmax(dim=2)
        place, attended = (attention * places).sum(dim=2), (attention * maps).sum(dim=2)
        certainty = torch.cat([heatmap.amax(dim=2) / 8, attention.amax(dim=2)], dim=1)
        hidden = self.mix(torch.cat([attended, maps.mean(dim=2), place, certainty, camera], dim=1))
        predictions = self.classifier(hidden)
        measures, logits = torch.cat([place, predictions[:, 2:]], dim=1), predictions[:, :2]
        features = torch.cat([measures, logits / 4, certainty, camera, hidden], dim=1)
        return features, FrameOutput(logits, heatmap[:, 0], places, measures)


def _conv_bn_relu(inputs: int, outputs: int, side: int, stride: int) -> Tuple[nn.Module, ...]:
    convolution = nn.Conv2d(inputs, outputs, side, stride, side // 2, bias=False)
    return convolution, nn.BatchNorm2d(outputs), nn.ReLU6(inplace=True)


class StatefulHead(nn.Module):
    """One LSTM step a frame. Its state also holds the object's last place and size, to show their change."""

    _WIDTH, _FOLLOWED = 64, VELOCITY
    state_size = 2 * _WIDTH + _FOLLOWED
    stateful = True

    def __init__(self) -> None:
        super().__init__()
        inputs = MotionEncoder.features + self._FOLLOWED
        self.enter = nn.Sequential(nn.Linear(inputs, self._WIDTH), nn.ReLU(), nn.Dropout(0.1))
        self.lstm = nn.LSTM(self._WIDTH, self._WIDTH, batch_first=True)
        self.classifier = nn.Linear(self._WIDTH, 3)

    def forward(self, features: Tensor, state: Tensor) -> Tuple[Tensor, Tensor]:
        width, followed = self._WIDTH, features[:, :, : self._FOLLOWED]
        frames = int(features.shape[1])
        before = torch.cat([state[:, None, 2 * width :], followed], dim=1)[:, :frames]
        change = torch.tanh(8 * (followed - before))
        if (
            self.training
        ):  # leaning on measures, and not on the encoder's raw features, suits unfamiliar footage
            raw = nn.functional.dropout1d(features[:, :, -MotionEncoder.HIDDEN :].transpose(1, 2), 0.3)
            features = torch.cat([features[:, :, : -MotionEncoder.HIDDEN], raw.transpose(1, 2)], dim=2)
        entered = self.enter(torch.cat([features, change], dim=2))
        carried = state[None, :, :width].contiguous(), state[None, :, width : 2 * width].contiguous()
        outputs, (hidden, cell) = self.lstm(entered, carried)
        # Bounded, so that hours of flight cannot take it where seconds of training never did.
        return self.classifier(outputs), torch.cat(
            [hidden[0], cell[0].clamp(-8, 8), followed[:, frames - 1]], dim=1
        )


class PaperEncoder(nn.Module):
    """The whole MobileNetV2 over the picture, with the dense layer on which the paper fine-tunes it."""

    features = 1280
    mean: Tensor
    spread: Tensor

    def __init__(self, weights: Weights) -> None:
        super().__init__()
        self.mobilenet, self.classifier = full_mobilenet(weights), nn.Linear(self.features, 1)
        self.register_buffer("mean", torch.tensor([0.485, 0.456, 0.406]).view(1, 3, 1, 1))
        self.register_buffer("spread", torch.tensor([0.229, 0.224, 0.225]).view(1, 3, 1, 1))

    def forward(self, picture: Tensor) -> Tuple[Tensor, FrameOutput]:
        features = self.mobilenet((picture - self.mean) / self.spread)
        return features, FrameOutput(self.classifier(features).expand(-1, 2))


class WindowedHead(nn.Module):
    """The paper's: LSTMs of 8, 2 and 2, then dense layers of 4 and 2, run afresh over the last 25 frames.

    Its two outputs are a softmax over one question, so their difference stands for both logits.
    """

    _SIZES = (PaperEncoder.features, 8, 2, 2)
    state_size = (WINDOW - 1) * PaperEncoder.features
    stateful = False

    def __init__(self) -> None:
        super().__init__()
        sizes = self._SIZES
        self.lstms = nn.ModuleList(nn.LSTM(*pair, batch_first=True) for pair in zip(sizes, sizes[1:]))
        self.between = nn.ModuleList(
            nn.Sequential(nn.Dropout(0.1), nn.BatchNorm1d(size)) for size in sizes[1:]
        )
        self.classifier = nn.Sequential(nn.Linear(2, 4), nn.Tanh(), nn.Linear(4, 2))

    def forward(self, features: Tensor, state: Tensor) -> Tuple[Tensor, Tensor]:
        clips, frames, width = (int(side) for side in features.shape)
        queue = torch.cat([state.reshape(clips, WINDOW - 1, width), features], dim=1)
        windows = torch.cat([queue[:, first : first + WINDOW] for first in range(frames)])
        for size, lstm, between in zip(self._SIZES[1:], self.lstms, self.between):
            zeros = torch.zeros(1, clips * frames, size)
            windows = between(lstm(windows, (zeros, zeros))[0].transpose(1, 2)).transpose(1, 2)
        classes = self.classifier(windows[:, WINDOW - 1]).reshape(frames, clips, 2).transpose(0, 1)
        logit = classes[:, :, 1:] - classes[:, :, :1]
        return torch.cat([logit, logit], dim=2), queue[:, frames:].reshape(clips, -1)


class Net(nn.Module):
    """One frame's step, as it is exported."""

    def __init__(self, form: Form, weights: Weights) -> None:
        super().__init__()
        self.form = form
        self.encoder = PaperEncoder(weights) if form == PAPER else MotionEncoder(weights)
        self.head = WindowedHead() if form == PAPER else StatefulHead()

    def forward(self, *tensors_and_state: Tensor) -> Tuple[Tensor, Tensor]:
        features, frame_output = self.encoder(*tensors_and_state[:-1])
        predictions, state = self.head(features[:, None], tensors_and_state[-1])
        predictions = predictions[:, 0]
        parts = [predictions[:, :2].sigmoid()]
        if frame_output.measures is not None:
            middle_px = (torch.tensor(self.form.canvas_shape[:0:-1]) - 1) / 2
            logs = torch.cat([frame_output.measures[:, LOG_SIZE:VELOCITY], predictions[:, 2:]], dim=1).clamp(
                -4, 4
            )
            parts += [
                frame_output.measures[:, :LOG_SIZE] * PLACE_UNIT_PX + middle_px,
                logs.exp() * torch.tensor([STRIDE, 1.0]),
            ]
        return torch.cat(parts, dim=1), state
