"""The Myo's BLED112 Bluetooth LE dongle: scanning, connecting, and GATT reads and writes."""

import contextlib
import struct
import time
from collections import deque
from typing import Deque, Dict, List, Optional

from serial.tools.list_ports import comports

from ..port import DeviceError, DevicePort, open_serial
from . import protocol
from .protocol import BgapiFrame

REPLY_S, CONNECT_S, SCAN_S = 1.0, 3.0, 2.0
_IF_ABSENT = "plug in the Myo's dongle, or name its port in bridge.myo.port"
_MAX_WAITING = 4096


class Dongle:
    """An open dongle. Opening it ends whatever an earlier program left running."""

    def __init__(self, path: Optional[str]) -> None:
        self.port = open_serial(path, _IF_ABSENT) if path else _first_free_port()
        self.parser = protocol.BgapiParser()
        self._connection = b""
        self._waiting: Deque[BgapiFrame] = deque(
            maxlen=_MAX_WAITING
        )  # events come between command and response
        try:
            self._command(protocol.END_PROCEDURE)
            for connection in range(protocol.CONNECTIONS):
                number = bytes((connection,))
                if self._command(protocol.DISCONNECT, number) == number + b"\0\0":
                    self._await(protocol.DISCONNECTED, number, REPLY_S)
        except BaseException:
            self.port.close()
            raise

    def scan(self, span_s: Optional[float] = None) -> Dict[str, int]:
        """Returns the signal strength in dBm of each bracelet in range, by address, the strongest first."""
        self._command(protocol.DISCOVER, b"\x01")
        found, deadline_s = {}, time.monotonic() + (span_s or SCAN_S)
        while (advert := self._await(protocol.ADVERT, b"", deadline_s - time.monotonic())) is not None:
            if protocol.MYO_SERVICE in advert:
                found[protocol.address_text(advert[2:8])] = struct.unpack_from("b", advert)[0]
        self._command(protocol.END_PROCEDURE)
        return dict(sorted(found.items(), key=lambda item: -item[1]))

    def connect(self, address: str) -> None:
        raw = protocol.address_bytes(address)
        self._waiting.clear()
        connection = self._command(protocol.CONNECT, raw + protocol.CONNECTION_TIMING)[2:]
        status = self._await(protocol.STATUS, connection, CONNECT_S)
        if status is None or not status[1] & 1 or status[2:8] != raw:
            self._command(protocol.END_PROCEDURE)
            raise DeviceError(
                "absent",
                f"bracelet {address} does not answer; move it to wake it, charge it, "
                "and close any other program or phone that uses it",
            )
        self._connection = connection

    def read(self, handle: int) -> bytes:
        attribute = self._connection + struct.pack("<H", handle)
        self._command(protocol.READ, attribute)
        return self._require_reply(self._await(protocol.VALUE, attribute, REPLY_S))[5:]

    def start_reading(self, handle: int) -> None:
        """Asks for an attribute without waiting. Its value comes among the `frames`."""
        self.port.write(protocol.encode_frame(protocol.READ, self._connection + struct.pack("<H", handle)))

    def write(self, handle: int, data: bytes) -> None:
        number = struct.pack("<H", handle)
        self._command(protocol.WRITE, self._connection + number + bytes((len(data),)) + data)
        self._require_reply(self._await(protocol.COMPLETED, self._connection + b"\0\0" + number, REPLY_S))

    def frames(self) -> List[BgapiFrame]:
        """Returns every frame that has come, without waiting."""
        frames = [*self._waiting, *self.parser.feed(self.port.read())]
        self._waiting.clear()
        return frames

    def close(self) -> None:
        with contextlib.suppress(DeviceError):
            if self._connection:
                self._command(protocol.DISCONNECT, self._connection)
        self.port.close()

    def _command(self, kind: bytes, payload: bytes = b"") -> bytes:
        self.port.write(protocol.encode_frame(kind, payload))
        response = self._await(kind, b"", REPLY_S)
        if response is None:
            self._connection = b""
            raise DeviceError(
                "silent",
                f"{self.port.name}: not answering as a Myo dongle; plug it in again, or correct the port",
            )
        return response

    def _await(self, kind: bytes, start: bytes, timeout_s: float) -> Optional[bytes]:
        """Removes and returns the first payload of this kind that begins with `start`, if one comes."""
        deadline_s, expired = time.monotonic() + timeout_s, False
        while True:
            for frame in self._waiting:
                if frame[0] == kind and frame[1].startswith(start):
                    self._waiting.remove(frame)
                    return frame[1]
            if expired or timeout_s <= 0:
                return None
            left_s = deadline_s - time.monotonic()
            self._waiting.extend(self.parser.feed(self.port.read(left_s)))
            expired = left_s <= 0

    def _require_reply(self, payload: Optional[bytes]) -> bytes:
        if payload is None:
            raise DeviceError("silent", "the bracelet stopped answering; bring it nearer, and charge it")
        return payload


def _first_free_port() -> DevicePort:
    failure = DeviceError("absent", f"no Myo dongle is on USB; {_IF_ABSENT}")
    for found in sorted(comports()):
        if (found.vid, found.pid) == protocol.USB_ID:
            try:
                return open_serial(found.device, _IF_ABSENT)
            except DeviceError as error:
                failure = error
    raise failure
