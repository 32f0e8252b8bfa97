"""The simulated arena: a walled floor with food on it, and the crocodile's body and sensors."""

import math
from typing import Dict, List, Mapping, Optional, Tuple

import numpy as np

from ..emg.emulators.nxt import DEG_S_PER_POWER, NxtEmulator
from ..emg.nxt.telegrams import MOTORS
from ..emg.settings import CarSettings
from .brain import TICK_S
from .controller import Odometer, PlanarPose

HALF_SIDE_M = 1.5
FOOD, FOOD_RADIUS_M = 8, 0.04
SONAR_AT_M, SNOUT_AT_M = 0.06, 0.16  # ahead of the axle
BODY_RADIUS_M, SNOUT_RADIUS_M = 0.08, 0.02
BITE_M = 0.12  # from the snout's centre to the food's edge
SONAR_RANGE_M, SONAR_HALF_CONE_RAD = 2.5, math.radians(15)
SONAR_MAX_INCIDENCE_RAD = math.radians(40)  # a wall turned further than this returns no echo
SONAR_PERIOD_S, SONAR_LATENCY_S = 0.7, 0.2  # as through the driver, which also polls the moving motors

Point = Tuple[float, float]


class Arena:
    """The crocodile starts in the middle, and goes where its motors take it."""

    def __init__(self, seed: int, car: CarSettings, jaws_deg: int) -> None:
        self.pose, self.touched = PlanarPose(), False
        self.food = _place_food(seed)
        self.eaten: List[Point] = []
        self._odometer, self._jaws, self._jaws_deg = Odometer(car), car.third, jaws_deg
        self._jaws_open = False

    def update(self, position_deg: Mapping[str, float]) -> None:
        """Moves the crocodile by its motors' positions, sliding along whatever it meets.

        Food is eaten when the jaws shut within reach of it.
        """
        self.pose = self.pose.advanced(*self._odometer.read_m(position_deg))
        self._resolve_collisions(0.0, BODY_RADIUS_M)
        self.touched = self._resolve_collisions(SNOUT_AT_M, SNOUT_RADIUS_M)

        was_open = self._jaws_open
        self._jaws_open = abs(position_deg[self._jaws]) > abs(self._jaws_deg) / 2
        if was_open and not self._jaws_open:
            snout = self.pose.ahead(SNOUT_AT_M)
            self.eaten += [each for each in self.food if math.dist(each, snout) < BITE_M + FOOD_RADIUS_M]
            self.food = [each for each in self.food if each not in self.eaten]

    def sonar_range_m(self) -> float:
        """The range to the nearest thing in the sonar's cone, in whole centimetres, or infinity."""
        (x_m, y_m), heading_rad = self.pose.ahead(SONAR_AT_M), self.pose.heading_rad
        echoes = [math.inf]
        for food_x, food_y in self.food:
            apart_m = math.hypot(food_x - x_m, food_y - y_m)
            off_axis_rad = _angle_between(math.atan2(food_y - y_m, food_x - x_m), heading_rad)
            if off_axis_rad < SONAR_HALF_CONE_RAD + math.atan2(FOOD_RADIUS_M, apart_m):
                echoes.append(max(apart_m - FOOD_RADIUS_M, 0))
        for quarter, along_m in enumerate((x_m, y_m, -x_m, -y_m)):
            off_axis_rad = _angle_between(quarter * math.pi / 2, heading_rad)
            if off_axis_rad < SONAR_MAX_INCIDENCE_RAD:
                echoes.append((HALF_SIDE_M - along_m) / math.cos(max(off_axis_rad - SONAR_HALF_CONE_RAD, 0)))
        return round(min(echoes), 2) if min(echoes) < SONAR_RANGE_M else math.inf

    def _resolve_collisions(self, ahead_m: float, radius_m: float) -> bool:
        """Pushes a round part of the crocodile out of the walls and the food. Says whether it had to."""
        before = x_m, y_m = self.pose.ahead(ahead_m)
        for food_x, food_y in self.food:
            stretch = (radius_m + FOOD_RADIUS_M) / math.hypot(x_m - food_x, y_m - food_y)
            if stretch > 1:
                x_m, y_m = food_x + stretch * (x_m - food_x), food_y + stretch * (y_m - food_y)
        limit_m = HALF_SIDE_M - radius_m
        x_m, y_m = (min(max(each, -limit_m), limit_m) for each in (x_m, y_m))
        self.pose = PlanarPose(
            *PlanarPose(x_m, y_m, self.pose.heading_rad).ahead(-ahead_m), self.pose.heading_rad
        )
        return (x_m, y_m) != before


class SimulatedRobot:
    """Stands in for the brick, without its clock: each `drive` lasts one tick."""

    problem: Optional[Exception] = None

    def __init__(self, arena: Arena) -> None:
        self.distance_m: Optional[float] = arena.sonar_range_m()
        self.touched: Optional[bool] = False
        self._arena, self._ticks = arena, 0
        self._turned_deg = dict.fromkeys(MOTORS, 0.0)
        self._delayed_range_m = arena.sonar_range_m()

    @property
    def position_deg(self) -> Dict[str, int]:
        return {name: round(degrees) for name, degrees in self._turned_deg.items()}

    def drive(self, powers: Mapping[str, int], until_deg: Optional[Mapping[str, int]] = None) -> None:
        for name, power in powers.items():
            step_deg = abs(power) * DEG_S_PER_POWER * TICK_S
            sign = math.copysign(1, power)
            if until_deg and name in until_deg:
                step_deg = min(step_deg, max(sign * (until_deg[name] - self._turned_deg[name]), 0))
            self._turned_deg[name] += sign * step_deg
        self._arena.update(self._turned_deg)
        self.touched = self._arena.touched
        self._ticks += 1
        since_ping = self._ticks % round(SONAR_PERIOD_S / TICK_S)
        if since_ping == 0:
            self._delayed_range_m = self._arena.sonar_range_m()
        elif since_ping == round(SONAR_LATENCY_S / TICK_S):
            self.distance_m = self._delayed_range_m


class BrickInArena(NxtEmulator):
    """An emulated NXT whose motors move the crocodile, and whose sensors sense the arena."""

    def __init__(self, arena: Arena) -> None:
        super().__init__()
        self._arena = arena

    def on_time(self, now_s: float) -> None:
        super().on_time(now_s)
        arena, firmware = self._arena, self.firmware
        arena.update({name: motor.position_deg for name, motor in firmware.motors.items()})
        firmware.distance_m, firmware.touched = arena.sonar_range_m(), arena.touched


def _place_food(seed: int) -> List[Point]:
    """Scatters the food clear of the walls, of the start and of each other."""
    rng, taken = np.random.default_rng([seed, 2]), [(0.0, 0.0)]
    while len(taken) <= FOOD:
        x_m, y_m = rng.uniform(0.3 - HALF_SIDE_M, HALF_SIDE_M - 0.3, 2).tolist()
        if all(math.dist((x_m, y_m), each) > 0.5 for each in taken):
            taken.append((x_m, y_m))
    return taken[1:]


def _angle_between(one: float, other: float) -> float:
    return abs(math.remainder(one - other, math.tau))
