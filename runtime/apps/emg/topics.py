"""The bridge's topics in a recording."""

from typing import Iterable, Iterator, NamedTuple

import msgspec
import numpy as np

from ...record.recorder import Recorder
from ...record.topics import Topic, store_as
from .driving import DriveState, DriveTick
from .settings import BridgeSettings


class Samples(NamedTuple):
    times_s: np.ndarray  # on the bracelet's count
    counts: np.ndarray


class DriveSetup(NamedTuple):
    settings: str  # the bridge's, as JSON


store_as(Samples, "Samples", "times_s counts")
store_as(DriveState, "State", "label confident unlocked command problem")
store_as(DriveSetup, "Setup", "settings")
SAMPLES = Topic.of("/emg/samples", Samples)
STATE = Topic.of("/emg/state", DriveState, latched=True)
SETUP = Topic.of("/emg/setup", DriveSetup, latched=True)
ALL = SAMPLES, STATE, SETUP


def recorded(ticks: Iterable[DriveTick], recorder: Recorder, settings: BridgeSettings) -> Iterator[DriveTick]:
    """Records each tick, then yields it."""
    recorder.write(SETUP, 0.0, DriveSetup(msgspec.json.encode(settings).decode()))
    state = None
    for tick in ticks:
        if tick.burst.packets:
            recorder.write(SAMPLES, tick.time_s, Samples(tick.burst.times_s, tick.burst.counts))
        if tick.state != state:
            state = tick.state
            recorder.write(STATE, tick.time_s, state)
        yield tick
