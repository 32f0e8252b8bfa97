"""A BLED112 on a pseudo-terminal, with bracelets in range that play recordings."""

import struct
import time
from typing import List, Optional, Set

import numpy as np

from .....models.gestures.takes import RATE_HZ
from ..myo import protocol
from ..settings import MyoSettings
from .pseudo_terminal import Emulator

_ADVERT_PERIOD_S = 0.05
_OK = b"\0\0"


class EmulatedBracelet:
    """One bracelet. It plays `counts` in a loop, from the moment that EMG is switched on."""

    def __init__(self, counts: np.ndarray, address: str = "C8:00:00:00:00:01", signal_dbm: int = -50) -> None:
        count = max(len(counts) // protocol.SAMPLES_PER_PACKET, 1)
        self.packets = np.resize(
            np.clip(np.round(counts), -128, 127).astype(np.int8), (count, protocol.EMG_BYTES)
        )
        self.address, self.signal_dbm = address, signal_dbm
        self.attributes = {
            protocol.NAME: b"Myo",
            protocol.BATTERY: bytes((87,)),
            protocol.FIRMWARE: struct.pack("<4H", 1, 5, 1970, 2),
        }
        self.sleeps_after_s = 30.0  # unless told never to
        self.buzzes = self.played = 0
        self.commands: List[bytes] = []
        self.reset()

    def reset(self) -> None:
        """Clears the state of a connection, as a disconnection does."""
        self.subscribed: Set[int] = set()
        self.emg_mode, self.never_sleeps = 0, False

    def write(self, handle: int, data: bytes) -> None:
        if handle != protocol.COMMAND:
            (self.subscribed.add if any(data[:1]) else self.subscribed.discard)(handle - 1)
            return
        self.commands.append(data)
        if data[:2] == protocol.SIGNED_EMG[:2] and len(data) == len(protocol.SIGNED_EMG):
            self.emg_mode = data[2]
        elif data[:2] == protocol.NEVER_SLEEP[:2]:
            self.never_sleeps = data == protocol.NEVER_SLEEP
        elif data[:2] == protocol.BUZZ[:2]:
            self.buzzes += 1


class MyoEmulator(Emulator):
    """The dongle. `speed` plays faster than real time, and `packets_to_drop` are lost on the air."""

    def __init__(self, *bands: EmulatedBracelet, speed: float = 1.0) -> None:
        super().__init__()
        self.bands, self.speed = list(bands), speed
        self.connected: Optional[EmulatedBracelet] = None
        self.packets_to_drop = 0
        self._received = b""
        self._scanning = False
        self._connecting_to: Optional[bytes] = None
        self._time_s = self._connected_s = self._advertised_s = time.monotonic()
        self._packets_due = 0.0

    @property
    def settings(self) -> MyoSettings:
        """The settings that bind a driver to the first bracelet."""
        return MyoSettings(self.bands[0].address, self.path)

    def notify(self, handle: int, value: bytes) -> None:
        self.send(_value(handle, 1, value))

    def drop_link(self, reason: int = protocol.TIMED_OUT) -> None:
        with self.lock:
            if self.connected:
                self.connected.reset()
                self.connected = None
                self.send(protocol.encode_frame(protocol.DISCONNECTED, struct.pack("<BH", 0, reason)))

    def on_unplug(self) -> None:
        self.drop_link()
        self._received, self._scanning, self._connecting_to = b"", False, None

    def on_bytes(self, data: bytes) -> None:
        self._received += data
        while len(self._received) >= 4 and len(self._received) >= (end := 4 + self._received[1]):
            frame, self._received = self._received[:end], self._received[end:]
            self._handle_command(frame[:1] + frame[2:4], frame[4:])

    def on_time(self, now_s: float) -> None:
        elapsed_s, self._time_s = now_s - self._time_s, now_s
        if self._scanning and now_s >= self._advertised_s + _ADVERT_PERIOD_S:
            self._advertised_s = now_s
            self.send(b"".join(_advert(band) for band in self.bands if band is not self.connected))
        for band in self.bands:
            if self._connecting_to == (raw := protocol.address_bytes(band.address)):
                self.connected, self._connecting_to, self._connected_s = band, None, now_s
                self.send(
                    protocol.encode_frame(
                        protocol.STATUS, b"\0\x05" + raw + struct.pack("<B3HB", 0, 6, 64, 0, 255)
                    )
                )
        if self.connected:
            if not self.connected.never_sleeps and now_s - self._connected_s > self.connected.sleeps_after_s:
                self.drop_link()
            elif self.connected.emg_mode:
                self._stream(self.connected, elapsed_s)

    def _stream(self, band: EmulatedBracelet, elapsed_s: float) -> None:
        due, self._packets_due = divmod(
            self._packets_due + elapsed_s * self.speed * RATE_HZ / protocol.SAMPLES_PER_PACKET, 1
        )
        frames = []
        for number in range(band.played, band.played + int(due)):
            packet, handle = (
                band.packets[number % len(band.packets)],
                protocol.EMG[number % len(protocol.EMG)],
            )
            if self.packets_to_drop:
                self.packets_to_drop -= 1
            elif band.emg_mode > 1 and handle in band.subscribed:
                frames.append(_value(handle, 1, packet.tobytes()))
            elif band.emg_mode == 1 and number % 2 and protocol.ENVELOPE in band.subscribed:
                levels = np.abs(packet.astype(int)).reshape(protocol.SAMPLES_PER_PACKET, -1).sum(0)
                frames.append(_value(protocol.ENVELOPE, 1, struct.pack("<8HB", *levels, 0)))
        band.played += int(due)
        self.send(b"".join(frames))

    def _handle_command(self, kind: bytes, payload: bytes) -> None:
        def respond(response: bytes) -> None:
            self.send(protocol.encode_frame(kind, response))

        band = self.connected if payload[:1] == b"\0" else None
        handle = int.from_bytes(payload[1:3], "little")
        if kind == protocol.END_PROCEDURE:
            respond(_OK if self._scanning or self._connecting_to else struct.pack("<H", protocol.WRONG_STATE))
            self._scanning, self._connecting_to = False, None
        elif kind == protocol.DISCOVER:
            self._scanning = True
            respond(_OK)
        elif kind == protocol.CONNECT:
            self._connecting_to = payload[:6]
            respond(_OK + b"\0")
        elif kind in (protocol.DISCONNECT, protocol.READ, protocol.WRITE):
            respond(payload[:1] + (_OK if band else struct.pack("<H", protocol.NOT_CONNECTED)))
            if band and kind == protocol.DISCONNECT:
                self.drop_link(protocol.ENDED_LOCALLY)
            elif band and kind == protocol.READ:
                self.send(_value(handle, 0, band.attributes.get(handle, b"")))
            elif band:
                band.write(handle, payload[4:])
                self.send(protocol.encode_frame(protocol.COMPLETED, struct.pack("<BHH", 0, 0, handle)))


def _value(handle: int, value_type: int, value: bytes) -> bytes:
    return protocol.encode_frame(
        protocol.VALUE, struct.pack("<BHBB", 0, handle, value_type, len(value)) + value
    )


def _advert(band: EmulatedBracelet) -> bytes:
    data = b"\x02\x01\x06\x11\x06" + protocol.MYO_SERVICE
    raw = protocol.address_bytes(band.address)
    return protocol.encode_frame(
        protocol.ADVERT, struct.pack("<bB6sBBB", band.signal_dbm, 0, raw, 0, 255, len(data)) + data
    )
