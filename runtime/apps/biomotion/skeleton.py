"""The 13 lights on anyone's skeleton, whatever its names, units and axes."""

import re
from pathlib import Path
from typing import List

import numpy as np

from ....models.biomotion.takes import ANKLES, HEAD, Take
from ...errors import InputError
from .bvh import Joint, read_bvh

# Rigs agree on what a hand and a foot are, but a "shoulder" is as often the collar bone and a "leg" the
# shin. So each limb is found by its end, or by the bone before it, and followed upwards.
_LIMBS = {
    "hand": ("wrist|hand", "elbow|(fore|low|lower)arm|radius"),
    "foot": ("ankle|foot", "knee|shin|calf|(low|lower)leg|tibia"),
}
_HELPER = re.compile(r"twist|roll|helper|dummy|pole|target|handle|ctrl|steps|^ik|ik[lr]?$|00\d$")
_SETTLING_S = 0.1


def read_take(path: Path) -> Take:
    capture = read_bvh(path)
    try:
        lit = lit_joints(capture.joints)
    except ValueError as error:
        raise InputError(f"{path}: {error}") from None
    if len(capture.values) < 4:
        raise InputError(f"{path}: only {len(capture.values)} frames; give a take of the whole action")
    lights = capture.positions(lit)
    upright = np.median(lights[:, HEAD] - lights[:, ANKLES].mean(axis=1), axis=0)
    axis = int(np.argmax(np.abs(upright)))
    if not abs(upright[axis]) > 1e-6:
        raise InputError(f"{path}: the skeleton has no height; export it again with its offsets")
    # Turned, never mirrored. With Z up, the front is -Y.
    up, right = np.sign(upright[axis]) * np.eye(3)[axis], np.eye(3)[2 if axis == 0 else 0]
    lights = lights @ np.stack([right, up, np.cross(right, up)], axis=1) / abs(upright[axis])
    return Take(_settled(lights, capture.frame_s), capture.frame_s)


def _settled(lights: np.ndarray, frame_s: float) -> np.ndarray:
    """Holds the figure still through a reference pose and the jumps that follow it."""
    count = round(_SETTLING_S / frame_s)
    speeds = np.linalg.norm(np.diff(lights[: 2 * count + 2], axis=0), axis=2).max(axis=1) / frame_s
    jumps = np.flatnonzero(speeds[:count] > 1 + 2 * speeds[count:].max(initial=0))
    if len(jumps):
        lights[: jumps[-1] + 1] = lights[jumps[-1] + 1]
    return lights


def lit_joints(joints: List[Joint]) -> List[int]:
    """In the order of a Take's lights."""
    names = [re.sub("[^a-z0-9]", "", joint.name.lower().rpartition(":")[2]) for joint in joints]
    heads = _topmost(joints, names, "head|skull") or _ends(joints, _topmost(joints, names, "neck"))
    if not heads:
        raise ValueError("no joint is named head; rename that joint")
    lit = heads[:1]
    for part, (end, middle) in _LIMBS.items():
        ends = _topmost(joints, names, end) or _ends(joints, _topmost(joints, names, middle))
        limbs = [limb for limb in (_limb(joints, names, each) for each in ends) if len(limb) == 3]
        if len(limbs) != 2:
            raise ValueError(
                f"{len(limbs)} limbs end in a joint named {end.replace('|', ' or ')}; "
                f"give one whole human skeleton, with `{part}` in the name of each {part}"
            )
        lit += [*limbs[0], *limbs[1]]
    return lit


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
