"""What `jink uav find` watches: a video, a picture or a folder, as frames with numbers and times."""

import re
from contextlib import closing
from pathlib import Path
from typing import Generator, List, NamedTuple, Optional, Sequence, Tuple

import numpy as np

from ...camera.images import list_images
from ...camera.settings import MIN_RATE_HZ, CameraSettings
from ...camera.source import open_source
from ...camera.stills import IMAGE_SUFFIXES, read_bgr
from ...common.cores import core_count, over_cores
from ...common.videos import Presentation
from .spotter import check_size

FPS = 30.0
_LONGEST_NUMBER = 9  # digits; more is a date or a time

Frames = Generator[Tuple[int, float, np.ndarray], None, None]


class Footage(NamedTuple):
    frames: Frames  # each one's number, its time and its picture, which the next may overwrite
    frame_count: Optional[int]
    rate_hz: float  # how many pictures there are in a second, which gaps in their numbers lower
    presentation: Presentation = Presentation()


def frame_numbers(files: Sequence[Path]) -> List[int]:
    """The last number in each name, where those rise from file to file. Otherwise a count from zero."""
    found = [re.findall(r"\d+", file.stem)[-1:] for file in files]
    numbers = [int(last[0]) for last in found if last and len(last[0].lstrip("0")) <= _LONGEST_NUMBER]
    rising = len(numbers) == len(files) and all(a < b for a, b in zip(numbers, numbers[1:]))
    return numbers if rising else list(range(len(files)))


def open_footage(path: Path, fps: Optional[float]) -> Footage:
    if path.is_dir() or path.suffix.lower() in IMAGE_SUFFIXES:
        return _stills(list_images(path) if path.is_dir() else [path], fps or FPS)
    from ...camera.video import VideoReader

    with closing(VideoReader(path, fps, 1)) as video:
        rate_hz = fps or video.rate_hz or FPS
        return Footage(_video_frames(path, fps), video.frame_count, rate_hz, video.presentation)


def read_picture(file: Path) -> np.ndarray:
    """8-bit BGR. One that the spotter cannot take is refused before it is decoded."""
    return read_bgr(file, lambda width, height: check_size(width, height, file))


def _stills(files: Sequence[Path], fps: float) -> Footage:
    numbers = frame_numbers(files)
    frames = (
        (number, number / fps, picture) for number, picture in zip(numbers, over_cores(read_picture, files))
    )
    step = float(np.median(np.diff(numbers))) if len(numbers) > 1 else 1
    return Footage(frames, len(files), max(fps / step, MIN_RATE_HZ))


def _video_frames(path: Path, fps: Optional[float]) -> Frames:
    with open_source([path], CameraSettings(fps=fps), core_count()) as source:
        for number, frame in enumerate(source):
            yield number, frame.time_s, frame.left
