"""The tracker's kernels: one pass over the tracks for each kind of evidence.

`states` and `tables` each hold one record: a `state.STATE` and a `table.TABLE`.
"""

import math

import numpy as np

from ....kernels import records
from ....kernels.records import CONTRAST
from ....kernels.simt import helper, kernel
from .by_size import judge_by_size, note_blob
from .danger import judge
from .looming import judge_looms, strongest_loom
from .mounting import compare_turns, mounting_error_deg
from .obstacles import watch_path
from .own_motion import forecast_motion, update_motion
from .path_fit import position_at
from .report import offer
from .table import NOMINAL_RADIUS_M
from .tracks import MAX_TRACKS, pixel_of, retire
from .vectors import Record, turned_back, vector

_SPOTTED_CONTRAST = 10.0  # the spotter has already told it from the scenery
_READY_ODDS, _MAX_BELIEF = 2.0, 5.0  # the network reaches these log odds for much that is harmless


@kernel
def forecast(
    states: np.ndarray,
    tables: np.ndarray,
    time_s: float,
    elapsed_s: float,
    attitude: np.ndarray,
    has_attitude: bool,
    expected: np.ndarray,
) -> None:
    """Begins a frame."""
    own, tracks, paths = states[0].own, tables[0].tracks, tables[0].paths
    states[0].time_s, states[0].elapsed_s = time_s, elapsed_s
    forecast_motion(own, elapsed_s, attitude, has_attitude, expected)
    expected[records.PREDICTIONS :] = 0.0
    ceiling = math.inf
    for slot in range(records.MAX_PREDICTIONS):
        best, most = -1, 0.15
        for number in range(len(tracks)):
            if tracks[number].count and most < tracks[number].urgency < ceiling:
                best, most = number, tracks[number].urgency
        if best < 0:
            break
        first, ceiling = records.PREDICTIONS + slot * records.PREDICTION_FIELDS, most
        ahead = position_at(paths[best].state, vector(own.down), time_s - paths[best].time_s)
        # Tracks travel with the camera, and predicted ROIs do not.
        point = turned_back(own.to_steady, ahead)
        for axis in range(3):
            expected[first + axis] = point[axis] + expected[records.TRANSLATION + axis]
        expected[first + 3] = tracks[best].radius_m


@kernel
def follow_motion(states: np.ndarray, motion: np.ndarray, expected: np.ndarray) -> float:
    """Returns the mounting's error in degrees."""
    state = states[0]
    update_motion(state.own, state.elapsed_s, motion)
    if state.own.felt_turn and state.own.supported:
        compare_turns(state.mounting, state.elapsed_s, expected, motion)
    return mounting_error_deg(state.mounting)


@helper
def _is_shown(track: Record, danger: Record) -> bool:
    return danger.alarm or (danger.known and (track.detection >= 0 or danger.ttc_s < math.inf))


@kernel
def judge_detections(
    states: np.ndarray, tables: np.ndarray, detections: np.ndarray, inverse_depth: np.ndarray
) -> None:
    state, table = states[0], tables[0]
    watch_path(state, table.lens, inverse_depth, table.surface)
    if table.surface.known:
        offer(state, table.lens, table.surface, detections, -1)
    for number in range(MAX_TRACKS):
        track, danger = table.tracks[number], table.dangers[number]
        if track.count:
            retire(state, table.lens, track, table.paths[number])
        if track.count:
            judge(state, table, number)
            if _is_shown(track, danger):
                offer(state, table.lens, danger, detections, track.detection)


@helper
def _belief(chance: float, box: np.ndarray, x: float, y: float, reach_px: float) -> float:
    """How far the network vouches for what lies at (x, y), from -1 up: only for what it attends to."""
    odds = math.log((chance + 1e-4) / (1.0001 - chance))
    odds = min(max(1.5 * (odds - _READY_ODDS), min(odds, 0.0)), _MAX_BELIEF)
    away_px = math.hypot(box[0] + box[2] / 2 - x, box[1] + box[3] / 2 - y)
    return max(odds if box[2] == 0 or away_px < reach_px else min(odds, 0.0), -1.0)


@kernel
def judge_blobs(
    states: np.ndarray, tables: np.ndarray, blobs: np.ndarray, chance: float, attended: np.ndarray
) -> None:
    """`chance` and the box `attended` are the network's. A half is no evidence, and no width no place."""
    state, table = states[0], tables[0]
    lens = table.lens
    for number in range(MAX_TRACKS):
        track, path, danger = table.tracks[number], table.paths[number], table.dangers[number]
        if track.count:
            retire(state, lens, track, path)
        if not track.count:
            continue
        if track.detection >= 0:
            note_blob(track, blobs[track.detection], state.elapsed_s)
        x, y, zoom = pixel_of(lens, turned_back(state.own.to_steady, vector(path.state)))
        belief = _belief(chance, attended, x, y, 1.5 * NOMINAL_RADIUS_M * zoom + 0.05 * lens.focal_px)
        judge_by_size(state, table, number, min(belief, 3.0))
        # With no depth, what does not grow is only worth a mention if it is plainly an object.
        if _is_shown(track, danger) and (danger.ttc_s < math.inf or track.contrast > 3):
            offer(state, lens, danger, blobs, track.detection)


@kernel
def judge_surfaces(
    states: np.ndarray, tables: np.ndarray, looms: np.ndarray, chance: float, attended: np.ndarray
) -> None:
    state, lens, danger, box = states[0], tables[0].lens, tables[0].surface, states[0].box
    poll, belief = strongest_loom(lens, looms, box), 0.0
    if poll[4] > 0:
        reach_px = 0.75 * max(box[2] - box[0], box[3] - box[1]) + 0.05 * lens.focal_px
        belief = _belief(chance, attended, (box[0] + box[2]) / 2, (box[1] + box[3]) / 2, reach_px)
    judge_looms(state, lens, poll, belief, danger)
    if danger.known:
        offer(state, lens, danger, looms, -1)


@kernel
def boxes_to_blobs(boxes: np.ndarray, blobs: np.ndarray) -> None:
    """Turns the spotter's boxes into blobs."""
    blobs[:] = 0.0
    for row in range(min(len(boxes), len(blobs))):
        blob, half_x, half_y = blobs[row], boxes[row, 2] / 2, boxes[row, 3] / 2
        radius_px = math.sqrt((half_x**2 + half_y**2) / 2)
        if half_x > 0 and abs(boxes[row, 0]) + abs(boxes[row, 1]) + radius_px < math.inf:
            blob[records.X], blob[records.Y] = (
                boxes[row, 0] + half_x - 0.5,
                boxes[row, 1] + half_y - 0.5,
            )
            blob[records.HALF_WIDTH], blob[records.HALF_HEIGHT] = half_x, half_y
            blob[records.DISPARITY], blob[records.DISPARITY_SIGMA] = radius_px, 0.3 + 0.05 * radius_px
            blob[records.AREA], blob[records.POSITION_SIGMA] = half_x * half_y, 0.4 + 0.04 * radius_px
            blob[CONTRAST] = _SPOTTED_CONTRAST
