"""The state machine that alone may move the aircraft: state, threat and time in, commands out."""

import math
from enum import Enum, auto
from typing import List, Optional

from ..perception.threat import Threat, Vector
from . import dodge as dodging
from . import geometry as g
from .loan import Loan
from .permission import Permission
from .settings import FlightSettings
from .vehicle import Command, Reaction, Say, SetMode, SetSpeed, Sighting, Stop, Vehicle

STALE_THREAT_S = 0.3
MAX_ASIDE_MPS = 4.0
STOPPED_MPS = 0.3
SETPOINT_PERIOD_S = 0.05
ENTER_S = 0.8  # how long the guided mode is asked for
MIN_BRAKE_S, MAX_BRAKE_S = 0.3, 3.0  # the longer, plus the time to lose the speed at 2 m/s2
FAILSAFE_S = 1.0  # left to the autopilot to act in: a mode change would suspend its failsafe
RELEASE_S = 1.0  # for each of the two modes tried
WATCH_S = 1.5
LONG_SILENCE_S = 10.0
_ASK_PERIOD_S = 0.2
_WARN_PERIOD_S = 2.0
_SETTLED_S = 0.5  # a reason to stand down is told once it has lasted this long


class Phase(Enum):
    IDLE = auto()
    DODGE = auto()
    BRAKE = auto()
    RELEASE = auto()  # asking for the mode that ends our control
    PARKED = auto()  # the autopilot holds for us, until the pilot moves a stick or the mode switch
    WATCH = auto()  # we gave up, but a request of ours may still take effect
    LOST = auto()  # the link went silent while we had the aircraft


_FLYING = (Phase.DODGE, Phase.BRAKE)
_ACTIONS = {Phase.DODGE: "dodge", Phase.BRAKE: "brake", Phase.RELEASE: "hand back", Phase.PARKED: "hold"}


class Supervisor:
    """It reads no clock and does no I/O. `step` is called for each frame, mode report and tick."""

    def __init__(self, settings: FlightSettings) -> None:
        self.permission = Permission(settings)
        self.phase = Phase.IDLE
        self.reaction = Reaction()
        self.dodge: Optional[dodging.Dodge] = None
        self._act = settings.act
        self._clear_m = settings.clear_m or math.inf
        self._min_height_m = settings.min_height_m
        self._now_s = self._since_s = self._until_s = 0.0
        self._sent_s = self._asked_s = self._warned_s = self._faulty_s = -math.inf
        self._vehicle = Vehicle()
        self._loan = Loan(0.0, self._vehicle, None)
        self._stop = Stop(None)
        self._wanted = self._leaving = 0  # the modes that a release goes to and from
        self._used_m: Vector = g.ZERO
        self._left_at_m: Vector = g.ZERO
        self._alarm_broke = self._closing = False
        self._told: Optional[str] = ""
        self._refusal: Optional[str] = ""
        self._refusal_s = 0.0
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
            self._now_s, self._vehicle = now_s, vehicle
            self._loan = Loan(now_s, vehicle, None)
            self._brake()

    def step(self, now_s: float, vehicle: Vehicle, sighting: Optional[Sighting] = None) -> List[Command]:
        self._now_s, self._vehicle, self._out = now_s, vehicle, []
        threat = sighting.threat if sighting and sighting.threat and sighting.threat.alarm else None
        self._alarm_broke |= sighting is not None and threat is None
        self.permission.update(now_s, vehicle, threat is not None)
        self._follow_vehicle()
        would = self._meet(sighting, threat) if sighting and threat else None
        if self.phase in _FLYING:
            self._fly(sighting)
        if self.phase is Phase.RELEASE:
            self._release()
        self._report(sighting, would)
        return self._out

    def _go(self, phase: Phase, for_s: float = math.inf) -> None:
        self.phase, self._since_s, self._until_s = phase, self._now_s, self._now_s + for_s
        self._sent_s = -math.inf
        if phase not in _FLYING:
            self._settle_dodge()

    def _settle_dodge(self) -> None:
        """Count the room that a dodge has used, so that a run of them stays inside it too."""
        if self.dodge:
            self._used_m = g.add(self._used_m, self.dodge.aside_m(self._vehicle.position_m))
            self._left_at_m, self.dodge = self._vehicle.position_m, None

    def _follow_vehicle(self) -> None:
        """What the pilot and the autopilot have done, which outranks any threat."""
        vehicle, loan, phase = self._vehicle, self._loan, self.phase
        guided = vehicle.mode == vehicle.dialect.guided
        if not self.in_control and g.length(g.subtract(vehicle.position_m, self._left_at_m)) > 1.5:
            self._used_m = g.ZERO  # somebody has flown it elsewhere
        if phase is Phase.IDLE:
            return
        if not vehicle.heard:
            if phase in _FLYING or phase is Phase.RELEASE:
                self._go(Phase.LOST, LONG_SILENCE_S)
        elif not vehicle.armed:
            self._go(Phase.IDLE)
        elif phase is Phase.WATCH:
            if guided:
                self._hand_back(self._wanted)
            elif self._now_s > self._until_s:
                self._go(Phase.IDLE)
            else:
                self._wanted = vehicle.mode
        elif phase is Phase.PARKED:
            if vehicle.mode != vehicle.dialect.park or self.permission.fault(vehicle) or self._closing:
                self._go(Phase.IDLE)
            elif loan.stick_moved(vehicle) and loan.mode_for_pilot(vehicle) != vehicle.mode:
                self._yield_to_sticks()
        elif phase is not Phase.RELEASE and loan.recalled(vehicle):
            self.permission.defer_to_pilot(self._now_s)
            self._out.append(Say(f"dodge ended by {vehicle.dialect.mode_name(vehicle.mode)}"))
            self._give_up()
        elif phase is not Phase.RELEASE and loan.stick_moved(vehicle):
            self._yield_to_sticks()
        elif phase is Phase.LOST:
            if self._now_s > self._until_s:
                loan.earlier = None
            self._brake()

    def _meet(self, sighting: Sighting, threat: Threat) -> Optional[Reaction]:
        """Answer an alarm. Returns what would have been done, where nothing may be."""
        vehicle, now_s, flying = self._vehicle, self._now_s, self.phase in _FLYING
        current = abs(now_s - sighting.time_s) <= STALE_THREAT_S
        if self.in_control and threat.fixed:
            self._loan.blocked = True
            if self.phase is Phase.DODGE:
                self._brake()
            elif self.phase is Phase.RELEASE and self._wanted == vehicle.dialect.mission:
                self._hand_back(vehicle.dialect.park)
            return None
        if self.phase is Phase.DODGE:
            latest_s = self._since_s + dodging.MAX_PUSH_S
            self._until_s = min(max(self._until_s, dodging.passed_s(sighting.time_s, threat)), latest_s)
            return None
        if self.phase is Phase.PARKED and threat.fixed:
            return None
        if self.in_control and not (flying and self._alarm_broke and not self._loan.blocked):
            return None

        dodge = None
        if not threat.fixed:
            used_m = (
                g.add(self._used_m, self.dodge.aside_m(vehicle.position_m)) if self.dodge else self._used_m
            )
            limits = dodging.Limits(min(self._clear_m, 1e3), self._min_height_m, used_m)
            dodge = dodging.plan(now_s, vehicle, sighting, threat, limits)
        # With no way out, an aircraft under way can at least stop.
        brake = threat.fixed or (dodge is None and g.length(vehicle.velocity_mps) > dodging.HOVER_MPS)
        refusal = self.permission.refusal(now_s, vehicle, brake=brake, flying=flying)
        if not current or self._closing:
            refusal = refusal or ("closing" if self._closing else "the frame is too old")
        if refusal or not (dodge or brake):
            direction = g.to_body(sighting.rotation, dodge.direction) if dodge else None
            action = "dodge" if dodge else "brake" if brake else "none"
            return Reaction(action, False, direction, refusal or "no room to dodge")  # type: ignore[arg-type]

        if not flying:
            parked = self._loan if self.phase is Phase.PARKED else None
            self._loan = Loan(now_s, vehicle, parked.earlier if parked else vehicle.mode)
            self._loan.blocked = parked is not None and parked.blocked
            self._asked_s = -math.inf
        if dodge:
            self._settle_dodge()
            self.dodge, self._alarm_broke = dodge, False
            self.permission.count_dodge(now_s)
            push_s = dodging.passed_s(sighting.time_s, threat) - now_s
            self._go(Phase.DODGE, min(max(push_s, dodging.MIN_PUSH_S), dodging.MAX_PUSH_S))
        elif not flying:
            self._loan.blocked = True
            self._brake()
        return None

    def _brake(self) -> None:
        vehicle = self._vehicle
        down_m = vehicle.position_m[2] + 0.25 * min(vehicle.velocity_mps[2], 0.0)
        self._stop = Stop(down_m if vehicle.fresh else None)
        self._go(Phase.BRAKE, MAX_BRAKE_S + min(g.length(vehicle.velocity_mps), dodging.MAX_CRUISE_MPS) / 2)

    def _fly(self, sighting: Optional[Sighting]) -> None:
        vehicle, loan, now_s = self._vehicle, self._loan, self._now_s
        fault = self.permission.fault(vehicle)
        granted = loan.granted(vehicle)
        if not granted and (fault or self._closing or now_s > loan.start_s + ENTER_S):
            self._out.append(Say(f"could not enter {vehicle.dialect.mode_name(vehicle.dialect.guided)}"))
            self._give_up()
            return
        if self.dodge and self.phase is Phase.DODGE and (fault or self._pushed_enough(self.dodge, sighting)):
            self._brake()
        if not (vehicle.failsafe or vehicle.fence_breached):
            self._faulty_s = now_s
        elif now_s < self._faulty_s + FAILSAFE_S:
            self._until_s = max(self._until_s, now_s + SETPOINT_PERIOD_S)
            granted = False
        if self.phase is Phase.BRAKE and granted and self._braked_enough():
            troubled = vehicle.failsafe or vehicle.fence_breached or not vehicle.position_valid
            self._hand_back(loan.mode_after(vehicle, troubled))
            return

        # PX4 is asked as often as it is sent a setpoint, since it refuses until one has been counted.
        period_s = SETPOINT_PERIOD_S if vehicle.dialect.needs_stream else _ASK_PERIOD_S
        ask = not loan.granted(vehicle) and now_s >= self._asked_s + period_s
        if ask or now_s >= self._sent_s + SETPOINT_PERIOD_S:
            self._sent_s = now_s
            self._out.append(
                self.dodge.setpoint(now_s) if self.dodge and self.phase is Phase.DODGE else self._stop
            )
        if ask:  # ArduCopter drops a setpoint that comes before the mode; PX4 refuses a mode that does
            self._asked_s = now_s
            self._out.insert(
                len(self._out) - (not vehicle.dialect.needs_stream), SetMode(vehicle.dialect.guided)
            )
        if now_s == self._since_s == self._sent_s and sighting and self.phase is Phase.DODGE:
            self._out.append(Say("dodging"))

    def _pushed_enough(self, dodge: dodging.Dodge, sighting: Optional[Sighting]) -> bool:
        vehicle = self._vehicle
        aside_m = dodge.aside_m(vehicle.position_m)
        return (
            self._closing
            or self._now_s >= self._until_s
            or g.length(aside_m) > dodge.reach_m + 0.1
            or g.length(g.across(vehicle.velocity_mps, dodge.track)) > MAX_ASIDE_MPS
            or (
                dodge.direction[2] > 0
                and not (vehicle.rangefinder and vehicle.height_m >= self._min_height_m)
            )
            or (sighting is not None and dodge.obstructed(vehicle.position_m, sighting))
        )

    def _braked_enough(self) -> bool:
        braking_s = self._now_s - self._since_s
        stopped = self._vehicle.fresh and g.length(self._vehicle.velocity_mps) < STOPPED_MPS
        overdue = self._now_s >= self._until_s or (self._closing and braking_s >= MAX_BRAKE_S)
        return overdue or (stopped and braking_s >= MIN_BRAKE_S)

    def _give_up(self) -> None:
        self._wanted = self._vehicle.mode
        may_return = not self._loan.entered or self._vehicle.dialect.needs_stream
        self._go(Phase.WATCH if may_return else Phase.IDLE, WATCH_S)

    def _yield_to_sticks(self) -> None:
        self.permission.defer_to_pilot(self._now_s)
        self._out.append(Say("stick moved: you have control"))
        self._stop = Stop(None)
        self._hand_back(self._loan.mode_for_pilot(self._vehicle))

    def _hand_back(self, mode: int) -> None:
        parked = self.phase is Phase.PARKED
        self._leaving = self._vehicle.mode if parked else self._vehicle.dialect.guided
        if self.phase is Phase.WATCH:
            self._stop = Stop(None)
        self._wanted, self._asked_s = mode, -math.inf
        self._go(Phase.RELEASE, RELEASE_S)

    def _release(self) -> None:
        vehicle, now_s, dialect = self._vehicle, self._now_s, self._vehicle.dialect
        # A report from before our request says nothing, unless we have seen the mode that we are leaving.
        seen = self._loan.entered or vehicle.mode_s > self._since_s or vehicle.mode != self._loan.found_mode
        self._loan.entered |= vehicle.mode == dialect.guided
        if seen and (vehicle.mode != self._leaving or vehicle.mode == self._wanted):
            self._released()
            return
        if now_s > self._until_s:
            self._out.append(Say(f"{dialect.mode_name(self._wanted)} refused: change the mode"))
            if dialect.park in (self._wanted, self._leaving):
                self._go(Phase.IDLE)
                return
            self._hand_back(dialect.park)
        if self._leaving == dialect.guided and now_s >= self._sent_s + SETPOINT_PERIOD_S:
            self._sent_s = now_s
            self._out.append(self._stop)
        if now_s >= self._asked_s + _ASK_PERIOD_S:
            self._asked_s = now_s
            self._out.append(SetMode(self._wanted))

    def _released(self) -> None:
        vehicle, loan, dialect = self._vehicle, self._loan, self._vehicle.dialect
        name = dialect.mode_name(vehicle.mode)
        self._go(Phase.IDLE)
        if vehicle.mode != self._wanted:
            self.permission.defer_to_pilot(self._now_s)
        elif vehicle.mode == dialect.park and (loan.blocked or loan.earlier != dialect.park):
            self._go(Phase.PARKED)
            sinking = vehicle.sticks is not None and vehicle.sticks.sinking
            why = "obstacle ahead" if loan.blocked else "throttle is low" if sinking else "take over"
            self._out.append(Say(f"holding in {name}: {why}"))
        elif vehicle.mode != dialect.mission:
            self._out.append(Say(f"back in {name}", urgent=False))
        elif loan.mission_speed_mps:
            self._out.append(SetSpeed(loan.mission_speed_mps))
            self._out.append(Say(f"back in {name} at {loan.mission_speed_mps:.1f} m/s", urgent=False))
        else:
            self._out.append(Say(f"back in {name}: check its speed"))

    def _report(self, sighting: Optional[Sighting], would: Optional[Reaction]) -> None:
        vehicle = self._vehicle
        refusal = (
            None
            if self.in_control
            else self.permission.refusal(self._now_s, vehicle, brake=False, flying=False)
        )
        if refusal != self._refusal:
            self._refusal, self._refusal_s = refusal, self._now_s
        settled = refusal is None or self._now_s >= self._refusal_s + _SETTLED_S
        if not self.in_control and settled and refusal != self._told:
            self._told = refusal
            urgent = self._act and refusal is not None and (vehicle.armed or vehicle.objection is not None)
            self._out.append(Say(f"not acting: {refusal}" if refusal else "ready", urgent))
        if (
            would
            and self.permission.switch(vehicle) != "off"
            and self._now_s >= self._warned_s + _WARN_PERIOD_S
        ):
            self._warned_s = self._now_s
            doing = "" if would.action == "none" else f", would {would.action}"
            self._out.append(Say(f"THREAT{doing}: {would.standing_down}"))
        if sighting:
            pushing = self.dodge if self.phase is Phase.DODGE else None
            direction = g.to_body(sighting.rotation, pushing.direction) if pushing else None
            action = _ACTIONS.get(self.phase, "none")
            self.reaction = would or Reaction(action, action != "none", direction, refusal)  # type: ignore[arg-type]
