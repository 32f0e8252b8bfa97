"""What `--sim` puts in place of the user and the hardware: synthetic EMG, and the emulated devices."""

from contextlib import ExitStack
from typing import Iterable, List, Optional, Sequence

import msgspec
import numpy as np

from .....models.gestures.takes import CHANNELS, RATE_HZ, REST, Repetitions, Take
from ..cues import GestureCue
from ..settings import BridgeSettings
from .myo import EmulatedBracelet, MyoEmulator
from .nxt import NxtEmulator

MUSCLES = 16
RESTING_COUNTS, ACTIVE_COUNTS = 1.5, 25.0


_NO_SIGNAL = np.zeros((2, CHANNELS))


def synthetic_arm(gestures: Sequence[str], seed: int = 0) -> Repetitions:
    """Synthesises four repetitions of each gesture, from muscles round the forearm that each pod mixes.

    Which muscles a gesture uses depends only on its rank among the names; `seed` varies the rest.
    """
    rng = np.random.default_rng(seed)
    angles = 2 * np.pi * (np.arange(MUSCLES)[:, None] / MUSCLES - np.arange(CHANNELS) / CHANNELS)
    pickup = np.exp(4 * (np.cos(angles) - 1))
    active = sorted(set(gestures) - {REST})
    arm: Repetitions = {name: [] for name in gestures}
    for name, held in arm.items():
        effort = np.zeros(MUSCLES)
        if name != REST:
            rank = active.index(name)
            effort += np.random.default_rng(rank).uniform(0, 0.7, MUSCLES) ** 2
            effort[rank * MUSCLES // len(active)] += 1
        for _ in range(4):
            firing = rng.normal(size=(3 * RATE_HZ, MUSCLES)) * effort * rng.lognormal(0, 0.15, MUSCLES)
            counts = ACTIVE_COUNTS * firing @ pickup + rng.normal(0, RESTING_COUNTS, (len(firing), CHANNELS))
            held.append(np.clip(counts.round(), -128, 127).astype(np.float32))
    return arm


def perform(arm: Repetitions, cues: Iterable[GestureCue]) -> Take:
    """Returns the labelled signal of an arm that follows each cue at once, with its next repetition."""
    names = tuple(arm)
    used = dict.fromkeys(names, 0)
    counts, labels = [], []
    for cue in cues:
        held, first = arm[cue.gesture], used[cue.gesture] % len(arm[cue.gesture])
        counts.append(np.resize(np.concatenate(held[first:] + held[:first]), (cue.samples, CHANNELS)))
        labels += [names.index(cue.gesture)] * cue.samples
        used[cue.gesture] += 1
    return Take(
        np.arange(len(labels)) / RATE_HZ, np.concatenate(counts, dtype=np.float32), np.array(labels), names
    )


def demo_cues(gestures: Sequence[str]) -> List[GestureCue]:
    """Cues every gesture once, with enough rest around each to drive."""
    cues = [GestureCue(REST, 0, 2.0)]
    for name in gestures:
        if name != REST:
            cues += [GestureCue(name, 0, 1.0), GestureCue(REST, 0, 1.5)]
    return [cue for cue in cues if cue.gesture in gestures]


class EmulatedDevices(ExitStack):
    """A brick, the user's bracelet playing `counts`, and a neighbour's. `settings` bind the user's."""

    def __init__(
        self, settings: BridgeSettings, counts: Optional[np.ndarray] = None, speed: float = 1.0
    ) -> None:
        super().__init__()
        self.band = EmulatedBracelet(_NO_SIGNAL if counts is None else counts)
        self.myo = self.enter_context(
            MyoEmulator(self.band, EmulatedBracelet(_NO_SIGNAL, "C8:00:00:00:00:02", -75), speed=speed)
        )
        self.nxt = self.enter_context(NxtEmulator())
        nxt = msgspec.structs.replace(self.nxt.settings, travel_deg=settings.nxt.travel_deg)
        self.settings = msgspec.structs.replace(settings, myo=self.myo.settings, nxt=nxt)

    @property
    def finished(self) -> bool:
        return self.band.played >= len(self.band.packets)
