"""A Jetson in a temporary folder. No command is ever run: each is recorded, and its effect imitated."""

import json
import os
import shutil
from pathlib import Path

from jink.deploy.boards import JETPACKS, InstallPaths
from jink.deploy.machine import CommandError, Machine
from jink.deploy.release import SourceTree

REPOSITORY = Path(__file__).resolve().parents[1]
RELEASES = {
    "4.6": "R32 (release), REVISION: 7.1",
    "5": "R35 (release), REVISION: 4.1",
    "6": "R36 (release), REVISION: 4.3",
}


class PowerCut(BaseException):
    pass


def put(path, text=""):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)


def flash(root, name):
    """What a fresh JetPack image has."""
    put(root / "etc/nv_tegra_release", f"# {RELEASES[name]}, GCID: 1, BOARD: t210ref, EABI: aarch64\n")
    put(root / "usr/local/cuda/bin/nvcc")
    put(root / "usr/include/aarch64-linux-gnu/NvOnnxParser.h")
    put(root / "usr/lib/aarch64-linux-gnu/libnvinfer.so.8.2.1")
    python = "3.6" if name == "4.6" else JETPACKS[name].python
    put(root / f"usr/lib/python{python}/dist-packages/tensorrt/__init__.py")


def header_uart(root, name, dma):
    """An Orin's, as sysfs shows it."""
    device = root / "sys/devices/platform/bus@0/3100000.serial"
    put(device / "of_node" / ("dmas" if dma else "status"))
    (root / "sys/class/tty" / name).mkdir(parents=True)
    (root / "sys/class/tty" / name / "device").symlink_to(device)


def checkout(folder, version="1.0"):
    """A small one, with the real units and settings."""
    put(folder / "pyproject.toml", f'version = "{version}"\n"jink.systemd" = ["*.service", "*.rules"]\n')
    shutil.copytree(REPOSITORY / "systemd", folder / "systemd", ignore=shutil.ignore_patterns("__pycache__"))
    put(folder / "deploy/example.toml", (REPOSITORY / "deploy/example.toml").read_text())
    with open(folder / "systemd/jink.service", "a") as unit:
        unit.write(f"# {version}\n")
    return SourceTree(folder)


def contents(root):
    paths = [Path(folder, name) for folder, folders, files in os.walk(root) for name in folders + files]
    return {
        path: os.readlink(path) if path.is_symlink() else path.is_dir() or path.read_bytes() for path in paths
    }


class Jetson(Machine):
    def __init__(self, root, name="4.6"):
        super().__init__(root)
        flash(root, name)
        self.live, self.jetpack, self.paths = True, JETPACKS[name], InstallPaths(root)
        self.ran = []  # each command that is no question, as a line
        self.packages, self.groups = set(), {}
        self.enabled, self.active = {"nvgetty"}, set()
        self.armed = None  # what the autopilot would answer
        self.fallbacks = ""  # what `service warm` finds
        self.failing = None  # words of the commands that fail
        self.on_command = lambda line: None
        self.steps_left = float("inf")  # until the power is cut

    def _announce(self, action):
        self.steps_left -= 1
        if self.steps_left < 0:
            raise PowerCut
        return super()._announce(action)

    def execute(self, words, env, cwd, capture):
        line = " ".join(words)
        if self.failing and self.failing in line:
            raise CommandError(f"`{line}` failed")
        if capture:
            answer = self._answer(words)
            if answer is None:
                raise CommandError(line)
            return answer
        self.ran.append(line)
        self.on_command(line)
        self._imitate(words, env, cwd)
        return ""

    def _answer(self, words):
        last = words[-1]
        if "armed" in words:
            return json.dumps({"armed": self.armed}) if os.path.exists(words[0]) else None
        if words[1] == "-c":
            package = last.split()[1].partition(".")[0]
            site = Path(words[0]).parents[1] / f"lib/python{self.jetpack.python}/site-packages"
            return "" if (site / package).exists() else None
        answers = {
            ("dpkg-query", "--show"): last in self.packages and "installed",
            ("dpkg-deb", "--field"): "Package: some",
            ("getent", "passwd"): last in self.groups and last,
            ("getent", "group"): last != "render" and last,
            ("id", "-nG"): " ".join(self.groups.get(last, ())),
            ("systemctl", "is-enabled"): last in self.enabled and "enabled",
            ("systemctl", "is-active"): last in self.active and "active",
        }
        return answers[words[0], words[1]] or None

    def _imitate(self, words, env, cwd):
        last = words[-1]
        if words[0] == "apt-get":
            self.packages.update(words)
        elif words[0] == "useradd":
            self.groups[last] = []
        elif words[0] == "usermod":
            self.groups[last] = self.groups.get(last, []) + words[-2].split(",")
        elif words[0] == "userdel":
            del self.groups[last]
        elif words[:2] == ["systemctl", "enable"]:
            self.enabled.add(last)
        elif words[:2] == ["systemctl", "disable"]:
            self.enabled.discard(last)
            self.active.discard(last)
        elif words[0] == "git":
            put(Path(last, "python/build.sh"))
        elif last == "build.sh":
            assert (cwd.parent / "parsers/onnx/NvOnnxParser.h").exists()
            put(cwd / f"build/dist/tensorrt-8-cp3{env['PYTHON_MINOR_VERSION']}.whl")
        elif words[1:3] == ["-m", "venv"]:
            put(Path(last, "bin/python"))
        elif words[1:4] == ["-m", "pip", "wheel"]:
            put(Path(words[-2], "pycuda-1.whl"))
        elif words[1:4] == ["-m", "pip", "install"]:
            release = Path(words[0]).parents[1]
            if last.endswith(".whl"):
                put(
                    release / f"lib/python{self.jetpack.python}/site-packages" / Path(last).name.split("-")[0]
                )
            elif os.path.isdir(last):
                put(release / "bin/jink", SourceTree(Path(last)).version)
        elif "warm" in words:
            put(Path(next(word for word in words if "NUMBA" in word).partition("=")[2], "kernel"))
            put(Path(words[words.index("--warnings") + 1]), self.fallbacks)

    @property
    def version(self):
        """Of the jink that the unit would start."""
        return (self.paths.current / "bin/jink").read_text()

    def did(self, words):
        return [line for line in self.ran if words in line]
