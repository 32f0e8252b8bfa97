"""Measures a camera's hidden delay from a screen that flashes at known times, and judges it."""

from typing import Iterator, NamedTuple, Optional, Sequence

import numpy as np

from ...camera.settings import MAX_DELAY_MS, CameraSettings
from ..doctor.checks import Finding, fail, ok, warn

MIN_LAG_S, MAX_LAG_S = -MAX_DELAY_MS / 1000, 1.0  # it is negative where camera.delay_ms is too long
# Irregular, so that only the true lag lines up every flip. Under three flashes a second, for those watching.
FLIPS_S = (-MIN_LAG_S + np.cumsum(np.random.default_rng(0).uniform(0.2, 0.4, 20))).tolist()
_EDGE_MS, _LEVEL_MS = 25, 100  # either side of a flip: where it is looked for, and where it is over
_MIN_STEP_LEVELS = 3
_MIN_SEEN_SHARE = 0.9
# A browser's drawing reaches the screen one or two refreshes later. A desktop monitor then takes about
# one more to scan out to its middle and change its pixels.
_BROWSER_REFRESHES, _SCREEN_REFRESHES, _UNKNOWN_REFRESHES = 1.5, 1.0, 1.0
_MAX_EYES_APART_FRAMES = 0.75


class DelayMeasurement(NamedTuple):
    lags_s: Sequence[float]  # for each eye, from the page's drawing to the frame's time
    assumed_s: float  # already taken off the frames' times
    transit_s: float  # from a frame's timestamp to the loop
    frame_period_s: float
    refresh_s: float
    round_trip_s: float

    @property
    def lag_s(self) -> float:
        return float(np.mean(self.lags_s))


def find_lag_s(
    flipped_s: Sequence[float], times_s: Sequence[float], levels: Sequence[float]
) -> Optional[float]:
    """Cross-correlates brightness with the flips, and returns the lag at which it is halfway through a step.

    None if it does not follow them. The first flip dims the screen. `levels` is the brightness at `times_s`.
    """
    if len(times_s) < len(flipped_s):
        return None
    lags_s = np.arange(MIN_LAG_S - _LEVEL_MS / 1000, MAX_LAG_S + _LEVEL_MS / 1000, 0.001)
    signs = np.resize([-1, 1], (len(flipped_s), 1))
    responses = signs * np.interp(np.add.outer(flipped_s, lags_s), times_s, levels)
    mean = responses.mean(axis=0)
    tried = np.arange(_LEVEL_MS, len(lags_s) - _LEVEL_MS)
    edge = tried[np.argmax(mean[tried + _EDGE_MS] - mean[tried - _EDGE_MS])]
    before, after = edge - _LEVEL_MS, edge + _LEVEL_MS
    steps = responses[:, after] - responses[:, before]
    if np.mean(steps > max(_MIN_STEP_LEVELS, np.median(steps) / 2)) < _MIN_SEEN_SHARE:
        return None
    return float(lags_s[before + np.count_nonzero(mean[before:after] < (mean[before] + mean[after]) / 2)])


def judge_delay(
    delay: DelayMeasurement, settings: CameraSettings, screen_lag_ms: Optional[float]
) -> Iterator[Finding]:
    """Judges the camera's delay. Only its sum with the screen's is measured, so the screen's is assumed."""
    refresh_ms, period_ms = 1000 * delay.refresh_s, 1000 * delay.frame_period_s
    total_ms = 1000 * (delay.lag_s + delay.assumed_s)
    screen_ms = _SCREEN_REFRESHES * refresh_ms if screen_lag_ms is None else screen_lag_ms
    screen_ms += _BROWSER_REFRESHES * refresh_ms
    camera_ms = max(round(total_ms - screen_ms), 0)
    # A camera at the screen's own rate sees every flip at one phase, so its half frame does not average out.
    error_ms = _UNKNOWN_REFRESHES * refresh_ms + period_ms / 2 + 1000 * delay.round_trip_s / 2
    text = (
        f"the camera's hidden delay is {camera_ms} ms, give or take {error_ms:.0f}: "
        f"{total_ms:.0f} ms measured, less {screen_ms:.0f} ms assumed for the browser and the screen"
    )
    line = f"`delay_ms = {camera_ms}` under [camera] in the settings"
    age_ms = camera_ms + 1000 * delay.transit_s
    if age_ms > min(settings.max_age_ms, MAX_DELAY_MS):
        yield fail(
            f"{text}. Frames are {age_ms:.0f} ms old, over camera.max_age_ms ({settings.max_age_ms:g})",
            "use a quicker camera or mode; for a slow screen, such as a television, give --screen-lag-ms",
        )
    elif settings.delay_ms is None:
        yield warn(text, f"put {line}")
    elif abs(camera_ms - settings.delay_ms) > error_ms:
        yield warn(f"{text}; camera.delay_ms is {settings.delay_ms:g}", f"put {line}")
    else:
        yield ok(f"{text}; camera.delay_ms is {settings.delay_ms:g}")

    # The screen's delay is the same for both eyes, so it drops out of their difference.
    apart_ms = 1000 * (delay.lags_s[-1] - delay.lags_s[0])
    if abs(apart_ms) > max(_MAX_EYES_APART_FRAMES * period_ms, settings.max_skew_ms):
        yield fail(
            f"the {'right' if apart_ms > 0 else 'left'} eye is {abs(apart_ms):.0f} ms behind the other, "
            "which the timestamps hide",
            "use two cameras of one model in one mode, or a side-by-side stereo camera",
        )
