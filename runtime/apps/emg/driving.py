"""The live path, bracelet -> decoder -> gate -> brick, and the rules for when the car may move."""

import math
import time
from typing import Dict, Iterator, Mapping, NamedTuple, Optional, Sequence

from ....models.gestures.decoder import Decision, Decoder
from ....models.gestures.takes import RATE_HZ, REST
from .myo.bracelet import Bracelet, Burst
from .nxt.brick import Brick
from .settings import BridgeSettings, CarSettings

REST_S = 1.0
SILENCE_S = 0.175  # with a step every 50 ms, the stop comes within 0.25 s


class CommandGate:
    """The safety interlock: a state machine with no I/O, whose time is an argument.

    It starts locked. A second of rest unlocks it; silence, a lost link or the `stop` gesture locks it.
    `commands` gives each gesture's command, by its name in lower case.
    """

    def __init__(self, commands: Mapping[str, str]) -> None:
        self.unlocked = False
        self._commands = commands
        self._command: Optional[str] = None
        self._received_s = -math.inf
        self._resting_since_s = math.inf

    def step(self, now_s: float, decisions: Sequence[Decision], connected: bool) -> Optional[str]:
        """Takes the decisions since the last step. Returns the command to follow, or None to stand still."""
        if not connected or now_s - self._received_s > SILENCE_S:
            # Whatever arrives after a pause may have waited in a buffer, so it counts for nothing.
            self._lock()
            self._received_s = now_s if connected and decisions else -math.inf
            return None
        for decision in decisions:
            self._received_s = now_s
            resting = decision.confident and decision.label == REST
            self._resting_since_s = min(self._resting_since_s, now_s) if resting else math.inf
            self._command = self._commands.get(decision.label.casefold()) if decision.confident else None
            if self._command == "stop":
                self._lock()
            elif now_s - self._resting_since_s >= REST_S:
                self.unlocked = True
        return self._command if self.unlocked else None

    def _lock(self) -> None:
        self.unlocked, self._command, self._resting_since_s = False, None, math.inf


def powers_by_command(car: CarSettings) -> Dict[Optional[str], Dict[str, int]]:
    """Returns the motors' powers for each command, by port. None is standing still."""
    outer = -car.power if car.reversed else car.power
    inner = round(outer * car.inner_share)
    wheels = {
        "drive": (outer, outer),
        "reverse": (-outer, -outer),
        "forward_left": (inner, outer),
        "forward_right": (outer, inner),
        "reverse_left": (-inner, -outer),
        "reverse_right": (-outer, -inner),
    }
    powers: Dict[Optional[str], Dict[str, int]] = {None: {}, "fire": {car.third: car.fire_power}}
    powers.update({command: {car.left: left, car.right: right} for command, (left, right) in wheels.items()})
    return powers


class DriveState(NamedTuple):
    label: Optional[str]
    confident: bool
    unlocked: bool
    command: Optional[str]  # None: the car stands
    problem: Optional[str]


class DriveTick(NamedTuple):
    time_s: float  # since the start
    burst: Burst
    state: DriveState
    seems_moved: bool


def drive(
    bracelet: Bracelet, decoder: Decoder, brick: Brick, settings: BridgeSettings
) -> Iterator[DriveTick]:
    """Drives the car, yielding about 20 ticks a second. If the caller stops, the brick's command expires."""
    gate, powers = CommandGate(settings.commands.by_gesture()), powers_by_command(settings.car)
    started_s = decided_s = time.monotonic()
    label, confident = None, False
    while True:
        burst = bracelet.read()
        if burst.after_connect:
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
        state = DriveState(label, confident, gate.unlocked, command, str(error) if error else None)
        yield DriveTick(now_s - started_s, burst, state, decoder.seems_moved)
        # Waking just as the next decision's samples are in adds no delay, and costs one wake for each.
        time.sleep(max(now_s + decoder.samples_wanted / RATE_HZ - time.monotonic(), 0))
