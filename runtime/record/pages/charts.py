"""Lanes and plots over one axis of time. Places are percentages, so a chart fits any screen."""

import math
from html import escape
from typing import List, Sequence, Tuple

import numpy as np

from .timeline import TimeSpan

_COLUMNS = 1000  # about a pixel each on a wide screen
_TICKS = (("narrow", 4), ("wide", 12))  # the CSS class of an axis, and its most steps
_HOLE_S = 1.0
Curve = Tuple[str, str, np.ndarray, np.ndarray]  # its name, colour, times and values


class Chart:
    """Rows over one time axis, from the top down. Each is decimated to a few points for each column."""

    def __init__(self, start_s: float, end_s: float) -> None:
        self._start_s, self._span_s = start_s, max(end_s - start_s, 0.01)
        self._rows: List[str] = []

    def lane(self, name: str, colour: str, spans: Sequence[TimeSpan]) -> None:
        parts, drawn_to = [], -math.inf
        for span in spans:
            left, right = self._percent(span.start_s), self._percent(span.end_s)
            if right < drawn_to and not span.link:
                continue
            drawn_to, text = max(right, left + 300 / _COLUMNS), escape(span.text)
            link = f' href="#{span.link}"' * bool(span.link)
            parts.append(
                f'<a class="span"{link} style="{_place(left, right)}" '
                f'title="{text}, {span.start_s:.2f} to {span.end_s:.2f} s"><span>{text}</span></a>'
            )
        self._rows.append(f'<div class="lane {colour}"><i>{name}</i>{"".join(parts)}</div>')

    def plot(self, name: str, curves: Sequence[Curve], height_px: int, most: float = math.inf) -> None:
        """Adds a plot. Values below zero or above `most` are drawn at the edge."""
        known = [values[np.isfinite(values)] for _, _, _, values in curves]
        high = min(max((float(each.max()) for each in known if each.size), default=1.0), most)
        step = _step(max(high, 0.5), max(height_px // 24, 2))
        high = step * max(math.ceil(high / step), 1)
        keys = [f'<small class="{colour}">{escape(key)}</small>' for key, colour, _, _ in curves if key]
        labels, paths = [], []
        for level in np.arange(0, high + step / 2, step).tolist():
            y = height_px * (high - level) / high
            labels.append(f'<i style="top:{y:.0f}px">{round(level, 6):g}</i>')
            paths.append(f'<path class="rule" d="M0 {y:.1f}H{_COLUMNS}"/>')
        for _, colour, times_s, values in reversed(curves):
            ys = height_px * (high - np.clip(values, 0, high)) / high
            paths.append(f'<path class="line {colour}" d="{self._path(times_s, ys)}"/>')
        self._rows.append(
            f'<h3><span>{name}</span> {" ".join(keys)}</h3><div class="plot">{"".join(labels)}'
            f'<svg viewBox="0 0 {_COLUMNS} {height_px}" height="{height_px}" preserveAspectRatio="none" '
            f'role="img" aria-label="{name}">{"".join(paths)}</svg></div>'
        )

    def html(self, shaded: Sequence[Tuple[float, float]]) -> str:
        """Renders the chart. `shaded` holds the start and the end of each alarm."""
        edges = {
            (round(self._percent(start_s), 1), round(self._percent(end_s), 1)) for start_s, end_s in shaded
        }
        bands = [f'<div class="band" style="{_place(*pair)}"></div>' for pair in sorted(edges)]
        axes = [f'<div class="axis {name}">{self._ticks(max_steps)}</div>' for name, max_steps in _TICKS]
        return f'<div class="chart">{"".join(bands + self._rows + axes)}</div>'

    def _ticks(self, max_steps: int) -> str:
        step_s = _step(self._span_s, max_steps)
        first, last = math.ceil(self._start_s / step_s), math.floor((self._start_s + self._span_s) / step_s)
        return "".join(
            f'<i style="left:{self._percent(number * step_s):.2f}%">{round(number * step_s, 6):g} s</i>'
            for number in range(first, last + 1)
        )

    def _percent(self, time_s: float) -> float:
        return 100 * min(max((time_s - self._start_s) / self._span_s, 0.0), 1.0)

    def _path(self, times_s: np.ndarray, ys: np.ndarray) -> str:
        """Returns an SVG path by min-max decimation, so that no spike is lost."""
        known = np.flatnonzero(np.isfinite(ys))
        if not len(known):
            return ""
        xs = np.round(_COLUMNS * (times_s[known] - self._start_s) / self._span_s)
        firsts = np.flatnonzero(np.diff(xs, prepend=-1))
        broken = (np.diff(known, prepend=-2) > 1) | (np.diff(times_s[known], prepend=-math.inf) > _HOLE_S)
        tops, bottoms = np.minimum.reduceat(ys[known], firsts), np.maximum.reduceat(ys[known], firsts)
        return "".join(
            f"{'M' if gap else 'L'}{x:.0f} {top:.1f}" + f"V{bottom:.1f}" * bool(gap or bottom > top)
            for x, gap, top, bottom in zip(
                xs[firsts].tolist(), broken[firsts].tolist(), tops.tolist(), bottoms.tolist()
            )
        )


def _place(left: float, right: float) -> str:
    return f"left:{left:.2f}%;width:{right - left:.2f}%"


def _step(span: float, max_steps: int) -> float:
    """Returns an axis's step: 1, 2 or 5 times a power of ten."""
    power = 10.0 ** math.floor(math.log10(span / max_steps))
    return next(each * power for each in (1, 2, 5, 10) if span / (each * power) <= max_steps * (1 + 1e-9))
