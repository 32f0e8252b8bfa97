"""The flight modes of ArduCopter and PX4 around a simulated copter, with the quirks that bite a companion."""

import math
from typing import Dict, List, Optional, Tuple

from ...flight import geometry as g
from ...flight.vehicle import Sticks
from ...perception.threat import Vector
from ..scenes.motion import GROUND_M
from .copter import STEP_S, ControlTarget, Copter
from .mission import SimItem, SimMission, speed_item

_STICK_MPS = 5.0
_SINK_MPS = 1.5
_FAR_M = 100_000.0
_YAW_GAIN = 3.0  # rad/s for each radian
_DRIFT_MPS = 0.05  # PX4's, on each axis that has a bare velocity setpoint
_COPTER_PARAMETERS = {
    "GUID_TIMEOUT": 3.0,
    "GUID_OPTIONS": 0,
    "FS_GCS_ENABLE": 0,
    "FS_OPTIONS": 16,
    "MIS_RESTART": 0,
    "FENCE_ENABLE": 0,
    "FENCE_TYPE": 7,
    "FENCE_RADIUS": 300.0,
    "FENCE_ALT_MAX": 100.0,
    "FENCE_ALT_MIN": -10.0,
}
_PX4_PARAMETERS = {
    "COM_OF_LOSS_T": 1.0,
    "COM_OBL_RC_ACT": 0,
    "COM_RCL_EXCEPT": 0,
    "COM_DLL_EXCEPT": 0,
    "NAV_DLL_ACT": 0,
    "GF_ACTION": 2,
    "GF_MAX_HOR_DIST": 0.0,
    "GF_MAX_VER_DIST": 0.0,
}
_EXCEPTION_BITS = {"MISSION": 1, "HOLD": 2, "OFFBOARD": 4}  # of PX4's COM_RCL_EXCEPT and COM_DLL_EXCEPT
_LOSS_MODES = {0: "POSCTL", 1: "ALTCTL", 2: "STABILIZED", 3: "RTL", 4: "LAND", 5: "HOLD"}


class Autopilot:
    """A simulated autopilot that starts armed and in the air. Tests act the pilot through its attributes."""

    def __init__(self, copter: Copter, mode: Optional[str] = None) -> None:
        self.copter = copter
        self.firmware = firmware = copter.airframe.firmware
        self.info = info = firmware.info
        self.like_px4 = info.needs_stream  # any other has ArduCopter's quirks
        self.parameters: Dict[str, float] = dict(_PX4_PARAMETERS if self.like_px4 else _COPTER_PARAMETERS)
        self.parameters.update(copter.airframe.parameters)
        for channel, name in enumerate(firmware.stick_maps, 1):
            self.parameters.update({name: channel, f"RC{channel}_MIN": 1000.0, f"RC{channel}_MAX": 2000.0})
            self.parameters[f"RC{channel}_{firmware.reversed_suffix}"] = 1.0 if self.like_px4 else 0
        self.armed = self.position_valid = True
        self.failsafe = self.fence_breached = self.rangefinder = False
        self.global_position = True  # False on optical flow or visual odometry
        self.joystick = False  # the sticks come over MAVLink, and there is no receiver
        self.radio_lost = self.station_lost = False  # in flight, which calls for a failsafe
        self.landed_state = 2  # MAV_LANDED_STATE_IN_AIR
        self.ground_m = copter.state.position_m[2] + GROUND_M
        self.sticks: Optional[Sticks] = Sticks(0, 0, 0, 0)  # None without a transmitter
        self.switches_us: Dict[int, int] = {}
        self.stream_needed_s = 0.0  # before OFFBOARD; one setpoint is enough for the PX4 measured
        self.refused_modes: List[str] = []
        self.version = (1, 18) if self.like_px4 else (4, 6)
        self.mode = info.mode_number(mode) if mode else info.stick_modes[0]
        _, position_m, velocity_mps, _ = copter.state
        far = SimItem(position_m=g.add(position_m, g.unit(velocity_mps) or g.FORWARD, _FAR_M))
        self.load_mission(*[speed_item(g.length(velocity_mps))] * any(velocity_mps), far)
        self.modes: List[Tuple[float, str]] = []  # each change
        self._intended = self.mode
        self._setpoint = ControlTarget()
        self._yaw_rad: Optional[float] = None
        self._setpoint_s = self._stream_s = -math.inf

    @property
    def time_s(self) -> float:
        return self.copter.state.time_s

    @property
    def mode_name(self) -> str:
        return self.info.mode_name(self.mode)

    @property
    def in_failsafe(self) -> bool:
        return self.failsafe or self._intended != self.mode

    def load_mission(self, *items: SimItem) -> None:
        self.mission = SimMission(list(items), 5.0 if self.like_px4 else 10.0, self.like_px4)
        if self.mode == self.info.mission:
            self.mission.enter(restart=True)

    def request_mode(self, mode: int) -> bool:
        """Changes mode. Like the real ones it accepts even in a landing, a failsafe or after a takeover."""
        info = self.info
        if mode not in info.modes or info.mode_name(mode) in self.refused_modes:
            return False
        if self.like_px4 and mode == info.guided and not self._streaming():
            return False
        if self.like_px4 and mode in info.stick_modes and self.sticks is None:
            return False
        if self.like_px4 and mode in (info.park, info.mission) and not self.global_position:
            return False
        if mode != self.mode and mode == info.mission:
            self.mission.enter(bool(self.parameters.get("MIS_RESTART")))
        if mode != self.mode and mode == info.guided:
            self._setpoint, self._yaw_rad = ControlTarget(), None
        self._intended = mode
        self._enter(mode)
        return True

    def take_setpoint(
        self,
        mask: int,
        position_m: Vector,
        velocity_mps: Vector,
        acceleration_mps2: Vector,
        yaw_rad: float = 0.0,
    ) -> None:
        if self.time_s > self._setpoint_s + self.parameters.get("COM_OF_LOSS_T", 1.0):
            self._stream_s = self.time_s
        self._setpoint_s = self.time_s
        if self.mode != self.info.guided:
            return
        self._yaw_rad = None if mask & 1024 else yaw_rad
        ignored = mask & (4 if self.like_px4 else 7)  # ArduCopter takes whole vectors only
        self._setpoint = ControlTarget(
            None if ignored else position_m,
            g.ZERO if mask & 56 else velocity_mps,
            g.ZERO if mask & 448 else acceleration_mps2,
            level_position=not mask & 3,
        )
        options = int(self.parameters.get("GUID_OPTIONS", 0))
        if options & 48:  # the level position, or the velocity too, is taken from the estimate
            coast_mps = self.copter.state.velocity_mps if options & 32 else self._setpoint.velocity_mps
            self._setpoint = self._setpoint._replace(velocity_mps=coast_mps, level_position=False)
        if self.like_px4 and mask & 7:
            drift_mps = (_DRIFT_MPS * bool(mask & 3), 0.0, _DRIFT_MPS * bool(ignored))
            self._setpoint = self._setpoint._replace(velocity_mps=g.add(velocity_mps, drift_mps))

    def step(self) -> None:
        if (self.radio_lost or self.station_lost) and self._link_failsafe_fires():
            self.failsafe = True
            self.request_mode(self.info.mode_number("RTL"))
        if self.like_px4 and self._intended == self.info.guided:
            # Without the stream it falls back, and with it again it returns by itself.
            action = _LOSS_MODES.get(int(self.parameters.get("COM_OBL_RC_ACT", 0)), "LAND")
            fallback = "RTL" if action == "POSCTL" and self.sticks is None else action
            fallback = "LAND" if fallback in ("HOLD", "RTL") and not self.global_position else fallback
            self._enter(self._intended if self._streaming() else self.info.mode_number(fallback))
        if self.like_px4 and self.mode == self.info.mission and self.mission.complete:
            self.request_mode(self.info.park)
        if self.mode == self.info.guided and self._yaw_rad is not None:
            turn_rad = math.remainder(self._yaw_rad - self.copter.yaw_rad, math.tau)
            self.copter.yaw_rad += _YAW_GAIN * turn_rad * STEP_S
        target = self._target() if self.armed else ControlTarget()
        if self._intended != self.mode:
            limits = self.parameters.get("MPC_JERK_AUTO", 4.0), self.parameters.get("MPC_ACC_HOR", 3.0)
            target = target._replace(failsafe_limits=limits)
        self.copter.steer(target)
        self.copter.step()

    def _link_failsafe_fires(self) -> bool:
        """As PX4's `failsafe.cpp` and ArduCopter's `events.cpp` decide it, for the present mode."""
        values, name = {key: int(value) for key, value in self.parameters.items()}, self.mode_name
        if self.like_px4:
            bit = _EXCEPTION_BITS.get(name, 0)
            station = self.station_lost and values["NAV_DLL_ACT"] and not values["COM_DLL_EXCEPT"] & bit
            return bool(station or (self.radio_lost and not values["COM_RCL_EXCEPT"] & bit))
        options = values["FS_OPTIONS"]
        radio = self.radio_lost and not options & {"AUTO": 1, "GUIDED": 4}.get(name, 0)
        # BRAKE counts as a mode that the pilot controls.
        excepted = options & {"AUTO": 2, "GUIDED": 0}.get(name, 16)
        return bool(radio or (self.station_lost and values["FS_GCS_ENABLE"] and not excepted))

    def _streaming(self) -> bool:
        recent = self.time_s <= self._setpoint_s + self.parameters.get("COM_OF_LOSS_T", 1.0)
        return recent and self.time_s >= self._stream_s + self.stream_needed_s

    def _enter(self, mode: int) -> None:
        if mode != self.mode:
            self.mode = mode
            self.modes.append((self.time_s, self.mode_name))

    def _target(self) -> ControlTarget:
        if self.mode == self.info.guided:
            return self._guided_target()
        if self.mode == self.info.mission:
            _, position_m, velocity_mps, _ = self.copter.state
            return ControlTarget(
                velocity_mps=self.mission.velocity_mps(position_m, g.length(velocity_mps), STEP_S)
            )
        if self.mode in self.info.stick_modes and self.sticks:
            roll, pitch, throttle, _ = self.sticks
            heading = g.to_rotation(g.from_euler(0, 0, self.copter.yaw_rad))
            sink_mps = -throttle * _SINK_MPS if abs(throttle) > 0.2 else 0.0
            return ControlTarget(
                velocity_mps=g.to_world(heading, (pitch * _STICK_MPS, roll * _STICK_MPS, sink_mps))
            )
        return ControlTarget(velocity_mps=(0, 0, 0.5) if self.mode_name == "LAND" else g.ZERO)

    def _guided_target(self) -> ControlTarget:
        """PX4 holds a setpoint as it was sent. ArduCopter carries it forward until its time-out."""
        target = self._setpoint
        if self.like_px4:
            return target
        if self.time_s > self._setpoint_s + self.parameters.get("GUID_TIMEOUT", 3.0):
            self._setpoint = ControlTarget(target.position_m)
        elif target.position_m is not None and any(target.velocity_mps + target.acceleration_mps2):
            self._setpoint = target._replace(
                position_m=g.add(target.position_m, target.velocity_mps, STEP_S),
                velocity_mps=g.add(target.velocity_mps, target.acceleration_mps2, STEP_S),
            )
        return self._setpoint
