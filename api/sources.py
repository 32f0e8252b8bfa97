"""`jink replay` and `jink run` as calls, and the rig that they would use."""

import os
from pathlib import Path
from typing import ContextManager, Optional, Union

from ..runtime.camera.frame import Rig, check_size
from ..runtime.camera.rectify import load_rig
from ..runtime.errors import InputError
from ..runtime.pipeline import Pipeline, open_replay, open_run
from ..runtime.record.folder import is_recording
from ..runtime.settings import DEFAULTS, Settings

Name = Union[str, Path]


def replay(
    *sources: Name, settings: Settings = DEFAULTS, record: Optional[Name] = None
) -> ContextManager[Pipeline]:
    """Runs the loop over every frame of videos or image folders. It never talks to an autopilot."""
    names = [os.fspath(source) for source in sources]
    if names and is_recording(names[0]):
        raise InputError(f"{names[0]} is a recording; read it with read_flight")
    return open_replay(names, settings, Path(record) if record else None)


def run(
    *sources: Name, settings: Settings = DEFAULTS, record: Optional[Name] = None
) -> ContextManager[Pipeline]:
    """Runs the live loop, which dodges if the settings say so."""
    return open_run([os.fspath(source) for source in sources], settings, Path(record) if record else None)


def read_rig(width: int, height: int, eyes: int, settings: Settings = DEFAULTS, grey: bool = False) -> Rig:
    """Reads the rig for frames of this size from `camera.calibration`. `grey` picks a KITTI pair."""
    if eyes not in (1, 2):
        raise InputError(f"eyes is {eyes!r}; give 1 or 2")
    check_size(width, height)
    return load_rig(settings.camera.calibration, width, height, grey, settings.camera, eyes == 2)
