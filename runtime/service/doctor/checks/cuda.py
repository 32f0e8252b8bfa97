"""Whether the kernels get the GPU."""

from typing import Iterator

from .....kernels.cuda.gpu import find_gpu, has_driver
from ....backend import StartError, choose_backend, probe
from ..board import Board
from ..finding import Finding, fail, ok, skip


def check(board: Board) -> Iterator[Finding]:
    backend = board.settings.detector.backend
    if backend == "cpu":
        yield skip("detector.backend is cpu")
        return
    try:
        if has_driver():
            probe("CUDA", choose_backend, "auto")
    except StartError as error:
        yield fail(str(error), "reboot; if it happens again, install the NVIDIA driver or JetPack again")
        return
    gpu, problem = find_gpu()
    if gpu:
        yield ok(f"the kernels run on {gpu}")
    elif board.is_jetson and not (board.root / "usr/local/cuda/nvvm").is_dir():
        yield fail("the CUDA toolkit is not in /usr/local/cuda", "run `sudo apt-get install nvidia-jetpack`")
    elif board.is_jetson:
        yield fail(problem, "join the group video (`sudo usermod -aG video $USER`), and log in again")
    elif backend == "cuda":
        yield fail(problem, "install the driver and jink's `cuda` extra, or set detector.backend to auto")
    else:
        yield skip(f"{problem}, so the kernels run on the CPU")
