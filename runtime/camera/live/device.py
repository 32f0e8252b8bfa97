"""The interface of a camera driver, and the timestamp filters that drivers share."""

import math
import threading
from collections import deque
from typing import Callable, Deque, NamedTuple, Optional, Protocol, Tuple

import numpy as np

from ..calibration.model import Size
from ..settings import CameraSettings, SourceAddress

START_S, STALL_S = 10.0, 2.0  # how long the first frame may take, and any later one
_DRIFT = 2e-4  # the most that two crystals differ by
_UNSTATED_RATE_HZ = 30  # of a stream that does not say
_MAX_ASSUMED_DELAY_MS = 100
_GRID_FRAMES = 48


class CameraMode(NamedTuple):
    """The mode that a camera really runs in. A field is None where the camera does not say."""

    source: str
    width: int
    height: int
    pixel_format: Optional[str] = None
    rate_hz: Optional[float] = None
    exposure_ms: Optional[float] = None  # the cap that is in force
    delay_ms: float = 0.0  # taken off each timestamp, to give the time of exposure
    stamped_on_delivery: bool = False


class Device(Protocol):
    """One connection to a camera, used by one thread. Making it and reading it raise `CameraFault`."""

    @property
    def granted(self) -> Optional[CameraMode]:
        """The camera's mode, which is known by the first frame."""

    def read(self) -> Tuple[float, np.ndarray]:
        """Returns a new frame's monotonic timestamp and its BGR or BGRx image, valid until the next read."""

    def close(self) -> None: ...


class Driver(NamedTuple):
    """How to open one kind of camera. Each is registered in `addresses.DRIVERS`."""

    spelling: str  # of its addresses, for messages
    # A device that may wait long should give up once the event is set.
    connect: Callable[[SourceAddress, CameraSettings, threading.Event], Device]
    parse_target: Callable[[str], Optional[str]] = str  # takes what follows `SCHEME://`; None refuses it
    starts_its_sensor: bool = False  # so that a new connection takes its frames at another phase
    # Frame periods from exposure to timestamp, where that is made on delivery. Estimate it low: the
    # frames' times are then nearer the truth than the timestamps are for all but the quickest cameras.
    delivery_frames: float = 0.0

    def delay_ms(self, settings: CameraSettings, granted: Optional[CameraMode]) -> float:
        """Returns the time from exposure to timestamp: the setting, or else this kind's usual one."""
        if settings.delay_ms is not None:
            return settings.delay_ms
        rate_hz = (granted and granted.rate_hz) or _UNSTATED_RATE_HZ
        return min(1000 * self.delivery_frames / rate_hz, _MAX_ASSUMED_DELAY_MS)


class StampClock:
    """Maps a camera's own timestamps to the monotonic clock, with a minimum-delay filter.

    The quickest frame so far counts as having taken no time. So jitter after the stamping is removed and a
    growing lag shows as age, but a delay that every frame has is not seen: that is `camera.delay_ms`.
    """

    def __init__(self) -> None:
        self._offset_s, self._stamp_s = math.inf, math.inf

    def taken_s(self, stamp_s: float, arrived_s: float) -> float:
        passed_s, self._stamp_s = stamp_s - self._stamp_s, stamp_s
        allowed_s = self._offset_s + _DRIFT * passed_s if passed_s > 0 else math.inf
        self._offset_s = min(allowed_s, arrived_s - stamp_s)
        return stamp_s + self._offset_s


class FrameGrid:
    """Removes the jitter from timestamps that were made on delivery.

    The sensor must run at a steady rate, and a delivery can only be late. So each timestamp is moved back
    onto the regular grid that the promptest quarter of the recent ones lie on. Timestamps that
    scatter too widely to show a grid are left alone.
    """

    def __init__(self, rate_hz: float) -> None:
        self._nominal_s = 1 / rate_hz
        self._stamps_s: Deque[float] = deque(maxlen=_GRID_FRAMES)

    def snapped_s(self, stamp_s: float) -> float:
        self._stamps_s.append(stamp_s)
        stamps_s, half = list(self._stamps_s), len(self._stamps_s) // 2
        if half < 4:
            return stamp_s
        spans_s = (later - earlier for earlier, later in zip(stamps_s, stamps_s[half:]))
        periods_s = sorted(span_s / max(round(span_s / self._nominal_s), 1) for span_s in spans_s)
        period_s = periods_s[half // 2]
        if period_s <= 0:
            return stamp_s
        # How much later in its period this frame came than each of the others did.
        late_s = sorted((stamp_s - each + period_s / 4) % period_s - period_s / 4 for each in stamps_s)
        lower_s, upper_s = late_s[half // 2], late_s[-1 - half // 2]
        return stamp_s - max(upper_s, 0) if upper_s - lower_s < period_s / 3 else stamp_s


def shrunken(size: Size, max_width_px: int) -> Size:
    """Returns an eye's size for the detector. A shrunken one has even sides, as a Jetson's scaler needs."""
    factor = math.ceil(size[0] / max_width_px)
    if factor == 1:
        return size
    width = size[0] // factor // 2 * 2
    return width, 2 * round(size[1] * width / size[0] / 2)
