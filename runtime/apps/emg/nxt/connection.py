"""A connection to one brick: opens it, checks the brick's address, and makes one request at a time."""

import time
from typing import Any, Callable, Optional, Tuple

from ..port import DeviceError, DevicePort, open_serial
from ..settings import normalise_address
from . import bluetooth, telegrams

REPLY_S = 0.5  # a reply takes about 60 ms
HANDSHAKE_S = 3.0  # on a serial port, the first one also waits for the radio to connect
TRIES = 2
_POLL_S = 0.08  # between calls of `while_waiting`
_IF_ABSENT = "switch the brick on, or set bridge.nxt.address and no port, to connect by Bluetooth directly"


class NxtConnection:
    """An open connection to the NXT with this `address`, or to any NXT if that is None."""

    def __init__(self, path: Optional[str], address: Optional[str]) -> None:
        address = address and normalise_address(address)
        self.port = _open(path, address)
        self.while_waiting: Callable[[], None] = lambda: None
        try:
            _, (name, found, _, _) = self.request(telegrams.DEVICE_INFO, timeout_s=HANDSHAKE_S)
            text = name.partition(b"\0")[0].decode("ascii", "replace")
            self.name = "".join(letter for letter in text if letter.isprintable())
            self.address = normalise_address(found.hex())
            if address not in (None, self.address):
                raise DeviceError(
                    "wrong_device",
                    f"{self.port.name}: this is brick {self.address}, not your {address}; "
                    "correct bridge.nxt.port, or run `jink emg bind`",
                )
        except BaseException:
            self.port.close()
            raise

    def request(
        self, opcode: int, arguments: bytes = b"", timeout_s: Optional[float] = None
    ) -> Tuple[int, Tuple[Any, ...]]:
        """Sends a telegram, and returns the reply's status and fields. Tries `TRIES` times."""
        for _ in range(TRIES):
            self.port.read()  # replies carry no id, so a late one must not be taken for this one
            self.port.write(telegrams.request(opcode, arguments))
            reply = self._await(opcode, time.monotonic() + (timeout_s or REPLY_S))
            if reply:
                return reply
        raise DeviceError(
            "silent",
            f"{self.port.name}: not answering as an NXT; check that the brick is on, near, and not an EV3",
        )

    def _await(self, opcode: int, deadline_s: float) -> Optional[Tuple[int, Tuple[Any, ...]]]:
        layout = telegrams.REPLIES.get(opcode, telegrams.NOTHING)
        # There is no sync byte, but the first four bytes of the reply are known beforehand.
        head = bytes((3 + layout.size, 0, telegrams.REPLY, opcode))
        received = b""
        while True:
            left_s = deadline_s - time.monotonic()
            received += self.port.read(min(left_s, _POLL_S))
            start = received.find(head)
            if start >= 0 and len(received) >= start + 5 + layout.size:
                return received[start + 4], layout.unpack_from(received, start + 5)
            if left_s <= 0:
                return None
            received = received[-telegrams.MAX_LENGTH :]
            self.while_waiting()


def _open(path: Optional[str], address: Optional[str]) -> DevicePort:
    if path:
        return open_serial(path, _IF_ABSENT)
    if address:
        return bluetooth.connect(address)
    raise DeviceError("unbound", "no brick is bound; run `jink emg bind`, or set bridge.nxt.address")
