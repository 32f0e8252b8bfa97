"""A small neural network that gives the log odds of a hit, against a clear miss or a false track.

The filter's own chances assume that every fix is of one rigid object. The network has learnt from the
detectors' real errors when they are not. `models.tracks` trains it.
"""

import math

import numpy as np

from ..simt import helper
from .kalman import ACCELERATION, VELOCITY
from .modes import likeliest
from .parameters import AT_REST, ERRATIC, HIDDEN, LIGHT, POWERED, SPINNING
from .vectors import Record, dot, length, plus, unit, vector


@helper
def _log(value: float, least: float, most: float) -> float:
    """Clipped, so that nothing lies far outside what was trained on."""
    return math.log(min(max(value, least), most))


@helper
def describe(state: Record, table: Record, number: int, belief: float, features: np.ndarray) -> None:
    """Writes `parameters.FEATURES` for a track that is coming."""
    track, estimates, approach = table.tracks[number], table.estimates[number], table.approach
    best, down = estimates[likeliest(estimates)], vector(state.own.down)
    position, velocity = vector(best.state), vector(best.state, VELOCITY)
    span_s, range_m = track.seen_s - best.since_s, length(position)
    fall_mps2 = dot(vector(best.state, ACCELERATION), down)
    # Where it was first seen, or half a second ago.
    ago_s = min(state.time_s - best.since_s, 0.5)
    earlier = plus(plus(position, velocity, -ago_s), down, fall_mps2 * ago_s**2 / 2)
    swept_rad = length(plus(unit(earlier), unit(position), -1.0))
    wall_s = table.surface.ttc_s if table.surface.known and table.surface.fixed else math.inf
    values = (
        _log(approach.hit_chance, 1e-2, 1.0),
        _log(approach.clear_miss_chance, 1e-4, 1.0),
        min(max(approach.reach_m - length(vector(approach.miss_m)), -1.0), 0.4),
        _log(math.hypot(approach.side_sigma_m, approach.up_sigma_m), 0.05, 2.0),
        _log(approach.ttc_s, 0.1, 1.2),
        _log(approach.ttc_error, 0.02, 1.0),
        1.0 * table.dangers[number].fixed,
        _log(estimates[AT_REST].probability, 1e-4, 1.0),
        _log(estimates[ERRATIC].probability, 1e-4, 1.0),
        _log(estimates[POWERED].probability, 1e-3, 1.0),
        estimates[SPINNING].probability,
        estimates[LIGHT].probability,
        _log(span_s, 0.02, 0.8),
        _log(best.fixes, 1.0, 30.0),
        track.seen_share,
        min(state.time_s - track.seen_s, 0.1),
        _log(1.0 + track.unbroken, 1.0, 12.0),
        math.log(track.across_scatter),
        math.log(track.along_scatter),
        _log(track.radius_m, 0.02, 0.4),
        min(max(track.swelling, -0.5), 0.5),
        _log(track.size_scatter, 1e-3, 0.5),
        _log(track.roughness, 0.01, 0.5),
        _log(approach.ground_speed_mps, 1.0, 22.0),
        dot(unit(plus(velocity, vector(state.own.velocity_mps), 1.0)), down),
        min(max(fall_mps2, 0.0), 25.0),
        _log(length(earlier) / range_m, 0.8, 3.0),
        _log(swept_rad * range_m / track.radius_m, 0.5, 10.0),
        _log(track.contrast, 1.0, 10.0),
        _log(track.sliding, 0.1, 20.0),
        belief,
        min(approach.ttc_s / wall_s, 1.0),
    )
    for index, value in enumerate(values):
        features[index] = value


@helper
def classify(parameters: Record, features: np.ndarray, hidden: np.ndarray) -> float:
    for unit_number in range(HIDDEN):
        hidden[unit_number] = parameters.hidden[len(features), unit_number]
    for index in range(len(features)):
        for unit_number in range(HIDDEN):
            hidden[unit_number] += features[index] * parameters.hidden[index, unit_number]
    log_odds = parameters.output[HIDDEN]
    for unit_number in range(HIDDEN):
        log_odds += parameters.output[unit_number] * max(hidden[unit_number], 0.0)
    return log_odds
