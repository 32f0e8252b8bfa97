"""What the tests of live cameras share."""

import shutil
import time

import cv2
import numpy as np
import pytest

needs_gstreamer = pytest.mark.skipif(not shutil.which("gst-launch-1.0"), reason="GStreamer is absent")

# What a USB bus or a camera's full buffer does to a JPEG.
DAMAGES = {
    "cut off": lambda data: data[: len(data) // 2],
    "cut off, and closed": lambda data: data[: len(data) // 2] + data[-2:],
    "cut off, and padded": lambda data: data[: len(data) // 2].ljust(4 * len(data), b"\0"),
    "torn": lambda data: data[: len(data) // 2] + data[len(data) // 2 + 1000 :],
    "headless": lambda data: data[1000:],
    "only a header": lambda data: data[:300],
    "run into the next": lambda data: data[: len(data) // 2] + data,
}


def jpeg(seed, restart_blocks=0, picture=None):
    """A 320x240 frame. Many cameras put a restart marker after every few blocks."""
    if picture is None:
        picture = cv2.resize(np.random.default_rng(seed).integers(0, 255, (30, 40, 3), np.uint8), (320, 240))
    return cv2.imencode(".jpg", picture, [cv2.IMWRITE_JPEG_RST_INTERVAL, restart_blocks])[1].tobytes()


def decoded(data):
    return cv2.imdecode(np.frombuffer(data, np.uint8), cv2.IMREAD_COLOR)


def pattern(name="snow", width=128, height=96, more=""):
    caps = f"video/x-raw,width={width},height={height},framerate=30/1"
    return f"gst:videotestsrc is-live=true pattern={name} {more} ! {caps}"


def until(events, wanted):
    """The first frame event that is wanted. The limit is for a failure, not for a slow machine."""
    deadline_s, reasons = time.monotonic() + 30, set()
    for event in events:
        if wanted(event):
            return event
        reasons.add(event.inhibit_reason)
        if time.monotonic() > deadline_s:
            break
    pytest.fail(f"it never came; the inhibit reasons were {reasons}")


def well(event):
    return event.frame is not None and event.inhibit_reason is None
