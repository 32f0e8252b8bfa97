"""BVH motion capture: a skeleton, and where its joints are in each frame."""

import re
from pathlib import Path
from typing import Dict, Iterator, List, NamedTuple, Sequence, Tuple

import numpy as np

from ...common.files import read_text
from ...errors import InputError

LIMIT_MB = 256
MAX_JOINTS, MAX_FRAMES, LONGEST_S = 2000, 600_000, 1200
_BLOCK_FRAMES = 2000  # posed at once
_TOO_LONG = f"longer than {LONGEST_S // 60} minutes or {MAX_FRAMES} frames, so cut out the action"
_CHANNELS = {f"{axis}{kind}" for axis in "xyz" for kind in ("position", "rotation", "scale")}
_MOTION = re.compile(r"^[ \t]*MOTION\s+Frames[\s:]*(\d{1,9})\s+Frame\s*Time[\s:]*([^\s:]+)", re.I | re.M)


class Joint(NamedTuple):
    name: str  # empty for an End Site
    parent: int  # -1 for a root
    offset: List[float]
    channels: Dict[str, int]  # each one's column, in the order in which they apply


class Capture(NamedTuple):
    joints: List[Joint]  # a parent comes before its children
    values: np.ndarray  # [frame, column]
    frame_s: float

    def positions(self, wanted: Sequence[int]) -> np.ndarray:
        """[frame, joint, (x, y, z)]. Only these joints and their ancestors are posed."""
        needed = set()
        for index in wanted:
            while index >= 0 and index not in needed:
                needed.add(index)
                index = self.joints[index].parent
        moved, blocks = np.asarray(self.values.any(axis=0)), []
        for first in range(0, max(len(self.values), 1), _BLOCK_FRAMES):
            values = self.values[first : first + _BLOCK_FRAMES]
            poses = {-1: (np.zeros((len(values), 3)), np.tile(np.eye(3), (len(values), 1, 1)))}
            for index in sorted(needed):
                joint = self.joints[index]
                poses[index] = _pose(joint, values, moved, *poses[joint.parent])
            blocks.append(np.stack([poses[index][0] for index in wanted], axis=1))
        return np.concatenate(blocks)


def _pose(
    joint: Joint, values: np.ndarray, moved: np.ndarray, origin: np.ndarray, axes: np.ndarray
) -> Tuple[np.ndarray, np.ndarray]:
    """Its origin and axes, from its parent's. `moved` marks the columns that are not always zero."""
    shift, turned = np.tile(joint.offset, (len(origin), 1)), axes.copy()
    for channel, column in joint.channels.items():
        axis, value = "xyz".index(channel[0]), values[:, column]
        if channel.endswith("position") and moved[column]:  # it stands for the offset, unless left at zero
            shift[:, axis] = value
        elif channel.endswith("rotation"):
            cos, sin = np.cos(np.radians(value))[:, None], np.sin(np.radians(value))[:, None]
            first, second = turned[:, :, (axis + 1) % 3], turned[:, :, (axis + 2) % 3]
            first[:], second[:] = cos * first + sin * second, cos * second - sin * first
    return origin + np.einsum("fij,fj->fi", axes, shift), turned


def read_bvh(path: Path) -> Capture:
    try:
        return parse_bvh(read_text(path, LIMIT_MB))
    except ValueError as error:
        raise InputError(f"{path}: {error}; export it again as BVH") from None


def parse_bvh(text: str) -> Capture:
    motion = _MOTION.search(text)
    if not motion:
        raise ValueError("no MOTION section with Frames and Frame Time")
    joints = _parse_joints(text[: motion.start()])
    columns, frame_s = sum(len(joint.channels) for joint in joints), _number(motion[2], "Frame Time")
    if not 1e-4 <= frame_s <= 0.101:
        raise ValueError(f"its Frame Time of {frame_s:g} s is outside 10 to 10000 frames a second")
    if text.count("\n") > 2 * MAX_FRAMES:
        raise ValueError(_TOO_LONG)
    first_line = text.count("\n", 0, motion.end()) + 1
    lines = [each for each in enumerate(text[motion.end() :].split("\n"), first_line) if each[1].strip()]
    if len(lines) > MAX_FRAMES or (len(lines) - 1) * frame_s > LONGEST_S:
        raise ValueError(_TOO_LONG)
    if len(lines) < int(motion[1]) - 1:  # some exporters count one too many
        raise ValueError(f"cut off after {len(lines)} of its {motion[1]} frames")
    rows = [_parse_frame(line, number, columns) for number, line in lines]
    return Capture(joints, np.array(rows).reshape(len(rows), columns), frame_s)


def _parse_frame(line: str, number: int, columns: int) -> np.ndarray:
    words = line.split()
    if len(words) != columns:
        raise ValueError(f"line {number} has {len(words)} values, but the skeleton has {columns} channels")
    try:
        row = np.array(words, float)
        if (np.abs(row) < 1e9).all():
            return row
    except ValueError:
        pass
    return np.array([_number(word, f"line {number}") for word in words])


def _number(word: str, place: str) -> float:
    try:
        if abs(value := float(word.replace(",", "."))) < 1e9:
            return value
    except ValueError:
        pass
    raise ValueError(f"{place}: {word[:20]!r} is not a usable number")


def _parse_joints(text: str) -> List[Joint]:
    joints: List[Joint] = []
    inside, columns = [-1], 0
    for place, (keyword, *words) in _statements(text):
        keyword = keyword.upper()
        if keyword in ("ROOT", "JOINT", "END"):
            if len(joints) == MAX_JOINTS:
                raise ValueError(f"more than {MAX_JOINTS} joints")
            joints.append(Joint("" if keyword == "END" else " ".join(words), inside[-1], [0.0] * 3, {}))
        elif keyword == "{" and len(joints) - 1 > inside[-1]:
            inside.append(len(joints) - 1)
        elif not joints:
            continue  # HIERARCHY, and whatever an exporter says about itself
        elif len(inside) == 1:
            raise ValueError(f"{place}: {keyword[:20]!r} is outside every joint")
        elif keyword == "}":
            inside.pop()
        elif keyword == "OFFSET" and len(words) == 3:
            joints[inside[-1]].offset[:] = [_number(word, place) for word in words]
        elif keyword == "CHANNELS" and words[:1] == [str(len(words) - 1)]:
            for channel in map(str.lower, words[1:]):
                if channel not in _CHANNELS or channel in joints[inside[-1]].channels:
                    raise ValueError(f"{place}: {channel[:20]!r} is an unknown or repeated channel")
                joints[inside[-1]].channels[channel], columns = columns, columns + 1
        else:
            raise ValueError(f"{place}: {' '.join([keyword, *words])[:40]!r} is not understood")
    if not joints or len(inside) > 1:
        raise ValueError("its skeleton is missing, or a brace is not closed")
    return joints


def _statements(text: str) -> Iterator[Tuple[str, List[str]]]:
    for number, line in enumerate(text.split("\n"), 1):
        for part in re.split("([{}])", line):
            if (words := part.split()) and not words[0].startswith(("#", "//")):
                yield f"line {number}", words
