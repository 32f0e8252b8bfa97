"""Reads OpenCV's calibration files. The format fixes no key names, so the usual ones are all accepted."""

import re
from typing import Any, Dict, List, Mapping, Optional, Sequence, Tuple

import numpy as np

from .model import (
    METRES_PER_UNIT,
    PINHOLE_TERM_COUNTS,
    Calibration,
    CalibrationFault,
    Camera,
    Mode,
    Size,
    camera_of,
    matrix_of,
    number,
    numbers,
    raw_behind,
    raw_pair,
    rectified_mode,
    rotation_of,
    size_of,
)

# Names in lower case and without punctuation. An eye's mark may come before or after them.
MATRIX = ("m", "k", "cm", "mtx", "cameramatrix", "intrinsic", "intrinsics", "intrinsicmatrix")
DISTORTION = (
    *("d", "dist", "distcoeff", "distcoeffs", "distcoefs"),
    *("distortion", "distortioncoeffs", "distortioncoefficients"),
)
ROTATION = ("r", "rot", "rotation", "rotationmatrix")
TRANSLATION = ("t", "trans", "translation", "translationvector")
RECTIFICATION = ("r", "rect", "rectification")
PROJECTION = ("p", "proj", "projmatrix", "projection", "projectionmatrix")
SIZE = ("imagesize", "imgsize", "framesize", "size", "resolution")
VERSION_KEY, VERSION = "jink_calibration_version", 1  # in the files of `jink calib make`
USUAL_KEYS = "M1, D1, M2, D2, R and T"

Entry = Tuple[Any, str]  # a value, and its key


class _Keys:
    """The entries of all the files together."""

    def __init__(self, tables: Sequence[Mapping[str, Any]]) -> None:
        self._entries: Dict[str, List[Entry]] = {}
        for table in tables:
            for key, value in table.items():
                self._entries.setdefault(re.sub("[^a-z0-9]", "", key), []).append((value, key))
        from_zero = any(f"{name}0" in self._entries for name in MATRIX + PROJECTION)
        self._marks = (("0" if from_zero else "1", "l", "left"), ("1" if from_zero else "2", "r", "right"))

    def find(self, *names: str) -> Optional[Entry]:
        for name in names:
            if name in self._entries:
                first, *others = self._entries[name]
                if any(other[0] != first[0] for other in others):
                    raise CalibrationFault(
                        f"{_shown(first[1])} is in two files; give one calibration, with {USUAL_KEYS}"
                    )
                return first[0], _shown(first[1])
        return None

    def of_eyes(self, names: Sequence[str], usual: str) -> List[Entry]:
        """Returns the left and right entries, or none. A missing one has no value, and the usual key."""
        found = [
            self.find(*(key for name in names for mark in marks for key in (name + mark, mark + name)))
            for marks in self._marks
        ]
        return [entry or (None, f"{usual}{eye}") for eye, entry in enumerate(found, 1)] if any(found) else []


def read_opencv(tables: Sequence[Mapping[str, Any]], lens: Optional[str]) -> Calibration:
    """Reads one calibration. `lens` is the `camera.lens` setting, for files that name no lens model."""
    keys = _Keys(tables)
    version = keys.find(VERSION_KEY.replace("_", ""))
    if version and number(*version) != VERSION:
        raise CalibrationFault(f"version {version[0]}, but this jink reads {VERSION}; upgrade jink")
    size = _size(keys)
    rectified = _rectified_mode(keys, size)
    modes = [mode for mode in (_raw_mode(keys, size, lens, rectified), rectified) if mode is not None]
    if not modes:
        raise CalibrationFault(f"no camera matrix here; give every file of a calibration, with {USUAL_KEYS}")
    unit = keys.find("baselineunit")
    if unit and str(unit[0]).lower() not in METRES_PER_UNIT:
        raise CalibrationFault(f"baseline_unit is {unit[0]!r}; write m, cm or mm")
    return Calibration("OpenCV", modes, METRES_PER_UNIT[unit[0].lower()] if unit else None)


def _raw_mode(
    keys: _Keys, size: Optional[Size], lens: Optional[str], rectified: Optional[Mode]
) -> Optional[Mode]:
    matrices, only = keys.of_eyes(MATRIX, "M"), keys.find(*MATRIX)
    turns = keys.of_eyes(RECTIFICATION, "R")
    rotation, shift = keys.find(*ROTATION), keys.find(*TRANSLATION)
    if not matrices:
        if rectified and (turns or rotation):
            # Half of a pair of files: taking raw frames for rectified ones would give wrong depths.
            raise CalibrationFault("M1, D1, M2 and D2 are missing; give the file of intrinsics too")
        if only is None:
            return None
        distortion = keys.find(*DISTORTION) or (None, "the distortion")
        return Mode("raw", size, (_camera(keys, only, distortion, lens),))
    distortions = keys.of_eyes(DISTORTION, "D") or [(None, "D1"), (None, "D2")]
    cameras = [_camera(keys, *entries, lens) for entries in zip(matrices, distortions)]
    if rotation and shift:
        pose = np.eye(4)
        pose[:3, :3] = rotation_of(*rotation)
        pose[:3, 3] = numbers(shift[0], f"the baseline {shift[1]}", 3)
        return raw_pair("raw", size, cameras, pose)
    if rectified and turns:
        cameras = [camera._replace(rotation=rotation_of(*turn)) for camera, turn in zip(cameras, turns)]
        return raw_behind(rectified, "raw", size, cameras)
    raise CalibrationFault("R or T is missing, so there is no baseline; give the file of extrinsics too")


def _camera(keys: _Keys, matrix: Entry, distortion: Entry, lens: Optional[str]) -> Camera:
    named, flag = keys.find("distortionmodel"), keys.find("fisheyemodel", "fisheye")
    if named:
        lens = named[0]
    elif flag:
        lens = "fisheye" if str(flag[0]).lower() in ("1", "1.0", "true") else "pinhole"
    checked = matrix_of(*matrix)
    terms = numbers(*distortion, *PINHOLE_TERM_COUNTS)
    if lens is None and terms.size == 4 and terms.any():
        raise CalibrationFault(
            f"{distortion[1]} has four terms, which fits two lens models; "
            "add --set camera.lens=fisheye or --set camera.lens=pinhole"
        )
    return camera_of(checked, terms, distortion[1], lens or "pinhole")


def _rectified_mode(keys: _Keys, size: Optional[Size]) -> Optional[Mode]:
    projections, reprojection = keys.of_eyes(PROJECTION, "P"), keys.find("q")
    if projections:
        return rectified_mode("rectified", size, projections)
    if reprojection is None:
        return None
    # Q takes (x, y, disparity, 1) to (x - cx, y - cy, f, (disparity + right cx - cx) / baseline).
    q = numbers(*reprojection, 16).reshape(4, 4)
    if q[3, 2] == 0:
        raise CalibrationFault("Q holds no baseline; calibrate again")
    focal, centre_x, centre_y, baseline = q[2, 3], -q[0, 3], -q[1, 3], float(1 / q[3, 2])
    centres_x = (centre_x, centre_x + q[3, 3] * baseline)
    cameras = tuple(Camera(matrix_of([focal, focal, x, centre_y], "Q")) for x in centres_x)
    return Mode("rectified", size, cameras, baseline, rectified=True)


def _size(keys: _Keys) -> Optional[Size]:
    width, height = (keys.find(f"image{side}", side, f"left{side}") for side in ("width", "height"))
    if width or height:
        sides = [number(*(width or (None, "image_width"))), number(*(height or (None, "image_height")))]
        return size_of(sides, "the size")
    size, shape = keys.find(*SIZE), keys.find("shape", "imageshape")
    if size:
        return size_of(*size)
    # NumPy's shape is height, width and perhaps channels.
    return size_of(numbers(*shape, 2, 3)[1::-1], shape[1]) if shape else None


def _shown(key: str) -> str:
    """Spells a key for a message: keys arrive in lower case, but OpenCV's short ones are capitals."""
    return key.upper() if len(key) <= 2 else key
