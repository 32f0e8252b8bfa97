"""What the figures were measured on."""

import os
import platform
import re
from contextlib import suppress
from importlib import metadata
from pathlib import Path
from typing import Dict, Optional

import cv2
import numba

_LIBRARIES = ("jink", "numpy", "numba", "llvmlite", "onnxruntime", "numba-cuda", "tensorrt", "pycuda")
_ROOT = Path("/")


def hardware(gpu: Optional[str]) -> str:
    """The processor, any GPU and the main libraries, in one line."""
    software = f"Python {platform.python_version()}, Numba {numba.__version__}, OpenCV {cv2.__version__}"
    return ", ".join(filter(None, [_processor(_ROOT), gpu, software]))


def board(root: Path = _ROOT) -> Dict[str, str]:
    """All else that bears on speed, less what this machine does not tell. `root` goes before /sys."""
    from ..deploy.boards import jetpack_of, l4t_release
    from ..runtime.service.doctor.checks import Board
    from ..runtime.service.doctor.computer import check_heat, check_power
    from ..runtime.settings import Settings

    release, jetpack, examined = l4t_release(root), jetpack_of(root), Board(Settings(), root)
    facts = {
        "board": _text(root / "proc/device-tree/model"),
        "system": f"{platform.system()} {platform.release()}, {platform.machine()}",
        "JetPack": release and "{} (L4T {}.{})".format(jetpack.name if jetpack else "unknown", *release),
        "power": next((each.text for each in check_power(examined) if each.level != "skip"), None),
        "clocks": _clocks(root),
        "heat": next((each.text for each in check_heat(examined) if each.level != "skip"), None),
        "libraries": _libraries(),
    }
    return {name: fact for name, fact in facts.items() if fact}


def _text(path: Path) -> str:
    try:
        return path.read_text("utf-8", "replace").strip("\0\n ")
    except OSError:
        return ""


def _processor(root: Path) -> str:
    model = re.search(r"model name\s*: (.+)", _text(root / "proc/cpuinfo"))
    return f"{model[1] if model else platform.machine()} ({os.cpu_count()} cores)"


def _clocks(root: Path) -> str:
    """CPU and GPU clocks. A governor that slows down between frames costs latency, and shows as a range."""
    cpu = root / "sys/devices/system/cpu/cpu0/cpufreq"
    parts = [("CPU", cpu, "scaling_", 1000)]
    for folder in sorted(root.glob("sys/class/devfreq/*")):
        if re.search(r"\.(gpu|g[apv]\d+b)$", folder.name):
            parts.append(("GPU", folder, "", 1_000_000))
    found = []
    for name, folder, prefix, per_mhz in parts:
        with suppress(ValueError):
            lowest, highest = (
                int(_text(folder / f"{prefix}{end}_freq")) // per_mhz for end in ("min", "max")
            )
            span = f"{highest}" if lowest == highest else f"{lowest} to {highest}"
            found.append(f"{name} {span} MHz ({_text(folder / f'{prefix}governor')})")
    return ", ".join(found)


def _libraries() -> str:
    found = []
    for name in _LIBRARIES:
        with suppress(metadata.PackageNotFoundError):
            found.append(f"{name} {metadata.version(name)}")
    return ", ".join(found)
