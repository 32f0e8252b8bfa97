"""The loop's step: sonar -> brain -> motors, with the rules that stop the robot."""

import math
from typing import Dict, NamedTuple, Optional

from ..emg.settings import CarSettings
from .body import Odometer, Pose, Robot
from .brain import TICK_S, Action, Brain
from .settings import AnimatSettings

SETTLE_S = 1.0
SONAR_START_S = 3.0  # until which its silence is no fault
WAITING = "waiting for a second of sonar readings"
JAWS_POWER = 40
_POWER_STEPS = 4  # the radio carries only changes of power
_JAWS_PLAY_DEG = 20


class Moment(NamedTuple):
    time_s: float  # at the tick's end
    distance_m: Optional[float]
    action: Action
    powers: Dict[str, int]
    pose: Pose  # by the wheels' count
    doubt: Optional[str]  # why it may not move

    @property
    def bites(self) -> bool:
        return self.action.bites and not self.doubt


class Animat:
    """It stands whenever the brick or the sonar does not answer, and until both have for a second."""

    def __init__(self, brain: Brain, robot: Robot, settings: AnimatSettings, car: CarSettings) -> None:
        self._brain, self._robot, self._settings, self._car = brain, robot, settings, car
        self._odometer, self._pose = Odometer(car), Pose()
        self._shut_deg: Optional[int] = None
        self._ticks = self._linked_ticks = self._sound_ticks = 0

    def tick(self) -> Moment:
        """Call it every `TICK_S`. If the calls stop, the brick's command lapses."""
        robot, distance_m = self._robot, self._robot.distance_m
        action = self._brain.tick(math.inf if distance_m is None else distance_m, bool(robot.touched))
        doubt, until_deg = self._doubt(distance_m), {}
        powers: Dict[str, int] = {}
        if doubt:
            self._find_motors()
        else:
            self._pose = self._pose.rolled(*self._odometer.read_m(robot.position_deg))
            powers = {self._car.left: self._power(action.left), self._car.right: self._power(action.right)}
            gape_deg = self._settings.jaws_deg
            if action.jaws and gape_deg and self._shut_deg is not None:
                powers[self._car.third] = JAWS_POWER * action.jaws * (1 if gape_deg > 0 else -1)
                until_deg[self._car.third] = self._shut_deg + (gape_deg if action.jaws > 0 else 0)
        robot.drive(powers, until_deg)
        self._ticks += 1
        return Moment(self._ticks * TICK_S, distance_m, action, powers, self._pose, doubt)

    def settle_again(self) -> None:
        """After a stall, in which the brick has stopped and the world may have changed."""
        self._sound_ticks = 0

    def _doubt(self, distance_m: Optional[float]) -> Optional[str]:
        problem = self._robot.problem
        self._linked_ticks = 0 if problem else self._linked_ticks + 1
        self._sound_ticks = 0 if problem or distance_m is None else self._sound_ticks + 1
        if problem:
            return str(problem)
        if distance_m is None and self._linked_ticks * TICK_S > SONAR_START_S:
            return (
                f"no sonar answers on port {self._settings.sonar_port}; plug it in, or set animat.sonar_port"
            )
        return WAITING if self._sound_ticks <= round(SETTLE_S / TICK_S) else None

    def _find_motors(self) -> None:
        """Just before it may move. A brick that was switched off meanwhile counts from zero again."""
        if self._sound_ticks == round(SETTLE_S / TICK_S):
            position_deg = self._robot.position_deg
            self._odometer.read_m(position_deg)
            jaws_deg, half_deg = position_deg[self._car.third], self._settings.jaws_deg / 2
            shut_deg = self._shut_deg
            if shut_deg is None or abs(jaws_deg - shut_deg - half_deg) > abs(half_deg) + _JAWS_PLAY_DEG:
                self._shut_deg = jaws_deg

    def _power(self, effort: float) -> int:
        power = round(self._settings.power * round(effort * _POWER_STEPS) / _POWER_STEPS)
        return -power if self._car.reversed else power
