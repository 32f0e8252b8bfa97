"""Draws what one eye sees of the scenery and the objects."""

from functools import lru_cache
from typing import List, NamedTuple, Optional, Tuple

import numpy as np
from numpy.random import Generator

from ....kernels.render.panels import RUN, draw_panels
from ....kernels.render.solids import draw_solid
from ...camera.frame import Rig
from .bodies import Body
from .geometry import PoseAt, bounding_boxes, eye_view, project
from .scenery import Scenery

_LENS_SIGMA_PX = 0.55
_RAYS_PER_BODY = 100_000
_LEFT_AT_VISIBILITY = 0.05  # of the light, as weather reports define it


class Haze(NamedTuple):
    """Even haze: over each metre it takes a share of the light, and puts its own BGR light in its place."""

    extinction_per_m: float = 0.0
    light: Tuple[float, ...] = (0.0, 0.0, 0.0)


CLEAR_AIR = Haze()


def hazy_air(rng: Generator, visibility_m: Optional[float]) -> Haze:
    """Dull to bright, and a little blue to a little brown."""
    if visibility_m is None:
        return CLEAR_AIR
    light = rng.uniform(160, 235) * (1 + rng.uniform(-0.03, 0.06) * np.array([1, 0, -1]))
    return Haze(float(-np.log(_LEFT_AT_VISIBILITY) / visibility_m), tuple(light.tolist()))


@lru_cache(maxsize=None)
def _samples(count: int) -> np.ndarray:
    """Well spread x, y (Gaussian, in pixels) and time (uniform, in exposures), in opposed pairs."""
    index = np.arange(count // 2) + 0.5
    radius = np.sqrt(-2 * np.log(1 - index / len(index)))
    angle = index * np.pi * (np.sqrt(5) - 1) / 2
    place = radius[:, None] * np.c_[np.cos(angle), np.sin(angle)]
    place *= _LENS_SIGMA_PX / np.sqrt((place**2).mean(axis=0))
    rank = np.argsort(np.argsort(index * np.sqrt(2) % 1))
    half = np.c_[place, (rank + 0.5) / count * (-1) ** np.arange(len(index))]
    return np.r_[half, -half]


class Renderer:
    """Motion is linearised about the middle of the exposure, which the kernels then sample across."""

    def __init__(
        self,
        rig: Rig,
        scenery: Scenery,
        bodies: List[Body],
        exposure_s: float,
        readout_s: float,
        air: Haze = CLEAR_AIR,
    ) -> None:
        self._rig, self._scenery, self._bodies, self._exposure_s = rig, scenery, bodies, float(exposure_s)
        self.row_s, self._air = readout_s / rig.height, air
        self._canvas = np.empty((rig.height, 3, rig.width + RUN), np.float32)
        bounds = scenery.panels["bounds"].astype(float)
        self._corners = np.stack([bounds[:, [0, 1, 0, 1]], bounds[:, [2, 2, 3, 3]], np.ones_like(bounds)], 1)
        spare_px = 0.25 * rig.focal_px  # for a blur, and for a turn while the rows are read
        self._frustum = np.array(
            [
                [1, 0, spare_px],
                [0, 1, spare_px],
                [-1, 0, rig.width + spare_px],
                [0, -1, rig.height + spare_px],
            ]
        )

    def draw(self, time_s: float, pose_at: PoseAt, eye: int) -> np.ndarray:
        """The light on the sensor as float32 [y, BGR, x], when the middle row is exposed at `time_s`."""
        self._draw_scenery(time_s, pose_at, eye)
        present = [body for body in self._bodies if body.exists(time_s)]
        camera_m = pose_at(time_s)[0] if len(present) > 1 else 0
        for body in sorted(present, key=lambda body: -np.linalg.norm(body.position(time_s) - camera_m)):
            self._draw_body(body, time_s, pose_at, eye)
        return self._canvas

    def _draw_scenery(self, time_s: float, pose_at: PoseAt, eye: int) -> None:
        scenery, step_s = self._scenery, 0.002
        views = [eye_view(self._rig, pose_at(time_s + side * step_s), eye) for side in (-1, 1)]
        places_m, to_pixels = (np.array(both) for both in zip(*views))
        frames = np.stack([scenery.frames] * 2)
        frames[..., 2] -= places_m[:, None]
        offsets_m = scenery.middles_m - places_m[0]
        order = np.lexsort((np.hypot(offsets_m[:, 0], offsets_m[:, 1]), scenery.layers))
        in_view = ((self._frustum @ to_pixels[0] @ frames[0] @ self._corners).max(axis=2) > 0).all(axis=1)
        order = order[in_view[order]]
        order = order[(np.linalg.det(frames[:, order]) > 1e-9).all(axis=0)]  # those that face the camera
        before, after = to_pixels[:, None] @ frames[:, order]
        to_texel, change = np.linalg.inv((before + after) / 2), (after - before) / (2 * step_s)
        flow = change @ to_texel
        maps = np.stack([to_texel, -to_texel @ flow, flow], axis=1)
        air = np.array([*self._air.light, self._air.extinction_per_m, self._rig.focal_px], np.float32)
        panels = scenery.panels[order]
        draw_panels(self._canvas, panels, maps, scenery.textures, self._exposure_s, self.row_s, air)

    def _draw_body(self, body: Body, time_s: float, pose_at: PoseAt, eye: int) -> None:
        rig, is_box, middle_row = self._rig, body.parts["is_box"] > 0, (self._rig.height - 1) / 2
        row = middle_row
        for _ in range(2 if self.row_s else 0):  # a rolling shutter sees the body when it reaches its row
            seen_s = time_s + (row - middle_row) * self.row_s
            row = float(np.clip(project(rig, pose_at(seen_s), body.position(seen_s), eye)[1], 0, rig.height))
        time_s += (row - middle_row) * self.row_s

        step_s = max(self._exposure_s / 2, 1e-4)
        ends = [
            body.seen_from(t, *eye_view(rig, pose_at(t), eye)) for t in (time_s - step_s, time_s + step_s)
        ]
        axes, centres = np.array([end[0] for end in ends]), np.array([end[1] for end in ends])
        bounds = bounding_boxes(rig, axes, centres, is_box)
        low, high = bounds[..., :2].min(axis=0), bounds[..., 2:].max(axis=0)
        if (low > high).all():
            return
        margin_px = 2 + np.abs(high - low).max(axis=1, keepdims=True) * (self.row_s > 0) * (low < high) * 0.25
        boxes = np.clip(
            np.c_[low - margin_px + 1, high + margin_px + 1], 0, [rig.width, rig.height] * 2
        ).astype(int)
        area_px = np.maximum(boxes[:, 2:] - boxes[:, :2], 0).prod(axis=1).sum()
        count = 1 << int(np.clip(np.log2(_RAYS_PER_BODY / (area_px + 1)), 2 + (area_px < 40_000), 7))

        rays = np.linalg.inv(axes)
        eyes = -(rays @ centres[..., None])[..., 0]
        rays, eyes = (np.stack([(a + b) / 2, (b - a) / (2 * step_s)], axis=1) for a, b in (rays, eyes))
        suns, samples = self._scenery.sun @ body.placed(time_s)[0], _samples(count) * (1, 1, self._exposure_s)
        ambient, parts, veil = self._scenery.ambient, body.parts, None
        if self._air.extinction_per_m:
            range_m = np.linalg.norm(body.position(time_s) - eye_view(rig, pose_at(time_s), eye)[0])
            through, parts = np.exp(-self._air.extinction_per_m * range_m), parts.copy()
            parts["colours"] *= through
            # Taken from behind the body and then given to all, the veil is left on just what the body covers.
            veil = (np.array(self._air.light)[:, None] * (1 - through)).astype(np.float32)
            self._canvas[boxes[:, 1].min() : boxes[:, 3].max()] -= veil
        draw_solid(self._canvas, parts, boxes, rays, eyes, suns, ambient, samples, row, self.row_s)
        if veil is not None:
            self._canvas[boxes[:, 1].min() : boxes[:, 3].max()] += veil
