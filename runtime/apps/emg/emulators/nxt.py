"""An NXT on a pseudo-terminal, with the radio's delay."""

import time
from collections import deque
from typing import Deque, Optional, Tuple

from ..nxt import telegrams
from ..settings import NxtSettings
from .firmware import Firmware
from .terminal import Emulator


class NxtEmulator(Emulator):
    """Its motors keep running when it is unplugged or cut off, as a real brick's do."""

    def __init__(self, firmware: Optional[Firmware] = None, reply_s: float = 0.06) -> None:
        super().__init__()
        self.firmware = firmware or Firmware()
        self.reply_s = reply_s
        self.heard: Deque[bytes] = deque(maxlen=1000)  # the latest telegrams
        self._received = b""
        self._replies: Deque[Tuple[float, bytes]] = deque()
        self._time_s = time.monotonic()

    @property
    def settings(self) -> NxtSettings:
        """What binds a driver to this brick."""
        return NxtSettings(self.firmware.address, self.path)

    def on_bytes(self, data: bytes) -> None:
        self._received += data
        while len(self._received) >= 2:
            length = int.from_bytes(self._received[:2], "little")
            if not 2 <= length <= telegrams.MAX_LENGTH:
                self._received = self._received[1:]
                continue
            if len(self._received) < 2 + length:
                break
            telegram, self._received = self._received[2 : 2 + length], self._received[2 + length :]
            self.heard.append(telegram)
            reply = self.firmware.handle(telegram)
            if reply:
                self._replies.append((self._time_s + self.reply_s, reply))
        self.on_time(self._time_s)

    def on_time(self, now_s: float) -> None:
        self.firmware.advance(now_s - self._time_s)
        self._time_s = now_s
        while self._replies and self._replies[0][0] <= now_s:
            self.send(self._replies.popleft()[1])

    def on_unplug(self) -> None:
        self._received = b""
        self._replies.clear()
