"""Ego-motion and the change of brightness, by robust Gauss-Newton on Lucas-Kanade matches.

`solve_motion` has depths, and finds rotation and translation. `solve_rotation` has none. Each runs in one
warp. An equation is a tuple, which a GPU keeps in registers: a Jacobian row over six unknowns, then the
residual.
"""

import math

import numpy as np
from numpy import float32 as f32

from .lucas_kanade import (
    BEFORE_X,
    BEFORE_Y,
    INFO_XX,
    INFO_XY,
    INFO_YY,
    INVERSE_DEPTH,
    LEVEL,
    LEVEL_BEFORE,
    MATCH_FIELDS,
    NOW_X,
    NOW_Y,
    PATCHES,
)
from .records import CENTRE_X, CENTRE_Y, FOCAL, GAIN, INLIERS, SIGMA, TRANSLATION, reproject
from .simt import block_stride, block_sum, helper, is_first_thread, kernel, syncthreads, warp_sum

MIN_INLIERS = 9  # fewer could all lie on one moving object
ROTATION_SAMPLES = 256
_ITERATIONS = 5
_ZERO, _ONE = f32(0), f32(1)


@helper
def add_scaled(a: tuple, b: tuple, k: f32) -> tuple:
    """a + k * b, for tuples of seven."""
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
def scaled(a: tuple, k: f32) -> tuple:
    return k * a[0], k * a[1], k * a[2], k * a[3], k * a[4], k * a[5], k * a[6]


@helper
def add_equation(system: tuple, e: tuple) -> tuple:
    """Adds one equation to the normal equations."""
    a, b, c = add_scaled(system[0], e, e[0]), add_scaled(system[1], e, e[1]), add_scaled(system[2], e, e[2])
    return (
        a,
        b,
        c,
        add_scaled(system[3], e, e[3]),
        add_scaled(system[4], e, e[4]),
        add_scaled(system[5], e, e[5]),
    )


@helper
def _with_prior(row: tuple, unknown: int, expected: np.ndarray, value: f32) -> tuple:
    """Sums a row of the normal equations over the warp, and adds the Gaussian prior on its unknown."""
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
    return add_scaled(summed, prior, _ONE / (expected[SIGMA + u] * expected[SIGMA + u]))


@helper
def _shifted(a: tuple) -> tuple:
    return a[1], a[2], a[3], a[4], a[5], a[6], _ZERO


@helper
def _eliminated(row: tuple, pivot: tuple) -> tuple:
    return add_scaled(_shifted(row), pivot, -row[0])


@helper
def gauss_newton_step(system: tuple, expected: np.ndarray, motion: tuple) -> tuple:
    """Solves the normal equations, with `expected` as a prior, and returns the updated estimate."""
    a, b = _with_prior(system[0], 0, expected, motion[0]), _with_prior(system[1], 1, expected, motion[1])
    c, d = _with_prior(system[2], 2, expected, motion[2]), _with_prior(system[3], 3, expected, motion[3])
    e, f = _with_prior(system[4], 4, expected, motion[4]), _with_prior(system[5], 5, expected, motion[5])
    for _ in range(6):  # Gauss-Jordan, rolling rows up and columns left so that the pivot is always first
        p = scaled(_shifted(a), _ONE / max(a[0], f32(1e-3)))
        a = _eliminated(b, p)
        b = _eliminated(c, p)
        c = _eliminated(d, p)
        d = _eliminated(e, p)
        e = _eliminated(f, p)
        f = p
    return add_scaled(motion, (a[0], b[0], c[0], d[0], e[0], f[0], _ZERO), _ONE)


@helper
def reprojection_equations(patches: np.ndarray, patch: int, motion: tuple, optics: np.ndarray) -> tuple:
    """A match's two linearised reprojection errors, whitened by its information matrix."""
    x, y, inverse_depth = patches[NOW_X, patch], patches[NOW_Y, patch], patches[INVERSE_DEPTH, patch]
    was_x, was_y = reproject(x, y, inverse_depth, motion, optics)
    focal = optics[FOCAL]
    a, b = (x - optics[CENTRE_X]) / focal, (y - optics[CENTRE_Y]) / focal
    jacobian_x = (
        -a * b,
        _ONE + a * a,
        -b,
        inverse_depth,
        _ZERO,
        -a * inverse_depth,
        (patches[BEFORE_X, patch] - was_x) / focal,
    )
    jacobian_y = (
        -_ONE - b * b,
        a * b,
        a,
        _ZERO,
        inverse_depth,
        -b * inverse_depth,
        (patches[BEFORE_Y, patch] - was_y) / focal,
    )
    # The Cholesky factor [[p, q], [0, r]] of the patch's inverse covariance.
    p = math.sqrt(max(patches[INFO_XX, patch], _ZERO))
    q = patches[INFO_XY, patch] / max(p, f32(1e-3))
    r = math.sqrt(max(patches[INFO_YY, patch] - q * q, _ZERO))
    return add_scaled(scaled(jacobian_x, focal * p), jacobian_y, focal * q), scaled(jacobian_y, focal * r)


@kernel
def solve_motion(patches: np.ndarray, expected: np.ndarray, optics: np.ndarray, motion: np.ndarray) -> None:
    """Fits `motion` to the stereo patches. With too few inliers it is the prediction, `expected`."""
    estimate = expected[0], expected[1], expected[2], expected[3], expected[4], expected[5], _ZERO
    zeros = _ZERO, _ZERO, _ZERO, _ZERO, _ZERO, _ZERO, _ZERO
    inliers, level, level_before = 0, _ZERO, _ZERO
    for iteration in range(_ITERATIONS):
        # Every patch counts at first; those on moving things are then squeezed out.
        tolerance = f32(9 + (50000 >> 4 * iteration))
        system = zeros, zeros, zeros, zeros, zeros, zeros
        inliers, level, level_before = 0, _ZERO, _ZERO
        for patch in block_stride(PATCHES):
            first, second = reprojection_equations(patches, patch, estimate, optics)
            mahalanobis_sq = first[6] * first[6] + second[6] * second[6]
            weight = tolerance / (tolerance + mahalanobis_sq)  # squared, this is Geman-McClure's
            system = add_equation(add_equation(system, scaled(first, weight)), scaled(second, weight))
            if patches[INFO_XX, patch] > _ZERO and mahalanobis_sq < f32(25):
                inliers += 1
                level += patches[LEVEL, patch]
                level_before += patches[LEVEL_BEFORE, patch]
        estimate = gauss_newton_step(system, expected, estimate)
    inliers, gain = block_sum(inliers), warp_sum(level) / max(warp_sum(level_before), _ONE)
    if is_first_thread():
        trusted = inliers >= MIN_INLIERS
        motion[INLIERS], motion[GAIN] = (f32(inliers), gain) if trusted else (_ZERO, _ONE)
        for unknown in range(6):
            motion[unknown] = estimate[unknown] if trusted else expected[unknown]


@helper
def _epipolar_equations(samples: np.ndarray, sample: int, estimate: tuple, optics: np.ndarray) -> tuple:
    """A match's equations across and along its epipolar line.

    `estimate` is the rotation, and then the heading (focus of expansion) as tangents from the camera's axis.
    """
    first, second = reprojection_equations(
        samples, sample, (estimate[0], estimate[1], estimate[2], _ZERO, _ZERO, _ZERO), optics
    )
    a = first[3] * estimate[3] + first[4] * estimate[4] + first[5]
    b = second[3] * estimate[3] + second[4] * estimate[4] + second[5]
    share = _ONE / math.sqrt(a * a + b * b + _ONE)
    along = add_scaled(scaled(first, a * share), second, b * share)
    across = add_scaled(scaled(first, -b * share), second, a * share)
    inverse_depth = along[6] * share
    return (
        (
            across[0],
            across[1],
            across[2],
            across[3] * inverse_depth,
            across[4] * inverse_depth,
            _ZERO,
            across[6],
        ),
        (along[0], along[1], along[2], _ZERO, _ZERO, _ZERO, along[6]),
    )


@kernel
def solve_rotation(
    matches: np.ndarray,
    chosen: np.ndarray,
    expected: np.ndarray,
    optics: np.ndarray,
    samples: np.ndarray,
    heading: np.ndarray,
    motion: np.ndarray,
) -> None:
    """Fits the rotation and the heading to the `chosen` blocks, whose depths are unknown.

    Translation moves each point along its epipolar line, by any amount. So motion across those lines gives
    the rotation and the heading; motion along them counts only weakly, since most things are far away. In
    `expected`, the translation and its sigmas stand for the heading's.
    """
    for sample in block_stride(ROTATION_SAMPLES):
        for part in range(MATCH_FIELDS):
            samples[part, sample] = _ONE if part == INVERSE_DEPTH else matches[part, chosen[sample]]
    estimate = expected[0], expected[1], expected[2], heading[0], heading[1], _ZERO, _ZERO
    syncthreads()
    zeros = _ZERO, _ZERO, _ZERO, _ZERO, _ZERO, _ZERO, _ZERO
    for iteration in range(_ITERATIONS):
        # Every match counts at first; those on moving things are then squeezed out.
        tolerance = f32(4 + (20000 >> 4 * iteration))
        system = zeros, zeros, zeros, zeros, zeros, zeros
        for sample in block_stride(ROTATION_SAMPLES):
            across, along = _epipolar_equations(samples, sample, estimate, optics)
            weight = tolerance / (tolerance + across[6] * across[6])
            # What moves most would have the most say in the heading, and is likeliest to move by itself.
            weight /= math.sqrt(_ONE + along[6] * along[6] * f32(1 / 50))
            far = f32(0.3) * tolerance / (tolerance + across[6] * across[6] + along[6] * along[6])
            system = add_equation(add_equation(system, scaled(across, weight)), scaled(along, far))
        estimate = gauss_newton_step(system, expected, estimate)
    inliers, level, level_before = 0, _ZERO, _ZERO
    for sample in block_stride(ROTATION_SAMPLES):
        off = _epipolar_equations(samples, sample, estimate, optics)[0][6]
        is_inlier = (samples[INFO_XX, sample] + samples[INFO_YY, sample] > _ONE) & (abs(off) < f32(4))
        inliers += is_inlier
        level += samples[LEVEL, sample] * f32(is_inlier)
        level_before += samples[LEVEL_BEFORE, sample] * f32(is_inlier)
    inliers, gain = block_sum(inliers), warp_sum(level) / max(warp_sum(level_before), _ONE)
    if is_first_thread():
        trusted = inliers >= MIN_INLIERS and abs(estimate[0]) + abs(estimate[1]) + abs(estimate[2]) < _ONE
        motion[INLIERS], motion[GAIN] = (f32(inliers), gain) if trusted else (_ZERO, _ONE)
        for axis in range(TRANSLATION):
            motion[axis] = estimate[axis] if trusted else expected[axis]
        for axis in range(2):
            heading[axis] = min(max(estimate[3 + axis], f32(-3)), f32(3)) if trusted else _ZERO
