"""Signal handling, and a parallel map over the cores."""

import os
import signal
import sys
import threading
from collections import deque
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from functools import partial
from typing import Any, Callable, Deque, Generator, Iterable, Iterator, TypeVar

_KILLS = (signal.SIGTERM, signal.SIGHUP)
_BY_SIGNAL = 128  # the shell's exit status for one is this plus its number


@contextmanager
def exit_on_signals() -> Iterator[None]:
    """Turns SIGTERM and SIGHUP into SystemExit, so that they unwind the stack as Ctrl-C does.

    By default a kill would skip every clean-up, such as giving a camera its exposure back.
    """
    with ExitStack() as stack:
        for number in _KILLS:
            if signal.getsignal(number) == signal.SIG_DFL:
                _handle(stack, number, lambda caught, _: sys.exit(_BY_SIGNAL + caught))
        stack.callback(setattr, sys, "unraisablehook", sys.unraisablehook)
        sys.unraisablehook = partial(_signal_again, sys.unraisablehook)
        yield


@contextmanager
def signals_ignored() -> Iterator[None]:
    """Ignores those signals during a short clean-up, which a second Ctrl-C must not cut off."""
    with ExitStack() as stack:
        for number in (signal.SIGINT, *_KILLS):
            _handle(stack, number, signal.SIG_IGN)
        yield


def _handle(stack: ExitStack, number: int, handler: Any) -> None:
    if threading.current_thread() is threading.main_thread():
        stack.callback(signal.signal, number, signal.signal(number, handler) or signal.SIG_DFL)


def _signal_again(otherwise: Callable[[Any], object], lost: Any) -> None:
    """Sends a signal again if its exception was swallowed.

    A signal's exception is lost if it is raised in a callback from C, as while Numba compiles.
    """
    if not isinstance(lost.exc_value, (KeyboardInterrupt, SystemExit)):
        otherwise(lost)
        return
    number = signal.SIGINT if isinstance(lost.exc_value, KeyboardInterrupt) else signal.SIGTERM
    timer = threading.Timer(0.05, os.kill, (os.getpid(), number))
    timer.daemon = True
    timer.start()


# Ctrl-Z is among them, as a frozen process could not brake.
_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP, signal.SIGQUIT, signal.SIGTSTP)


class StopRequest:
    """True once a signal has come. Not an Event, whose lock a signal handler could deadlock on."""

    def __init__(self) -> None:
        self._asked = False

    def ask(self, *_: Any) -> None:
        self._asked = True

    def __bool__(self) -> bool:
        return self._asked


@contextmanager
def stop_on_signals() -> Iterator[StopRequest]:
    """Turns signals into a `StopRequest` that a loop can poll.

    Nothing is raised, so a second Ctrl-C cannot cut short the braking or the saving.
    """
    request = StopRequest()
    ours = _SIGNALS if threading.current_thread() is threading.main_thread() else ()
    before = {number: signal.signal(number, request.ask) for number in ours}
    try:
        yield request
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)


Item = TypeVar("Item")
Result = TypeVar("Result")


def core_count() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def parallel_map(work: Callable[[Item], Result], items: Iterable[Item]) -> Generator[Result, None, None]:
    """Maps over a thread pool, in order, for work that releases the GIL, as kernels and codecs do.

    Unlike `Executor.map` it runs only one item for each core ahead, so memory does not grow with the items.
    """
    cores = core_count()
    coming: Deque[Future[Result]] = deque()
    with ThreadPoolExecutor(cores, "jink-work") as pool:
        for item in items:
            coming.append(pool.submit(work, item))
            if len(coming) > cores:
                yield coming.popleft().result()
        while coming:
            yield coming.popleft().result()
