"""One version of jink on a board, built beside the one in use and never changed by the next."""

import tempfile
from pathlib import Path
from typing import Dict, List, Optional

from .boards import JetPack, pinned
from .machine import Machine
from .places import USER, Places
from .source import Source


class Release:
    def __init__(self, machine: Machine, name: str, downloads: Optional[Path]) -> None:
        self._machine, self._places = machine, Places(machine.root)
        self.folder = self._places.releases / name
        self.bin, self.python = self.folder / "bin", self.folder / "bin/python"
        self._environment = {"NUMBA_CACHE_DIR": str(self._places.cache / name), "OPENBLAS_NUM_THREADS": "1"}
        self._index = ["--no-index", "--find-links", str(downloads / "wheels")] if downloads else []

    @property
    def whole(self) -> bool:
        """The unit's environment is written last, once the rest is on the disk."""
        return (self.folder / "environment").is_file()

    def build(self, source: Source, jetpack: JetPack) -> None:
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
        return self._machine.ask(self.python, "-c", f"import {module}") is not None

    def warm(self) -> List[str]:
        """Compiles the kernels, and returns a line for each fallback that the service would need."""
        warnings = self._places.cache / "warnings.txt"
        self.jink("service", "warm", "--warnings", str(warnings))
        lines = warnings.read_text("utf-8").splitlines() if warnings.is_file() else []
        self._machine.remove(warnings)
        return lines

    def jink(self, *arguments: str) -> None:
        """As the service would: its user, its caches and its settings."""
        user = ("runuser", "-u", USER, "--") if self._machine.live else ()
        settings = {**self._environment, "HOME": str(self._places.state)}
        environment = [f"{name}={value}" for name, value in settings.items()]
        command = (self.bin / "jink", *arguments, "--config", self._places.settings)
        self._machine.run(*user, "env", "-u", "XDG_CACHE_HOME", *environment, *command)
