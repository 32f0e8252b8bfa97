"""What lies between one of the autopilot's links and jink: a router, or a serial line."""

import math
import os
import select
import socket
import struct
import threading
import time
import tty
from collections import Counter, deque
from contextlib import suppress

from jink.runtime.flight.mavlink.protocol import mav

JINK_PORTS = (14600, 14601)
_BUFFER_BYTES = 2048
_CHANGE_SPEED = struct.pack("<H", mav.MAV_CMD_DO_CHANGE_SPEED)


class Line:
    """One direction. It keeps the order of frames, and drops those that do not fit its buffer."""

    def __init__(self, deliver, baud):
        self.counts, self.bytes = Counter(), 0
        self.late_speed_s = 0.0  # how much longer a change of speed takes than what went before it
        self._deliver, self._bytes_per_s = deliver, baud / 10 if baud else math.inf
        self._waiting, self._free_s, self._rest = deque(), 0.0, b""

    @property
    def due_s(self):
        return self._waiting[0][0] if self._waiting else math.inf

    def write(self, data):
        now_s, data = time.monotonic(), self._rest + data
        while len(data) > 2 and len(data) >= (size := data[1] + (12 if data[0] == 0xFD else 8)):
            frame, data = data[:size], data[size:]
            kind = int.from_bytes(frame[7:10], "little") if frame[0] == 0xFD else frame[5]
            if self._bytes_per_s < math.inf and self._free_s > now_s + _BUFFER_BYTES / self._bytes_per_s:
                continue
            speed = kind == mav.MAVLINK_MSG_ID_COMMAND_LONG and frame[38:40] == _CHANGE_SPEED
            self._free_s = max(self._free_s, now_s) + size / self._bytes_per_s + speed * self.late_speed_s
            self._waiting.append((self._free_s, frame))
            self.counts[kind] += 1
            self.bytes += size
        self._rest = data

    def flush(self):
        frames = []
        while self.due_s <= time.monotonic():
            frames.append(self._waiting.popleft()[1])
        if frames:
            self._deliver(b"".join(frames))


class Relay:
    """jink connects to one of its `urls`."""

    def __init__(self, port, baud=None, serial=False):
        self.cut = False
        self.between_jinks = True
        self.up, self.down = Line(self._to_autopilot, baud), Line(self._to_jinks, baud)
        self.urls = [f"udpin:127.0.0.1:{jink_port}" for jink_port in JINK_PORTS]
        self._socket = socket.socket(type=socket.SOCK_DGRAM)
        self._socket.bind(("127.0.0.1", port))
        self._socket.setblocking(False)
        self._terminal = os.openpty() if serial else ()
        if serial:
            tty.setraw(self._terminal[1])
            os.set_blocking(self._terminal[0], False)
            self.urls = [f"{os.ttyname(self._terminal[1])},{baud}"]
        self._autopilot, self._closed = None, threading.Event()
        self._thread = threading.Thread(target=self._serve, daemon=True)
        self._thread.start()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self._closed.set()
        self._thread.join()
        self._socket.close()
        for end in self._terminal:
            os.close(end)

    def write(self, data):
        """As another client of the router."""
        self._to_autopilot(data)

    def _serve(self):
        while not self._closed.is_set():
            wait_s = min(self.up.due_s, self.down.due_s) - time.monotonic()
            select.select([self._socket, *self._terminal[:1]], [], [], min(max(wait_s, 0.0), 0.1))
            with suppress(BlockingIOError):
                while True:
                    self._take(*self._socket.recvfrom(65536))
            with suppress(BlockingIOError):
                while self._terminal:
                    self.up.write(os.read(self._terminal[0], 4096))
            self.up.flush()
            self.down.flush()

    def _take(self, data, sender):
        if self.cut:
            return
        if sender[1] not in JINK_PORTS:
            self._autopilot = sender
            self.down.write(data)
            return
        self.up.write(data)
        if self.between_jinks:
            self._to_jinks(data, but=sender[1])

    def _to_autopilot(self, data):
        if self._autopilot:
            self._socket.sendto(data, self._autopilot)

    def _to_jinks(self, data, but=None):
        with suppress(BlockingIOError):
            if self._terminal:
                os.write(self._terminal[0], data)
            for port in () if self._terminal else set(JINK_PORTS) - {but}:
                self._socket.sendto(data, ("127.0.0.1", port))
