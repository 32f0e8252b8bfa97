"""Reads BVH motion capture, and finds the 13 point lights on any skeleton."""

import re
from pathlib import Path
from typing import Dict, Iterator, List, NamedTuple, Sequence, Tuple

import numpy as np

from ....models.biomotion.takes import ANKLES, HEAD, Take
from ...common.files import read_text
from ...errors import InputError

LIMIT_MB = 256
MAX_JOINTS, MAX_FRAMES, MAX_S = 2000, 600_000, 1200
_BLOCK_FRAMES = 2000  # posed at once
_TOO_LONG = f"longer than {MAX_S // 60} minutes or {MAX_FRAMES} frames, so cut out the action"
_CHANNELS = {f"{axis}{kind}" for axis in "xyz" for kind in ("position", "rotation", "scale")}
_MOTION = re.compile(r"^[ \t]*MOTION\s+Frames[\s:]*(\d{1,9})\s+Frame\s*Time[\s:]*([^\s:]+)", re.I | re.M)


# Rigs agree on what a hand and a foot are, but a "shoulder" is as often the collar bone and a "leg" the
# shin. So each limb is found by its end, or by the bone before it, and followed upwards.
_LIMBS = {
    "hand": ("wrist|hand", "elbow|(fore|low|lower)arm|radius"),
    "foot": ("ankle|foot", "knee|shin|calf|(low|lower)leg|tibia"),
}
_HELPER = re.compile(r"twist|roll|helper|dummy|pole|target|handle|ctrl|steps|^ik|ik[lr]?$|00\d$")
_SETTLING_S = 0.1


class Joint(NamedTuple):
    name: str  # empty for an End Site
    parent: int  # -1 for a root
    offset: List[float]
    channels: Dict[str, int]  # each one's column, in the order in which they apply


class BvhCapture(NamedTuple):
    joints: List[Joint]  # a parent comes before its children
    values: np.ndarray  # [frame, column]
    frame_s: float

    def positions(self, wanted: Sequence[int]) -> np.ndarray:
        """Returns [frame, joint, (x, y, z)]. Only these joints and their ancestors are posed."""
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
                poses[index] = _forward_kinematics(joint, values, moved, *poses[joint.parent])
            blocks.append(np.stack([poses[index][0] for index in wanted], axis=1))
        return np.concatenate(blocks)


def _forward_kinematics(
    joint: Joint, values: np.ndarray, moved: np.ndarray, origin: np.ndarray, axes: np.ndarray
) -> Tuple[np.ndarray, np.ndarray]:
    """A joint's origin and axes, from its parent's. `moved` marks the columns that are not always zero."""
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


def read_bvh(path: Path) -> BvhCapture:
    try:
        return parse_bvh(read_text(path, LIMIT_MB))
    except ValueError as error:
        raise InputError(f"{path}: {error}; export it again as BVH") from None


def parse_bvh(text: str) -> BvhCapture:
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
    if len(lines) > MAX_FRAMES or (len(lines) - 1) * frame_s > MAX_S:
        raise ValueError(_TOO_LONG)
    if len(lines) < int(motion[1]) - 1:  # some exporters count one too many
        raise ValueError(f"cut off after {len(lines)} of its {motion[1]} frames")
    rows = [_parse_frame(line, number, columns) for number, line in lines]
    return BvhCapture(joints, np.array(rows).reshape(len(rows), columns), frame_s)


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


def read_take(path: Path) -> Take:
    """Reads a BVH file as point lights, with Y up and the figure's height as the unit."""
    capture = read_bvh(path)
    try:
        markers = marker_joints(capture.joints)
    except ValueError as error:
        raise InputError(f"{path}: {error}") from None
    if len(capture.values) < 4:
        raise InputError(f"{path}: only {len(capture.values)} frames; give a take of the whole action")
    lights = capture.positions(markers)
    upright = np.median(lights[:, HEAD] - lights[:, ANKLES].mean(axis=1), axis=0)
    axis = int(np.argmax(np.abs(upright)))
    if not abs(upright[axis]) > 1e-6:
        raise InputError(f"{path}: the skeleton has no height; export it again with its offsets")
    # Turned, never mirrored. With Z up, the front is -Y.
    up, right = np.sign(upright[axis]) * np.eye(3)[axis], np.eye(3)[2 if axis == 0 else 0]
    lights = lights @ np.stack([right, up, np.cross(right, up)], axis=1) / abs(upright[axis])
    return Take(_skip_reference_pose(lights, capture.frame_s), capture.frame_s)


def _skip_reference_pose(lights: np.ndarray, frame_s: float) -> np.ndarray:
    """Holds the figure still through a reference pose and the jumps that follow it."""
    count = round(_SETTLING_S / frame_s)
    speeds = np.linalg.norm(np.diff(lights[: 2 * count + 2], axis=0), axis=2).max(axis=1) / frame_s
    jumps = np.flatnonzero(speeds[:count] > 1 + 2 * speeds[count:].max(initial=0))
    if len(jumps):
        lights[: jumps[-1] + 1] = lights[jumps[-1] + 1]
    return lights


def marker_joints(joints: List[Joint]) -> List[int]:
    """Returns the joints that carry the lights, in the order of a Take's."""
    names = [re.sub("[^a-z0-9]", "", joint.name.lower().rpartition(":")[2]) for joint in joints]
    heads = _topmost(joints, names, "head|skull") or _ends(joints, _topmost(joints, names, "neck"))
    if not heads:
        raise ValueError("no joint is named head; rename that joint")
    markers = heads[:1]
    for part, (end, middle) in _LIMBS.items():
        ends = _topmost(joints, names, end) or _ends(joints, _topmost(joints, names, middle))
        limbs = [limb for limb in (_limb(joints, names, each) for each in ends) if len(limb) == 3]
        if len(limbs) != 2:
            raise ValueError(
                f"{len(limbs)} limbs end in a joint named {end.replace('|', ' or ')}; "
                f"give one whole human skeleton, with `{part}` in the name of each {part}"
            )
        markers += [*limbs[0], *limbs[1]]
    return markers


def _topmost(joints: List[Joint], names: List[str], pattern: str) -> List[int]:
    """The joints so named that hang from no other: a wrist, and not its fingers."""
    found, below = [], {-1: False}
    for index, (joint, name) in enumerate(zip(joints, names)):
        named = bool(re.search(pattern, name)) and not _HELPER.search(name) and joint.parent >= 0
        if named and not below[joint.parent]:
            found.append(index)
        below[index] = named or below[joint.parent]
    return found


def _ends(joints: List[Joint], bones: List[int]) -> List[int]:
    children = {joint.parent: index for index, joint in reversed(list(enumerate(joints)))}
    return [children[bone] for bone in bones if bone in children]


def _limb(joints: List[Joint], names: List[str], end: int) -> List[int]:
    """The shoulder, elbow and wrist, or the hip, knee and ankle."""
    limb, index, length = [end], end, 0.0
    while len(limb) < 3 and joints[index].parent >= 0:
        moves = any(channel.endswith("position") for channel in joints[index].channels)
        length += float(np.abs(joints[index].offset).sum()) + moves
        index = joints[index].parent
        if length and not _HELPER.search(names[index]):
            limb, length = [index, *limb], 0.0
    return limb
