"""The peer: stock MobileNetV2 at 224 px in ONNX Runtime. Its weights are random, which costs the same."""

from typing import Any, Callable, List

import numpy as np
from onnx import TensorProto, helper, numpy_helper

from ..models.network.model import IR_VERSION, OPSET, open_session

# Each stage's expansion, channels, blocks and first stride.
_STAGES = (
    (1, 16, 1, 1),
    (6, 24, 2, 2),
    (6, 32, 3, 2),
    (6, 64, 4, 2),
    (6, 96, 3, 1),
    (6, 160, 3, 2),
    (6, 320, 1, 1),
)
_PICTURE = (1, 3, 224, 224)


class _OnnxBuilder:
    def __init__(self) -> None:
        self.nodes: List[Any] = []
        self.weights: List[Any] = []
        self._rng = np.random.default_rng(0)

    def add(self, operator: str, *inputs: Any, **attributes: Any) -> str:
        names = []
        for each in inputs:
            if not isinstance(each, str):
                self.weights.append(
                    numpy_helper.from_array(np.asarray(each, np.float32), f"w{len(self.weights)}")
                )
            names.append(each if isinstance(each, str) else self.weights[-1].name)
        self.nodes.append(helper.make_node(operator, names, [f"t{len(self.nodes)}"], **attributes))
        return self.nodes[-1].output[0]

    def convolve(
        self, maps: str, inputs: int, outputs: int, side: int = 1, stride: int = 1, linear: bool = False
    ) -> str:
        """A convolution with batch normalisation folded in, as exported. One input channel is depthwise."""
        kernel = self._rng.standard_normal((outputs, inputs, side, side), np.float32) / (side * inputs**0.5)
        how = {"group": outputs if inputs == 1 else 1, "strides": [stride] * 2, "pads": [side // 2] * 4}
        maps = self.add("Conv", maps, kernel, np.full(outputs, 0.1), **how)
        return maps if linear else self.add("Clip", maps, 0, 6)


def stock_model() -> Any:
    graph = _OnnxBuilder()
    maps, channels = graph.convolve("picture", 3, 32, 3, 2), 32
    for expansion, outputs, blocks, stride in _STAGES:
        for block in range(blocks):
            width = expansion * channels
            inner = maps if expansion == 1 else graph.convolve(maps, channels, width)
            inner = graph.convolve(inner, 1, width, 3, 1 if block else stride)
            inner = graph.convolve(inner, width, outputs, linear=True)
            maps, channels = graph.add("Add", maps, inner) if block else inner, outputs
    pooled = graph.add("GlobalAveragePool", graph.convolve(maps, channels, 1280))
    classes = graph.convolve(pooled, 1280, 1000, linear=True)
    ends = (("picture", _PICTURE), (classes, (1, 1000, 1, 1)))
    picture, result = (helper.make_tensor_value_info(name, TensorProto.FLOAT, shape) for name, shape in ends)
    whole = helper.make_graph(graph.nodes, "mobilenetv2", [picture], [result], graph.weights)
    return helper.make_model(whole, ir_version=IR_VERSION, opset_imports=[helper.make_opsetid("", OPSET)])


def stock_network() -> Callable[[], object]:
    """One inference on one thread. It is spared the resizing of the frame."""
    session = open_session(stock_model().SerializeToString())
    inputs = {"picture": np.random.default_rng(0).standard_normal(_PICTURE, np.float32)}
    return lambda: session.run(None, inputs)
