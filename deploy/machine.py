"""Every change that the installer makes passes through here, so that a dry run can print it instead."""

import os
import shlex
import shutil
import subprocess
from pathlib import Path
from typing import Dict, List, Optional


class RefusedError(Exception):
    """Raised before anything has been changed. The message is one line: the cause and the fix."""


class CommandError(Exception):
    """A command failed, and its own output says why."""


class Machine:
    """Runs commands and changes files. Under another `root`, packages, users and units are left alone."""

    def __init__(self, root: Path = Path("/"), dry_run: bool = False) -> None:
        self.root, self.dry_run = root, dry_run
        self.live = root == Path("/")

    def run(self, *command: object, env: Optional[Dict[str, str]] = None, cwd: Optional[Path] = None) -> None:
        words = [str(word) for word in command]
        settings = [f"{name}={shlex.quote(value)}" for name, value in (env or {}).items() if name != "PATH"]
        if self._announce("run " + " ".join([*settings, *map(shlex.quote, words)])):
            self.execute(words, env or {}, cwd, capture=False)

    def run_on_system(self, *command: object) -> None:
        """Runs a command that changes the running system, unless under another root."""
        if self.live:
            self.run(*command, env={"DEBIAN_FRONTEND": "noninteractive"} if command[0] == "apt-get" else None)
        else:
            print("not under another root:", *command, flush=True)

    def query(self, *command: object) -> Optional[str]:
        """Returns the output of a command that changes nothing, or None if it fails."""
        try:
            return self.execute([str(word) for word in command], {}, None, capture=True).strip()
        except CommandError:
            return None

    def query_system(self, *command: object) -> Optional[str]:
        return self.query(*command) if self.live else None

    def execute(self, words: List[str], env: Dict[str, str], cwd: Optional[Path], capture: bool) -> str:
        try:
            done = subprocess.run(
                words,
                env={**os.environ, **env},
                cwd=str(cwd or "/"),  # the service's user may not enter the folder that we were started in
                stdin=subprocess.DEVNULL,
                stdout=subprocess.PIPE if capture else None,
                stderr=subprocess.DEVNULL if capture else None,
                encoding="utf-8",
            )
        except OSError as error:
            raise CommandError(f"{words[0]}: {error.strerror}") from None
        if done.returncode:
            raise CommandError(f"`{' '.join(words[:8])}` failed with status {done.returncode}")
        return done.stdout or ""

    def make_folder(self, path: Path) -> None:
        if not path.is_dir() and self._announce(f"make {path}"):
            path.mkdir(parents=True)

    def write(self, path: Path, data: bytes) -> None:
        """Writes a file atomically, even if the power is cut."""
        if not (path.is_file() and path.read_bytes() == data) and self._announce(f"write {path}"):
            with self._temporary_for(path).open("wb") as temporary:
                temporary.write(data)
                temporary.flush()
                os.fsync(temporary.fileno())
            _rename_durably(Path(temporary.name), path)

    def link(self, path: Path, target: Path) -> None:
        """Replaces a symlink atomically. It is relative, so that it holds under any root."""
        relative = os.path.relpath(str(target), str(path.parent))
        if not (path.is_symlink() and os.readlink(str(path)) == relative) and self._announce(
            f"link {path} to {target}"
        ):
            temporary = self._temporary_for(path)
            temporary.symlink_to(relative)
            _rename_durably(temporary, path)

    def remove(self, path: Path) -> None:
        if os.path.lexists(str(path)) and self._announce(f"remove {path}"):
            _remove(path)

    def _temporary_for(self, path: Path) -> Path:
        path.parent.mkdir(parents=True, exist_ok=True)
        temporary = path.with_name(f".{path.name}.new")
        if os.path.lexists(str(temporary)):
            _remove(temporary)
        return temporary

    def _announce(self, action: str) -> bool:
        """Prints an action, and returns whether to carry it out."""
        print("would " * self.dry_run + action, flush=True)
        return not self.dry_run


def _remove(path: Path) -> None:
    if path.is_dir() and not path.is_symlink():
        shutil.rmtree(str(path))
    else:
        path.unlink()


def _rename_durably(temporary: Path, path: Path) -> None:
    temporary.replace(path)
    folder = os.open(str(path.parent), os.O_RDONLY)
    try:
        os.fsync(folder)
    finally:
        os.close(folder)
