"""A ground station for the real autopilots' simulators."""

import math
import socket
import struct
import threading
import time

from flight.sitl.simulator import RECEIVER_PORT, STATION_PORT
from jink.runtime.flight.fence import Datum
from jink.runtime.flight.firmware.arducopter import COPTER
from jink.runtime.flight.mavlink.protocol import Protocol, mav
from jink.runtime.flight.mavlink.transport import Transport, parse_address

HEIGHT_M = 10
CENTRED = {"roll": 0.0, "pitch": 0.0, "throttle": 0.0}
_PLACELESS = (
    mav.MAV_CMD_DO_CHANGE_SPEED,
    mav.MAV_CMD_DO_SET_CAM_TRIGG_DIST,
    mav.MAV_CMD_DO_MOUNT_CONTROL,
    mav.MAV_CMD_DO_GIMBAL_MANAGER_PITCHYAW,
)


class Station:
    """Plays the pilot, and records the flight in the autopilot's own time."""

    def __init__(self, info, lacking=None):
        self.info, self.lacking = info, lacking
        self.sticks = {**CENTRED, "throttle": -1.0}
        self.joystick = info is not COPTER or lacking == "receiver"
        self.radio_lost = self.station_lost = False
        self.spent = False  # only a new simulator will do for the next test
        self.latest, self.track, self.speeds, self.modes, self.parameters = {}, [], [], [], {}
        self.answers = []  # jink's, to commands
        self._mission, self._changed, self._origin = [], {}, None
        self._transport = Transport(parse_address(f"udpin:127.0.0.1:{STATION_PORT}"))
        self._transport.open(first_time=True)
        self._wire = Protocol(self._transport, 255, 190, mav.mavlink_map)
        self._transmitter = socket.socket(type=socket.SOCK_DGRAM)
        self._lock, self._closed = threading.Lock(), threading.Event()
        self._thread = threading.Thread(target=self._serve, daemon=True)
        self._thread.start()

    def close(self):
        self._closed.set()
        self._thread.join()
        self._transport.close()
        self._transmitter.close()

    def send(self, name, *fields):
        with self._lock:
            getattr(self._wire.codec, f"{name}_send")(*fields)

    def command(self, command, *values):
        self.send("command_long", 1, 1, command, 0, *values, *(0,) * (7 - len(values)))

    def order(self, command, *values):
        """To jink, through the autopilot. Returns the result that comes back."""
        self.answers.clear()
        fields = (1, mav.MAV_COMP_ID_ONBOARD_COMPUTER, command, 0, *values, *(0,) * (7 - len(values)))
        self.until(lambda: self.answers, lambda: self.send("command_long", *fields), 0.3, timeout_s=10)
        assert self.answers[0][0] == command
        return self.answers[0][1]

    def _serve(self):
        sent_s = beat_s = 0
        while not self._closed.wait(0.02):
            for message, sender in self._wire.receive():
                self._transport.peer = sender
                if message.get_srcComponent() == 1:
                    self._take(message)
                elif message.get_type() == "COMMAND_ACK":
                    self.answers.append((message.command, message.result))
            if time.monotonic() > beat_s + 0.2 and not self.station_lost:
                beat_s = time.monotonic()
                self.send("heartbeat", mav.MAV_TYPE_GCS, mav.MAV_AUTOPILOT_INVALID, 0, 0, 0)
            if time.monotonic() > sent_s + 0.035 and not self.radio_lost:
                sent_s = time.monotonic()
                self._send_sticks(**self.sticks)

    def _send_sticks(self, roll, pitch, throttle):
        if self.joystick:
            self.send(
                "manual_control", 1, int(1000 * pitch), int(1000 * roll), int(500 + 500 * throttle), 0, 0
            )
        else:
            pulses_us = [int(1500 + 400 * stick) for stick in (roll, -pitch, throttle, 0)]
            self._transmitter.sendto(struct.pack("<8H", *pulses_us, 0, 0, 0, 0), ("127.0.0.1", RECEIVER_PORT))

    def _send_odometry(self, truth):
        self._origin = self._origin or (Datum(truth.lat, truth.lon, (0, 0, 0), 0), truth.alt)
        datum, altitude_mm = self._origin
        place_m = (*datum.local(truth.lat, truth.lon), (altitude_mm - truth.alt) / 1000)
        self.send("vision_position_estimate", 0, *place_m, 0, 0, 0, [math.nan] * 21)

    def _take(self, message):
        kind = message.get_type()
        self.latest[kind] = message
        if kind == "LOCAL_POSITION_NED":
            self.track.append((message.time_boot_ms / 1000, (message.x, message.y, message.z)))
            self.speeds.append((self.time_s, math.hypot(message.vx, message.vy)))
        elif kind == "HIL_STATE_QUATERNION":
            self._send_odometry(message)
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
    def version(self):
        request = mav.MAV_CMD_REQUEST_MESSAGE, mav.MAVLINK_MSG_ID_AUTOPILOT_VERSION
        self.insist(lambda: self.command(*request), lambda: "AUTOPILOT_VERSION" in self.latest)
        return divmod(self.latest["AUTOPILOT_VERSION"].flight_sw_version >> 16, 256)

    @property
    def mode(self):
        return self.modes[-1][1] if self.modes else None

    def modes_since(self, time_s):
        return [mode for changed_s, mode in self.modes if changed_s >= time_s]

    def farthest_m(self, time_s, origin_m, axes=(0, 1, 2)):
        return max(math.hypot(*(at[n] - origin_m[n] for n in axes)) for t, at in self.track if t >= time_s)

    def speeds_mps(self, time_s, end_s=math.inf):
        """Over the ground."""
        return [speed_mps for t, speed_mps in self.speeds if time_s <= t <= end_s]

    def until(self, condition, doing=None, period_s=0.01, timeout_s=120):
        deadline_s = time.monotonic() + timeout_s
        while not condition():
            assert time.monotonic() < deadline_s, f"waited in vain, after {self.modes[-5:]}"
            if doing:
                doing()
            time.sleep(period_s)

    def insist(self, doing, condition):
        again_s = 0

        def now_and_then():
            nonlocal again_s
            if time.monotonic() > again_s:
                again_s = time.monotonic() + 0.5
                doing()

        self.until(condition, now_and_then)

    def wait(self, span_s, doing=None):
        end_s = self.time_s + span_s
        self.until(lambda: self.time_s >= end_s, doing, period_s=0.02)

    def settle(self):
        """By the position, since PX4 1.15's simulator estimates up to 0.6 m/s in a hover."""
        for _ in range(2):
            self.wait(1)
            self.until(lambda: self.drift_mps() < 0.1)

    @property
    def at_rest(self):
        """Under 0.3 m/s: as estimated, or where that is too noisy, as the position shows it."""
        return (
            self.drift_mps(2) if self.info is not COPTER and self.version < (1, 16) else self.speed_mps
        ) < 0.3

    def drift_mps(self, span_s=1.0):
        """The speed that the position has lately shown."""
        then_s, then_m = next(each for each in reversed(self.track) if each[0] <= self.time_s - span_s)
        return math.dist(then_m, self.position_m) / (self.time_s - then_s)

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
        """Until `restore_parameters`."""
        self._changed.setdefault(name, self._write_parameter(name, value))

    def restore_parameters(self):
        while self._changed:
            self._write_parameter(*self._changed.popitem())

    def _write_parameter(self, name, value):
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
        """Each item is a command, two parameters, and metres north, east and perhaps up from here."""
        here = self.latest["GLOBAL_POSITION_INT"]
        self._mission = []
        for command, first, second, north_m, east_m, *up_m in items:
            east = east_m / math.cos(math.radians(here.lat / 1e7))
            height_m = here.relative_alt / 1000 + sum(up_m)
            place = (here.lat + int(north_m * 89.83), here.lon + int(east * 89.83), height_m)
            frame = mav.MAV_FRAME_GLOBAL_RELATIVE_ALT
            if command in _PLACELESS:
                frame, place = mav.MAV_FRAME_MISSION, (0, 0, 0)
            elif mission_type == mav.MAV_MISSION_TYPE_FENCE:
                frame, place = mav.MAV_FRAME_GLOBAL, (*place[:2], 0)
            self._mission.append((frame, command, 0, 1, first, second, 0, 0, *place, mission_type))
        self.latest.pop("MISSION_ACK", None)
        self.send("mission_count", 1, 1, len(items), mission_type)
        self.until(lambda: "MISSION_ACK" in self.latest)
        assert self.latest["MISSION_ACK"].type == mav.MAV_MISSION_ACCEPTED

    def stream(self, name, rate_hz):
        self.command(mav.MAV_CMD_SET_MESSAGE_INTERVAL, getattr(mav, f"MAVLINK_MSG_ID_{name}"), 1e6 / rate_hz)

    def take_off(self):
        """On the sticks, which needs no global position."""
        copter = self.info is COPTER
        rates_hz = {"LOCAL_POSITION_NED": 50, "GLOBAL_POSITION_INT": 5, "ATTITUDE": 10, "MISSION_CURRENT": 4}
        rates_hz["HEARTBEAT" if copter else "CURRENT_MODE"] = 10 if copter else 50
        if self.lacking == "gps" and not copter:
            rates_hz["HIL_STATE_QUATERNION"] = 30
        self.insist(lambda: self.stream("ATTITUDE", 10), lambda: "ATTITUDE" in self.latest)
        self.insist(lambda: [self.stream(*each) for each in rates_hz.items()], lambda: len(self.track) > 200)
        # On flow, ArduCopter has no position until it is in the air.
        mode = "POSCTL" if not copter else "ALT_HOLD" if self.lacking == "gps" else "LOITER"
        self.insist(
            lambda: (
                self.command(mav.MAV_CMD_COMPONENT_ARM_DISARM, 1)
                if self.mode == mode
                else self.ask_mode(mode)
            ),
            lambda: self.latest["HEARTBEAT"].base_mode & mav.MAV_MODE_FLAG_SAFETY_ARMED,
        )
        ground_m, self.sticks["throttle"] = self.position_m[2], 1.0
        self.until(lambda: self.position_m[2] < ground_m - HEIGHT_M + 2)
        self.sticks["throttle"] = 0.0
        if copter:
            self._write_parameter("SIM_SPEEDUP", 1)

    def hover(self):
        self.sticks = dict(CENTRED)
        self.radio_lost = self.station_lost = False
        self.restore_parameters()
        self.steady()

    def steady(self):
        self.wait(0.3)
        loiter = self.info.mode_name(self.info.stick_modes[0])
        self.ask_mode(loiter)  # which clears PX4's failsafe for a lost stream
        self.set_mode(loiter)
        self.settle()
