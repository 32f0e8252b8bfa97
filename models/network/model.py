"""A model file, checked and opened in ONNX Runtime."""

import zlib
from pathlib import Path
from typing import Any, Dict, Tuple

from .forms import FORMS, NEXT_STATE, OUTPUT, STATE

SHIPPED = Path(__file__).with_name("default.onnx")
VERSION = 1
OPSET, IR_VERSION = 13, 7  # the newest that TensorRT 8.2 reads, and its own file format
VERSION_KEY, FORM_KEY, RECIPE_KEY = "jink.version", "jink.form", "jink.recipe"
_REMEDY = "give a model that `jink net train` wrote"
_CHANGED = f"damaged, or changed since it was trained; {_REMEDY}"

# One more entry of ONNX's metadata, as protobuf writes it, up to its value of eight digits.
_CHECKSUM_ENTRY = b"\x72\x16\x0a\x0ajink.crc32\x12\x08"


def with_checksum(content: bytes) -> bytes:
    """Appends a checksum of the content, since damaged weights still load and then alarm wildly."""
    return content + _CHECKSUM_ENTRY + b"%08x" % zlib.crc32(content)


def open_session(content: bytes) -> Any:
    """Opens ONNX Runtime on one thread, to spare the reflex's core; pinning fails on some Jetsons."""
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = options.inter_op_num_threads = 1
    options.log_severity_level = 4
    return onnxruntime.InferenceSession(content, options, providers=["CPUExecutionProvider"])


class Model:
    """A checked model. Raises ValueError for anything that is not a whole model of this version."""

    def __init__(self, content: bytes) -> None:
        self.content, body = content, content[: -len(with_checksum(b""))]
        is_whole = content == with_checksum(body)
        if not is_whole and content[len(body) :].startswith(
            _CHECKSUM_ENTRY
        ):  # before ONNX Runtime meets the damage
            raise ValueError(_CHANGED)
        try:
            self.session = open_session(content)
        except ImportError:
            raise
        except Exception:  # ONNX Runtime's errors share no narrower base
            raise ValueError(f"cut off, damaged or not an ONNX model; {_REMEDY}") from None
        facts = self.session.get_modelmeta().custom_metadata_map
        if VERSION_KEY in facts and facts[VERSION_KEY] != str(VERSION):
            raise ValueError(
                f"a model of version {facts[VERSION_KEY]}, and this jink reads {VERSION}; train it again"
            )
        if VERSION_KEY not in facts or facts.get(FORM_KEY) not in FORMS:
            raise ValueError(f"not one of jink's networks; {_REMEDY}")
        self.form, self.recipe = FORMS[facts[FORM_KEY]], facts.get(RECIPE_KEY, "")
        ends = (*self.session.get_inputs(), *self.session.get_outputs())
        self.shapes: Dict[str, Tuple[int, ...]] = {end.name: tuple(end.shape) for end in ends}
        state = self.shapes.get(STATE, ())
        wanted = {name: (1, *shape) for name, shape in self.form.tensor_shapes().items()}
        wanted.update({STATE: state, NEXT_STATE: state, OUTPUT: (1, self.form.output_fields)})
        fixed = all(isinstance(side, int) for side in state) and all(
            end.type == "tensor(float)" for end in ends
        )
        if self.shapes != wanted or not fixed:
            raise ValueError(f"its inputs and outputs are not those of the {self.form.name} form; {_REMEDY}")
        if not is_whole:
            raise ValueError(_CHANGED)
