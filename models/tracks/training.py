"""Fits the classifier: runs the tracker over stored evidence, and labels each track that it asks about."""

import math
import warnings
from typing import Dict, Iterator, List, NamedTuple, Optional, Sequence, Tuple

import numpy as np

from ...kernels.tracking.parameters import HIDDEN
from ...runtime.perception.reflex import camera_to_body
from ...runtime.perception.settings import AlarmSettings, MountSettings
from ...runtime.perception.tracker import Tracker
from ...runtime.sim.scenes.bodies import Body
from ...runtime.sim.scenes.scene import Scene
from ...runtime.sim.trials.scoring import quiet_until_s
from .scenes import StoredFrame

_TO_BODY = camera_to_body(MountSettings())
_OTHER_RADII_M = (0.15, 0.6, 0.8, 1.5)  # so that the same passes are seen as hits and as misses
_NEAR_MISS_M = 0.6  # a pass within this of a hit teaches nothing, as either answer will do
_WIDER = 3  # it also learns from tracks that are this much less likely to hit than it is ever asked about
_NETWORKS, _WEIGHT_DECAY = 4, 3.0


class Example(NamedTuple):
    time_s: float
    features: np.ndarray
    log_odds: float  # by the present weights
    hits: bool


def _body_at(scene: Scene, time_s: float, position_m: np.ndarray, by_size: bool) -> Optional[Body]:
    """The object that a track lies on. `position_m` is in body axes."""
    pose, range_m = scene.pose(time_s), np.linalg.norm(position_m)
    for body in scene.objects:
        if body.exists(time_s):
            true_m = (body.position(time_s) - pose.position) @ pose.rotation
            zoom = np.linalg.norm(true_m) / range_m
            aligned = np.linalg.norm(position_m * zoom - true_m) < 1.5 * body.radius_m + 0.01 * zoom * range_m
            if aligned and (by_size or 0.6 < zoom < 1.6):
                return body
    return None


def _label(scene: Scene, time_s: float, body: Optional[Body], radius_m: float) -> Optional[bool]:
    """Whether a track is of a hit. None where an alarm would be neither needed nor wrong."""
    if body is None:
        return None if scene.wall and time_s > quiet_until_s(scene) else False
    gap_m = body.miss_m - body.radius_m - radius_m
    if gap_m > _NEAR_MISS_M or time_s < body.launch_s:
        return False
    return True if gap_m < 0 and time_s < body.contact_s else None


def examples(scene: Scene, frames: Sequence[StoredFrame], sensor: str, radius_m: float) -> Iterator[Example]:
    # No alarm starts, so that the examples do not depend on the weights that they replace.
    tracker = Tracker(scene.rig, AlarmSettings(radius_m=radius_m, confidence=1 - 1e-15), _TO_BODY)
    for table in tracker.tables.values():
        table.parameters["least_chance"] /= _WIDER
    last_seen: Dict[Tuple[str, int], Tuple[float, np.ndarray]] = {}
    for time_s, attitude, evidence in frames:
        tracker.expect(time_s, attitude)
        # A third of the scenes go without the network, as some users do.
        tracker.update(evidence[sensor]._replace(network=None) if scene.seed % 9 < 3 else evidence[sensor])
        to_body = _TO_BODY @ tracker.own["to_steady"][0].T
        for name, table in tracker.tables.items():
            for slot in np.flatnonzero(table.tracks["count"] > 1):
                danger = table.dangers[slot]
                if table.tracks["detection"][slot] >= 0:
                    last_seen[name, slot] = time_s, to_body @ danger["position_m"]
                if danger["log_odds"] > -math.inf:
                    body = _body_at(scene, *last_seen[name, slot], sensor == "mono")
                    if (hits := _label(scene, time_s, body, radius_m)) is not None:
                        features = table.whole["features"][0, slot].copy()
                        yield Example(time_s, features, danger["log_odds"], hits)


def scene_examples(scene: Scene, frames: Sequence[StoredFrame], sensor: str) -> List[Example]:
    radii_m = AlarmSettings().radius_m, _OTHER_RADII_M[scene.seed // 4 % len(_OTHER_RADII_M)]
    return [each for radius_m in radii_m for each in examples(scene, frames, sensor, radius_m)]


def fit(features: np.ndarray, hits: np.ndarray) -> Tuple[np.ndarray, np.ndarray]:
    """Returns the hidden and the output layer of one network, which averages several small ones."""
    from sklearn.exceptions import ConvergenceWarning
    from sklearn.neural_network import MLPClassifier

    mean, scale = features.mean(axis=0), features.std(axis=0) + 0.05
    hidden, output, bias = [], [], 0.0
    for seed in range(_NETWORKS):
        network = MLPClassifier(
            (HIDDEN // _NETWORKS,), solver="lbfgs", alpha=_WEIGHT_DECAY, max_iter=150, random_state=seed
        )
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", ConvergenceWarning)
            network.fit(((features - mean) / scale).astype(np.float32), hits)
        weights = network.coefs_[0] / scale[:, None]
        hidden.append(np.vstack([weights, network.intercepts_[0] - mean @ weights]))
        output.append(network.coefs_[1][:, 0] / _NETWORKS)
        bias += network.intercepts_[1][0] / _NETWORKS
    return np.hstack(hidden), np.append(np.concatenate(output), bias)
