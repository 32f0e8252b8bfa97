"""Where frames come from, once its spelling is checked."""

from typing import NamedTuple

FILE = "file"


class Address(NamedTuple):
    kind: str  # FILE, or a scheme in `kinds.KINDS`
    target: str  # the path, or what the kind made of the rest of the address
    shown: str  # without its secrets
