"""Sensor pollers. Each step of these generators makes one request, and yields the seconds to the next."""

import math
from typing import Callable, Iterator, Optional

from . import telegrams
from .connection import NxtConnection

SONAR_START_S = 0.1  # before which the bus refuses
SONAR_PAUSE_S = 0.01
SONAR_POLLS = 5
SONAR_FAILURES = 3  # in a row, after which the reading is unknown and the port is set up again
TOUCH_PERIOD_S = 0.05
BATTERY_PERIOD_S = 30.0


def poll_sonar(
    connection: NxtConnection, port: int, report: Callable[[Optional[float]], None]
) -> Iterator[float]:
    """Reports metres, infinity for no echo, or None when the sensor does not answer."""
    query = bytes((port, 2, 1, telegrams.SONAR_DEVICE, telegrams.SONAR_DISTANCE))
    while True:
        connection.request(telegrams.SET_SENSOR, bytes((port, telegrams.LOW_SPEED_9V, telegrams.RAW)))
        yield SONAR_START_S
        failures = 0
        while failures < SONAR_FAILURES:
            status, _ = connection.request(telegrams.I2C_WRITE, query)
            yield SONAR_PAUSE_S
            for _poll in range(SONAR_POLLS if status == telegrams.SUCCESS else 0):
                status, (ready,) = connection.request(telegrams.I2C_STATUS, bytes((port,)))
                yield SONAR_PAUSE_S
                if ready or status not in (telegrams.SUCCESS, telegrams.PENDING):
                    break
            status, (count, data) = connection.request(
                telegrams.I2C_READ, bytes((port,))
            )  # also clears a failure
            if status == telegrams.SUCCESS and 0 < count <= len(data):
                failures, distance_cm = 0, data[count - 1]
                report(math.inf if distance_cm == telegrams.NO_ECHO else distance_cm / 100)
            else:
                failures += 1
            yield SONAR_START_S if failures else SONAR_PAUSE_S
        report(None)


def poll_touch(
    connection: NxtConnection, port: int, report: Callable[[Optional[bool]], None]
) -> Iterator[float]:
    connection.request(telegrams.SET_SENSOR, bytes((port, telegrams.TOUCH, telegrams.BOOLEAN)))
    while True:
        yield TOUCH_PERIOD_S
        status, (echo, valid, *_, scaled, _) = connection.request(telegrams.GET_SENSOR, bytes((port,)))
        if status == telegrams.SUCCESS and echo == port:
            report(scaled == 1 if valid else None)


def poll_battery(connection: NxtConnection, report: Callable[[float], None]) -> Iterator[float]:
    """Reports volts. It also keeps the brick awake, which motor commands do not."""
    while True:
        connection.port.write(telegrams.without_reply(telegrams.KEEP_ALIVE))
        _, (millivolts,) = connection.request(telegrams.BATTERY)
        report(millivolts / 1000)
        yield BATTERY_PERIOD_S
