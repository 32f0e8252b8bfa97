"""A CSV of keypoints seen from the front: a row for each frame, or for each point of each frame."""

import math
import re
from array import array
from collections import defaultdict
from pathlib import Path
from typing import DefaultDict, Dict, Iterator, List, NamedTuple, Optional, Tuple

import numpy as np

from ....models.biomotion.takes import LIGHTS
from ....models.biomotion.watching import PointLights
from ...common.csv_reader import CsvReader
from ...errors import InputError

LIMIT_MB = 128
MIN_LIGHTS, MAX_LIGHTS = 8, 16
_MAX_POINTS = 600  # a whole-body pose estimator gives 543
_EXAMPLE = "t,head_x,head_y,left_shoulder_x,left_shoulder_y,..."
_TIME = re.compile("(t|time|timestamp|seconds)(_(s|sec|seconds|ms))?")
_FRAME = re.compile("frame(_?(id|index|number|no))?")
_POINT = re.compile("(joint|keypoint|point|light|marker|landmark|bodypart|name)(_(id|name))?")
_AXIS = re.compile(r"(.+?)_?([xy])(_(px|m|cm|mm))?|([xy])(?:_|(?=\d))(.+)")
_PARTS = "shoulder", "elbow", "wrist", "hip", "knee", "ankle"
_STACKED = "shoulder", "hip", "knee", "ankle"


class _KeypointLayout(NamedTuple):
    clock: Optional[int]
    unit_s: Optional[float]  # None if the clock counts frames
    points: Dict[str, Tuple[int, int]]  # the columns of x and y
    label: Optional[int]  # the column that names each row's one point


def read_keypoints(path: Path, fps: Optional[float]) -> PointLights:
    sheet = CsvReader(path, LIMIT_MB, _layout, _EXAMPLE)
    if sheet.layout.unit_s is None and fps is None:
        raise InputError(f"{path}: there is no column `t` of seconds; add one, or give the rate with --fps")
    clock, names, points = (_read_wide if sheet.layout.label is None else _read_long)(sheet)
    if len(clock) < 2:
        raise InputError(f"{path}: fewer than two frames; give a recording of the whole action")
    if sheet.layout.unit_s is None:
        times_s = (clock - clock[0]) / fps
    else:
        times_s = np.arange(len(clock)) / fps if fps else (clock - clock[0]) * sheet.layout.unit_s
    # Pose estimators write 0,0 or -1,-1 for a point that they have lost.
    points[(points == 0).all(axis=2) | (points == -1).all(axis=2) | np.isnan(points).any(axis=2)] = np.nan
    whole = np.isfinite(points[..., 1]).sum(axis=1) >= MIN_LIGHTS
    if not whole.any():
        raise InputError(f"{path}: no frame has {MIN_LIGHTS} points; give all of a frame's, with one time")
    if not _is_upright(points[whole, :, 1], names):
        raise InputError(f"{path}: the figure does not stand along y; name the vertical y, and across it x")
    points[..., 1] *= _y_sign(points[whole, :, 1], names)
    return PointLights(times_s, points - np.nanmean(points, axis=(0, 1)))


def _layout(names: List[str]) -> Optional[_KeypointLayout]:
    time, frame, label = (
        next((i for i, name in enumerate(names) if pattern.fullmatch(name)), None)
        for pattern in (_TIME, _FRAME, _POINT)
    )
    clock = frame if time is None else time
    unit_s = None if time is None else 0.001 if names[time].endswith("_ms") else 1.0
    if label is not None and clock is not None and {"x", "y"} <= set(names):
        return _KeypointLayout(clock, unit_s, {"": (names.index("x"), names.index("y"))}, label)
    axes: Dict[str, Dict[str, int]] = {}
    for column, name in enumerate(names):
        if match := _AXIS.fullmatch(name):
            axes.setdefault(match[1] or match[6], {})[match[2] or match[5]] = column
    points = {name: (each["x"], each["y"]) for name, each in axes.items() if len(each) == 2}
    return _KeypointLayout(clock, unit_s, points, None) if points else None


def _read(
    sheet: CsvReader[_KeypointLayout], columns: List[int]
) -> Iterator[Tuple[int, List[str], List[float]]]:
    """Each row's line and cells; and its time or frame number, followed by these columns' numbers."""
    clock = sheet.layout.clock
    wanted = columns if clock is None else [clock, *columns]
    for count, (line, row) in enumerate(sheet.rows()):
        numbers = sheet.numbers(line, row, wanted)
        if clock is None:
            numbers.insert(0, count)
        elif math.isnan(numbers[0]):
            raise sheet.fault(line, clock, "missing")
        yield line, row, numbers


def _read_wide(sheet: CsvReader[_KeypointLayout]) -> Tuple[np.ndarray, List[str], np.ndarray]:
    names = _select_points(sheet.path, list(sheet.layout.points))
    values, last = array("d"), -math.inf
    for line, _, numbers in _read(sheet, [column for name in names for column in sheet.layout.points[name]]):
        if numbers[0] <= last:
            raise InputError(
                f"{sheet.path}: line {line} is not after the row before; "
                "give one person's frames in order, with times that are not rounded to the same"
            )
        last = numbers[0]
        values.extend(numbers)
    table = np.array(values).reshape(-1, 1 + 2 * len(names))
    return table[:, 0], names, table[:, 1:].reshape(-1, len(names), 2)


def _read_long(sheet: CsvReader[_KeypointLayout]) -> Tuple[np.ndarray, List[str], np.ndarray]:
    """Reads a table with a row for each point of each frame, in any order."""
    label = sheet.layout.label or 0
    rows_of: DefaultDict[str, array[float]] = defaultdict(lambda: array("d"))
    for line, row, numbers in _read(sheet, list(sheet.layout.points[""])):
        rows_of[row[label].strip().lower()].extend((line, *numbers))
        if len(rows_of) > _MAX_POINTS:
            raise sheet.fault(line, label, f"more than {_MAX_POINTS} points are named")
    tables = {name: np.array(rows).reshape(-1, 4) for name, rows in rows_of.items()}
    for table in tables.values():
        repeats = np.delete(table[:, 0], np.unique(table[:, 1], return_index=True)[1])
        if len(repeats):
            raise sheet.fault(int(repeats[0]), label, "a frame holds one person, and each point once")
    names = _select_points(sheet.path, list(tables))
    clock = np.unique(np.concatenate([tables[name][:, 1] for name in names]))
    points = np.full((len(clock), len(names), 2), np.nan)
    for light, name in enumerate(names):
        points[clock.searchsorted(tables[name][:, 1]), light] = tables[name][:, 2:]
    return clock, names, points


def _select_points(path: Path, names: List[str]) -> List[str]:
    """Picks the 13 body points of a pose estimator, if the names tell which; otherwise all."""
    heads = [name for word in ("head", "nose") for name in names if word in name][:1]
    limbs = [name for name in names if any(part in name for part in _PARTS)]
    limbs = [name for name in limbs if not re.search("mid|cent|hips|^hip$", name)]
    if len(heads + limbs) == LIGHTS:
        return heads + limbs
    if not MIN_LIGHTS <= len(names) <= MAX_LIGHTS:
        raise InputError(f"{path}: {len(names)} points; keep the head and each {', '.join(_PARTS)}")
    return names


def _is_upright(heights: np.ndarray, names: List[str]) -> bool:
    """False if the names show that y is not the vertical, as when z is, or the camera lay on its side."""
    levels = np.ma.masked_invalid(heights)
    parts = [[i for i, name in enumerate(names) if part in name] for part in _STACKED]
    if not all(parts):
        return True
    steps = np.diff([levels[:, part].mean(axis=1).filled(np.nan) for part in parts], axis=0).T
    steps = steps[np.isfinite(steps).all(axis=1)]
    return 2 * max((steps > 0).all(axis=1).sum(), (steps < 0).all(axis=1).sum()) >= len(steps)


def _y_sign(heights: np.ndarray, names: List[str]) -> float:
    """-1 if y runs down, as in a picture. Without names: most of a figure's lights are in its upper half."""
    tops = [i for i, name in enumerate(names) if re.search("head|nose|shoulder", name)]
    upper = heights[:, tops] if np.isfinite(heights[:, tops]).any() else heights
    centres = (np.nanmin(heights, axis=1) + np.nanmax(heights, axis=1)) / 2
    return 1.0 if np.nanmedian(upper - centres[:, None]) > 0 else -1.0
