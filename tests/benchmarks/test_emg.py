from statistics import mean, median

from bridging import GESTURES, arm
from jink.benchmarks import emg
from jink.benchmarks.emg import Split, public_splits, score_split
from jink.runtime.apps.emg.cues import GestureCue
from jink.runtime.apps.emg.emulators.simulation import perform


def test_the_score_notices_gestures_that_are_swapped():
    test = [perform(arm(1), [GestureCue(name, 0, 2.0) for name in GESTURES])]
    train = {name: held[:1] for name, held in arm().items()}
    train["fist"], train["palm"] = train["palm"], train["fist"]
    result = score_split(Split("", "", train, test, idle=test))
    assert all(0.55 < accuracy < 0.62 for accuracy in result.accuracy.values())
    assert 0.4 < result.mistaken <= 0.5 and result.idle_commands > 100
    assert [timing.formed_s <= 0.3 for timing in result.timings] == [True, True, False, False]


def test_the_benchmark_times_every_contender(monkeypatch):
    monkeypatch.setattr(emg, "ROUNDS", 1)
    monkeypatch.setattr(emg, "_arm", lambda: {name: held[:1] for name, held in arm().items()})
    costs = emg.time_decisions()
    assert len(costs) == 4 and min(min(each["live_us"], each["file_us"]) for each in costs) > 0
    assert 0 < emg.live_share(0.5) < 1


def test_the_targets_on_real_recordings(data):
    groups = {}
    for split in public_splits(data / "emg"):
        groups.setdefault(split.group, []).append(score_split(split))
    assert len(groups) == 5
    for group, scores in groups.items():
        ours, theirs = (mean(each.accuracy[name] for each in scores) for name in ("jink", "tangent + LR"))
        assert ours >= theirs, group
        assert median(timing.formed_s for each in scores for timing in each.timings) < 0.3
        assert max(timing.stop_s for each in scores for timing in each.timings) < 0.3
    assert mean(each.accuracy["jink spiking"] for each in groups["kanoga, same day"]) > 0.923
    assert all(each.recalibrated > each.calibrated - 0.03 for each in groups["kanoga, shifted"])
    every = [each for scores in groups.values() for each in scores]
    assert sum(timing.formed_s <= 0.3 for each in every for timing in each.timings) >= 213
    assert mean(each.turned for each in every) < 0.025 and mean(each.untrained for each in every) < 0.14
    assert groups["myo-readings"][0].idle_commands == 0
