"""What is prepared on a PC: each JetPack's pinned packages, and an archive that installs offline."""

import shutil
import sys
import tarfile
import tempfile
from pathlib import Path
from typing import Optional

from .bindings import fetch_tensorrt
from .boards import JetPack
from .machine import Machine, RefusedError
from .packages import gather_packages
from .release import SourceTree, downloads_in

# To build jink and the bindings with, and what pycuda imports.
_BUILD_TOOLS = ("pip", "setuptools>=64,<80", "wheel", "appdirs", "mako", "platformdirs", "pytools")
# 1.19 and 1.23 abort on aarch64 when some cores are offline, as in an Orin's lower power modes.
_ONNX_RUNTIME = "onnxruntime==1.16.3"
_FOR_TENSORRT = "pybind11==2.6.2"
# ONNX Runtime asks for the first five and pymavlink for the last, for tools of theirs that jink never runs.
NOT_ON_BOARD = ("coloredlogs", "flatbuffers", "humanfriendly", "mpmath", "sympy", "lxml")


def build_bundle(
    machine: Machine,
    source: SourceTree,
    jetpack: JetPack,
    apt_sources: str,
    folder: Path,
    bindings: Optional[Path],
) -> Path:
    """Builds the archive. `bindings`, a copy of one board's /opt/jink/bindings, spares the others a build."""
    built = sorted(bindings.glob(f"{jetpack.l4t}.*/*.whl")) if bindings else []
    if bindings and not built:
        raise RefusedError(
            f"{bindings} has no wheels for JetPack {jetpack.name}; copy a board's /opt/jink/bindings"
        )
    name = f"jink-{source.release_name(jetpack)}-jetpack-{jetpack.name}"
    folder.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=str(folder)) as scratch:
        top = Path(scratch, name)
        source.copy_to(top)
        downloads = downloads_in(top, jetpack)
        gather_packages(machine, jetpack.packages, apt_sources, downloads / "debs")
        _gather_wheels(machine, jetpack, downloads / "wheels")
        if jetpack.tensorrt_source:
            fetch_tensorrt(machine, jetpack.tensorrt_source, downloads / "TensorRT")
        for wheel in built:
            (downloads / "bindings" / wheel.parent.name).mkdir(parents=True, exist_ok=True)
            shutil.copy(str(wheel), str(downloads / "bindings" / wheel.parent.name))
        draft = Path(scratch, f"{name}.tar.gz")
        with tarfile.open(str(draft), "w:gz", compresslevel=1) as archive:  # for its checksum
            archive.add(str(top), name)
        draft.replace(folder / draft.name)
    return folder / draft.name


def _gather_wheels(machine: Machine, jetpack: JetPack, folder: Path) -> None:
    download = (sys.executable, "-m", "pip", "download", "--quiet", "--no-deps", "--dest", folder)
    target = [f"--platform={platform}" for platform in jetpack.platforms]
    target += [f"--python-version={jetpack.python}", "--only-binary=:all:"]
    machine.run(*download, *target, "--requirement", jetpack.pins)
    machine.run(*download, "--no-binary=pycuda", "--no-build-isolation", f"pycuda=={jetpack.pycuda}")


def resolve_pins(machine: Machine, source: SourceTree, jetpack: JetPack) -> str:
    """Resolves a JetPack's pins for aarch64 with uv. A pinned version stays, if it has a wheel and fits."""
    wanted = [
        *jetpack.fixed_versions,
        *_BUILD_TOOLS,
        _ONNX_RUNTIME,
        *([_FOR_TENSORRT] if jetpack.tensorrt_source else []),
    ]
    with tempfile.TemporaryDirectory() as scratch:
        Path(scratch, "wanted.txt").write_text("\n".join(wanted))
        pins = Path(scratch, "pins.txt")
        pins.write_bytes(jetpack.pins.read_bytes() if jetpack.pins.exists() else b"")
        machine.run(
            *("uv", "pip", "compile", "--quiet", "--no-header", "--no-annotate", "--only-binary=:all:"),
            f"--python-version={jetpack.python}",
            f"--python-platform=aarch64-manylinux_2_{jetpack.glibc_minor}",
            f"--output-file={pins}",
            *(f"--no-emit-package={name}" for name in NOT_ON_BOARD),
            *(source.folder / "pyproject.toml", Path(scratch, "wanted.txt")),
        )
        heading = (
            f"# JetPack {jetpack.name}: Python {jetpack.python} on aarch64. `make pins` writes this file.\n"
        )
        return heading + "".join(f"{line}\n" for line in pins.read_text().splitlines() if "==" in line)
