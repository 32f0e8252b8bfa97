"""Resolves each JetPack's packages for aarch64, with uv, which can do that on any PC."""

import tempfile
from pathlib import Path

from .boards import JetPack
from .machine import Machine
from .source import Source

# To build jink and the bindings with, and what pycuda imports.
_BESIDES = ("pip", "setuptools>=64,<80", "wheel", "appdirs", "mako", "platformdirs", "pytools")
# 1.19 and 1.23 abort on aarch64 when some cores are offline, as in an Orin's lower power modes.
_ONNX_RUNTIME = "onnxruntime==1.16.3"
_FOR_TENSORRT = "pybind11==2.6.2"


def resolved(machine: Machine, source: Source, jetpack: JetPack) -> str:
    """The text of its pins. A version that is pinned already stays, if it still has a wheel and fits."""
    wanted = [*jetpack.held, *_BESIDES, _ONNX_RUNTIME, *([_FOR_TENSORRT] if jetpack.tensorrt_source else [])]
    with tempfile.TemporaryDirectory() as scratch:
        Path(scratch, "wanted.txt").write_text("\n".join(wanted))
        pins = Path(scratch, "pins.txt")
        pins.write_bytes(jetpack.pins.read_bytes() if jetpack.pins.exists() else b"")
        machine.run(
            *("uv", "pip", "compile", "--quiet", "--no-header", "--no-annotate", "--only-binary=:all:"),
            f"--python-version={jetpack.python}",
            f"--python-platform=aarch64-manylinux_2_{jetpack.glibc_minor}",
            f"--output-file={pins}",
            *(source.folder / "pyproject.toml", Path(scratch, "wanted.txt")),
        )
        heading = (
            f"# JetPack {jetpack.name}: Python {jetpack.python} on aarch64. `make pins` writes this file.\n"
        )
        return heading + pins.read_text()
