"""Built engines on disk: a line with the format, the precision and a checksum, then TensorRT's plan."""

import hashlib
import os
import re
from pathlib import Path
from typing import NamedTuple, Optional

from ...common.files import atomic_write

_FORMAT = b"jink-engine-1"


class Built(NamedTuple):
    precision: str
    plan: bytes


def engine_path(folder: Optional[str], model: bytes, version: str, gpu: str) -> Path:
    """An engine fits one model, one version of TensorRT and one kind of GPU."""
    usual = Path(os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")) / "jink"
    name = f"{hashlib.sha256(model).hexdigest()[:16]}-tensorrt-{version}-{gpu}"
    return Path(folder or usual) / (re.sub(r"[^\w.]+", "-", name, flags=re.ASCII) + ".engine")


def _heading(built: Built) -> bytes:
    digest = hashlib.sha256(built.precision.encode() + built.plan).hexdigest()
    return _FORMAT + f" {built.precision} {digest}".encode()


def read_engine(path: Path) -> Optional[Built]:
    """None unless it is whole: TensorRT may crash on a plan that a power cut has damaged."""
    try:
        heading, _, plan = path.read_bytes().partition(b"\n")
    except OSError:
        return None
    return next(
        (each for each in (Built("FP16", plan), Built("FP32", plan)) if _heading(each) == heading), None
    )


def write_engine(path: Path, built: Built) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    with atomic_write(path) as draft:
        draft.write_bytes(_heading(built) + b"\n" + built.plan)
