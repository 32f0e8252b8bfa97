"""The camera's own motion, and the change in the light, from the followed patches. One team does it all."""

import math

import numpy as np
from numpy import float32 as f32

from . import patches as field
from .patches import PATCHES
from .records import BASELINE, CENTRE_X, CENTRE_Y, FOCAL, LIGHT, SIGMA, SUPPORT, where_it_was
from .retina import UNIT_GAIN
from .team import at, floor, helper, kernel, lanes, leads, sync, total

ROWS_SHAPE = (7, 2 * PATCHES)  # six unknowns and the error, for two equations a patch
SYSTEM_SHAPE = (2, 6 * 7)
FEWEST_PATCHES = 9  # fewer could all lie on one moving object
_ROUNDS = 6


@helper
def _equations(
    patches: np.ndarray, patch: int, motion: np.ndarray, optics: np.ndarray, tolerance: f32, rows: np.ndarray
) -> bool:
    """Writes a patch's two weighted equations. True if it agrees with `motion`."""
    x, y, near = patches[field.AT_X, patch], patches[field.AT_Y, patch], patches[field.NEARNESS, patch]
    was_x, was_y = where_it_was(x, y, near, motion, optics)
    off_x, off_y = patches[field.WAS_X, patch] - was_x, patches[field.WAS_Y, patch] - was_y
    # Cholesky factor [[p, q], [0, r]] of the patch's inverse covariance.
    p = math.sqrt(max(patches[field.SHARP_XX, patch], f32(0)))
    q = patches[field.SHARP_XY, patch] / max(p, f32(1e-3))
    r = math.sqrt(max(patches[field.SHARP_YY, patch] - q * q, f32(0)))
    first, second = p * off_x + q * off_y, r * off_y
    misfit = first * first + second * second
    weight = tolerance / (tolerance + misfit)  # squared, this is Geman and McClure's
    focal = optics[FOCAL]
    a, b = (x - optics[CENTRE_X]) / focal, (y - optics[CENTRE_Y]) / focal
    one, zero = f32(1), f32(0)
    by_x = (-a * b, one + a * a, -b, near, zero, -a * near)
    by_y = (-one - b * b, a * b, a, zero, near, -b * near)
    for unknown in range(6):
        rows[unknown, patch] = weight * focal * (p * by_x[unknown] + q * by_y[unknown])
        rows[unknown, PATCHES + patch] = weight * focal * r * by_y[unknown]
    rows[6, patch], rows[6, PATCHES + patch] = weight * first, weight * second
    return p > zero and misfit < f32(25)


@helper
def _improve(rows: np.ndarray, expected: np.ndarray, system: np.ndarray, motion: np.ndarray) -> None:
    """One Gauss-Newton step, with the forecast as a prior."""
    for entry in lanes(42):
        row, column = entry // 7, entry % 7
        value = f32(0)
        for i in range(2 * PATCHES):
            value += rows[row, i] * rows[column, i]
        trust = f32(1) / (expected[SIGMA + row] * expected[SIGMA + row])
        if column == row:
            value += trust
        if column == 6:
            value += trust * (expected[row] - motion[row])
        system[0, entry] = value
    sync()
    for pivot in range(6):  # Gauss-Jordan, back and forth between the two copies
        old, new = system[pivot % 2], system[1 - pivot % 2]
        for entry in lanes(42):
            row, column = entry // 7, entry % 7
            scaled = old[7 * pivot + column] / max(old[8 * pivot], f32(1e-3))
            new[entry] = scaled if row == pivot else old[entry] - old[7 * row + pivot] * scaled
        sync()
    for unknown in lanes(6):
        motion[unknown] += system[0, 7 * unknown + 6]
    sync()


@kernel
def solve_motion(
    patches: np.ndarray,
    expected: np.ndarray,
    optics: np.ndarray,
    rows: np.ndarray,
    system: np.ndarray,
    motion: np.ndarray,
) -> None:
    for unknown in lanes(6):
        motion[unknown] = expected[unknown]
    sync()
    agreeing, level, level_before = 0, f32(0), f32(0)
    for attempt in range(_ROUNDS):
        # Every patch counts at first; those on moving things are then squeezed out.
        tolerance = f32(9 + (100000 >> 4 * attempt))
        agreeing, level, level_before = 0, f32(0), f32(0)
        for patch in lanes(PATCHES):
            if _equations(patches, patch, motion, optics, tolerance, rows):
                agreeing += 1
                level += patches[field.LEVEL, patch]
                level_before += patches[field.LEVEL_BEFORE, patch]
        sync()
        _improve(rows, expected, system, motion)
    agreeing, level, level_before = total(agreeing), total(level), total(level_before)
    if leads():
        motion[SUPPORT], motion[LIGHT] = f32(agreeing), level / max(level_before, f32(1))
        if agreeing < FEWEST_PATCHES:
            motion[SUPPORT], motion[LIGHT] = f32(0), f32(1)
            for unknown in range(6):
                motion[unknown] = expected[unknown]


@kernel
def balance_eyes(
    left: np.ndarray, right: np.ndarray, nearness: np.ndarray, optics: np.ndarray, gains: np.ndarray
) -> None:
    """Moves the right eye's `gains` towards the left eye's colours, for the next frame."""
    across = left.shape[1] // 16
    for channel in range(3):
        left_sum = right_sum = 0
        for sample in lanes(nearness.size // 13):
            cell = 13 * sample
            x, y = cell % across * 4 + 2, cell // across * 4 + 2
            partner = x - floor(nearness[cell] * optics[FOCAL] * optics[BASELINE] + f32(0.5))
            if nearness[cell] >= f32(0) and partner >= 0:
                here, there = at(left[y], 4 * x + channel), at(right[y], 4 * partner + channel)
                if max(here, there) < 240:
                    left_sum, right_sum = left_sum + here, right_sum + there
        # The constant keeps a blank view from moving anything.
        ratio = f32(total(left_sum) + 3000) / f32(total(right_sum) + 3000)
        if leads():
            gains[channel] = min(max(gains[channel] * ratio, f32(UNIT_GAIN // 2)), f32(2 * UNIT_GAIN - 1))
