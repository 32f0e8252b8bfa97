"""A spotter's model, and its file: NumPy's .npz, of plain arrays only."""

import io
import math
import zipfile
from pathlib import Path
from typing import Any, Dict, NamedTuple

import numpy as np

from ...kernels.uav import features, paper
from .forest import Forest

VERSION = 1  # raise it when a feature changes its meaning
GENERAL = Path(__file__).with_name("general.npz")
FEATURES = {"jink": features.FEATURES, "paper": paper.FEATURES}
MAX_MB = 64
_STORED_NAMES = ("roots", "tested", "value", "right")  # of a Forest's arrays, in the file
_DTYPES = Forest(*(np.empty(0, kind) for kind in (np.uint32, np.uint8, np.float32, np.uint32)))
_NOT_A_MODEL = "cut off, damaged or not a UAV model; make one with `jink uav train`"


class SpotterModel(NamedTuple):
    method: str  # whose features the forest reads
    forest: Forest


def encode(model: SpotterModel) -> bytes:
    file = io.BytesIO()
    arrays: Dict[str, Any] = dict(zip(_STORED_NAMES, model.forest))
    np.savez_compressed(file, jink_uav_version=VERSION, method=model.method, **arrays)
    return file.getvalue()


def decode(content: bytes) -> SpotterModel:
    """Reads a model file. Raises ValueError for anything unsafe for the kernel, which checks no bounds."""
    try:
        with zipfile.ZipFile(io.BytesIO(content)) as archive:
            version = int(_array(archive, "jink_uav_version").item())
            if version == VERSION:
                forest = Forest(*(_array(archive, name) for name in _STORED_NAMES))
                model = SpotterModel(str(_array(archive, "method")), forest)
    except Exception:  # zipfile and NumPy raise a dozen kinds, even a tokenizer's
        raise ValueError(_NOT_A_MODEL) from None
    if version != VERSION:
        raise ValueError(f"a version {version} model, but this jink reads version {VERSION}; train it again")
    if model.method not in FEATURES or not _is_valid(model.forest, FEATURES[model.method]):
        raise ValueError(_NOT_A_MODEL)
    return model


def general_model() -> SpotterModel:
    return decode(GENERAL.read_bytes())


def _array(archive: zipfile.ZipFile, name: str) -> np.ndarray:
    with archive.open(f"{name}.npy") as member:
        file = io.BytesIO(member.read(MAX_MB << 20))
    np.lib.format.read_magic(file)
    shape, _, kind = np.lib.format.read_array_header_1_0(file)
    if math.prod(shape) * kind.itemsize > MAX_MB << 20:  # NumPy would allocate what the header claims
        raise ValueError
    file.seek(0)
    return np.lib.format.read_array(file, allow_pickle=False)


def _is_valid(forest: Forest, features: int) -> bool:
    if any(part.dtype != kind.dtype or part.ndim != 1 for part, kind in zip(forest, _DTYPES)):
        return False
    roots, feature, value, right = forest
    if not (len(roots) and len(feature) == len(value) == len(right) > roots[-1] and roots[0] == 0):
        return False
    if (np.diff(roots.astype(np.int64)) <= 0).any():
        return False
    nodes, votes = np.arange(len(right)), value[right == 0]
    ends = np.r_[roots[1:], len(right)][np.searchsorted(roots, nodes, "right") - 1]
    points_forward = (right == 0) | ((nodes + 1 < right) & (right < ends))
    return bool(points_forward.all() and feature.max() < features and ((votes >= 0) & (votes <= 1)).all())
