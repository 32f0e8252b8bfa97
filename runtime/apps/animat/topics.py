"""What the animat records."""

from typing import Iterable, Iterator, NamedTuple, Optional, Tuple

import numpy as np

from ...record.recorder import Recorder
from ...record.topics import Topic
from .body import Pose
from .life import Moment


class Tick(NamedTuple):
    distance_m: Optional[float]  # None: no echo, or no reading
    stimulus_hz: float
    spike_times_ms: np.ndarray  # on the network's clock, which runs from before its lesson
    spike_neurons: np.ndarray
    powers: Tuple[int, ...]  # of motors A, B and C
    pose: Pose
    doubt: Optional[str]

    @classmethod
    def of(cls, moment: Moment) -> "Tick":
        action, (times_ms, neurons) = moment.action, moment.action.spikes
        distance_m = None if moment.distance_m == np.inf else moment.distance_m
        powers = tuple(moment.powers.get(name, 0) for name in "ABC")
        return cls(
            distance_m,
            action.stimulus_hz,
            times_ms,
            neurons.astype(np.uint16),
            powers,
            moment.pose,
            moment.doubt,
        )


TICK = Topic.of("/animat/tick", Tick)


def recorded(moments: Iterable[Moment], recorder: Recorder) -> Iterator[Moment]:
    """Each is handed over before anyone sees it, so that a kill loses none that was shown."""
    for moment in moments:
        recorder.write(TICK, moment.time_s, Tick.of(moment))
        yield moment
