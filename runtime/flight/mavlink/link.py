"""The link to one autopilot: discovery, heartbeats, telemetry in and commands out."""

import logging
import math
import time
from collections import deque
from contextlib import closing, contextmanager
from typing import Any, Callable, Deque, Iterator, List, Optional, Set, Tuple

from ...errors import InputError
from ...perception.threat import Vector
from .. import geometry as g
from ..dodge import STOPPED_MPS
from ..firmware import FIRMWARES, Firmware
from ..proximity import FARTHEST_M, NEAREST_M, SECTORS
from ..settings import FlightSettings
from ..status_text import PREFIX, lines_of
from ..vehicle import (
    UNHEARD,
    Answer,
    Command,
    GoTo,
    Order,
    RestoreMission,
    Say,
    SetMode,
    SetSpeed,
    Stop,
    Vehicle,
)
from .diagnosis import diagnosis
from .orders import COMMANDS, acknowledge, take_order
from .peers import SILENCE_S, Binding, Election, Peer
from .protocol import Message, Protocol, mav, read_key
from .requests import Requests
from .streams import Streams, rates_hz
from .telemetry import HANDLERS, Telemetry
from .transport import Transport, parse_address

log = logging.getLogger(__name__)

MULTIROTORS = (2, 3, 13, 14, 15, 29, 35, 43)  # MAV_TYPE
HELD_UP_S = 0.5  # unread for this long, what waits is old, and a full buffer has dropped the newest
# type_mask: all hold the heading, by a yaw rate of zero, unless those two bits are flipped
POSITION, POSITION_AND_VELOCITY, VELOCITY, VELOCITY_AND_HEIGHT = 1528, 1472, 1479, 1475
_YAW_FOR_RATE = mav.POSITION_TARGET_TYPEMASK_YAW_IGNORE | mav.POSITION_TARGET_TYPEMASK_YAW_RATE_IGNORE
_MAX_RETURN_M = 2.0  # to the place of rest
_UNKNOWN_CM = 65535
_SYNC_PERIOD_S, _TICK_S = 0.5, 0.01
_CLAIM = "jink"  # the name of the NAMED_VALUE_INT that holds a claim, 31 bits of it in the value
_WANTED = (*HANDLERS, *COMMANDS, mav.MAVLINK_MSG_ID_TIMESYNC, mav.MAVLINK_MSG_ID_NAMED_VALUE_INT)
MODE_REPORTS = (mav.MAVLINK_MSG_ID_HEARTBEAT, mav.MAVLINK_MSG_ID_CURRENT_MODE)
_STAMPED = (
    mav.MAVLINK_MSG_ID_ATTITUDE,
    mav.MAVLINK_MSG_ID_ATTITUDE_QUATERNION,
    mav.MAVLINK_MSG_ID_LOCAL_POSITION_NED,
    mav.MAVLINK_MSG_ID_GLOBAL_POSITION_INT,
)


class Link:
    def __init__(self, url: str, settings: FlightSettings, acting: bool = False) -> None:
        """An `acting` link takes part in the election of the one jink that may move the aircraft."""
        self._url, self._settings, self._acting = url, settings, acting
        self.transport = Transport(parse_address(url))
        key = read_key(settings.signing_key_file) if settings.signing_key_file else None
        # Never a ground station's id, which would mask the autopilot's failsafe for the loss of one.
        self.wire = Protocol(self.transport, settings.system_id or 1, settings.component_id, _WANTED, key)
        self.orders: Deque[Order] = deque(maxlen=8)  # for the plan, until they are taken
        self.untold: Deque[Say] = deque(maxlen=8)  # said once the autopilot is heard
        self.telemetry: Optional[Telemetry] = None
        self.autopilot = (0, 0)  # system and component, once there is telemetry
        self._requests: Optional[Requests] = None
        self._binding, self._election = Binding(), Election()
        self._id_shared = self._was_armed = False
        self._told: Set[str] = set()  # of the notices
        self._heartbeats: Deque[int] = deque(maxlen=2)  # the sequence numbers of our last heartbeats
        self._start_s = 0.0
        self._opened_s = self._synced_s = self._heartbeat_s = self._complained_s = -math.inf
        self._drained_s, self._stopped_s = math.inf, -math.inf
        self._rest_m: Optional[Vector] = None  # where the present run of stops brought the aircraft to rest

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
        self._expire_if_backlogged(now_s)
        vehicle = self.telemetry.vehicle(now_s) if self.telemetry else UNHEARD
        rival = "another jink has this aircraft" if self._election.lost(now_s) else None
        objection = self._binding.ambiguity(now_s) or rival
        if self.telemetry and self._requests and self._requests.streams.too_slow:
            objection = objection or f"the link is too slow; {self.telemetry.firmware.slow_link_remedy}"
        return vehicle._replace(objection=objection) if objection else vehicle

    def notices(self) -> List[str]:
        """What the pilot should know of the set-up, though it does not forbid acting."""
        notices = self.telemetry.parameters.notices() if self.telemetry else []
        if self._id_shared:
            ours = self._settings.component_id
            notices.append(
                f"another program is component {ours} too, such as MAVROS or a second jink; "
                f"set flight.component_id to {192 if ours != 192 else 193}"
            )
        return notices

    def rotation(self, time_s: float) -> Optional[g.Rotation]:
        ours = not self._binding.ambiguity(time_s)
        return self.telemetry.attitude.at(time_s) if self.telemetry and ours else None

    def receive(self, now_s: float) -> Iterator[Tuple[Message, Any]]:
        """What is waiting, for `take`. A dead peer or a replugged adapter gives no error, only silence."""
        transport, is_open = self.transport, self.transport.selectable
        silent = now_s >= max(self._opened_s, self._binding.heard_s) + (SILENCE_S if is_open else 0.5)
        if silent and not (is_open and transport.address.kind == "udpin"):
            self._opened_s, self._heartbeat_s = now_s, now_s - 0.9
            transport.open()
        return self.wire.receive()

    def drained(self, began_s: float) -> Optional[float]:
        """Notes that all input up to `began_s` is read. Returns how long it had waited, if too long."""
        held_s = began_s - self._drained_s
        self._expire_if_backlogged(began_s)
        self._drained_s = began_s
        return held_s if held_s > HELD_UP_S else None

    def _expire_if_backlogged(self, now_s: float) -> None:
        """Discards the mode after a stall: an old heartbeat could have us undo the pilot's choice."""
        if now_s > self._drained_s + HELD_UP_S and self.telemetry:
            self.telemetry.armed.expire()

    def take(self, message: Message, sender: Any, now_s: float) -> bool:
        """Handles a message. True if it reports our autopilot's mode, which the supervisor must see."""
        kind, source = (
            message.get_msgId(),
            Peer(message.get_srcSystem(), message.get_srcComponent(), sender),
        )
        if kind == mav.MAVLINK_MSG_ID_HEARTBEAT:
            self._meet(message, source, now_s)
        ours = self._binding.ours
        if not (ours and self.telemetry and sender == ours.sender):
            return False
        if kind in COMMANDS:
            if order := take_order(message, self.wire):
                self.orders.append(order)
        elif kind == mav.MAVLINK_MSG_ID_NAMED_VALUE_INT:
            if message.name == _CLAIM and source.system == ours.system:
                self._hear_claim(message.time_boot_ms << 31 | message.value, now_s)
        elif source == ours and self._addressed_to_us(message):
            self._take_report(kind, message, now_s)
            return kind in MODE_REPORTS
        return False

    def _addressed_to_us(self, message: Message) -> bool:
        codec = self.wire.codec
        component, system = getattr(message, "target_component", 0), getattr(message, "target_system", 0)
        return component in (0, codec.srcComponent) and system in (0, codec.srcSystem)

    def _take_report(self, kind: int, message: Message, now_s: float) -> None:
        assert self.telemetry and self._requests
        binding, election = self._binding, self._election
        if kind in _STAMPED:
            binding.note_stamp(kind, message.time_boot_ms, now_s)
            if self.telemetry.timebase.rebooted(message.time_boot_ms / 1000) and not binding.shares_id(now_s):
                self._warn("the autopilot has rebooted")
                binding.note_reboot(kind)
                self._begin(self.telemetry.firmware, now_s)
            if self._acting and election.claim is None:
                election.stand(message.time_boot_ms / 1000)
                self._synced_s = -math.inf
        binding.heard_s, telemetry = now_s, self.telemetry
        self.wire.heard.forget()
        if kind != mav.MAVLINK_MSG_ID_TIMESYNC:
            HANDLERS[kind](telemetry, message, now_s)
        elif message.tc1 and (asked_s := election.asked_s(message.ts1)) is not None:
            telemetry.timebase.synchronise(asked_s, message.tc1 / 1e9, now_s)
        elif (claim := election.claim_in(message.ts1)) is not None:
            self._hear_claim(claim, now_s)
        self._requests.heard(kind, message, now_s)
        # A router may keep back the heartbeats of a program that has our id, but not the answers to it.
        if kind == mav.MAVLINK_MSG_ID_COMMAND_ACK and message.target_component:
            self._id_shared |= message.command not in self._requests.commands_sent
        if telemetry.radio.order:
            self.orders.append(telemetry.radio.order)
            telemetry.radio.order = None

    def _hear_claim(self, claim: int, now_s: float) -> None:
        if self._election.hear(claim, now_s):
            self._synced_s = -math.inf

    def _meet(self, heartbeat: Message, source: Peer, now_s: float) -> None:
        if source[:2] == (self.wire.codec.srcSystem, self.wire.codec.srcComponent):
            self.wire.heard.echoes += 1
            self._id_shared |= heartbeat.get_seq() not in self._heartbeats
        firmware = FIRMWARES.get(heartbeat.autopilot)
        if firmware is None or self._settings.system_id not in (None, source.system):
            return
        if heartbeat.type not in MULTIROTORS:
            if not self.telemetry:
                self.transport.problem = f"system {source.system} is there, but is no multirotor"
        elif self._binding.meet(source, bool(heartbeat.base_mode & mav.MAV_MODE_FLAG_SAFETY_ARMED), now_s):
            self.autopilot, self.wire.codec.srcSystem = source[:2], source.system
            if self.transport.address.kind == "udpin":
                self.transport.peer = source.sender
            self._begin(firmware, now_s)
            log.info("%s found at %s, system %d", firmware.info.name, self._url, source.system)

    def _begin(self, firmware: Firmware, now_s: float) -> None:
        """Forgets everything, since after a reboot or a silence any of it may have changed."""
        address, before = self.transport.address, self._requests
        baud = address.number if address.kind == "serial" else None
        rates = rates_hz(firmware, baud, self.wire.codec.signing.sign_outgoing)
        streams = Streams(rates, firmware.spare_streams if baud else ())  # a serial line has no other client
        self.telemetry = Telemetry(firmware, self._settings, now_s)
        self._requests = Requests(self.wire, self.autopilot, self.telemetry, streams, self._warn, now_s)
        self._requests.commands_sent |= before.commands_sent if before else set()
        self._election.claim = None
        self._synced_s = self._heartbeat_s = self._complained_s = -math.inf

    def tell(self, text: str) -> None:
        """Queues a text for the ground station, from any thread."""
        self.untold.append(Say(text))

    def _warn(self, text: str) -> None:
        log.warning("%s", text)
        self.tell(text)

    def announce_stop(self, now_s: float) -> None:
        """Tells the ground station that jink has stopped."""
        if now_s <= self._binding.heard_s + SILENCE_S:
            while self.untold:
                self._say(self.untold.popleft())
            self._say(Say("stopped", urgent=self._settings.act))

    def send_due(self, now_s: float) -> None:
        """Sends what is due: the heartbeat, requests, and texts that have been waiting."""
        if now_s >= self._heartbeat_s + 1.0:
            self._heartbeat_s = now_s
            self._heartbeats.append(self.wire.codec.seq)
            self.wire.codec.heartbeat_send(
                mav.MAV_TYPE_ONBOARD_CONTROLLER, mav.MAV_AUTOPILOT_INVALID, 0, 0, mav.MAV_STATE_ACTIVE
            )
        if self.telemetry and self._requests and now_s < self._binding.heard_s + SILENCE_S:
            if now_s >= self._requests.due_s:
                self._requests.send(now_s, self._settings.act)
                if notice := self.telemetry.parameters.notice():
                    self._say(Say(notice, urgent=self._settings.act))
            if now_s >= self._synced_s + _SYNC_PERIOD_S:
                self._synchronise(now_s)
                self._tell_notices(self.telemetry.armed.value)
            while self.untold:
                self._say(self.untold.popleft())
        elif now_s >= max(self._start_s + 2.0, self._complained_s + 30.0):
            self._complained_s = now_s
            log.warning("no autopilot heard at %s, and still trying: %s", self._url, self.trouble())

    def _synchronise(self, now_s: float) -> None:
        self._synced_s = now_s
        self.wire.codec.timesync_send(0, self._election.stamp(now_s))
        if self._election.claim is not None:
            high, low = divmod(self._election.claim, 1 << 31)
            self.wire.codec.named_value_int_send(high, _CLAIM.encode(), low)

    def _tell_notices(self, armed: bool) -> None:
        """Sends each when it arises, and again on arming, for a ground station that has joined since."""
        told, self._was_armed = set() if armed and not self._was_armed else self._told, armed
        self._told = set(self.notices())
        for notice in sorted(self._told - told):
            log.warning("%s", notice)
            self._say(Say(notice, urgent=self._settings.act))

    def send(self, command: Command, now_s: float) -> None:
        if not (self.telemetry and self._requests):
            return
        firmware = self.telemetry.firmware
        if isinstance(command, SetMode):
            mode = firmware.mode_fields(command.mode)
            change = (mav.MAV_CMD_DO_SET_MODE, mav.MAV_MODE_FLAG_CUSTOM_MODE_ENABLED, *mode)
            if firmware.forgets_mission and command.speed_mps:
                with self.wire.one_write():
                    self._requests.command(*change)
                    self._requests.set_speed(command.speed_mps, now_s)
            else:  # a dodge does not wait for the gathering
                self._requests.command(*change)
        elif isinstance(command, GoTo):
            self._rest_m = None
            mask = POSITION if command.velocity_mps == g.ZERO else POSITION_AND_VELOCITY
            self._setpoint(
                self.telemetry, now_s, mask, command.position_m, command.velocity_mps, command.yaw_rad
            )
        elif isinstance(command, Stop):
            self._stop(self.telemetry, command.down_m, now_s)
        elif isinstance(command, SetSpeed):
            self._requests.set_speed(command.speed_mps, now_s)
        elif isinstance(command, RestoreMission):
            self._requests.restore_mission(command.item)
        elif isinstance(command, Answer):
            acknowledge(command, self.wire)
        else:
            self._say(command)

    def _stop(self, telemetry: Telemetry, down_m: Optional[float], now_s: float) -> None:
        """Zero velocity. An autopilot that drifts under that is given its height and, at rest, its place."""
        stopped_s, self._stopped_s = self._stopped_s, now_s
        if down_m is None or not (telemetry.firmware.drifts and telemetry.has_local_frame):
            self._rest_m = None
            self._setpoint(telemetry, now_s, VELOCITY, g.ZERO, g.ZERO)
            return
        vehicle = telemetry.vehicle(now_s)
        here_m, located = vehicle.position_m, vehicle.fresh and vehicle.position_valid
        lapsed = now_s > stopped_s + HELD_UP_S or telemetry.velocity.jumped_s >= stopped_s
        if lapsed or not located or math.dist((self._rest_m or here_m)[:2], here_m[:2]) > _MAX_RETURN_M:
            self._rest_m = None
        if located and self._rest_m is None and g.length(vehicle.velocity_mps) < STOPPED_MPS:
            self._rest_m = here_m
        mask = POSITION if self._rest_m else VELOCITY_AND_HEIGHT
        self._setpoint(telemetry, now_s, mask, (*(self._rest_m or here_m)[:2], down_m), g.ZERO)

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
        self.wire.codec.set_position_target_local_ned_send(
            time_ms, *self.autopilot, frame, mask, *position_m, *velocity_mps, *g.ZERO, yaw_rad or 0.0, 0.0
        )

    def _say(self, say: Say) -> None:
        severity = mav.MAV_SEVERITY_WARNING if say.urgent else mav.MAV_SEVERITY_INFO
        for line in lines_of(say.text):
            self.wire.codec.statustext_send(severity, (PREFIX + line).encode())


@contextmanager
def listening(settings: FlightSettings) -> Iterator[Link]:
    """A link with no supervisor, for commands that only read or send texts."""
    if settings.autopilot is None:
        raise InputError("no autopilot is named; set flight.autopilot")
    link = Link(settings.autopilot, settings)
    with closing(link.transport):
        link.open(time.monotonic())
        yield link


def listen(link: Link, until: Callable[[], object], timeout_s: float) -> bool:
    """Runs the link until the condition holds. False on a time-out."""
    deadline_s = time.monotonic() + timeout_s
    while not until():
        if time.monotonic() > deadline_s:
            return False
        link.transport.wait(_TICK_S)
        for message, sender in link.receive(time.monotonic()):
            link.take(message, sender, time.monotonic())
        link.send_due(time.monotonic())
    return True
