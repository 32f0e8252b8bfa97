"""Turns cameras or files into the frame events that the loop iterates over.

There is an event for each frame and, in a live run, one for each 0.1 s without a frame.
"""

import itertools
import logging
import math
import time
from typing import Dict, Iterable, Iterator, List, Optional, Sequence, Union

import msgspec
import numpy as np

from ..errors import InputError
from .addresses import addresses_of
from .calibration.read import read_calibration
from .files.playback import FilePlayback
from .files.synchronise import LAG_WINDOW_FRAMES, LagCheck
from .frame import Frame, FrameEvent, Rig
from .health import CHECKING, IDENTICAL, SEEKING_STEP, STARTING, SWAPPED, CapturedFrame, Fault, identical
from .live.cameras import LiveCameras
from .live.device import CameraMode, shrunken
from .mask import load_mask
from .rectify import load_rig
from .settings import FILE, CameraSettings
from .stereo_checks import DuplicateCheck, StereoMonitor, SwapCheck

log = logging.getLogger(__name__)

TIMEOUT_S = 0.09
PROBATION_S = 0.5  # a camera must be free of faults this long before the aircraft may move again
_LOG_AGAIN_S = 10.0


def replay_events(frames: Iterable[Frame], rig: Rig, lag: Optional[LagCheck] = None) -> Iterator[FrameEvent]:
    """Yields an event for every frame. Raises InputError for swapped, identical or unsynchronised eyes."""
    swap_check, duplicate_check, frames = SwapCheck(rig), DuplicateCheck(), iter(frames)
    for number, frame in enumerate(frames):
        duplicate_check.check(frame)
        try:
            swap_check.check(frame)
        except InputError as error:
            if not lag:
                raise
            # A turning pair that is out of step also looks swapped, and the remedy is another.
            for later in itertools.islice(frames, LAG_WINDOW_FRAMES):
                lag.check(later)
            lag.conclude()
            raise InputError(f"{error}; if the files began apart, set camera.right_start_s instead") from None
        if lag:
            lag.check(frame)
        yield FrameEvent(number, frame.time_s, frame)
    duplicate_check.conclude()
    if lag:
        lag.conclude()


def open_feed(
    sources: Sequence[object], settings: CameraSettings, threads: int = 1, check_geometry: bool = True
) -> "Feed":
    """Opens a live run's cameras or files. Those of `camera.sources` are waited for; `sources` must exist.

    Without `check_geometry` a pair is not watched for swapped or knocked eyes, which a view from very close
    would be taken for.
    """
    addresses = addresses_of(sources or settings.sources, settings)
    if addresses[0].kind == FILE:
        return Feed(FilePlayback(addresses, settings, threads), settings, 0.0, check_geometry)
    sizes = []
    if settings.calibration:
        alone = len(addresses) == 1 and not settings.side_by_side
        sizes = [mode.size for mode in read_calibration(settings.calibration, settings, alone).modes]
        settings = msgspec.structs.replace(settings, size_px=settings.size_px or sizes[0])
    cameras = LiveCameras(addresses, settings, awaited=not sources)
    size = settings.size_px
    if size and size in sizes and size != shrunken(size, settings.max_width_px):
        # Several modes of one calibration can shrink to the same size.
        settings = msgspec.structs.replace(settings, calibrated_size_px=settings.calibrated_size_px or size)
    return Feed(cameras, settings, PROBATION_S, check_geometry)


class Feed:
    """The frame events of a live run: always the newest frame, with any camera fault as its inhibit reason.

    Use it in a `with` block. `rig` and `mask` are there once `waiting()` has ended.
    """

    rig: Rig
    mask: Optional[np.ndarray]

    def __init__(
        self,
        stream: Union[LiveCameras, FilePlayback],
        settings: CameraSettings,
        probation_s: float,
        check_geometry: bool,
    ) -> None:
        self._stream, self._settings, self._probation_s = stream, settings, probation_s
        self._check_geometry = check_geometry
        self._monitor: Optional[StereoMonitor] = None
        self.fault: Optional[Fault] = None  # behind the last frame event's inhibit reason
        self._fault_s = -math.inf
        self._logged_s: Dict[str, float] = {}
        self._fault_logged = False

    def __enter__(self) -> "Feed":
        return self

    def __exit__(self, *_: object) -> None:
        self._stream.close()
        if self._monitor:
            self._monitor.close()

    @property
    def granted(self) -> List[CameraMode]:
        return self._stream.granted

    def waiting(self) -> Iterator[FrameEvent]:
        """Yields events without a frame until the frames' size is known, and then loads the rig."""
        stream = self._stream
        while (size := stream.size) is None:
            captured = stream.take(TIMEOUT_S)
            if captured and stream.size is None:
                yield self._event(captured._replace(time_s=time.monotonic(), frame=None))
        if not hasattr(self, "rig"):
            settings, (width, height) = self._settings, size
            rig = load_rig(settings.calibration, width, height, stream.grey, settings, stream.stereo)
            self.rig, self.mask = rig, load_mask(settings, rig)
            self._monitor = StereoMonitor(rig, self.mask) if stream.stereo and self._check_geometry else None

    def __iter__(self) -> Iterator[FrameEvent]:
        yield from self.waiting()
        while captured := self._stream.take(TIMEOUT_S):
            yield self._event(self._with_stereo_faults(captured))

    def _with_stereo_faults(self, captured: CapturedFrame) -> CapturedFrame:
        """Adds the faults that only both eyes together can show."""
        frame, fault, monitor = captured.frame, captured.fault, self._monitor
        if monitor is None:
            return captured
        if frame and not fault and frame.right is not None:
            if identical(frame.left, frame.right):
                fault = IDENTICAL
            else:
                monitor.offer(frame.time_s, frame.left, frame.right, self._stream.connections)
            if monitor.fault is SWAPPED:
                frame = frame._replace(right=None)
        return captured._replace(frame=frame, fault=fault or monitor.fault)

    def _event(self, captured: CapturedFrame) -> FrameEvent:
        """Makes the event. A fault stays its inhibit reason until the probation is over."""
        now_s = time.monotonic()
        if captured.fault:
            self.fault, self._fault_s = captured.fault, now_s
            self._log_fault(captured.fault, now_s)
        elif captured.frame and now_s >= self._fault_s + self._probation_s:
            if self._fault_logged:
                log.info("the cameras are working again")
            self.fault, self._fault_logged = None, False
        age_s = now_s - captured.time_s if captured.frame else None
        inhibit_reason = self.fault.text if self.fault else None
        return FrameEvent(
            captured.number, captured.time_s, captured.frame, inhibit_reason, age_s, captured.skew_s
        )

    def _log_fault(self, fault: Fault, now_s: float) -> None:
        """Logs a fault once, and again only after it has been absent for a while."""
        if now_s >= self._logged_s.get(fault.text, -math.inf) + _LOG_AGAIN_S and not is_transient(fault):
            self._fault_logged = True
            log.warning("%s: %s", *fault)
        self._logged_s[fault.text] = now_s


def is_transient(fault: Fault) -> bool:
    """Whether a fault is a normal part of starting up."""
    return fault in (CHECKING, SEEKING_STEP) or fault.text.endswith(STARTING.text)
