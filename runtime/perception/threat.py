"""What perception concludes from a frame."""

import math
from typing import NamedTuple, Optional, Tuple

import numpy as np

Vector = Tuple[float, float, float]
Box = Tuple[int, int, int, int]


class Threat(NamedTuple):
    """The most urgent object. Vectors are in the body frame: forward, right, down."""

    alarm: bool
    box: Optional[Box]  # x, y, width, height in the rectified left image; None while out of view
    depth_m: Optional[float]
    ttc_s: Optional[float]
    escape: Optional[Vector] = None  # a unit vector, with an alarm only
    fixed: bool = False  # an obstacle that stands still, so that the escape is to brake
    miss_m: Optional[Vector] = None  # where it will pass, from the aircraft
    velocity_mps: Optional[Vector] = None  # its velocity relative to the aircraft, at contact
    path: Optional[Vector] = None  # that velocity's direction, when one camera cannot tell its size


class FreeSpace(NamedTuple):
    """A frame's coarse depth map, with what it takes to measure distances in it. It lasts until the next."""

    inverse_depth: Optional[np.ndarray] = None  # None where nothing is seen in depth
    lens: Optional[np.ndarray] = None  # one `LENS` record
    camera_to_body: Optional[np.ndarray] = None
    radius_m: float = 0.0  # the aircraft's

    def distance_m(self, direction: Vector) -> float:
        """How far the aircraft could go along a body-frame unit vector. What is not seen counts as free."""
        if self.inverse_depth is None or self.camera_to_body is None:
            return math.inf
        from .tracking.obstacles import BINS, free_metres  # Numba is slow to import

        heading = tuple(np.dot(direction, self.camera_to_body).tolist())
        return free_metres(self.lens, self.inverse_depth, heading, self.radius_m, np.empty((3, BINS)))


UNSEEN = FreeSpace()
