"""Times the network, from a decoded frame to its opinion, beside stock MobileNetV2."""

import contextlib
import itertools
import time
from typing import Any, Callable, Dict, List

from ...runtime.perception.network.stage import Network
from ...runtime.perception.settings import NetworkSettings
from ...runtime.sim.scenes.options import SimOptions
from ...runtime.sim.scenes.scene import make_scene
from ..speed import FIRST_SEED, KINDS
from ..timing import summary
from .stock import stock_network

PERIOD_S = 1 / 30  # at which the network looks at every frame
_ROUND = 20  # frames that each runs in a row, so that both have warm caches


def race(
    settings: NetworkSettings, options: SimOptions, frame_count: int, advance: Callable[[int], object]
) -> List[Dict[str, Any]]:
    """A GPU's time runs until its result is back, as the next frame waits for that."""
    scene = make_scene(KINDS[0], FIRST_SEED, options)
    images = [scene.render(scene.duration_s - PERIOD_S * index).left.copy() for index in range(_ROUND, 0, -1)]
    stock, image, clock = stock_network(), images[0].copy(), itertools.count()
    with contextlib.closing(Network(scene.rig, settings)) as network:
        steps = {"jink": lambda: network.step(PERIOD_S * next(clock), image), "mobilenetv2": stock}
        times_ms: Dict[str, List[float]] = {name: [] for name in steps}
        for done in range(0, frame_count, _ROUND):
            batch = images[: frame_count - done]
            for name, step in steps.items():
                step()
                for rendered in batch:
                    image[...] = rendered  # in the cache, as a decoder would leave it
                    began_ns = time.perf_counter_ns()
                    step()
                    times_ms[name].append((time.perf_counter_ns() - began_ns) / 1e6)
            advance(len(batch))
    records = [summary(name, taken_ms) for name, taken_ms in times_ms.items()]
    for record, engine in zip(records, (network.description, "onnxruntime")):
        record.update(engine=engine, ratio=record["p50_ms"] / records[0]["p50_ms"])
    return records
