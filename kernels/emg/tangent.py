"""Riemannian tangent-space features: the matrix logarithm of each window's whitened channel covariance.

The signal has a row for each channel, and window w starts at sample w * STEP. The matrices of `LANES` windows
lie interleaved, so that one SIMD instruction serves them all. Each step reads one such block and writes the
other, or LLVM would not vectorise it.
"""

import math

import numpy as np
from numpy import float32

from ..compiler.intrinsics import count_to
from ..simt import helper, kernel

CHANNELS = 8
STEP, WINDOW = 10, 40  # samples: a decision every 50 ms, on the last 200
OVERLAP = WINDOW - STEP
PAIRS = CHANNELS * (CHANNELS + 1) // 2
FEATURES = PAIRS + CHANNELS
NOISE = float32(0.2)  # counts squared: keeps a dead channel's logarithm finite
LANES = 16  # a lone window takes the same steps as a full block, and so gets the same bits
BLOCK = CHANNELS * CHANNELS * LANES
_ROUNDS = 32  # in seven, every row meets every other
_PIVOTS = np.array([(0, 3), (1, 5), (2, 7), (4, 6)], np.uint8)  # of a round-robin tournament
_TINY = float32(1e-15)


@helper
def _index(row: int, column: int, lane: int) -> np.uintp:
    return np.uintp((row * CHANNELS + column) * LANES + lane)


@helper
def _dot(first: np.ndarray, second: np.ndarray, start: int, lag: int) -> float32:
    """The mean product of two channels over a window, the second `lag` samples later."""
    product = float32(0)
    for n in count_to(min(WINDOW - lag, len(first))):  # not a constant, so that it is vectorised
        product += first[np.uintp(start + n)] * second[np.uintp(start + n + lag)]
    return product * float32(1 / (WINDOW - lag))


@helper
def _moments(
    signal: np.ndarray, start: int, gains: np.ndarray, covariance: np.ndarray, lane: int, features: np.ndarray
) -> None:
    """Writes the covariance, and as the last features each channel's lag-1 autocorrelation."""
    for i in count_to(CHANNELS):
        product = float32(0)
        for j in count_to(i + 1):
            product = _dot(signal[i], signal[j], start, 0)
            covariance[_index(i, j, lane)] = product * gains[i] * gains[j]
        features[PAIRS + i] = _dot(signal[i], signal[i], start, 1) / (product + NOISE)


@helper
def _cholesky(covariance: np.ndarray, lower: np.ndarray, lanes: int) -> None:
    """Factors the covariance plus the noise into `lower`, which must be zero. Overwrites `covariance`."""
    for j in count_to(CHANNELS):
        for i in range(j, CHANNELS):
            # Only rounding could take a pivot below the noise.
            noise, floor = (NOISE, float32(0)) if i == j else (float32(0), float32(-np.inf))
            for lane in count_to(lanes):
                remainder = covariance[_index(i, j, lane)]
                for k in count_to(CHANNELS):
                    remainder -= lower[_index(i, k, lane)] * lower[_index(j, k, lane)]
                covariance[_index(i, j, lane)] = max(remainder, floor) + noise
            for lane in count_to(lanes):
                lower[_index(i, j, lane)] = covariance[_index(i, j, lane)] / math.sqrt(
                    covariance[_index(j, j, lane)]
                )


@helper
def _whiten(lower: np.ndarray, whitening: np.ndarray, axes: np.ndarray, lanes: int) -> None:
    for i in count_to(CHANNELS):
        for j in count_to(CHANNELS):
            for lane in count_to(lanes):
                product = float32(0)
                for k in count_to(CHANNELS):
                    product += lower[_index(k, i, lane)] * whitening[j, k]
                axes[_index(i, j, lane)] = product


@helper
def _jacobi_round(axes: np.ndarray, rotated: np.ndarray, lanes: int) -> None:
    """One round of the one-sided Jacobi eigensolver: each rotation makes two rows orthogonal."""
    for pair in count_to(len(_PIVOTS)):
        p, q = _PIVOTS[pair, 0], _PIVOTS[pair, 1]
        for lane in count_to(lanes):
            half_gap, off_diagonal = float32(0), float32(0)
            for k in count_to(CHANNELS):
                a, b = axes[_index(p, k, lane)], axes[_index(q, k, lane)]
                half_gap, off_diagonal = half_gap + b * b - a * a, off_diagonal + a * b
            half_gap *= float32(0.5)
            side = math.copysign(
                abs(half_gap) + math.sqrt(half_gap * half_gap + off_diagonal * off_diagonal) + _TINY, half_gap
            )
            scale = float32(1) / math.sqrt(side * side + off_diagonal * off_diagonal)
            cosine, sine = side * scale, off_diagonal * scale
            for k in count_to(CHANNELS):
                a, b = axes[_index(p, k, lane)], axes[_index(q, k, lane)]
                rotated[_index(2 * pair, k, lane)] = cosine * a - sine * b
                rotated[_index(2 * pair + 1, k, lane)] = sine * a + cosine * b


@helper
def _matrix_log(axes: np.ndarray, scratch: np.ndarray, lanes: int, used: int, features: np.ndarray) -> None:
    """Writes the log's lower triangle. A row of `axes` is an eigenvector times its eigenvalue's root."""
    for i in count_to(CHANNELS):
        for lane in count_to(used):
            value = _TINY
            for k in count_to(CHANNELS):
                value += axes[_index(i, k, lane)] * axes[_index(i, k, lane)]
            scratch[_index(0, i, lane)] = math.log(value) / value
    for i in count_to(CHANNELS):
        for j in count_to(i + 1):
            for lane in count_to(lanes):
                product = float32(0)
                for k in count_to(CHANNELS):
                    product += (
                        axes[_index(k, i, lane)] * scratch[_index(0, k, lane)] * axes[_index(k, j, lane)]
                    )
                scratch[_index(1, 0, lane)] = product if i == j else product * float32(2**0.5)
            for lane in count_to(used):
                features[lane, np.uintp(i * (i + 1) // 2 + j)] = scratch[_index(1, 0, lane)]


@kernel
def tangent_features(
    signal: np.ndarray,
    windows: int,
    gains: np.ndarray,
    whitening: np.ndarray,
    block: np.ndarray,
    scratch: np.ndarray,
    features: np.ndarray,
) -> None:
    """Writes a row of `features` for each window.

    It starts with the lower triangle of log(W (G C G + noise) W): C is the window's covariance, G its row of
    `gains` and W the `whitening`.
    """
    lanes = len(block) // (CHANNELS * CHANNELS)  # LLVM would unroll a constant, rather than vectorise
    for first in range(0, windows, LANES):
        used = min(LANES, windows - first)
        for n in count_to(BLOCK):
            block[n] = scratch[n] = 0
        for w in range(first, first + used):
            _moments(signal, w * STEP, gains[w], block, w - first, features[w])
        _cholesky(block, scratch, lanes)
        _whiten(scratch, whitening, block, lanes)
        for _ in count_to(_ROUNDS // 2):
            _jacobi_round(block, scratch, lanes)
            _jacobi_round(scratch, block, lanes)
        _matrix_log(block, scratch, lanes, used, features[first:])
