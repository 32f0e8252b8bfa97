"""A simulated copter on a real link, under frames that were rendered beforehand."""

from contextlib import contextmanager
from itertools import islice
from typing import Iterator, List, Optional, Tuple

import numpy as np

from ...runtime.flight import clerk
from ...runtime.flight.settings import FlightSettings
from ...runtime.sim.aircraft.airframes import AIRFRAMES
from ...runtime.sim.aircraft.autopilot import Autopilot
from ...runtime.sim.aircraft.copter import Copter
from ...runtime.sim.aircraft.lockstep import Lockstep
from ...runtime.sim.scenes.scene import Scene

LINK_UP_S = 3.0
CUT_S = 0.5  # on the frames' clock, between two scenes, so that the tracker starts afresh
Pair = Tuple[np.ndarray, np.ndarray]


def rendered(scene: Scene, most: Optional[int] = None) -> List[Pair]:
    return [(np.array(left), np.array(right)) for _, left, right in islice(scene.frames(), most)]


@contextmanager
def hovering(settings: FlightSettings) -> Iterator[Lockstep]:
    """Its link is up, and what jink tells a pilot is not printed."""

    def unheard(_: object) -> bool:
        return False

    clerk.log.addFilter(unheard)
    try:
        with Lockstep(Autopilot(Copter(AIRFRAMES["copter-tuned"])), settings) as world:
            world.advance(LINK_UP_S)
            yield world
    finally:
        clerk.log.removeFilter(unheard)
