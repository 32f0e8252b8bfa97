"""The alarm's one rule: the odds that a track is real, harmful and will hit, against `alarm.confidence`."""

import math

import numpy as np

from ..simt import helper
from .approach import normal_cdf, predict_approach
from .classifier import classify, describe
from .parameters import DENSE, LIGHT, SPINNING
from .vectors import Record, Vector, dot, length, plus, scaled, square_to, store, unit, vector

_LIMITS = "radius_m horizon_s confidence harmless_m brake_delay_s brake_mps2 standoff_m"
LIMITS = np.dtype([(name, "f8") for name in _LIMITS.split()])
DANGER = np.dtype(
    [
        ("known", "?"),
        ("alarm", "?"),
        ("fixed", "?"),
        ("ttc_s", "f8"),
        ("log_odds", "f8"),  # that it is real and harmful, and will hit
        ("radius_m", "f8"),
        ("position_m", "f8", 3),  # vectors are in steady axes
        ("miss_m", "f8", 3),
        ("velocity_mps", "f8", 3),
        ("escape", "f8", 3),
    ],
    align=True,
)

SLOWEST_MPS = 0.3  # the aircraft hovers below this
_FEWEST_FIXES = 4  # any three lie on some path
_SIZE_SIGMA = 0.1  # of a track's log radius
_DRIFTING_RADIUS_M, _DRIFTING_MPS, _DRIFTING_SIGMA_MPS = 0.05, 6.0, 0.5  # a leaf in a fresh breeze


@helper
def stopping_distance_m(limits: Record, speed_mps: float) -> float:
    braking_m = speed_mps * (limits.brake_delay_s + speed_mps / (2 * limits.brake_mps2))
    return braking_m + limits.radius_m + limits.standoff_m


@helper
def escape_from(miss: tuple, sigma: tuple, side: Vector, up: Vector) -> Vector:
    """Away from the pass, as far as its direction is known, and otherwise up."""
    sideways = -miss[0] * miss[0] ** 2 / (miss[0] ** 2 + sigma[0] ** 2)
    # Down takes evidence, and the doubt that would send it up is gone once the pass seems 0.15 m above.
    upward = (
        -(miss[1] ** 3) / (miss[1] ** 2 + sigma[1] ** 2)
        if miss[1] < 0
        else -max(miss[1] - 1.5 * sigma[1], 0.0)
    )
    doubt_m = max(0.06 - 0.5 * math.hypot(sideways, upward) - 0.4 * max(miss[1], 0.0), 0.0)
    if math.hypot(sideways, upward + doubt_m) < 1e-6:
        return side
    return unit(plus(scaled(side, sideways), up, upward + doubt_m))


@helper
def _chance_of_harm(limits: Record, track: Record, estimates: np.ndarray, approach: Record) -> float:
    """Only what is tiny, or small and drifting, is harmless. Blur never makes a thing seem smaller."""
    large_enough = normal_cdf(math.log(2 * track.radius_m / max(limits.harmless_m, 1e-6)) / _SIZE_SIGMA)
    falls = estimates[DENSE].probability + estimates[SPINNING].probability + estimates[LIGHT].probability
    small = normal_cdf(math.log(_DRIFTING_RADIUS_M / track.radius_m) / _SIZE_SIGMA)
    slow = normal_cdf((_DRIFTING_MPS - approach.ground_speed_mps) / _DRIFTING_SIGMA_MPS)
    return large_enough * (1 - small * slow * max(1 - falls, 0.0))


@helper
def judge(state: Record, parameters: Record, table: Record, number: int, belief: float) -> None:
    """Fills in a track's danger. `belief` is how far the network vouches for it, and zero for no opinion."""
    limits, own, approach = state.limits, state.own, table.approach
    track, estimates, danger = table.tracks[number], table.estimates[number], table.dangers[number]
    was_alarming, range_m = track.alarming, length(vector(track.position_m))
    store(danger.position_m, 0, vector(track.position_m))
    danger.known = track.count > _FEWEST_FIXES and track.seen_share > 0.6
    danger.radius_m, danger.ttc_s, danger.log_odds = track.radius_m, math.inf, -math.inf
    danger.alarm = danger.fixed = track.alarming = track.coming = False
    # A track is worth a few looks, the steadier and the nearer the more, before its course is known.
    watched = track.count < parameters.watched_fixes
    track.urgency = watched * (0.2 + 0.03 * min(track.unbroken, 8) + 0.1 / (1 + range_m))
    if track.count < 2 or not predict_approach(state, parameters, track, estimates, approach):
        return
    passing, velocity = vector(approach.miss_m), vector(approach.velocity_mps)
    track.urgency += parameters.nearing_urgency * min(1 / (approach.ttc_s + 0.5 * length(passing)), 3.0)
    if track.count < _FEWEST_FIXES or not (was_alarming or approach.ttc_error < parameters.max_ttc_error):
        return

    heading, own_mps = unit(velocity), length(vector(own.velocity_mps))
    side, up = square_to(heading, vector(own.down))
    danger.ttc_s = approach.ttc_s
    store(danger.miss_m, 0, passing)
    store(danger.velocity_mps, 0, velocity)
    unsure_mps = approach.ttc_error * length(velocity)
    danger.fixed = own_mps > SLOWEST_MPS and approach.ground_speed_mps < 0.5 * own_mps + unsure_mps
    track.coming = danger.known and not danger.fixed and approach.ground_speed_mps > 2.5
    if danger.fixed:
        due = range_m - track.radius_m < stopping_distance_m(limits, length(velocity))
        store(danger.escape, 0, heading)
    else:
        due = danger.ttc_s <= limits.horizon_s
        miss, sigma = (dot(passing, side), dot(passing, up)), (approach.side_sigma_m, approach.up_sigma_m)
        store(danger.escape, 0, escape_from(miss, sigma, side, up))

    harm = 1.0 if parameters.by_size else _chance_of_harm(limits, track, estimates, approach)
    if due and harm * approach.hit_chance > parameters.least_chance:
        describe(state, table, number, belief, table.features[number])
        danger.log_odds = classify(parameters, table.features[number], table.hidden)
    held = was_alarming and length(passing) < approach.reach_m + parameters.release_m
    sure = danger.log_odds > math.log(limits.confidence / (1 - limits.confidence))
    danger.alarm = track.alarming = held or sure
