"""What the spotter adds to the reflex: simulated drones that hit or miss, watched with it and without."""

from functools import partial
from itertools import count, islice
from typing import Any, Dict, Iterator, List, Optional

import numpy as np

from ...runtime.camera.frame import Rig
from ...runtime.perception.reflex import Reflex
from ...runtime.settings import load_settings
from ...runtime.sim.scenes.scene import SimOptions, make_scene
from ...runtime.sim.workers import map_scenes
from ..score import score_scene

_BACKDROPS = {"sky": np.full((64, 64, 3), (215, 170, 130), np.uint8), "clutter": None}


def score_flight(scenes: int, first_seed: int, fps: float, quiet: bool) -> Iterator[Dict[str, Any]]:
    """So many collision courses and as many misses, each before both backdrops."""
    options = SimOptions(fps=fps)
    chosen = [(kind, seed) for kind in ("flyer", "flyby") for seed in _with_drones(kind, first_seed, scenes)]
    makers = {f"{eyes}{uav}": partial(_reflex, eyes, uav) for eyes in (2, 1) for uav in (False, True)}
    for backdrop, picture in _BACKDROPS.items():
        results = map_scenes(partial(score_scene, makers, options, picture, False), chosen, None, quiet)
        for name, maker in makers.items():
            outcomes = [result[name] for result in results]
            yield {
                "backdrop": backdrop,
                **dict(zip(("cameras", "uav"), maker.args)),
                "collisions": scenes,
                "alarmed": sum((each.warning_s or 0) > 0 for each in outcomes),
                "in_time": sum(bool(each.in_time) for each in outcomes),
                "scenes": len(outcomes),
                "false_alarm_scenes": sum(each.false_alarms > 0 for each in outcomes),
            }


def _with_drones(kind: str, first_seed: int, scenes: int) -> List[int]:
    """Other flyers are balls and birds."""
    seeds = (seed for seed in count(first_seed) if _shape(kind, seed) == "drone")
    return list(islice(seeds, scenes))


def _shape(kind: str, seed: int) -> str:
    return make_scene(kind, seed, backdrop=_BACKDROPS["sky"]).objects[0].shape


def _reflex(cameras: int, uav: bool, rig: Rig, mask: Optional[np.ndarray]) -> Reflex:
    rig = rig if cameras == 2 else rig._replace(baseline_m=0.0)
    return Reflex(rig, load_settings(flags={"uav.enabled": uav}), mask)
