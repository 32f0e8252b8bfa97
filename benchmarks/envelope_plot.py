"""The envelope as a plot: the share dodged against the flight time, for each airframe."""

from statistics import fmean
from typing import Any, Dict, List

import numpy as np

_FLYERS_AT_S = 1.62
_TICKS_S = (0.7, 0.9, 1.1, 1.3, 1.5)


def plot_envelope(summaries: Dict[str, List[Dict[str, Any]]]) -> np.ndarray:
    """In BGR, from each airframe's summary."""
    from matplotlib.backends.backend_agg import FigureCanvasAgg
    from matplotlib.figure import Figure

    figure = Figure((1.8 + 3.2 * len(summaries), 3.6), dpi=110, layout="constrained")
    panels = figure.subplots(1, len(summaries), sharey=True, squeeze=False)[0]
    for axes, (airframe, rows) in zip(panels, summaries.items()):
        bands = [row for row in rows if row["group"] == "band"]
        for key, label, colour, line in (
            ("oracle_dodged", "oracle", "#8a94a0", "--"),
            ("dodged", "jink", "#0b8a5c", "-"),
        ):
            shares = [100 * row[key] / row["hits"] for row in bands]
            axes.plot(
                [fmean(row["flight_s"]) for row in bands], shares, "o" + line, color=colour, label=label
            )
            for row in rows:
                if row["group"] == "flyers":
                    axes.plot(_FLYERS_AT_S, 100 * row[key] / row["hits"], "D", color=colour)
        axes.set(title=f"{airframe}, {rows[-1]['hits']} trials", xlabel="flight time, s")
        axes.set(xlim=(0.62, 1.7), ylim=(-4, 104))
        axes.set_xticks([*_TICKS_S, _FLYERS_AT_S], [*map(str, _TICKS_S), "flyers"])
        axes.grid(color="#e6e9ec")
        axes.spines[["top", "right"]].set_visible(False)
    panels[0].set_ylabel("dodged, %")
    figure.legend(*panels[0].get_legend_handles_labels(), loc="outside right center", frameon=False)
    canvas = FigureCanvasAgg(figure)
    canvas.draw()
    return np.asarray(canvas.buffer_rgba())[..., 2::-1].copy()
