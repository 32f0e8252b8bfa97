"""The travel limiter against the firmware's model, in simulated time."""

import random

import pytest
from jink.runtime.apps.emg.emulators.nxt import NxtFirmware
from jink.runtime.apps.emg.nxt import telegrams
from jink.runtime.apps.emg.nxt.travel_limiter import MAX_LEAD_RATIO, TravelLimiter

TRAVEL_DEG, TICK_S = 360, 0.05


class Rig:
    def __init__(self):
        self.firmware, self.limiter, self.time_s = NxtFirmware(), TravelLimiter(1, TRAVEL_DEG), 0.0
        self.motor = self.firmware.motors["B"]
        self.motor.position_deg, self.motor.target_deg = 500.0, 90_000.0  # left by another program
        self.send(self.limiter.reset(0))
        self.read()

    def send(self, data):
        while data:
            self.firmware.handle(data[2 : 2 + data[0]])
            data = data[2 + data[0] :]

    def read(self, error_deg=0):
        position_deg = self.motor.position_deg
        count_deg = round(position_deg - self.motor.zero_deg)
        self.send(self.limiter.update_position(round(position_deg) + error_deg, count_deg, self.time_s))

    def tick(self, power, until_deg=None):
        self.send(self.limiter.command(power, until_deg, self.time_s))
        self.firmware.advance(TICK_S)
        self.time_s += TICK_S

    def hold(self, power, ticks, until_deg=None):
        for tick in range(ticks):
            self.tick(power, until_deg)
            if tick % 4 == 3:
                self.read()

    @property
    def run_on_deg(self):
        """How far the motor would go if the link died now."""
        return abs(self.motor.target_deg - self.motor.position_deg) if self.motor.power else 0


def test_the_wire_format_is_the_documented_one():
    assert telegrams.run(1, 75, 360).hex(" ") == "0c 00 80 04 01 4b 05 01 00 20 68 01 00 00"
    assert telegrams.brake(1).hex(" ") == "0c 00 80 04 01 00 07 01 00 20 00 00 00 00"
    assert telegrams.coast(255).hex(" ") == "0c 00 80 04 ff 00 00 00 00 00 00 00 00 00"


def test_the_model_adds_limits_up_as_the_firmware_does():
    rig = Rig()
    rig.send(telegrams.run(1, 50, 360) + telegrams.brake(1) + telegrams.run(1, 50, 360))
    assert rig.run_on_deg == 720


@pytest.mark.parametrize("power", [100, -30])
def test_a_held_command_runs_smoothly_and_never_builds_up(power):
    rig = Rig()
    for _ in range(50):
        rig.hold(power, 4)
        assert rig.motor.power == power
        assert rig.run_on_deg <= TRAVEL_DEG + 1


@pytest.mark.parametrize("seed", range(20))
def test_travel_is_bounded_whatever_is_commanded_and_whatever_the_wheel_does(seed):
    rig, rng, power = Rig(), random.Random(seed), 0
    for tick in range(1000):
        if rng.random() < (0.9 if seed % 2 else 0.1):
            power = rng.choice([0, 0, 100, -100, 99, 40, -40])
        if rng.random() < 0.01:
            rig.motor.stalled = not rig.motor.stalled
        if not rig.motor.power and rng.random() < 0.02:  # pushed along by hand
            rig.motor.position_deg += rng.uniform(-3000, 3000)
            rig.read()
        elif tick % 6 == 0:
            rig.read()
        rig.tick(power)
        assert rig.run_on_deg <= 2 * TRAVEL_DEG
        assert rig.motor.power * power >= 0 and (power or not rig.motor.power)


def test_a_garbled_reading_stops_the_motor_and_it_then_carries_on():
    rig = Rig()
    rig.hold(50, 8)
    rig.read(error_deg=1 << 20)
    rig.tick(50)
    assert not rig.motor.power
    rig.hold(50, 6)
    assert 0 < rig.run_on_deg <= MAX_LEAD_RATIO * TRAVEL_DEG


def test_a_firmware_without_the_reset_can_still_be_driven():
    limiter = TravelLimiter(0, TRAVEL_DEG)
    assert [bool(limiter.update_position(700, 700, 0)) for _ in range(2)] == [True, False]
    assert limiter.command(50, None, 0) == telegrams.run(0, 50, TRAVEL_DEG)


def test_a_motor_stops_at_a_position_though_it_was_running_free():
    rig = Rig()
    rig.hold(20, 4)
    for until_deg, power in ((600, 60), (500, -60), (600, 60)):
        rig.hold(power, 24, until_deg)
        assert rig.motor.position_deg == pytest.approx(until_deg, abs=2)


def test_a_stop_brakes_and_then_lets_go():
    rig = Rig()
    rig.hold(50, 4)
    rig.tick(0)
    assert rig.motor.braked
    rig.hold(0, 8)
    assert not rig.motor.braked
