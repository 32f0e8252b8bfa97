"""Each window's covariance between the channels, and its place in a tangent space.

The signal has a row for each channel, and window w starts at sample w * STEP. The matrices of `LANES` windows
lie interleaved, so that one vector instruction serves them all. Each step reads one such block and writes the
other, or LLVM would not vectorise it.
"""

import math

import numpy as np
from numpy import float32

from ..compiler.counting import count_to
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
_PARTNERS = np.array([(0, 3), (1, 5), (2, 7), (4, 6)], np.uint8)  # of a round-robin tournament
_TINY = float32(1e-15)


@helper
def _at(row: int, column: int, lane: int) -> np.uintp:
    return np.uintp((row * CHANNELS + column) * LANES + lane)


@helper
def _dot(first: np.ndarray, second: np.ndarray, start: int, lag: int) -> float32:
    product = float32(0)
    for n in count_to(min(WINDOW - lag, len(first))):  # not a constant, so that it is vectorised
        product += first[np.uintp(start + n)] * second[np.uintp(start + n + lag)]
    return product * float32(1 / (WINDOW - lag))


@helper
def _moments(
    signal: np.ndarray, start: int, gains: np.ndarray, covariance: np.ndarray, lane: int, features: np.ndarray
) -> None:
    """The last features are each channel's correlation with its previous sample: a hint of its spectrum."""
    for i in count_to(CHANNELS):
        product = float32(0)
        for j in count_to(i + 1):
            product = _dot(signal[i], signal[j], start, 0)
            covariance[_at(i, j, lane)] = product * gains[i] * gains[j]
        features[PAIRS + i] = _dot(signal[i], signal[i], start, 1) / (product + NOISE)


@helper
def _factor(covariance: np.ndarray, lower: np.ndarray, lanes: int) -> None:
    """Cholesky's, of the covariance plus the noise, into zeros. It uses `covariance` up."""
    for j in count_to(CHANNELS):
        for i in range(j, CHANNELS):
            # Only rounding could take a pivot below the noise.
            noise, least = (NOISE, float32(0)) if i == j else (float32(0), float32(-np.inf))
            for lane in count_to(lanes):
                left = covariance[_at(i, j, lane)]
                for k in count_to(CHANNELS):
                    left -= lower[_at(i, k, lane)] * lower[_at(j, k, lane)]
                covariance[_at(i, j, lane)] = max(left, least) + noise
            for lane in count_to(lanes):
                lower[_at(i, j, lane)] = covariance[_at(i, j, lane)] / math.sqrt(covariance[_at(j, j, lane)])


@helper
def _whiten(lower: np.ndarray, whitening: np.ndarray, axes: np.ndarray, lanes: int) -> None:
    for i in count_to(CHANNELS):
        for j in count_to(CHANNELS):
            for lane in count_to(lanes):
                product = float32(0)
                for k in count_to(CHANNELS):
                    product += lower[_at(k, i, lane)] * whitening[j, k]
                axes[_at(i, j, lane)] = product


@helper
def _turn(axes: np.ndarray, turned: np.ndarray, lanes: int) -> None:
    """A round of Jacobi's rotations, each of which puts two rows at right angles."""
    for pair in count_to(len(_PARTNERS)):
        p, q = _PARTNERS[pair, 0], _PARTNERS[pair, 1]
        for lane in count_to(lanes):
            half, across = float32(0), float32(0)
            for k in count_to(CHANNELS):
                a, b = axes[_at(p, k, lane)], axes[_at(q, k, lane)]
                half, across = half + b * b - a * a, across + a * b
            half *= float32(0.5)
            side = math.copysign(abs(half) + math.sqrt(half * half + across * across) + _TINY, half)
            scale = float32(1) / math.sqrt(side * side + across * across)
            cosine, sine = side * scale, across * scale
            for k in count_to(CHANNELS):
                a, b = axes[_at(p, k, lane)], axes[_at(q, k, lane)]
                turned[_at(2 * pair, k, lane)] = cosine * a - sine * b
                turned[_at(2 * pair + 1, k, lane)] = sine * a + cosine * b


@helper
def _logarithm(axes: np.ndarray, spare: np.ndarray, lanes: int, used: int, features: np.ndarray) -> None:
    """Each row of `axes` is an eigenvector, as long as the root of its eigenvalue."""
    for i in count_to(CHANNELS):
        for lane in count_to(used):
            value = _TINY
            for k in count_to(CHANNELS):
                value += axes[_at(i, k, lane)] * axes[_at(i, k, lane)]
            spare[_at(0, i, lane)] = math.log(value) / value
    for i in count_to(CHANNELS):
        for j in count_to(i + 1):
            for lane in count_to(lanes):
                product = float32(0)
                for k in count_to(CHANNELS):
                    product += axes[_at(k, i, lane)] * spare[_at(0, k, lane)] * axes[_at(k, j, lane)]
                spare[_at(1, 0, lane)] = product if i == j else product * float32(2**0.5)
            for lane in count_to(used):
                features[lane, np.uintp(i * (i + 1) // 2 + j)] = spare[_at(1, 0, lane)]


@kernel
def tangent_features(
    signal: np.ndarray,
    windows: int,
    gains: np.ndarray,
    whitening: np.ndarray,
    block: np.ndarray,
    spare: np.ndarray,
    features: np.ndarray,
) -> None:
    """The first features are the lower triangle of log(W (G C G + noise) W). Each window has its gains."""
    lanes = len(block) // (CHANNELS * CHANNELS)  # LLVM would unroll a constant, rather than vectorise
    for first in range(0, windows, LANES):
        used = min(LANES, windows - first)
        for n in count_to(BLOCK):
            block[n] = spare[n] = 0
        for w in range(first, first + used):
            _moments(signal, w * STEP, gains[w], block, w - first, features[w])
        _factor(block, spare, lanes)
        _whiten(spare, whitening, block, lanes)
        for _ in count_to(_ROUNDS // 2):
            _turn(block, spare, lanes)
            _turn(spare, block, lanes)
        _logarithm(block, spare, lanes, used, features[first:])
