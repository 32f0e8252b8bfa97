"""The drivers of CSI cameras (through Argus), RTSP cameras and users' GStreamer pipelines.

GStreamer runs in a child process, as pip's OpenCV has none and a driver's crash must not be jink's.
"""

import os
import re
import select
import shlex
import signal
import socket
import struct
import subprocess
import threading
import time
from collections import deque
from typing import Deque, List, Match, Optional, Tuple
from urllib.parse import unquote

import numpy as np

from ...common.redaction import redact_gstreamer_error
from ..health import SILENT, CameraFault, Fault
from ..settings import DEFAULT_RATE_HZ, CameraSettings, SourceAddress
from .device import STALL_S, START_S, CameraMode, Driver, FrameGrid, StampClock, shrunken
from .mjpeg import DropCounter, GreyFillCheck

PACKAGES = "gstreamer1.0-tools gstreamer1.0-plugins-base gstreamer1.0-plugins-good"
STOP_S = 3.0
_POLL_S = 0.1
_MAX_LINE_BYTES = 1 << 16
_DROP_OLD = "queue leaky=downstream max-size-buffers=1 max-size-bytes=0 max-size-time=0"
_ANNOUNCE = "identity name=jink silent=false drop-buffer-flags=corrupted"
_TO_BGRX = "videoconvert ! video/x-raw,format=BGRx"  # whose rows are never padded
# With -v, an element named jink tells of its format, and of each frame before that frame is written.
# The pads' own `caps =` lines will not do: GLib loses those that two threads tell at once.
_CAPS = re.compile(r"GstIdentity:jink: last-message = event .*?type: caps")
_FRAME = re.compile(
    r"GstIdentity:jink: last-message = chain .*?\((\d+) bytes.*?pts: ?(?:(\d+):(\d+):([\d.]+))?"
)
_ERROR = re.compile(r"(?:ERROR: |WARNING: erroneous pipeline: |Error generated\. )(?:from element \S+ )?(.+)")

# Outside quotes: spaces round an equals sign, and a backslash that has nothing to escape, as in a password.
_UNQUOTED_QUIRKS = re.compile(r"""(?P<quoted>'[^']*'|"(?:\\.|[^"\\])*"|\\\W)|\s*=\s*|\\""")


class GStreamer:
    """Reads frames from a `gst-launch-1.0` child.

    `head` runs from the source up to raw video, and may fix the `mode`. `fix` is told when it fails.
    """

    def __init__(
        self, head: str, source: str, fix: str, stopping: threading.Event, mode: Optional[CameraMode] = None
    ) -> None:
        self._head, self._source, self._fix, self._stopping = head, source, fix, stopping
        self.granted = self._fixed_mode = mode
        self._clock, self._timeout_s = StampClock(), START_S
        # Argus holds the sensor to its rate, and stamps on delivery. Other sources may do neither.
        self._is_argus = "nvarguscamerasrc" in head
        self._grid: Optional[FrameGrid] = None
        self._is_jpeg, self._grey_fill, self._drops = False, GreyFillCheck(), DropCounter(source)
        self._picture = np.empty((0, 0, 4), np.uint8)
        self._lines: Deque[bytes] = deque()
        self._partial, self._error = b"", ""
        # Frames have a channel of their own, as drivers print. A socket gives a whole one in one call.
        self._frames, theirs = socket.socketpair()
        self._frames.setsockopt(socket.SOL_SOCKET, socket.SO_RCVTIMEO, struct.pack("ll", int(STALL_S), 0))
        tail = f"{_ANNOUNCE} ! fdsink fd={theirs.fileno()} sync=false"
        words = _arguments(" ! ".join([head, _DROP_OLD, _TO_BGRX, tail]))
        environment = {**os.environ, "LANGUAGE": "en"}
        environment.pop("DISPLAY", None)  # Argus fails on a forwarded display, and needs none
        try:
            self._child = subprocess.Popen(
                ["gst-launch-1.0", "-v", "--no-fault", *words],
                stdin=subprocess.DEVNULL,
                stdout=subprocess.PIPE,
                stderr=subprocess.STDOUT,
                bufsize=0,
                pass_fds=[theirs.fileno()],
                env=environment,
                start_new_session=True,  # Ctrl-C is jink's to pass on, once the aircraft is handed back
                restore_signals=False,  # so if jink is killed, a write fails and the child ends in good order
            )
        except FileNotFoundError:
            self._frames.close()
            raise CameraFault(Fault("needs GStreamer", f"run `sudo apt install {PACKAGES}`")) from None
        finally:
            theirs.close()
        assert self._child.stdout
        self._output = self._child.stdout

    def read(self) -> Tuple[float, np.ndarray]:
        asked_s = time.monotonic()
        while True:
            time_s = self._receive()
            if not (self._is_jpeg and self._grey_fill.shows_in(self._picture)):
                return time_s, self._picture
            self._drops.add(time.monotonic() - asked_s)

    def _receive(self) -> float:
        """Reads the next frame into the picture's buffer, and returns its time."""
        size, stamp_s = self._announced()
        if size != self._picture.size:
            raise self._failure("failed", f"a frame of {size} bytes does not fit its format")
        view = self._picture.reshape(-1).data
        try:
            while view and (count := self._frames.recv_into(view, 0, socket.MSG_WAITALL)):
                view = view[count:]
        except BlockingIOError:
            raise self._failure(SILENT.text, "a frame stopped halfway") from None
        if view:
            raise self._failure("failed", "a frame was cut off")
        now_s, self._timeout_s = time.monotonic(), STALL_S
        time_s = now_s if stamp_s is None else self._clock.taken_s(stamp_s, now_s)
        return self._grid.snapped_s(time_s) if self._grid else time_s

    def close(self) -> None:
        """Interrupts the child first: after a kill, a CSI camera stays busy until its daemon restarts."""
        self._child.send_signal(signal.SIGINT)
        self._frames.close()
        self._output.close()
        try:
            self._child.wait(STOP_S)
        except subprocess.TimeoutExpired:
            self._child.kill()
            self._child.wait()

    def _announced(self) -> Tuple[int, Optional[float]]:
        """Waits for the child to announce a frame, and returns its length and timestamp."""
        deadline_s = time.monotonic() + self._timeout_s
        while True:
            line = self._line(deadline_s)
            if frame := _FRAME.search(line):
                size, hours, minutes, seconds = frame.groups()
                return int(size), 3600 * int(hours) + 60 * int(minutes) + float(seconds) if hours else None
            if _CAPS.search(line):
                self._take_caps(line)
            elif "caps = image/jpeg" in line:
                self._is_jpeg = True
            elif error := _ERROR.match(line):
                self._error = self._error or redact_gstreamer_error(error[1], self._head).rstrip(". ")

    def _take_caps(self, line: str) -> None:
        fields = dict(re.findall(r"([\w-]+)=\(\w+\)([\w/]+)", line.replace("\\", "")))
        width, height = int(fields["width"]), int(fields["height"])
        frames, seconds = map(int, fields.get("framerate", "0/1").split("/"))
        self._picture = np.empty((height, width, 4), np.uint8)
        self._grid = FrameGrid(frames / seconds) if frames and self._is_argus else None
        self.granted = self._fixed_mode or CameraMode(
            self._source, width, height, rate_hz=frames / seconds or None
        )

    def _line(self, deadline_s: float) -> str:
        while not self._lines:
            if self._stopping.is_set() or time.monotonic() > deadline_s:
                raise self._failure(SILENT.text, f"no frame in {self._timeout_s:g} s")
            if select.select([self._output], [], [], _POLL_S)[0]:
                chunk = self._output.read(_MAX_LINE_BYTES)
                if not chunk:
                    raise self._failure("failed", "the stream ended")
                *lines, self._partial = (self._partial[-_MAX_LINE_BYTES:] + chunk).split(b"\n")
                self._lines.extend(lines)
        return self._lines.popleft().decode(errors="replace")

    def _failure(self, text: str, cause: str) -> CameraFault:
        fix = self._fix
        if re.search(r'no element "nv', self._error):
            fix = "this needs a Jetson, with the package nvidia-l4t-gstreamer"
        elif re.search("no element|plug-in", self._error):
            fix = f"check the spelling, or install its plugin (the usual ones are in {PACKAGES})"
        return CameraFault(Fault(text, f"{self._error or cause}; {fix}"))


def _arguments(pipeline: str) -> List[str]:
    """Splits a pipeline as a shell would, into arguments that give each property exactly its value."""

    def plain(found: Match[str]) -> str:
        return found["quoted"] or ("=" if "=" in found[0] else r"\\")

    arguments, in_caps = [], False
    for word in shlex.split(_UNQUOTED_QUIRKS.sub(plain, pipeline)):
        in_caps = bool(re.match(r"\w+/", word)) or (in_caps and word != "!")
        name, equals, value = word.partition("=")
        # Caps, and a value that still has its own double quotes, are in GStreamer's spelling already.
        spelt = in_caps or name == "caps" or re.fullmatch('".*"', value)
        if equals and not spelt and re.search(r"""^$|[\\'"]""", value):
            escaped = re.sub(r"""[\\'" ]""", r"\\\g<0>", value)  # gst-launch takes one level of these away
            word = f'{name}="{escaped}"'
        arguments.append(word)
    return arguments


def _head_in(text: str) -> Optional[str]:
    """Returns a user's pipeline, or None if it is malformed or has a sink of its own."""
    try:
        words = shlex.split(text)
    except ValueError:
        return None
    last = " ".join(words).rpartition("!")[2].split()
    return text if last and not words[0].startswith("-") and not last[0].endswith("sink") else None


def _connect_pipeline(address: SourceAddress, _: CameraSettings, stopping: threading.Event) -> GStreamer:
    fix = "try the pipeline with gst-launch-1.0, ending in `! fakesink`"
    return GStreamer(address.target, address.shown, fix, stopping)


PIPELINE_DRIVER = Driver(
    "'gst:PIPELINE' (up to raw video, without a sink, and with its quotes closed)",
    _connect_pipeline,
    _head_in,
    delivery_frames=2,
)


CSI_DEFAULT_SIZE = (1280, 720)
_SHORTEST_EXPOSURE_NS = 34000  # Argus ignores a range that starts lower, whatever the sensor can do


def _sensor_in(text: str) -> Optional[str]:
    return str(int(text)) if re.fullmatch("[0-9]{1,2}", text) else None


def _connect_csi(address: SourceAddress, settings: CameraSettings, stopping: threading.Event) -> GStreamer:
    eyes = 2 if settings.side_by_side else 1
    width, height = settings.size_px or CSI_DEFAULT_SIZE
    small_width, small_height = shrunken((width, height), settings.max_width_px)
    rate_hz = round(settings.fps or DEFAULT_RATE_HZ)
    exposure_ms = min(settings.max_exposure_ms, 1000 / rate_hz) or None
    head = f"nvarguscamerasrc sensor-id={address.target}"
    if exposure_ms:
        longest_ns = max(round(1e6 * exposure_ms), _SHORTEST_EXPOSURE_NS)
        head += f" exposuretimerange='{_SHORTEST_EXPOSURE_NS} {longest_ns}'"
    head += (
        f" ! video/x-raw(memory:NVMM),format=NV12,width={eyes * width},height={height},framerate={rate_hz}/1"
        f" ! nvvidconv ! video/x-raw,format=BGRx,width={eyes * small_width},height={small_height}"
    )
    fix = (
        "run `sudo systemctl restart nvargus-daemon`, then check the ribbon cable, "
        f"and that the sensor has {eyes * width}x{height} at {rate_hz} Hz (camera.size_px, camera.fps)"
    )
    granted = CameraMode(address.shown, eyes * width, height, "NV12", rate_hz, exposure_ms)
    return GStreamer(head, address.shown, fix, stopping, granted)


# nvarguscamerasrc leaves the stamping to its base class, which does it once the sensor has been read out,
# the ISP has finished, and the frame has been copied twice. The sensor's own timestamp is not passed on.
CSI_DRIVER = Driver("csi://0", _connect_csi, _sensor_in, starts_its_sensor=True, delivery_frames=2)


_JETSON_MARK = "/etc/nv_tegra_release"
# The credentials end at the first @ that a host follows, so they may hold an @ or a slash themselves.
_PLACE = re.compile(r"(?:(?P<credentials>.*?)@)??(?P<place>(?:[\w.-]+|\[[\w:.%]+\])(?::\d*)?(?:[/?]\S*)?)")


def _place_in(text: str) -> Optional[str]:
    return text if _PLACE.fullmatch(text) else None


def _connect_rtsp(address: SourceAddress, _: CameraSettings, stopping: threading.Event) -> GStreamer:
    parts = _PLACE.fullmatch(address.target)
    assert parts
    source = "rtspsrc location=" + shlex.quote(f"{address.kind}://{parts['place']}")
    if parts["credentials"]:  # GStreamer would cut them at the first @, and an old one decodes no %40
        user, password = map(unquote, parts["credentials"].partition(":")[::2])
        source += f" user-id={shlex.quote(user)} user-pw={shlex.quote(password)}"
    # Over UDP a lost packet smears the picture, and a smear can look like a threat.
    head = f"{source} protocols=tcp latency=0 ! application/x-rtp,media=video ! decodebin"
    if os.path.exists(_JETSON_MARK):  # its decoder leaves frames where only nvvidconv reaches them
        head += " ! nvvidconv ! video/x-raw,format=BGRx"
    return GStreamer(head, address.shown, "check the address, the password and the network", stopping)


RTSP_DRIVER = Driver("rtsp://HOST/PATH", _connect_rtsp, _place_in, delivery_frames=3)
