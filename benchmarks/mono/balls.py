"""Pairs of frames of a ball in flight, with its exact pixels and their motion."""

import itertools
from typing import Iterator, NamedTuple, Tuple

import numpy as np

from ...runtime.camera.frame import Frame, Rig
from ...runtime.errors import InputError
from ...runtime.sim.scenes.geometry import project
from ...runtime.sim.scenes.scene import Scene, SimOptions, make_scene
from .score import left_only

PAIRS_A_THROW = 8  # as the paper took
_TTC_S = np.arange(0.5, 0.149, -0.01)
_MAX_TRIES = 500


class Pair(NamedTuple):
    rig: Rig
    before: Frame
    now: Frame
    ball: np.ndarray  # bool [y, x], now
    flow_px: np.ndarray  # [pixel of the ball, (x, y)]: how its outline moved and grew. Its spin is left out.


def pairs_of_throws(throws: int, first_seed: int, options: SimOptions) -> Iterator[Pair]:
    """From the first seeds that throw a ball which is wholly in view for long enough."""
    seeds = itertools.count(first_seed)
    for _ in range(throws):
        for seed in itertools.islice(seeds, _MAX_TRIES):
            scene = make_scene("throw", seed, options)
            times_s = [t for t in scene.objects[0].contact_s - _TTC_S if _is_whole(scene, t)]
            if scene.objects[0].shape == "ball" and len(times_s) >= 2 * PAIRS_A_THROW:
                break
        else:
            raise InputError("no thrown ball stays in this camera's view; give a larger --size or --fps")
        for index in np.linspace(0, len(times_s) - 1, PAIRS_A_THROW).astype(int):
            yield _pair(scene, times_s[index])


def _is_whole(scene: Scene, time_s: float) -> bool:
    rig, boxes = scene.rig, [scene.truth(time_s - age_s)[0].box for age_s in (0, 1 / scene.fps)]
    return time_s - 1 / scene.fps >= scene.objects[0].launch_s and all(
        box and min(box[:2]) > 0 and box[0] + box[2] < rig.width - 1 and box[1] + box[3] < rig.height - 1
        for box in boxes
    )


def _seen(scene: Scene, time_s: float) -> Tuple[np.ndarray, float]:
    *pixel, depth_m = project(scene.rig, scene.pose(time_s), scene.objects[0].position(time_s))
    return np.array(pixel), depth_m


def _pair(scene: Scene, time_s: float) -> Pair:
    rig, times_s = left_only(scene), (time_s - 1 / scene.fps, time_s)
    before, now = (Frame(each_s, scene.render(each_s).left.copy(), None) for each_s in times_s)
    (was_px, was_m), (middle_px, depth_m) = (_seen(scene, each_s) for each_s in times_s)
    pixels, centre_px = np.dstack(np.meshgrid(np.arange(rig.width), np.arange(rig.height))), rig[3:5]
    rays = np.dstack([(pixels - centre_px) / rig.focal_px, np.ones(pixels.shape[:2])])
    middle_m = depth_m * np.append((middle_px - centre_px) / rig.focal_px, 1)
    off_m2 = middle_m @ middle_m - (rays @ middle_m) ** 2 / (rays * rays).sum(axis=2)
    ball = off_m2 < scene.objects[0].radius_m ** 2
    return Pair(
        rig, before, now, ball, middle_px - was_px + (pixels[ball] - middle_px) * (1 - depth_m / was_m)
    )
