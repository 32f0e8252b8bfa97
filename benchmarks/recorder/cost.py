"""Times the live loop at a camera's pace, in turns with and without the recorder and a watched live view."""

import gc
import resource
import subprocess
import sys
import tempfile
import time
from collections import Counter
from contextlib import ExitStack
from pathlib import Path
from typing import Callable, Dict, Iterator, List, NamedTuple, Optional, Sequence

import numpy as np

from ...runtime.camera.frame import Frame, FrameEvent
from ...runtime.flight.settings import FlightSettings
from ...runtime.loop import Outcome, run_loop
from ...runtime.perception.reflex import Reflex
from ...runtime.record.flight.messages import DECISION, EYES
from ...runtime.record.flight.recorder import FlightRecorder
from ...runtime.record.reading import Recording
from ...runtime.record.settings import RecordSettings, ViewSettings
from ...runtime.settings import Settings
from ...runtime.sim.scenes.scene import Scene, SimOptions, make_scene
from ..speed import FIRST_SEED
from . import viewer
from .world import CUT_S, LINK_UP_S, Pair, hovering, rendered

TURN_FRAMES = 300


class Cost(NamedTuple):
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


class _Tally:
    def __init__(self) -> None:
        self.ms: Dict[str, List[float]] = {"latency": [], "cpu": [], "after": []}
        self.counts: Counter = Counter()

    def cost(self, recording: bool, fps: float) -> Cost:
        frames, counts = len(self.ms["latency"]), self.counts
        p50_ms, p99_ms, _, cpu_p99_ms, after_p50_ms, after_p99_ms = (
            ms for each in self.ms.values() for ms in np.percentile(each, [50, 99]).tolist()
        )
        return Cost(
            *(recording, frames, p50_ms, p99_ms, cpu_p99_ms, after_p50_ms, after_p99_ms),
            alarm_share=counts["alarming"] / frames,
            lost_frames=frames - counts[DECISION.name] if recording else 0,
            lossless_frames=counts[EYES[0].name],
            views=counts["views"],
            disk_mbps=counts["bytes"] / 1e6 * fps / frames,
            other_cores=counts["cpu_ms"] / 1000 * fps / frames,
        )


def compare(kind: str, frame_count: int, options: SimOptions, advance: Callable[[int], object]) -> List[Cost]:
    """Without, and then with. The scene repeats, so a throw keeps the lossless encoder busy throughout."""
    scene = make_scene(kind, FIRST_SEED, options)
    frames = rendered(scene)
    tallies = {False: _Tally(), True: _Tally()}
    for turn, done in enumerate(range(0, frame_count, TURN_FRAMES)):
        count = min(TURN_FRAMES, frame_count - done)
        for recording in (False, True) if turn % 2 else (True, False):
            with tempfile.TemporaryDirectory(prefix=".jink-bench-", dir=".") as folder:  # on a real disk
                _take_turn(scene, frames, count, Path(folder) if recording else None, tallies[recording])
            advance(count)
    return [tally.cost(recording, scene.fps) for recording, tally in tallies.items()]


def _children_cpu_ms() -> int:
    return round(1000 * sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]))


def _take_turn(
    scene: Scene, frames: Sequence[Pair], count: int, folder: Optional[Path], tally: _Tally
) -> None:
    settings = Settings()
    if folder:
        settings = Settings(record=RecordSettings(folder=str(folder)), view=ViewSettings(on=True, port=0))
    reflex, before_ms, stamps = Reflex(scene.rig, settings, scene.mask), _children_cpu_ms(), [0.0, 0.0]
    left, right = np.zeros((2, *frames[0][0].shape), np.uint8)

    def events() -> Iterator[FrameEvent]:
        began_s = time.perf_counter()
        for number in range(count):
            laps, index = divmod(number, len(frames))
            time_s = LINK_UP_S + number / scene.fps
            world.advance(time_s)
            time.sleep(max(began_s + number / scene.fps - time.perf_counter(), 0))
            left[...], right[...] = frames[index]  # in the cache as a decoder would leave them
            stamps[0] = time.thread_time()
            yield FrameEvent(number, time_s, Frame(time_s + laps * CUT_S, left, right))

    def decided() -> Iterator[Outcome]:
        for outcome in run_loop(events(), reflex, world.interface):
            tally.ms["cpu"].append(1000 * (time.thread_time() - stamps[0]))
            stamps[1] = time.perf_counter()
            yield outcome

    with ExitStack() as stack:
        world = stack.enter_context(hovering(FlightSettings()))
        recorder = stack.enter_context(FlightRecorder(settings, world.interface, None, live=True))
        outcomes, watcher = recorder.record(decided(), reflex, scene.mask), None
        if recorder.view_url:
            command = [sys.executable, viewer.__file__, recorder.view_url]
            watcher = stack.enter_context(
                subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
            )
            assert watcher.stdout and watcher.stdout.readline()
        gc.collect()
        for outcome in outcomes:
            tally.ms["after"].append(1000 * (time.perf_counter() - stamps[1]))
            tally.ms["latency"].append(outcome.latency_ms)
            tally.counts["alarming"] += bool(outcome.threat and outcome.threat.alarm)
        if watcher:
            tally.counts["views"] += int(watcher.communicate()[0])
    if folder and recorder.process:
        recorder.process.await_end()
        recording = Recording(folder)
        tally.counts.update(entry.topic for entry in recording.entries({DECISION.name, EYES[0].name}))
        tally.counts.update(
            bytes=sum(part.stat().st_size for part in recording.parts), cpu_ms=_children_cpu_ms() - before_ms
        )
