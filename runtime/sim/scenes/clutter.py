"""Harmless things that move: snow, rain, insects, leaves, far birds, people, and trees in wind."""

from typing import Any, Dict, Iterable, List, NamedTuple, Tuple

import numpy as np
from numpy.random import Generator

from .geometry import DOWN, horizontal
from .motion import GROUND_M, stopping_distance_m
from .scenarios import MISS_M, Scenario, occludes
from .strokes import Strokes

Range = Tuple[float, float]


class _Airborne(NamedTuple):
    """A kind of particle. Each range is drawn from for every particle, but the density once."""

    per_m3: Range
    half_box_m: Tuple[float, float, float]  # beyond this they are too small to see
    radius_m: Range
    length_m: Range  # between the centres of its round ends
    fall_mps: Range
    own_mps: Range  # level, on any bearing
    flutter_m: Range
    colour: Tuple[float, float, float]


_AIRBORNE = {
    "snow": _Airborne(
        (3, 15), (4, 4, 2.5), (0.002, 0.006), (0, 0.004), (0.8, 1.4), (0, 0.3), (0.02, 0.08), (235,) * 3
    ),
    "rain": _Airborne(
        (20, 60), (2.5, 2.5, 2), (0.0007, 0.002), (0, 0), (5, 9), (0, 0.2), (0, 0), (205, 200, 195)
    ),
    "insects": _Airborne(
        (0.1, 0.6),
        (4, 4, 2.5),
        (0.002, 0.005),
        (0.004, 0.015),
        (-0.3, 0.3),
        (0.5, 3),
        (0.05, 0.2),
        (35, 45, 55),
    ),
    "leaves": _Airborne(
        (0.05, 0.3),
        (8, 8, 3),
        (0.01, 0.022),
        (0.02, 0.05),
        (0.7, 1.3),
        (0, 0.5),
        (0.05, 0.15),
        (45, 115, 160),
    ),
}


def _horizontals(bearings_rad: np.ndarray) -> np.ndarray:
    return np.stack([np.cos(bearings_rad), np.sin(bearings_rad), np.zeros_like(bearings_rad)], axis=-1)


def _wrapped(centres_m: np.ndarray, middle_m: np.ndarray, half_m: Any) -> Tuple[np.ndarray, np.ndarray]:
    """Brings centres[time, n] into a box, as if it tiled space. Their opacities fade at its faces."""
    offsets_m = (centres_m[0] - middle_m + half_m) % (2 * half_m) - half_m
    opacities = np.minimum(6 * (1 - np.abs(offsets_m / half_m).max(axis=1)), 1)
    return centres_m - centres_m[0] + middle_m + offsets_m, opacities


class Particles(Strokes):
    """Small things that the wind carries, fluttering and tumbling. Some strike the camera."""

    def __init__(self, rng: Generator, kind: _Airborne, wind_mps: np.ndarray) -> None:
        self._half_m = np.array(kind.half_box_m)
        count = int(rng.uniform(*kind.per_m3) * np.prod(2 * self._half_m))
        self._starts_m = rng.uniform(-self._half_m, self._half_m, (count, 3))
        own_mps = rng.uniform(*kind.own_mps, (count, 1)) * _horizontals(rng.uniform(0, 2 * np.pi, count))
        self.velocities_mps = wind_mps + own_mps + rng.uniform(*kind.fall_mps, (count, 1)) * DOWN
        self._flutter_m = rng.uniform(*kind.flutter_m, (count, 3)) * (1, 1, 0.4)
        self._flutter_rps, self._phases_rad = (
            2 * np.pi * rng.uniform(((0.4,), (0,)), ((1.5,), (1,)), (count, 2, 3)).swapaxes(0, 1)
        )
        self._half_lengths_m = rng.uniform(*kind.length_m, (count, 1)) / 2
        colours = (
            np.array(kind.colour) * rng.uniform(0.7, 1.1, (count, 1)) * rng.uniform(0.95, 1.05, (count, 3))
        )
        super().__init__(np.zeros((count, 2, 3)), rng.uniform(*kind.radius_m, count), colours)

    def at(self, times_s: np.ndarray, camera_m: np.ndarray) -> Tuple[np.ndarray, Any]:
        times_s = times_s[:, None, None]
        swing = np.sin(self._flutter_rps * times_s + self._phases_rad)
        centres_m = self._starts_m + self.velocities_mps * times_s + self._flutter_m * swing
        centres_m, opacities = _wrapped(centres_m, camera_m, self._half_m)
        half_m = self._half_lengths_m * swing / np.sqrt((swing * swing).sum(axis=-1, keepdims=True) + 0.01)
        return np.stack([centres_m - half_m, centres_m + half_m], axis=2), opacities


class Birds(Strokes):
    """Birds that fly level, 6 to 26 m overhead. Each is a body and two wings."""

    _HALF_M, _ABOVE_M = np.array([70.0, 70.0, 10.0]), 16.0

    def __init__(self, rng: Generator) -> None:
        count = int(rng.integers(30, 120))
        self._starts_m = rng.uniform(-self._HALF_M, self._HALF_M, (count, 3))
        self._ahead = _horizontals(rng.uniform(0, 2 * np.pi, count))
        self._speeds_mps, self._wings_m, beats_hz = rng.uniform((7, 0.2, 2), (15, 0.6, 7), (count, 3)).T[
            ..., None
        ]
        self._flap_rps = 2 * np.pi * beats_hz
        radii_m = (self._wings_m * (0.2, 0.13, 0.13)).ravel()
        super().__init__(
            np.zeros((3 * count, 2, 3)), radii_m, rng.uniform(20, 120, (count, 1)).repeat(3, axis=0)
        )

    def at(self, times_s: np.ndarray, camera_m: np.ndarray) -> Tuple[np.ndarray, Any]:
        times_s = times_s[:, None, None]
        flown_m = self._starts_m + self._speeds_mps * self._ahead * times_s
        centres_m, opacities = _wrapped(flown_m, camera_m - self._ABOVE_M * DOWN, self._HALF_M)
        flap_rad = 0.7 * np.sin(self._flap_rps * times_s)
        out_m, up_m = np.cos(flap_rad) * np.cross(DOWN, self._ahead), np.sin(flap_rad) * DOWN
        tips = np.stack(np.broadcast_arrays(-0.7 * self._ahead, up_m - out_m, up_m + out_m), axis=2)
        roots_m, tips_m = np.broadcast_arrays(
            centres_m[:, :, None], centres_m[:, :, None] + self._wings_m[:, None] * tips
        )
        return np.stack([roots_m, tips_m], axis=3).reshape(len(times_s), -1, 2, 3), opacities.repeat(3)


class People(Strokes):
    """People who walk round their places, or stand there and jump, wave or swing an arm to throw."""

    ROAM_M = 1.8
    # Of a person 1 m tall: the head, the trunk, then each side's thigh, shin, upper arm and forearm.
    _RADII_M = np.array([0.06, 0.095, *[0.045, 0.032, 0.028, 0.022] * 2])

    def __init__(self, rng: Generator, places_m: np.ndarray) -> None:
        count = len(places_m)
        self._places_m, self._heights_m = places_m, rng.uniform(1.55, 1.95, (count, 1))
        self._walks, self._jumps, self._waves, self._throws = np.eye(4)[
            rng.choice(4, count, p=(0.55, 0.15, 0.15, 0.15))
        ].T
        self._bearings_rad, self._phases_rad = rng.uniform(0, 2 * np.pi, (2, count))
        self._turn_rps = rng.uniform(1, 1.8, count) / 1.3 * rng.choice((-1, 1), count) * self._walks
        self._beat_rps = 2 * np.pi * rng.uniform(0.8, 1.2, count)
        skin = np.array([120, 150, 205]) * rng.uniform(0.4, 1.1, (count, 1))
        shirt, trousers = rng.uniform(20, 220, (2, count, 1)) * np.exp(rng.normal(0, 0.3, (2, count, 3)))
        colours = np.stack([skin, shirt, *[trousers / 2, trousers / 2, shirt, skin] * 2], axis=1).reshape(
            -1, 3
        )
        super().__init__(np.zeros((len(colours), 2, 3)), (self._heights_m * self._RADII_M).ravel(), colours)

    def at(self, times_s: np.ndarray, camera_m: np.ndarray) -> Tuple[np.ndarray, Any]:
        beat_rad = self._beat_rps * times_s[:, None] + self._phases_rad
        ahead = _horizontals(self._bearings_rad + self._turn_rps * times_s[:, None])
        right, swing, height_m = np.cross(DOWN, ahead), np.sin(beat_rad), self._heights_m

        def limb(start_m: np.ndarray, length: float, forward_rad: Any, outward_rad: Any = 0.0) -> np.ndarray:
            """Its far end. At angles of zero it hangs straight down."""
            forward, outward = np.asarray(forward_rad)[..., None], np.asarray(outward_rad)[..., None]
            hanging = np.cos(outward) * DOWN + np.sin(outward) * right
            return start_m + length * height_m * (np.sin(forward) * ahead + np.cos(forward) * hanging)

        lift_m = 0.4 * self._jumps * np.maximum(swing, 0) + 0.02 * self._walks * np.cos(2 * beat_rad)
        feet_m = self._places_m - 1.3 * np.sign(self._turn_rps)[:, None] * right - lift_m[..., None] * DOWN
        pelvis_m, chest_m = limb(feet_m, -0.55, 0), limb(feet_m, -0.76, 0)
        strokes = [(limb(feet_m, -0.92, 0), limb(feet_m, -0.94, 0)), (pelvis_m, chest_m)]
        for side in (-1, 1):
            stride_rad, waving, throwing = (
                0.45 * side * swing * self._walks,
                self._waves,
                self._throws * (side > 0),
            )
            hip_m, shoulder_m = limb(pelvis_m, 0.055, 0, side * 1.2), limb(chest_m, 0.125, 0, side * 1.9)
            knee_m = limb(hip_m, 0.25, stride_rad)
            bend_rad = 0.7 * self._walks * np.maximum(side * np.cos(beat_rad), 0)
            forward_rad = throwing * (2.3 + 1.3 * np.tanh(3 * swing)) - stride_rad
            outward_rad = side * (0.1 + waving * (2.2 + 0.5 * np.sin(2 * beat_rad)))
            elbow_m = limb(shoulder_m, 0.17, forward_rad, outward_rad)
            strokes += [(hip_m, knee_m), (knee_m, limb(knee_m, 0.25, stride_rad - bend_rad))]
            strokes += [
                (shoulder_m, elbow_m),
                (elbow_m, limb(elbow_m, 0.2, forward_rad + 0.3, 1.15 * outward_rad)),
            ]
        return np.array(strokes).transpose(2, 3, 0, 1, 4).reshape(len(times_s), -1, 2, 3), 1.0


class Trees(Strokes):
    """Trees that sway along the wind, more the higher up, while each spray of leaves flutters."""

    ROAM_M = 2.0
    _SPRAYS = 250

    def __init__(self, rng: Generator, places_m: np.ndarray, wind_mps: np.ndarray) -> None:
        count, gusty = len(places_m), 0.4 + np.linalg.norm(wind_mps) / 4
        forks_m = places_m - rng.uniform(2.5, 4.5, (count, 1)) * DOWN
        outward = rng.normal(size=(count, self._SPRAYS, 3))
        outward *= rng.uniform(0.1, 1, (count, self._SPRAYS, 1)) ** (1 / 3) / np.linalg.norm(
            outward, axis=2, keepdims=True
        )
        stalks_m = forks_m[:, None] + outward * (1.4, 1.4, 1.7)
        sprays_m = np.stack([stalks_m, stalks_m + rng.normal(0, 0.1, stalks_m.shape)], axis=2)
        ends_m = np.concatenate([np.stack([places_m, forks_m], axis=1)[:, None], sprays_m], axis=1)
        is_spray = np.tile(np.arange(self._SPRAYS + 1) > 0, count)
        leaves = np.array([50, 115, 75]) * np.exp(rng.normal(0, 0.4, (len(is_spray), 1)))
        radii_m = np.where(is_spray, rng.uniform(0.04, 0.11, len(is_spray)), 0.12)
        super().__init__(ends_m.reshape(-1, 2, 3), radii_m, np.where(is_spray[:, None], leaves, (55, 70, 85)))
        downwind = horizontal(np.arctan2(wind_mps[1], wind_mps[0]))
        self._sway_m = 0.15 * gusty * ((GROUND_M - self.ends_m[..., 2:]) / 5) ** 2 * downwind
        self._sway_rps = 2 * np.pi * rng.uniform(0.3, 0.8, count).repeat(self._SPRAYS + 1)[:, None, None]
        self._flutter_m = gusty * rng.normal(0, 0.025, self.ends_m.shape) * is_spray[:, None, None]
        self._flutter_rps = 2 * np.pi * rng.uniform(1, 4, (len(is_spray), 1, 1))

    def at(self, times_s: np.ndarray, camera_m: np.ndarray) -> Tuple[np.ndarray, Any]:
        times_s = times_s[:, None, None, None] + 100  # by when their phases have drifted apart
        swayed_m = self.ends_m + self._sway_m * np.sin(self._sway_rps * times_s)
        return swayed_m + self._flutter_m * np.sin(self._flutter_rps * times_s), 1.0


_COUNTS = {"people": 4, "crowd": 25, "trees": 5}  # in each 15 m of the path
_MAX_PLACES_FACTOR = 8  # a tour laps the same ground


def _places(rng: Generator, scenario: Scenario, count: int, roam_m: float) -> np.ndarray:
    """Draws spots on the ground, ahead of the camera at some time, from which nothing can reach its path.

    None hides an object that will hit.
    """
    path, duration_s = scenario.path, scenario.duration_s
    times_s = np.linspace(0, duration_s, 20 + int(4 * duration_s))
    track_m = path.position(times_s)
    headings = np.array([path.heading(t) for t in times_s])
    reach_m = stopping_distance_m(path.speed_mps) * (path.speed_mps > 0)
    swept_m = np.concatenate([track_m + share * reach_m * headings for share in (0, 0.5, 1)])
    flights_s = [np.linspace(body.launch_s, body.contact_s, 20) for body in scenario.bodies if body.hits]
    sight_lines = [
        (path.position(t), body.position(t))
        for t, body in zip(flights_s, (b for b in scenario.bodies if b.hits))
    ]
    count = round(
        count * np.clip(np.linalg.norm(np.diff(track_m, axis=0), axis=1).sum() / 15, 1, _MAX_PLACES_FACTOR)
    )
    places_m: List[np.ndarray] = []
    for time_s in rng.uniform(0, duration_s, 40 * count):
        place_m = path.position(time_s) + rng.uniform(3, 14) * horizontal(
            path.yaw_rad(time_s) + rng.uniform(-0.8, 0.8)
        )
        place_m[2] = GROUND_M
        clear = np.linalg.norm((swept_m - place_m)[:, :2], axis=1).min() > roam_m + MISS_M
        if clear and not any(occludes(place_m, roam_m, *each) for each in sight_lines):
            places_m.append(place_m)
        if len(places_m) == count:
            break
    return np.reshape(places_m, (-1, 3))


def make_clutter(rngs: Dict[str, Generator], scenario: Scenario, wind_mps: np.ndarray) -> Iterable[Strokes]:
    """Yields the things of each condition in `rngs` that has any."""
    for name, rng in rngs.items():
        if name in _AIRBORNE:
            yield Particles(rng, _AIRBORNE[name], wind_mps)
        elif name == "birds":
            yield Birds(rng)
        elif name == "trees":
            yield Trees(rng, _places(rng, scenario, _COUNTS[name], Trees.ROAM_M), wind_mps)
        elif name in _COUNTS:
            yield People(rng, _places(rng, scenario, _COUNTS[name], People.ROAM_M))
