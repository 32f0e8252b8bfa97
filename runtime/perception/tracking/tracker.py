"""The one place that turns evidence into a threat: time to contact, miss distance, alarm and escape."""

import math
from typing import Optional

import numpy as np

from ....kernels import records
from ....kernels.team import helper, kernel
from ...camera.rig import Rig
from ..evidence import Evidence
from ..settings import AlarmSettings
from ..stereo import search_scale
from ..threat import Threat, Vector
from .danger import DANGER, LIMITS, judge
from .mounting import MOUNTING, compare_turns, mounting_error_deg
from .obstacles import BINS, MOST_SWEEPS, SWEEP, free_metres, watch_path
from .own_motion import OWN_MOTION, forecast_motion, update_motion
from .path_fit import FIX, MOST_FIXES, PATH, position_at
from .tracks import LENS, MOST_TRACKS, TRACK, follow_sightings, pixel_of, retire
from .vectors import Record, store, turned, turned_back, vector

MOST_SIGHTINGS = 64
LONGEST_GAP_S = 0.35  # past this, two frames are not compared
_SHORTEST_GAP_S = 1e-6  # nor under this, where a rate would overflow

# The report: these, then the escape, the miss and the velocity in body axes.
_MOUNTING, _ALARM, _FIXED, _DEPTH, _TTC, _BOX, _VECTORS = 0, 1, 2, 3, 4, 5, 9
_REPORT_FIELDS = _VECTORS + 9
_NO_ATTITUDE = np.eye(3)


@kernel
def _forecast(
    owns: np.ndarray,
    time_s: float,
    elapsed_s: float,
    attitude: np.ndarray,
    has_attitude: bool,
    tracks: np.ndarray,
    paths: np.ndarray,
    expected: np.ndarray,
) -> None:
    own = owns[0]
    forecast_motion(own, elapsed_s, attitude, has_attitude, expected)
    expected[records.HINTS :] = 0.0
    ceiling = math.inf
    for hint in range(records.MOST_HINTS):
        best, most = -1, 0.15
        for number in range(len(tracks)):
            if tracks[number].count and most < tracks[number].urgency < ceiling:
                best, most = number, tracks[number].urgency
        if best < 0:
            break
        first, ceiling = records.HINTS + hint * records.HINT_FIELDS, most
        ahead = position_at(paths[best].state, vector(own.down), time_s - paths[best].time_s)
        # Tracks travel with the camera, and hints do not.
        point = turned_back(own.to_steady, ahead)
        for axis in range(3):
            expected[first + axis] = point[axis] + expected[records.TRAVEL + axis]
        expected[first + 3] = tracks[best].radius_m


@helper
def _report(
    lens: Record, own: Record, danger: Record, sightings: np.ndarray, row: int, report: np.ndarray
) -> None:
    point = turned_back(own.to_steady, vector(danger.position_m))
    x, y, zoom = pixel_of(lens, point)
    half_x = half_y = danger.radius_m * zoom
    if row >= 0:
        x, y = sightings[row, records.X], sightings[row, records.Y]
        half_x, half_y = sightings[row, records.HALF_WIDTH], sightings[row, records.HALF_HEIGHT]
    left, top = max(round(x + 0.5 - half_x), 0.0), max(round(y + 0.5 - half_y), 0.0)
    right, bottom = min(round(x + 0.5 + half_x), lens.width), min(round(y + 0.5 + half_y), lens.height)
    report[_ALARM] = danger.alarm
    report[_FIXED] = danger.fixed
    report[_DEPTH] = point[2]
    report[_TTC] = danger.ttc_s
    report[_BOX], report[_BOX + 1], report[_BOX + 2], report[_BOX + 3] = left, top, right - left, bottom - top
    for number, steady in enumerate(
        (vector(danger.escape), vector(danger.miss_m), vector(danger.velocity_mps))
    ):
        store(report, _VECTORS + 3 * number, turned(own.to_body, turned_back(own.to_steady, steady)))


@helper
def _rank(danger: Record) -> tuple:
    """The least is the most urgent: an alarm, then the soonest, then the nearest."""
    position = vector(danger.position_m)
    return not danger.alarm, danger.ttc_s, position[0] ** 2 + position[1] ** 2 + position[2] ** 2


@kernel
def _update(
    time_s: float,
    elapsed_s: float,
    motion: np.ndarray,
    sightings: np.ndarray,
    nearness: np.ndarray,
    lenses: np.ndarray,
    limits: np.ndarray,
    expected: np.ndarray,
    mountings: np.ndarray,
    owns: np.ndarray,
    tracks: np.ndarray,
    rings: np.ndarray,
    paths: np.ndarray,
    dangers: np.ndarray,
    sweeps: np.ndarray,
    fixes: np.ndarray,
    costs: np.ndarray,
    bins: np.ndarray,
    report: np.ndarray,
) -> bool:
    lens, own = lenses[0], owns[0]
    update_motion(own, elapsed_s, motion)
    if own.felt_turn and own.supported:
        compare_turns(mountings[0], elapsed_s, expected, motion)
        report[_MOUNTING] = mounting_error_deg(mountings[0])
    follow_sightings(lens, own, time_s, sightings, tracks, rings, paths, fixes, costs, bins[2, :7])
    watch_path(lens, limits[0], own, time_s, nearness, sweeps, bins[:2], dangers[MOST_TRACKS])
    worst = MOST_TRACKS if dangers[MOST_TRACKS].known else -1
    for number in range(MOST_TRACKS):
        track, danger = tracks[number], dangers[number]
        if track.count:
            retire(lens, own, time_s, elapsed_s, track, paths[number])
        if track.count:
            judge(limits[0], own, time_s, track, paths[number], paths[MOST_TRACKS:], danger)
            shown = danger.alarm or (danger.known and (track.sighting >= 0 or danger.ttc_s < math.inf))
            if shown and (worst < 0 or _rank(danger) < _rank(dangers[worst])):
                worst = number
    if worst >= 0:
        _report(
            lens,
            own,
            dangers[worst],
            sightings,
            tracks[worst].sighting if worst < MOST_TRACKS else -1,
            report,
        )
    return worst >= 0


class Tracker:
    """For each frame, call `expect`, hand its forecast to the detector, and `update` with the evidence."""

    def __init__(self, rig: Rig, alarm: AlarmSettings, camera_to_body: np.ndarray) -> None:
        self._lens = np.array([(*rig[:6], search_scale(rig))], LENS)
        self._limits = np.array([tuple(getattr(alarm, name) for name in LIMITS.names or ())], LIMITS)
        self._radius_m = alarm.radius_m
        self._camera_to_body = camera_to_body
        self._own = np.zeros(1, OWN_MOTION)
        self._tracks = np.zeros(MOST_TRACKS, TRACK)
        self._paths = np.zeros(MOST_TRACKS + 2, PATH)  # the last two are scratch
        self._dangers = np.zeros(MOST_TRACKS + 1, DANGER)  # the last is the obstacle in the path
        self._bins = np.zeros((3, BINS))
        self._report = np.zeros(_REPORT_FIELDS)
        self._expected = np.zeros(records.EXPECTED_FIELDS, np.float32)
        rings, sweeps = np.zeros((MOST_TRACKS, MOST_FIXES), FIX), np.zeros(MOST_SWEEPS, SWEEP)
        scratch = np.zeros(MOST_SIGHTINGS, FIX), np.zeros((MOST_SIGHTINGS, MOST_TRACKS + 1)), self._bins
        self._state = (
            *(self._lens, self._limits, self._expected, np.zeros(1, MOUNTING), self._own),
            *(self._tracks, rings, self._paths, self._dangers, sweeps, *scratch, self._report),
        )
        self._nearness: Optional[np.ndarray] = None
        self._time_s, self._elapsed_s = -math.inf, 0.0

    def expect(self, time_s: float, attitude: Optional[np.ndarray]) -> np.ndarray:
        """`attitude` is the autopilot's 3 x 3 rotation from body axes to north, east, down."""
        self._elapsed_s = time_s - self._time_s
        self._time_s = time_s
        if not _SHORTEST_GAP_S < self._elapsed_s <= LONGEST_GAP_S:
            self._start_afresh()
        known = attitude is not None
        turn = np.ascontiguousarray(attitude, np.float64) if known else _NO_ATTITUDE
        _forecast(self._own, time_s, self._elapsed_s, turn, known, self._tracks, self._paths, self._expected)
        return self._expected

    def update(self, evidence: Evidence) -> Optional[Threat]:
        if evidence.sightings is None:
            return evidence.verdict
        if len(evidence.sightings) > MOST_SIGHTINGS:
            raise ValueError(
                f"a detector may report {MOST_SIGHTINGS} sightings, not {len(evidence.sightings)}"
            )
        self._nearness = evidence.nearness
        if not _update(
            self._time_s,
            self._elapsed_s,
            evidence.motion,
            evidence.sightings,
            evidence.nearness,
            *self._state,
        ):
            return None
        _, alarm, fixed, depth_m, ttc_s, x, y, width, height, *parts = self._report.tolist()
        box = (int(x), int(y), int(width), int(height)) if min(width, height, depth_m) > 0 else None
        if ttc_s == math.inf:
            return Threat(False, box, depth_m, None)
        escape, miss_m, velocity_mps = ((parts[i], parts[i + 1], parts[i + 2]) for i in (0, 3, 6))
        return Threat(
            bool(alarm), box, depth_m, ttc_s, escape if alarm else None, bool(fixed), miss_m, velocity_mps
        )

    @property
    def mounting_error_deg(self) -> float:
        """How far the camera is turned from where the settings put it. Zero until that can be told."""
        return self._report.item(_MOUNTING)

    def room(self, direction: Vector) -> float:
        """The free metres that the last frame shows along a body-frame unit vector. Unseen counts as free."""
        if self._nearness is None:
            return math.inf
        heading = tuple(np.dot(direction, self._camera_to_body).tolist())
        return free_metres(self._lens, self._nearness, heading, self._radius_m, self._bins)

    def _start_afresh(self) -> None:
        self._elapsed_s = 0.0
        for state in (self._own, self._tracks, self._dangers):
            state.fill(0)
        self._own["to_steady"], self._own["to_body"] = _NO_ATTITUDE, self._camera_to_body
