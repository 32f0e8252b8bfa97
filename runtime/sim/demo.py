"""What the demo flies, and what it adds up to."""

from statistics import median
from typing import Any, Dict, List, Sequence

from ..settings import Settings
from .options import THREATS
from .trials import Plan, Trial, run_trial

TUNED, STOCK = "copter-tuned", "copter-stock"
PASSES = ("miss", "cross")


def demo_plans(first_seed: int, throws: int) -> List[Plan]:
    """Seeds in order, whatever comes of them: the throws, then the harmless passes."""
    kinds = ["lob"] * throws + list(PASSES)
    return [Plan(kind, seed) for seed, kind in enumerate(kinds, first_seed)]


def demo_trial(settings: Settings, plan: Plan) -> Trial:
    return run_trial(plan.scene(), (TUNED, STOCK) if plan.kind in THREATS else (TUNED,), settings)


def summarise(trials: Sequence[Trial]) -> Dict[str, Any]:
    """Figures are for the tuned profile unless they name the stock one."""
    throws = [trial for trial in trials if trial.hit]
    return {
        "throws": len(throws),
        "dodged": sum(not trial.results[TUNED].hit for trial in throws),
        "false_alarms": sum(trial.results[TUNED].false_alarms for trial in trials),
        "latency_ms": round(median(ms for trial in trials for ms in trial.results[TUNED].latencies_ms), 3),
        "airframe": TUNED,
        "stock_airframe": STOCK,
        "stock_dodged": sum(not trial.results[STOCK].hit for trial in throws),
    }


def best_shown(trials: Sequence[Trial]) -> Trial:
    """For the picture only: the dodged throw that is followed for longest."""
    return max(
        trials,
        key=lambda trial: (trial.hit, not trial.results[TUNED].hit, trial.results[TUNED].boxed_frames),
    )
