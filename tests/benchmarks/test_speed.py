import itertools

import cv2
import pytest
from jink.benchmarks import harness, inputs
from jink.runtime.sim.scenes.scene import SimOptions, make_scene

TINY = SimOptions(width=128, height=96, fps=10, focal_px=84)


def race(steps, options, frame_count, advance, **limit):
    contenders = {name: harness.Contender(step) for name, step in steps.items()}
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
