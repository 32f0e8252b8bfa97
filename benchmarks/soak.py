"""`jink bench soak`: hours of flight as fast as they will go, in which memory and latency must not grow."""

import dataclasses
import os
import tempfile
import time
from contextlib import ExitStack, closing, suppress
from http.client import HTTPConnection
from itertools import chain, islice
from pathlib import Path
from statistics import median_low
from typing import Iterator, List, NamedTuple, Optional, Sequence, Tuple
from urllib.parse import urlsplit

import click
import msgspec
import numpy as np
from msgspec.structs import replace

from ..runtime.camera.frame import FrameEvent
from ..runtime.cli.options import config_option, json_option, set_option
from ..runtime.flight.settings import FlightSettings
from ..runtime.loop import Outcome, run_loop
from ..runtime.perception.reflex import Reflex
from ..runtime.record.flight.recorder import FlightRecorder
from ..runtime.record.settings import ViewSettings
from ..runtime.settings import Settings, load_settings
from ..runtime.sim.aircraft.lockstep import Lockstep
from ..runtime.sim.scenes.options import SimOptions
from ..runtime.sim.scenes.scene import make_scene
from . import harness
from .cli import count_option, simulated_camera, size_option
from .harness import PERCENTILES, Advance, Column
from .inputs import FIRST_SEED, StereoPair, camera_frames, hovering, ping_pong, rendered

# The measures

TENTHS = 10
_EARLY, _LATE = slice(1, 4), slice(-3, None)  # the first tenth fills the caches
_SLACK_MB = 3.0  # five bytes a frame, over a million
_SLACK_LATENCY = 1.25


class ResourceUsage(NamedTuple):
    mb: float  # resident, but for the frames' shared slots, which are of a fixed size and touched slowly
    descriptors: int
    threads: int


class Tenth(NamedTuple):
    """A tenth of the flight. Each process's figures are the medians of its samples."""

    frames: int  # so far, as are the next two
    alarms: int
    dodges: int
    loop_mb: float
    loop_descriptors: int
    loop_threads: int
    recorder_mb: float
    recorder_descriptors: int
    recorder_threads: int
    p50_ms: float  # from a frame until it is recorded, in CPU time, which other programs disturb less
    p99_ms: float
    disk_mb: float


def resource_usage(pid: int) -> ResourceUsage:
    status = dict(line.split(":", 1) for line in Path(f"/proc/{pid}/status").read_text().splitlines())
    resident_kb, shared_kb = (int(status.get(name, "0").split()[0]) for name in ("VmRSS", "RssShmem"))
    return ResourceUsage(
        (resident_kb - shared_kb) * 0.001024, len(os.listdir(f"/proc/{pid}/fd")), int(status["Threads"])
    )


def growth(tenths: Sequence[Tenth]) -> List[str]:
    """Names each figure for which all of the last three tenths are above all of the second to the fourth."""
    found = []
    for name in Tenth._fields[Tenth._fields.index("loop_mb") : Tenth._fields.index("disk_mb")]:
        early = max(getattr(tenth, name) for tenth in tenths[_EARLY])
        late = min(getattr(tenth, name) for tenth in tenths[_LATE])
        limit = early * _SLACK_LATENCY if name.endswith("_ms") else early + _SLACK_MB * name.endswith("_mb")
        if late > limit:
            found.append(f"{name} grew from {early:.4g} to {late:.4g}")
    return found


# The flight

_THROW_PERIOD_S = 60.0  # from one throw to the next; a short run has one in each tenth
_QUIET_FRAMES = 40  # played forwards and backwards between throws
_LEAD_FRAMES = 100  # that the loop may be ahead of the recorder, which would otherwise have to drop some
_VIEWED_FRAMES = 600  # from one look at the live view to the next
_FLIGHT = FlightSettings(act=True, clear_m=3.0)


def soak(
    settings: Settings, options: SimOptions, frame_count: int, file: Optional[Path], advance: Advance
) -> List[Tenth]:
    """Flies, and records into `file` or the settings' folder. Raises OSError if the recorder stops."""
    settings = replace(settings, flight=_FLIGHT, view=ViewSettings(on=True, port=0))
    scene, quiet = (make_scene(kind, FIRST_SEED, options) for kind in ("throw", "hover"))
    with ExitStack() as recording, hovering(_FLIGHT) as world:
        recorder = recording.enter_context(FlightRecorder(settings, world.interface, file, live=True))
        reflex = recording.enter_context(closing(Reflex(scene.rig, settings, scene.mask)))
        throw, period = rendered(scene), round(min(_THROW_PERIOD_S * scene.fps, frame_count / TENTHS))
        resting = ping_pong(rendered(quiet, _QUIET_FRAMES), max(period - len(throw), 0))
        cameras = _Cameras(world, [resting, throw], scene.fps)
        outcomes = recorder.record(run_loop(cameras, reflex, world.interface), reflex, scene.mask)
        monitor = _Monitor(
            cameras, recorder, file or Path(settings.record.folder or ""), frame_count // TENTHS
        )
        for _ in range(TENTHS):
            monitor.run_tenth(outcomes, advance)
    assert recorder.process
    recorder.process.await_end()
    return monitor.tenths


class _Cameras:
    def __init__(self, world: Lockstep, clips: Sequence[Sequence[StereoPair]], fps: float) -> None:
        self._world, self._frames = world, camera_frames(world, clips, fps)
        self.arrived_cpu_s = 0.0  # of the last frame, in this thread's CPU time

    def __iter__(self) -> Iterator[FrameEvent]:
        for number, time_s, frame in self._frames:
            self._world.port.received.clear()  # the simulated autopilot keeps all that it hears
            self.arrived_cpu_s = time.thread_time()
            yield FrameEvent(number, time_s, frame)


class _Monitor:
    def __init__(
        self, cameras: _Cameras, recorder: FlightRecorder, place: Path, frames_per_tenth: int
    ) -> None:
        self.tenths: List[Tenth] = []
        self._cameras, self._recorder, self._place = cameras, recorder, place
        self._latencies_ms = np.ones(frames_per_tenth)
        self._frames = self._alarms = self._dodges = 0
        self._alarming = self._dodging = False

    def run_tenth(self, outcomes: Iterator[Outcome], advance: Advance) -> None:
        """Runs a tenth of the flight, and appends its figures."""
        count = len(self._latencies_ms)
        samples = np.zeros((-(-count // _LEAD_FRAMES), 2 * len(ResourceUsage._fields)))
        for index, outcome in enumerate(islice(outcomes, count)):
            self._latencies_ms[index] = 1000 * (time.thread_time() - self._cameras.arrived_cpu_s)
            alarming = bool(outcome.threat and outcome.threat.alarm)
            dodging = outcome.reaction.acted and outcome.reaction.action == "dodge"
            self._alarms += alarming > self._alarming
            self._dodges += dodging > self._dodging
            self._frames, self._alarming, self._dodging = self._frames + 1, alarming, dodging
            if not index % _LEAD_FRAMES:
                samples[index // _LEAD_FRAMES] = self._sample()
                advance(min(_LEAD_FRAMES, count - index))
            if not self._frames % _VIEWED_FRAMES:
                self._request_view()
        usage = [round(median_low(each), 1) for each in samples.T.tolist()]
        timings_ms = harness.percentiles(self._latencies_ms)
        figures = self._frames, self._alarms, self._dodges, *usage, *timings_ms, _size_mb(self._place)
        self.tenths.append(msgspec.convert(figures, Tenth, strict=False))

    def _sample(self) -> Tuple[float, ...]:
        process = self._recorder.process
        if process:
            process.catch_up()
        if not (process and process.alive):
            raise OSError(f"the recorder stopped after {self._frames} frames")
        return (*resource_usage(os.getpid()), *resource_usage(process.pid))

    def _request_view(self) -> None:
        with closing(HTTPConnection(urlsplit(self._recorder.view_url or "").netloc)) as connection:
            connection.request("GET", "/state.json")
            connection.getresponse().read()


def _size_mb(place: Path) -> float:
    size = 0
    for part in chain([place], place.glob("*/*.mcap")):
        with suppress(FileNotFoundError):  # the quota has just deleted it
            size += part.stat().st_size
    return round(size / 1e6, 1)


# jink bench soak

_QUOTA_MB = 1000
_COLUMNS = (
    *(Column(name, name, "d") for name in ("frames", "alarms", "dodges")),
    *(
        Column(title, f"{process}_{field}", spec)
        for process in ("loop", "recorder")
        for title, field, spec in (
            (f"{process} MB", "mb", ".1f"),
            ("files", "descriptors", "d"),
            ("threads", "threads", "d"),
        )
    ),
    *PERCENTILES,
    Column("disk MB", "disk_mb", ".0f"),
)


@click.command("soak")
@count_option("--frames", 1_000_000, 100, 10**8, "How many to fly.")
@size_option
@click.option(
    "--record", type=click.Path(path_type=Path), metavar="FILE.mcap", help="Keep it all, in this new file."
)
@config_option
@set_option
@json_option
def bench(
    frames: int,
    size: str,
    record: Optional[Path],
    config: Optional[Path],
    assignments: Tuple[str, ...],
    as_json: bool,
) -> None:
    """Fly for hours, faster than real time, and fail if memory, files, threads or latency grow.

    The loop, the recorder, the live view and the link are real, and a simulated copter dodges a throw every
    minute. It records into this folder, within a quota of 1 GB, and removes that again.
    """
    view = simulated_camera(size)
    # Smaller frames get cameras farther apart, and so see as far.
    options = dataclasses.replace(view, hovering=True, baseline_m=min(view.baseline_m * 640 / view.width, 1))
    with tempfile.TemporaryDirectory(prefix=".jink-bench-", dir=".") as folder:  # on a real disk
        settings = load_settings(
            config, assignments, {"record.folder": folder}, {"record.quota_mb": _QUOTA_MB}
        )
        with harness.progress_bar(as_json, "frame", frames) as bar:
            tenths = soak(settings, options, frames, record, bar.update)
    faults = growth(tenths)
    if not record and max(tenth.disk_mb for tenth in tenths) > settings.record.quota_mb:
        faults.append("the recording outgrew its quota")
    hours = frames / options.fps / 3600
    title = f"{tenths[-1].frames} pairs of {size}: {hours:.2f} hours of flight, by tenths"
    notes = [] if faults else ["Nothing grew."]
    harness.report_speed([tenth._asdict() for tenth in tenths], _COLUMNS, as_json, title, notes)
    if faults:
        raise OSError(f"the soak failed: {'; '.join(faults)}")
