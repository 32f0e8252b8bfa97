"""The JetPack releases that jink installs on, and where its files lie on a board."""

import re
from pathlib import Path
from typing import Dict, List, NamedTuple, Optional, Tuple

_GSTREAMER = ("gstreamer1.0-tools", "gstreamer1.0-plugins-base", "gstreamer1.0-plugins-good")
USER = "jink"
UNIT = "jink.service"


class JetPack(NamedTuple):
    name: str
    l4t: int  # the release of Linux for Tegra
    ubuntu: str
    python: str  # the one that jink runs on
    glibc_minor: int  # of the newest wheels to take
    fixed_versions: Tuple[
        str, ...
    ]  # what the board's CUDA and TensorRT allow; the other pins follow from these
    pycuda: str
    tensorrt_source: Optional[str] = None  # the tag to build, where JetPack has no bindings for `python`

    @property
    def pins(self) -> Path:
        return Path(__file__).with_name(f"pins-jetpack-{self.name}.txt")

    @property
    def packages(self) -> List[str]:
        """The Ubuntu packages that jink needs."""
        python = [f"python{self.python}{part}" for part in ("", "-dev", "-venv")]
        return [
            *python,
            "python3-venv",
            "g++",
            *_GSTREAMER,
            *(("cmake", "make") if self.tensorrt_source else ()),
        ]

    @property
    def platforms(self) -> List[str]:
        """The wheel tags that the board accepts. pip takes only those that it is told."""
        newer = [f"manylinux_2_{minor}_aarch64" for minor in range(self.glibc_minor, 16, -1)]
        return [*newer, "manylinux2014_aarch64"]


JETPACKS = {
    jetpack.name: jetpack
    for jetpack in (
        # Numba 0.57 needs CUDA 11, and TensorRT before 8.6 needs np.bool.
        JetPack("4.6", 32, "bionic", "3.8", 17, ("numba==0.56.4", "numpy==1.23.5"), "2022.1", "8.2.1"),
        JetPack("5", 35, "focal", "3.8", 31, ("numba==0.58.1", "numpy==1.23.5"), "2022.2.2"),
        JetPack("6", 36, "jammy", "3.10", 35, ("numba==0.58.1", "numpy==1.26.4"), "2024.1.2"),
    )
}


def l4t_release(root: Path) -> Optional[Tuple[int, str]]:
    """Returns the Linux for Tegra release, such as (32, "7.1"), or None on what is no Jetson."""
    try:
        text = (root / "etc/nv_tegra_release").read_text("utf-8")
    except OSError:
        return None
    found = re.search(r"R(\d+) \(release\), REVISION: ([\d.]+)", text)
    return (int(found.group(1)), found.group(2)) if found else None


def jetpack_of(root: Path) -> Optional[JetPack]:
    release = l4t_release(root)
    return next((each for each in JETPACKS.values() if release and each.l4t == release[0]), None)


def pinned(jetpack: JetPack) -> Dict[str, str]:
    """Returns each pinned package's version, by its name."""
    return dict(re.findall(r"^([\w.-]+)==(\S+)", jetpack.pins.read_text("utf-8"), re.MULTILINE))


class InstallPaths:
    """Where jink's files lie under a root folder."""

    def __init__(self, root: Path) -> None:
        self.home = root / "opt/jink"
        self.releases = self.home / "releases"  # each a virtual environment, with its units and rules
        self.current, self.previous = self.home / "current", self.home / "previous"  # links to releases
        self.bindings = self.home / "bindings"  # wheels that were built on this board
        self.command = root / "usr/local/bin/jink"
        self.settings = root / "etc/jink/jink.toml"
        self.state, self.cache = root / "var/lib/jink", root / "var/cache/jink"
        self.status = root / "run/jink/status.json"
        self.units, self.rules = root / "etc/systemd/system", root / "etc/udev/rules.d"


def release_at(link: Path) -> Optional[Path]:
    """Returns the release that a link points to, if any."""
    return link.resolve() if link.is_symlink() and link.is_dir() else None
