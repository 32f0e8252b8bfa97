"""Chooses where kernels run, and tries native libraries in a child process before this one relies on them."""

import os
import pickle
import select
import signal
import subprocess
import sys
from contextlib import suppress
from typing import IO, Any, Callable, Set, Tuple

from numba import config
from numba.core import event

from ...kernels.compiler.cache import announce_compiling
from ...kernels.program import Backend, CpuRunner
from ..errors import InputError

PROBE_TIMEOUT_S = 540.0  # without a sign of progress; a Nano takes minutes to build a TensorRT engine
_COMPILING = b"\0"  # the child's sign of progress
_BAD_INPUT, _RAISED = 2, 3  # its exit statuses
_passed: Set[Tuple[str, Callable[..., Any]]] = set()


class StartError(OSError):
    """A GPU or a library does not start. Like a full disk, it is no fault of the program."""


def choose_backend(name: str) -> Tuple[Backend, str]:
    """Returns the backend for a setting of auto, cpu or cuda, and its description."""
    if name == "cpu":
        return CpuRunner, "cpu"
    from ...kernels.cuda.gpu import find_gpu

    gpu, problem = find_gpu()
    if gpu:
        from ...kernels.cuda.runner import CudaRunner

        return CudaRunner, f"cuda ({gpu})"
    if name == "cuda":
        raise InputError(f"backend cuda: {problem}; use --backend cpu")
    return CpuRunner, f"cpu ({problem})"


def describe(error: BaseException) -> str:
    """Gives an error as one short line, with its type unless the message is jink's own."""
    text = str(error) if isinstance(error, (InputError, OSError)) else f"{type(error).__name__}: {error}"
    return " ".join(text.split())[:400]


def probe(name: str, function: Callable[..., Any], *arguments: Any) -> None:
    """Calls a function in a new interpreter, since an abort or a hang in native code cannot be caught here.

    Raises InputError if the function did, and StartError on any other failure. `name` says what is tried.
    What has passed once in this process is not tried again. Kernels that the child compiles are cached.
    """
    if (name, function) in _passed:
        return
    call = pickle.dumps((function, arguments))
    script = f"import sys; sys.path[:] = {[*map(str, sys.path)]!r}; from {__name__} import _serve; _serve()"
    try:
        child = subprocess.Popen(
            [sys.executable, "-c", script],
            env={**os.environ, "NUMBA_CACHE_DIR": config.CACHE_DIR},
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
        )
    except OSError:  # such as too little memory to fork, which says nothing against the function
        return
    assert child.stdin and child.stdout
    with child:
        try:
            with suppress(BrokenPipeError), child.stdin:
                child.stdin.write(call)
            said = _last_line(name, child.stdout)
            status = child.wait()
        finally:
            child.kill()
    if status == _BAD_INPUT:
        raise InputError(said)
    if status == _RAISED:
        raise StartError(said)
    if status:
        how = signal.strsignal(-status) if status < 0 else f"status {status}"
        raise StartError(f"{name} crashed ({how})" + f": {said}" * bool(said))
    _passed.add((name, function))


def _last_line(name: str, output: IO[bytes]) -> str:
    """Reads a child's output to its end, and passes its progress on to whoever watches Numba here."""
    text, poll = b"", select.poll()
    poll.register(output, select.POLLIN)
    while poll.poll(1000 * PROBE_TIMEOUT_S):
        chunk = os.read(output.fileno(), 4096)
        if not chunk:
            return text.decode(errors="replace").strip().rpartition("\n")[2]
        text = (text + chunk.replace(_COMPILING, b""))[-4096:]
        if _COMPILING in chunk:
            with event.trigger_event("numba:run_pass"):
                announce_compiling()
    raise StartError(f"{name} hung for {PROBE_TIMEOUT_S:.0f} s")


class _Progress(event.Listener):
    def on_start(self, _: Any) -> None:
        os.write(1, _COMPILING)

    def on_end(self, _: Any) -> None:
        """Does nothing: the next start shows progress as well."""


def _serve() -> None:
    """Runs the child's side of `probe`."""
    event.register("numba:run_pass", _Progress())
    status = 0
    try:
        function, arguments = pickle.load(sys.stdin.buffer)
        function(*arguments)
    except Exception as error:
        os.write(1, f"\n{describe(error)}".encode(errors="replace"))
        status = _BAD_INPUT if isinstance(error, InputError) else _RAISED
    os._exit(status)  # how a library behaves as Python ends is not the question
