"""Reads the calibration formats that are plain lines of text: KITTI, Middlebury and ZED."""

import configparser
import re
from typing import Dict, List, Mapping

import numpy as np

from .model import (
    METRES_PER_UNIT,
    RECOPY,
    Calibration,
    CalibrationFault,
    Camera,
    Mode,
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

# A ZED file names its modes but does not give their sizes.
ZED_SIZES = {
    "HD": (1280, 720),
    "FHD": (1920, 1080),
    "2K": (2208, 1242),
    "VGA": (672, 376),
    "FHD1200": (1920, 1200),
    "SVGA": (960, 600),
}
_MAX_ZED_LINES = 5000


def read_kitti_raw(text: str) -> Calibration:
    """Reads calib_cam_to_cam.txt: a grey pair and a colour pair, each raw and rectified."""
    lines = _labelled(text)
    modes = []
    for left, right in (("00", "01"), ("02", "03")):
        name = f"cameras {left}/{right}"
        rectified = rectified_mode(
            f"{name}, rectified",
            size_of(lines.get(f"s_rect_{left}"), f"S_rect_{left}"),
            [(lines.get(f"p_rect_{eye}"), f"P_rect_{eye}") for eye in (left, right)],
        )._replace(grey=left == "00")
        cameras = [
            Camera(
                matrix_of(lines.get(f"k_{eye}"), f"K_{eye}"),
                numbers(lines.get(f"d_{eye}"), f"D_{eye}", 5),
                rotation=rotation_of(lines.get(f"r_rect_{eye}"), f"R_rect_{eye}"),
            )
            for eye in (left, right)
        ]
        raw_size = size_of(lines.get(f"s_{left}"), f"S_{left}")
        modes += [raw_behind(rectified, f"{name}, raw", raw_size, cameras), rectified]
    return Calibration("KITTI raw", modes, 1.0)


def read_kitti(text: str) -> Calibration:
    """Reads the odometry and object benchmarks' files: P0 to P3, or just one pair of them."""
    lines = _labelled(text)
    keys = [key for key in ("P0", "P1", "P2", "P3") if key.lower() in lines]
    if len(keys) == 3:
        raise CalibrationFault(f"only {', '.join(keys)} of the four cameras are here; {RECOPY}")
    modes = _projected([(lines[key.lower()], key) for key in keys])
    # P1 and P2 alone are OpenCV's names for a pair, in any unit.
    return Calibration("KITTI", modes, None if keys == ["P1", "P2"] else 1.0)


def read_projections(text: str) -> Calibration:
    """Reads a file that holds only the numbers of one, two or four 3x4 matrices."""
    matrices = numbers(_words(text), "the list of projection matrices", 12, 24, 48).reshape(-1, 12)
    modes = _projected([(matrix, f"P{index}") for index, matrix in enumerate(matrices)])
    return Calibration("projection matrices", modes, None)


def read_middlebury(text: str) -> Calibration:
    lines = _labelled(text)
    cameras = tuple(Camera(matrix_of(lines.get(key), key)) for key in ("cam0", "cam1"))
    size = size_of([number(lines.get(key), key) for key in ("width", "height")], "the size")
    mode = Mode("rectified", size, cameras, number(lines.get("baseline"), "baseline"), rectified=True)
    return Calibration("Middlebury", [mode], METRES_PER_UNIT["mm"])


def read_zed(text: str) -> Calibration:
    parser = configparser.ConfigParser(interpolation=None, inline_comment_prefixes=("#", ";"))
    lines = [" ".join(line.split()) for line in text.splitlines()]  # configparser is slow on runs of spaces
    if len(lines) > _MAX_ZED_LINES:
        raise CalibrationFault(
            f"{len(lines)} lines are too many for a ZED's file; check that it is the right one"
        )
    try:
        parser.read_string("\n".join(lines))
    except configparser.Error as error:
        raise CalibrationFault(f"{error.message}; {RECOPY}") from None
    sections = {name.strip().upper(): parser[name] for name in parser.sections()}
    modes = [_zed_mode(sections, name) for name in ZED_SIZES if f"LEFT_CAM_{name}" in sections]
    if not modes:
        raise CalibrationFault(f"none of the ZED modes {', '.join(ZED_SIZES)} is here; {RECOPY}")
    return Calibration("ZED", modes, METRES_PER_UNIT["mm"])


def _zed_mode(sections: Mapping[str, Mapping[str, str]], name: str) -> Mode:
    def values(section: str, *keys: str, default: object = None) -> List[float]:
        return [number(sections.get(section, {}).get(key, default), f"[{section}] {key}") for key in keys]

    cameras = []
    for section in (f"LEFT_CAM_{name}", f"RIGHT_CAM_{name}"):
        matrix = matrix_of(values(section, "fx", "fy", "cx", "cy"), f"[{section}]")
        k1, k2 = values(section, "k1", "k2")
        p1, p2, k3, k4, k5, k6 = values(section, "p1", "p2", "k3", "k4", "k5", "k6", default=0)
        if k4 and "p1" not in sections[section]:
            cameras.append(camera_of(matrix, [k1, k2, k3, k4], section, "fisheye"))
        else:
            cameras.append(camera_of(matrix, [k1, k2, p1, p2, k3, k4, k5, k6], section, "pinhole"))
    pose = np.eye(4)
    pose[:3, :3] = rotation_of(values("STEREO", f"RX_{name}", f"CV_{name}", f"RZ_{name}"), "[STEREO]")
    place = values("STEREO", "Baseline")
    for axis in ("TY", "TZ"):  # given for each mode, once for all, or not at all
        place += values("STEREO", f"{axis}_{name}", default=values("STEREO", axis, default=0))
    pose[:3, 3] = np.negative(place)
    return raw_pair(name, ZED_SIZES[name], cameras, pose)


def _projected(projections: List[tuple]) -> List[Mode]:
    if len(projections) < 4:
        return [rectified_mode("rectified", None, projections)]
    return [
        rectified_mode("cameras 0/1, rectified", None, projections[:2])._replace(grey=True),
        rectified_mode("cameras 2/3, rectified", None, projections[2:])._replace(grey=False),
    ]


def _labelled(text: str) -> Dict[str, List[str]]:
    """Parses lines of `key: numbers` or `key=[numbers]`, by their keys in lower case."""
    lines: Dict[str, List[str]] = {}
    for key, rest in re.findall(r"^[^\S\n]*([A-Za-z]\w*)[^\S\n]*[:=]?(.*)$", text, re.MULTILINE):
        if lines.setdefault(key.lower(), _words(rest)) != _words(rest):
            raise CalibrationFault(f"{key} is given twice; keep one")
    return lines


def _words(text: str) -> List[str]:
    return re.findall(r"[^\s,;\[\]]+", re.sub("#.*", "", text))
