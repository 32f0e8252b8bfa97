"""Runs one live camera or two, and gives their newest frame."""

import threading
import time
from typing import List, Optional, Sequence

from ...errors import InputError
from ..addresses import DRIVERS
from ..calibration.model import Size
from ..files.source import eye_size_of
from ..health import STARTING, CameraFault, CapturedFrame, Fault
from ..settings import CameraSettings, SourceAddress
from .capture import CaptureThread
from .device import CameraMode, shrunken
from .gstreamer import STOP_S
from .pairing import LivePairing, PhaseAligner

MIN_LIVE_RATE_HZ = 10  # a slower camera could not be told from a silent one in time
_POLL_S = 0.02


class LiveCameras:
    """Starts a capture thread for each camera, and pairs their frames.

    Unless they are `awaited`, a camera that fails before its first frame raises InputError.
    """

    grey = False

    def __init__(self, addresses: Sequence[SourceAddress], settings: CameraSettings, awaited: bool) -> None:
        _check(addresses, settings)
        self.stereo = len(addresses) == 2 or settings.side_by_side
        self._settings, self._awaited = settings, awaited
        self._sources = [address.shown for address in addresses]
        self._changed = threading.Condition()
        self._size: Optional[Size] = None
        self._fault: Optional[Fault] = None
        self._captures = [
            CaptureThread(address, settings, self._changed, self._agreed_size) for address in addresses
        ]
        self._queues = [capture.queue for capture in self._captures]
        self._pairing = LivePairing(self._queues, self._sources, 1 + self.stereo, settings.max_skew_ms / 1000)
        can_be_phased = len(addresses) == 2 and DRIVERS[addresses[1].kind].starts_its_sensor
        self._aligner = PhaseAligner(self._captures[1].restart) if can_be_phased else None
        for capture in self._captures:
            capture.start()

    @property
    def size(self) -> Optional[Size]:
        """One eye's size, once it is known."""
        return self._size if self._awaited or all(queue.connections for queue in self._queues) else None

    @property
    def connections(self) -> int:
        return sum(queue.connections for queue in self._queues)

    @property
    def granted(self) -> List[CameraMode]:
        return [queue.granted for queue in self._queues if queue.granted]

    def take(self, timeout_s: float) -> CapturedFrame:
        """Returns at once with a new frame or a new fault, and otherwise after `timeout_s`."""
        deadline_s = time.monotonic() + timeout_s
        with self._changed:
            while True:
                self._raise_startup_fault()
                now_s = time.monotonic()
                captured = self._pairing.take(now_s)
                if self._aligner:
                    fault = self._aligner.steer(now_s, captured.fault, self._pairing.surely_out_of_step)
                    captured = captured._replace(fault=fault)
                was, self._fault = self._fault, captured.fault
                if captured.frame or (captured.fault and not was) or captured.time_s >= deadline_s:
                    return captured
                self._changed.wait(min(_POLL_S, deadline_s - captured.time_s))

    def close(self) -> None:
        for capture in self._captures:
            capture.stopping.set()
        for capture in self._captures:
            capture.join(STOP_S + 1)

    def _raise_startup_fault(self) -> None:
        for source, queue in zip(self._sources, self._queues):
            if not (self._awaited or queue.connections or queue.fault is STARTING):
                raise InputError(f"{source}: camera {queue.fault.text}: {queue.fault.fix}")

    def _agreed_size(self, picture_shape: Sequence[int]) -> Size:
        """Returns the eye size for this image, and raises CameraFault if it is not the agreed one.

        The first frame of any camera sets the size for good, as the detector is built for it.
        """
        try:
            captured = eye_size_of(picture_shape, self._settings.side_by_side, "the picture")
        except InputError as error:
            raise CameraFault(Fault("has a bad size", str(error))) from None
        size = shrunken(captured, self._settings.max_width_px)
        with self._changed:
            agreed = self._size = self._size or size
        if size != agreed:
            sizes = "its eye is {}x{}, where the first frame's was {}x{}".format(*size, *agreed)
            raise CameraFault(Fault("has a bad size", f"{sizes}; give every camera one size"))
        return size


def _check(addresses: Sequence[SourceAddress], settings: CameraSettings) -> None:
    """Refuses set-ups that could never give a usable frame."""
    if settings.fps is not None and settings.fps < MIN_LIVE_RATE_HZ:
        raise InputError(f"--fps {settings.fps:g}: too slow for a camera; give {MIN_LIVE_RATE_HZ} or more")
    if settings.delay_ms is not None and settings.delay_ms >= settings.max_age_ms:
        raise InputError(
            f"camera.delay_ms = {settings.delay_ms:g}: every frame would be older than camera.max_age_ms "
            f"({settings.max_age_ms:g}); use a quicker camera, or raise that limit"
        )
    left, right = addresses[0], addresses[-1]
    if DRIVERS[left.kind] is not DRIVERS[right.kind]:
        raise InputError(
            f"{left.shown}, {right.shown}: two kinds of camera stamp their frames after different delays, "
            "so their skew cannot be known; give two of one kind"
        )
