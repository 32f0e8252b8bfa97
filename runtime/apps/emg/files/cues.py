"""What a user is asked to hold, and for how long."""

import random
from typing import List, NamedTuple, Sequence

from .....models.gestures.takes import RATE_HZ, REST

RECALIBRATION_S = 10.0
# The names that jink gives to the usual gestures, and how each is made.
HOW = {
    REST: "relax your hand",
    "fist": "close your hand",
    "palm": "spread your fingers",
    "flexion": "bend your wrist towards the palm",
    "extension": "bend your wrist back",
    "radial": "tilt your hand towards the thumb",
    "ulnar": "tilt your hand towards the little finger",
    "pronation": "turn your palm down",
    "supination": "turn your palm up",
}


class Cue(NamedTuple):
    gesture: str
    change_s: float  # to get into it, which is not labelled
    hold_s: float
    how: str = ""

    @property
    def samples(self) -> int:
        return round((self.change_s + self.hold_s) * RATE_HZ)


def calibration(gestures: Sequence[str], series: int) -> List[Cue]:
    """Each series has every gesture once, in a new order, as in the paper."""
    shuffler = random.Random(0)
    order = [name for _ in range(series) for name in shuffler.sample(list(gestures), len(gestures))]
    cues = [Cue(name, 1.2, 2.0, HOW.get(name, "")) for name in order]
    # Fidgeting must be learnt as rest, or it would be taken for the nearest gesture.
    return cues + [Cue(REST, 1.2, 4.0, "keep your hand limp, and move your arm about")] * (REST in gestures)


def recalibration(gestures: Sequence[str]) -> List[Cue]:
    """Ten seconds of signal, shared among the gestures."""
    return [Cue(name, 1.0, max(RECALIBRATION_S / len(gestures), 0.5), HOW.get(name, "")) for name in gestures]
