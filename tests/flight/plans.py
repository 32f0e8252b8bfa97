"""Plan files as the ground stations write them."""

import json
import math

from jink.runtime.flight.fence import METRES_PER_UNIT
from jink.runtime.sim.aircraft.autopilot_port import HOME

HOME_DEG = (HOME[0] / 1e7, HOME[1] / 1e7)


def _items(rows, home):
    """A row is a command, metres north and east of `home` or None, an altitude, and any parameters."""
    for command, north_m, east_m, height_m, *parameters in rows:
        place = (0, 0)
        if north_m is not None:
            east_m /= math.cos(math.radians(home[0]))
            place = [round(at + off / METRES_PER_UNIT / 1e7, 7) for at, off in zip(home, (north_m, east_m))]
        yield command, [*parameters, *(0,) * (4 - len(parameters)), *place, height_m]


def waypoint_file(rows, home=HOME_DEG, frame=3):
    lines = ["QGC WPL 110", f"0\t1\t0\t16\t0\t0\t0\t0\t{home[0]}\t{home[1]}\t488.0\t1"]
    for number, (command, values) in enumerate(_items(rows, home), 1):
        lines.append("\t".join([f"{number}\t0\t{frame}\t{command}", *(f"{n:.8f}" for n in values), "1"]))
    return "\n".join(lines) + "\n"


def simple_items(rows, frame=3):
    return [
        {"type": "SimpleItem", "autoContinue": True, "command": command, "frame": frame, "params": values}
        for command, values in _items(rows, HOME_DEG)
    ]


def plan_file(items, **more):
    mission = {"version": 2, "hoverSpeed": 5, "plannedHomePosition": [*HOME_DEG, 488], "items": items}
    fence = {"version": 2, "circles": [], "polygons": []}
    plan = {"fileType": "Plan", "version": 1, "mission": mission, "geoFence": fence, **more}
    return json.dumps(plan, indent=4)
