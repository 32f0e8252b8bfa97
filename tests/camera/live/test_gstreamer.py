"""With real GStreamer. Only NVIDIA's two elements are stood in for."""

import base64
import json
import os
import shlex
import shutil
import socket
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress

import cv2
import numpy as np
import pytest
from jink.runtime.camera.addresses import DRIVERS, addresses_of
from jink.runtime.camera.feed import open_feed
from jink.runtime.camera.health import CameraFault
from jink.runtime.camera.live import gstreamer
from jink.runtime.camera.probe import probe
from jink.runtime.camera.settings import CameraSettings
from jink.runtime.errors import InputError
from live_cameras import DAMAGES, decoded, jpeg, needs_gstreamer, pattern, until, well

pytestmark = needs_gstreamer
USUAL = CameraSettings()
JETSON = f"""
import json, os, sys
json.dump([sys.argv, "DISPLAY" in os.environ], open(sys.argv[0] + ".json", "w"))
print("GST_ARGUS: Creating output stream", flush=True)
words = " ".join(word for word in sys.argv if not word.startswith(("sensor-id=", "exposuretimerange=")))
words = words.replace("nvarguscamerasrc", "videotestsrc is-live=true pattern=snow")
words = words.replace("(memory:NVMM)", "")
os.execv({shutil.which("gst-launch-1.0")!r}, words.replace("nvvidconv", "videoscale ! videoconvert").split())
"""


@pytest.fixture
def launcher(tmp_path, monkeypatch):
    def install(code):
        script = tmp_path / "gst-launch-1.0"
        script.write_text(f"#!{sys.executable} -S\n{code}")
        script.chmod(0o755)
        monkeypatch.setenv("PATH", str(tmp_path))

    return install


def device(source):
    (address,) = addresses_of([source], USUAL)
    return closing(DRIVERS[address.kind].connect(address, USUAL, threading.Event()))


@pytest.mark.parametrize("width", [128, 161, 642])
def test_colours_and_rows_arrive_whole_at_any_width(width):
    with open_feed([pattern("solid-color", width, more="foreground-color=0xff3060c0")], USUAL) as feed:
        picture = until(feed, lambda event: event.frame).frame.left
        assert picture.shape == (96, width, 3) and abs(picture - [0xC0, 0x60, 0x30]).max() <= 2


def test_csi_needs_no_gstreamer_in_opencv_and_no_display(launcher, tmp_path, monkeypatch):
    launcher(JETSON)
    monkeypatch.delattr(cv2, "VideoCapture")
    monkeypatch.setenv("DISPLAY", ":9")
    with open_feed(["csi://1"], CameraSettings(size_px=(320, 180), max_width_px=160, fps=30)) as feed:
        assert until(feed, lambda event: event.frame).frame.left.shape == (90, 160, 3)
        assert feed.granted == [("csi://1", 320, 180, "NV12", 30, 8, pytest.approx(2000 / 30), True)]
    words, has_display = json.loads((tmp_path / "gst-launch-1.0.json").read_text())
    assert {"sensor-id=1", "exposuretimerange=34000 8000000"} <= {*words} and not has_display


def test_a_taken_csi_camera_is_given_its_remedy(launcher):
    launcher("print('Error generated. gstnvarguscamerasrc.cpp, execute:656 Failed to create CaptureSession')")
    remedy = r"csi://0.*CaptureSession.*systemctl restart nvargus-daemon"
    with open_feed(["csi://0"], USUAL) as feed, pytest.raises(InputError, match=remedy):
        list(feed.waiting())


def test_a_hung_child_times_out_and_is_ended(launcher, monkeypatch):
    launcher("import signal, time; signal.signal(2, signal.SIG_IGN); time.sleep(60)")
    monkeypatch.setattr(gstreamer, "START_S", 0.2)
    monkeypatch.setattr(gstreamer, "STOP_S", 0.1)
    with device("csi://0") as camera, pytest.raises(CameraFault, match="sends no frames") as error:
        camera.read()
    assert "nvargus-daemon" in error.value.fault.fix and camera._child.returncode is not None


@pytest.mark.parametrize("jink_dies", [False, True])
def test_the_child_ends_in_good_order_and_not_by_a_signal(jink_dies):
    with device(pattern()) as camera:
        for _ in range(3):
            camera.read()
        if jink_dies:  # all that its child can tell
            camera._frames.close()
            camera._output.close()
            camera._child.wait(30)
    assert camera._child.returncode >= 0


def test_missing_gstreamer_and_a_missing_element_are_named(monkeypatch):
    assert 'no element "nonesuch"' in probe(["gst:nonesuch"], USUAL).faults[0].text
    monkeypatch.setenv("PATH", "")
    assert "apt install gstreamer1.0-tools" in "".join(probe(["csi://0"], USUAL).faults[0])


def test_a_slow_loop_gets_the_newest_frame():
    with open_feed([pattern()], USUAL) as feed:
        until(feed, well)
        asleep_s = time.monotonic()
        time.sleep(0.6)
        event = until(feed, lambda event: event.frame)
    assert event.time_s > asleep_s + 0.25 and 0 <= event.age_s <= time.monotonic() - event.time_s


def test_a_pipeline_that_falls_behind_is_late():
    with open_feed([pattern() + " ! identity sleep-time=100000"], USUAL) as feed:
        assert until(feed, lambda event: event.inhibit_reason == "camera late").frame is None


def test_a_stream_that_ends_is_started_again():
    with open_feed([pattern(more="num-buffers=4")], USUAL) as feed:
        until(feed, lambda event: event.inhibit_reason == "camera failed")
        assert until(feed, lambda event: event.frame).number >= 4


@pytest.mark.parametrize("damage", ["cut off", "cut off, and closed", "torn"])
def test_a_damaged_jpeg_that_the_pipeline_decodes_is_passed_over(tmp_path, damage):
    for index in range(4):
        (tmp_path / f"{index}.jpg").write_bytes(DAMAGES[damage](jpeg(1)) if index else jpeg(0))
    files = f"multifilesrc location={tmp_path}/%d.jpg loop=true caps=image/jpeg,framerate=30/1"
    with device(f"gst:{files} ! identity sleep-time=7000 ! jpegdec") as camera:
        for _ in range(5):
            assert np.median(cv2.absdiff(camera.read()[1][..., :3], decoded(jpeg(0)))) < 8


def serve_rtsp(listener):
    """Just enough of a camera: JPEG over RTP, inside the RTSP connection."""
    sdp = "v=0\r\ns=-\r\nt=0 0\r\nm=video 0 RTP/AVP 26\r\na=control:video\r\n"
    connection = listener.accept()[0]
    with connection, connection.makefile("r") as requests, suppress(OSError):
        method = ""
        while method != "PLAY":
            method = requests.readline().split()[0]
            asked = dict(line.strip().split(": ", 1) for line in iter(requests.readline, "\n"))
            more = {
                "OPTIONS": "Public: DESCRIBE, SETUP, PLAY\r\n\r\n",
                "DESCRIBE": f"Content-Type: application/sdp\r\nContent-Length: {len(sdp)}\r\n\r\n{sdp}",
                "SETUP": "Session: 1\r\nTransport: RTP/AVP/TCP;unicast;interleaved=0-1\r\n\r\n",
            }.get(method, "\r\n")
            connection.sendall(f"RTSP/1.0 200 OK\r\nCSeq: {asked['CSeq']}\r\n{more}".encode())
        words = (
            f"gst-launch-1.0 -q {pattern()[4:]},format=I420 ! jpegenc ! rtpjpegpay ! rtpstreampay ! fdsink"
        )
        with subprocess.Popen(words.split(), stdout=subprocess.PIPE) as camera:
            while length := camera.stdout.read(2):
                connection.sendall(b"$\0" + length + camera.stdout.read(int.from_bytes(length, "big")))


@pytest.fixture
def no_proxy(monkeypatch):
    for name in [name for name in os.environ if name.lower().endswith("_proxy")]:
        monkeypatch.delenv(name)


def credentials_given(listener):
    """A camera that asks for a password, and hangs up once it has one."""
    listener.settimeout(60)
    connection = listener.accept()[0]
    with connection, connection.makefile("r") as requests:
        while requests.readline():
            asked = dict(line.strip().split(": ", 1) for line in iter(requests.readline, "\n"))
            if "Authorization" in asked:
                return base64.b64decode(asked["Authorization"].split()[1]).decode()
            challenge = f'CSeq: {asked["CSeq"]}\r\nWWW-Authenticate: Basic realm="camera"'
            connection.sendall(f"RTSP/1.0 401 Unauthorized\r\n{challenge}\r\n\r\n".encode())


AWKWARD = "a \\\"b' c\\\\$!=,é\\"
PIPELINE = "gst:rtspsrc location=rtsp://HOST/main user-id=me %s ! decodebin"


@pytest.mark.parametrize(
    ("source", "sent"),
    [
        (r"rtsp://me:pa\ss@HOST/main", r"me:pa\ss"),
        ("rtsp://me@work:p@ss:100%@HOST/main?to=a@b", "me@work:p@ss:100%"),
        ("rtsp://me:pa/s?s#%40@HOST/main", "me:pa/s?s#@"),
        ("rtsp://me:@HOST/main", "me:"),
        (f"rtsp://me:{AWKWARD}@HOST/main", f"me:{AWKWARD}"),
        (PIPELINE % r"user-pw=pa\ss", r"me:pa\ss"),
        (PIPELINE % r'user-pw = "pa\ss"', r"me:pa\ss"),
        (PIPELINE % """user-pw='"a b"'""", "me:a b"),
        (PIPELINE % f"user-pw={shlex.quote(AWKWARD)}", f"me:{AWKWARD}"),
    ],
)
def test_a_password_reaches_the_camera_unchanged(no_proxy, source, sent):
    with socket.create_server(("127.0.0.1", 0)) as listener, ThreadPoolExecutor(1) as pool:
        given = pool.submit(credentials_given, listener)
        with device(source.replace("HOST", f"127.0.0.1:{listener.getsockname()[1]}")):
            assert given.result() == sent


def test_caps_keep_gstreamers_own_escapes():
    caps = r"""capsfilter caps='video/x-raw\,\ width=128' ! video/x-raw, height = 96, format='"I420"'"""
    with device(f"gst:videotestsrc is-live=true ! {caps}") as camera:
        assert camera.read()[1].shape[:2] == (96, 128)


@pytest.mark.parametrize(
    ("pipeline", "named"),
    [
        ("videotestsrc key=open sesame", "key"),
        ("videotestsrc name=open sesame", "no element"),
        ("""videotestsrc horizontal-speed='open"sesame'""", 'could not set property "horizontal-speed"'),
        ("uridecodebin uri=none://127.0.0.1/sesame?a=sesame", "none"),
        ("filesrc location=sesame", "not found"),
    ],
)
def test_gstreamers_complaint_repeats_no_secret(pipeline, named):
    with device(f"gst:{pipeline}") as camera, pytest.raises(CameraFault) as error:
        camera.read()
    assert "sesame" not in error.value.fault.fix and named in error.value.fault.fix


def test_rtsp(no_proxy):
    with socket.create_server(("127.0.0.1", 0)) as listener:
        threading.Thread(target=serve_rtsp, args=(listener,), daemon=True).start()
        with open_feed([f"rtsp://me:secret@127.0.0.1:{listener.getsockname()[1]}/main"], USUAL) as feed:
            assert until(feed, lambda event: event.frame).frame.left.std() > 30
            assert feed.granted[0][1:3] == (128, 96) and "secret" not in feed.granted[0].source
