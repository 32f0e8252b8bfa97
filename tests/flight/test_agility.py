import math
import random

import pytest
from flying import STEPS, aircraft, step_times_s, throw
from jink.runtime.flight import geometry as g
from jink.runtime.flight.agility import CLIMBS_RAD, MAX_REACH_M, Axis, LossAction
from jink.runtime.flight.firmware import FIRMWARES
from jink.runtime.flight.firmware.px4 import Px4
from jink.runtime.flight.mavlink.parameters import Parameters
from jink.runtime.flight.vehicle import UNHEARD
from jink.runtime.sim.aircraft.airframes import AIRFRAMES

# On PX4's own simulator, a 2.4 m target went this far when the setpoints stopped at the worst moment tried.
ABANDONED_M = [("px4", 0.2, 5.07), ("px4-tuned", 0.2, 6.42), ("px4-tuned", 1.0, 3.44)]


def read(firmware, values):
    parameters = Parameters(firmware)
    for name, value in values.items():
        parameters.store(name, float(value), 9)
    return parameters


@pytest.mark.parametrize("airframe", AIRFRAMES)
def test_the_response_is_learnt_from_the_autopilot(take_off, airframe, caplog):
    flight = take_off(aircraft(airframe))
    agility = flight.interface.link.vehicle(flight.time_s).agility
    assert agility.reach_m == MAX_REACH_M
    level_s, up_s = (step_times_s(airframe, STEPS[f"{way} position"])[0] for way in ("sideways", "upward"))
    moves_m = agility.moves_m(min(level_s, up_s))
    quickest_m = moves_m[CLIMBS_RAD.index(0)][0] if level_s < up_s else moves_m[0][1]
    assert quickest_m == pytest.approx(0.5, abs=0.08)
    flight.coast(4)
    assert not caplog.text.count("assuming") and not caplog.text.count("dodges reach")


def test_a_response_that_cannot_be_read_is_assumed_aloud(take_off, caplog):
    autopilot = aircraft("copter-stock")
    del autopilot.parameters["WPNAV_ACCEL_Z"]
    flight = take_off(autopilot)
    flight.coast(4)
    assert flight.interface.link.vehicle(flight.time_s).agility == UNHEARD.agility
    assert "cannot read WPNAV_ACCEL_Z, WP_ACC_Z; assuming stock values" in caplog.text


@pytest.mark.parametrize(("airframe", "loss_s", "real_m"), ABANDONED_M)
def test_a_reach_that_the_real_px4_overran_is_shortened_aloud(airframe, loss_s, real_m, caplog):
    reach_m = read(Px4(), {**AIRFRAMES[airframe].parameters, "COM_OF_LOSS_T": loss_s}).agility.reach_m
    assert 0.8 < reach_m < MAX_REACH_M * math.sqrt(3 / real_m)  # the stop grows about as its square
    assert caplog.text.count(f"dodges reach {reach_m} m") == 1 and "COM_OF_LOSS_T" in caplog.text


@pytest.mark.parametrize("firmware", FIRMWARES.values(), ids=lambda firmware: firmware.info.name)
def test_any_value_gives_a_finite_response_and_a_bounded_reach(firmware):
    rng, names = random.Random(0), [firmware.loss_time, *(figure.names[0] for figure in firmware.figures)]
    for _ in range(15):
        values = {name: rng.choice((0, -1, 0.3, 2, 90, 1e30, math.nan, math.inf)) for name in names}
        agility = read(firmware, values).agility
        assert 0 <= agility.reach_m <= MAX_REACH_M
        assert all(map(g.finite, agility.moves_m(rng.uniform(-1, 9))))


@pytest.mark.parametrize("airframe", AIRFRAMES)
@pytest.mark.parametrize("loss_s", [0.15, 0.3, 0.5, 1.0, 3.0])
def test_whenever_jink_dies_the_aircraft_stops_within_3_m(take_off, airframe, loss_s):
    rng = random.Random(f"{airframe} {loss_s}")
    for after_s in (0.06, rng.uniform(0.1, 0.5), rng.uniform(0.5, 1.2), rng.uniform(1.2, 2.6)):
        autopilot = aircraft(airframe)
        autopilot.parameters[autopilot.firmware.loss_time] = loss_s
        flight = take_off(autopilot, clear_m=100)
        climb_rad = rng.choice(CLIMBS_RAD[:4])
        escape = (0, math.cos(climb_rad), -math.sin(climb_rad))
        assert flight.see(throw(escape, rng.choice((0.3, 5)))).acted
        flight.fly(after_s)
        if flight.see(None).action == "brake" and rng.random() < 0.7:
            flight.fly(0.06, throw(rng.choice((escape, (0, -1, 0), (0, 0, -1)))))
        flight.kill_jink()
        flight.coast(loss_s + 5)
        assert flight.farthest_m < 3 and flight.speed_mps < 0.1, after_s


@pytest.mark.parametrize(
    ("target_m", "held_s", "real_m"), [(2.4, 0.3, 2.09), (3.0, 0.15, 2.39), (3.0, 0.3, 2.51)]
)
def test_the_model_of_an_abandoned_climb_errs_on_the_far_side(target_m, held_s, real_m):
    """Beside PX4's own simulator."""
    climb, fallback = Axis(0.02, 60.0, 10.0, 1.13, 4.0), LossAction(1.0, 4.0, 3.0, 0.0, keeps_braking=True)
    assert 1.05 * real_m < fallback.farthest_m(climb, target_m, dead_by_s=held_s) < 1.25 * real_m


@pytest.mark.parametrize(("airframe", "overshoot"), [("px4", 0.25), ("px4-tuned", 0), ("copter-stock", 0)])
@pytest.mark.parametrize("after_s", [0.04, 0.28, 0.5, 3])
def test_a_climb_is_spurred_only_where_the_target_is_dropped_in_time(take_off, airframe, overshoot, after_s):
    flight = take_off(aircraft(airframe))
    flight.see(throw((0, 0, -1)))
    flight.fly(after_s)
    flight.kill_jink()
    flight.coast(6)
    first = flight.received("SET_POSITION_TARGET_LOCAL_NED")[0]
    assert first.z == pytest.approx(-2 - MAX_REACH_M * (1 + overshoot)) and flight.farthest_m < 2.8


def test_the_simulated_px4_overruns_a_full_reach_as_the_real_one_did(take_off):
    autopilot = aircraft("px4")
    flight = take_off(autopilot)
    flight.see(throw((0, 0, -1)))
    flight.coast(0.1)
    autopilot.parameters["COM_OF_LOSS_T"] = 0.2
    flight.kill_jink()
    flight.coast(6)
    assert flight.farthest_m > 3
