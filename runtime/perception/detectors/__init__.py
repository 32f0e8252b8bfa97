"""The detectors by name. To add one, write an `evidence.Detector` and give it a line here."""

import importlib
from typing import Any, Callable, Dict, Literal, NamedTuple, Optional

from ...errors import InputError


class DetectorSpec(NamedTuple):
    make: Callable[..., Any]  # (rig, mask, backend, dehaze) -> Detector
    eyes: int
    may_fly: bool = False  # the published models raise too many false alarms
    with_one_eye: Optional[str] = None  # the detector that carries on when a pair loses a camera
    network: Literal["no", "advises", "decides"] = "no"


def _in(module: str, name: str) -> Callable[..., Any]:
    """Imported when it is chosen, since each brings its kernels."""
    return lambda *arguments: getattr(importlib.import_module(module, __package__), name)(*arguments)


DETECTORS: Dict[str, DetectorSpec] = {
    "stereo": DetectorSpec(_in(".stereo", "StereoDetector"), 2, may_fly=True, with_one_eye="mono"),
    "mono": DetectorSpec(_in(".mono", "MonoDetector"), 1, may_fly=True, network="advises"),
    "bilgmd": DetectorSpec(_in(".lgmd", "BiLgmd"), 2, with_one_eye="lgmd"),
    "lgmd": DetectorSpec(_in(".lgmd", "Lgmd"), 1),
    "net": DetectorSpec(_in(".mono", "ClusterDetector"), 1, network="decides"),
}


def chosen_name(name: str, eyes: int) -> str:
    return name if name != "auto" else "stereo" if eyes == 2 else "mono"


def kind_of(name: str, eyes: int = 2) -> DetectorSpec:
    """Refuses a name that is unknown, or that needs more cameras than there are."""
    kind = DETECTORS.get(chosen_name(name, eyes))
    if kind is None:
        raise InputError(f"detector.name cannot be {name!r}; give {' or '.join(['auto', *DETECTORS])}")
    if kind.eyes > eyes:
        raise InputError(
            f"detector {name} needs two cameras; add the right one or --side-by-side, or use --detector "
            + (kind.with_one_eye or "mono")
        )
    return kind
