"""What a run leaves for its picture. It grows with the distance travelled, and not with the time."""

import math
from collections import deque
from typing import Deque, List, Optional, Tuple

import numpy as np

from .arena import SNOUT_AT_M
from .body import Pose
from .brain import TICK_S
from .life import Moment
from .wiring import Spikes

BEFORE_BITE_S, AFTER_BITE_S = 4.0, 1.0
_STRIDE_M = 0.01


class Trail:
    def __init__(self, brain_time_ms: float) -> None:
        """`brain_time_ms` is the network's clock at the run's start."""
        self.time_s = self.travelled_m = 0.0
        self.path: List[Tuple[float, float]] = [(0.0, 0.0)]
        self.bites: List[Tuple[float, float]] = []
        self.first_bite_s: Optional[float] = None
        self._origin_ms = brain_time_ms
        self._ticks: Deque[Spikes] = deque(maxlen=round((BEFORE_BITE_S + AFTER_BITE_S) / TICK_S))
        self._raster_end_s = 0.0

    def add(self, moment: Moment, pose: Pose) -> None:
        self.time_s = moment.time_s
        stride_m = math.dist(pose[:2], self.path[-1])
        if stride_m >= _STRIDE_M:
            self.travelled_m += stride_m
            self.path.append(pose[:2])
        if moment.bites:
            self.bites.append(pose.ahead(SNOUT_AT_M))
            self.first_bite_s = self.first_bite_s or moment.time_s
        if self.first_bite_s is None or moment.time_s <= self.first_bite_s + AFTER_BITE_S:
            self._ticks.append(moment.action.spikes)
            self._raster_end_s = moment.time_s

    def raster(self) -> Tuple[Spikes, Tuple[float, float]]:
        """The spikes around the first bite, or else the last ones, on the run's clock; and their span."""
        times_ms, neurons = map(np.concatenate, zip(*self._ticks))
        end_s = self._raster_end_s
        return Spikes(times_ms - self._origin_ms, neurons), (end_s - len(self._ticks) * TICK_S, end_s)
