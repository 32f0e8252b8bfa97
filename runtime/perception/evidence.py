"""The interface between detectors and the tracker."""

from typing import NamedTuple, Optional, Protocol, Tuple

import numpy as np

from ..camera.frame import Frame
from .threat import Threat


class Evidence(NamedTuple):
    """What a detector found in one frame. The detector owns the arrays, and overwrites them next frame.

    `kernels.records` names their fields. A detector leaves out what it does not measure. Recordings store
    these fields under the names in `record.flight.messages`.
    """

    motion: Optional[np.ndarray] = None  # the camera's own, since the last frame
    detections: Optional[np.ndarray] = None  # a row for each object
    inverse_depth: Optional[np.ndarray] = None  # a coarse map of 1 / depth in metres, negative where unknown
    verdict: Optional[Threat] = None  # from a published model that has a decision rule of its own
    blobs: Optional[np.ndarray] = None  # detections without a depth, whose size stands in for it
    looms: Optional[np.ndarray] = None  # a row for each surface that expands
    uav_boxes: Optional[np.ndarray] = None  # the UAV spotter's x, y, width, height, score; no width, no box
    network: Optional[float] = None  # the network's probability that a collision is coming
    network_box: Optional[np.ndarray] = None  # x, y, width, height of what the network attends to
    lone_eye: Optional[float] = None  # 0 or 1 when only the left or only the right camera was used


class Detector(Protocol):
    """Turns frames into `Evidence`. It is allocated and warmed up once it is made.

    A `mask` is uint8 [eye, y, x], rectified, and non-zero where hidden.
    """

    def detect(self, frame: Frame, expected: np.ndarray) -> Evidence:
        """Processes one frame. `expected`, the tracker's forecast of motion and objects, may be ignored."""


class NetworkOutput(NamedTuple):
    """The network's result for one frame. The paper's form leaves `box` and `ttc_s` None."""

    time_s: float  # when the frame that it judged was captured
    on_course: float  # the probability that something will hit within about a second
    imminent: float  # the probability that it will within half a second
    box: Optional[Tuple[float, float, float, float]]  # x, y, width, height in the rectified image
    ttc_s: Optional[float]
