"""The multiple-model filter of one track: a Kalman filter for each motion model, and their probabilities.

It is an interacting multiple-model (IMM) filter that selects where the textbook's mixes. A mode either keeps
its own history or, if a change of mode is the likelier, starts again from its prior. Mixing would blur a
throw's velocity with the prior's in every frame.
"""

import math

import numpy as np

from ..simt import helper
from .kalman import ACCELERATION, VELOCITY, add_spread, begin, innovation, position_variance, predict, update
from .parameters import AT_REST, MODES
from .vectors import Record, Vector, length, plus, scaled, store, unit, vector

_LEAST_PROBABILITY = 1e-7  # so that any mode can come back
_LAG = 0.4  # the share by which the erratic mode may be behind a sudden speed


@helper
def start(estimates: np.ndarray, parameters: Record, own: Record, fix: Record, time_s: float) -> None:
    scale_m = parameters.first_fix_gain * fix.range_m
    for number in range(MODES):
        estimate, mode = estimates[number], parameters.modes[number]
        store(estimate.state, 0, scaled(vector(fix.ray), fix.range_m))
        estimate.covariance[:] = 0.0
        along, across = (scale_m * fix.range_sigma) ** 2, (scale_m * fix.bearing_sigma_rad) ** 2
        add_spread(estimate.covariance, 0, vector(fix.ray), along, across)
        begin(estimate, mode, own, time_s)
        estimate.probability = mode.share


@helper
def _restart(
    estimate: Record, mode: Record, source: Record, moving: bool, own: Record, time_s: float, step_s: float
) -> None:
    """Sets off from where `source` is: with the mode's prior from rest, and else at about its velocity."""
    for row in range(3):
        estimate.state[row] = source.state[row]
        store(estimate.covariance[row], 0, vector(source.covariance[row]))
    begin(estimate, mode, own, time_s)
    if moving and not mode.damping_per_s:
        for row in range(ACCELERATION):
            estimate.state[row] = source.state[row]
            for column in range(ACCELERATION):
                estimate.covariance[row, column] = source.covariance[row, column]
        ground_mps = plus(vector(source.state, VELOCITY), vector(own.velocity_mps), 1.0)
        add_spread(estimate.covariance, VELOCITY, unit(ground_mps), (_LAG * length(ground_mps)) ** 2, 0.0)
    else:
        for row in range(3):  # it may have set off at any time in the step
            estimate.covariance[row, row] += (mode.speed_sigma_mps * step_s) ** 2 / 12


@helper
def advance(estimates: np.ndarray, parameters: Record, own: Record, time_s: float, step_s: float) -> None:
    """Lets the object change its mode at `time_s`, and predicts each mode a step on from there."""
    changing = most = 0.0
    source = 0
    for number in range(MODES):
        leaving = estimates[number].probability * min(parameters.modes[number].changes_per_s * step_s, 0.5)
        changing += leaving
        estimates[number].probability -= leaving
        if leaving > most:
            source, most = number, leaving
    for number in range(MODES):
        estimate, mode = estimates[number], parameters.modes[number]
        if number != source and changing * mode.share > parameters.restart_odds * estimate.probability:
            _restart(estimate, mode, estimates[source], source != AT_REST, own, time_s, step_s)
        estimate.probability += changing * mode.share
    for number in range(MODES):
        predict(estimates[number], parameters.modes[number], own, parameters.turn_noise_rad2ps, step_s)


@helper
def likelihood(estimates: np.ndarray, parameters: Record, fix: Record, noise: Vector, down: Vector) -> float:
    """The density of a fix, over the modes whose chi-square gate it passes."""
    density = 0.0
    for estimate in estimates:
        if estimate.probability < 1e-4:
            continue
        range_m, axes, offsets = innovation(estimate, fix, down)
        nis, spread = 0.0, (2 * math.pi) ** 3
        for number in range(3):
            variance = position_variance(estimate, axes[number]) / range_m**2
            variance += parameters.gate_gain**2 * noise[number]
            nis, spread = nis + offsets[number] ** 2 / variance, spread * variance
        if nis < parameters.gate:
            density += estimate.probability / math.sqrt(spread) / (1 + nis / parameters.tails) ** 4
    return density


@helper
def correct(
    estimates: np.ndarray, parameters: Record, fix: Record, noise: Vector, down: Vector, scratch: np.ndarray
) -> tuple:
    """Applies a fix to every mode. Returns `kalman.update`'s two excesses, averaged over the modes."""
    total, across_excess, along_excess = 1e-300, 0.0, 0.0
    for estimate in estimates:
        log_likelihood, across, along = update(estimate, fix, noise, parameters.tails, down, scratch)
        estimate.probability *= math.exp(log_likelihood)
        total += estimate.probability
        across_excess += estimate.probability * across
        along_excess += estimate.probability * along
    for estimate in estimates:
        estimate.probability = max(estimate.probability / total, _LEAST_PROBABILITY)
    return across_excess / total, along_excess / total


@helper
def likeliest(estimates: np.ndarray) -> int:
    best = 0
    for number in range(MODES):
        if estimates[number].probability > estimates[best].probability:
            best = number
    return best
