"""The autopilot's parameters that matter to a dodge. They are read, and never written."""

import math
import struct
from typing import Dict, List, Optional

from .dialects import COPTER, Dialect
from .vehicle import Sticks

MAX_LOSS_S = 3.0  # for this long an abandoned dodge in cruise carries on along its track
LOSS_ACTION = "COM_OBL_RC_ACT"
_POSITION, _HOLD = 0, 5
_FLOAT_TYPES = (9, 10)

_COPTER_STOCK = {
    "MIS_RESTART": 0,
    "FENCE_ENABLE": 0,
    "FENCE_TYPE": 7,
    "FENCE_RADIUS": 300,
    "FENCE_ALT_MAX": 100,
    "FENCE_ALT_MIN": -10,
}
_PX4_STOCK = {"GF_ACTION": 2, "GF_MAX_HOR_DIST": 0, "GF_MAX_VER_DIST": 0}


class Parameters:
    def __init__(self, dialect: Dialect) -> None:
        self._dialect = dialect
        self._values: Dict[str, float] = {}
        self.vital = (dialect.loss_time,) if dialect is COPTER else (dialect.loss_time, LOSS_ACTION)
        self._stock: Dict[str, float] = dict(_COPTER_STOCK if dialect is COPTER else _PX4_STOCK)
        self._stock.update({name: index + 1 for index, name in enumerate(dialect.stick_maps)})
        for channel in range(1, 19):
            self._stock.update({f"RC{channel}_MIN": 1000, f"RC{channel}_MAX": 2000})
            self._stock[f"RC{channel}_{dialect.reversed_suffix}"] = 0

    def __getitem__(self, name: str) -> float:
        return self._values.get(name, self._stock[name])

    def store(self, name: str, value: float, kind: int) -> None:
        # PX4 sends an integer's bytes in the float field, where a small one reads as a denormal or NaN.
        if kind not in _FLOAT_TYPES and not abs(value) > 1e-30:
            (value,) = struct.unpack("<i", struct.pack("<f", value))
        if name in self.vital or (name in self._stock and math.isfinite(value)):
            self._values[name] = value

    def stick_channels(self) -> List[int]:
        """Roll, pitch, throttle and yaw. An unassigned stick is taken to be on its usual channel."""
        names = self._dialect.stick_maps
        return [int(self[name] if 1 <= self[name] <= 18 else self._stock[name]) for name in names]

    def wanted(self) -> List[str]:
        general = [name for name in self._stock if not name[2].isdigit()]
        suffixes = ("MIN", "MAX", self._dialect.reversed_suffix)
        return [
            *self.vital,
            *general,
            *(f"RC{n}_{suffix}" for n in self.stick_channels() for suffix in suffixes),
        ]

    def missing(self) -> List[str]:
        return [name for name in self.wanted() if name not in self._values]

    def deflection(self, channel: int, pulse_us: int) -> float:
        low, high = self[f"RC{channel}_MIN"], self[f"RC{channel}_MAX"]
        value = min(max((2 * pulse_us - low - high) / max(high - low, 100), -1.0), 1.0)
        dialect = self._dialect
        return -value if self[f"RC{channel}_{dialect.reversed_suffix}"] == dialect.reversed_value else value

    def objection(self, sticks: Optional[Sticks]) -> Optional[str]:
        """Why the aircraft would not be safe if jink died in a dodge."""
        name = self._dialect.loss_time
        if name not in self._values:
            return f"cannot read {name}; it must be {MAX_LOSS_S:g} or less"
        if not 0 <= self._values[name] <= MAX_LOSS_S:
            return f"{name} is {self._values[name]:g}; set it to {MAX_LOSS_S:g} or less"
        if LOSS_ACTION not in self.vital:
            return None
        action = self._values.get(LOSS_ACTION)
        if action is None:
            return f"cannot read {LOSS_ACTION}; it must be {_HOLD} (Hold)"
        # Position mode holds only for as long as a transmitter asks it to.
        if action == _HOLD or (action == _POSITION and sticks is not None and not sticks.sinking):
            return None
        return f"{LOSS_ACTION} is {action:g}; set it to {_HOLD} (Hold)"
