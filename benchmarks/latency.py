"""`jink bench` without a subject: the stereo reflex beside its peers, and then whole frames in flight."""

import gc
import math
import sys
import tempfile
import time
from contextlib import ExitStack, closing
from itertools import islice
from types import FrameType
from typing import Any, Dict, Iterator, List, Mapping, NamedTuple, Optional, Sequence

import numpy as np

from ..kernels.cuda.gpu import find_gpu
from ..kernels.program import Program
from ..runtime.camera.frame import FrameEvent
from ..runtime.loop import run_loop
from ..runtime.perception.reflex import Reflex
from ..runtime.record.flight.recorder import FlightRecorder
from ..runtime.settings import load_settings
from ..runtime.sim.scenes.geometry import centred_rig
from ..runtime.sim.scenes.options import SimOptions
from ..runtime.sim.scenes.scene import make_scene
from . import harness, machine
from .harness import NAME, PERCENTILES, RATIO, Advance, Column, Contender, FrameBuffer, Record
from .inputs import (
    FIRST_SEED,
    StereoPair,
    camera_frames,
    hovering,
    max_batch_frames,
    scene_batches,
    stereo_rounds,
    with_lenses,
)
from .latency_peers import OpenCvBiLgmd, OpenCvSgbm
from .startup import Startup, live_step, measure_startup


class Configuration(NamedTuple):
    description: str
    flags: Mapping[str, Any]
    eyes: int = 2
    rectifying: bool = False


# Timed from decoded colour images to the decision, on the CPU and on any GPU.
DETECTORS = {
    "jink": Configuration("the default detector", {"detector.name": "stereo"}),
    "bilgmd": Configuration("the published model in jink's kernels", {"detector.name": "bilgmd"}),
}
PEERS: Dict[str, Any] = {
    "opencv-bilgmd": ("the published model in OpenCV calls", OpenCvBiLgmd),
    "opencv-sgbm": ("3-way, 64 disparities, the map alone", OpenCvSgbm),
}
# Timed with the supervisor on a real link, and the recorder.
FLIGHTS = {
    "stereo": Configuration("a rectified pair", {}),
    "rectifying": Configuration("a pair as real lenses give it", {}, rectifying=True),
    "dehazing": Configuration("a rectified pair, dehazed", {"detector.dehaze": True}),
    "one-camera": Configuration("one rectified camera, with the network", {}, eyes=1),
    "everything": Configuration(
        "rectifying, dehazing, the UAV spotter and the live view",
        {"detector.dehaze": True, "uav.enabled": True, "view.on": True, "view.port": 0},
        rectifying=True,
    ),
}
_SUFFIXES = {"cpu": "", "cuda": "-cuda"}  # of a row's name, by backend
_DEFAULT_FRAMES, _DEFAULT_LIMIT_S = 1000, 30.0
_MAX_FLOWN_FRAMES, _MAX_PROFILED_FRAMES, _STARTUP_FRAMES = 180, 30, 10
_FRAME_BUDGET_MS = 16.0  # within which a board keeps 60 Hz
_BEFORE_THROW_S, _CLIP_S = 0.3, 1.0

_COUNTS = {
    "python_calls": "Python",
    "c_calls": "C",
    "kernels": "kernels",
    "driver_calls": "driver",
    "uploaded_kb": "kB up",
    "downloaded_kb": "down",
    "buffers_kb": "used",
}
_COLUMNS = (
    NAME,
    Column("frames", "frames", "d"),
    *PERCENTILES,
    Column("60 Hz", lambda row: "yes" if row["keeps_60_hz"] else "NO"),
    RATIO,
    Column("ready s", "ready_s", ".2f"),
    Column("peak MB", "peak_mb", ".0f"),
    *(Column(title, field, "d") for field, title in _COUNTS.items()),
)
_LEGEND = """
In flight, a frame includes the supervisor and the recorder; the other rows end at the decision.
60 Hz needs p99 within 16 ms. Ready is from a fresh process to its first decision, with the kernels cached.
The rest is for each frame: calls of each kind, and kB to a GPU, back from it, and in the kernels' buffers."""


def report_latency(options: SimOptions, frame_count: Optional[int], as_json: bool) -> None:
    gpu, problem = find_gpu()
    records = measure(options, frame_count, ("cpu", "cuda") if gpu else ("cpu",), as_json)
    facts = machine.board()  # last, when it is warm
    title = [f"jink bench: simulated frames of {options.width}x{options.height}, one thread"]
    title += [f"{name}: {fact}" for name, fact in facts.items()]
    names = [f"{each['name']:<15}{each['description']}" for each in records if "cuda" not in each["name"]]
    notes = [*names, _LEGEND, harness.no_gpu_note(problem)]
    context = {"width": options.width, "height": options.height, "board": facts}
    harness.report_speed(records, _COLUMNS, as_json, "\n".join(title), notes, gpu, **context)


def measure(
    options: SimOptions, frame_count: Optional[int], backends: Sequence[str], quiet: bool
) -> List[Record]:
    """A record for each contender and flight. Without a `frame_count`, a slow board times fewer frames."""
    raced, limit_s = (frame_count, math.inf) if frame_count else (_DEFAULT_FRAMES, _DEFAULT_LIMIT_S)
    flown = min(raced, _MAX_FLOWN_FRAMES)
    with harness.progress_bar(quiet, "frame", raced + flown * len(FLIGHTS) * len(backends)) as bar:
        records = _race_peers(options, raced, limit_s, backends, bar.update)
        throw = ThrowClip(options, 2 * flown)
        for name in FLIGHTS:
            for backend in backends:
                records.append(fly(name, backend, throw, flown))
                bar.update(flown)
    records = harness.with_ratio(records)
    for record in records:
        record["keeps_60_hz"] = record["p99_ms"] <= _FRAME_BUDGET_MS
        for field in (*Startup._fields, *_COUNTS):
            record.setdefault(field, None)
    return records


def _race_peers(
    options: SimOptions, frame_count: int, limit_s: float, backends: Sequence[str], advance: Advance
) -> List[Record]:
    rig = centred_rig(options.width, options.height, options.focal_px, options.baseline_m)
    flags, descriptions, contenders = {}, {}, {}
    for detector, configuration in DETECTORS.items():
        for backend in backends:
            name = detector + _SUFFIXES[backend]
            flags[name] = {**configuration.flags, "detector.backend": backend}
            descriptions[name] = configuration.description if backend == "cpu" else "the same on the GPU"
            contenders[name] = Contender(live_step(flags[name], rig))
    for name, (description, peer) in PEERS.items():
        descriptions[name], contenders[name] = description, Contender(peer(rig).step)

    times_ms = harness.race(stereo_rounds(contenders, options, frame_count), advance, limit_s)
    records = harness.latency_records(times_ms, description=descriptions)
    frames = next(scene_batches(0, options, _STARTUP_FRAMES))
    for record in records:
        if record["name"] in flags:
            record.update(measure_startup(flags[record["name"]], rig, frames)._asdict())
    return records


class ThrowClip:
    """A second of a throw, rendered once for all flights."""

    def __init__(self, options: SimOptions, max_frames: int) -> None:
        scene = make_scene("throw", FIRST_SEED, options)
        self.rig, self.fps = scene.rig, scene.fps
        count = min(max_frames, round(_CLIP_S * scene.fps), max_batch_frames(options))
        times_s = max(scene.objects[0].launch_s - _BEFORE_THROW_S, 0) + np.arange(max(count, 1)) / scene.fps
        self.pairs: List[StereoPair] = [(np.array(a), np.array(b)) for _, a, b in map(scene.render, times_s)]


def fly(name: str, backend: str, throw: ThrowClip, frame_count: int) -> Record:
    """Times one of `FLIGHTS` at the camera's pace, and then profiles a few more frames.

    A frame lasts from its arrival until the loop can take another.
    """
    configuration = FLIGHTS[name]
    rig = throw.rig._replace(baseline_m=throw.rig.baseline_m * (configuration.eyes - 1))
    rig = with_lenses(rig) if configuration.rectifying else rig
    times_ms: List[float] = []
    buffer, profiler, arrived_s = FrameBuffer(), FrameProfiler(), 0.0

    def events() -> Iterator[FrameEvent]:
        nonlocal arrived_s
        total = frame_count + min(frame_count, _MAX_PROFILED_FRAMES)
        for number, time_s, frame in islice(camera_frames(world, [throw.pairs], throw.fps), total):
            loaded = buffer.load(frame if rig.eyes == 2 else frame._replace(right=None))
            time.sleep(max(arrived_s + 1 / throw.fps - time.perf_counter(), 0))
            event = FrameEvent(number, time_s, loaded)
            if number >= frame_count:
                profiler.begin()
            arrived_s = time.perf_counter()
            yield event

    with ExitStack() as stack:
        folder = stack.enter_context(tempfile.TemporaryDirectory(prefix="jink-bench-"))
        flags = {**configuration.flags, "detector.backend": backend, "record.folder": folder}
        settings = load_settings(flags=flags)
        world = stack.enter_context(hovering(settings.flight))
        recorder = stack.enter_context(FlightRecorder(settings, world.interface, None, live=True))
        # A live pair differs only in what it keeps loaded for a lost eye.
        reflex = stack.enter_context(closing(Reflex(rig, settings, live=rig.eyes == 1)))
        outcomes = recorder.record(run_loop(events(), reflex, world.interface), reflex, None)
        gc.collect()
        for outcome in outcomes:
            if outcome.event.number < frame_count:
                times_ms.append(1000 * (time.perf_counter() - arrived_s))
            else:
                profiler.end()
    (record,) = harness.latency_records({name + _SUFFIXES[backend]: times_ms})
    return {**record, **profiler.per_frame(), "description": f"in flight: {configuration.description}"}


class FrameProfiler:
    """Counts what a frame costs in ways that do not depend on the machine: calls, kernels and bytes.

    It counts this thread's work from each `begin` to its `end`, which slows that work several times. A CPU's
    `uploaded_kb` and `downloaded_kb` are what a GPU would move. `buffers_kb` is all the arrays that the
    kernels are given, of which they touch a part.
    """

    def __init__(self) -> None:
        self._sums: Dict[str, float] = dict.fromkeys(_COUNTS, 0)
        self._frames = 0
        self._input_bytes: Dict[int, int] = {}  # of this frame, by address

    def begin(self) -> None:
        self._input_bytes.clear()
        sys.setprofile(self._count_call)

    def end(self) -> None:
        sys.setprofile(None)
        self._frames += 1
        self._sums["uploaded_kb"] += sum(self._input_bytes.values()) / 1000

    def per_frame(self) -> Dict[str, int]:
        return {field: round(total / self._frames) for field, total in self._sums.items()}

    def _count_call(self, frame: FrameType, event: str, _: Any) -> None:
        if event == "c_call":
            self._sums["c_calls"] += 1
        elif event == "call":
            self._sums["python_calls"] += 1
            name = frame.f_code.co_name
            if name == "_call" and frame.f_code.co_filename.endswith("cuda/driver.py"):
                self._sums["driver_calls"] += 1
            elif name == "__call__":
                program = getattr(frame.f_locals.get("self"), "program", None)
                if isinstance(program, Program):
                    self._count_program(program, frame.f_locals["inputs"])

    def _count_program(self, program: Program, inputs: Any) -> None:
        arrays = {
            id(a): a.nbytes for step in program.steps for a in step.arguments if isinstance(a, np.ndarray)
        }
        self._input_bytes.update({each.ctypes.data: each.nbytes for each in inputs})
        self._sums["kernels"] += len(program.steps)
        self._sums["downloaded_kb"] += sum(each.nbytes for each in program.outputs) / 1000
        self._sums["buffers_kb"] += sum(arrays.values()) / 1000
