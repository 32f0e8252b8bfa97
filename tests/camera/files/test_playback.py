import threading
import time
from contextlib import closing

import numpy as np
import pytest
from jink.runtime.camera.files.playback import JITTER_S, Playback
from jink.runtime.camera.frame import Frame
from jink.runtime.errors import InputError


def paced(source):
    with closing(Playback(source)) as playback:
        while captured := playback.take(30):
            yield captured.number, captured.frame, captured.time_s - captured.frame.time_s


def frames(count, period_s=0.002):
    """Frame n is all n, in one buffer as a decoder's would be."""
    eyes = np.zeros((2, 4, 4, 3), np.uint8)
    for index in range(count):
        eyes[:] = index
        yield Frame(index * period_s, *eyes)


def test_frames_come_in_order_and_never_early():
    before_s = time.monotonic()
    starts_s, indexes = [], []
    for index, frame, _ in paced(frames(20)):
        assert before_s <= frame.time_s <= time.monotonic() + 1e-3
        assert (frame.left == index).all() and (frame.right == index).all()
        starts_s.append(frame.time_s - index * 0.002)
        indexes.append(index)
    assert indexes == sorted(set(indexes)) and indexes[-1] == 19
    assert np.ptp(starts_s) < 1e-6


def test_a_late_consumer_keeps_its_frame_and_then_gets_the_newest():
    taken, played = threading.Event(), threading.Event()

    def source():
        for frame in frames(10):
            yield frame
            taken.wait(30)
        played.set()

    player = paced(source())
    index, held, _ = next(player)
    taken.set()
    assert played.wait(30)
    assert index == 0 and not held.left.any()
    assert [(index, frame.left.max()) for index, frame, _ in player] == [(9, 9)]


def test_a_slow_source_keeps_its_intervals_and_its_frames_are_not_old():
    decoded_s, starts_s = [], []

    def source():
        for frame in frames(10):
            time.sleep(0.03)
            decoded_s.append(time.monotonic())
            yield frame

    for index, frame, late_s in paced(source()):
        assert decoded_s[index] - JITTER_S - 1e-6 <= frame.time_s + late_s <= time.monotonic() + 1e-3
        starts_s.append(frame.time_s - index * 0.002)
    assert np.ptp(starts_s) < 1e-6 and late_s > 0.2


def test_an_error_follows_the_last_good_frame():
    def source():
        yield from frames(1)
        raise InputError("cut off")

    player = paced(source())
    assert next(player)[0] == 0
    with pytest.raises(InputError, match="cut off"):
        next(player)


def test_leaving_early_stops_the_playback():
    player = paced(frames(2, period_s=3600))
    next(player)
    player.close()
    assert "jink-pace" not in [thread.name for thread in threading.enumerate()]
