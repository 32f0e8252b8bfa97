"""Chooses the earlier frames that a frame is compared with, by their age and not by their count."""

import math

import numpy as np

from ....kernels.uav.motion import NOW, OLD, RECENT
from ....kernels.uav.plan import SLOTS

SPACING_S = 0.19  # between the frames that are kept
OLD_S = 1.2
FORGOTTEN_S = 10.0


class History:
    def __init__(self) -> None:
        self.slots = np.zeros(3, np.int32)
        self._kept_s = [-math.inf] * SLOTS

    def advance(self, time_s: float) -> np.ndarray:
        """The `slots` of `kernels.uav.motion` for a frame."""
        kept_s = self._kept_s
        if not 0 < time_s - max(kept_s) < FORGOTTEN_S:
            kept_s[:] = [-math.inf] * SLOTS
        spare, *others = sorted(range(SLOTS), key=kept_s.__getitem__)
        usable = [slot for slot in others if time_s - kept_s[slot] < FORGOTTEN_S]  # oldest first
        for which, age_s in ((RECENT, SPACING_S), (OLD, OLD_S)):
            aged = [slot for slot in usable if time_s - kept_s[slot] >= age_s]
            self.slots[which] = aged[-1] if aged else usable[0] if usable else -1
        self.slots[NOW] = spare
        if time_s - max(kept_s) >= SPACING_S:
            kept_s[spare] = time_s
        return self.slots
