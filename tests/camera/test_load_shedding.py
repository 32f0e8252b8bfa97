"""A simulated board, on which each piece of work has a cost, takes the newest frame of a camera."""

import math
from functools import partial

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from jink.runtime.camera.frame import Frame, FrameEvent, Rig
from jink.runtime.camera.load_shedding import LoadShedder, OptionalTask
from jink.runtime.perception.reflex import Reflex
from jink.runtime.settings import load_settings

PICTURE = Frame(0.0, None, None)


class Board:
    def __init__(self, core_ms, rate_hz=60, **extras_ms):
        self.core_ms, self.rate_hz, self.extras_ms = core_ms, rate_hz, extras_ms
        self.on, self.told, self.now_s = set(extras_ms), [], 0.0
        extras = [
            OptionalTask(name, partial(self.on.remove, name), partial(self.on.add, name))
            for name in extras_ms
        ]
        self._events = LoadShedder(extras, self.told.append).monitor(self._camera())

    def _camera(self):
        number = -1
        while True:
            number = max(number + 1, math.floor(self.now_s * self.rate_hz))
            self.now_s = max(self.now_s, number / self.rate_hz)
            yield FrameEvent(number, number / self.rate_hz, PICTURE)

    def run(self, seconds):
        """The rate at which it took frames."""
        end_s, taken = self.now_s + seconds, 0
        while self.now_s < end_s:
            next(self._events)
            self.now_s += (self.core_ms + sum(self.extras_ms[name] for name in self.on)) / 1000
            taken += 1
        return taken / seconds


def test_the_least_needed_go_first_and_only_as_many_as_must():
    board = Board(10, previews=3, spotter=8, network=4)
    board.run(5)
    assert board.on == {"network"} and board.run(5) > 59
    assert board.told == [
        "too slow, 40 of 60 frames/s; previews paused",
        "too slow, 45 of 60 frames/s; spotter paused",
    ]


@pytest.mark.parametrize(("core_ms", "rate_hz"), [(10, 60), (25, 30), (10, 240)])
def test_nothing_is_paused_on_a_board_that_is_fast_enough(core_ms, rate_hz):
    board = Board(core_ms, rate_hz, previews=3)
    for stall_s in (0.0, 0.5, 3.0):
        board.now_s += stall_s
        board.run(4)
    assert board.on == {"previews"} and not board.told


def test_frames_that_a_lost_camera_never_gave_pause_nothing():
    told = []
    events = [FrameEvent(n, n / 60, PICTURE if n % 90 < 20 else None) for n in range(900) if n % 90 < 22]
    assert list(LoadShedder([], told.append).monitor(events)) == events and not told


def test_work_comes_back_once_the_board_has_cooled():
    board = Board(30, previews=2, spotter=2)
    board.run(30)
    assert len(board.told) == 3 and board.told[-1].endswith("use smaller frames or a higher power mode")
    board.core_ms = 8
    board.run(35)
    assert board.told[3:] == ["keeping up; spotter resumed", "keeping up; previews resumed"]


@settings(max_examples=15, deadline=None, derandomize=True)
@given(st.integers(1, 16), st.lists(st.integers(1, 40), min_size=1, max_size=4))
def test_a_board_that_can_keep_up_mostly_does_and_says_little(core_ms, costs_ms):
    board = Board(core_ms, **{f"extra{number}": cost for number, cost in enumerate(costs_ms)})
    board.run(40)
    assert board.run(200) > 56 and len(board.told) <= len(costs_ms) + 10


@pytest.fixture
def reflex():
    chosen = load_settings(None, ["detector.backend=cpu", "detector.dehaze=true", "uav.enabled=true"])
    reflex = Reflex(Rig(96, 64, 63.0, 47.5, 31.5, 0.0), chosen, live=True)
    yield reflex
    reflex.close()


def evidence_over(reflex, start_s):
    for number in range(30):
        reflex.step(Frame(start_s + number / 30, np.full((64, 96, 3), 150, np.uint8), None))
    return reflex.evidence


def test_paused_detectors_do_no_work_and_load_nothing(reflex, monkeypatch):
    detector_set = reflex.detector_set
    assert detector_set.extras == ["UAV spotter", "dehazing", "network"]
    dehazing, made = detector_set._last, dict(detector_set._detectors)
    for extra in detector_set.extras:
        detector_set.pause(extra)
    with monkeypatch.context() as patch:
        for part, method in (
            (dehazing, "detect"),
            (detector_set.network, "step"),
            (detector_set._spotter, "detect"),
        ):
            patch.setattr(part, method, lambda *_: pytest.fail("it ran"))
        assert evidence_over(reflex, 0).motion is not None
    for extra in detector_set.extras:
        detector_set.resume(extra)
    assert evidence_over(reflex, 1).uav_boxes is not None
    assert detector_set._last is dehazing and detector_set._detectors == made


def test_an_extra_that_fails_is_dropped_for_good(reflex, monkeypatch, caplog):
    monkeypatch.setattr(reflex.detector_set.network, "step", lambda *_: 1 / 0)
    for start_s in (0, 1):
        assert evidence_over(reflex, start_s).uav_boxes is not None
        reflex.detector_set.resume("network")
    assert caplog.text.count("the network has failed, and jink goes on without it") == 1
