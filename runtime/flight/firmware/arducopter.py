"""ArduCopter. It keeps a position target for good, and shapes its path so as to stop there."""

from typing import List, Mapping, Optional, Sequence, Tuple

from ..agility import Agility, Axis, agility_of, slope
from .base import (
    FenceLimits,
    Firmware,
    FirmwareInfo,
    Height,
    Reference,
    ResponseParameter,
    Situation,
    Values,
    Version,
)

_CEILING, _CIRCLE, _ZONES, _FLOOR = 1, 2, 4, 8  # the bits of FENCE_TYPE
_REFERENCES: Mapping[float, Reference] = {0: "sea", 1: "home", 2: "origin", 3: "terrain"}
# These bits of GUID_OPTIONS discard a commanded position or velocity, or restart the path at each target.
_SPOILING_OPTIONS = 16 | 32 | 64
_RADIO_LOSS_IN_GUIDED, _STATION_LOSS_WITH_PILOT = (
    4,
    16,
)  # bits of FS_OPTIONS, which switch those failsafes off
_REPORTS_MISSION_STATE = (4, 5)

COPTER = FirmwareInfo(
    name="ArduCopter",
    autopilot=3,
    modes={
        0: "STABILIZE",
        1: "ACRO",
        2: "ALT_HOLD",
        3: "AUTO",
        4: "GUIDED",
        5: "LOITER",
        6: "RTL",
        7: "CIRCLE",
        9: "LAND",
        16: "POSHOLD",
        17: "BRAKE",
        21: "SMART_RTL",
        27: "AUTO_RTL",
    },
    guided=4,
    park=17,
    mission=3,
    stick_modes=(5, 16),
)


class ArduCopter(Firmware):
    info = COPTER
    oldest, newest = (4, 3), (4, 7)
    port_parameter = "SERIALn_PROTOCOL 2"
    rates_hz: Mapping[str, float] = {"HEARTBEAT": 5, "EKF_STATUS_REPORT": 4, "MISSION_CURRENT": 4}

    loss_time = "GUID_TIMEOUT"
    stick_maps = ("RCMAP_ROLL", "RCMAP_PITCH", "RCMAP_THROTTLE", "RCMAP_YAW")
    reversed_suffix, reversed_value = "REVERSED", 1
    fence_stock: Mapping[str, float] = {
        "FENCE_ENABLE": 0,
        "FENCE_TYPE": 7,
        "FENCE_RADIUS": 300,
        "FENCE_ALT_MAX": 100,
        "FENCE_ALT_MIN": -10,
        "FENCE_ALT_MAX_TP": 1,
        "FENCE_ALT_MIN_TP": 1,
    }
    safety_stock: Mapping[str, float] = {
        "GUID_OPTIONS": 0,
        "FS_GCS_ENABLE": 0,
        "FS_OPTIONS": _STATION_LOSS_WITH_PILOT,
    }
    introduced: Mapping[str, Version] = {"FENCE_ALT_MAX_TP": (4, 7), "FENCE_ALT_MIN_TP": (4, 7)}
    mission_restart = "MIS_RESTART"
    figures = (
        ResponseParameter(2.5, ("WPNAV_ACCEL", "WP_ACC"), 0.01),
        ResponseParameter(1.0, ("WPNAV_ACCEL_Z", "WP_ACC_Z"), 0.01),
        ResponseParameter(5.0, ("PSC_JERK_XY", "PSC_JERK_NE", "PSC_NE_JERK")),
        ResponseParameter(5.0, ("PSC_JERK_Z", "PSC_JERK_D", "PSC_D_JERK")),
        ResponseParameter(30.0, ("ANGLE_MAX", "ATC_ANGLE_MAX"), 0.01),
    )

    forgets_mission = True

    def mode_fields(self, mode: int) -> Tuple[int, ...]:
        return (mode,)

    def agility(self, figures: Sequence[float], loss_s: float) -> Agility:
        """The constants are fitted to its own simulator."""
        level_mps2, up_mps2, level_mps3, up_mps3, tilt_deg = figures
        level = Axis(0.11, min(level_mps3, 13.0), min(level_mps2, 9.81 * slope(tilt_deg)), 1.5, 5.0)
        return agility_of(level, Axis(0.06, min(up_mps3, 21.0), up_mps2, 2.5, 5.0))

    def fence(self, values: Values, switched_on: bool) -> FenceLimits:
        kinds = int(values["FENCE_TYPE"]) if values["FENCE_ENABLE"] or switched_on else 0
        return FenceLimits(
            bool(kinds & _ZONES),
            values["FENCE_RADIUS"] if kinds & _CIRCLE else None,
            _height(values, "FENCE_ALT_MAX") if kinds & _CEILING else None,
            _height(values, "FENCE_ALT_MIN") if kinds & _FLOOR else None,
        )

    def objection(self, values: Values, situation: Situation) -> Optional[str]:
        options = int(values["GUID_OPTIONS"])
        good = options & ~_SPOILING_OPTIONS
        return None if options == good else f"GUID_OPTIONS is {options}; set it to {good}"

    def notices(self, values: Values, version: Optional[Version]) -> List[str]:
        notices = []
        if version and version < _REPORTS_MISSION_STATE:
            notices.append(
                f"ArduCopter {version[0]}.{version[1]} does not report a mission's state; "
                "where its progress does not show it, jink holds after a dodge"
            )
        if _brake_ignores_station_loss(values) and self.park_keeps_failsafes(values):
            notices.append("with these FS_OPTIONS, no GCS failsafe fires in a hold; clear bit 2 or 4")
        return notices

    def park_keeps_failsafes(self, values: Values) -> bool:
        guided_ignores_radio_loss = int(values["FS_OPTIONS"]) & _RADIO_LOSS_IN_GUIDED
        return bool(guided_ignores_radio_loss) or not _brake_ignores_station_loss(values)


def _brake_ignores_station_loss(values: Values) -> bool:
    """ArduCopter counts BRAKE among the modes that the pilot controls."""
    return bool(values["FS_GCS_ENABLE"] and int(values["FS_OPTIONS"]) & _STATION_LOSS_WITH_PILOT)


def _height(values: Values, name: str) -> Height:
    return Height(values[name], _REFERENCES.get(values[f"{name}_TP"], "home"))
