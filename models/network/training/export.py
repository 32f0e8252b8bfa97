"""A trained network as one ONNX file that every supported TensorRT and ONNX Runtime reads."""

import io
import tempfile
import warnings
from typing import Dict, List

import onnx
import onnxruntime
import torch

from ..forms import NEXT_STATE, OUTPUT, STATE
from ..model import FORM_KEY, IR_VERSION, OPSET, RECIPE_KEY, VERSION, VERSION_KEY, with_checksum
from .nets import Net


def exported(net: Net, recipe: str) -> bytes:
    """`recipe` says how it was trained."""
    inputs = {**_blank_inputs(net), STATE: torch.zeros(1, net.head.state_size)}
    model = _folded(_traced(net, inputs, [OUTPUT, NEXT_STATE]))
    onnx.helper.set_model_props(
        model, {VERSION_KEY: str(VERSION), FORM_KEY: net.form.name, RECIPE_KEY: recipe}
    )
    return with_checksum(model.SerializeToString())


def exported_encoder(net: Net) -> bytes:
    """Its first output is the features."""
    return _traced(net.encoder, _blank_inputs(net), ["features"]).SerializeToString()


def _blank_inputs(net: Net) -> Dict[str, torch.Tensor]:
    return {name: torch.zeros(1, *shape) for name, shape in net.form.tensor_shapes().items()}


def _traced(module: torch.nn.Module, inputs: Dict[str, torch.Tensor], outputs: List[str]) -> onnx.ModelProto:
    file = io.BytesIO()
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # the tracing exporter is deprecated, but no other writes opset 13
        torch.onnx.export(
            module.eval(),
            tuple(inputs.values()),
            file,  # type: ignore[arg-type]
            input_names=list(inputs),
            output_names=outputs,
            opset_version=OPSET,
            dynamo=False,
        )
    model = onnx.load_from_string(file.getvalue())
    model.ir_version = IR_VERSION
    return model


def _folded(model: onnx.ModelProto) -> onnx.ModelProto:
    """With every constant worked out and stored as a weight, as TensorRT 8.2 wants many of them."""
    with tempfile.TemporaryDirectory() as scratch:
        options = onnxruntime.SessionOptions()
        options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_BASIC
        options.optimized_model_filepath = f"{scratch}/folded.onnx"
        onnxruntime.InferenceSession(model.SerializeToString(), options, providers=["CPUExecutionProvider"])
        model.graph.CopyFrom(onnx.load(options.optimized_model_filepath).graph)
    return model
