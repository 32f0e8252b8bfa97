"""The fields of the small float32 arrays that pass between the kernels and the tracker.

Camera axes are right, down, forward. "Search pixels" are those of the shrunken image.
"""

import numpy as np
from numpy import float32 as f32

from .simt import helper

# Optics: the search image's pinhole.
FOCAL, CENTRE_X, CENTRE_Y, BASELINE, SCALE = range(5)

# Motion: where the camera is now, in its own axes of one frame ago.
TURN = 0  # a rotation vector, radians
TRAVEL = 3  # metres
LIGHT = 6  # brightness now over brightness then
SUPPORT = 7  # how many image patches agree; with none, the rest is the forecast
MOTION_FIELDS = 8

# Expected: the tracker's forecast. TURN and TRAVEL come first, as above.
SIGMA = 6  # their six standard deviations
HINTS = 12  # then for each tracked object its position in metres (axes of one frame ago) and radius
HINT_FIELDS = 4
MAX_HINTS = 20
EXPECTED_FIELDS = HINTS + MAX_HINTS * HINT_FIELDS

# Sighting: one object, in pixels of the rectified left image. A disparity of zero marks an empty row.
X, Y, HALF_WIDTH, HALF_HEIGHT, DISPARITY, DISPARITY_SIGMA, BLUE, GREEN, RED, AREA, POSITION_SIGMA = range(11)
SIGHTING_FIELDS = 11

CELL = 4  # search pixels along the side of one cell of the coarse maps


@helper
def where_it_was(x: f32, y: f32, nearness: f32, motion: np.ndarray, optics: np.ndarray) -> tuple:
    """The search pixel at which a point that stands still, 1 / `nearness` metres deep, lay one frame ago."""
    focal = optics[FOCAL]
    a, b = (x - optics[CENTRE_X]) / focal, (y - optics[CENTRE_Y]) / focal
    u, v, w = motion[TURN], motion[TURN + 1], motion[TURN + 2]
    # Rodrigues' formula to second order, which is good to 0.1 pixel for 7 degrees a frame.
    dx, dy, dz = v - w * b, w * a - u, u * b - v * a
    half = f32(0.5)
    right = a + dx + half * (v * dz - w * dy) + motion[TRAVEL] * nearness
    down = b + dy + half * (w * dx - u * dz) + motion[TRAVEL + 1] * nearness
    ahead = f32(1) + dz + half * (u * dy - v * dx) + motion[TRAVEL + 2] * nearness
    zoom = focal / max(ahead, f32(0.1))
    return optics[CENTRE_X] + right * zoom, optics[CENTRE_Y] + down * zoom


@helper
def hinted(expected: np.ndarray, number: int, motion: np.ndarray, optics: np.ndarray) -> tuple:
    """Where a tracked object should be: x, y, radius and disparity in search pixels. No radius, no object."""
    first = HINTS + number * HINT_FIELDS
    x, y = expected[first] - motion[TRAVEL], expected[first + 1] - motion[TRAVEL + 1]
    z = expected[first + 2] - motion[TRAVEL + 2]
    u, v, w = motion[TURN], motion[TURN + 1], motion[TURN + 2]
    x, y, z = x - v * z + w * y, y - w * x + u * z, z - u * y + v * x
    zoom = optics[FOCAL] / z if z > f32(0.1) else f32(0)
    return (
        optics[CENTRE_X] + x * zoom,
        optics[CENTRE_Y] + y * zoom,
        expected[first + 3] * zoom,
        optics[BASELINE] * zoom,
    )
