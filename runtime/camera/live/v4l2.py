"""The driver of USB cameras, through OpenCV's V4L2."""

import errno
import os
import time
from contextlib import ExitStack
from typing import Optional, Tuple

import cv2
import numpy as np

from ..health import SILENT, UNPLUGGED, CameraFault, Fault
from ..settings import DEFAULT_RATE_HZ, CameraSettings, SourceAddress
from .device import STALL_S, CameraMode, Driver, StampClock
from .exposure import Controls, ExposureCap
from .mjpeg import DropCounter, decode_whole

DEFAULT_SIZE = (640, 480)
# MJPG first: two uncompressed cameras overfill one USB 2 bus.
FORMATS = ("MJPG", "YUYV", "UYVY", "GREY")
QUEUED_FRAMES = 4
_FORBIDDEN = Fault("not permitted", "run `sudo usermod -aG video $USER`, and log in again")
_UNUSABLE = Fault(
    "cannot be opened",
    "busy, or no camera; stop what uses it (the jink service?), or see v4l2-ctl --list-devices",
)

os.environ.setdefault("OPENCV_VIDEOIO_V4L_SELECT_TIMEOUT", str(int(STALL_S) + 1))  # in place of 10 s


class V4l2:
    """One connection to a USB camera."""

    def __init__(self, address: SourceAddress, settings: CameraSettings) -> None:
        self._path = address.target
        with ExitStack() as stack:
            descriptor = _opened(self._path)
            stack.callback(os.close, descriptor)
            self._capture = cv2.VideoCapture(self._path, cv2.CAP_V4L2)
            stack.callback(self._capture.release)
            if not self._capture.isOpened():
                raise CameraFault(_UNUSABLE)
            mode = self._negotiate(address.shown, settings)
            # OpenCV's own decoding hands on a damaged JPEG as a good frame, so ask it for the bytes.
            self._is_jpeg = mode.pixel_format == "MJPG" and self._capture.set(cv2.CAP_PROP_CONVERT_RGB, 0)
            self._period_s = 1 / (mode.rate_hz or DEFAULT_RATE_HZ)
            longest_ms = min(settings.max_exposure_ms, 1000 * self._period_s)
            self._exposure = ExposureCap(Controls(descriptor), longest_ms)
            stack.callback(self._exposure.restore)
            self.granted: Optional[CameraMode] = mode._replace(exposure_ms=self._exposure.cap_ms)
            self._resources = stack.pop_all()
        self._picture: Optional[np.ndarray] = None
        self._clock, self._drops = StampClock(), DropCounter(address.shown)
        self._monotonic: Optional[bool] = None  # whether the driver's timestamps are on our clock

    def read(self) -> Tuple[float, np.ndarray]:
        if self._picture is not None:  # not before the last frame was handed on, as a control takes a while
            self._exposure.adjust(time.monotonic(), self._picture)
        asked_s = time.monotonic()
        while True:
            time_s = self._grab_newest()
            if (picture := self._retrieve()) is not None:
                self._picture = picture
                return time_s, picture
            self._drops.add(time.monotonic() - asked_s)

    def close(self) -> None:
        self._resources.close()

    def _retrieve(self) -> Optional[np.ndarray]:
        """Returns the grabbed frame in BGR, or None if it is damaged."""
        retrieved, content = self._capture.retrieve(None if self._is_jpeg else self._picture)
        if not retrieved:
            return None
        return decode_whole(content.tobytes()) if self._is_jpeg else content

    def _grab_newest(self) -> float:
        """Passes over frames that were waiting in the driver's queue, without decoding them."""
        for _ in range(QUEUED_FRAMES + 1):
            asked_s = time.monotonic()
            if not self._capture.grab():
                raise CameraFault(SILENT if os.path.exists(self._path) else UNPLUGGED)
            now_s, stamp_s = time.monotonic(), self._capture.get(cv2.CAP_PROP_POS_MSEC) / 1000
            if self._monotonic is None:
                self._monotonic = 0 <= now_s - stamp_s < 1
            time_s = min(stamp_s, now_s) if self._monotonic else self._clock.taken_s(stamp_s, now_s)
            if now_s - asked_s > self._period_s / 4 or now_s - time_s < 2 * self._period_s:
                break
        return time_s

    def _negotiate(self, source: str, settings: CameraSettings) -> CameraMode:
        """Picks the pixel format that gives the wanted size at the best rate.

        A driver grants the nearest that it has without a word, so each answer is read back.
        """
        width, height = settings.size_px or DEFAULT_SIZE
        size = width * (2 if settings.side_by_side else 1), height
        rate_hz = settings.fps or DEFAULT_RATE_HZ
        names = [settings.pixel_format] if settings.pixel_format else FORMATS
        offers = [self._ask(source, name, size, rate_hz) for name in names]
        best = max(
            offers,
            key=lambda offer: (
                offer.pixel_format in names,
                (offer.width, offer.height) == size,
                min(round(offer.rate_hz or 0), rate_hz),
            ),
        )
        mode = self._ask(source, best.pixel_format or names[0], size, rate_hz)
        # Another size may be another crop of the sensor, and with the wrong width one eye is cut in two.
        size_matters = settings.size_px or settings.side_by_side
        if mode.pixel_format not in names or (size_matters and (mode.width, mode.height) != size):
            raise CameraFault(
                Fault(
                    "lacks this mode",
                    f"asked for {size[0]}x{size[1]}, it gave {mode.width}x{mode.height} {mode.pixel_format}; "
                    "set camera.size_px (one eye's) from `v4l2-ctl --list-formats-ext`, or for CSI use csi://0",
                )
            )
        return mode

    def _ask(self, source: str, pixel_format: str, size: Tuple[int, int], rate_hz: float) -> CameraMode:
        keys = cv2.CAP_PROP_FOURCC, cv2.CAP_PROP_FRAME_WIDTH, cv2.CAP_PROP_FRAME_HEIGHT, cv2.CAP_PROP_FPS
        for key, value in zip(keys, (int.from_bytes(pixel_format.encode(), "little"), *size, rate_hz)):
            self._capture.set(key, value)
        code, width, height, given_hz = map(self._capture.get, keys)
        name = (int(code) % 2**32).to_bytes(4, "little").decode("ascii", "replace")
        return CameraMode(source, int(width), int(height), name, given_hz if given_hz > 0 else None)


def _opened(path: str) -> int:
    """Opens the device, and raises a fault that says why it cannot, which OpenCV would not."""
    try:
        return os.open(path, os.O_RDWR | os.O_NONBLOCK | os.O_NOCTTY)
    except OSError as error:
        gone = error.errno in (errno.ENOENT, errno.ENODEV, errno.ENXIO)
        raise CameraFault(
            UNPLUGGED if gone else _FORBIDDEN if isinstance(error, PermissionError) else _UNUSABLE
        ) from None


V4L2_DRIVER = Driver(
    "/dev/video0", lambda address, settings, _: V4l2(address, settings), starts_its_sensor=True
)
