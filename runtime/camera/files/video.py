"""Reads video files with PyAV. It is imported only once a video is opened, and never for a live camera."""

import logging
import math
import os
from collections import deque
from contextlib import ExitStack, contextmanager, suppress
from fractions import Fraction
from functools import partial
from itertools import chain
from pathlib import Path
from typing import Any, Deque, Iterator, List, Optional, Set, Tuple

import av
import av.filter
import av.logging
import numpy as np

from ...common.files import unreadable
from ...common.video_writer import CAPTURE_RATE_TAG, Presentation
from ...errors import InputError
from ..calibration.fit import same_shape
from ..frame import MAX_SIZE_PX
from ..settings import MAX_RATE_HZ

log = logging.getLogger(__name__)

MAX_PIXELS = 2 * math.prod(MAX_SIZE_PX)  # two eyes, side by side
# Streams without a container hold no times, and FFmpeg makes up 25 Hz for them.
_BARE_FORMATS = ("h264", "hevc", "mjpeg", "mpjpeg", "jpeg_pipe")
_DEEP_FORMATS = ("gray16", "rgb48", "gbrp16")  # which may hold a sensor's 10 or 12 bits
# All that the Matroska and MP4 demuxers give for a file that ends early is a line in FFmpeg's log.
_CUT_OFF_LOGS = ("ended prematurely", "partial file")
_MAX_REORDERED_FRAMES = 16  # H.264's limit
_MAX_CLOCK_LAG_FRAMES = 4
_ORDINARY_RATES_HZ = (23, 61)  # a phone that was asked for one of these films slower in poor light
_DIMMEST_RATE_HZ = 9  # but not slower than this
_MCAP_MAGIC = b"\x89MCAP"
_RECOPY = "copy or export it again"


class VideoReader:
    """One video, to be read once and closed. With `fps`, frames are timed by that and not by the file.

    `rate_hz`, `start_s` and `duration_s` are the file's own, in real time, and None for a bare stream.
    `frame_count` is what the file states, if anything, and includes frames that were dropped or trimmed.
    """

    def __init__(self, path: Path, fps: Optional[float], threads: int) -> None:
        self.path, self._fps = path, fps
        _check_start(path)
        end_s = _check_end(path)
        with ExitStack() as stack:
            self._container = stack.enter_context(_open(path))
            self._stream = stream = self._container.streams.video[0]
            decoder = stream.codec_context
            decoder.thread_count, decoder.thread_type = threads, "AUTO"
            decoder.options = {"max_pixels": str(MAX_PIXELS)}
            self.frame_count: Optional[int] = stream.frames or None
            self.rate_hz: Optional[float] = None
            self.start_s: Optional[float] = None
            self.duration_s: Optional[float] = None
            self.presentation = Presentation(pixel_aspect=float(stream.sample_aspect_ratio or 1))
            self._decoded, self._warning = 0, ""
            self._frames = self._in_display_order()
            self._first = next(self._frames)
            self._filters = _orientation_filters(self._first[1])
            if "transpose" in self._filters:
                self.presentation = Presentation(pixel_aspect=1 / self.presentation.pixel_aspect)
            if self._container.format.name not in _BARE_FORMATS and (stored_hz := _usual_rate_hz(stream)):
                self._read_clock(stored_hz, end_s)
            stack.pop_all()

    def pictures(self) -> Iterator[Tuple[Optional[float], np.ndarray]]:
        """Yields each frame's time from the first, and its upright BGR pixels in 8 or 16 bits.

        A picture is a view of one of FFmpeg's buffers, which is used again once the picture is let go.
        """
        first = self._first[1]
        size, deep = (first.width, first.height), first.format.name.startswith(_DEEP_FORMATS)
        layout, damaged = None, False
        for index, (time_s, frame) in enumerate(self._timed()):
            if layout != (layout := (frame.width, frame.height)):
                self._check_size(index, layout, size)
                graph = _converter(frame, size, self._filters, deep)
            if frame.is_corrupt and not damaged:
                damaged = True
                log.warning("%s: damaged, and patched from the frames around it", self.place(index))
            graph.push(frame)
            yield time_s, _pixels_of(graph.pull(), deep)
        if frame.is_corrupt:  # the only sign in a format that states no length
            raise _cut_off(self.path)

    def recount(self) -> None:
        """Reads through the file, without decoding, for the true `frame_count` and `duration_s`."""
        with _open(self.path) as container, suppress(av.FFmpegError):  # decoding will name the frame
            packets = _packets(container, container.streams.video[0])
            stamps = [packet.pts or 0 for packet in packets if not packet.is_discard]
            self.frame_count = len(stamps)
            if self.rate_hz and stamps:
                self.duration_s = (max(stamps) - min(stamps)) * self._tick_s + 1 / self.rate_hz

    def place(self, index: int) -> str:
        return f"{self.path}, frame {index}"

    def close(self) -> None:
        self._container.close()

    def _read_clock(self, stored_hz: float, end_s: float) -> None:
        stream, slowdown = self._stream, self._slowdown(stored_hz)
        self._tick_s = float(stream.time_base) / slowdown
        self.rate_hz, self.start_s = stored_hz * slowdown, (self._first[0] or 0) * self._tick_s
        self.duration_s = (stream.duration or 0) * self._tick_s or end_s / slowdown - self.start_s
        if self._fps is None:
            self.presentation = self.presentation._replace(
                slowdown=slowdown, duration_s=self.duration_s, base_rate_hz=float(stream.guessed_rate or 0)
            )

    def _slowdown(self, stored_hz: float) -> float:
        """How many times slower than life it plays: 8 for 240 Hz stored as 30, under 1 for a time-lapse."""
        tags = {key.lower(): text for key, text in self._container.metadata.items()}
        try:
            capture_hz = float(tags.get(CAPTURE_RATE_TAG, 0))
        except ValueError:
            return 1.0
        if not 0 < capture_hz < math.inf or 2 / 3 < capture_hz / stored_hz < 3 / 2:
            return 1.0
        if not _ORDINARY_RATES_HZ[0] < capture_hz < _ORDINARY_RATES_HZ[1] or stored_hz < _DIMMEST_RATE_HZ:
            return capture_hz / stored_hz
        self._warning = (
            f"filmed at up to {capture_hz:g} frames a second, and stored at {stored_hz:.4g}. It is taken as "
            f"real time; if it is slow motion, give --fps {capture_hz:g}"
        )
        return 1.0

    def _check_size(self, index: int, size: Tuple[int, int], first_size: Tuple[int, int]) -> None:
        """Warns of a change of resolution, and refuses a change of shape.

        A stream that lowers its resolution keeps its view, and is scaled back. Another shape cannot be.
        """
        if size != first_size:
            change = "{}: the size changes from {}x{} to {}x{}".format(self.place(index), *first_size, *size)
            if not same_shape(size, first_size):
                raise InputError(f"{change}, which is another shape; split the video there")
            log.warning("%s; the frames are scaled to the first size", change)

    def _timed(self) -> Iterator[Tuple[Optional[float], Any]]:
        """Yields each frame with its time, which always increases."""
        frames = chain([self._first], self._frames)
        if self._fps or not self.rate_hz:
            yield from ((self._fps and index / self._fps, frame) for index, (_, frame) in enumerate(frames))
            return
        if self._warning:
            log.warning("%s: %s", self.path, self._warning)
        first_stamp, interval_s = self._first[0] or 0, 1 / self.rate_hz
        previous_s = -interval_s
        for index, (stamp, frame) in enumerate(frames):
            time_s = previous_s + interval_s if stamp is None else (stamp - first_stamp) * self._tick_s
            if time_s < previous_s - _MAX_CLOCK_LAG_FRAMES * interval_s:
                raise InputError(
                    f"{self.place(index)}: the video's clock stops or goes back; give the rate with --fps"
                )
            if time_s < previous_s + min(interval_s, 1 / MAX_RATE_HZ) / 2:  # some recorders repeat a stamp
                time_s = previous_s + interval_s / 2
            previous_s = time_s
            yield time_s, frame

    def _in_display_order(self) -> Iterator[Tuple[Optional[int], Any]]:
        """Yields each frame with its timestamp, in ticks.

        AVI, and a bare stream copied into any container, stamp packets in the order of decoding, so reordered
        frames come out with each other's stamps. A frame is held for as long as an earlier stamp is awaited.
        """
        awaited: Set[int] = set()
        held: Deque[Any] = deque()
        stamps: List[int] = []
        for frame in self._decode(awaited):
            if frame.pts is None:
                yield from zip(sorted(stamps), held)
                held, stamps = deque(), []
                yield None, frame
                continue
            awaited.discard(frame.pts)
            held.append(frame)
            stamps.append(frame.pts)
            while held and (
                min(stamps) <= min(awaited, default=math.inf) or len(held) > _MAX_REORDERED_FRAMES
            ):
                stamps.remove(stamp := min(stamps))
                awaited.difference_update([each for each in awaited if each < stamp])  # they gave no frame
                yield stamp, held.popleft()
        yield from zip(sorted(stamps), held)

    def _decode(self, awaited: Set[int]) -> Iterator[Any]:
        """Yields the decoder's frames, and adds the timestamp of each packet to `awaited`."""
        has_no_pts, keyed = self._container.format.name == "avi", False
        try:
            for packet in chain(_packets(self._container, self._stream), [None]):
                if packet is not None:
                    if has_no_pts:  # FFmpeg's guesses depend on the codec
                        packet.pts = packet.dts
                    if packet.pts is not None and not packet.is_discard:
                        awaited.add(packet.pts)
                    keyed = keyed or packet.is_keyframe
                try:
                    frames = self._stream.codec_context.decode(packet)
                except av.InvalidDataError:
                    if keyed:
                        raise
                    continue  # a stream that was joined part-way starts at its first key frame
                for frame in frames:
                    self._decoded += 1
                    yield frame
        except av.FFmpegError as error:
            place = self.place(self._decoded)
            raise InputError(f"{place}: cut off or damaged ({error.strerror}); {_RECOPY}") from None
        if not self._decoded:
            raise InputError(f"{self.path}: cut off or damaged, with no whole frame; {_RECOPY}")


def _open(path: Path, **options: str) -> Any:
    """Opens a container whose first video stream can be decoded. `options` are FFmpeg's."""
    # Absolute, so that FFmpeg never takes the name's start for a protocol. A playlist may not leave the disk.
    # Not as PyAV's `options`, with which version 12 crashes if a stream appears as the file is probed.
    options["protocol_whitelist"] = "file"
    if path.suffix.lower() in (".ts", ".mts", ".m2ts"):
        options["resync_size"] = str(2**31 - 1)  # FFmpeg otherwise gives up after 64 kB of padding
    opening: Any = partial(av.open, str(path.absolute()), container_options=options)
    try:
        try:
            container = opening()
        except UnicodeDecodeError:  # of a tag; PyAV 19 needs no such argument, and takes none
            container = opening(metadata_errors="replace")
    except av.FFmpegError:
        raise InputError(f"{path}: cut off, damaged or not a video; {_RECOPY}") from None
    videos = container.streams.video
    decoder = videos[0].codec_context if videos else None
    if not videos or container.format.name == "tty":  # FFmpeg will gladly film a text file
        cause = "cut off, or not a video; check that it is the right file"
    elif decoder is None:
        cause = "cut off, or in a codec that FFmpeg cannot decode; export it as H.264"
    elif decoder.width * decoder.height > MAX_PIXELS:
        cause = f"{decoder.width}x{decoder.height} is over {MAX_PIXELS // 10**6} megapixels; resize the video"
    else:
        return container
    container.close()
    raise InputError(f"{path}: {cause}")


def _packets(container: Any, *streams: Any) -> Iterator[Any]:
    """Yields the packets of these streams, or of all, without the empty ones that PyAV ends with."""
    for packet in container.demux(*streams):
        if packet.size:
            yield packet
        elif packet.dts is None:
            return


def _check_start(path: Path) -> None:
    try:
        with path.open("rb") as file:
            start = file.read(len(_MCAP_MAGIC))
    except OSError as error:
        raise unreadable(path, error) from None
    if not start:
        raise InputError(f"{path}: the file is empty; {_RECOPY}")
    if start == _MCAP_MAGIC:
        raise InputError(f"{path}: a recording, not a video; give it to `jink replay` or `jink report`")


def _check_end(path: Path) -> float:
    """Refuses a cut-off file, which FFmpeg would play as far as it goes. Returns when the video ends."""
    with _ffmpeg_errors() as errors, _open(path, codec_whitelist="none") as container:  # decodes nothing
        video, end, torn, spare_bytes = container.streams.video[0], 0, False, 0
        with suppress(av.FFmpegError):  # a bare stream cannot seek, and decoding names other damage
            container.seek(2**50, stream=video)  # to the last key frame
            for packet in _packets(container):
                torn, spare_bytes = packet.is_corrupt, container.size - (packet.pos or 0) - packet.size
                if packet.pts is not None and packet.stream.index == video.index:
                    end = max(end, packet.pts + (packet.duration or 0))
        torn = torn or any(sign in text for _, _, text in errors for sign in _CUT_OFF_LOGS)
        # A live recording states no duration, and plays to its end.
        if container.duration and (torn or _ends_early(path, container, end, spare_bytes)):
            raise _cut_off(path)
        return float(end * (video.time_base or 0))


def _ends_early(path: Path, container: Any, end: int, spare_bytes: int) -> bool:
    """Whether a file is short though its last packet, which ends at the tick `end`, seems whole."""
    video, kind = container.streams.video[0], container.format.name
    if kind == "mpegts":  # which states no length, but is made of packets of one of these sizes
        return all(_more_than_padding(path, container.size % size) for size in (188, 192, 204))
    if kind == "avi":  # FFmpeg shortens the duration to suit the size, and a whole file ends in an index
        return 0 < (video.duration or 0) < video.frames or (end < video.frames and spare_bytes < 16)
    missing = (video.start_time or 0) + (video.duration or 0) - end
    if "mp4" in kind and missing * video.frames > (video.duration or 0) / 2:  # over half a frame
        with _open(path) as again:  # the last frame may just be a long one
            return sum(1 for _ in _packets(again, again.streams.video[0])) < video.frames
    return False


def _more_than_padding(path: Path, last_bytes: int) -> bool:
    with path.open("rb") as file:
        file.seek(-last_bytes, os.SEEK_END)
        return any(file.read())


@contextmanager
def _ffmpeg_errors() -> Iterator[List[Tuple[int, str, str]]]:
    """Collects the errors that FFmpeg logs on this thread."""
    level, skipping = av.logging.get_level(), av.logging.get_skip_repeated()  # type: ignore[attr-defined]
    av.logging.set_level(av.logging.ERROR)
    av.logging.set_skip_repeated(False)
    try:
        with av.logging.Capture() as errors:
            yield errors
    finally:
        av.logging.set_level(level)
        av.logging.set_skip_repeated(skipping)


def _cut_off(path: Path) -> InputError:
    return InputError(
        f"{path}: the video is cut off; copy it again, or keep what is there with `ffmpeg -i IN OUT.mp4`"
    )


def _usual_rate_hz(stream: Any) -> float:
    """Returns the nominal rate if the mean, which dropped frames lower, is near it; else the mean, or 0."""
    nominal_hz, mean_hz = float(stream.guessed_rate or 0), float(stream.average_rate or 0)
    return nominal_hz if not mean_hz or math.isclose(nominal_hz, mean_hz, rel_tol=0.25) else mean_hz


def _orientation_filters(frame: Any) -> List[str]:
    """Names the FFmpeg filters that turn a frame upright, from the display matrix that a phone stores."""
    try:
        stored = frame.side_data.get("DISPLAYMATRIX")
        xx, xy, _, yx, yy = np.frombuffer(bytes(stored), np.int32)[:5] if stored else (1, 0, 0, 0, 1)
    except ValueError:  # PyAV 17 knows fewer kinds of side data than its FFmpeg gives
        angle = math.radians(frame.rotation)
        xx, xy, yx, yy = math.cos(angle), -math.sin(angle), math.sin(angle), math.cos(angle)
    sideways = abs(xy) > abs(xx)
    across, down = (yx, xy) if sideways else (xx, yy)
    return [
        name for name, due in (("transpose", sideways), ("hflip", across < 0), ("vflip", down < 0)) if due
    ]


def _converter(frame: Any, size: Tuple[int, int], filters: List[str], deep: bool) -> Any:
    """Builds a filter graph from such frames to upright BGR, in 16 bits if `deep`. It reuses buffers.

    Unlike PyAV 12's `reformat`, it heeds each frame's colour matrix and range.
    """
    graph = av.filter.Graph()
    nodes = [
        graph.add_buffer(width=frame.width, height=frame.height, format=frame.format, time_base=Fraction(1)),
        graph.add("scale", "{}:{}:flags=bicubic:threads=1".format(*size)),
        graph.add("format", "bgr48le" if deep else "bgr24"),
        *map(graph.add, filters),
        graph.add("buffersink"),
    ]
    for node, following in zip(nodes, nodes[1:]):
        node.link_to(following)
    graph.configure()
    return graph


def _pixels_of(frame: Any, deep: bool) -> np.ndarray:
    """Views a converted frame as BGR. PyAV 12's `to_ndarray` is slow, and copies padded rows."""
    (plane,), size = frame.planes, 1 + deep
    if plane.line_size < 0:  # an uncompressed AVI, stored from the bottom up, on which PyAV 12 would crash
        return frame.reformat(format="rgb24").to_ndarray()[..., ::-1]
    shape, strides = (frame.height, frame.width, 3), (plane.line_size, 3 * size, size)
    return np.ndarray(shape, np.uint16 if deep else np.uint8, plane, strides=strides)
