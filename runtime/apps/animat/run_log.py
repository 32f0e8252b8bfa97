"""What the animat records."""

import math
from collections import deque
from typing import Any, Deque, Iterable, Iterator, List, NamedTuple, Optional, Sequence, Tuple

import numpy as np

from ...record.recorder import Recorder
from ...record.topics import Topic, store_as
from .arena import HALF_SIDE_M, SNOUT_AT_M, Arena
from .brain import TICK_S
from .circuit import CULTURE_SIZE, EXCITATORY, Role
from .controller import AnimatTick, PlanarPose
from .network import Spikes


class TickMessage(NamedTuple):
    distance_m: Optional[float]  # None: no echo, or no reading
    stimulus_hz: float
    spike_times_ms: np.ndarray  # on the network's clock, which runs from before its lesson
    spike_neurons: np.ndarray
    powers: Tuple[int, ...]  # of motors A, B and C
    pose: PlanarPose
    doubt: Optional[str]

    @classmethod
    def of(cls, moment: AnimatTick) -> "TickMessage":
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


store_as(PlanarPose, "Pose", "x_m y_m heading_rad")
store_as(TickMessage, "Tick", "distance_m stimulus_hz spike_times_ms spike_neurons powers pose doubt")
TICK = Topic.of("/animat/tick", TickMessage)


def recorded(moments: Iterable[AnimatTick], recorder: Recorder) -> Iterator[AnimatTick]:
    """Each is handed over before anyone sees it, so that a kill loses none that was shown."""
    for moment in moments:
        recorder.write(TICK, moment.time_s, TickMessage.of(moment))
        yield moment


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

    def add(self, moment: AnimatTick, pose: PlanarPose) -> None:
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


_INK, _GREEN, _RED, _GREY = "#1f2933", "#0b8a5c", "#c8402f", "#8a94a0"


def draw_run(trail: Trail, arena: Optional[Arena]) -> np.ndarray:
    """In BGR."""
    from matplotlib.backends.backend_agg import FigureCanvasAgg
    from matplotlib.figure import Figure

    figure = Figure((13, 6), dpi=110)
    dish = figure.add_axes((0.1, 0.46, 0.46, 0.48))
    circuit = figure.add_axes((0.1, 0.09, 0.46, 0.35))
    _draw_raster(dish, circuit, trail)
    _draw_path(figure.add_axes((0.62, 0.15, 0.365, 0.79)), trail, arena)
    canvas = FigureCanvasAgg(figure)
    canvas.draw()
    return np.asarray(canvas.buffer_rgba())[..., 2::-1].copy()


def _draw_raster(dish: Any, circuit: Any, trail: Trail) -> None:
    (times_ms, neurons), span_s = trail.raster()
    for axes, first, end, colour, marker, size in (
        (dish, 0, EXCITATORY, _INK, ".", 1.5),
        (dish, EXCITATORY, CULTURE_SIZE, _RED, ".", 1.5),
        (circuit, CULTURE_SIZE, CULTURE_SIZE + len(Role), _GREEN, "|", 7),
    ):
        shown = (first <= neurons) & (neurons < end)
        axes.plot(times_ms[shown] / 1000, neurons[shown], marker, color=colour, markersize=size)
    title = "The last spikes" if trail.first_bite_s is None else "Spikes around the first bite"
    dish.set(title=title, xlim=span_s, ylim=(CULTURE_SIZE, -1), xticks=[])
    dish.set_ylabel("neuron, by distance from the electrode\n(inhibitory in red)")
    circuit.set(xlabel="time, s", xlim=span_s, ylim=(max(Role) + 1, CULTURE_SIZE - 1))
    circuit.set_yticks(list(Role), [role.name.lower().replace("_", " ") for role in Role], fontsize=8)


def _draw_path(floor: Any, trail: Trail, arena: Optional[Arena]) -> None:
    def plot(points: Sequence[Tuple[float, float]], style: str, label: str, **more: Any) -> None:
        floor.plot(*np.reshape(points, (-1, 2)).T, style, label=label, **more)

    plot(trail.path, "-", "path", color=_INK, linewidth=1)
    plot(trail.path[:1], "s", "start", color=_INK)
    if arena:
        plot(arena.food, "o", "food", color=_GREEN, markersize=10)
        plot(arena.eaten, "o", "eaten", color=_GREY, markersize=10, fillstyle="none")
        floor.set(xlim=(-HALF_SIDE_M, HALF_SIDE_M), ylim=(-HALF_SIDE_M, HALF_SIDE_M))
    plot(trail.bites, "x", "bite", color=_RED, markersize=5)
    floor.set_aspect("equal", adjustable="box" if arena else "datalim")
    origin = "in the arena" if arena else "by the wheels' count"
    floor.set_title(f"{trail.time_s:.0f} s {origin}, in metres")
    floor.legend(loc="upper center", bbox_to_anchor=(0.5, -0.06), ncols=5, frameon=False, columnspacing=1)
