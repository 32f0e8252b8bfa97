"""One control session: who had the aircraft, whether we still do, and which mode it goes back to."""

from typing import Optional

import msgspec

from .vehicle import Sticks, Vehicle

STICK_MOVED = 0.15  # of the travel from centre to end
_SINKING_MPS = 0.3
_STOPPED_MISSIONS = {
    "finished": "the mission has finished",
    "paused": "the mission is paused",
    "unknown": "the mission's state is unknown",
}


class Session(msgspec.Struct):
    start_s: float = 0.0
    earlier_mode: Optional[int] = None  # to restore; None leaves the aircraft holding its position
    found_mode: int = 0
    entered: bool = False  # the guided mode has been reported
    mission_speed_mps: Optional[float] = None
    was_sinking: bool = False
    sticks: Optional[Sticks] = None  # as they were first seen
    obstacle_ahead: bool = False  # so that the flight must not go on

    @classmethod
    def begin(cls, now_s: float, vehicle: Vehicle, earlier_mode: Optional[int]) -> "Session":
        entered, sinking = vehicle.mode == vehicle.firmware.guided, vehicle.velocity_mps[2] > _SINKING_MPS
        return cls(
            now_s, earlier_mode, vehicle.mode, entered, vehicle.mission_speed_mps, sinking, vehicle.sticks
        )

    def note_mode(self, vehicle: Vehicle) -> None:
        self.entered |= vehicle.mode == vehicle.firmware.guided

    def granted(self, vehicle: Vehicle) -> bool:
        """Whether the guided mode has been reported or acknowledged."""
        return self.entered or vehicle.accepted_s >= self.start_s

    def recalled(self, vehicle: Vehicle) -> bool:
        """Whether somebody else has changed the mode."""
        if vehicle.mode == vehicle.firmware.guided:
            return False
        changed = self.entered or vehicle.mode != self.found_mode
        return changed or (self.granted(vehicle) and vehicle.reported_since_accepted)

    def stick_moved(self, vehicle: Vehicle) -> bool:
        pairs = zip(vehicle.sticks or (), self.sticks or ())
        return any(abs(now - then) > STICK_MOVED for now, then in pairs)

    def mode_for_pilot(self, vehicle: Vehicle) -> int:
        """The mode that a moved stick leads to. A throttle that the pilot has just pulled down is meant."""
        firmware, now, then = vehicle.firmware, vehicle.sticks, self.sticks
        if now and then and now.sinking and now.throttle > then.throttle - STICK_MOVED:
            return self.hold_mode(vehicle)
        return self.earlier_mode if self.earlier_mode in firmware.stick_modes else firmware.stick_modes[0]

    def mode_after(self, vehicle: Vehicle) -> int:
        """The mode that a finished manoeuvre leads to."""
        firmware, sticks, earlier = vehicle.firmware, vehicle.sticks, self.earlier_mode
        if earlier == firmware.mission:
            unsafe = vehicle.troubled or not (vehicle.position_valid and vehicle.mission_resumes)
        else:
            unsafe = earlier in firmware.stick_modes and (sticks.sinking if sticks else self.was_sinking)
        if earlier is not None and not (unsafe or self.obstacle_ahead):
            return earlier
        centred = sticks is not None and max(map(abs, sticks)) <= STICK_MOVED
        if centred and ((earlier is None and not self.obstacle_ahead) or not vehicle.can_park):
            return firmware.stick_modes[0]
        return self.hold_mode(vehicle)

    def hold_mode(self, vehicle: Vehicle) -> int:
        """The autopilot's holding mode; or the guided one, if that is not available or loses a failsafe."""
        firmware = vehicle.firmware
        safe = vehicle.park_keeps_failsafes or self.earlier_mode in (*firmware.stick_modes, firmware.park)
        return firmware.park if vehicle.can_park and safe else firmware.guided

    def hold_reason(self, vehicle: Vehicle) -> str:
        if self.obstacle_ahead:
            return "obstacle ahead"
        if self.earlier_mode == vehicle.firmware.mission and vehicle.mission_state in _STOPPED_MISSIONS:
            return _STOPPED_MISSIONS[vehicle.mission_state]
        return "throttle is low" if vehicle.sticks and vehicle.sticks.sinking else "take over"
