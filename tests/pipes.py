"""A real pipe in place of standard output or error."""

import os
import sys
from contextlib import ExitStack, suppress


class Pipe(ExitStack):
    def __init__(self, *names):
        super().__init__()
        reading, self._writing = os.pipe()
        self.callback(os.close, self._writing)
        self.reader = self.enter_context(os.fdopen(reading, "rb"))
        for name in names:
            self.callback(setattr, sys, name, getattr(sys, name))
            setattr(sys, name, self.enter_context(os.fdopen(os.dup(self._writing), "w")))

    def fill(self):
        """With blank lines, as if nobody had read it for a while."""
        writing = os.open(f"/proc/self/fd/{self._writing}", os.O_WRONLY | os.O_NONBLOCK)
        for size in (4096, 1):
            with suppress(BlockingIOError):
                while True:
                    os.write(writing, b"\n" * size)
        os.close(writing)
