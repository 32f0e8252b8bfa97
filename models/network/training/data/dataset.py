"""Builds the training set from simulated scenes and users' clips, and splits off a validation set."""

import itertools
import os
from functools import partial
from typing import Callable, List, NamedTuple, Optional, Sequence, Set, Tuple

import numpy as np
from tqdm import tqdm

from .....runtime.camera.frame import Rig
from .....runtime.errors import InputError
from .....runtime.sim.scenes.bodies import Body
from .....runtime.sim.scenes.geometry import Pose, centred_rig, project
from .....runtime.sim.scenes.motion import AIRCRAFT_RADIUS_M, CameraPath
from .....runtime.sim.scenes.options import SimOptions
from .....runtime.sim.scenes.renderer import Renderer
from .....runtime.sim.scenes.scene import Scene, make_scene
from .....runtime.sim.scenes.sensor import Sensor
from .....runtime.sim.workers import map_scenes
from ...forms import Form
from .. import clips
from ..clips import HIT_S, Clip, Resizer
from .footage import CLIP_FRAMES, labelled_clips
from .labels import ClipLabel
from .traffic import TrafficScenery, plan_clutter, plan_traffic

_VALIDATION_SHARE = 0.05
# Throws and their near misses are the hardest to tell apart, so they come most often.
KINDS = (
    *("throw", "miss", "crash", "traffic", "lob", "miss", "double", "traffic", "cross", "crash"),
    *("flyer", "flyby", "throw", "traffic", "miss", "clutter", "recede", "throw", "clutter", "other"),
)
_OTHERS = ("wall", "fly", "wall", "turn", "flicker", "wall", "hover")
_RATES_HZ = (30, 30, 30, 30, 25, 24, 33)
_MAX_CLIP_S = 2.0  # taken from a scene's end
_WIDTH, _HEIGHT, _SHRINK = 640, 480, 2  # rendered at half size, as the network's input is smaller still


def build_dataset(
    form: Form, scenes: int, labels: Sequence[ClipLabel], jobs: Optional[int], quiet: bool
) -> List[Clip]:
    """Loads users' clips, then renders the scenes: a bad clip is reported before the long rendering."""
    frame_budget = (
        os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") // 2 // int(np.prod(form.canvas_shape))
    )
    if scenes * CLIP_FRAMES > frame_budget:
        raise InputError(
            f"--scenes {scenes}: too many for this memory; give at most {frame_budget // CLIP_FRAMES}"
        )
    frame_budget -= scenes * CLIP_FRAMES
    clips: List[Clip] = []
    for label in tqdm(labels, unit="clip", leave=False, disable=quiet or None):
        pieces = labelled_clips(form, label, frame_budget)
        frame_budget -= sum(len(piece.times_s) for piece in pieces)
        clips += pieces
    return clips + map_scenes(partial(simulated_clip, form), range(scenes), jobs, quiet)


def split_by_scene(clips: Sequence[Clip], seed: int) -> Tuple[List[Clip], List[Clip]]:
    """Returns the training and validation clips, split by scene because neighbouring frames are alike."""
    scenes = list(dict.fromkeys(clip.scene for clip in clips))
    threats = {clip.scene for clip in clips if np.isfinite(clip.truth[:, HIT_S]).any()}
    rng = np.random.default_rng(seed)
    validation: Set[str] = set()
    for name, wanted in (("with a collision", True), ("that are harmless", False)):
        group = [scene for scene in scenes if (scene in threats) == wanted]
        if len(group) < 2:
            raise InputError(f"training needs two scenes {name}, and has {len(group)}; add clips or --scenes")
        validation.update(
            group[index]
            for index in rng.permutation(len(group))[: max(round(_VALIDATION_SHARE * len(group)), 1)]
        )
    training = [clip for clip in clips if clip.scene not in validation]
    return training, [clip for clip in clips if clip.scene in validation]


class _ObjectState(NamedTuple):
    """One object at one time."""

    closest_s: float
    gap_m: float  # zero if it hits
    centre_m: Optional[np.ndarray] = None
    radius_m: float = 0.0


def simulated_clip(form: Form, seed: int) -> Clip:
    """Renders one scene, of the kind that the seed selects, as a labelled clip."""
    rng = np.random.default_rng([seed, 1 << 16])
    kind = KINDS[seed % len(KINDS)]
    kind = _OTHERS[seed // len(KINDS) % len(_OTHERS)] if kind == "other" else kind
    focal_px = 420 * (1 if rng.random() < 0.5 else np.exp(rng.uniform(-0.4, 0.4)))
    options = SimOptions(_WIDTH, _HEIGHT, float(rng.choice(_RATES_HZ)), focal_px)
    rig = centred_rig(_WIDTH // _SHRINK, _HEIGHT // _SHRINK, focal_px / _SHRINK, options.baseline_m)
    set_up = _set_up_traffic if kind in ("crash", "traffic", "clutter") else _set_up_scene
    path, duration_s, sensor, draw, objects_at = set_up(rng, kind, seed, options, rig)

    times_s = np.arange(
        max(duration_s - _MAX_CLIP_S, 0) + rng.random() / options.fps, duration_s, 1 / options.fps
    )
    resizer, image = Resizer(form, rig.width, rig.height), np.empty((rig.height, rig.width, 3), np.uint8)
    letterbox, canvases, truth = resizer.letterbox, [], clips.harmless_truth(len(times_s))
    for time_s, row in zip(times_s, truth):
        sensor.read(image, draw(time_s), time_s, 0)
        canvases.append(resizer(image))
        _fill_truth(row, objects_at(time_s), rig, path.pose(time_s))
    for axis, field in enumerate((clips.X_PX, clips.Y_PX)):
        truth[:, field] = letterbox.on_canvas(truth[:, field], axis)
    truth[:, clips.SIZE_PX] /= letterbox.scale
    return Clip(
        f"{kind}-{seed}", times_s, np.array(canvases), letterbox.seen(), rig.focal_px / letterbox.scale, truth
    )


# The camera's path, the duration, the sensor, and functions of time for the irradiance and the objects.
_Setup = Tuple[
    CameraPath, float, Sensor, Callable[[float], np.ndarray], Callable[[float], List[_ObjectState]]
]


def _set_up_scene(rng: np.random.Generator, kind: str, seed: int, options: SimOptions, rig: Rig) -> _Setup:
    try:
        scene = make_scene(kind, seed, options)
    except InputError:  # no such throw fits in this view
        scene = make_scene("turn", seed, options)
    scene.sensor.noise /= _SHRINK
    renderer = Renderer(rig, scene.scenery, scene.objects, scene.sensor.exposure_s, 0.0)
    return (
        scene.path,
        scene.duration_s,
        scene.sensor,
        lambda time_s: renderer.draw(time_s, scene.pose, 0),
        lambda time_s: _objects_in_flight(scene, time_s),
    )


def _objects_in_flight(scene: Scene, time_s: float) -> List[_ObjectState]:
    def state_of(body: Body) -> _ObjectState:
        gap_m = max(body.miss_m - body.radius_m - AIRCRAFT_RADIUS_M, 0)
        return _ObjectState(body.contact_s - time_s, gap_m, body.position(time_s), body.radius_m)

    if scene.wall:
        return [_ObjectState(scene.wall.contact_s - time_s, 0)]
    return [state_of(body) for body in scene.objects if body.launch_s <= time_s]


def time_to_hit_s(scene: Scene, time_s: float) -> float:
    """The true time to collision; infinite unless an object that will hit has been launched."""
    return _first_hit_s(_objects_in_flight(scene, time_s))


def _first_hit_s(objects: List[_ObjectState]) -> float:
    return min((each.closest_s for each in objects if not each.gap_m and each.closest_s >= 0), default=np.inf)


def _set_up_traffic(rng: np.random.Generator, kind: str, seed: int, options: SimOptions, rig: Rig) -> _Setup:
    hits = rng.random() < 0.15 if kind == "clutter" else kind == "crash"
    scenario, actors = (plan_clutter if kind == "clutter" else plan_traffic)(rng, hits)
    path, duration_s = scenario.path, scenario.duration_s
    scenery = TrafficScenery(rng, seed, rig, scenario, actors)
    sensor = Sensor(rng, options, duration_s, flicker=False, conditions={})
    renderer = Renderer(rig, scenery, [], sensor.exposure_s, 0.0)
    threats = actors[: int(hits)]

    def draw(time_s: float) -> np.ndarray:
        scenery.move(time_s)
        return renderer.draw(time_s, path.pose, 0)

    def objects_at(time_s: float) -> List[_ObjectState]:
        return [
            _ObjectState(duration_s - time_s, 0, each.position(np.array(time_s)), each.size_m[1:].mean() / 2)
            for each in threats
        ]

    return path, duration_s, sensor, draw, objects_at


def _fill_truth(row: np.ndarray, objects: List[_ObjectState], rig: Rig, pose: Pose) -> None:
    """Fills a row of truth for the visible object that arrives first, in the frame's pixels."""
    row[clips.HIT_S] = _first_hit_s(objects)
    for each in sorted(objects, key=lambda each: each.closest_s):
        if each.centre_m is None:
            row[clips.CLOSEST_S], row[clips.GAP_M] = each.closest_s, each.gap_m
            continue
        x, y, depth_m = project(rig, pose, each.centre_m)
        radius_px = rig.focal_px * each.radius_m / max(depth_m, 1e-3)
        margins = itertools.chain((x, y), (rig.width - x, rig.height - y))
        if depth_m > 0 and min(margins) > -0.7 * radius_px:
            position = np.clip(x, 0, rig.width - 1), np.clip(y, 0, rig.height - 1)
            row[clips.X_PX :] = *position, min(2 * radius_px, rig.width), each.closest_s, each.gap_m
            return
