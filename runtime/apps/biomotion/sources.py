"""Whatever `watch` is given, as a point-light display."""

from pathlib import Path
from typing import NamedTuple, Optional

import numpy as np

from ....models.biomotion.takes import Take, find_action
from ....models.biomotion.watching import Lights, seen_from_front
from ...errors import InputError
from .actions import read_action
from .bvh import LONGEST_S
from .keypoints import read_keypoints
from .skeleton import read_take

SLOWEST_HZ = 10
_TABLES = (".csv", ".tsv", ".txt")
_VIEWS = ("the front", "+X", "behind", "-X")


class Showing(NamedTuple):
    lights: Lights
    strike_s: Optional[float] = None  # these are known only in three dimensions, and the observer is not told
    angle_deg: Optional[float] = None
    view: str = _VIEWS[0]


def read_showing(
    path: Optional[Path],
    limb: Optional[str],
    angle_deg: Optional[float] = None,
    heading_deg: Optional[float] = None,
    fps: Optional[float] = None,
) -> Showing:
    """Without a path, the built-in kick."""
    if path is None or path.suffix.lower() == ".bvh":
        if fps is not None:
            raise InputError("--fps: motion capture states its own rate; drop --fps")
        if angle_deg is not None or path is None:
            action, angle_deg = read_action(path, limb, heading_deg), angle_deg or 0.0
            showing = Showing(seen_from_front(action.aimed(angle_deg)), action.strike_s, angle_deg)
        else:
            showing = _as_recorded(read_take(path), limb, heading_deg)
    elif angle_deg is not None or heading_deg is not None:
        raise InputError(f"{path}: only a BVH file can be turned; drop --angle and --heading")
    elif path.suffix.lower() in _TABLES:
        showing = Showing(read_keypoints(path, fps))
    else:
        from .footage import read_footage  # only a video needs OpenCV

        showing = Showing(read_footage(path, fps, LONGEST_S))
    times_s = showing.lights.times_s
    if np.median(np.diff(times_s)) > 1.02 / SLOWEST_HZ:
        raise InputError(f"{path}: under {SLOWEST_HZ} frames a second; give times in seconds, or use --fps")
    if times_s[-1] > LONGEST_S:
        raise InputError(f"{path}: longer than {LONGEST_S // 60} minutes; cut out the action")
    return showing


def _as_recorded(take: Take, limb: Optional[str], heading_deg: Optional[float]) -> Showing:
    """The viewer stands on the axis that the ball goes nearest to, as a goalkeeper would."""
    try:
        action = find_action(take, limb, heading_deg)
    except ValueError:  # it may have been cut before the strike
        return Showing(seen_from_front(take))
    quarters = round(action.heading_deg / 90)
    angle_deg = action.heading_deg - 90 * quarters
    return Showing(seen_from_front(action.aimed(angle_deg)), action.strike_s, angle_deg, _VIEWS[quarters % 4])
