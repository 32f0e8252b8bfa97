"""Reads the calibration formats of robotics tools: ROS camera_info, Kalibr, EuRoC, VINS and DepthAI."""

from pathlib import PurePath
from typing import Any, List, Mapping, Optional, Sequence, Tuple

import numpy as np

from .model import (
    METRES_PER_UNIT,
    PINHOLE_TERM_COUNTS,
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

Document = Mapping[str, Any]
# A printed CameraInfo message has shorter names than a saved file.
ROS_MESSAGE_KEYS = {
    "k": "camera_matrix",
    "d": "distortion_coefficients",
    "r": "rectification_matrix",
    "p": "projection_matrix",
    "width": "image_width",
    "height": "image_height",
}


def read_ros(tables: Sequence[Document]) -> Calibration:
    """Reads one file for each camera. The right one's projection matrix holds the baseline."""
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


def read_kalibr(chain: Document) -> Calibration:
    """Reads a camera chain, of which cam0 is the left eye and cam1 the right."""
    tables = [chain[name] for name in ("cam0", "cam1") if name in chain]
    if not all(isinstance(table, dict) for table in tables):
        raise CalibrationFault(f"a camera of the chain is empty; {RECOPY}")
    pose = _kalibr_pose(*tables) if len(tables) == 2 else None
    return Calibration("Kalibr", [_raw_mode(tables, "distortion_coeffs", pose)], 1.0)


def read_euroc(tables: Sequence[Document]) -> Calibration:
    """Reads one sensor.yaml for each camera. Their places on the body say which is the left."""
    pose = None
    if len(tables) == 2:
        first, second = (pose_of(table.get("t_bs"), "T_BS") for table in tables)
        pose = np.linalg.inv(second) @ first
        if pose[0, 3] > 0:
            tables, pose = tables[::-1], np.linalg.inv(first) @ second
    return Calibration("EuRoC", [_raw_mode(tables, "distortion_coefficients", pose)], 1.0)


def read_vins(tables: Sequence[Document], names: Sequence[str]) -> Calibration:
    """Reads one camodocal file for each camera, and for a pair the configuration that places them."""
    cameras = {name: table for name, table in zip(names, tables) if "projection_parameters" in table}
    config = next((table for table in tables if "cam0_calib" in table), None)
    eyes, pose = list(cameras.values()), None
    if config is not None:
        is_pair = "cam1_calib" in config and config.get("num_of_cam") != "1"
        wanted = [PurePath(str(config[f"cam{eye}_calib"])).name for eye in range(1 + is_pair)]
        if not cameras.keys() >= {*wanted}:
            raise CalibrationFault(f"the cameras are in {' and '.join(wanted)}; give those files too")
        eyes = [cameras[name] for name in wanted]
        if is_pair:
            left, right = (pose_of(config.get(f"body_t_cam{eye}"), f"body_T_cam{eye}") for eye in (0, 1))
            pose = np.linalg.inv(right) @ left
    elif len(tables) > 1:
        raise CalibrationFault("these cameras have no baseline; give the configuration with body_T_cam0 too")
    size = _one_size([size_of(_values(eye, "image_width", "image_height"), "the size") for eye in eyes])
    return Calibration("VINS", [_mode_of(size, list(map(_vins_camera, eyes)), pose)], 1.0)


def read_depthai(dump: Document) -> Calibration:
    """Reads an OAK's EEPROM as JSON. Each camera is placed, in centimetres, against another socket's."""
    try:
        cameras = {socket: dict(camera) for socket, camera in dump["cameradata"]}
        stereo = dump.get("stereorectificationdata") or {}
        sockets: List[Any] = [stereo.get(f"{side}camerasocket") for side in ("left", "right")]
        if not cameras.keys() >= {*sockets}:
            if len(cameras) != 1:
                raise CalibrationFault(
                    "stereoRectificationData names no left and right camera; calibrate again"
                )
            sockets = list(cameras)
        eyes, pose = [cameras[socket] for socket in sockets], None
        if len(sockets) == 2:
            (left_end, from_left), (right_end, from_right) = (_chained(cameras, each) for each in sockets)
            if left_end != right_end:
                raise CalibrationFault("no extrinsics join the left and the right camera; calibrate again")
            pose = np.linalg.inv(from_right) @ from_left
    except (AttributeError, KeyError, TypeError, ValueError):
        raise CalibrationFault(f"cameraData is not as DepthAI writes it; {RECOPY}") from None
    size = _one_size([size_of(_values(eye, "width", "height"), "the size") for eye in eyes])
    mode = _mode_of(size, list(map(_depthai_camera, eyes)), pose)
    return Calibration("DepthAI", [mode], METRES_PER_UNIT["cm"])


def _values(table: Any, *keys: str) -> List[float]:
    return [number(table.get(key) if isinstance(table, dict) else None, key) for key in keys]


def _vins_camera(table: Document) -> Camera:
    model, projection = str(table.get("model_type", "pinhole")), table["projection_parameters"]
    if model.lower() == "kannala_brandt":
        matrix = matrix_of(_values(projection, "mu", "mv", "u0", "v0"), "projection_parameters")
        return camera_of(matrix, _values(projection, "k2", "k3", "k4", "k5"), "k2 to k5", "fisheye")
    if model.lower() not in ("pinhole", "pinhole_full"):
        raise CalibrationFault(
            f"model_type {model!r} is not supported; calibrate as PINHOLE or KANNALA_BRANDT"
        )
    matrix = matrix_of(_values(projection, "fx", "fy", "cx", "cy"), "projection_parameters")
    distortion: Any = table.get("distortion_parameters")
    terms = _values(distortion, "k1", "k2", "p1", "p2")
    terms += [number(distortion.get(key, 0), key) for key in ("k3", "k4", "k5", "k6")]
    return camera_of(matrix, terms, "distortion_parameters", "pinhole")


def _depthai_camera(table: Document) -> Camera:
    kind = number(table.get("cameratype", 0), "cameraType")
    if kind not in (0, 1):
        raise CalibrationFault(f"cameraType {kind:g} is not supported; calibrate as perspective or fisheye")
    matrix = matrix_of(table.get("intrinsicmatrix"), "intrinsicMatrix")
    terms = numbers(table.get("distortioncoeff"), "distortionCoeff", *PINHOLE_TERM_COUNTS)
    return Camera(matrix, terms[:4], fisheye=True) if kind == 1 else Camera(matrix, terms)


def _chained(cameras: Mapping[str, Document], socket: str) -> Tuple[str, np.ndarray]:
    """Returns the socket in which this one's chain ends, and the transform from this camera to that."""
    pose = np.eye(4)
    for _ in cameras:
        extrinsics = cameras[socket]["extrinsics"]
        if extrinsics["tocamerasocket"] not in cameras:
            return socket, pose
        link = np.eye(4)
        link[:3, :3] = rotation_of(extrinsics["rotationmatrix"], "rotationMatrix")
        link[:3, 3] = _values(extrinsics["translation"], *"xyz")
        socket, pose = extrinsics["tocamerasocket"], link @ pose
    raise CalibrationFault("the cameras' extrinsics form a loop; calibrate again")


def _kalibr_pose(left: Document, right: Document) -> np.ndarray:
    for key, from_imu in (("T_cam_imu", True), ("T_imu_cam", False)):
        if "t_cn_cnm1" not in right and key.lower() in right:
            first, second = (pose_of(table.get(key.lower()), key) for table in (left, right))
            return second @ np.linalg.inv(first) if from_imu else np.linalg.inv(second) @ first
    return pose_of(right.get("t_cn_cnm1"), "T_cn_cnm1")


def _raw_mode(tables: Sequence[Document], distortion_key: str, pose: Optional[np.ndarray]) -> Mode:
    cameras = [_camera(table, distortion_key) for table in tables]
    size = _one_size([size_of(table.get("resolution"), "resolution") for table in tables])
    return _mode_of(size, cameras, pose)


def _mode_of(size: Size, cameras: Sequence[Camera], pose: Optional[np.ndarray]) -> Mode:
    return Mode("raw", size, tuple(cameras)) if pose is None else raw_pair("raw", size, cameras, pose)


def _camera(table: Document, distortion_key: str) -> Camera:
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
