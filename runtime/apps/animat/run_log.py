"""What a run leaves: its topic in a recording, and a picture of the spike raster and the path."""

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

BEFORE_BITE_S, AFTER_BITE_S = 4.0, 1.0
_PATH_STEP_M = 0.01

_INK, _GREEN, _RED, _GREY = "#1f2933", "#0b8a5c", "#c8402f", "#8a94a0"


class TickMessage(NamedTuple):
    distance_m: Optional[float]  # None: no echo, or no reading
    stimulus_hz: float
    spike_times_ms: np.ndarray  # on the network's clock, which runs from before its training
    spike_neurons: np.ndarray
    powers: Tuple[int, ...]  # of motors A, B and C
    pose: PlanarPose
    stop_reason: Optional[str]

    @classmethod
    def of(cls, tick: AnimatTick) -> "TickMessage":
        action, (times_ms, neurons) = tick.action, tick.action.spikes
        distance_m = None if tick.distance_m == np.inf else tick.distance_m
        powers = tuple(tick.powers.get(name, 0) for name in "ABC")
        return cls(
            distance_m,
            action.stimulus_hz,
            times_ms,
            neurons.astype(np.uint16),
            powers,
            tick.pose,
            tick.stop_reason,
        )


store_as(PlanarPose, "Pose", "x_m y_m heading_rad")
store_as(TickMessage, "Tick", "distance_m stimulus_hz spike_times_ms spike_neurons powers pose doubt")
TICK = Topic.of("/animat/tick", TickMessage)


def recorded(ticks: Iterable[AnimatTick], recorder: Recorder) -> Iterator[AnimatTick]:
    """Records each tick before yielding it, so that a kill loses none that was shown."""
    for tick in ticks:
        recorder.write(TICK, tick.time_s, TickMessage.of(tick))
        yield tick


class RunSummary:
    """Collects what the picture shows. It grows with the distance travelled, and not with the time."""

    def __init__(self, brain_time_ms: float) -> None:
        """`brain_time_ms` is the network's clock at the run's start."""
        self.time_s = self.travelled_m = 0.0
        self.path: List[Tuple[float, float]] = [(0.0, 0.0)]
        self.bites: List[Tuple[float, float]] = []
        self.first_bite_s: Optional[float] = None
        self._origin_ms = brain_time_ms
        self._ticks: Deque[Spikes] = deque(maxlen=round((BEFORE_BITE_S + AFTER_BITE_S) / TICK_S))
        self._raster_end_s = 0.0

    def add(self, tick: AnimatTick, pose: PlanarPose) -> None:
        self.time_s = tick.time_s
        step_m = math.dist(pose[:2], self.path[-1])
        if step_m >= _PATH_STEP_M:
            self.travelled_m += step_m
            self.path.append(pose[:2])
        if tick.bites:
            self.bites.append(pose.ahead(SNOUT_AT_M))
            self.first_bite_s = self.first_bite_s or tick.time_s
        if self.first_bite_s is None or tick.time_s <= self.first_bite_s + AFTER_BITE_S:
            self._ticks.append(tick.action.spikes)
            self._raster_end_s = tick.time_s

    def raster(self) -> Tuple[Spikes, Tuple[float, float]]:
        """The spikes around the first bite, or else the last ones, on the run's clock; and their span."""
        times_ms, neurons = map(np.concatenate, zip(*self._ticks))
        end_s = self._raster_end_s
        return Spikes(times_ms - self._origin_ms, neurons), (end_s - len(self._ticks) * TICK_S, end_s)


def draw_run(summary: RunSummary, arena: Optional[Arena]) -> np.ndarray:
    """Draws the raster and the path, as a BGR image."""
    from matplotlib.backends.backend_agg import FigureCanvasAgg
    from matplotlib.figure import Figure

    figure = Figure((13, 6), dpi=110)
    culture = figure.add_axes((0.1, 0.46, 0.46, 0.48))
    circuit = figure.add_axes((0.1, 0.09, 0.46, 0.35))
    _draw_raster(culture, circuit, summary)
    _draw_path(figure.add_axes((0.62, 0.15, 0.365, 0.79)), summary, arena)
    canvas = FigureCanvasAgg(figure)
    canvas.draw()
    return np.asarray(canvas.buffer_rgba())[..., 2::-1].copy()


def _draw_raster(culture: Any, circuit: Any, summary: RunSummary) -> None:
    (times_ms, neurons), span_s = summary.raster()
    for axes, first, end, colour, marker, size in (
        (culture, 0, EXCITATORY, _INK, ".", 1.5),
        (culture, EXCITATORY, CULTURE_SIZE, _RED, ".", 1.5),
        (circuit, CULTURE_SIZE, CULTURE_SIZE + len(Role), _GREEN, "|", 7),
    ):
        shown = (first <= neurons) & (neurons < end)
        axes.plot(times_ms[shown] / 1000, neurons[shown], marker, color=colour, markersize=size)
    title = "The last spikes" if summary.first_bite_s is None else "Spikes around the first bite"
    culture.set(title=title, xlim=span_s, ylim=(CULTURE_SIZE, -1), xticks=[])
    culture.set_ylabel("neuron, by distance from the electrode\n(inhibitory in red)")
    circuit.set(xlabel="time, s", xlim=span_s, ylim=(max(Role) + 1, CULTURE_SIZE - 1))
    circuit.set_yticks(list(Role), [role.name.lower().replace("_", " ") for role in Role], fontsize=8)


def _draw_path(floor: Any, summary: RunSummary, arena: Optional[Arena]) -> None:
    def plot(points: Sequence[Tuple[float, float]], style: str, label: str, **more: Any) -> None:
        floor.plot(*np.reshape(points, (-1, 2)).T, style, label=label, **more)

    plot(summary.path, "-", "path", color=_INK, linewidth=1)
    plot(summary.path[:1], "s", "start", color=_INK)
    if arena:
        plot(arena.food, "o", "food", color=_GREEN, markersize=10)
        plot(arena.eaten, "o", "eaten", color=_GREY, markersize=10, fillstyle="none")
        floor.set(xlim=(-HALF_SIDE_M, HALF_SIDE_M), ylim=(-HALF_SIDE_M, HALF_SIDE_M))
    plot(summary.bites, "x", "bite", color=_RED, markersize=5)
    floor.set_aspect("equal", adjustable="box" if arena else "datalim")
    origin = "in the arena" if arena else "by odometry"
    floor.set_title(f"{summary.time_s:.0f} s {origin}, in metres")
    floor.legend(loc="upper center", bbox_to_anchor=(0.5, -0.06), ncols=5, frameon=False, columnspacing=1)
