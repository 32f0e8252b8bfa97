"""The state machine that alone may move the aircraft: state, threat and time in, commands out."""

import math
from enum import Enum, auto
from typing import Dict, List, Optional, Tuple

from ..perception.threat import Threat
from . import geometry as g
from .dodge import HOVER_MPS, MAX_CRUISE_MPS, MAX_PUSH_S, MIN_PUSH_S, passed_s, pull_up
from .leeway import Leeway
from .loan import Loan
from .permission import Permission
from .settings import FlightSettings
from .vehicle import Action, Command, Reaction, Say, SetMode, SetSpeed, Sighting, Stop, Vehicle
from .voice import Voice

STALE_THREAT_S = 0.5
STOPPED_MPS = 0.3
SETPOINT_PERIOD_S = 0.05
ENTER_S = 1.3  # how long the guided mode is asked for; PX4's manual allows it a second of setpoints
MIN_BRAKE_S, MAX_BRAKE_S = 0.3, 3.0  # the longer, plus the time to lose the speed at 2 m/s2
FAILSAFE_S = 1.0  # left to the autopilot to act in, since a mode change would suspend its failsafe
RELEASE_S = 1.0  # for each of the two modes tried
LONG_SILENCE_S = 10.0  # after which a mission is not resumed
_ASK_PERIOD_S = 0.2
_STREAM_ASK_PERIOD_S = 0.03  # PX4 refuses until it has counted a setpoint, so it is asked again soon
_LATE_ENTRY_S, _LATE_RELEASE_S = 1.5, 0.5  # how long a request of ours is watched for


class Phase(Enum):
    IDLE = auto()
    DODGE = auto()
    BRAKE = auto()
    RELEASE = auto()  # asking for the mode that ends our control
    PARKED = auto()  # the autopilot holds for us, until the pilot moves a stick or the mode switch
    WATCH = auto()  # we have let go, but a request of ours may still arrive and must then be undone
    LOST = auto()  # the link went silent while we had the aircraft


_FLYING = (Phase.DODGE, Phase.BRAKE)
_ACTIONS: Dict[Phase, Action] = {
    Phase.DODGE: "dodge",
    Phase.BRAKE: "brake",
    Phase.RELEASE: "hand back",
    Phase.PARKED: "hold",
}


class Supervisor:
    """It reads no clock and does no I/O. `step` is called for each frame, mode report and tick."""

    def __init__(self, settings: FlightSettings) -> None:
        self.permission, self.leeway = Permission(settings), Leeway(settings)
        self.phase = Phase.IDLE
        self.reaction = Reaction()  # to the last frame
        self._settings, self._voice = settings, Voice()
        self._now_s = self._since_s = self._until_s = 0.0
        self._sent_s = self._asked_s = self._untroubled_s = -math.inf
        self._vehicle = Vehicle()
        self._loan = Loan(0.0, self._vehicle, None)
        self._stop, self._braking_from = Stop(None), self._vehicle
        self._wanted = 0  # the mode to leave the aircraft in
        self._ours: Tuple[int, ...] = ()  # the modes that are our doing, and to be left
        self._alarm_broke = self._closing = False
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

    def step(self, now_s: float, vehicle: Vehicle, sighting: Optional[Sighting] = None) -> List[Command]:
        self._now_s, self._vehicle, self._out = now_s, vehicle, []
        threat = sighting.threat if sighting and sighting.threat and sighting.threat.alarm else None
        self._alarm_broke |= sighting is not None and threat is None
        self.permission.update(now_s, vehicle, threat is not None)
        if not self.in_control:
            self.leeway.follow(vehicle)
        if self.phase is not Phase.IDLE:
            self._follow_vehicle()
        would = None
        if sighting and threat and not self._absorb(sighting, threat):
            would = self._begin(sighting, threat)
        if self.phase in _FLYING:
            self._fly(sighting)
        if self.phase is Phase.RELEASE:
            self._release()
        self._report(sighting, would)
        return self._out

    def _go(self, phase: Phase, for_s: float = math.inf) -> None:
        self.phase, self._since_s, self._until_s = phase, self._now_s, self._now_s + for_s
        self._sent_s = -math.inf
        if phase in (Phase.IDLE, Phase.PARKED):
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
            if vehicle.mode in self._ours:
                self._hand_back(self._wanted, self._ours, Stop(None))
            elif self._now_s > self._until_s:
                self._go(Phase.IDLE)
            else:
                self._wanted = vehicle.mode
        elif phase is Phase.PARKED:
            if vehicle.mode != vehicle.dialect.park or self.permission.fault(vehicle) or self._closing:
                self._go(Phase.IDLE)
            elif loan.stick_moved(vehicle) and loan.mode_for_pilot(vehicle) != vehicle.mode:
                self._yield_to_sticks(vehicle.mode)
        elif phase is Phase.RELEASE:
            return
        elif loan.recalled(vehicle):
            self.permission.defer_to_pilot(self._now_s)
            self._let_go(f"dodge ended by {vehicle.dialect.mode_name(vehicle.mode)}")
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
            if self.phase is Phase.DODGE:
                self._brake()
            elif self.phase is Phase.RELEASE and self._wanted == dialect.mission and self._loan.entered:
                self._hand_back(dialect.park, (dialect.guided, dialect.mission), self._stop)
            return True
        if self.phase is Phase.DODGE:
            wanted_s = max(self._until_s, passed_s(sighting.time_s, threat))
            self._until_s = min(wanted_s, self._since_s + MAX_PUSH_S)
        return not (
            self.phase is Phase.BRAKE and self._alarm_broke and self.leeway.dodge and not self._loan.blocked
        )

    def _begin(self, sighting: Sighting, threat: Threat) -> Optional[Reaction]:
        """Starts a dodge or a brake, or else returns what would have been done."""
        vehicle, now_s, flying = self._vehicle, self._now_s, self.phase in _FLYING
        dodge = None if threat.fixed else self.leeway.plan(now_s, vehicle, sighting, threat)
        # With no way out, an aircraft under way can at least stop.
        brake = threat.fixed or (dodge is None and not flying and g.length(vehicle.velocity_mps) > HOVER_MPS)
        refusal = self.permission.refusal(now_s, vehicle, brake=brake, flying=flying)
        gone_by = not threat.fixed and now_s > passed_s(sighting.time_s, threat)
        if gone_by or not abs(now_s - sighting.time_s) <= STALE_THREAT_S:
            refusal = refusal or "the frame is too old"
        if refusal or self._closing or not (dodge or brake):
            direction = g.to_body(sighting.rotation, dodge.direction) if dodge else None
            refusal = refusal or ("closing" if self._closing else "no room to dodge")
            return Reaction("dodge" if dodge else "brake" if brake else "none", False, direction, refusal)

        if not flying:
            parked = self._loan if self.phase is Phase.PARKED else None
            self._loan = Loan(now_s, vehicle, parked.earlier if parked else vehicle.mode)
            self._loan.blocked = brake or (parked is not None and parked.blocked)
            self._asked_s = -math.inf
        if dodge:
            self.leeway.begin(dodge)
            self.permission.count_dodge(now_s)
            self._alarm_broke = False
            self._go(Phase.DODGE, min(max(passed_s(sighting.time_s, threat) - now_s, MIN_PUSH_S), MAX_PUSH_S))
        else:
            self._brake()
        self._fly(None)  # the text waits behind the command
        self._out.append(Say("dodging" if dodge else "braking"))
        return None

    def _brake(self) -> None:
        self._braking_from = vehicle = self._vehicle
        down_m = vehicle.position_m[2] + 0.25 * min(vehicle.velocity_mps[2], 0.0)
        self._stop = Stop(down_m if vehicle.fresh else None)
        self._go(Phase.BRAKE, MAX_BRAKE_S + min(g.length(vehicle.velocity_mps), MAX_CRUISE_MPS) / 2)

    def _fly(self, sighting: Optional[Sighting]) -> None:
        vehicle, loan, now_s, dodge = self._vehicle, self._loan, self._now_s, self.leeway.dodge
        dialect, granted = vehicle.dialect, loan.granted(vehicle)
        ending = self.permission.fault(vehicle) or self._closing
        if not granted and (ending or now_s > loan.start_s + ENTER_S):
            self._let_go(f"could not enter {dialect.mode_name(dialect.guided)}")
            return
        pushing = dodge if self.phase is Phase.DODGE else None
        if pushing and (ending or now_s >= self._until_s or pushing.must_end(now_s, vehicle, sighting)):
            pushing = None
            self._brake()
        troubled = vehicle.failsafe or vehicle.fence_breached
        if not troubled:
            self._untroubled_s = now_s
        waiting = troubled and now_s < self._untroubled_s + FAILSAFE_S
        if not pushing and granted and not waiting and self._braked():
            mode = loan.mode_after(vehicle, troubled or not vehicle.position_valid)
            self._hand_back(mode, (dialect.guided,), self._stop)
            return

        setpoint = pushing.push(now_s, vehicle) if pushing else self._brake_setpoint(troubled)
        if not granted and now_s >= self._asked_s + (
            _STREAM_ASK_PERIOD_S if dialect.needs_stream else _ASK_PERIOD_S
        ):
            # ArduCopter drops a setpoint that comes before the mode; PX4 refuses a mode that does.
            self._asked_s = self._sent_s = now_s
            mode_change = SetMode(dialect.guided)
            self._out += (setpoint, mode_change) if dialect.needs_stream else (mode_change, setpoint)
        elif now_s >= self._sent_s + SETPOINT_PERIOD_S:
            self._sent_s = now_s
            self._out.append(setpoint)

    def _brake_setpoint(self, troubled: bool) -> Command:
        vehicle, dodge, began = self._vehicle, self.leeway.dodge, self._braking_from
        if troubled or not (vehicle.fresh and vehicle.position_valid and began.fresh):
            return self._stop
        if self._loan.blocked:
            return pull_up(began, vehicle) or self._stop
        if dodge and dodge.under_way(vehicle):
            self._stop = Stop(vehicle.position_m[2])
            return dodge.slow_beside(g.limited(dodge.aside_m(began.position_m), dodge.reach_m), vehicle)
        return self._stop

    def _braked(self) -> bool:
        braking_s = self._now_s - self._since_s
        stopped = self._vehicle.fresh and g.length(self._vehicle.velocity_mps) < STOPPED_MPS
        overdue = self._now_s >= self._until_s or (self._closing and braking_s >= MAX_BRAKE_S)
        return overdue or (stopped and braking_s >= MIN_BRAKE_S)

    def _let_go(self, why: str) -> None:
        dialect = self._vehicle.dialect
        self._out.append(Say(why))
        self._wanted, self._ours = self._vehicle.mode, (dialect.guided,)
        may_return = dialect.needs_stream or not self._loan.entered
        self._go(Phase.WATCH if may_return else Phase.IDLE, _LATE_ENTRY_S)

    def _yield_to_sticks(self, leaving: int) -> None:
        self.permission.defer_to_pilot(self._now_s)
        self._out.append(Say("stick moved: handing back"))
        self._hand_back(self._loan.mode_for_pilot(self._vehicle), (leaving,), Stop(None))

    def _hand_back(self, mode: int, leaving: Tuple[int, ...], stop: Stop) -> None:
        self._wanted, self._ours, self._stop, self._asked_s = mode, leaving, stop, -math.inf
        self._go(Phase.RELEASE, RELEASE_S)

    def _release(self) -> None:
        vehicle, now_s, loan, dialect = self._vehicle, self._now_s, self._loan, self._vehicle.dialect
        if not vehicle.heard:
            self._until_s = now_s + RELEASE_S
            return
        loan.entered |= vehicle.mode == dialect.guided
        # Until the guided mode has been reported, the mode that we found may be old news.
        news = loan.entered or vehicle.mode_s > self._since_s or vehicle.mode != loan.found_mode
        if news and vehicle.mode == self._wanted:
            self._released()
            return
        if news and vehicle.mode not in self._ours and (loan.entered or vehicle.mode != loan.found_mode):
            self.permission.defer_to_pilot(now_s)
            self._wanted, self._ours = vehicle.mode, (self._wanted,)
            self._go(Phase.WATCH, _LATE_RELEASE_S)
            return
        awaited = vehicle.accepted_s > self._since_s and not vehicle.reported_since_accepted
        if now_s > self._until_s and not awaited:
            self._out.append(Say(f"{dialect.mode_name(self._wanted)} refused: change the mode"))
            if vehicle.mode != dialect.guided or self._wanted == dialect.park:
                self._go(Phase.IDLE)
                return
            self._hand_back(dialect.park, self._ours, self._stop)
        if dialect.guided in self._ours and now_s >= self._sent_s + SETPOINT_PERIOD_S:
            self._sent_s = now_s
            self._out.append(self._stop)
        if now_s >= self._asked_s + _ASK_PERIOD_S and not awaited:
            self._asked_s = now_s
            speed_mps = loan.mission_speed_mps if self._wanted == dialect.mission else None
            self._out.append(SetMode(self._wanted, speed_mps))

    def _released(self) -> None:
        vehicle, loan, dialect = self._vehicle, self._loan, self._vehicle.dialect
        name = dialect.mode_name(vehicle.mode)
        self._go(Phase.IDLE)
        if vehicle.mode == dialect.park and (loan.blocked or loan.earlier != dialect.park):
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
        vehicle, refusal = self._vehicle, None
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
