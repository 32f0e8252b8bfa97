import math

import pytest
from flying import STEPS, mode_names, step_times_s
from jink.runtime.flight.mavlink.protocol import mav
from jink.runtime.sim.aircraft.airframes import AIRFRAMES


def fly_step(station, step):
    """Seconds of the autopilot's time to 0.5 m and 1 m."""
    mask, position_m, velocity_mps, acceleration_mps2 = STEPS[step]
    guided = mode_names(station.info)[0]

    def send(*fields):
        station.send("set_position_target_local_ned", 0, 1, 1, mav.MAV_FRAME_LOCAL_NED, *fields, 0, 0)

    home_m = station.position_m
    station.until(
        lambda: station.mode == guided,
        lambda: (send(1528, *home_m, *(0,) * 6), station.ask_mode(guided)),
        0.05,
    )
    station.wait(1.5, lambda: send(1528, *home_m, *(0,) * 6))
    start_s, origin_m = station.track[-1]
    fields = (mask, *(a + b for a, b in zip(origin_m, position_m)), *velocity_mps, *acceleration_mps2)
    station.until(lambda: math.dist(station.position_m, origin_m) > 1.05, lambda: send(*fields), 0.02)
    station.wait(5, lambda: send(1528, *home_m, *(0,) * 6))
    station.steady()
    flown = [(time_s - start_s, math.dist(at, origin_m)) for time_s, at in station.track if time_s >= start_s]
    return [next(time_s for time_s, gone_m in flown if gone_m >= mark_m) for mark_m in (0.5, 1.0)]


@pytest.mark.parametrize("name", AIRFRAMES)
def test_the_simulated_airframe_answers_as_the_real_one(station, tune, name):
    tune(name, {})
    real = {step: fly_step(station, step) for step in STEPS}
    for step, times_s in real.items():
        print(f"measured: {name}, {step}: {times_s[0]:.2f} / {times_s[1]:.2f} s")
    for step, times_s in real.items():
        assert step_times_s(name, STEPS[step]) == pytest.approx(times_s, abs=0.08), step
