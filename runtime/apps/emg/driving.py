"""The live path: bracelet -> decoder -> gate -> brick."""

import time
from typing import Iterator, NamedTuple, Optional

from ....models.gestures.decoder import Decoder
from ....models.gestures.takes import RATE_HZ
from .car import powers_by_command
from .gate import SILENCE_S, Gate
from .myo.bracelet import Bracelet, Burst
from .nxt.brick import Brick
from .settings import BridgeSettings


class State(NamedTuple):
    label: Optional[str]
    confident: bool
    unlocked: bool
    command: Optional[str]  # None: the car stands
    problem: Optional[str]


class Tick(NamedTuple):
    time_s: float  # since the start
    burst: Burst
    state: State
    seems_moved: bool


def drive(bracelet: Bracelet, decoder: Decoder, brick: Brick, settings: BridgeSettings) -> Iterator[Tick]:
    """Endless, at about 20 ticks a second. If the caller stops asking, the brick's command lapses."""
    gate, powers = Gate(settings.commands.by_gesture()), powers_by_command(settings.car)
    started_s = decided_s = time.monotonic()
    label, confident = None, False
    while True:
        burst = bracelet.read()
        if burst.fresh:
            decoder.reset()
        decisions = decoder.push(burst.counts)
        now_s = time.monotonic()
        command = gate.step(now_s, decisions, bracelet.connected and brick.connected)
        brick.drive(powers[command])

        if decisions:
            label, confident, decided_s = decisions[-1].label, decisions[-1].confident, now_s
        elif now_s - decided_s > SILENCE_S:
            label, confident = None, False
        error = bracelet.problem or brick.problem
        state = State(label, confident, gate.unlocked, command, str(error) if error else None)
        yield Tick(now_s - started_s, burst, state, decoder.seems_moved)
        # Waking just as the next decision's samples are in adds no delay, and costs one wake for each.
        time.sleep(max(now_s + decoder.samples_wanted / RATE_HZ - time.monotonic(), 0))
