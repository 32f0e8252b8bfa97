import math
import threading

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from jink.models.network.engine import ThreadedEngine
from jink.runtime.perception.evidence import NetworkOutput
from jink.runtime.perception.network.stage import InferenceSchedule


class Slow:
    """An engine that takes `taken_s` of the frames' own time."""

    def __init__(self, taken_s):
        self.taken_s, self.now_s, self.done_s, self.waits, self.starts = taken_s, 0.0, -math.inf, 0, []

    def start(self, reset):
        assert self.done_s <= self.now_s or self.done_s == -math.inf
        self.done_s = self.now_s + self.taken_s
        self.starts.append((self.now_s, reset))

    def finished(self, wait):
        if wait or self.now_s >= self.done_s:
            self.waits, self.done_s = self.waits + wait, -math.inf
        return self.done_s == -math.inf


def judged(times_s, engine, live, lag_s=0.015):
    """For each frame, the time of the frame whose output stands."""
    schedule = InferenceSchedule(
        engine, lambda time_s: NetworkOutput(time_s, 0, 0, None, None), 0.029, lag_s, live
    )
    found = []
    for engine.now_s in times_s:
        if schedule.advance(engine.now_s) is not None:
            schedule.start(engine.now_s)
        found.append(schedule.output and schedule.output.time_s)
    return found, schedule.late


FRAMES_S = [frame / 60 for frame in range(9)]


@pytest.mark.parametrize("live", [False, True])
def test_every_second_frame_is_judged_and_lands_on_the_next(live):
    wanted = [None] * 3 + [frame / 60 for frame in (2, 2, 4, 4, 6, 6)]
    assert judged(FRAMES_S, Slow(0.004), live) == (wanted, 0)


def test_a_live_run_never_waits_and_drops_what_is_late():
    engine = Slow(0.04)
    assert judged(FRAMES_S, engine, live=True) == ([None] * 9, 2)
    assert engine.waits == 0


def test_an_engine_that_is_always_late_is_told_of_but_seldom(caplog):
    assert 100 < judged([frame / 60 for frame in range(600)], Slow(0.04), live=True)[1] < 1000
    assert [each.args for each in caplog.records] == [(10,), (100,)]
    assert "raise network.lag_s" in caplog.text


def test_a_longer_lag_gives_a_slow_engine_time():
    found, late = judged(FRAMES_S, Slow(0.04), live=True, lag_s=0.05)
    assert (found[4:], late) == ([None, 2 / 60, 2 / 60, 2 / 60, 5 / 60], 0)


@pytest.mark.parametrize("jump_s", [5.0, -5.0, math.nan, -math.inf])
def test_a_break_in_time_starts_afresh(jump_s):
    engine, times_s = Slow(0.0), [0.0, 0.04, 0.08, jump_s, 9.0, 9.04, 9.08]
    assert judged(times_s, engine, live=False)[0] == [None, None, 0.04, None, None, None, 9.04]
    assert engine.starts == [(0.04, True), (0.08, False), (9.04, True), (9.08, False)]


@settings(max_examples=60, derandomize=True, deadline=None, database=None)
@given(st.lists(st.floats(0.001, 0.4), max_size=30), st.floats(0, 1), st.floats(0.005, 0.1), st.booleans())
def test_outputs_are_neither_early_nor_stale_and_a_replay_ignores_speed(gaps_s, taken_s, lag_s, live):
    times_s = np.cumsum(gaps_s).tolist()
    found = judged(times_s, Slow(taken_s), live, lag_s)[0]
    assert all(
        then_s is None or lag_s - 1e-5 <= now_s - then_s <= 0.6 for now_s, then_s in zip(times_s, found)
    )
    assert live or found == judged(times_s, Slow(0.0), live, lag_s)[0]


def test_a_stuck_engine_runs_beside_the_loop():
    release = threading.Event()
    stuck = type("Stuck", (), {"output": None, "start": lambda *_: release.wait(60)})()
    beside = ThreadedEngine(stuck)
    beside.start(reset=True)
    assert not beside.finished(wait=False)
    release.set()
    assert beside.finished(wait=True)
    beside.close()
