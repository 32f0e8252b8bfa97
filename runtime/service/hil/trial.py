"""One stimulus through the real loop and supervisor, up to the first setpoint."""

import tempfile
from contextlib import closing
from typing import Iterator, NamedTuple, Optional

from ...flight.interface import FlightInterface
from ...flight.settings import FlightSettings
from ...loop import Outcome, watch
from ...perception.reflex import Reflex
from ...perception.threat import Vector
from ...settings import Settings
from .stand_in import StandIn
from .stimulus import Stimulus, beside

_CLEAR_M = 3.0
_TIMEOUT_S = 10.0  # for the simulated autopilot


class Trial(NamedTuple):
    """Durations end when the setpoint arrives. None stands for what did not happen, or cannot be known."""

    passes: Vector  # the side that the stimulus was aimed at, in the body frame
    escape: Optional[Vector] = None  # as the cameras saw it
    setpoint: Optional[Vector] = None  # the direction commanded
    since_stimulus_s: Optional[float] = None
    since_frame_s: Optional[float] = None  # from the exposure of the frame that decided
    before_contact_s: Optional[float] = None
    standing_down: Optional[str] = None  # why the supervisor would not act


def run_trial(
    number: int, side: int, stimulus: Stimulus, settings: Settings, stand_in: StandIn, airframe: str
) -> Trial:
    events = stimulus.prepare(number, side)
    trial = Trial(beside(settings.mount, side))
    with closing(
        Reflex(stimulus.rig, settings, stimulus.mask, live=True)
    ) as reflex, tempfile.TemporaryDirectory() as folder:
        url = stand_in.take_off(airframe)
        flight = FlightSettings(
            url, act=True, clear_m=settings.flight.clear_m or _CLEAR_M, state_folder=folder
        )
        with FlightInterface(flight) as interface:
            interface.await_autopilot(_TIMEOUT_S)
            return _observe(trial, watch(events, reflex, interface), stimulus, stand_in)


def _observe(trial: Trial, outcomes: Iterator[Outcome], stimulus: Stimulus, stand_in: StandIn) -> Trial:
    tracked_s: Optional[float] = None  # since when something has been in view without a break
    for event, threat, reaction, _, _ in outcomes:
        shown_s = (event.frame or event).time_s  # a file's frames have a clock of their own
        tracked_s = (tracked_s or shown_s) if threat else None
        if threat and threat.alarm:
            trial = trial._replace(escape=threat.escape, standing_down=reaction.standing_down)
        elif not trial.escape:
            trial = trial._replace(standing_down=event.inhibit_reason)
        if reaction.acted and (setpoint := stand_in.setpoint(_TIMEOUT_S)):
            since_frame_s = setpoint.arrived_s - event.time_s
            in_view_s = shown_s - (stimulus.began_s or tracked_s or shown_s)
            return trial._replace(
                setpoint=setpoint.direction,
                since_stimulus_s=in_view_s if in_view_s < 0 else in_view_s + since_frame_s,
                since_frame_s=since_frame_s,
                before_contact_s=stimulus.contact_s and stimulus.contact_s - shown_s - since_frame_s,
            )
    return trial
