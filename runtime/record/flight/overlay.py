"""What is drawn on a frame: the object's box, the side on which it will pass, and the dodge."""

from typing import Dict, NamedTuple, Optional, Sequence, Tuple

import numpy as np

from ...camera.frame import Rig
from ...camera.rectify import captured_box
from ...flight import geometry as g
from ...perception.evidence import Evidence
from ...perception.threat import Threat, Vector
from .alarms import DodgeArrow, pass_offset
from .messages import FrameDecision

_MIN_ACROSS = 0.25  # of a dodge's direction; one that is mostly along the view has no arrow
_HALFWAY_M = 0.25  # a pass this far off is drawn halfway to the inset's edge
_SAME_BOX_PX = 1.5


class Overlay(NamedTuple):
    """The marks on one frame. `passing` and `dodge` are right + down * 1j, and no longer than 1."""

    alarm: bool
    box: Optional[Tuple[int, int, int, int]]  # in the left picture as captured
    measured: bool  # the box is of something detected in this frame, and not predicted from its track
    passing: Optional[complex]
    dodge: Optional[complex]
    flown: bool


def overlay_of(
    decision: FrameDecision,
    arrow: Optional[DodgeArrow],
    evidence: Evidence,
    rig: Rig,
    camera_to_body: Sequence[Vector],
) -> Overlay:
    """Works out a frame's marks. `arrow` is the alarm log's for this frame."""

    def across(vector: Vector) -> complex:
        return complex(
            *(sum(part * row[axis] for part, row in zip(vector, camera_to_body)) for axis in (0, 1))
        )

    threat, box, measured, passing, dodge = decision.threat, None, False, None, None
    if threat and threat.box and decision.eyes[0]:
        box, measured = captured_box(rig, threat.box), is_measured(threat, evidence, rig)
    if threat and (offset := inset_offset(threat)):
        passing = across(offset)
    if arrow and abs(across(arrow.direction)) > _MIN_ACROSS:
        dodge = across(arrow.direction)
    return Overlay(bool(threat and threat.alarm), box, measured, passing, dodge, bool(arrow and arrow.flown))


def inset_offset(threat: Threat) -> Optional[Vector]:
    """Returns where the object will pass, shrunk into the unit ball so that a near pass shows its side."""
    offset = pass_offset(threat)
    return offset and g.scale(offset, 1 / (g.length(offset) + _HALFWAY_M))


def is_measured(threat: Threat, evidence: Evidence, rig: Rig) -> bool:
    """Whether the threat's box is that of a detection in its own frame's evidence.

    Asking the evidence, and not the tracker, makes this work on every release's recordings.
    """
    if threat.box is None:
        return False
    if threat.fixed or threat == evidence.verdict:  # from the depth map, or from a published model
        return True
    corners = np.cumsum(np.reshape(threat.box, (2, 2)), axis=0)
    for table in (evidence.detections, evidence.blobs, evidence.uav_boxes, evidence.looms):
        if table is None:
            continue
        rows = table[table[:, 2] > 0]
        # The rows of all begin with a place and a size.
        centres, halves = rows[:, :2] + 0.5, rows[:, 2:4]
        if table is evidence.uav_boxes:
            centres, halves = rows[:, :2] + halves / 2, halves / 2
        if table is evidence.looms:  # several patches make one box
            found = (centres >= corners[0]) & (centres <= corners[1])
        else:
            boxes = np.clip(np.hstack([centres - halves, centres + halves]), 0, (rig.width, rig.height) * 2)
            found = np.abs(boxes - corners.ravel()) <= _SAME_BOX_PX
        if found.all(axis=1).any():
            return True
    return False


def arrow_ends(overlay: Overlay, rig: Rig) -> Optional[Tuple[float, float, float, float]]:
    """Returns the x and y of the arrow's tail, which is the middle of the inset, and of its tip."""
    if overlay.dodge is None:
        return None
    middle, radius = place_inset(overlay.box, rig.width, rig.height)
    tip = middle + 0.9 * radius * overlay.dodge / abs(overlay.dodge)
    return middle.real, middle.imag, tip.real, tip.imag


def svg_paths(overlay: Overlay, rig: Rig) -> Dict[str, str]:
    """Returns each SVG path by its CSS class, from the bottom layer up.

    The pass and the dodge are directions from the aircraft, not places in the picture, so they stand in an
    inset round a sign of the aircraft.
    """
    paths, (middle, radius) = {}, place_inset(overlay.box, rig.width, rig.height)
    if overlay.box:  # it stands a little off, so that it does not hide a small object
        (x, y, width, height), gap = overlay.box, rig.width / 128
        path = f"M{x - gap:.0f} {y - gap:.0f}h{width + 2 * gap:.0f}v{height + 2 * gap:.0f}H{x - gap:.0f}z"
        paths["box" if overlay.measured else "box predicted"] = path
    if overlay.passing is None and overlay.dodge is None:
        return paths
    left, right = _point(middle - radius), _point(middle + radius)
    paths["inset"] = f"M{left}A1 1 0 0 0 {right}A1 1 0 0 0 {left}"
    rotors = (-1 - 0.4j, -0.35 - 0.4j), (0.35 - 0.4j, 1 - 0.4j)
    arms = (-0.68 - 0.4j, -0.68, 0.68, 0.68 - 0.4j)
    paths["aircraft"] = _strokes(middle, 0.3 * radius, *rotors, arms)
    if ends := arrow_ends(overlay, rig):
        head = 0.7 + 0.2j, 1, 0.7 - 0.2j
        shape = _strokes(middle, complex(*ends[2:]) - middle, (0, 1), head)
        paths["arrow" if overlay.flown else "arrow proposed"] = shape
    if overlay.passing is not None:
        place = middle + 0.9 * radius * overlay.passing
        paths["pass"] = _strokes(place, 0.11 * radius, (-1 - 1j, 1 + 1j), (-1 + 1j, 1 - 1j))
    return paths


def place_inset(box: Optional[Sequence[float]], width: int, height: int) -> Tuple[complex, float]:
    """Returns the inset's middle and radius: at the bottom left, or the right if it would hide the box."""
    radius = 0.17 * min(width, height)
    x = 1.1 * radius
    if box and box[0] < 2 * x and box[1] + box[3] > height - 2 * x:
        return complex(width - x, height - x), radius
    return complex(x, height - x), radius


def _strokes(origin: complex, scale: complex, *lines: Sequence[complex]) -> str:
    return "".join("M" + "L".join(_point(origin + scale * point) for point in line) for line in lines)


def _point(point: complex) -> str:
    return f"{point.real:.1f} {point.imag:.1f}"
