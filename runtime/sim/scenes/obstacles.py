"""Obstacles that are mostly gaps: fences, lattice masts and branches."""

import numpy as np
from numpy.random import Generator

from .geometry import DOWN, unit
from .motion import GROUND_M
from .strokes import Strokes


def _panel(contact_m: np.ndarray, away: np.ndarray, ends: np.ndarray) -> np.ndarray:
    """Stands ends, given as (aside, height above the ground, beyond), across the path at `contact_m`."""
    foot_m = np.array([contact_m[0], contact_m[1], GROUND_M])
    return foot_m + np.asarray(ends) @ np.array([np.cross(DOWN, away), -DOWN, away])


def _metal(rng: Generator) -> np.ndarray:
    return rng.uniform(25, 200) * rng.uniform(0.9, 1.1, 3)


def fence(rng: Generator, contact_m: np.ndarray, away: np.ndarray) -> Strokes:
    """Bars 1.5 to 4 cm thick and 12 to 30 cm apart: upright ones, or a square mesh."""
    half_m, height_m, pitch_m, radius_m = rng.uniform((3, 3, 0.12, 0.0075), (8, 5, 0.3, 0.02))
    rail_pitch_m = pitch_m if rng.random() < 0.5 else rng.uniform(0.9, 1.5)
    posts = [((x, 0, 0), (x, height_m, 0)) for x in np.arange(-half_m, half_m, pitch_m)]
    rails = [((-half_m, z, 0), (half_m, z, 0)) for z in np.arange(height_m, 0, -rail_pitch_m)]
    return Strokes(_panel(contact_m, away, np.array(posts + rails)), radius_m, _metal(rng))


def lattice(rng: Generator, contact_m: np.ndarray, away: np.ndarray) -> Strokes:
    """A square mast, 0.3 to 0.6 m either side of the path, with cross-braced faces."""
    half_m, height_m, radius_m = rng.uniform((0.3, 4, 0.008), (0.6, 8, 0.02))
    corners = [(-half_m, 0), (half_m, 0), (half_m, 2 * half_m), (-half_m, 2 * half_m)]
    legs = [((x, 0, beyond), (x, height_m, beyond)) for x, beyond in corners]
    braces = [
        ((a[0], z + low, a[1]), (b[0], z + half_m - low, b[1]))
        for a, b in zip(corners, corners[1:] + corners[:1])
        for z in np.arange(0, height_m - half_m, half_m)
        for low in (0, half_m)
    ]
    radii_m = radius_m * np.repeat((1.5, 1), (len(legs), len(braces)))
    return Strokes(_panel(contact_m, away, np.array(legs + braces)), radii_m, _metal(rng))


def branch(rng: Generator, contact_m: np.ndarray, away: np.ndarray) -> Strokes:
    """A bare limb, 4 to 8 cm thick, that reaches across the path from a trunk 2 to 3 m aside."""
    side, reach_m, radius_m = rng.choice((-1, 1)), rng.uniform(2, 3), rng.uniform(0.02, 0.04)
    crossing = np.array([0, GROUND_M - contact_m[2] + rng.uniform(-0.15, 0.15), 0])
    outward = np.array([-side, rng.uniform(0, 0.5), 0])
    root, tip = crossing - reach_m * outward, crossing + rng.uniform(0.5, 1.2) * outward
    forks = root + rng.uniform(0.3, 1, (14, 1)) * (tip - root)
    twigs = [
        (fork, fork + rng.uniform(0.25, 0.7) * unit(outward + rng.normal(0, (0.6, 1, 0.4)))) for fork in forks
    ]
    ends = [((root[0], 0, 0), (root[0], 6, 0)), (root, tip), *twigs]
    radii_m = (0.14, radius_m, *[radius_m / 3] * len(twigs))
    return Strokes(
        _panel(contact_m, away, np.array(ends)), radii_m, rng.uniform(0.4, 1.3) * np.array([60, 80, 100])
    )


GAPPED = {"fence": fence, "lattice": lattice, "branch": branch}
