"""Builds or links pycuda and TensorRT for jink's Python, as neither has a wheel for a Jetson.

Only the network needs them, so a failure is reported and the install goes on.
"""

import os
import shutil
import tempfile
from pathlib import Path
from typing import Callable, List, Optional

from .boards import InstallPaths, JetPack, l4t_release
from .machine import CommandError, Machine
from .packages import install_packages
from .release import Release

_TENSORRT = "https://github.com/NVIDIA/TensorRT.git"
_HEADERS = "usr/include/aarch64-linux-gnu"
_JOBS = 2  # NVIDIA's script asks for 12, which a Nano has not the memory for


def fetch_tensorrt(machine: Machine, tag: str, folder: Path) -> None:
    """Clones the part of NVIDIA's repository that builds the bindings."""
    machine.run("git", "clone", "--quiet", "--depth=1", "--branch", tag, _TENSORRT, folder)
    for entry in folder.glob("*"):
        if entry.is_dir() and entry.name not in ("python", "include"):
            shutil.rmtree(str(entry))


class Bindings:
    def __init__(
        self, machine: Machine, jetpack: JetPack, release: Release, downloads: Optional[Path]
    ) -> None:
        self._machine, self._jetpack, self._release, self._downloads = machine, jetpack, release, downloads
        # A wheel fits one release of JetPack's libraries.
        l4t = "{}.{}".format(*(l4t_release(machine.root) or (jetpack.l4t, "0")))
        self._wheels = InstallPaths(machine.root).bindings / l4t
        self._carried = downloads / "bindings" / l4t if downloads else None
        self._path = os.pathsep.join(
            [str(release.bin), str(machine.root / "usr/local/cuda/bin"), "/usr/bin:/bin"]
        )

    def provide(self) -> List[str]:
        """Adds both to the release. Returns a line for each one that is still missing."""
        missing = []
        for module, add in (("pycuda.driver", self._add_pycuda), ("tensorrt", self._add_tensorrt)):
            try:
                if not self._release.imports(module):
                    add()
                    self._machine.run(self._release.python, "-c", f"import {module}")
            except (CommandError, OSError) as error:
                missing.append(f"Python {self._jetpack.python} has no {module.partition('.')[0]}: {error}")
        return missing

    def _add_pycuda(self) -> None:
        self._add_wheel("pycuda.driver", self._build_pycuda)

    def _add_tensorrt(self) -> None:
        if self._jetpack.tensorrt_source:
            self._add_wheel("tensorrt", self._build_tensorrt)
            return
        # Only this one package of the system's, whose NumPy and OpenCV must stay out.
        library = f"lib/python{self._jetpack.python}"
        package = self._machine.root / "usr" / library / "dist-packages/tensorrt"
        if not (package.is_dir() or self._downloads):
            install_packages(self._machine, ["python3-libnvinfer"], None)
        self._need(package, "python3-libnvinfer")
        self._machine.link(self._release.folder / library / "site-packages/tensorrt", package)

    def _add_wheel(self, module: str, build: Callable[[Path], Path]) -> None:
        """Installs a wheel, which is built once for a board, unless the bundle brings another board's."""
        name = module.partition(".")[0]
        found = [wheel for at in (self._wheels, self._carried) if at for wheel in at.glob(f"{name}-*.whl")]
        with tempfile.TemporaryDirectory() as scratch:
            if not found:
                folder = build(Path(scratch))
                found = list(folder.glob(f"{name}-*.whl"))
                if not (found or self._machine.dry_run):
                    raise CommandError("its build made no wheel")
            for wheel in found[:1]:
                self._release.pip("install", "--no-deps", "--force-reinstall", wheel)
                if self._release.imports(module):  # or the next install would take a bad build for done
                    self._machine.write(self._wheels / wheel.name, wheel.read_bytes())

    def _build_pycuda(self, scratch: Path) -> Path:
        self._need(self._machine.root / "usr/local/cuda/bin/nvcc", "nvidia-jetpack")
        # In isolation it would be built against NumPy 1.19.5, which crashes on a Jetson.
        options = ("--no-deps", "--no-build-isolation", "--wheel-dir", scratch)
        self._release.pip("wheel", *options, f"pycuda=={self._jetpack.pycuda}", env={"PATH": self._path})
        return scratch

    def _build_tensorrt(self, scratch: Path) -> Path:
        """Builds with NVIDIA's own script, against the board's libraries."""
        machine, python, tag = self._machine, self._jetpack.python, str(self._jetpack.tensorrt_source)
        parser_header, sources = machine.root / _HEADERS / "NvOnnxParser.h", scratch / "TensorRT"
        self._need(parser_header, "nvidia-jetpack")
        if not (machine.dry_run or any(machine.root.glob(f"usr/lib/aarch64-linux-gnu/libnvinfer.so.{tag}*"))):
            raise CommandError(f"the board's TensorRT is not {tag}; flash JetPack 4.6.1 or a later 4.6")
        if self._downloads:
            machine.run("cp", "-r", self._downloads / "TensorRT", sources)
        else:
            fetch_tensorrt(machine, tag, sources)
        external = scratch / "external"
        machine.link(
            external / "pybind11", self._release.folder / f"lib/python{python}/site-packages/pybind11"
        )
        machine.link(external / f"python{python}/include", machine.root / f"usr/include/python{python}")
        machine.link(sources / "parsers/onnx/NvOnnxParser.h", parser_header)
        make = scratch / "bin/make"
        machine.write(make, f'#!/bin/sh\nexec /usr/bin/make "$@" -j{_JOBS}\n'.encode())
        machine.run("chmod", "+x", make)
        settings = {
            "PATH": os.pathsep.join([str(make.parent), self._path]),
            "PYTHON_MAJOR_VERSION": python.split(".")[0],
            "PYTHON_MINOR_VERSION": python.split(".")[1],
            "TARGET_ARCHITECTURE": "aarch64",
            "TRT_OSSPATH": str(sources),
            "EXT_PATH": str(external),
        }
        machine.run("bash", "-e", "build.sh", env=settings, cwd=sources / "python")
        return sources / "python/build/dist"

    def _need(self, path: Path, package: str) -> None:
        if not (path.exists() or self._machine.dry_run):
            raise CommandError(f"{path} is missing; run `sudo apt-get install {package}`")
