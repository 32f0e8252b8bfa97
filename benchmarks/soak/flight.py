"""The loop, the link, the recorder and the live view for as long as is asked, as fast as they will go."""

import os
import time
from contextlib import ExitStack, closing, suppress
from http.client import HTTPConnection
from itertools import chain, cycle, islice
from pathlib import Path
from statistics import median_low
from typing import Callable, Iterator, List, Optional, Sequence, Tuple
from urllib.parse import urlsplit

import msgspec
import numpy as np
from msgspec.structs import replace

from ...runtime.camera.frame import Frame, FrameEvent
from ...runtime.flight.settings import FlightSettings
from ...runtime.loop import Outcome, run_loop
from ...runtime.perception.reflex import Reflex
from ...runtime.record.flight.recorder import FlightRecorder
from ...runtime.record.settings import ViewSettings
from ...runtime.settings import Settings
from ...runtime.sim.aircraft.lockstep import Lockstep
from ...runtime.sim.scenes.scene import SimOptions, make_scene
from ..recorder.world import CUT_S, LINK_UP_S, Pair, hovering, rendered
from ..speed import FIRST_SEED
from .vitals import TENTHS, Held, Tenth, held_by

_LAP_S = 60.0  # from one throw to the next; a short run has one in each tenth
_QUIET_FRAMES = 40  # played to and fro between throws
_LEAD_FRAMES = 100  # that the loop may be ahead of the recorder, which would otherwise have to drop some
_VIEWED_FRAMES = 600  # from one look at the live view to the next
_FLIGHT = FlightSettings(act=True, clear_m=3.0)


def soak(
    settings: Settings,
    options: SimOptions,
    frame_count: int,
    file: Optional[Path],
    advance: Callable[[int], object],
) -> List[Tenth]:
    """It records into `file`, or else into the settings' folder. An OSError if the recorder stops."""
    settings = replace(settings, flight=_FLIGHT, view=ViewSettings(on=True, port=0))
    scene, quiet = (make_scene(kind, FIRST_SEED, options) for kind in ("throw", "hover"))
    with ExitStack() as recording, hovering(_FLIGHT) as world:
        recorder = recording.enter_context(FlightRecorder(settings, world.interface, file, live=True))
        reflex = recording.enter_context(closing(Reflex(scene.rig, settings, scene.mask)))
        lap = _lap(
            rendered(scene), rendered(quiet, _QUIET_FRAMES), min(_LAP_S * scene.fps, frame_count / TENTHS)
        )
        cameras = _Cameras(world, lap, scene.fps)
        outcomes = recorder.record(run_loop(cameras, reflex, world.interface), reflex, scene.mask)
        log = _Log(cameras, recorder, file or Path(settings.record.folder or ""), frame_count // TENTHS)
        for _ in range(TENTHS):
            log.follow(outcomes, advance)
    assert recorder.process
    recorder.process.await_end()
    return log.tenths


def _lap(throw: Sequence[Pair], quiet: Sequence[Pair], frame_count: float) -> List[Tuple[Pair, bool]]:
    """Its frames, and whether each follows a cut."""
    resting = list(islice(cycle([*quiet, *quiet[-2:0:-1]]), max(round(frame_count) - len(throw), 0)))
    return [(pair, not index) for scene in (resting, throw) for index, pair in enumerate(scene)]


class _Cameras:
    def __init__(self, world: Lockstep, lap: Sequence[Tuple[Pair, bool]], fps: float) -> None:
        self._world, self._lap, self._fps = world, lap, fps
        self.handed_s = 0.0  # the last frame, in this thread's CPU time

    def __iter__(self) -> Iterator[FrameEvent]:
        cuts = 0
        for number, (pair, cut) in enumerate(cycle(self._lap)):
            time_s, cuts = LINK_UP_S + number / self._fps, cuts + cut
            self._world.advance(time_s)
            self._world.port.received.clear()  # the simulated autopilot keeps all that it hears
            self.handed_s = time.thread_time()
            yield FrameEvent(number, time_s, Frame(time_s + cuts * CUT_S, *pair))


class _Log:
    def __init__(
        self, cameras: _Cameras, recorder: FlightRecorder, place: Path, frames_per_tenth: int
    ) -> None:
        self.tenths: List[Tenth] = []
        self._cameras, self._recorder, self._place = cameras, recorder, place
        self._latencies_ms = np.ones(frames_per_tenth)
        self._frames = self._alarms = self._dodges = 0
        self._alarming = self._dodging = False

    def follow(self, outcomes: Iterator[Outcome], advance: Callable[[int], object]) -> None:
        """For a tenth."""
        count = len(self._latencies_ms)
        samples = np.zeros((-(-count // _LEAD_FRAMES), 2 * len(Held._fields)))
        for index, outcome in enumerate(islice(outcomes, count)):
            self._latencies_ms[index] = 1000 * (time.thread_time() - self._cameras.handed_s)
            alarming = bool(outcome.threat and outcome.threat.alarm)
            dodging = outcome.reaction.acted and outcome.reaction.action == "dodge"
            self._alarms += alarming > self._alarming
            self._dodges += dodging > self._dodging
            self._frames, self._alarming, self._dodging = self._frames + 1, alarming, dodging
            if not index % _LEAD_FRAMES:
                samples[index // _LEAD_FRAMES] = self._sample()
                advance(min(_LEAD_FRAMES, count - index))
            if not self._frames % _VIEWED_FRAMES:
                self._look()
        held = [round(median_low(each), 1) for each in samples.T.tolist()]
        timings_ms = np.percentile(self._latencies_ms, [50, 99]).tolist()
        figures = self._frames, self._alarms, self._dodges, *held, *timings_ms, _size_mb(self._place)
        self.tenths.append(msgspec.convert(figures, Tenth, strict=False))

    def _sample(self) -> Tuple[float, ...]:
        process = self._recorder.process
        if process:
            process.catch_up()
        if not (process and process.alive):
            raise OSError(f"the recorder stopped after {self._frames} frames")
        return (*held_by(os.getpid()), *held_by(process.pid))

    def _look(self) -> None:
        with closing(HTTPConnection(urlsplit(self._recorder.view_url or "").netloc)) as connection:
            connection.request("GET", "/state.json")
            connection.getresponse().read()


def _size_mb(place: Path) -> float:
    size = 0
    for part in chain([place], place.glob("*/*.mcap")):
        with suppress(FileNotFoundError):  # the quota has just deleted it
            size += part.stat().st_size
    return round(size / 1e6, 1)
