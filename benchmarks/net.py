"""The network alone: its score for `jink net score`, and `jink bench net` beside stock MobileNetV2."""

import contextlib
import itertools
import math
from pathlib import Path
from typing import Dict, Iterable, Iterator, List, NamedTuple, Optional, Sequence, Tuple

import click
import numpy as np

from ..models.network.evaluation import Accuracy, accuracy
from ..models.network.training.data.dataset import time_to_hit_s
from ..models.network.training.data.footage import CollisionInterval, open_labelled
from ..models.network.training.data.labels import ClipLabel
from ..runtime.camera.frame import Frame, Rig
from ..runtime.cli.net import model_options, network_settings
from ..runtime.perception.evidence import NetworkOutput
from ..runtime.perception.network.stage import Network
from ..runtime.perception.settings import NetworkSettings
from ..runtime.sim.scenes.options import SimOptions
from ..runtime.sim.scenes.scene import make_scene
from . import harness
from .cli import frames_option, simulated_camera, size_option
from .detection import THROWS, SceneId
from .harness import NAME, PERCENTILES, RATIO, Column, Contender, Round
from .inputs import FIRST_SEED

ALARM_PROBABILITY = 0.8  # of `imminent`
# The criteria for one camera, which no setting changes.
WARNING_S = 0.25
BEFORE_ONSET_S = 0.5  # that an alarm may come, as a clip's onset is a judgement


class NetworkOutcome(NamedTuple):
    name: str
    probabilities: np.ndarray  # of each frame that was classified
    hit_s: np.ndarray
    warned: Optional[bool]  # None unless it is a throw or a labelled collision
    false_alarm: bool
    first_alarm_s: Optional[float]


class NetworkScore(NamedTuple):
    accuracy: Accuracy
    scenes: int
    threats: int
    warned: int
    false_alarm_scenes: int


def _classify(
    rig: Rig, settings: NetworkSettings, frames: Iterable[Frame], mask: Optional[np.ndarray]
) -> Tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The times of the frames classified, their probabilities, and when each of those was available."""
    available: Dict[NetworkOutput, float] = {}
    with contextlib.closing(Network(rig, settings, mask)) as network:
        for frame in frames:
            output = network.step(frame.time_s, frame.left)
            if output is not None:
                available.setdefault(output, frame.time_s)
    rows = np.array([(output.time_s, output.imminent, time_s) for output, time_s in available.items()])
    times_s, probabilities, available_s = rows.reshape(-1, 3).T
    return times_s, probabilities, available_s


def _first(times_s: np.ndarray) -> Optional[float]:
    return float(times_s[0]) if len(times_s) else None


def score_scene(settings: NetworkSettings, options: SimOptions, scene_id: SceneId) -> NetworkOutcome:
    """Scores a simulated scene. An alarm is false while nothing is on its way to hit."""
    scene = make_scene(*scene_id, options)
    times_s, probabilities, available_s = _classify(
        scene.rig, settings, scene.frames(), None if scene.mask is None else scene.mask[0]
    )
    hit_s, alarms = (
        np.array([time_to_hit_s(scene, time_s) for time_s in times_s]),
        probabilities > ALARM_PROBABILITY,
    )
    quiet = ~np.logical_or.accumulate(np.isfinite(hit_s))
    warned = None
    if scene.kind in THROWS:
        deadline_s = min(body.contact_s for body in scene.objects) - WARNING_S
        warned = bool((alarms & ~quiet & (available_s <= deadline_s)).any())
    return NetworkOutcome(
        f"{scene.kind}-{scene.seed}",
        probabilities,
        hit_s,
        warned,
        bool((alarms & quiet).any()),
        _first(available_s[alarms]),
    )


def score_clip(settings: NetworkSettings, label: ClipLabel) -> NetworkOutcome:
    """Scores a clip. Its first alarm must come between half a second before the onset, and the contact."""
    span = CollisionInterval(label)

    def noted(number: int, frame: Frame) -> Frame:
        span.note(number, frame.time_s)
        return frame

    with open_labelled(label) as (rig, mask, frames):
        times_s, probabilities, available_s = _classify(
            rig, settings, (noted(*each) for each in frames), mask
        )
    first_s = _first(available_s[probabilities > ALARM_PROBABILITY])
    too_early = first_s is not None and first_s < span.onset_s - BEFORE_ONSET_S
    warned = first_s is not None and not too_early if math.isfinite(span.onset_s) else None
    return NetworkOutcome(str(label.path), probabilities, span.hit_s(times_s), warned, too_early, first_s)


def total(outcomes: Sequence[NetworkOutcome]) -> NetworkScore:
    probabilities, hit_s = (
        np.concatenate([each.probabilities for each in outcomes]),
        np.concatenate([each.hit_s for each in outcomes]),
    )
    threats: List[bool] = [each.warned for each in outcomes if each.warned is not None]
    false_alarms = sum(each.false_alarm for each in outcomes)
    return NetworkScore(
        accuracy(probabilities, hit_s), len(outcomes), len(threats), sum(threats), false_alarms
    )


# jink bench net

_PERIOD_S = 1 / 30  # at which the network looks at every frame
_ROUND_FRAMES = 20
_COLUMNS = NAME, *PERCENTILES, RATIO, Column("", "engine")


@click.command("net")
@size_option
@frames_option(1000)
@model_options
def bench(
    size: str,
    frames: int,
    model: Optional[str],
    config: Optional[Path],
    assignments: Tuple[str, ...],
    as_json: bool,
) -> None:
    """Time the network beside stock MobileNetV2.

    On one CPU thread, or with --set network.engine=tensorrt on the GPU.
    """
    from .net_peers import stock_network

    settings, options = network_settings(model, config, assignments), simulated_camera(size)
    scene, stock, ticks = make_scene("throw", FIRST_SEED, options), stock_network(), itertools.count()
    images = [scene.render(scene.duration_s - _PERIOD_S * n).left.copy() for n in range(_ROUND_FRAMES, 0, -1)]
    with contextlib.closing(Network(scene.rig, settings)) as network:
        contenders = {
            # A GPU's time runs until its result is back, as the next frame waits for that.
            "jink": Contender(lambda frame: network.step(frame.time_s, frame.left)),
            "mobilenetv2": Contender(lambda _: stock()),
        }

        def rounds() -> Iterator[Round]:
            for done in range(0, frames, _ROUND_FRAMES):
                batch = [images[0], *images[: frames - done]]
                yield Round(contenders, [Frame(_PERIOD_S * next(ticks), a, None) for a in batch], warm_up=1)

        with harness.progress_bar(as_json, "frame", frames) as bar:
            times_ms = harness.race(rounds(), bar.update)
    engines = {"jink": network.description, "mobilenetv2": "onnxruntime"}
    records = harness.with_ratio(harness.latency_records(times_ms, engine=engines))
    title = f"jink from a {size} colour frame to its output; MobileNetV2 at 224 px, inference alone"
    harness.report_speed(records, _COLUMNS, as_json, title, width=options.width, height=options.height)
