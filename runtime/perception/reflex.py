"""A frame in, a threat out: the chosen detector on the chosen backend, and the tracker."""

import math
import time
from typing import List, Optional, cast

import numpy as np

from ..camera.calibration.read import POSSIBLE_BASELINE_M
from ..camera.frame import Frame, Rig, check_size, checked_bgr
from ..errors import InputError
from ..settings import DEFAULTS, Settings
from .detector_set import DetectorSet
from .detectors import DETECTORS, chosen_name
from .evidence import Detector, Evidence
from .settings import MountSettings
from .startup import StartupFallback, start_detectors
from .threat import FreeSpace, Threat
from .tracking.tracker import Tracker

_ONE_CAMERA_GAP_S = 0.011  # frames closer than this differ too little for one camera, which skips them
_MOUNTING_TOLERANCE_DEG = 15


def camera_to_body(mount: MountSettings) -> np.ndarray:
    """The rotation from (right, down, forward) of the camera to (forward, right, down) of the aircraft."""
    rotation = np.eye(3)
    for (a, b), degrees in (((0, 1), mount.yaw_deg), ((2, 0), mount.pitch_deg), ((1, 2), mount.roll_deg)):
        step, cos, sin = np.eye(3), math.cos(math.radians(degrees)), math.sin(math.radians(degrees))
        step[a, a], step[a, b], step[b, a], step[b, b] = cos, -sin, sin, cos
        rotation = rotation @ step
    return np.ascontiguousarray(rotation[:, [1, 2, 0]])


class Reflex:
    """Runs a detector and the tracker on each frame. `name` is the detector that it chose.

    Every kernel is loaded once it is made.
    """

    def __init__(
        self,
        rig: Rig,
        settings: Settings = DEFAULTS,
        mask: Optional[np.ndarray] = None,
        detector: Optional[Detector] = None,
        live: bool = False,
        unattended: bool = False,
    ) -> None:
        """A given `detector` replaces the whole `DetectorSet`.

        A `live` reflex never waits: not for the network, nor to load kernels when it loses an eye.
        `fallbacks` lists what failed at the start; if `unattended`, even a forced choice may fall back.
        """
        check_rig(rig, mask)
        self.rig, self.name = rig, chosen_name(settings.detector.name, rig.eyes)
        self._size, self._paired = (rig.width, rig.height), rig.eyes == 2
        self._acts_on_one_camera = settings.detector.act_on_one_camera
        self.evidence = Evidence()  # the last frame's
        self.stage_ms = {"detect": 0.0, "track": 0.0}  # likewise
        to_body = camera_to_body(settings.mount)
        self.detector_set: Optional[DetectorSet] = None
        self.backend = "cpu"  # the tracker's; a given detector chooses its own
        self.fallbacks: List[StartupFallback] = []
        if not detector:
            self.detector_set, self.backend, self.fallbacks = start_detectors(
                rig, settings, mask, to_body, live, unattended
            )
        self.detector: Detector = detector or cast(Detector, self.detector_set)
        self.tracker = Tracker(rig, settings.alarm, to_body)
        blank = np.zeros((rig.height, rig.width, 3), np.uint8)
        if live or rig.eyes == 1:
            self.step(Frame(-math.inf, blank, None))
        if rig.eyes == 2:
            self.step(Frame(-math.inf, blank, blank))
        self.free_space.distance_m((1.0, 0.0, 0.0))

    @property
    def free_space(self) -> FreeSpace:
        return self.tracker.free_space

    @property
    def inhibit_reason(self) -> Optional[str]:
        """Why its escapes should not be flown, if there is a reason."""
        eye = self.tracker.lone_eye
        if eye is not None and not self._acts_on_one_camera:
            lost = self.rig.eyes == 2 and not (self.name in DETECTORS and DETECTORS[self.name].eyes == 1)
            return f"{'left' if eye else 'right'} camera lost" if lost else "act_on_one_camera is off"
        wrong = self.tracker.mounting_error_deg > _MOUNTING_TOLERANCE_DEG
        return "camera is not as [mount] says" if wrong else None

    def step(self, frame: Frame, attitude: Optional[np.ndarray] = None) -> Optional[Threat]:
        """Processes a frame, and returns the most urgent object, if any.

        `attitude` rotates body axes into north, east, down. A stereo rig that has lost an eye gives None for
        it, and the other carries on.
        """
        frame = self._checked(frame)
        if attitude is not None and np.asarray(attitude).shape != (3, 3):
            raise InputError(f"the attitude must be a 3 x 3 rotation, not of shape {np.shape(attitude)}")
        tracker, began_s = self.tracker, time.perf_counter()
        monocular = self.name == "mono" or (
            self.name == "stereo" and (frame.left is None or frame.right is None)
        )
        if (
            monocular
            and tracker.lone_eye is not None
            and 0 < frame.time_s - tracker.time_s < _ONE_CAMERA_GAP_S
        ):
            self.evidence = Evidence(lone_eye=tracker.lone_eye)
            self.stage_ms["detect"] = self.stage_ms["track"] = 0.0
            return tracker.threat
        self.evidence = self.detector.detect(frame, tracker.expect(frame.time_s, attitude))
        detected_s = time.perf_counter()
        threat = tracker.update(self.evidence)
        self.stage_ms["detect"] = 1000 * (detected_s - began_s)
        self.stage_ms["track"] = 1000 * (time.perf_counter() - detected_s)
        return threat

    def _checked(self, frame: Frame) -> Frame:
        time_s, left, right = frame
        if math.isnan(time_s):
            raise InputError("a frame's time_s is NaN; give its capture time in seconds")
        right = checked_bgr(right, self._size) if self._paired and right is not None else None
        return Frame(
            float(time_s),
            left if left is None and right is not None else checked_bgr(left, self._size),
            right,
        )

    def close(self) -> None:
        """Ends a live network's thread."""
        if self.detector_set and self.detector_set.network:
            self.detector_set.network.close()


def check_rig(rig: Rig, mask: Optional[np.ndarray]) -> None:
    """Refuses a rig or mask that would make the kernels, which check no bounds, read out of range."""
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
