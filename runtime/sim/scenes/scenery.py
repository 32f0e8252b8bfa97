"""Static scenery, as textured rectangles (panels)."""

from typing import Any, Iterator, List, Optional

import numpy as np
from numpy.random import Generator

from ....kernels.render.panels import PANEL
from ...camera.frame import Rig
from . import textures
from .geometry import DOWN, horizontal, unit
from .motion import GROUND_M, stopping_distance_m
from .scenarios import MAX_PILLAR_WIDTH_M, Scenario, blocks_path, occludes
from .textures import SIZE

_SKY, _GROUND, _MAIN, _OTHER, _PILLAR, _FIGURE = range(6)
_NEAR_LAYER, _WALL_LAYER, _BACKDROP_LAYER, _GROUND_LAYER, _SKY_LAYER = 0, 1, 2, 8, 9
_SKY_M = 5000.0
_SEEDS_PER_TEXTURE = 25  # neighbouring seeds share textures, which are slow to paint


class Scenery:
    """Sky, ground, a ring of backdrops, and perhaps pillars, a figure or a wall ahead."""

    def __init__(
        self, rng: Generator, seed: int, rig: Rig, scenario: Scenario, backdrop: Optional[np.ndarray]
    ) -> None:
        self._rng, self._rig, self._scenario = rng, rig, scenario
        self._records: List[Any] = []
        self._frames: List[np.ndarray] = []
        self._layers: List[int] = []
        self._centres: List[np.ndarray] = []
        self.ambient = rng.uniform(0.45, 0.8)
        self.sun = unit(horizontal(rng.uniform(0, 2 * np.pi)) - DOWN * rng.uniform(0.4, 2)) * (
            1.2 - self.ambient
        )

        cluttered = ("leaves", "leaves", "clouded", "foliage", "foliage", "facades", "facades")
        self.styles = [
            "cloudy" if rng.random() < 0.65 else "clear",
            str(rng.choice(textures.GROUNDS)),
            str(rng.choice((*cluttered, "brick", "brick", "stripes", "tiles"))),
            str(rng.choice(cluttered)),
            str(rng.choice(("brick", "gravel", "clouded", "tiles"))),
        ]
        pictures = [textures.texture(style, seed // _SEEDS_PER_TEXTURE) for style in self.styles]
        if backdrop is not None:
            pictures[_MAIN] = pictures[_OTHER] = textures.photograph(backdrop)
        self.textures = (*pictures, textures.figure(rng))
        self._photo_aspect = None if backdrop is None else backdrop.shape[0] / backdrop.shape[1]
        self._tints = rng.uniform(0.8, 1.15, (6, 1)) * rng.uniform(0.92, 1.08, (6, 3))

        spans_s = [
            (max(body.launch_s - 1, 0), min(body.vanishes_s, scenario.duration_s)) for body in scenario.bodies
        ]
        times_s = [np.linspace(*span_s, 40) for span_s in spans_s]
        self._cameras_m = [scenario.path.position(each) for each in times_s]
        self._flights_m = [body.position(each) for body, each in zip(scenario.bodies, times_s)]
        self._add_ground_and_sky()
        self._add_backdrops()
        if scenario.wall is not None and scenario.wall.shape == "wall":
            self._add_wall(scenario.path.position(scenario.wall.contact_s), scenario.wall.normal)
        has_planned_pillars = scenario.pillars_m is not None
        if has_planned_pillars or rng.random() < 0.6:
            self._add_pillars()
        self.has_figure = (
            bool(scenario.bodies) and not has_planned_pillars and rng.random() < 0.5 and self._add_figure()
        )
        self._pack()

    def _pack(self) -> None:
        """Gathers the panels added so far into the arrays that the renderer reads."""
        self.panels = np.array(self._records, PANEL)
        self.frames = np.array(self._frames)  # columns: one texel along u, one along v, and the origin
        self.layers, self.centres_m = np.array(self._layers), np.array(self._centres)

    def _add_panel(
        self, texture: int, frame: Any, bounds: Any, layer: int, cutout: bool = False, haze: float = 0
    ) -> None:
        """Adds a panel that faces -(u x v). Panels are sorted by layer, near to far, and then by distance."""
        frame = np.array(frame, float).T
        facing = -unit(np.cross(frame[:, 0], frame[:, 1]))
        light = 1.0 if texture == _SKY else 0.2 + self.ambient + 0.7 * max(facing @ self.sun, 0)
        tint = self._tints[texture] * light * (1 - haze)
        levels = (len(self.textures[texture]).bit_length() - 1) // 2
        mist = haze * np.array([225, 210, 200])
        self._records.append((bounds, tint, mist, texture, levels, cutout, 1 + (texture == _GROUND)))
        self._frames.append(frame)
        self._layers.append(layer)
        self._centres.append(frame @ ((bounds[0] + bounds[1]) / 2, (bounds[2] + bounds[3]) / 2, 1))

    def _add_upright(
        self,
        texture: int,
        foot_m: Any,
        away: np.ndarray,
        width_m: float,
        texel_m: Any,
        rows: Any,
        **options: Any,
    ) -> None:
        """Stands a panel on the ground, showing the texture's `rows` and a random part of its width."""
        across_m, down_m = np.broadcast_to(texel_m, 2)
        along = np.array([-away[1], away[0], 0]) * across_m
        down = DOWN * down_m
        half = width_m / across_m / 2
        middle = {_FIGURE: 128, _MAIN: SIZE / 2 if self._photo_aspect else None}.get(texture)
        middle = self._rng.uniform(0, SIZE) if middle is None else middle
        origin = np.array([foot_m[0], foot_m[1], GROUND_M]) - middle * along - rows[1] * down
        self._add_panel(texture, (along, down, origin), (middle - half, middle + half, *rows), **options)

    def _add_ground_and_sky(self) -> None:
        rng = self._rng
        bearing_rad, texel_m = rng.uniform(0, 2 * np.pi), rng.uniform(0.008, 0.016)
        origin = (*rng.uniform(-5, 5, 2), GROUND_M)
        frame = horizontal(bearing_rad) * texel_m, horizontal(bearing_rad + np.pi / 2) * texel_m, origin
        self._add_panel(
            _GROUND, frame, np.array([-1, 1, -1, 1]) * 0.7 * _SKY_M / texel_m, layer=_GROUND_LAYER
        )
        # Six faces, each as wide as the texture, so that the clouds run on round the corners.
        texel_m = 2 * _SKY_M * np.tan(np.pi / 6) / SIZE
        for face in range(6):
            away = horizontal(bearing_rad + face * np.pi / 3)
            along = horizontal(bearing_rad + face * np.pi / 3 + np.pi / 2)
            origin = _SKY_M * away - texel_m * (SIZE / 2 * along + 0.7 * (SIZE - 12) * DOWN)
            self._add_panel(
                _SKY,
                (along * texel_m, DOWN * texel_m * 0.7, origin),
                (0, SIZE, -20 * SIZE, SIZE),
                layer=_SKY_LAYER,
            )

    def _add_backdrops(self) -> None:
        rng, rig, scenario = self._rng, self._rig, self._scenario
        travelled_m = scenario.path.reach_m(scenario.duration_s)
        nearest_m = max(10, travelled_m + stopping_distance_m(scenario.path.speed_mps) + 2)
        for flight_m in self._flights_m:
            nearest_m = max(nearest_m, np.linalg.norm(flight_m, axis=1).max() + 1.5)
        nearest_m = nearest_m * (max(60, nearest_m) / nearest_m) ** (rng.random() ** 1.5)
        open_country, turn_rad = rng.random() < 0.25, rng.uniform(-0.35, 0.35) * (self._photo_aspect is None)
        distances_m = np.minimum(nearest_m * rng.uniform(1, 1.7, 6), max(60, nearest_m))
        distances_m[0] = self.backdrop_m = nearest_m
        for face, distance_m in enumerate(distances_m):
            away = horizontal(turn_rad + face * np.pi / 3)
            texel_m = distance_m / rig.focal_px * rng.uniform(0.95, 1.3)
            rows = (
                8,
                min(SIZE, rig.focal_px * (rng.uniform(0.1, 0.3) if open_country else rng.uniform(0.3, 0.8))),
            )
            rows = (8, min(SIZE, max(rows[1], textures.SKYLINE_ROWS + GROUND_M / texel_m)))
            texture, size_m = _MAIN if face == 0 or rng.random() < 0.5 else _OTHER, (texel_m, texel_m)
            if self._photo_aspect is not None:
                fills_px = max(
                    rig.width, (rig.height / 2 + rig.focal_px * GROUND_M / distance_m) / self._photo_aspect
                )
                texel_m = 1.1 * distance_m * fills_px / rig.focal_px / SIZE
                rows, size_m = (1, SIZE), (texel_m, texel_m * self._photo_aspect)
            width_m = distance_m * (1.7 if self._photo_aspect and face == 0 else 1.3)
            layer, haze = _BACKDROP_LAYER + int((distances_m < distance_m).sum()), distance_m / 400
            self._add_upright(
                texture, distance_m * away, away, width_m, size_m, rows, layer=layer, cutout=True, haze=haze
            )

    def _add_wall(self, contact_m: np.ndarray, away: np.ndarray) -> None:
        texel_m = self._rng.uniform(0.006, 0.016)
        rows = (0, self._rng.uniform(4, 10) / texel_m)
        self._add_upright(_MAIN, contact_m, away, self._rng.uniform(6, 30), texel_m, rows, layer=_WALL_LAYER)

    def _occludes_an_object(self, foot_m: np.ndarray, radius_m: float) -> bool:
        """Whether an upright would hide an object. None may: there is no depth buffer between the two."""
        return any(occludes(foot_m, radius_m, *both) for both in zip(self._cameras_m, self._flights_m))

    def _add_pillars(self) -> None:
        width_m, spacing_m, height_m = self._rng.uniform((0.25, 3, 3.5), (MAX_PILLAR_WIDTH_M, 6, 8))
        planned_m = self._scenario.pillars_m
        for foot_m in self._pillar_rows(width_m, spacing_m) if planned_m is None else planned_m:
            for face in range(4):
                away, rows = horizontal(face * np.pi / 2), (0, height_m / 0.01)
                self._add_upright(
                    _PILLAR, foot_m - away * width_m / 2, away, width_m, 0.01, rows, layer=_NEAR_LAYER
                )

    def _pillar_rows(self, width_m: float, spacing_m: float) -> Iterator[np.ndarray]:
        wall = self._scenario.wall
        end_m = self.backdrop_m * 0.85 if wall is None else wall.speed_mps * wall.contact_s - 2
        for side in (-1, 1):
            for ahead_m in np.arange(self._rng.uniform(1, 1 + spacing_m), end_m, spacing_m)[:5]:
                foot_m = np.array([ahead_m, side * (3 + width_m / 2), 0])
                if not self._occludes_an_object(foot_m, width_m + 0.3 + self._rig.baseline_m):
                    yield foot_m

    def _add_figure(self) -> bool:
        rng, scenario = self._rng, self._scenario
        body = scenario.bodies[0]
        hand_m = body.position(body.launch_s)
        away = unit((hand_m - scenario.path.position(body.launch_s)) * (1, 1, 0))
        foot_m = hand_m + away * rng.uniform(0.3, 0.7) + np.cross(DOWN, away) * rng.uniform(-0.3, 0.3)
        if body.launch_s == 0 or GROUND_M - hand_m[2] > 2.1 or self._occludes_an_object(foot_m, 0.25):
            return False
        if blocks_path(scenario.path, foot_m, scenario.duration_s):
            return False
        texel_m = rng.uniform(1.65, 1.95) / 256
        self._add_upright(
            _FIGURE, foot_m, away, 128 * texel_m, texel_m, (2, 255), layer=_NEAR_LAYER, cutout=True
        )
        return True
