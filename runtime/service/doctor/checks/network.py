"""Whether ONNX Runtime loads the network, which TensorRT needs too."""

from typing import Iterator

from ....backend import StartError, probe
from ....perception.network.loading import load_model
from ..board import Board
from ..finding import Finding, fail, ok, skip, warn


def check(board: Board) -> Iterator[Finding]:
    detector = board.settings.detector
    if not (detector.name == "net" or (detector.name in ("auto", "mono") and detector.network)):
        yield skip("the detector does not use the network")
        return
    try:
        probe("ONNX Runtime", load_model, board.settings.network.model)
    except StartError as error:
        fix = "run `make install`" if board.is_jetson else "install onnxruntime again"
        if detector.name == "net":
            yield fail(str(error), fix)
        else:
            yield warn(f"one camera would run without the network: {error}", fix)
    else:
        yield ok("ONNX Runtime loads the network")
