"""`jink score mono` and `jink bench mono`: one camera's detection, what each cue adds, and its speed."""

import itertools
from contextlib import ExitStack, closing
from functools import partial
from pathlib import Path
from statistics import fmean
from typing import Any, Dict, Iterable, Iterator, List, NamedTuple, Optional, Sequence, Tuple

import click
import cv2
import msgspec
import numpy as np

from ..kernels.cuda.gpu import find_gpu
from ..models.network.training.data.footage import CollisionInterval, open_labelled
from ..models.network.training.data.labels import ClipLabel, read_labels
from ..runtime.camera.frame import Frame, Rig
from ..runtime.camera.rectify import load_rig
from ..runtime.cli.options import config_option, json_option, set_option
from ..runtime.cli.scene_options import read_backdrop, scene_options, scoring_options, sim_options
from ..runtime.common.backend import choose_backend
from ..runtime.errors import InputError
from ..runtime.perception.detectors.mono import Flow
from ..runtime.perception.evidence import Evidence
from ..runtime.perception.reflex import Reflex
from ..runtime.record.folder import is_recording
from ..runtime.settings import Settings, load_settings
from ..runtime.sim.scenes.options import SimOptions, assign_kinds
from ..runtime.sim.scenes.scene import make_scene
from ..runtime.sim.trials.scoring import DetectionScore
from . import harness
from .cli import frames_option, simulated_camera, size_option
from .clusters import FlowPair, pairs_of_throws
from .detection import SceneId, failed_seeds, records_by_kind, score_reflexes
from .harness import NAME, PERCENTILES, SPEEDUP, Column, Contender, Record, Round
from .inputs import FIRST_SEED, KINDS, left_only
from .net import BEFORE_ONSET_S, WARNING_S

# The contenders: the whole detector, its ablations and the published models


def _with_detector(settings: Settings, **changes: str) -> Settings:
    return msgspec.structs.replace(settings, detector=msgspec.structs.replace(settings.detector, **changes))


# Each ablation has a tracker of its own, which is shown only these fields of the whole detector's evidence.
_ABLATIONS = {"outlines": ("blobs",), "looms": ("looms",), "outlines+looms": ("blobs", "looms")}
_PEERS = ("net", "lgmd")


class _Ablation:
    def __init__(self, whole: Reflex, name: str) -> None:
        self._whole, self._fields = whole, ("motion", "lone_eye", *_ABLATIONS[name])

    def detect(self, frame: Frame, expected: np.ndarray) -> Evidence:
        return Evidence(**{field: getattr(self._whole.evidence, field) for field in self._fields})


def _reflexes(
    rig: Rig, settings: Settings, mask: Optional[np.ndarray], with_peers: bool
) -> Dict[str, Reflex]:
    """The contenders. Step them in this order, as the ablations read the first one's evidence."""
    mono = _with_detector(settings, name="mono")
    whole = Reflex(rig, mono, mask)
    return {
        "mono": whole,
        **{name: Reflex(rig, mono, detector=_Ablation(whole, name)) for name in _ABLATIONS},
        **{name: Reflex(rig, _with_detector(settings, name=name), mask) for name in _PEERS if with_peers},
    }


# jink score mono


class MonoOptions(NamedTuple):
    settings: Settings
    with_peers: bool
    with_attitude: bool = False
    calibrated: bool = False


class ClipVerdict(NamedTuple):
    """A detector's first alarm in a clip."""

    clip: str
    collision: bool
    first_alarm_frame: Optional[int]
    warning_s: Optional[float]  # before contact
    result: str  # in time, early or missed; quiet or false


def _assumed_rig(rig: Rig, settings: Settings) -> Rig:
    return load_rig((), rig.width, rig.height, False, settings.camera, stereo=False)


def score_scene(
    setup: MonoOptions, options: SimOptions, backdrop: Optional[np.ndarray], scene_id: SceneId
) -> Dict[str, DetectionScore]:
    scene = make_scene(*scene_id, options, backdrop)
    rig, mask = left_only(scene), None if scene.mask is None else scene.mask[:1]
    rig = rig if setup.calibrated else _assumed_rig(rig, setup.settings)
    scores = score_reflexes(
        _reflexes(rig, setup.settings, mask, setup.with_peers), scene, setup.with_attitude
    )
    for name, each in scores.items():
        if not scene.wall and each.warning_s is not None:
            scores[name] = each._replace(in_time=each.warning_s >= WARNING_S)
    return scores


def score_clip(setup: MonoOptions, label: ClipLabel) -> Dict[str, ClipVerdict]:
    first_alarms: Dict[str, Tuple[int, float]] = {}
    span = CollisionInterval(label)
    with open_labelled(label) as (rig, mask, frames):
        if is_recording(str(label.path)):  # which knows its camera
            rig = rig._replace(baseline_m=0.0)
        else:
            rig = _assumed_rig(rig, setup.settings)
        reflexes = _reflexes(rig, setup.settings, None if mask is None else mask[None], setup.with_peers)
        for number, frame in frames:
            span.note(number, frame.time_s)
            for name, reflex in reflexes.items():
                threat = reflex.step(frame, None)
                if threat and threat.alarm:
                    first_alarms.setdefault(name, (number, frame.time_s))
    return {name: verdict_of(label, span, first_alarms.get(name)) for name in reflexes}


def verdict_of(label: ClipLabel, span: CollisionInterval, first: Optional[Tuple[int, float]]) -> ClipVerdict:
    """Judges a clip by its first alarm's frame and time, or None without an alarm."""
    clip, collision = label.path.name, label.contact_frame is not None
    if first is None:
        return ClipVerdict(clip, collision, None, None, "missed" if collision else "quiet")
    if not collision:
        return ClipVerdict(clip, False, first[0], None, "false")
    early = first[1] < span.onset_s - BEFORE_ONSET_S - 1e-6
    return ClipVerdict(
        clip, True, first[0], round(span.contact_s - first[1], 3), "early" if early else "in time"
    )


def summarise_clips(verdicts: Sequence[ClipVerdict]) -> Record:
    warnings_s = [each.warning_s or 0.0 for each in verdicts if each.result == "in time"]
    return {
        "collisions": sum(each.collision for each in verdicts),
        "in_time": len(warnings_s),
        "early": sum(each.result == "early" for each in verdicts),
        "median_warning_s": float(np.median(warnings_s)) if warnings_s else None,
        "harmless": sum(not each.collision for each in verdicts),
        "false_alarm_clips": sum(each.result == "false" for each in verdicts),
    }


_SCENE_COLUMNS = (
    Column("", "detector"),
    Column("throws", "throws_warned", ".1%"),
    Column("flyers", "flyers_warned", ".1%"),
    Column("walls", "walls_braked", ".1%"),
    Column("away", "escape_away", ".1%"),
    Column("false", "false_alarm_scenes", "d"),
    Column("scenes", "scenes", "d"),
)
_SCENE_LEGEND = """\
throws, flyers  warned 0.25 s or more before contact
walls           braked for with room to stop
away            first escapes that lead away from where the object passes
false           scenes with a false alarm"""
_CLIP_LEGEND = """\
A cell gives the seconds from the first alarm to contact, or what went wrong; a dot is rightly quiet.
In time is from half a second before onset_frame until contact_frame."""
_NAMES = "mono is the default: outlines+looms, weighed by the network. net and lgmd are the published models."


@click.command("mono")
@click.argument("clips", required=False, type=click.Path(path_type=Path))
@scoring_options
@click.option("--calibrated", is_flag=True, help="Give them the scene's true lens, not an assumed one.")
@click.option("--peers/--no-peers", default=True, help="Score the published models too.")
@scene_options
@config_option
@set_option
@json_option
def score(
    clips: Optional[Path],
    kinds: Tuple[str, ...],
    seeds: int,
    first_seed: int,
    attitude: bool,
    calibrated: bool,
    peers: bool,
    jobs: Optional[int],
    config: Optional[Path],
    assignments: Tuple[str, ...],
    as_json: bool,
    **flags: Any,
) -> None:
    """Measure one camera's detection on simulated scenes, or on labelled CLIPS.

    CLIPS is a folder with a manifest.csv, or that table: file,kind,onset_frame,contact_frame.
    """
    setup = MonoOptions(load_settings(config, assignments), peers, attitude, calibrated)
    if clips is None:
        options = sim_options(flags)
        scenes = assign_kinds(kinds, range(first_seed, first_seed + seeds), options)
        work = partial(score_scene, setup, options, read_backdrop(flags["backdrop"]))
        harness.report(
            records_by_kind(harness.score_cases(work, scenes, jobs, as_json)), as_json, _layout_scenes
        )
    elif kinds or attitude or calibrated or any(flags.values()):
        raise InputError("options for simulated scenes do not apply to CLIPS; leave out one or the other")
    else:
        labels = read_labels(clips / "manifest.csv" if clips.is_dir() else clips)
        records = (
            {"detector": name, **record}
            for name, verdicts in harness.score_cases(
                partial(score_clip, setup), labels, jobs, as_json
            ).items()
            for record in (
                *(each._asdict() for each in verdicts),
                {"clip": None, **summarise_clips(verdicts)},
            )
        )
        harness.report(records, as_json, _layout_clips)


def _layout_scenes(records: List[Record]) -> Iterator[str]:
    failures = failed_seeds(harness.group_by(records, "detector")["mono"], "mono ")
    yield "\n".join([harness.table(harness.group_by(records, "kind")["all"], _SCENE_COLUMNS), *failures])
    yield f"{_SCENE_LEGEND}\n{_NAMES}"


def _layout_clips(records: List[Record]) -> Iterator[str]:
    """A row for each clip and two of totals, with a column for each detector."""
    by_detector = harness.group_by(records, "detector")
    *clips, totals = zip(*by_detector.values())
    rows = [[repr(clip[0]["clip"])[1:-1], *map(_clip_cell, clip)] for clip in clips]
    rows.append(["in time", *(f"{each['in_time']}/{each['collisions']}" for each in totals)])
    rows.append(["false", *(f"{each['false_alarm_clips']}/{each['harmless']}" for each in totals)])
    columns = [NAME, *(Column(name, name, ">") for name in by_detector)]
    yield harness.table((dict(zip(("name", *by_detector), row)) for row in rows), columns)
    yield f"{_CLIP_LEGEND}\n{_NAMES}"


def _clip_cell(verdict: Record) -> str:
    result = verdict["result"]
    return f"{verdict['warning_s']:.2f}" if result == "in time" else "." if result == "quiet" else result


# jink bench mono

_FPS = 30  # at which the network looks at every frame
_ROUND_FRAMES = 20
_PEER_OF = {"flow": "opencv-dis", "loop": "mobilenetv2"}
_SPEED_COLUMNS = (
    NAME,
    Column("mean ms", "mean_ms", ".3f"),
    *PERCENTILES,
    SPEEDUP,
    Column("error px", "error_px", ".2f"),
)
_SPEED_LEGEND = """\
flow         from a colour frame to the flow, the camera's rotation and the clusters
opencv-dis   its peer: DIS ultrafast alone, from grey frames
loop         from a colour frame to the decision, with the network on every frame
mobilenetv2  its peer: the stock network alone at 224 px, in ONNX Runtime
error px     mean end-point error on thrown balls"""


class _DisFlow:
    """OpenCV's Dense Inverse Search at its ultrafast preset. It is spared the conversion to grey."""

    def __init__(self) -> None:
        self._dis = cv2.DISOpticalFlow.create(cv2.DISOPTICAL_FLOW_PRESET_ULTRAFAST)
        self._greys: List[np.ndarray] = []

    def load(self, frame: Frame) -> None:
        grey = cv2.cvtColor(frame.left, cv2.COLOR_BGR2GRAY)
        self._greys = [grey, *(self._greys[:1] or [grey])]

    def backward_flow_px(self, _: object = None) -> np.ndarray:
        return self._dis.calc(self._greys[0], self._greys[1], None)  # type: ignore[call-overload]


def flow_errors_px(pairs: Iterable[FlowPair]) -> Dict[str, float]:
    """The mean end-point error over each ball's pixels, and then over the pairs."""
    errors = []
    for pair in pairs:
        flow, dis = Flow(pair.rig), _DisFlow()
        for frame in (pair.before, pair.now):
            flow.update(frame)
            dis.load(frame)
        cells = np.dstack(list(flow.field))
        ours = cv2.resize(cells, None, fx=flow.cell_px, fy=flow.cell_px)
        rows, columns = np.nonzero(pair.ball)
        found = (
            ours[rows.clip(max=len(ours) - 1), columns.clip(max=ours.shape[1] - 1)],
            -dis.backward_flow_px()[pair.ball],
        )
        errors.append([np.linalg.norm(each - pair.flow_px, axis=1).mean() for each in found])
    return dict(zip(("flow", "opencv-dis"), np.mean(errors, axis=0).tolist()))


def _rounds(settings: Settings, options: SimOptions, frame_count: int, with_gpu: bool) -> Iterator[Round]:
    """Rounds from one scene after another. The contenders are made anew for each scene."""
    from .net_peers import stock_network

    stock = stock_network()
    for kind, seed in zip(itertools.cycle(KINDS), itertools.count(FIRST_SEED)):
        scene, dis, contenders = make_scene(kind, seed, options), _DisFlow(), {}
        rig, times_s = left_only(scene), scene.times_s[:frame_count]
        with ExitStack() as stack:
            for backend, suffix in (("cpu", ""), ("cuda", "-cuda"))[: 1 + with_gpu]:
                reflex = Reflex(rig, _with_detector(settings, name="mono", backend=backend))
                stack.enter_context(closing(reflex))
                flow = Flow(rig, None, choose_backend(backend)[0])
                contenders["flow" + suffix] = Contender(flow.update, cpu_time=backend == "cpu")
                contenders["loop" + suffix] = Contender(reflex.step, cpu_time=backend == "cpu")
            contenders["opencv-dis"] = Contender(dis.backward_flow_px, cpu_time=True, prepare=dis.load)
            contenders["mobilenetv2"] = Contender(lambda _: stock(), cpu_time=True)
            for first in range(0, len(times_s), _ROUND_FRAMES):
                batch = times_s[first : first + _ROUND_FRAMES]
                yield Round(contenders, [Frame(t, scene.render(t).left.copy(), None) for t in batch])
        frame_count -= len(times_s)
        if frame_count == 0:
            return


@click.command("mono")
@size_option
@frames_option(1000)
@config_option
@set_option
@json_option
def bench(
    size: str, frames: int, config: Optional[Path], assignments: Tuple[str, ...], as_json: bool
) -> None:
    """Time one camera's flow and its whole loop beside peers, on one CPU thread and on any GPU."""
    settings, options = load_settings(config, assignments), simulated_camera(size, _FPS)
    gpu = None if settings.detector.backend == "cpu" else find_gpu()[0]
    with harness.progress_bar(as_json, "frame", frames) as bar:
        times_ms = harness.race(_rounds(settings, options, frames, bool(gpu)), bar.update)
    with harness.one_opencv_thread():
        errors_px = flow_errors_px(pairs_of_throws(min(1 + frames // 40, 50), FIRST_SEED, options))
    means_ms = {name: fmean(times) for name, times in times_ms.items()}
    speedups = {
        name: means_ms[peer] / mean_ms
        for name, mean_ms in means_ms.items()
        if (peer := _PEER_OF.get(name.partition("-")[0]))
    }
    records = harness.latency_records(times_ms, mean_ms=means_ms, speedup=speedups, error_px=errors_px)
    width, height = options.width, options.height
    title = f"{frames} frames of {width}x{height}"
    harness.report_speed(
        records, _SPEED_COLUMNS, as_json, title, [_SPEED_LEGEND], gpu, width=width, height=height
    )
