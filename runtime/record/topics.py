"""A topic, and the JSON Schema by which Foxglove knows its fields."""

from typing import Any, Dict, Literal, NamedTuple, Optional, Union, get_args, get_origin, get_type_hints

import msgspec
import numpy as np

Schema = Dict[str, Any]

_SIMPLE: Dict[Any, Schema] = {
    bool: {"type": "boolean"},
    int: {"type": "integer"},
    float: {"type": "number"},
    str: {"type": "string"},
    bytes: {"type": "string", "contentEncoding": "base64"},
}
_ARRAY = {"dtype": str, "shape": [int], "data": bytes}


class Topic(NamedTuple):
    name: str
    kind: str
    schema: bytes
    standing: bool = False  # its last message holds until the next, so each part begins with it
    bulky: bool = False  # it is stored apart, ahead of the others of its time, so that readers can skip it

    @classmethod
    def of(cls, name: str, shape: Any, kind: str = "", standing: bool = False) -> "Topic":
        """`shape` is the NamedTuple of its messages, or a dict of their fields' types."""
        return cls(name, kind or f"jink.{shape.__name__}", msgspec.json.encode(_schema(shape)), standing)


def _schema(shape: Any) -> Optional[Schema]:
    """Foxglove refuses a whole topic over a null, a union or a list of lists.

    It shows fields that a schema leaves out, though, so those are left out: None.
    """
    origin, members = get_origin(shape), [each for each in get_args(shape) if each not in (type(None), ...)]
    if hasattr(shape, "_fields") or shape is np.ndarray:
        return _schema(_ARRAY if shape is np.ndarray else get_type_hints(shape))
    if isinstance(shape, dict):
        fields = {name: _schema(each) for name, each in shape.items()}
        return {"type": "object", "properties": {name: each for name, each in fields.items() if each}}
    if origin is Literal:
        return _schema(type(members[0]))
    if origin is Union and len(members) == 1:
        return _schema(members[0])
    if origin is Union and all(hasattr(member, "_fields") for member in members):
        return _schema({name: each for member in members for name, each in get_type_hints(member).items()})
    if isinstance(shape, list) or (origin in (tuple, list) and len(set(members)) == 1):
        item = _schema((members or shape)[0])
        fits = item and item["type"] != "array" and "contentEncoding" not in item
        return {"type": "array", "items": item} if fits else None
    return _SIMPLE.get(shape)


LOSS = Topic.of("/jink/loss", {"cause": str}, "jink.Loss")  # in any recording: something is missing here
