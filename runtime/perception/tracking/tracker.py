"""The one place that turns evidence into a threat: time to contact, miss distance, alarm and escape."""

import math
from typing import Dict, Optional

import numpy as np

from ....kernels import records
from ....kernels.records import BLOB_FIELDS
from ...camera.frame import Rig
from ..evidence import Evidence
from ..settings import AlarmSettings
from ..threat import FreeSpace, Threat
from . import passes
from .danger import LIMITS
from .report import FOUND, threat_in
from .state import STATE
from .table import MAX_DETECTIONS, Table
from .tracks import follow_detections

LONGEST_GAP_S = 0.35  # past this, two frames are not compared
_SHORTEST_GAP_S = 1e-6  # nor under this, where a rate would overflow
_MAX_SPOTTED = 16
_NO_ATTITUDE = np.eye(3)
_NOWHERE = np.zeros(4, np.float32)


class Tracker:
    """For each frame, call `expect`, hand its forecast to the detector, and `update` with the evidence."""

    def __init__(self, rig: Rig, alarm: AlarmSettings, camera_to_body: np.ndarray) -> None:
        self._state = np.zeros(1, STATE)
        self._state["limits"] = tuple(getattr(alarm, name) for name in LIMITS.names or ())
        self.own, self._report = self._state["own"], self._state["report"][0]
        self._camera_to_body = camera_to_body
        self._sighted, self._outlined, self._spotted = Table(rig, False), Table(rig, True), Table(rig, True)
        self._boxes = np.zeros((_MAX_SPOTTED, BLOB_FIELDS), np.float32)
        self._expected = np.zeros(records.EXPECTED_FIELDS, np.float32)
        self.inverse_depth: Optional[np.ndarray] = None  # as in the last evidence
        self.time_s = -math.inf
        self.lone_eye: Optional[float] = None  # as in the last evidence
        self.mounting_error_deg = 0.0  # how far the camera is turned from its settings, once that can be told

    def expect(self, time_s: float, attitude: Optional[np.ndarray]) -> np.ndarray:
        """`attitude` is the autopilot's 3 x 3 rotation from body axes to north, east, down."""
        elapsed_s, self.time_s = time_s - self.time_s, time_s
        if not follows(elapsed_s):
            elapsed_s = 0.0
            self._start_afresh()
        known, table = attitude is not None, self._sighted if self.lone_eye is None else self._outlined
        turn = np.ascontiguousarray(attitude, np.float64) if known else _NO_ATTITUDE
        passes.forecast(self._state, table.whole, time_s, elapsed_s, turn, known, self._expected)
        return self._expected

    def update(self, evidence: Evidence) -> Optional[Threat]:
        self.lone_eye, self.inverse_depth, self._report[FOUND] = evidence.lone_eye, evidence.inverse_depth, 0
        state = self._state
        if evidence.motion is not None:
            self.mounting_error_deg = passes.follow_motion(state, evidence.motion, self._expected)
        chance = 0.5 if evidence.network is None else evidence.network
        attended = _NOWHERE if evidence.network_box is None else evidence.network_box
        if evidence.detections is not None:
            self._follow(self._sighted, evidence.detections)
            passes.judge_detections(state, self._sighted.whole, evidence.detections, evidence.inverse_depth)
        if evidence.blobs is not None:
            self._follow(self._outlined, evidence.blobs)
            passes.judge_blobs(state, self._outlined.whole, evidence.blobs, chance, attended)
        if evidence.looms is not None:
            passes.judge_surfaces(state, self._outlined.whole, evidence.looms, chance, attended)
        if evidence.uav_boxes is not None:
            passes.boxes_to_blobs(evidence.uav_boxes, self._boxes)
            self._follow(self._spotted, self._boxes)
            passes.judge_blobs(state, self._spotted.whole, self._boxes, 0.5, _NOWHERE)
        threat = self.threat
        return threat if evidence.verdict is None or (threat and threat.alarm) else evidence.verdict

    @property
    def threat(self) -> Optional[Threat]:
        """The last frame's, but for a published model's verdict."""
        return threat_in(self._report)

    @property
    def free_space(self) -> FreeSpace:
        """The last frame's."""
        radius_m = self._state["limits"]["radius_m"].item()
        return FreeSpace(self.inverse_depth, self._sighted.whole["lens"], self._camera_to_body, radius_m)

    @property
    def tables(self) -> Dict[str, Table]:
        """The tables of tracks, by the names under which recordings store them."""
        return {"sighted": self._sighted, "outlined": self._outlined, "spotted": self._spotted}

    @property
    def arrays(self) -> Dict[str, np.ndarray]:
        """Its memory, but for the public attributes, by the names under which checkpoints store it."""
        tables = {name: table.whole for name, table in self.tables.items()}
        return {"state": self._state, "forecast": self._expected, "boxes": self._boxes, **tables}

    def _follow(self, table: Table, detections: np.ndarray) -> None:
        if len(detections) > MAX_DETECTIONS:
            raise ValueError(f"a detector may report {MAX_DETECTIONS} detections, not {len(detections)}")
        follow_detections(self._state, table.whole, detections)

    def _start_afresh(self) -> None:
        for table in (self._sighted, self._outlined, self._spotted):
            table.clear()
        self._state["membrane"] = self._state["own"] = 0
        self.own["to_steady"], self.own["to_body"] = _NO_ATTITUDE, self._camera_to_body


def follows(elapsed_s: float) -> bool:
    """Whether a frame that comes this long after another can be compared with it."""
    return _SHORTEST_GAP_S < elapsed_s <= LONGEST_GAP_S
