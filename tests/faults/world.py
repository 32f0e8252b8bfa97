"""`jink run --act` on a simulated clock, with a camera, a detector and an autopilot that a test can break."""

import json
import logging
import math
import pickle
import queue
import signal
import threading
import time
from collections import deque
from contextlib import ExitStack

import numpy as np
from flying import aircraft, throw
from jink.runtime import pipeline
from jink.runtime.camera import addresses as kinds
from jink.runtime.camera.health import SILENT, CameraFault
from jink.runtime.camera.live import capture, device
from jink.runtime.camera.live.cameras import LiveCameras
from jink.runtime.cli.main import main
from jink.runtime.flight.interface import FlightInterface
from jink.runtime.flight.supervisor import State
from jink.runtime.perception import detectors
from jink.runtime.perception.evidence import Evidence
from jink.runtime.record.flight import recorder
from jink.runtime.record.process import WorkerProcess
from jink.runtime.sim.aircraft.autopilot_port import AutopilotPort
from jink.runtime.sim.aircraft.lockstep import free_port

STAGES = ("before", "asking for the mode", "accelerating", "braking", "handing back")
CLEAR_M = 3.0
TICK_S, FRAME_S = 0.02, 0.04
UPLINK_S = 0.1  # so that asking for a mode outlasts two frames
START_S, THROWN_S, TTC_S = 1000.0, 1001.2, 0.6
LONGEST_S = 20.0
TIMEOUT_S = 60.0  # of real time, for a failure and not for a slow machine
_PICTURES = np.random.default_rng(0).integers(40, 200, (7, 64, 128, 3), np.uint8)


class Killed(BaseException):
    """Unwinds a run whose port, pipe and files have been taken away, as SIGKILL takes them."""


class Camera:
    """Its thread is jink's own, and reads only what `show` hands it."""

    granted = None

    def __init__(self):
        self._coming, self._asking = queue.SimpleQueue(), threading.Semaphore(0)
        self._stopping = self._asked = None

    def connect(self, address, settings, stopping):
        self._stopping = stopping
        return self

    def read(self):
        self._asking.release()
        shot = self._coming.get()
        if isinstance(shot, Exception):
            raise shot
        return shot

    def show(self, shot):
        """Returns when the thread has dealt with it."""
        assert self._asked or self._asking.acquire(timeout=TIMEOUT_S)
        self._coming.put(shot)
        self._asked = self._asking.acquire(timeout=TIMEOUT_S)

    def unplug(self):
        self._stopping.set()
        self._coming.put(CameraFault(SILENT))

    def close(self):
        pass


class InlineProcess:
    """The recorder's worker, spared the start of a process."""

    alive, requested, successor = True, False, None

    def __init__(self, make, blocking, files):
        self._worker = make()
        self.close = self._worker.close

    def send(self, item, needed=False):
        self.requested |= bool(self._worker.handle(pickle.loads(pickle.dumps(item))))
        return True

    def catch_up(self):
        pass


class World:
    """One flight with one throw, in which a `Fault` strikes at a stage of the dodge."""

    def __init__(self, airframe, fault, stage, folder, patch):
        self.fault, self.stage, self.folder, self.patch = fault, stage, folder, patch
        self.autopilot, self.time_s = aircraft(airframe), START_S
        self.struck_s = self.arrived_in = self.interface = self.process = None
        self.healed = self.killed = self.suspended = False
        self.farthest_m, self.statuses, self.heard = 0.0, [], ""
        self.exits, self._uplink, self._frames = ExitStack(), deque(), 0
        where = f"127.0.0.1:{free_port()}"
        self.port = AutopilotPort(self.autopilot, f"udpout:{where}")
        self.exits.callback(self.port.close)
        self._read, self.port.transport.read = self.port.transport.read, self._read_late
        self.settings = {
            "camera.sources": ["toy://0"],
            "detector.name": "toy",
            "detector.backend": "cpu",
            "detector.act_on_one_camera": True,
            "flight.autopilot": f"udpin:{where}",
            "flight.act": True,
            "flight.clear_m": CLEAR_M,
            "flight.state_folder": str(folder),
            "record.folder": str(folder / "recordings"),
            "record.memory_mb": 1,
        }
        self._stand_in()

    def fly(self, awaited):
        """Until the fault has passed, the aircraft is at rest, and the pilot has heard what is `awaited`."""
        self._awaited, self.config = awaited, self.folder / "jink.toml"
        with self.exits:
            self.fault.prepare(self)
            self.config.write_text(
                "".join(f"{key} = {json.dumps(value)}\n" for key, value in self.settings.items())
            )
            self._run()
            if self.fault.restarted:
                self.wait(1.0)
                self.killed = False
                self.fault.heal(self)
                self._run()
            moved_s = self.time_s
            while self.time_s < moved_s + 0.6:
                self.tick()
                moved_s = moved_s if self._at_rest() else self.time_s

    def arrive(self):
        """A fault calls this where it meets jink."""
        self.arrived_in = self.arrived_in or self._stage()

    @property
    def failing(self):
        return self.struck_s is not None and not self.healed

    @property
    def speed_mps(self):
        return math.hypot(*self.autopilot.copter.state.velocity_mps)

    def wait(self, span_s):
        """While the loop does nothing."""
        for _ in range(round(span_s / TICK_S)):
            self.tick()
            if self.interface and not (self.suspended or self.killed):
                self.interface.pump_safely()
                self._strike_if_due()

    def tick(self):
        self.time_s += TICK_S
        assert self.time_s < START_S + LONGEST_S, f"it never settled, and the pilot heard: {self.heard}"
        self._collect()
        self.port.advance(self.time_s - START_S)
        self.farthest_m = max(self.farthest_m, math.hypot(*self.autopilot.copter.state.position_m))
        while self.port.received:
            if (message := self.port.received.popleft()[1]).get_type() == "STATUSTEXT":
                self.heard += message.text[len("jink:") :]

    def kill(self):
        self.arrive()
        self.killed = True
        self.process.send = lambda *_, **__: False
        self.interface.link.transport.close()
        raise Killed

    def _run(self):
        self.camera = Camera()
        try:
            main(["run", "--config", str(self.config), *self.fault.flags])
        except (SystemExit, Killed, ValueError) as ending:
            self.statuses.append(getattr(ending, "code", type(ending)))
        self.interface = None

    def _stage(self):
        phase, autopilot = self.interface.supervisor.state, self.autopilot
        if phase is State.DODGE and not self.interface.link.vehicle(self.time_s).accepted_s > THROWN_S:
            return "asking for the mode"
        if phase is State.DODGE:
            return "accelerating" if self.speed_mps > 0.5 else None
        if phase is State.IDLE and not autopilot.modes:
            return "before" if self.time_s > THROWN_S - 0.3 else None
        return {State.BRAKE: "braking", State.RELEASE: "handing back"}.get(phase)

    def _strike_if_due(self):
        if self.struck_s is None and self._stage() == self.stage:
            self._collect()  # what jink has written arrives, whatever then becomes of it
            self.struck_s = self.time_s
            self.fault.strike(self)
        elif self.failing and self.time_s > self.struck_s + self.fault.lasts_s and not self.fault.restarted:
            self.healed = True
            self.fault.heal(self)

    def _at_rest(self):
        return self.speed_mps < 0.1 and math.hypot(*self.autopilot.copter.state.acceleration_mps2) < 0.5

    def _next_frame(self):
        self.wait(FRAME_S)
        supervisor = self.interface.supervisor
        settled = self.healed and not supervisor.in_control and self._at_rest()
        if settled and supervisor.reaction.standing_down in self.fault.leaves and self._awaited(self.heard):
            signal.raise_signal(signal.SIGINT)
        self._frames += 1
        shot = self.time_s - 0.01, _PICTURES[self._frames % len(_PICTURES)]
        self.camera.show(self.fault.shoot(self, *shot) if self.failing else shot)

    def detect(self, frame, expected):
        """It is the detector too."""
        if self.failing and math.isfinite(frame.time_s):
            self.fault.look(self)
        ttc_s = THROWN_S + TTC_S - frame.time_s
        return Evidence(verdict=throw((0, 0.8, -0.6), ttc_s) if 0 < ttc_s <= TTC_S else None)

    def _stand_in(self):
        world, patch, take, close = self, self.patch, LiveCameras.take, LiveCameras.close

        class Mortal(FlightInterface):
            def __exit__(self, *failure):
                return self._exits.close() if world.killed else super().__exit__(*failure)

        def make_interface(settings):
            self.interface = Mortal(settings, lambda: self.time_s, self.tick)
            return self.interface

        def make_process(*arguments):
            self.process = (WorkerProcess if self.fault.needs_process else InlineProcess)(*arguments)
            return self.process

        def make_detector(*_):
            self.fault.load(self)
            return self

        connect = device.Driver("toy://N", lambda *arguments: self.camera.connect(*arguments))
        patch.setitem(kinds.DRIVERS, "toy", connect)
        patch.setitem(detectors.DETECTORS, "toy", detectors.DetectorSpec(make_detector, 1, may_fly=True))
        patch.setattr(time, "monotonic", lambda: self.time_s)
        patch.setattr(capture, "RETRY_S", 0)
        patch.setattr(LiveCameras, "take", lambda cameras, _: self._next_frame() or take(cameras, 0))
        patch.setattr(LiveCameras, "close", lambda cameras: self.camera.unplug() or close(cameras))
        patch.setattr(pipeline, "FlightInterface", make_interface)
        patch.setattr(recorder, "WorkerProcess", make_process)
        patch.setattr(logging, "basicConfig", lambda **_: None)

    def _collect(self):
        while data := self._read()[0]:
            if data := self.fault.carry(self, data) if self.failing else data:
                self._uplink.append((self.time_s + UPLINK_S, data))

    def _read_late(self):
        due = self._uplink and self._uplink[0][0] <= self.time_s
        return self._uplink.popleft()[1] if due else b"", None
