"""The messages that the autopilot is asked to stream: how fast, and when to ask for them again."""

import math
from typing import Dict, List, Optional, Sequence, Tuple

from ..firmware import Firmware
from .protocol import mav

_ATTITUDE, _POSITION = mav.MAVLINK_MSG_ID_ATTITUDE_QUATERNION, mav.MAVLINK_MSG_ID_LOCAL_POSITION_NED
_RATES_HZ = {
    mav.MAVLINK_MSG_ID_GLOBAL_POSITION_INT: 5,
    mav.MAVLINK_MSG_ID_EXTENDED_SYS_STATE: 5,
    mav.MAVLINK_MSG_ID_SYS_STATUS: 4,
    mav.MAVLINK_MSG_ID_RC_CHANNELS: 10,
    mav.MAVLINK_MSG_ID_HOME_POSITION: 0.5,
}
# Never slowed: a rangefinder goes stale as soon as the position does, and that ends a descent.
_RANGE, _RANGE_HZ = mav.MAVLINK_MSG_ID_DISTANCE_SENSOR, 5
# For the attitude and the position, with the share of the other rates: the first that fits the line is used.
_TIERS = ((50, 20, 1.0), (30, 15, 1.0), (20, 10, 0.7), (10, 7, 0.4))
_ALTERNATIVES = {_ATTITUDE: mav.MAVLINK_MSG_ID_ATTITUDE, _POSITION: mav.MAVLINK_MSG_ID_GLOBAL_POSITION_INT}
_ON_CHANGE = mav.MAVLINK_MSG_ID_CURRENT_MODE  # sent twice a second, and at its rate only when it changes
_FRAME_BYTES, _SIGNATURE_BYTES = 12, 13
_ANSWERS_BYTES_PER_S = 400  # parameters, mission items and acknowledgements
_MIN_GAP_S, _MAX_RETRY_S = 0.15, 5.0
_MIN_POSITION_HZ = 4.0  # with less, the position and the sticks are often stale
_CROWDED = 0.8  # of a stream's rate
_TURNING_OFF_TRIES = 3

Request = Tuple[int, float]  # a message and its rate


def rates_hz(firmware: Firmware, baud: Optional[int], signed: bool) -> Dict[int, float]:
    """The rate of each message, on a serial line of that speed or else on a network."""
    own = {getattr(mav, f"MAVLINK_MSG_ID_{name}"): rate_hz for name, rate_hz in firmware.rates_hz.items()}
    for attitude_hz, position_hz, share in _TIERS:
        rates = {kind: share * rate_hz for kind, rate_hz in {**_RATES_HZ, **own}.items()}
        rates = {_ATTITUDE: attitude_hz, _POSITION: position_hz, _RANGE: _RANGE_HZ, **rates}
        framing = _FRAME_BYTES + _SIGNATURE_BYTES * signed
        bytes_per_s = sum(
            (mav.mavlink_map[kind].unpacker.size + framing) * (2 if kind == _ON_CHANGE else rate_hz)
            for kind, rate_hz in rates.items()
        )
        if baud is None or bytes_per_s + _ANSWERS_BYTES_PER_S <= firmware.line_share * baud / 10:
            break
    return rates


class Streams:
    """Asks only for what arrives too slowly, so that another client's faster stream is left alone."""

    def __init__(self, rates: Dict[int, float], spare: Sequence[int] = ()) -> None:
        """`spare` are the messages that may be turned off, should they crowd out ours."""
        self.rates_hz, self._spare, self._tries = rates, spare, 0
        self._share = 1.0  # of what was asked for, that last arrived
        self._counts: Dict[int, int] = {}
        self._heard_s: Dict[int, float] = {}
        self._retries: Dict[int, Tuple[float, float]] = {}  # when it was last asked for, and the wait since
        self._counted_s, self._slow_spans = -math.inf, 0

    @property
    def too_slow(self) -> bool:
        return self._slow_spans >= 3

    def heard(self, kind: int, now_s: float) -> None:
        self._counts[kind], self._heard_s[kind] = self._counts.get(kind, 0) + 1, now_s

    def slow(self, now_s: float) -> List[Request]:
        """Those that came too seldom since the last call."""
        span_s, counts, requests = now_s - self._counted_s, self._counts, []
        for kind, rate_hz in self.rates_hz.items():
            if counts.get(kind, 0) < (1 if kind == _ON_CHANGE else 0.6 * rate_hz * span_s):
                requests.append((kind, rate_hz))
                if kind not in counts and span_s < math.inf and kind in _ALTERNATIVES:
                    requests.append((_ALTERNATIVES[kind], rate_hz))
        # The attitude is the gauge, since it is sent even without a position.
        measured = _ATTITUDE in counts and span_s < math.inf
        self._share = counts[_ATTITUDE] / (self.rates_hz[_ATTITUDE] * span_s) if measured else 1.0
        slow = self._share * self.rates_hz[_POSITION] < _MIN_POSITION_HZ
        self._slow_spans = self._slow_spans + 1 if slow else 0
        self._counts, self._counted_s = {}, now_s
        return requests

    def to_turn_off(self) -> Sequence[int]:
        """Call it after `slow`."""
        crowded = self._share < _CROWDED and self._tries < _TURNING_OFF_TRIES
        self._tries += crowded
        return self._spare if crowded else ()

    def overdue(self, now_s: float) -> List[Request]:
        """Those that have just faltered, as they do each time Mission Planner sets its own rates."""
        requests = []
        for kind, rate_hz in self.rates_hz.items():
            gap_s = now_s - self._heard_s.get(kind, -math.inf)
            if kind != _ON_CHANGE and max(2.5 / rate_hz, _MIN_GAP_S) < gap_s < 1.0:
                # Less and less often, as asking only adds to the load of a link that is slow.
                asked_s, wait_s = self._retries.get(kind, (-math.inf, 0.0))
                if now_s >= asked_s + wait_s:
                    lasting = now_s < asked_s + wait_s + 2.0
                    self._retries[kind] = now_s, min(2 * wait_s, _MAX_RETRY_S) if lasting else _MIN_GAP_S
                    requests.append((kind, rate_hz))
        return requests
