"""The NXT driver. A thread of its own reads the brick and reconnects; commands go out from the caller's."""

import contextlib
import threading
import time
from functools import partial
from typing import Dict, Iterator, List, Mapping, Optional

from ..port import DeviceError
from ..settings import NxtSettings
from . import sensors, telegrams
from .connection import NxtConnection
from .travel_limiter import TravelLimiter

HOLD_S = 0.25  # a command that is not repeated within this time lapses
RECONNECT_S = 0.5
MOVING_PERIOD_S, STANDING_PERIOD_S = 0.25, 0.9  # between readings of a motor's position
LAST_BRAKE_S = 0.15


class Brick:
    """Leaving the `with` block brakes, then frees the motors.

    Sensor ports count from 1, as printed on the brick. Entering raises a `DeviceError` if the brick cannot
    be reached, unless `patient`; after that, a failure shows only in `connected` and `problem`.
    """

    def __init__(
        self,
        settings: NxtSettings,
        sonar_port: Optional[int] = None,
        touch_port: Optional[int] = None,
        patient: bool = False,
    ) -> None:
        self.address = settings.address  # a port named alone is bound to the first brick that answers on it
        self.problem: Optional[DeviceError] = None
        self.battery_v: Optional[float] = None
        self.distance_m: Optional[float] = None  # infinity for no echo
        self.touched: Optional[bool] = None
        self._settings, self._patient = settings, patient
        self._sonar_port, self._touch_port = sonar_port, touch_port
        self._leashes = {
            name: TravelLimiter(port, settings.travel_deg) for port, name in enumerate(telegrams.MOTORS)
        }
        self._powers: Mapping[str, int] = {}
        self._until_deg: Mapping[str, int] = {}
        self._lapses_s = 0.0
        self._link: Optional[NxtConnection] = None
        self._lock = threading.RLock()  # never held while waiting
        self._closing = threading.Event()
        self._thread: Optional[threading.Thread] = None

    def __enter__(self) -> "Brick":
        can_wait = self._patient and (self._settings.port or self.address)
        link = None if can_wait else self._connect()
        self._thread = threading.Thread(target=self._keep_connected, args=(link,), name="nxt", daemon=True)
        self._thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        with self._lock:
            self._closing.set()
            self._send(telegrams.brake(telegrams.ALL_MOTORS))
        if self._thread:
            self._thread.join(LAST_BRAKE_S + 2.0)

    @property
    def connected(self) -> bool:
        return self._link is not None

    @property
    def position_deg(self) -> Dict[str, int]:
        """Each motor's rotation as last read."""
        return {name: leash.position_deg for name, leash in self._leashes.items()}

    def drive(self, powers: Mapping[str, int], until_deg: Optional[Mapping[str, int]] = None) -> None:
        """Runs the named motors at -100 to 100 and stops the others, at once. Repeat it within `HOLD_S`.

        A motor in `until_deg` stops by itself at that position. Without a connection this does nothing.
        """
        if any(name not in self._leashes or abs(power) > 100 for name, power in powers.items()):
            raise ValueError(f"motors are A, B and C, with powers from -100 to 100, not {powers}")
        with self._lock:
            self._lapses_s = time.monotonic() + HOLD_S
            if (powers, until_deg or {}) != (self._powers, self._until_deg):
                self._powers, self._until_deg = dict(powers), dict(until_deg or {})
                self._steer()

    def stop(self) -> None:
        self.drive({})

    def beep(self) -> None:
        with self._lock:
            self._send(telegrams.order(telegrams.PLAY_TONE, telegrams.BEEP))

    def _steer(self) -> None:
        with self._lock:
            now_s = time.monotonic()
            if now_s > self._lapses_s:
                self._powers = {}
            if self._link and not self._closing.is_set():
                for name, leash in self._leashes.items():
                    self._send(leash.steer(self._powers.get(name, 0), self._until_deg.get(name), now_s))

    def _send(self, data: bytes) -> None:
        if data and self._link:
            try:
                self._link.port.write(data)
            except DeviceError as error:  # the leashes no longer mirror the brick: start afresh
                self._link, self.problem = None, error

    def _connect(self) -> NxtConnection:
        link = NxtConnection(self._settings.port, self.address)
        link.while_waiting = self._steer
        with self._lock:
            self.address, self.problem, self._powers, self._link = link.address, None, {}, link
            self._send(b"".join(leash.reset(time.monotonic()) for leash in self._leashes.values()))
        return link

    def _keep_connected(self, link: Optional[NxtConnection]) -> None:
        while True:
            try:
                link = link or self._connect()
                self._serve(link)
            except DeviceError as error:
                self.problem = error
            except Exception as error:  # this thread must not end unnoticed, with the motors left to run on
                self.problem = DeviceError("silent", f"the brick's driver failed with {error!r}; report this")
            with self._lock:
                self._link = self.distance_m = self.touched = None
            if link:
                _release(link)
            link = None
            if self._closing.wait(RECONNECT_S):
                return

    def _serve(self, link: NxtConnection) -> None:
        """Takes turns among the motors and sensors, the longest overdue first."""
        chores = self._chores(link)
        due_s = [0.0] * len(chores)
        while self._link and not self._closing.is_set():
            turn = due_s.index(min(due_s))
            wait_s = due_s[turn] - time.monotonic()
            if wait_s > 0:
                lapse_s = self._lapses_s - time.monotonic() if self._powers else HOLD_S
                time.sleep(max(min(wait_s, lapse_s), 0))
            else:
                delay_s = next(chores[turn])
                due_s[turn] = time.monotonic() + delay_s
            self._steer()

    def _chores(self, link: NxtConnection) -> List[Iterator[float]]:
        chores = [self._watch_motor(link, leash) for leash in self._leashes.values()]
        chores.append(sensors.watch_battery(link, partial(setattr, self, "battery_v")))
        if self._sonar_port:
            chores.append(
                sensors.watch_sonar(link, self._sonar_port - 1, partial(setattr, self, "distance_m"))
            )
        if self._touch_port:
            chores.append(sensors.watch_touch(link, self._touch_port - 1, partial(setattr, self, "touched")))
        return chores

    def _watch_motor(self, link: NxtConnection, leash: TravelLimiter) -> Iterator[float]:
        read_s, was_moving = 0.0, False
        while True:
            if (
                leash.power
                or was_moving
                or not leash.anchored
                or time.monotonic() > read_s + STANDING_PERIOD_S
            ):
                read_s, was_moving, was_anchored = time.monotonic(), bool(leash.power), leash.anchored
                status, (port, *_, count_deg, _, rotation_deg) = link.ask(
                    telegrams.GET_MOTOR, bytes((leash.port,))
                )
                with self._lock:
                    # A reading asked for before a reset says nothing of where the target now is.
                    if status == telegrams.SUCCESS and port == leash.port and was_anchored == leash.anchored:
                        self._send(leash.measured(rotation_deg, count_deg, time.monotonic()))
            yield MOVING_PERIOD_S - time.monotonic() % MOVING_PERIOD_S  # all three on one wake


def _release(link: NxtConnection) -> None:
    """Brakes, then coasts. It is worth trying on a link that seems dead, which may still carry one way."""
    with contextlib.suppress(Exception):
        link.port.write(telegrams.brake(telegrams.ALL_MOTORS))
        time.sleep(LAST_BRAKE_S)
        link.port.write(telegrams.coast(telegrams.ALL_MOTORS))
        link.ask(telegrams.BATTERY)  # closing would drop what the radio has not sent yet
    link.port.close()
