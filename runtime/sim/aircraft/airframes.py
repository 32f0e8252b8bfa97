"""The dynamics of each simulated airframe, fitted to ArduCopter's and PX4's own simulators (SITL)."""

import math
from typing import Dict, Mapping, NamedTuple

from ...flight.firmware import FIRMWARES, Firmware, FirmwareInfo
from ...flight.firmware.arducopter import COPTER
from ...flight.firmware.px4 import PX4


class AxisResponse(NamedTuple):
    """Gains and limits of a cascaded controller: position error to speed, speed error to acceleration."""

    delay_s: float
    jerk_mps3: float
    acceleration_mps2: float
    speed_mps: float
    position_gain: float  # m/s for each metre
    speed_gain: float  # m/s2 for each m/s
    approach_mps2: float = math.inf  # the braking that it plans for, on the way to a point
    feed_forward_mps2: float = 0.0  # how much a commanded acceleration may add to the limit


class Airframe(NamedTuple):
    """A firmware with its tuning, and its horizontal and vertical response."""

    info: FirmwareInfo
    level: AxisResponse
    vertical: AxisResponse
    tuning: Mapping[str, float] = {}  # the parameters that differ from stock, as deploy/ has them

    @property
    def firmware(self) -> Firmware:
        return FIRMWARES[self.info.autopilot]

    @property
    def parameters(self) -> Dict[str, float]:
        stock = {figure.names[0]: figure.stock / figure.first_unit for figure in self.firmware.figures}
        return {**stock, **self.tuning}


STOCK = "copter-stock"
AIRFRAMES: Dict[str, Airframe] = {
    STOCK: Airframe(
        COPTER,
        level=AxisResponse(0.11, 5, 2.7, 10, 1.0, 2.0, 1.25, 3),
        vertical=AxisResponse(0.09, 5, 1.07, 2.5, 2.5, 5.0, 0.5, 9),
    ),
    "copter-tuned": Airframe(
        COPTER,
        level=AxisResponse(0.09, 13, 5.6, 10, 1.5, 4.4, 2.0, 4),
        vertical=AxisResponse(0.03, 21, 4.5, 5, 2.5, 5.0, 2.5, 5),
        tuning={
            "ANGLE_MAX": 4500,
            "PSC_JERK_XY": 20.0,
            "PSC_JERK_Z": 30.0,
            "WPNAV_ACCEL": 600.0,
            "WPNAV_ACCEL_Z": 500.0,
            "WPNAV_SPEED_UP": 500.0,
        },
    ),
    "px4": Airframe(
        PX4,
        level=AxisResponse(0.16, 40, 4.3, 12, 0.97, 1.38, math.inf, 5.5),
        vertical=AxisResponse(0.02, 60, 10, 3, 1.13, 4.0, math.inf, 2.4),
    ),
    "px4-tuned": Airframe(
        PX4,
        level=AxisResponse(0.16, 40, 6.7, 12, 1.45, 2.2, math.inf, 3.1),
        vertical=AxisResponse(0.02, 60, 10, 3, 1.13, 4.0, math.inf, 2.4),
        tuning={"COM_OBL_RC_ACT": 5, "COM_OF_LOSS_T": 2.5, "MPC_XY_P": 1.4, "MPC_XY_VEL_P_ACC": 2.8},
    ),
}
