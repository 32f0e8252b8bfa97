"""Who is timed. Each imports only what it needs, so that its ready time and memory are its own."""

from functools import partial
from typing import Callable, NamedTuple

from ..runtime.camera.frame import Frame, Rig

Step = Callable[[Frame], object]


class Contender(NamedTuple):
    description: str
    make: Callable[[Rig], Step]
    needs_gpu: bool = False
    is_peer: bool = False


def _reflex(detector: str, backend: str, rig: Rig) -> Step:
    from ..runtime.perception.reflex import Reflex
    from ..runtime.settings import load_settings

    settings = load_settings(flags={"detector.name": detector, "detector.backend": backend})
    return Reflex(rig, settings, live=True).step


def _peer(name: str, rig: Rig) -> Step:
    from . import peers

    return getattr(peers, name)(rig).step


CONTENDERS = {
    "jink": Contender("the default detector", partial(_reflex, "stereo", "cpu")),
    "jink-cuda": Contender("the same on the GPU", partial(_reflex, "stereo", "cuda"), needs_gpu=True),
    "bilgmd": Contender("the published model in jink's kernels", partial(_reflex, "bilgmd", "cpu")),
    "bilgmd-cuda": Contender("the same on the GPU", partial(_reflex, "bilgmd", "cuda"), needs_gpu=True),
    "opencv-bilgmd": Contender(
        "the published model in OpenCV calls", partial(_peer, "OpenCvBiLgmd"), is_peer=True
    ),
    "opencv-sgbm": Contender(
        "3-way, 64 disparities, the map alone", partial(_peer, "OpenCvSgbm"), is_peer=True
    ),
}
