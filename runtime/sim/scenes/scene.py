"""A seeded stereo scene with exact ground truth: a scenario in scenery, rendered through a sensor model."""

from copy import deepcopy
from functools import lru_cache
from typing import Any, Dict, List, Optional

import numpy as np

from ...camera.frame import Frame
from ...errors import InputError
from .air import random_wind
from .bodies import Body
from .clutter import make_clutter
from .geometry import Pose, PoseAt, bounding_boxes, camera_view, centred_rig, project
from .lighting import Glare, Shadows
from .obstacles import GAPPED
from .options import CONDITIONS, HARMLESS, KINDS, MIXED, THREATS, TOUR, SimOptions
from .renderer import Renderer, random_haze
from .scenarios import add_bystanders, plan_scenario, plan_tour
from .scenery import Scenery
from .sensor import Propellers, Sensor
from .sequence import GroundTruth, StereoSequence

__all__ = ["HARMLESS", "KINDS", "THREATS", "Scene", "SimOptions", "make_scene"]
_DEFAULTS = SimOptions()
_MIXED_SHARE = 0.12  # of mixed scenes have any one condition
_LUMA = np.array([0.114, 0.587, 0.299])


class Scene(StereoSequence):
    """A rendered scene. A frame's time is mid-exposure of the left camera's middle row."""

    def __init__(self, kind: str, seed: int, options: SimOptions, backdrop: Optional[np.ndarray]) -> None:
        self.kind, self.seed, self.options, self.fps = kind, seed, options, options.fps
        self.rig = centred_rig(options.width, options.height, options.focal_px, options.baseline_m)
        # Separate random streams, so that an option for one part leaves the others unchanged.
        rngs = [
            np.random.default_rng([seed, KINDS.index(kind), stream]) for stream in range(9 + len(CONDITIONS))
        ]
        drawn = (rngs[6].random(len(CONDITIONS)) < _MIXED_SHARE) & (MIXED in options.conditions)
        conditions = {
            name: rng
            for name, rng, holds in zip(CONDITIONS, rngs[9:], drawn)
            if holds or name in options.conditions
        }
        self.conditions = list(conditions)
        if kind == TOUR:
            scenario = plan_tour(rngs[0], self.rig, options)
        else:
            scenario = plan_scenario(rngs[0], self.rig, kind, options)
            scenario = add_bystanders(rngs[5], self.rig, scenario, options.bystanders)
        self.path, self.objects, self.duration_s, self.wall = scenario[:4]
        self.wind_mps = random_wind(rngs[7]) if scenario.wind_mps is None else scenario.wind_mps
        self.scenery = Scenery(rngs[1], seed, self.rig, scenario, backdrop)
        self.sensor = Sensor(rngs[2], options, self.duration_s, kind == "flicker", conditions)
        self._propellers = Propellers(rngs[3], self.rig) if options.propellers else None
        self.mask = self._propellers.mask if self._propellers else None
        if "vibration" in conditions:
            self.path.vibrate(conditions["vibration"])
        if "isoluminant" in conditions:
            self._match_brightness(conditions["isoluminant"])
        strokes = list(make_clutter(conditions, scenario, self.wind_mps))
        if self.wall and self.wall.shape in GAPPED:
            strokes.append(
                GAPPED[self.wall.shape](rngs[8], self.path.position(self.wall.contact_s), self.wall.normal)
            )
        self._renderer = Renderer(
            self.rig,
            self.scenery,
            self.objects,
            self.sensor.exposure_s,
            options.rolling_shutter_s,
            random_haze(rngs[4], options.visibility_m),
            strokes,
            Shadows(conditions["shadows"], self.scenery.sun, self.wind_mps)
            if "shadows" in conditions
            else None,
            Glare(conditions["glare"], self.rig, self.path, self.duration_s)
            if "glare" in conditions
            else None,
        )
        self.eyes = 2  # with 1, only the left is rendered
        self._images = np.empty((2, options.height, options.width, 3), np.uint8)

    def _match_brightness(self, rng: np.random.Generator) -> None:
        """Gives each hitting object one strong colour, of the luma of what it hides early in its flight."""
        for body in (body for body in self.objects if body.hits):
            time_s = max(body.launch_s + 0.15, body.contact_s - 0.8)

            def luma(colour: Any, time_s: float = time_s, body: Body = body) -> np.ndarray:
                body.parts["colours"] = 0 if colour is None else colour
                renderer = Renderer(self.rig, self.scenery, [] if colour is None else [body], 0, 0)
                return _LUMA @ np.minimum(renderer.draw(time_s, self.pose, 0)[..., : self.rig.width], 255)

            colour, black = 100 * rng.permutation([0.35, rng.uniform(0.35, 1), 1]), luma(0)
            wanted = (luma(None) - black).sum()
            for _ in range(4):  # one step would do, if no channel saturated
                reached = (luma(colour) - black).sum()
                colour *= wanted / reached if min(wanted, reached) > 0 else 1
            body.parts["colours"] = colour

    def pose(self, time_s: float) -> Pose:
        return self.path.pose(time_s)

    def clone(self) -> "Scene":
        return deepcopy(self, {id(texture): texture for texture in self.scenery.textures})

    def render(self, time_s: float, pose_at: Optional[PoseAt] = None) -> Frame:
        """Renders a frame. `pose_at` overrides the camera's path, and is also read just after `time_s`."""
        left_at = lru_cache(maxsize=None)(pose_at or self.pose)  # the same few times recur
        poses_at = left_at, lambda at_s: self.sensor.right_eye(left_at(at_s))
        for eye, image in enumerate(self._images[: self.eyes]):
            exposed_s = self.sensor.exposed_s(time_s) + eye * self.options.skew_s
            canvas = self._renderer.draw(exposed_s, poses_at[eye], eye)
            if self._propellers:
                self._propellers.draw(canvas, eye, exposed_s, self.sensor.exposure_s, self._renderer.row_s)
            self.sensor.read(image, canvas, exposed_s, eye)
        return Frame(time_s, self._images[0], self._images[1] if self.eyes == 2 else None)

    def truth(self, time_s: float) -> List[GroundTruth]:
        """Returns an entry for each of `objects`, or one for the point where the path meets the wall."""
        pose = self.pose(time_s)
        if self.wall is not None and not self.objects:
            depth_m = project(self.rig, pose, self.path.position(self.wall.contact_s))[2]
            return [GroundTruth(None, float(depth_m), self.wall.contact_s - time_s, True)]
        return [self._truth(body, time_s, pose) for body in self.objects]

    def _truth(self, body: Body, time_s: float, pose: Pose) -> GroundTruth:
        boxes: List[Any] = [None, None]
        for eye in range(2 * body.exists(time_s)):
            projected = body.projected_parts(time_s, *camera_view(self.rig, pose, eye))
            bounds = bounding_boxes(self.rig, *projected, body.parts["is_box"] > 0)
            boxes[eye] = self._clipped_box(*bounds[:, :2].min(axis=0), *bounds[:, 2:].max(axis=0))
        ttc_s = body.contact_s - time_s if body.launch_s <= time_s <= body.contact_s else None
        return GroundTruth(
            boxes[0], float(project(self.rig, pose, body.position(time_s))[2]), ttc_s, all(boxes)
        )

    def metadata(self) -> Dict[str, Any]:
        return {
            "harmless": self.kind not in THREATS,
            "speed_mps": float(self.path.speed_mps),
            "yaw_rate_dps": float(np.degrees(self.path.yaw_rate_rps)),
            "exposure_s": self.sensor.exposure_s,
            "noise": self.sensor.noise,
            "jpeg_quality": self.sensor.jpeg_quality,
            "light_changes_s": [float(t) for t in self.sensor.light_changes_s if t < self.duration_s],
            "visibility_m": self.options.visibility_m,
            "conditions": self.conditions,
            "wind_mps": self.wind_mps.tolist(),
            "textures": self.scenery.styles,
            "backdrop_m": float(self.scenery.backdrop_m),
            "figure": self.scenery.has_figure,
            "wall": self.wall and {"contact_s": self.wall.contact_s, "speed_mps": float(self.wall.speed_mps)},
            "objects": [_body_metadata(body) for body in self.objects],
        }


def _body_metadata(body: Body) -> Dict[str, Any]:
    return {
        "shape": body.shape,
        "radius_m": float(body.radius_m),
        "launch_s": float(body.launch_s),
        "contact_s": body.contact_s,
        "miss_m": body.miss_m,
        "hits": bool(body.hits),
        "pass_m": body.pass_m.tolist(),
        "closing_mps": body.closing_mps.tolist(),
    }


def make_scene(
    kind: str, seed: int, options: SimOptions = _DEFAULTS, backdrop: Optional[np.ndarray] = None
) -> Scene:
    """Builds a scene; the same arguments give the same bytes. `backdrop` is a BGR photograph."""
    if kind not in KINDS:
        raise InputError(f"there is no scene of kind {kind!r}: choose from {', '.join(KINDS)}")
    if seed < 0:
        raise InputError(f"the seed is {seed}: give zero or more")
    return Scene(kind, seed, options, backdrop)
