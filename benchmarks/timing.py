"""From lists of times to the figures that a benchmark shows."""

from contextlib import contextmanager
from typing import Any, Dict, Iterator, List, Mapping, Sequence

import cv2
import numpy as np


@contextmanager
def one_thread() -> Iterator[None]:
    """For OpenCV. jink's kernels never use more."""
    threads = cv2.getNumThreads()
    cv2.setNumThreads(1)
    try:
        yield
    finally:
        cv2.setNumThreads(threads)


def summary(name: str, times_ms: Sequence[float]) -> Dict[str, Any]:
    p50_ms, p99_ms = np.percentile(times_ms, [50, 99]).tolist()
    return {"name": name, "frames": len(times_ms), "p50_ms": p50_ms, "p99_ms": p99_ms}


def beside_peer(times_ms: Mapping[str, Sequence[float]], peer: str, field: str) -> List[Dict[str, Any]]:
    """Each one's `summary`, with the peer's median over its own as `field`."""
    records = [summary(name, times) for name, times in times_ms.items()]
    return [{**record, field: float(np.median(times_ms[peer])) / record["p50_ms"]} for record in records]
