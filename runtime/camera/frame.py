"""What every source hands to the loop."""

from typing import NamedTuple, Optional

import numpy as np


class Frame(NamedTuple):
    """One capture. Images are C-contiguous uint8 BGR, and valid only until the next frame is asked for."""

    time_s: float
    left: np.ndarray
    right: Optional[np.ndarray]
