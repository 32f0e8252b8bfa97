"""The detectors by name. To add one, write an `evidence.Detector` and give it a line here."""

import importlib
from typing import Any, Callable, Dict, Literal, NamedTuple, Optional

from ...errors import InputError


class DetectorSpec(NamedTuple):
    """How to make a detector, and what it needs and may do."""

    make: Callable[..., Any]  # (rig, mask, backend, dehaze) -> Detector
    eyes: int
    may_fly: bool = False  # the published models raise too many false alarms
    with_one_eye: Optional[str] = None  # the detector that carries on when a pair loses a camera
    network: Literal["no", "advises", "decides"] = "no"


def _lazy(module: str, name: str) -> Callable[..., Any]:
    """A constructor that imports its module when it is called, since each detector brings its kernels."""
    return lambda *arguments: getattr(importlib.import_module(module, __package__), name)(*arguments)


DETECTORS: Dict[str, DetectorSpec] = {
    "stereo": DetectorSpec(_lazy(".stereo", "StereoDetector"), 2, may_fly=True, with_one_eye="mono"),
    "mono": DetectorSpec(_lazy(".mono", "MonoDetector"), 1, may_fly=True, network="advises"),
    "bilgmd": DetectorSpec(_lazy(".lgmd", "BiLgmd"), 2, with_one_eye="lgmd"),
    "lgmd": DetectorSpec(_lazy(".lgmd", "Lgmd"), 1),
    "net": DetectorSpec(_lazy(".mono", "ClusterDetector"), 1, network="decides"),
}


def chosen_name(name: str, eyes: int) -> str:
    """Resolves "auto" to the default detector for this many cameras."""
    return name if name != "auto" else "stereo" if eyes == 2 else "mono"


def kind_of(name: str, eyes: int = 2) -> DetectorSpec:
    """Looks a detector up. Refuses a name that is unknown, or that needs more cameras than there are."""
    spec = DETECTORS.get(chosen_name(name, eyes))
    if spec is None:
        raise InputError(f"detector.name cannot be {name!r}; give {' or '.join(['auto', *DETECTORS])}")
    if spec.eyes > eyes:
        raise InputError(
            f"detector {name} needs two cameras; add the right one or --side-by-side, or use --detector "
            + (spec.with_one_eye or "mono")
        )
    return spec
