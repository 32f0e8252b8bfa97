"""Turns one autopilot's messages, since its last boot, into a `Vehicle`. What is stale is unknown."""

import math
from typing import Callable, Dict, Generic, Optional, TypeVar

from ...perception.threat import Vector
from .. import geometry as g
from ..dodge import STOPPED_MPS
from ..fence import Datum, Fence
from ..firmware import Firmware
from ..firmware.base import Situation
from ..settings import FlightSettings
from ..vehicle import Vehicle
from .fence_download import FenceDownload
from .mission import Mission
from .parameters import Parameters
from .protocol import Message, mav
from .rc_input import RcInput
from .time_sync import AttitudeHistory, TimeSync

MOTION_STALE_S = 0.5
HEARTBEAT_STALE_S = 1.8  # some send one a second, and no more
STATUS_STALE_S = 3.0
_ANSWER_S = 0.3  # an autopilot that has said no more of its set-up for this long has no more to say
_NO_FENCE = Fence()
_ERROR_S, _USUAL_ERROR_MPS, _MAX_ERROR_MPS = 1.0, 0.1, 0.8  # of the velocity; the usual part is left in it
_RESET_M = 0.25  # a larger step in the position is the estimator's doing

T = TypeVar("T")


class Reading(Generic[T]):
    """A value that is fresh up to `until_s`."""

    def __init__(self, value: T, lasts_s: float) -> None:
        self.value, self._lasts_s = value, lasts_s
        self.time_s = self.until_s = -math.inf
        self.ever = False

    def set(self, value: T, time_s: float) -> None:
        self.value, self.time_s, self.until_s, self.ever = value, time_s, time_s + self._lasts_s, True

    def expire(self) -> None:
        self.until_s = -math.inf


class Velocity:
    """The reported velocity, less any lasting error that the position shows in it.

    A noisy estimator may report 0.6 m/s in a hover for seconds on end, which would pass for a cruise.
    """

    def __init__(self) -> None:
        self.value = self._reported_mps = self._position_m = self._error_mps = g.ZERO
        self._span_s = 0.0
        self._boot_s = self.jumped_s = -math.inf  # the latter is when the position last did

    def add(self, boot_s: float, position_m: Vector, reported_mps: Vector, now_s: float) -> None:
        step_s = boot_s - self._boot_s
        if 0 < step_s < MOTION_STALE_S:
            expected_m = g.add(self._position_m, g.add(self._reported_mps, reported_mps), step_s / 2)
            short_m = g.subtract(expected_m, position_m)
            if g.length(short_m) < _RESET_M:
                self._span_s = min(self._span_s + step_s, _ERROR_S)  # at first it is a plain mean
                change_m = g.add(short_m, self._error_mps, -step_s)
                self._error_mps = g.limited(
                    g.add(self._error_mps, change_m, 1 / self._span_s), _MAX_ERROR_MPS
                )
            else:
                self.jumped_s = now_s
        self._boot_s, self._position_m, self._reported_mps = boot_s, position_m, reported_mps
        error_mps = g.subtract(self._error_mps, g.limited(self._error_mps, _USUAL_ERROR_MPS))
        # A brake brings the reported velocity to zero, so that counts as rest too.
        at_rest = g.length(reported_mps) < STOPPED_MPS
        self.value = reported_mps if at_rest else g.subtract(reported_mps, error_mps)


class Telemetry:
    def __init__(self, firmware: Firmware, settings: FlightSettings, now_s: float) -> None:
        self.firmware = firmware
        self._answers_due_s = now_s + _ANSWER_S
        self.timebase = TimeSync()
        self.attitude = AttitudeHistory()
        self.parameters = Parameters(firmware)
        self.radio = RcInput(settings, self.parameters)
        self.fence_download = FenceDownload(self.parameters)
        self.armed = Reading(False, HEARTBEAT_STALE_S)
        self.position = Reading(g.ZERO, MOTION_STALE_S)
        self.mode_stream = Reading(None, HEARTBEAT_STALE_S)
        self.has_local_frame = False
        self.mission = Mission(firmware)
        self.fence: Optional[Fence] = Fence()
        self.datum: Optional[Datum] = None
        self._mode, self._mode_s, self._accepted_s = 0, -math.inf, -math.inf
        self._status = mav.MAV_STATE_UNINIT
        self.velocity = Velocity()
        self._above_home = Reading(0.0, STATUS_STALE_S)
        self._range = Reading(0.0, MOTION_STALE_S)
        self._landed = Reading(0, STATUS_STALE_S)
        self._estimate_valid = Reading(False, STATUS_STALE_S)
        self._breached = self._breach_reported = False
        self._on_globe_until_s = -math.inf
        self._quaternion_s, self._first_global_s = -math.inf, math.inf

    def vehicle(self, now_s: float) -> Vehicle:
        landed, estimate, parameters = self._landed, self._estimate_valid, self.parameters
        sticks, switch = self.radio.read(now_s)
        rangefinder = now_s <= self._range.until_s
        height_m = self._above_home.value if now_s <= self._above_home.until_s else -self.position.value[2]
        # Without these two reports, the heartbeat's state and the position-holding mode vouch instead.
        airborne = self._status != mav.MAV_STATE_STANDBY
        if landed.ever:
            airborne = now_s <= landed.until_s and landed.value == mav.MAV_LANDED_STATE_IN_AIR
        position_valid = now_s <= estimate.until_s and estimate.value if estimate.ever else self.position.ever
        mission = self.mission
        return Vehicle(
            firmware=self.firmware.info,
            heard=now_s <= self.armed.until_s,
            mode=self._mode,
            mode_s=self._mode_s,
            accepted_s=self._accepted_s,
            armed=self.armed.value,
            airborne=airborne,
            returning=mission.returning,
            failsafe=self._status >= mav.MAV_STATE_CRITICAL,
            fence_breached=self._breached or self._breach_reported,
            fresh=now_s <= self.position.until_s and now_s - self.attitude.latest_s <= MOTION_STALE_S,
            position_valid=position_valid,
            position_m=self.position.value,
            velocity_mps=self.velocity.value,
            rotation=self.attitude.latest,
            height_m=self._range.value if rangefinder else height_m,
            rangefinder=rangefinder,
            sticks=sticks,
            switch=switch,
            fence=self.fence or _NO_FENCE,
            datum=self.datum,
            agility=parameters.agility,
            mission_speed_mps=mission.speed_mps,
            mission_resumes=parameters.mission_resumes and mission.state == "running",
            objection=self.objection(now_s) or (None if self.settled(now_s) else "still reading the fence"),
            mission_state=mission.state,
            mission_item=mission.item_to_resume(now_s),
            can_park=now_s <= self._on_globe_until_s or not self.firmware.park_needs_global_position,
            park_keeps_failsafes=parameters.park_keeps_failsafes,
        )

    def objection(self, now_s: float) -> Optional[str]:
        """What in the autopilot's version or parameters forbids acting now."""
        sticks = self.radio.read(now_s)[0]
        # Before take-off, a global position may yet come.
        on_globe = now_s <= self._on_globe_until_s or not self.armed.value
        holding = sticks is not None and not sticks.sinking
        return self.parameters.objection(Situation(self._mode, sticks is not None, holding, on_globe))

    def settled(self, now_s: float) -> bool:
        """Whether the fence and the rest of the set-up have been read, as far as they can be."""
        return self.fence is not None and now_s >= self._answers_due_s

    def place_fence(self) -> None:
        self.fence = self.fence_download.fence(self.datum)
        if (
            self._answers_due_s > -math.inf
            and self.fence_download.items is not None
            and self.parameters.guarded
        ):
            self._answers_due_s = -math.inf

    def _stamp_s(self, message: Message, now_s: float) -> float:
        return self.timebase.local_s(message.time_boot_ms / 1000, now_s)

    def _on_heartbeat(self, message: Message, now_s: float) -> None:
        self.armed.set(bool(message.base_mode & mav.MAV_MODE_FLAG_SAFETY_ARMED), now_s)
        self._mode, self._mode_s, self._status = message.custom_mode, now_s, message.system_status
        self.mission.on_mode(self._mode, now_s)
        if not self.armed.value:
            self.mission.forget()

    def _on_current_mode(self, message: Message, now_s: float) -> None:
        self._mode, self._mode_s = message.custom_mode, now_s
        self.mode_stream.set(None, now_s)
        self.mission.on_mode(self._mode, now_s)

    def _on_ack(self, message: Message, now_s: float) -> None:
        if message.command == mav.MAV_CMD_DO_SET_MODE and message.result == mav.MAV_RESULT_ACCEPTED:
            self._accepted_s = now_s

    def _on_euler(self, message: Message, now_s: float) -> None:
        angles = (message.roll, message.pitch, message.yaw)
        if now_s > self._quaternion_s + 0.1 and g.finite(angles):
            self._add_attitude(message, g.from_euler(*angles), now_s)

    def _on_quaternion(self, message: Message, now_s: float) -> None:
        self._quaternion_s = now_s
        self._add_attitude(message, (message.q1, message.q2, message.q3, message.q4), now_s)

    def _add_attitude(self, message: Message, attitude: g.Quaternion, now_s: float) -> None:
        rates = (message.rollspeed, message.pitchspeed, message.yawspeed)
        self.attitude.add(self._stamp_s(message, now_s), attitude, rates)

    def _on_local(self, message: Message, now_s: float) -> None:
        if not self.has_local_frame:
            self.has_local_frame, self.datum = True, None
        self._move((message.x, message.y, message.z), (message.vx, message.vy, message.vz), message, now_s)

    def _on_global(self, message: Message, now_s: float) -> None:
        above_home_m, time_s = message.relative_alt / 1000, self._stamp_s(message, now_s)
        self._above_home.set(above_home_m, time_s)
        if not (message.lat or message.lon):
            return
        self._on_globe_until_s = now_s + STATUS_STALE_S
        self.fence_download.bases_m["sea"] = above_home_m - message.alt / 1000
        if self.has_local_frame:
            if abs(time_s - self.position.time_s) < 0.2:
                here_m = g.add(self.position.value, self.velocity.value, time_s - self.position.time_s)
                self.datum = Datum(message.lat, message.lon, here_m, above_home_m)
            return
        self._first_global_s = min(self._first_global_s, now_s)
        if now_s < self._first_global_s + MOTION_STALE_S:
            return  # the local position, which is preferred, may yet come
        self.datum = self.datum or Datum(message.lat, message.lon, (0.0, 0.0, -above_home_m), above_home_m)
        velocity_mps = g.scale((message.vx, message.vy, message.vz), 0.01)
        self._move((*self.datum.local(message.lat, message.lon), -above_home_m), velocity_mps, message, now_s)

    def _move(self, position_m: Vector, velocity_mps: Vector, message: Message, now_s: float) -> None:
        if g.length(position_m) < 1e6 and g.length(velocity_mps) < 200:
            self.position.set(position_m, self._stamp_s(message, now_s))
            self.velocity.add(message.time_boot_ms / 1000, position_m, velocity_mps, now_s)
            self.mission.on_motion(now_s, position_m, velocity_mps, self.datum)

    def _on_distance(self, message: Message, now_s: float) -> None:
        if message.orientation == mav.MAV_SENSOR_ROTATION_PITCH_270:
            valid = message.min_distance < message.current_distance < message.max_distance
            height_m = message.current_distance / 100 * self.attitude.latest[2][2]
            self._range.set(height_m, now_s if valid and message.signal_quality != 1 else -math.inf)

    def _on_landed(self, message: Message, now_s: float) -> None:
        self._landed.set(message.landed_state, now_s)

    def _on_estimator(self, message: Message, now_s: float) -> None:
        placed = message.flags & (mav.ESTIMATOR_POS_HORIZ_REL | mav.ESTIMATOR_POS_HORIZ_ABS)
        moving = message.flags & mav.ESTIMATOR_VELOCITY_HORIZ
        self._estimate_valid.set(
            bool(placed and moving and not message.flags & mav.ESTIMATOR_CONST_POS_MODE), now_s
        )

    def _on_status(self, message: Message, now_s: float) -> None:
        enabled = message.onboard_control_sensors_enabled
        failed = enabled & ~message.onboard_control_sensors_health
        self._breached = bool(failed & mav.MAV_SYS_STATUS_GEOFENCE)
        if self.fence_download.switched_on != bool(enabled & mav.MAV_SYS_STATUS_GEOFENCE):
            self.fence_download.switched_on = not self.fence_download.switched_on
            self.place_fence()
        self.radio.receiver_failed = bool(failed & mav.MAV_SYS_STATUS_SENSOR_RC_RECEIVER)

    def _on_fence_status(self, message: Message, now_s: float) -> None:
        self._breach_reported = bool(message.breach_status)

    def _on_parameter(self, message: Message, now_s: float) -> None:
        if now_s < self._answers_due_s and message.param_id in self.parameters.missing():
            self._answers_due_s = now_s + _ANSWER_S  # it is still answering
        self.parameters.store(message.param_id, message.param_value, message.param_type)
        if message.param_id in self.firmware.fence_stock or self._answers_due_s > -math.inf:
            self.place_fence()

    def _on_version(self, message: Message, now_s: float) -> None:
        self.parameters.store_version(message.flight_sw_version)

    def _on_terrain(self, message: Message, now_s: float) -> None:
        if message.spacing and self._above_home.ever and math.isfinite(message.current_height):
            self.fence_download.bases_m["terrain"] = self._above_home.value - message.current_height
            self.place_fence()

    def _on_home(self, message: Message, now_s: float) -> None:
        self.fence_download.home = (message.latitude, message.longitude)

    def _on_count(self, message: Message, now_s: float) -> None:
        if message.mission_type == mav.MAV_MISSION_TYPE_FENCE:
            self.fence_download.on_count(message.count)
            self.place_fence()
        elif message.mission_type == mav.MAV_MISSION_TYPE_MISSION:
            self.mission.on_count(message.count)

    def _on_item(self, message: Message, now_s: float) -> None:
        if message.mission_type == mav.MAV_MISSION_TYPE_FENCE:
            self.fence_download.on_item(message)
            if self.fence_download.next_item is None:
                self.place_fence()
        elif message.mission_type == mav.MAV_MISSION_TYPE_MISSION:
            self.mission.on_item(message)


HANDLERS: Dict[int, Callable[[Telemetry, Message, float], None]] = {
    mav.MAVLINK_MSG_ID_HEARTBEAT: Telemetry._on_heartbeat,
    mav.MAVLINK_MSG_ID_CURRENT_MODE: Telemetry._on_current_mode,
    mav.MAVLINK_MSG_ID_COMMAND_ACK: Telemetry._on_ack,
    mav.MAVLINK_MSG_ID_ATTITUDE: Telemetry._on_euler,
    mav.MAVLINK_MSG_ID_ATTITUDE_QUATERNION: Telemetry._on_quaternion,
    mav.MAVLINK_MSG_ID_LOCAL_POSITION_NED: Telemetry._on_local,
    mav.MAVLINK_MSG_ID_GLOBAL_POSITION_INT: Telemetry._on_global,
    mav.MAVLINK_MSG_ID_DISTANCE_SENSOR: Telemetry._on_distance,
    mav.MAVLINK_MSG_ID_EXTENDED_SYS_STATE: Telemetry._on_landed,
    mav.MAVLINK_MSG_ID_EKF_STATUS_REPORT: Telemetry._on_estimator,
    mav.MAVLINK_MSG_ID_ESTIMATOR_STATUS: Telemetry._on_estimator,
    mav.MAVLINK_MSG_ID_SYS_STATUS: Telemetry._on_status,
    mav.MAVLINK_MSG_ID_FENCE_STATUS: Telemetry._on_fence_status,
    mav.MAVLINK_MSG_ID_PARAM_VALUE: Telemetry._on_parameter,
    mav.MAVLINK_MSG_ID_HOME_POSITION: Telemetry._on_home,
    mav.MAVLINK_MSG_ID_MISSION_COUNT: Telemetry._on_count,
    mav.MAVLINK_MSG_ID_MISSION_ITEM_INT: Telemetry._on_item,
    mav.MAVLINK_MSG_ID_MISSION_CURRENT: lambda self, message, now_s: self.mission.on_current(message, now_s),
    mav.MAVLINK_MSG_ID_AUTOPILOT_VERSION: Telemetry._on_version,
    mav.MAVLINK_MSG_ID_TERRAIN_REPORT: Telemetry._on_terrain,
    mav.MAVLINK_MSG_ID_RC_CHANNELS: lambda self, message, now_s: self.radio.on_channels(message, now_s),
    mav.MAVLINK_MSG_ID_MANUAL_CONTROL: lambda self, message, now_s: self.radio.on_joystick(message, now_s),
}
