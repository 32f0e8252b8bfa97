"""The tracker's tables: copied as bytes in the loop, and put into words in the recorder's process."""

import math
from typing import TYPE_CHECKING, List, NamedTuple, Tuple

import numpy as np

from .messages import Track

if TYPE_CHECKING:
    from ...perception.tracking.tracker import Tracker

Table = Tuple[str, bytes, bytes]  # its name, its tracks and their dangers
_WITH_DEPTH = "sighted"  # the other tables take a distance from a nominal size


class Layouts(NamedTuple):
    own: np.dtype
    track: np.dtype
    danger: np.dtype

    def tracks_in(self, own_bytes: bytes, tables: List[Table]) -> Tuple[Track, ...]:
        """Rounded, as they are only to be looked at: a replay works them out again."""
        if not tables:
            return ()
        own, found = np.frombuffer(own_bytes, self.own)[0], []
        to_body = own["to_steady"] @ own["to_body"].T
        for name, track_bytes, danger_bytes in tables:
            tracks, dangers = np.frombuffer(track_bytes, self.track), np.frombuffer(danger_bytes, self.danger)
            columns = (
                *(tracks["count"], tracks["radius_m"].round(3)),
                *(dangers[field] for field in ("known", "alarm", "ttc_s")),
            )
            for slot, (fixes, radius_m, known, alarm, ttc_s) in enumerate(
                zip(*map(np.ndarray.tolist, columns))
            ):
                if not fixes:
                    continue
                track = Track(name, slot, fixes, name == _WITH_DEPTH, radius_m)
                if known:
                    vectors = (dangers["position_m"][slot], dangers["velocity_mps"][slot]) @ to_body
                    ttc_s = ttc_s if ttc_s < math.inf else None
                    track = Track(*track[:5], alarm, ttc_s, *vectors.round(3).tolist())
                found.append(track)
        return tuple(found)


class Tables:
    """The loop's side."""

    def __init__(self, tracker: "Tracker") -> None:
        self._own = tracker.own
        self._tables = [
            (name, each.tracks["count"], each.tracks, each.dangers) for name, each in tracker.tables.items()
        ]
        self.layouts = Layouts(tracker.own.dtype, *(each.dtype for each in self._tables[0][2:]))

    def copy(self) -> Tuple[bytes, List[Table]]:
        copies = []
        for name, fixes, tracks, dangers in self._tables:
            if any(fixes.tolist()):
                copies.append((name, tracks.tobytes(), dangers.tobytes()))
        return self._own.tobytes(), copies
