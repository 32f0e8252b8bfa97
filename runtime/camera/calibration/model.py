"""The model that every calibration format is read into, and the checked parsers of its parts."""

from typing import Any, NamedTuple, Optional, Sequence, Tuple

import cv2
import numpy as np

METRES_PER_UNIT = {"m": 1.0, "cm": 0.01, "mm": 0.001}
PINHOLE_MODELS = ("pinhole", "plumb_bob", "rational_polynomial", "radtan", "radial-tangential", "none")
FISHEYE_MODELS = ("fisheye", "equidistant", "equi")
PINHOLE_TERM_COUNTS = (4, 5, 8, 12, 14)
_LARGEST = 1e15  # no calibration comes near it, and products of such numbers do not overflow
RECALIBRATE = "calibrate again"
RECOPY = "the file is cut off or was edited, so copy it again"

Size = Tuple[int, int]


class CalibrationFault(Exception):
    """A bad calibration. It gives the cause and the fix; `reported_for` adds the files' names."""


class Camera(NamedTuple):
    """One camera's intrinsics and rectifying rotation, in OpenCV's terms."""

    matrix: np.ndarray
    distortion: np.ndarray = np.zeros(5)
    fisheye: bool = False
    # From this camera's axes to those of the rectified pair.
    rotation: np.ndarray = np.eye(3)


class Mode(NamedTuple):
    """One way of capturing that a calibration describes: a resolution, a pair, raw or rectified."""

    name: str
    size: Optional[Size]
    cameras: Tuple[Camera, ...]
    # In the calibration's unit, positive when the second camera is on the right. None for one camera.
    baseline: Optional[float] = None
    rectified: bool = False
    # Set where a file has one pair for grey frames and another for colour.
    grey: Optional[bool] = None


class Calibration(NamedTuple):
    format: str
    modes: Sequence[Mode]  # the usual one first
    metres_per_unit: Optional[float]  # None where neither the file nor its format says


def numbers(value: Any, key: str, *counts: int) -> np.ndarray:
    """Parses a number, nested lists or a {rows, cols, data} table into a flat array of one of `counts`."""
    if isinstance(value, dict):
        value = value.get("data")
    if value is None:
        raise CalibrationFault(f"{key} is missing; {RECOPY}")
    try:
        flat = np.array(value, np.float64).ravel()
    except (TypeError, ValueError):
        flat = np.array([np.nan])
    if not (np.abs(flat) < _LARGEST).all():
        raise CalibrationFault(
            f"{key} holds NaN or something else that is no number; correct it or {RECALIBRATE}"
        )
    if flat.size not in counts:
        expected = " or ".join(map(str, counts))
        raise CalibrationFault(f"{key} has {flat.size} numbers instead of {expected}; {RECOPY}")
    return flat


def number(value: Any, key: str) -> float:
    return float(numbers(value, key, 1)[0])


def size_of(value: Any, key: str) -> Size:
    width, height = numbers(value, key, 2)
    if min(width, height) < 1 or max(width, height) > 65535 or width % 1 or height % 1:
        raise CalibrationFault(f"{key} is {width:g}x{height:g}; give the calibrated size in pixels")
    return int(width), int(height)


def matrix_of(value: Any, key: str) -> np.ndarray:
    """Parses a camera matrix from its nine numbers, or from fx, fy, cx and cy."""
    flat = numbers(value, key, 9, 4)
    if flat.size == 4:
        flat = np.array([flat[0], 0, flat[2], 0, flat[1], flat[3], 0, 0, 1])
    matrix = flat.reshape(3, 3)
    if min(matrix[0, 0], matrix[1, 1]) < 1 or not np.allclose(matrix.flat[[3, 6, 7, 8]], (0, 0, 0, 1)):
        raise CalibrationFault(f"{key} is no camera matrix; it must be fx 0 cx, 0 fy cy, 0 0 1, in pixels")
    return matrix


def rotation_of(value: Any, key: str) -> np.ndarray:
    """Parses a rotation matrix from its nine numbers, or from a Rodrigues vector."""
    flat = numbers(value, key, 9, 3)
    rotation = flat.reshape(3, 3) if flat.size == 9 else cv2.Rodrigues(flat)[0]
    if not np.allclose(rotation @ rotation.T, np.eye(3), atol=0.01) or np.linalg.det(rotation) < 0:
        raise CalibrationFault(f"{key} is no rotation; correct it or {RECALIBRATE}")
    return rotation


def pose_of(value: Any, key: str) -> np.ndarray:
    """Parses a 4x4 rigid transform, whose last row may be left out."""
    pose = np.eye(4)
    pose[:3] = numbers(value, key, 16, 12).reshape(-1, 4)[:3]
    rotation_of(pose[:3, :3], key)
    return pose


def camera_of(matrix: np.ndarray, distortion: Any, key: str, model: Any) -> Camera:
    """Makes a camera whose distortion, found under `key`, follows the lens model of that name."""
    name = str(model).strip().lower()
    if name in FISHEYE_MODELS:
        terms = numbers(distortion, key, 4, 5)
        if terms[4:].any():  # some tools pad to five
            raise CalibrationFault(f"{key} has five terms, but a fisheye lens has four; check the model")
        return Camera(matrix, terms[:4], fisheye=True)
    if name not in PINHOLE_MODELS:
        raise CalibrationFault(f"the lens model {model!r} is not supported; calibrate as pinhole or fisheye")
    terms = numbers(distortion, key, 0, *PINHOLE_TERM_COUNTS)
    return Camera(matrix, terms) if terms.size else Camera(matrix)


def raw_pair(name: str, size: Optional[Size], cameras: Sequence[Camera], right_from_left: np.ndarray) -> Mode:
    """Makes a mode of two cameras and the 4x4 transform from the left one's axes to the right one's."""
    rotation, shift = right_from_left[:3, :3].copy(), right_from_left[:3, 3:].copy()
    _check_level(shift[0, 0], shift[1, 0])
    if not shift.any():
        return Mode(name, size, tuple(cameras), 0.0)
    # The two rotations depend on the pose alone, so any lens will do, and a fisheye needs no case of its own.
    lens = np.eye(3), np.zeros(5)
    turns = cv2.stereoRectify(*lens, *lens, (2, 2), rotation, shift)[:2]
    turned = tuple(camera._replace(rotation=turn) for camera, turn in zip(cameras, turns))
    return Mode(name, size, turned, -float(np.copysign(np.linalg.norm(shift), shift[0, 0])))


def rectified_mode(name: str, size: Optional[Size], projections: Sequence[Tuple[Any, str]]) -> Mode:
    """Makes a mode of one or two rectified cameras, from their 3x4 projection matrices and keys."""
    matrices = [numbers(value, key, 12).reshape(3, 4) for value, key in projections]
    cameras = tuple(Camera(matrix_of(matrix[:, :3], key)) for matrix, (_, key) in zip(matrices, projections))
    if len(cameras) == 1:
        return Mode(name, size, cameras, rectified=True)
    left, right = (matrix[:2, 3] / matrix.diagonal()[:2] for matrix in matrices)
    _check_level(*(left - right))
    return Mode(name, size, cameras, float(left[0] - right[0]), rectified=True)


def raw_behind(rectified: Mode, name: str, size: Optional[Size], cameras: Sequence[Camera]) -> Mode:
    """Makes the raw mode that belongs to a rectified one. The cameras carry their own rotations."""
    return rectified._replace(name=name, size=size, cameras=tuple(cameras), rectified=False)


def _check_level(across: float, down: float) -> None:
    if abs(down) > abs(across):
        raise CalibrationFault("one camera is above the other; mount them side by side and calibrate again")
