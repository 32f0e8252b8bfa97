import json

from jink.benchmarks import detection
from jink.runtime.sim.trials.scoring import DetectionScore


def test_each_row_is_the_same_scenes_with_one_flaw(jink, monkeypatch):
    seen = {}

    def score_scene(_makers, options, _backdrop, _attitude, scene):
        seen.setdefault((options.rolling_shutter_s, options.skew_s), []).append(scene)
        return {"jink": DetectionScore(*scene, 0, 1.0, in_time=not options.skew_s)}

    monkeypatch.setattr(detection, "score_scene", score_scene)
    options = ("score", "cameras", "--rolling-ms", 10, "--skew-ms", 4, "--seeds", 6, "--jobs", 1)
    rows = map(json.loads, jink(*options, "--json")[1].splitlines())
    assert [(row["skew_ms"], row["throws_warned"]) for row in rows] == [(0, 1), (0, 1), (4, 0)]
    assert seen[0, 0] == seen[0.01, 0] == seen[0, 0.004] and len(seen[0, 0]) == 6
    assert jink(*options)[1].splitlines()[-1].split() == ["0", "4", "0%", "never", "-", "-", "0"]
