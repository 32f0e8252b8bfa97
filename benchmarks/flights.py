"""Times and counts whole live frames: detection, the supervisor on a real link, and the recorder."""

import gc
import tempfile
import time
from contextlib import ExitStack, closing
from typing import Any, Dict, Iterator, List, Mapping, NamedTuple, Sequence

import numpy as np

from ..runtime.camera.frame import Frame, FrameEvent, Rig
from ..runtime.loop import run_loop
from ..runtime.perception.reflex import Reflex
from ..runtime.record.flight.recorder import FlightRecorder
from ..runtime.settings import load_settings
from ..runtime.sim.scenes.scene import SimOptions, make_scene
from .counts import Counts
from .recorder.world import CUT_S, LINK_UP_S, Pair, hovering
from .speed import BATCH_BYTES, FIRST_SEED
from .timing import summary

MAX_FRAMES = 180
_MAX_COUNTED = 30
_BEFORE_THROW_S, _LAP_S = 0.3, 1.0
_BARREL = -0.02  # slight enough that ideal frames pass for captured ones


class Configuration(NamedTuple):
    description: str
    flags: Mapping[str, Any]
    eyes: int = 2
    rectifying: bool = False


_DEHAZE = {"detector.dehaze": True}
_EXTRAS = {"uav.enabled": True, "view.on": True, "view.port": 0}
CONFIGURATIONS = {
    "stereo": Configuration("a rectified pair", {}),
    "rectifying": Configuration("a pair as real lenses give it", {}, rectifying=True),
    "dehazing": Configuration("a rectified pair, dehazed", _DEHAZE),
    "one-camera": Configuration("one rectified camera, with the network", {}, eyes=1),
    "everything": Configuration(
        "rectifying, dehazing, the UAV spotter and the live view", {**_DEHAZE, **_EXTRAS}, rectifying=True
    ),
}


class Throw:
    """A second of a scene, rendered once for all flights."""

    def __init__(self, options: SimOptions, most_frames: int) -> None:
        scene = make_scene("throw", FIRST_SEED, options)
        self.rig, self.fps = scene.rig, scene.fps
        count = min(
            most_frames, round(_LAP_S * scene.fps), BATCH_BYTES // (6 * options.width * options.height)
        )
        times_s = max(scene.objects[0].launch_s - _BEFORE_THROW_S, 0) + np.arange(max(count, 1)) / scene.fps
        self.pairs: Sequence[Pair] = [(np.array(a), np.array(b)) for _, a, b in map(scene.render, times_s)]


def fly(name: str, backend: str, throw: Throw, frame_count: int) -> Dict[str, Any]:
    """At the camera's pace. A frame lasts from its arrival until the loop can take another."""
    configuration = CONFIGURATIONS[name]
    rig = throw.rig._replace(baseline_m=throw.rig.baseline_m * (configuration.eyes - 1))
    rig = with_lenses(rig) if configuration.rectifying else rig
    images = np.zeros((2, rig.height, rig.width, 3), np.uint8)
    left, right = images[0], images[1] if rig.eyes == 2 else None
    times_ms: List[float] = []
    counts, arrived_s = Counts(), 0.0

    def events() -> Iterator[FrameEvent]:
        nonlocal arrived_s
        for number in range(frame_count + min(frame_count, _MAX_COUNTED)):
            laps, index = divmod(number, len(throw.pairs))
            time_s = LINK_UP_S + number / throw.fps
            world.advance(time_s)
            images[0], images[1] = throw.pairs[index]
            time.sleep(max(arrived_s + 1 / throw.fps - time.perf_counter(), 0))
            event = FrameEvent(number, time_s, Frame(time_s + laps * CUT_S, left, right))  # type: ignore[arg-type]
            if number >= frame_count:
                counts.begin()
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
                counts.end()
    return {**summary(name + "-cuda" * (backend == "cuda"), times_ms), **counts.per_frame()}


def with_lenses(rig: Rig) -> Rig:
    centre_px = np.array([rig.centre_x_px, rig.centre_y_px])
    off_px = np.dstack(np.meshgrid(np.arange(rig.width), np.arange(rig.height))) - centre_px
    source_px = centre_px + off_px * (1 + _BARREL * (off_px**2).sum(axis=2, keepdims=True) / rig.focal_px**2)
    return rig._replace(source_px=np.array([source_px] * rig.eyes, np.float32))
