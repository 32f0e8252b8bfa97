"""Random event sequences against the supervisor's rules, which are restated here independently."""

import math
import random
from collections import Counter

from flying import WALL, Space, throw
from jink.runtime.flight.fence import Circle, Datum, Fence
from jink.runtime.flight.firmware.arducopter import COPTER
from jink.runtime.flight.firmware.px4 import PX4
from jink.runtime.flight.gate import Gate
from jink.runtime.flight.geometry import LEVEL, across, subtract
from jink.runtime.flight.plan.route import Route, Waypoint
from jink.runtime.flight.settings import FlightSettings
from jink.runtime.flight.supervisor import State, Supervisor
from jink.runtime.flight.vehicle import (
    Answer,
    GoTo,
    Inputs,
    Order,
    Perception,
    Say,
    SetMode,
    SetSpeed,
    Sticks,
    Stop,
    Vehicle,
)

SEQUENCES = 100_000
WITHOUT_A_HOLD = 10_000  # more, in which the autopilot's holding mode is missing or loses a failsafe
ALLOWED = {"LOITER", "POSHOLD", "BRAKE", "AUTO", "POSCTL", "HOLD", "MISSION"}
SETTINGS = [
    FlightSettings(act=act, clear_m=clear_m, switch_channel=channel)
    for act in (True,) * 9 + (False,)
    for clear_m in (1.0, 3.0, 20.0)
    for channel in (None, 7)
]
THREATS = [
    throw((0, 1, 0)),
    throw((0, -1, 0), 0.2),
    throw((0, 0, -1), 9.0),
    throw((0, 0.6, 0.8), 0.5, miss_m=(0, -0.1, -0.15), velocity_mps=(-8, 0, 3)),
    throw((0, 0, 1), None),
    throw((math.nan, 0, 0), math.nan, miss_m=(math.inf, 0, 0), velocity_mps=(0, 0, 0)),
    throw((0, 1e30, 0), -1.0),
    WALL,
]
ROOMS = [lambda way: math.inf] * 6 + [lambda way: 1.5 if way[1] > 0.3 else 9.0, lambda way: math.nan]
FENCES = [Fence()] * 3 + [Fence(stay_in=(Circle((0, -9), 10.5),), top_m=-12.0)]
ROUTES = [
    None,
    None,
    Route((Waypoint(1, (2000, 0), 10.0, 2.0),)),
    Route((Waypoint(1, (0, 0), 10.0, 2.0), Waypoint(2, (0, -900), 8.0, 5.0))),
    Route((Waypoint(1, (0, 0), 10.0, 2.0),), "RTL"),
]
ORDERS = [Order(verb, asker=(0, 255, 190)) for verb in ("start",) * 4 + ("run", "continue", "pause", "stop")]
MINE = (State.PLAN, State.DODGE, State.BRAKE)
HEALTHY = {
    "heard": True,
    "armed": True,
    "airborne": True,
    "fresh": True,
    "position_valid": True,
    "failsafe": False,
    "fence_breached": False,
    "returning": False,
    "objection": None,
    "switch": "act",
    "height_m": 10.0,
}
TROUBLES = [
    *({name: not good} for name, good in HEALTHY.items() if isinstance(good, bool)),
    *({"switch": switch} for switch in ("off", "warn", None)),
    {"objection": "unsafe"},
    {"height_m": 1.0},
]
CHANGES = [
    *(
        {"velocity_mps": velocity}
        for velocity in ((0, 0, 0),) * 4 + ((4, 0, 0), (0, 6, 0), (0, 0, 1), (40, 0, 0))
    ),
    *({"sticks": sticks} for sticks in (None, Sticks(0, 0, 0, 0), Sticks(0.5, 0, 0, 0), Sticks(0, 0, -1, 0))),
    *({"rangefinder": valid} for valid in (True, False)),
    {"height_m": 2.5},
    {"datum": None},
]


class Sequence:
    """An autopilot that obeys late, or not at all, and a pilot and a world that do anything."""

    def __init__(self, rng, seen, gated=False):
        self.rng, self.seen = rng, seen
        self.settings, info = rng.choice(SETTINGS), rng.choice((COPTER, PX4))
        self.route = rng.choice(ROUTES)
        self.supervisor = Supervisor(self.settings, self.route)
        self.gate = Gate(self.settings, self.route) if gated else None
        self.vehicle = Vehicle(
            info,
            mode=rng.choice((*info.stick_modes, info.mission)),
            position_m=(0.0, 0.0, -10.0),
            sticks=Sticks(0, 0, rng.choice((0, 0, -1)), 0),
            fence=rng.choice(FENCES),
            mission_speed_mps=4.0,
            datum=Datum(0, 0, (0.0, 0.0, -10.0), 10.0),
            **HEALTHY,
        )
        self.now_s, self.asked = 0.0, None
        self.dodges_s, self.dodge, self.lowered = [], None, False
        self.borrowed = None  # the vehicle as it was when jink last took it
        self.taken_s, self.pilots_mode, self.walled = -math.inf, None, False
        self.ordered = self.may_continue = self.closing = self.leapt = False
        self.seen_s, self.inhibit_reason, self.order = -math.inf, None, None

    def happen(self):
        rng, vehicle = self.rng, self.vehicle
        self.now_s += rng.choice((0.02, 0.02, 0.1, 0.3, 0.3, 0.7, 1.5))
        changes, draw = {"mode_s": self.now_s}, rng.random()
        if self.asked is not None and vehicle.heard and rng.random() < 0.8:
            changes.update(mode=self.asked, accepted_s=self.now_s)
            self.asked = None
        elif draw < 0.04:
            changes["mode"] = rng.choice(
                [mode for mode in vehicle.firmware.modes if mode != vehicle.firmware.guided]
            )
        elif draw < 0.12:
            changes.update(rng.choice(TROUBLES))
        elif draw < 0.3:
            changes.update(rng.choice(CHANGES))
        elif draw < 0.55:
            changes.update(HEALTHY)
        if not changes.get("heard", vehicle.heard):
            changes = {"heard": False}
        self.vehicle = vehicle._replace(**changes)
        self.order = (
            rng.choice(ORDERS) if rng.random() < (0.4 if self.route and not self.ordered else 0.03) else None
        )
        if rng.random() < 0.3:
            return None
        threat = rng.choice(THREATS) if rng.random() < (0.15 if self.route else 0.6) else None
        inhibit_reason = "askew" if rng.random() < 0.03 else None
        return Perception(
            self.now_s - (1.0 if rng.random() < 0.05 else 0.02),
            threat,
            Space(rng.choice(ROOMS)),
            LEVEL,
            inhibit_reason,
        )

    def step(self, perception):
        supervisor, vehicle, info = self.supervisor, self.vehicle, self.vehicle.firmware
        before = supervisor.state
        order, self.order = self.order, None
        inputs = Inputs(self.now_s, vehicle, perception, order, self.closing)
        sent = supervisor.step(inputs)
        if self.gate:
            self.check_gate(inputs, sent)
        commands = [command for command in sent if not isinstance(command, (Say, Answer))]
        if perception:
            self.seen_s, self.inhibit_reason = perception.time_s, perception.inhibit_reason
        self.seen[before, supervisor.state] += 1
        modes = [command.mode for command in commands if isinstance(command, SetMode)]
        self.asked = modes[-1] if modes else self.asked
        assert self.settings.act or not commands
        assert (vehicle.heard and vehicle.armed) or not commands

        if (self.lowered and vehicle.switch == "act") or (vehicle.heard and not vehicle.armed):
            self.dodges_s, self.taken_s = [], -math.inf
        self.lowered = self.lowered if vehicle.switch is None else vehicle.switch != "act"
        was_flying = before in MINE
        if was_flying and vehicle.heard and vehicle.armed:
            self.check_pilot_wins(commands, modes)
        ordered = self.check_order(
            order, [command.accepted for command in sent if isinstance(command, Answer)]
        )
        began = supervisor.state in MINE and not was_flying and before is not State.LOST
        if began:
            held = before in (State.PARKED, State.HOVER) and vehicle.mode == info.guided
            assert held or info.mode_name(vehicle.mode) in ALLOWED
            assert vehicle.height_m >= 1.5 and not vehicle.returning
            self.walled &= not ordered and (held or (before is State.PARKED and vehicle.mode == info.park))
            self.borrowed, self.entered = vehicle, False
        if (began and not ordered) or (
            supervisor.memory.budget.dodge and supervisor.memory.budget.dodge is not self.dodge
        ):
            self.check_start(perception)
        if supervisor.state in MINE and perception and perception.threat is WALL:
            self.walled = True
            assert supervisor.state is State.BRAKE
        if supervisor.state is State.RELEASE and was_flying:
            assert not (self.walled and info.mission in modes)
            if vehicle.sticks and vehicle.sticks.sinking and set(modes) & set(info.stick_modes):
                assert self.borrowed.sticks is None or not self.borrowed.sticks.sinking
        self.check_plan(modes, before)
        for command in commands:
            self.check_command(command)

    def check_gate(self, inputs, sent):
        """It passes everything, but for a target after a leap in speed or height, which no aircraft makes."""
        passed = self.gate.filter(inputs, sent, self.supervisor.plan.flying_to)
        self.leapt |= any(inputs.vehicle.velocity_mps) or inputs.vehicle.height_m != HEALTHY["height_m"]
        for command in sent:
            assert command in passed or (self.leapt and isinstance(command, GoTo))

    def check_order(self, order, answers):
        """Each is answered once. True if this one has set the plan going."""
        assert len(answers) == (order is not None)
        if not any(answers):
            return False
        assert self.route and (order.verb != "continue" or self.may_continue)
        was, self.ordered = self.ordered, order.verb not in ("pause", "stop")
        self.may_continue = order.verb != "stop"
        return self.ordered and not was

    def check_plan(self, modes, before):
        """An order lapses at the first thing that goes wrong, and without one no plan is flown."""
        vehicle, phase = self.vehicle, self.supervisor.state
        too_many = any(late - early <= 30 for early, late in zip(self.dodges_s, self.dodges_s[2:]))
        well = vehicle.heard and vehicle.armed and self.fit() and vehicle.height_m >= 1.5
        sighted = not self.inhibit_reason and self.now_s - self.seen_s <= 1.0
        self.ordered &= well and sighted and not (vehicle.objection or self.walled or too_many)
        self.ordered &= self.now_s >= self.taken_s + 10
        if phase is State.RELEASE and before is State.PLAN and vehicle.firmware.mode_number("RTL") in modes:
            assert self.ordered and self.route.last_mode == "RTL"
            self.seen["returned"] += 1
        assert self.ordered or (phase is not State.PLAN and self.supervisor.plan.progress.state != "running")
        self.ordered &= self.supervisor.plan.progress.state == "running"

    def check_pilot_wins(self, commands, modes):
        vehicle, borrowed, guided = self.vehicle, self.borrowed, self.vehicle.firmware.guided
        self.entered |= vehicle.mode == guided
        if vehicle.mode != guided and (self.entered or vehicle.mode != borrowed.mode):
            self.taken_s, self.may_continue = self.now_s, False
            assert not commands
        elif borrowed.sticks and vehicle.sticks and borrowed.sticks != vehicle.sticks:
            self.taken_s, self.may_continue = self.now_s, False
            assert guided not in modes and not any(isinstance(command, GoTo) for command in commands)
            assert self.supervisor.state not in MINE

    def check_start(self, perception):
        vehicle = self.vehicle
        assert perception.threat.alarm and self.now_s - perception.time_s < 0.5
        assert self.now_s >= self.taken_s + 10
        assert vehicle.objection is None and self.fit() and not perception.inhibit_reason
        self.dodge = dodge = self.supervisor.memory.budget.dodge
        if dodge:
            assert not any(late - early <= 30 for early, late in zip(self.dodges_s, self.dodges_s[2:]))
            self.dodges_s.append(self.now_s)
            assert perception.free_m(dodge.direction) > dodge.reach_m + 0.35

    def fit(self):
        vehicle = self.vehicle
        good = vehicle.airborne and vehicle.fresh and vehicle.position_valid
        switched = self.settings.switch_channel is None or vehicle.switch == "act"
        return good and switched and not (vehicle.failsafe or vehicle.fence_breached)

    def check_command(self, command):
        vehicle, dodge = self.vehicle, self.dodge
        if isinstance(command, GoTo) and self.supervisor.state is State.PLAN:
            leash_m = 1 + 0.4 * max(waypoint.speed_mps for waypoint in self.route.waypoints) ** 2
            assert command.velocity_mps == (0, 0, 0) and abs(command.yaw_rad) <= math.pi
            assert math.dist(command.position_m, vehicle.position_m) <= leash_m + 1e-6
            assert vehicle.fence.depth_m(command.position_m) > 0 and command.position_m[2] <= -8
        elif isinstance(command, GoTo):
            if self.supervisor.state is State.BRAKE:
                assert vehicle.fresh and math.hypot(*command.velocity_mps) < math.hypot(*vehicle.velocity_mps)
                return
            assert self.fit() and self.now_s - dodge.start_s <= 2.0
            assert math.hypot(*command.velocity_mps) <= 15
            aside_m = across(subtract(command.position_m, vehicle.position_m), dodge.track)
            assert math.hypot(*aside_m) < min(self.settings.clear_m, 2.5)
            assert vehicle.fence.depth_m(command.position_m) > 0
            sink_m = command.position_m[2] - dodge.origin_m[2]
            assert sink_m <= 1e-9 or (vehicle.rangefinder and vehicle.height_m >= 1.5)
        elif isinstance(command, Stop):
            assert command.down_m is None or command.down_m <= -10
        elif isinstance(command, SetSpeed):
            assert vehicle.mode == vehicle.firmware.mission and command.speed_mps == 4.0
        elif command.mode == vehicle.firmware.guided:
            assert self.fit() and self.now_s >= self.taken_s + 10

    def finish(self):
        """Whatever has happened, it lets go within a bounded time, even of an autopilot that ignores it."""
        self.vehicle = self.vehicle._replace(heard=True)
        end_s = self.now_s + 20
        while self.supervisor.in_control:
            self.closing |= self.supervisor.state is State.HOVER  # which lasts for as long as jink does
            assert self.now_s < end_s
            self.now_s += 1.1
            self.vehicle = self.vehicle._replace(mode_s=self.now_s)
            self.step(None)


def test_no_sequence_of_events_breaks_a_rule():
    seen = Counter()
    for seed in range(SEQUENCES + WITHOUT_A_HOLD):
        rng = random.Random(seed)
        sequence = Sequence(rng, seen, gated=seed % 7 == 0)
        if seed >= SEQUENCES:
            lack = "can_park" if sequence.vehicle.firmware is PX4 else "park_keeps_failsafes"
            sequence.vehicle = sequence.vehicle._replace(**{lack: False})
        try:
            for _ in range(60 if seed % 20 == 0 else 10):
                sequence.step(sequence.happen())
            sequence.finish()
        except AssertionError as error:
            raise AssertionError(f"seed {seed}") from error
    assert (
        seen.pop("returned") > 100
        and seen[State.PLAN, State.DODGE] > 500
        and seen[State.BRAKE, State.PLAN] > 50
    )
    for phase in State:
        assert sum(count for (before, after), count in seen.items() if before is not phase is after) > 500, (
            phase
        )
