"""Runs jink's flight interface and a simulated aircraft on one simulated clock, over loopback MAVLink."""

import socket
import tempfile
from contextlib import ExitStack
from typing import Optional

import msgspec

from ...flight.interface import FlightInterface
from ...flight.mavlink.protocol import read_key
from ...flight.settings import FlightSettings
from .autopilot import Autopilot
from .autopilot_port import AutopilotPort

TICK_S = 0.01


def free_port() -> int:
    with socket.socket(type=socket.SOCK_DGRAM) as probe:
        probe.bind(("127.0.0.1", 0))
        return int(probe.getsockname()[1])


class Lockstep:
    """A context manager. `advance` steps the simulation; use `interface` as the loop would."""

    def __init__(self, autopilot: Autopilot, settings: FlightSettings) -> None:
        self.autopilot, self.time_s = autopilot, autopilot.time_s
        self._settings = settings
        self._exits = ExitStack()
        self._running: Optional[ExitStack] = None

    def __enter__(self) -> "Lockstep":
        where, key_file = f"127.0.0.1:{free_port()}", self._settings.signing_key_file
        with ExitStack() as exits:
            folder = exits.enter_context(tempfile.TemporaryDirectory())
            self._settings = msgspec.structs.replace(
                self._settings, autopilot=f"udpin:{where}", state_folder=folder
            )
            self.port = AutopilotPort(
                self.autopilot, f"udpout:{where}", key=read_key(key_file) if key_file else None
            )
            exits.callback(self.port.close)
            self.start_jink()
            exits.callback(self.stop_jink)
            self._exits = exits.pop_all()
        return self

    def __exit__(self, *_: object) -> None:
        self._exits.close()

    def start_jink(self) -> None:
        self._running = ExitStack()
        self.interface = self._running.enter_context(
            FlightInterface(self._settings, lambda: self.time_s, self._tick)
        )

    def stop_jink(self) -> None:
        if self._running:
            self._running.close()
        self._running = None

    def kill_jink(self) -> None:
        """Stops jink as a crash would, with no brake and no release of control."""
        if self.interface.link:
            self.interface.link.transport.close()
        self._running = None

    def advance(self, time_s: float) -> None:
        while self.time_s < time_s - 1e-9:
            self._tick(min(TICK_S, time_s - self.time_s))
            if self._running:
                self.interface.pump()

    def _tick(self, step_s: float = TICK_S) -> None:
        self.time_s += step_s
        self.port.advance(self.time_s)
