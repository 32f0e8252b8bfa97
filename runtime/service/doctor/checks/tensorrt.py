"""Whether this Python can use TensorRT. JetPack's bindings serve only the system's own."""

import importlib
import sys
from typing import Iterator

from ..board import Board
from ..finding import Finding, fail, ok, skip, warn

_BUILD = "run `make install`, which builds or links it for jink's Python"


def check(board: Board) -> Iterator[Finding]:
    engine = board.settings.network.engine
    if engine == "onnxruntime" or not (board.is_jetson or engine == "tensorrt"):
        yield skip("the network runs on ONNX Runtime")
        return
    finding = fail if engine == "tensorrt" else warn
    loss = "" if engine == "tensorrt" else ", so the network would run on the CPU"
    ours = "{}.{}".format(*sys.version_info)
    for name in ("tensorrt", "pycuda.driver"):
        package = name.partition(".")[0]
        try:
            module = importlib.import_module(name)
        except Exception as error:  # a library that does not match fails in many ways
            absent = isinstance(error, ModuleNotFoundError) and error.name in (name, package)
            places = board.root.glob(f"usr/lib/python3.*/dist-packages/{package}")
            theirs = [place.parts[-3][len("python") :] for place in places]
            if not absent:
                text = f"{package} does not load ({error})"
            elif theirs and ours not in theirs:
                text = f"JetPack's {package} is for Python {theirs[0]}, and jink runs on {ours}"
            else:
                text = f"jink's Python {ours} has no {package}"
            yield finding(text + loss, _BUILD if board.is_jetson else f"run `pip install {package}`")
        else:
            yield ok(f"{package} {getattr(module, '__version__', 'loads')}")
