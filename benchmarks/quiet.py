"""False alarms an hour, over harmless flight in which no scene comes twice."""

from itertools import count
from typing import Any, Callable, Dict, Iterator, List, Mapping, Optional, Sequence, Tuple

import numpy as np
from scipy.special import gammaincinv

from ..runtime.sim.scenes.options import HARMLESS, MIX, NEED_MOTION, TOUR, SimOptions
from ..runtime.sim.trials.scoring import DetectionScore
from .score import score_scene

_TOUR_EVERY = 81  # seeds; the short scenes between two tours add up to two minutes
_SHORT_S = 1.5  # on average


def quiet_scenes(first_seed: int, options: SimOptions) -> Iterator[Tuple[str, int]]:
    """Without end: the harmless kinds as often as the mix has them, and tours."""
    mix = [kind for kind in MIX if kind in HARMLESS and not (options.hovering and kind in NEED_MOTION)]
    for seed in count(first_seed):
        touring = seed % _TOUR_EVERY == _TOUR_EVERY // 2 and not options.hovering
        yield TOUR if touring else mix[seed % len(mix)], seed


def about(seconds: float, scenes: Iterator[Tuple[str, int]], options: SimOptions) -> List[Tuple[str, int]]:
    """The next scenes, which last about this long together."""
    taken = []
    while seconds > 0:
        taken.append(next(scenes))
        seconds -= options.tour_s if taken[-1][0] == TOUR else _SHORT_S
    return taken


def has_attitude(seed: int) -> bool:
    """Two scenes in three, and two tours in three."""
    return (seed + seed // _TOUR_EVERY) % 3 > 0


def fly_quietly(
    makers: Mapping[str, Callable[..., Any]],
    options: SimOptions,
    backdrop: Optional[np.ndarray],
    kind_and_seed: Tuple[str, int],
) -> Dict[str, DetectionScore]:
    return score_scene(makers, options, backdrop, has_attitude(kind_and_seed[1]), kind_and_seed)


def hourly(outcomes: Sequence[DetectionScore]) -> Dict[str, Any]:
    """The bound is the one-sided 95% limit of a Poisson rate."""
    alarms, hours = sum(o.false_alarms for o in outcomes), sum(o.quiet_s for o in outcomes) / 3600
    return {
        "scenes": len(outcomes),
        "hours": hours,
        "false_alarms": alarms,
        "false_alarms_per_hour": alarms / hours,
        "upper_bound_per_hour": float(gammaincinv(alarms + 1, 0.95)) / hours,
        "false_alarm_seeds": [o.seed for o in outcomes if o.false_alarms],
    }
