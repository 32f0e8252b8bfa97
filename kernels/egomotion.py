"""The camera's own motion, and the change in the light, from the followed patches.

One team does it all. The equations are tuples, which a GPU keeps in registers: each has a factor
for the six unknowns of a motion, and then its right-hand side.
"""

import math

import numpy as np
from numpy import float32 as f32

from .lucas_kanade import (
    AT_X,
    AT_Y,
    LEVEL,
    LEVEL_BEFORE,
    NEARNESS,
    PATCH_FIELDS,
    PATCHES,
    SHARP_XX,
    SHARP_XY,
    SHARP_YY,
    WAS_X,
    WAS_Y,
)
from .records import CENTRE_X, CENTRE_Y, FOCAL, GAIN, INLIERS, SIGMA, TRANSLATION, reproject
from .simt import block_stride, block_sum, helper, is_first_thread, kernel, syncthreads, warp_sum

FEWEST_PATCHES = 9  # fewer could all lie on one moving object
_ROUNDS = 5
_ZERO, _ONE = f32(0), f32(1)


@helper
def plus(a: tuple, b: tuple, k: f32) -> tuple:
    return (
        a[0] + k * b[0],
        a[1] + k * b[1],
        a[2] + k * b[2],
        a[3] + k * b[3],
        a[4] + k * b[4],
        a[5] + k * b[5],
        a[6] + k * b[6],
    )


@helper
def times(a: tuple, k: f32) -> tuple:
    return k * a[0], k * a[1], k * a[2], k * a[3], k * a[4], k * a[5], k * a[6]


@helper
def with_equation(system: tuple, e: tuple) -> tuple:
    """Adds one equation to the normal equations."""
    a, b, c = plus(system[0], e, e[0]), plus(system[1], e, e[1]), plus(system[2], e, e[2])
    return a, b, c, plus(system[3], e, e[3]), plus(system[4], e, e[4]), plus(system[5], e, e[5])


@helper
def _with_prior(row: tuple, unknown: int, expected: np.ndarray, value: f32) -> tuple:
    """Sums a row over the team, and adds the forecast of its unknown."""
    summed = (
        warp_sum(row[0]),
        warp_sum(row[1]),
        warp_sum(row[2]),
        warp_sum(row[3]),
        warp_sum(row[4]),
        warp_sum(row[5]),
        warp_sum(row[6]),
    )
    u, off = unknown, expected[unknown] - value
    prior = f32(u == 0), f32(u == 1), f32(u == 2), f32(u == 3), f32(u == 4), f32(u == 5), off
    return plus(summed, prior, _ONE / (expected[SIGMA + u] * expected[SIGMA + u]))


@helper
def _shifted(a: tuple) -> tuple:
    return a[1], a[2], a[3], a[4], a[5], a[6], _ZERO


@helper
def _eliminated(row: tuple, pivot: tuple) -> tuple:
    return plus(_shifted(row), pivot, -row[0])


@helper
def improved(system: tuple, expected: np.ndarray, motion: tuple) -> tuple:
    """One Gauss-Newton step."""
    a, b = _with_prior(system[0], 0, expected, motion[0]), _with_prior(system[1], 1, expected, motion[1])
    c, d = _with_prior(system[2], 2, expected, motion[2]), _with_prior(system[3], 3, expected, motion[3])
    e, f = _with_prior(system[4], 4, expected, motion[4]), _with_prior(system[5], 5, expected, motion[5])
    for _ in range(6):  # Gauss-Jordan, rolling rows up and columns left so that the pivot is always first
        p = times(_shifted(a), _ONE / max(a[0], f32(1e-3)))
        a = _eliminated(b, p)
        b = _eliminated(c, p)
        c = _eliminated(d, p)
        d = _eliminated(e, p)
        e = _eliminated(f, p)
        f = p
    return plus(motion, (a[0], b[0], c[0], d[0], e[0], f[0], _ZERO), _ONE)


@helper
def equations(patches: np.ndarray, patch: int, motion: tuple, optics: np.ndarray) -> tuple:
    """A patch's two equations, in units of its standard error."""
    x, y, near = patches[AT_X, patch], patches[AT_Y, patch], patches[NEARNESS, patch]
    was_x, was_y = reproject(x, y, near, motion, optics)
    focal = optics[FOCAL]
    a, b = (x - optics[CENTRE_X]) / focal, (y - optics[CENTRE_Y]) / focal
    by_x = -a * b, _ONE + a * a, -b, near, _ZERO, -a * near, (patches[WAS_X, patch] - was_x) / focal
    by_y = -_ONE - b * b, a * b, a, _ZERO, near, -b * near, (patches[WAS_Y, patch] - was_y) / focal
    # The Cholesky factor [[p, q], [0, r]] of the patch's inverse covariance.
    p = math.sqrt(max(patches[SHARP_XX, patch], _ZERO))
    q = patches[SHARP_XY, patch] / max(p, f32(1e-3))
    r = math.sqrt(max(patches[SHARP_YY, patch] - q * q, _ZERO))
    return plus(times(by_x, focal * p), by_y, focal * q), times(by_y, focal * r)


@kernel
def solve_motion(patches: np.ndarray, expected: np.ndarray, optics: np.ndarray, motion: np.ndarray) -> None:
    guess = expected[0], expected[1], expected[2], expected[3], expected[4], expected[5], _ZERO
    blank = _ZERO, _ZERO, _ZERO, _ZERO, _ZERO, _ZERO, _ZERO
    agreeing, level, level_before = 0, _ZERO, _ZERO
    for attempt in range(_ROUNDS):
        # Every patch counts at first; those on moving things are then squeezed out.
        tolerance = f32(9 + (50000 >> 4 * attempt))
        system = blank, blank, blank, blank, blank, blank
        agreeing, level, level_before = 0, _ZERO, _ZERO
        for patch in block_stride(PATCHES):
            first, second = equations(patches, patch, guess, optics)
            misfit = first[6] * first[6] + second[6] * second[6]
            weight = tolerance / (tolerance + misfit)  # squared, this is Geman and McClure's
            system = with_equation(with_equation(system, times(first, weight)), times(second, weight))
            if patches[SHARP_XX, patch] > _ZERO and misfit < f32(25):
                agreeing += 1
                level += patches[LEVEL, patch]
                level_before += patches[LEVEL_BEFORE, patch]
        guess = improved(system, expected, guess)
    agreeing, light = block_sum(agreeing), warp_sum(level) / max(warp_sum(level_before), _ONE)
    if is_first_thread():
        trusted = agreeing >= FEWEST_PATCHES
        motion[INLIERS], motion[GAIN] = (f32(agreeing), light) if trusted else (_ZERO, _ONE)
        for unknown in range(6):
            motion[unknown] = guess[unknown] if trusted else expected[unknown]


ROTATION_SAMPLES = 256


@helper
def _across_and_along(samples: np.ndarray, sample: int, guess: tuple, optics: np.ndarray) -> tuple:
    """A match's two equations. `guess` is the turn, and the heading as slopes from the camera's axis."""
    first, second = equations(samples, sample, (guess[0], guess[1], guess[2], _ZERO, _ZERO, _ZERO), optics)
    a = first[3] * guess[3] + first[4] * guess[4] + first[5]
    b = second[3] * guess[3] + second[4] * guess[4] + second[5]
    share = _ONE / math.sqrt(a * a + b * b + _ONE)
    along = plus(times(first, a * share), second, b * share)
    across = plus(times(first, -b * share), second, a * share)
    near = along[6] * share
    return (
        (across[0], across[1], across[2], across[3] * near, across[4] * near, _ZERO, across[6]),
        (along[0], along[1], along[2], _ZERO, _ZERO, _ZERO, along[6]),
    )


@kernel
def solve_turn(
    matches: np.ndarray,
    chosen: np.ndarray,
    expected: np.ndarray,
    optics: np.ndarray,
    samples: np.ndarray,
    heading: np.ndarray,
    motion: np.ndarray,
) -> None:
    """Uses the `chosen` blocks. In `expected`, the travel and its sigmas are the heading's."""
    for sample in block_stride(ROTATION_SAMPLES):
        for part in range(PATCH_FIELDS):
            samples[part, sample] = _ONE if part == NEARNESS else matches[part, chosen[sample]]
    guess = expected[0], expected[1], expected[2], heading[0], heading[1], _ZERO, _ZERO
    syncthreads()
    blank = _ZERO, _ZERO, _ZERO, _ZERO, _ZERO, _ZERO, _ZERO
    for attempt in range(_ROUNDS):
        # Every match counts at first; those on moving things are then squeezed out.
        tolerance = f32(4 + (20000 >> 4 * attempt))
        system = blank, blank, blank, blank, blank, blank
        for sample in block_stride(ROTATION_SAMPLES):
            across, along = _across_and_along(samples, sample, guess, optics)
            weight = tolerance / (tolerance + across[6] * across[6])
            # What moves most would have the most say in the heading, and is likeliest to move by itself.
            weight /= math.sqrt(_ONE + along[6] * along[6] * f32(1 / 50))
            far = f32(0.3) * tolerance / (tolerance + across[6] * across[6] + along[6] * along[6])
            system = with_equation(with_equation(system, times(across, weight)), times(along, far))
        guess = improved(system, expected, guess)
    agreeing, level, level_before = 0, _ZERO, _ZERO
    for sample in block_stride(ROTATION_SAMPLES):
        off = _across_and_along(samples, sample, guess, optics)[0][6]
        agrees = (samples[SHARP_XX, sample] + samples[SHARP_YY, sample] > _ONE) & (abs(off) < f32(4))
        agreeing += agrees
        level += samples[LEVEL, sample] * f32(agrees)
        level_before += samples[LEVEL_BEFORE, sample] * f32(agrees)
    agreeing, light = block_sum(agreeing), warp_sum(level) / max(warp_sum(level_before), _ONE)
    if is_first_thread():
        trusted = agreeing >= FEWEST_PATCHES and abs(guess[0]) + abs(guess[1]) + abs(guess[2]) < _ONE
        motion[INLIERS], motion[GAIN] = (f32(agreeing), light) if trusted else (_ZERO, _ONE)
        for axis in range(TRANSLATION):
            motion[axis] = guess[axis] if trusted else expected[axis]
        for axis in range(2):
            heading[axis] = min(max(guess[3 + axis], f32(-3)), f32(3)) if trusted else _ZERO
