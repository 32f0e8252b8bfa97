"""Runs each stimulus through the real loop and supervisor up to the first setpoint, and judges them."""

import tempfile
from contextlib import closing
from statistics import median
from typing import Iterator, NamedTuple, Optional, Sequence

from ...flight import geometry as g
from ...flight.interface import FlightInterface
from ...flight.settings import FlightSettings
from ...loop import Outcome, run_loop
from ...perception.reflex import Reflex
from ...perception.threat import Vector
from ...settings import Settings
from ..doctor.checks import Finding, fail, ok, warn
from .simulated_autopilot import SimulatedAutopilot
from .stimulus import Stimulus, side_vector

_CLEAR_M = 3.0
_TIMEOUT_S = 10.0  # for the simulated autopilot
GOOD_LATENCY_MS, MAX_LATENCY_MS = 50, 100  # from a frame's timestamp to the setpoint
MIN_PASS_FRACTION = 0.8  # of the trials, since a hand's aim and a first escape are not always true
_MIN_COMPONENT = 0.2  # of a unit vector
_FALSE_ALARM = "a false alarm before the stimulus"


class Trial(NamedTuple):
    """One trial's result. Durations end as the setpoint arrives; None did not happen, or is unknown."""

    passes: Vector  # the side that the stimulus was aimed at, in the body frame
    escape: Optional[Vector] = None  # as the cameras saw it
    setpoint: Optional[Vector] = None  # the direction commanded
    since_stimulus_s: Optional[float] = None
    since_frame_s: Optional[float] = None  # from the exposure of the frame that decided
    before_contact_s: Optional[float] = None
    standing_down: Optional[str] = None  # why the supervisor would not act


def run_trial(
    number: int,
    side: int,
    stimulus: Stimulus,
    settings: Settings,
    simulated: SimulatedAutopilot,
    airframe: str,
) -> Trial:
    """Shows one stimulus to a fresh reflex and a fresh simulated aircraft."""
    events = stimulus.prepare(number, side)
    trial = Trial(side_vector(settings.mount, side))
    with closing(
        Reflex(stimulus.rig, settings, stimulus.mask, live=True)
    ) as reflex, tempfile.TemporaryDirectory() as folder:
        url = simulated.take_off(airframe)
        flight = FlightSettings(
            url, act=True, clear_m=settings.flight.clear_m or _CLEAR_M, state_folder=folder
        )
        with FlightInterface(flight) as interface:
            interface.await_autopilot(_TIMEOUT_S)
            return _observe(trial, run_loop(events, reflex, interface), stimulus, simulated)


def _observe(
    trial: Trial, outcomes: Iterator[Outcome], stimulus: Stimulus, simulated: SimulatedAutopilot
) -> Trial:
    tracked_s: Optional[float] = None  # since when something has been in view without a break
    for event, threat, reaction, _, _ in outcomes:
        shown_s = (event.frame or event).time_s  # a file's frames have a clock of their own
        tracked_s = (tracked_s or shown_s) if threat else None
        if threat and threat.alarm:
            trial = trial._replace(escape=threat.escape, standing_down=reaction.standing_down)
        elif not trial.escape:
            trial = trial._replace(standing_down=event.inhibit_reason)
        if reaction.acted and (setpoint := simulated.setpoint(_TIMEOUT_S)):
            since_frame_s = setpoint.arrived_s - event.time_s
            in_view_s = shown_s - (stimulus.began_s or tracked_s or shown_s)
            return trial._replace(
                setpoint=setpoint.direction,
                since_stimulus_s=in_view_s if in_view_s < 0 else in_view_s + since_frame_s,
                since_frame_s=since_frame_s,
                before_contact_s=stimulus.contact_s and stimulus.contact_s - shown_s - since_frame_s,
            )
    return trial


def miss_reason(trial: Trial) -> Optional[str]:
    """Returns why the trial brought no dodge in answer to its stimulus, or None if it did."""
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
    """Whether the dodge led away from the stimulus. It may climb instead, but never go toward it."""
    if not (trial.escape and trial.setpoint):
        return False
    return (
        g.dot(trial.escape, trial.passes) < -_MIN_COMPONENT
        and g.dot(trial.setpoint, trial.passes) < _MIN_COMPONENT
    )


def describe(trial: Trial) -> str:
    aimed = f"aimed {g.in_words(trial.passes)}"
    if miss_reason(trial) or not (trial.setpoint and trial.since_stimulus_s and trial.since_frame_s):
        return f"{aimed}: {miss_reason(trial)}"
    return (
        f"{aimed}: dodged {g.in_words(trial.setpoint)}{'' if leads_away(trial) else ' (NOT away)'}, "
        f"{1000 * trial.since_stimulus_s:.0f} ms after the stimulus and {1000 * trial.since_frame_s:.1f} ms "
        "after the frame"
    )


def judge(trials: Sequence[Trial], camera_delay_ms: float = 0.0) -> Iterator[Finding]:
    """Judges the dodges' rate, direction and latency. The camera's delay does not count against the board."""
    dodges = [trial for trial in trials if not miss_reason(trial)]
    text = f"{len(dodges)} of {len(trials)} stimuli were dodged"
    causes = ", ".join(dict.fromkeys(filter(None, map(miss_reason, trials))))
    if _FALSE_ALARM in causes:
        yield fail(f"{text} ({causes})", "keep the view still; `jink run --view` shows what alarms")
    elif len(dodges) < MIN_PASS_FRACTION * len(trials):
        yield fail(f"{text} ({causes})", "check the light, the aim with `jink run --view`, and [mount]")
    else:
        yield ok(text)
    if not dodges:
        return

    away = sum(map(leads_away, dodges))
    text = f"{away} of {len(dodges)} dodges led away from the stimulus"
    fix = "make [mount] say how the cameras are turned; upside down is roll_deg = 180"
    yield ok(text) if away >= MIN_PASS_FRACTION * len(dodges) else fail(text, fix)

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
    if board_ms > MAX_LATENCY_MS:
        yield fail(text, fix)
    else:
        yield warn(text, fix) if board_ms > GOOD_LATENCY_MS else ok(text)
