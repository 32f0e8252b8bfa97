"""Bluetooth for the NXT: RFCOMM sockets, and the list of paired bricks.

The kernels of JetPack 4 and 5 have RFCOMM sockets, but cannot make a /dev/rfcomm terminal.
"""

import ctypes
import errno
import os
import re
import select
import socket
import struct
import subprocess
import time
from typing import List

from ..port import DeviceError, DevicePort

CONNECT_S = 10.0  # Linux pages an absent device for about 5 s
CLOSING_S = 2.0  # a channel that was just closed stays busy until the brick has acknowledged that
_AF_BLUETOOTH, _BTPROTO_RFCOMM = 31, 3  # Python has these names only if it was built with BlueZ's headers
_CHANNEL = 1
_BRICK_OBJECT = re.compile(r"/org/bluez/hci\d+/dev_(00_16_53(?:_[0-9A-F]{2}){3})$", re.MULTILINE)  # LEGO's
_BUS_S = 5.0
_IF_ABSENT = "switch the brick and its Bluetooth on, and bring it near"
_NO_ADAPTER = "absent", "no Bluetooth adapter is on; plug one in, and run `power on` in `bluetoothctl`"
_NO_RFCOMM = "absent", "this kernel has no Bluetooth RFCOMM; run `sudo modprobe rfcomm`"
_NOT_PAIRED = "denied", "the connection was refused; pair the brick with `bluetoothctl`, again if need be"
_EXPLANATIONS = {
    errno.EAFNOSUPPORT: _NO_RFCOMM,
    errno.EPROTONOSUPPORT: _NO_RFCOMM,
    errno.EHOSTUNREACH: _NO_ADAPTER,
    errno.ENODEV: _NO_ADAPTER,
    errno.EACCES: _NOT_PAIRED,
    errno.EBADE: _NOT_PAIRED,
    errno.ECONNREFUSED: _NOT_PAIRED,
    errno.EBUSY: ("busy", "in use by another program; stop it (jink-bridge.service, or another jink)"),
}


def connect(address: str) -> DevicePort:
    """Opens an RFCOMM connection to the brick with this address, written as 00:16:53:01:02:03."""
    name, deadline_s = f"brick {address}", time.monotonic() + CLOSING_S
    while True:
        try:
            channel = _connected_socket(_AF_BLUETOOTH, _BTPROTO_RFCOMM, _sockaddr_rc(address))
            return DevicePort(channel, name, _IF_ABSENT)
        except OSError as error:
            if error.errno != errno.EBUSY or time.monotonic() > deadline_s:
                unreachable = "absent", f"does not answer ({error.strerror}); {_IF_ABSENT}"
                kind, text = _EXPLANATIONS.get(error.errno or 0, unreachable)
                raise DeviceError(kind, f"{name}: {text}") from None
        time.sleep(0.05)


def _sockaddr_rc(address: str) -> bytes:
    """Linux's `struct sockaddr_rc`: the family, the address from its last byte, the channel and padding."""
    return struct.pack("=H6sBx", _AF_BLUETOOTH, bytes.fromhex(address.replace(":", ""))[::-1], _CHANNEL)


def _connected_socket(family: int, protocol: int, sockaddr: bytes) -> socket.socket:
    """Returns a non-blocking stream socket, or raises OSError within `CONNECT_S`."""
    channel = socket.socket(family, socket.SOCK_STREAM, protocol)
    try:
        channel.setblocking(False)
        # Through libc, as a Python that was built without BlueZ's headers cannot encode the address.
        failed = ctypes.CDLL(None, use_errno=True).connect(channel.fileno(), sockaddr, len(sockaddr))
        number = ctypes.get_errno() if failed else 0
        if number == errno.EINPROGRESS:
            poll = select.poll()
            poll.register(channel, select.POLLOUT)
            ended = poll.poll(1000 * CONNECT_S)
            number = channel.getsockopt(socket.SOL_SOCKET, socket.SO_ERROR) if ended else errno.ETIMEDOUT
        if number:
            raise OSError(number, os.strerror(number))
    except BaseException:
        channel.close()
        raise
    return channel


def paired_bricks() -> List[str]:
    """Asks BlueZ for the addresses of the paired bricks. No brick is contacted."""
    objects = _BRICK_OBJECT.finditer(_busctl("tree", "--list", "org.bluez"))
    paired = {
        found[1].replace("_", ":")
        for found in objects
        if _busctl("get-property", "org.bluez", found[0], "org.bluez.Device1", "Paired").strip() == "b true"
    }
    return sorted(paired)


def _busctl(*arguments: str) -> str:
    try:
        return subprocess.check_output(
            ["busctl", "--system", "--no-pager", *arguments],
            stdin=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            timeout=_BUS_S,
            encoding="utf-8",
        )
    except (OSError, subprocess.SubprocessError):
        raise DeviceError(
            "absent",
            "BlueZ does not list the paired bricks; run `sudo systemctl start bluetooth` and join the group "
            "bluetooth, or set bridge.nxt.address",
        ) from None
