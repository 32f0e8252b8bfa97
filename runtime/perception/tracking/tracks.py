"""Follows several objects at once: which detection belongs to which track, and when a track ends."""

import math

import numpy as np

from ....kernels import records
from ....kernels.nms import suppresses
from ....kernels.records import BLUE, DISPARITY, HALF_HEIGHT, HALF_WIDTH, X, Y
from ....kernels.simt import helper, kernel
from ..threat import Vector
from .path_fit import MAX_FIXES, UPTHRUST_MPS2, fit_path, position_at, variance_along
from .vectors import Record, dot, length, plus, scaled, square_to, store, turned, turned_back, unit, vector

MAX_TRACKS = 40

_LENS_FIELDS = "width height focal_px centre_x_px centre_y_px baseline_m search_scale most_fall_mps2 by_size"
LENS = np.dtype([(name, "f8") for name in _LENS_FIELDS.split()])
TRACK = np.dtype(
    [
        ("count", "i8"),  # of its fixes; zero marks a free track
        ("first", "i8"),  # the oldest fix that belongs to its present path
        ("detection", "i8"),  # its row in this frame's evidence, or -1
        ("radius_m", "f8"),
        ("colour", "f8", 3),
        ("swerve", "f8", 3),  # a fading sum of how far its fixes lay off its path, in standard errors
        ("swelling", "f8"),  # by what share its recent blobs were too large
        ("overdue_s", "f8"),  # for how long it has been in view and not seen
        ("missed", "i8"),  # and in how many frames
        ("unbroken", "i8"),  # fixes since it was last lost for more than two frames
        ("urgency", "f8"),  # one over the time to contact
        ("contrast", "f8"),  # of its blobs, on average; see `kernels.records`
        ("sliding", "f8"),  # likewise, in radii a second
        ("proven_s", "f8"),  # for how long it has been on course to hit
        ("approaching", "?"),  # surely, and under its own steam
        ("alarming", "?"),
    ],
    align=True,
)


@helper
def pixel_of(lens: Record, point: Vector) -> tuple:
    """(x, y, pixels to a metre) for a point in the camera's axes."""
    zoom = lens.focal_px / max(point[2], 1e-3)
    return lens.centre_x_px + point[0] * zoom, lens.centre_y_px + point[1] * zoom, zoom


@helper
def in_view(lens: Record, point: Vector, radius_m: float) -> bool:
    """Whether the whole of it is where both eyes could measure it."""
    x, y, zoom = pixel_of(lens, point)
    margin = radius_m * zoom + 3 * lens.search_scale
    inside_x = margin + lens.baseline_m * zoom < x < lens.width - margin
    return point[2] > 10 * lens.baseline_m and inside_x and margin < y < lens.height - margin


@helper
def _radius_px(detection: np.ndarray) -> float:
    return math.sqrt((detection[HALF_WIDTH] ** 2 + detection[HALF_HEIGHT] ** 2) / 2)


@helper
def _locate(lens: Record, to_steady: np.ndarray, detection: np.ndarray, time_s: float, fix: Record) -> None:
    metres_per_px = lens.baseline_m / detection[DISPARITY]
    point = scaled(
        (detection[X] - lens.centre_x_px, detection[Y] - lens.centre_y_px, lens.focal_px), metres_per_px
    )
    fix.time_s, fix.radius_px = time_s, _radius_px(detection)
    store(fix.position_m, 0, turned(to_steady, point))
    fix.across_sigma_m = detection[records.POSITION_SIGMA] * metres_per_px
    # A poor match errs by more than its rows' scatter shows, and the same way for several frames.
    sigma_px = float(detection[records.DISPARITY_SIGMA])
    if not lens.by_size:
        sigma_px = math.hypot(sigma_px * (1.4 + 7 * sigma_px), 0.03 + 0.003 * detection[DISPARITY])
    fix.along_sigma_m = length(point) * sigma_px / detection[DISPARITY]


@helper
def _is_suppressed(detections: np.ndarray, row: int) -> bool:
    """Non-maximum suppression among the detections that lie at about the same depth."""
    own = detections[row, DISPARITY]
    for other_row in range(len(detections)):
        other = detections[other_row, DISPARITY]
        if abs(own - other) < 0.15 * max(own, other) and suppresses(detections, other_row, row):
            return True
    return False


@helper
def _sigmas_m(track: Record, path: Record, fix: Record, radius_m: float) -> tuple:
    across_m = math.hypot(fix.across_sigma_m, 0.4 * (radius_m - track.radius_m))
    return across_m * math.sqrt(path.across_scatter), fix.along_sigma_m * math.sqrt(path.along_scatter)


@helper
def _cost(
    track: Record, path: Record, down: Vector, fix: Record, detection: np.ndarray, radius_m: float
) -> float:
    """Twice the negative log likelihood that the detection is this track's, or infinity if it cannot be."""
    after_s, position = fix.time_s - path.time_s, vector(fix.position_m)
    off = plus(position, position_at(path.state, down, after_s), -1.0)
    ray = unit(position)
    if dot(off, off) - dot(off, ray) ** 2 > (0.3 + 30 * after_s) ** 2:
        return math.inf
    side, up = square_to(ray, down)
    across_m, along_m = _sigmas_m(track, path, fix, radius_m)
    misfit = spread = 0.0
    for axis, sigma_m in (
        (side, 1.5 * across_m),
        (up, 1.5 * across_m),
        (ray, 2 * along_m),
    ):
        variance = variance_along(path.covariance, axis, down, after_s) + sigma_m**2
        misfit, spread = misfit + dot(off, axis) ** 2 / variance, spread + math.log(variance / sigma_m**2)
    looks = (length(plus(vector(detection, BLUE), vector(track.colour), -1.0)) / 35) ** 2
    looks += (math.log(radius_m / track.radius_m) / 0.3) ** 2
    return misfit + looks + spread if misfit < 16 and misfit + looks < 22 else math.inf


@helper
def _cost_by_size(track: Record, path: Record, down: Vector, fix: Record, detection: np.ndarray) -> float:
    """As `_cost`, for a blob, which may be of a part of its object or take in more."""
    after_s, position = fix.time_s - path.time_s, vector(fix.position_m)
    fitted = position_at(path.state, down, after_s)
    zoom, ray = length(fitted) / length(position), unit(fitted)
    off = plus(scaled(position, zoom), fitted, -1.0)
    if not (0.45 < zoom < 2.2 and length(off) < 3 * track.radius_m + 12 * after_s):
        return math.inf
    sigma_m = math.hypot(1.5 * zoom * fix.across_sigma_m, (0.3 + abs(zoom - 1)) * track.radius_m)
    misfit = spread = 0.0
    for axis in square_to(ray, down):
        variance = variance_along(path.covariance, axis, down, after_s) + sigma_m**2
        misfit, spread = misfit + dot(off, axis) ** 2 / variance, spread + math.log(variance / sigma_m**2)
    looks = (length(plus(vector(detection, BLUE), vector(track.colour), -1.0)) / 60) ** 2
    looks += (math.log(zoom) / 0.25) ** 2
    return (
        misfit + looks + spread - 0.3 * min(track.count, 10)
        if misfit < 12 and misfit + looks < 18
        else math.inf
    )


@helper
def _add_fix(
    track: Record, ring: np.ndarray, fix: Record, detections: np.ndarray, row: int, radius_m: float
) -> None:
    if track.count:  # a blob that is too large or too small is off centre too
        fix.across_sigma_m = math.hypot(fix.across_sigma_m, 0.4 * (radius_m - track.radius_m))
    ring[track.count % MAX_FIXES] = fix
    track.count += 1
    share = max(1 / track.count, 0.2)
    swelled = math.log(radius_m / track.radius_m) if track.count > 1 else 0.0
    if track.count <= 3 and track.missed >= 3 and abs(swelled) > 0.5:
        track.first = track.count - 1  # two glimpses of something else fit nearly any later fix
    track.swelling += max(1 / track.count, 0.3) * (swelled - track.swelling)
    track.radius_m += share * (radius_m - track.radius_m)
    store(
        track.colour, 0, plus(scaled(vector(track.colour), 1 - share), vector(detections[row], BLUE), share)
    )
    track.unbroken = track.unbroken + 1 if track.count > 1 and track.missed < 3 else 1
    track.detection, track.overdue_s, track.missed = row, 0.0, 0


@helper
def _forget_if_swerving(lens: Record, track: Record, ring: np.ndarray, path: Record, down: Vector) -> None:
    """Keeps only the last fixes of an object that has left its path, as a ball does when it is thrown."""
    fix = ring[(track.count - 1) % MAX_FIXES]
    off = plus(vector(fix.position_m), position_at(path.state, down, fix.time_s - path.time_s), -1.0)
    ray = unit(vector(fix.position_m))
    side, up = square_to(ray, down)
    for number, (axis, sigma_m) in enumerate(
        ((side, fix.across_sigma_m), (up, fix.across_sigma_m), (ray, fix.along_sigma_m))
    ):
        error = min(max(dot(off, axis) / sigma_m, -3.5), 3.5)
        track.swerve[number] = 0.7 * track.swerve[number] + error if track.count - track.first > 4 else 0.0
    rising_faster = path.state[6] < 0.01 - UPTHRUST_MPS2 and dot(vector(path.state, 3), down) < -0.8
    swerved, astray = length(vector(track.swerve)) > 5.5, rising_faster and path.span_s < 0.3
    if lens.by_size:  # a tumbling object's size swings, and so does its middle
        swerved = math.hypot(track.swerve[0], track.swerve[1]) > 9.5
        astray = path.across_scatter > 2.5 or path.along_scatter > 8
    if swerved and not track.approaching:
        track.first = track.count - 2
        path.across_scatter = path.along_scatter = 1.0
    elif astray and track.count - track.first > 5:
        # Rough fixes hide the swerve, and then a ball that lay still seems to gather speed upward.
        track.first = max(track.first, track.count - MAX_FIXES) + 2


@helper
def _free_track(tracks: np.ndarray) -> int:
    """An unused one, or else the least urgent of those not seen in this frame."""
    best, least = -1, math.inf
    for number in range(len(tracks)):
        track = tracks[number]
        if track.count == 0:
            return number
        if track.detection < 0 and not track.alarming and track.urgency < least:
            best, least = number, track.urgency
    return best


@kernel
def follow_detections(states: np.ndarray, tables: np.ndarray, detections: np.ndarray) -> None:
    """Gives each detection to its likeliest track, likeliest pairs first, and starts a track for the rest."""
    table, own, time_s = tables[0], states[0].own, states[0].time_s
    lens, tracks, paths, fixes, costs = table.lens, table.tracks, table.paths, table.fixes, table.costs
    down, spare = vector(own.down), len(tracks)
    for number in range(spare):
        tracks[number].detection = -1
    for row in range(len(detections)):
        detection = detections[row]
        costs[row, :] = math.inf
        if detection[DISPARITY] < 0.25 * lens.search_scale or _is_suppressed(detections, row):
            continue
        _locate(lens, own.to_steady, detection, time_s, fixes[row])
        costs[row, spare] = radius_m = fixes[row].radius_px * lens.baseline_m / detection[DISPARITY]
        for number in range(spare):
            if tracks[number].count and lens.by_size:
                costs[row, number] = _cost_by_size(tracks[number], paths[number], down, fixes[row], detection)
            elif tracks[number].count:
                costs[row, number] = _cost(
                    tracks[number], paths[number], down, fixes[row], detection, radius_m
                )
    while True:
        least, row, number = math.inf, -1, -1
        for each_row in range(len(detections)):
            if costs[each_row, spare] < math.inf:
                for each in range(spare):
                    if costs[each_row, each] < least and tracks[each].detection < 0:
                        least, row, number = costs[each_row, each], each_row, each
                if row < 0:
                    row = each_row
        if row < 0:
            return
        radius_m, costs[row, spare] = costs[row, spare], math.inf
        if number < 0:
            number = _free_track(tracks)
            if number < 0:
                continue
            tracks[number].first, tracks[number].count, tracks[number].alarming = 0, 0, False
            paths[number].state[:] = 0.0
            paths[number].across_scatter = paths[number].along_scatter = 1.0
        track, ring, path, fix = tracks[number], table.rings[number], paths[number], fixes[row]
        if lens.by_size and track.count:  # a blob of the wrong size is off centre too
            fitted = position_at(path.state, down, time_s - path.time_s)
            wrong = 1 - length(vector(fix.position_m)) / length(fitted)
            fix.across_sigma_m = math.hypot(fix.across_sigma_m, wrong * radius_m)
        elif lens.by_size:  # and a first one often is
            fix.along_sigma_m *= 2.5
            fix.across_sigma_m *= 2.0
        _add_fix(track, ring, fix, detections, row, radius_m)
        _forget_if_swerving(lens, track, ring, path, down)
        fit_path(ring, track.first, track.count, down, lens, path, table.pull)


@helper
def retire(state: Record, lens: Record, track: Record, path: Record) -> None:
    """Ends a track that is not where it should be. One that left the view coasts while it is coming."""
    if track.detection >= 0:
        return
    own, time_s = state.own, state.time_s
    point = turned_back(own.to_steady, position_at(path.state, vector(own.down), time_s - path.time_s))
    if in_view(lens, point, track.radius_m) or not (track.approaching or track.alarming):
        track.overdue_s, track.missed = track.overdue_s + state.elapsed_s, track.missed + 1
    timeout_s = 0.3 if track.alarming else min(0.05 + 0.02 * track.count, 0.2)
    if (track.overdue_s > timeout_s and track.missed > 1) or time_s - path.time_s > 2.0:
        track.count = 0
