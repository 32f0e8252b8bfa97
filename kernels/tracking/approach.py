"""Predicts a track's closest approach over all its motion models, and the chance that it is a hit."""

import math

import numpy as np

from ..simt import helper
from .kalman import ACCELERATION, VELOCITY, fly, variance_after
from .parameters import ERRATIC, GRAVITY_MPS2, MODES, NOMINAL_RADIUS_M
from .vectors import Record, dot, length, plus, scaled, square_to, store, unit, vector

# Means over the modes in which it is coming, but for the two chances, which count the others as misses.
APPROACH = np.dtype(
    [
        ("hit_chance", "f8"),
        ("clear_miss_chance", "f8"),
        ("ttc_s", "f8"),
        ("ttc_error", "f8"),  # its standard error, as a share
        ("reach_m", "f8"),  # a pass within this is a hit
        ("side_sigma_m", "f8"),
        ("up_sigma_m", "f8"),
        ("ground_speed_mps", "f8"),
        ("miss_m", "f8", 3),
        ("velocity_mps", "f8", 3),
    ]
)
_MAX_TTC_S = 8.0
_LEAST_PROBABILITY = 0.003  # of a mode, for it to be flown
_THROWN_RADIUS_M = (0.02, 0.25)


@helper
def normal_cdf(z: float) -> float:
    return 0.5 * math.erfc(-z / math.sqrt(2.0))


@helper
def _closest_approach_s(state: np.ndarray, mode: Record, own: Record) -> float:
    """Infinity if it is not coming."""
    position, velocity, down = vector(state), vector(state, VELOCITY), vector(own.down)
    level_velocity = plus(velocity, down, -dot(velocity, down))
    # A lob climbs away at first, so start from when it is overhead.
    if mode.fall_mps2 > 0 and length(level_velocity) > 0.5:
        velocity = level_velocity
    after_s = -dot(position, velocity) / max(dot(velocity, velocity), 1e-9)
    for _ in range(4):
        if not 0 < after_s < _MAX_TTC_S:
            return math.inf
        position, velocity = fly(state, mode, own, after_s)[:2]
        after_s -= dot(position, velocity) / max(dot(velocity, velocity), 1e-9)
    return after_s if 0 < after_s < _MAX_TTC_S else math.inf


@helper
def _chance_within(radius_m: float, miss: tuple, variances: tuple) -> float:
    """That a normally distributed pass lies in a disc, which is taken as a square that faces the pass."""
    square_m2 = miss[0] ** 2 + miss[1] ** 2 + 1e-12
    outward = (miss[0] ** 2 * variances[0] + miss[1] ** 2 * variances[1] + 1e-12 * variances[0]) / square_m2
    miss_m, sigma_m = math.sqrt(square_m2), math.sqrt(outward)
    between = normal_cdf((radius_m - miss_m) / sigma_m) - normal_cdf((-radius_m - miss_m) / sigma_m)
    return between * math.erf(radius_m / math.sqrt(2 * max(variances[0] + variances[1] - outward, 1e-12)))


@helper
def _true_radius_m(parameters: Record, mode: Record, track: Record, fall_mps2: float) -> float:
    """With one camera the apparent fall gives it away, since all dense things fall alike."""
    if not parameters.by_size:
        return track.radius_m
    by_fall_m = NOMINAL_RADIUS_M * GRAVITY_MPS2 / max(fall_mps2, 0.1)
    return mode.assumed_radius_m or min(max(by_fall_m, _THROWN_RADIUS_M[0]), _THROWN_RADIUS_M[1])


@helper
def predict_approach(
    state: Record, parameters: Record, track: Record, estimates: np.ndarray, approach: Record
) -> bool:
    """Fills in `approach`, and returns whether the object is coming."""
    own, down = state.own, vector(state.own.down)
    total = hit = near = ttc_s = ttc_error = reach_m = side_m2 = up_m2 = ground_mps = 0.0
    miss_m = velocity_mps = (0.0, 0.0, 0.0)
    for number in range(MODES):
        estimate, mode = estimates[number], parameters.modes[number]
        weight = estimate.probability
        if number == ERRATIC or weight < _LEAST_PROBABILITY:
            continue
        after_s = _closest_approach_s(estimate.state, mode, own)
        if after_s == math.inf:
            continue
        flight = fly(estimate.state, mode, own, after_s)
        radius_m = _true_radius_m(parameters, mode, track, dot(vector(estimate.state, ACCELERATION), down))
        scale, heading = radius_m / track.radius_m, unit(flight[1])
        passing, (side, up) = scaled(flight[0], scale), square_to(heading, down)
        wander_m2 = (parameters.turn_bias_rps * length(vector(estimate.state)) * after_s) ** 2
        wander_m2 += mode.velocity_noise_m2ps3 * flight[2] ** 2 * after_s / 3 + 1e-6
        variances = (
            scale**2 * (variance_after(estimate, flight, side) + wander_m2),
            scale**2 * (variance_after(estimate, flight, up) + wander_m2),
        )
        miss, hit_m = (
            (dot(passing, side), dot(passing, up)),
            state.limits.radius_m + radius_m + parameters.margin_m,
        )
        hit += weight * _chance_within(hit_m, miss, variances)
        near += weight * _chance_within(hit_m + parameters.clear_miss_m, miss, variances)
        late_s = math.sqrt(variance_after(estimate, flight, heading)) / max(length(flight[1]), 1e-9)
        # Near contact a small error is a large share, so the time that it has been watched counts too.
        ttc_error += weight * late_s / (after_s + 0.25 * (state.time_s - estimate.since_s))
        total, ttc_s, reach_m = total + weight, ttc_s + weight * after_s, reach_m + weight * hit_m
        side_m2, up_m2 = side_m2 + weight * variances[0], up_m2 + weight * variances[1]
        ground_mps += (
            weight * scale * length(plus(vector(estimate.state, VELOCITY), vector(own.velocity_mps), 1.0))
        )
        miss_m, velocity_mps = plus(miss_m, passing, weight), plus(velocity_mps, flight[1], weight * scale)
    if total < 0.2:
        return False
    approach.hit_chance, approach.clear_miss_chance = hit, max(1 - near, 0.0)
    approach.ttc_s, approach.ttc_error, approach.reach_m = ttc_s / total, ttc_error / total, reach_m / total
    approach.side_sigma_m, approach.up_sigma_m = math.sqrt(side_m2 / total), math.sqrt(up_m2 / total)
    approach.ground_speed_mps = ground_mps / total
    store(approach.miss_m, 0, scaled(miss_m, 1 / total))
    store(approach.velocity_mps, 0, scaled(velocity_mps, 1 / total))
    return True
