"""Files that stand in for cameras: at their own pace, and under the same watch."""

import time
from typing import List, Optional, Sequence

from ..address import Address
from ..pacing import Player
from ..settings import CameraSettings
from ..source import open_source
from .device import Granted
from .health import PictureWatch, first_fault, frame_of, worth_showing
from .pairing import CapturedFrame


class Playback:
    connections = 0

    def __init__(self, addresses: Sequence[Address], settings: CameraSettings, threads: int) -> None:
        self._sources = [address.shown for address in addresses]
        self._source = source = open_source([address.target for address in addresses], settings, threads)
        self.stereo, self.grey, self.size = source.stereo, source.grey, (source.width, source.height)
        self.granted: List[Granted] = []
        shape = source.height, source.width, 3
        self._watches = [PictureWatch(shape, noiseless=True) for _ in range(1 + source.stereo)]
        self._player = Player(source)
        self._last = CapturedFrame(0, 0.0, None, None)

    def take(self, timeout_s: float) -> Optional[CapturedFrame]:
        """None at the end."""
        played = self._player.take(timeout_s)
        if played is None:
            return None if self._player.over else self._last._replace(time_s=time.monotonic(), frame=None)
        number, frame, late_s = played
        eyes = [eye for eye in (frame.left, frame.right) if eye is not None]
        faults = [watch.look(frame.time_s, eye) for watch, eye in zip(self._watches, eyes)]
        shown = frame_of(frame.time_s, [eye if ok else None for eye, ok in zip(eyes, worth_showing(faults))])
        self._last = CapturedFrame(number, frame.time_s + late_s, shown, first_fault(faults, self._sources))
        return self._last

    def close(self) -> None:
        self._player.close()
        self._source.close()
