"""`jink score`, `score quiet` and `score cameras`: detection and false alarms on simulated stereo scenes."""

import math
from functools import partial
from itertools import count
from pathlib import Path
from statistics import fmean, median
from typing import Any, Callable, Dict, Iterable, Iterator, List, Mapping, Optional, Sequence, Tuple

import click
import numpy as np

from ..runtime.cli.options import config_option, json_option, set_option
from ..runtime.cli.scene_options import held_out_seed_option, read_backdrop, scene_options, sim_options
from ..runtime.errors import InputError
from ..runtime.perception.reflex import Reflex
from ..runtime.settings import Settings, load_settings
from ..runtime.sim.scenes.geometry import rotation_matrix
from ..runtime.sim.scenes.options import (
    BALLS,
    HARMLESS,
    KINDS,
    MIX,
    NEED_MOTION,
    OBSTACLES,
    TOUR,
    SimOptions,
    assign_kinds,
)
from ..runtime.sim.scenes.scene import Scene, make_scene
from ..runtime.sim.trials.scoring import Alarm, DetectionScore, score_alarms
from ..runtime.sim.workers import has_idle_cores, map_frames
from . import harness
from .cli import detectors_option, jobs_option, seeds_option
from .harness import Column, Record

THROWS = ("throw", "double", "lob")
QUICK_THROWS = ("throw", "double")
_MAX_LISTED_SEEDS = 12

SceneId = Tuple[str, int]  # its kind and its seed
# Each takes a rig and `mask=`, and gives something that steps like a `Reflex`.
Factories = Mapping[str, Callable[..., Any]]


class NoisyAttitude:
    """An autopilot's estimate: a degree off level, any heading, up to 10 ms old, and jittering."""

    def __init__(self, scene: Scene) -> None:
        self._scene, self._rng = scene, np.random.default_rng(scene.seed)
        self._bias = rotation_matrix((0, 0, self._rng.uniform(-np.pi, np.pi))) @ rotation_matrix(
            self._rng.normal(0, np.radians(0.7), 3)
        )
        self._age_s = self._rng.uniform(0, 0.01)

    def __call__(self, time_s: float) -> np.ndarray:
        jitter = rotation_matrix(self._rng.normal(0, np.radians(0.03), 3))
        return self._bias @ self._scene.pose(time_s - self._age_s).rotation @ jitter


def reflex_factories(settings: Mapping[str, Settings]) -> Factories:
    return {name: partial(Reflex, settings=each) for name, each in settings.items()}


def score_scene(
    factories: Factories,
    options: SimOptions,
    backdrop: Optional[np.ndarray],
    with_attitude: bool,
    scene_id: SceneId,
    spread: bool = False,
) -> Dict[str, DetectionScore]:
    """Makes the scene and the contenders, and scores them on the same frames."""
    scene = make_scene(*scene_id, options, backdrop)
    reflexes = {name: make(scene.rig, mask=scene.mask) for name, make in factories.items()}
    return score_reflexes(reflexes, scene, with_attitude, spread)


def score_reflexes(
    reflexes: Mapping[str, Any], scene: Scene, with_attitude: bool, spread: bool = False
) -> Dict[str, DetectionScore]:
    """Steps each reflex in turn through the scene, and scores its alarms. `spread` renders on all cores."""
    alarms: Dict[str, List[Alarm]] = {name: [] for name in reflexes}
    estimate = NoisyAttitude(scene)
    for frame in map_frames(lambda frame: frame, scene, spread):
        attitude = estimate(frame.time_s) if with_attitude else None
        for name, reflex in reflexes.items():
            threat = reflex.step(frame, attitude)
            if threat is not None and threat.alarm:
                alarms[name].append((frame.time_s, threat))
    return {name: score_alarms(scene, raised) for name, raised in alarms.items()}


def summarise(outcomes: Sequence[DetectionScore]) -> Dict[str, Record]:
    """The figures for each kind that occurs, and for "all". None stands where nothing was measured."""
    groups = {kind: [outcome for outcome in outcomes if outcome.kind == kind] for kind in KINDS}
    return {kind: _figures(group) for kind, group in {**groups, "all": list(outcomes)}.items() if group}


def _of_known(statistic: Callable[[Any], float], values: Iterable[Optional[float]]) -> Optional[float]:
    known = [value for value in values if value is not None]
    return float(statistic(known)) if known else None


def _figures(outcomes: List[DetectionScore]) -> Record:
    def of(*kinds: str) -> List[DetectionScore]:
        return [outcome for outcome in outcomes if outcome.kind in kinds]

    false_alarms, quiet_s = sum(o.false_alarms for o in outcomes), sum(o.quiet_s for o in outcomes)
    # A throw that was never seen counts as endlessly late, so that missing the hard ones does not help.
    delay_s = _of_known(median, (np.inf if o.delay_s is None else o.delay_s for o in of(*QUICK_THROWS)))
    return {
        "scenes": len(outcomes),
        "throws_warned": _of_known(fmean, (o.in_time for o in of(*THROWS, *BALLS))),
        "flyers_warned": _of_known(fmean, (o.in_time for o in of("flyer"))),
        "walls_braked": _of_known(fmean, (o.in_time for o in of("wall", *OBSTACLES))),
        "quick_delay_s": delay_s,
        "depth_error": _of_known(median, (o.depth_error for o in outcomes)),
        "escape_off_deg": _of_known(median, (o.escape_off_deg for o in outcomes)),
        "escape_away": _of_known(fmean, (o.escape_away for o in outcomes)),
        "false_alarm_scenes": sum(o.false_alarms > 0 for o in outcomes),
        "false_alarms_per_hour": 3600 * false_alarms / quiet_s if quiet_s else None,
        "quiet_s": quiet_s,
        "late_seeds": [o.seed for o in outcomes if o.in_time is False],
        "false_alarm_seeds": [o.seed for o in outcomes if o.false_alarms],
    }


def records_by_kind(
    outcomes: Mapping[str, Sequence[DetectionScore]],
    summary: Callable[[Sequence[DetectionScore]], Dict[str, Record]] = summarise,
) -> Iterator[Record]:
    """A record for each detector and each kind of scene."""
    for name, each in outcomes.items():
        for kind, figures in summary(each).items():
            yield {"detector": name, "kind": kind, **figures}


def failed_seeds(rows: Sequence[Record], prefix: str = "") -> List[str]:
    """A line for each kind of scene that one detector was late for, or raised a false alarm in."""
    return [
        f"{prefix}{title}, {row['kind']}: {_listed(row[field])}"
        for title, field in (("late or missed", "late_seeds"), ("false alarm", "false_alarm_seeds"))
        for row in rows
        if row["kind"] != "all" and row[field]
    ]


def _listed(seeds: Sequence[int]) -> str:
    more = len(seeds) - _MAX_LISTED_SEEDS
    return " ".join(map(str, seeds[:_MAX_LISTED_SEEDS])) + (f" and {more} more" if more > 0 else "")


# jink score

_IN_TIME_FIELDS = {"flyer": "flyers_warned", **dict.fromkeys(("wall", *OBSTACLES), "walls_braked")}
_DELAY, _DEPTH = Column("delay s", "quick_delay_s", ".3f"), Column("depth", "depth_error", ".1%")
_AWAY, _FALSE = Column("away", "escape_away", ".0%"), Column("false", "false_alarm_scenes", "d")
_COLUMNS = (
    Column("", "kind"),
    Column("scenes", "scenes", "d"),
    Column("in time", lambda row: row[_IN_TIME_FIELDS.get(row["kind"], "throws_warned")], ".1%"),
    _DELAY,
    _DEPTH,
    Column("off 90", "escape_off_deg", ".1f"),
    _AWAY,
    _FALSE,
    Column("an hour", "false_alarms_per_hour", ".0f"),
)
_LEGEND = """\
in time   warned 0.4 s or more before contact (all: the throws); for a wall, braked with room to stop
delay     median from a quick throw's release to the alarm
depth     median error at the first alarm
off 90    median angle by which the escape is not perpendicular to the velocity at contact
away      escapes that lead away from where the object passes
false     scenes with a false alarm, and false alarms an hour
To look at a scene: jink sim --kind KIND --seed SEED, with the same options."""


def report_detection(
    settings: Mapping[str, Settings],
    options: SimOptions,
    backdrop: Optional[np.ndarray],
    with_attitude: bool,
    scenes: Sequence[SceneId],
    jobs: Optional[int],
    as_json: bool,
) -> None:
    def layout(records: List[Record]) -> Iterator[str]:
        for name, rows in harness.group_by(records, "detector").items():
            title = f"{name}, seeds {scenes[0][1]} to {scenes[-1][1]}"
            yield "\n".join([title, harness.table(rows, _COLUMNS), *failed_seeds(rows)])
        yield _LEGEND

    factories, spread = reflex_factories(settings), has_idle_cores(scenes, jobs)
    work = partial(score_scene, factories, options, backdrop, with_attitude, spread=spread)
    harness.report(records_by_kind(harness.score_cases(work, scenes, jobs, as_json)), as_json, layout)


# jink score quiet

_TOUR_S = 120.0
_TOUR_EVERY = 81  # seeds; the short scenes between two tours add up to two minutes
_SHORT_SCENE_S = 1.5  # on average
_MAX_HOURS = 1000
_QUIET_COLUMNS = (
    Column("", "kind"),
    Column("scenes", "scenes", "d"),
    Column("hours", "hours", ".3f"),
    Column("alarms", "false_alarms", "d"),
    Column("an hour", "false_alarms_per_hour", ".1f"),
    Column("at most", "upper_bound_per_hour", ".1f"),
    Column("in seeds", lambda row: _listed(row["false_alarm_seeds"])),
)


def harmless_scenes(first_seed: int, options: SimOptions) -> Iterator[SceneId]:
    """Harmless scenes without end, none of them twice: each kind as often as the mix has it, and tours."""
    mix = [kind for kind in MIX if kind in HARMLESS and not (options.hovering and kind in NEED_MOTION)]
    for seed in count(first_seed):
        touring = seed % _TOUR_EVERY == _TOUR_EVERY // 2 and not options.hovering
        yield TOUR if touring else mix[seed % len(mix)], seed


def take_seconds(seconds: float, scenes: Iterator[SceneId], options: SimOptions) -> List[SceneId]:
    """The next scenes, which last about this long together."""
    taken = []
    while seconds > 0:
        taken.append(next(scenes))
        seconds -= options.tour_s if taken[-1][0] == TOUR else _SHORT_SCENE_S
    return taken


def has_attitude(seed: int) -> bool:
    """Whether the detectors get an attitude: in two harmless scenes of three, and in two tours of three."""
    return (seed + seed // _TOUR_EVERY) % 3 > 0


def _score_harmless(
    factories: Factories, options: SimOptions, backdrop: Optional[np.ndarray], scene_id: SceneId
) -> Dict[str, DetectionScore]:
    return score_scene(factories, options, backdrop, has_attitude(scene_id[1]), scene_id)


def false_alarm_rate(outcomes: Sequence[DetectionScore]) -> Record:
    """False alarms an hour, with the one-sided 95% confidence limit of a Poisson rate."""
    from scipy.special import gammaincinv

    alarms, hours = sum(o.false_alarms for o in outcomes), sum(o.quiet_s for o in outcomes) / 3600
    return {
        "scenes": len(outcomes),
        "hours": hours,
        "false_alarms": alarms,
        "false_alarms_per_hour": alarms / hours,
        "upper_bound_per_hour": float(gammaincinv(alarms + 1, 0.95)) / hours,
        "false_alarm_seeds": [o.seed for o in outcomes if o.false_alarms],
    }


def _rates_by_kind(outcomes: Sequence[DetectionScore]) -> Dict[str, Record]:
    groups = {kind: [o for o in outcomes if o.kind == kind] for kind in sorted({o.kind for o in outcomes})}
    return {kind: false_alarm_rate(group) for kind, group in {**groups, "all": outcomes}.items()}


@click.command("quiet")
@click.option("--hours", default=1.0, show_default=True, help="Of flight, at least.")
@detectors_option(("stereo",), "Repeatable; mono gets the left eye of the same frames.")
@held_out_seed_option
@scene_options
@config_option
@set_option
@json_option
def score_quiet(
    hours: float,
    detectors: Tuple[str, ...],
    first_seed: int,
    jobs: Optional[int],
    config: Optional[Path],
    assignments: Tuple[str, ...],
    as_json: bool,
    **flags: Any,
) -> None:
    """Count false alarms over harmless simulated flight: half short scenes, and half tours of two minutes."""
    if not 0 < hours <= _MAX_HOURS:
        raise InputError(f"--hours is {hours:g}: give more than 0, and at most {_MAX_HOURS}")
    options = sim_options({**flags, "tour": _TOUR_S if flags["tour"] is None else flags["tour"]})
    settings = {name: load_settings(config, assignments, {"detector.name": name}) for name in detectors}
    work = partial(_score_harmless, reflex_factories(settings), options, read_backdrop(flags["backdrop"]))

    scenes = harmless_scenes(first_seed, options)
    outcomes: Dict[str, List[DetectionScore]] = {name: [] for name in settings}
    while (left_s := 3600 * hours - math.fsum(each.quiet_s for each in outcomes[detectors[0]])) > 0:
        for name, more in harness.score_cases(
            work, take_seconds(left_s, scenes, options), jobs, as_json
        ).items():
            outcomes[name] += more

    def layout(records: List[Record]) -> Iterator[str]:
        for name, rows in harness.group_by(records, "detector").items():
            title = f"{name}, seeds {first_seed} to {outcomes[name][-1].seed}"
            yield f"{title}\n{harness.table(rows, _QUIET_COLUMNS)}"
        yield (
            "The true rate is under `at most` with 95% confidence. No alarm in an hour shows only 3.0.\n"
            f"To look at a scene: jink sim --kind KIND --seed SEED --tour {options.tour_s:g}"
        )

    harness.report(records_by_kind(outcomes, _rates_by_kind), as_json, layout)


# jink score cameras

_CAMERA_KINDS = ("throw", "miss", "lob", "turn", "throw", "cross")
_DEFAULT_READOUTS_MS, _DEFAULT_SKEWS_MS = (8.0, 16.0), (1.0, 2.0, 4.0, 8.0)
_CAMERA_FIELDS = (
    "scenes",
    "throws_warned",
    "quick_delay_s",
    "depth_error",
    "escape_away",
    "false_alarm_scenes",
)
_CAMERA_COLUMNS = (
    Column("rolling ms", "rolling_shutter_ms", "g"),
    Column("skew ms", "skew_ms", "g"),
    Column("in time", "throws_warned", ".0%"),
    _DELAY,
    _DEPTH,
    _AWAY,
    _FALSE,
)


@click.command("cameras")
@click.option("--rolling-ms", multiple=True, type=float, help="A readout time to try; repeatable.")
@click.option("--skew-ms", multiple=True, type=float, help="A delay of the right eye to try; repeatable.")
@click.option("--fps", default=60.0, show_default=True, type=click.FloatRange(5, 500))
@seeds_option("Scenes for each row.")
@held_out_seed_option
@jobs_option
@json_option
def score_cameras(
    rolling_ms: Tuple[float, ...],
    skew_ms: Tuple[float, ...],
    fps: float,
    seeds: int,
    first_seed: int,
    jobs: Optional[int],
    as_json: bool,
) -> None:
    """What a rolling shutter, or skew between the eyes, costs beside a flawless pair.

    Half of the scenes are throws, and half are harmless. The columns are those of `jink score`.
    """
    if not (rolling_ms or skew_ms):
        rolling_ms = tuple(each for each in _DEFAULT_READOUTS_MS if each <= 1000 / fps)
        skew_ms = _DEFAULT_SKEWS_MS
    flaws_ms = [(0.0, 0.0), *((each, 0.0) for each in rolling_ms), *((0.0, each) for each in skew_ms)]
    # A bad value is refused before the long work. No pair is refused for its skew, as a live one would be.
    cameras = [SimOptions(fps=fps, rolling_shutter_s=a / 1000, skew_s=b / 1000) for a, b in flaws_ms]

    def records() -> Iterator[Record]:
        for (readout, skew), options in zip(flaws_ms, cameras):
            work = partial(score_scene, reflex_factories({"jink": Settings()}), options, None, True)
            scenes = assign_kinds(_CAMERA_KINDS, range(first_seed, first_seed + seeds), options)
            figures = _figures(harness.score_cases(work, scenes, jobs, as_json)["jink"])
            yield {"rolling_shutter_ms": readout, "skew_ms": skew, **{k: figures[k] for k in _CAMERA_FIELDS}}

    harness.report(records(), as_json, lambda rows: [harness.table(rows, _CAMERA_COLUMNS)])
