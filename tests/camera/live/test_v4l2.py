"""A made-up driver behind OpenCV's interface, on a made-up clock."""

import errno
import itertools
import struct
from types import SimpleNamespace

import cv2
import numpy as np
import pytest
from jink.runtime.camera.health import CameraFault
from jink.runtime.camera.live import exposure, v4l2
from jink.runtime.camera.live.exposure import AUTOMATIC, EXPOSURE, GAIN, MANUAL, MAY_SLOW_DOWN, MODE
from jink.runtime.camera.settings import CameraSettings, SourceAddress
from live_cameras import DAMAGES, decoded, jpeg

LIMITS = {EXPOSURE: (1, 5000), GAIN: (0, 100), MODE: (0, 3), MAY_SLOW_DOWN: (0, 1)}


class Driver:
    def __init__(self):
        self.modes = {("YUYV", 640, 480): 30, ("YUYV", 1280, 480): 10, ("MJPG", 1280, 480): 60}
        self.controls = {MODE: AUTOMATIC, EXPOSURE: 330, GAIN: 0, MAY_SLOW_DOWN: 1}
        self.now_s, self.epoch_s, self.light, self.works = 100.0, 0.0, 1.5, True
        self._asked, self._queue, self._next_s = {}, [], 100.0
        self.jpegs, self._frame = iter(()), None

    def isOpened(self):
        return True

    def release(self):
        pass

    def set(self, key, value):
        self._asked[key] = value
        return True

    def get(self, key):
        name = self._asked[cv2.CAP_PROP_FOURCC].to_bytes(4, "little").decode()
        width = self._asked[cv2.CAP_PROP_FRAME_WIDTH]
        mode = min(self.modes, key=lambda mode: (mode[0] != name, abs(mode[1] - width)))
        return {
            cv2.CAP_PROP_FOURCC: int.from_bytes(mode[0].encode(), "little"),
            cv2.CAP_PROP_FRAME_WIDTH: mode[1],
            cv2.CAP_PROP_FRAME_HEIGHT: mode[2],
            cv2.CAP_PROP_FPS: self.modes[mode],
            cv2.CAP_PROP_POS_MSEC: 1000 * (getattr(self, "stamp_s", 0) + self.epoch_s),
        }[key]

    def grab(self):
        """Four frames wait for a slow reader, and later ones are lost."""
        if not self._queue:
            self.now_s = max(self.now_s, self._next_s)
        while self._next_s <= self.now_s:
            self._queue = [*self._queue, self._next_s - 0.01][:4]
            self._next_s += 1 / 30
        self.stamp_s = self._queue.pop(0)
        return self.works

    def retrieve(self, _=None):
        """As in OpenCV's cap_v4l.cpp, which never asks whether a JPEG was decoded whole, or at all."""
        if self.get(cv2.CAP_PROP_FOURCC) == int.from_bytes(b"MJPG", "little"):
            data = np.frombuffer(next(self.jpegs), np.uint8)
            if not self._asked.get(cv2.CAP_PROP_CONVERT_RGB, True):
                return (True, data[None].copy()) if data.size else (False, None)
            decoded = cv2.imdecode(data, cv2.IMREAD_COLOR)
            self._frame = self._frame if decoded is None else decoded
            return True, self._frame
        level = self.light * self.controls.get(EXPOSURE, 80) * (1 + self.controls.get(GAIN, 0) / 20)
        return True, np.full((4, 4, 3), min(level, 255), np.uint8)

    def ioctl(self, _, request, packed):
        control, value = struct.unpack_from("Ii", packed)
        if control not in self.controls or len(packed) != request >> 16 & 0x3FFF:
            raise OSError(errno.EINVAL, "")
        if request & 0xFF == 36:
            return struct.pack("II32siiiiI8x", control, 1, b"", *LIMITS[control], 1, 0, 0)
        if request & 0xFF == 28:
            if control == EXPOSURE and self.controls[MODE] != MANUAL:
                raise OSError(errno.EACCES, "")
            self.controls[control] = value
        return struct.pack("Ii", control, self.controls[control])


@pytest.fixture
def driver(monkeypatch, tmp_path):
    driver, node = Driver(), tmp_path / "video0"
    node.touch()
    monkeypatch.setattr(cv2, "VideoCapture", lambda *_: driver)
    monkeypatch.setattr(v4l2, "time", SimpleNamespace(monotonic=lambda: driver.now_s))
    monkeypatch.setattr(exposure, "fcntl", driver)
    driver.node = node
    driver.open = lambda **settings: v4l2.V4l2(
        SourceAddress("v4l2", str(node), "usb"), CameraSettings(**settings)
    )
    return driver


@pytest.mark.parametrize(
    ("settings", "mode"),
    [
        ({}, (640, 480, "YUYV", 30, 8)),
        ({"side_by_side": True}, (1280, 480, "MJPG", 60, 8)),
        ({"side_by_side": True, "pixel_format": "YUYV", "max_exposure_ms": 0}, (1280, 480, "YUYV", 10, None)),
    ],
)
def test_the_best_mode_is_taken_and_read_back(driver, settings, mode):
    assert driver.open(**settings).granted[1:6] == mode


@pytest.mark.parametrize("settings", [{"size_px": (800, 600)}, {"pixel_format": "GREY"}])
def test_a_mode_that_was_not_granted_is_refused(driver, settings):
    with pytest.raises(CameraFault, match="lacks this mode"):
        driver.open(**settings)


@pytest.mark.parametrize("epoch_s", [0, 1.7e9, -50], ids=["monotonic", "wall clock", "its own clock"])
def test_a_slow_reader_gets_a_new_frame_with_its_true_time(driver, epoch_s):
    driver.epoch_s = epoch_s
    camera = driver.open()
    for busy_s in (0, 0.05, 8, 0.2, 0.05, 0.05, 0.05, 0.05):
        driver.now_s += busy_s
        time_s, _ = camera.read()
        assert driver.now_s - time_s < 2 / 30
        assert time_s == pytest.approx(driver.stamp_s, abs=0.013 if epoch_s else 1e-6)


@pytest.mark.parametrize("restart_blocks", [0, 3, 20])
@pytest.mark.parametrize("damage", DAMAGES)
def test_a_damaged_jpeg_is_passed_over(driver, damage, restart_blocks):
    first, second, third = (jpeg(seed, restart_blocks) for seed in range(3))
    camera, driver.jpegs = driver.open(side_by_side=True), iter([first, DAMAGES[damage](second), third])
    for whole in (first, third):
        time_s, picture = camera.read()
        assert np.array_equal(picture, decoded(whole)) and time_s == pytest.approx(driver.stamp_s)


def test_damaged_jpegs_are_told_of_once_and_nothing_else_is_a_fault(driver, caplog):
    camera, torn = driver.open(side_by_side=True), DAMAGES["torn"](jpeg(0))
    driver.jpegs = itertools.chain([torn, jpeg(1)] * 30, itertools.repeat(b""))
    for _ in range(30):
        camera.read()
    assert caplog.text.count("usb: damaged frames") == 1
    with pytest.raises(CameraFault, match="sends garbage"):
        camera.read()


def test_an_unplugged_camera_is_told_from_a_silent_one(driver):
    camera, driver.works = driver.open(), False
    with pytest.raises(CameraFault, match="sends no frames"):
        camera.read()
    driver.node.unlink()
    for attempt in (camera.read, driver.open):
        with pytest.raises(CameraFault, match="unplugged"):
            attempt()


def test_the_exposure_follows_the_light_below_its_cap_and_is_given_back(driver):
    found, camera = dict(driver.controls), driver.open()
    for driver.light in (1.5, 0.3, 20, 1):
        for _ in range(150):
            level = camera.read()[1].mean()
            assert driver.controls[EXPOSURE] <= 80
        assert exposure.DIM <= level <= exposure.BRIGHT
        assert driver.controls[GAIN] == 0 or driver.controls[EXPOSURE] == 80
    assert (driver.controls[MODE], driver.controls[MAY_SLOW_DOWN]) == (MANUAL, 0)
    camera.close()
    assert driver.controls == found


def test_the_sun_is_left_to_the_camera_until_it_passes_the_cap(driver):
    camera, driver.light = driver.open(), 1000
    for _ in range(60):
        camera.read()
    assert driver.controls[MODE] == AUTOMATIC
    driver.light, driver.controls[EXPOSURE] = 1, 120
    for _ in range(6):
        camera.read()
    assert (driver.controls[MODE], driver.controls[EXPOSURE]) == (MANUAL, 80)


def test_a_camera_without_controls_still_works(driver):
    driver.controls = {}
    camera = driver.open()
    assert camera.granted.exposure_ms is None and camera.read()[1].any()
