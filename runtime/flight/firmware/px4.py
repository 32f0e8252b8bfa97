"""PX4. Without setpoints it drops the target after a time-out, and stops as gently as in any flight."""

from typing import List, Mapping, Optional, Sequence, Tuple

from ..agility import Agility, Axis, LossAction, agility_of, slope
from .base import FenceLimits, Firmware, FirmwareInfo, Height, ResponseParameter, Situation, Values, Version

_LOSS_ACTION, _POSITION, _HOLD = "COM_OBL_RC_ACT", 0, 5
_RADIO, _STATION = "COM_RCL_EXCEPT", "COM_DLL_EXCEPT"  # the modes in which the loss of each is no failsafe
_IN_MISSION, _IN_HOLD, _IN_OFFBOARD = 1, 2, 4
_THROTTLE_FROM_ZERO = (1, 16)


def _mode(main: int, sub: int = 0) -> int:
    return main << 16 | sub << 24


PX4 = FirmwareInfo(
    name="PX4",
    autopilot=12,
    modes={
        _mode(1): "MANUAL",
        _mode(2): "ALTCTL",
        _mode(3): "POSCTL",
        _mode(4, 2): "TAKEOFF",
        _mode(4, 3): "HOLD",
        _mode(4, 4): "MISSION",
        _mode(4, 5): "RTL",
        _mode(4, 6): "LAND",
        _mode(5): "ACRO",
        _mode(6): "OFFBOARD",
        _mode(7): "STABILIZED",
    },
    guided=_mode(6),
    park=_mode(4, 3),
    mission=_mode(4, 4),
    stick_modes=(_mode(3),),
    needs_stream=True,
    winds_up=True,
    stop_parameters="MPC_ACC_HOR and MPC_JERK_AUTO",
)


class Px4(Firmware):
    info = PX4
    oldest, newest = (1, 14), (1, 18)  # 1.13 has another loss action for flight without a transmitter
    port_parameter = "MAV_n_CONFIG"
    line_share = 0.5  # beyond which it slows every stream, unless MAV_n_RATE says otherwise
    # The heavy ones in `mavlink_main.cpp`. It counts each at its full rate, even one that it seldom sends.
    spare_streams = (
        *(24, 30, 36, 62, 74, 83, 85, 87, 105, 106, 111, 124),
        *(141, 231, 246, 251, 253, 265, 284, 285, 290, 291, 330, 331),
    )
    slow_link_remedy = "raise the baud rate and MAV_n_RATE, or set MAV_n_MODE to Minimal"
    rates_hz: Mapping[str, float] = {"CURRENT_MODE": 50, "ESTIMATOR_STATUS": 4, "MANUAL_CONTROL": 10}

    loss_time = "COM_OF_LOSS_T"
    vital = (_LOSS_ACTION,)
    stick_maps = ("RC_MAP_ROLL", "RC_MAP_PITCH", "RC_MAP_THROTTLE", "RC_MAP_YAW")
    reversed_suffix, reversed_value = "REV", -1
    fence_stock: Mapping[str, float] = {"GF_ACTION": 2, "GF_MAX_HOR_DIST": 0, "GF_MAX_VER_DIST": 0}
    safety_stock: Mapping[str, float] = {_RADIO: 0, _STATION: 0, "NAV_DLL_ACT": 0}
    introduced: Mapping[str, Version] = {_STATION: (1, 16)}
    figures = (
        ResponseParameter(0.95, ("MPC_XY_P",)),
        ResponseParameter(1.8, ("MPC_XY_VEL_P_ACC",)),
        ResponseParameter(1.0, ("MPC_Z_P",)),
        ResponseParameter(4.0, ("MPC_Z_VEL_P_ACC",)),
        ResponseParameter(45.0, ("MPC_TILTMAX_AIR",)),
        ResponseParameter(4.0, ("MPC_JERK_AUTO",)),
        ResponseParameter(3.0, ("MPC_ACC_HOR",)),
        ResponseParameter(10.0, ("MPC_VEL_MANUAL",)),
    )

    drifts = slow_heartbeat = park_needs_global_position = True

    def mode_fields(self, mode: int) -> Tuple[int, ...]:
        return mode >> 16 & 255, mode >> 24

    def agility(self, figures: Sequence[float], loss_s: float) -> Agility:
        """The constants are fitted to its own simulator."""
        level_p, level_speed_p, up_p, up_speed_p, tilt_deg, jerk_mps3, braking_mps2, stick_mps = figures
        return agility_of(
            Axis(0.14, 40.0, 6.1 * slope(tilt_deg), level_p, 0.73 * level_speed_p),
            Axis(0.02, 60.0, 10.0, 1.13 * up_p, up_speed_p),
            (
                LossAction(loss_s, jerk_mps3, braking_mps2, 0.26 + stick_mps / (4 * braking_mps2)),
                LossAction(loss_s, jerk_mps3, 3.0, 0.0, keeps_braking=True),
            ),
        )

    def fence(self, values: Values, switched_on: bool) -> FenceLimits:
        if not values["GF_ACTION"]:
            return FenceLimits()
        radius_m, top_m = values["GF_MAX_HOR_DIST"], values["GF_MAX_VER_DIST"]
        return FenceLimits(True, radius_m if radius_m > 0 else None, Height(top_m) if top_m > 0 else None)

    def objection(self, values: Values, situation: Situation) -> Optional[str]:
        action = values.get(_LOSS_ACTION)
        if action is None:
            return f"cannot read {_LOSS_ACTION}; it must be {_HOLD} (Hold)"
        if not (action == _POSITION and situation.sticks_hold):
            if not situation.global_position:  # Hold would then give way to a landing
                return f"no global position; set {_LOSS_ACTION} to {_POSITION}, and centre the throttle"
            if action != _HOLD:
                return f"{_LOSS_ACTION} is {action:g}; set it to {_HOLD} (Hold)"
        excepted = {PX4.mission: _IN_MISSION, PX4.park: _IN_HOLD}.get(situation.mode, 0)
        # Whether the ground station is in range cannot be told from here.
        names = (_STATION,) if situation.radio else (_RADIO, _STATION)
        return next(filter(None, (_lost_exception(values, name, excepted) for name in names)), None)

    def notices(self, values: Values, version: Optional[Version]) -> List[str]:
        lost = {
            "out of radio range": _lost_exception(values, _RADIO, _IN_MISSION | _IN_HOLD),
            "where link loss is excepted": _lost_exception(values, _STATION, _IN_MISSION | _IN_HOLD),
        }
        return [f"no dodging {where}; {remedy}" for where, remedy in lost.items() if remedy]

    def throttle(self, z: int, version: Optional[Version]) -> float:
        """An unknown version is read the newer way, which errs towards a low throttle."""
        return z / 1000 if version and version < _THROTTLE_FROM_ZERO else z / 500 - 1


def _lost_exception(values: Values, name: str, modes: int) -> Optional[str]:
    """The remedy, if leaving those modes for OFFBOARD out of range would set off the failsafe."""
    bits, has_failsafe = int(values[name]), name == _RADIO or values["NAV_DLL_ACT"]
    lost = has_failsafe and bits & modes and not bits & _IN_OFFBOARD
    return f"{name} is {bits}; set it to {bits | _IN_OFFBOARD}" if lost else None
