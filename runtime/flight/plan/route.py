"""What a list of mission items means to jink. What it would not fly as written, it refuses."""

import math
from typing import List, NamedTuple, Optional, Sequence, Tuple

from ...errors import InputError
from .. import geometry as g
from ..fence import Datum
from ..settings import MAX_PLAN_MPS, MIN_PLAN_MPS, FlightSettings

MAX_WAYPOINTS = 500
MAX_SPREAD_M = 2000.0  # from the first waypoint
MAX_HEIGHT_M = 500.0
MAX_HOLD_S = 3600.0
_HEADROOM_M = 0.5  # over the least height, below which a plan pauses

_WAYPOINT, _LOITER_TIME, _RETURN, _LAND, _TAKE_OFF, _CHANGE_SPEED = 16, 19, 20, 21, 22, 178  # MAV_CMD
_ABOVE_HOME, _ABOVE_SEA, _ABOVE_TERRAIN = (3, 6), (0, 5), (10, 11)  # MAV_FRAME


class Item(NamedTuple):
    name: str  # where it is in the file, for messages
    number: int  # as the ground station shows it
    frame: int
    command: int
    values: Tuple[float, ...]  # four parameters, latitude, longitude and altitude; NaN where unset
    continues: bool


class Waypoint(NamedTuple):
    number: int
    place: Optional[Tuple[int, int]]  # in 1e-7 degrees; None for straight up
    height_m: Optional[float]  # above home; None for level flight
    speed_mps: float  # on the way there
    hold_s: float = 0.0


class Route(NamedTuple):
    waypoints: Tuple[Waypoint, ...]
    last_mode: Optional[str] = None  # RTL or LAND, which the autopilot flies
    fenced: bool = False  # the file has a fence, which the autopilot must then have too


def route_of(items: Sequence[Item], settings: FlightSettings) -> Route:
    waypoints: List[Waypoint] = []
    speed_mps, last_mode = settings.plan_speed_mps, None
    for item in items:
        if last_mode:
            raise _refusal(item, "comes after the return or the landing; remove it")
        if not item.continues:
            raise _refusal(item, "does not continue by itself; turn its autocontinue on")
        if item.command == _CHANGE_SPEED:
            speed_mps = _speed_mps(item, speed_mps, settings.plan_speed_mps)
        elif item.command in (_WAYPOINT, _LOITER_TIME):
            height_m = _height_m(item, settings)
            waypoints.append(Waypoint(item.number, _place(item), height_m, speed_mps, _hold_s(item)))
        elif item.command == _TAKE_OFF:
            if waypoints:
                raise _refusal(item, "takes off after a waypoint; remove it")
            waypoints.append(Waypoint(item.number, None, _height_m(item, settings), speed_mps))
        elif item.command in (_RETURN, _LAND):
            last_mode = "RTL" if item.command == _RETURN else "LAND"
            if item.command == _LAND and any(map(_is_set, item.values[4:6])):
                waypoints.append(Waypoint(item.number, _place(item), None, speed_mps))
        else:
            raise _refusal(
                item,
                f"{_command_name(item.command)} is not flown by jink; "
                "remove it, or fly this as the autopilot's own mission",
            )
        if len(waypoints) > MAX_WAYPOINTS:
            raise _refusal(item, f"is past the limit of {MAX_WAYPOINTS} waypoints; split the plan")
    _check_spread(waypoints)
    return Route(tuple(waypoints), last_mode)


def _refusal(item: Item, why: str) -> InputError:
    return InputError(f"{item.name}: {why}")


def _is_set(value: float) -> bool:
    return value != 0 and not math.isnan(value)


def _command_name(command: int) -> str:
    from ..mavlink.protocol import mav  # pymavlink is slow to import

    known = mav.enums["MAV_CMD"].get(command)
    return f"{known.name} ({command})" if known else f"command {command}"


def _speed_mps(item: Item, present_mps: float, default_mps: float) -> float:
    kind, speed_mps = item.values[:2]
    if kind not in (0, 1):  # air speed and ground speed, which are one to a copter
        raise _refusal(item, "sets a speed other than the ground speed; remove it")
    if speed_mps in (-1, -2):
        return present_mps if speed_mps == -1 else default_mps
    if not MIN_PLAN_MPS <= speed_mps <= MAX_PLAN_MPS:
        raise _refusal(item, f"a speed of {speed_mps:g} m/s; give {MIN_PLAN_MPS:g} to {MAX_PLAN_MPS:g}")
    return speed_mps


def _place(item: Item) -> Tuple[int, int]:
    latitude, longitude = item.values[4:6]
    if item.frame not in _ABOVE_HOME + _ABOVE_SEA + _ABOVE_TERRAIN:
        raise _refusal(item, f"frame {item.frame} is not on the globe; give latitude and longitude")
    if not (abs(latitude) <= 85 and abs(longitude) <= 180 and (latitude or longitude)):
        raise _refusal(item, f"latitude {latitude:g}, longitude {longitude:g} is no place; put it on the map")
    return round(latitude * 1e7), round(longitude * 1e7)


def _height_m(item: Item, settings: FlightSettings) -> float:
    height_m, lowest_m = item.values[6], settings.min_height_m + _HEADROOM_M
    if item.frame not in _ABOVE_HOME:
        base = "the terrain" if item.frame in _ABOVE_TERRAIN else "sea level"
        kind = f"above {base}" if item.frame in _ABOVE_TERRAIN + _ABOVE_SEA else f"in frame {item.frame}"
        raise _refusal(item, f"its altitude is {kind}; make it relative to home")
    if not lowest_m <= height_m <= MAX_HEIGHT_M:
        raise _refusal(item, f"an altitude of {height_m:g} m; give {lowest_m:g} to {MAX_HEIGHT_M:g}")
    return height_m


def _hold_s(item: Item) -> float:
    hold_s = item.values[0] if _is_set(item.values[0]) else 0.0
    if not 0 <= hold_s <= MAX_HOLD_S:
        raise _refusal(item, f"a hold of {hold_s:g} s; give 0 to {MAX_HOLD_S:g}")
    if item.command == _WAYPOINT and _is_set(item.values[2]):
        raise _refusal(item, "has a pass radius, but jink flies to the point; set it to 0")
    if item.command == _WAYPOINT and _is_set(item.values[3]):
        raise _refusal(item, "has a heading, but the cameras must face the way; clear it")
    return hold_s


def _check_spread(waypoints: Sequence[Waypoint]) -> None:
    places = [(waypoint.number, waypoint.place) for waypoint in waypoints if waypoint.place]
    if not places:
        raise InputError("has no waypoint; add one")
    first = Datum(*places[0][1], g.ZERO, 0.0)
    for number, place in places:
        away_m = math.hypot(*first.local(*place))
        if away_m > MAX_SPREAD_M:
            raise InputError(
                f"item {number}: {away_m:.0f} m from the first waypoint; keep within {MAX_SPREAD_M:g} m"
            )
