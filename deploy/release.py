"""What is installed from (`SourceTree`), and what it becomes on a board (`Release`)."""

import hashlib
import json
import re
import shutil
import tempfile
from pathlib import Path
from typing import Dict, List, Optional

from .boards import USER, InstallPaths, JetPack, pinned
from .machine import Machine, RefusedError

_TOP_FILES = ("pyproject.toml", "README.md", "Makefile", "docs/pilot/install.md")
# Narrower than the package's patterns, since people keep their own settings and calibrations beside ours.
_DEPLOY_FILES = ("example.toml", "pins-jetpack-*.txt", "quick-*.param", "quick-*.params")


class SourceTree:
    """A checkout, or an unpacked bundle, which also has a folder of downloads."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        if not (folder / "pyproject.toml").is_file():
            raise RefusedError(f"{folder} is no checkout of jink; run this in one, or in an unpacked bundle")
        self._project = (folder / "pyproject.toml").read_text("utf-8")
        self.version: str = re.findall(r'(?m)^version = "(.+)"', self._project)[0]

    def files(self) -> List[Path]:
        """Lists jink's own files by an allow-list, so that nothing of one aircraft's goes along."""
        patterns = [*_TOP_FILES, *(f"deploy/{name}" for name in _DEPLOY_FILES)]
        patterns += [f"{marker.parent.name}/**/*.py" for marker in self.folder.glob("*/__init__.py")]
        for package, data in re.findall(r'(?m)^"jink\.([\w.]+)" = (\[.*\])$', self._project):
            if package != "deploy":
                patterns += [f"{package.replace('.', '/')}/{name}" for name in json.loads(data)]
        return sorted({file.relative_to(self.folder) for each in patterns for file in self.folder.glob(each)})

    def release_name(self, jetpack: JetPack) -> str:
        """Returns the version and a hash of the files, so that a second install finds its work done."""
        digest = hashlib.sha256(jetpack.name.encode())
        for file in self.files():
            digest.update(hashlib.sha256(bytes(file) + b"\0" + (self.folder / file).read_bytes()).digest())
        return f"{self.version}-{digest.hexdigest()[:8]}"

    def copy_to(self, folder: Path) -> None:
        for file in self.files():
            (folder / file).parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(str(self.folder / file), str(folder / file))

    def downloads(self, jetpack: JetPack) -> Optional[Path]:
        """Returns a bundle's folder of downloads, or None in a checkout, which installs from the network."""
        ours = downloads_in(self.folder, jetpack)
        for other in ours.parent.glob("jetpack-*") if not ours.is_dir() else ():
            raise RefusedError(
                f"this bundle is for {other.name}, and the board has jetpack-{jetpack.name}; "
                f"build one with `make bundle JETPACK={jetpack.name}`"
            )
        return ours if ours.is_dir() else None


def downloads_in(folder: Path, jetpack: JetPack) -> Path:
    return folder / "offline" / f"jetpack-{jetpack.name}"


class Release:
    """One version's virtual environment, built beside the one in use and never changed by the next."""

    def __init__(self, machine: Machine, name: str, downloads: Optional[Path]) -> None:
        self._machine, self._places = machine, InstallPaths(machine.root)
        self.folder = self._places.releases / name
        self.bin, self.python = self.folder / "bin", self.folder / "bin/python"
        self._environment = {"NUMBA_CACHE_DIR": str(self._places.cache / name), "OPENBLAS_NUM_THREADS": "1"}
        self._index = ["--no-index", "--find-links", str(downloads / "wheels")] if downloads else []

    @property
    def is_complete(self) -> bool:
        """Whether its build finished. The unit's environment file is written last, after a sync."""
        return (self.folder / "environment").is_file()

    def build(self, source: SourceTree, jetpack: JetPack) -> None:
        machine = self._machine
        machine.run(f"python{jetpack.python}", "-m", "venv", self.folder)
        self.pip("install", f"pip=={pinned(jetpack)['pip']}")  # Ubuntu 18.04's cannot read today's wheels
        self.pip("install", "--no-deps", "--only-binary=:all:", "--requirement", jetpack.pins)
        with tempfile.TemporaryDirectory() as copy:  # pip would leave root's files in the checkout
            source.copy_to(Path(copy))
            self.pip("install", "--no-deps", "--no-build-isolation", copy)
        for file in source.files():
            if file.parent.name == "systemd" and file.suffix != ".py":
                machine.write(self.folder / file, (source.folder / file).read_bytes())
        machine.run("sync", "--file-system", self.folder)
        lines = "".join(f"{name}={value}\n" for name, value in self._environment.items())
        machine.write(self.folder / "environment", lines.encode())

    def pip(self, verb: str, *arguments: object, env: Optional[Dict[str, str]] = None) -> None:
        options = ("--quiet", "--no-cache-dir", "--disable-pip-version-check", *self._index)
        self._machine.run(self.python, "-m", "pip", verb, *options, *arguments, env=env)

    def imports(self, module: str) -> bool:
        return self._machine.query(self.python, "-c", f"import {module}") is not None

    def warm(self) -> List[str]:
        """Compiles the kernels, and returns a line for each fallback that the service would need."""
        warnings = self._places.cache / "warnings.txt"
        self.jink("service", "warm", "--warnings", str(warnings))
        lines = warnings.read_text("utf-8").splitlines() if warnings.is_file() else []
        self._machine.remove(warnings)
        return lines

    def jink(self, *arguments: str) -> None:
        """Runs a jink command as the service would: with its user, its caches and its settings."""
        user = ("runuser", "-u", USER, "--") if self._machine.live else ()
        settings = {**self._environment, "HOME": str(self._places.state)}
        environment = [f"{name}={value}" for name, value in settings.items()]
        command = (self.bin / "jink", *arguments, "--config", self._places.settings)
        self._machine.run(*user, "env", "-u", "XDG_CACHE_HOME", *environment, *command)
