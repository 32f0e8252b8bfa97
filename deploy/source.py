"""What is installed from: a checkout, or an unpacked bundle, which also has a folder of downloads."""

import hashlib
import json
import re
import shutil
from pathlib import Path
from typing import List, Optional

from .boards import JetPack
from .machine import Refusal

_AT_THE_TOP = ("pyproject.toml", "README.md", "Makefile", "docs/pilot/install.md")
# Narrower than the package's patterns, since people keep their own settings and calibrations beside ours.
_OF_DEPLOY = ("example.toml", "pins-jetpack-*.txt", "quick-*.param", "quick-*.params")


class Source:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        if not (folder / "pyproject.toml").is_file():
            raise Refusal(f"{folder} is no checkout of jink; run this in one, or in an unpacked bundle")
        self._project = (folder / "pyproject.toml").read_text("utf-8")
        self.version: str = re.findall(r'(?m)^version = "(.+)"', self._project)[0]

    def files(self) -> List[Path]:
        """jink's own, by a list of what belongs, so that nothing of one aircraft's goes along."""
        patterns = [*_AT_THE_TOP, *(f"deploy/{name}" for name in _OF_DEPLOY)]
        patterns += [f"{marker.parent.name}/**/*.py" for marker in self.folder.glob("*/__init__.py")]
        for package, data in re.findall(r'(?m)^"jink\.([\w.]+)" = (\[.*\])$', self._project):
            if package != "deploy":
                patterns += [f"{package.replace('.', '/')}/{name}" for name in json.loads(data)]
        return sorted({file.relative_to(self.folder) for each in patterns for file in self.folder.glob(each)})

    def release_name(self, jetpack: JetPack) -> str:
        """The same for the same files, so that a second install finds its work done."""
        digest = hashlib.sha256(jetpack.name.encode())
        for file in self.files():
            digest.update(hashlib.sha256(bytes(file) + b"\0" + (self.folder / file).read_bytes()).digest())
        return f"{self.version}-{digest.hexdigest()[:8]}"

    def copy_to(self, folder: Path) -> None:
        for file in self.files():
            (folder / file).parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(str(self.folder / file), str(folder / file))

    def downloads(self, jetpack: JetPack) -> Optional[Path]:
        """None in a checkout, which installs from the network."""
        ours = downloads_in(self.folder, jetpack)
        for other in ours.parent.glob("jetpack-*") if not ours.is_dir() else ():
            raise Refusal(
                f"this bundle is for {other.name}, and the board has jetpack-{jetpack.name}; "
                f"build one with `make bundle JETPACK={jetpack.name}`"
            )
        return ours if ours.is_dir() else None


def downloads_in(folder: Path, jetpack: JetPack) -> Path:
    return folder / "offline" / f"jetpack-{jetpack.name}"
