"""Runs a model over clips: to measure its accuracy, and to check a new engine against ONNX Runtime."""

from typing import Iterable, List, NamedTuple, Optional

import numpy as np

from .engine import OnnxEngine
from .forms import IMMINENT, IMMINENT_S, Form
from .model import Model
from .tensorrt import TensorRtEngine
from .training.clips import HIT_S, Clip, harmless_truth, network_inputs


class Accuracy(NamedTuple):
    """Per-frame accuracy. A frame is positive if something hits within IMMINENT_S, and otherwise negative."""

    frames: int
    positives: int
    recall: Optional[float]  # None without a frame of that class
    specificity: Optional[float]
    balanced: Optional[float]


def accuracy(probabilities: np.ndarray, hit_s: np.ndarray) -> Accuracy:
    predicted, positive = probabilities > 0.5, hit_s <= IMMINENT_S
    recall, specificity = (
        float(right.mean()) if len(right) else None for right in (predicted[positive], ~predicted[~positive])
    )
    balanced = None if recall is None or specificity is None else (recall + specificity) / 2
    return Accuracy(len(predicted), int(positive.sum()), recall, specificity, balanced)


def run_clip(model: Model, clip: Clip) -> np.ndarray:
    """ONNX Runtime's output for each frame but the first."""
    engine, found = None, []
    for tensors in network_inputs(model.form, clip):
        engine = engine or OnnxEngine(model, tensors)
        engine.start(reset=False)
        found.append(engine.output.copy())
    return np.array(found)


def accuracy_on(model: Model, clips: Iterable[Clip]) -> Accuracy:
    probabilities: List[float] = []
    hit_s: List[float] = []
    for clip in clips:
        probabilities.extend(run_clip(model, clip)[:, IMMINENT])
        hit_s.extend(clip.truth[1:, HIT_S])
    return accuracy(np.array(probabilities), np.array(hit_s))


TOLERANCE = 0.05  # of a probability; of a value above 1, as a share of it


def looming_clip(form: Form) -> Clip:
    """A dark disc that comes at the camera. Unlike noise, it moves the output through its whole range."""
    _, height, width = form.canvas_shape
    y, x = np.indices((height, width))
    ground = 150 + 30 * np.sin(x / 3 + 2 * np.sin(y / 7)) + 30 * np.sin(y / 4 + 2 * np.sin(x / 9))
    times_s = np.arange(24) / 30
    radii_px = 0.03 * width / (0.9 - times_s[:, None, None])
    cover = np.clip(radii_px - np.hypot(x - 0.45 * width, y - 0.4 * height), 0, 1)
    canvases = (ground + cover * (20 - ground)).astype(np.uint8)[:, None].repeat(form.canvas_shape[0], axis=1)
    return Clip(
        "probe", times_s, canvases, np.ones((height, width), np.uint8), 0.65 * width, harmless_truth(24)
    )


def max_difference(engine: TensorRtEngine, model: Model) -> float:
    """The greatest difference between the two engines' outputs, to set against TOLERANCE."""
    clip = looming_clip(model.form)
    found: List[np.ndarray] = []
    for tensors in network_inputs(model.form, clip):
        engine.upload(tensors)
        engine.start(reset=not found)
        engine.finished(wait=True)
        found.append(engine.output.copy())
    wanted = run_clip(model, clip)
    return float(np.nan_to_num(np.abs(found - wanted) / np.maximum(np.abs(wanted), 1), nan=np.inf).max())
