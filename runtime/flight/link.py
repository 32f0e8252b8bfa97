"""The conversation with the autopilot: finding it, keeping it, and saying commands in its dialect."""

import logging
import math
from collections import deque
from typing import Any, Deque, Iterator, List, Optional, Tuple

from ..perception.threat import Vector
from . import geometry as g
from .dialects import FIRMWARES, Firmware
from .plan.orders import COMMANDS, acknowledge, take_order
from .proximity import FARTHEST_M, NEAREST_M, SECTORS
from .requests import Requests
from .settings import FlightSettings
from .telemetry import HANDLERS, Telemetry
from .transport import Transport, parse_address
from .trouble import diagnosis
from .vehicle import UNHEARD, Answer, Command, GoTo, Order, Say, SetMode, SetSpeed, Stop, Vehicle
from .voice import PREFIX, lines_of
from .wire import Message, Wire, mav, read_key

log = logging.getLogger(__name__)

COMPONENT = mav.MAV_COMP_ID_ONBOARD_COMPUTER
MULTIROTORS = (2, 3, 13, 14, 15, 29, 35, 43)  # MAV_TYPE
SILENCE_S = 3.0  # after which the port is opened again
HELD_UP_S = 0.5  # unread for this long, what waits is old, and a full buffer has dropped the newest
# type_mask: all hold the heading, by a yaw rate of zero, unless those two bits are flipped
POSITION, POSITION_AND_VELOCITY, VELOCITY, VELOCITY_AND_HEIGHT = 1528, 1472, 1479, 1475
_YAW_FOR_RATE = mav.POSITION_TARGET_TYPEMASK_YAW_IGNORE | mav.POSITION_TARGET_TYPEMASK_YAW_RATE_IGNORE
_SETPOINT = mav.MAVLink_set_position_target_local_ned_message
_REBOOTED = "the autopilot has rebooted"
_UNKNOWN_CM = 65535
MODE_REPORTS = (mav.MAVLINK_MSG_ID_HEARTBEAT, mav.MAVLINK_MSG_ID_CURRENT_MODE)
_STAMPED = (
    mav.MAVLINK_MSG_ID_ATTITUDE,
    mav.MAVLINK_MSG_ID_ATTITUDE_QUATERNION,
    mav.MAVLINK_MSG_ID_LOCAL_POSITION_NED,
    mav.MAVLINK_MSG_ID_GLOBAL_POSITION_INT,
)


class Link:
    def __init__(self, url: str, settings: FlightSettings) -> None:
        self._url, self._settings = url, settings
        self.transport = Transport(parse_address(url))
        key = read_key(settings.signing_key_file) if settings.signing_key_file else None
        # Never a ground station's id, which would mask the autopilot's failsafe for the loss of one.
        self.wire = Wire(self.transport, settings.system_id or 1, COMPONENT, (*HANDLERS, *COMMANDS), key)
        self.orders: Deque[Order] = deque(maxlen=8)  # for the plan, until they are taken
        self.untold: Deque[Say] = deque(maxlen=8)  # said once the autopilot is heard
        self.telemetry: Optional[Telemetry] = None
        self.autopilot = (0, 0)  # system and component, once there is telemetry
        self._requests: Optional[Requests] = None
        self._confusion: Optional[str] = None
        self._start_s = 0.0
        self._opened_s = self._heard_s = self._beat_s = self._complained_s = -math.inf
        self._drained_s = math.inf

    def open(self, now_s: float) -> None:
        self.transport.open(first_time=True)
        self._start_s = self._opened_s = now_s
        if self.transport.console:  # it takes some of the bytes even where the autopilot is heard
            log.warning("%s", self.transport.console)

    def trouble(self) -> str:
        """Why no autopilot is heard: the cause, a semicolon and the fix."""
        transport = self.transport
        if transport.problem and not transport.console:
            return f"{transport.address.place}: {transport.problem}; check the cable, and flight.autopilot"
        return transport.console or diagnosis(self.wire.heard, transport.address)

    def vehicle(self, now_s: float) -> Vehicle:
        self._doubt_backlog(now_s)
        vehicle = self.telemetry.vehicle(now_s) if self.telemetry else UNHEARD
        return vehicle._replace(objection=self._confusion) if self._confusion else vehicle

    def rotation(self, time_s: float) -> Optional[g.Rotation]:
        return self.telemetry.attitude.at(time_s) if self.telemetry and not self._confusion else None

    def receive(self, now_s: float) -> Iterator[Tuple[Message, Any]]:
        """What is waiting, for `take`. A dead peer or a replugged adapter gives no error, only silence."""
        transport, is_open = self.transport, self.transport.selectable
        silent = now_s >= max(self._opened_s, self._heard_s) + (SILENCE_S if is_open else 0.5)
        if silent and not (is_open and transport.address.kind == "udpin"):
            self._opened_s, self._beat_s = now_s, now_s - 0.9
            transport.open()
        return self.wire.receive()

    def drained(self, began_s: float) -> Optional[float]:
        """All that had come by `began_s` is taken. If it had to wait too long, for how long."""
        held_s = began_s - self._drained_s
        self._doubt_backlog(began_s)
        self._drained_s = began_s
        return held_s if held_s > HELD_UP_S else None

    def _doubt_backlog(self, now_s: float) -> None:
        """A heartbeat bears no time, and an old one would have us undo the mode that the pilot has chosen."""
        if now_s > self._drained_s + HELD_UP_S and self.telemetry:
            self.telemetry.armed.expire()

    def take(self, message: Message, sender: Any, now_s: float) -> bool:
        """True if it reports our autopilot's mode, of which the supervisor must miss none."""
        kind, source = message.get_msgId(), (message.get_srcSystem(), message.get_srcComponent())
        if kind == mav.MAVLINK_MSG_ID_HEARTBEAT:
            self.wire.heard.echoes += source == (self.wire.codec.srcSystem, COMPONENT)
            self._meet(message, source, now_s)
        if kind in COMMANDS:
            if self.telemetry and (order := take_order(message, self.wire)):
                self.orders.append(order)
            return False
        if source != self.autopilot or not self.telemetry or not self._requests:
            return False
        addressed = getattr(message, "target_component", 0) in (0, COMPONENT)
        if not (addressed and getattr(message, "target_system", 0) in (0, source[0])):
            return False
        if kind in _STAMPED and self.telemetry.timebase.rebooted(message.time_boot_ms / 1000):
            log.warning(_REBOOTED)
            self.tell(_REBOOTED)
            self.begin(self.telemetry.firmware, source, now_s)
        self._heard_s = now_s
        self.wire.heard.forget()
        if self.transport.address.kind == "udpin":
            self.transport.peer = sender
        HANDLERS[kind](self.telemetry, message, now_s)
        self._requests.heard(kind, message)
        if self.telemetry.radio.order:
            self.orders.append(self.telemetry.radio.order)
            self.telemetry.radio.order = None
        return kind in MODE_REPORTS

    def _meet(self, heartbeat: Message, source: Tuple[int, int], now_s: float) -> None:
        firmware = FIRMWARES.get(heartbeat.autopilot)
        if firmware is None or self._settings.system_id not in (None, source[0]):
            return
        if heartbeat.type not in MULTIROTORS:
            if not self.telemetry:
                self.transport.problem = f"system {source[0]} is there, but is no multirotor"
        elif not self.telemetry or (source == self.autopilot and now_s > self._heard_s + SILENCE_S):
            self.begin(firmware, source, now_s)
            log.info("%s found at %s, system %d", firmware.dialect.name, self._url, source[0])
        elif source[0] != self.autopilot[0]:
            self._confusion = "two aircraft; set flight.system_id"

    def begin(self, firmware: Firmware, source: Tuple[int, int], now_s: float) -> None:
        """Forgets everything, since after a reboot or a silence any of it may have changed."""
        self.autopilot, self.wire.codec.srcSystem = source, source[0]
        self.telemetry = Telemetry(firmware, self._settings, now_s)
        self._requests = Requests(self.wire, *source, self.telemetry, now_s)
        self._beat_s = self._complained_s = -math.inf

    def tell(self, text: str) -> None:
        """From any thread."""
        self.untold.append(Say(text))

    def take_leave(self, now_s: float) -> None:
        """Or the pilot would go on trusting a reflex that has ended."""
        if now_s <= self._heard_s + SILENCE_S:
            while self.untold:
                self._say(self.untold.popleft())
            self._say(Say("stopped", urgent=self._settings.act))

    def keep_up(self, now_s: float) -> None:
        if now_s >= self._beat_s + 1.0:
            self._beat_s = now_s
            self.wire.codec.heartbeat_send(
                mav.MAV_TYPE_ONBOARD_CONTROLLER, mav.MAV_AUTOPILOT_INVALID, 0, 0, mav.MAV_STATE_ACTIVE
            )
        if self.telemetry and self._requests and now_s < self._heard_s + SILENCE_S:
            if now_s >= self._requests.due_s:
                self._requests.send(now_s, self._settings.act)
                if notice := self.telemetry.parameters.notice():
                    self._say(Say(notice, urgent=self._settings.act))
            while self.untold:
                self._say(self.untold.popleft())
        elif now_s >= max(self._start_s + 2.0, self._complained_s + 30.0):
            self._complained_s = now_s
            log.warning("no autopilot heard at %s, and still trying: %s", self._url, self.trouble())

    def send(self, command: Command, now_s: float) -> None:
        if not (self.telemetry and self._requests):
            return
        firmware = self.telemetry.firmware
        if isinstance(command, SetMode):
            mode = firmware.mode_fields(command.mode)
            change = (mav.MAV_CMD_DO_SET_MODE, mav.MAV_MODE_FLAG_CUSTOM_MODE_ENABLED, *mode)
            if firmware.plans_leg_at_once and command.speed_mps:
                with self.wire.one_write():
                    self._requests.command(*change)
                    self._requests.set_speed(command.speed_mps, now_s)
            else:  # a dodge does not wait for the gathering
                self._requests.command(*change)
        elif isinstance(command, GoTo):
            mask = POSITION if command.velocity_mps == g.ZERO else POSITION_AND_VELOCITY
            self._setpoint(
                self.telemetry, now_s, mask, command.position_m, command.velocity_mps, command.yaw_rad
            )
        elif isinstance(command, Stop):
            if command.down_m is None or not (firmware.drifts_in_height and self.telemetry.has_local_frame):
                self._setpoint(self.telemetry, now_s, VELOCITY, g.ZERO, g.ZERO)
            else:
                position_m = (*self.telemetry.position.value[:2], command.down_m)
                self._setpoint(self.telemetry, now_s, VELOCITY_AND_HEIGHT, position_m, g.ZERO)
        elif isinstance(command, SetSpeed):
            self._requests.set_speed(command.speed_mps, now_s)
        elif isinstance(command, Answer):
            acknowledge(command, self.wire)
        else:
            self._say(command)

    def send_obstacles(self, ring_m: List[float], now_s: float) -> None:
        self.wire.codec.obstacle_distance_send(
            int((now_s - self._start_s) * 1e6),
            mav.MAV_DISTANCE_SENSOR_UNKNOWN,
            [round(100 * range_m) if range_m <= FARTHEST_M else _UNKNOWN_CM for range_m in ring_m],
            360 // SECTORS,
            round(100 * NEAREST_M),
            round(100 * FARTHEST_M),
            frame=mav.MAV_FRAME_BODY_FRD,
        )

    def _setpoint(
        self,
        telemetry: Telemetry,
        now_s: float,
        mask: int,
        position_m: Vector,
        velocity_mps: Vector,
        yaw_rad: Optional[float] = None,
    ) -> None:
        frame = mav.MAV_FRAME_LOCAL_NED
        if mask != VELOCITY and not telemetry.has_local_frame:
            frame, position_m = (
                mav.MAV_FRAME_LOCAL_OFFSET_NED,
                g.subtract(position_m, telemetry.position.value),
            )
        if yaw_rad is not None:
            mask ^= _YAW_FOR_RATE
        time_ms = int((now_s - self._start_s) * 1000) & 0xFFFFFFFF
        self.wire.send(
            _SETPOINT,
            time_ms,
            *position_m,
            *velocity_mps,
            *g.ZERO,
            yaw_rad or 0.0,
            0.0,
            mask,
            *self.autopilot,
            frame,
        )

    def _say(self, say: Say) -> None:
        severity = mav.MAV_SEVERITY_WARNING if say.urgent else mav.MAV_SEVERITY_INFO
        for line in lines_of(say.text):
            self.wire.codec.statustext_send(severity, (PREFIX + line).encode())
