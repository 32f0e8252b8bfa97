"""Bytes to and from a serial port or a socket. Reading and writing never wait for a peer."""

import difflib
import errno
import glob
import os
import re
import select
import socket
from contextlib import suppress
from pathlib import Path
from typing import Any, Iterator, List, NamedTuple, Optional, Tuple

import serial

from ...errors import InputError

_FORMS = "udpin:HOST:PORT, udpout:HOST:PORT, tcp:HOST:PORT, tcpin:HOST:PORT or /dev/DEVICE[,BAUD]"
_CHUNK = 65536
_TAKEN = (errno.EADDRINUSE, errno.EACCES, errno.EWOULDBLOCK)  # the last is a serial port's lock
_SERIAL_NAMES = ("jink-*", "ttyACM*", "ttyUSB*", "ttyTHS*", "ttyAMA*")


class LinkAddress(NamedTuple):
    kind: str
    place: str  # a host or a device
    number: int  # its port or baud rate


def parse_address(url: str) -> LinkAddress:
    """Reads pymavlink's spelling, in which `udp:` and a bare HOST:PORT listen."""
    network = re.fullmatch(
        r"(?:(udpin|udpout|udp|tcpin|tcp):)?([A-Za-z0-9][\w.-]*):([0-9]{1,5})", url, re.ASCII
    )
    if network and 0 < int(network[3]) < 65536 and not network[2].startswith(("udp", "tcp")):
        labels = network[2].rstrip(".").split(".")
        if all(0 < len(label) < 64 for label in labels):
            return LinkAddress(
                {None: "udpin", "udp": "udpin"}.get(network[1], network[1]), network[2], int(network[3])
            )
    device = re.fullmatch(r"(\.{0,2}/[^,\0]+)(?:,([1-9][0-9]{2,7}))?", url)
    baud_after_colon = re.search(r":[0-9]{4,}$", url)
    if device and not (baud_after_colon or os.path.isfile(device[1]) or os.path.isdir(device[1])):
        return LinkAddress("serial", device[1], int(device[2] or 115200))
    raise InputError(f"--autopilot {url!r} is not an address; write {_FORMS}")


def require_device(url: Optional[str]) -> None:
    """For a person at a keyboard, to whom a missing port is a slip. The service waits for one instead."""
    address = None if url is None else parse_address(url)
    if address is None or address.kind != "serial" or os.path.exists(address.place):
        return
    folder = glob.escape(os.path.dirname(address.place))
    ports = [port for name in _SERIAL_NAMES for port in glob.glob(os.path.join(folder, name))]
    nearest = difflib.get_close_matches(address.place, ports, 1, 0)
    fix = f"plug it in, or did you mean {nearest[0]}?" if nearest else "plug it in, or correct the name"
    raise InputError(f"autopilot {address.place}: no such device; {fix}")


class Transport:
    """Any failure closes it and is kept in `problem`; the owner opens it again when it likes."""

    def __init__(self, address: LinkAddress) -> None:
        self.address = address
        self.problem: Optional[str] = None
        self.console: Optional[str] = None  # what shares a serial port, and the fix
        self.peer: Any = None  # where datagrams go
        self._channel: Any = None
        self._listener: Optional[socket.socket] = None

    @property
    def selectable(self) -> Any:
        """What to wait on for input, or None while closed."""
        return self._channel or self._listener

    def open(self, first_time: bool = False) -> None:
        self.close()
        if self.address.kind == "serial" and (first_time or self.console):
            self.console = console_on(self.address.place)
        try:
            self._open()
            self.problem = None
        except (OSError, ValueError) as error:
            self._fail(error)
            if first_time and getattr(error, "errno", None) in _TAKEN:
                _, place, number = self.address
                why = self.console or f"{self.problem}; close what is using it, or give this user access"
                raise InputError(f"--autopilot: cannot open {place} ({number}): {why}") from None

    def _open(self) -> None:
        kind, place, number = self.address
        if kind == "serial":
            self._channel = serial.Serial(place, number, timeout=0, write_timeout=0, exclusive=True)
            return
        where = (socket.gethostbyname(place), number)
        endpoint = socket.socket(type=socket.SOCK_DGRAM if kind.startswith("udp") else socket.SOCK_STREAM)
        endpoint.setblocking(False)
        if kind.startswith("tcp"):
            endpoint.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        if kind == "tcpin":
            self._listener = endpoint
            endpoint.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
            endpoint.bind(where)
            endpoint.listen(1)
            return
        self._channel = endpoint
        if kind == "udpin":
            endpoint.bind(where)
        elif kind == "udpout":
            self.peer = where
        else:
            endpoint.connect_ex(where)  # a refusal shows at the next read

    def wait(self, timeout_s: float) -> None:
        """Until there is something to read."""
        channel = self.selectable
        with suppress(OSError, ValueError):  # it has just been closed
            select.select([channel] if channel else [], [], [], timeout_s)

    def read(self) -> Tuple[bytes, Any]:
        """Some bytes and their sender; no bytes when nothing is waiting."""
        try:
            if self._listener and not self._channel:
                self._channel = self._listener.accept()[0]
                self._channel.setblocking(False)
            if not self._channel:
                return b"", None
            if self.address.kind == "serial":
                return self._channel.read(_CHUNK), None
            data, sender = self._channel.recvfrom(_CHUNK)
            if not data and self.address.kind.startswith("tcp"):
                raise ConnectionError("closed by the other end")
            return data, sender
        except BlockingIOError:
            pass
        except OSError as error:
            self._fail(error)
        return b"", None

    def write(self, data: bytes) -> None:
        """Drops what does not fit: a late command is worse than a lost one, which is sent again."""
        channel = self._channel
        try:
            if channel and self.address.kind == "serial":
                os.write(channel.fileno(), data)  # pyserial would spin on a full buffer
            elif channel and self.address.kind.startswith("tcp"):
                channel.send(data)
            elif channel and self.peer:
                channel.sendto(data, self.peer)
        except OSError:
            pass  # the reader, or the owner's watchdog, notices a dead channel

    def close(self) -> None:
        channel, listener = self._channel, self._listener
        self._channel = self._listener = None
        for endpoint in (channel, listener):
            if endpoint:
                endpoint.close()

    def _fail(self, error: Exception) -> None:
        number = getattr(error, "errno", None)
        self.problem = os.strerror(number) if number and number > 0 else str(error)
        if number == errno.EWOULDBLOCK and self.address.kind == "serial":
            self.problem = "another program has locked it"
        self.close()


def console_on(device: str, proc: Path = Path("/proc")) -> Optional[str]:
    """If a login prompt or the kernel's log is on this port: that, a semicolon and the fix."""
    name = os.path.basename(os.path.realpath(device))
    for _, words in _processes(proc):
        if "getty" in os.path.basename(words[0]) and name in map(os.path.basename, words[1:]):
            order = "disable --now nvgetty" if "ttyTHS" in name else f"mask --now serial-getty@{name}"
            return f"a login prompt (getty) is on {name}; run `sudo systemctl {order}`"
    with suppress(OSError):
        if name in (line.split()[0] for line in (proc / "consoles").read_text().splitlines()):
            return (
                f"the kernel's log is on {name}; use another port, or take console={name} "
                "out of /boot/extlinux/extlinux.conf"
            )
    return None


def holders_of(device: str, proc: Path = Path("/proc")) -> Iterator[Tuple[int, str]]:
    """The id and name of each other process that has it open. Only root sees those of other users."""
    real = os.path.realpath(device)
    for folder, words in _processes(proc):
        with suppress(OSError):
            if int(folder.name) != os.getpid() and real in map(os.readlink, (folder / "fd").iterdir()):
                yield int(folder.name), os.path.basename(words[0])


def _processes(proc: Path) -> Iterator[Tuple[Path, List[str]]]:
    for folder in proc.glob("[0-9]*"):
        with suppress(OSError):  # it has ended
            yield folder, os.fsdecode((folder / "cmdline").read_bytes()).split("\0")
