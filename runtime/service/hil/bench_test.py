"""Runs the whole bench test in order: the link, the cameras, the trials and the verdict."""

import time
from contextlib import ExitStack, closing
from typing import Callable, Iterator, List, NamedTuple, Optional, Tuple

import msgspec

from ...camera.feed import is_transient, open_feed
from ...camera.probe import probe
from ...errors import InputError
from ...flight.mavlink.link import listening
from ...settings import Settings
from ...sim.aircraft.airframes import STOCK
from ...sim.scenes.geometry import centred_rig
from ...sim.scenes.options import SimOptions
from ..doctor.cameras import judge_cameras
from ..doctor.checks import Finding, fail, skip
from .delay import judge_delay
from .link_monitor import LinkMonitor
from .page import StimulusPage
from .screen import Screen
from .simulated_autopilot import SimulatedAutopilot
from .stimulus import LEFT, RIGHT, InjectedThrows, Stimulus, StimulusFailed, SwungBall
from .trials import Trial, describe, judge, run_trial

HEARTBEAT_TIMEOUT_S = 5.0
_MIN_TIMED_S = 2.0


class Procedure(NamedTuple):
    stimulus: str  # injected, ball or screen
    trials: int
    port: int  # of the screen's page
    tell: Callable[[str], None]  # what to do, and how each trial went
    screen_lag_ms: Optional[float] = None  # the screen's input lag, where it is known


def bench_test(settings: Settings, procedure: Procedure) -> Iterator[Tuple[str, Finding]]:
    """Yields each finding, with the name of its subject."""
    if procedure.stimulus != "screen":
        yield from _findings(settings, procedure, None)
        return
    with closing(StimulusPage(procedure.port)) as page:
        findings = []
        for finding in _findings(settings, procedure, page):
            findings.append(finding)
            yield finding
        page.conclude(findings)


def _findings(
    settings: Settings, procedure: Procedure, page: Optional[StimulusPage]
) -> Iterator[Tuple[str, Finding]]:
    # The aircraft that would move is simulated, so one camera may act here.
    detector = msgspec.structs.replace(settings.detector, act_on_one_camera=True)
    settings = msgspec.structs.replace(settings, detector=detector)
    monitor: Optional[LinkMonitor] = None
    with ExitStack() as stack:
        if settings.flight.autopilot:
            monitor = stack.enter_context(LinkMonitor(stack.enter_context(listening(settings.flight))))
            monitor.heard.wait(HEARTBEAT_TIMEOUT_S)
        timed_until_s = time.monotonic() + _MIN_TIMED_S
        if not (monitor and monitor.was_armed):
            yield from _with_cameras(settings, procedure, monitor, page)
        if monitor:
            time.sleep(max(timed_until_s - time.monotonic(), 0))
    unnamed = fail("no autopilot is named, so no link was timed", "add --autopilot URL")
    for finding in monitor.findings() if monitor else [unnamed]:
        yield "link", finding


def _with_cameras(
    settings: Settings, procedure: Procedure, monitor: Optional[LinkMonitor], page: Optional[StimulusPage]
) -> Iterator[Tuple[str, Finding]]:
    defaults = SimOptions()
    rig, fps = (
        centred_rig(defaults.width, defaults.height, defaults.focal_px, defaults.baseline_m),
        defaults.fps,
    )
    if settings.camera.sources or procedure.stimulus != "injected":
        # A screen that fills the view is too close for a pair's eyes to match.
        found = probe((), settings.camera, check_geometry=not page)
        if page:  # no need to advise the test that is being run
            found = found._replace(
                advice=[each for each in found.advice if "--stimulus screen" not in each.fix]
            )
        yield from (("cameras", finding) for finding in judge_cameras(found))
        if found.faults or not (found.rig and found.rate_hz):
            return
        rig, fps = found.rig, found.rate_hz
    else:
        yield "cameras", skip("none is named, so the frames are those of a 640x480 pair at 60 a second")

    if procedure.stimulus == "injected":
        yield from _run_trials(InjectedThrows(rig, fps, settings.mount), settings, procedure, monitor, 0.0)
        unchecked = "injected frames follow [mount]; a ball or a screen shows whether the cameras do"
        yield "mounting", skip(unchecked)
        return
    decoders = settings.detector.decoders(live=True)
    with open_feed((), settings.camera, decoders, check_geometry=not page) as feed:
        for _ in feed.waiting():
            if feed.fault and not is_transient(feed.fault):
                raise InputError("; ".join(feed.fault))
        stimulus: Stimulus
        try:
            if page:
                stimulus = screen = Screen(feed, page, procedure.trials)
                screen.await_start(procedure.tell)
                findings = judge_delay(screen.measure_delay(), settings.camera, procedure.screen_lag_ms)
                yield from (("delay", finding) for finding in findings)
            else:
                stimulus = SwungBall(feed, settings.mount, procedure.tell)
            delay_ms = feed.granted[0].delay_ms if feed.granted else 0.0
            yield from _run_trials(stimulus, settings, procedure, monitor, delay_ms)
        except StimulusFailed as error:
            yield "screen", error.finding
    if page and rig.eyes == 2:
        yield "stereo", skip("a screen is flat, so the left eye was tested alone; a ball tests the pair")


def _run_trials(
    stimulus: Stimulus,
    settings: Settings,
    procedure: Procedure,
    monitor: Optional[LinkMonitor],
    delay_ms: float,
) -> Iterator[Tuple[str, Finding]]:
    trials: List[Trial] = []
    with SimulatedAutopilot() as simulated:
        airframe = monitor.airframe if monitor else STOCK
        while len(trials) < procedure.trials and not (monitor and monitor.was_armed):
            side = (LEFT, RIGHT)[len(trials) % 2]
            trials.append(run_trial(len(trials), side, stimulus, settings, simulated, airframe))
            procedure.tell(f"trial {len(trials)}, {describe(trials[-1])}")
            stimulus.show_result(describe(trials[-1]))
    yield from (("dodges", finding) for finding in judge(trials, delay_ms))
