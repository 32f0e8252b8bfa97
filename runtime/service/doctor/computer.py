"""Checks of the companion computer: Python, CUDA, TensorRT, ONNX Runtime, power mode, heat and disk.

Each imports its own native library, so that a broken one fails only its own check.
"""

import importlib
import os
import platform
import re
import shutil
import sys
from contextlib import suppress
from importlib import metadata
from pathlib import Path
from typing import Iterator

from ....deploy.boards import JETPACKS, jetpack_of, l4t_release
from ....kernels.cuda.gpu import find_gpu, has_driver
from ..boot import service_settings
from .checks import Board, Finding, fail, ok, skip, warn

_BINDINGS_FIX = "run `make install`, which builds or links it for jink's Python"
WARM_C, HOT_C = 80, 95  # a Jetson throttles a little under 100
_FAKE_SENSOR = "PMIC-Die"  # always reads 100
_HEAT_FIX = "fit a fan, or give the heat sink air, and keep the board out of the sun"
MIN_FREE_MB = 200


def check_python(board: Board) -> Iterator[Finding]:
    """Checks the interpreter, and the package versions on which a Jetson's CUDA depends."""
    versions = {name: metadata.version(name) for name in ("jink", "numba", "numpy")}
    listed = ", ".join(f"{name} {version}" for name, version in versions.items())
    yield ok(f"Python {platform.python_version()} on {platform.machine()}, {listed}")
    jetpack, release = jetpack_of(board.root), l4t_release(board.root)
    if release and not jetpack:
        yield warn(f"L4T R{release[0]} is unknown to jink", f"flash JetPack {', '.join(JETPACKS)}")
    for pin in jetpack.fixed_versions if jetpack else ():
        name, version = pin.split("==")
        if jetpack and versions[name] != version:
            # The Nano's CUDA works with no other.
            finding = fail if jetpack.tensorrt_source else warn
            text = f"{name} is {versions[name]}, but JetPack {jetpack.name} is set up for {version}"
            yield finding(text, "run `make install`, and use the jink in /usr/local/bin")


def check_cuda(board: Board) -> Iterator[Finding]:
    """Checks that the kernels can run on the GPU."""
    from ...common.backend import StartError, choose_backend, probe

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


def check_tensorrt(board: Board) -> Iterator[Finding]:
    """Checks that this Python can import TensorRT. JetPack's bindings serve only the system's Python."""
    engine = board.settings.network.engine
    if engine == "onnxruntime" or not (board.is_jetson or engine == "tensorrt"):
        yield skip("the network runs on ONNX Runtime")
        return
    finding = fail if engine == "tensorrt" else warn
    loss = "" if engine == "tensorrt" else ", so the network would run on the CPU"
    ours = "{}.{}".format(*sys.version_info)
    for name in ("tensorrt", "pycuda.driver"):
        package = name.partition(".")[0]
        try:
            module = importlib.import_module(name)
        except Exception as error:  # a library that does not match fails in many ways
            absent = isinstance(error, ModuleNotFoundError) and error.name in (name, package)
            places = board.root.glob(f"usr/lib/python3.*/dist-packages/{package}")
            theirs = [place.parts[-3][len("python") :] for place in places]
            if not absent:
                text = f"{package} does not load ({error})"
            elif theirs and ours not in theirs:
                text = f"JetPack's {package} is for Python {theirs[0]}, and jink runs on {ours}"
            else:
                text = f"jink's Python {ours} has no {package}"
            yield finding(text + loss, _BINDINGS_FIX if board.is_jetson else f"run `pip install {package}`")
        else:
            yield ok(f"{package} {getattr(module, '__version__', 'loads')}")


def check_network(board: Board) -> Iterator[Finding]:
    """Checks that ONNX Runtime loads the network, which TensorRT needs too."""
    from ...common.backend import StartError, probe
    from ...perception.network.loading import load_model

    detector = board.settings.detector
    if not (detector.name == "net" or (detector.name in ("auto", "mono") and detector.network)):
        yield skip("the detector does not use the network")
        return
    try:
        probe("ONNX Runtime", load_model, board.settings.network.model)
    except StartError as error:
        fix = "run `make install`" if board.is_jetson else "install onnxruntime again"
        if detector.name == "net":
            yield fail(str(error), fix)
        else:
            yield warn(f"one camera would run without the network: {error}", fix)
    else:
        yield ok("ONNX Runtime loads the network")


def check_power(board: Board) -> Iterator[Finding]:
    """Checks the Jetson's power mode. A low one turns cores off and halves the clocks."""
    if not board.is_jetson:
        yield skip("this is no Jetson")
        return
    try:
        table = (board.root / "etc/nvpmodel.conf").read_text()
        number = int(re.findall(r"pmode:(\d+)", (board.root / "var/lib/nvpmodel/status").read_text())[0])
        modes = {int(n): name for n, name in re.findall(r"(?m)^< *POWER_MODEL +ID=(\d+) +NAME=(\w+)", table)}
        name = modes[number]
    except (OSError, LookupError):
        yield warn("the power mode cannot be read", "run `sudo nvpmodel -q`, and set one with `-m`")
        return
    best = max(modes, key=lambda each: _watts(modes[each]))
    if _watts(name) < _watts(modes[best]):
        fix = f"run `sudo nvpmodel -m {best}`, if the board's supply can give that"
        yield warn(f"the mode is {name}, which is slower than {modes[best]}", fix)
    else:
        yield ok(f"the mode is {name}")


def _watts(name: str) -> float:
    return float("inf") if name.startswith("MAXN") else max(map(int, re.findall(r"(\d+)W", name)), default=0)


def check_heat(board: Board) -> Iterator[Finding]:
    """Checks the hottest temperature sensor."""
    readings_c = {}
    for zone in board.root.glob("sys/class/thermal/thermal_zone*"):
        with suppress(OSError, TypeError, ValueError):  # a part that is powered down gives no number
            readings_c[(zone / "type").read_text().strip()] = int((zone / "temp").read_bytes()) / 1000
    readings_c.pop(_FAKE_SENSOR, None)
    if not readings_c:
        yield skip("no temperature sensor")
        return
    hottest_c, name = max((degrees, name) for name, degrees in readings_c.items())
    text = f"{name} is at {hottest_c:.0f} C"
    if hottest_c >= HOT_C:
        yield fail(text, _HEAT_FIX)
    else:
        yield warn(text, _HEAT_FIX) if hottest_c >= WARM_C else ok(text)


def check_disk(board: Board) -> Iterator[Finding]:
    """Checks that there is space for the recordings."""
    record = service_settings(board.settings).record
    folder = Path(board.settings.record.folder or board.root / str(record.folder).lstrip("/")).absolute()
    nearest = next(place for place in (folder, *folder.parents) if os.path.exists(place))
    if not nearest.is_dir() or os.statvfs(nearest).f_flag & os.ST_RDONLY:
        fix = "set record.folder; a card that has turned read-only by itself is failing, so replace it"
        yield fail(f"{nearest} is read-only, or no folder", fix)
        return
    free_mb = shutil.disk_usage(nearest).free // 10**6
    recorded_mb = sum(part.stat().st_size for part in folder.glob("*/*.mcap")) // 10**6
    text = f"{free_mb} MB free for {folder}"
    if free_mb < MIN_FREE_MB:
        yield fail(f"only {text}", "delete something, or set record.folder to another disk")
    elif free_mb + recorded_mb < record.quota_mb:
        fix = f"set record.quota_mb to {max(free_mb + recorded_mb - MIN_FREE_MB, 10)} or less"
        yield warn(f"{text}, less than the quota of {record.quota_mb}", fix)
    else:
        yield ok(text)
