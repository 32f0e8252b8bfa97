"""Renders one camera's view: scenery as panels, flying objects by ray casting, and the rest as strokes."""

from functools import lru_cache
from typing import List, NamedTuple, Optional, Sequence, Tuple

import numpy as np
from numpy.random import Generator

from ....kernels.render.panels import RUN, draw_panels
from ....kernels.render.solids import draw_solid
from ....kernels.render.strokes import STROKE, draw_strokes
from ...camera.frame import Rig
from .bodies import Body
from .geometry import PoseAt, bounding_boxes, camera_view, project
from .lighting import Glare, Shadows
from .scenery import Scenery
from .strokes import Strokes, project_strokes

_LENS_SIGMA_PX = 0.55
_RAYS_PER_BODY = 100_000
_NO_STROKES = np.empty(0, STROKE)
_TRANSMISSION_AT_VISIBILITY = 0.05  # the meteorological optical range


class Haze(NamedTuple):
    """Homogeneous haze by Koschmieder's model: an extinction coefficient, and the airlight in BGR."""

    extinction_per_m: float = 0.0
    airlight: Tuple[float, ...] = (0.0, 0.0, 0.0)


NO_HAZE = Haze()


def random_haze(rng: Generator, visibility_m: Optional[float]) -> Haze:
    """Draws haze of this visibility, with an airlight from dull to bright and from bluish to brownish."""
    if visibility_m is None:
        return NO_HAZE
    airlight = rng.uniform(160, 235) * (1 + rng.uniform(-0.03, 0.06) * np.array([1, 0, -1]))
    return Haze(float(-np.log(_TRANSMISSION_AT_VISIBILITY) / visibility_m), tuple(airlight.tolist()))


@lru_cache(maxsize=None)
def _ray_samples(count: int) -> np.ndarray:
    """Low-discrepancy samples of x, y (Gaussian, pixels) and time (uniform, exposures), in opposed pairs."""
    index = np.arange(count // 2) + 0.5
    radius = np.sqrt(-2 * np.log(1 - index / len(index)))
    angle = index * np.pi * (np.sqrt(5) - 1) / 2
    offset_px = radius[:, None] * np.c_[np.cos(angle), np.sin(angle)]
    offset_px *= _LENS_SIGMA_PX / np.sqrt((offset_px**2).mean(axis=0))
    rank = np.argsort(np.argsort(index * np.sqrt(2) % 1))
    half = np.c_[offset_px, (rank + 0.5) / count * (-1) ** np.arange(len(index))]
    return np.r_[half, -half]


class Renderer:
    """Renders with motion blur and rolling shutter, from motion linearised about mid-exposure."""

    def __init__(
        self,
        rig: Rig,
        scenery: Scenery,
        bodies: List[Body],
        exposure_s: float,
        readout_s: float,
        haze: Haze = NO_HAZE,
        strokes: Sequence[Strokes] = (),
        shadows: Optional[Shadows] = None,
        glare: Optional[Glare] = None,
    ) -> None:
        self._strokes, self._shadows, self._glare = strokes, shadows, glare
        self._inverse_depth = np.empty((rig.height * bool(strokes or shadows), rig.width), np.float32)
        self._rig, self._scenery, self._bodies, self._exposure_s = rig, scenery, bodies, float(exposure_s)
        self.row_s, self._haze = readout_s / rig.height, haze
        self._canvas = np.empty((rig.height, 3, rig.width + RUN), np.float32)
        bounds = scenery.panels["bounds"].astype(float)
        self._corners = np.stack([bounds[:, [0, 1, 0, 1]], bounds[:, [2, 2, 3, 3]], np.ones_like(bounds)], 1)
        margin_px = 0.25 * rig.focal_px  # for motion blur, and rotation during readout
        self._frustum = np.array(
            [
                [1, 0, margin_px],
                [0, 1, margin_px],
                [-1, 0, rig.width + margin_px],
                [0, -1, rig.height + margin_px],
            ]
        )

    def draw(self, time_s: float, pose_at: PoseAt, eye: int) -> np.ndarray:
        """Returns the irradiance as float32 [y, BGR, x], with the middle row exposed at `time_s`."""
        self._draw_scenery(time_s, pose_at, eye)
        camera_m, to_pixel = camera_view(self._rig, pose_at(time_s), eye)
        if self._shadows:
            self._shadows.draw(self._canvas, self._inverse_depth, time_s, camera_m, to_pixel)
        strokes, ranges_m = self._lit_strokes(time_s, pose_at, eye)
        present = [body for body in self._bodies if body.exists(time_s)]
        distances_m = [np.linalg.norm(body.position(time_s) - pose_at(time_s)[0]) for body in present]
        drawn = 0
        for distance_m, body in sorted(zip(distances_m, present), key=lambda each: -each[0]):
            behind = int(np.count_nonzero(ranges_m > distance_m))
            self._draw_strokes(strokes[drawn:behind])
            self._draw_body(body, time_s, pose_at, eye)
            drawn = behind
        self._draw_strokes(strokes[drawn:])
        if self._glare:
            self._glare.draw(self._canvas, to_pixel)
        return self._canvas

    def _draw_scenery(self, time_s: float, pose_at: PoseAt, eye: int) -> None:
        scenery, step_s = self._scenery, 0.002
        views = [camera_view(self._rig, pose_at(time_s + side * step_s), eye) for side in (-1, 1)]
        origins_m, to_pixels = (np.array(both) for both in zip(*views))
        frames = np.stack([scenery.frames] * 2)
        frames[..., 2] -= origins_m[:, None]
        offsets_m = scenery.centres_m - origins_m[0]
        order = np.lexsort((np.hypot(offsets_m[:, 0], offsets_m[:, 1]), scenery.layers))
        in_view = ((self._frustum @ to_pixels[0] @ frames[0] @ self._corners).max(axis=2) > 0).all(axis=1)
        order = order[in_view[order]]
        order = order[(np.linalg.det(frames[:, order]) > 1e-9).all(axis=0)]  # back-face culling
        before, after = to_pixels[:, None] @ frames[:, order]
        to_texel, change = np.linalg.inv((before + after) / 2), (after - before) / (2 * step_s)
        flow = change @ to_texel
        maps = np.stack([to_texel, -to_texel @ flow, flow], axis=1)
        haze = np.array([*self._haze.airlight, self._haze.extinction_per_m, self._rig.focal_px], np.float32)
        panels = scenery.panels[order]
        self._inverse_depth[:] = 0
        draw_panels(
            self._canvas,
            panels,
            maps,
            scenery.textures,
            self._exposure_s,
            self.row_s,
            haze,
            self._inverse_depth,
        )

    def _lit_strokes(self, time_s: float, pose_at: PoseAt, eye: int) -> Tuple[np.ndarray, np.ndarray]:
        if not self._strokes:
            return _NO_STROKES, np.zeros(0)
        strokes, ranges_m = project_strokes(self._strokes, self._rig, time_s, pose_at, eye, self.row_s)
        transmission = np.exp(-self._haze.extinction_per_m * ranges_m)[:, None]
        lit = strokes["colour"] * (self._scenery.ambient + 0.3)
        strokes["colour"] = lit * transmission + np.array(self._haze.airlight) * (1 - transmission)
        return strokes, ranges_m

    def _draw_strokes(self, strokes: np.ndarray) -> None:
        if len(strokes):
            draw_strokes(self._canvas, self._inverse_depth, strokes, self._exposure_s)

    def _draw_body(self, body: Body, time_s: float, pose_at: PoseAt, eye: int) -> None:
        rig, is_box, middle_row = self._rig, body.parts["is_box"] > 0, (self._rig.height - 1) / 2
        row = middle_row
        for _ in range(2 if self.row_s else 0):  # a rolling shutter sees the body when it reaches its row
            seen_s = time_s + (row - middle_row) * self.row_s
            row = float(np.clip(project(rig, pose_at(seen_s), body.position(seen_s), eye)[1], 0, rig.height))
        time_s += (row - middle_row) * self.row_s

        step_s = max(self._exposure_s / 2, 1e-4)
        ends = [
            body.projected_parts(t, *camera_view(rig, pose_at(t), eye))
            for t in (time_s - step_s, time_s + step_s)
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
        origins = -(rays @ centres[..., None])[..., 0]
        rays, origins = (np.stack([(a + b) / 2, (b - a) / (2 * step_s)], axis=1) for a, b in (rays, origins))
        suns = self._scenery.sun @ body.part_poses(time_s)[0]
        samples = _ray_samples(count) * (1, 1, self._exposure_s)
        ambient, parts, veil = self._scenery.ambient, body.parts, None
        if self._haze.extinction_per_m:
            range_m = np.linalg.norm(body.position(time_s) - camera_view(rig, pose_at(time_s), eye)[0])
            transmission, parts = np.exp(-self._haze.extinction_per_m * range_m), parts.copy()
            parts["colours"] *= transmission
            # Subtracted before the body is drawn and added after, the veil stays only where the body is.
            veil = (np.array(self._haze.airlight)[:, None] * (1 - transmission)).astype(np.float32)
            self._canvas[boxes[:, 1].min() : boxes[:, 3].max()] -= veil
        draw_solid(self._canvas, parts, boxes, rays, origins, suns, ambient, samples, row, self.row_s)
        if veil is not None:
            self._canvas[boxes[:, 1].min() : boxes[:, 3].max()] += veil
