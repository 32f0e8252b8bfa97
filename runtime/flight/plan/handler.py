"""The plan handler: which waypoint is next, and whether to go on. It proposes; the supervisor sends."""

import math
from typing import List, Literal, Optional

import msgspec

from ...perception.threat import Vector
from .. import geometry as g
from ..fence import MARGIN_M
from ..vehicle import Command, Order, Perception, Say, Vehicle
from .route import Route, Waypoint
from .steering import OVERRUN_M, Leg

MAX_APPROACH_M = 500.0  # to the waypoint that it sets off for; a plan from farther is for another field
ARRIVED_M, ARRIVED_MPS = 0.5, 0.5
SETTING_OFF_MPS = 1.0
_PERIOD_S, _LONGEST_STEP_S = 0.04, 0.2
_GAP_M = 0.5  # left between the target and anything seen
_BLOCKED_S = 1.0  # one frame's depth may be wrong
_ASTRAY_M = 3.0  # beyond the leash
_STUCK_S, _PROGRESS_M = 20.0, 0.5
_UNPLACED = "no position on the globe"


class Progress(msgspec.Struct):
    state: Literal["stopped", "running", "paused"] = "stopped"
    leg: Optional[Leg] = None  # only while running
    finished: bool = False  # its last waypoint was reached
    next_waypoint: int = 0  # an index
    stepped_s: float = -math.inf
    nearer_s: float = -math.inf  # when it last got nearer to the waypoint
    nearest_m: float = math.inf
    arrived_s: float = math.inf
    blocked_s: float = math.inf


class PlanHandler:
    """Each method that changes the `progress` returns what to tell the pilot."""

    def __init__(self, route: Optional[Route], progress: Progress) -> None:
        self.route, self.progress = route or Route(()), progress

    @property
    def leg(self) -> Optional[Leg]:
        return self.progress.leg

    @property
    def flying_to(self) -> Optional[int]:
        """The index of the waypoint, while the plan is running."""
        return self.progress.next_waypoint if self.leg else None

    def refusal(self, vehicle: Vehicle, order: Order, hindrance: Optional[str]) -> Optional[str]:
        """Why the order cannot be obeyed. A `hindrance` is a reason not to set off now."""
        if not self.route.waypoints:
            return "started without --plan"
        if self.progress.state == "stopped" and order.verb not in ("start", "run"):
            return "no plan is under way"
        if order.verb in ("pause", "stop"):
            return None
        if self.leg:  # a ground station repeats a command whose answer was lost
            return "it is running; stop it first" if order.first_item > self._waypoint.number else None
        return hindrance or self._objection(vehicle, self._first(order))

    def obey(self, now_s: float, vehicle: Vehicle, order: Order) -> List[Command]:
        """Only for an order that has no `refusal`."""
        if order.verb in ("pause", "stop"):
            return (self.pause if order.verb == "pause" else self.stop)("as ordered")
        if self.leg:
            return []
        progress = self.progress
        progress.next_waypoint, progress.state, progress.finished = self._first(order), "running", False
        texts = self._set_off(now_s, vehicle, vehicle.position_m)
        return [*texts, Say(f"plan: flying to item {self._waypoint.number}", urgent=False)]

    def pause(self, why: str) -> List[Command]:
        if not self.leg:
            return []
        self.progress.state, self.progress.leg = "paused", None
        return [Say(f"plan paused before item {self._waypoint.number}: {why}")]

    def stop(self, why: str) -> List[Command]:
        if self.progress.state == "stopped":
            return []
        self.progress.state, self.progress.leg = "stopped", None
        return [Say(f"plan ended before item {self._waypoint.number}: {why}")]

    def resume(self, now_s: float, vehicle: Vehicle) -> None:
        """Sets off along the leg from rest."""
        progress = self.progress
        assert progress.leg
        progress.leg.rejoin(vehicle)
        progress.stepped_s = progress.nearer_s = now_s
        progress.arrived_s = progress.blocked_s = progress.nearest_m = math.inf

    def fly(self, now_s: float, vehicle: Vehicle, perception: Optional[Perception]) -> List[Command]:
        """Moves the leg's target on. The plan may pause or finish instead."""
        progress, leg = self.progress, self.leg
        if leg is None or vehicle.datum is None:
            return self.pause(_UNPLACED)
        if perception and not leg.cleared and leg.lined_up(vehicle):
            # The tracker proves an obstacle only by flying at it, so look before setting off.
            needed_m = min(leg.left_m(vehicle), leg.leash_m) + _GAP_M
            leg.cleared = perception.free_m(g.unit(leg.direction) or g.UP) > needed_m
            progress.blocked_s = math.inf if leg.cleared else min(progress.blocked_s, now_s)
        if now_s < progress.stepped_s + _PERIOD_S:
            return []
        leg.goal_m = _goal_m(self._waypoint, leg.start_m, vehicle)
        ahead_m, left_m = leg.leash_m + OVERRUN_M, leg.left_m(vehicle)
        free_m = vehicle.fence.free_distance_m(vehicle.position_m, leg.direction, ahead_m)
        # An abandoned aircraft may run past the waypoint, so before a fence the target waits for it to slow.
        waiting = leg.cleared and free_m < ahead_m and free_m < leg.runout_m(vehicle)
        leg.advance(0.0 if waiting else min(now_s - progress.stepped_s, _LONGEST_STEP_S), vehicle)
        progress.stepped_s = now_s
        if left_m < ARRIVED_M and g.length(vehicle.velocity_mps) < ARRIVED_MPS:
            progress.arrived_s = min(progress.arrived_s, now_s)
        if left_m < progress.nearest_m - _PROGRESS_M or progress.arrived_s <= now_s:
            progress.nearest_m, progress.nearer_s = left_m, now_s
        trouble = self._trouble(now_s, vehicle, leg, fenced=free_m < min(left_m, ahead_m))
        if trouble:
            return self.pause(trouble)
        return self._go_on(now_s, vehicle, leg) if now_s >= progress.arrived_s + self._waypoint.hold_s else []

    @property
    def _waypoint(self) -> Waypoint:
        return self.route.waypoints[self.progress.next_waypoint]

    def _first(self, order: Order) -> int:
        """The index of the waypoint that the order sets off for."""
        if order.verb == "start" or self.progress.state == "stopped":
            return sum(waypoint.number < order.first_item for waypoint in self.route.waypoints)
        return self.progress.next_waypoint

    def _set_off(self, now_s: float, vehicle: Vehicle, start_m: Vector) -> List[Command]:
        waypoint = self._waypoint
        self.progress.leg = leg = Leg(start_m, _goal_m(waypoint, start_m, vehicle), waypoint.speed_mps)
        self.resume(now_s, vehicle)
        top_mps = leg.top_mps(vehicle)
        if top_mps < waypoint.speed_mps:
            return [Say(f"plan: only {top_mps:.1f} m/s, since {vehicle.firmware.name} is set to stop gently")]
        return []

    def _go_on(self, now_s: float, vehicle: Vehicle, leg: Leg) -> List[Command]:
        progress, reached = self.progress, Say(f"plan: reached item {self._waypoint.number}", urgent=False)
        if progress.next_waypoint + 1 < len(self.route.waypoints):
            progress.next_waypoint += 1
            return [reached, *self._set_off(now_s, vehicle, leg.goal_m)]
        progress.state, progress.leg, progress.finished = "stopped", None, True
        return [reached, Say("plan finished", urgent=False)]

    def _trouble(self, now_s: float, vehicle: Vehicle, leg: Leg, fenced: bool) -> Optional[str]:
        target_m = leg.target.position_m
        if not math.dist(target_m, vehicle.position_m) <= leg.leash_m + _ASTRAY_M:
            return "off its track"
        if fenced or vehicle.fence.depth_m(target_m) <= 0:
            return "fence ahead"
        if not leg.top_mps(vehicle):
            return f"{vehicle.firmware.name} stops too gently; raise {vehicle.firmware.stop_parameters}"
        if now_s > self.progress.blocked_s + _BLOCKED_S:
            return "obstacle ahead"
        return "getting no nearer" if now_s > self.progress.nearer_s + _STUCK_S else None

    def _objection(self, vehicle: Vehicle, first: int) -> Optional[str]:
        waypoints, at_m = self.route.waypoints[first:], vehicle.position_m
        if not waypoints:
            return "it has no such item"
        if vehicle.datum is None:
            return _UNPLACED
        if g.length(vehicle.velocity_mps) > SETTING_OFF_MPS:
            return "hover first"
        if self.route.fenced and not (vehicle.fence.stay_in or vehicle.fence.stay_out):
            return "upload and enable the file's fence"
        approach = next((waypoint for waypoint in waypoints if waypoint.place), waypoints[0])
        away_m = math.dist(_goal_m(approach, at_m, vehicle), at_m)
        if away_m > MAX_APPROACH_M:
            return f"item {approach.number} is {away_m:.0f} m away, over {MAX_APPROACH_M:g}"
        for waypoint in waypoints:
            at_m = _goal_m(waypoint, at_m, vehicle)
            if vehicle.fence.depth_m(at_m) <= MARGIN_M:
                return f"item {waypoint.number} is beyond the fence"
        return None


def _goal_m(waypoint: Waypoint, start_m: Vector, vehicle: Vehicle) -> Vector:
    datum = vehicle.datum
    assert datum is not None
    down_m = start_m[2] if waypoint.height_m is None else datum.home_down_m - waypoint.height_m
    if waypoint.place is None:  # a take-off, which never descends
        return (start_m[0], start_m[1], min(down_m, start_m[2]))
    return (*datum.local(*waypoint.place), down_m)
