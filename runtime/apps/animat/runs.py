"""The three ways to run: on a brick, on an emulated brick in the arena, and in the arena with no clock."""

import time
from typing import Iterator

from ..emg.emulators.nxt import NxtEmulator
from ..emg.nxt.brick import HOLD_S
from .arena import Arena
from .brain import TICK_S
from .life import Animat, Moment


def at_full_speed(animat: Animat) -> Iterator[Moment]:
    while True:
        yield animat.tick()


def in_real_time(animat: Animat) -> Iterator[Moment]:
    """Time that is lost to a long stall is not made up, as the brick has stopped meanwhile."""
    due_s = time.monotonic()
    while True:
        if time.monotonic() > due_s + HOLD_S:
            due_s = time.monotonic()
            animat.settle_again()
        yield animat.tick()
        due_s += TICK_S
        time.sleep(max(due_s - time.monotonic(), 0))


class BrickInArena(NxtEmulator):
    """An emulated NXT whose motors move the crocodile, and whose sensors sense the arena."""

    def __init__(self, arena: Arena) -> None:
        super().__init__()
        self._arena = arena

    def on_time(self, now_s: float) -> None:
        super().on_time(now_s)
        arena, firmware = self._arena, self.firmware
        arena.follow({name: motor.position_deg for name, motor in firmware.motors.items()})
        firmware.distance_m, firmware.touched = arena.echo_m(), arena.touched
