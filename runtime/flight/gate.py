"""The gate between the supervisor and the wire. It passes only what the pilot has allowed.

It shares no logic with the supervisor, so that a bug there cannot move the aircraft far, or take it from the
pilot. A `Grant` says whether we may command, and a `ClearZone` where to. Every comparison with a command's
numbers is written so that NaN fails it. docs/maintainer/supervisor.md lists the rules.
"""

import math
from typing import List, Optional, Sequence, Tuple

import msgspec

from ..perception.threat import Vector
from .fence import Datum
from .plan.route import Route, Waypoint
from .settings import FlightSettings
from .vehicle import (
    Answer,
    Command,
    GoTo,
    Inputs,
    Reaction,
    RestoreMission,
    Say,
    SetMode,
    SetSpeed,
    Sticks,
    Stop,
    Vehicle,
)

ENTRY_S = 4.0  # for the guided mode to be reported
LATE_S = 2.0  # for a request to be repeated or undone, once the mode has changed
IDLE_S = 0.5  # without a command, after which the supervisor has let go
MANOEUVRE_S = 6.0  # to push and to stop, plus the time to lose the speed
BARRED_S = 8.0  # after the pilot takes over
CARRIED_S = 3.0  # the longest that an autopilot may go on moving a target at its velocity
BRAKING_MPS2 = 2.0
AT_REST_MPS = 0.5
NEAR_M = 1.0  # to a waypoint, or to where we left the aircraft
TRIM_M = 1.5  # a point that is outside the zone by less is moved in, since a dodge is better short than none
LEAD_M, PLAN_LEAD_M = 6.0, 14.0  # the farthest that a target may be from the aircraft
AHEAD_M = 0.5  # the farthest that a target which brakes may be ahead of it
TAKEOVER, TOUCHED, LOW_THROTTLE = 0.35, 0.1, -0.2  # of a stick's travel
_ZERO, _NOWHERE = (0.0, 0.0, 0.0), (math.inf, math.inf, math.inf)
_SET_OFF = ("start", "run", "continue")


class Grant(msgspec.Struct):
    """Our leave to command, from our own mode request until the aircraft is handed back or taken."""

    earlier_mode: int  # or the pilot's latest choice
    mode: int  # as last reported
    asked: Tuple[int, ...]  # the modes that are our doing
    sticks: Optional[Sticks]  # as first seen
    mission_speed_mps: Optional[float]
    until_s: float  # unless the aircraft is `held`
    commanded_s: float
    steering_until_s: float  # while targets may pass; never renewed once it has run out
    pending: bool  # the mode has not changed yet
    overruled: bool = False  # somebody else has changed it
    on_leg: bool = False  # of a plan
    last_mode: Optional[int] = None  # of a plan that has been flown to its end

    def held(self, vehicle: Vehicle) -> bool:
        """Whether the aircraft is in the guided mode or in a hold, at our request."""
        return self.mode in self.asked and self.mode in (vehicle.firmware.guided, vehicle.firmware.park)

    def may_leave_for(self, mode: int, vehicle: Vehicle) -> bool:
        """Whether the aircraft may be left in that mode now."""
        firmware = vehicle.firmware
        # Asking for the present mode could only undo a change of the pilot's that is not yet reported.
        if not (self.pending or (self.mode in self.asked and mode != self.mode)):
            return False
        guided = self.pending or self.mode == firmware.guided
        if mode == self.earlier_mode and self.overruled:  # our request has crossed the pilot's
            return True
        if mode == self.earlier_mode and guided:
            return mode != firmware.mission or vehicle.mission_resumes
        if self.last_mode is not None and mode == self.last_mode:
            return guided and not self.overruled
        if mode == firmware.park:
            return guided or self.mode == firmware.mission
        sinks = vehicle.can_park and _left_low(vehicle.sticks, self.sticks) and mode not in self.asked
        return mode in firmware.stick_modes and (guided or self.mode == firmware.park) and not sinks


class ClearZone(msgspec.Struct):
    """The space vouched for: within `clear_m` of a track, which is a point in a hover."""

    start_m: Vector = _NOWHERE
    end_m: Vector = _NOWHERE
    former_m: Optional[Vector] = None  # the last zone's centre, if this one began inside it
    rest_m: Optional[Vector] = None  # where we left the aircraft; None once somebody else has flown it
    coasting_until_s: float = -math.inf  # its motion is still our own doing, and earns no new zone

    def follow(self, now_s: float, vehicle: Vehicle) -> None:
        if now_s <= self.coasting_until_s and _speed_mps(vehicle) > AT_REST_MPS and _left_alone(vehicle):
            self.coasting_until_s = max(self.coasting_until_s, now_s + IDLE_S)
        if now_s <= self.coasting_until_s:
            self.rest_m = vehicle.position_m
        elif self.rest_m and math.dist(vehicle.position_m, self.rest_m) > NEAR_M:
            self.rest_m = None

    def open(self, now_s: float, vehicle: Vehicle, clear_m: float) -> None:
        """Lays the track for a new manoeuvre. It starts anew only where somebody else has flown."""
        if now_s <= self.coasting_until_s:
            return
        north, east, down = vehicle.velocity_mps
        velocity_mps = (north, east, min(down, 0.0))
        run_s = _manoeuvre_s(vehicle) if math.hypot(*velocity_mps) > AT_REST_MPS else 0.0
        here_m, start_m = vehicle.position_m, self.nearest_m(vehicle.position_m)
        if self.rest_m is None:
            self.former_m, start_m = start_m if math.dist(start_m, here_m) <= clear_m else None, here_m
        self.start_m, self.end_m, self.rest_m = start_m, _ahead(start_m, velocity_mps, run_s), here_m

    def nearest_m(self, point_m: Vector) -> Vector:
        """The nearest point of the track."""
        run_m = _between(self.start_m, self.end_m)
        share = _dot(_between(self.start_m, point_m), run_m) / max(_dot(run_m, run_m), 1e-9)
        return _ahead(self.start_m, run_m, min(max(share, 0.0), 1.0))


class Memory(msgspec.Struct):
    """All that one step leaves for the next. Recordings hold it: see `record/flight/checkpoint.py`."""

    grant: Optional[Grant] = None
    zone: ClearZone = msgspec.field(default_factory=ClearZone)
    waypoint: Optional[int] = None  # the index of the last that a plan set off for
    barred_until_s: float = -math.inf
    refused: bool = False  # the last command


class Gate:
    """Call `filter` with the inputs and the commands of each of the supervisor's steps."""

    def __init__(
        self, settings: FlightSettings, route: Optional[Route] = None, memory: Optional[Memory] = None
    ) -> None:
        self._settings, self._route, self.memory = settings, route or Route(()), memory or Memory()
        self._clear_m = settings.clear_m or 0.0

    def filter(self, inputs: Inputs, commands: Sequence[Command], waypoint: Optional[int]) -> List[Command]:
        """The commands that may be sent. `waypoint` is the index that the supervisor says it flies to."""
        memory, now_s, vehicle = self.memory, inputs.now_s, inputs.vehicle
        self._observe(now_s, vehicle)
        if self._may_begin(inputs, commands):
            self._begin(inputs)
        grant = memory.grant if vehicle.heard else None
        if grant and now_s <= grant.steering_until_s:
            self._follow_plan(grant, inputs, waypoint)
            if self._fit(vehicle) and (grant.on_leg or _alarm(inputs)):
                grant.steering_until_s = max(grant.steering_until_s, now_s + _manoeuvre_s(vehicle))
        passed: List[Command] = []
        for command in commands:
            if isinstance(command, (Say, Answer)):
                passed.append(command)
                continue
            allowed = self._allowed(grant, now_s, vehicle, command) if grant else None
            sent = allowed
            if grant and not allowed and isinstance(command, GoTo):  # or it would fly on to the last one
                stop = Stop(vehicle.position_m[2] if vehicle.fresh else None)
                sent = self._allowed(grant, now_s, vehicle, stop)
            if grant and sent:
                self._note_sent(grant, now_s, vehicle, sent)
                passed.append(sent)
            if not (allowed or memory.refused):
                passed.append(Say(f"the safety gate refused {type(command).__name__}"))
            memory.refused = not allowed
        if grant and now_s > grant.commanded_s + IDLE_S:
            grant.steering_until_s = -math.inf
        return passed

    def amend(self, reaction: Reaction) -> Reaction:
        """What the supervisor meant to do was not done if its last command was refused."""
        if reaction.acted and self.memory.refused:
            return reaction._replace(acted=False, standing_down="the safety gate refused")
        return reaction

    def _observe(self, now_s: float, vehicle: Vehicle) -> None:
        """Ends the grant, and renews the zone, as the pilot and the autopilot act."""
        memory, grant = self.memory, self.memory.grant
        if not vehicle.heard:
            if grant:
                grant.until_s = now_s + LATE_S
        elif not vehicle.armed:
            memory.grant, memory.zone, memory.barred_until_s = None, ClearZone(), -math.inf
        else:
            if grant:
                self._observe_pilot(grant, now_s, vehicle)
            memory.zone.follow(now_s, vehicle)
        if vehicle.switch in ("off", "warn"):
            memory.barred_until_s = -math.inf

    def _observe_pilot(self, grant: Grant, now_s: float, vehicle: Vehicle) -> None:
        memory, changed = self.memory, vehicle.mode != grant.mode
        grant.sticks = grant.sticks or vehicle.sticks
        travel = max((abs(a - b) for a, b in zip(vehicle.sticks or (), grant.sticks or ())), default=0.0)
        taken = travel > TAKEOVER or (changed and vehicle.mode != vehicle.firmware.guided)
        if taken and now_s <= grant.steering_until_s:
            grant.steering_until_s, memory.barred_until_s = -math.inf, now_s + BARRED_S
        if changed and vehicle.mode not in grant.asked:
            grant.earlier_mode, grant.overruled = vehicle.mode, True
        if (travel > TOUCHED or grant.overruled) and now_s <= memory.zone.coasting_until_s:
            memory.zone.rest_m, memory.zone.coasting_until_s = vehicle.position_m, -math.inf
        if changed:
            grant.mode, grant.pending, grant.until_s = vehicle.mode, False, now_s + LATE_S
        if now_s > grant.until_s and not grant.held(vehicle):
            memory.grant = None

    def _may_begin(self, inputs: Inputs, commands: Sequence[Command]) -> bool:
        """Whether these commands ask for the aircraft, with a cause, at a time when that is allowed."""
        grant, now_s, vehicle, settings = self.memory.grant, inputs.now_s, inputs.vehicle, self._settings
        if inputs.inherited:
            return settings.act and vehicle.armed and vehicle.mode == vehicle.firmware.guided
        if not commands:
            return False
        cause = _alarm(inputs) or (inputs.order and inputs.order.verb in _SET_OFF and self._route.waypoints)
        if not cause or (grant and now_s <= grant.steering_until_s) or now_s < self.memory.barred_until_s:
            return False
        setpoint = GoTo if grant else (GoTo, Stop)  # a hand-back sends stops too
        request = SetMode(vehicle.firmware.guided)
        asks = any(isinstance(each, setpoint) or each == request for each in commands)
        listed = vehicle.firmware.mode_name(vehicle.mode) in settings.modes
        in_mode = listed or (grant is not None and grant.held(vehicle))
        ready = vehicle.height_m >= settings.min_height_m and not (vehicle.objection or vehicle.returning)
        return asks and in_mode and ready and self._fit(vehicle)

    def _begin(self, inputs: Inputs) -> None:
        before, now_s, vehicle = self.memory.grant, inputs.now_s, inputs.vehicle
        asked: Tuple[int, ...] = (vehicle.firmware.guided,)
        if before and now_s <= before.commanded_s + IDLE_S:  # a late arrival is then not the pilot's doing
            asked = before.asked
        self.memory.grant = Grant(
            earlier_mode=before.earlier_mode if before and before.held(vehicle) else vehicle.mode,
            mode=vehicle.mode,
            asked=asked,
            sticks=vehicle.sticks,
            mission_speed_mps=vehicle.mission_speed_mps,
            until_s=now_s + ENTRY_S,
            commanded_s=now_s,
            steering_until_s=-math.inf if inputs.inherited else now_s,
            pending=vehicle.mode != vehicle.firmware.guided,
        )
        self.memory.zone.open(now_s, vehicle, self._clear_m)

    def _follow_plan(self, grant: Grant, inputs: Inputs, claimed: Optional[int]) -> None:
        """Makes the track that of a leg: the first on an order, and each other on reaching its start."""
        memory, zone, route = self.memory, self.memory.zone, self._route
        vehicle, order, here_m = inputs.vehicle, inputs.order, inputs.vehicle.position_m
        allowed: Sequence[Optional[int]]
        if grant.on_leg:
            assert memory.waypoint is not None
            following = memory.waypoint + 1 if math.dist(here_m, zone.end_m) <= NEAR_M else memory.waypoint
            if following == len(route.waypoints) and route.last_mode:
                grant.last_mode = vehicle.firmware.mode_number(route.last_mode)
            allowed = () if order and order.verb not in _SET_OFF else (memory.waypoint, following)
            start_m = zone.start_m if claimed == memory.waypoint else zone.end_m
        elif order and order.verb in _SET_OFF:
            first = sum(waypoint.number < order.first_item for waypoint in route.waypoints)
            allowed, start_m = (first, None if order.verb == "start" else memory.waypoint), here_m
        else:
            return
        if claimed is None or claimed not in allowed or claimed == len(route.waypoints):
            if grant.on_leg:  # leave only enough of it to stop in
                stop_m = _ahead(here_m, vehicle.velocity_mps, _manoeuvre_s(vehicle))
                grant.on_leg, zone.end_m = False, zone.nearest_m(stop_m)
        elif vehicle.datum:
            grant.on_leg, memory.waypoint, zone.start_m = True, claimed, start_m
            zone.end_m = _goal_m(route.waypoints[claimed], start_m, vehicle.datum)

    def _allowed(self, grant: Grant, now_s: float, vehicle: Vehicle, command: Command) -> Optional[Command]:
        """The command as it may be sent, if at all."""
        firmware, steering = vehicle.firmware, now_s <= grant.steering_until_s
        resumed = grant.mode == firmware.mission and grant.mode in grant.asked
        if isinstance(command, GoTo):
            return self._target(vehicle, command, grant.on_leg) if steering else None
        if isinstance(command, Stop):
            return self._stop(vehicle, command) if grant.pending or grant.mode in grant.asked else None
        if isinstance(command, SetMode):
            mode, speed_mps = command
            entering = grant.pending and steering and self._fit(vehicle)
            allowed = entering if mode == firmware.guided else grant.may_leave_for(mode, vehicle)
            allowed &= speed_mps == (grant.mission_speed_mps if mode == firmware.mission else None)
        elif isinstance(command, SetSpeed):
            allowed = resumed and command.speed_mps == grant.mission_speed_mps
        else:
            allowed = resumed and isinstance(command, RestoreMission) and command.item == vehicle.mission_item
        return command if allowed else None

    def _target(self, vehicle: Vehicle, target: GoTo, on_leg: bool) -> Optional[GoTo]:
        """The target, if it lies in the zone and would stay there without us."""
        offset_m, speed_mps = _between(vehicle.position_m, target.position_m), _speed_mps(vehicle)
        behind = _dot(offset_m, vehicle.velocity_mps) <= speed_mps * AHEAD_M
        brakes = behind and speed_mps > max(math.hypot(*target.velocity_mps), AT_REST_MPS)
        allowed = (
            (self._fit(vehicle) or (brakes and _located(vehicle)))
            and math.hypot(*offset_m) <= (PLAN_LEAD_M if on_leg else LEAD_M)
            and (target.yaw_rad is None or (on_leg and abs(target.yaw_rad) <= math.pi))
        )
        carried_m = _ahead(target.position_m, target.velocity_mps, CARRIED_S)
        first_m, last_m = self._in_zone(vehicle, target.position_m), self._in_zone(vehicle, carried_m)
        if not (allowed and first_m and last_m):
            return None
        if (first_m, last_m) == (target.position_m, carried_m):
            return target
        return GoTo(first_m, _ahead(_ZERO, _between(first_m, last_m), 1 / CARRIED_S), target.yaw_rad)

    def _stop(self, vehicle: Vehicle, stop: Stop) -> Stop:
        """The stop, without its height unless that lies in the zone."""
        north, east, _ = self.memory.zone.nearest_m(vehicle.position_m)
        place_m = None if stop.down_m is None else self._in_zone(vehicle, (north, east, stop.down_m))
        return Stop(place_m[2] if place_m else None)

    def _in_zone(self, vehicle: Vehicle, point_m: Vector) -> Optional[Vector]:
        """The point, trimmed to `clear_m` from the track and to the least height. None if it is far out."""
        zone, clear_m = self.memory.zone, self._clear_m
        centre_m = zone.nearest_m(point_m)
        if zone.former_m and math.dist(point_m, zone.former_m) < math.dist(point_m, centre_m):
            centre_m = zone.former_m
        away_m, trimmed_m = math.dist(point_m, centre_m), point_m
        if away_m > clear_m:
            trimmed_m = _ahead(centre_m, _between(centre_m, point_m), clear_m / away_m)
        floor_m = vehicle.position_m[2] + vehicle.height_m - self._settings.min_height_m
        trimmed_m = (trimmed_m[0], trimmed_m[1], min(trimmed_m[2], max(floor_m, centre_m[2])))
        return trimmed_m if math.dist(point_m, trimmed_m) <= TRIM_M else None

    def _note_sent(self, grant: Grant, now_s: float, vehicle: Vehicle, sent: Command) -> None:
        grant.commanded_s = now_s
        if isinstance(sent, SetMode) and sent.mode != vehicle.firmware.guided:
            grant.asked, grant.steering_until_s = tuple(sorted({*grant.asked, sent.mode})), -math.inf
        if grant.mode == vehicle.firmware.guided:
            self.memory.zone.coasting_until_s = now_s + IDLE_S + _speed_mps(vehicle) / BRAKING_MPS2

    def _fit(self, vehicle: Vehicle) -> bool:
        """Whether acting is on, and the switch and the aircraft's state allow it."""
        switched_on = self._settings.switch_channel is None or vehicle.switch == "act"
        flying = vehicle.heard and vehicle.armed and vehicle.airborne
        return self._settings.act and switched_on and flying and _located(vehicle)


def _alarm(inputs: Inputs) -> bool:
    return inputs.perception is not None and inputs.perception.alarm is not None


def _located(vehicle: Vehicle) -> bool:
    return vehicle.fresh and vehicle.position_valid and not (vehicle.failsafe or vehicle.fence_breached)


def _left_alone(vehicle: Vehicle) -> bool:
    """Whether neither the pilot nor the autopilot means the aircraft to move."""
    if vehicle.mode in vehicle.firmware.stick_modes:
        return vehicle.sticks is not None and max(map(abs, vehicle.sticks)) <= TOUCHED
    return vehicle.mode in (vehicle.firmware.guided, vehicle.firmware.park)


def _left_low(now: Optional[Sticks], then: Optional[Sticks]) -> bool:
    """Whether the throttle is low, and the pilot has not just pulled it down."""
    return now is not None and then is not None and then.throttle - TOUCHED < now.throttle < LOW_THROTTLE


def _goal_m(waypoint: Waypoint, start_m: Vector, datum: Datum) -> Vector:
    down_m = start_m[2] if waypoint.height_m is None else datum.home_down_m - waypoint.height_m
    if waypoint.place is None:
        return start_m[0], start_m[1], min(down_m, start_m[2])
    return (*datum.local(*waypoint.place), down_m)


def _speed_mps(vehicle: Vehicle) -> float:
    return math.hypot(*vehicle.velocity_mps)


def _manoeuvre_s(vehicle: Vehicle) -> float:
    return MANOEUVRE_S + _speed_mps(vehicle) / BRAKING_MPS2


def _dot(a: Vector, b: Vector) -> float:
    return a[0] * b[0] + a[1] * b[1] + a[2] * b[2]


def _ahead(point: Vector, way: Vector, times: float) -> Vector:
    return point[0] + way[0] * times, point[1] + way[1] * times, point[2] + way[2] * times


def _between(start: Vector, end: Vector) -> Vector:
    return _ahead(end, start, -1.0)
