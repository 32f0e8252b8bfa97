"""Follows several objects at once: which detection belongs to which track, and when a track ends."""

import math

import numpy as np

from .. import records
from ..nms import suppresses
from ..records import BLUE, DISPARITY, HALF_HEIGHT, HALF_WIDTH, X, Y
from ..simt import helper, kernel
from .modes import advance, correct, likeliest, likelihood, start
from .vectors import Record, Vector, dot, length, plus, scaled, store, turned, turned_back, unit, vector

MAX_TRACKS = 40
_MAX_COAST_S = 2.0
_MAX_SPEED_MPS = 45.0  # a detection that is farther from a track than this allows is not tried against it

_LENS_FIELDS = "width height focal_px centre_x_px centre_y_px baseline_m search_scale by_size"
LENS = np.dtype([(name, "f8") for name in _LENS_FIELDS.split()])
TRACK = np.dtype(
    [
        ("count", "i8"),  # of its fixes; zero marks a free track
        ("detection", "i8"),  # its row in this frame's evidence, or -1
        ("time_s", "f8"),  # of its estimates
        ("seen_s", "f8"),  # of its last fix
        ("position_m", "f8", 3),  # by the likeliest mode
        ("score", "f8"),  # the log likelihood ratio that it is an object
        ("unbroken", "i8"),  # fixes since it was last missed
        ("across_scatter", "f8"),  # the variance of its fixes, over what they claim
        ("along_scatter", "f8"),
        ("urgency", "f8"),
        # Running means over its fixes:
        ("radius_m", "f8"),
        ("colour", "f8", 3),
        ("seen_share", "f8"),  # of the frames in which it was in view
        ("swelling", "f8"),  # the log of its blobs' size over the expected one
        ("size_scatter", "f8"),  # the square of that
        ("roughness", "f8"),  # the standard error of its log range
        ("contrast", "f8"),  # see `kernels.records`
        ("sliding", "f8"),  # the parallax across it, in radii a second
        ("coming", "?"),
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
def _measure(lens: Record, parameters: Record, own: Record, detection: np.ndarray, fix: Record) -> None:
    """Turns a detection into a fix, with the noise that the detector's errors really have."""
    point = detection[X] - lens.centre_x_px, detection[Y] - lens.centre_y_px, lens.focal_px
    disparity, claimed_px, reach_px = detection[DISPARITY], detection[records.DISPARITY_SIGMA], length(point)
    store(fix.ray, 0, turned(own.to_steady, unit(point)))
    fix.range_m = reach_px * lens.baseline_m / disparity
    radius_px = math.sqrt((detection[HALF_WIDTH] ** 2 + detection[HALF_HEIGHT] ** 2) / 2)
    fix.radius_rad = max(radius_px, 0.1) / reach_px
    fix.bearing_sigma_rad = parameters.position_gain * detection[records.POSITION_SIGMA] / reach_px
    gain = parameters.disparity_gain + parameters.disparity_square_gain_per_px * claimed_px
    floor_px = parameters.disparity_floor_px + parameters.disparity_floor_share * disparity
    fix.range_sigma = math.hypot(gain * claimed_px, floor_px) / disparity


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
def _noise(track: Record, parameters: Record, fix: Record) -> Vector:
    """The variances of a fix as this track's. A blob that is too large or too small is off centre too."""
    wrong_rad = fix.radius_rad - track.radius_m / length(vector(track.position_m))
    across = track.across_scatter * (fix.bearing_sigma_rad**2 + (parameters.off_centre * wrong_rad) ** 2)
    return across, across, track.along_scatter * fix.range_sigma**2


@helper
def _odds(state: Record, parameters: Record, table: Record, number: int, row: int, colour: Vector) -> float:
    """That a detection is this track's, against being clutter or a new object."""
    track, fix = table.tracks[number], table.fixes[row]
    ray, position = vector(fix.ray), vector(track.position_m)
    along_m, reach_m = dot(position, ray), 0.3 + _MAX_SPEED_MPS * (state.time_s - track.seen_s)
    if along_m <= 0 or dot(position, position) - along_m**2 > reach_m**2:
        return 0.0
    looks = (length(plus(colour, vector(track.colour), -1.0)) / parameters.colour_sigma) ** 2
    if looks < parameters.gate:
        looks += (math.log(fix.radius_rad * fix.range_m / track.radius_m) / parameters.size_sigma) ** 2
    if not looks < parameters.gate:
        return 0.0
    noise, down = _noise(track, parameters, fix), vector(state.own.down)
    density = likelihood(table.estimates[number], parameters, fix, noise, down)
    return density * math.exp(-looks / 2) / parameters.clutter_density


@helper
def _begin_track(state: Record, parameters: Record, table: Record, number: int, fix: Record) -> None:
    track = table.tracks[number]
    start(table.estimates[number], parameters, state.own, fix, state.time_s)
    track.count, track.unbroken, track.time_s, track.score = 0, 0, state.time_s, parameters.birth_score
    track.across_scatter = track.along_scatter = track.seen_share = 1.0
    track.swelling = track.size_scatter = track.roughness = track.contrast = track.sliding = 0.0
    track.colour[:] = 0.0
    track.radius_m, track.coming, track.alarming = fix.radius_rad * fix.range_m, False, False
    store(track.position_m, 0, scaled(vector(fix.ray), fix.range_m))


@helper
def _correct_track(state: Record, parameters: Record, table: Record, number: int, fix: Record) -> None:
    track, estimates = table.tracks[number], table.estimates[number]
    noise = _noise(track, parameters, fix)
    across, along = correct(estimates, parameters, fix, noise, vector(state.own.down), table.scratch)
    # A flapping bird scatters more than its fixes claim.
    share = max(1 / (track.count + 4), 0.08)
    track.across_scatter = min(max(track.across_scatter * (1 + share * across), 1.0), 25.0)
    track.along_scatter = min(max(track.along_scatter * (1 + share * along), 1.0), 25.0)
    store(track.position_m, 0, vector(estimates[likeliest(estimates)].state))


@helper
def _note_looks(state: Record, track: Record, fix: Record, detection: np.ndarray) -> None:
    """Counts a fix, and updates the track's running means."""
    track.count, track.unbroken, track.seen_s = track.count + 1, track.unbroken + 1, state.time_s
    slow, quick = max(1 / track.count, 0.15), max(1 / track.count, 0.3)
    swelled = math.log(fix.radius_rad * length(vector(track.position_m)) / track.radius_m)
    track.seen_share += 0.1 * (1 - track.seen_share)
    track.swelling += quick * (swelled - track.swelling)
    track.size_scatter += slow * (swelled**2 - track.size_scatter)
    track.roughness += quick * (fix.range_sigma - track.roughness)
    track.radius_m += slow * (fix.radius_rad * fix.range_m - track.radius_m)
    store(track.colour, 0, plus(scaled(vector(track.colour), 1 - slow), vector(detection, BLUE), slow))
    if len(detection) > records.CONTRAST:
        sliding = detection[records.PARALLAX] / detection[DISPARITY] / max(state.elapsed_s, 1e-3)
        track.contrast += quick * (detection[records.CONTRAST] - track.contrast)
        track.sliding += slow * (sliding - track.sliding)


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


@helper
def _predict_tracks(state: Record, parameters: Record, table: Record) -> None:
    for number in range(MAX_TRACKS):
        track, estimates = table.tracks[number], table.estimates[number]
        track.detection = -1
        if state.time_s - track.seen_s > _MAX_COAST_S:
            track.count = 0
        if track.count:
            advance(estimates, parameters, state.own, track.time_s, state.time_s - track.time_s)
            track.time_s = state.time_s
            store(track.position_m, 0, vector(estimates[likeliest(estimates)].state))


@helper
def _likeliest_pair(table: Record, rows: int) -> tuple:
    """An open detection and a free track for it; or the first open detection and -1; or -1 and -1."""
    best, row, number = 1.0, -1, -1
    for each_row in range(rows):
        if table.open[each_row]:
            for each in range(MAX_TRACKS):
                if table.odds[each_row, each] > best and table.tracks[each].detection < 0:
                    best, row, number = table.odds[each_row, each], each_row, each
            if row < 0:
                row = each_row
    return row, number


@helper
def _note_miss(state: Record, parameters: Record, lens: Record, track: Record) -> None:
    """Ends a track that is not where it should be. One that left the view coasts while it is coming."""
    point = turned_back(state.own.to_steady, vector(track.position_m))
    if in_view(lens, point, track.radius_m) or not (track.coming or track.alarming):
        track.score -= min(parameters.miss_cost_per_s * state.elapsed_s, parameters.max_miss_cost)
        track.unbroken, track.seen_share = 0, 0.9 * track.seen_share
    if track.score + parameters.alarm_score * track.alarming < 0:
        track.count = 0


@kernel
def follow_detections(
    states: np.ndarray, parameter_sets: np.ndarray, tables: np.ndarray, detections: np.ndarray
) -> None:
    """Gives each detection to its likeliest track, likeliest pairs first, and starts a track for the rest."""
    state, parameters, table = states[0], parameter_sets[0], tables[0]
    lens, tracks = table.lens, table.tracks
    _predict_tracks(state, parameters, table)
    for row in range(len(detections)):
        detection = detections[row]
        table.open[row] = detection[DISPARITY] >= 0.25 * lens.search_scale and not _is_suppressed(
            detections, row
        )
        if table.open[row]:
            _measure(lens, parameters, state.own, detection, table.fixes[row])
            for number in range(MAX_TRACKS):
                colour, used = vector(detection, BLUE), tracks[number].count > 0
                table.odds[row, number] = (
                    _odds(state, parameters, table, number, row, colour) if used else 0.0
                )
    while True:
        row, number = _likeliest_pair(table, len(detections))
        if row < 0:
            break
        table.open[row], fix = False, table.fixes[row]
        if number >= 0:
            _correct_track(state, parameters, table, number, fix)
            gain = min(math.log(table.odds[row, number]), parameters.max_miss_cost)
            tracks[number].score = min(tracks[number].score + gain, parameters.max_score)
        else:
            number = _free_track(tracks)
            if number < 0:
                continue
            _begin_track(state, parameters, table, number, fix)
        tracks[number].detection = row
        _note_looks(state, tracks[number], fix, detections[row])
    for track in tracks:
        if track.count and track.detection < 0:
            _note_miss(state, parameters, lens, track)
