"""An arm for the emulated bracelet: it holds gestures on cue, from recordings or from a model of muscles."""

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
RESTING_COUNTS, WORKING_COUNTS = 1.5, 25.0


def synthetic_arm(gestures: Sequence[str], seed: int = 0) -> Repetitions:
    """Four repetitions of each. Muscles lie round the forearm, and a pod hears those near it.

    Which muscles a gesture uses depends only on its place among the others' names; `seed` varies the rest.
    """
    random = np.random.default_rng(seed)
    angles = 2 * np.pi * (np.arange(MUSCLES)[:, None] / MUSCLES - np.arange(CHANNELS) / CHANNELS)
    pickup = np.exp(4 * (np.cos(angles) - 1))
    working = sorted(set(gestures) - {REST})
    arm: Repetitions = {name: [] for name in gestures}
    for name, held in arm.items():
        effort = np.zeros(MUSCLES)
        if name != REST:
            place = working.index(name)
            effort += np.random.default_rng(place).uniform(0, 0.7, MUSCLES) ** 2
            effort[place * MUSCLES // len(working)] += 1
        for _ in range(4):
            firing = random.normal(size=(3 * RATE_HZ, MUSCLES)) * effort * random.lognormal(0, 0.15, MUSCLES)
            counts = WORKING_COUNTS * firing @ pickup + random.normal(
                0, RESTING_COUNTS, (len(firing), CHANNELS)
            )
            held.append(np.clip(counts.round(), -128, 127).astype(np.float32))
    return arm


def perform(arm: Repetitions, cues: Iterable[GestureCue]) -> Take:
    """Each cue is answered at once, with that gesture's next repetition."""
    names = tuple(arm)
    turns = dict.fromkeys(names, 0)
    counts, labels = [], []
    for cue in cues:
        held, turn = arm[cue.gesture], turns[cue.gesture] % len(arm[cue.gesture])
        counts.append(np.resize(np.concatenate(held[turn:] + held[:turn]), (cue.samples, CHANNELS)))
        labels += [names.index(cue.gesture)] * cue.samples
        turns[cue.gesture] += 1
    return Take(
        np.arange(len(labels)) / RATE_HZ, np.concatenate(counts, dtype=np.float32), np.array(labels), names
    )


def demo_cues(gestures: Sequence[str]) -> List[GestureCue]:
    """Every gesture once, with enough rest around each to drive."""
    cues = [GestureCue(REST, 0, 2.0)]
    for name in gestures:
        if name != REST:
            cues += [GestureCue(name, 0, 1.0), GestureCue(REST, 0, 1.5)]
    return [cue for cue in cues if cue.gesture in gestures]


_STILL = np.zeros((2, CHANNELS))


class EmulatedDevices(ExitStack):
    """A brick, the user's bracelet playing `counts`, and a neighbour's. `settings` bind the user's."""

    def __init__(
        self, settings: BridgeSettings, counts: Optional[np.ndarray] = None, speed: float = 1.0
    ) -> None:
        super().__init__()
        self.band = EmulatedBracelet(_STILL if counts is None else counts)
        self.myo = self.enter_context(
            MyoEmulator(self.band, EmulatedBracelet(_STILL, "C8:00:00:00:00:02", -75), speed=speed)
        )
        self.nxt = self.enter_context(NxtEmulator())
        nxt = msgspec.structs.replace(self.nxt.settings, travel_deg=settings.nxt.travel_deg)
        self.settings = msgspec.structs.replace(settings, myo=self.myo.settings, nxt=nxt)

    @property
    def played_out(self) -> bool:
        return self.band.played >= len(self.band.packets)
