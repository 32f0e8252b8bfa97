"""False alarms an hour."""

from itertools import islice

import pytest
from jink.benchmarks import detection
from jink.runtime.sim.scenes.options import HARMLESS, SimOptions
from jink.runtime.sim.trials.scoring import DetectionScore


@pytest.mark.parametrize(("alarms", "bound"), [(0, 2.996), (1, 4.744), (5, 10.513)])
def test_the_bound_is_poissons(alarms, bound):
    figures = detection.false_alarm_rate(
        [DetectionScore("tour", 1, alarms, 3600), DetectionScore("tour", 2, 0, 3600)]
    )
    assert figures["false_alarms_per_hour"] == alarms / 2
    assert figures["upper_bound_per_hour"] == pytest.approx(bound / 2, abs=1e-3)


def test_an_hour_is_half_tours_and_has_no_seed_twice():
    options = SimOptions(tour_s=120)
    scenes = detection.take_seconds(3600, detection.harmless_scenes(7, options), options)
    tours = [seed for kind, seed in scenes if kind == "tour"]
    assert {kind for kind, _ in scenes} == {*HARMLESS, "tour"} and len(tours) == 15
    assert len({seed for _, seed in scenes}) == len(scenes)
    assert sum(map(detection.has_attitude, tours)) == 10
    assert "tour" not in dict(islice(detection.harmless_scenes(0, SimOptions(hovering=True)), 100))
