"""`jink envelope`: which throws each airframe escapes under jink, beside an oracle.

The oracle makes the best escape that the airframe could, if it were told the object's true path.
"""

import math
from functools import lru_cache, partial
from statistics import fmean
from typing import Dict, Iterator, List, NamedTuple, Optional, Sequence, Tuple

import numpy as np

from ..runtime.flight import geometry as g
from ..runtime.perception.threat import Vector
from ..runtime.settings import Settings
from ..runtime.sim.aircraft.airframes import AIRFRAMES, Airframe, AxisResponse
from ..runtime.sim.aircraft.copter import STEP_S, ControlTarget, Copter
from ..runtime.sim.scenes.bodies import Body
from ..runtime.sim.scenes.motion import CameraPath
from ..runtime.sim.trials.closed_loop import (
    CAPTURE_LATENCY_S,
    CLEAR_M,
    DodgeTrial,
    TrialSpec,
    is_hit,
    run_trial,
)
from ..runtime.sim.workers import map_scenes
from . import harness
from .harness import Column, Record

_EDGES_S = (0.65, 0.7, 0.8, 0.9, 1.0, 1.1, 1.2, 1.3, 1.4, 1.5)
BANDS_S = tuple(zip(_EDGES_S, _EDGES_S[1:]))  # of flight times
_COLUMNS = (
    Column(
        "flight s", lambda row: "{:.2f}-{:.2f}".format(*row["flight_s"]) if row["flight_s"] else row["group"]
    ),
    Column("hits", "hits", "d"),
    Column("jink", lambda row: row["dodged"] / row["hits"], ".1%"),
    Column("oracle", lambda row: row["oracle_dodged"] / row["hits"], ".1%"),
    Column("ratio", "ratio", ".1%"),
    Column("late", lambda row: row["late_oracle_dodged"] / row["hits"], ".1%"),
)
_LEGEND = """\
oracle  the same airframe in the same room, told the true path 0.15 s after the throw
ratio   the hits that jink avoids, as a share of those that the oracle avoids
late    the oracle, told only at jink's alarm: what is lost by seeing late"""


def report_envelope(
    airframes: Sequence[str], settings: Settings, seeds: range, jobs: Optional[int], as_json: bool
) -> Dict[str, List[Record]]:
    """Flies the trials and prints the results. Returns each airframe's rows, for the plot."""

    def layout(records: List[Record]) -> Iterator[str]:
        for name, rows in harness.group_by(records, "airframe").items():
            total = rows[-1]
            lines = [f"{name}, seeds {seeds[0]} to {seeds[-1]}", harness.table(rows, _COLUMNS)]
            lines.append(f"false alarms: {total['false_alarms']}")
            if total["command_p50_ms"] is not None:
                p50_ms, p99_ms = total["command_p50_ms"], total["command_p99_ms"]
                lines.append(f"from decision to bytes written: p50 {p50_ms:.2f} ms, p99 {p99_ms:.2f} ms")
            yield "\n".join(lines)
        yield _LEGEND

    trials = map_scenes(partial(run_with_oracle, airframes, settings), trial_specs(seeds), jobs, as_json)
    summaries = {name: summarise(trials, name) for name in airframes}
    harness.report((row for rows in summaries.values() for row in rows), as_json, layout)
    return summaries


class OracleTrial(NamedTuple):
    """A trial, and on which airframes the oracle escapes it."""

    trial: DodgeTrial
    oracle: Dict[str, bool]
    late_oracle: Dict[str, bool]  # told only when jink raised its alarm


def trial_specs(seeds: range) -> List[TrialSpec]:
    """A trial for each seed. Any ten in a row hold a throw for each band of flight times, and a flyer."""
    slots = [*(("throw", band_s) for band_s in BANDS_S), ("flyer", None)]
    return [TrialSpec(kind, seed, band_s) for seed in seeds for kind, band_s in [slots[seed % len(slots)]]]


def run_with_oracle(airframes: Sequence[str], settings: Settings, spec: TrialSpec) -> OracleTrial:
    scene = spec.scene()
    trial, body = run_trial(scene, airframes, settings), scene.objects[0]

    def escapes(name: str, told_s: float) -> bool:
        return not is_hit(body, widest_miss_m(body, scene.path, name, CLEAR_M, told_s))

    return OracleTrial(
        trial,
        {name: escapes(name, body.launch_s + TOLD_S) for name in airframes},
        {
            name: result.warning_s is not None
            and escapes(name, body.contact_s - result.warning_s + CAPTURE_LATENCY_S)
            for name, result in trial.results.items()
        },
    )


def summarise(trials: Sequence[OracleTrial], airframe: str) -> List[Record]:
    """A row for each band that occurs, then for "throws", "flyers" and "all". Only hits count."""
    hits = [each for each in trials if each.trial.hit]
    groups = [
        *(
            ("band", band_s, [each for each in hits if each.trial.spec.flight_s == band_s])
            for band_s in BANDS_S
        ),
        ("throws", None, [each for each in hits if each.trial.spec.kind == "throw"]),
        ("flyers", None, [each for each in hits if each.trial.spec.kind == "flyer"]),
        ("all", None, hits),
    ]
    return [
        {"airframe": airframe, "group": name, "flight_s": band_s, **_figures(group, airframe)}
        for name, band_s, group in groups
        if group
    ]


def _percentile(values: Sequence[Optional[float]], percent: float) -> Optional[float]:
    known = [value for value in values if value is not None]
    return round(float(np.percentile(known, percent)), 3) if known else None


def _figures(trials: List[OracleTrial], airframe: str) -> Record:
    results = [each.trial.results[airframe] for each in trials]
    dodged, oracle = sum(not result.hit for result in results), sum(each.oracle[airframe] for each in trials)
    return {
        "hits": len(trials),
        "dodged": dodged,
        "oracle_dodged": oracle,
        "late_oracle_dodged": sum(each.late_oracle[airframe] for each in trials),
        "ratio": round(dodged / oracle, 4) if oracle else None,
        "false_alarms": sum(result.false_alarms for result in results),
        "command_p50_ms": _percentile([result.command_ms for result in results], 50),
        "command_p99_ms": _percentile([result.command_ms for result in results], 99),
        "lost_seeds": [
            each.trial.spec.seed for each, ours in zip(trials, results) if ours.hit and each.oracle[airframe]
        ],
    }


# The oracle

TOLD_S = 0.15  # after the throw, or after a flyer's scene begins
_SPAN_S = 5.0  # by when every manoeuvre has stopped
_PUSHES_S = np.arange(0.1, 1.55, 0.05)
_REACHES_M = (0.0, 0.5, 1.0, 1.5, 2.0, 2.5)
_BEARINGS_RAD = np.radians(np.arange(0, 360, 5))


def _bang_bang(airframe: Airframe, response: AxisResponse, axis: Vector, push_s: float) -> Iterator[float]:
    """Positions along `axis` under full speed and full feed-forward, and then as hard a stop."""
    copter, max_mps2 = Copter(airframe), response.acceleration_mps2 + response.feed_forward_mps2
    copter.steer(ControlTarget(None, g.scale(axis, response.speed_mps), g.scale(axis, max_mps2)))
    yield from _fly_until(copter, axis, push_s)
    copter.steer(ControlTarget(None, g.scale(axis, -response.speed_mps), g.scale(axis, -max_mps2)))
    while copter.state.time_s < _SPAN_S:
        # Let go in time for the braking to fade just as it stops.
        speed_mps, rate_mps2 = (g.dot(each, axis) for each in copter.state[2:])
        rate_mps2 = max(rate_mps2 - response.jerk_mps3 * response.delay_s, -max_mps2)
        if (
            rate_mps2 < 0
            and speed_mps < rate_mps2**2 / (2 * response.jerk_mps3) - rate_mps2 * response.delay_s
        ):
            break
        yield from _fly_until(copter, axis, copter.state.time_s + STEP_S)
    copter.steer(ControlTarget())
    yield from _fly_until(copter, axis, _SPAN_S)


def _to_point(airframe: Airframe, axis: Vector, reach_m: float) -> Iterator[float]:
    copter = Copter(airframe)
    copter.steer(ControlTarget(g.scale(axis, reach_m)))
    return _fly_until(copter, axis, _SPAN_S)


def _fly_until(copter: Copter, axis: Vector, until_s: float) -> Iterator[float]:
    while copter.state.time_s < until_s - STEP_S / 2:
        yield g.dot(copter.state.position_m, axis)
        copter.step()


@lru_cache(maxsize=8)
def manoeuvres(name: str, clear_m: float) -> Tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Level and upward moves from a hover, in metres at each step, and which pairs stay within the room.

    The copter flies the two independently and alike on every bearing, so each is simulated only once.
    """
    airframe = AIRFRAMES[name]

    def moves(response: AxisResponse, axis: Vector) -> np.ndarray:
        flights = [_bang_bang(airframe, response, axis, push_s) for push_s in _PUSHES_S]
        flights += [_to_point(airframe, axis, reach_m) for reach_m in _REACHES_M]
        moved_m = np.array([list(flight) for flight in flights])
        return moved_m[np.abs(moved_m).max(axis=1) <= clear_m]

    levels_m, rises_m = moves(airframe.level, g.FORWARD), moves(airframe.vertical, g.UP)
    rises_m = rises_m[rises_m.min(axis=1) >= 0]  # there is no rangefinder
    return levels_m, rises_m, np.hypot(levels_m[:, None], rises_m).max(axis=2) <= clear_m


def widest_miss_m(body: Body, path: CameraPath, airframe: str, clear_m: float, told_s: float) -> float:
    """The most by which any manoeuvre that begins at `told_s` makes the object miss the aircraft's centre."""
    levels_m, rises_m, allowed = manoeuvres(airframe, clear_m)
    times_s = np.arange(body.launch_s, body.contact_s + 1.0, STEP_S)
    relative_m = body.position(times_s) - path.position(times_s)
    near = np.linalg.norm(relative_m, axis=1) < 2 * clear_m
    if not near.any():
        return math.inf
    north, east, down = relative_m[near].T
    steps = np.clip(np.round((times_s[near] - told_s) / STEP_S).astype(int), 0, levels_m.shape[1] - 1)
    vertical_m2, widest_m2 = (down + rises_m[:, steps]) ** 2, 0.0
    for level_m, rises in zip(levels_m[:, steps], allowed):
        level_m2 = (north - np.outer(np.cos(_BEARINGS_RAD), level_m)) ** 2
        level_m2 += (east - np.outer(np.sin(_BEARINGS_RAD), level_m)) ** 2
        widest_m2 = (level_m2[:, None] + vertical_m2[rises]).min(axis=2).max(initial=widest_m2)
    return math.sqrt(widest_m2)


# The plot

_FLYERS_AT_S = 1.62
_TICKS_S = (0.7, 0.9, 1.1, 1.3, 1.5)


def plot_envelope(summaries: Dict[str, List[Record]]) -> np.ndarray:
    """A BGR plot of the share dodged against the flight time, for each airframe."""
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
