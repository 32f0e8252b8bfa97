"""The layouts of the small float32 arrays that pass between the kernels and the tracker.

Camera axes are right, down, forward. "Search pixels" are those of the downsampled image.
"""

import numpy as np
from numpy import float32 as f32

from .simt import helper

# Optics: the search image's pinhole.
FOCAL, CENTRE_X, CENTRE_Y, BASELINE, SCALE = range(5)

# Motion: where the camera is now, in its own axes of one frame ago.
ROTATION = 0  # a rotation vector, radians
TRANSLATION = 3  # metres
GAIN = 6  # brightness now over brightness then
INLIERS = 7  # how many image patches agree; with none, the rest is the prediction
MOTION_FIELDS = 8

# Expected: the tracker's prediction. ROTATION and TRANSLATION come first, as above.
SIGMA = 6  # their six standard deviations
PREDICTIONS = 12  # then for each tracked object its position in metres (axes of one frame ago) and radius
PREDICTION_FIELDS = 4
MAX_PREDICTIONS = 20
EXPECTED_FIELDS = PREDICTIONS + MAX_PREDICTIONS * PREDICTION_FIELDS

# Detection: one object, in pixels of the rectified left image. A disparity of zero marks an empty row.
X, Y, HALF_WIDTH, HALF_HEIGHT, DISPARITY, DISPARITY_SIGMA, BLUE, GREEN, RED, AREA, POSITION_SIGMA = range(11)
DETECTION_FIELDS = 11

# Blob: a detection whose radius takes the disparity's place, and whose area counts its solid part. Then:
PARALLAX = DETECTION_FIELDS  # the range of the background's flow across it
CONTRAST = DETECTION_FIELDS + 1  # its difference from its surroundings, over their own variation
BLOB_FIELDS = DETECTION_FIELDS + 2

# Loom: a square patch of the picture that has grown since it was first seen.
HALF_SIDE = 2  # after X and Y
FOCUS_X, FOCUS_Y = 3, 4  # the point that keeps its bearing, and so will meet the camera
OFF_X, OFF_Y = 5, 6  # the focus from the middle of the patch's texture, in that texture's standard deviations
INVERSE_TTC = 7  # one over the time to contact; zero marks an empty row
GROWTH = 8  # its size over its first size
ANISOTROPY = 9  # how much its two axes differ, as a share of GROWTH - 1
GROWTH_SIGMA = 10  # the standard error of its growth, likewise
CORRELATION = 11  # its correlation with its template
LOOM_FIELDS = 12

CELL = 4  # search pixels along the side of one cell of the coarse maps


@helper
def reproject(x: f32, y: f32, inverse_depth: f32, motion: np.ndarray, optics: np.ndarray) -> tuple:
    """Where a static point, seen now at search pixel (x, y), lay one frame ago."""
    focal = optics[FOCAL]
    a, b = (x - optics[CENTRE_X]) / focal, (y - optics[CENTRE_Y]) / focal
    u, v, w = motion[ROTATION], motion[ROTATION + 1], motion[ROTATION + 2]
    # Rodrigues' formula to second order, which is good to 0.1 pixel for 7 degrees a frame.
    dx, dy, dz = v - w * b, w * a - u, u * b - v * a
    half = f32(0.5)
    right = a + dx + half * (v * dz - w * dy) + motion[TRANSLATION] * inverse_depth
    down = b + dy + half * (w * dx - u * dz) + motion[TRANSLATION + 1] * inverse_depth
    ahead = f32(1) + dz + half * (u * dy - v * dx) + motion[TRANSLATION + 2] * inverse_depth
    zoom = focal / max(ahead, f32(0.1))
    return optics[CENTRE_X] + right * zoom, optics[CENTRE_Y] + down * zoom


@helper
def predicted_roi(expected: np.ndarray, number: int, motion: np.ndarray, optics: np.ndarray) -> tuple:
    """Projects a tracked object: x, y, radius and disparity in search pixels. An empty slot has no radius."""
    first = PREDICTIONS + number * PREDICTION_FIELDS
    x, y = expected[first] - motion[TRANSLATION], expected[first + 1] - motion[TRANSLATION + 1]
    z = expected[first + 2] - motion[TRANSLATION + 2]
    u, v, w = motion[ROTATION], motion[ROTATION + 1], motion[ROTATION + 2]
    x, y, z = x - v * z + w * y, y - w * x + u * z, z - u * y + v * x
    zoom = optics[FOCAL] / z if z > f32(0.1) else f32(0)
    return (
        optics[CENTRE_X] + x * zoom,
        optics[CENTRE_Y] + y * zoom,
        expected[first + 3] * zoom,
        optics[BASELINE] * zoom,
    )
