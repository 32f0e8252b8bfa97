"""The UAV spotter as a stage of the loop."""

from typing import List, Optional

import numpy as np

from ...kernels.program import Backend
from ..apps.uav.settings import UavSettings
from ..apps.uav.silhouette import MAX_TRACKS, SilhouetteTracker
from ..apps.uav.spotter import JinkSpotter, load_model
from ..apps.uav.tracks import Drone
from ..camera.frame import Rig
from ..errors import InputError


class UavStage:
    """Spots drones in the left frame, and follows them so that their size can be measured."""

    def __init__(self, rig: Rig, settings: UavSettings, mask: Optional[np.ndarray], backend: Backend) -> None:
        model = load_model(settings.model)
        if model.method != "jink":
            raise InputError(
                f"{settings.model}: the paper's boxes are too coarse to show a drone coming; "
                "for uav.model, train without --method paper"
            )
        self._spotter = JinkSpotter(model.forest, rig, settings.min_score, backend)
        self._tracker, self._mask = SilhouetteTracker(rig), mask
        self._boxes = np.zeros((MAX_TRACKS, 5), np.float32)

    def detect(self, time_s: float, image: np.ndarray) -> np.ndarray:
        """Returns `Evidence.uav_boxes` for the left frame as it was captured."""
        drones = self._unmasked(self._spotter.find(image, time_s))
        drones = self._unmasked(self._tracker.update(time_s, image, drones))
        self._boxes.fill(0)
        for row, drone in zip(self._boxes, drones):
            for field, value in enumerate(drone):
                row[field] = value
        return self._boxes

    def _unmasked(self, drones: List[Drone]) -> List[Drone]:
        if self._mask is None:
            return drones
        return [each for each in drones if not self._mask[0, int(each.centre.imag), int(each.centre.real)]]
