"""Judges a track whose distance comes from its size, and so is known only up to a scale.

Its time to contact needs no scale. A falling object gives the scale away, since all things fall alike. One
that flies level is taken to be as small as a pigeon, and so to hit if it passes within a few radii.
"""

import math

import numpy as np

from ....kernels.records import CONTRAST, DISPARITY, PARALLAX
from ....kernels.simt import helper
from .danger import FALL_DOUBT_MPS2, escape_from, is_an_object
from .path_fit import GRAVITY_MPS2, MAX_FIXES, assume_fall, closest_approach, position_at, variance_along
from .table import NOMINAL_RADIUS_M
from .tracks import pixel_of
from .vectors import Record, dot, length, plus, scaled, square_to, store, turned_back, unit, vector

_THROWN_FALL, _THROWN_FALL_DOUBT = 7.5, 2.0  # how a thing of 5 to 13 cm in radius seems to fall
_LARGEST_THROWN_M = 0.25
_FLYER_RADIUS_M = 0.12
_MARGIN_M = 0.25
_CLEAR_MISS_M = 0.85  # an alarm must rule out a pass this much wider than a hit
_RELEASE_M = 0.6  # and ends when the pass is this much wider
_SOON_S, _PROOF_S = 0.25, 0.045
_MIN_WATCH_S = 0.48  # a blob that is still finding its object seems to be about to hit


@helper
def note_blob(track: Record, blob: np.ndarray, elapsed_s: float) -> None:
    share = max(1 / track.count, 0.1)
    track.contrast += max(share, 0.25) * (blob[CONTRAST] - track.contrast)
    track.sliding += share * (blob[PARALLAX] / blob[DISPARITY] / max(elapsed_s, 1e-3) - track.sliding)


@helper
def _climbed(track: Record, ring: np.ndarray, path: Record, down: tuple) -> float:
    """The range of its elevation, in its own radii. What a pole uncovers never moves up or down."""
    least, most = 1.0, -1.0
    for age in range(min(track.count - track.first, MAX_FIXES)):
        fix = ring[(track.count - 1 - age) % MAX_FIXES]
        if path.time_s - fix.time_s <= path.span_s:
            sine = dot(unit(vector(fix.position_m)), down)
            least, most = min(least, sine), max(most, sine)
    return (most - least) * length(vector(path.state)) / NOMINAL_RADIUS_M


@helper
def _is_leaving(lens: Record, own: Record, position: tuple) -> bool:
    x, y, zoom = pixel_of(lens, turned_back(own.to_steady, position))
    room_px = min(min(x, lens.width - x), min(y, lens.height - y))
    return room_px < NOMINAL_RADIUS_M * zoom + 0.057 * lens.focal_px


@helper
def _is_a_throw(path: Record, grown: float, ttc_error: float, climbed: float, slack: float) -> bool:
    proof = 3.0 / (slack * min(max(climbed / 5, 1.0), 2.0))
    falls = path.state[6] > proof * math.sqrt(path.covariance[6, 6]) and path.across_scatter < 4
    return falls and climbed > 2.0 and grown > 1 + 0.15 / slack**2 and ttc_error < 0.35 * slack


@helper
def _is_a_flyer(track: Record, path: Record, grown: float, ttc_error: float, belief: float) -> bool:
    """Only its growth shows it, which a patch of scenery that is being uncovered can mimic."""
    ease = math.exp(0.4 * belief)
    level = abs(path.state[6]) < 2 + math.sqrt(path.covariance[6, 6])
    wide = NOMINAL_RADIUS_M / length(vector(path.state)) > 0.03 / math.sqrt(ease)
    uncovered = 2 * track.sliding / ease > math.log(grown) / path.span_s
    grows = path.span_s > 0.25 / math.sqrt(ease) and math.log(grown) > 0.55 / math.sqrt(ease)
    return (
        level
        and wide
        and grows
        and ttc_error < 0.2 * math.sqrt(ease)
        and track.contrast > max(4 / ease, 2.5)
        and not uncovered
    )


@helper
def judge_by_size(state: Record, table: Record, number: int, belief: float) -> None:
    """As `danger.judge`. `belief` is how far the network vouches for it, and zero without an opinion."""
    limits, own, lens, guess = state.limits, state.own, table.lens, table.guesses[0]
    track, path, danger = table.tracks[number], table.paths[number], table.dangers[number]
    down, age_s, was_alarming = vector(own.down), state.time_s - path.time_s, track.alarming
    proven_s, track.proven_s = track.proven_s, 0.0
    fall_sigma = math.sqrt(path.covariance[6, 6])
    falls = path.state[6] > max(1.2 * fall_sigma, 2.0)
    # Something that plainly seems to fall faster than most is smaller than most.
    doubt = math.hypot(_THROWN_FALL_DOUBT, max(path.state[6] - _THROWN_FALL - 2 - 2 * fall_sigma, 0.0))
    assume_fall(path, _THROWN_FALL if falls else 0.0, doubt if falls else FALL_DOUBT_MPS2, guess)
    course, covariance = guess.state, guess.covariance
    position, after_s = position_at(course, down, age_s), closest_approach(course, down)
    grown = length(position_at(path.state, down, -path.span_s)) / length(vector(path.state))
    store(danger.position_m, 0, position)
    danger.known = is_an_object(track, path, 6.0) and path.span_s > 0.115
    danger.radius_m, danger.ttc_s = NOMINAL_RADIUS_M, math.inf
    danger.alarm = track.alarming = track.approaching = False
    # Worth another look: what is seen again and again, and most of all what grows.
    rate = math.log(grown) / max(path.span_s, 0.15)
    track.urgency = (
        0.2 + 0.03 * min(track.unbroken, 8) + 0.2 * min(max(rate, 0.0), 3.0) + 1e-4 / length(position)
    )
    if not age_s < after_s < math.inf:
        return

    passing, velocity = position_at(course, down, after_s), plus(vector(course, 3), down, course[6] * after_s)
    heading = unit(velocity)
    ttc_error_s = math.sqrt(variance_along(covariance, heading, down, after_s)) / length(velocity)
    steady_error = ttc_error_s / (after_s + 0.5 * path.span_s)
    if not (was_alarming or (danger.known and steady_error < 0.5 and grown > 1.05)):
        return
    radius_m = NOMINAL_RADIUS_M * GRAVITY_MPS2 / course[6] if falls else _FLYER_RADIUS_M
    to_metres, (side, up) = radius_m / NOMINAL_RADIUS_M, square_to(heading, down)
    miss = to_metres * dot(passing, side), to_metres * dot(passing, up)
    sigma = (
        to_metres * math.sqrt(variance_along(covariance, side, down, after_s)) + 1e-3,
        to_metres * math.sqrt(variance_along(covariance, up, down, after_s)) + 1e-3,
    )
    danger.ttc_s, track.approaching = after_s - age_s, falls
    store(danger.miss_m, 0, scaled(passing, to_metres))
    store(danger.velocity_mps, 0, scaled(velocity, to_metres))
    store(danger.escape, 0, escape_from(miss, sigma, side, up))

    miss_m, reach_m = math.hypot(miss[0], miss[1]), limits.radius_m + radius_m
    if falls:
        climbed = _climbed(track, table.rings[number], path, down)
        # Once it is out of view, waiting shows no more.
        slack = 1.5 if climbed > 3 and _is_leaving(lens, own, position) else 1.0
        widest_m = math.hypot(abs(miss[0]) + 2 * sigma[0], abs(miss[1]) + 2 * sigma[1])
        hits = miss_m < reach_m + _MARGIN_M and widest_m < slack * (reach_m + _CLEAR_MISS_M)
        sure = radius_m < _LARGEST_THROWN_M and _is_a_throw(
            path, grown, ttc_error_s / after_s, climbed, slack
        )
    else:
        hits = miss_m < reach_m + 0.1 * max(belief, 0.0)
        sure = _is_a_flyer(track, path, grown, steady_error, belief)
    watched = path.span_s + after_s > _MIN_WATCH_S or (belief > 1 and not falls and path.span_s > 0.2)
    # Every mark on a wall ahead grows too, and is no object.
    wall_s = table.surface.ttc_s if table.surface.known and table.surface.fixed else math.inf
    due = (
        danger.known
        and (track.missed == 0 or falls)
        and watched
        and danger.ttc_s <= min(limits.horizon_s, 0.5 * wall_s)
    )
    track.proven_s = proven_s + state.elapsed_s if due and sure and hits else 0.0
    # A blob that jumps from a part of something to the whole seems, for a moment, to be about to hit.
    sudden = not falls or danger.ttc_s < _SOON_S
    proven = track.proven_s > (_PROOF_S if sudden else 0.0)
    danger.alarm = track.alarming = proven or (was_alarming and miss_m < reach_m + _RELEASE_M)
