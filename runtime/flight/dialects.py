"""What differs between ArduCopter and PX4, as data."""

from typing import Dict, NamedTuple, Tuple


class Dialect(NamedTuple):
    name: str
    autopilot: int  # MAV_AUTOPILOT
    modes: Dict[int, str]  # by HEARTBEAT.custom_mode
    guided: int  # obeys our setpoints
    park: int  # holds its place wherever the throttle stick is
    mission: int
    stick_modes: Tuple[int, ...]  # hold position and obey the sticks; the usual one first
    needs_stream: bool  # enters the guided mode only while setpoints arrive, and then even unasked
    stick_maps: Tuple[str, str, str, str]  # the parameters with the roll, pitch, throttle and yaw channels
    reversed_suffix: str  # of RCn_..., with the value that means reversed
    reversed_value: int
    loss_time: str  # the parameter with how long the last setpoint is obeyed

    def mode_name(self, mode: int) -> str:
        return self.modes.get(mode) or f"mode {mode}"

    def mode_number(self, name: str) -> int:
        return next(number for number, known in self.modes.items() if known == name)


def _px4(main: int, sub: int = 0) -> int:
    return main << 16 | sub << 24


COPTER = Dialect(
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
    needs_stream=False,
    stick_maps=("RCMAP_ROLL", "RCMAP_PITCH", "RCMAP_THROTTLE", "RCMAP_YAW"),
    reversed_suffix="REVERSED",
    reversed_value=1,
    loss_time="GUID_TIMEOUT",
)

PX4 = Dialect(
    name="PX4",
    autopilot=12,
    modes={
        _px4(1): "MANUAL",
        _px4(2): "ALTCTL",
        _px4(3): "POSCTL",
        _px4(4, 2): "TAKEOFF",
        _px4(4, 3): "HOLD",
        _px4(4, 4): "MISSION",
        _px4(4, 5): "RTL",
        _px4(4, 6): "LAND",
        _px4(5): "ACRO",
        _px4(6): "OFFBOARD",
        _px4(7): "STABILIZED",
    },
    guided=_px4(6),
    park=_px4(4, 3),
    mission=_px4(4, 4),
    stick_modes=(_px4(3),),
    needs_stream=True,
    stick_maps=("RC_MAP_ROLL", "RC_MAP_PITCH", "RC_MAP_THROTTLE", "RC_MAP_YAW"),
    reversed_suffix="REV",
    reversed_value=-1,
    loss_time="COM_OF_LOSS_T",
)

BY_AUTOPILOT = {dialect.autopilot: dialect for dialect in (COPTER, PX4)}
