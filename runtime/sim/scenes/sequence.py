"""The interface that rendered scenes and the LGMD paper's stimuli share: stereo frames with ground truth."""

from abc import ABC, abstractmethod
from copy import deepcopy
from typing import Any, Dict, Iterator, List, NamedTuple, Optional, Tuple

import numpy as np

from ...camera.frame import Frame, Rig
from .geometry import Pose

Box = Tuple[float, float, float, float]


class GroundTruth(NamedTuple):
    """One object at one time, in the left camera."""

    box: Optional[Box]  # x, y, width, height, clipped to the image; None out of view
    depth_m: float  # of its centre, along the optical axis
    ttc_s: Optional[float]  # to its closest approach; None before its launch and afterwards
    visible: bool  # some of it is within the view of both eyes


class StereoSequence(ABC):
    """A seeded stereo sequence with its ground truth."""

    kind: str
    seed: int
    rig: Rig
    fps: float
    duration_s: float
    mask: Optional[np.ndarray] = None  # uint8 [eye, y, x]; non-zero is hidden

    @abstractmethod
    def render(self, time_s: float) -> Frame:
        """Renders the stereo pair at any time, into buffers that the next call reuses."""

    @abstractmethod
    def truth(self, time_s: float) -> List[GroundTruth]:
        """Returns one entry for each object, always in the same order."""

    @abstractmethod
    def metadata(self) -> Dict[str, Any]:
        """Returns what holds for the whole sequence, in JSON's types."""

    def pose(self, time_s: float) -> Pose:
        return Pose(np.zeros(3), np.eye(3))

    @property
    def times_s(self) -> List[float]:
        return [index / self.fps for index in range(int(np.ceil(self.duration_s * self.fps - 1e-9)))]

    def frames(self) -> Iterator[Frame]:
        return map(self.render, self.times_s)

    def clone(self) -> "StereoSequence":
        """Returns a copy that another thread may render at the same time."""
        return deepcopy(self)

    def _clipped_box(self, x0: float, y0: float, x1: float, y1: float) -> Optional[Box]:
        x0, y0 = max(x0, -0.5), max(y0, -0.5)
        x1, y1 = min(x1, self.rig.width - 0.5), min(y1, self.rig.height - 0.5)
        return (float(x0), float(y0), float(x1 - x0), float(y1 - y0)) if x0 < x1 and y0 < y1 else None
