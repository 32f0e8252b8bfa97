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

COMMAND_TIMEOUT_S = 0.25  # a command that is not repeated within this time expires
RECONNECT_S = 0.5
MOVING_PERIOD_S, STANDING_PERIOD_S = 0.25, 0.9  # between readings of a motor's position
LAST_BRAKE_S = 0.15


class Brick:
    """Drives one brick's motors and polls its sensors. Leaving the `with` block brakes, then coasts.

    Sensor ports count from 1, as printed on the brick. Entering raises a `DeviceError` if the brick cannot be
    reached, unless `wait`; after that, a failure shows only in `connected` and `problem`.
    """

    def __init__(
        self,
        settings: NxtSettings,
        sonar_port: Optional[int] = None,
        touch_port: Optional[int] = None,
        wait: bool = False,
    ) -> None:
        self.address = settings.address  # a port named alone is bound to the first brick that answers on it
        self.problem: Optional[DeviceError] = None
        self.battery_v: Optional[float] = None
        self.distance_m: Optional[float] = None  # infinity for no echo
        self.touched: Optional[bool] = None
        self._settings, self._wait = settings, wait
        self._sonar_port, self._touch_port = sonar_port, touch_port
        self._limiters = {
            name: TravelLimiter(port, settings.travel_deg) for port, name in enumerate(telegrams.MOTORS)
        }
        self._powers: Mapping[str, int] = {}
        self._until_deg: Mapping[str, int] = {}
        self._expires_s = 0.0
        self._connection: Optional[NxtConnection] = None
        self._lock = threading.RLock()  # never held while waiting
        self._closing = threading.Event()
        self._thread: Optional[threading.Thread] = None

    def __enter__(self) -> "Brick":
        can_wait = self._wait and (self._settings.port or self.address)
        connection = None if can_wait else self._connect()
        self._thread = threading.Thread(
            target=self._keep_connected, args=(connection,), name="nxt", daemon=True
        )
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
        return self._connection is not None

    @property
    def position_deg(self) -> Dict[str, int]:
        """Each motor's rotation as last read."""
        return {name: limiter.position_deg for name, limiter in self._limiters.items()}

    def drive(self, powers: Mapping[str, int], until_deg: Optional[Mapping[str, int]] = None) -> None:
        """Runs the named motors at -100 to 100, and stops the others, at once.

        Repeat it within `COMMAND_TIMEOUT_S`. A motor in `until_deg` stops by itself at that position. Without
        a connection this does nothing.
        """
        if any(name not in self._limiters or abs(power) > 100 for name, power in powers.items()):
            raise ValueError(f"motors are A, B and C, with powers from -100 to 100, not {powers}")
        with self._lock:
            self._expires_s = time.monotonic() + COMMAND_TIMEOUT_S
            if (powers, until_deg or {}) != (self._powers, self._until_deg):
                self._powers, self._until_deg = dict(powers), dict(until_deg or {})
                self._update_motors()

    def stop(self) -> None:
        self.drive({})

    def beep(self) -> None:
        with self._lock:
            self._send(telegrams.without_reply(telegrams.PLAY_TONE, telegrams.BEEP))

    def _update_motors(self) -> None:
        with self._lock:
            now_s = time.monotonic()
            if now_s > self._expires_s:
                self._powers = {}
            if self._connection and not self._closing.is_set():
                for name, limiter in self._limiters.items():
                    self._send(limiter.command(self._powers.get(name, 0), self._until_deg.get(name), now_s))

    def _send(self, data: bytes) -> None:
        if data and self._connection:
            try:
                self._connection.port.write(data)
            except DeviceError as error:  # the limiters no longer mirror the brick: start afresh
                self._connection, self.problem = None, error

    def _connect(self) -> NxtConnection:
        connection = NxtConnection(self._settings.port, self.address)
        connection.while_waiting = self._update_motors
        with self._lock:
            self.address, self.problem, self._powers, self._connection = (
                connection.address,
                None,
                {},
                connection,
            )
            self._send(b"".join(limiter.reset(time.monotonic()) for limiter in self._limiters.values()))
        return connection

    def _keep_connected(self, connection: Optional[NxtConnection]) -> None:
        while True:
            try:
                connection = connection or self._connect()
                self._poll(connection)
            except DeviceError as error:
                self.problem = error
            except Exception as error:  # this thread must not end unnoticed, with the motors left to run on
                self.problem = DeviceError("silent", f"the brick's driver failed with {error!r}; report this")
            with self._lock:
                self._connection = self.distance_m = self.touched = None
            if connection:
                _release(connection)
            connection = None
            if self._closing.wait(RECONNECT_S):
                return

    def _poll(self, connection: NxtConnection) -> None:
        """Polls the motors and sensors, the longest overdue first, until the connection ends."""
        pollers = self._pollers(connection)
        due_s = [0.0] * len(pollers)
        while self._connection and not self._closing.is_set():
            index = due_s.index(min(due_s))
            wait_s = due_s[index] - time.monotonic()
            if wait_s > 0:
                expiry_s = self._expires_s - time.monotonic() if self._powers else COMMAND_TIMEOUT_S
                time.sleep(max(min(wait_s, expiry_s), 0))
            else:
                delay_s = next(pollers[index])
                due_s[index] = time.monotonic() + delay_s
            self._update_motors()

    def _pollers(self, connection: NxtConnection) -> List[Iterator[float]]:
        pollers = [self._poll_motor(connection, limiter) for limiter in self._limiters.values()]
        pollers.append(sensors.poll_battery(connection, partial(setattr, self, "battery_v")))
        if self._sonar_port:
            pollers.append(
                sensors.poll_sonar(connection, self._sonar_port - 1, partial(setattr, self, "distance_m"))
            )
        if self._touch_port:
            pollers.append(
                sensors.poll_touch(connection, self._touch_port - 1, partial(setattr, self, "touched"))
            )
        return pollers

    def _poll_motor(self, connection: NxtConnection, limiter: TravelLimiter) -> Iterator[float]:
        read_s, was_moving = 0.0, False
        while True:
            if (
                limiter.power
                or was_moving
                or not limiter.target_known
                or time.monotonic() > read_s + STANDING_PERIOD_S
            ):
                read_s, was_moving, was_known = time.monotonic(), bool(limiter.power), limiter.target_known
                status, (port, *_, count_deg, _, rotation_deg) = connection.request(
                    telegrams.GET_MOTOR, bytes((limiter.port,))
                )
                with self._lock:
                    # A reading asked for before a reset says nothing of where the target now is.
                    if (
                        status == telegrams.SUCCESS
                        and port == limiter.port
                        and was_known == limiter.target_known
                    ):
                        self._send(limiter.update_position(rotation_deg, count_deg, time.monotonic()))
            yield MOVING_PERIOD_S - time.monotonic() % MOVING_PERIOD_S  # all three on one wake


def _release(connection: NxtConnection) -> None:
    """Brakes, then coasts. It is worth trying on a link that seems dead, which may still carry one way."""
    with contextlib.suppress(Exception):
        connection.port.write(telegrams.brake(telegrams.ALL_MOTORS))
        time.sleep(LAST_BRAKE_S)
        connection.port.write(telegrams.coast(telegrams.ALL_MOTORS))
        connection.request(telegrams.BATTERY)  # closing would drop what the radio has not sent yet
    connection.port.close()
