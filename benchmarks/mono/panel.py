"""The one-camera detector, its parts and the published models, side by side on the same frames."""

from typing import Dict, Optional

import msgspec
import numpy as np

from ...runtime.camera.frame import Frame, Rig
from ...runtime.perception.evidence import Evidence
from ...runtime.perception.reflex import Reflex
from ...runtime.perception.threat import Threat
from ...runtime.settings import Settings

# Each part has a tracker of its own, which is shown only these fields of the whole detector's evidence.
_PARTS = {"outlines": ("blobs",), "looms": ("looms",), "outlines+looms": ("blobs", "looms")}
_PEERS = ("net", "lgmd")


class _Part:
    def __init__(self, whole: Reflex, name: str) -> None:
        self._whole, self._fields = whole, ("motion", "lone_eye", *_PARTS[name])

    def detect(self, frame: Frame, expected: np.ndarray) -> Evidence:
        return Evidence(**{field: getattr(self._whole.evidence, field) for field in self._fields})


class Panel:
    def __init__(self, rig: Rig, settings: Settings, mask: Optional[np.ndarray], with_peers: bool) -> None:
        def named(name: str) -> Settings:
            detector = msgspec.structs.replace(settings.detector, name=name)
            return msgspec.structs.replace(settings, detector=detector)

        whole = Reflex(rig, named("mono"), mask)
        self._reflexes = {
            "mono": whole,
            **{name: Reflex(rig, named("mono"), detector=_Part(whole, name)) for name in _PARTS},
            **{name: Reflex(rig, named(name), mask) for name in _PEERS if with_peers},
        }
        self.names = list(self._reflexes)

    def alarms(self, frame: Frame, attitude: Optional[np.ndarray] = None) -> Dict[str, Threat]:
        threats = {name: reflex.step(frame, attitude) for name, reflex in self._reflexes.items()}
        return {name: threat for name, threat in threats.items() if threat and threat.alarm}
