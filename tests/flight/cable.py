import os
import tty
from contextlib import suppress

from jink.runtime.flight.mavlink.transport import LinkAddress


class Cable:
    """The far end of a serial port, which appears and vanishes as an adapter's device does."""

    selectable = True

    def __init__(self, path):
        self._path, self.address = path, LinkAddress("serial", str(path), 0)
        self._far, self._near = os.openpty()
        tty.setraw(self._near)
        os.set_blocking(self._far, False)
        path.symlink_to(os.ttyname(self._near))

    def read(self):
        try:
            return os.read(self._far, 4096), None
        except BlockingIOError:
            return b"", None

    def write(self, data):
        with suppress(BlockingIOError):
            os.write(self._far, data)

    def close(self):
        self._path.unlink()
        os.close(self._far)
        os.close(self._near)
