"""Stereo rectification: builds the rig and its remap tables from a calibration, and maps boxes back."""

import math
from typing import Sequence, Tuple

import cv2
import numpy as np

from ..errors import InputError
from .calibration.fit import fit_mode
from .calibration.model import CalibrationFault, Camera, Size, matrix_of
from .calibration.read import Paths, read_calibration, reported_for
from .frame import Rig
from .settings import CameraSettings

# The ideal focal length, as a share of the captured one, is the shortest of these that leaves no pixel
# without a source. Shorter would cost a fisheye its detail ahead, and longer would cost the view.
FOCAL_SHARES = np.arange(75, 121) / 100
SURVEY_POINTS = 33
MIN_SEEN_SHARE = 0.6
# A resize that rounds a side stretches the pixels about this much, in both eyes alike.
SQUARE_TOLERANCE = 0.005
SAME_TOLERANCE_PX = 0.01


def load_rig(
    paths: Paths, width: int, height: int, grey: bool, settings: CameraSettings, stereo: bool = True
) -> Rig:
    """Returns the rig for frames of this size. `grey` picks between KITTI's two pairs.

    One camera takes the left half of a stereo calibration, and without any `camera.field_of_view_deg`.
    """
    if not paths:
        if stereo:
            raise InputError("stereo needs a calibration; give it with --calib FILE or camera.calibration")
        focal_px = max(width, height) / 2 / math.tan(math.radians(settings.field_of_view_deg) / 2)
        return Rig(width, height, focal_px, (width - 1) / 2, (height - 1) / 2, 0.0)
    calibration = read_calibration(paths, settings, left_only=not stereo)
    with reported_for(paths):
        mode = fit_mode(calibration.modes, (width, height), grey, settings)
        if stereo and mode.baseline is None:
            raise CalibrationFault(
                "this is one camera, with no baseline; for stereo give both cameras' files, each with --calib"
            )
        return _rig_of(mode.cameras, (width, height), mode.baseline or 0.0)


def captured_box(rig: Rig, box: Sequence[float]) -> Tuple[int, int, int, int]:
    """Returns the box (x, y, width, height) in the captured left image that holds this rectified one."""
    x, y, width, height = box
    columns, rows = _span(x, x + width, rig.width), _span(y, y + height, rig.height)
    if rig.source_px is not None:
        patch = rig.source_px[0, rows, columns]
        # The map is monotonic, so its extremes lie on the box's outline.
        left, right = float(patch[:, 0, 0].min()), float(patch[:, -1, 0].max())
        top, bottom = float(patch[0, :, 1].min()), float(patch[-1, :, 1].max())
        columns = _span(round(left), round(right) + 1, rig.width)
        rows = _span(round(top), round(bottom) + 1, rig.height)
    return columns.start, rows.start, columns.stop - columns.start, rows.stop - rows.start


def outside_frame(source_px: np.ndarray, size: Size) -> np.ndarray:
    """Says which of these (x, y) lie beyond the centres of a frame's outermost pixels."""
    x, y, slack = source_px[..., 0], source_px[..., 1], SAME_TOLERANCE_PX
    return (x < -slack) | (x > size[0] - 1 + slack) | (y < -slack) | (y > size[1] - 1 + slack)


def _span(start: float, stop: float, limit: int) -> slice:
    """Rounds a range outwards to whole pixels within the image, and at least one."""
    first = min(max(math.floor(start), 0), limit - 1)
    return slice(first, min(max(math.ceil(stop), first + 1), limit))


def _rig_of(cameras: Sequence[Camera], size: Size, baseline_m: float) -> Rig:
    left, right = cameras[0], cameras[-1]
    if all(map(_is_ideal, cameras)):
        # The left eye stays as it is, and the right one moves if its centre differs.
        ideal = left.matrix
        is_rectified = np.allclose(left.matrix, right.matrix, rtol=0, atol=SAME_TOLERANCE_PX)
    else:
        ideal, is_rectified = _ideal_matrix(cameras, size), False
    if _seen_share(cameras, ideal, size) < MIN_SEEN_SHARE:
        raise CalibrationFault(
            ("the eyes share too little of their view, or " if baseline_m else "")
            + "the distortion folds the image; calibrate again, with the board in every corner"
        )
    source_px = None if is_rectified else np.stack([_source_px(camera, ideal, size) for camera in cameras])
    return Rig(*size, float(ideal[0, 0]), float(ideal[0, 2]), float(ideal[1, 2]), baseline_m, source_px)


def _is_ideal(camera: Camera) -> bool:
    return (
        not camera.fisheye
        and not camera.distortion.any()
        and np.allclose(camera.rotation, np.eye(3), rtol=0, atol=1e-6)
        and math.isclose(camera.matrix[0, 0], camera.matrix[1, 1], rel_tol=SQUARE_TOLERANCE)
    )


def _ideal_matrix(cameras: Sequence[Camera], size: Size) -> np.ndarray:
    """Returns the camera matrix of the widest view that both eyes fill, aimed between their centres."""
    middle = (np.array(size) - 1) / 2
    rays = np.array([camera.rotation @ np.linalg.solve(camera.matrix, [*middle, 1]) for camera in cameras])
    aim = (rays[:, :2] / rays[:, 2:]).mean(axis=0)
    captured_px = np.mean([camera.matrix.diagonal()[:2] for camera in cameras])
    for focal_px in captured_px * FOCAL_SHARES:
        ideal = matrix_of([focal_px, focal_px, *(middle - focal_px * aim)], "the rectified camera")
        if _seen_share(cameras, ideal, size) == 1:
            break
    return ideal


def _seen_share(cameras: Sequence[Camera], ideal: np.ndarray, size: Size) -> float:
    """Returns the share of the rectified image that both eyes see; 0 if the distortion folds it."""
    to_grid = np.diag([*((SURVEY_POINTS - 1) / (np.array(size) - 1)), 1])
    grid = np.stack(
        [_source_px(camera, to_grid @ ideal, (SURVEY_POINTS, SURVEY_POINTS)) for camera in cameras]
    )
    unfolded = (np.diff(grid[..., 0], axis=2) > 0).all() and (np.diff(grid[..., 1], axis=1) > 0).all()
    return 1 - float(outside_frame(grid, size).any(axis=0).mean()) if unfolded else 0.0


def _source_px(camera: Camera, ideal: np.ndarray, size: Size) -> np.ndarray:
    build = cv2.fisheye.initUndistortRectifyMap if camera.fisheye else cv2.initUndistortRectifyMap
    return np.dstack(build(camera.matrix, camera.distortion, camera.rotation, ideal, size, cv2.CV_32FC1))
