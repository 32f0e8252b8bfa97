import math

import numpy as np
import pytest
from flying import STEPS, step_times_s
from jink.runtime.sim.aircraft.airframes import AIRFRAMES
from jink.runtime.sim.aircraft.copter import ControlTarget, Copter

# Seconds to 0.5 m and 1 m on the autopilots' own simulators, for each of STEPS.
MEASURED = {
    "copter-stock": [(0.99, 1.33), (0.97, 1.23), (0.95, 1.17), (1.17, 1.58), (1.17, 1.56), (0.93, 1.14)],
    "copter-tuned": [(0.71, 0.94), (0.71, 0.92), (0.68, 0.84), (0.61, 0.81), (0.62, 0.82), (0.55, 0.70)],
    "px4": [(0.86, 1.22), (0.77, 1.04), (0.64, 0.84), (0.47, 0.75), (0.44, 0.64), (0.41, 0.57)],
    "px4-tuned": [(0.68, 0.92), (0.66, 0.90), (0.63, 0.82), (0.46, 0.75), (0.43, 0.64), (0.40, 0.57)],
}
# And for a step sideways that asks for all the acceleration there is.
SATURATED = {"copter-stock": (0.96, 1.21), "copter-tuned": (0.70, 0.88), "px4": (0.68, 0.89)}


@pytest.mark.parametrize("airframe", AIRFRAMES)
def test_the_step_response_matches_the_real_autopilot(airframe):
    for step, times_s in zip(STEPS.values(), MEASURED[airframe]):
        assert step_times_s(airframe, step) == pytest.approx(times_s, abs=0.06), step


@pytest.mark.parametrize("airframe", SATURATED)
def test_the_saturated_response_matches_the_real_autopilot(airframe):
    full_step = (1479, (0, 0, 0), (0, 5, 0), (0, 0, 0))
    assert step_times_s(airframe, full_step) == pytest.approx(SATURATED[airframe], abs=0.03)


@pytest.mark.parametrize("yaw_rad", [0, 2.0])
def test_the_thrust_points_along_its_acceleration(yaw_rad):
    copter = Copter(AIRFRAMES["copter-stock"], yaw_rad=yaw_rad)
    copter.steer(ControlTarget(velocity_mps=(6, 8, 0)))
    for _ in range(300):
        copter.step()
    rotation = copter.pose(1.4).rotation
    thrust = np.subtract(copter.state.acceleration_mps2, (0, 0, 9.81))
    np.testing.assert_allclose(-rotation[:, 2], thrust / np.linalg.norm(thrust), atol=1e-6)
    assert math.atan2(rotation[1, 0], rotation[0, 0]) == pytest.approx(yaw_rad)


def test_the_pose_is_smooth_between_steps_and_after_a_long_flight():
    copter = Copter(AIRFRAMES["px4"], velocity_mps=(2, 0, 0))
    for step in range(4000):
        copter.steer(ControlTarget(velocity_mps=(2, 3 * (step > 3900), 0)))
        copter.step()
    poses = [copter.pose(time_s) for time_s in np.arange(19.5, 20.02, 0.001)]
    assert np.diff([pose.position[0] for pose in poses]) == pytest.approx(0.002)
    assert 0.002 < np.abs(np.diff([pose.rotation for pose in poses], axis=0)).max() < 0.005
