"""The runner, the printer and the tables of subjects."""

import itertools
import json
import math
import time

import cv2
import pytest
from jink.benchmarks import cli, harness, inputs
from jink.benchmarks.harness import Column, Contender, Round
from jink.runtime.sim.scenes.scene import SimOptions, make_scene

TINY = SimOptions(width=128, height=96, fps=10, focal_px=84)


def race(steps, options, frame_count, advance, **limit):
    contenders = {name: Contender(step) for name, step in steps.items()}
    return harness.race(inputs.stereo_rounds(contenders, options, frame_count), advance, **limit)


class Spy:
    def __init__(self):
        self.frames, self.threads = [], set()

    def __call__(self, frame):
        self.frames.append((frame.time_s, frame.left.tobytes(), frame.right.tobytes()))
        self.threads.add(cv2.getNumThreads())


@pytest.fixture
def taking(monkeypatch):
    """Makes a contender that takes these times, on the only clock that there is."""
    now_ns = [0]

    def contender(costs_ms):
        def step(frame):
            now_ns[0] += next(costs_ms) * 1_000_000

        return step

    monkeypatch.setattr(harness.time, "perf_counter_ns", lambda: now_ns[0])
    monkeypatch.setattr(harness.time, "monotonic", lambda: now_ns[0] / 1e9)
    return contender


@pytest.mark.parametrize("batch_bytes", [inputs._BATCH_BYTES, 1])
def test_all_see_the_same_frames_in_order_on_one_thread(monkeypatch, batch_bytes):
    monkeypatch.setattr(inputs, "_BATCH_BYTES", batch_bytes)
    first, second, threads, progress = Spy(), Spy(), cv2.getNumThreads(), []

    times_ms = race({"first": first, "second": second}, TINY, 35, progress.append)

    opening = make_scene(inputs.KINDS[0], inputs.FIRST_SEED, TINY).frames()
    opening = [(time_s, left.tobytes(), right.tobytes()) for time_s, left, right in opening]
    assert first.frames == second.frames and first.frames[: len(opening)] == opening
    assert first.frames[len(opening)][0] > opening[-1][0] + 10  # so that nobody takes it for the same scene
    assert [len(each) for each in times_ms.values()] == [sum(progress)] * 2 == [35, 35]
    assert first.threads == second.threads == {1}
    assert cv2.getNumThreads() == threads


def test_figures_come_from_the_steps_alone(taking):
    steps = {"quick": taking(iter([900, 900, 2, 2, 2])), "slow": taking(iter([900, 900, 5, 6, 56]))}
    assert race(steps, TINY, 3, lambda done: None) == {"quick": [2, 2, 2], "slow": [5, 6, 56]}


def test_a_slow_board_ends_in_time_and_a_slow_peer_sooner(monkeypatch, taking):
    monkeypatch.setattr(inputs, "_BATCH_BYTES", 1)
    costs_ms = {"a": 50, "b": 50, "c": 50, "d": 50, "slow": 500}
    steps = {name: taking(itertools.repeat(ms)) for name, ms in costs_ms.items()}
    times_ms = race(steps, TINY, 1000, lambda done: None, limit_s=5)
    assert 8 <= len(times_ms["a"]) <= 10 and len(times_ms["slow"]) == 4


def test_each_goes_first_in_turn_and_preparing_is_not_timed(taking):
    order, slowly = [], taking(itertools.repeat(900))

    def contender(name):
        return Contender(lambda _: order.append(name), prepare=slowly)

    times_ms = harness.race([Round({name: contender(name) for name in "abc"}, [None])] * 3)
    assert "".join(order) == "abcbcacab" and list(times_ms.items()) == [(name, [0] * 3) for name in "abc"]


def test_cpu_time_leaves_out_waiting():
    contenders = {"cpu": Contender(time.sleep, cpu_time=True), "wall": Contender(time.sleep)}
    times_ms = harness.race([Round(contenders, [0.05])])
    assert times_ms["cpu"][0] < 25 and times_ms["wall"][0] >= 50


def test_a_table_puts_text_left_and_numbers_right():
    rows = [{"name": "a", "s": 12.5, "note": "x"}, {"name": "long", "s": math.inf}, {"name": "{}", "s": None}]
    columns = harness.NAME, Column("s", "s", ".2f"), Column("letters", lambda row: len(row["name"]), "d")
    assert harness.table(rows, [*columns, Column("", "note")]).splitlines() == [
        "          s  letters",
        "a     12.50        1  x",
        "long  never        4",
        "{}        -        2",
    ]


def test_json_is_printed_as_it_comes_and_with_no_text(capsys):
    def records():
        yield {"n": 1}
        assert json.loads(capsys.readouterr().out) == {"n": 1}

    harness.report(records(), True, lambda _: ["a title"])
    assert not capsys.readouterr().out


@pytest.mark.parametrize(
    ("group", "subjects"), [("bench", cli.BENCH_SUBJECTS), ("score", cli.SCORE_SUBJECTS)]
)
def test_help_describes_each_subject_in_full_and_each_subject_has_its_own(jink, group, subjects):
    listing = " ".join(jink(group, "--help")[1].partition("Subjects:")[2].split())
    assert listing == " ".join(f"{name} {summary}" for name, (_, summary) in subjects.items())
    assert "..." not in listing
    for name in subjects:
        status, out, _ = jink(group, name, "--help")
        assert status == 0 and out.startswith(f"Usage: jink {group} {name} ") and "--json" in out


def test_options_before_a_subject_are_refused(jink):
    status, _, error = jink("bench", "--frames", 5, "haze")
    assert status == 2 and "Options go after `haze`" in error
