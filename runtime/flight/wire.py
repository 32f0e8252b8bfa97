"""MAVLink frames on a transport: finding them in a stream, signing them, and sending them."""

import hashlib
import io
import os
import re
import struct
import unicodedata
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Collection, Iterator, Optional, Tuple

from pymavlink.dialects.v20 import all as mav

from ..common.files import read_text
from ..errors import InputError
from .transport import Transport
from .trouble import Heard

Message = Any  # one of pymavlink's generated classes

_MARKER = re.compile(b"[\xfd\xfe]")
_HEADER = struct.Struct("<BxxBBBHx")  # after the marker: no flags, and a message id under 65,536
_CRC = struct.Struct("<H")
_SIGNATURE_BYTES = 13
_MAX_READS = 2000  # at one time, so that a flood cannot starve the supervisor


def read_key(path: str) -> bytes:
    """The key is 64 hexadecimal digits or, as in ground stations, the SHA-256 of a passphrase."""
    if not os.path.lexists(os.path.expanduser(path)):  # the name is not repeated, as it may be the key itself
        raise InputError(
            "flight.signing_key_file: no such file, or its folder is closed; give the name of the key's file"
        )
    try:
        text = read_text(Path(path).expanduser()).strip()
    except InputError as error:
        raise InputError(f"flight.signing_key_file {error}") from None
    # A passphrase that only looks like the ground station's would give another key.
    if not (text.isprintable() and unicodedata.is_normalized("NFC", text)):
        raise InputError(
            f"flight.signing_key_file {path} has several lines, or unseen or combining characters; "
            "retype the passphrase, or give the key in hexadecimal"
        )
    if not text:
        raise InputError(f"flight.signing_key_file {path} is empty; put the passphrase in it")
    return (
        bytes.fromhex(text)
        if re.fullmatch("[0-9a-fA-F]{64}", text)
        else hashlib.sha256(text.encode()).digest()
    )


class _Bare:
    """A message that is packed as pymavlink would, without the objects that take most of its time."""

    __slots__ = ("_kind", "_payload")

    def __init__(self, kind: Any, payload: bytes) -> None:
        self._kind, self._payload = kind, payload

    def get_type(self) -> str:
        return self._kind.msgname  # type: ignore[no-any-return]

    def pack(self, codec: Any, force_mavlink1: bool) -> bytes:
        kind, payload = self._kind, self._payload.rstrip(b"\0") or b"\0"
        body = _HEADER.pack(len(payload), codec.seq, codec.srcSystem, codec.srcComponent, kind.id) + payload
        return b"\xfd%b%b" % (body, _CRC.pack(mav.x25crc(b"%b%c" % (body, kind.crc_extra)).crc))


class Wire:
    def __init__(
        self,
        transport: Transport,
        system: int,
        component: int,
        wanted: Collection[int],
        key: Optional[bytes] = None,
    ) -> None:
        self.transport = transport
        self.codec = mav.MAVLink(transport, system, component)
        self.heard = Heard()
        self._wanted = frozenset(wanted)
        self._rest = b""
        self._sender: Any = None
        if key:
            # The timestamp starts at zero, and pymavlink raises it to the autopilot's. A board's date may
            # be anything, and the autopilot would keep a future one, which shuts out its ground station.
            self.codec.signing.secret_key, self.codec.signing.sign_outgoing = key, True

    def send(self, kind: Any, *fields: float) -> None:
        """The quick way, for what a dodge waits on. `fields` are as in `kind.ordered_fieldnames`."""
        if self.codec.signing.sign_outgoing:
            self.codec.send(kind(**dict(zip(kind.ordered_fieldnames, fields))))
        else:
            self.codec.send(_Bare(kind, kind.unpacker.pack(*fields)))

    @contextmanager
    def one_write(self) -> Iterator[None]:
        """What is sent in this block leaves together."""
        self.codec.file = gathered = io.BytesIO()
        try:
            yield
        finally:
            self.codec.file = self.transport
        self.transport.write(gathered.getvalue())

    def receive(self) -> Iterator[Tuple[Message, Any]]:
        """Every wanted message that is waiting, with its sender."""
        for _ in range(_MAX_READS):
            data, sender = self.transport.read()
            if not data:
                return
            if sender != self._sender:
                self._rest, self._sender = b"", sender
            for message in self.parse(data):
                yield message, sender

    def parse(self, data: bytes) -> Iterator[Message]:
        """Unlike pymavlink's parser, this decodes only what is wanted, and loses no frame to garbage."""
        self.heard.bytes += len(data)
        self.heard.zeros += data.count(0)
        data, self._rest = self._rest + data, b""
        at = 0
        while marker := _MARKER.search(data, at):
            start = marker.start()
            version2 = data[start] == mav.PROTOCOL_MARKER_V2
            header = data[start : start + (10 if version2 else 6)]
            if len(header) < (10 if version2 else 6):
                self._rest = data[start:]
                return
            kind = int.from_bytes(header[7:] if version2 else header[5:], "little")
            checked_end = start + len(header) + header[1] + _CRC.size
            end = checked_end + (_SIGNATURE_BYTES if version2 and header[2] else 0)
            at, known, wanted = start + 1, mav.mavlink_map.get(kind), kind in self._wanted
            if known is None or (version2 and header[2] > 1):
                continue
            if wanted and header[1] > known.unpacker.size + 32:  # room for newer fields
                continue
            if end > len(data):
                self._rest = data[start:]
                return
            if wanted and (message := self._decoded(data[start:end])):
                at, self.heard.sound_bytes = end, self.heard.sound_bytes + end - start
                yield message
            elif _checks_out(data[start:checked_end], known.crc_extra):
                at = checked_end  # the checksum does not cover a signature, which may be a torn one
                self.heard.sound_bytes += end - start
                self.heard.refused += wanted

    def _decoded(self, frame: bytes) -> Optional[Message]:
        # pymavlink keeps a signature's time before it checks it, so one bit of noise would shut out the rest.
        signing = self.codec.signing
        times = signing.stream_timestamps.copy()
        try:
            return self.codec.decode(bytearray(frame))
        except mav.MAVError:
            signing.stream_timestamps = times
            return None


def _checks_out(frame: bytes, crc_extra: int) -> bool:
    return bool(mav.x25crc(frame[1:-2] + bytes((crc_extra,))).crc == int.from_bytes(frame[-2:], "little"))
