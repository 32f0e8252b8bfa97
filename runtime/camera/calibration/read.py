"""Reads a calibration: detects the format from the content, and checks the geometry and the unit."""

import contextlib
import math
import re
from pathlib import Path
from typing import Any, Dict, Iterator, Sequence, Union

from ...common.files import read_text
from ...errors import InputError
from ..settings import CameraSettings
from . import plain, robotics
from .model import METRES_PER_UNIT, RECALIBRATE, Calibration, CalibrationFault, Camera, Mode
from .opencv import read_opencv
from .tables import tables_in

# Without a unit, a baseline is taken as metres only in the first range. The second holds for all.
PLAUSIBLE_BASELINE_M, POSSIBLE_BASELINE_M = (0.02, 1.0), (0.005, 5.0)
MAX_RECTIFYING_TURN_DEG = 30
FORMATS = "OpenCV, ROS, Kalibr, EuRoC, VINS, DepthAI, KITTI, Middlebury or ZED"
MAX_FILES = {"kalibr": 1, "ros": 2, "euroc": 2, "vins": 3, "depthai": 1, "opencv": math.inf}
PLAIN_FORMATS = (
    (r"^[ \t]*\[ *(left|right)_cam_", plain.read_zed),
    (r"^[ \t]*cam[01] *=", plain.read_middlebury),
    (r"^[ \t]*(k|s|p_rect)_0\d *:[ \t]*[-+.\d]", plain.read_kitti_raw),
    (r"^p[0-3][ \t:=]+[-+.\d]+(e[-+]?\d+)?[ \t,]+[-+.\d]", plain.read_kitti),
    (r"\A(#.*\n|\s)*[-+]?\.?\d", plain.read_projections),
)
_KITTI_OTHER_SENSOR = r"calib_time:.*\nR:.*\nT:"  # its lidar and IMU files, which a glob brings along

Paths = Sequence[Union[str, Path]]


@contextlib.contextmanager
def reported_for(paths: Paths) -> Iterator[None]:
    """Turns a fault into the user's one-line error, which starts with the files' names."""
    try:
        yield
    except CalibrationFault as fault:
        # Shortened, as it may quote the file.
        brief = re.sub(r"^(.{150}).{3,}(.{200})$", r"\1...\2", " ".join(str(fault).split()))
        raise InputError(f"{', '.join(map(str, paths))}: {brief}") from None


def read_calibration(paths: Paths, settings: CameraSettings, left_only: bool = False) -> Calibration:
    """Reads the one calibration that these files hold, or its left camera. Baselines are in metres."""
    tables, names, whole = [], [], []
    for path in dict.fromkeys(map(Path, paths)):
        text = read_text(path)
        with reported_for([path]):
            if not text.strip():
                raise CalibrationFault("the file is empty; copy it again")
            reader = next((read for mark, read in PLAIN_FORMATS if re.search(mark, text, re.I | re.M)), None)
            if reader:
                whole.append(reader(text))
            elif not re.match(_KITTI_OTHER_SENSOR, text):
                if not (found := tables_in(text)):
                    raise CalibrationFault(f"not a calibration; give one from {FORMATS}")
                tables += found
                names += [path.name] * len(found)
    with reported_for(paths):
        if len(whole) + bool(tables) > 1:
            raise CalibrationFault("these are different calibrations; give the files of one")
        calibration = whole[0] if whole else _from_tables(tables, names, settings)
        if left_only:
            calibration = calibration._replace(modes=[_left_camera(mode) for mode in calibration.modes])
        for mode in calibration.modes:
            _check_geometry(mode)
        scale = _metres_per_unit(calibration, settings)
    modes = [mode._replace(baseline=mode.baseline and mode.baseline * scale) for mode in calibration.modes]
    return Calibration(calibration.format, modes, 1.0)


def _left_camera(mode: Mode) -> Mode:
    """Returns the left camera alone, without its rectifying rotation."""
    left = mode.cameras[0]
    return mode._replace(cameras=(Camera(left.matrix, left.distortion, left.fisheye),), baseline=None)


def _from_tables(
    tables: Sequence[Dict[str, Any]], names: Sequence[str], settings: CameraSettings
) -> Calibration:
    """Hands parsed YAML, JSON or XML to its format's reader. `names` are those of the tables' files."""
    kinds = {_kind(table) for table in tables}
    if len(kinds) > 1 or any(len(tables) > MAX_FILES[kind] for kind in kinds):
        raise CalibrationFault("these are different calibrations; give the files of one camera or one pair")
    if "kalibr" in kinds:
        return robotics.read_kalibr(tables[0])
    if "ros" in kinds:
        return robotics.read_ros(tables)
    if "euroc" in kinds:
        return robotics.read_euroc(tables)
    if "vins" in kinds:
        return robotics.read_vins(tables, names)
    if "depthai" in kinds:
        return robotics.read_depthai(tables[0])
    return read_opencv(tables, settings.lens)


def _kind(table: Dict[str, Any]) -> str:
    if "cam0" in table:
        return "kalibr"
    if "cameradata" in table:
        return "depthai"
    if "projection_parameters" in table or "cam0_calib" in table:
        return "vins"
    if "t_bs" in table or "sensor_type" in table:
        return "euroc"
    is_ros = {"rectification_matrix", "projection_matrix"} & table.keys() or {*"kdrp"} <= table.keys()
    return "ros" if is_ros else "opencv"


def _check_geometry(mode: Mode) -> None:
    if mode.baseline is not None and mode.baseline <= 0:
        if mode.baseline == 0:
            raise CalibrationFault("the baseline is zero; calibrate the two cameras together, as a pair")
        raise CalibrationFault(
            f"the baseline is negative ({mode.baseline:.5g}), so the cameras were swapped or the "
            f"calibration failed; {RECALIBRATE} with the left camera first"
        )
    for camera in mode.cameras:
        turn_deg = math.degrees(math.acos(min(max((camera.rotation.trace() - 1) / 2, -1), 1)))
        if turn_deg > MAX_RECTIFYING_TURN_DEG:
            raise CalibrationFault(
                f"rectifying would turn a camera by {turn_deg:.0f} degrees; "
                f"mount both side by side, facing one way, and {RECALIBRATE}"
            )
        centre = camera.matrix[:2, 2]
        if mode.size and not all(0 < at < side for at, side in zip(centre, mode.size)):
            raise CalibrationFault(
                f"the centre ({centre[0]:.0f}, {centre[1]:.0f}) lies outside the "
                f"{mode.size[0]}x{mode.size[1]} image; {RECALIBRATE}"
            )


def _metres_per_unit(calibration: Calibration, settings: CameraSettings) -> float:
    unit = calibration.metres_per_unit or settings.baseline_unit
    scale = METRES_PER_UNIT[unit] if isinstance(unit, str) else unit or 1.0
    low_m, high_m = POSSIBLE_BASELINE_M if unit else PLAUSIBLE_BASELINE_M
    for baseline in (mode.baseline for mode in calibration.modes if mode.baseline is not None):
        if low_m <= baseline * scale <= high_m:
            continue
        if unit is None:
            raise CalibrationFault(
                f"the baseline is {baseline:.6g} in no stated unit, and not plausible in metres; give the "
                "unit with --set camera.baseline_unit=mm (or cm, m, or a chessboard square's side in metres)"
            )
        fix = (
            f"{RECALIBRATE} with the true square size"
            if calibration.metres_per_unit
            else "check camera.baseline_unit"
        )
        raise CalibrationFault(
            f"the baseline comes to {baseline * scale:.4g} m, outside {low_m:g} to {high_m:g}; {fix}"
        )
    return scale
