"""Fits intrinsics and extrinsics to chessboard views, refuses a poor fit, and saves it as OpenCV's YAML."""

import math
from contextlib import suppress
from pathlib import Path
from typing import Any, Dict, List, NamedTuple, Optional, Sequence

import cv2
import numpy as np

from ...common.files import atomic_write, check_output
from ...errors import InputError
from ..rectify import load_rig
from ..settings import CameraSettings
from .chessboard import MAX_VIEWS, MIN_VIEWS, BoardViews
from .model import CalibrationFault, Camera, Size
from .opencv import VERSION, VERSION_KEY

MAX_ERROR_SHARE = 0.5 / 640  # of the width, and never under half a pixel
_OUTLIER_TIMES, _MAX_DROPPED_SHARE = 2, 0.2
_FISHEYE_GAIN = 0.8  # a fisheye model is taken unasked only where it leaves this share of the error, or less
_FOCAL_AGREEMENT = 0.03
# OpenCV 5 moved these out of `cv2.fisheye`, and gave them other values.
_FLAGS: Any = cv2.fisheye if hasattr(cv2.fisheye, "CALIB_FIX_SKEW") else cv2


class CalibrationFit(NamedTuple):
    """One camera or a pair as fitted, with the reprojection errors."""

    size: Size
    cameras: Sequence[Camera]
    errors_px: np.ndarray  # the root mean square of each view
    rotation: Optional[np.ndarray] = None  # from the left camera's axes to the right one's
    translation_m: Optional[np.ndarray] = None

    @property
    def error_px(self) -> float:
        return math.sqrt(np.mean(self.errors_px**2))


def solve(views: BoardViews, lens: Optional[str]) -> CalibrationFit:
    """Fits the views, and drops outliers. Without a `lens`, it takes the lens model that fits best."""
    board = views.board
    if not views.corners:
        raise CalibrationFault(
            f"no picture shows a whole board of {board.across}x{board.down} inner corners to each camera; "
            "count the points where four squares meet, and give them with --board"
        )
    if lacking := views.lacking():
        raise CalibrationFault(f"the {len(views.corners)} different views are not enough; {lacking}")
    corners = np.array(views.corners[:: math.ceil(len(views.corners) / MAX_VIEWS)])
    limit_px = max(MAX_ERROR_SHARE * views.size[0], 0.5)
    fit = _fit(corners, views, lens == "fisheye")
    if lens is None and (fit is None or fit.error_px > limit_px / 2):
        fisheye = _fit(corners, views, True)
        if fit is None or (fisheye and fisheye.error_px < _FISHEYE_GAIN * fit.error_px):
            fit = fisheye
    fewest = max(MIN_VIEWS, (1 - _MAX_DROPPED_SHARE) * len(corners))
    while fit and len(corners) - 1 >= fewest and _has_outlier(fit.errors_px, limit_px):
        corners = np.delete(corners, fit.errors_px.argmax(), axis=0)
        fit = _fit(corners, views, fit.cameras[0].fisheye)
    if fit is None or not fit.error_px <= limit_px:
        error = f" by {fit.error_px:.2f} pixels, over {limit_px:.2f}" if fit else ""
        raise CalibrationFault(
            f"the fit misses the corners{error}; use a flat, stiff board in good light, hold it still, "
            "fix the focus, and take both eyes' pictures at one time"
        )
    _check_repeatable(fit, corners, views)
    return fit


def _has_outlier(errors_px: np.ndarray, limit_px: float) -> bool:
    return bool(errors_px.max() > max(_OUTLIER_TIMES * float(np.median(errors_px)), limit_px))


def _check_repeatable(fit: CalibrationFit, corners: np.ndarray, views: BoardViews) -> None:
    """Refuses a fit unless two halves of the views agree on the focal length.

    A small error proves little, as a far or frontal board fits any focal length.
    """
    for eye, camera in enumerate(fit.cameras):
        halves = [_fit(corners[start::2, eye : eye + 1], views, camera.fisheye) for start in (0, 1)]
        one, other = (half.cameras[0].matrix[0, 0] if half else math.nan for half in halves)
        if not math.isclose(one, other, rel_tol=_FOCAL_AGREEMENT):
            raise CalibrationFault(
                f"half of the views give a focal length of {one:.0f} pixels, and the others {other:.0f}; "
                "add views with the board nearer, and tilted further"
            )


def _fit(corners: np.ndarray, views: BoardViews, fisheye: bool) -> Optional[CalibrationFit]:
    """Returns the fit, or None where it does not converge. `corners` is [view, eye, corner, (x, y)]."""
    points_m = [views.board.points_m] * len(corners)
    eyes = [list(np.ascontiguousarray(eye)) for eye in corners.swapaxes(0, 1)]
    with suppress(cv2.error):
        lenses = [(_fisheye if fisheye else _pinhole)(points_m, eye, views.size) for eye in eyes]
        return lenses[0] if len(lenses) == 1 else _pair(points_m, eyes, lenses)
    return None


def _pinhole(points_m: List[np.ndarray], seen: List[np.ndarray], size: Size) -> CalibrationFit:
    _, matrix, distortion, *_, errors_px = cv2.calibrateCameraExtended(
        points_m, seen, size, np.eye(3), np.zeros(5)
    )
    return CalibrationFit(size, [Camera(matrix, distortion.ravel())], errors_px.ravel())


def _fisheye(points_m: List[np.ndarray], seen: List[np.ndarray], size: Size) -> CalibrationFit:
    points_m, seen = ([view[None].astype(np.float64) for view in each] for each in (points_m, seen))
    flags = _FLAGS.CALIB_RECOMPUTE_EXTRINSIC | _FLAGS.CALIB_FIX_SKEW
    _, matrix, distortion, rotations, translations = cv2.fisheye.calibrate(
        points_m, seen, size, np.eye(3), np.zeros(4), flags=flags
    )
    residuals_px = np.array(
        [
            cv2.fisheye.projectPoints(points, rotation, translation, matrix, distortion)[0].reshape(-1, 2)
            - view[0]
            for points, view, rotation, translation in zip(points_m, seen, rotations, translations)
        ]
    )
    errors_px = np.sqrt((residuals_px**2).sum(axis=2).mean(axis=1))
    return CalibrationFit(size, [Camera(matrix, distortion.ravel(), fisheye=True)], errors_px)


def _pair(
    points_m: List[np.ndarray], eyes: List[List[np.ndarray]], lenses: List[CalibrationFit]
) -> CalibrationFit:
    cameras, size = [lens.cameras[0] for lens in lenses], lenses[0].size
    models: List[Any] = []
    for eye, (matrix, distortion, fisheye, _) in enumerate(cameras):
        if fisheye:  # straightened first, so that one solver serves both kinds of lens
            eyes[eye] = [
                cv2.fisheye.undistortPoints(view[None], matrix, distortion, P=matrix).reshape(-1, 2)
                for view in eyes[eye]
            ]
        models += [matrix, np.zeros(5) if fisheye else distortion]
    solved = cv2.stereoCalibrateExtended(  # type: ignore[call-overload]
        points_m, *eyes, *models, size, np.eye(3), np.zeros((3, 1)), flags=cv2.CALIB_FIX_INTRINSIC
    )
    return CalibrationFit(size, cameras, np.sqrt((solved[-1] ** 2).mean(axis=1)), solved[5], solved[6])


def save(fit: CalibrationFit, path: Path) -> None:
    """Writes the fit, and loads it as `jink run` would before the file gets its name."""
    check_output(path, (), overwrite=False)
    with atomic_write(path) as draft:
        draft.write_text(_text(fit), encoding="utf-8")
        try:
            load_rig([draft], *fit.size, False, CameraSettings(), stereo=len(fit.cameras) == 2)
        except InputError as error:
            raise CalibrationFault(str(error)[len(f"{draft}: ") :]) from None


def _text(fit: CalibrationFit) -> str:
    entries: Dict[str, Any] = {
        VERSION_KEY: VERSION,
        "image_width": fit.size[0],
        "image_height": fit.size[1],
        "distortion_model": "fisheye" if fit.cameras[0].fisheye else "pinhole",
        "rms_error_px": round(fit.error_px, 3),
    }
    for mark, camera in zip(("",) if len(fit.cameras) == 1 else "12", fit.cameras):
        entries.update({f"M{mark}": camera.matrix, f"D{mark}": camera.distortion[None]})
    if fit.translation_m is not None:
        entries.update(R=fit.rotation, T=fit.translation_m, baseline_unit="m")
    storage = cv2.FileStorage(".yaml", cv2.FILE_STORAGE_WRITE | cv2.FILE_STORAGE_MEMORY)
    for key, value in entries.items():
        storage.write(key, value)
    return storage.releaseAndGetString()
