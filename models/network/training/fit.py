"""Trains as the paper does: first the encoder on single frames, then the LSTM head on its features."""

from typing import Callable, Iterable, Iterator, List, NamedTuple, Sequence, Tuple

import numpy as np
import torch
from numpy.random import Generator
from torch import Tensor, nn
from torch.nn.utils.rnn import pad_sequence

from ..forms import PAPER, Form
from ..model import open_session
from .augment import augmented
from .clips import CLOSEST_S, HIT_S, X_PX, Y_PX, Clip, network_inputs
from .export import exported_encoder
from .losses import encoder_loss, head_loss
from .mobilenet import Weights
from .nets import Net

_DECAY, _MOMENTUM, _MIN_MUON_WIDTH = 0.05, 0.9, 16


def _orthogonal(matrix: Tensor) -> Tensor:
    """About the nearest matrix whose singular values are all 1, by Newton-Schulz steps."""
    if len(matrix) > matrix.shape[1]:
        return _orthogonal(matrix.T).T
    matrix = matrix / (matrix.norm() + 1e-12)
    for _ in range(5):
        gram = matrix @ matrix.T
        matrix = torch.addmm(
            matrix, torch.addmm(gram, gram, gram, beta=-4.775, alpha=2.0315), matrix, beta=3.4445
        )
    return matrix


class Optimiser:
    """Muon for matrices, which learns more from each frame, and AdamW for the rest.

    The learning rate warms up, and falls to zero as the share of the work that is `done` reaches 1.
    """

    def __init__(self, module: nn.Module, rate: float) -> None:
        self._parameters, self._rate = list(module.parameters()), rate
        self._velocities = {
            each: torch.zeros_like(each)
            for each in self._parameters
            if min(len(each), each[0].numel()) >= _MIN_MUON_WIDTH
        }
        rest = [each for each in self._parameters if each not in self._velocities]
        self._adam = torch.optim.AdamW(rest, rate, weight_decay=0.0, fused=True)

    def step(self, loss: Tensor, done: float) -> None:
        rate = self._adam.param_groups[0]["lr"] = self._rate * min(0.1 + 30 * done, 1, 1.3 * (1 - done))
        for each in self._parameters:
            each.grad = None
        loss.backward()
        nn.utils.clip_grad_norm_(self._parameters, 2.0, foreach=True)
        self._adam.step()
        with torch.no_grad():
            for weight, velocity in self._velocities.items():
                if weight.grad is not None:
                    ahead = weight.grad.add(velocity.mul_(_MOMENTUM).add_(weight.grad), alpha=_MOMENTUM)
                    update = _orthogonal(ahead.flatten(1))
                    size = 0.2 * max(update.shape) ** 0.5  # as large as AdamW's steps
                    weight.mul_(1 - rate * _DECAY).sub_(update.reshape(weight.shape), alpha=rate * size)


Progress = Callable[[str, Sequence], Iterable]  # wraps the items of a named stage
_FRAMES_A_CLIP, _CLIPS_A_POOL, _FRAMES_A_BATCH, _CLIPS_A_BATCH = 16, 96, 16, 32
_HEAD_PASSES, _HEAD_EPOCHS_EACH = 2, 2  # augmented copies of each clip; epochs for each of the encoder's
_SETTLING_FRAMES = 6


class _Sample(NamedTuple):
    tensors: List[Tensor]
    truth: Tensor


def fit(
    form: Form, weights: Weights, clips: Sequence[Clip], epochs: int, seed: int, progress: Progress
) -> Net:
    """Trains a network. The same arguments give the same weights, on one machine and thread count."""
    torch.manual_seed(seed)
    net = Net(form, weights)
    fit_encoder(net, clips, epochs, np.random.default_rng([seed, 0]), progress)
    rng = np.random.default_rng([seed, 1])
    sequences = encode_clips(net, progress("features", _HEAD_PASSES * list(clips)), rng)
    fit_head(net, sequences, _HEAD_EPOCHS_EACH * epochs, rng, progress)
    return net.eval()


def _batched(samples: Sequence[List[Tensor]]) -> List[Tensor]:
    stacked = (torch.stack(each).float() for each in zip(*samples))
    return [
        each.contiguous(memory_format=torch.channels_last) if each.dim() == 4 else each for each in stacked
    ]


def _samples(form: Form, clip: Clip, rng: Generator) -> Iterator[_Sample]:
    """A few of a clip's frames, mostly those in which something flies."""
    velocity = np.diff(clip.truth[:, [X_PX, Y_PX]], axis=0) / np.diff(clip.times_s)[:, None]
    truth = torch.from_numpy(np.c_[clip.truth[1:], velocity].astype(np.float32))
    interest = np.where(clip.truth[1:, CLOSEST_S] < 1.2, 1.0, 0.25)
    if np.isfinite(clip.truth[:, X_PX]).any():  # one frame cannot know of a hit from outside the view
        interest[np.isfinite(clip.truth[1:, HIT_S]) & np.isnan(clip.truth[1:, X_PX])] = 1e-6
    count = min(_FRAMES_A_CLIP, (len(truth) + 1) // 2)
    chosen = set(rng.choice(len(truth), count, replace=False, p=interest / interest.sum()).tolist())
    for index, tensors in zip(range(max(chosen) + 1), network_inputs(form, clip)):
        if index in chosen:
            yield _Sample([torch.from_numpy(each).half() for each in tensors.values()], truth[index])


def fit_encoder(net: Net, clips: Sequence[Clip], epochs: int, rng: Generator, progress: Progress) -> None:
    encoder = net.encoder.to(memory_format=torch.channels_last).train()  # type: ignore[call-overload]
    optimiser = Optimiser(encoder, 3e-4 if net.form == PAPER else 3e-3)
    pools = [
        pool
        for _ in range(epochs)
        for pool in np.array_split(rng.permutation(len(clips)), -(-len(clips) // _CLIPS_A_POOL))
    ]
    for number, pool in enumerate(progress("encoder", pools)):
        samples = [each for index in pool for each in _samples(net.form, augmented(clips[index], rng), rng)]
        batches = np.array_split(rng.permutation(len(samples)), -(-len(samples) // _FRAMES_A_BATCH))
        for step, batch in enumerate(batches):
            done = (number + step / len(batches)) / len(pools)
            tensors = _batched([samples[index].tensors for index in batch])
            if net.form == PAPER:  # its new last layer would wreck the rest, so that learns alone at first
                encoder.mobilenet.requires_grad_(done >= 0.5)
            truth = torch.stack([samples[index].truth for index in batch])
            optimiser.step(encoder_loss(encoder(*tensors)[1], truth, tensors[-1]), done)
    encoder.eval()


def encode_clips(net: Net, clips: Iterable[Clip], rng: Generator) -> List[Tuple[Tensor, Tensor]]:
    """For an augmented copy of each clip, every frame's features and its time to a hit."""
    session, sequences = open_session(exported_encoder(net)), []  # three times as fast as PyTorch
    for clip in clips:
        clip = augmented(clip, rng)
        inputs = (
            {name: each[None] for name, each in tensors.items()} for tensors in network_inputs(net.form, clip)
        )
        features = np.concatenate([session.run(None, each)[0] for each in inputs])
        sequences.append((torch.from_numpy(features), torch.from_numpy(clip.truth[1:, HIT_S].copy())))
    return sequences


def fit_head(
    net: Net, sequences: Sequence[Tuple[Tensor, Tensor]], epochs: int, rng: Generator, progress: Progress
) -> None:
    head = net.head.train()
    optimiser, steps = Optimiser(head, 3e-3), -(-len(sequences) // _CLIPS_A_BATCH)
    ended = torch.zeros(_CLIPS_A_BATCH, head.state_size)
    for epoch in progress("head", range(epochs)):
        for step, batch in enumerate(np.array_split(rng.permutation(len(sequences)), steps)):
            chosen = [sequences[index] for index in batch]
            features = pad_sequence([each for each, _ in chosen], batch_first=True)
            hit_s = pad_sequence([each for _, each in chosen], batch_first=True, padding_value=np.nan)
            # In flight the state is never fresh, so half of the clips go on from where another stopped.
            inherits = torch.from_numpy(rng.random(len(batch)) < 0.5 * head.stateful)
            hit_s[inherits, :_SETTLING_FRAMES] = np.nan
            state = ended[: len(batch)] * inherits[:, None]
            optimiser.step(head_loss(head(features, state)[0], hit_s), (epoch + step / steps) / epochs)
            if head.stateful:
                with torch.no_grad():
                    shortest = min(len(each) for each, _ in chosen)
                    endings = torch.stack([each[-shortest:] for each, _ in chosen])
                    ended[: len(batch)] = head(endings, state)[1]
    head.eval()
