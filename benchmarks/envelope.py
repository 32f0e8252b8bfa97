"""Which throws each airframe escapes under jink, beside the most that it could."""

from typing import Any, Dict, List, NamedTuple, Optional, Sequence

import numpy as np

from ..runtime.settings import Settings
from ..runtime.sim.trials.closed_loop import (
    CAPTURE_LATENCY_S,
    CLEAR_M,
    DodgeTrial,
    TrialSpec,
    is_hit,
    run_trial,
)
from .oracle import TOLD_S, widest_miss_m

_EDGES_S = (0.65, 0.7, 0.8, 0.9, 1.0, 1.1, 1.2, 1.3, 1.4, 1.5)
BANDS_S = tuple(zip(_EDGES_S, _EDGES_S[1:]))


class Contest(NamedTuple):
    """A trial, and on which airframes the oracle escapes it."""

    trial: DodgeTrial
    oracle: Dict[str, bool]
    late_oracle: Dict[str, bool]  # told only when jink raised its alarm


def envelope_plans(seeds: range) -> List[TrialSpec]:
    """Any ten seeds in a row hold a throw for each band of flight times, and a flyer."""
    slots = [*(("throw", band_s) for band_s in BANDS_S), ("flyer", None)]
    return [TrialSpec(kind, seed, band_s) for seed in seeds for kind, band_s in [slots[seed % len(slots)]]]


def run_contest(airframes: Sequence[str], settings: Settings, plan: TrialSpec) -> Contest:
    scene = plan.scene()
    trial, body = run_trial(scene, airframes, settings), scene.objects[0]

    def escapes(name: str, told_s: float) -> bool:
        return not is_hit(body, widest_miss_m(body, scene.path, name, CLEAR_M, told_s))

    return Contest(
        trial,
        {name: escapes(name, body.launch_s + TOLD_S) for name in airframes},
        {
            name: result.warning_s is not None
            and escapes(name, body.contact_s - result.warning_s + CAPTURE_LATENCY_S)
            for name, result in trial.results.items()
        },
    )


def summarise(contests: Sequence[Contest], airframe: str) -> List[Dict[str, Any]]:
    """A row for each band that occurs, then for "throws", "flyers" and "all". Only hits count."""
    hits = [contest for contest in contests if contest.trial.hit]
    groups = [
        *(("band", band_s, [c for c in hits if c.trial.spec.flight_s == band_s]) for band_s in BANDS_S),
        ("throws", None, [c for c in hits if c.trial.spec.kind == "throw"]),
        ("flyers", None, [c for c in hits if c.trial.spec.kind == "flyer"]),
        ("all", None, hits),
    ]
    return [
        {"airframe": airframe, "group": name, "flight_s": band_s, **_figures(group, airframe)}
        for name, band_s, group in groups
        if group
    ]


def _percentile(values: Sequence[Optional[float]], percent: float) -> Optional[float]:
    known = [value for value in values if value is not None]
    return round(float(np.percentile(known, percent)), 3) if known else None


def _figures(contests: List[Contest], airframe: str) -> Dict[str, Any]:
    results = [contest.trial.results[airframe] for contest in contests]
    dodged, oracle = sum(not result.hit for result in results), sum(c.oracle[airframe] for c in contests)
    return {
        "hits": len(contests),
        "dodged": dodged,
        "oracle_dodged": oracle,
        "late_oracle_dodged": sum(contest.late_oracle[airframe] for contest in contests),
        "ratio": round(dodged / oracle, 4) if oracle else None,
        "false_alarms": sum(result.false_alarms for result in results),
        "command_p50_ms": _percentile([result.command_ms for result in results], 50),
        "command_p99_ms": _percentile([result.command_ms for result in results], 99),
        "lost_seeds": [
            c.trial.spec.seed for c, ours in zip(contests, results) if ours.hit and c.oracle[airframe]
        ],
    }
