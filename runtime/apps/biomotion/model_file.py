"""A trained classifier on disk: JSON, with each array as little-endian float32 in base 64."""

import zlib
from pathlib import Path
from typing import Dict, Literal

import msgspec
import numpy as np

from ....models.biomotion.observer import DETECTORS, ActionClassifier
from ....models.biomotion.takes import FRAMES
from ...common.files import atomic_write, read_bytes
from ...errors import InputError

FORMAT, VERSION = "jink biomotion model", 1
_LIMIT_MB = 4
# The file's name for each array of an ActionClassifier, in the order of its fields.
_ARRAYS = "moment_weights", "moment_biases", "angle_weights", "angle_biases", "carries", "errors_deg"


class _ClassifierHeader(msgspec.Struct):
    format: str = ""
    version: int = 0


class _ClassifierFile(msgspec.Struct):
    format: str
    version: int
    limb: Literal["foot", "hand"]
    rotation: bool
    arrays: Dict[str, bytes]
    crc32: int  # of the arrays, in their order


def save_model(classifier: ActionClassifier, path: Path) -> None:
    arrays = {name: array.astype("<f4").tobytes() for name, array in zip(_ARRAYS, classifier[1:])}
    stored = {"format": FORMAT, "version": VERSION, "limb": classifier.limb, "rotation": classifier.rotation}
    with atomic_write(path) as draft:
        draft.write_bytes(msgspec.json.encode({**stored, "arrays": arrays, "crc32": _crc32(arrays)}) + b"\n")


def load_model(path: Path) -> ActionClassifier:
    data = read_bytes(path, _LIMIT_MB)
    header = _header(data)
    if header.format != FORMAT:
        raise InputError(f"{path}: not a whole biomotion model; make one with `jink biomotion train`")
    if header.version != VERSION:
        raise InputError(f"{path}: version {header.version}, but jink reads version {VERSION}; upgrade jink")
    try:
        stored = msgspec.json.decode(data, type=_ClassifierFile)
        arrays = [
            np.frombuffer(stored.arrays[name], "<f4")
            .reshape((DETECTORS[stored.rotation], FRAMES) if name.endswith("weights") else (FRAMES,))
            .astype(np.float32)
            for name in _ARRAYS
        ]
        if stored.crc32 == _crc32(stored.arrays):
            return ActionClassifier(stored.limb, *arrays)
    except (msgspec.DecodeError, ValueError, KeyError, RecursionError):
        pass
    raise InputError(f"{path}: the model is damaged; train it again")


def _crc32(arrays: Dict[str, bytes]) -> int:
    return zlib.crc32(b"".join(arrays[name] for name in _ARRAYS))


def _header(data: bytes) -> _ClassifierHeader:
    try:
        return msgspec.json.decode(data, type=_ClassifierHeader)
    except (msgspec.DecodeError, ValueError, RecursionError):
        return _ClassifierHeader()
