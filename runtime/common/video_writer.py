"""Writes video files with PyAV, which is imported only once one is written."""

from collections import deque
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from fractions import Fraction
from pathlib import Path
from typing import Any, Callable, Deque, Dict, Iterator, NamedTuple, Optional, Sequence

from ..errors import InputError
from .files import atomic_write, check_output


class Codec(NamedTuple):
    name: str
    pixel_format: str
    options: Dict[str, str]


# What browsers play. Without B-frames a video of uneven times keeps its length, and encodes sooner.
H264 = Codec("libx264", "yuv420p", {"preset": "superfast", "crf": "20", "bf": "0", "colorspace": "smpte170m"})
MJPEG = Codec("mjpeg", "yuvj420p", {"qmin": "3", "qmax": "3"})
FFV1 = Codec("ffv1", "bgr0", {})  # lossless
CODECS = {".mp4": H264, ".mov": H264, ".m4v": H264, ".avi": MJPEG, ".mkv": FFV1}
CAPTURE_RATE_TAG = "com.android.capture.fps"  # how a phone marks slow motion
_TICK_S = Fraction(1, 360_000)  # which divides the frame time at every usual rate
_MAX_PENDING = 3


class Presentation(NamedTuple):
    """How a video is displayed. A video that is made from it keeps this."""

    slowdown: float = 1.0  # how many times slower than life it plays
    pixel_aspect: float = 1.0
    duration_s: float = 0.0  # in real time, to the end of the last frame; 0 if unknown
    base_rate_hz: float = 0.0  # the lowest steady rate that holds its stored times; 0 if unknown


class VideoFile:
    """A video to be written. Make it before the long work, so that a bad name is refused at once."""

    def __init__(
        self, path: Path, sources: Sequence[Path], overwrite: bool = False, codec: Optional[Codec] = None
    ) -> None:
        check_output(path, sources, overwrite)
        if path.suffix.lower() not in CODECS:
            raise InputError(f"{path}: not a video that jink writes; end the name in {', '.join(CODECS)}")
        self.path, self._codec = path, codec or CODECS[path.suffix.lower()]

    @contextmanager
    def writing(
        self, fps: float, width: int, height: int, like: Optional[Presentation] = None
    ) -> Iterator[Callable[..., None]]:
        """Yields `write(image, time_s=None)`, for each BGR frame. Frames without times follow at `fps`.

        The file appears only once it is whole. In H.264 an odd side gains a pixel.
        """
        import av
        import cv2

        below, beside = (height % 2, width % 2) if self._codec is H264 else (0, 0)
        pending: Deque[Future[None]] = deque()

        def write(image: Any, time_s: Optional[float] = None) -> None:
            if len(pending) == _MAX_PENDING:
                pending.popleft().result()
            # Always a copy, as the caller reuses its buffer while this one is encoded.
            padded = cv2.copyMakeBorder(image, 0, below, 0, beside, cv2.BORDER_REPLICATE)
            pending.append(thread.submit(encoder.add, padded, time_s))

        options = {"movflags": "faststart+use_metadata_tags"} if self._codec is H264 else {}
        try:
            with atomic_write(self.path) as draft, av.open(
                str(draft), "w", container_options=options
            ) as output:
                size = width + beside, height + below
                encoder = _Encoder(self.path, output, self._codec, fps, size, like or Presentation())
                with ThreadPoolExecutor(1, "jink-encode") as thread:
                    yield write
                for job in pending:
                    job.result()
                encoder.finish()
        except av.FFmpegError as error:
            raise OSError(f"{self.path} could not be written: {error.strerror}") from None


class _Encoder:
    """Encodes one video stream of an open container."""

    def __init__(
        self, path: Path, output: Any, codec: Codec, fps: float, size: Sequence[int], like: Presentation
    ) -> None:
        import av

        self._path, self._output, self._fps, self._like = path, output, fps, like
        rate, self._tick_s = _fraction(fps / like.slowdown), _TICK_S
        if output.format.name == "avi":  # which has a slot for each tick, and can only leave some empty
            rate = max(rate, _fraction(like.base_rate_hz))
            self._tick_s = 1 / rate
        if like.slowdown != 1:
            output.metadata[CAPTURE_RATE_TAG] = f"{fps:f}"
        self._stream = output.add_stream(codec.name, rate, options=dict(codec.options))
        context = self._stream.codec_context
        context.width, context.height = size
        context.pix_fmt, context.sample_aspect_ratio = codec.pixel_format, _fraction(like.pixel_aspect)
        context.time_base = self._stream.time_base = self._tick_s
        context.thread_type = "AUTO"
        try:
            context.open()
        except av.FFmpegError:
            raise InputError(f"{path}: cannot hold {size[0]}x{size[1]} at {fps:g} Hz; try .mkv") from None
        self._count, self._last_ticks = 0, -1
        self._first_s: Optional[float] = None
        self._packet: Any = None  # it waits for the next, which gives its duration

    def add(self, image: Any, time_s: Optional[float]) -> None:
        import av

        time_s = self._count / self._fps if time_s is None else time_s
        if self._first_s is None:
            self._first_s = time_s
        time_s -= self._first_s
        steady_s = round(time_s * self._fps) / self._fps  # Matroska rounds a steady rate's times to 1 ms
        ticks = self._ticks(steady_s if abs(time_s - steady_s) < min(0.0006, 0.1 / self._fps) else time_s)
        if ticks < self._last_ticks:
            raise InputError(f"{self._path}: cannot hold frames at such uneven times; end the name in .mp4")
        frame = av.VideoFrame.from_ndarray(image, format="bgr24")
        frame.pts = self._last_ticks = max(ticks, self._last_ticks + 1)
        frame.time_base = self._tick_s
        self._count += 1
        self._mux(frame)

    def finish(self) -> None:
        self._mux(None)
        if self._packet is not None:
            left = self._ticks(self._like.duration_s) - self._last_ticks
            usual = self._ticks(1 / self._fps)
            self._packet.duration = left if left > 0 and abs(left - usual) > usual / 10 else usual
            self._output.mux(self._packet)

    def _ticks(self, time_s: float) -> int:
        return round(time_s * self._like.slowdown / self._tick_s)

    def _mux(self, frame: Any) -> None:
        for packet in self._stream.encode(frame):
            if self._packet is not None:
                self._packet.duration = packet.pts - self._packet.pts
                self._output.mux(self._packet)
            self._packet = packet


def _fraction(value: float) -> Fraction:
    return Fraction(value).limit_denominator(1001)  # as in 30000/1001
