import json
import re

import cv2
import pytest
from jink.runtime.cli.main import main


@pytest.fixture
def jink(capfd, tmp_path, monkeypatch):
    """Runs in an empty folder, which is also the home."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("HOME", str(tmp_path))

    def run(*arguments):
        with pytest.raises(SystemExit) as ended:
            main(arguments)
        return ended.value.code, *capfd.readouterr()

    return run


def test_the_demo_dodges_and_writes_only_its_picture_and_report(jink, tmp_path):
    status, out, err = jink("demo", "--json")
    *scenes, last = map(json.loads, out.splitlines())
    assert (status, err) == (0, "")
    assert last["throws"] == 10 and last["dodged"] >= 8 and last["false_alarms"] == 0
    assert last["latency_ms"] > 0
    assert [scene["seed"] for scene in scenes] == list(range(12))
    assert all(0.89 < scene["flight_s"] < 1.51 and scene["without_jink"]["hit"] for scene in scenes[:10])
    assert sum(not scene["copter-tuned"]["hit"] for scene in scenes[:10]) == last["dodged"]
    assert sorted(path.name for path in tmp_path.iterdir()) == ["jink-demo.html", "jink-demo.jpg"]
    assert cv2.imread("jink-demo.jpg").shape[1] > 1000
    assert "Dodged " in (tmp_path / "jink-demo.html").read_text()


def test_an_alarm_that_comes_too_late_is_shown_as_a_hit(jink, tmp_path):
    status, out, _ = jink("demo", "--throws", "1", "--seed", "4", "--set", "alarm.horizon_s=0.1")
    assert status == 0
    assert "HIT" in out and "Dodged: 0 of 1 on the copter-tuned" in out and "outrun most airframes" in out
    done = re.search(r"frame \d+: ALARM, .*\. (Dodged .*)", out)[1]
    assert f">{done}</p>" in (tmp_path / "jink-demo.html").read_text()


def test_the_envelope_has_its_table_and_its_plot(jink, tmp_path, monkeypatch):
    monkeypatch.setenv("MPLCONFIGDIR", str(tmp_path))
    arguments = ("envelope", "--airframe", "PX4", "--seeds", "1", "--first-seed", "4", "--jobs", "1")
    status, out, _ = jink(*arguments, "--json")
    band, _, whole = map(json.loads, out.splitlines())
    assert (status, band["flight_s"], whole["group"]) == (0, [1.0, 1.1], "all")
    assert (whole["hits"], whole["oracle_dodged"], whole["ratio"]) == (1, 1, whole["dodged"])
    assert "1.00-1.10" in jink(*arguments)[1]
    assert cv2.imread("jink-envelope.png").std() > 10


@pytest.mark.parametrize(
    ("arguments", "named"),
    [
        (["demo"], "jink-demo.jpg"),
        (["demo", "--seed", "-1"], "--seed"),
        (["demo", "-o", "dodge.gif"], "dodge.gif"),
        (["demo", "--set", "alarm.horizon=1"], "alarm.horizon_s"),
        (["envelope", "--airframe", "zeppelin"], "copter-stock"),
    ],
)
def test_bad_input_is_one_line_and_loses_nothing(jink, tmp_path, arguments, named):
    (tmp_path / "jink-demo.jpg").write_text("mine")
    status, out, err = jink(*arguments)
    assert (status, out, err.count("\n")) == (2, "", 1) and named in err
    assert (tmp_path / "jink-demo.jpg").read_text() == "mine"
