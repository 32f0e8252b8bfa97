"""Who else is on the link: which aircraft is ours, and which of several jinks may move it."""

import math
import os
from collections import deque
from typing import Any, Deque, Dict, NamedTuple, Optional

SILENCE_S = 3.0  # after which a peer is taken to have gone
_SETTLED_S = 10.0  # an aircraft that has been heard for this long was not just passing
_MAX_STRANGERS = 32
_STEPS_BACK, _STEPS_BACK_S = 3, 2.0  # a reboot sets the clock back once, and a second clock all the time

_TAG = 0x4A  # marks a TIMESYNC as a jink's
_RANK_BITS, _TOKEN_BITS, _COUNT_BITS = 20, 20, 16
_RANK_S = 0.1


class Peer(NamedTuple):
    system: int
    component: int
    sender: Any  # a UDP address, or None on other transports

    @property
    def host(self) -> Any:
        return self.sender and self.sender[0]


class Binding:
    """Keeps to one aircraft, by its ids and by the address that it sends from."""

    def __init__(self) -> None:
        self.ours: Optional[Peer] = None
        self.heard_s = self._bound_s = self._shared_s = -math.inf
        self._strangers: Dict[Peer, float] = {}  # when each was first heard
        self._stranger_s, self._stranger_system = -math.inf, 0
        self._stamps_ms: Dict[int, int] = {}
        self._steps_back_s: Deque[float] = deque(maxlen=_STEPS_BACK)

    def meet(self, source: Peer, armed: bool, now_s: float) -> bool:
        """Takes a multirotor's heartbeat. True if that aircraft is ours from now on, and new or back."""
        ours, silent = self.ours, now_s > self.heard_s + SILENCE_S
        if source == ours:
            self._stamps_ms = {} if silent else self._stamps_ms
            return silent
        if ours and (source.system, source.sender) == (ours.system, ours.sender):
            return False  # another part of our aircraft
        if ours and not (silent and self._may_replace(ours, source, armed)):
            if len(self._strangers) < _MAX_STRANGERS:
                self._strangers.setdefault(source, now_s)
            self._stranger_s, self._stranger_system = now_s, source.system
            return False
        self._strangers.pop(source, None)
        self.ours, self._bound_s, self._stranger_s, self._stamps_ms = source, now_s, -math.inf, {}
        return True

    def note_stamp(self, kind: int, boot_ms: int, now_s: float) -> None:
        """Behind a router, two aircraft with one id show only as a clock that keeps stepping back."""
        if 0 < boot_ms < self._stamps_ms.get(kind, 0):
            self._steps_back_s.append(now_s)
            if len(self._steps_back_s) == _STEPS_BACK and now_s < self._steps_back_s[0] + _STEPS_BACK_S:
                self._shared_s = now_s
        self._stamps_ms[kind] = boot_ms

    def note_reboot(self, kind: int) -> None:
        """The other messages' stamps will step back for the same cause."""
        self._stamps_ms = {kind: self._stamps_ms[kind]}

    def shares_id(self, now_s: float) -> bool:
        """Whether another aircraft's messages cannot be told from those of ours."""
        return now_s < self._shared_s + SILENCE_S

    def ambiguity(self, now_s: float) -> Optional[str]:
        """Why it is not known which aircraft carries our cameras."""
        stranger = now_s < self._stranger_s + SILENCE_S
        if self.ours and (self.shares_id(now_s) or (stranger and self._stranger_system == self.ours.system)):
            return f"two aircraft have id {self.ours.system}; give each its own"
        return "two aircraft; set flight.system_id" if stranger else None

    def _may_replace(self, ours: Peer, source: Peer, armed: bool) -> bool:
        """A silent aircraft may be flying with a broken cable, so one in the air must not pass for it."""
        heard_together = self._strangers.get(source, math.inf) < self.heard_s
        new_port = (source[:2], source.host) == (ours[:2], ours.host) and not heard_together
        return new_port or not armed or self.heard_s < self._bound_s + _SETTLED_S


class Election:
    """Of the jinks that are set to act on one aircraft, the one that met it first may.

    Each has a claim: the autopilot's time at that meeting, and a random tie-break. The lowest wins. A router
    may pass nothing between two jinks, but it passes the autopilot's answers to both. So a claim is not only
    broadcast: it also travels in each TIMESYNC, which the autopilot echoes.
    """

    def __init__(self) -> None:
        self.claim: Optional[int] = None
        self._rivals: Dict[int, float] = {}  # when each claim was last heard
        self._asked_s: Dict[int, float] = {}  # by a TIMESYNC's stamp
        self._count = 0

    def stand(self, boot_s: float) -> None:
        rank = min(int(boot_s / _RANK_S), (1 << _RANK_BITS) - 1)
        self.claim = rank << _TOKEN_BITS | int.from_bytes(os.urandom(4), "little") % (1 << _TOKEN_BITS)

    def hear(self, claim: int, now_s: float) -> bool:
        """True for a rival that is new, and should be answered at once."""
        self._rivals = {each: then_s for each, then_s in self._rivals.items() if now_s < then_s + SILENCE_S}
        if claim == self.claim or (claim not in self._rivals and len(self._rivals) >= _MAX_STRANGERS):
            return False
        new, self._rivals[claim] = claim not in self._rivals, now_s
        return new

    def lost(self, now_s: float) -> bool:
        ours = self.claim
        return ours is not None and any(
            claim < ours and now_s < heard_s + SILENCE_S for claim, heard_s in self._rivals.items()
        )

    def stamp(self, now_s: float) -> int:
        """What to send as a TIMESYNC's time."""
        self._count = (self._count + 1) % (1 << _COUNT_BITS)
        stamp = int(now_s * 1e9)
        if self.claim is not None:
            stamp = (_TAG << _RANK_BITS + _TOKEN_BITS | self.claim) << _COUNT_BITS | self._count
        self._asked_s = {**dict(list(self._asked_s.items())[-20:]), stamp: now_s}
        return stamp

    def asked_s(self, stamp: int) -> Optional[float]:
        """When we sent that stamp, or None if it is somebody else's."""
        return self._asked_s.get(stamp)

    def claim_in(self, stamp: int) -> Optional[int]:
        """The claim in another jink's stamp."""
        tag, claim = divmod(stamp >> _COUNT_BITS, 1 << _RANK_BITS + _TOKEN_BITS)
        return claim if tag == _TAG and stamp not in self._asked_s else None
