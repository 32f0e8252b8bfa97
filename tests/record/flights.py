"""Flights to record: staged evidence, the real tracker and supervisor, and a simulated copter."""

import json
import time
from contextlib import ExitStack, contextmanager
from copy import copy
from http.client import HTTPConnection
from pathlib import Path
from urllib.parse import urlsplit

import msgspec
import numpy as np
from flying import Flight, aircraft
from jink.runtime.camera.frame import Frame, FrameEvent
from jink.runtime.loop import run_loop
from jink.runtime.record.flight.reading import RecordedFlight
from jink.runtime.record.flight.recorder import FlightRecorder
from jink.runtime.record.flight.replay import Replay
from jink.runtime.settings import load_settings
from perception.staged import RIG, Ball, Stage

STORED = Path(__file__).resolve().parents[1] / "stored" / "recording-1.mcap"
FPS, START_S = 30, 2.0
THROW = Ball((8, 0.5, 0.3), flight_s=1.0, launch_s=START_S + 1.5)


def painted(number, eye):
    """Unlike any other frame's, and quick to compress."""
    image = np.full((RIG.height, RIG.width, 3), (120, 100, 40 + 60 * eye), np.uint8)
    image[:8, :8] = np.random.default_rng([number, eye]).integers(0, 256, (8, 8, 3))
    return image


class Sortie:
    def __init__(self, world, stage, recorder):
        self.world, self.stage, self.recorder = world, stage, recorder
        self.outcomes, self.number = [], 0
        self.paced = False  # as in flight, where the recorder has taken one frame before the next comes

    def fly(self, span_s, inhibit_reason=None, eyes=(0, 1)):
        events = self._events(round(span_s * FPS), inhibit_reason, eyes)
        reflex = self.stage.reflex
        for outcome in self.recorder.record(run_loop(events, reflex, self.world.interface), reflex, None):
            self.outcomes.append(outcome._replace(attitude=copy(outcome.attitude)))  # its array is reused

    def _events(self, count, inhibit_reason, eyes):
        for _ in range(count):
            self.world.advance(self.world.time_s + 1 / FPS)
            time_s = self.world.time_s - 0.01
            frame = Frame(time_s, *(painted(self.number, eye) if eye in eyes else None for eye in (0, 1)))
            yield FrameEvent(
                self.number - (not eyes), time_s, frame if eyes else None, inhibit_reason, 0.01, 0.002
            )
            self.number += bool(eyes)
            if self.paced:
                self.recorder.process.catch_up()

    @property
    def alarms(self):
        return [each.number for each in self.outcomes if each.threat and each.threat.alarm]


@contextmanager
def recorded(file, *assignments, balls=(THROW,), autopilot=None, live=False, **flight):
    world = Flight(autopilot or aircraft("copter-tuned"), **flight)
    with ExitStack() as recording, world:
        world.coast(START_S)
        settings = load_settings(None, ["record.memory_mb=100", "detector.backend=cpu", *assignments])
        settings = msgspec.structs.replace(settings, flight=world._settings)
        recorder = recording.enter_context(FlightRecorder(settings, world.interface, file, live))
        yield Sortie(world, Stage(*balls), recorder)


def replayed(path, *assignments, detect=False):
    flight = RecordedFlight(path)
    replay = Replay(flight, load_settings(None, assignments, None, flight.settings), detect)
    return replay, list(replay)


def is_exact(replay):
    return replay.frames > 0 and not (replay.differing or replay.differing_steps or replay.unsure)


def ask(url, path="/state.json", method="GET", **headers):
    connection = HTTPConnection(urlsplit(url).netloc, timeout=120)
    try:
        connection.request(method, path, headers=headers)
        response = connection.getresponse()
        return response.status, response.read()
    finally:
        connection.close()


def state_at(url, condition):
    deadline_s = time.monotonic() + 120
    while not condition(state := json.loads(ask(url)[1])):
        assert time.monotonic() < deadline_s
        time.sleep(0.02)
    return state
