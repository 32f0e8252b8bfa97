"""One borrowing of the aircraft: who had it, whether we still do, and who gets it back."""

from typing import Optional

from .vehicle import Vehicle

STICK_MOVED = 0.15  # of the travel from centre to end


class Loan:
    def __init__(self, now_s: float, vehicle: Vehicle, earlier: Optional[int]) -> None:
        """`earlier` is the mode to restore, or None to leave the aircraft holding its position."""
        self.start_s = now_s
        self.earlier = earlier
        self.found_mode = vehicle.mode
        self.entered = vehicle.mode == vehicle.dialect.guided
        self.mission_speed_mps = vehicle.mission_speed_mps
        self.blocked = False  # by something ahead, so that the flight must not go on
        self._was_sinking = vehicle.velocity_mps[2] > 0.3
        self._sticks = vehicle.sticks

    def granted(self, vehicle: Vehicle) -> bool:
        return self.entered or vehicle.accepted_s >= self.start_s

    def recalled(self, vehicle: Vehicle) -> bool:
        """Somebody else has changed the mode."""
        if vehicle.mode == vehicle.dialect.guided:
            self.entered = True
            return False
        if self.entered or vehicle.mode != self.found_mode:
            return True
        return self.granted(vehicle) and vehicle.reported_since_accepted

    def stick_moved(self, vehicle: Vehicle) -> bool:
        self._sticks = self._sticks or vehicle.sticks
        if self._sticks is None or vehicle.sticks is None:
            return False
        return any(abs(now - then) > STICK_MOVED for now, then in zip(vehicle.sticks, self._sticks))

    def mode_for_pilot(self, vehicle: Vehicle) -> int:
        """Where a moved stick leads. A throttle that the pilot has just pulled down is meant."""
        dialect, sticks = vehicle.dialect, vehicle.sticks
        if (
            sticks
            and self._sticks
            and sticks.sinking
            and sticks.throttle > self._sticks.throttle - STICK_MOVED
        ):
            return dialect.park
        return self.earlier if self.earlier in dialect.stick_modes else dialect.stick_modes[0]

    def mode_after(self, vehicle: Vehicle, troubled: bool) -> int:
        """Where a finished dodge leads. A `troubled` aircraft is not sent on with its mission."""
        dialect, sticks = vehicle.dialect, vehicle.sticks
        if self.blocked:
            return dialect.park
        if self.earlier is None:
            centred = sticks is not None and max(map(abs, sticks)) <= STICK_MOVED
            return dialect.stick_modes[0] if centred else dialect.park
        if self.earlier == dialect.mission and (troubled or not vehicle.mission_resumes):
            return dialect.park
        if self.earlier in dialect.stick_modes and (sticks.sinking if sticks else self._was_sinking):
            return dialect.park
        return self.earlier
