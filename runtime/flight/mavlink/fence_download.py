"""Reads the autopilot's fence, and places it in the local frame."""

import math
from typing import Dict, List, Optional, Tuple

from ..fence import Circle, Datum, Fence, Point, Polygon, Zone
from ..firmware.base import FenceLimits, Height
from .parameters import Parameters
from .protocol import Message, mav

MAX_ITEMS = 1000
_POLYGONS = (mav.MAV_CMD_NAV_FENCE_POLYGON_VERTEX_INCLUSION, mav.MAV_CMD_NAV_FENCE_POLYGON_VERTEX_EXCLUSION)
_CIRCLES = (mav.MAV_CMD_NAV_FENCE_CIRCLE_INCLUSION, mav.MAV_CMD_NAV_FENCE_CIRCLE_EXCLUSION)


class FenceDownload:
    """The last complete list of the fence's zones stays in force while the next is downloaded."""

    def __init__(self, parameters: Parameters) -> None:
        self.items: Optional[List[Message]] = None
        self.home: Optional[Tuple[int, int]] = None
        self.switched_on = False  # by a switch or on take-off, whatever the parameter says
        self._parameters = parameters
        self.bases_m: Dict[str, float] = {}  # the heights of the sea and the terrain above home, once known
        self._limits = FenceLimits()
        self._count = 0
        self._arriving: List[Message] = []

    @property
    def follows_terrain(self) -> bool:
        return any(height and height.above == "terrain" for height in self._limits[2:])

    @property
    def next_item(self) -> Optional[int]:
        return len(self._arriving) if len(self._arriving) < self._count else None

    def on_count(self, count: int) -> None:
        self._count, self._arriving = min(count, MAX_ITEMS), []
        if not count:
            self.items = []

    def on_item(self, item: Message) -> None:
        if item.seq == self.next_item:
            self._arriving.append(item)
            if self.next_item is None:
                self.items = self._arriving

    def fence(self, datum: Optional[Datum]) -> Optional[Fence]:
        """None while there is known to be a fence, but not where."""
        limits = self._limits = self._parameters.firmware.fence(self._parameters.values, self.switched_on)
        items = self.items or [] if limits.zones else []
        if limits.zones and self.items is None and self._count:
            return None
        if datum is None:
            if items:
                return None
            datum = Datum(0, 0, (0.0, 0.0, 0.0), 0.0)  # home is then taken to be the local origin

        zones: Tuple[List[Zone], List[Zone]] = ([], [])
        if limits.radius_m is not None:
            centre = datum.local(*self.home) if self.home and datum.latitude else (0, 0)
            zones[0].append(Circle(centre, limits.radius_m))
        corners: List[Point] = []
        for item in items:
            if item.command in _CIRCLES:
                zones[_CIRCLES.index(item.command)].append(Circle(datum.local(item.x, item.y), item.param1))
            elif item.command in _POLYGONS:
                corners.append(datum.local(item.x, item.y))
                if len(corners) >= item.param1:
                    zones[_POLYGONS.index(item.command)].append(Polygon(tuple(corners)))
                    corners = []
        top_m = self._down_m(limits.ceiling, datum) if limits.ceiling else -math.inf
        bottom_m = self._down_m(limits.floor, datum) if limits.floor else math.inf
        if top_m is None or bottom_m is None:
            return None
        return Fence(tuple(zones[0]), tuple(zones[1]), top_m, bottom_m)

    def _down_m(self, height: Height, datum: Datum) -> Optional[float]:
        base_m = {"home": 0.0, "origin": datum.home_down_m, **self.bases_m}.get(height.above)
        return None if base_m is None else datum.home_down_m - base_m - height.metres
