"""The state machine that alone may move the aircraft: state, threat and time in, commands out.

It is also the multiplexer. Each step asks the pilot first, then the threat, and the plan last.
"""

import math
from enum import IntEnum, auto
from typing import Dict, List, Optional, Tuple

from ..perception.threat import Threat
from . import geometry as g
from .brake import Brake
from .dodge import HOVER_MPS, MAX_PUSH_S, MIN_PUSH_S, passed_s
from .handover import HandBack, Stream
from .leeway import Leeway
from .loan import Loan
from .permission import Permission
from .plan.handler import PlanHandler
from .plan.route import Route
from .settings import FlightSettings
from .vehicle import Action, Answer, Command, Order, Reaction, Say, Sighting, Stop, Vehicle
from .voice import Voice

STALE_THREAT_S = 0.5
ENTER_S = 1.3  # how long the guided mode is asked for; PX4's manual allows it a second of setpoints
FAILSAFE_S = 1.0  # left to the autopilot to act in, since a mode change would suspend its failsafe
LONG_SILENCE_S = 10.0  # after which a mission is not resumed
_LATE_ENTRY_S, _LATE_RELEASE_S = 1.5, 0.5  # how long a request of ours is watched for


class Phase(IntEnum):
    IDLE = auto()
    PLAN = auto()
    DODGE = auto()
    BRAKE = auto()
    RELEASE = auto()  # asking for the mode that ends our control
    PARKED = auto()  # the autopilot holds for us, until the pilot moves a stick or the mode switch
    WATCH = auto()  # we have let go, but a request of ours may still arrive and must then be undone
    LOST = auto()  # the link went silent while we had the aircraft


_FLYING = (Phase.PLAN, Phase.DODGE, Phase.BRAKE)
_ACTIONS: Dict[Phase, Action] = {
    Phase.PLAN: "plan",
    Phase.DODGE: "dodge",
    Phase.BRAKE: "brake",
    Phase.RELEASE: "hand back",
    Phase.PARKED: "hold",
}


class Supervisor:
    """It reads no clock and does no I/O. `step` is called for each frame, mode report, order and tick."""

    def __init__(self, settings: FlightSettings, route: Optional[Route] = None) -> None:
        self.permission, self.leeway = Permission(settings), Leeway(settings)
        self.plan = PlanHandler(route)
        self.phase = Phase.IDLE
        self.reaction = Reaction()  # to the last frame
        self._settings, self._voice = settings, Voice()
        self._now_s = self._since_s = self._until_s = 0.0
        self._untroubled_s = -math.inf
        self._vehicle = Vehicle()
        self._loan = Loan(0.0, self._vehicle, None)
        self._stream, self._braking = Stream(), Brake(0.0, self._vehicle)
        self._leaving = HandBack(0.0, 0, (), Stop(None))
        self._alarm_broke = self._closing = False
        self._flown = False  # in this step
        self._out: List[Command] = []

    @property
    def in_control(self) -> bool:
        return self.phase not in (Phase.IDLE, Phase.PARKED)

    def close(self) -> None:
        """From now on, only brake and hand back."""
        self._closing = True

    def inherit(self, now_s: float, vehicle: Vehicle, abandoned: bool) -> None:
        """An earlier run died in a dodge on this flight, and may have `abandoned` it in the guided mode."""
        self.permission.restarted = True
        if abandoned:
            self._now_s, self._vehicle, self._loan = now_s, vehicle, Loan(now_s, vehicle, None)
            self._brake()

    def step(
        self,
        now_s: float,
        vehicle: Vehicle,
        sighting: Optional[Sighting] = None,
        order: Optional[Order] = None,
    ) -> List[Command]:
        self._now_s, self._vehicle, self._out, self._flown = now_s, vehicle, [], False
        threat = sighting.threat if sighting and sighting.threat and sighting.threat.alarm else None
        self._alarm_broke |= sighting is not None and threat is None
        self.permission.update(now_s, vehicle, threat is not None)
        if sighting:
            self.permission.doubt = sighting.doubt
            self.plan.saw(sighting)
        if not self.in_control:
            self.leeway.follow(vehicle)
        if self.phase is not Phase.IDLE:
            self._follow_vehicle()
        would = None
        if sighting and threat and not self._absorb(sighting, threat):
            would = self._begin(sighting, threat)
        if self.plan.state != "stopped":
            self._check_plan()
        if order:
            self._obey(order)
        if self.phase is Phase.PLAN:
            self._follow_plan(sighting)
        if self.phase in _FLYING and not self._flown:
            self._fly(sighting)
        if self.phase is Phase.RELEASE:
            self._release()
        self._report(sighting, would)
        return self._out

    def _go(self, phase: Phase, for_s: float = math.inf) -> None:
        self.phase, self._since_s, self._until_s = phase, self._now_s, self._now_s + for_s
        self._stream.hurry()
        if phase in (Phase.IDLE, Phase.PARKED, Phase.PLAN):
            self.leeway.end(self._vehicle.position_m)

    def _follow_vehicle(self) -> None:
        """What the pilot and the autopilot have done, which outranks any threat."""
        vehicle, loan, phase = self._vehicle, self._loan, self.phase
        if not vehicle.heard:
            if phase in _FLYING:
                self._go(Phase.LOST, LONG_SILENCE_S)
        elif not vehicle.armed:
            self._go(Phase.IDLE)
        elif phase is Phase.WATCH:
            if vehicle.mode in self._leaving.ours:
                self._hand_back(self._leaving.wanted, self._leaving.ours, Stop(None))
            elif self._now_s > self._until_s:
                self._go(Phase.IDLE)
            else:
                self._leaving.wanted = vehicle.mode
        elif phase is Phase.PARKED:
            if vehicle.mode != vehicle.dialect.park or self.permission.fault(vehicle) or self._closing:
                self._go(Phase.IDLE)
            elif loan.stick_moved(vehicle) and loan.mode_for_pilot(vehicle) != vehicle.mode:
                self._yield_to_sticks(vehicle.mode)
        elif phase is Phase.RELEASE:
            return
        elif loan.recalled(vehicle):
            doing = "plan" if phase is Phase.PLAN else "dodge"
            self._defer_to_pilot()
            self._let_go(f"{doing} ended by {vehicle.dialect.mode_name(vehicle.mode)}")
        elif loan.stick_moved(vehicle):
            self._yield_to_sticks(vehicle.dialect.guided)
        elif phase is Phase.LOST:
            if self._now_s > self._until_s:
                loan.earlier = None
            self._brake()

    def _absorb(self, sighting: Sighting, threat: Threat) -> bool:
        """Lets an alarm bear on the manoeuvre under way. False if it calls for a new one."""
        dialect = self._vehicle.dialect
        if not self.in_control:
            return self.phase is Phase.PARKED and threat.fixed
        if threat.fixed:
            self._loan.blocked = True
            if self.phase in (Phase.PLAN, Phase.DODGE):
                self._brake()
            elif (
                self.phase is Phase.RELEASE and self._leaving.wanted == dialect.mission and self._loan.entered
            ):
                self._hand_back(dialect.park, (dialect.guided, dialect.mission), self._leaving.stop)
            return True
        if self.phase is Phase.DODGE:
            wanted_s = max(self._until_s, passed_s(sighting.time_s, threat))
            self._until_s = min(wanted_s, self._since_s + MAX_PUSH_S)
        another = self._alarm_broke or not self.leeway.dodge
        return self.phase is not Phase.PLAN and not (
            self.phase is Phase.BRAKE and another and not self._loan.blocked
        )

    def _begin(self, sighting: Sighting, threat: Threat) -> Optional[Reaction]:
        """Starts a dodge or a brake, or else returns what would have been done."""
        vehicle, now_s, flying = self._vehicle, self._now_s, self.phase in _FLYING
        dodge = None if threat.fixed or sighting.doubt else self.leeway.plan(now_s, vehicle, sighting, threat)
        # With no way out, an aircraft under way can at least stop.
        cornered = not (dodge or sighting.doubt or self.phase is Phase.BRAKE)
        brake = threat.fixed or (cornered and g.length(vehicle.velocity_mps) > HOVER_MPS)
        refusal = self.permission.refusal(now_s, vehicle, brake=brake, flying=flying)
        gone_by = not threat.fixed and now_s > passed_s(sighting.time_s, threat)
        if gone_by or not abs(now_s - sighting.time_s) <= STALE_THREAT_S:
            refusal = refusal or "the frame is too old"
        if refusal or self._closing or not (dodge or brake):
            direction = g.to_body(sighting.rotation, dodge.direction) if dodge else None
            refusal = refusal or ("shutting down" if self._closing else "no room to dodge")
            return Reaction("dodge" if dodge else "brake" if brake else "none", False, direction, refusal)

        if not flying:
            parked = self._loan if self.phase is Phase.PARKED else None
            self._borrow(parked.earlier if parked else vehicle.mode)
            self._loan.blocked = parked is not None and parked.blocked
        self._loan.blocked |= brake
        if dodge:
            self.leeway.begin(dodge)
            self.permission.count_dodge(now_s)
            self._alarm_broke = False
            self._go(Phase.DODGE, min(max(passed_s(sighting.time_s, threat) - now_s, MIN_PUSH_S), MAX_PUSH_S))
        else:
            self._brake()
        self._fly(None)  # the text waits behind the command
        self._flown = True
        self._out.append(Say("dodging" if dodge else "braking"))
        return None

    def _obey(self, order: Order) -> None:
        vehicle = self._vehicle
        hindrance = "busy with a dodge or a brake" if self.in_control else self._plan_hindrance()
        refusal = self.plan.obey(self._now_s, vehicle, order, hindrance)
        if self.plan.leg and not self.in_control:
            # A mission that the plan interrupts is not taken up again, from wherever the plan ends.
            self._borrow(vehicle.mode if vehicle.mode in vehicle.dialect.stick_modes else None)
            self._go(Phase.PLAN)
        if order.asker:
            self._out.append(Answer(order.asker, refusal is None))
        if refusal and (order.asker or order.verb == "run"):
            self._out.append(Say(f"cannot {order.verb} the plan: {refusal}"))

    def _plan_hindrance(self) -> Optional[str]:
        refusal = self.permission.refusal(self._now_s, self._vehicle, brake=False, flying=self.in_control)
        return "shutting down" if self._closing else refusal

    def _check_plan(self) -> None:
        """Whatever would forbid a dodge pauses the plan, and only an order continues it."""
        plan, vehicle = self.plan, self._vehicle
        if vehicle.heard and not vehicle.armed:
            plan.stop("disarmed")
        if plan.leg:
            why = (
                "obstacle ahead"
                if self._loan.blocked
                else self._plan_hindrance() or plan.blindness(self._now_s)
            )
            if why or self.phase not in _FLYING:
                plan.pause(why or "no longer in control")

    def _follow_plan(self, sighting: Optional[Sighting]) -> None:
        plan, vehicle, dialect = self.plan, self._vehicle, self._vehicle.dialect
        if self._loan.entered:
            plan.fly(self._now_s, vehicle, sighting)
        if plan.leg:
            self.leeway.keep_track(plan.leg.aside_m(vehicle))
        elif plan.finished and plan.route.last_mode:
            self._hand_back(dialect.mode_number(plan.route.last_mode), (dialect.guided,), Stop(None))
        else:
            self._brake()

    def _borrow(self, earlier: Optional[int]) -> None:
        self._loan, self._stream = Loan(self._now_s, self._vehicle, earlier), Stream()

    def _brake(self) -> None:
        self._braking = Brake(self._now_s, self._vehicle)
        self._go(Phase.BRAKE)

    def _fly(self, sighting: Optional[Sighting]) -> None:
        vehicle, loan, now_s, dodge = self._vehicle, self._loan, self._now_s, self.leeway.dodge
        dialect, granted = vehicle.dialect, loan.granted(vehicle)
        ending = self.permission.fault(vehicle) or self._closing
        if not granted and (ending or now_s > loan.start_s + ENTER_S):
            self._let_go(f"could not enter {dialect.mode_name(dialect.guided)}")
            return
        pushing = dodge if self.phase is Phase.DODGE else None
        if pushing and (
            ending
            or self.permission.doubt
            or now_s >= self._until_s
            or pushing.must_end(now_s, vehicle, sighting)
        ):
            pushing = None
            self._brake()
        troubled = vehicle.failsafe or vehicle.fence_breached
        if not troubled:
            self._untroubled_s = now_s
        waiting = troubled and now_s < self._untroubled_s + FAILSAFE_S
        if (
            self.phase is Phase.BRAKE
            and granted
            and not waiting
            and self._braking.over(now_s, vehicle, self._closing)
        ):
            if not self.plan.leg:
                mode = loan.mode_after(vehicle, troubled or not vehicle.position_valid)
                self._hand_back(mode, (dialect.guided,), self._braking.stop)
                return
            self.plan.resume(now_s, vehicle)
            self._go(Phase.PLAN)

        setpoint: Command
        if pushing:
            setpoint = pushing.push(now_s, vehicle)
        elif self.phase is Phase.PLAN and self.plan.leg:
            setpoint = self.plan.leg.target
        else:
            setpoint = self._braking.setpoint(vehicle, dodge, loan.blocked, troubled)
        self._out += self._stream.send(now_s, vehicle, granted, setpoint)

    def _defer_to_pilot(self) -> None:
        self.permission.defer_to_pilot(self._now_s)
        self.plan.stop("the pilot took over")

    def _let_go(self, why: str) -> None:
        dialect = self._vehicle.dialect
        self._out.append(Say(why))
        self.plan.pause(why)
        self._watch(dialect.guided, _LATE_ENTRY_S)
        if self._loan.entered and not dialect.needs_stream:
            self._go(Phase.IDLE)

    def _watch(self, asked: int, for_s: float) -> None:
        self._leaving = HandBack(self._now_s, self._vehicle.mode, (asked,), Stop(None))
        self._go(Phase.WATCH, for_s)

    def _yield_to_sticks(self, leaving: int) -> None:
        self._defer_to_pilot()
        self._out.append(Say("stick moved: handing back"))
        self._hand_back(self._loan.mode_for_pilot(self._vehicle), (leaving,), Stop(None))

    def _hand_back(self, mode: int, leaving: Tuple[int, ...], stop: Stop) -> None:
        self._leaving = HandBack(self._now_s, mode, leaving, stop)
        self._go(Phase.RELEASE)

    def _release(self) -> None:
        outcome = self._leaving.step(self._now_s, self._vehicle, self._loan, self._out)
        if outcome == "overruled":
            self._defer_to_pilot()
            self._watch(self._leaving.wanted, _LATE_RELEASE_S)
        elif outcome != "asking":
            self._go(Phase.PARKED if outcome == "parked" else Phase.IDLE)

    def _report(self, sighting: Optional[Sighting], would: Optional[Reaction]) -> None:
        vehicle, refusal = self._vehicle, None
        self._out += self.plan.news
        self.plan.news.clear()
        if not self.in_control:
            refusal = self.permission.refusal(self._now_s, vehicle, brake=False, flying=False)
            urgent = self._settings.act and (vehicle.armed or vehicle.objection is not None)
            self._out += self._voice.standing(self._now_s, refusal, urgent)
        if would and self.permission.switch(vehicle) != "off":
            self._out += self._voice.threat(self._now_s, would)
        if sighting:
            pushing = self.leeway.dodge if self.phase is Phase.DODGE else None
            direction = g.to_body(sighting.rotation, pushing.direction) if pushing else None
            action = _ACTIONS.get(self.phase, "none")
            self.reaction = would or Reaction(action, action != "none", direction, refusal)
