"""One camera's thread: it reads as fast as frames come, keeps the newest few, and reconnects."""

import logging
import threading
import time
from collections import deque
from contextlib import closing
from typing import Callable, Deque, List, NamedTuple, Optional, Sequence

import cv2
import numpy as np

from ..addresses import DRIVERS
from ..calibration.model import Size
from ..health import LATE, RESTARTING, STARTING, CameraFault, Fault, ImageMonitor
from ..settings import CameraSettings, SourceAddress
from .device import CameraMode, Device

log = logging.getLogger(__name__)

KEPT = 3  # so that a frame can wait for its partner from a slower camera
RETRY_S = 0.5
_CLOCK_SLACK_S = 0.005
# A camera whose frames stay bad is opened again, but less and less often: it may only have its cap on.
FIRST_TIMEOUT_S, LAST_TIMEOUT_S = 2.0, 30.0


class RawFrame(NamedTuple):
    """One camera's frame, before it is paired."""

    number: int
    time_s: float  # of the exposure
    arrived_s: float
    eyes: Sequence[np.ndarray]  # two from a side-by-side camera
    faults: Sequence[Optional[Fault]]  # for each eye


class FrameQueue:
    """One camera's newest frames and its state, which its thread and the loop share under one lock."""

    def __init__(self) -> None:
        self.recent: Deque[RawFrame] = deque(maxlen=KEPT)  # oldest first, and empty while it is not connected
        self.held: Optional[RawFrame] = None  # the loop is using its buffers
        self.fault = STARTING  # why there are none
        self.connections = 0  # that have given a frame
        self.granted: Optional[CameraMode] = None


class CaptureThread(threading.Thread):
    """Reads one camera into a `FrameQueue`, and reconnects after any fault.

    `eye_size` takes a picture's shape and gives the size of an eye for the loop, or raises a fault.
    """

    def __init__(
        self,
        address: SourceAddress,
        settings: CameraSettings,
        changed: threading.Condition,
        eye_size: Callable[[Sequence[int]], Size],
    ) -> None:
        super().__init__(name="jink-capture", daemon=True)
        self.queue, self.stopping = FrameQueue(), threading.Event()
        self._address, self._settings, self._changed, self._eye_size = address, settings, changed, eye_size
        self._driver = DRIVERS[address.kind]
        self._slots: List[List[np.ndarray]] = []
        self._number, self._timeout_s, self._unwanted = 0, FIRST_TIMEOUT_S, -1

    def restart(self) -> bool:
        """Ends the connection that is running, at its next frame. False if that was asked for already."""
        asked, self._unwanted = self._unwanted, self.queue.connections
        return asked != self._unwanted

    def run(self) -> None:
        while not self.stopping.is_set():
            try:
                with closing(self._driver.connect(self._address, self._settings, self.stopping)) as device:
                    try:
                        self._read(device)
                    except CameraFault as error:  # told now, as closing can take seconds
                        self._fail(error.fault)
            except CameraFault as error:
                self._fail(error.fault)
            except Exception as error:  # whatever a driver does, the next connection may work
                log.debug("%s failed", self._address.shown, exc_info=True)
                self._fail(Fault("failed", f"{' '.join(str(error).split())}; check the camera"))
            self.stopping.wait(RETRY_S)

    def _fail(self, fault: Fault) -> None:
        with self._changed:
            self.queue.recent.clear()
            self.queue.fault = fault
            self._changed.notify()

    def _read(self, device: Device) -> None:
        splitter: Optional[_Splitter] = None
        # A delay that is only assumed must not take a camera out of service.
        max_lag_s = (self._settings.max_age_ms - (self._settings.delay_ms or 0)) / 1000
        while not self.stopping.is_set():
            stamp_s, picture = device.read()
            if splitter is None or picture.shape != splitter.shape:
                width, height = self._eye_size(picture.shape)
                count, shape = 2 if self._settings.side_by_side else 1, (height, width, 3)
                # In one block, which a GPU can pin once.
                self._slots = self._slots or list(map(list, np.empty((KEPT + 2, count, *shape), np.uint8)))
                splitter = _Splitter(picture.shape, shape)
                monitors = [ImageMonitor(shape) for _ in range(count)]
                delay_ms, on_delivery = (
                    self._driver.delay_ms(self._settings, device.granted),
                    bool(self._driver.delivery_frames),
                )
                granted = device.granted and device.granted._replace(
                    delay_ms=delay_ms, stamped_on_delivery=on_delivery
                )
                began_s = well_s = time.monotonic()
            eyes = self._free_slot()
            splitter.split(picture, eyes)
            now_s = time.monotonic()
            faults = [monitor.check(min(now_s, stamp_s), eye) for monitor, eye in zip(monitors, eyes)]
            # A time that is yet to come would hold back every later frame.
            if not -_CLOCK_SLACK_S <= now_s - stamp_s <= max_lag_s:
                faults = [LATE] * len(eyes)
            self._publish(RawFrame(self._number, stamp_s - delay_ms / 1000, now_s, eyes, faults), granted)
            if self._unwanted == self.queue.connections:
                raise CameraFault(RESTARTING)
            # One good eye of two in a camera is worth more than a new connection.
            if faults[0] is None or faults[-1] is None:
                well_s = now_s
                if now_s - began_s > FIRST_TIMEOUT_S:
                    self._timeout_s = FIRST_TIMEOUT_S
            elif now_s - well_s > self._timeout_s:
                self._timeout_s = min(2 * self._timeout_s, LAST_TIMEOUT_S)
                raise CameraFault(faults[0])

    def _free_slot(self) -> List[np.ndarray]:
        with self._changed:
            busy = [raw.eyes for raw in (*self.queue.recent, self.queue.held) if raw]
        return next(slot for slot in self._slots if not any(slot is eyes for eyes in busy))

    def _publish(self, raw: RawFrame, granted: Optional[CameraMode]) -> None:
        self._number += 1
        with self._changed:
            self.queue.connections += not self.queue.recent
            self.queue.recent.append(raw)
            self.queue.granted = granted
            self._changed.notify()


class _Splitter:
    """Splits and shrinks a device's BGR or BGRx image into the eyes, and allocates nothing."""

    def __init__(self, shape: Sequence[int], eye_shape: Sequence[int]) -> None:
        self.shape = shape
        self._small = np.empty((*eye_shape[:2], shape[2]), np.uint8)

    def split(self, picture: np.ndarray, eyes: Sequence[np.ndarray]) -> None:
        width = picture.shape[1] // len(eyes)
        for index, eye in enumerate(eyes):
            part = picture[:, index * width : (index + 1) * width]
            if part.shape != self._small.shape:
                part = cv2.resize(part, eye.shape[1::-1], self._small, interpolation=cv2.INTER_AREA)
            if part.shape[2] == 4:
                cv2.cvtColor(part, cv2.COLOR_BGRA2BGR, eye)
            else:
                np.copyto(eye, part)
