"""The animat's control loop, sonar -> brain -> motors, with odometry and the rules that stop the robot."""

import math
import time
from typing import Dict, Iterator, Mapping, NamedTuple, Optional, Protocol, Tuple

from ..emg.nxt.brick import COMMAND_TIMEOUT_S
from ..emg.settings import CarSettings
from .brain import TICK_S, Brain, BrainOutput
from .settings import AnimatSettings

WHEEL_M_PER_DEG = math.pi * 0.056 / 360  # the NXT kit's tyre
TRACK_M = 0.14


SETTLE_S = 1.0
SONAR_START_S = 3.0  # until which its silence is no fault
WAITING = "waiting for a second of sonar readings"
JAWS_POWER = 40
_POWER_STEPS = 4  # the radio carries only changes of power
_JAWS_PLAY_DEG = 20


class Robot(Protocol):
    """The part of `Brick` that the animat uses."""

    distance_m: Optional[float]
    touched: Optional[bool]

    @property
    def problem(self) -> Optional[Exception]: ...

    @property
    def position_deg(self) -> Dict[str, int]: ...

    def drive(self, powers: Mapping[str, int], until_deg: Optional[Mapping[str, int]] = None) -> None: ...


class PlanarPose(NamedTuple):
    """The pose on the floor of the point between the wheels."""

    x_m: float = 0.0
    y_m: float = 0.0
    heading_rad: float = 0.0

    def ahead(self, distance_m: float) -> Tuple[float, float]:
        return (
            self.x_m + distance_m * math.cos(self.heading_rad),
            self.y_m + distance_m * math.sin(self.heading_rad),
        )

    def advanced(self, left_m: float, right_m: float) -> "PlanarPose":
        """Returns the pose after the wheels have rolled so far: differential-drive odometry."""
        turn_rad = (right_m - left_m) / TRACK_M
        midway = self._replace(heading_rad=self.heading_rad + turn_rad / 2)
        return PlanarPose(*midway.ahead((left_m + right_m) / 2), self.heading_rad + turn_rad)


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


class AnimatTick(NamedTuple):
    time_s: float  # at the tick's end
    distance_m: Optional[float]
    action: BrainOutput
    powers: Dict[str, int]
    pose: PlanarPose  # by wheel odometry
    stop_reason: Optional[str]  # why it may not move

    @property
    def bites(self) -> bool:
        return self.action.bites and not self.stop_reason


class Animat:
    """Joins a brain to a robot.

    It stands still whenever the brick or the sonar does not answer, and until both have for a second.
    """

    def __init__(self, brain: Brain, robot: Robot, settings: AnimatSettings, car: CarSettings) -> None:
        self._brain, self._robot, self._settings, self._car = brain, robot, settings, car
        self._odometer, self._pose = Odometer(car), PlanarPose()
        self._shut_deg: Optional[int] = None
        self._ticks = self._linked_ticks = self._healthy_ticks = 0

    def tick(self) -> AnimatTick:
        """Runs one step. Call it every `TICK_S`; if the calls stop, the brick's command expires."""
        robot, distance_m = self._robot, self._robot.distance_m
        action = self._brain.tick(math.inf if distance_m is None else distance_m, bool(robot.touched))
        stop_reason, until_deg = self._stop_reason(distance_m), {}
        powers: Dict[str, int] = {}
        if stop_reason:
            self._zero_encoders()
        else:
            self._pose = self._pose.advanced(*self._odometer.read_m(robot.position_deg))
            powers = {self._car.left: self._power(action.left), self._car.right: self._power(action.right)}
            open_deg = self._settings.jaws_deg
            if action.jaws and open_deg and self._shut_deg is not None:
                powers[self._car.third] = JAWS_POWER * action.jaws * (1 if open_deg > 0 else -1)
                until_deg[self._car.third] = self._shut_deg + (open_deg if action.jaws > 0 else 0)
        robot.drive(powers, until_deg)
        self._ticks += 1
        return AnimatTick(self._ticks * TICK_S, distance_m, action, powers, self._pose, stop_reason)

    def settle_again(self) -> None:
        """Waits a second again, as after a stall, in which the brick has stopped."""
        self._healthy_ticks = 0

    def _stop_reason(self, distance_m: Optional[float]) -> Optional[str]:
        problem = self._robot.problem
        self._linked_ticks = 0 if problem else self._linked_ticks + 1
        self._healthy_ticks = 0 if problem or distance_m is None else self._healthy_ticks + 1
        if problem:
            return str(problem)
        if distance_m is None and self._linked_ticks * TICK_S > SONAR_START_S:
            return (
                f"no sonar answers on port {self._settings.sonar_port}; plug it in, or set animat.sonar_port"
            )
        return WAITING if self._healthy_ticks <= round(SETTLE_S / TICK_S) else None

    def _zero_encoders(self) -> None:
        """Takes the motors' origins just before it may move, as a restarted brick counts from zero again."""
        if self._healthy_ticks == round(SETTLE_S / TICK_S):
            position_deg = self._robot.position_deg
            self._odometer.read_m(position_deg)
            jaws_deg, half_deg = position_deg[self._car.third], self._settings.jaws_deg / 2
            shut_deg = self._shut_deg
            if shut_deg is None or abs(jaws_deg - shut_deg - half_deg) > abs(half_deg) + _JAWS_PLAY_DEG:
                self._shut_deg = jaws_deg

    def _power(self, effort: float) -> int:
        power = round(self._settings.power * round(effort * _POWER_STEPS) / _POWER_STEPS)
        return -power if self._car.reversed else power


def at_full_speed(animat: Animat) -> Iterator[AnimatTick]:
    while True:
        yield animat.tick()


def in_real_time(animat: Animat) -> Iterator[AnimatTick]:
    """Ticks on the clock. Time lost to a long stall is not made up, as the brick has stopped meanwhile."""
    due_s = time.monotonic()
    while True:
        if time.monotonic() > due_s + COMMAND_TIMEOUT_S:
            due_s = time.monotonic()
            animat.settle_again()
        yield animat.tick()
        due_s += TICK_S
        time.sleep(max(due_s - time.monotonic(), 0))
