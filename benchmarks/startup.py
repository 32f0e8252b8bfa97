"""How long a fresh process takes to reach its first decision, and how much memory it needs.

This module is that process too, so it imports nothing else of the benchmarks: they would count as jink's.
"""

import json
import re
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any, Callable, Mapping, NamedTuple, Optional, Sequence

import numpy as np

from ..runtime.camera.frame import Frame, Rig
from ..runtime.perception.reflex import Reflex
from ..runtime.settings import load_settings


class Startup(NamedTuple):
    ready_s: float
    peak_mb: Optional[float]  # None where the system is not Linux


def live_step(flags: Mapping[str, Any], rig: Rig) -> Callable[[Frame], object]:
    return Reflex(rig, load_settings(flags=flags), live=True).step


def measure_startup(flags: Mapping[str, Any], rig: Rig, frames: Sequence[Frame]) -> Startup:
    """Starts a reflex with these settings. Run the same one here first, so that its kernels are cached."""
    job = json.dumps([flags, rig, [frame.time_s for frame in frames]])
    with tempfile.TemporaryFile() as pixels:
        for _, *images in frames:
            pixels.write(np.array(images).data)
        pixels.seek(0)
        started_s = time.time()  # the one clock that every system shares between processes
        child = subprocess.run([sys.executable, "-m", __name__, job], stdin=pixels, capture_output=True)
    if child.returncode:
        raise RuntimeError(f"a fresh process could not run {flags}:\n{child.stderr.decode(errors='replace')}")
    decided_s, peak_mb = json.loads(child.stdout.splitlines()[-1])
    return Startup(decided_s - started_s, peak_mb)


def _peak_mb() -> Optional[float]:
    """Peak resident memory. It comes from /proc, as getrusage would count the parent's memory too."""
    status = Path("/proc/self/status")
    found = re.search(r"VmHWM:\s*(\d+) kB", status.read_text()) if status.exists() else None
    return int(found[1]) * 1024 / 1e6 if found else None


def _main(job: str) -> None:
    flags, rig_fields, times_s = json.loads(job)
    rig = Rig(*rig_fields)
    step = live_step(flags, rig)
    images = np.empty((2, rig.height, rig.width, 3), np.uint8)
    decided_s = []
    for time_s in times_s:
        sys.stdin.buffer.readinto(images)  # type: ignore[union-attr]
        step(Frame(time_s, images[0], images[1]))
        decided_s.append(time.time())
    print(json.dumps([decided_s[0], _peak_mb()]))


if __name__ == "__main__":
    _main(sys.argv[1])
