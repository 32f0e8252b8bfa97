"""A dead-man limit on each motor's travel, which the brick itself enforces. No I/O and no clock.

The brick runs on when the link dies, until the motor reaches its tacho target. Each command's limit is added
to that target, which cannot be read back, so it is mirrored here and topped up by the distance travelled.
"""

from typing import Optional

from . import telegrams

BRAKE_S = 0.3  # after which the motor coasts, so that a dead link never leaves it locked
OVERRUN_DEG = 10  # tolerated, as every change of power adds a degree
MAX_LEAD_RATIO = 1.5  # positions are read late, so just after a reversal the lead is more than the travel


class TravelLimiter:
    """Keeps one motor's target about `travel_deg` ahead of it. Each method returns the bytes to send."""

    def __init__(self, port: int, travel_deg: int) -> None:
        self.port = port
        self.position_deg = 0
        self.power = 0  # as last sent
        self._travel_deg = travel_deg
        self._target_deg: Optional[int] = None  # unknown until the first reading after `reset`
        self._last_count_deg = 0
        self._coast_at_s: Optional[float] = None

    @property
    def target_known(self) -> bool:
        return self._target_deg is not None

    def reset(self, now_s: float) -> bytes:
        """Stops, and drops whatever travel the brick still holds."""
        self._target_deg = None
        return self._brake(now_s) + telegrams.reset_target(self.port)

    def update_position(self, position_deg: int, since_reset_deg: int, now_s: float) -> bytes:
        """Takes the brick's rotation and tacho counts."""
        self.position_deg = position_deg
        if self._target_deg is None:
            if abs(since_reset_deg) <= OVERRUN_DEG:
                self._target_deg, self._last_count_deg = position_deg - since_reset_deg, 0
            elif since_reset_deg == self._last_count_deg:  # standing still, on a firmware that has no reset
                self._target_deg = position_deg
            else:
                self._last_count_deg = since_reset_deg
                return self.reset(now_s)
        elif (
            abs(self._target_deg - position_deg) > MAX_LEAD_RATIO * self._travel_deg
        ):  # pushed by hand, or misread
            return self.reset(now_s)
        return b""

    def command(self, power: int, until_deg: Optional[int], now_s: float) -> bytes:
        """Brings the motor to `power`, going no further than `until_deg`."""
        sign = 1 if power > 0 else -1
        ahead_deg = self._travel_deg
        if until_deg is not None:
            ahead_deg = min(ahead_deg, sign * (until_deg - self.position_deg))
        if power == 0 or ahead_deg <= 0 or self._target_deg is None:
            return self._stand(now_s)
        top_up_deg = ahead_deg - sign * (self._target_deg - self.position_deg)
        if until_deg is not None and sign * (self._target_deg - until_deg) > OVERRUN_DEG:
            return self.reset(now_s)  # a target cannot be drawn back
        if power == self.power and top_up_deg < ahead_deg / 8:
            return b""
        top_up_deg = max(top_up_deg, 1)
        self._target_deg += sign * top_up_deg
        self.power, self._coast_at_s = power, None
        return telegrams.run(self.port, power, top_up_deg)

    def _stand(self, now_s: float) -> bytes:
        if self.power:
            return self._brake(now_s)
        if self._coast_at_s is not None and now_s >= self._coast_at_s:
            self._coast_at_s = None
            return telegrams.coast(self.port)
        return b""

    def _brake(self, now_s: float) -> bytes:
        self.power, self._coast_at_s = 0, now_s + BRAKE_S
        return telegrams.brake(self.port)
