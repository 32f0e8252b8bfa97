"""Starts the detectors and the network, and falls back where the GPU or an engine fails.

A choice that the settings force (`cuda`, `tensorrt`, a model file) is an error if it fails, unless the start
is `unattended`: at boot nobody reads an error, and a slower reflex is better than none.
"""

import logging
from pathlib import Path
from typing import TYPE_CHECKING, List, NamedTuple, Optional, Tuple

import numpy as np
from msgspec.structs import replace

from ...deploy.boards import l4t_release
from ...kernels.cuda import gpu
from ...kernels.program import CpuRunner
from ..camera.frame import Rig
from ..common.backend import StartError, choose_backend, describe, probe
from ..errors import InputError
from ..settings import Settings
from .detector_set import DetectorSet
from .detectors import kind_of
from .settings import NetworkSettings

if TYPE_CHECKING:
    from .network.stage import Network

log = logging.getLogger(__name__)


class StartupFallback(NamedTuple):
    """Something that failed at the start, and what runs in its place."""

    summary: str  # short enough for the ground station
    cause: str

    def __str__(self) -> str:
        return f"{self.summary}: {self.cause}"


def start_detectors(
    rig: Rig,
    settings: Settings,
    mask: Optional[np.ndarray],
    camera_to_body: np.ndarray,
    live: bool,
    unattended: bool,
) -> Tuple[DetectorSet, str, List[StartupFallback]]:
    """Starts the detectors. Returns them, a description of their backend, and each fallback taken."""
    spec, wanted = kind_of(settings.detector.name, rig.eyes), settings.detector.backend
    forced, arguments = wanted == "cuda" and not unattended, (rig, settings, mask, camera_to_body, live)
    detector_set, where, fallbacks = None, "cpu", []
    if wanted == "auto" and not (gpu.has_driver() or l4t_release(Path("/"))):  # a PC need have no GPU
        where = f"cpu ({gpu.NO_DRIVER})"
    elif wanted != "cpu":
        try:
            if gpu.has_driver():
                probe("CUDA", _on_gpu, *arguments)
            detector_set, where = _on_gpu(*arguments)
        except Exception as error:  # a broken CUDA fails in many ways; bad input fails again on the CPU
            if forced and isinstance(error, InputError):
                raise
            if forced:
                raise InputError(f"backend cuda: {describe(error)}; use --backend cpu") from None
            where = f"cpu ({describe(error)})"
            fallbacks.append(StartupFallback("GPU failed, running on the CPU", describe(error)))
    on_gpu = detector_set is not None
    detector_set = detector_set or DetectorSet(rig, settings, mask, CpuRunner, camera_to_body, live)

    if spec.network == "decides" or (spec.network == "advises" and settings.detector.network):
        hidden = None if mask is None else mask[0]
        try:
            network, slower = start_network(rig, settings.network, hidden, on_gpu, live, unattended)
        except Exception as error:
            if spec.network == "decides" or (isinstance(error, InputError) and not unattended):
                raise
            where += f", without the network ({describe(error)})"
            fallbacks.append(StartupFallback("network failed, running without it", describe(error)))
        else:
            detector_set.add_network(network)
            where += f", network on {network.description}" + "".join(f" ({each.cause})" for each in slower)
            fallbacks += slower
    for fallback in fallbacks:
        log.warning("%s", fallback)
    return detector_set, where, fallbacks


def start_network(
    rig: Rig,
    settings: NetworkSettings,
    mask: Optional[np.ndarray],
    on_gpu: bool,
    live: bool,
    unattended: bool,
) -> Tuple["Network", List[StartupFallback]]:
    """Returns the network on TensorRT if that is wanted and works, and otherwise on ONNX Runtime."""

    def on(engine: str, name: str) -> "Network":
        arguments = rig, replace(settings, engine=engine), mask, live
        probe(name, _network, *arguments)
        return _network(*arguments)

    fallbacks = []
    if settings.engine == "tensorrt" or (settings.engine == "auto" and on_gpu):
        try:
            if not on_gpu:
                raise InputError("tensorrt needs the cuda backend; use a GPU, or set network.engine=auto")
            return on("tensorrt", "TensorRT"), []
        except Exception as error:
            if settings.engine == "tensorrt" and not unattended:
                raise InputError(f"network.engine: {describe(error)}") from None
            fallbacks.append(StartupFallback("TensorRT failed, network on the CPU", describe(error)))
    return on("onnxruntime", "ONNX Runtime"), fallbacks


def _on_gpu(
    rig: Rig, settings: Settings, mask: Optional[np.ndarray], camera_to_body: np.ndarray, live: bool
) -> Tuple[DetectorSet, str]:
    name, problem = gpu.find_gpu()
    if not name:
        raise StartError(problem)
    backend, where = choose_backend("cuda")
    return DetectorSet(rig, settings, mask, backend, camera_to_body, live), where


def _network(rig: Rig, settings: NetworkSettings, mask: Optional[np.ndarray], live: bool) -> "Network":
    from .network import stage  # it brings its kernels

    return stage.Network(rig, settings, mask, live)
