"""Tells the pilot what jink is not doing and why, without flooding the link."""

import math
from typing import Iterator, Optional

from .vehicle import Reaction, Say

_SETTLED_S = 0.5  # a reason to stand down is told once it has lasted this long
_WARN_PERIOD_S = 2.0


class Voice:
    def __init__(self) -> None:
        self._told: Optional[str] = ""
        self._refusal: Optional[str] = ""
        self._refusal_s = self._warned_s = -math.inf

    def standing(self, now_s: float, refusal: Optional[str], urgent: bool) -> Iterator[Say]:
        if refusal != self._refusal:
            self._refusal, self._refusal_s = refusal, now_s
        if refusal != self._told and (refusal is None or now_s >= self._refusal_s + _SETTLED_S):
            self._told = refusal
            yield Say(f"not acting: {refusal}", urgent) if refusal else Say("ready", urgent=False)

    def threat(self, now_s: float, would: Reaction) -> Iterator[Say]:
        if now_s >= self._warned_s + _WARN_PERIOD_S:
            self._warned_s = now_s
            doing = "" if would.action == "none" else f", would {would.action}"
            yield Say(f"THREAT{doing}: {would.standing_down}")
