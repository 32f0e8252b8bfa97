"""The crocodile's motors and its way over the floor, for the real one and the simulated alike."""

import math
from typing import Dict, Mapping, NamedTuple, Optional, Protocol, Tuple

from ..emg.settings import CarSettings

WHEEL_M_PER_DEG = math.pi * 0.056 / 360  # the NXT kit's tyre
TRACK_M = 0.14


class Robot(Protocol):
    """The part of `Brick` that the animat uses."""

    distance_m: Optional[float]
    touched: Optional[bool]

    @property
    def problem(self) -> Optional[Exception]: ...

    @property
    def position_deg(self) -> Dict[str, int]: ...

    def drive(self, powers: Mapping[str, int], until_deg: Optional[Mapping[str, int]] = None) -> None: ...


class Pose(NamedTuple):
    """Of the point between the wheels."""

    x_m: float = 0.0
    y_m: float = 0.0
    heading_rad: float = 0.0

    def ahead(self, distance_m: float) -> Tuple[float, float]:
        return (
            self.x_m + distance_m * math.cos(self.heading_rad),
            self.y_m + distance_m * math.sin(self.heading_rad),
        )

    def rolled(self, left_m: float, right_m: float) -> "Pose":
        turn_rad = (right_m - left_m) / TRACK_M
        midway = self._replace(heading_rad=self.heading_rad + turn_rad / 2)
        return Pose(*midway.ahead((left_m + right_m) / 2), self.heading_rad + turn_rad)


class Odometer:
    """Turns the motors' positions into how far each wheel has rolled since the last reading."""

    def __init__(self, car: CarSettings) -> None:
        self._car = car
        self._last_deg: Optional[Tuple[float, float]] = None

    def read_m(self, position_deg: Mapping[str, float]) -> Tuple[float, float]:
        left, right = position_deg[self._car.left], position_deg[self._car.right]
        (last_left, last_right), self._last_deg = self._last_deg or (left, right), (left, right)
        scale = -WHEEL_M_PER_DEG if self._car.reversed else WHEEL_M_PER_DEG
        return scale * (left - last_left), scale * (right - last_right)
