"""The same scenes through cameras with one flaw each: a rolling shutter, or skew between the eyes."""

from functools import partial
from typing import Any, Dict, Iterator, Optional, Sequence, Tuple

from ...runtime.perception.reflex import Reflex
from ...runtime.settings import Settings
from ...runtime.sim.scenes.options import SimOptions, assign_kinds
from ...runtime.sim.workers import map_scenes
from ..score import score_scene, summarise

KINDS = ("throw", "miss", "lob", "turn", "throw", "cross")
FIGURES = ("scenes", "throws_warned", "quick_delay_s", "depth_error", "escape_away", "false_alarm_scenes")


def costs(
    flaws_ms: Sequence[Tuple[float, float]],
    fps: float,
    seeds: range,
    settings: Settings,
    jobs: Optional[int],
    quiet: bool,
) -> Iterator[Dict[str, Any]]:
    """A row for each (rolling shutter, skew). No pair is refused here, as a live one would be."""
    cameras = [
        SimOptions(fps=fps, rolling_shutter_s=roll / 1000, skew_s=skew / 1000) for roll, skew in flaws_ms
    ]
    makers = {"jink": partial(Reflex, settings=settings)}
    for (roll_ms, skew_ms), options in zip(flaws_ms, cameras):
        scenes = assign_kinds(KINDS, seeds, options)
        results = map_scenes(partial(score_scene, makers, options, None, True), scenes, jobs, quiet)
        figures = summarise([result["jink"] for result in results])["all"]
        yield {"rolling_shutter_ms": roll_ms, "skew_ms": skew_ms, **{key: figures[key] for key in FIGURES}}
