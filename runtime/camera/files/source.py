"""Frames from files: videos, image folders and single images, with one eye or two."""

import contextlib
import itertools
import threading
from functools import partial
from pathlib import Path
from typing import Iterator, List, Optional, Sequence, Tuple, Union

import numpy as np

from ...common.files import unreadable
from ...errors import InputError
from ..addresses import addresses_of
from ..frame import MAX_SIZE_PX, MIN_SIZE_PX, Frame
from ..settings import FILE, MAX_RATE_HZ, MIN_RATE_HZ, CameraSettings
from .images import ImageReader
from .readers import Reader, decoding
from .stills import IMAGE_SUFFIXES, BitDepth
from .synchronise import RATE_TOLERANCE, FilePairing, Indexed

# A video's colour conversion leaves grey a few levels apart in B, G and R.
GREY_TOLERANCE = 4


class FileSource:
    """The frames of one file or two, to be iterated once and closed.

    `width` and `height` are one eye's. `grey` says that the first picture holds no colour. `frame_count` is
    what the left file states, or None. It includes frames that are passed over. `right_start_s` is how much
    later the right of two files is taken to start, and None for one file.
    """

    def __init__(self, paths: Sequence[Path], settings: CameraSettings, threads: int) -> None:
        self._settings = settings
        self._lock = threading.Lock()  # a paced source is read by one thread and closed by another
        self.stereo = len(paths) == 2 or settings.side_by_side
        with contextlib.ExitStack() as stack:
            self._readers = [
                stack.enter_context(
                    contextlib.closing(_open_reader(path, settings, -(-threads // len(paths))))
                )
                for path in paths
            ]
            left = self._readers[0]
            if settings.fps is None and left.frame_count != 1:
                _check_rate(self._readers)
            pairing = FilePairing(left, self._readers[1], settings) if len(paths) == 2 else None
            self.right_start_s = (pairing.offset_s or 0.0) if pairing else None
            if isinstance(left, ImageReader):
                left.warn_of_steps()
            self.frame_count = left.frame_count
            streams = decoding(self._readers, threads, stack)
            frames = self._frames_of(pairing.pairs(*streams) if pairing else zip(enumerate(streams[0])))
            first = next(frames)
            self._frames: Iterator[Frame] = itertools.chain([first], frames)
            self.height, self.width = first.left.shape[:2]
            self.grey = int(np.ptp(first.left[::4, ::4], axis=2).max()) <= GREY_TOLERANCE
            self._resources = stack.pop_all()

    def __enter__(self) -> "FileSource":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __iter__(self) -> "FileSource":
        return self

    def __next__(self) -> Frame:
        with self._lock:
            return next(self._frames)

    def close(self) -> None:
        with self._lock:
            self._frames = iter(())
            self._resources.close()

    def _frames_of(self, captures: Iterator[Sequence[Indexed]]) -> Iterator[Frame]:
        eyes = None
        for capture in captures:
            pictures = [picture for _, (_, picture) in capture]
            time_s = next((time_s for _, (time_s, _) in capture if time_s is not None), 0.0)
            if eyes is None:
                first_place, start_s = self._readers[0].place(capture[0][0]), time_s
                eyes = _Eyes(pictures[0].shape, self._settings.side_by_side, first_place)
            for reader, (index, (_, picture)) in zip(self._readers, capture):
                if picture.shape != eyes.picture_shape:
                    raise InputError(
                        f"{reader.place(index)}: {_size(picture.shape)}, but {first_place} is "
                        f"{_size(eyes.picture_shape)}; give every frame of both eyes one size"
                    )
            yield Frame(time_s - start_s, *eyes.of(pictures))


class _Eyes:
    """Turns decoded pictures into 8-bit contiguous eyes, and copies only those that are not."""

    def __init__(self, picture_shape: Tuple[int, ...], side_by_side: bool, place: str) -> None:
        self.picture_shape, self._side_by_side = picture_shape, side_by_side
        width, height = eye_size_of(picture_shape, side_by_side, place)
        self._buffers = np.empty((2, height, width, 3), np.uint8)
        self._depth = BitDepth()

    def of(self, pictures: Sequence[np.ndarray]) -> Tuple[np.ndarray, Optional[np.ndarray]]:
        for picture in pictures:
            self._depth.observe(picture)
        eyes: List[np.ndarray] = np.hsplit(pictures[0], 2) if self._side_by_side else list(pictures)
        for index, (eye, buffer) in enumerate(zip(eyes, self._buffers)):
            if eye.dtype == np.uint16:
                eyes[index] = self._depth.in_8_bits(eye, buffer)
            elif not (eye.flags.c_contiguous and eye.flags.writeable):
                buffer[:], eyes[index] = eye, buffer
        return eyes[0], eyes[1] if len(eyes) == 2 else None


def eye_size_of(picture_shape: Sequence[int], side_by_side: bool, place: str) -> Tuple[int, int]:
    """Returns one eye's width and height in an image of this shape. Refuses a size out of range."""
    height, width = picture_shape[:2]
    if side_by_side:
        if width % 2:
            raise InputError(f"{place}: {width} pixels wide, which does not halve; drop --side-by-side")
        width //= 2
    if not all(low <= side <= high for low, side, high in zip(MIN_SIZE_PX, (width, height), MAX_SIZE_PX)):
        limits = " to ".join(_size(size[::-1]) for size in (MIN_SIZE_PX, MAX_SIZE_PX))
        raise InputError(f"{place}: an eye of {width}x{height} is outside {limits}; resize the frames")
    return width, height


def open_source(
    sources: Sequence[Union[str, Path]], settings: CameraSettings, threads: int = 1
) -> FileSource:
    """Opens one file, or the left and the right. With `threads` above 1, decoding runs ahead."""
    addresses = addresses_of(sources, settings)
    if addresses[0].kind != FILE:
        raise InputError(f"{addresses[0].shown}: neither a file nor a folder; watch a camera with `jink run`")
    return FileSource([Path(address.target) for address in addresses], settings, threads)


def _open_reader(path: Path, settings: CameraSettings, threads: int) -> Reader:
    try:
        path.stat()
    except OSError as error:
        raise unreadable(path, error) from None
    if not (path.is_dir() or path.is_file()):
        raise InputError(f"{path}: neither a file nor a folder; give a video or a folder of images")
    if path.is_dir() or path.suffix.lower() in IMAGE_SUFFIXES:
        return ImageReader(path, settings.fps, partial(_check_largest, path, settings.side_by_side))
    from .video import VideoReader  # a live camera's path comes through this module, and needs no PyAV

    return VideoReader(path, settings.fps, threads)


def _check_largest(path: Path, side_by_side: bool, width: int, height: int) -> None:
    """Refuses an image that is too large before it is decoded, and so before EXIF may turn it."""
    if max(width, height) > max(MAX_SIZE_PX) * (1 + side_by_side) or min(width, height) > max(MAX_SIZE_PX):
        eye_size_of((height, width), side_by_side, str(path))


def _check_rate(readers: Sequence[Reader]) -> None:
    """Refuses files that must supply their own times, and have none or a rate out of range."""
    left, left_hz = next(((each.path, each.rate_hz) for each in readers if each.rate_hz), (None, None))
    if left_hz is None:
        raise InputError(f"{readers[0].path}: these frames have no times; give their rate with --fps")
    if not MIN_RATE_HZ * (1 - RATE_TOLERANCE) <= left_hz <= MAX_RATE_HZ * (1 + RATE_TOLERANCE):
        raise InputError(
            f"{left}: its times make {left_hz:.4g} frames a second, outside {MIN_RATE_HZ} to {MAX_RATE_HZ}; "
            "correct them, or give the true rate with --fps"
        )


def _size(shape: Sequence[int]) -> str:
    return f"{shape[1]}x{shape[0]}"
