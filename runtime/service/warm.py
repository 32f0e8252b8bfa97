"""Compiles at install what the service would otherwise compile at its first boot."""

from contextlib import closing
from typing import Iterator, List, Tuple

import numpy as np
from msgspec.structs import replace

from ..camera.rig import Rig
from ..errors import InputError
from ..perception.reflex import Reflex
from ..settings import Settings

_WIDTH, _HEIGHT = 640, 480  # kernels are compiled for types, so any size serves all


def warm(settings: Settings) -> Iterator[Tuple[str, List[str]]]:
    """Starts the reflex for two cameras and for one, as either may be fitted, and on the CPU too in case the
    GPU fails at some boot. Yields a line for each, with its fallbacks.
    """
    on_cpu = replace(
        settings,
        detector=replace(settings.detector, backend="cpu"),
        network=replace(settings.network, engine="onnxruntime"),
    )
    refusals = []
    for name, baseline_m, eyes in (("two cameras", 0.12, 2), ("one camera", 0.0, 1)):
        source_px = np.zeros((eyes, _HEIGHT, _WIDTH, 2), np.float32)
        source_px[:] = np.dstack(np.meshgrid(np.arange(_WIDTH), np.arange(_HEIGHT)))
        rig = Rig(_WIDTH, _HEIGHT, 420.0, (_WIDTH - 1) / 2, (_HEIGHT - 1) / 2, baseline_m, source_px)
        try:
            for each in (settings, on_cpu):
                with closing(Reflex(rig, each, live=True, unattended=True)) as reflex:
                    yield f"compiled for {name}, on {reflex.backend}", [*map(str, reflex.fallbacks)]
                if reflex.backend.startswith("cpu"):
                    break
        except InputError as error:  # a detector may serve only one of the two
            refusals.append(error)
    if len(refusals) == 2:
        raise refusals[0]
