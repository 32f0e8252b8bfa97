"""A ground station for the real autopilots' simulators."""

import math
import os
import select
import socket
import struct
import subprocess
import threading
import time
from contextlib import suppress
from pathlib import Path

from jink.runtime.flight.firmware.arducopter import COPTER
from jink.runtime.flight.transport import Transport, parse_address
from jink.runtime.flight.wire import Wire, mav

STATION_PORT, COMPANION_PORT, JINK_PORT = 14550, 14540, 14600
JINK_URL = f"udpin:127.0.0.1:{JINK_PORT}"
HEIGHT_M = 10
# What a quadcopter needs to pass ArduCopter's pre-arm checks. The controllers stay as they are shipped.
COPTER_FRAME = {
    "FRAME_CLASS": 1,
    "FRAME_TYPE": 0,
    "MOT_THST_HOVER": 0.39,
    "ARMING_CHECK": 0,
    "LOG_BACKEND_TYPE": 0,
}


def start_simulator(info, path, folder):
    if info is COPTER:
        (folder / "frame.parm").write_text(
            "".join(f"{name} {value}\n" for name, value in COPTER_FRAME.items())
        )
        links = [
            f"--serial{n}=udpclient:127.0.0.1:{port}" for n, port in enumerate((STATION_PORT, COMPANION_PORT))
        ]
        command = [
            path,
            "--model=+",
            "--speedup=1",
            "--defaults=frame.parm",
            "--home=47.39,8.54,500,0",
            *links,
        ]
    else:
        command = [path, "-d", "-w", str(folder), str(Path(path).parents[1] / "etc")]
    environment = {
        **os.environ,
        "PX4_SIM_MODEL": "sihsim_quadx",
        "PATH": f"{Path(path).parent}:{os.environ['PATH']}",
    }
    with (folder / "simulator.log").open("w") as log:
        return subprocess.Popen(
            command, cwd=folder, env=environment, stdin=subprocess.DEVNULL, stdout=log, stderr=log
        )


class Station:
    """Plays the pilot, records the flight in the autopilot's own time, and relays jink's link."""

    def __init__(self, info):
        self.info = info
        self.sticks = {"roll": 0.0, "throttle": -1.0}
        self.link_cut = False
        self.latest, self.track, self.modes, self.parameters = {}, [], [], {}
        self.answers = []  # jink's, to commands
        self._mission = []
        self._transport = Transport(parse_address(f"udpin:127.0.0.1:{STATION_PORT}"))
        self._transport.open(first_time=True)
        self._wire = Wire(self._transport, 255, 190, mav.mavlink_map)
        self._relay = socket.socket(type=socket.SOCK_DGRAM)
        self._relay.bind(("127.0.0.1", COMPANION_PORT))
        self._relay.setblocking(False)
        self._companion_peer = None
        self._lock, self._closed = threading.Lock(), threading.Event()
        self._thread = threading.Thread(target=self._serve, daemon=True)
        self._thread.start()

    def close(self):
        self._closed.set()
        self._thread.join()
        self._transport.close()
        self._relay.close()

    def send(self, name, *fields):
        with self._lock:
            getattr(self._wire.codec, f"{name}_send")(*fields)

    def command(self, command, *values):
        self.send("command_long", 1, 1, command, 0, *values, *(0,) * (7 - len(values)))

    def order(self, command, *values):
        """To jink, through the autopilot. Returns the result that comes back."""
        self.answers.clear()
        fields = (1, mav.MAV_COMP_ID_ONBOARD_COMPUTER, command, 0, *values, *(0,) * (7 - len(values)))
        self.until(lambda: self.answers, lambda: self.send("command_long", *fields), 0.3, patience_s=10)
        assert self.answers[0][0] == command
        return self.answers[0][1]

    def _serve(self):
        sent_s = 0
        while not self._closed.is_set():
            select.select([self._transport.selectable, self._relay], [], [], 0.02)
            self._forward()
            for message, sender in self._wire.receive():
                self._transport.peer = sender
                if message.get_srcComponent() == 1:
                    self._take(message)
                elif message.get_type() == "COMMAND_ACK":
                    self.answers.append((message.command, message.result))
            if time.monotonic() > sent_s + 0.04:
                sent_s = time.monotonic()
                self._send_sticks(**self.sticks)

    def _forward(self):
        with suppress(BlockingIOError):
            while True:
                data, sender = self._relay.recvfrom(65536)
                if sender[1] != JINK_PORT:
                    self._companion_peer = sender
                receiver = self._companion_peer if sender[1] == JINK_PORT else ("127.0.0.1", JINK_PORT)
                if not self.link_cut:
                    self._relay.sendto(data, receiver)

    def _send_sticks(self, roll, throttle):
        self.send("heartbeat", mav.MAV_TYPE_GCS, mav.MAV_AUTOPILOT_INVALID, 0, 0, 0)
        if self.info is COPTER:
            pulses_us = (int(1500 + 400 * roll), 1500, int(1500 + 400 * throttle), 1500, 0, 0, 0, 0)
            self.send("rc_channels_override", 1, 1, *pulses_us)
        else:
            self.send("manual_control", 1, 0, int(1000 * roll), int(500 + 500 * throttle), 0, 0)

    def _take(self, message):
        kind = message.get_type()
        self.latest[kind] = message
        if kind == "LOCAL_POSITION_NED":
            self.track.append((message.time_boot_ms / 1000, (message.x, message.y, message.z)))
        elif kind in ("HEARTBEAT", "CURRENT_MODE") and self.info.mode_name(message.custom_mode) != self.mode:
            self.modes.append((self.time_s, self.info.mode_name(message.custom_mode)))
        elif kind == "PARAM_VALUE":
            self.parameters[message.param_id] = message
        elif kind in ("MISSION_REQUEST", "MISSION_REQUEST_INT"):
            self.send("mission_item_int", 1, 1, message.seq, *self._mission[message.seq])
        elif kind == "STATUSTEXT":
            print("autopilot:", message.text)

    @property
    def time_s(self):
        return self.track[-1][0] if self.track else 0.0

    @property
    def position_m(self):
        return self.track[-1][1]

    @property
    def speed_mps(self):
        motion = self.latest["LOCAL_POSITION_NED"]
        return math.hypot(motion.vx, motion.vy, motion.vz)

    @property
    def mode(self):
        return self.modes[-1][1] if self.modes else None

    def modes_since(self, time_s):
        return [mode for changed_s, mode in self.modes if changed_s >= time_s]

    def farthest_m(self, time_s, origin_m, axes=(0, 1, 2)):
        return max(math.hypot(*(at[n] - origin_m[n] for n in axes)) for t, at in self.track if t >= time_s)

    def until(self, condition, doing=None, period_s=0.005, patience_s=120):
        deadline_s = time.monotonic() + patience_s
        while not condition():
            assert time.monotonic() < deadline_s, f"waited in vain, after {self.modes[-5:]}"
            if doing:
                doing()
            time.sleep(period_s)

    def insist(self, doing, condition):
        self.until(condition, doing, period_s=0.5)

    def wait(self, span_s, doing=None):
        end_s = self.time_s + span_s
        self.until(lambda: self.time_s >= end_s, doing, period_s=0.02)

    def settle(self):
        for _ in range(2):
            self.until(lambda: self.speed_mps < 0.1)
            self.wait(1)

    def ask_mode(self, name):
        mode = self.info.mode_number(name)
        self.command(
            mav.MAV_CMD_DO_SET_MODE,
            1,
            *((mode,) if self.info is COPTER else (mode >> 16 & 255, mode >> 24)),
        )

    def set_mode(self, name):
        self.insist(lambda: self.ask_mode(name), lambda: self.mode == name)

    def set_parameter(self, name, value):
        """Returns the value that it had."""
        self.parameters.pop(name, None)
        self.insist(
            lambda: self.send("param_request_read", 1, 1, name.encode(), -1), lambda: name in self.parameters
        )
        before = self.parameters.pop(name)
        earlier = before.param_value
        if self.info is not COPTER and before.param_type == mav.MAV_PARAM_TYPE_INT32:
            (earlier,) = struct.unpack("<i", struct.pack("<f", earlier))
            (value,) = struct.unpack("<f", struct.pack("<i", value))
        fields = (1, 1, name.encode(), value, before.param_type)
        self.insist(lambda: self.send("param_set", *fields), lambda: name in self.parameters)
        return earlier

    def upload(self, items, mission_type=mav.MAV_MISSION_TYPE_MISSION):
        """Each item is a command, its first two parameters, and metres north and east of here."""
        here = self.latest["GLOBAL_POSITION_INT"]
        self._mission = []
        for command, first, second, north_m, east_m in items:
            east = east_m / math.cos(math.radians(here.lat / 1e7))
            place = (here.lat + int(north_m * 89.83), here.lon + int(east * 89.83), here.relative_alt / 1000)
            frame = mav.MAV_FRAME_GLOBAL_RELATIVE_ALT
            if command == mav.MAV_CMD_DO_CHANGE_SPEED:
                frame, place = mav.MAV_FRAME_MISSION, (0, 0, 0)
            elif mission_type == mav.MAV_MISSION_TYPE_FENCE:
                frame, place = mav.MAV_FRAME_GLOBAL, (*place[:2], 0)
            self._mission.append((frame, command, 0, 1, first, second, 0, 0, *place, mission_type))
        self.latest.pop("MISSION_ACK", None)
        self.send("mission_count", 1, 1, len(items), mission_type)
        self.until(lambda: "MISSION_ACK" in self.latest)
        assert self.latest["MISSION_ACK"].type == mav.MAV_MISSION_ACCEPTED

    def take_off(self):
        def ask_rates():
            for name, rate_hz in (
                ("LOCAL_POSITION_NED", 100),
                ("GLOBAL_POSITION_INT", 5),
                ("ATTITUDE", 10),
                ("HEARTBEAT" if self.info is COPTER else "CURRENT_MODE", 20),
            ):
                self.command(
                    mav.MAV_CMD_SET_MESSAGE_INTERVAL, getattr(mav, f"MAVLINK_MSG_ID_{name}"), 1e6 / rate_hz
                )

        def climb():
            self.ask_mode("GUIDED" if self.info is COPTER else "TAKEOFF")
            self.command(mav.MAV_CMD_COMPONENT_ARM_DISARM, 1)
            if self.info is COPTER:
                self.command(mav.MAV_CMD_NAV_TAKEOFF, 0, 0, 0, 0, 0, 0, HEIGHT_M)

        self.insist(ask_rates, lambda: self.track)
        ask_rates()
        if self.info is not COPTER:
            self.sticks["throttle"] = 0.0
            self.set_parameter("MIS_TAKEOFF_ALT", HEIGHT_M)
        self.insist(climb, lambda: self.position_m[2] < -1)
        self.until(lambda: self.position_m[2] < 1 - HEIGHT_M)
        self.hover()

    def hover(self):
        self.sticks = {"roll": 0.0, "throttle": 0.0}
        self.link_cut = False
        self.wait(0.3)
        loiter = self.info.mode_name(self.info.stick_modes[0])
        self.ask_mode(loiter)  # which clears PX4's failsafe for a lost stream
        self.set_mode(loiter)
        self.settle()
