"""The gate between the supervisor and the wire. It passes only what the pilot has allowed.

It shares no logic with the supervisor, so that a bug there cannot move the aircraft far, or take it from the
pilot. Every comparison is written so that NaN fails it. docs/supervisor.md lists the rules.
"""

import math
from typing import List, Optional, Sequence, Tuple

import msgspec

from ..perception.threat import Vector
from .plan.route import Route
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
    Stop,
    Vehicle,
)

ENTRY_S = 4.0  # for the guided mode to be reported
LATE_S = 2.0  # for a request to be repeated or undone, once the mode has changed
IDLE_S = 0.5  # without a command, after which the supervisor has let go
BARRED_S = 8.0  # after the pilot takes over
STICK_TRAVEL = 0.35
AT_REST_MPS = 0.5
ARRIVED_M = 1.0
ELSEWHERE_M = 1.5
LEAD_M, PLAN_LEAD_M = 6.0, 14.0  # the farthest that a target may be from the aircraft


class Grant(msgspec.Struct):
    """Our leave to command, from our own mode request until the aircraft is handed back or taken."""

    earlier_mode: Optional[int]
    mode: int  # as last reported
    asked: Tuple[int, ...]  # modes that are our doing
    sticks: Optional[Tuple[float, float, float, float]]
    mission_speed_mps: float
    until_s: float  # outside the guided mode and our hold
    commanded_s: float
    active: bool = True
    steering: bool = True  # no hand-back has been asked for, and no stick has moved
    pending: bool = True  # the mode has not changed yet
    overruled: bool = False
    last_mode: Optional[int] = None  # of a plan that has been flown to its end


class Memory(msgspec.Struct):
    """All that one step leaves for the next. Recordings hold it: see `record/flight/checkpoint.py`."""

    grant: Optional[Grant] = None
    track_m: Optional[Tuple[Vector, Vector]] = None  # the room is within `clear_m` of this line segment
    rest_m: Optional[Vector] = None  # where the aircraft came to rest after we let go
    waypoint: Optional[int] = None
    barred_until_s: float = -math.inf
    refused: bool = False  # the last command


class Gate:
    def __init__(
        self, settings: FlightSettings, route: Optional[Route] = None, memory: Optional[Memory] = None
    ) -> None:
        self._settings, self._route, self.memory = settings, route or Route(()), memory or Memory()

    def filter(self, inputs: Inputs, commands: Sequence[Command], waypoint: Optional[int]) -> List[Command]:
        """The commands that may be sent. `waypoint` is the index that the supervisor says it flies to."""
        memory, now_s, vehicle = self.memory, inputs.now_s, inputs.vehicle
        self._observe(now_s, vehicle)
        if inputs.inherited or self._may_begin(inputs, commands):
            self._begin(inputs)
        self._follow_plan(inputs, waypoint)
        passed: List[Command] = []
        for command in commands:
            if isinstance(command, (Say, Answer)):
                passed.append(command)
                continue
            grant = memory.grant if self._settings.act and vehicle.heard else None
            allowed = grant is not None and self._allows(grant, vehicle, command)
            if allowed:
                passed.append(command)
            elif grant and isinstance(command, (GoTo, Stop)) and _may_stop(grant, vehicle):
                passed.append(Stop(None))
            if not (allowed or memory.refused):
                passed.append(Say(f"the safety gate refused {type(command).__name__}"))
            memory.refused = not allowed
            if grant:
                grant.commanded_s = now_s
            if grant and allowed and isinstance(command, SetMode) and command.mode not in grant.asked:
                grant.asked, grant.steering = (*grant.asked, command.mode), False
        if memory.grant and vehicle.heard:
            memory.grant.active = now_s <= memory.grant.commanded_s + IDLE_S
            memory.grant.steering &= memory.grant.active
        return passed

    def amend(self, reaction: Reaction) -> Reaction:
        """What the supervisor meant to do was not done if its last command was refused."""
        refused = reaction.acted and self.memory.refused
        return (
            reaction._replace(acted=False, standing_down="the safety gate refused") if refused else reaction
        )

    def _observe(self, now_s: float, vehicle: Vehicle) -> None:
        """Ends the grant, and renews the room, as the pilot and the autopilot act."""
        if vehicle.heard and not vehicle.armed:
            self.memory.grant = self.memory.track_m = None
        memory, grant = self.memory, self.memory.grant
        if vehicle.switch in ("off", "warn") or (vehicle.heard and not vehicle.armed):
            memory.barred_until_s = -math.inf
        if grant and not vehicle.heard:
            grant.until_s = now_s + LATE_S
        elif grant:
            grant.sticks = grant.sticks or vehicle.sticks
            taken = vehicle.mode != grant.mode and vehicle.mode not in grant.asked
            if (taken and grant.active) or (grant.steering and _moved(vehicle.sticks, grant.sticks)):
                memory.barred_until_s, grant.steering = now_s + BARRED_S, False
            if taken:
                grant.earlier_mode, grant.overruled, memory.track_m = vehicle.mode, True, None
            if vehicle.mode != grant.mode:
                grant.mode, grant.pending, grant.until_s = vehicle.mode, False, now_s + LATE_S
            if not (_held(grant, vehicle) or now_s <= grant.until_s):
                memory.grant = None
        if memory.track_m and not (memory.grant and memory.grant.steering):
            firmware = vehicle.firmware
            steered = vehicle.mode in firmware.stick_modes and _moved(vehicle.sticks, (0.0,) * 4)
            flown = steered or vehicle.mode not in (*firmware.stick_modes, firmware.park, firmware.guided)
            if flown or math.dist(vehicle.position_m, memory.rest_m or vehicle.position_m) > ELSEWHERE_M:
                memory.track_m = None
            elif memory.rest_m is None and math.hypot(*vehicle.velocity_mps) < AT_REST_MPS:
                centre_m = _nearest(memory.track_m, vehicle.position_m)
                memory.rest_m, memory.track_m = vehicle.position_m, (centre_m, centre_m)

    def _may_begin(self, inputs: Inputs, commands: Sequence[Command]) -> bool:
        """Whether these commands ask for the aircraft, with a cause, at a time when that is allowed."""
        grant, vehicle, settings = self.memory.grant, inputs.vehicle, self._settings
        if not (inputs.order or (inputs.perception and inputs.perception.alarm)) or (
            grant and grant.steering
        ):
            return False
        moves = GoTo if grant and grant.active else (GoTo, Stop)  # a hand-back sends stops too
        asks = any(isinstance(each, moves) or each == SetMode(vehicle.firmware.guided) for each in commands)
        parked = grant is not None and _held(grant, vehicle)
        mode_allowed = (parked or vehicle.firmware.mode_name(vehicle.mode) in settings.modes) and not (
            vehicle.returning
        )
        ready = vehicle.objection is None and vehicle.height_m >= settings.min_height_m and self._fit(vehicle)
        return asks and mode_allowed and ready and inputs.now_s >= self.memory.barred_until_s

    def _begin(self, inputs: Inputs) -> None:
        memory, before, vehicle = self.memory, self.memory.grant, inputs.vehicle
        earlier = before.earlier_mode if before and _held(before, vehicle) else vehicle.mode
        memory.grant = Grant(
            *(
                None if inputs.inherited else earlier,
                vehicle.mode,
                (vehicle.firmware.guided,),
                vehicle.sticks,
            ),
            *(vehicle.mission_speed_mps or 0.0, inputs.now_s + ENTRY_S, inputs.now_s),
            steering=not inputs.inherited,
        )
        if memory.track_m is None or memory.rest_m:  # or else the aircraft's speed is still our own doing
            north, east, down = vehicle.velocity_mps
            velocity_mps = (north, east, min(down, 0.0))
            speed_mps = math.hypot(*velocity_mps)
            run_s = 5.0 + speed_mps / 2 if speed_mps > AT_REST_MPS else 0.0  # to push, and then to stop
            start_m = memory.track_m[0] if memory.track_m else vehicle.position_m
            memory.track_m, memory.rest_m = (start_m, _ahead(start_m, velocity_mps, run_s)), None

    def _follow_plan(self, inputs: Inputs, claimed: Optional[int]) -> None:
        """Makes the room that of a leg: the first on an order, and each other on reaching its start."""
        memory, grant, vehicle, route = self.memory, self.memory.grant, inputs.vehicle, self._route
        flown, memory.waypoint = memory.waypoint, None
        if not (grant and grant.steering and memory.track_m and vehicle.datum):
            return
        start_m, goal_m = memory.track_m
        arrived = flown is not None and math.dist(vehicle.position_m, goal_m) <= ARRIVED_M
        if arrived and flown == len(route.waypoints) - 1 and route.last_mode:
            grant.last_mode = vehicle.firmware.mode_number(route.last_mode)
        if claimed is None or claimed not in range(len(route.waypoints)):
            return
        if flown is None and inputs.order and inputs.order.verb in ("start", "run", "continue"):
            start_m = vehicle.position_m
        elif arrived and claimed - 1 == flown:
            start_m = goal_m
        elif claimed != flown:
            return
        place, height_m = route.waypoints[claimed].place, route.waypoints[claimed].height_m
        down_m = start_m[2] if height_m is None else vehicle.datum.home_down_m - height_m
        goal_m = (*vehicle.datum.local(*place), down_m) if place else (*start_m[:2], min(down_m, start_m[2]))
        memory.waypoint, memory.track_m = claimed, (start_m, goal_m)

    def _allows(self, grant: Grant, vehicle: Vehicle, command: Command) -> bool:
        if isinstance(command, GoTo):
            return grant.steering and self._allows_target(vehicle, command)
        if isinstance(command, Stop):
            place_m = (*vehicle.position_m[:2], command.down_m or 0.0)
            return _may_stop(grant, vehicle) and (
                command.down_m is None or self._in_room(vehicle, place_m, 2)
            )
        if isinstance(command, SetMode):
            slow_enough = command.speed_mps is None or 0 < command.speed_mps <= grant.mission_speed_mps
            return slow_enough and command.mode in self._modes(grant, vehicle)
        resumed = vehicle.mode == vehicle.firmware.mission and vehicle.mode in grant.asked
        if isinstance(command, RestoreMission):
            return resumed and command.item == vehicle.mission_item
        return resumed and isinstance(command, SetSpeed) and 0 < command.speed_mps <= grant.mission_speed_mps

    def _modes(self, grant: Grant, vehicle: Vehicle) -> Sequence[Optional[int]]:
        """Those that may be asked for now."""
        firmware, earlier = vehicle.firmware, grant.earlier_mode
        if not (grant.pending or vehicle.mode in grant.asked):
            return ()
        # Our request crossed the pilot's choice, which is put back.
        modes: List[Optional[int]] = [earlier] if grant.overruled else []
        if grant.pending or vehicle.mode in (firmware.guided, firmware.mission):
            modes += [firmware.park]
        if grant.pending or vehicle.mode in (firmware.guided, firmware.park):
            modes += [earlier if earlier in firmware.stick_modes else firmware.stick_modes[0]]
        if grant.pending or vehicle.mode == firmware.guided:
            modes += [earlier] if earlier != firmware.mission or vehicle.mission_resumes else []
            modes = [mode for mode in modes if mode != firmware.guided] + [grant.last_mode]
        return [*modes, firmware.guided] if grant.steering and self._fit(vehicle) else modes

    def _allows_target(self, vehicle: Vehicle, target: GoTo) -> bool:
        planned = self.memory.waypoint is not None
        offset_m = _ahead(target.position_m, vehicle.position_m, -1.0)
        speed_mps = math.hypot(*vehicle.velocity_mps)
        slowing = math.hypot(*target.velocity_mps) < speed_mps and speed_mps > AT_REST_MPS
        brakes = slowing and _dot(offset_m, vehicle.velocity_mps) <= 0.5 * speed_mps and _located(vehicle)
        return (
            (self._fit(vehicle) or brakes)
            and math.hypot(*offset_m) <= (PLAN_LEAD_M if planned else LEAD_M)
            and (target.yaw_rad is None or (planned and abs(target.yaw_rad) <= math.pi))
            and self._in_room(vehicle, target.position_m)
            and self._in_room(vehicle, _ahead(target.position_m, target.velocity_mps, 1.0))
        )

    def _in_room(self, vehicle: Vehicle, point_m: Vector, first_axis: int = 0) -> bool:
        """Within `clear_m` of the track, and below it only while that is high enough above the ground."""
        if self.memory.track_m is None:
            return False
        centre_m = _nearest(self.memory.track_m, point_m)
        near = math.dist(point_m[first_axis:], centre_m[first_axis:]) <= (self._settings.clear_m or 0.0)
        height_m = vehicle.height_m + vehicle.position_m[2] - point_m[2]
        return near and (point_m[2] <= centre_m[2] + 0.1 or height_m >= self._settings.min_height_m)

    def _fit(self, vehicle: Vehicle) -> bool:
        switched_on = self._settings.switch_channel is None or vehicle.switch == "act"
        return switched_on and vehicle.heard and vehicle.armed and vehicle.airborne and _located(vehicle)


def _located(vehicle: Vehicle) -> bool:
    return vehicle.fresh and vehicle.position_valid and not (vehicle.failsafe or vehicle.fence_breached)


def _held(grant: Grant, vehicle: Vehicle) -> bool:
    """Whether the aircraft is in the guided mode or in a hold, at our request."""
    return vehicle.mode in grant.asked and vehicle.mode in (vehicle.firmware.guided, vehicle.firmware.park)


def _may_stop(grant: Grant, vehicle: Vehicle) -> bool:
    return grant.pending or vehicle.mode in grant.asked


def _moved(sticks: Optional[Sequence[float]], before: Optional[Sequence[float]]) -> bool:
    return any(abs(now - then) > STICK_TRAVEL for now, then in zip(sticks or (), before or ()))


def _dot(a: Vector, b: Vector) -> float:
    return a[0] * b[0] + a[1] * b[1] + a[2] * b[2]


def _ahead(point: Vector, way: Vector, times: float) -> Vector:
    return point[0] + way[0] * times, point[1] + way[1] * times, point[2] + way[2] * times


def _nearest(segment: Tuple[Vector, Vector], point: Vector) -> Vector:
    start, way = segment[0], _ahead(segment[1], segment[0], -1.0)
    share = _dot(_ahead(point, start, -1.0), way) / (_dot(way, way) or 1.0)
    return _ahead(start, way, min(max(share, 0.0), 1.0))
