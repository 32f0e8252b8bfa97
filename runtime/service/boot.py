"""Prepares for an unattended start: the settings that the service runs with, and its compiled kernels."""

import os
from contextlib import closing
from pathlib import Path
from typing import Iterator, List, Tuple

from msgspec.structs import replace

from ..errors import InputError
from ..settings import BRIDGE_SECTIONS, Settings

SETTINGS_FILE = Path("/etc/jink/jink.toml")
# A mistake in these must not leave the aircraft unguarded.
SPARE_SECTIONS = (*BRIDGE_SECTIONS, "record", "view")
# At boot nobody has typed `--act` for this flight, so the switch is how the pilot says so.
_NEEDED_TO_ACT = ("autopilot", "clear_m", "switch_channel")
_WIDTH, _HEIGHT = 640, 480  # kernels are compiled for types, so any size serves all


def missing_to_act(settings: Settings) -> List[str]:
    """Returns the settings that `flight.act` needs beside it, and that are unset."""
    flight = settings.flight
    return [f"flight.{key}" for key in _NEEDED_TO_ACT if flight.act and getattr(flight, key) is None]


def service_settings(settings: Settings) -> Settings:
    """Returns the settings as the service uses them: always recording, and warn-only while one is missing."""
    if missing_to_act(settings):
        settings = replace(settings, flight=replace(settings.flight, act=False))
    if not settings.flight.act:
        settings = replace(settings, flight=replace(settings.flight, plan=None))
    if settings.record.folder is None:
        folder = Path(os.environ.get("STATE_DIRECTORY", "/var/lib/jink"), "recordings")
        settings = replace(settings, record=replace(settings.record, folder=str(folder)))
    return settings


def precompile(settings: Settings) -> Iterator[Tuple[str, List[str]]]:
    """Fills the kernel cache at install, so that the first boot compiles nothing.

    It covers two cameras and one, as either may be fitted, and the CPU too, in case the GPU fails at some
    boot. Yields a line for each, with its fallbacks.
    """
    import numpy as np

    from ..camera.frame import Rig
    from ..perception.reflex import Reflex

    on_cpu = replace(
        settings,
        detector=replace(settings.detector, backend="cpu"),
        network=replace(settings.network, engine="onnxruntime"),
    )
    errors = []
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
            errors.append(error)
    if len(errors) == 2:
        raise errors[0]
