"""The autopilot's clock in terms of ours, so that data is aged from when it was measured."""

import math

_GOOD_TRIP_S = 0.03
_SYNC_LASTS_S = 10.0
_UNSYNCED_DRIFT = 0.1  # without TIMESYNC, a lasting lag cannot be told from a slow clock


class Timebase:
    """Nothing arrives before it was sent, and no question is answered before it was asked.

    Those two bounds hold however late a message is, so a backlog cannot pass for fresh data.
    """

    def __init__(self) -> None:
        self.boot_s = 0.0  # the autopilot's latest time
        self._offset_s = math.inf
        self._heard_s = self._synced_s = -math.inf

    def rebooted(self, boot_s: float) -> bool:
        return 0 < boot_s < self.boot_s - 2.0

    def local_s(self, boot_s: float, now_s: float) -> float:
        """Our time for a stamp that has just arrived."""
        if not boot_s:
            return now_s
        if now_s > self._synced_s + _SYNC_LASTS_S:
            self._offset_s += _UNSYNCED_DRIFT * min(now_s - self._heard_s, 1.0)
        self._heard_s, self.boot_s = now_s, max(self.boot_s, boot_s)
        self._offset_s = min(self._offset_s, now_s - boot_s)
        return boot_s + self._offset_s

    def synchronise(self, asked_s: float, boot_s: float, now_s: float) -> None:
        """A TIMESYNC that we sent at `asked_s` was answered at the autopilot's `boot_s`."""
        if abs(boot_s - self.boot_s) > _SYNC_LASTS_S:
            return  # another clock than that of the stamps
        self._synced_s = now_s
        self._offset_s = min(max(self._offset_s, asked_s - boot_s), now_s - boot_s)
        if now_s - asked_s < _GOOD_TRIP_S:
            self._offset_s += 0.5 * ((asked_s + now_s) / 2 - boot_s - self._offset_s)
