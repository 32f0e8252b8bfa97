"""Topics, and the serialisation of their messages: JSON that decodes bit for bit, with a JSON Schema.

A NamedTuple is stored under the names that `store_as` gives it, and never under its Python names, so the
code can be renamed without changing a recording.
"""

import enum
from typing import (
    Any,
    Callable,
    Dict,
    Literal,
    Mapping,
    NamedTuple,
    Optional,
    Tuple,
    Union,
    get_args,
    get_origin,
    get_type_hints,
)

import msgspec
import numpy as np

TAG = "_type"  # the key of a value's stored type name; no field of a NamedTuple can have this name
Schema = Dict[str, Any]
Decoders = Mapping[str, Callable[[Dict[str, Any]], Any]]  # by stored type name

_JSON_SCALARS = frozenset((int, bool, str, bytes, type(None)))
_JSON_CONTAINERS = frozenset((list, dict))
_SCALAR_SCHEMAS: Dict[Any, Schema] = {
    bool: {"type": "boolean"},
    int: {"type": "integer"},
    float: {"type": "number"},
    str: {"type": "string"},
    bytes: {"type": "string", "contentEncoding": "base64"},
}
_ARRAY_FIELDS = {"dtype": str, "shape": [int], "data": bytes}


class StoredNames(NamedTuple):
    tag: str
    fields: Tuple[str, ...]  # in the order of the NamedTuple's own


_STORED_NAMES: Dict[type, StoredNames] = {}


def store_as(kind: Any, tag: str, fields: str) -> Any:
    """Gives a NamedTuple its stored type name and its stored field names, in order. Returns `kind`.

    A stored name never changes. A new field needs a default, so that older recordings still open.
    """
    names = tuple(fields.split())
    misplaced = [own for own, name in zip(kind._fields, names) if own != name and own in names]
    if misplaced or len(names) != len(kind._fields):
        raise TypeError(f"give {kind.__name__} a stored name for each of {', '.join(kind._fields)}, in order")
    _STORED_NAMES[kind] = StoredNames(tag, names)
    return kind


def stored_names(kind: Any) -> StoredNames:
    try:
        return _STORED_NAMES[kind]
    except KeyError:
        raise TypeError(f"a {kind.__name__} cannot be recorded; name its fields with `store_as`") from None


def stored_fields(value: tuple) -> Dict[str, Any]:
    """Returns a NamedTuple's values by their stored names."""
    return dict(zip(stored_names(type(value)).fields, value))


def stored_types(kind: Any) -> Dict[str, Any]:
    """Returns a NamedTuple's annotations by their stored names."""
    return dict(zip(stored_names(kind).fields, get_type_hints(kind).values()))


def decoder(kind: Any) -> Callable[[Dict[str, Any]], Any]:
    """Returns what builds a NamedTuple from stored fields. It drops unknown ones, and defaults the rest."""
    names = stored_names(kind).fields

    def build(fields: Dict[str, Any]) -> Any:
        if tuple(fields) == names:
            return tuple.__new__(kind, fields.values())
        return kind(**{own: fields[name] for own, name in zip(kind._fields, names) if name in fields})

    return build


def to_builtins(value: Any) -> Any:
    """Converts a value to what JSON can hold. Arrays, NamedTuples and infinities become tagged dicts."""
    kind = type(value)
    if isinstance(value, (tuple, list)):
        items = [
            item
            if (type(item) is float and item - item == 0) or type(item) in _JSON_SCALARS
            else to_builtins(item)
            for item in value
        ]
        if kind is tuple or not hasattr(kind, "_fields"):
            return items
        tag, names = stored_names(kind)
        return dict(zip((TAG, *names), (tag, *items)))
    if kind is float:
        return value if value - value == 0 else {TAG: "float", "text": repr(value)}
    if kind in _JSON_SCALARS:
        return value
    if isinstance(value, dict):
        return dict(zip(map(str, value), to_builtins(list(value.values()))))
    if isinstance(value, np.ndarray):
        return {TAG: "array", "dtype": value.dtype.str, "shape": value.shape, "data": value.tobytes()}
    if isinstance(value, np.generic):
        return to_builtins(value.item())
    if isinstance(value, enum.Enum):
        return to_builtins(value.value)
    raise TypeError(f"a {kind.__name__} cannot be recorded")


def encode(message: Any) -> bytes:
    return msgspec.json.encode(to_builtins(message))


def decode(data: bytes, decoders: Decoders) -> Any:
    """Inverts `encode`. Sequences become tuples, and a type without a decoder becomes a dict."""
    return _from_builtins([msgspec.json.decode(data)], decoders)[0]


def _from_builtins(data: Any, decoders: Decoders) -> Any:
    if type(data) is list:
        for item in data:
            if type(item) in _JSON_CONTAINERS:
                return tuple(
                    [
                        _from_builtins(each, decoders) if type(each) in _JSON_CONTAINERS else each
                        for each in data
                    ]
                )
        return tuple(data)
    tag = data.pop(TAG, "")
    if tag == "float":
        return float(data["text"])
    if tag == "array":
        return np.frombuffer(msgspec.convert(data["data"], bytearray), data["dtype"]).reshape(data["shape"])
    for name, item in data.items():
        if type(item) in _JSON_CONTAINERS:
            data[name] = _from_builtins(item, decoders)
    return decoders[tag](data) if tag in decoders else data


class Topic(NamedTuple):
    name: str
    schema_name: str
    schema: bytes
    latched: bool = False  # its last message holds until the next, so each part begins with it
    bulky: bool = False  # it is stored apart, ahead of the others of its time, so that readers can skip it

    @classmethod
    def of(cls, name: str, shape: Any, schema_name: str = "", latched: bool = False) -> "Topic":
        """`shape` is the NamedTuple of its messages, or a dict of their fields' types."""
        schema = msgspec.json.encode(_schema(shape))
        return cls(name, schema_name or f"jink.{stored_names(shape).tag}", schema, latched)


def _schema(shape: Any) -> Optional[Schema]:
    """Returns a type's JSON Schema, or None where Foxglove takes none.

    Foxglove refuses a whole topic over a null, a union or a list of lists, but it shows the fields that a
    schema leaves out.
    """
    origin, members = get_origin(shape), [each for each in get_args(shape) if each not in (type(None), ...)]
    if hasattr(shape, "_fields") or shape is np.ndarray:
        return _schema(_ARRAY_FIELDS if shape is np.ndarray else stored_types(shape))
    if isinstance(shape, dict):
        fields = {name: _schema(each) for name, each in shape.items()}
        return {"type": "object", "properties": {name: each for name, each in fields.items() if each}}
    if origin is Literal:
        return _schema(type(members[0]))
    if origin is Union and len(members) == 1:
        return _schema(members[0])
    if origin is Union and all(hasattr(member, "_fields") for member in members):
        return _schema({name: each for member in members for name, each in stored_types(member).items()})
    if isinstance(shape, list) or (origin in (tuple, list) and len(set(members)) == 1):
        item = _schema((members or shape)[0])
        fits = item and item["type"] != "array" and "contentEncoding" not in item
        return {"type": "array", "items": item} if fits else None
    return _SCALAR_SCHEMAS.get(shape)


def nanoseconds(time_s: float) -> int:
    """Converts a time to MCAP's, which is unsigned and finite."""
    return round(min(time_s, 1e10) * 1e9) if time_s > 0 else 0


LOSS = Topic.of("/jink/loss", {"cause": str}, "jink.Loss")  # in any recording: something is missing here
