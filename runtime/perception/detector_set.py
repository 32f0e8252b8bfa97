"""The chosen detector, the network and the UAV spotter, run as one `Detector`."""

import logging
from typing import TYPE_CHECKING, Dict, List, Optional, Set, Tuple

import numpy as np

from ...kernels import records
from ...kernels.cuda.driver import one_frame
from ...kernels.program import Backend
from ..camera.frame import Frame, Rig
from ..settings import Settings
from .detectors import DETECTORS, kind_of
from .evidence import Detector, Evidence, NetworkOutput

if TYPE_CHECKING:
    from .network.stage import Network
    from .uav import UavStage

log = logging.getLogger(__name__)

SPOTTER, DEHAZING, NETWORK = "UAV spotter", "dehazing", "network"


class DetectorSet:
    """Runs the detector that suits the eyes present, then the UAV spotter and the network.

    `extras` names the optional parts, the least needed first, and `working` those that run now.

    When `live`, it has a detector ready for each lone eye and for frames that are not dehazed, and it drops a
    network or spotter that fails. Otherwise each detector is made when it is first needed.
    """

    def __init__(
        self,
        rig: Rig,
        settings: Settings,
        mask: Optional[np.ndarray],
        backend: Backend,
        camera_to_body: np.ndarray,
        live: bool,
    ) -> None:
        self._spec = spec = kind_of(settings.detector.name, rig.eyes)
        self._rig, self._mask, self._backend, self._live = rig, mask, backend, live
        self._camera_to_body = camera_to_body
        self._detectors: Dict[Tuple[Optional[int], bool], Detector] = {}  # by lone eye, and dehazing
        dehaze, usual = settings.detector.dehaze, None if spec.eyes == 2 else 0
        self._last = self._detector(usual, dehaze)
        for eye in {usual, *range(rig.eyes)} if live else ():
            for dehazed in {dehaze, False}:
                self._detector(eye, dehazed)

        self.network: Optional[Network] = None
        self._spotter: Optional[UavStage] = None
        if settings.uav.enabled:
            from . import uav

            self._spotter = uav.UavStage(rig, settings.uav, mask, backend)
        fitted = {SPOTTER: self._spotter, DEHAZING: dehaze}
        self.working: Set[str] = {name for name, part in fitted.items() if part}
        self.extras: List[str] = [name for name in fitted if name in self.working]
        self._network_box = np.zeros(4, np.float32)
        self._forecast = np.zeros(records.MOTION_FIELDS, np.float32)
        self._forecast[records.GAIN] = 1

    def add_network(self, network: "Network") -> None:
        self.network = network
        self.working.add(NETWORK)
        if self._spec.network != "decides":
            self.extras.append(NETWORK)

    def detect(self, frame: Frame, expected: np.ndarray) -> Evidence:
        with one_frame:
            return self._detect(frame, expected)

    def _detect(self, frame: Frame, expected: np.ndarray) -> Evidence:
        time_s, left, right = frame
        paired = self._spec.eyes == 2 and left is not None and right is not None
        eye = None if paired else int(left is None)
        detector = self._detector(eye, DEHAZING in self.working)
        if eye is None:
            evidence = detector.detect(frame, expected)
            if detector is not self._last and evidence.motion is not None:  # its last frame is an old one
                self._forecast[: records.GAIN] = expected[: records.GAIN]
                evidence = evidence._replace(motion=self._forecast)
        else:
            evidence = detector.detect(Frame(time_s, frame[1 + eye], None), expected)  # type: ignore[arg-type]
            evidence = evidence._replace(lone_eye=float(eye))
        self._last = detector
        if left is None:  # the rest are made for the left eye
            return evidence
        part = SPOTTER
        try:
            if self._spotter and part in self.working:
                evidence = evidence._replace(uav_boxes=self._spotter.detect(time_s, left))
            part = NETWORK
            if self.network and part in self.working:
                evidence = self._with_network(evidence, self.network.step(time_s, left))
        except Exception as error:
            if not (self._live and part in self.extras):
                raise
            self.working.remove(part)
            self.extras.remove(part)
            log.error("the %s has failed, and jink goes on without it: %s", part, error)
        return evidence

    def pause(self, extra: str) -> None:
        self.working.discard(extra)

    def resume(self, extra: str) -> None:
        if extra in self.extras:  # unless it has failed since
            self.working.add(extra)

    def _with_network(self, evidence: Evidence, output: Optional[NetworkOutput]) -> Evidence:
        if not output:
            return evidence
        self._network_box[:] = output.box or 0
        evidence = evidence._replace(network=output.imminent, network_box=self._network_box)
        if self._spec.network == "decides":
            return evidence._replace(verdict=self._last.decide(output, self._camera_to_body))  # type: ignore[attr-defined]
        return evidence

    def _detector(self, eye: Optional[int], dehaze: bool) -> Detector:
        """The detector for one eye alone, or with None for the pair. It is made on first use."""
        if (eye, dehaze) not in self._detectors:
            spec, rig, mask = self._spec, self._rig, self._mask
            if eye is not None:
                spec = DETECTORS[spec.with_one_eye] if spec.with_one_eye else spec
                rig = rig._replace(baseline_m=0.0, source_px=_of_eye(rig.source_px, eye))
                mask = _of_eye(mask, eye)
            self._detectors[eye, dehaze] = spec.make(rig, mask, self._backend, dehaze)
        return self._detectors[eye, dehaze]


def _of_eye(both: Optional[np.ndarray], eye: int) -> Optional[np.ndarray]:
    return None if both is None else both[eye : eye + 1]
