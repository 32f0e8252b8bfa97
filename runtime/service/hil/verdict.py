"""What the trials show: whether jink dodges, soon enough, and the right way."""

from statistics import median
from typing import Iterator, Optional, Sequence

from ...flight import geometry as g
from ..doctor.finding import Finding, fail, ok, warn
from .trial import Trial

GOOD_MS, WORST_MS = 50, 100  # from a frame's timestamp to the setpoint
SHARE_NEEDED = 0.8  # of the trials, since a hand's aim and a first escape are not always true
_PLAINLY = 0.2  # of a unit vector
_FALSE_ALARM = "a false alarm before the stimulus"


def miss(trial: Trial) -> Optional[str]:
    """Why the trial brought no dodge in answer to its stimulus."""
    if trial.since_stimulus_s is None:
        if trial.standing_down:
            return f"stood down: {trial.standing_down}"
        return "no setpoint arrived" if trial.escape else "no alarm"
    if trial.since_stimulus_s < 0:
        return _FALSE_ALARM
    if trial.setpoint is None:
        return "braked for a fixed obstacle"
    return "after contact" if (trial.before_contact_s or 0) < 0 else None


def leads_away(trial: Trial) -> bool:
    """The supervisor may climb where that is quicker, but must never go toward the stimulus."""
    if not (trial.escape and trial.setpoint):
        return False
    return g.dot(trial.escape, trial.passes) < -_PLAINLY and g.dot(trial.setpoint, trial.passes) < _PLAINLY


def describe(trial: Trial) -> str:
    aimed = f"aimed {g.in_words(trial.passes)}"
    if miss(trial) or not (trial.setpoint and trial.since_stimulus_s and trial.since_frame_s):
        return f"{aimed}: {miss(trial)}"
    return (
        f"{aimed}: dodged {g.in_words(trial.setpoint)}{'' if leads_away(trial) else ' (NOT away)'}, "
        f"{1000 * trial.since_stimulus_s:.0f} ms after the stimulus and {1000 * trial.since_frame_s:.1f} ms "
        "after the frame"
    )


def judge(trials: Sequence[Trial], camera_delay_ms: float = 0.0) -> Iterator[Finding]:
    """The camera's delay is part of each time, but is not held against the board."""
    dodges = [trial for trial in trials if not miss(trial)]
    text = f"{len(dodges)} of {len(trials)} stimuli were dodged"
    causes = ", ".join(dict.fromkeys(filter(None, map(miss, trials))))
    if _FALSE_ALARM in causes:
        yield fail(f"{text} ({causes})", "keep the view still; `jink run --view` shows what alarms")
    elif len(dodges) < SHARE_NEEDED * len(trials):
        yield fail(f"{text} ({causes})", "check the light, the aim with `jink run --view`, and [mount]")
    else:
        yield ok(text)
    if not dodges:
        return

    away = sum(map(leads_away, dodges))
    text = f"{away} of {len(dodges)} dodges led away from the stimulus"
    fix = "make [mount] say how the cameras are turned; upside down is roll_deg = 180"
    yield ok(text) if away >= SHARE_NEEDED * len(dodges) else fail(text, fix)

    stimulus_ms = [1000 * (trial.since_stimulus_s or 0) for trial in dodges]
    frame_ms = [1000 * (trial.since_frame_s or 0) for trial in dodges]
    text = (
        f"stimulus to setpoint {median(stimulus_ms):.0f} ms, worst {max(stimulus_ms):.0f} ms; "
        f"frame to setpoint {median(frame_ms):.1f} ms, worst {max(frame_ms):.1f} ms"
    )
    if camera_delay_ms:
        text += f"; {camera_delay_ms:.0f} ms of each is the camera's delay"
    board_ms = median(frame_ms) - camera_delay_ms
    fix = "choose the board's fastest power mode and a smaller or uncompressed camera mode; see `jink doctor`"
    if board_ms > WORST_MS:
        yield fail(text, fix)
    else:
        yield warn(text, fix) if board_ms > GOOD_MS else ok(text)
