"""`jink bench recorder`: the loop at a camera's pace, with and without the recorder and the live view."""

import gc
import resource
import subprocess
import sys
import tempfile
import time
from collections import Counter
from contextlib import ExitStack
from itertools import islice
from pathlib import Path
from typing import Dict, Iterator, List, NamedTuple, Optional, Sequence

import click

from ..runtime.camera.frame import FrameEvent
from ..runtime.cli.options import json_option
from ..runtime.flight.settings import FlightSettings
from ..runtime.loop import Outcome, run_loop
from ..runtime.perception.reflex import Reflex
from ..runtime.record.flight.messages import DECISION, EYES
from ..runtime.record.flight.recorder import FlightRecorder
from ..runtime.record.reading import Recording
from ..runtime.record.settings import RecordSettings, ViewSettings
from ..runtime.settings import Settings
from ..runtime.sim.scenes.options import SimOptions
from ..runtime.sim.scenes.scene import Scene, make_scene
from . import harness, recorder_viewer
from .cli import frames_option
from .harness import NAME, PERCENTILES, Advance, Column, FrameBuffer
from .inputs import FIRST_SEED, StereoPair, camera_frames, hovering, rendered

_COLUMNS = (
    NAME,
    *PERCENTILES,
    Column("CPU p99", "cpu_p99_ms", ".3f"),
    Column("then p50", "after_p50_ms", ".3f"),
    Column("then p99", "after_p99_ms", ".3f"),
)
_ROUND_FRAMES = 300


class RecorderCost(NamedTuple):
    recording: bool
    frames: int
    p50_ms: float  # from decoded frames to the decision
    p99_ms: float
    cpu_p99_ms: float  # up to the commands, in this thread's CPU time, which other programs disturb less
    after_p50_ms: float  # from the commands until the loop can take another frame
    after_p99_ms: float
    alarm_share: float
    lost_frames: int
    lossless_frames: int
    views: int
    disk_mbps: float  # megabytes for each second of flight
    other_cores: float  # used by the recorder's process and the viewer, their start included


class _Samples:
    def __init__(self) -> None:
        self.ms: Dict[str, List[float]] = {"latency": [], "cpu": [], "after": []}
        self.counts: Counter = Counter()

    def cost(self, recording: bool, fps: float) -> RecorderCost:
        frames, counts = len(self.ms["latency"]), self.counts
        p50_ms, p99_ms, _, cpu_p99_ms, after_p50_ms, after_p99_ms = (
            ms for each in self.ms.values() for ms in harness.percentiles(each)
        )
        return RecorderCost(
            *(recording, frames, p50_ms, p99_ms, cpu_p99_ms, after_p50_ms, after_p99_ms),
            alarm_share=counts["alarming"] / frames,
            lost_frames=frames - counts[DECISION.name] if recording else 0,
            lossless_frames=counts[EYES[0].name],
            views=counts["views"],
            disk_mbps=counts["bytes"] / 1e6 * fps / frames,
            other_cores=counts["cpu_ms"] / 1000 * fps / frames,
        )


def compare(kind: str, frame_count: int, options: SimOptions, advance: Advance) -> List[RecorderCost]:
    """The cost without recording, and with it. The scene repeats, so a throw keeps the encoder busy."""
    scene = make_scene(kind, FIRST_SEED, options)
    frames = rendered(scene)
    all_samples = {False: _Samples(), True: _Samples()}
    for index, done in enumerate(range(0, frame_count, _ROUND_FRAMES)):
        count = min(_ROUND_FRAMES, frame_count - done)
        for recording in (False, True) if index % 2 else (True, False):
            with tempfile.TemporaryDirectory(prefix=".jink-bench-", dir=".") as folder:  # on a real disk
                _run_round(scene, frames, count, Path(folder) if recording else None, all_samples[recording])
            advance(count)
    return [samples.cost(recording, scene.fps) for recording, samples in all_samples.items()]


def _children_cpu_ms() -> int:
    return round(1000 * sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]))


def _run_round(
    scene: Scene, frames: Sequence[StereoPair], count: int, folder: Optional[Path], samples: _Samples
) -> None:
    settings = Settings()
    if folder:
        settings = Settings(record=RecordSettings(folder=str(folder)), view=ViewSettings(on=True, port=0))
    reflex, buffer, before_ms = Reflex(scene.rig, settings, scene.mask), FrameBuffer(), _children_cpu_ms()
    arrived_cpu_s = decided_s = 0.0

    def events() -> Iterator[FrameEvent]:
        nonlocal arrived_cpu_s
        began_s = time.perf_counter()
        for number, time_s, frame in islice(camera_frames(world, [frames], scene.fps), count):
            time.sleep(max(began_s + number / scene.fps - time.perf_counter(), 0))
            loaded = buffer.load(frame)
            arrived_cpu_s = time.thread_time()
            yield FrameEvent(number, time_s, loaded)

    def decided() -> Iterator[Outcome]:
        nonlocal decided_s
        for outcome in run_loop(events(), reflex, world.interface):
            samples.ms["cpu"].append(1000 * (time.thread_time() - arrived_cpu_s))
            decided_s = time.perf_counter()
            yield outcome

    with ExitStack() as stack:
        world = stack.enter_context(hovering(FlightSettings()))
        recorder = stack.enter_context(FlightRecorder(settings, world.interface, None, live=True))
        outcomes, viewer = recorder.record(decided(), reflex, scene.mask), None
        if recorder.view_url:
            command = [sys.executable, recorder_viewer.__file__, recorder.view_url]
            viewer = stack.enter_context(
                subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
            )
            assert viewer.stdout and viewer.stdout.readline()
        gc.collect()
        for outcome in outcomes:
            samples.ms["after"].append(1000 * (time.perf_counter() - decided_s))
            samples.ms["latency"].append(outcome.latency_ms)
            samples.counts["alarming"] += bool(outcome.threat and outcome.threat.alarm)
        if viewer:
            samples.counts["views"] += int(viewer.communicate()[0])
    if folder and recorder.process:
        recorder.process.await_end()
        recording = Recording(folder)
        samples.counts.update(entry.topic for entry in recording.entries({DECISION.name, EYES[0].name}))
        samples.counts.update(
            bytes=sum(part.stat().st_size for part in recording.parts), cpu_ms=_children_cpu_ms() - before_ms
        )


@click.command("recorder")
@frames_option(3000, minimum=10)
@click.option(
    "--scene",
    default="throw",
    show_default=True,
    type=click.Choice(["throw", "hover"]),
    help="An alarm every two seconds, or none.",
)
@json_option
def bench(frames: int, scene: str, as_json: bool) -> None:
    """Time the live loop with and without the recorder and a watched live view.

    Frames come at 60 a second, so it takes a while. It records into this folder, and removes that again.
    """
    options = SimOptions(hovering=True)
    with harness.progress_bar(as_json, "frame", 2 * frames) as bar:
        off, on = compare(scene, frames, options, bar.update)
    records = [
        {"name": name, **cost._asdict(), "p99_ratio": cost.p99_ms / off.p99_ms}
        for name, cost in (("neither", off), ("recorder and view", on))
    ]
    title = (
        f"{frames} pairs of {options.width}x{options.height} each way, {on.alarm_share:.0%} of them alarming"
    )
    notes = (
        f"p99 latency changes by {on.p99_ms / off.p99_ms - 1:+.0%}. "
        "`then` runs from the commands until the loop can take a frame again.",
        f"Written: {on.disk_mbps:.1f} MB/s, with {on.lossless_frames} lossless and {on.lost_frames} lost. "
        f"Pictures served: {on.views}. Other processes: {on.other_cores:.2f} cores.",
    )
    harness.report_speed(records, _COLUMNS, as_json, title, notes)
