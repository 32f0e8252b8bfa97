"""The dongle's BGAPI frames, and the bracelet's attributes and commands."""

import re
import struct
from typing import List, Tuple

from ..settings import normalise_address

USB_ID = (0x2458, 0x0001)

# A frame is a type, a length, a class, an id and the payload. Its kind here is all but the length.
END_PROCEDURE, DISCOVER, CONNECT = b"\x00\x06\x04", b"\x00\x06\x02", b"\x00\x06\x03"
DISCONNECT, READ, WRITE = b"\x00\x03\x00", b"\x00\x04\x04", b"\x00\x04\x05"
ADVERT, STATUS, DISCONNECTED = b"\x80\x06\x00", b"\x80\x03\x00", b"\x80\x03\x04"
COMPLETED, VALUE = b"\x80\x04\x01", b"\x80\x04\x05"
WRONG_STATE, NOT_CONNECTED, TIMED_OUT, ENDED_LOCALLY = 0x0181, 0x0186, 0x0208, 0x0216
CONNECTIONS = 3
CONNECTION_TIMING = struct.pack("<B4H", 0, 6, 6, 64, 0)  # a 7.5 ms interval, a 640 ms time-out

MYO_SERVICE = bytes.fromhex("42 48 12 4A 7F 2C 48 47 B9 DE 04 A9 01 00 06 D5")
NAME, BATTERY, FIRMWARE, COMMAND, IMU, CLASSIFIER, ENVELOPE = 0x03, 0x11, 0x17, 0x19, 0x1C, 0x23, 0x27
EMG = (0x2B, 0x2E, 0x31, 0x34)  # used in rotation
EMG_BYTES, SAMPLES_PER_PACKET = 16, 2
SUBSCRIBE = b"\x01\x00"  # to a handle + 1
SIGNED_EMG, NO_EMG = b"\x01\x03\x02\x00\x00", b"\x01\x03\x00\x00\x00"
NEVER_SLEEP, NORMAL_SLEEP, BUZZ = b"\x09\x01\x01", b"\x09\x01\x00", b"\x03\x01\x02"

BgapiFrame = Tuple[bytes, bytes]  # kind and payload

# There is no sync byte and no checksum, so a frame is known by a kind and a length that go together.
_HEAD = re.compile(
    rb"\x80[\x05-\x1b]\x04\x05|\x80[\x0b-\x2a]\x06\x00|\x80\x10\x03\x00|\x80\x03\x03\x04|\x80\x05\x04\x01"
    rb"|\x00\x02\x06[\x02\x04]|\x00\x03(?:\x06\x03|\x03\x00|\x04[\x04\x05])"
)
_DATA_LENGTH_AT = {VALUE: 4, ADVERT: 10}


def encode_frame(kind: bytes, payload: bytes = b"") -> bytes:
    return kind[:1] + bytes((len(payload),)) + kind[1:] + payload


def address_bytes(address: str) -> bytes:
    return bytes.fromhex(normalise_address(address).replace(":", ""))[::-1]


def address_text(raw: bytes) -> str:
    return normalise_address(raw[::-1].hex())


class BgapiParser:
    """Finds the frames that a dongle sends, however the bytes are cut up and whatever lies between."""

    def __init__(self) -> None:
        self.skipped = 0  # runs of bytes that were no known frame
        self._left = b""

    def feed(self, data: bytes) -> List[BgapiFrame]:
        frames: List[BgapiFrame] = []
        data, at = self._left + data, 0
        while True:
            head = _HEAD.search(data, at)
            start = head.start() if head else max(at, len(data) - 3)
            self.skipped += start > at
            end = start + 4 + data[start + 1] if head else None
            if end is None or end > len(data):
                self._left = data[start:]
                return frames
            kind, payload = data[start : start + 1] + data[start + 2 : start + 4], data[start + 4 : end]
            length_at = _DATA_LENGTH_AT.get(kind)
            if length_at and payload[length_at] != len(payload) - length_at - 1:
                self.skipped, at = self.skipped + 1, start + 1
            else:
                frames.append((kind, payload))
                at = end
