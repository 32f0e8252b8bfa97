"""Detects drones in frames, by jink's method or the paper's."""

import math
from pathlib import Path
from typing import List, Optional, Union

import cv2
import numpy as np

from ....kernels.program import Backend, CpuRunner, Program
from ....kernels.uav.motion import NOW, OLD, RECENT
from ....kernels.uav.paper import CELL_PX, PaperPlan
from ....kernels.uav.plan import SLOTS, SpotterPlan
from ....kernels.uav.proposals import DRONES
from ....models.uav.forest import Forest
from ....models.uav.model import MAX_MB, SpotterModel, decode, general_model
from ...camera.frame import Frame, Rig, checked_bgr
from ...common.files import read_bytes
from ...errors import InputError
from ...perception.preprocess import Preprocessor
from .settings import MIN_SCORE
from .tracks import MAX_DRONES, Drone, DroneTracker, non_maximum_suppression

_SALIENT = 0.75  # of the saliency map's maximum
_MIN_PX, _MAX_MEGAPIXELS = 48, 64
_SPACING_S = 0.19  # between the frames that are kept
_OLD_S = 1.2
MAX_AGE_S = 10.0


def check_size(width: int, height: int, name: object) -> None:
    if min(width, height) < _MIN_PX or width * height > _MAX_MEGAPIXELS * 10**6:
        raise InputError(
            f"{name}: {width}x{height}, but the spotter takes from {_MIN_PX} pixels a side to "
            f"{_MAX_MEGAPIXELS} megapixels; resize the pictures"
        )


class Spotter:
    """Finds drones in the frames of one camera. `model` is from `jink uav train`, or else the general one."""

    def __init__(
        self,
        width: int,
        height: int,
        model: Union[SpotterModel, str, Path, None] = None,
        min_score: float = MIN_SCORE,
        backend: Backend = CpuRunner,
    ) -> None:
        check_size(width, height, "the frames")
        self.size = (width, height)
        if not 0 <= min_score <= 1:
            raise InputError(f"min_score is {min_score}; give 0 to 1")
        method, forest = model if isinstance(model, SpotterModel) else load_model(model)
        rig = Rig(width, height, width, width / 2, height / 2, 0.0)  # only its size matters
        self._method = (PaperSpotter if method == "paper" else JinkSpotter)(forest, rig, min_score, backend)

    def find(self, image: np.ndarray, time_s: float) -> List[Drone]:
        """Returns the drones in a uint8 BGR frame, best first. A time that does not rise resets it."""
        return self._method.find(checked_bgr(image, self.size), float(time_s))


class JinkSpotter:
    """Proposals, Random Forest, non-maximum suppression and tracking. Boxes are in the rectified image."""

    def __init__(self, forest: Forest, rig: Rig, min_score: float, backend: Backend) -> None:
        self._rig, self._min_score, self._preprocessor = rig, min_score, Preprocessor(rig, count=1)
        self._plan = plan = SpotterPlan(self._preprocessor.left)
        self._history, self._tracker = FrameHistory(), DroneTracker()
        steps = [*self._preprocessor.steps, *plan.feature_steps(), *plan.classifier_steps(forest)]
        inputs = (*self._preprocessor.inputs, plan.slots)
        self._run = backend(Program(steps, inputs, (plan.counts, plan.drones)))
        self._run(*inputs)

    def find(self, image: np.ndarray, time_s: float) -> List[Drone]:
        time_s = time_s if math.isfinite(time_s) else -1e9  # a warm-up
        self._run(*self._preprocessor.of(Frame(time_s, image, None)), self._history.advance(time_s))
        detections = []
        for x, y, half_x, half_y, score in self._plan.drones[: self._plan.counts[DRONES]].tolist():
            left, top = max(x - half_x, 0.0), max(y - half_y, 0.0)
            right, bottom = min(x + half_x, self._rig.width), min(y + half_y, self._rig.height)
            detections.append(Drone(left, top, right - left, bottom - top, score))
        drones = self._tracker.update(time_s, non_maximum_suppression(detections))
        return [drone for drone in drones if drone.score >= self._min_score]


class PaperSpotter:
    """The published spotter. `saliency` is the last frame's map, with a cell for each 8 x 8 pixels."""

    def __init__(self, forest: Forest, rig: Rig, min_score: float, backend: Backend) -> None:
        self._min_score, self._preprocessor = min_score, Preprocessor(rig, count=1)
        plan = PaperPlan(self._preprocessor.left)
        self.saliency = plan.scores.reshape(plan.shape)
        steps = [*self._preprocessor.steps, *plan.feature_steps(), *plan.classifier_steps(forest)]
        self._run = backend(Program(steps, self._preprocessor.inputs, (plan.scores,)))
        self._run(*self._preprocessor.inputs)

    def find(self, image: np.ndarray, time_s: float) -> List[Drone]:
        self._run(*self._preprocessor.of(Frame(time_s, image, None)))
        return salient_regions(self.saliency, CELL_PX, self._min_score)


def salient_regions(saliency: np.ndarray, cell_px: float, min_score: float) -> List[Drone]:
    """Boxes the connected components of the thresholded saliency map, as the paper does.

    Each scores the map's maximum times its sum over the largest region's sum.
    """
    peak = float(saliency.max())
    if peak < min_score or peak <= 0:
        return []
    salient = saliency >= _SALIENT * peak
    ys, xs = np.divmod(np.flatnonzero(salient), saliency.shape[1])
    labels = cv2.connectedComponents(salient.view(np.uint8))[1][ys, xs]
    sums, cells = np.bincount(labels, saliency[ys, xs]), np.column_stack([xs, ys]).astype(np.int32)
    drones = []
    for label in np.argsort(-sums, kind="stable")[: min(len(sums) - 1, MAX_DRONES)]:
        x, y, width, height = (cell_px * side for side in cv2.boundingRect(cells[labels == label]))
        drones.append(Drone(x, y, width, height, peak * float(sums[label] / sums.max())))
    return drones


class FrameHistory:
    """Chooses the two earlier frames for frame differencing by their age, whatever the frame rate."""

    def __init__(self) -> None:
        self.slots = np.zeros(3, np.int32)
        self._stored_s = [-math.inf] * SLOTS

    def advance(self, time_s: float) -> np.ndarray:
        """Returns the `slots` that `kernels.uav.motion` needs for the frame at `time_s`."""
        stored_s = self._stored_s
        if not 0 < time_s - max(stored_s) < MAX_AGE_S:
            stored_s[:] = [-math.inf] * SLOTS
        spare, *others = sorted(range(SLOTS), key=stored_s.__getitem__)
        usable = [slot for slot in others if time_s - stored_s[slot] < MAX_AGE_S]  # oldest first
        for which, age_s in ((RECENT, _SPACING_S), (OLD, _OLD_S)):
            aged = [slot for slot in usable if time_s - stored_s[slot] >= age_s]
            self.slots[which] = aged[-1] if aged else usable[0] if usable else -1
        self.slots[NOW] = spare
        if time_s - max(stored_s) >= _SPACING_S:
            stored_s[spare] = time_s
        return self.slots


def load_model(path: Optional[Union[str, Path]]) -> SpotterModel:
    """Loads a model file, or the general model if there is no path."""
    if path is None:
        return general_model()
    try:
        return decode(read_bytes(Path(path), MAX_MB))
    except ValueError as error:
        raise InputError(f"{path}: {error}") from None
