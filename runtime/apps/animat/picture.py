"""A run as one picture: the spike raster of the dish and of the circuit, and the path."""

from typing import Any, Optional, Sequence, Tuple

import numpy as np
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure

from .arena import HALF_SIDE_M, Arena
from .circuit import Role
from .culture import EXCITATORY, SIZE
from .trail import Trail

_INK, _GREEN, _RED, _GREY = "#1f2933", "#0b8a5c", "#c8402f", "#8a94a0"


def draw_run(trail: Trail, arena: Optional[Arena]) -> np.ndarray:
    """In BGR."""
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
        (dish, EXCITATORY, SIZE, _RED, ".", 1.5),
        (circuit, SIZE, SIZE + len(Role), _GREEN, "|", 7),
    ):
        shown = (first <= neurons) & (neurons < end)
        axes.plot(times_ms[shown] / 1000, neurons[shown], marker, color=colour, markersize=size)
    title = "The last spikes" if trail.first_bite_s is None else "Spikes around the first bite"
    dish.set(title=title, xlim=span_s, ylim=(SIZE, -1), xticks=[])
    dish.set_ylabel("neuron, by distance from the electrode\n(inhibitory in red)")
    circuit.set(xlabel="time, s", xlim=span_s, ylim=(max(Role) + 1, SIZE - 1))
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
