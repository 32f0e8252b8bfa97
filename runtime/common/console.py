"""Non-blocking standard output and error for live loops, and temporary log handlers."""

import io
import logging
import os
import select
import sys
import threading
from collections import deque
from contextlib import ExitStack, contextmanager
from typing import Deque, Dict, Iterator, Optional, TextIO, Tuple

MAX_WAITING_BYTES = 1 << 20  # about a minute of `jink run --json`
STALL_TIMEOUT_S = 3.0  # at the end, how long a reader may take nothing

log = logging.getLogger(__name__)


@contextmanager
def nonblocking_output(outlive_reader: bool = False) -> Iterator[None]:
    """Replaces `sys.stdout` and `sys.stderr` with streams that a thread empties.

    When too much waits, the oldest lines are dropped and counted. An error on standard output, such as a
    closed pipe, is raised by a later write as usual, unless the program is to `outlive_reader`. A file that
    is still stalled at the end is replaced by /dev/null, so that nothing can hold up the exit.
    """
    writers: Dict[Tuple[int, int], _Writer] = {}  # one for each file, which keeps a terminal's lines in order
    with ExitStack() as stack:
        for name, title in (("stderr", "standard error"), ("stdout", "standard output")):
            stream = getattr(sys, name)
            try:
                found = os.fstat(stream.fileno())
            except (AttributeError, OSError, ValueError):  # absent, or in memory
                continue
            stream.flush()
            stack.callback(setattr, sys, name, stream)
            file = found.st_dev, found.st_ino
            if file not in writers:
                writers[file] = _Writer(stream.fileno(), title)
            queued = _QueuedStream(stream, writers[file], raises=name == "stdout" and not outlive_reader)
            stack.callback(queued.finish)
            setattr(sys, name, queued)
        yield


class _Writer:
    """Writes to one file from a thread of its own, through a queue that drops its oldest lines.

    `logging`'s QueueHandler and QueueListener would not do. They carry only log records, and not `--json`
    lines. Their queue either grows without bound or refuses the newest line. And `stop()` waits for ever on a
    pipe that nobody reads.
    """

    def __init__(self, descriptor: int, title: str) -> None:
        self.error: Optional[OSError] = None  # the last
        self.stalled = False  # at the end
        self._descriptor, self._title = os.dup(descriptor), title
        self._waiting: Deque[bytes] = deque()
        self._waiting_bytes = self._dropped_lines = 0
        self._writing, self._ending = b"", False
        self._changed = threading.Condition()
        threading.Thread(target=self._write_on, name="output", daemon=True).start()

    def put(self, data: bytes) -> None:
        with self._changed:
            self._waiting.append(data)
            self._waiting_bytes += len(data)
            was_whole = not self._dropped_lines
            while self._waiting_bytes > MAX_WAITING_BYTES:
                self._dropped_lines += self._take().count(b"\n")
            began = was_whole and self._dropped_lines
            self._changed.notify_all()
        if began:
            log.warning("%s is not being read; jink goes on, and drops its oldest lines", self._title)

    def finish(self) -> None:
        """Waits for as long as the reader goes on taking lines, and ends the thread."""
        with self._changed:
            if self._ending:
                return
            while (self._waiting or self._writing) and not self.stalled:
                self.stalled = not self._changed.wait(STALL_TIMEOUT_S)
            # The program's last words are yet to come.
            self.stalled = self.stalled or not _has_room(self._descriptor, STALL_TIMEOUT_S)
            self._dropped_lines += sum(data.count(b"\n") for data in (self._writing, *self._waiting))
            self._waiting.clear()
            self._ending = True
            self._changed.notify_all()
        if not isinstance(self.error, BrokenPipeError):
            self._tell_dropped()

    def _take(self) -> bytes:
        data = self._waiting.popleft()
        self._waiting_bytes -= len(data)
        return data

    def _tell_dropped(self) -> None:
        with self._changed:
            count, self._dropped_lines = self._dropped_lines, 0
        if count:
            log.warning("%d lines of %s were dropped", count, self._title)

    def _write_on(self) -> None:
        while True:
            with self._changed:
                self._changed.wait_for(lambda: self._waiting or self._ending)
                if self._ending:
                    break
                self._writing = self._take()
            written = self._write(self._writing)
            if written and not self._waiting:
                self._tell_dropped()
            with self._changed:
                self._dropped_lines += 0 if written else self._writing.count(b"\n")
                self._writing = b""
                self._changed.notify_all()
        os.close(self._descriptor)

    def _write(self, data: bytes) -> bool:
        """Writes a line by itself, which a pipe takes whole or not at all. Returns False if that fails."""
        while data:
            try:
                data = data[os.write(self._descriptor, data) :]
            except BlockingIOError:  # whoever started us has made it non-blocking
                _has_room(self._descriptor, STALL_TIMEOUT_S)
            except OSError as error:
                self.error = error
                return False
        return True


class _QueuedStream(io.TextIOBase):
    """A text stream that hands a `_Writer` whole lines, or what has been flushed."""

    def __init__(self, original: TextIO, writer: _Writer, raises: bool) -> None:
        self._original, self._writer, self._raises = original, writer, raises
        self._partial, self._lock = "", threading.RLock()
        self._finished = self._told = False
        self._is_terminal = original.isatty()

    @property
    def encoding(self) -> str:  # type: ignore[override]
        return self._original.encoding

    @property
    def errors(self) -> Optional[str]:  # type: ignore[override]
        return self._original.errors

    def fileno(self) -> int:
        return self._original.fileno()

    def isatty(self) -> bool:
        return self._is_terminal

    def write(self, text: str) -> int:
        if self._finished:  # a log's handler may still hold it
            return self._original.write(text)
        with self._lock:
            lines, end, self._partial = (self._partial + text).rpartition("\n")
        self._hand_over(lines + end)
        return len(text)

    def flush(self) -> None:
        with self._lock:
            text, self._partial = self._partial, ""
        self._hand_over(text)

    def finish(self) -> None:
        raises, self._raises, self._told = self._raises, False, self._told or self._raises
        self.flush()
        self._writer.finish()
        if self._writer.stalled or self._writer.error:
            with open(os.devnull, "wb") as nowhere:
                os.dup2(nowhere.fileno(), self.fileno())
        self._finished = True
        if raises:
            self._raise_any_error()

    def _raise_any_error(self) -> None:
        # A new one each time: Python 3.8 hangs on an exception that has become its own context.
        if error := self._writer.error:
            raise OSError(error.errno, error.strerror)

    def _hand_over(self, text: str) -> None:
        if not text:
            return
        if self._raises:
            self._raise_any_error()
        elif (error := self._writer.error) and not self._told:
            self._told = True
            log.warning("output cannot be written: %s; jink goes on", (error.strerror or "").lower())
        self._writer.put(text.encode(self.encoding, "backslashreplace"))


def _has_room(descriptor: int, timeout_s: float) -> bool:
    poll = select.poll()
    poll.register(descriptor, select.POLLOUT)
    return bool(poll.poll(1000 * timeout_s))


@contextmanager
def log_handler_attached(handler: logging.Handler) -> Iterator[None]:
    """Adds a handler to jink's logger for the length of the block."""
    logger = logging.getLogger(__name__.partition(".")[0])
    # Python prints warnings by itself only while there is no handler at all.
    printer = None if logger.hasHandlers() else logging.lastResort
    with ExitStack() as stack:
        for each in filter(None, (handler, printer)):
            logger.addHandler(each)
            stack.callback(logger.removeHandler, each)
        yield
