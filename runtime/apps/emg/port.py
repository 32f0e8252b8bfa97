"""A serial port or socket on which every wait ends, and whose failures name their cause."""

import errno
import os
import select
import termios
from typing import Any

import serial

from ...errors import InputError

_BAUD = 115200  # both devices ignore it
_CHUNK = 65536


class DeviceError(InputError):
    """A device cannot be used. `kind` is absent, busy, denied, silent, wrong_device or unbound."""

    def __init__(self, kind: str, message: str) -> None:
        super().__init__(message)
        self.kind = kind


class DevicePort:
    """Reads and writes an open, non-blocking `channel`. `if_absent` says what to do if it is lost."""

    def __init__(self, channel: Any, name: str, if_absent: str) -> None:
        self.name, self._channel, self._if_absent = name, channel, if_absent
        # pyserial's own read and write cost ten times as much, and its write spins on a full buffer.
        self._descriptor = channel.fileno()
        self._poll = select.poll()
        self._poll.register(self._descriptor, select.POLLIN)

    def read(self, timeout_s: float = 0.0) -> bytes:
        """Returns what has arrived, waiting at most `timeout_s` for the first byte."""
        try:
            if not self._poll.poll(max(timeout_s, 0.0) * 1000):
                return b""
            data = os.read(self._descriptor, _CHUNK)
        except BlockingIOError:
            return b""
        except OSError:
            data = b""
        if not data:  # readable yet empty is how either kind says that it has gone
            raise self._lost()
        return data

    def write(self, data: bytes) -> None:
        """Writes without waiting. A device that has let the buffer fill counts as lost."""
        try:
            whole = os.write(self._descriptor, data) == len(data)
        except OSError:
            whole = False
        if not whole:
            raise self._lost()

    def close(self) -> None:
        self._descriptor = -1
        self._channel.close()

    def _lost(self) -> DeviceError:
        return DeviceError("absent", f"{self.name}: the connection was lost; {self._if_absent}")


def open_serial(path: str, if_absent: str) -> DevicePort:
    """Opens a serial port for this process alone."""
    try:
        return DevicePort(serial.Serial(path, _BAUD, timeout=0, exclusive=True), path, if_absent)
    except (OSError, ValueError, termios.error) as error:
        number = getattr(error, "errno", None)
    if number in (errno.EACCES, errno.EPERM):
        fix = "run `sudo usermod -aG dialout $USER` and log in again"
        raise DeviceError("denied", f"{path}: no permission; {fix}")
    if number in (errno.EBUSY, errno.EAGAIN):
        fix = "stop what holds it (jink-bridge.service, Myo Connect, ModemManager)"
        raise DeviceError("busy", f"{path}: in use by another program; {fix}")
    cause = "not a serial port" if number in (None, errno.EISDIR) else "not there"
    raise DeviceError("absent", f"{path}: {cause}; {if_absent}")
