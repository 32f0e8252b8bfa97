import numpy as np
import pytest
from jink.runtime.perception.settings import AlarmSettings
from jink.runtime.settings import Settings
from jink.runtime.sim.scenes.scene import SimOptions, make_scene
from jink.runtime.sim.trials.closed_loop import CAPTURE_LATENCY_S, fly

HOVERING = SimOptions(hovering=True)


def moved_m(scene, flight):
    return np.linalg.norm(flight.track_m - scene.path.position(flight.times_s), axis=1)


@pytest.fixture(scope="module")
def lob():
    scene = make_scene("lob", 4, HOVERING)
    return scene, fly(scene, ["copter-stock", "px4"], Settings())


def test_the_aircraft_moves_only_after_the_alarm(lob):
    scene, flights = lob
    for flight in flights.values():
        moved = moved_m(scene, flight)
        assert moved[flight.times_s <= flight.alarms[0][0] + CAPTURE_LATENCY_S].max() < 1e-9
        assert 0.5 < moved.max() < 3
        assert flight.times_s[-1] > scene.objects[0].contact_s + 0.5
        assert flight.command_ms > 0


def test_sharing_frames_changes_nothing(lob):
    scene, flights = lob
    alone = fly(scene, ["px4"], Settings())["px4"]
    assert alone.alarms == flights["px4"].alarms
    assert np.array_equal(alone.track_m, flights["px4"].track_m)


def test_the_camera_rides_on_the_copter(lob):
    scene, flights = lob
    alarm_s, differences = flights["px4"].alarms[0][0], {}
    seen = {}
    deaf = Settings(alarm=AlarmSettings(horizon_s=0.1))
    fly(scene, ["px4"], deaf, lambda o: seen.update({o.frame.time_s: o.frame.left[::8, ::8].astype(int)}))

    def compare(outcome):
        time_s = outcome.frame.time_s
        if time_s in seen:
            differences[time_s] = np.abs(seen[time_s] - outcome.frame.left[::8, ::8]).mean()

    fly(scene, ["px4"], Settings(), compare)
    assert max(each for time_s, each in differences.items() if time_s <= alarm_s) == 0
    assert min(each for time_s, each in differences.items() if time_s > alarm_s + 0.5) > 2


def test_a_scene_that_flies_is_refused():
    with pytest.raises(ValueError, match="hover"):
        fly(make_scene("lob", 4), ["px4"], Settings())
