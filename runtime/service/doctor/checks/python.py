"""The interpreter, and the packages on which a Jetson's CUDA depends."""

import platform
from importlib import metadata
from typing import Iterator

from .....deploy.boards import JETPACKS, jetpack_of, l4t_release
from ..board import Board
from ..finding import Finding, fail, ok, warn


def check(board: Board) -> Iterator[Finding]:
    versions = {name: metadata.version(name) for name in ("jink", "numba", "numpy")}
    listed = ", ".join(f"{name} {version}" for name, version in versions.items())
    yield ok(f"Python {platform.python_version()} on {platform.machine()}, {listed}")
    jetpack, release = jetpack_of(board.root), l4t_release(board.root)
    if release and not jetpack:
        yield warn(f"L4T R{release[0]} is unknown to jink", f"flash JetPack {', '.join(JETPACKS)}")
    for pin in jetpack.held if jetpack else ():
        name, version = pin.split("==")
        if jetpack and versions[name] != version:
            # The Nano's CUDA works with no other.
            finding = fail if jetpack.tensorrt_source else warn
            text = f"{name} is {versions[name]}, but JetPack {jetpack.name} is set up for {version}"
            yield finding(text, "run `make install`, and use the jink in /usr/local/bin")
