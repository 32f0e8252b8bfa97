"""A child process that does a recording's work, so that neither a disk nor the GIL can hold up its parent."""

import fcntl
import logging
import os
import pickle
import select
import signal
import struct
import subprocess
import sys
import threading
import time
from contextlib import closing, suppress
from functools import partial
from typing import IO, Any, Callable, Iterator, Optional, Protocol, Sequence

CATCHING_UP_S = 30.0
CLOSING_S = 20.0  # after which the child is left to finish alone
MAX_BACKLOG_BYTES = 16_000_000
RESTART_DELAYS_S = (1.0, 2.0, 4.0, 8.0, 16.0)  # after so many crashes in a row it stays dead
HEALTHY_S = 600.0  # a child that lives this long ends the row
_PIPE_BYTES, _F_SETPIPE_SZ = 1 << 20, 1031
_LENGTH = struct.Struct("<Q")
_CAUGHT_UP, _REQUESTING, _DROPPED, _ENDING = "caught up", "requesting", "dropped", "ending"

log = logging.getLogger(__name__)


class Worker(Protocol):
    """What the child runs."""

    def handle(self, item: Any) -> Optional[bool]:
        """Handles one item. Returning True sets the parent's `requested`."""

    def note_loss(self, cause: str) -> None:
        """Records that items never arrived."""

    def close(self) -> None: ...


class WorkerProcess:
    """Runs `make()` in a child, and hands that worker what is sent.

    Items travel pickled, down a pipe that only these two processes hold. However the parent ends, the pipe
    closes, and the child finishes its work. If the child dies in a live run, another thread starts a
    `successor`, which runs `make(restarts=N)`. The owner switches to that one with `switch_to_successor`.
    """

    def __init__(
        self,
        make: Callable[..., Worker],
        blocking: bool,
        shared_files: Sequence[int] = (),
        restarts: int = 0,
        crashes_in_a_row: int = 0,
    ) -> None:
        """A `blocking` one waits for the child rather than drop anything, and is for offline work."""
        self.alive, self.requested, self.failure, self._blocking = True, False, "", blocking
        self.successor: Optional[WorkerProcess] = None
        self._restart = partial(WorkerProcess, make, blocking, shared_files, restarts + 1)
        self._crashes, self._started_s = crashes_in_a_row, time.monotonic()
        self._closing, self._ended, self._dropped = threading.Event(), threading.Event(), False
        paths = os.pathsep.join(map(os.path.abspath, sys.path))
        self._child = subprocess.Popen(
            [sys.executable, "-c", f"from {__name__} import _child_main as main; main({blocking})"],
            bufsize=0,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            pass_fds=shared_files,
            cwd="/",  # or a user's file could stand in for a module
            env={**os.environ, "PYTHONPATH": paths, "OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"},
            start_new_session=True,  # out of reach of Ctrl-C
        )
        assert self._child.stdin and self._child.stdout
        self.pid, self._pipe = self._child.pid, self._child.stdin
        os.set_blocking(self._pipe.fileno(), False)
        with suppress(OSError):
            fcntl.fcntl(self._pipe, _F_SETPIPE_SZ, _PIPE_BYTES)
        self._backlog, self._lock, self._caught_up = bytearray(), threading.Lock(), threading.Event()
        self._monitor_thread = threading.Thread(
            target=self._monitor, args=(self._child.stdout,), name="recorder", daemon=True
        )
        self._monitor_thread.start()
        self.send(partial(make, restarts=restarts) if restarts else make)

    def catch_up(self) -> None:
        """Waits, though not for ever, until the child has started and taken all that was sent."""
        self._caught_up.clear()
        if self.send(_CAUGHT_UP, needed=True):
            self._drain(CATCHING_UP_S)
            self._caught_up.wait(0 if self._backlog else CATCHING_UP_S)

    def send(self, item: Any, needed: bool = False) -> bool:
        """Sends an item. Returns False if the child has died or, unless it is `needed`, is far behind."""
        if self._backlog:
            self._push()
        if not self.alive or (len(self._backlog) > MAX_BACKLOG_BYTES and not needed):
            self._dropped = True
            return False
        if self._dropped:
            self._dropped = False
            self._push(_framed(_DROPPED))
        self._push(_framed(item))
        if self._blocking:
            self._drain(None)
        return True

    def close(self) -> None:
        """Lets the child finish. Offline, where the recording is the point, its failure is an OSError."""
        timeout_s = None if self._blocking else CLOSING_S
        self._closing.set()
        try:
            self.send(_ENDING, needed=True)
            self._drain(timeout_s and timeout_s / 4)
        finally:
            self._pipe.close()
        self._monitor_thread.join(2.0)
        if self._monitor_thread.is_alive():
            log.info("finishing the recording")
        self._monitor_thread.join(timeout_s)
        if self._monitor_thread.is_alive():
            log.warning("the recording is still being written, and will be finished in the background")
        elif self._blocking and self.failure:
            raise OSError(self.failure)
        if self.successor:
            self.successor.close()

    def switch_to_successor(self) -> "WorkerProcess":
        """Lets go of the dead child, and returns the `successor`."""
        assert self.successor
        self._pipe.close()
        return self.successor

    def await_end(self) -> None:
        """Waits until the child has ended."""
        self._ended.wait()

    def _push(self, more: bytes = b"") -> None:
        with self._lock:
            backlog, self._backlog = self._backlog, bytearray()  # so that Ctrl-C cannot have it sent twice
            backlog += more
            try:
                del backlog[: self._pipe.write(backlog) or 0]
                self._backlog = backlog
            except BrokenPipeError:
                self.alive = False

    def _drain(self, timeout_s: Optional[float]) -> None:
        began_s = time.monotonic()
        while self._backlog and (timeout_s is None or time.monotonic() < began_s + timeout_s):
            select.select([], [self._pipe], [], 0.1)
            self._push()

    def _monitor(self, lines: IO[bytes]) -> None:
        """Relays the child's log and requests until it ends, and then restarts it with backoff if it died."""
        text = ""
        with lines:
            for line in lines:
                text = line.decode(errors="replace").strip()
                level, _, message = text.partition(" ")
                if text == _CAUGHT_UP:
                    self._caught_up.set()
                elif text == _REQUESTING:
                    self.requested = True
                elif level.isdecimal() and self._blocking and int(level) >= logging.ERROR:
                    self.failure = message
                elif level.isdecimal():
                    log.log(int(level), "%s", message)
        status, self.alive = self._child.wait(), False
        crashes = self._crashes if time.monotonic() < self._started_s + HEALTHY_S else 0
        delays_s = RESTART_DELAYS_S[crashes:] if status and not self._blocking else ()
        if status:
            self.failure = f"the recorder has stopped: {text if status > 0 else f'signal {-status}'}"
        if delays_s:
            log.error("%s; it is started again in %g s", self.failure, delays_s[0])
        self._caught_up.set()
        self._ended.set()
        for attempt, delay_s in enumerate(delays_s, crashes + 1):
            if self._closing.wait(delay_s):
                return
            with suppress(OSError):  # such as too little memory
                self.successor = self._restart(attempt)
                return
        if status and not self._blocking:
            log.error(
                "the recorder has stopped for good, after %d restarts; jink goes on without it",
                len(RESTART_DELAYS_S),
            )


def _framed(item: Any) -> bytes:
    data = pickle.dumps(item, pickle.HIGHEST_PROTOCOL)
    return _LENGTH.pack(len(data)) + data


def _items(pipe: IO[bytes]) -> Iterator[Any]:
    """Yields the items in a pipe until it closes, which may be in the middle of one."""
    while len(head := pipe.read(_LENGTH.size)) == _LENGTH.size:
        (size,) = _LENGTH.unpack(head)
        if len(data := pipe.read(size)) == size:
            yield pickle.loads(data)


def _notify_parent(word: str) -> None:
    with suppress(OSError):
        os.write(1, f"{word}\n".encode())


def _child_main(blocking: bool) -> None:
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):  # systemd signals a unit's every process
        signal.signal(number, signal.SIG_IGN)
    logging.basicConfig(stream=sys.stdout, level=logging.INFO, format="%(levelno)d %(message)s")
    logging.raiseExceptions = False  # the parent may be gone
    items = _items(sys.stdin.buffer)
    make, error_logged, item = next(items), False, None
    if not blocking:  # before the worker starts its threads, as each has a priority of its own
        os.nice(5)
        with suppress(AttributeError, OSError):  # such a thread never takes a core from the loop as it wakes
            os.sched_setscheduler(0, os.SCHED_BATCH, os.sched_param(0))
    with closing(make()) as worker:
        for item in items:
            try:
                if item == _CAUGHT_UP:
                    _notify_parent(_CAUGHT_UP)
                elif item == _DROPPED:
                    worker.note_loss("the recorder fell behind")
                elif item != _ENDING and worker.handle(item):
                    _notify_parent(_REQUESTING)
            except Exception as error:  # the rest of a flight is worth more than one frame
                if not error_logged:
                    log.error("something could not be recorded: %r", error)
                error_logged = True
                worker.note_loss("something could not be recorded")
        if item != _ENDING:
            worker.note_loss("jink was killed, or ended before the recorder had caught up")
