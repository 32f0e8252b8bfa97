"""The shipped weights: a hidden and an output layer for tracks with a depth, and for those with a size."""

from functools import lru_cache
from pathlib import Path
from typing import Tuple

import numpy as np

WEIGHTS = Path(__file__).with_name("default.npz")
SENSORS = ("stereo", "mono")  # indexed by `by_size`


@lru_cache(maxsize=None)
def load_weights(by_size: bool) -> Tuple[np.ndarray, np.ndarray]:
    with np.load(WEIGHTS) as arrays:
        return arrays[f"{SENSORS[by_size]}_hidden"], arrays[f"{SENSORS[by_size]}_output"]
