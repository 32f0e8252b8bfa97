"""The emulators, spoken to by clients that others wrote, which block without a time-out."""

import threading

import pytest
from bridging import eventually


def within_a_minute(function):
    results = []
    thread = threading.Thread(target=lambda: results.append(function()), daemon=True)
    thread.start()
    thread.join(60)
    return results[0]


def test_nxt_python_drives_the_emulated_brick(nxt):
    from nxt import motor, sensor
    from nxt.backend.devfile import DevFileSock
    from nxt.sensor.generic import Touch, Ultrasonic

    nxt.firmware.distance_m, nxt.firmware.touched = 0.37, True
    nxt.reply_s = 0.01  # it polls the sonar only so many times

    def session():
        with DevFileSock(nxt.path).connect() as brick:
            wheel = brick.get_motor(motor.Port.B)
            wheel.run(75, regulated=True)
            eventually(lambda: wheel.get_tacho().rotation_count > 30)
            running = nxt.firmware.powers
            wheel.brake()
            brick.play_tone(440, 10)
            touch, sonar = Touch(brick, sensor.Port.S1), Ultrasonic(brick, sensor.Port.S4)
            readings = touch.is_pressed(), sonar.get_distance(), brick.get_battery_level(), brick.keep_alive()
            return running, readings, brick.get_device_info()[:2], sonar.get_sensor_info().sensor_type

    expected = {"B": 75}, (True, 37, 8100, 600_000), ("NXT", "00:16:53:00:00:01"), "Sonar"
    assert within_a_minute(session) == expected
    assert nxt.firmware.motors["B"].braked and nxt.firmware.beeps == 1


def test_pyomyo_finds_the_emulated_bracelet_and_reads_its_recording(myo):
    pyomyo = pytest.importorskip("pyomyo", reason="pyomyo is not installed")
    del myo.bands[1:]
    band, samples = myo.bands[0], []

    def session():
        client = pyomyo.Myo(myo.path, mode=pyomyo.emg_mode.FILTERED)
        client.add_emg_handler(lambda sample, _: samples.append(list(sample)))
        client.connect()
        while len(samples) < 40:
            client.run()
        client.vibrate(2)
        never_sleeps = band.never_sleeps
        client.disconnect()
        client.bt.ser.close()
        return never_sleeps

    assert within_a_minute(session)
    played = band.packets.reshape(-1, 8).tolist()
    start = played.index(samples[0])
    assert samples == played[start : start + len(samples)]
    assert band.buzzes == 1
