"""Judges a track: when and where it will pass, whether that is an alarm, and which way to escape."""

import math

import numpy as np

from ....kernels.simt import helper
from ..threat import Vector
from .path_fit import (
    GRAVITY_MPS2,
    MAX_FIXES,
    UPTHRUST_MPS2,
    assume_fall,
    closest_approach,
    position_at,
    variance_along,
)
from .vectors import Record, dot, length, plus, scaled, square_to, store, unit, vector

LIMITS = np.dtype(
    [(name, "f8") for name in ("radius_m", "horizon_s", "brake_delay_s", "brake_mps2", "standoff_m")]
)
DANGER = np.dtype(
    [
        ("known", "?"),
        ("alarm", "?"),
        ("fixed", "?"),
        ("ttc_s", "f8"),
        ("radius_m", "f8"),
        ("position_m", "f8", 3),  # vectors are in steady axes
        ("miss_m", "f8", 3),
        ("velocity_mps", "f8", 3),
        ("escape", "f8", 3),
    ],
    align=True,
)

_FEWEST_FIXES = 5
_SHORTEST_S = 0.099
_BRISK_MPS = 11.0
_MAX_SWELLING = 0.2
_LARGEST_THROWN_M = 0.25  # past this radius, only the curve of its path shows that it falls
_ROUGHEST = 0.2  # a fix's standard error, as a share of its distance
SLOWEST_MPS = 0.3  # the aircraft hovers below this
FALL_DOUBT_MPS2 = 0.3  # drag, lift and the aircraft's own bobbing
_MARGIN_M = 0.08  # for a blob that is smaller than its object
_CLEAR_MISS_M = 0.8  # an alarm must rule out a pass this much wider than a hit
_RELEASE_M = 0.35  # and ends when the pass is this much wider


@helper
def stopping_distance_m(limits: Record, speed_mps: float) -> float:
    braking_m = speed_mps * (limits.brake_delay_s + speed_mps / (2 * limits.brake_mps2))
    return braking_m + limits.radius_m + limits.standoff_m


@helper
def is_an_object(track: Record, path: Record, most_scatter: float) -> bool:
    """False matches line up by chance for a few frames, with gaps, and their depths scatter."""
    gone = track.detection < 0 and track.missed == 0  # out of view, so that waiting would show no more
    steady = (
        path.agreeing >= min(0.6 * (path.span_s / path.step_s + 1), 10.0)
        and path.along_scatter < most_scatter
    )
    steady = steady and track.unbroken >= 4  # one bad fix after a gap can swing the whole path
    return steady and path.agreeing >= _FEWEST_FIXES and (path.span_s >= _SHORTEST_S or gone)


@helper
def _odds_of_falling(path: Record, own: Record, radius_m: float, falling: Record, level: Record) -> float:
    """As a logarithm. The curve of the path takes a while to show; until then a steep climb gives it away."""
    down = vector(own.down)
    by_curve = assume_fall(path, GRAVITY_MPS2, FALL_DOUBT_MPS2, falling)
    by_curve -= assume_fall(path, 0.0, FALL_DOUBT_MPS2, level)
    sink_mps = dot(plus(vector(level.state, 3), vector(own.velocity_mps), 1.0), down)
    by_slope = 0.5 * (sink_mps / 0.7) ** 2 + (1.5 if radius_m < 0.16 else -1.0)
    return by_curve + min(by_slope, 6.0 if radius_m < _LARGEST_THROWN_M else 0.0)


@helper
def _nears_without_growing(ring: np.ndarray, track: Record, path: Record) -> bool:
    """As when a nearer edge beside it draws its disparity along. Both trends are of logarithms."""
    fixes = nearing = growth = spread = mean_s = 0.0
    for age in range(min(track.count - track.first, MAX_FIXES)):
        ago_s = path.time_s - ring[(track.count - 1 - age) % MAX_FIXES].time_s
        if ago_s <= path.span_s:
            fixes, mean_s = fixes + 1, mean_s + ago_s
    mean_s /= fixes
    for age in range(int(fixes)):
        fix = ring[(track.count - 1 - age) % MAX_FIXES]
        late_s = mean_s - (path.time_s - fix.time_s)
        nearing -= late_s * math.log(length(vector(fix.position_m)))
        growth += late_s * math.log(fix.radius_px)
        spread += late_s * late_s
    return nearing * path.span_s > 0.35 * spread and growth * path.span_s < -0.05 * spread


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
def _is_credible(
    track: Record, path: Record, odds: float, fixed: bool, ground_speed_mps: float, ttc_error: float
) -> bool:
    """Whether the path is known well enough to act on. `ttc_error` is a share of the time to contact."""
    # A match that slides off its background looks like a very fast approach, but not for long.
    if ground_speed_mps > _BRISK_MPS and path.span_s < _SHORTEST_S * (ground_speed_mps / _BRISK_MPS) ** 2:
        return False
    if track.swelling > _MAX_SWELLING:  # two objects in one blob, whose middle is neither's
        return False
    if odds > 2:  # a fit that still gathers speed upward has kept fixes from before the throw
        return not fixed and path.state[6] > 0.01 - UPTHRUST_MPS2
    # A ball that will pass below points straight at the aircraft for a moment, so level flight needs proof.
    return odds < -6 and path.span_s > 0.2 and ttc_error < 0.15


@helper
def _will_hit(path: Record, miss: tuple, sigma: tuple, reach_m: float) -> bool:
    nearest_m = math.hypot(max(abs(miss[0]) - sigma[0], 0.0), max(abs(miss[1]) - sigma[1], 0.0))
    # Fixes that scatter more than they claim may hide a false one, which the standard errors leave out.
    errors, widest_m = 2.5 if path.across_scatter * path.along_scatter < 1.15 else 4.0, 0.0
    for step in range(5):  # round the far side of the ellipse of errors
        angle = step * math.pi / 8
        aside_m, above_m = errors * sigma[0] * math.cos(angle), errors * sigma[1] * math.sin(angle)
        widest_m = max(widest_m, math.hypot(abs(miss[0]) + aside_m, abs(miss[1]) + above_m))
    return nearest_m < reach_m + _MARGIN_M and widest_m < reach_m + _CLEAR_MISS_M


@helper
def judge(state: Record, table: Record, number: int) -> None:
    """Fills in a track's danger, and what the track keeps of it."""
    limits, own, guesses = state.limits, state.own, table.guesses
    track, path, danger = table.tracks[number], table.paths[number], table.dangers[number]
    down, age_s, was_alarming = vector(own.down), state.time_s - path.time_s, track.alarming
    odds = _odds_of_falling(path, own, track.radius_m, guesses[0], guesses[1])
    best = guesses[0] if odds > 0 else guesses[1]
    course, covariance = best.state, best.covariance
    position, after_s = position_at(course, down, age_s), closest_approach(course, down)
    store(danger.position_m, 0, position)
    danger.known, danger.radius_m, danger.ttc_s = is_an_object(track, path, 4.0), track.radius_m, math.inf
    danger.alarm = danger.fixed = track.alarming = track.approaching = False
    # A new track is worth a few looks, the nearer the more, before its course is known.
    track.urgency = 0.2 + 0.5 / (1 + length(position)) if track.count < 8 else 0.0
    if not age_s < after_s < math.inf:
        return

    passing, velocity = position_at(course, down, after_s), plus(vector(course, 3), down, course[6] * after_s)
    heading, speed_mps = unit(velocity), length(velocity)
    track.urgency = max(1 / (after_s - age_s + 0.5 * length(passing)), track.urgency)
    ttc_error = math.sqrt(variance_along(covariance, heading, down, after_s)) / (speed_mps * after_s)
    if not ttc_error < 0.3:
        return
    danger.ttc_s = after_s - age_s
    store(danger.miss_m, 0, passing)
    store(danger.velocity_mps, 0, velocity)

    side, up = square_to(heading, down)
    # An error of half a degree a second in the camera's own turning moves the pass too.
    drift_m = 0.01 * length(vector(course)) * after_s
    miss = dot(passing, side), dot(passing, up)
    sigma = (
        math.sqrt(variance_along(covariance, side, down, after_s) + drift_m**2),
        math.sqrt(variance_along(covariance, up, down, after_s) + drift_m**2),
    )
    own_speed_mps = length(vector(own.velocity_mps))
    ground_speed_mps = length(plus(vector(course, 3), vector(own.velocity_mps), 1.0))
    danger.fixed = (
        own_speed_mps > SLOWEST_MPS and ground_speed_mps < 0.5 * own_speed_mps + ttc_error * speed_mps
    )
    track.approaching = danger.known and not danger.fixed and ground_speed_mps > 2.5
    if danger.fixed:
        due = length(position) - track.radius_m < stopping_distance_m(limits, speed_mps)
        store(danger.escape, 0, heading)
    else:
        due = danger.ttc_s <= limits.horizon_s
        store(danger.escape, 0, escape_from(miss, sigma, side, up))

    reach_m = limits.radius_m + track.radius_m
    credible = danger.known and _is_credible(track, path, odds, danger.fixed, ground_speed_mps, ttc_error)
    # A level line, such as a joint in paving, has no disparity to measure, and any path fits it.
    newest = table.rings[number, (track.count - 1) % MAX_FIXES]
    credible = credible and newest.along_sigma_m < _ROUGHEST * length(vector(newest.position_m))
    held = was_alarming and length(passing) < reach_m + _RELEASE_M
    danger.alarm = track.alarming = held or (
        due
        and credible
        and _will_hit(path, miss, sigma, reach_m)
        and not _nears_without_growing(table.rings[number], track, path)  # last, as it reads every fix
    )
