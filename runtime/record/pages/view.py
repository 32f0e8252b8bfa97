"""What the live view shows. It lives in the recorder's process, and draws only while it is watched."""

import threading
import time
from collections import deque
from operator import itemgetter
from typing import Any, Deque, Dict, List, NamedTuple, Optional, Sequence, Tuple

import cv2
import msgspec
import numpy as np

from ...camera.frame import Rig
from ...flight.vehicle import Vehicle
from ...perception.evidence import Evidence
from ...perception.threat import Vector
from ..flight.alarms import Alarm, AlarmLog, DodgeArrow, describe
from ..flight.images import data_url, downscaled
from ..flight.messages import FrameDecision
from ..flight.overlay import overlay_of, svg_paths
from ..writer import LogWriter
from .server import ViewServer

_WINDOW_S = 5.0  # of the rate and the latencies
_STOPPED_S = 0.5  # without a frame, after which there is no rate
_HELD_S = 4.0  # an alarm stays in the banner, as it may be over before the pilot looks
_NEXT_FRAME_S = 0.04
_OLD_S = 0.5  # of a picture, which must not pass for a live one
_CLIPPED = 250
_NEAREST_M, _FARTHEST_M = 1.0, 20.0  # the ends of the depth map's colours
_UNKNOWN_BGR = (34, 27, 22)


class _Snapshot(NamedTuple):
    images: Dict[int, np.ndarray]  # by eye
    decision: FrameDecision
    arrow: Optional[DodgeArrow]
    evidence: Evidence


class LiveView:
    """Keeps the latest of a flight, and serves it as the page's state."""

    def __init__(self, listener: int, writer: Optional[LogWriter], alarm_log: AlarmLog) -> None:
        """`alarm_log` has taken each decision before the view is given it."""
        self._writer, self._alarm_log = writer, alarm_log
        self._cameras: Dict[str, int] = {}
        self._lock, self._drawing = threading.Condition(), threading.Lock()
        self._frames: Deque[FrameDecision] = deque()
        self._lines: Deque[Tuple[float, str, bool]] = deque(maxlen=8)
        self._decision: Optional[FrameDecision] = None
        self._alarms: Deque[Alarm] = deque(maxlen=5)  # the latest first
        self._vehicle: Optional[Vehicle] = None
        self._counts, self._heading, self._heard_s = alarm_log.counts, "", time.monotonic()
        self._snapshot: Optional[_Snapshot] = None
        self._drawn: Tuple[Optional[_Snapshot], Dict[str, Any]] = None, {}
        self._server = ViewServer(listener, self._state)

    def set_cameras(self, rig: Rig, camera_to_body: Sequence[Vector]) -> None:
        self._rig, self._to_body = rig, camera_to_body
        self._cameras = {"width": rig.width, "height": rig.height, "eyes": rig.eyes}

    def update(self, decision: FrameDecision, vehicle: Vehicle) -> None:
        with self._lock:
            self._decision, self._vehicle, self._heard_s = decision, vehicle, time.monotonic()
            if decision.captured_s is not None:
                self._frames.append(decision)
            while self._frames and self._frames[0].time_s < decision.time_s - _WINDOW_S:
                self._frames.popleft()
            self._counts, self._heading = self._alarm_log.counts, self._alarm_log.heading
            if alarm := self._alarm_log.alarm:
                if self._alarms and self._alarms[0].number == alarm.number:
                    self._alarms.popleft()
                self._alarms.appendleft(alarm)
            self._lock.notify_all()

    def set_images(
        self,
        images: Sequence[np.ndarray],
        eyes: List[int],
        decision: FrameDecision,
        evidence: Evidence,
    ) -> None:
        self._snapshot = _Snapshot(
            {eye: images[eye].copy() for eye in eyes}, decision, self._alarm_log.arrow, evidence
        )

    def add_log_line(self, time_s: float, text: str, urgent: bool) -> None:
        with self._lock:
            self._lines.appendleft((time_s, text, urgent))

    def close(self) -> None:
        self._server.shutdown()
        self._server.server_close()  # the port is free while the last frames are still being written

    def _state(self) -> bytes:
        with self._lock:
            self._lock.wait(_NEXT_FRAME_S)  # the loop has just handed one over, and rests while this is drawn
            decision, vehicle, counts, heading = self._decision, self._vehicle, self._counts, self._heading
            frames, lines, alarms = list(self._frames), list(self._lines), list(self._alarms)
            silent_s = time.monotonic() - self._heard_s
        state: Dict[str, Any] = {**self._cameras}
        if writer := self._writer:
            place, megabytes = str(writer.path or ""), writer.saved_bytes / 1e6
            state["recorder"] = {"place": place, "megabytes": megabytes, "problem": writer.problem}
        if vehicle and vehicle.heard:
            state["autopilot"] = {
                "name": vehicle.firmware.name,
                "mode": vehicle.firmware.mode_name(vehicle.mode),
                "armed": vehicle.armed,
                "height_m": vehicle.height_m if vehicle.fresh else None,
                "switch": vehicle.switch,
            }
        if decision:
            now_s = decision.time_s + silent_s
            state.update(_rates(frames, decision.time_s), frame=decision.frame, silent_s=silent_s, **counts)
            state.update(age_ms=decision.age_ms, skew_ms=decision.skew_ms)
            state["banner"] = _banner(decision, alarms[0] if alarms else None, heading, bool(self._cameras))
            state["lines"] = sorted([(now_s - time_s, *line) for time_s, *line in lines], key=itemgetter(0))
            state["recent_alarms"] = [
                (each.number, now_s - each.start_s, each.outcome, describe(each.threat), each.warned_only)
                for each in alarms
            ]
            if decision.captured_s is not None:
                fresh = (snapshot := self._snapshot) and decision.time_s < snapshot.decision.time_s + _OLD_S
                state.update(self._pictures() if fresh else {"paused": True})
        return msgspec.json.encode(state)

    def _pictures(self) -> Dict[str, Any]:
        """Draws the latest snapshot, once however many are watching."""
        with self._drawing:
            if (snapshot := self._snapshot) and snapshot is not self._drawn[0]:
                ideal = self._rig._replace(source_px=None)
                overlay = overlay_of(
                    snapshot.decision, snapshot.arrow, snapshot.evidence, ideal, self._to_body
                )
                inverse_depth = snapshot.evidence.inverse_depth
                drawn = {
                    "pictures": [self._eye(eye, snapshot.images.get(eye)) for eye in range(ideal.eyes)],
                    "depth": None if inverse_depth is None else data_url(depth_colours(inverse_depth), "png"),
                    "overlay": {"alarm": overlay.alarm, "paths": svg_paths(overlay, ideal)},
                    "horizon": self._horizon(snapshot.decision),
                }
                self._drawn = snapshot, drawn
            return self._drawn[1]

    def _eye(self, eye: int, image: Optional[np.ndarray]) -> Optional[Dict[str, Any]]:
        """Returns one eye's rectified picture, with its exposure and sharpness."""
        if image is None:
            return None
        if self._rig.source_px is not None:
            image = cv2.remap(image, self._rig.source_px[eye], None, cv2.INTER_LINEAR)  # type: ignore[call-overload]
        image = downscaled(image)
        grey = cv2.cvtColor(image, cv2.COLOR_BGR2GRAY)
        return {
            "address": data_url(image),
            "brightness": cv2.mean(grey)[0] / 255,
            "clipped": float(np.mean(grey >= _CLIPPED)),
            "sharpness": cv2.meanStdDev(cv2.Laplacian(grey, cv2.CV_16S))[1].item(),
        }

    def _horizon(self, decision: FrameDecision) -> Optional[List[float]]:
        """Returns the horizon's row at the picture's two edges, by the autopilot and [mount]."""
        if decision.attitude is None:
            return None
        rig = self._rig
        right, down, ahead = np.dot(decision.attitude[2], self._to_body).tolist()
        if abs(down) < 0.1:
            return None
        return [
            rig.centre_y_px - (right * (x - rig.centre_x_px) + ahead * rig.focal_px) / down
            for x in (0, rig.width)
        ]


def depth_colours(inverse_depth: np.ndarray) -> np.ndarray:
    """Colours a depth map from red (near) to blue (far), on a logarithmic scale."""
    span = _FARTHEST_M / _NEAREST_M
    share = np.log(np.clip(inverse_depth * _FARTHEST_M, 1, span)) / np.log(span)
    colours = cv2.applyColorMap((25 + 215 * share).astype(np.uint8), cv2.COLORMAP_TURBO)
    colours[inverse_depth < 0] = _UNKNOWN_BGR
    return colours


def _banner(
    decision: FrameDecision, alarm: Optional[Alarm], heading: str, watching: bool
) -> Tuple[str, str, str]:
    """Returns the banner's CSS class, headline and second line. `heading` is the present dodge's."""
    reaction, inhibit_reason = decision.reaction, decision.camera_inhibit_reason
    if not watching:
        return "warn", "Not watching yet", inhibit_reason or ""
    alarming = bool(decision.threat and decision.threat.alarm)
    if alarm and (alarming or heading or (not inhibit_reason and decision.time_s < alarm.end_s + _HELD_S)):
        detail = f"Alarm {alarm.number}: {describe(alarm.threat)}"
        if heading:
            return "moving", f"DODGING {heading}", detail
        if alarm.flown:
            verb, _, way = alarm.flown.text.partition(" ")
            rest = f". {alarm.outcome}" * (len(alarm.responses) > 1)
            return "moving", f"{verb.upper()} {way}".strip(), detail + rest
        if alarm.warned_only:
            return "warning", "ALARM: WARNING ONLY", f"{alarm.outcome}. {detail}"
        return "moving", "ALARM", f"{alarm.outcome}. {detail}"
    if inhibit_reason:
        return "bad", "Standing down", inhibit_reason
    if reaction.acted:
        return "warn", "jink has the aircraft", reaction.action
    if reaction.standing_down:
        return "warn", "Watching, but will not dodge", reaction.standing_down
    return "good", "Ready to dodge", ""


def _rates(frames: Sequence[FrameDecision], now_s: float) -> Dict[str, Any]:
    if not frames or now_s > frames[-1].time_s + _STOPPED_S:
        return {"fps": 0.0}
    if len(frames) < 2 or frames[-1].time_s <= frames[0].time_s:
        return {}
    p50_ms, p99_ms = np.percentile([each.latency_ms for each in frames], [50, 99]).tolist()
    return {
        "fps": (len(frames) - 1) / (frames[-1].time_s - frames[0].time_s),
        "skipped": frames[-1].frame - frames[0].frame + 1 - len(frames),
        "p50_ms": p50_ms,
        "p99_ms": p99_ms,
    }
