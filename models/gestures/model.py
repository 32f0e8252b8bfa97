"""A trained model, and its file: JSON, with arrays as base64 of little-endian floats."""

import zlib
from typing import Any, Dict, List, Literal, Optional, Tuple

import msgspec
import numpy as np

from ...kernels.emg.tangent import FEATURES, WINDOW
from .takes import CHANNELS, is_plain_text

FORMAT, VERSION = "jink gestures", 1
MAX_GESTURES, MAX_WIDTH = 64, 256
_MAX_VALUE = 6e4
Method = Literal["tangent", "spiking"]


class GestureModel(msgspec.Struct, frozen=True):
    """What training gives. The fields' names are those of the file, so they must not change."""

    method: Method
    gestures: Tuple[str, ...]
    tuning: np.ndarray  # the tangent space's whitening, or the sensory neurons' gains
    hidden: np.ndarray  # a row of weights and a bias for each ReLU; there may be none
    scoring: np.ndarray  # the same for each gesture
    centres: np.ndarray  # each gesture's mean features
    spread: float  # the within-class variance: the median squared distance from them
    examples: Dict[str, List[np.ndarray]]  # some of the training signal, from which to recalibrate


class _GestureHeader(msgspec.Struct):
    format: str
    version: int


class _GestureFile(_GestureHeader):
    model: GestureModel


class _Array(msgspec.Struct):
    shape: Tuple[int, ...]
    type: Literal["<f2", "<f4"]
    data: bytes
    crc32: Optional[int] = None  # of the data, as a damaged weight would give wrong commands


def to_bytes(model: GestureModel) -> bytes:
    return msgspec.json.encode(_GestureFile(FORMAT, VERSION, model), enc_hook=_encode_array) + b"\n"


def is_model(data: bytes) -> bool:
    """Whether `data` is a gesture model of any version."""
    return _header_of(data).format == FORMAT


def from_bytes(data: bytes) -> GestureModel:
    """Decodes a model's file. Raises ValueError with advice for the user."""
    header = _header_of(data)
    if header.format != FORMAT:
        raise ValueError("not a whole gesture model; make one with `jink emg train`")
    if header.version != VERSION:
        raise ValueError(
            f"a model of version {header.version}, but jink reads version {VERSION}; upgrade jink"
        )
    try:
        model = msgspec.json.decode(data, type=_GestureFile, dec_hook=_decode_array).model
        if _is_consistent(model):
            return model
    except (msgspec.DecodeError, ValueError, OverflowError, RecursionError):
        pass
    raise ValueError("the model is damaged; train it again")


def _header_of(data: bytes) -> _GestureHeader:
    try:
        return msgspec.json.decode(data, type=_GestureHeader)
    except (msgspec.DecodeError, ValueError, RecursionError):
        return _GestureHeader("", 0)


def _encode_array(array: np.ndarray) -> _Array:
    halved = array.astype("<f2")  # which holds the bracelet's counts exactly
    kind: Literal["<f2", "<f4"] = "<f2" if np.array_equal(halved, array) else "<f4"
    data = array.astype(kind).tobytes()
    return _Array(array.shape, kind, data, zlib.crc32(data))


def _decode_array(_: type, fields: Any) -> np.ndarray:
    stored = msgspec.convert(fields, _Array)
    array = np.frombuffer(stored.data, stored.type).reshape(stored.shape).astype(np.float32)
    if stored.crc32 not in (None, zlib.crc32(stored.data)) or not (np.abs(array) < _MAX_VALUE).all():
        raise ValueError
    return array


def _is_consistent(model: GestureModel) -> bool:
    """Whether the arrays' shapes agree. The kernels check no bounds, so every size is checked here."""
    tangent = model.method == "tangent"
    width = FEATURES if tangent else CHANNELS * model.tuning.size
    valid = model.tuning.shape == ((CHANNELS, CHANNELS) if tangent else (model.tuning.size,))
    valid &= model.centres.shape == (len(model.gestures), width) and 0 < width <= MAX_WIDTH
    valid &= 1e-6 < model.spread < _MAX_VALUE
    valid &= model.hidden.shape[1:] == (width + 1,)
    valid = valid and model.scoring.shape == (len(model.gestures), (len(model.hidden) or width) + 1)
    valid &= all(map(is_plain_text, model.gestures)) and set(model.examples) == set(model.gestures)
    valid &= all(
        held and all(one.shape[1:] == (CHANNELS,) and len(one) >= WINDOW for one in held)
        for held in model.examples.values()
    )
    return (
        valid and len(set(model.gestures)) == len(model.gestures) and 1 < len(model.gestures) <= MAX_GESTURES
    )
