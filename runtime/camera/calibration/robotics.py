"""The YAML formats of robotics tools: ROS camera_info, Kalibr and EuRoC. All are in metres."""

from typing import Any, Mapping, Optional, Sequence

import numpy as np

from .model import (
    RECOPY,
    Calibration,
    CalibrationFault,
    Camera,
    Mode,
    Size,
    camera_of,
    matrix_of,
    number,
    numbers,
    pose_of,
    raw_behind,
    raw_pair,
    rectified_mode,
    rotation_of,
    size_of,
)

Table = Mapping[str, Any]
# A printed CameraInfo message has shorter names than a saved file.
ROS_MESSAGE_KEYS = {
    "k": "camera_matrix",
    "d": "distortion_coefficients",
    "r": "rectification_matrix",
    "p": "projection_matrix",
    "width": "image_width",
    "height": "image_height",
}


def read_ros(tables: Sequence[Table]) -> Calibration:
    """One file for each camera. The right one is that whose projection matrix holds the baseline."""
    tables = [{ROS_MESSAGE_KEYS.get(key, key): value for key, value in table.items()} for table in tables]
    tables.sort(key=lambda table: abs(numbers(table.get("projection_matrix"), "projection_matrix", 12)[3]))
    size = _one_size(
        [
            size_of([number(t.get(key), key) for key in ("image_width", "image_height")], "the size")
            for t in tables
        ]
    )
    rectified = rectified_mode(
        "rectified", size, [(t["projection_matrix"], "projection_matrix") for t in tables]
    )
    cameras = [
        camera_of(
            matrix_of(table.get("camera_matrix"), "camera_matrix"),
            table.get("distortion_coefficients"),
            "distortion_coefficients",
            table.get("distortion_model") or "plumb_bob",
        )._replace(rotation=rotation_of(table.get("rectification_matrix"), "rectification_matrix"))
        for table in tables
    ]
    return Calibration("ROS camera_info", [raw_behind(rectified, "raw", size, cameras), rectified], 1.0)


def read_kalibr(chain: Table) -> Calibration:
    """A camera chain, of which cam0 is the left eye and cam1 the right."""
    tables = [chain[name] for name in ("cam0", "cam1") if name in chain]
    if not all(isinstance(table, dict) for table in tables):
        raise CalibrationFault(f"a camera of the chain is empty; {RECOPY}")
    pose = _kalibr_pose(*tables) if len(tables) == 2 else None
    return Calibration("Kalibr", [_raw_mode(tables, "distortion_coeffs", pose)], 1.0)


def read_euroc(tables: Sequence[Table]) -> Calibration:
    """One sensor.yaml for each camera. Their places on the body say which is the left."""
    pose = None
    if len(tables) == 2:
        first, second = (pose_of(table.get("t_bs"), "T_BS") for table in tables)
        pose = np.linalg.inv(second) @ first
        if pose[0, 3] > 0:
            tables, pose = tables[::-1], np.linalg.inv(first) @ second
    return Calibration("EuRoC", [_raw_mode(tables, "distortion_coefficients", pose)], 1.0)


def _kalibr_pose(left: Table, right: Table) -> np.ndarray:
    for key, from_imu in (("T_cam_imu", True), ("T_imu_cam", False)):
        if "t_cn_cnm1" not in right and key.lower() in right:
            first, second = (pose_of(table.get(key.lower()), key) for table in (left, right))
            return second @ np.linalg.inv(first) if from_imu else np.linalg.inv(second) @ first
    return pose_of(right.get("t_cn_cnm1"), "T_cn_cnm1")


def _raw_mode(tables: Sequence[Table], distortion_key: str, pose: Optional[np.ndarray]) -> Mode:
    cameras = [_camera(table, distortion_key) for table in tables]
    size = _one_size([size_of(table.get("resolution"), "resolution") for table in tables])
    return Mode("raw", size, tuple(cameras)) if pose is None else raw_pair("raw", size, cameras, pose)


def _camera(table: Table, distortion_key: str) -> Camera:
    projection = str(table.get("camera_model", "pinhole"))
    if projection.lower() != "pinhole":
        raise CalibrationFault(
            f"camera_model {projection!r} is not supported; calibrate as pinhole-radtan or pinhole-equi"
        )
    if "distortion_model" not in table:
        raise CalibrationFault(f"distortion_model is missing; {RECOPY}")
    matrix = matrix_of(table.get("intrinsics"), "intrinsics")
    return camera_of(matrix, table.get(distortion_key), distortion_key, table["distortion_model"])


def _one_size(sizes: Sequence[Size]) -> Size:
    if sizes[0] != sizes[-1]:
        both = " and ".join(f"{width}x{height}" for width, height in sizes)
        raise CalibrationFault(f"the eyes were calibrated at {both}; calibrate both at one size")
    return sizes[0]
