"""A trained model, and its file: JSON, with arrays as base64 of little-endian floats."""

import zlib
from typing import Any, Dict, List, Literal, Optional, Tuple

import msgspec
import numpy as np

from ...kernels.emg.tangent import FEATURES, WINDOW
from .takes import CHANNELS, is_plain_text

FORMAT, VERSION = "jink gestures", 1
MAX_GESTURES, MAX_WIDTH = 64, 256
_LARGEST = 6e4
Method = Literal["tangent", "spiking"]


class GestureModel(msgspec.Struct, frozen=True):
    method: Method
    gestures: Tuple[str, ...]
    tuning: np.ndarray  # the tangent space's whitening, or the sensory neurons' gains
    hidden: np.ndarray  # a row of weights and a bias for each ReLU; there may be none
    scoring: np.ndarray  # the same for each gesture
    centres: np.ndarray  # each gesture's typical features
    spread: float  # the typical squared distance from them
    examples: Dict[str, List[np.ndarray]]  # some of the training signal, from which to recalibrate


class _Header(msgspec.Struct):
    format: str
    version: int


class _File(_Header):
    model: GestureModel


class _Array(msgspec.Struct):
    shape: Tuple[int, ...]
    type: Literal["<f2", "<f4"]
    data: bytes
    crc32: Optional[int] = None  # of the data, as a damaged weight would give wrong commands


def to_bytes(model: GestureModel) -> bytes:
    return msgspec.json.encode(_File(FORMAT, VERSION, model), enc_hook=_packed) + b"\n"


def is_model(data: bytes) -> bool:
    """Of any version."""
    return _header_of(data).format == FORMAT


def from_bytes(data: bytes) -> GestureModel:
    header = _header_of(data)
    if header.format != FORMAT:
        raise ValueError("not a whole gesture model; make one with `jink emg train`")
    if header.version != VERSION:
        raise ValueError(
            f"a model of version {header.version}, but jink reads version {VERSION}; upgrade jink"
        )
    try:
        model = msgspec.json.decode(data, type=_File, dec_hook=_unpacked).model
        if _fits_together(model):
            return model
    except (msgspec.DecodeError, ValueError, OverflowError, RecursionError):
        pass
    raise ValueError("the model is damaged; train it again")


def _header_of(data: bytes) -> _Header:
    try:
        return msgspec.json.decode(data, type=_Header)
    except (msgspec.DecodeError, ValueError, RecursionError):
        return _Header("", 0)


def _packed(array: np.ndarray) -> _Array:
    halved = array.astype("<f2")  # which holds the bracelet's counts exactly
    kind: Literal["<f2", "<f4"] = "<f2" if np.array_equal(halved, array) else "<f4"
    data = array.astype(kind).tobytes()
    return _Array(array.shape, kind, data, zlib.crc32(data))


def _unpacked(_: type, fields: Any) -> np.ndarray:
    stored = msgspec.convert(fields, _Array)
    array = np.frombuffer(stored.data, stored.type).reshape(stored.shape).astype(np.float32)
    if stored.crc32 not in (None, zlib.crc32(stored.data)) or not (np.abs(array) < _LARGEST).all():
        raise ValueError
    return array


def _fits_together(model: GestureModel) -> bool:
    """The kernels check no bounds, so every size is checked here."""
    tangent = model.method == "tangent"
    width = FEATURES if tangent else CHANNELS * model.tuning.size
    fits = model.tuning.shape == ((CHANNELS, CHANNELS) if tangent else (model.tuning.size,))
    fits &= model.centres.shape == (len(model.gestures), width) and 0 < width <= MAX_WIDTH
    fits &= 1e-6 < model.spread < _LARGEST
    fits &= model.hidden.shape[1:] == (width + 1,)
    fits = fits and model.scoring.shape == (len(model.gestures), (len(model.hidden) or width) + 1)
    fits &= all(map(is_plain_text, model.gestures)) and set(model.examples) == set(model.gestures)
    fits &= all(
        held and all(one.shape[1:] == (CHANNELS,) and len(one) >= WINDOW for one in held)
        for held in model.examples.values()
    )
    return (
        fits and len(set(model.gestures)) == len(model.gestures) and 1 < len(model.gestures) <= MAX_GESTURES
    )
