"""Training scenarios with large actors: vehicles, people and blobs that hit, pass, follow, cross or sway.

The simulator's own objects are small and its flight is slow. A network that has seen nothing else takes
every passing lorry for a threat, and a car that fills the view for none. Actors are drawn by the
simulator's renderer, as panels of the scenery that move.
"""

from functools import lru_cache
from typing import List, NamedTuple, Tuple

import cv2
import numpy as np
from numpy.random import Generator

from .....runtime.camera.frame import Rig
from .....runtime.sim.scenes import textures
from .....runtime.sim.scenes.geometry import DOWN, horizontal, rotation_matrix
from .....runtime.sim.scenes.motion import AIRCRAFT_RADIUS_M, GROUND_M, CameraPath
from .....runtime.sim.scenes.scenarios import Scenario
from .....runtime.sim.scenes.scenery import Scenery

_MIN_GAP_M = 0.9  # anything harmless leaves at least this gap


class Actor(NamedTuple):
    """An upright box, or a cut-out if it has no depth. It has a constant velocity, and may also sway."""

    centre_m: np.ndarray  # at time zero
    velocity_mps: np.ndarray
    size_m: np.ndarray  # along its heading, across it, and its height
    heading_rad: float = 0.0
    spin_rps: float = 0.0
    sway_m: np.ndarray = np.zeros(3)
    sway_rps: float = 0.0
    swing_rad: float = 0.0  # about its heading, like a limb, in time with the sway

    def position(self, time_s: np.ndarray) -> np.ndarray:
        time_s = np.asarray(time_s)[..., None]
        return self.centre_m + time_s * self.velocity_mps + self.sway_m * np.sin(self.sway_rps * time_s)

    def axes(self, time_s: float) -> np.ndarray:
        heading_rad = self.heading_rad + self.spin_rps * time_s
        upright = np.array([horizontal(heading_rad), horizontal(heading_rad + np.pi / 2), DOWN])
        return rotation_matrix((self.swing_rad * np.sin(self.sway_rps * time_s), 0, 0)) @ upright

    def gaps_m(self, path: CameraPath, times_s: np.ndarray) -> np.ndarray:
        """The distance from the camera to the actor's surface at each time."""
        offsets_m = (path.position(times_s) - self.position(times_s)) @ self.axes(0).T
        half_m = self.size_m / 2
        if self.spin_rps:
            half_m = np.array([*[np.hypot(*half_m[:2])] * 2, half_m[2]])
        return np.linalg.norm(np.maximum(np.abs(offsets_m) - half_m, 0), axis=-1)


class _TrafficPath(CameraPath):
    """A camera path that may also face sideways, pitch, and shake like a hand or a car."""

    def __init__(self, rng: Generator, speed_mps: float, yaw_rate_rps: float, aside_rad: float) -> None:
        super().__init__(rng, speed_mps, yaw_rate_rps, 1.0)
        self._aside_rad = aside_rad
        self._tilt_rad = self._tilt_rad * (1, rng.uniform(1, 7), 1)
        self._shake_rad = self._shake_rad * rng.choice((0.1, 0.5, 1, 3))
        self._drift_m = self._drift_m * rng.choice((1, 1, 8))

    def set_mount(self, steady: bool, down_rad: float) -> None:
        """Pitches the camera down, and if `steady` removes its shake, as a tripod or a gimbal does."""
        self._tilt_rad[1] -= down_rad
        self._shake_rad, self._drift_m = self._shake_rad * (not steady), self._drift_m * (not steady)

    def yaw_rad(self, time_s: float) -> float:
        return super().yaw_rad(time_s) + self._aside_rad


def _size_m(rng: Generator, vehicle: bool) -> np.ndarray:
    if vehicle:
        return np.array([rng.uniform(3, 11), rng.uniform(2.2, 3.6), rng.uniform(2, 4.5)])
    size_m = np.exp(rng.uniform(np.log(0.5), np.log(3.5))) * rng.uniform(0.7, 1.3, 3)
    return size_m * (rng.random() < 0.25, 1, 1)


def _approaching(rng: Generator, path: CameraPath, contact_s: float, gap_m: float, driving: bool) -> Actor:
    """Draws an actor that approaches in view and is abreast at `contact_s`. With no gap it hits."""
    vehicle = rng.random() < (0.75 if driving else 0.15)
    size_m = _size_m(rng, vehicle)
    bearing_rad = path.yaw_rad(contact_s - 0.6) + np.clip(rng.normal(0, 0.22), -0.6, 0.6)
    closing_mps = size_m[1] * np.exp(rng.uniform(np.log(1), np.log(9)))
    away = horizontal(bearing_rad) + DOWN * rng.normal(0, 0.12) * (not vehicle)
    heading_rad = bearing_rad + rng.choice((0, 0, 1)) * rng.uniform(-1.5, 1.5) * (size_m[0] > 0)
    obliquity = np.abs(horizontal(heading_rad - bearing_rad)[:2])
    length_m, width_m = obliquity @ size_m[:2], obliquity @ size_m[1::-1]
    aside = np.array([rng.uniform(-0.45, 0.45) * width_m, rng.uniform(-0.45, 0.45) * size_m[2]])
    if gap_m:
        axis = int(not vehicle and rng.random() < 0.3)
        aside[axis] = rng.choice((-1, 1)) * ((width_m, size_m[2])[axis] / 2 + gap_m)
    if vehicle:
        aside[1] = GROUND_M - size_m[2] / 2
    centre_m = (
        path.position(contact_s) + away * length_m / 2 + aside @ [horizontal(bearing_rad + np.pi / 2), DOWN]
    )
    velocity_mps = (path.speed_mps, 0, 0) - closing_mps * away
    return Actor(centre_m - velocity_mps * contact_s, velocity_mps, size_m, heading_rad)


def _bystander(rng: Generator, path: CameraPath, driving: bool) -> Actor:
    """Draws an actor that keeps its distance, recedes, creeps nearer, crosses, sways or spins."""
    vehicle = driving and rng.random() < 0.8
    size_m = _size_m(rng, vehicle)
    bearing_rad = path.yaw_rad(1.0) + rng.uniform(-0.7, 0.7)
    distance_m = size_m[1] * np.exp(rng.uniform(np.log(0.9), np.log(10)))
    away, across = horizontal(bearing_rad), horizontal(bearing_rad + np.pi / 2)
    drift = away * rng.uniform(-0.25, 0.7) * rng.integers(2) + across * rng.normal(0, 0.5) * rng.integers(2)
    velocity_mps = (path.speed_mps, 0, 0) + distance_m * drift
    centre_m = path.position(1.0) + (distance_m + size_m[0] / 2) * away - velocity_mps
    centre_m[2] = (
        GROUND_M - size_m[2] / 2 if vehicle else min(rng.normal(0, 0.2) * distance_m, GROUND_M - 0.3)
    )
    if vehicle:
        return Actor(centre_m, velocity_mps, size_m, rng.normal(0, 0.3))
    spin_rps = rng.normal(0, 1) * (size_m[0] > 0)
    sway_m = (
        distance_m
        * rng.uniform(0, 0.25)
        * rng.integers(2)
        * (rng.normal(size=3) @ [0.2 * away, across, DOWN])
    )
    return Actor(centre_m, velocity_mps, size_m, bearing_rad, spin_rps, sway_m, rng.uniform(1, 7))


def _crossing(rng: Generator, path: CameraPath) -> Actor:
    """Draws an actor that enters the view, leaves it or waves about, but never approaches."""
    visible_s, distance_m = rng.uniform(0.2, 1.8), rng.uniform(4, 8)
    position_m, rotation = path.pose(visible_s)
    size_m = distance_m * np.exp(rng.uniform(-3, -0.3)) * np.exp(rng.uniform(-0.6, 0.6, 3))
    size_m[0] = min(size_m[0], 3) * (rng.random() < 0.3)
    centre_m = position_m + distance_m * rotation @ (1, rng.uniform(-0.8, 0.8), rng.uniform(-0.6, 0.6))
    bearing_rad, sways = rng.uniform(0, 2 * np.pi), rng.random() < 0.5
    direction_m = distance_m * rotation @ (rng.normal(0, 0.05), np.cos(bearing_rad), np.sin(bearing_rad))
    velocity_mps = path.velocity(visible_s) + direction_m * np.exp(rng.uniform(-2, 0.8)) * (not sways)
    sway = direction_m * rng.uniform(0.05, 0.5) * sways, rng.uniform(1.5, 7), rng.normal(0, 0.5) * sways
    return Actor(
        centre_m - velocity_mps * visible_s, velocity_mps, size_m, path.yaw_rad(visible_s), 0.0, *sway
    )


def _roadside(rng: Generator, path: CameraPath) -> Actor:
    size_m = _size_m(rng, rng.random() < 0.4) * rng.uniform(1, 2.5) * (1, 1, rng.uniform(1, 2))
    aside_m = rng.choice((-1, 1)) * (size_m[1] / 2 + 1.5 + rng.exponential(4))
    centre_m = np.array([rng.uniform(3, 15 + 4 * path.speed_mps), aside_m, GROUND_M - size_m[2] / 2])
    return Actor(centre_m, np.zeros(3), size_m)


def plan_traffic(rng: Generator, hits: bool) -> Tuple[Scenario, List[Actor]]:
    """Draws a road scene. With `hits`, the first actor reaches the camera as the scene ends."""
    driving = rng.random() < 0.55
    speed_mps = rng.uniform(4, 30) if driving else rng.uniform(0, 3) * rng.integers(2)
    yaw_rate_rps = rng.normal(0, 0.08 if driving else 0.2 if hits else 0.6) * rng.integers(2)
    aside_rad = rng.normal(0, 0.08) + (
        rng.uniform(-np.pi, np.pi) if rng.random() < (0.1 if driving else 0.7) else 0
    )
    path, duration_s = _TrafficPath(rng, speed_mps, yaw_rate_rps, aside_rad), rng.uniform(1.5, 2.2)
    others = [
        _approaching(rng, path, rng.uniform(0.7, 2.8), 1 + rng.exponential(1.5), driving)
        for _ in range(rng.integers(3))
    ]
    others += [_bystander(rng, path, driving) for _ in range(rng.integers(3))]
    others += [_roadside(rng, path) for _ in range(rng.integers(10 if driving else 3))]
    return _finish_scenario(rng, path, duration_s, others, hits, driving)


def plan_clutter(rng: Generator, hits: bool) -> Tuple[Scenario, List[Actor]]:
    """Draws busy lateral motion before a camera that is still or flies low, and may look down."""
    flies_low = rng.random() < 0.3
    path = _TrafficPath(rng, rng.uniform(2, 14) * flies_low, rng.normal(0, 0.2) * (rng.random() < 0.3), 0.0)
    path.set_mount(rng.random() < 0.6, rng.uniform(0, 0.7) * (not hits and (flies_low or rng.random() < 0.3)))
    others = [_crossing(rng, path) for _ in range(rng.integers(2) if flies_low else rng.integers(1, 6))]
    return _finish_scenario(rng, path, rng.uniform(1.5, 2.2), others, hits, driving=False)


def _finish_scenario(
    rng: Generator, path: CameraPath, duration_s: float, others: List[Actor], hits: bool, driving: bool
) -> Tuple[Scenario, List[Actor]]:
    """Drops the actors that come too near, and with `hits` adds an unoccluded one that collides."""
    times_s = np.linspace(0, duration_s + 1.5, 150)
    actors = [actor for actor in others if actor.gaps_m(path, times_s).min() > _MIN_GAP_M]
    while hits:
        threat = _approaching(rng, path, duration_s, 0, driving)
        touching = threat.gaps_m(path, times_s) < AIRCRAFT_RADIUS_M / 2
        if touching.any() and times_s[touching.argmax()] > 1.2:
            duration_s = float(times_s[touching.argmax()])
            last_s = duration_s - np.linspace(0.1, 0.7, 4)
            actors = [actor for actor in actors if not _occludes(actor, threat, path, last_s)]
            return Scenario(path, [], duration_s), [threat, *actors]
    return Scenario(path, [], duration_s), actors


def _occludes(actor: Actor, threat: Actor, path: CameraPath, times_s: np.ndarray) -> bool:
    cameras_m, shares = path.position(times_s), np.linspace(0, 1, 30)[:, None, None]
    sight_m = cameras_m + shares * (threat.position(times_s) - cameras_m)
    offsets_m = (sight_m - actor.position(times_s)) @ actor.axes(0).T
    return bool((np.abs(offsets_m) < actor.size_m / 2 + (0.5, 0, 0)).all(axis=-1).any())


_TEXELS = 256  # texels each way
_TEXTURES_PER_SCENE, _TEXTURES = 4, 400


@lru_cache(maxsize=_TEXTURES)
def _actor_texture(number: int) -> np.ndarray:
    """Paints a mostly plain texture with windows and lamps, like a vehicle's. Its alpha is a blob."""
    rng = np.random.default_rng(number)
    if number % 5 == 0:
        return textures.figure(rng)
    image = np.full((_TEXELS, _TEXELS, 3), rng.uniform(10, 245) * rng.uniform(0.8, 1, 3), np.uint8)
    alpha = np.zeros((_TEXELS, _TEXELS), np.uint8)
    for count in range(int(rng.choice((4, 10, 30, 200)))):
        centre = rng.integers(0, _TEXELS, 2)
        half = (rng.uniform(0.15, 1, 2) * (1.4, 0.8) * 90 / np.sqrt(1 + count / 3)).astype(int) + 1
        colour = (rng.uniform(0, 255) * rng.uniform(0.75, 1, 3)).tolist()
        if rng.random() < 0.6:
            cv2.rectangle(image, (centre - half).tolist(), (centre + half).tolist(), colour, -1)
        else:
            cv2.ellipse(image, centre.tolist(), half.tolist(), rng.uniform(0, 180), 0, 360, colour, -1)
    for _ in range(rng.integers(2, 6)):
        centre = rng.integers(108, 148, 2).tolist()
        half = [int(rng.integers(70, 108)), int(rng.integers(20, 90))]
        cv2.ellipse(alpha, centre, half, rng.uniform(0, 180), 0, 360, (255,), -1)
    return textures.cutout(rng, image, alpha, (12, 12))


class TrafficScenery(Scenery):
    """Scenery with actors in it. Call `move` before drawing each frame."""

    def __init__(self, rng: Generator, seed: int, rig: Rig, scenario: Scenario, actors: List[Actor]) -> None:
        super().__init__(rng, seed, rig, scenario, None)
        first_texture, self._static_count = len(self.textures), len(self.panels)
        self.textures += tuple(
            _actor_texture(int(each)) for each in rng.integers(_TEXTURES, size=_TEXTURES_PER_SCENE)
        )
        self._tints = np.r_[self._tints, rng.uniform(0.7, 1.1, (_TEXTURES_PER_SCENE, 1)).repeat(3, axis=1)]
        self._faces: List[Tuple[Actor, np.ndarray]] = []
        for actor in actors:
            actor_texture = first_texture + int(rng.integers(_TEXTURES_PER_SCENE))
            for face in _faces(actor.size_m):
                self._faces.append((actor, face))
                self._add_panel(
                    actor_texture,
                    face @ actor.axes(0),
                    (0, _TEXELS, 0, _TEXELS),
                    layer=0,
                    cutout=not actor.size_m[0],
                )
        self._pack()
        for texture in range(1, first_texture):  # tarmac and walls are far plainer than the painted scenery
            faded, contrast = self.panels["texture"] == texture, min(np.exp(rng.uniform(-3, 1)), 1)
            self.panels["tint"][faded] *= contrast
            self.panels["haze"][faded] += (1 - contrast) * rng.uniform(30, 170)

    def move(self, time_s: float) -> None:
        previous = None
        for index, (actor, face) in enumerate(self._faces, self._static_count):
            if actor is not previous:
                previous, axes, centre_m = actor, actor.axes(time_s), actor.position(np.array(time_s))
            self.frames[index] = (face @ axes).T
            self.frames[index, :, 2] += centre_m
            self.centres_m[index] = centre_m


def _faces(size_m: np.ndarray) -> List[np.ndarray]:
    """Returns each face's two texel steps and its corner, as rows, in the actor's own axes."""
    x, y, z = np.diag(size_m)
    sides = [(y, z, -x), (-y, z, x), (-x, z, -y), (x, z, y), (x, y, -z), (y, x, z)]
    shown = sides if size_m[0] else sides[:2]
    return [np.array([u / _TEXELS, v / _TEXELS, (out - u - v) / 2]) for u, v, out in shown]
