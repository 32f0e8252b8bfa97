"""A pseudo-terminal with a device behind it, and the ways in which a real one fails."""

import contextlib
import os
import select
import tempfile
import threading
import time
import tty
from typing import Optional, Tuple, TypeVar

_BUFFER_BYTES = 1 << 20
_Self = TypeVar("_Self", bound="Emulator")


class Emulator:
    """The base of both emulators. Inside its `with` block, `path` is a serial port.

    Hold `lock` to change the device from another thread.
    """

    tick_s = 0.01

    def __init__(self) -> None:
        self.lock = threading.RLock()
        self.sends_bytewise = False  # sends a byte at a time
        self.link_down = False  # the port stays, but nothing passes either way
        self.cpu_s = 0.0
        self._ends: Optional[Tuple[int, int]] = None
        self._unsent = bytearray()
        self._running = False

    def __enter__(self: _Self) -> _Self:
        self._folder = tempfile.TemporaryDirectory(prefix="jink-")
        self.path = os.path.join(self._folder.name, type(self).__name__)
        self.plug()
        self._running = True
        self._thread = threading.Thread(target=self._run, name=type(self).__name__, daemon=True)
        self._thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._running = False
        self._thread.join()
        self.unplug()
        self._folder.cleanup()

    def plug(self) -> None:
        with self.lock:
            self._ends = ours, theirs = os.openpty()
            self._unsent.clear()
            tty.setraw(theirs)
            os.set_blocking(ours, False)
            os.symlink(os.ttyname(theirs), self.path)

    def unplug(self) -> None:
        with self.lock:
            if self._ends:
                os.unlink(self.path)
                for end in self._ends:
                    os.close(end)
                self._ends = None
                self.on_unplug()

    def send(self, data: bytes) -> None:
        """Queues bytes for the driver. They are lost if the buffer is full."""
        with self.lock:
            if not self.link_down and len(self._unsent) < _BUFFER_BYTES:
                self._unsent += data
            with contextlib.suppress(BlockingIOError):
                while self._ends and self._unsent:
                    del self._unsent[
                        : os.write(self._ends[0], self._unsent[: 1 if self.sends_bytewise else None])
                    ]
                    if self.sends_bytewise:
                        time.sleep(1e-5)

    def on_bytes(self, data: bytes) -> None:
        raise NotImplementedError

    def on_time(self, now_s: float) -> None:
        raise NotImplementedError

    def on_unplug(self) -> None:
        raise NotImplementedError

    def _run(self) -> None:
        while self._running:
            ends = self._ends
            with contextlib.suppress(OSError):  # unplugged meanwhile
                select.select(ends[:1] if ends else [], [], [], self.tick_s)
            with self.lock:
                self.on_time(time.monotonic())
                self.send(b"")
                with contextlib.suppress(BlockingIOError):
                    data = os.read(self._ends[0], 4096) if self._ends else b""
                    if data and not self.link_down:
                        self.on_bytes(data)
            self.cpu_s = time.thread_time()
