"""Accuracy beside the peers on the same windows, and how the commands behave."""

import math
from typing import Callable, Dict, Iterable, List, NamedTuple, Optional, Sequence, Tuple

import numpy as np

from ...kernels.emg.tangent import STEP, WINDOW
from ...models.gestures.decoder import Decoder
from ...models.gestures.features import window_count
from ...models.gestures.recalibration import Placement, recalibrate
from ...models.gestures.takes import CHANNELS, RATE_HZ, REST, UNMARKED, Repetitions, Take, repetitions_in
from ...models.gestures.training import train
from .peers import PEERS, Peer, windows_of
from .splits import Split

_OTHER_PLACEMENTS = [Placement(pods, mirrored) for mirrored in (False, True) for pods in range(CHANNELS)][1:]


class Timing(NamedTuple):
    """Of one repetition, spliced between rests so that its start and end are known. Never is infinity."""

    labelled_s: float  # to its command, from where its label starts: the hand may still be on its way
    formed_s: float  # the same with its first third cut off, so that the hand is there at once
    stop_s: float  # from its end to no command


class Score(NamedTuple):
    group: str
    person: str
    accuracy: Dict[str, float]  # by contender
    followed: float  # the share of a held gesture's windows that give its command
    mistaken: float  # the share that give another's
    untrained: Optional[float]  # the share that give any, when that gesture was left out of the training
    turned: float  # the share that give another's, with the band turned by whole pods or the other way up
    timings: List[Timing]
    idle_commands: Optional[int]
    recalibrated: Optional[float]  # the accuracy after ten seconds
    calibrated: Optional[float]  # and after a whole new calibration


def score(split: Split) -> Score:
    model = train(split.train)
    decoder = Decoder(model)
    accuracy = {
        "jink": _accuracy_of(decoder, split.test),
        "jink spiking": _accuracy_of(Decoder(train(split.train, "spiking")), split.test),
    }
    accuracy.update({name: _peer_accuracy(kind(split.train), split.test) for name, kind in PEERS.items()})

    truths = np.array([truth for take in split.test for truth in _truths(take)], object)
    held = np.array([truth not in (None, REST) for truth in truths], bool)
    commands, truths = _commands(decoder, split.test)[held], truths[held]
    followed, mistaken = _share(commands == truths), _share((commands != truths) & (commands != REST))
    idle = int(np.sum(_commands(decoder, split.idle) != REST)) if split.idle else None
    refitted: List[Optional[float]] = [None, None]
    if split.shown and split.calibrated:
        models = recalibrate(model, split.shown).model, train(split.calibrated)
        refitted = [_accuracy_of(Decoder(each), split.test) for each in models]
    tested = repetitions_in(split.test)
    shares = followed, mistaken, _untrained(split.train, tested), _turned(decoder, tested)
    return Score(split.group, split.person, accuracy, *shares, _timings(decoder, split.test), idle, *refitted)


def _commands(decoder: Decoder, takes: Iterable[Take]) -> np.ndarray:
    """For each window, the gesture whose command it gives, or else rest."""
    timeline = decoder.decode(takes)
    return np.where(timeline.confident, timeline.labels, REST)


def _share(marks: "np.typing.ArrayLike") -> float:
    return float(np.sum(marks) / max(np.size(marks), 1))


def _wrong(decoder: Decoder, name: str, held: Iterable[np.ndarray]) -> List[bool]:
    """For each window, whether it gives the command of another gesture than `name`."""
    return [command not in (name, REST) for command in _commands(decoder, map(Take.unlabelled, held))]


def _untrained(trained: Repetitions, tested: Repetitions) -> Optional[float]:
    marks: List[bool] = []
    for name in (name for name in tested if name != REST and len(trained) > 2):
        others = {other: held for other, held in trained.items() if other != name}
        marks += _wrong(Decoder(train(others)), name, tested[name])
    return _share(marks) if marks else None


def _turned(decoder: Decoder, tested: Repetitions) -> float:
    marks: List[bool] = []
    for name, held in tested.items():
        for placement in _OTHER_PLACEMENTS if name != REST else ():
            marks += _wrong(decoder, name, map(placement.apply, held))
    return _share(marks)


def _truths(take: Take) -> List[Optional[str]]:
    """Each window's gesture, or None unless it lies wholly inside one."""
    truths: List[Optional[str]] = [None] * window_count(take.counts)
    for start, stop, label in take.runs():
        if label != UNMARKED:
            for window in range(math.ceil(start / STEP), (stop - WINDOW) // STEP + 1):
                truths[window] = take.names[label]
    return truths


def _accuracy(labels_of: Callable[[Take], Iterable[str]], takes: Sequence[Take]) -> float:
    """The mean over gestures of the share of their windows that are right."""
    right: Dict[str, List[bool]] = {}
    for take in takes:
        for truth, label in zip(_truths(take), labels_of(take) if len(take.labels) >= WINDOW else ()):
            if truth:
                right.setdefault(truth, []).append(label == truth)
    return float(np.mean([np.mean(marks) for marks in right.values()]))


def _accuracy_of(decoder: Decoder, takes: Sequence[Take]) -> float:
    return _accuracy(lambda take: decoder.decode([take]).labels, takes)


def _peer_accuracy(peer: Peer, takes: Sequence[Take]) -> float:
    return _accuracy(lambda take: peer.labels(windows_of(take.counts)), takes)


def _timings(decoder: Decoder, takes: Sequence[Take]) -> List[Timing]:
    repetitions = repetitions_in(takes)
    if REST not in repetitions:
        return []
    calm = max(repetitions.pop(REST), key=len)
    calm = calm[max(len(calm) - RATE_HZ, 0) // 2 :][:RATE_HZ]

    def spliced(name: str, counts: np.ndarray, start: int) -> Tuple[float, float]:
        decoder.reset()
        decisions = decoder.push(np.concatenate([calm[:start], counts, calm]))
        moving = [
            (each.sample + 1, each.label) for each in decisions if each.confident and each.label != REST
        ]
        first = min((end for end, label in moving if label == name and end > start), default=math.inf)
        overrun = max([0, *(end + STEP - start - len(counts) for end, _ in moving)])
        return (first - start) / RATE_HZ, overrun / RATE_HZ

    timings: List[Timing] = []
    for name, held in repetitions.items():
        for counts in (one for one in held if len(one) >= RATE_HZ):
            start = len(calm) - len(timings) % STEP  # at every phase of the decisions
            labelled_s, stop_s = spliced(name, counts, start)
            timings.append(Timing(labelled_s, spliced(name, counts[len(counts) // 3 :], start)[0], stop_s))
    return timings
