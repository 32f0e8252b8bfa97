import cv2
import numpy as np
import pytest
from jink.runtime.bench import speed
from jink.runtime.bench.contenders import CONTENDERS, Contender
from jink.runtime.sim.scenes import SimOptions, make_scene

TINY = SimOptions(width=128, height=96, fps=10, focal_px=84)


class Spy:
    """A peer that notes what it is given, a list for each scene."""

    def __init__(self):
        self.scenes, self.threads = [], set()

    def make(self, rig):
        self.scenes.append([])
        return self.step

    def step(self, frame):
        self.scenes[-1].append((frame.time_s, frame.left.tobytes(), frame.right.tobytes()))
        self.threads.add(cv2.getNumThreads())


@pytest.mark.parametrize("batch_bytes", [speed.BATCH_BYTES, 1])
def test_all_see_the_same_frames_in_order_on_one_thread(monkeypatch, batch_bytes):
    spies = {"first": Spy(), "second": Spy()}
    for name, spy in spies.items():
        monkeypatch.setitem(CONTENDERS, name, Contender("", spy.make, is_peer=True))
    monkeypatch.setattr(speed, "BATCH_BYTES", batch_bytes)
    threads, progress = cv2.getNumThreads(), []

    results = speed.race(list(spies), TINY, 35, progress.append)

    first, second = spies.values()
    assert first.scenes == second.scenes and len(first.scenes) > 1
    opening = make_scene(speed.KINDS[0], speed.FIRST_SEED, TINY)
    assert first.scenes[0] == [(t, left.tobytes(), right.tobytes()) for t, left, right in opening.frames()]
    assert sum(len(scene) - speed.UNTIMED_FRAMES for scene in first.scenes) == sum(progress) == 35
    assert [result.frames for result in results] == [35, 35]
    assert first.threads == second.threads == {1}
    assert cv2.getNumThreads() == threads


def test_figures_come_from_the_steps_alone(monkeypatch):
    now_ns = [0]

    def taking(costs_ms):
        def step(frame):
            now_ns[0] += next(costs_ms) * 1_000_000

        return Contender("", lambda rig: step, is_peer=True)

    monkeypatch.setattr(speed.time, "perf_counter_ns", lambda: now_ns[0])
    monkeypatch.setitem(CONTENDERS, "quick", taking(iter([900, 900, 2, 2, 2])))
    monkeypatch.setitem(CONTENDERS, "slow", taking(iter([900, 900, 5, 6, 56])))
    quick, slow = speed.race(["quick", "slow"], TINY, 3, lambda done: None)
    np.testing.assert_allclose([quick[2:5], slow[2:5]], [(2, 2, 1), (6, 55, 3)])
