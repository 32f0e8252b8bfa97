"""How each row of the aircraft's fault table is brought about."""

import errno
import importlib.util
import logging
import os
import random
import signal
import socket
import sys
import threading
import time
from pipes import Pipe

from faults.world import TIMEOUT_S, Killed
from jink.kernels.cuda.driver import GpuError
from jink.models.network.engine import ThreadedEngine
from jink.models.network.model import SHIPPED
from jink.runtime.camera import feed
from jink.runtime.camera import stereo_checks as geometry
from jink.runtime.camera.health import UNPLUGGED, CameraFault
from jink.runtime.common import console
from jink.runtime.errors import InputError
from jink.runtime.flight.mavlink import link
from jink.runtime.flight.mavlink.protocol import mav
from jink.runtime.perception import detectors, uav
from jink.runtime.perception.network import stage
from jink.runtime.record import process, writer
from jink.runtime.record.reading import read_recording
from jink.runtime.sim.scenes.geometry import centred_rig

FAULTS = {}
HOUR_S = 3600.0
INTERRUPTED = 1  # the status after Ctrl-C, with which the world ends a run that goes on


class Fault:
    """`strike` begins it, `heal` ends it, and between them it is given each shot, look and write."""

    lasts_s = 1.6
    statuses = (INTERRUPTED,)  # of each run
    restarted = False  # the run that it ends is followed by another, and `heal` comes between them
    needs_process = False
    flags = ()
    leaves = (
        None,
        "the pilot took over",
    )  # why jink may stand down afterwards; PX4's fallback counts as that

    def __init_subclass__(cls, row=None):
        if row:
            FAULTS[row] = cls

    def prepare(self, world):
        pass

    strike = heal = look = load = prepare

    def shoot(self, world, time_s, picture):
        return time_s, picture

    def carry(self, world, data):
        return data


def eventually(condition):
    """For what another thread or process does."""
    deadline_s = time.perf_counter() + TIMEOUT_S
    while not condition():
        assert time.perf_counter() < deadline_s
        time.sleep(0.01)


def raising(world, error):
    def raise_while_failing(*_):
        if world.failing:
            world.arrive()
            raise error

    return raise_while_failing


class CameraLost(Fault, row="camera lost"):
    def shoot(self, world, time_s, picture):
        world.arrive()
        return CameraFault(UNPLUGGED)


class CameraFrozen(Fault, row="camera frozen"):
    picture = None

    def shoot(self, world, time_s, picture):
        world.arrive()
        self.picture = picture if self.picture is None else self.picture
        return time_s, self.picture


class CameraLate(Fault, row="camera late"):
    shift_s = -0.7

    def shoot(self, world, time_s, picture):
        world.arrive()
        return time_s + self.shift_s, picture


class CaptureTimesJump(CameraLate, row="capture times jump"):
    shift_s = HOUR_S


class CameraThread(Fault, row="camera's thread fails"):
    def shoot(self, world, time_s, picture):
        world.arrive()
        return ValueError("a driver's bug")


class LinkCut(Fault, row="link cut"):
    lasts_s = 3.2

    def prepare(self, world):
        write = world.port.transport.write
        world.port.transport.write = lambda data: write(self.carry(world, data) if world.failing else data)

    def carry(self, world, data):
        world.arrive()
        return b""


class LinkGarbled(LinkCut, row="link garbled"):
    def __init__(self):
        self.rng = random.Random(0)

    def carry(self, world, data):
        """A bit of each frame is wrong, and then noise lies between whole ones."""
        world.arrive()
        if world.time_s > world.struck_s + 3.1:
            return bytes(self.rng.choices((0xFD, 0xFE, 0, 9), k=9)) + data
        at = self.rng.randrange(len(data))
        return data[:at] + bytes((data[at] ^ 1 << self.rng.randrange(8),)) + data[at + 1 :]


class AutopilotClock(Fault, row="autopilot's clock jumps"):
    def strike(self, world):
        world.arrive()
        world.port.booted_s += 30

    def heal(self, world):
        world.port.booted_s -= HOUR_S


class Reboot(Fault, row="autopilot reboots"):
    """As after its watchdog, which leaves it armed, but with no memory of the dodge."""

    lasts_s = 1.0

    def strike(self, world):
        world.arrive()
        world.port.connected = False
        assert world.autopilot.request_mode(world.autopilot.info.stick_modes[0])

    def heal(self, world):
        world.port.connected = True
        world.port.reboot()


class WallClock(Fault, row="the date jumps"):
    def strike(self, world):
        world.patch.setattr(time, "time", lambda: 5.0)
        world.patch.setattr(time, "time_ns", lambda: 5 * 10**9)
        if logging.makeLogRecord({}).created == 5.0:
            world.arrive()


class Suspended(Fault, row="process suspended"):
    def strike(self, world):
        world.arrive()
        world.suspended = True
        world.wait(self.lasts_s)
        world.suspended = False


class DiskFull(Fault, row="disk full"):
    def prepare(self, world):
        self.met, pwrite = threading.Event(), os.pwrite
        world.patch.setattr(writer, "SYNC_S", 0.02)
        world.patch.setattr(os, "pwrite", lambda *arguments: self.touch(world) or pwrite(*arguments))

    def touch(self, world):
        if world.failing:
            self.met.set()
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    def strike(self, world):
        world.arrive()

    def shoot(self, world, time_s, picture):
        if time_s > world.struck_s + 0.2:  # by when there is something to write
            assert self.met.wait(TIMEOUT_S)
        return time_s, picture


class DiskStalled(DiskFull, row="disk stalled"):
    """Under the recording, and under the note of the dodge."""

    def prepare(self, world):
        super().prepare(world)
        self.freed, replace = threading.Event(), os.replace
        world.exits.callback(self.freed.set)
        world.patch.setattr(writer, "STALLED_S", 1.0)
        world.patch.setattr(os, "replace", lambda *paths: self.hang(world) or replace(*paths))

    def load(self, world):
        world.interface._exits.enter_context(world.interface.log_queue.in_background())

    def touch(self, world):
        if world.failing:
            self.met.set()
        self.hang(world)

    def hang(self, world):
        assert not world.failing or (threading.current_thread().daemon and self.freed.wait(TIMEOUT_S))

    def heal(self, world):
        self.freed.set()


class GpuRaises(Fault, row="GPU error"):
    statuses = (1,)

    def look(self, world):
        raising(world, GpuError("the GPU has failed"))()


class GpuHangs(Fault, row="GPU hangs"):
    lasts_s = 3.0

    def look(self, world):
        world.arrive()
        world.wait(self.lasts_s + 0.1)


class LinkThread(Fault, row="link's thread fails"):
    def prepare(self, world):
        kind = mav.MAVLINK_MSG_ID_ATTITUDE_QUATERNION
        fail, handle = raising(world, ValueError("a handler's bug")), link.HANDLERS[kind]
        world.patch.setitem(link.HANDLERS, kind, lambda *arguments: fail() or handle(*arguments))


class GeometryThread(Fault, row="stereo check's thread fails"):
    statuses = (ValueError,)

    def prepare(self, world):
        world.settings["camera.side_by_side"] = True
        world.patch.setattr(feed, "load_rig", lambda *_: centred_rig(64, 64, 60, 0.1))
        world.patch.setattr(geometry, "PERIOD_S", 0.0)
        world.patch.setattr(geometry.StereoCheck, "check", raising(world, ValueError("a check's bug")))
        offer = geometry.StereoMonitor.offer

        def offer_and_wait(watch, *arguments):
            offer(watch, *arguments)
            watch._running.exception()

        world.patch.setattr(geometry.StereoMonitor, "offer", offer_and_wait)


def with_network(world):
    world.patch.setitem(detectors.DETECTORS, "toy", detectors.DETECTORS["toy"]._replace(network="advises"))


class NetworkThread(Fault, row="network's thread fails"):
    description, output = "a toy", None

    def prepare(self, world):
        with_network(world)
        self.start, self.engine = raising(world, RuntimeError("an engine's bug")), ThreadedEngine(self)
        self.close = self.engine.close
        world.patch.setattr(stage, "Network", lambda *_: self)

    def step(self, time_s, image):
        self.engine.start(reset=False)
        self.engine.finished(wait=True)


class Spotter(Fault, row="UAV spotter fails"):
    def prepare(self, world):
        world.settings["uav.enabled"] = True
        stand_in = type("Spotter", (), {"detect": raising(world, RuntimeError("a spotter's bug"))})
        world.patch.setattr(uav, "UavStage", lambda *_: stand_in())


class RecorderDies(Fault, row="recorder's process dies"):
    needs_process = True

    def prepare(self, world):
        world.patch.setattr(process, "RESTART_DELAYS_S", (0.0,))

    def strike(self, world):
        def saved():
            try:
                steps = read_recording(world.folder / "recordings", ["/jink/supervisor"])
                return any(time_s > world.time_s - 0.1 for _, time_s, _ in steps)
            except InputError:
                return False

        world.process.catch_up()
        time.sleep(writer.SYNC_S)
        eventually(saved)
        os.kill(world.process.pid, signal.SIGKILL)
        eventually(lambda: world.process.successor)
        world.arrive()


class OutputStalled(Fault, row="output stalled"):
    flags = ("--json",)

    def prepare(self, world):
        self.pipe = world.exits.enter_context(Pipe("stdout", "stderr"))
        world.patch.setattr(console, "MAX_WAITING_BYTES", 2000)
        world.patch.setattr(console, "STALL_TIMEOUT_S", 0.01)

    def strike(self, world):
        self.pipe.fill()
        world.arrive()


class OutputClosed(OutputStalled, row="output closed"):
    def strike(self, world):
        self.pipe.reader.close()
        print()
        eventually(lambda: sys.stdout._writer.error)
        world.arrive()


class SpareMistake(Fault, row="mistake in a section that it does not need"):
    def prepare(self, world):
        world.settings["bridge.nxt.prot"] = "/dev/rfcomm0"

    def strike(self, world):
        world.arrive()


class ViewPortBusy(SpareMistake, row="live view's port busy"):
    flags = ("--view",)

    def prepare(self, world):
        taken = world.exits.enter_context(socket.create_server(("127.0.0.1", 0)))
        world.settings["view.port"] = taken.getsockname()[1]


class Terminated(Fault, row="SIGTERM"):
    statuses = (128 + signal.SIGTERM,)

    def strike(self, world):
        world.arrive()
        signal.raise_signal(signal.SIGTERM)


class Sigkill(Fault, row="SIGKILL"):
    statuses = (Killed,)
    needs_process = True

    def strike(self, world):
        world.kill()


class Restarted(Sigkill, row="SIGKILL, and a restart"):
    statuses = (Killed, INTERRUPTED)
    restarted, needs_process = True, False
    leaves = (None, "restarted in a dodge; reset me", "failsafe")

    def heal(self, world):
        world.healed = True


class CacheDamaged(Restarted, row="restart with a damaged kernel cache"):
    SOURCE = """
import numba
from jink.kernels.compiler.cache import cached

double = cached(numba.njit(lambda x: 2 * x))
"""

    def load(self, world):
        if world.healed:
            source = world.folder.parent / "toy_kernel.py"  # shared, so that it is first compiled only once
            if not source.exists():
                source.write_text(self.SOURCE)
                self.kernel(source)(1)
            (entry,) = source.parent.glob("__pycache__/toy_kernel*.nbc")
            entry.write_bytes(entry.read_bytes()[:-300] + bytes(300))
            kernel = self.kernel(source)
            assert kernel(21) == 42 and kernel.stats.cache_misses
            world.wait(1.5)  # real kernels take a while

    def kernel(self, source):
        spec = importlib.util.spec_from_file_location("toy_kernel", source)
        module = importlib.util.module_from_spec(spec)
        spec.loader.exec_module(module)
        return module.double


class ModelDamaged(Restarted, row="restart with a damaged model"):
    statuses = (Killed, 2)

    def heal(self, world):
        world.healed, model = True, world.folder / "model.onnx"
        with SHIPPED.open("rb") as whole:
            model.write_bytes(whole.read(5000))
        with_network(world)
        with world.config.open("a") as config:
            print(f"network.model = '{model}'", file=config)


class SettingsDamaged(Restarted, row="restart with damaged settings"):
    statuses = (Killed, 2)

    def heal(self, world):
        world.config.write_bytes(world.config.read_bytes()[:60] + bytes(99))
