"""MAVLink messages on a transport, framed and signed by pymavlink."""

import hashlib
import io
import os
import re
import unicodedata
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Collection, Iterator, Optional, Tuple

from pymavlink.dialects.v20 import all as mav

from ...common.files import read_text
from ...errors import InputError
from .diagnosis import ReceiveStats
from .transport import Transport

Message = Any  # one of pymavlink's generated classes

_MARKERS = (mav.PROTOCOL_MARKER_V1, mav.PROTOCOL_MARKER_V2)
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


class Protocol:
    """Send through `codec`, and `receive` the messages whose ids are `wanted`."""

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
        self.codec.robust_parsing = True
        self.heard = ReceiveStats()
        self._wanted = frozenset(wanted)
        self._sender: Any = None
        if key:
            # The timestamp starts at zero, and pymavlink raises it to the autopilot's. A board's date may
            # be anything, and the autopilot would keep a future one, which shuts out its ground station.
            self.codec.signing.secret_key, self.codec.signing.sign_outgoing = key, True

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
                self.codec.buf, self.codec.buf_index, self._sender = bytearray(), 0, sender
            for message in self.parse(data):
                yield message, sender

    def parse(self, data: bytes) -> Iterator[Message]:
        """The wanted messages that these bytes complete."""
        codec, heard = self.codec, self.heard
        heard.bytes += len(data)
        heard.zeros += data.count(0)
        while True:
            stamps = codec.signing.stream_timestamps.copy()
            message, data = codec.parse_char(data), b""
            if message is None:
                del codec.buf[: codec.buf_index]
                codec.buf_index = 0
                return
            if not isinstance(message, (mav.MAVLink_bad_data, mav.MAVLink_unknown)):
                heard.sound_bytes += len(message.get_msgbuf())
                if message.get_msgId() in self._wanted:
                    yield message
            elif message.data[0] in _MARKERS:
                if getattr(message, "reason", "") == "Invalid signature":
                    heard.sound_bytes += len(message.data)
                    heard.refused += 1
                # pymavlink keeps a signature's time before checking it, so noise could shut out the sender.
                codec.signing.stream_timestamps = stamps
                # It also skips all that a damaged header claims, in which a mode change may lie.
                codec.buf[: codec.buf_index], codec.buf_index = message.data[1:], 0
