"""What the tests of the link, the supervisor and the simulated aircraft share."""

import math
from typing import Callable, NamedTuple

from jink.runtime.flight.mavlink.protocol import mav
from jink.runtime.flight.settings import FlightSettings
from jink.runtime.perception.threat import UNSEEN, Threat
from jink.runtime.sim.aircraft.airframes import AIRFRAMES
from jink.runtime.sim.aircraft.autopilot import Autopilot
from jink.runtime.sim.aircraft.copter import ControlTarget, Copter
from jink.runtime.sim.aircraft.lockstep import Lockstep

ZERO = (0, 0, 0)
# type_mask, then position from the start, velocity and acceleration
STEPS = {
    "sideways position": (1528, (0, 2.4, 0), ZERO, ZERO),
    "sideways velocity": (1479, ZERO, (0, 3, 0), ZERO),
    "sideways feed-forward": (1031, ZERO, (0, 3, 0), (0, 5, 0)),
    "upward position": (1528, (0, 0, -2.4), ZERO, ZERO),
    "upward velocity": (1479, ZERO, (0, 0, -3), ZERO),
    "upward feed-forward": (1031, ZERO, (0, 0, -3), (0, 0, -5)),
}


def step_times_s(airframe, step):
    """How long the simulated airframe takes to 0.5 m and to 1 m."""
    mask, position_m, velocity_mps, acceleration_mps2 = step
    copter = Copter(AIRFRAMES[airframe])
    copter.steer(ControlTarget(None if mask & 7 else position_m, velocity_mps, acceleration_mps2))
    times_s = []
    for mark_m in (0.5, 1.0):
        while math.hypot(*copter.state.position_m) < mark_m and copter.state.time_s < 5:
            copter.step()
        times_s.append(copter.state.time_s)
    return times_s


class Space(NamedTuple):
    """Stands in for a `FreeSpace`, with any free distance in any direction."""

    distance_m: Callable


def throw(escape=(0, 1, 0), ttc_s=1.0, **more):
    return Threat(True, (300, 200, 20, 20), 4.0, ttc_s, escape, **more)


WALL = throw((-1, 0, 0), fixed=True)


def aircraft(airframe, cruise_mps=0.0):
    """Hovering under the sticks, or flying north on a mission."""
    info = AIRFRAMES[airframe].info
    copter = Copter(AIRFRAMES[airframe], velocity_mps=(cruise_mps, 0, 0))
    return Autopilot(copter, info.mode_name(info.mission) if cruise_mps else None)


class Flight(Lockstep):
    """A lockstep flight that remembers where the aircraft went."""

    def __init__(self, autopilot, **settings):
        super().__init__(autopilot, FlightSettings(**{"act": True, "clear_m": 3.0, **settings}))
        info = autopilot.info
        self.guided, self.loiter, self.park, self.mission = mode_names(info)
        self.track = []
        self.gate_refuses = False  # as it never should; None where a test makes the supervisor misbehave

    def __exit__(self, failure, *more):
        super().__exit__(failure, *more)
        assert failure or self.gate_refuses in (None, "safety gate" in self.said), self.said

    def speak_as(self, system, component):
        """Another sender behind the same router as the autopilot."""
        return mav.MAVLink(self.port.transport, system, component)

    def fly(self, span_s, threat=None, room=None):
        """With a frame every 20 ms. Returns the first one's reaction."""
        reactions = []
        for _ in range(round(span_s / 0.02)):
            reactions.append(self.interface.react(self.time_s, threat, Space(room) if room else UNSEEN))
            self.coast(0.02)
        return reactions[0]

    def coast(self, span_s):
        """Without frames."""
        for _ in range(round(span_s / 0.02)):
            self.advance(self.time_s + 0.02)
            self.track.append(self.autopilot.copter.state.position_m)

    def see(self, threat, room=None):
        return self.fly(0.02, threat, room)

    def pilot_selects(self, name):
        assert self.autopilot.request_mode(self.autopilot.info.mode_number(name))

    def received(self, kind, since_s=0.0):
        return [sent for time_s, sent in self.port.received if sent.get_type() == kind and time_s >= since_s]

    def moves(self, since_s=0.0):
        """Every message that could move the aircraft."""
        commands = self.received("COMMAND_LONG", since_s)
        changes = [command for command in commands if command.command not in (511, 512)]
        return changes + self.received("SET_POSITION_TARGET_LOCAL_NED", since_s)

    @property
    def said(self):
        return " ".join(text.text[len("jink: ") :] for text in self.received("STATUSTEXT"))

    @property
    def modes(self):
        return [name for _, name in self.autopilot.modes]

    @property
    def farthest_m(self):
        return max(math.hypot(*position_m) for position_m in self.track)

    @property
    def speed_mps(self):
        return math.hypot(*self.autopilot.copter.state.velocity_mps)


def mode_names(info):
    """Guided, under the sticks, parked, and on a mission."""
    return [info.mode_name(mode) for mode in (info.guided, info.stick_modes[0], info.park, info.mission)]
