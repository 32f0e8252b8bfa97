"""Refuses what would make the kernels, which check no bounds, read astray or decide on nonsense."""

import math
from typing import Optional

import numpy as np

from ..camera.calibration.read import POSSIBLE_BASELINE_M
from ..camera.frame import MAX_SIZE_PX, MIN_SIZE_PX, Rig
from ..errors import InputError


def check_size(*size: int) -> None:
    fits = all(least <= side <= most for least, side, most in zip(MIN_SIZE_PX, size, MAX_SIZE_PX))
    if not (fits and all(isinstance(side, (int, np.integer)) for side in size)):
        least, most = ("x".join(map(str, limit)) for limit in (MIN_SIZE_PX, MAX_SIZE_PX))
        raise InputError(f"the rig is {size[0]}x{size[1]}; give whole pixels, from {least} to {most}")


def check_rig(rig: Rig, mask: Optional[np.ndarray]) -> None:
    check_size(rig.width, rig.height)
    if not (math.isfinite(sum(rig[2:6])) and rig.focal_px > 0 and rig.baseline_m >= 0):
        raise InputError(
            "the rig needs a focal_px above 0, a finite centre, and a baseline_m of 0 (one camera) or more"
        )
    if rig.baseline_m and not POSSIBLE_BASELINE_M[0] <= rig.baseline_m <= POSSIBLE_BASELINE_M[1]:
        raise InputError(f"the rig's baseline_m is {rig.baseline_m:g}, which no rig has; give it in metres")
    for name, array, tail in (("mask", mask, ()), ("source_px", rig.source_px, (2,))):
        shape = (rig.height, rig.width, *tail)
        if array is not None and (np.shape(array)[1:] != shape or len(array) < rig.eyes):
            raise InputError(f"the {name} must have the shape {(rig.eyes, *shape)}, not {np.shape(array)}")
