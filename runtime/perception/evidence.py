"""The one shape in which detectors report to the tracker."""

from typing import NamedTuple, Optional, Protocol

import numpy as np

from ...kernels.program import Backend
from ..camera.frame import Frame
from ..camera.rig import Rig
from .threat import Threat


class Evidence(NamedTuple):
    """What a detector found in one frame. The arrays are its own, and it writes them again next frame.

    `kernels.records` names their fields. A detector leaves out what it does not measure.
    """

    motion: Optional[np.ndarray] = None  # the camera's own, since the last frame
    sightings: Optional[np.ndarray] = None  # a row for each object
    nearness: Optional[np.ndarray] = None  # a coarse map of 1 / depth in metres, negative where unknown
    verdict: Optional[Threat] = None  # from a published model that has a decision rule of its own


class Detector(Protocol):
    def __init__(self, rig: Rig, mask: Optional[np.ndarray], backend: Backend) -> None:
        """Allocates and warms up. `mask` is uint8 [eye, y, x], rectified, and non-zero where hidden."""

    def look(self, frame: Frame, expected: np.ndarray) -> Evidence:
        """`expected` is the tracker's forecast of the motion and the sightings; it may be ignored."""
