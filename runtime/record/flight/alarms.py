"""Groups a flight's alarming frames into alarms, and says what was done about each.

The terminal, the live view and the report all take their counts and their words from here.
"""

import math
from typing import Any, Dict, Literal, NamedTuple, Optional, Tuple

from ...flight import geometry as g
from ...flight.vehicle import Reaction
from ...perception.threat import Threat, Vector

SAME_ALARM_S = 0.5  # an alarm that returns within this time is the same one
_MAX_GAP_S = 2.0  # no push outlasts a longer gap between two frames
_SAME_DODGE_COS = math.cos(math.radians(10))
_DEAD_ON_M = 0.05
_SIDES = {"forward": "in front", "back": "behind", "up": "above", "down": "below"}
_DOING = {"brake": "braking", "hand back": "handing back", "hold": "holding", "plan": "flying the plan"}


class AlarmResponse(NamedTuple):
    """One thing that was done about an alarm. "busy" means that a manoeuvre was already under way."""

    kind: Literal["dodge", "brake", "warning", "busy"]
    text: str
    direction: Optional[Vector] = None  # in the body frame when it began


class Alarm(NamedTuple):
    """A run of alarming frames. `frame` and `threat` are of the first."""

    number: int  # counted from 1
    start_s: float
    end_s: float
    frame: int
    threat: Threat
    responses: Tuple[AlarmResponse, ...] = ()

    @property
    def flown(self) -> Optional[AlarmResponse]:
        """The last dodge or brake that was begun for it."""
        return next((each for each in self.responses[::-1] if each.kind in ("dodge", "brake")), None)

    @property
    def warned_only(self) -> bool:
        return not self.flown and any(each.kind == "warning" for each in self.responses)

    @property
    def outcome(self) -> str:
        """What was done, such as "Dodged left; then braked"."""
        text = "; then ".join(each.text for each in self.responses)
        return text[:1].upper() + text[1:]

    @property
    def line(self) -> str:
        """The alarm as the terminal prints it."""
        return f"{self.start_s:8.3f} s  frame {self.frame}: ALARM, {describe(self.threat)}. {self.outcome}"


class DodgeArrow(NamedTuple):
    """The dodge to draw on a frame: one that is being flown, or one that was only proposed."""

    direction: Vector
    flown: bool


class AlarmLog:
    """Counts the alarms, and keeps the latest. Call `update` for every frame event, with a frame or not."""

    def __init__(self) -> None:
        self.alarm: Optional[Alarm] = None
        self.arrow: Optional[DodgeArrow] = None  # for the last frame event
        self.heading = ""  # of the dodge being flown, in words, if its start was seen
        self.dodges = self.brakes = self.acted = self.warned_only = 0  # the last two count alarms
        self._time_s, self._flying = -math.inf, "none"
        self._world_direction: Optional[Vector] = None  # of the dodge being flown

    @property
    def alarms(self) -> int:
        return self.alarm.number if self.alarm else 0

    @property
    def totals(self) -> str:
        return f"alarms: {self.alarms}, dodges: {self.dodges}, brakes: {self.brakes}"

    @property
    def counts(self) -> Dict[str, int]:
        return {name: getattr(self, name) for name in ("alarms", "acted", "warned_only", "dodges", "brakes")}

    def update(
        self, time_s: float, frame: int, threat: Optional[Threat], reaction: Reaction, attitude: Any = None
    ) -> Optional[AlarmResponse]:
        """Takes a frame event, and returns the response that it adds to `alarm`, if any.

        `attitude` is the frame's 3 x 3 rotation from body axes to world axes.
        """
        flying = reaction.action if reaction.acted else "none"
        was_flying = self._flying if time_s < self._time_s + _MAX_GAP_S else "none"
        self._time_s, self._flying, self.arrow, response = time_s, flying, None, None
        if flying != "dodge" or was_flying != "dodge":
            self.heading, self._world_direction = "", None
        if flying == "dodge" and reaction.direction:
            self.arrow = DodgeArrow(reaction.direction, True)
        if not (threat and threat.alarm):
            return None

        alarm = self.alarm
        if alarm is None or time_s >= alarm.end_s + SAME_ALARM_S:
            alarm = Alarm(self.alarms + 1, time_s, time_s, frame, threat)
        if flying == "dodge" and self._begins_dodge(reaction.direction or g.ZERO, attitude):
            self.heading = direction_words(reaction.direction or g.ZERO)
            response = AlarmResponse("dodge", f"dodged {self.heading}", reaction.direction)
        elif flying == "brake" and (threat.fixed or was_flying not in ("dodge", "brake")):
            # Any other brake is the end of a dodge.
            response = (
                None if alarm.flown and alarm.flown.kind == "brake" else AlarmResponse("brake", "braked")
            )
        elif not reaction.acted:
            response = _refusal(alarm, threat, reaction)
        elif not alarm.responses:
            doing = _DOING.get(flying, f"dodging {self.heading}")
            response = AlarmResponse(
                "busy", f"no new {'brake' if threat.fixed else 'dodge'} (already {doing})"
            )
        self._extend(alarm, time_s, response)
        return response

    def _begins_dodge(self, direction: Vector, attitude: Any) -> bool:
        """Whether this is a push's first frame.

        One push can end and the next begin between two frames. A push keeps its direction in world axes,
        however the aircraft tilts, so a change of that direction is a new one.
        """
        before, now = self._world_direction, None if attitude is None else g.to_world(attitude, direction)
        self._world_direction = now or before
        return not self.heading or bool(before and now and g.dot(before, now) < _SAME_DODGE_COS)

    def _extend(self, before: Alarm, time_s: float, response: Optional[AlarmResponse]) -> None:
        added = (response,) if response else ()
        self.alarm = alarm = before._replace(end_s=time_s, responses=before.responses + added)
        if response:
            self.dodges += response.kind == "dodge"
            self.brakes += response.kind == "brake"
            self.acted += bool(alarm.flown) - bool(before.flown)
            self.warned_only += alarm.warned_only - before.warned_only
        if self._flying == "none" and not alarm.flown:
            proposed = next((each.direction for each in alarm.responses if each.direction), None)
            self.arrow = DodgeArrow(proposed, False) if proposed else None


def _refusal(alarm: Alarm, threat: Threat, reaction: Reaction) -> Optional[AlarmResponse]:
    """Words a manoeuvre that was refused, once for each reason.

    Only an alarm's first direction is named, as later ones can contradict it.
    """
    manoeuvre = "brake" if threat.fixed or reaction.action == "brake" else "dodge"
    again = "further " * any(each.kind == manoeuvre for each in alarm.responses)
    text = f"no {again}{manoeuvre}" + f" ({reaction.standing_down})" * bool(reaction.standing_down)
    if any(each.text.startswith(text) for each in alarm.responses):
        return None
    direction = reaction.direction or threat.escape
    if manoeuvre == "brake" or not direction or any(each.direction for each in alarm.responses):
        return AlarmResponse("warning", text)
    return AlarmResponse("warning", f"{text}; would go {direction_words(direction)}", direction)


def direction_words(direction: Vector) -> str:
    """Words a body-frame unit vector, such as "left, back and up"."""
    words = g.in_words(direction)
    return words.replace(" and ", ", ", words.count(" and ") - 1)


def pass_offset(threat: Threat) -> Optional[Vector]:
    """Returns where a moving object will pass, from the aircraft, in the body frame.

    One camera gives no distance. It tells only left from right, by its escape, and the result is then a
    unit vector.
    """
    if threat.fixed:
        return None
    if threat.miss_m is not None:
        return threat.miss_m if g.finite(threat.miss_m) else None
    if threat.escape and abs(threat.escape[1]) > 0.4:
        return 0.0, -math.copysign(1.0, threat.escape[1]), 0.0
    return None


def describe(threat: Optional[Threat]) -> str:
    """Words a threat, such as "5.8 m away, 1.03 s to contact, passing 0.24 m right and below"."""
    if threat is None:
        return "nothing tracked"
    parts = ["fixed obstacle"] * threat.fixed
    if threat.depth_m is not None:
        parts.append(f"{threat.depth_m:.1f} m away")
    if threat.ttc_s is not None:
        parts.append(f"{threat.ttc_s:.2f} s to {'contact' if threat.alarm else 'its nearest'}")
    if offset := pass_offset(threat):
        side = direction_words(g.unit(offset) or g.ZERO)
        for way, place in _SIDES.items():
            side = side.replace(way, place)
        if threat.miss_m is None:
            parts.append(f"passing on the {side}")
        else:
            miss_m = g.length(offset)
            parts.append("dead on" if miss_m < _DEAD_ON_M else f"passing {miss_m:.2f} m {side}")
    return ", ".join(parts) or "distance unknown"
