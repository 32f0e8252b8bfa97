import json
from pathlib import Path

import cv2
import numpy as np
import pytest
from jink.benchmarks import clusters
from jink.benchmarks.clusters import pairs_of_throws
from jink.benchmarks.mono import flow_errors_px, summarise_clips, verdict_of
from jink.models.network.training.data.footage import CollisionInterval
from jink.models.network.training.data.labels import ClipLabel
from jink.runtime.cli.main import main
from jink.runtime.sim.scenes.scene import SimOptions, make_scene

SMALL = SimOptions(320, 240, 30, 210)


@pytest.fixture
def jink(capsys):
    def run(*arguments, status=0):
        with pytest.raises(SystemExit) as stop:
            main([str(argument) for argument in arguments])
        out, error = capsys.readouterr()
        assert stop.value.code == status, error
        return error if status else [*map(json.loads, out.splitlines())] if "--json" in arguments else out

    return run


def test_equations_15_and_16():
    truth = np.zeros((30, 40), bool)
    truth[10:20, 10:20] = True
    assert clusters.score_region((15, 10, 22, 20), truth) == pytest.approx((0.5, 0.2, 10 * (1 + 2) / 50 / 50))
    assert clusters.score_region((0, 0, 5, 4), truth) == (0, 0.2, None)


def test_clustering_finds_the_ball_and_its_flow_beats_dis():
    pairs = list(pairs_of_throws(2, 60000, SimOptions(fps=30)))
    (ours,) = clusters.compare(pairs, None)
    assert ours["tp"] > 0.85 and ours["fp_performance"] < 0.02
    errors_px = flow_errors_px(pairs)
    assert errors_px["flow"] < errors_px["opencv-dis"]
    everyone = clusters.compare(pairs[-1:], 2)
    assert len(everyone) == 1 + 3 * 3 * 4 and all(row["tp"] > 0 for row in everyone)


def test_a_first_alarm_counts_from_half_a_second_before_onset():
    label = ClipLabel(Path("a.mp4"), "a", 30, 45)
    span = CollisionInterval(label)
    for number in range(46):
        span.note(number, number / 30)
    verdicts = [verdict_of(label, span, first) for first in ((14, 14 / 30), (15, 0.5), None)]
    verdicts += [verdict_of(ClipLabel(Path("b.mp4"), "b"), span, first) for first in ((3, 0.1), None)]
    assert [each.result for each in verdicts] == ["early", "in time", "missed", "false", "quiet"]
    assert list(summarise_clips(verdicts).values()) == [3, 1, 1, 1.0, 2, 1]


def test_score_names_each_part_on_scenes_and_on_clips(jink, tmp_path):
    names = ["mono", "outlines", "looms", "outlines+looms", "net", "lgmd"]
    how = "--kind", "throw", "--seeds", 1, "--first-seed", 60000, "--size", "320x240", "--fps", 30
    rows = {row["detector"]: row for row in jink("score", "mono", *how, "--json") if row["kind"] == "all"}
    assert list(rows) == names and rows["outlines"]["throws_warned"] == 1 > rows["looms"]["throws_warned"]

    scene = make_scene("throw", 60000, SMALL)
    (tmp_path / "ball").mkdir()
    for number, frame in enumerate(scene.frames()):
        cv2.imwrite(str(tmp_path / "ball" / f"{number}.bmp"), frame.left)
    onset = round(30 * scene.objects[0].launch_s)
    (tmp_path / "manifest.csv").write_text(
        f"file,kind,fps,onset_frame,contact_frame\nball,collision,30,{onset},{number}\n"
    )
    table = jink("score", "mono", tmp_path, "--no-peers").splitlines()
    assert table[0].split() == names[:4] and table[2].split() == ["in", "time", "1/1", "1/1", "0/1", "1/1"]
    assert "do not apply to CLIPS" in jink("score", "mono", tmp_path, "--fps", 9, status=2)
    assert "manifest.csv" in jink("score", "mono", tmp_path / "ball", status=2)


def test_bench_times_each_beside_its_peer(jink):
    rows = jink(
        "bench", "mono", "--frames", 3, "--size", "320x240", "--set", "detector.backend=cpu", "--json"
    )
    by_name = {row["name"]: row for row in rows}
    assert list(by_name) == ["flow", "loop", "opencv-dis", "mobilenetv2"]
    assert by_name["flow"]["speedup"] == pytest.approx(
        by_name["opencv-dis"]["mean_ms"] / by_name["flow"]["mean_ms"]
    )
    assert by_name["flow"]["error_px"] > 0 and all(row["frames"] == 3 for row in rows)
