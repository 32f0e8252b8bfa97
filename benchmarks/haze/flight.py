"""What dehazing does to the reflex: the same hazy frames, with it and without."""

from functools import partial
from statistics import fmean
from typing import Any, Dict, List, Optional, Sequence

from ...runtime.perception.reflex import Reflex
from ...runtime.settings import load_settings
from ...runtime.sim.scenes.options import SimOptions, assign_kinds
from ...runtime.sim.trials.scoring import DetectionScore
from ...runtime.sim.workers import map_scenes
from ..score import score_scene, summarise


def score_flight(
    detector: str, visibility_m: float, seeds: range, jobs: Optional[int], quiet: bool
) -> List[Dict[str, Any]]:
    """A record without dehazing and one with it, over the simulator's usual mix of scenes."""
    options = SimOptions(visibility_m=visibility_m)
    makers = {
        name: partial(
            Reflex, settings=load_settings(flags={"detector.name": detector, "detector.dehaze": on})
        )
        for name, on in (("off", False), ("on", True))
    }
    results = map_scenes(
        partial(score_scene, makers, options, None, False), assign_kinds((), seeds, options), jobs, quiet
    )
    return [
        {
            "detector": detector,
            "visibility_m": visibility_m,
            "dehaze": name == "on",
            **_figures([result[name] for result in results]),
        }
        for name in makers
    ]


def _figures(outcomes: Sequence[DetectionScore]) -> Dict[str, Any]:
    threats, summary = [each for each in outcomes if each.in_time is not None], summarise(outcomes)["all"]
    # Walls are seen seconds ahead, and would swamp the rest. No alarm is no warning.
    warnings_s = [max(each.warning_s or 0, 0) for each in threats if each.kind != "wall"]
    return {
        "threats": len(threats),
        "in_time": sum(bool(each.in_time) for each in threats),
        "warning_s": fmean(warnings_s) if warnings_s else None,
        **{key: summary[key] for key in ("scenes", "false_alarm_scenes", "quiet_s", "late_seeds")},
    }
