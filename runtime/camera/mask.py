"""Loads the mask of the pixels that detectors must ignore, such as propellers."""

import functools
from pathlib import Path
from typing import List, Optional

import cv2
import numpy as np

from ..errors import InputError
from .calibration.fit import same_shape
from .files.stills import read_image
from .frame import Rig
from .rectify import outside_frame
from .settings import CameraSettings

HIDDEN = 255
_MAX_GREY_SHARE = 0.25  # room for a soft brush


def load_mask(settings: CameraSettings, rig: Rig) -> Optional[np.ndarray]:
    """Returns uint8 [eye, y, x] in rectified coordinates, non-zero where hidden; None if nothing is."""
    size = rig.width, rig.height
    mask = np.zeros((rig.eyes, rig.height, rig.width), np.uint8)
    if settings.mask is not None:
        for eye, drawn in enumerate(_drawn_eyes(Path(settings.mask), rig)):
            # Whatever a hidden pixel bleeds into is hidden too.
            hidden = cv2.resize(drawn, size, interpolation=cv2.INTER_AREA)
            if rig.source_px is not None:
                hidden = cv2.remap(hidden, rig.source_px[eye], None, cv2.INTER_LINEAR)
            mask[eye][hidden > 0] = HIDDEN
    if rig.source_px is not None:
        mask[outside_frame(rig.source_px, size)] = HIDDEN
    if mask.all(axis=(1, 2)).any():
        raise InputError(f"{settings.mask}: hides a whole eye; paint white only over what to ignore")
    return mask if mask.any() else None


def _drawn_eyes(path: Path, rig: Rig) -> List[np.ndarray]:
    """Reads the user's picture, and returns each eye's mask at the picture's own size."""
    picture = read_image(path, cv2.IMREAD_UNCHANGED)
    height, width = picture.shape[:2]
    if same_shape((width, height), (rig.width, rig.height)):
        return [_hidden(path, picture)] * rig.eyes
    if width % 2 == 0 and same_shape((width // 2, height), (rig.width, rig.height)):
        return np.hsplit(_hidden(path, picture), 2)[: rig.eyes]
    raise InputError(
        f"{path}: the mask is {width}x{height}; make it {rig.width}x{rig.height} like the frames, "
        "or twice as wide for both eyes side by side"
    )


def _hidden(path: Path, picture: np.ndarray) -> np.ndarray:
    """Thresholds the picture, and refuses one that does not look like a mask."""
    channels = cv2.split(cv2.convertScaleAbs(picture, alpha=255 / np.iinfo(picture.dtype).max))
    whiteness = functools.reduce(np.maximum, channels[:3])
    if len(channels) == 4:  # what is transparent is seen
        whiteness = np.minimum(whiteness, channels[3])
    if cv2.countNonZero(cv2.inRange(whiteness, (32,), (223,))) > _MAX_GREY_SHARE * whiteness.size:  # type: ignore[call-overload]
        raise InputError(f"{path}: much of this mask is grey, as in a photograph; paint white on plain black")
    hidden = cv2.threshold(whiteness, 127, HIDDEN, cv2.THRESH_BINARY)[1]
    if not hidden.any() and any(map(np.ptp, channels)):
        raise InputError(f"{path}: nothing in this mask is white; paint what to ignore in full white")
    return hidden
