"""Flying objects (balls, boxes, bottles, birds, drones): their shapes, colours and spin."""

import colorsys
from typing import Any, List, NamedTuple, Tuple

import numpy as np

from ....kernels.render.solids import PART
from .geometry import rotation_matrix, unit
from .motion import AIRCRAFT_RADIUS_M, CameraPath, Trajectory


class _Primitive(NamedTuple):
    """An ellipsoid or a box, in units of the body's radius."""

    half: Any
    centre: Any = (0, 0, 0)
    is_box: bool = False
    flap_rad: float = 0.0  # amplitude of a wing's beat, about the body's forward axis
    yaw_rad: float = 0.0


def _parts(shape: str, rng: np.random.Generator) -> List[_Primitive]:
    if shape == "ball":
        return [_Primitive((1, 1, 1))]
    if shape in ("box", "ellipsoid"):
        return [_Primitive((1, *rng.uniform(0.55, 0.9, 2)), is_box=shape == "box")]
    if shape == "bottle":
        return [_Primitive((0.85, 0.48, 0.48), (-0.15, 0, 0)), _Primitive((0.45, 0.2, 0.2), (0.55, 0, 0))]
    if shape == "bird":
        flap_rad = rng.uniform(0.4, 0.9)
        wings = [
            _Primitive((0.24, 0.5, 0.05), (0, side / 2, 0), flap_rad=side * flap_rad) for side in (-1, 1)
        ]
        head = _Primitive((0.14, 0.12, 0.12), (0.5, 0, -0.08))
        tail = _Primitive((0.3, 0.16, 0.04), (-0.6, 0, 0))
        return [_Primitive((0.5, 0.22, 0.22)), head, tail, *wings]
    arms = [_Primitive((0.75, 0.05, 0.04), is_box=True, yaw_rad=side * np.pi / 4) for side in (-1, 1)]
    corners = [(x, y) for x in (-0.53, 0.53) for y in (-0.53, 0.53)]
    motors = [_Primitive((0.08, 0.08, 0.12), (x, y, -0.04)) for x, y in corners]
    rotors = [_Primitive((0.3, 0.3, 0.02), (x, y, -0.16)) for x, y in corners]
    return [_Primitive((0.36, 0.24, 0.16), (0, 0, 0.05), is_box=True), *arms, *motors, *rotors]


def _random_colour(rng: np.random.Generator) -> np.ndarray:
    """Draws a dark, white or saturated BGR colour, independently of the background."""
    tone = rng.random()
    if tone < 0.5:
        return (rng.uniform(15, 60) if tone < 0.27 else rng.uniform(205, 250)) * rng.uniform(0.94, 1, 3)
    return 255 * np.array(colorsys.hsv_to_rgb(rng.random(), rng.uniform(0.45, 0.95), rng.uniform(0.5, 1)))


class Body:
    """A flying object, with its closest approach to the camera's nominal path.

    `radius_m` is its longest half-extent. `contact_s` is the time of closest approach; `pass_m` and
    `closing_mps` are its position and velocity then, relative to the camera and in world axes.
    """

    def __init__(
        self, rng: np.random.Generator, shape: str, radius_m: float, trajectory: Trajectory, path: CameraPath
    ) -> None:
        self.shape, self.radius_m, self.launch_s = shape, radius_m, trajectory.launch_s
        self.position = trajectory.position
        self.velocity = trajectory.velocity
        self._flown_s = trajectory.flown_s
        self.appears_s = self.launch_s if self.launch_s > 0 else -np.inf
        self.vanishes_s = np.inf

        times_s = self.launch_s + np.linspace(0, 4, 401)
        for _ in range(3):
            nearest = np.linalg.norm(self.position(times_s) - path.position(times_s), axis=1).argmin()
            self.contact_s = float(times_s[nearest])
            times_s = np.linspace(times_s[max(nearest - 1, 0)], times_s[min(nearest + 1, 400)], 401)
        self.pass_m = self.position(self.contact_s) - path.position(self.contact_s)
        self.closing_mps = self.velocity(self.contact_s) - path.velocity(self.contact_s)
        self.miss_m = float(np.linalg.norm(self.pass_m))
        self.hits = self.miss_m < AIRCRAFT_RADIUS_M + radius_m

        self._layout = _parts(shape, rng)
        self.parts = np.zeros(len(self._layout), PART)
        self.parts["half_m"] = radius_m * np.array([part.half for part in self._layout])
        self.parts["is_box"] = [part.is_box for part in self._layout]
        self.parts["colours"] = _random_colour(rng), _random_colour(rng)
        self._flap_rps = 2 * np.pi * rng.uniform(3, 9)
        if shape in ("bird", "drone"):
            heading_rad = np.arctan2(trajectory.launch_mps[1], trajectory.launch_mps[0])
            tilt = rotation_matrix((rng.normal(0, 0.1), -rng.uniform(0, 0.4) * (shape == "drone"), 0))
            self._attitude, self._spin_rps = rotation_matrix((0, 0, heading_rad)) @ tilt, np.zeros(3)
        else:
            self._attitude = rotation_matrix(rng.normal(0, 2, 3))
            self._spin_rps = unit(rng.normal(size=3)) * rng.uniform(0, 25 if shape == "ball" else 12)
            if rng.random() < 0.45:
                self.parts["bands"] = rng.uniform(0.8, 2.5) * (np.arange(3) < rng.integers(1, 4))

    def exists(self, time_s: float) -> bool:
        return self.appears_s <= time_s < self.vanishes_s

    def part_poses(self, time_s: float) -> Tuple[np.ndarray, np.ndarray]:
        """Returns each part's rotation and centre in world axes."""
        attitude = rotation_matrix(self._spin_rps * self._flown_s(time_s)) @ self._attitude
        stroke = np.sin(self._flap_rps * time_s)
        rotations = attitude @ [
            rotation_matrix((part.flap_rad * stroke, 0, part.yaw_rad)) for part in self._layout
        ]
        offsets_m = self.radius_m * np.array([part.centre for part in self._layout])
        return rotations, self.position(time_s) + (rotations @ offsets_m[:, :, None])[:, :, 0]

    def projected_parts(
        self, time_s: float, camera_m: np.ndarray, to_pixel: np.ndarray
    ) -> Tuple[np.ndarray, np.ndarray]:
        """Returns each part's half-axes and centre as homogeneous pixels."""
        rotations, centres_m = self.part_poses(time_s)
        return to_pixel @ (rotations * self.parts["half_m"][:, None, :]), (centres_m - camera_m) @ to_pixel.T
