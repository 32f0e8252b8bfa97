"""The training scenes, and the detectors' evidence for each, which is stored so that it is rendered once."""

import pickle
from dataclasses import replace
from pathlib import Path
from typing import Dict, List, NamedTuple, Optional, Tuple

import cv2
import numpy as np

from ...kernels.records import DETECTION_FIELDS, DISPARITY
from ...runtime.camera.frame import Frame, Rig
from ...runtime.errors import InputError
from ...runtime.perception.evidence import Evidence
from ...runtime.perception.reflex import Reflex, camera_to_body
from ...runtime.perception.settings import MountSettings
from ...runtime.pipeline import open_replay
from ...runtime.settings import DEFAULTS, load_settings
from ...runtime.sim.scenes.geometry import project
from ...runtime.sim.scenes.options import HARMLESS, MIXED, TOUR, SimOptions
from ...runtime.sim.scenes.scene import Scene, make_scene
from ...runtime.sim.trials.scoring import NoisyAttitude

_KINDS = (
    *("throw", "miss", "beach", "fly", "lob", "flyby", "kick", TOUR, "flyer", "wide", "tennis", "hover"),
    *("double", "cross", "foam", "turn", "golf", "wide", "drone", "recede", "throw", "flyby", "branch"),
    *("kick", "miss", "flyer", "beach", "wall", "flicker", "wide", "throw"),
)
_CLUTTER = ("snow", "leaves", "leaves", "insects", "people", "crowd", "trees", "rain")
_SMALL = {"width": 320, "height": 240, "focal_px": 210}
_RIGS: List[dict] = [
    *[{}] * 5,
    *[{"fps": 30}] * 3,
    *[{**_SMALL, "baseline_m": 0.24}] * 4,
    *[{**_SMALL, "baseline_m": 0.24, "fps": 30}] * 2,
    {**_SMALL, "baseline_m": 0.24, "fps": 120},
    {**_SMALL, "fps": 40},
    {"fps": 30, "baseline_m": 0.05},
    {"fps": 50, "focal_px": 1100, "baseline_m": 0.4},
    {"fps": 30, "focal_px": 300, "baseline_m": 0.075},
]


class StoredFrame(NamedTuple):
    time_s: float
    attitude: Optional[np.ndarray]
    evidence: Dict[str, Evidence]  # by the detector's name, without depth maps


def training_scene(seed: int) -> Scene:
    """Draws a seed's kind, rig and conditions."""
    rng, kind = np.random.default_rng(seed), _KINDS[seed % len(_KINDS)]
    options = SimOptions(
        **_RIGS[rng.integers(len(_RIGS))],
        conditions=((), (MIXED,), (str(rng.choice(_CLUTTER)),))[rng.integers(3)],
        bystanders=int(rng.choice((0, 3, 6, 10))) if kind in (*HARMLESS, "throw") else 0,
        visibility_m=rng.uniform(12, 40) if rng.random() < 0.05 else None,
        rolling_shutter_s=0.008 * (rng.random() < 0.1),
        skew_s=0.002 * (rng.random() < 0.1),
        tour_s=5,
    )
    try:
        return make_scene(kind, seed, options)
    except InputError:  # not every kind fits a long lens's view
        return make_scene(kind, seed, replace(options, focal_px=420, baseline_m=0.12))


def stored_frames(folder: Path, seed: int) -> List[StoredFrame]:
    """A scene's evidence. It is rendered and detected only if `folder` does not hold it yet."""
    path = folder / f"{seed:06}.pickle"
    if not path.exists():
        partial = path.with_suffix(".part")
        partial.write_bytes(pickle.dumps(_detected(training_scene(seed))))
        partial.rename(path)
    return pickle.loads(path.read_bytes())


def _detected(scene: Scene) -> List[StoredFrame]:
    reflexes = {
        name: Reflex(scene.rig, load_settings(flags={"detector.name": name, "uav.enabled": spotting}))
        for name, spotting in (("stereo", False), ("mono", scene.seed % 4 == 0))
    }
    attitude_at, frames = NoisyAttitude(scene), []
    for time_s, left, right in scene.frames():
        attitude = attitude_at(time_s) if scene.seed % 3 else None
        for reflex in reflexes.values():
            reflex.step(Frame(time_s, left, right), attitude)
        frames.append(StoredFrame(time_s, attitude, {n: _copied(r.evidence) for n, r in reflexes.items()}))
    return frames


def _copied(evidence: Evidence) -> Evidence:
    arrays = {name: each.copy() for name, each in evidence._asdict().items() if isinstance(each, np.ndarray)}
    for name in arrays.keys() & {"detections", "blobs"}:
        arrays[name] = arrays[name][arrays[name][:, DISPARITY] > 0]
    return evidence._replace(**{**arrays, "inverse_depth": None})


def ideal_frames(scene: Scene) -> List[StoredFrame]:
    """The evidence of a detector that errs only by white noise, as a user's own may. Nothing is rendered."""
    rig, rng, to_body = scene.rig, np.random.default_rng(scene.seed), camera_to_body(MountSettings())
    noise_px = rng.uniform(0.3, 1.3) * np.array([0.5, 0.5, 0.15, 0.3])
    frames, before = [], scene.pose(0.0)
    for time_s in scene.times_s:
        pose = scene.pose(time_s)
        then, now = before.rotation @ to_body, pose.rotation @ to_body
        turn_rad, moved_m = cv2.Rodrigues(then.T @ now)[0].ravel(), (pose.position - before.position) @ then
        rows, boxes = [], []
        for body in (body for body in scene.objects if body.exists(time_s)):
            x, y, depth_m = project(rig, pose, body.position(time_s))
            zoom = rig.focal_px / max(depth_m, 1e-3)
            x, y, disparity, half = rng.normal((x, y, rig.baseline_m * zoom, body.radius_m * zoom), noise_px)
            if 0 < disparity < x < rig.width and 0 < y < rig.height and depth_m > 0.8 and half > 1:
                rows.append((x, y, half, half, disparity, 0.15, 0, 0, 0, 4 * half**2, 0.5))
                boxes.append((x + 0.5 - half, y + 0.5 - half, 2 * half, 2 * half, 1))
        motion = np.array([*turn_rad, *moved_m, 1, 60], np.float32)
        stereo = Evidence(motion, np.array(rows, np.float32).reshape(-1, DETECTION_FIELDS))
        still = motion * np.array([1, 1, 1, 0, 0, 0, 1, 1], np.float32)
        mono = Evidence(still, uav_boxes=np.array(boxes, np.float32).reshape(-1, 5))
        frames.append(StoredFrame(time_s, None, {"stereo": stereo, "mono": mono}))
        before = pose
    return frames


def clip_frames(path: Path) -> Tuple[Rig, List[StoredFrame]]:
    """One camera's evidence for a real video, in which nothing hits."""
    with open_replay([str(path)], DEFAULTS) as pipeline:
        reflex = pipeline.reflex
        return reflex.rig, [
            StoredFrame(reflex.tracker.time_s, None, {"mono": _copied(reflex.evidence)})
            for _ in pipeline
            if reflex.evidence.motion is not None
        ]
