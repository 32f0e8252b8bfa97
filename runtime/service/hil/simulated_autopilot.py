"""Runs the simulated autopilot that takes the setpoints, in its own process so as not to slow the loop."""

import multiprocessing
import signal
import time
from contextlib import closing, suppress
from multiprocessing.connection import Connection
from typing import NamedTuple, Optional

from ...flight import geometry as g
from ...flight.mavlink.protocol import mav
from ...perception.threat import Vector
from ...sim.aircraft.airframes import AIRFRAMES
from ...sim.aircraft.autopilot import Autopilot
from ...sim.aircraft.autopilot_port import AutopilotPort
from ...sim.aircraft.copter import STEP_S, Copter
from ...sim.aircraft.lockstep import free_port


class ReceivedSetpoint(NamedTuple):
    arrived_s: float  # on the monotonic clock, which all processes share
    direction: Optional[Vector]  # in the body frame; None for a brake


class SimulatedAutopilot:
    """Starts and stops that process, as a context manager."""

    def __enter__(self) -> "SimulatedAutopilot":
        context = multiprocessing.get_context("spawn")
        self._pipe, theirs = context.Pipe()
        self._process = context.Process(target=_serve, args=(theirs,), daemon=True)
        self._process.start()
        theirs.close()
        return self

    def __exit__(self, *_: object) -> None:
        self._pipe.close()
        self._process.join()

    def take_off(self, airframe: str) -> str:
        """Puts a fresh aircraft in a hover, heading north, and gives the address to listen at."""
        where = f"127.0.0.1:{free_port()}"
        self._pipe.send((airframe, where))
        while self._pipe.recv() != where:  # past any setpoint that came after the last trial
            pass
        return f"udpin:{where}"

    def setpoint(self, timeout_s: float) -> Optional[ReceivedSetpoint]:
        return self._pipe.recv() if self._pipe.poll(timeout_s) else None


def _serve(pipe: Connection) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # it ends when the pipe does
    with suppress(EOFError, OSError):
        while True:
            airframe, where = pipe.recv()
            with closing(AutopilotPort(Autopilot(Copter(AIRFRAMES[airframe])), f"udpout:{where}")) as port:
                pipe.send(where)
                _hover(port, pipe)


def _hover(port: AutopilotPort, pipe: Connection) -> None:
    """Hovers until the first setpoint, which ends the flight: the real cameras cannot follow a dodge."""
    autopilot, began_s = port.autopilot, time.monotonic()
    while not pipe.poll():
        port.transport.wait(STEP_S)
        now_s = time.monotonic()
        here_m = g.subtract(autopilot.copter.state.position_m, port.origin_m)
        port.advance(now_s - began_s)
        while port.received:
            _, message = port.received.popleft()
            if autopilot.armed and message.get_type() == "SET_POSITION_TARGET_LOCAL_NED":
                braking = message.type_mask & mav.POSITION_TARGET_TYPEMASK_X_IGNORE
                offset_m = g.subtract((message.x, message.y, message.z), here_m)
                pipe.send(ReceivedSetpoint(now_s, None if braking else g.unit(offset_m)))
                autopilot.armed = False
