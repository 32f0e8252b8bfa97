"""The feed's threads and clocks, with made-up devices and with files."""

import threading
import time
import tracemalloc

import calibrations as made
import cv2
import numpy as np
import pytest
from jink.runtime.camera.addresses import DRIVERS
from jink.runtime.camera.feed import PROBATION_S, open_feed
from jink.runtime.camera.health import UNPLUGGED, CameraFault
from jink.runtime.camera.live import capture
from jink.runtime.camera.live.device import CameraMode, Driver
from jink.runtime.camera.probe import probe
from jink.runtime.camera.settings import CameraSettings
from jink.runtime.errors import InputError
from jink.runtime.pipeline import open_run
from jink.runtime.settings import load_settings
from live_cameras import until, well
from reference import drawn

SOURCES = ("/dev/video70", "/dev/video71")
PAIR = drawn.pair(drawn.wall(240, 320, 1), 20)
NOISY = [cv2.add(PAIR, np.random.default_rng(seed).integers(0, 4, PAIR.shape, np.uint8)) for seed in range(3)]


class Bench:
    """Cameras that one signal triggers at 50 Hz. `shows` maps a source to its picture of the noisy pair."""

    def __init__(self):
        self.shows = {SOURCES[0]: lambda pair: pair[0], SOURCES[1]: lambda pair: pair[1]}
        self.opened, self.phases_s = [], []  # of the right camera's coming connections

    def open(self, address, *_):
        self.opened.append(address.target)
        return Device(self, address.target)


class Device:
    def __init__(self, bench, source):
        self._bench, self._source = bench, source
        self._phase_s = bench.phases_s.pop(0) if bench.phases_s and source == SOURCES[1] else 0
        self.granted = CameraMode(source, 320, 240, "MJPG", 50, 8)

    def read(self):
        tick = int(time.monotonic() * 50) + 1
        time.sleep(max(tick / 50 - time.monotonic(), 0) + 0.001)
        show = self._bench.shows.get(self._source)
        if show is None:
            raise CameraFault(UNPLUGGED)
        return tick / 50 - self._phase_s, show(NOISY[tick % 3])

    def close(self):
        pass


@pytest.fixture
def bench(monkeypatch):
    bench = Bench()
    monkeypatch.setitem(DRIVERS, "v4l2", DRIVERS["v4l2"]._replace(connect=bench.open))
    monkeypatch.setattr(capture, "RETRY_S", 0.02)
    monkeypatch.setattr(capture, "FIRST_TIMEOUT_S", 0.2)
    return bench


@pytest.fixture
def stereo(tmp_path):
    files = tuple(map(str, made.save(tmp_path, made.middlebury())))
    return lambda **settings: CameraSettings(calibration=files, **settings)


def test_a_camera_of_the_settings_is_waited_for_and_a_typed_one_is_not(bench, caplog):
    show = bench.shows.pop(SOURCES[0])
    with open_feed(SOURCES[:1], CameraSettings()) as feed, pytest.raises(InputError, match="no such device"):
        list(feed.waiting())
    with open_feed((), CameraSettings(sources=SOURCES[:1])) as feed:
        until(
            feed.waiting(), lambda event: event.inhibit_reason == "camera unplugged" and len(bench.opened) > 4
        )
        bench.shows[SOURCES[0]] = show
        assert until(feed, well).frame.right is None and feed.rig.eyes == 1
    assert caplog.text.count("camera unplugged: /dev/video70: no such device") == 1
    assert "jink-capture" not in [thread.name for thread in threading.enumerate()]


@pytest.mark.parametrize(
    ("source", "delay_ms", "expected_ms"),
    [
        ("/dev/video70", None, 0),
        ("csi://0", None, 40),
        ("rtsp://camera/", None, 60),
        ("csi://0", 7, 7),
        ("csi://0", 0, 0),
    ],
)
def test_a_frame_has_the_time_of_its_exposure(bench, monkeypatch, source, delay_ms, expected_ms):
    for kind in ("csi", "rtsp"):
        monkeypatch.setitem(
            DRIVERS, kind, DRIVERS[kind]._replace(connect=lambda *_: Device(bench, SOURCES[0]))
        )
    with open_feed([source], CameraSettings(delay_ms=delay_ms)) as feed:
        event = until(feed, lambda event: event.frame)
        stamp_s, picture = event.time_s + expected_ms / 1000, event.frame.left
        assert stamp_s * 50 == pytest.approx(round(stamp_s * 50), abs=1e-3)
        assert np.array_equal(picture, NOISY[round(stamp_s * 50) % 3][0])
        assert event.frame.time_s == event.time_s and event.age_s > expected_ms / 1000
        assert feed.granted[0].delay_ms == expected_ms


def test_a_set_delay_counts_towards_the_limit_on_age(bench):
    with open_feed(SOURCES[:1], CameraSettings(delay_ms=149.5)) as feed:
        assert until(feed, lambda event: event.inhibit_reason == "camera late").frame is None
    with pytest.raises(InputError, match=r"delay_ms = 150.*max_age_ms"):
        open_feed(SOURCES[:1], CameraSettings(delay_ms=150))


def test_a_pair_close_to_a_screen_is_spared_the_geometry_check(bench, stereo):
    with open_feed(SOURCES[::-1], stereo(), check_geometry=False) as feed:
        assert until(feed, well).frame.right is not None


def test_two_kinds_of_camera_are_refused():
    with pytest.raises(InputError, match="skew cannot be known"):
        open_feed([SOURCES[0], "csi://0"], CameraSettings())


def test_an_unplugged_eye_stands_down_and_comes_back_on_probation(bench, stereo):
    with open_feed(SOURCES, stereo()) as feed:
        assert until(feed, well).skew_s == 0
        show = bench.shows.pop(SOURCES[0])
        frame = until(
            feed, lambda event: event.frame and event.inhibit_reason == "left camera unplugged"
        ).frame
        assert frame.left is None and abs(frame.right.astype(int) - PAIR[1]).max() < 4
        lost_s, bench.shows[SOURCES[0]] = time.monotonic(), show
        assert until(feed, well).frame.left is not None and time.monotonic() - lost_s > PROBATION_S - 0.1


@pytest.mark.parametrize(
    ("show", "inhibit_reason"),
    [
        (lambda _: PAIR[1], "right camera frozen"),
        (lambda pair: pair[1] // 32, "right camera black"),
        (lambda pair: pair[1, :120], "right camera has a bad size"),
        (lambda _: 1 / 0, "right camera failed"),
    ],
)
def test_a_bad_camera_is_named_and_opened_again(bench, stereo, show, inhibit_reason):
    with open_feed(SOURCES, stereo()) as feed:
        until(feed, lambda event: event.frame)
        bench.shows[SOURCES[1]] = show
        assert (
            until(feed, lambda event: event.frame and event.inhibit_reason == inhibit_reason).frame.right
            is None
        )
        until(feed, lambda _: bench.opened.count(SOURCES[1]) > 1)


@pytest.mark.parametrize(
    ("eyes", "inhibit_reason"), [((1, 0), "cameras look swapped"), ((0, 0), "both eyes show one picture")]
)
def test_wrong_eyes_always_inhibit(bench, stereo, eyes, inhibit_reason):
    bench.shows[SOURCES[0]] = lambda pair: np.hstack(pair[list(eyes)])
    with open_feed(SOURCES[:1], stereo(side_by_side=True)) as feed:
        assert (
            until(feed, lambda event: event.inhibit_reason in (None, inhibit_reason)).inhibit_reason
            == inhibit_reason
        )


def test_free_running_cameras_are_restarted_until_they_are_in_step(bench, stereo):
    bench.phases_s, reasons = [0.008, 0.005, 0.001], set()
    with open_feed(SOURCES, stereo()) as feed:
        event = until(feed, lambda event: reasons.add(event.inhibit_reason) or well(event))
    assert abs(event.skew_s) < 0.002 and event.frame.right is not None
    assert not bench.phases_s
    assert "bringing cameras into step" in reasons
    assert not reasons & {"cameras out of step", "right camera restarting"}


def test_a_new_kind_of_camera_needs_only_its_registration(monkeypatch):
    class Lamp:
        def __init__(self, address, settings, stopping):
            self.granted, self._count = CameraMode(address.shown, 320, 240), 0

        def read(self):
            time.sleep(0.02)
            self._count += 1
            return time.monotonic(), NOISY[self._count % 3][0]

        def close(self):
            pass

    monkeypatch.setitem(DRIVERS, "lamp", Driver("lamp://NAME", Lamp))
    with open_run(["lamp://desk"], load_settings(flags={"detector.name": "lgmd"})) as pipeline:
        frame = until((outcome.event for outcome in pipeline), lambda event: event.frame).frame
        assert abs(frame.left.astype(int) - PAIR[0]).max() < 4
    with pytest.raises(InputError, match="lamp://NAME"):
        open_feed(["lump://desk"], CameraSettings())


def test_wide_eyes_are_split_and_shrunk_with_no_array_for_a_frame(bench, stereo):
    pictures = {id(pair): np.hstack(pair) for pair in NOISY}
    bench.shows[SOURCES[0]] = lambda pair: pictures[id(pair)]
    with open_feed(SOURCES[:1], stereo(side_by_side=True, max_width_px=200)) as feed:
        frame = until(feed, well).frame
        assert abs(frame.right - cv2.resize(PAIR[1], (160, 120)).astype(int)).max() < 5
        assert feed.rig.focal_px == 150
        feed._monitor.close()
        feed._monitor.offer = lambda *_: None  # its checks are on another thread, once a second
        tracemalloc.start()
        for _ in range(5):
            until(feed, lambda event: event.frame)
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
    assert peak < frame.left.nbytes / 3


def test_the_frame_in_use_is_not_written_over(bench):
    with open_feed(SOURCES[:1], CameraSettings()) as feed:
        picture = until(feed, lambda event: event.frame).frame.left
        before, bench.shows[SOURCES[0]] = picture.copy(), lambda pair: pair[1]
        time.sleep(0.2)
        np.testing.assert_array_equal(picture, before)


def test_a_rate_too_slow_to_watch_is_refused():
    with pytest.raises(InputError, match="give 10 or more"):
        open_feed(SOURCES[:1], CameraSettings(fps=5))


def test_the_probe(bench, stereo):
    found = probe(SOURCES, stereo(), duration_s=0.5)
    assert [camera.source for camera in found.cameras] == list(SOURCES) and found.rig.baseline_m == 0.12
    assert 0 < found.rate_hz < 50.01 and 0 < found.age_ms <= found.worst_age_ms
    del bench.shows[SOURCES[0]]
    assert probe((), CameraSettings(sources=SOURCES[:1])).faults[0].text == "camera unplugged"
    assert "camera.sources" in probe((), CameraSettings()).faults[0].fix


def folder_of(tmp_path, pictures):
    for index, picture in enumerate(pictures):
        cv2.imwrite(str(tmp_path / f"{index}.bmp"), picture)
    return [tmp_path]


def test_a_slow_file_still_gives_events(tmp_path):
    with open_feed(folder_of(tmp_path, PAIR), CameraSettings(fps=1)) as feed:
        events = list(feed)
    assert events[-1].number == 1 and any(event.frame is None for event in events)
    assert not any(event.inhibit_reason for event in events)


def test_files_are_watched_like_cameras(tmp_path, stereo):
    sources = folder_of(tmp_path, [np.hstack([PAIR[0], 0 * PAIR[1]])])
    with open_feed(sources, stereo(side_by_side=True)) as feed:
        event = until(feed, lambda event: event.frame)
    assert event.inhibit_reason == "right camera black" and event.frame.right is None
