"""Closed-loop trials: jink's real loop flies a simulated copter, whose camera sees a simulated scene."""

import logging
import math
import time
from contextlib import ExitStack
from itertools import count, zip_longest
from pathlib import Path
from typing import Any, Callable, Dict, Iterator, List, NamedTuple, Optional, Sequence, Tuple

import cv2
import numpy as np

from ...camera.frame import Frame, FrameEvent
from ...flight import geometry as g
from ...flight.settings import FlightSettings
from ...loop import Outcome, run_loop
from ...perception.reflex import Reflex
from ...perception.threat import Box, Threat
from ...record.flight.recorder import FlightRecorder
from ...record.settings import RecordSettings
from ...settings import Settings
from ..aircraft.airframes import AIRFRAMES, Airframe
from ..aircraft.autopilot import Autopilot
from ..aircraft.copter import Copter
from ..aircraft.lockstep import Lockstep
from ..scenes.bodies import Body
from ..scenes.geometry import Pose, project, rotation_matrix
from ..scenes.motion import AIRCRAFT_RADIUS_M, CameraPath
from ..scenes.scene import HARMLESS, Scene, SimOptions, make_scene
from .scoring import score_alarms

CLEAR_M = 3.0  # flight.clear_m; the scenes' pillars stand this far to the side
CAPTURE_LATENCY_S = 1 / 60  # from the middle of an exposure until the command can leave
_CONNECT_S = 3.0  # before the scene starts, for jink to find the autopilot and read its parameters
_RUN_OUT_S = 0.7  # flown on after the last frame
_MOUNT_ERROR_RAD = math.radians(0.7)
_SAMPLE_S = 0.001
_RECORD = RecordSettings(lossless="never", preview_hz=60)  # a scene can be rendered again
_COMMANDS = ("COMMAND_LONG", "SET_POSITION_TARGET_LOCAL_NED")


class FlightTrace(NamedTuple):
    """The record of one airframe's flight through one scene."""

    alarms: List[Tuple[float, Threat]]
    boxed: List[int]  # the frames whose alarm has an object's centre in its box
    latencies_ms: List[float]  # of each frame
    command_ms: Optional[float]  # from the decision to dodge until its mode and setpoint are written
    times_s: np.ndarray
    track_m: np.ndarray  # where the aircraft was at those times


class _HoveringCopter(Copter):
    """A copter with the scene's vibration and drift added, and a slightly misaligned camera."""

    def __init__(self, airframe: Airframe, path: CameraPath, mount: np.ndarray) -> None:
        super().__init__(airframe, time_s=-_CONNECT_S)
        self._path, self._mount = path, mount

    def attitude(self, time_s: float) -> g.Quaternion:
        x, y, z = cv2.Rodrigues(self._path.pose(time_s).rotation)[0].ravel().tolist()
        return g.multiply(super().attitude(time_s), g.from_rotation_vector((x, y, z)))

    def pose(self, time_s: float) -> Pose:
        position_m, rotation = super().pose(time_s)
        return Pose(position_m + self._path.position(time_s), rotation @ self._mount)


class _SharedCamera:
    """Caches the last frame, so that it is rendered once for all aircraft that have not yet moved."""

    def __init__(self, scene: Scene) -> None:
        self._scene = scene
        self._key: Any = None

    def capture(self, time_s: float, copter: Copter) -> Frame:
        if self._key != (time_s, copter.state):
            self._key, self._frame = (time_s, copter.state), self._scene.render(time_s, copter.pose)
        return self._frame


class _Run:
    """One simulated aircraft, with its own instance of jink."""

    def __init__(self, scene: Scene, airframe: Airframe, settings: Settings) -> None:
        mount = rotation_matrix(np.random.default_rng(scene.seed).normal(0, _MOUNT_ERROR_RAD, 3))
        self._scene, self._copter = scene, _HoveringCopter(airframe, scene.path, mount)
        self._reflex = Reflex(scene.rig, settings, scene.mask)
        self.world = Lockstep(Autopilot(self._copter), settings.flight)
        self._captured_s = self._written_s = 0.0  # on the real clock

    def fly(
        self, camera: _SharedCamera, on_frame: Callable[[Outcome], None], recorder: FlightRecorder
    ) -> Iterator[None]:
        """A generator that yields after each frame, and sets `flight` at the end."""
        world, interface = self.world, self.world.interface
        assert interface.link
        interface.link.wire.codec.set_send_callback(self._note_written)
        alarms, boxed, latencies_ms, command_ms = [], [], [], None
        for outcome in recorder.record(
            run_loop(self._events(camera), self._reflex, interface), self._reflex, self._scene.mask
        ):
            latencies_ms.append(outcome.latency_ms)
            if outcome.threat and outcome.threat.alarm:
                alarms.append((outcome.event.time_s, outcome.threat))
                if outcome.threat.box and self._contains_object(outcome.event.time_s, outcome.threat.box):
                    boxed.append(outcome.number)
            if command_ms is None and outcome.reaction.acted:
                command_ms = 1000 * (self._written_s - self._captured_s) - outcome.latency_ms
            on_frame(outcome)
            yield
        world.advance(world.time_s + _RUN_OUT_S)
        times_s = np.arange(0, world.time_s, _SAMPLE_S)
        moved_m = [self._copter.at(time_s).position_m for time_s in times_s.tolist()]
        self.flight = FlightTrace(
            alarms, boxed, latencies_ms, command_ms, times_s, self._scene.path.position(times_s) + moved_m
        )

    def _contains_object(self, time_s: float, box: Box) -> bool:
        pose, (left, top, width, height) = self._copter.pose(time_s), box
        projected = (project(self._scene.rig, pose, body.position(time_s)) for body in self._scene.objects)
        return any(0 <= x - left <= width and 0 <= y - top <= height for x, y, _ in projected)

    def _note_written(self, message: Any) -> None:
        if message.get_type() in _COMMANDS:
            self._written_s = time.perf_counter()

    def _events(self, camera: _SharedCamera) -> Iterator[FrameEvent]:
        for number in count():
            time_s = number / self._scene.fps
            self.world.advance(time_s + CAPTURE_LATENCY_S)
            if time_s >= self._scene.duration_s and not self._is_closing(time_s):
                return
            frame = camera.capture(time_s, self._copter)
            self._captured_s = time.perf_counter()
            yield FrameEvent(number, frame.time_s, frame)

    def _is_closing(self, time_s: float) -> bool:
        """Whether an object still approaches. It arrives later than planned if the aircraft backs away."""
        _, position_m, velocity_mps, _ = self._copter.at(time_s)
        return self._scene.kind not in HARMLESS and any(
            (body.position(time_s) - position_m) @ (body.velocity(time_s) - velocity_mps) < 0
            for body in self._scene.objects
        )


def fly(
    scene: Scene,
    airframes: Sequence[str],
    settings: Settings,
    on_frame: Callable[[Outcome], None] = lambda _: None,
    recording: Optional[Path] = None,
) -> Dict[str, FlightTrace]:
    """Flies each airframe through a hovering scene, with the `detector` and `alarm` of `settings`.

    The first one's flight goes into the new file `recording`.
    """
    if not scene.options.hovering:
        raise ValueError("the copter hovers, so the scene must too")
    flight, camera = FlightSettings(act=True, clear_m=CLEAR_M), _SharedCamera(scene)
    settings = Settings(detector=settings.detector, alarm=settings.alarm, flight=flight, record=_RECORD)
    runs = {name: _Run(scene, AIRFRAMES[name], settings) for name in airframes}
    null_handler = logging.NullHandler()  # or Python would print what jink tells a pilot
    with ExitStack() as stack:
        log = logging.getLogger(__name__.partition(".")[0])
        log.addHandler(null_handler)
        stack.callback(log.removeHandler, null_handler)
        recorders = stack.enter_context(ExitStack())  # closed last, to record the release of control
        flights: List[Iterator[None]] = []
        for run in runs.values():
            interface, file = stack.enter_context(run.world).interface, None if flights else recording
            recorder = FlightRecorder(settings, interface, file, live=False)
            flights.append(run.fly(camera, on_frame, recorders.enter_context(recorder)))
        for _ in zip_longest(*flights):
            pass
    return {name: run.flight for name, run in runs.items()}


class TrialSpec(NamedTuple):
    """The arguments that reproduce a trial's scene."""

    kind: str
    seed: int
    flight_s: Optional[Tuple[float, float]] = None  # the shortest and longest, in place of the kind's own

    def scene(self) -> Scene:
        return make_scene(self.kind, self.seed, SimOptions(hovering=True, flight_s=self.flight_s))


class AirframeResult(NamedTuple):
    """One airframe's result. `miss_m` is the least distance between centres."""

    miss_m: float
    hit: bool
    warning_s: Optional[float]  # from the first alarming frame to contact
    false_alarms: int
    boxed_frames: int
    latencies_ms: List[float]
    command_ms: Optional[float]


class DodgeTrial(NamedTuple):
    """One scene's outcome without jink, and with it on each airframe."""

    spec: TrialSpec
    flight_s: float
    miss_m: float  # without jink
    hit: bool
    results: Dict[str, AirframeResult]  # for each airframe


def separations_m(body: Body, flight: FlightTrace) -> np.ndarray:
    """The distance between the object and the aircraft at each of the flight's times."""
    return np.linalg.norm(body.position(flight.times_s) - flight.track_m, axis=1)


def is_hit(body: Body, miss_m: float) -> bool:
    return bool(miss_m < AIRCRAFT_RADIUS_M + body.radius_m)


def run_trial(scene: Scene, airframes: Sequence[str], settings: Settings) -> DodgeTrial:
    """Flies each airframe through a scene with one object, and scores it on the true paths."""
    (body,) = scene.objects
    results = {}
    for name, flight in fly(scene, airframes, settings).items():
        miss_m, score = float(separations_m(body, flight).min()), score_alarms(scene, flight.alarms)
        results[name] = AirframeResult(
            miss_m,
            is_hit(body, miss_m),
            score.warning_s,
            score.false_alarms,
            len(flight.boxed),
            flight.latencies_ms,
            flight.command_ms,
        )
    spec = TrialSpec(scene.kind, scene.seed, scene.options.flight_s)
    return DodgeTrial(spec, body.contact_s - body.launch_s, body.miss_m, body.hits, results)
