"""The camera's turn, and the change in the light, from matches of unknown depth.

Travel moves each point along a line through the camera's heading, by any amount. So motion across those
lines gives the turn and the heading; motion along them only hints that most things are far away.
"""

import math

import numpy as np
from numpy import float32 as f32

from ..records import LIGHT, SUPPORT, TRAVEL
from ..simt import block_stride, block_sum, helper, is_first_thread, kernel, syncthreads, warp_sum
from ..stereo import patches as field
from ..stereo.egomotion import FEWEST_PATCHES, equations, improved, plus, times, with_equation

SAMPLES = 256
_ROUNDS = 5
_ZERO, _ONE = f32(0), f32(1)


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
    for sample in block_stride(SAMPLES):
        for part in range(field.PATCH_FIELDS):
            samples[part, sample] = _ONE if part == field.NEARNESS else matches[part, chosen[sample]]
    guess = expected[0], expected[1], expected[2], heading[0], heading[1], _ZERO, _ZERO
    syncthreads()
    blank = _ZERO, _ZERO, _ZERO, _ZERO, _ZERO, _ZERO, _ZERO
    for attempt in range(_ROUNDS):
        # Every match counts at first; those on moving things are then squeezed out.
        tolerance = f32(4 + (20000 >> 4 * attempt))
        system = blank, blank, blank, blank, blank, blank
        for sample in block_stride(SAMPLES):
            across, along = _across_and_along(samples, sample, guess, optics)
            weight = tolerance / (tolerance + across[6] * across[6])
            # What moves most would have the most say in the heading, and is likeliest to move by itself.
            weight /= math.sqrt(_ONE + along[6] * along[6] * f32(1 / 50))
            far = f32(0.3) * tolerance / (tolerance + across[6] * across[6] + along[6] * along[6])
            system = with_equation(with_equation(system, times(across, weight)), times(along, far))
        guess = improved(system, expected, guess)
    agreeing, level, level_before = 0, _ZERO, _ZERO
    for sample in block_stride(SAMPLES):
        off = _across_and_along(samples, sample, guess, optics)[0][6]
        agrees = (samples[field.SHARP_XX, sample] + samples[field.SHARP_YY, sample] > _ONE) & (
            abs(off) < f32(4)
        )
        agreeing += agrees
        level += samples[field.LEVEL, sample] * f32(agrees)
        level_before += samples[field.LEVEL_BEFORE, sample] * f32(agrees)
    agreeing, light = block_sum(agreeing), warp_sum(level) / max(warp_sum(level_before), _ONE)
    if is_first_thread():
        trusted = agreeing >= FEWEST_PATCHES and abs(guess[0]) + abs(guess[1]) + abs(guess[2]) < _ONE
        motion[SUPPORT], motion[LIGHT] = (f32(agreeing), light) if trusted else (_ZERO, _ONE)
        for axis in range(TRAVEL):
            motion[axis] = guess[axis] if trusted else expected[axis]
        for axis in range(2):
            heading[axis] = min(max(guess[3 + axis], f32(-3)), f32(3)) if trusted else _ZERO
