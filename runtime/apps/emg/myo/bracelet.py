"""The Myo driver. It has no thread: reading what has piled up costs far less than waking for each packet."""

import contextlib
import time
from typing import List, NamedTuple, Optional

import numpy as np

from .....models.gestures.takes import CHANNELS, RATE_HZ
from ..port import DeviceError
from ..settings import MyoSettings, normalise_address
from . import protocol
from .dongle import Dongle

LOST_S = 1.0  # of silence, after which the connection is made again
RECONNECT_S = 0.5
FROZEN_PACKETS = 16  # in a row, each the same as its handle's last: 0.2 s in all, and no live arm does it
RATE_SPAN_S, BATTERY_PERIOD_S = 2.0, 60.0
_HANDLE_ORDER = {handle: index for index, handle in enumerate(protocol.EMG)}
_EXPECTED_EVENTS = (protocol.IMU, protocol.CLASSIFIER)  # of any length


class Burst(NamedTuple):
    """The samples since the last read."""

    counts: np.ndarray  # int8, a row a sample
    packets: List[int]  # their places in the stream, with gaps for those lost
    after_connect: bool = False  # the first since a connection was made

    @property
    def times_s(self) -> np.ndarray:
        """The samples' times, from their count. Arrival times would not do, as packets come in bunches."""
        first = np.array(self.packets)[:, None] * protocol.SAMPLES_PER_PACKET
        return (first + np.arange(protocol.SAMPLES_PER_PACKET)).ravel() / RATE_HZ


_NOTHING = Burst(np.empty((0, CHANNELS), np.int8), [])


class Bracelet:
    """Streams raw EMG from one bracelet, and reconnects by itself.

    Entering raises a `DeviceError` unless `wait`. Later failures show in `connected` and `problem`.
    """

    def __init__(self, settings: MyoSettings, wait: bool = False) -> None:
        if settings.address is None:  # even a lone bracelet in range may be a neighbour's
            raise DeviceError(
                "unbound", "no bracelet is bound; run `jink emg bind`, or set bridge.myo.address"
            )
        self.address = normalise_address(settings.address)
        self.problem: Optional[DeviceError] = None
        self.battery_percent: Optional[int] = None
        self.rate_hz: Optional[float] = None  # as measured
        self.lost_packets = self.unknown_packets = 0
        self._port, self._wait = settings.port, wait
        self._dongle: Optional[Dongle] = None
        self._next_packet = 0
        self._received_s: Optional[float] = None
        self._retry_s = 0.0

    def __enter__(self) -> "Bracelet":
        if not self._wait:
            self._connect()
        return self

    def __exit__(self, *_: object) -> None:
        if self._dongle:
            with contextlib.suppress(DeviceError):
                self._dongle.write(protocol.COMMAND, protocol.NO_EMG)
                self._dongle.write(protocol.COMMAND, protocol.NORMAL_SLEEP)
            self._dongle.close()
            self._dongle = None

    @property
    def connected(self) -> bool:
        return self._dongle is not None

    def buzz(self) -> None:
        with contextlib.suppress(DeviceError):  # the next read finds out what is wrong
            if self._dongle:
                self._dongle.write(protocol.COMMAND, protocol.BUZZ)

    def read(self) -> Burst:
        """Returns the new samples. It never waits while `connected`, nor on finding the link lost."""
        try:
            if self._dongle:
                return self._read_packets(self._dongle, time.monotonic())
            if time.monotonic() >= self._retry_s:
                self._connect()
        except DeviceError as error:
            if self._dongle:
                self._dongle.port.close()
            self._dongle, self.rate_hz, self.problem = None, None, error
            self._retry_s = time.monotonic() + RECONNECT_S
        return _NOTHING

    def _connect(self) -> None:
        dongle = Dongle(self._port)
        try:
            dongle.connect(self.address)
            if not any(dongle.read(protocol.FIRMWARE)[:2]):
                raise DeviceError(
                    "wrong_device", f"bracelet {self.address} has firmware 0.x; update it to 1.0 or later"
                )
            self.battery_percent = next(iter(dongle.read(protocol.BATTERY)), None)
            dongle.write(protocol.COMMAND, protocol.NEVER_SLEEP)
            for handle in protocol.EMG:
                dongle.write(handle + 1, protocol.SUBSCRIBE)
            dongle.write(protocol.COMMAND, protocol.SIGNED_EMG)
        except BaseException:
            dongle.close()
            raise
        now_s = time.monotonic()
        if self._received_s is not None:  # nothing counted the packets of the gap
            self._next_packet += round(
                max(now_s - self._received_s, RECONNECT_S) * RATE_HZ / protocol.SAMPLES_PER_PACKET
            )
        self._dongle, self.problem, self._received_s = dongle, None, now_s
        self._last_index: Optional[int] = None
        self._latest, self._repeats = dict.fromkeys(_HANDLE_ORDER, b""), 0
        self._counted, self._counted_since_s, self._battery_due_s = 0, now_s, now_s + BATTERY_PERIOD_S

    def _read_packets(self, dongle: Dongle, now_s: float) -> Burst:
        after_connect, skipped = self._last_index is None, dongle.parser.skipped
        data, packets = b"", []
        for kind, payload in dongle.frames():
            if kind == protocol.DISCONNECTED:
                raise DeviceError("absent", "the bracelet dropped the link; bring it nearer, and charge it")
            if kind != protocol.VALUE:
                continue
            handle, value = payload[1] | payload[2] << 8, payload[5:]
            if handle in _HANDLE_ORDER and len(value) == protocol.EMG_BYTES:
                packets.append(self._sequence_number(_HANDLE_ORDER[handle]))
                data += value
                self._repeats = self._repeats + 1 if value == self._latest[handle] else 0
                self._latest[handle] = value
            elif handle == protocol.BATTERY and len(value) == 1:
                self.battery_percent = value[0]
            elif handle not in _EXPECTED_EVENTS:
                self.unknown_packets += 1
        self.unknown_packets += dongle.parser.skipped - skipped
        self._check_health(dongle, len(packets), now_s)
        return (
            Burst(np.frombuffer(data, np.int8).reshape(-1, CHANNELS), packets, after_connect)
            if packets
            else _NOTHING
        )

    def _sequence_number(self, index: int) -> int:
        """Numbers a packet. None carries a counter, but a handle that misses its turn shows a loss."""
        lost = 0 if self._last_index is None else (index - self._last_index - 1) % len(_HANDLE_ORDER)
        self._last_index = index
        self.lost_packets += lost
        self._next_packet += lost + 1
        return self._next_packet - 1

    def _check_health(self, dongle: Dongle, packets: int, now_s: float) -> None:
        """Raises if the signal is frozen or has stopped. Also keeps the rate and the battery up to date."""
        if self._repeats >= FROZEN_PACKETS:
            raise DeviceError("silent", "the bracelet's signal is frozen; plug it into USB to restart it")
        if packets or self._received_s is None:
            self._received_s = now_s
        elif now_s - self._received_s > LOST_S:
            raise DeviceError("silent", "the bracelet sends no signed EMG; bring it nearer, and charge it")
        self._counted += packets * protocol.SAMPLES_PER_PACKET
        if now_s - self._counted_since_s >= RATE_SPAN_S:
            self.rate_hz = self._counted / (now_s - self._counted_since_s)
            self._counted, self._counted_since_s = 0, now_s
        if now_s >= self._battery_due_s:
            self._battery_due_s = now_s + BATTERY_PERIOD_S
            dongle.start_reading(protocol.BATTERY)
