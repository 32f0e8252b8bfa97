import math
import random

import pytest
from bridging import eventually
from jink.runtime.apps.emg.emulators.nxt import NxtFirmware
from jink.runtime.apps.emg.nxt import connection, telegrams
from jink.runtime.apps.emg.nxt.brick import Brick
from jink.runtime.apps.emg.port import DeviceError
from jink.runtime.apps.emg.settings import NxtSettings

AHEAD = {"B": 50, "C": -40}


def get_going(nxt, brick):
    eventually(lambda: nxt.firmware.powers == AHEAD, lambda: brick.drive(AHEAD))


def test_sensors_battery_and_keep_alive(nxt):
    with Brick(nxt.settings, sonar_port=4, touch_port=1) as brick:
        eventually(lambda: (brick.distance_m, brick.touched, brick.battery_v) == (math.inf, False, 8.1))
        nxt.firmware.distance_m, nxt.firmware.touched = 0.42, True
        eventually(lambda: (brick.distance_m, brick.touched) == (0.42, True))
        assert nxt.firmware.keep_alives


def test_a_sonar_that_is_slow_to_start_or_pulled_out_is_tried_again(nxt):
    """nxt-python issue 5: early reads fail with E0."""
    nxt.firmware.sonar_start_s, nxt.firmware.distance_m = 0.25, 0.3
    with Brick(nxt.settings, sonar_port=2) as brick:
        for distance_m in (0.3, None, 0.7):
            nxt.firmware.distance_m = distance_m
            eventually(lambda: brick.distance_m == distance_m)  # noqa: B023
        assert brick.connected


def test_replies_in_single_bytes_among_garbage_are_understood(nxt):
    """nxt-python issue 177: short reads."""
    nxt.sends_bytewise, nxt.firmware.distance_m, rng = True, 1.23, random.Random(0)
    with Brick(nxt.settings, sonar_port=4) as brick:
        eventually(lambda: brick.distance_m == 1.23, lambda: nxt.send(bytes(rng.choices(range(256), k=3))))
        get_going(nxt, brick)


@pytest.mark.parametrize(
    "answer", [b"", b"\x02", b"\x21\x00\x02\x9b\x00NXT", b"\x03\x00\x00\x00\x04", b"login: " * 99]
)
def test_a_peer_that_is_no_nxt_is_named_as_such(nxt, monkeypatch, answer):
    """nxt-python issue 177: an EV3 hangs, or answers one byte."""
    monkeypatch.setattr(connection, "HANDSHAKE_S", 0.05)
    monkeypatch.setattr(nxt.firmware, "handle", lambda _: answer)
    with pytest.raises(DeviceError, match="not answering as an NXT"), Brick(nxt.settings):
        pass


@pytest.mark.parametrize("ending", [None, KeyboardInterrupt, BrokenPipeError, SystemExit])
def test_every_exit_brakes_and_then_frees_the_motors(nxt, ending):
    """nxt-python issue 122: motors stay locked."""
    with pytest.raises(ending or StopIteration), Brick(nxt.settings) as brick:
        get_going(nxt, brick)
        raise ending or StopIteration
    last = [telegrams.brake(255)[2:], telegrams.coast(255)[2:]]
    eventually(
        lambda: [each for each in list(nxt.telegrams_received) if each[1] == telegrams.SET_MOTOR][-2:] == last
    )
    assert not any(motor.power or motor.braked for motor in nxt.firmware.motors.values())


def test_a_stop_does_not_wait_for_a_sonar_reply(nxt, monkeypatch):
    monkeypatch.setattr(connection, "REPLY_S", 600.0)
    monkeypatch.setattr("jink.runtime.apps.emg.nxt.brick.COMMAND_TIMEOUT_S", 600.0)
    handle, held = nxt.firmware.handle, []

    def hold_the_sonar(telegram):
        if telegram[1] == telegrams.I2C_STATUS and nxt.firmware.powers:
            held.append(handle(telegram))
            return b""
        return handle(telegram)

    for motor in nxt.firmware.motors.values():
        motor.stalled = True  # so that only a stop can end its run
    monkeypatch.setattr(nxt.firmware, "handle", hold_the_sonar)
    with Brick(nxt.settings, sonar_port=4) as brick:
        eventually(lambda: held, lambda: brick.drive(AHEAD))
        brick.stop()
        eventually(lambda: not nxt.firmware.powers)
        nxt.send(held[0])


def test_a_command_lapses_when_its_caller_hangs(nxt):
    with Brick(nxt.settings) as brick:
        get_going(nxt, brick)
        eventually(lambda: not nxt.firmware.powers)
        assert brick.connected


def test_a_neighbours_brick_is_only_asked_who_it_is(nxt):
    with pytest.raises(DeviceError, match="not your 00:16:53:AA:BB:CC"), Brick(
        NxtSettings("001653aabbcc", nxt.path)
    ):
        pass
    assert {telegram[1] for telegram in nxt.telegrams_received} == {telegrams.DEVICE_INFO}


def test_a_port_named_alone_stays_bound_to_its_first_brick(nxt):
    with Brick(NxtSettings(port=nxt.path)) as brick:
        nxt.unplug()
        nxt.firmware = NxtFirmware("00:16:53:99:99:99")
        nxt.plug()
        eventually(lambda: brick.problem and brick.problem.kind == "wrong_device")
        assert not brick.connected


def test_a_brick_is_never_found_by_chance():
    with pytest.raises(DeviceError, match="jink emg bind"), Brick(NxtSettings(), wait=True):
        pass
