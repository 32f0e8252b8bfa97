import json

import pytest


def test_each_form_is_timed_beside_its_peer(jink):
    status, out, _ = jink("bench", "replay", "--size", "160x120", "--frames", 70, "--json")
    lines = list(map(json.loads, out.splitlines()))
    assert status == 0 and len({line["name"] for line in lines}) == 4
    for line in lines:
        assert line["frames"] == 70 and min(line["decoding_ms"], line["jink_cpu_ms"]) > 0
        assert line["speedup"] == pytest.approx(line["opencv_ms"] / line["jink_ms"])
