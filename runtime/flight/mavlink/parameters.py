"""The autopilot's version, and its parameters that matter to a dodge. They are read, and never written."""

import logging
import math
import struct
from collections import ChainMap
from typing import Dict, List, Optional, Tuple

from ..agility import MAX_REACH_M, Agility
from ..firmware.base import Firmware, ResponseParameter, Situation, Version

log = logging.getLogger(__name__)

MAX_LOSS_S = 3.0  # for this long an abandoned dodge in cruise carries on along its track
_CHANNELS = range(1, 19)
_ALL_READ = "all parameters are read now"
_FLOAT_TYPES = (9, 10)
_QUIET_ROUNDS = 7  # of asking with no new answer. Not a time, which a stall of our own would use up.


class Parameters:
    """All that follows from them is worked out as they arrive."""

    def __init__(self, firmware: Firmware) -> None:
        self.firmware = firmware
        self.vital = (firmware.loss_time, *firmware.vital)
        self._read: Dict[str, float] = {}
        self.version: Optional[Version] = None  # (0, 0) for a build that has none
        self._general: Dict[str, float] = {firmware.mission_restart: 0} if firmware.mission_restart else {}
        self._general.update({**firmware.safety_stock, **firmware.fence_stock})
        self._guarding = list(self._general)
        self._general.update({name: channel for channel, name in enumerate(firmware.stick_maps, 1)})
        calibration: Dict[str, float] = {
            name: stock for channel in _CHANNELS for name, stock in zip(self._of(channel), (1000, 2000, 0))
        }
        self.values = ChainMap(self._read, {**self._general, **calibration})  # stock until they are read
        self._figure_names = {name for figure in firmware.figures for name in figure.names}
        self._reported_m = MAX_REACH_M
        self._counted, self._quiet_rounds = -1, 0
        self._assuming = False
        self._derive()

    @property
    def unanswered(self) -> bool:
        return not self._read

    @property
    def release(self) -> Optional[Version]:
        return self.version if self.version and any(self.version) else None

    @property
    def guarded(self) -> bool:
        """Whether the version has been read, and all that could forbid or limit a dodge."""
        return self.version is not None and not set(self._guarding).intersection(self.missing())

    def store_version(self, packed: int) -> None:
        self.version = (packed >> 24, packed >> 16 & 255)
        self._derive()

    def store(self, name: str, value: float, kind: int) -> None:
        # An integer's bytes may travel in the float field, where a small one reads as a denormal or NaN.
        if kind not in _FLOAT_TYPES and not abs(value) > 1e-30:
            (value,) = struct.unpack("<i", struct.pack("<f", value))
        usable = (name in self.values or name in self._figure_names) and math.isfinite(value)
        if (usable or name in self.vital) and self._read.get(name) != value:
            self._read[name] = value
            self._derive()
            self._report_reach()

    def objection(self, situation: Situation) -> Optional[str]:
        """Why a dodge would not be safe, or the aircraft if jink died in it."""
        if situation not in self._objections:
            self._objections[situation] = self._unfit or self.firmware.objection(self.values, situation)
        return self._objections[situation]

    def notices(self) -> List[str]:
        """What the pilot should know before taking off."""
        firmware, name, release = self.firmware, self.firmware.info.name, self.release
        notices = firmware.notices(self.values, release)
        if release and release > firmware.newest and not self._unfit:
            notices.append(f"{name} {_dotted(release)} is newer than jink knows; test it on the bench")
        if not release and (self.version or self._quiet_rounds >= _QUIET_ROUNDS):
            notices.append(f"cannot read {name}'s version; assuming {_dotted(firmware.newest)}")
        return notices

    def wanted(self) -> List[str]:
        introduced, release = self.firmware.introduced, self.release or self.firmware.newest
        return [
            *self.vital,
            *(name for name in self._general if introduced.get(name, release) <= release),
            *(name for channel in self.stick_channels for name in self._of(channel)),
            *(name for figure in self.firmware.figures for name in self._known_as(figure) or figure.names),
        ]

    def missing(self) -> List[str]:
        return [name for name in self.wanted() if name not in self._read]

    def assumed(self) -> List[str]:
        """Those that are missing, and whose stock values stand in for them."""
        unsure = () if self.release else self.firmware.introduced
        return [name for name in self.missing() if name not in self.vital and name not in unsure]

    def notice(self) -> Optional[str]:
        """After each round of asking: words for the pilot when the answers stop short, or then come."""
        self._quiet_rounds = self._quiet_rounds + 1 if self._counted == len(self._read) else 0
        self._counted = len(self._read)
        if self._quiet_rounds != _QUIET_ROUNDS:
            return None
        assumed = self.assumed()
        if bool(assumed) == self._assuming:
            return None
        self._assuming = bool(assumed)
        if not assumed:
            log.warning(_ALL_READ)
            return _ALL_READ
        log.warning("cannot read %s; assuming stock values", ", ".join(assumed))
        others = f" and {len(assumed) - 1} more" * (len(assumed) > 1)
        return f"cannot read {assumed[0]}{others}; assuming stock values"

    def _of(self, channel: int) -> Tuple[str, str, str]:
        """The names of its lowest pulse, its highest, and whether it is reversed."""
        return f"RC{channel}_MIN", f"RC{channel}_MAX", f"RC{channel}_{self.firmware.reversed_suffix}"

    def _known_as(self, figure: ResponseParameter) -> List[str]:
        """The name that this autopilot has answered to, if any."""
        return [name for name in figure.names if name in self._read]

    def _derive(self) -> None:
        firmware, values = self.firmware, self.values
        # Roll, pitch, throttle and yaw. An unassigned stick is taken to be on its usual channel.
        self.stick_channels = [
            int(values[name] if 1 <= values[name] <= _CHANNELS[-1] else self._general[name])
            for name in firmware.stick_maps
        ]
        self.stick_travels_us = [self._travel_us(channel) for channel in self.stick_channels]
        self.mission_resumes = not (firmware.mission_restart and values[firmware.mission_restart])
        self.agility = self._agility()
        self.park_keeps_failsafes = firmware.park_keeps_failsafes(values)
        self._unfit = self._unsupported_version() or self._unsafe_loss_time()
        self._objections: Dict[Situation, Optional[str]] = {}

    def _travel_us(self, channel: int) -> Tuple[float, float]:
        """The pulse of a centred stick, and what a full deflection adds."""
        low, high, reverse = (self.values[name] for name in self._of(channel))
        sign = -1 if reverse == self.firmware.reversed_value else 1
        return (low + high) / 2, sign * max(high - low, 100) / 2

    def _agility(self) -> Agility:
        values = []
        for figure in self.firmware.figures:
            value = figure.stock
            for name in self._known_as(figure):
                value = self._read[name] * (figure.first_unit if name == figure.names[0] else 1.0)
            values.append(round(min(max(value, 0.05), 100.0), 4))
        loss_s = self._read.get(self.firmware.loss_time, 1.0)
        return self.firmware.agility(values, min(loss_s, MAX_LOSS_S) if loss_s > 0 else 0.0)

    def _unsupported_version(self) -> Optional[str]:
        firmware, release = self.firmware, self.release
        if release is None or firmware.oldest <= release < (firmware.newest[0] + 1, 0):
            return None
        supported = f"{_dotted(firmware.oldest)} to {_dotted(firmware.newest)}"
        return f"{firmware.info.name} {_dotted(release)} is not supported; use {supported}"

    def _unsafe_loss_time(self) -> Optional[str]:
        name = self.firmware.loss_time
        if name not in self._read:
            return f"cannot read {name}; it must be {MAX_LOSS_S:g} or less"
        if not 0 <= self._read[name] <= MAX_LOSS_S:
            return f"{name} is {self._read[name]:g}; set it to {MAX_LOSS_S:g} or less"
        return None

    def _report_reach(self) -> None:
        if self.agility.reach_m != self._reported_m and all(map(self._known_as, self.firmware.figures)):
            self._reported_m = self.agility.reach_m
            log.warning(
                "dodges reach %.1f m of %.1f, so that the aircraft stops in time if jink dies; that follows "
                "from %s, which is best at %g, and from the position gains",
                *(self._reported_m, MAX_REACH_M, self.firmware.loss_time, MAX_LOSS_S),
            )


def _dotted(version: Version) -> str:
    return f"{version[0]}.{version[1]}"
