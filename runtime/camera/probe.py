"""Runs the cameras briefly, as a flight would, and reports their rate, latency and faults."""

import logging
import time
from statistics import median
from typing import Dict, List, NamedTuple, Optional, Sequence

from ..errors import InputError
from . import feed as feeding
from .frame import FrameEvent, Rig
from .health import Fault
from .live.device import CameraMode
from .settings import CameraSettings

MIN_GOOD_RATE_HZ = 25
_START_TIMEOUT_S = 60.0  # two cameras may need many restarts to fall into step
_SETTLING_S = 0.5  # a camera's first frames are dark or uneven


class ProbeResult(NamedTuple):
    """What a probe measured. A field is None where there was no frame to measure."""

    faults: List[Fault]  # jink would stand down
    advice: List[Fault]  # jink would fly, but could do better
    cameras: List[CameraMode]
    rig: Optional[Rig] = None
    rate_hz: Optional[float] = None
    age_ms: Optional[float] = None  # the median
    worst_age_ms: Optional[float] = None
    skew_ms: Optional[float] = None


def probe(
    sources: Sequence[object], settings: CameraSettings, duration_s: float = 2.0, check_geometry: bool = True
) -> ProbeResult:
    """Probes `sources`, or else `camera.sources`. A bad set-up is returned as a fault, and not raised."""
    level = feeding.log.level
    feeding.log.setLevel(logging.ERROR)  # the caller tells of the faults
    try:
        with feeding.open_feed(sources, settings, check_geometry=check_geometry) as feed:
            return _measure(feed, settings, duration_s)
    except InputError as error:
        cause, _, fix = str(error).partition("; ")
        return ProbeResult([Fault(cause, fix or "correct it")], [], [])
    finally:
        feeding.log.setLevel(level)


def _measure(feed: feeding.Feed, settings: CameraSettings, duration_s: float) -> ProbeResult:
    for _ in feed.waiting():
        if feed.fault and not feeding.is_transient(feed.fault):
            return ProbeResult([feed.fault], [], feed.granted)
    events: List[FrameEvent] = []
    faults: Dict[str, Fault] = {}
    began_s = time.monotonic()
    settled_s = began_s + (_SETTLING_S + feeding.PROBATION_S if feed.granted else 0)
    for event in feed:
        now_s = time.monotonic()
        if feed.fault and feeding.is_transient(feed.fault) and now_s < began_s + _START_TIMEOUT_S:
            settled_s = max(settled_s, now_s + _SETTLING_S)
        elif now_s >= settled_s:
            events += [event] if event.frame else []
            if feed.fault:
                faults[feed.fault.text] = feed.fault
            if now_s >= settled_s + duration_s:
                break
    found = ProbeResult(list(faults.values()), [], feed.granted, feed.rig)
    if len(events) > 1:
        ages_ms, last = [1000 * (event.age_s or 0) for event in events], events[-1]
        found = found._replace(
            rate_hz=(len(events) - 1) / (last.time_s - events[0].time_s),
            age_ms=median(ages_ms),
            worst_age_ms=max(ages_ms),
            skew_ms=None if last.skew_s is None else 1000 * last.skew_s,
        )
    return found._replace(advice=_advice(found, settings))


def _advice(found: ProbeResult, settings: CameraSettings) -> List[Fault]:
    advice = []
    if found.rate_hz is not None and found.rate_hz < MIN_GOOD_RATE_HZ:
        fix = "a throw is seen late; add light, or choose a faster mode with camera.size_px and camera.fps"
        advice.append(Fault(f"only {found.rate_hz:.0f} frames a second", fix))
    for camera in found.cameras:
        if settings.max_exposure_ms and camera.exposure_ms is None:
            fix = f"{camera.source}: set it to {settings.max_exposure_ms:g} ms or less in the camera itself"
            advice.append(Fault("jink cannot cap the exposure", fix))
    if found.cameras and settings.delay_ms is None:
        text = f"the delay from exposure to timestamp is assumed to be {found.cameras[0].delay_ms:.0f} ms"
        advice.append(Fault(text, "measure camera.delay_ms with `jink hil --stimulus screen`"))
    if len(found.cameras) == 2 and found.cameras[0].stamped_on_delivery:
        fix = "`jink hil --stimulus screen` shows if one is a frame behind; a side-by-side camera is surer"
        advice.append(
            Fault("the skew is that of delivery, as these cameras do not time their exposures", fix)
        )
    if not settings.calibration:
        fix = "run `jink calib make`, or check camera.field_of_view_deg"
        advice.append(
            Fault(f"no calibration, so the view is taken as {settings.field_of_view_deg:g} degrees", fix)
        )
    return advice
