"""The rows of `jink bench`: jink beside its peers, and then a live flight in each configuration."""

import math
from typing import Any, Callable, Dict, List, Optional

from ..runtime.sim.scenes.geometry import centred_rig
from ..runtime.sim.scenes.options import SimOptions
from . import counts, flights
from .contenders import CONTENDERS
from .ready import Readiness, measure_readiness
from .speed import KINDS, batches, race
from .timing import summary

USUAL_FRAMES, USUAL_LIMIT_S = 1000, 30.0
FRAME_MS = 16.0  # within which a board keeps 60 Hz
_READY_FRAMES = 10

Advance = Callable[[int], object]


def total_frames(frame_count: Optional[int], gpu: bool) -> int:
    """How far `measure` advances, unless it runs out of time."""
    count = frame_count or USUAL_FRAMES
    return count + min(count, flights.MAX_FRAMES) * len(flights.CONFIGURATIONS) * (1 + gpu)


def measure(
    options: SimOptions, frame_count: Optional[int], gpu: bool, advance: Advance
) -> List[Dict[str, Any]]:
    """Without a `frame_count`, a slow board races on fewer frames."""
    count = frame_count or USUAL_FRAMES
    records = [
        *_beside_peers(options, count, math.inf if frame_count else USUAL_LIMIT_S, gpu, advance),
        *_in_flight(options, min(count, flights.MAX_FRAMES), gpu, advance),
    ]
    for each in records:
        each.update(ratio=each["p50_ms"] / records[0]["p50_ms"], keeps_60_hz=each["p99_ms"] <= FRAME_MS)
        each.update({field: each.get(field) for field in (*Readiness._fields, *counts.FIELDS)})
    return records


def _beside_peers(
    options: SimOptions, frame_count: int, limit_s: float, gpu: bool, advance: Advance
) -> List[Dict[str, Any]]:
    rig = centred_rig(options.width, options.height, options.focal_px, options.baseline_m)
    running = {name: each for name, each in CONTENDERS.items() if gpu or not each.needs_gpu}
    times_ms = race(
        {name: each.make(rig) for name, each in running.items()}, options, frame_count, advance, limit_s
    )
    frames, records = next(batches(KINDS[0], 0, options, _READY_FRAMES)), []
    for name, contender in running.items():
        readiness = {} if contender.is_peer else measure_readiness(name, rig, frames)._asdict()
        records.append({**summary(name, times_ms[name]), **readiness, "description": contender.description})
    return records


def _in_flight(options: SimOptions, frame_count: int, gpu: bool, advance: Advance) -> List[Dict[str, Any]]:
    throw, records = flights.Throw(options, 2 * frame_count), []
    for name, configuration in flights.CONFIGURATIONS.items():
        for backend in ("cpu", "cuda")[: 1 + gpu]:
            record = flights.fly(name, backend, throw, frame_count)
            records.append({**record, "description": f"in flight: {configuration.description}"})
            advance(frame_count)
    return records
