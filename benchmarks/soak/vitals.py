"""What a process holds, by tenths of a run, and whether any of it grows."""

import os
from pathlib import Path
from typing import List, NamedTuple, Sequence

TENTHS = 10
_EARLY, _LATE = slice(1, 4), slice(-3, None)  # the first tenth fills the caches
_SLACK_MB = 3.0  # five bytes a frame, over a million
_SLACK_LATENCY = 1.25


class Held(NamedTuple):
    mb: float  # resident, but for the frames' shared slots, which are of a fixed size and touched slowly
    descriptors: int
    threads: int


class Tenth(NamedTuple):
    """Each process's figures are the medians of its samples."""

    frames: int  # so far, as are the next two
    alarms: int
    dodges: int
    loop_mb: float
    loop_descriptors: int
    loop_threads: int
    recorder_mb: float
    recorder_descriptors: int
    recorder_threads: int
    p50_ms: float  # from a frame until it is recorded, in CPU time, which other programs disturb less
    p99_ms: float
    disk_mb: float


def held_by(pid: int) -> Held:
    status = dict(line.split(":", 1) for line in Path(f"/proc/{pid}/status").read_text().splitlines())
    resident_kb, shared_kb = (int(status.get(name, "0").split()[0]) for name in ("VmRSS", "RssShmem"))
    return Held(
        (resident_kb - shared_kb) * 0.001024, len(os.listdir(f"/proc/{pid}/fd")), int(status["Threads"])
    )


def growth(tenths: Sequence[Tenth]) -> List[str]:
    """A figure has grown if all of the last three tenths are above all of the second to the fourth."""
    found = []
    for name in Tenth._fields[Tenth._fields.index("loop_mb") : Tenth._fields.index("disk_mb")]:
        early = max(getattr(tenth, name) for tenth in tenths[_EARLY])
        late = min(getattr(tenth, name) for tenth in tenths[_LATE])
        limit = early * _SLACK_LATENCY if name.endswith("_ms") else early + _SLACK_MB * name.endswith("_mb")
        if late > limit:
            found.append(f"{name} grew from {early:.4g} to {late:.4g}")
    return found
