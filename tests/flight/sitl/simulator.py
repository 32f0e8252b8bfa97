"""Starts an autopilot's own simulator, with a link for the ground station and several for jink."""

import os
import subprocess
from pathlib import Path

from jink.runtime.flight.firmware.arducopter import COPTER

STATION_PORT, COMPANION_PORT, RECEIVER_PORT = 14550, 14540, 5501
SLOW_PORTS = (14541, 14542, 14543)  # PX4 sends on these as at 57,600 baud, and on the last in Minimal mode
BOOT_SPEEDUP = 5  # of ArduCopter, until it is in the air
# What a quadcopter needs to fly, with a gimbal and a battery. The controllers stay as they are shipped.
COPTER_FRAME = {
    "FRAME_CLASS": 1,
    "FRAME_TYPE": 0,
    "MOT_THST_HOVER": 0.39,
    "ARMING_CHECK": 0,
    "LOG_BACKEND_TYPE": 0,
    "BATT_MONITOR": 4,
    "MNT1_TYPE": 1,
    "SERVO9_FUNCTION": 7,
    "SERIAL5_PROTOCOL": 2,
}
COPTER_ON_FLOW = {
    "GPS_TYPE": 0,
    "GPS1_TYPE": 0,
    "EK3_SRC1_POSXY": 0,
    "EK3_SRC1_VELXY": 5,
    "EK3_SRC1_VELZ": 0,
    "FLOW_TYPE": 10,
    "SIM_FLOW_ENABLE": 1,
    "RNGFND1_TYPE": 100,
    "RNGFND1_MAX_CM": 4000,
}
COPTER_LACKING = {"gps": COPTER_ON_FLOW, "receiver": {"SIM_RC_FAIL": 1, "SIM_RC_CHANCOUNT": 0}}
PX4_ON_ODOMETRY = {"SENS_EN_GPSSIM": 0, "EKF2_GPS_CTRL": 0, "EKF2_EV_CTRL": 3, "EKF2_HGT_REF": 3}


def start_simulator(info, path, folder, lacking=None):
    """`lacking` is "gps" or "receiver". PX4's simulator never has a receiver."""
    start = _prepare_copter if info is COPTER else _prepare_px4
    arguments, environment = start(Path(path), folder, lacking)
    with (folder / "simulator.log").open("w") as log:
        return subprocess.Popen(
            [path, *arguments],
            cwd=folder,
            env={**os.environ, **environment},
            stdin=subprocess.DEVNULL,
            stdout=log,
            stderr=log,
        )


def _prepare_copter(path, folder, lacking):
    values = {**COPTER_FRAME, **COPTER_LACKING.get(lacking, {})}
    (folder / "frame.parm").write_text("".join(f"{name} {value}\n" for name, value in values.items()))
    ports = zip((0, 1, 2, 5), (STATION_PORT, COMPANION_PORT, *SLOW_PORTS))
    links = [f"--serial{number}=udpclient:127.0.0.1:{port}" for number, port in ports]
    place = "--home=47.39,8.54,500,0"
    return ["--model=+", f"--speedup={BOOT_SPEEDUP}", "--defaults=frame.parm", place, *links], {}


def _prepare_px4(path, folder, lacking):
    """Its start-up script takes these files from the PATH. 1.18 has the environment for the first."""
    values = {"SDLOG_MODE": -1, "SDLOG_BACKEND": 0, **(PX4_ON_ODOMETRY if lacking == "gps" else {})}
    (folder / "px4-rc.params").write_text("".join(f"param set {n} {value}\n" for n, value in values.items()))
    links = {STATION_PORT: "-r 4000000 -f", COMPANION_PORT: "-r 4000000 -f -m onboard"}
    links.update(zip(SLOW_PORTS, (f"-r 2880 -m {mode}" for mode in ("onboard", "onboard", "minimal"))))
    (folder / "px4-rc.mavlink").write_text(
        "".join(f"mavlink start -u {port + 4000} -o {port} {options}\n" for port, options in links.items())
    )
    return ["-d", "-w", str(folder), str(path.parents[1] / "etc")], {
        "PX4_SIM_MODEL": "sihsim_quadx",
        "PATH": f"{folder}:{path.parent}:{os.environ['PATH']}",
        **{f"PX4_PARAM_{name}": str(value) for name, value in values.items()},
    }
