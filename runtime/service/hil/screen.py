"""A screen in front of the cameras: it flashes to time them, and then shows discs that loom.

Two eyes would see that a screen is flat, so a pair is shown the discs with its left eye alone.
"""

import math
from typing import Callable, Iterator, List, Tuple

import cv2
import numpy as np

from ...camera.feed import Feed, is_transient
from ...camera.frame import FrameEvent
from .delay import FLIPS_S, MAX_LAG_S, DelayMeasurement, find_lag_s
from .page import Cue, LoomingDisc, StimulusPage
from .stimulus import LEFT, Stimulus, StimulusFailed

FLIGHT_S = 1.5
START_TIMEOUT_S = 120.0  # for someone to open the page
SILENCE_TIMEOUT_S = 5.0
_STEP_AWAY_S = 3.0
_SETTLING_S = 0.5  # for the exposure, after the page has changed
_STILL_S = 1.0  # the detector sees the empty page for this long before each disc
_MAX_FRAME_AGE_S = 1.0
_FIRST_RADIUS = 0.03
_ASIDE_RADII = 0.8


class Screen(Stimulus):
    """The screen stimulus. Call `await_start` and `measure_delay` first. All raise `StimulusFailed`."""

    def __init__(self, feed: Feed, page: StimulusPage, trials: int) -> None:
        self.rig, self.mask = feed.rig, feed.mask
        self._feed, self._page, self._trials = feed, page, trials
        self._lag_s = 0.0  # from the page's drawing to the time of the frame that shows it
        self._last_result = ""

    def await_start(self, ask: Callable[[str], None]) -> None:
        page = self._page
        ask(f"Open {page.address} on an upright screen that fills the camera's view, and press Start.")
        deadline_s = page.now_s() + START_TIMEOUT_S
        for _ in self._feed:
            starting = self._feed.fault and is_transient(
                self._feed.fault
            )  # as a pair being brought into step
            if (page.started and not starting) or page.now_s() > deadline_s:
                break
        if not page.started:
            raise StimulusFailed(
                f"nobody pressed Start at {page.address}",
                f"open it within {START_TIMEOUT_S:.0f} s; from another computer, through `ssh -L`",
            )
        self._wait(Cue("Step out of the camera's view."), _STEP_AWAY_S)

    def measure_delay(self) -> DelayMeasurement:
        """Flashes the page, and times each eye's answer."""
        eyes: List[List[Tuple[float, float]]] = [[] for _ in range(self.rig.eyes)]
        ages_s = []
        for event in self._while_showing(Cue("Timing the camera.", flips_s=FLIPS_S), FLIPS_S[-1] + MAX_LAG_S):
            if event.frame:
                ages_s.append(event.age_s or 0.0)
                for samples, picture in zip(eyes, (event.frame.left, event.frame.right)):
                    if picture is not None:
                        samples.append((event.frame.time_s, cv2.mean(picture[::4])[1]))
        report = self._page.report
        assert report
        lags_s = []
        for name, samples in zip(("left camera", "right camera") if len(eyes) == 2 else ("camera",), eyes):
            lag_s = find_lag_s(report.flipped_s, [t for t, _ in samples], [level for _, level in samples])
            if lag_s is None and self._feed.fault:
                raise StimulusFailed(*self._feed.fault)
            if lag_s is None:
                raise StimulusFailed(
                    f"the {name} does not see the screen flash",
                    "face it at the screen from so close that the page fills its view; see `jink run --view`",
                )
            lags_s.append(lag_s)
        assumed_s = self._feed.granted[0].delay_ms / 1000 if self._feed.granted else 0.0
        period_s = float(np.median(np.diff([time_s for time_s, _ in eyes[0]])))
        transit_s = float(np.median(ages_s)) - assumed_s
        self._lag_s = lags_s[0]
        return DelayMeasurement(lags_s, assumed_s, transit_s, period_s, report.refresh_s, report.round_trip_s)

    def prepare(self, number: int, side: int) -> Iterator[FrameEvent]:
        where = "left" if side == LEFT else "right"
        text = f"Trial {number + 1} of {self._trials}: the disc comes on the {where}."
        still = Cue(f"{text}\n{self._last_result}".strip(), (number + 1) / (self._trials + 1))
        # The last disc must have left the camera's pipeline, and the text have changed, unseen.
        self._wait(still, _SETTLING_S)
        self.began_s = self.contact_s = math.inf  # until the disc is asked for, a dodge is a false alarm
        return map(
            _with_one_eye, self._trial(still, LoomingDisc(FLIGHT_S, _FIRST_RADIUS, side * _ASIDE_RADII))
        )

    def show_result(self, text: str) -> None:
        self._last_result = f"Last: {text}"

    def _trial(self, still: Cue, disc: LoomingDisc) -> Iterator[FrameEvent]:
        yield from self._while_showing(still, _STILL_S)
        self.began_s = self._page.now_s() + self._lag_s
        for event in self._while_showing(Cue(still.text, still.progress, disc), FLIGHT_S):
            if report := self._page.report:
                self.began_s = report.drawn_s + self._lag_s
                self.contact_s = self.began_s + FLIGHT_S
            yield event

    def _wait(self, cue: Cue, duration_s: float) -> None:
        for _ in self._while_showing(cue, duration_s):
            pass

    def _while_showing(self, cue: Cue, duration_s: float) -> Iterator[FrameEvent]:
        """Shows the cue, and yields frame events until the cameras have seen it for that long."""
        page, cued_s = self._page, self._page.now_s()
        page.show(cue)
        for event in self._feed:
            now_s, report = page.now_s(), page.report
            if now_s > max(page.heard_s, cued_s) + SILENCE_TIMEOUT_S:
                raise StimulusFailed(
                    "the page was closed or hidden", "keep it open and in front until it shows the result"
                )
            seen_s = event.frame.time_s if event.frame else now_s - _MAX_FRAME_AGE_S
            # The page must have drawn all that time too, or it is the page that has gone.
            if report and min(seen_s - self._lag_s, page.heard_s) > report.drawn_s + duration_s:
                return
            yield event
        raise StimulusFailed("the source has ended", "a screen is for live cameras; name those")


def _with_one_eye(event: FrameEvent) -> FrameEvent:
    if event.frame and event.frame.left is not None:
        return event._replace(frame=event.frame._replace(right=None))
    return event
