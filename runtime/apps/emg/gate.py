"""When the robot may move. A pure state machine: no I/O, and time is an argument."""

import math
from typing import Mapping, Optional, Sequence

from ....models.gestures.decoder import Decision
from ....models.gestures.takes import REST

REST_S = 1.0
SILENCE_S = 0.175  # with a step every 50 ms, the stop comes within 0.25 s


class Gate:
    """Starts locked. A second of rest unlocks it; silence, a lost link or the `stop` gesture locks it."""

    def __init__(self, commands: Mapping[str, str]) -> None:
        """`commands` is by gesture, in lower case."""
        self.unlocked = False
        self._commands = commands
        self._command: Optional[str] = None
        self._heard_s = -math.inf
        self._resting_since_s = math.inf

    def step(self, now_s: float, decisions: Sequence[Decision], linked: bool) -> Optional[str]:
        """The command to follow, or None to stand still, given the decisions since the last step."""
        if not linked or now_s - self._heard_s > SILENCE_S:
            # Whatever arrives after a pause may have waited in a buffer, so it counts for nothing.
            self._lock()
            self._heard_s = now_s if linked and decisions else -math.inf
            return None
        for decision in decisions:
            self._heard_s = now_s
            resting = decision.confident and decision.label == REST
            self._resting_since_s = min(self._resting_since_s, now_s) if resting else math.inf
            self._command = self._commands.get(decision.label.casefold()) if decision.confident else None
            if self._command == "stop":
                self._lock()
            elif now_s - self._resting_since_s >= REST_S:
                self.unlocked = True
        return self._command if self.unlocked else None

    def _lock(self) -> None:
        self.unlocked, self._command, self._resting_since_s = False, None, math.inf
