"""The STATUSTEXT messages that tell the pilot what jink is not doing and why, limited in rate."""

import math
import re
import textwrap
import unicodedata
from typing import List, Optional

import msgspec

from ..perception.threat import Threat
from . import geometry as g
from .vehicle import Action, Command, Say, Vehicle

_SETTLED_S = 0.5  # a reason to stand down is told once it has lasted this long
_WARN_PERIOD_S = 2.0
_OFF_AXIS = math.tan(math.radians(10))  # nearer to an axis than this, only that axis is named
PREFIX = "jink: "
_WIDTH = 50 - len(PREFIX)  # a STATUSTEXT holds 50 bytes, and not every ground station joins chunks


def lines_of(text: str) -> List[str]:
    """As ASCII that fits, broken at the strongest punctuation, so that each line can be read alone."""
    plain = unicodedata.normalize("NFKC", text).encode("ascii", "replace").decode()
    return _broken(" ".join(plain.split()), ";:,")


def _broken(text: str, marks: str) -> List[str]:
    if len(text) <= _WIDTH:
        return [text]
    if not marks:
        return textwrap.wrap(text, _WIDTH, break_on_hyphens=False)
    lines: List[str] = []
    for phrase in re.split(f"(?<={marks[0]}) ", text):
        first, *rest = _broken(phrase, marks[1:])
        if lines and len(lines[-1]) + 1 + len(first) <= _WIDTH:
            first = f"{lines.pop()} {first}"
        lines += [first, *rest]
    return lines


class StatusTexts(msgspec.Struct):
    """What the pilot was last told, and when."""

    told: Optional[str] = ""  # a reason not to act; None is "ready"
    reason: Optional[str] = ""  # the present one
    reason_s: float = -math.inf
    warned_s: float = -math.inf

    def standing(self, now_s: float, reason: Optional[str], vehicle: Vehicle, act: bool) -> List[Command]:
        """Says "ready", or why not, when that has changed."""
        if reason != self.reason:
            self.reason, self.reason_s = reason, now_s
        if reason == self.told or (reason and now_s < self.reason_s + _SETTLED_S):
            return []
        self.told, urgent = reason, act and (vehicle.armed or vehicle.objection is not None)
        return [Say(f"not acting: {reason}", urgent) if reason else Say("ready", urgent=False)]

    def threat(self, now_s: float, threat: Threat, would: Action, reason: str) -> List[Command]:
        """Warns of a threat that is not acted on."""
        if now_s < self.warned_s + _WARN_PERIOD_S:
            return []
        self.warned_s = now_s
        return [Say(f"{describe(threat)}; no {'brake' if would == 'brake' else 'dodge'}: {reason}")]


def describe(threat: Threat) -> str:
    """Such as "Object 5 m ahead left, 0.9 s", without whatever is not known."""
    words, depth_m, ttc_s = ["Obstacle" if threat.fixed else "Object"], threat.depth_m, threat.ttc_s
    if depth_m is not None and math.isfinite(depth_m):
        words.append(f"{depth_m:.0f} m")
    timed = ttc_s is not None and math.isfinite(ttc_s)
    if ttc_s and timed and threat.miss_m and threat.velocity_mps:
        forward_m, right_m, _ = g.add(threat.miss_m, threat.velocity_mps, -ttc_s)
        if abs(forward_m) > abs(right_m) * _OFF_AXIS:
            words.append("ahead" if forward_m > 0 else "behind")
        if abs(right_m) > abs(forward_m) * _OFF_AXIS:
            words.append("right" if right_m > 0 else "left")
    return " ".join(words) + (f", {ttc_s:.1f} s" if timed else "")
