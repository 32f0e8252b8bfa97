"""The simulated autopilot's MAVLink port."""

import math
import struct
from collections import deque
from typing import Any, Callable, Deque, Dict, List, Optional, Set, Tuple

from ...flight import geometry as g
from ...flight.fence import METRES_PER_UNIT
from ...flight.mavlink.protocol import Message, Protocol, mav
from ...flight.mavlink.transport import Transport, parse_address
from .autopilot import Autopilot
from .copter import STEP_S
from .mission import SimItem

HOME = (473977420, 85455940)  # in 1e-7 degrees, at the local origin
HOME_ALTITUDE_M = 488.0  # above sea level
_STREAM_GROUPS = ("ATTITUDE", "LOCAL_POSITION_NED", "GLOBAL_POSITION_INT", "SYS_STATUS", "RC_CHANNELS")
_RESTORABLE = (
    mav.MAV_CMD_DO_CHANGE_SPEED,
    mav.MAV_CMD_DO_MOUNT_CONTROL,
    mav.MAV_CMD_DO_GIMBAL_MANAGER_PITCHYAW,
)
_AIMED = mav.MAV_MOUNT_MODE_MAVLINK_TARGETING
_PX4_RATES_HZ = {
    "ATTITUDE": 15,
    "LOCAL_POSITION_NED": 1,
    "GLOBAL_POSITION_INT": 5,
    "SYS_STATUS": 1,
    "MISSION_CURRENT": 1,
}


def on_globe(north_m: float, east_m: float) -> Tuple[int, int]:
    east_m /= math.cos(math.radians(HOME[0] * 1e-7))
    return HOME[0] + round(north_m / METRES_PER_UNIT), HOME[1] + round(east_m / METRES_PER_UNIT)


class AutopilotPort:
    """Serves an `Autopilot` over MAVLink. Call `advance` with simulated time, or with the clock's."""

    def __init__(self, autopilot: Autopilot, url: str, system: int = 1, key: Optional[bytes] = None) -> None:
        self.autopilot = autopilot
        self.transport = Transport(parse_address(url))
        self.transport.open(first_time=True)
        self.wire = Protocol(self.transport, system, 1, mav.mavlink_map, key)
        self.received: Deque[Tuple[float, Message]] = deque(maxlen=100_000)
        self.fence_items: List[Tuple[int, float, float, float]] = []  # command, param1, north, east
        self.silent: Set[str] = set()  # messages that this autopilot does not have
        self.connected = True
        self.reads_per_step: Optional[int] = None  # over a serial line, commands come in different cycles
        self.max_bytes_per_s: Optional[float] = None  # MAV_n_RATE, to fit which PX4 slows all streams alike
        self.velocity_error_mps = g.ZERO  # of the estimate, which the position does not share
        self.terrain_m = 0.0  # the ground's height above home
        self._unread: Deque[Message] = deque()
        self.origin_m = (0.0, 0.0, autopilot.ground_m)  # on the ground, as after a take-off
        self._copter = not autopilot.like_px4
        self._reports: Dict[str, Callable[[], Optional[Tuple[Any, ...]]]] = {
            "HEARTBEAT": self._heartbeat,
            "ATTITUDE": self._euler,
            "ATTITUDE_QUATERNION": lambda: (self._boot_ms, *self._attitude(), *self._rates()),
            "LOCAL_POSITION_NED": self._local_position,
            "GLOBAL_POSITION_INT": self._global_position,
            "EXTENDED_SYS_STATE": lambda: (0, autopilot.landed_state),
            "SYS_STATUS": self._status,
            "RC_CHANNELS": self._channels,
            "DISTANCE_SENSOR": self._distance,
            "HOME_POSITION": lambda: (*HOME, 0, 0, 0, 0, (1, 0, 0, 0), 0, 0, 0),
            "MISSION_CURRENT": self._mission_current,
            "AUTOPILOT_VERSION": self._version,
        }
        if self._copter:
            self._reports["EKF_STATUS_REPORT"] = lambda: (self._estimator_flags(), *(0,) * 5)
            self._reports["TERRAIN_REPORT"] = lambda: (0, 0, 100, 0, self._height_m() - self.terrain_m, 0, 9)
        else:
            self._reports["ESTIMATOR_STATUS"] = lambda: (0, self._estimator_flags(), *(0,) * 8)
            self._reports["CURRENT_MODE"] = lambda: (0, autopilot.mode, 0)
            self._reports["MANUAL_CONTROL"] = self._manual_control
            self._reports["HIGHRES_IMU"] = lambda: (0,) * 15
        self.reboot(uptime_s=60.0)

    def reboot(self, uptime_s: float = 0.0) -> None:
        """The clock starts again, and the streams are back at their defaults: off, for ArduCopter."""
        self.booted_s = self.autopilot.time_s - uptime_s
        self._periods_s = {name: 1 / rate for name, rate in ({} if self._copter else _PX4_RATES_HZ).items()}
        self._periods_s["HEARTBEAT"] = 1.0
        self._due_s: Dict[str, float] = {}
        self._reported_mode, self._reported_item = self.autopilot.mode, 0

    def close(self) -> None:
        self.transport.close()

    def advance(self, time_s: float) -> None:
        if not self.transport.selectable:
            self.transport.open()
        for message, sender in self.wire.receive():
            if self.transport.address.kind == "udpin":
                self.transport.peer = sender
            if self.connected:
                self.received.append((self.autopilot.time_s, message))
                if getattr(message, "target_system", 0) in (0, self.wire.codec.srcSystem):
                    self._unread.append(message)
        self._read()
        while self.autopilot.time_s + STEP_S <= time_s + 1e-9:
            self.autopilot.step()
            self.stream()
            self._read()

    def _read(self) -> None:
        for _ in range(min(len(self._unread), self.reads_per_step or len(self._unread))):
            self._answer(self._unread.popleft())

    def _send(self, name: str, *fields: Any) -> None:
        if self.connected and name not in self.silent:
            getattr(self.wire.codec, f"{name.lower()}_send")(*fields)

    def _report(self, name: str) -> None:
        fields = self._reports[name]()
        if fields is not None:
            self._send(name, *fields)

    def stream(self) -> None:
        """Sends what is due."""
        now_s = self.autopilot.time_s
        if self.autopilot.mode != self._reported_mode:  # PX4's heartbeat waits for its turn
            self._reported_mode = self.autopilot.mode
            self._due_s.pop("HEARTBEAT" if self._copter else "CURRENT_MODE", None)
        if self.autopilot.mission.current != self._reported_item and not self._copter:
            self._reported_item = self.autopilot.mission.current
            self._due_s.pop("MISSION_CURRENT", None)
        for name, period_s in self._periods_s.items():
            if period_s < math.inf and now_s >= self._due_s.get(name, -math.inf) - 1e-9:
                share = 1.0 if name == "HEARTBEAT" else self._rate_share()
                self._due_s[name] = now_s + (0.5 if name == "CURRENT_MODE" else period_s / share)
                self._report(name)

    def _rate_share(self) -> float:
        """As PX4's `update_rate_mult`."""
        if self.max_bytes_per_s is None:
            return 1.0
        bytes_per_s = sum(
            (getattr(mav, f"MAVLink_{name.lower()}_message").unpacker.size + 12) / period_s
            for name, period_s in self._periods_s.items()
        )
        return min(max(self.max_bytes_per_s / bytes_per_s, 0.05), 1.0)

    def _answer(self, message: Message) -> None:
        kind, autopilot = message.get_type(), self.autopilot
        asker = (message.get_srcSystem(), message.get_srcComponent())
        if kind == "COMMAND_LONG":
            refusal = mav.MAV_RESULT_FAILED if self._copter else mav.MAV_RESULT_TEMPORARILY_REJECTED
            self._send("COMMAND_ACK", message.command, 0 if self._obey(message) else refusal, 0, 0, *asker)
        elif kind == "COMMAND_INT":
            autopilot.mission.obey(SimItem(message.command, position_m=(message.x, message.y, message.z)))
            self._send("COMMAND_ACK", message.command, 0, 0, 0, *asker)
        elif kind == "REQUEST_DATA_STREAM":  # as Mission Planner sends it, whatever others have asked for
            self._periods_s.update(dict.fromkeys(_STREAM_GROUPS, 1 / message.req_message_rate))
        elif kind == "SET_POSITION_TARGET_LOCAL_NED":
            position_m = (message.x, message.y, message.z)
            if message.coordinate_frame == mav.MAV_FRAME_LOCAL_OFFSET_NED and self._copter:
                position_m = g.add(position_m, autopilot.copter.state.position_m)
            elif message.coordinate_frame == mav.MAV_FRAME_LOCAL_NED:
                position_m = g.add(position_m, self.origin_m)
            else:
                return
            velocity_mps = (message.vx, message.vy, message.vz)
            autopilot.take_setpoint(
                message.type_mask,
                position_m,
                velocity_mps,
                (message.afx, message.afy, message.afz),
                message.yaw,
            )
        elif kind == "TIMESYNC" and not message.tc1:
            self._send("TIMESYNC", int((autopilot.time_s - self.booted_s) * 1e9), message.ts1)
        elif kind == "PARAM_REQUEST_READ" and message.param_id in autopilot.parameters:
            value = autopilot.parameters[message.param_id]
            number = mav.MAV_PARAM_TYPE_INT32 if isinstance(value, int) else mav.MAV_PARAM_TYPE_REAL32
            if isinstance(value, int) and not self._copter:
                (value,) = struct.unpack("<f", struct.pack("<i", value))
            self._send(
                "PARAM_VALUE", message.param_id.encode(), value, number, len(autopilot.parameters), 65535
            )
        elif kind == "MISSION_REQUEST_LIST":
            self._send("MISSION_COUNT", *asker, len(self._items(message.mission_type)), message.mission_type)
        elif kind == "MISSION_REQUEST_INT":
            for command, values, at_m in self._items(message.mission_type)[message.seq : message.seq + 1]:
                place = (*on_globe(*at_m[:2]), autopilot.ground_m - at_m[2])
                if command == mav.MAV_CMD_DO_MOUNT_CONTROL:  # 4.4 leaves out the mount's mode
                    place = (0, 0, _AIMED * (autopilot.version >= (4, 5)))
                fields = (
                    message.seq,
                    mav.MAV_FRAME_GLOBAL_RELATIVE_ALT,
                    command,
                    0,
                    1,
                    *values,
                    0,
                    0,
                    *place,
                )
                self._send("MISSION_ITEM_INT", *asker, *fields, message.mission_type)

    def _items(self, mission_type: int) -> List[SimItem]:
        if mission_type == mav.MAV_MISSION_TYPE_MISSION:
            return self.autopilot.mission.items
        return [
            SimItem(command, (first, 0), (north, east, 0)) for command, first, north, east in self.fence_items
        ]

    def _obey(self, message: Message) -> bool:
        if message.command == mav.MAV_CMD_DO_SET_MODE:
            main, sub = int(message.param2), int(message.param3)
            return self.autopilot.request_mode(main if self._copter else main << 16 | sub << 24)
        if message.command == mav.MAV_CMD_DO_SET_MISSION_CURRENT:
            self.autopilot.mission.jump_to(int(message.param1))
            return True
        if message.command == mav.MAV_CMD_DO_MOUNT_CONTROL:
            self.autopilot.mission.heading_fixed = True  # as with any gimbal that cannot pan
            if message.param7 != _AIMED:  # it is retracted
                return True
        if message.command in _RESTORABLE:
            self.autopilot.mission.obey(SimItem(message.command, (message.param1, message.param2)))
            return True
        name = getattr(mav.mavlink_map.get(int(message.param1)), "msgname", None)
        if name not in self._reports or name in self.silent:
            return False
        if message.command == mav.MAV_CMD_REQUEST_MESSAGE:
            self._report(name)
            return True
        if message.command == mav.MAV_CMD_SET_MESSAGE_INTERVAL and (self._copter or name != "HEARTBEAT"):
            self._periods_s[name] = message.param2 / 1e6 if message.param2 > 0 else math.inf
            self._due_s.pop(name, None)
            return True
        return False

    @property
    def _boot_ms(self) -> int:
        return round((self.autopilot.time_s - self.booted_s) * 1000)

    def _heartbeat(self) -> Tuple[Any, ...]:
        autopilot = self.autopilot
        flags = mav.MAV_MODE_FLAG_CUSTOM_MODE_ENABLED | mav.MAV_MODE_FLAG_SAFETY_ARMED * autopilot.armed
        status = mav.MAV_STATE_ACTIVE if autopilot.armed else mav.MAV_STATE_STANDBY
        status = mav.MAV_STATE_CRITICAL if autopilot.in_failsafe else status
        return mav.MAV_TYPE_QUADROTOR, autopilot.info.autopilot, flags, autopilot.mode, status

    def _mission_current(self) -> Tuple[int, ...]:
        """The state is reported from ArduCopter 4.5 and PX4 1.16."""
        autopilot, mission = self.autopilot, self.autopilot.mission
        if autopilot.version < ((4, 5) if self._copter else (1, 16)):
            return (mission.current,)
        flying = autopilot.mode == autopilot.info.mission
        state = mav.MISSION_STATE_ACTIVE if flying else mav.MISSION_STATE_NOT_STARTED
        state = mav.MISSION_STATE_COMPLETE if mission.complete else state
        return mission.current, len(mission.items) - 1, mav.MISSION_STATE_PAUSED if mission.paused else state

    def _attitude(self, ago_s: float = 0.0) -> g.Quaternion:
        return self.autopilot.copter.attitude(self.autopilot.time_s - ago_s)

    def _rates(self) -> Tuple[float, ...]:
        w, x, y, z = self._attitude(STEP_S)
        return g.scale(g.multiply((w, -x, -y, -z), self._attitude())[1:], 2 / STEP_S)

    def _euler(self) -> Tuple[Any, ...]:
        down = g.to_rotation(self._attitude())[2]
        angles = math.atan2(down[1], down[2]), -math.asin(down[0]), self.autopilot.copter.yaw_rad
        return (self._boot_ms, *angles, *self._rates())

    def _local_position(self) -> Tuple[Any, ...]:
        state = self.autopilot.copter.state
        velocity_mps = g.add(state.velocity_mps, self.velocity_error_mps)
        return (self._boot_ms, *g.subtract(state.position_m, self.origin_m), *velocity_mps)

    def _height_m(self) -> float:
        return self.autopilot.ground_m - self.autopilot.copter.state.position_m[2]

    def _global_position(self) -> Optional[Tuple[Any, ...]]:
        if not self.autopilot.global_position:
            return None
        state, height_mm = self.autopilot.copter.state, round(self._height_m() * 1000)
        speeds = (round(speed * 100) for speed in state.velocity_mps)
        above_sea_mm = height_mm + round(1000 * HOME_ALTITUDE_M)
        return (self._boot_ms, *on_globe(*state.position_m[:2]), above_sea_mm, height_mm, *speeds, 65535)

    def _distance(self) -> Optional[Tuple[Any, ...]]:
        range_cm = min(max(round(self._height_m() * 100 / g.to_rotation(self._attitude())[2][2]), 20), 1200)
        fields = (self._boot_ms, 20, 1200, range_cm, 0, 0, mav.MAV_SENSOR_ROTATION_PITCH_270, 255)
        return fields if self.autopilot.rangefinder else None

    def _estimator_flags(self) -> int:
        return 0b1100111111 if self.autopilot.position_valid else 0b10100111

    def _status(self) -> Tuple[Any, ...]:
        autopilot, fence, radio = (
            self.autopilot,
            mav.MAV_SYS_STATUS_GEOFENCE,
            mav.MAV_SYS_STATUS_SENSOR_RC_RECEIVER,
        )
        enabled = radio | fence * bool(autopilot.fence_breached or autopilot.parameters.get("FENCE_ENABLE"))
        healthy = radio * (autopilot.sticks is not None) | fence * (not autopilot.fence_breached)
        return (radio | fence, enabled, healthy, *(0,) * 10)

    def _channels(self) -> Optional[Tuple[Any, ...]]:
        """Without a transmitter PX4 falls silent, and ArduCopter repeats itself."""
        autopilot = self.autopilot
        if (autopilot.sticks is None or autopilot.joystick) and not self._copter:
            return None
        pulses_us = [autopilot.switches_us.get(channel, 1000) for channel in range(1, 19)]
        for index, (name, value) in enumerate(
            zip(autopilot.firmware.stick_maps, autopilot.sticks or (0,) * 4)
        ):
            pulses_us[int(autopilot.parameters.get(name, index + 1)) - 1] = round(1500 + 500 * value)
        return (self._boot_ms, 0 if autopilot.joystick else 16, *pulses_us, 255)

    def _manual_control(self) -> Optional[Tuple[int, ...]]:
        """The throttle runs from -1000 up to PX4 1.15, and from 0 after it."""
        if self.autopilot.sticks is None:
            return None
        roll, pitch, throttle, yaw = (round(1000 * stick) for stick in self.autopilot.sticks)
        return (
            1,
            pitch,
            roll,
            throttle if self.autopilot.version < (1, 16) else (throttle + 1000) // 2,
            yaw,
            0,
        )

    def _version(self) -> Tuple[Any, ...]:
        major, minor = self.autopilot.version
        return (0, major << 24 | minor << 16 | 255, 0, 0, 0, *(bytes(8),) * 3, 0, 0, 0)
