"""What every source hands to the loop."""

from typing import NamedTuple, Optional

import numpy as np

MIN_SIZE_PX, MAX_SIZE_PX = (64, 48), (8192, 8192)  # of one eye


class Frame(NamedTuple):
    """One capture. Images are C-contiguous uint8 BGR, and valid only until the next frame is asked for.

    One camera has no `right`. In a live run, either eye of a pair is None while it is lost.
    """

    time_s: float
    left: np.ndarray
    right: Optional[np.ndarray]


class FrameEvent(NamedTuple):
    """One turn of the loop: a frame, or word of why there is none."""

    number: int  # of the newest frame, counted from 0; a gap shows that frames were skipped
    time_s: float  # on the autopilot link's clock: when the frame was exposed, or without one, now
    frame: Optional[Frame]
    inhibit_reason: Optional[str] = None  # why the aircraft must not be moved, in a few words for the pilot
    age_s: Optional[float] = None  # from the exposure to this frame event
    skew_s: Optional[float] = None  # how much later the right of two cameras stamps its frames
