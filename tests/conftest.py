import shutil
import signal
from contextlib import closing
from pathlib import Path

import pytest

DATA = Path(__file__).resolve().parents[2] / "shared" / "data"

# A background job has Ctrl-C ignored, and would pass that on to the commands that tests interrupt.
signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.fixture(scope="session")
def data():
    """The folder of real recordings, which is no part of the repository."""
    if not DATA.is_dir():
        pytest.skip("the real recordings are absent")
    return DATA


@pytest.fixture(scope="session", params=["cpu", "cuda"])
def backend(request):
    """What runs a Program: the CPU, and CUDA where there is a GPU or NUMBA_ENABLE_CUDASIM=1."""
    from numba import config, cuda

    if request.param == "cpu":
        from jink.kernels.program import CpuRunner

        return CpuRunner
    if config.ENABLE_CUDASIM:
        from simulated_cuda import SimulatedRunner

        return SimulatedRunner
    if not cuda.is_available():
        pytest.skip("no GPU")
    from jink.kernels.cuda.runner import CudaRunner

    return CudaRunner


@pytest.fixture(scope="module")
def browser(tmp_path_factory):
    from browser import Browser

    program = shutil.which("chromium") or pytest.skip("Chromium is absent")
    with closing(Browser(program, tmp_path_factory.mktemp("profile"))) as opened:
        yield opened


@pytest.fixture
def jink(capsys):
    """Runs a command in this process. Gives its exit status, standard output and standard error."""
    from jink.runtime.cli.main import main

    def run(*arguments):
        with pytest.raises(SystemExit) as stop:
            main([str(argument) for argument in arguments])
        return (stop.value.code, *capsys.readouterr())

    return run
