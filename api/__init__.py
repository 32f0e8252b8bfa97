"""What users' programs may rely on (docs/researcher/python.md). Each name is imported on first use."""

import importlib
from typing import TYPE_CHECKING, Any, List

_HOMES = {
    "..runtime.camera.frame": ["Frame", "Rig"],
    "..runtime.camera.rectify": ["captured_box"],
    "..runtime.errors": ["InputError"],
    "..runtime.apps.haze.dehazer": ["Dehazer", "dehaze"],
    "..runtime.loop": ["Outcome"],
    "..runtime.perception.reflex": ["Reflex"],
    "..runtime.perception.threat": ["Threat"],
    "..runtime.record.flight.reading": ["Moment", "read_flight"],
    "..runtime.settings": ["load_settings"],
    "..runtime.apps.uav.spotter": ["Spotter"],
    "..runtime.apps.uav.tracks": ["Drone"],
    ".gestures": ["GestureDecoder"],
    ".own_detector": ["Found", "add_detector"],
    ".sources": ["read_rig", "replay", "run"],
}
_HOME_OF = {name: module for module, names in _HOMES.items() for name in names}
__all__ = sorted(_HOME_OF)

if TYPE_CHECKING:  # the same, for editors
    from ..runtime.apps.haze.dehazer import Dehazer, dehaze
    from ..runtime.apps.uav.spotter import Spotter
    from ..runtime.apps.uav.tracks import Drone
    from ..runtime.camera.frame import Frame, Rig
    from ..runtime.camera.rectify import captured_box
    from ..runtime.errors import InputError
    from ..runtime.loop import Outcome
    from ..runtime.perception.reflex import Reflex
    from ..runtime.perception.threat import Threat
    from ..runtime.record.flight.reading import Moment, read_flight
    from ..runtime.settings import load_settings
    from .gestures import GestureDecoder
    from .own_detector import Found, add_detector
    from .sources import read_rig, replay, run


def __getattr__(name: str) -> Any:
    if name not in _HOME_OF:
        raise AttributeError(f"{__name__} has no {name}")
    return getattr(importlib.import_module(_HOME_OF[name], __name__), name)


def __dir__() -> List[str]:
    return __all__
