"""Checkpoints: the deciders' memory as plain data, so that each part of a recording replays alone."""

import zlib
from functools import lru_cache
from typing import Any, Dict, Literal

import msgspec
import numpy as np

from ...flight import gate, supervisor

_CLASS, _LAYOUT = "_class", "_layout"


class IncompatibleCheckpoint(ValueError):
    """The checkpoint is of another release, whose memory is laid out differently."""


class FlightMemory(msgspec.Struct):
    """Raise the version whenever a field of either memory is added, renamed, or given another meaning."""

    version: Literal[2]
    supervisor: supervisor.Memory
    gate: gate.Memory


def freeze_flight(deciding: supervisor.Supervisor, guarding: gate.Gate) -> Dict[str, Any]:
    memory = FlightMemory(2, deciding.memory, guarding.memory)
    return msgspec.to_builtins(memory, enc_hook=np.generic.item)


def thaw_flight(frozen: Any) -> FlightMemory:
    try:
        return msgspec.convert(frozen, FlightMemory)
    except msgspec.ValidationError:
        raise IncompatibleCheckpoint from None


def freeze(value: Any) -> Any:
    """A copy of the tracker, or of a part of it, by the names of its attributes."""
    if isinstance(value, np.ndarray) and value.dtype.names:
        return {_LAYOUT: _layout(value.dtype), "bytes": np.frombuffer(value.tobytes(), np.uint8)}
    if hasattr(value, "__dict__"):
        return {_CLASS: type(value).__name__, **{name: freeze(each) for name, each in vars(value).items()}}
    return value


def restore(existing: Any, frozen: Any) -> Any:
    """What `existing` should become. Objects and arrays are filled in place, since others refer to them."""
    if isinstance(frozen, dict) and _CLASS in frozen:
        if type(existing).__name__ != frozen[_CLASS] or vars(existing).keys() - frozen.keys():
            raise IncompatibleCheckpoint
        for name, each in vars(existing).items():
            vars(existing)[name] = restore(each, frozen[name])
    elif isinstance(frozen, dict) and _LAYOUT in frozen:
        fits = isinstance(existing, np.ndarray) and existing.nbytes == frozen["bytes"].size
        if not (fits and _layout(existing.dtype) == frozen[_LAYOUT]):
            raise IncompatibleCheckpoint
        existing[...] = frozen["bytes"].view(existing.dtype).reshape(existing.shape)
    elif _form(existing) and _form(existing) == _form(frozen):
        existing[...] = frozen
    else:
        return frozen
    return existing


def _form(value: Any) -> Any:
    return isinstance(value, np.ndarray) and (value.shape, value.dtype)


@lru_cache(maxsize=None)
def _layout(dtype: np.dtype) -> int:
    return zlib.crc32(repr(dtype.descr).encode())
