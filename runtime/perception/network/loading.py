"""Loads the network's model, and a TensorRT engine for it: from the cache, or built, checked and stored.

A cached engine is a line with the format, the precision and a checksum, and then TensorRT's plan.
"""

import contextlib
import hashlib
import importlib
import os
import re
import sys
from pathlib import Path
from typing import Any, Mapping, NamedTuple, Optional

from ....models.network.evaluation import TOLERANCE, max_difference
from ....models.network.model import SHIPPED, Model
from ....models.network.tensorrt import OLDEST, TensorRtEngine, build_plan, version_of
from ...common.files import atomic_write, read_bytes
from ...errors import InputError

_FORMAT = b"jink-engine-1"


class SerializedEngine(NamedTuple):
    precision: str
    plan: bytes


def engine_path(folder: Optional[str], model: bytes, version: str, gpu: str) -> Path:
    """Where an engine is cached. It fits one model, one version of TensorRT and one kind of GPU."""
    usual = Path(os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")) / "jink"
    name = f"{hashlib.sha256(model).hexdigest()[:16]}-tensorrt-{version}-{gpu}"
    return Path(folder or usual) / (re.sub(r"[^\w.]+", "-", name, flags=re.ASCII) + ".engine")


def _heading(built: SerializedEngine) -> bytes:
    digest = hashlib.sha256(built.precision.encode() + built.plan).hexdigest()
    return _FORMAT + f" {built.precision} {digest}".encode()


def read_engine(path: Path) -> Optional[SerializedEngine]:
    """Reads a cached engine, or returns None unless it is whole: TensorRT may crash on a damaged plan."""
    try:
        heading, _, plan = path.read_bytes().partition(b"\n")
    except OSError:
        return None
    return next(
        (
            each
            for each in (SerializedEngine("FP16", plan), SerializedEngine("FP32", plan))
            if _heading(each) == heading
        ),
        None,
    )


def write_engine(path: Path, built: SerializedEngine) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    with atomic_write(path) as draft:
        draft.write_bytes(_heading(built) + b"\n" + built.plan)


LARGEST_MODEL_MB = 100


def load_model(name: Optional[str]) -> Model:
    """Opens the model file of this name, or the shipped one."""
    path = Path(name or SHIPPED)
    try:
        return Model(read_bytes(path, LARGEST_MODEL_MB))
    except ValueError as error:
        raise InputError(f"{path}: {error}") from None


def _imported(name: str) -> Any:
    try:
        return importlib.import_module(name)
    except ImportError as error:
        python = "{}.{}".format(*sys.version_info)
        raise ValueError(
            f"{name.split('.')[0]} does not import in Python {python} ({error}); "
            "install it for this Python, as JetPack's own is for the system's"
        ) from None
    except Exception as error:  # pycuda's own errors, which cannot be named before it is imported
        raise ValueError(
            f"CUDA does not start for pycuda ({error}); check the driver with `jink doctor`"
        ) from None


class TensorRtModel:
    """A model as TensorRT runs it on this GPU. Raises ValueError with the reason if it cannot.

    `error` is how far a new engine was from ONNX Runtime, and None for one from the cache.
    `unsaved` is why a new one could not be stored.
    """

    def __init__(self, model: Model, cache: Optional[str]) -> None:
        self._model, self._trt = model, _imported("tensorrt")
        if version_of(self._trt) < OLDEST:
            raise ValueError(f"TensorRT {self._trt.__version__} is too old; install JetPack 4.6.1 or later")
        device = _imported("pycuda.autoprimaryctx").device  # Numba refuses any other context
        self._driver, self._logger = _imported("pycuda.driver"), self._trt.Logger(self._trt.Logger.ERROR)
        gpu = "{} sm{}{}".format(device.name(), *device.compute_capability())
        self.path = engine_path(cache, model.content, self._trt.__version__, gpu)
        self.error: Optional[float] = None
        self.unsaved: Optional[str] = None
        self.built = self._cached() or self._build()
        self.description = f"tensorrt {self._trt.__version__}, {self.built.precision}"

    def engine(self, addresses: Mapping[str, int]) -> TensorRtEngine:
        return self._open(self.built, addresses)

    def _open(self, built: SerializedEngine, addresses: Optional[Mapping[str, int]] = None) -> TensorRtEngine:
        return TensorRtEngine(self._trt, self._logger, self._driver, built.plan, self._model, addresses)

    def _cached(self) -> Optional[SerializedEngine]:
        built = read_engine(self.path)
        with contextlib.suppress(ValueError):  # whole, but made before an upgrade that kept the version
            if built is not None:
                self._open(built).close()
                return built
        return None

    def _build(self) -> SerializedEngine:
        for precision in ("FP16", "FP32"):
            built = SerializedEngine(
                precision, build_plan(self._trt, self._logger, self._model.content, precision == "FP16")
            )
            with contextlib.closing(self._open(built)) as engine:
                self.error = max_difference(engine, self._model)
            if self.error <= TOLERANCE:
                break
        else:
            raise ValueError(
                f"TensorRT's answers are {self.error:.2g} from ONNX Runtime's; set network.engine=onnxruntime"
            )
        try:
            write_engine(self.path, built)
        except OSError as error:
            self.unsaved = (
                f"{self.path.parent}: {str(error.strerror).lower()}; set network.cache to a writable folder"
            )
        return built
