"""The spotter's inputs: numbered frames from a video or a folder, and clips annotated by a `boxes.csv`."""

import math
import re
from contextlib import closing
from pathlib import Path
from typing import Dict, Generator, List, NamedTuple, Optional, Sequence, Tuple

import numpy as np

from ...camera.files.images import list_images
from ...camera.files.source import open_source
from ...camera.files.stills import IMAGE_SUFFIXES, read_bgr
from ...camera.settings import MIN_RATE_HZ, CameraSettings
from ...common.csv_reader import CsvReader
from ...common.process import core_count, parallel_map
from ...common.video_writer import Presentation
from ...errors import InputError
from .spotter import check_size

FPS = 30.0
_MAX_DIGITS = 9  # of a frame number; more is a date or a time

Frames = Generator[Tuple[int, float, np.ndarray], None, None]
Box = Tuple[float, float, float, float]  # x, y, width, height
BOXES_FILE = "boxes.csv"
MAX_MB = 64
_COLUMNS = ("frame", "x", "y", "w", "h")
_ALIASES = {"width": "w", "height": "h"}


class FrameSequence(NamedTuple):
    frames: Frames  # each one's number, its time and its picture, which the next may overwrite
    frame_count: Optional[int]
    rate_hz: float  # how many pictures there are in a second, which gaps in their numbers lower
    presentation: Presentation = Presentation()


def frame_numbers(files: Sequence[Path]) -> List[int]:
    """Numbers files by the last number in each name if those increase, and otherwise from zero."""
    found = [re.findall(r"\d+", file.stem)[-1:] for file in files]
    numbers = [int(last[0]) for last in found if last and len(last[0].lstrip("0")) <= _MAX_DIGITS]
    rising = len(numbers) == len(files) and all(a < b for a, b in zip(numbers, numbers[1:]))
    return numbers if rising else list(range(len(files)))


def open_frames(path: Path, fps: Optional[float]) -> FrameSequence:
    if path.is_dir() or path.suffix.lower() in IMAGE_SUFFIXES:
        return _stills(list_images(path) if path.is_dir() else [path], fps or FPS)
    from ...camera.files.video import VideoReader

    with closing(VideoReader(path, fps, 1)) as video:
        rate_hz = fps or video.rate_hz or FPS
        return FrameSequence(_video_frames(path, fps), video.frame_count, rate_hz, video.presentation)


def read_picture(file: Path) -> np.ndarray:
    """Reads 8-bit BGR. A size that the spotter cannot take is refused before decoding."""
    return read_bgr(file, lambda width, height: check_size(width, height, file))


def _stills(files: Sequence[Path], fps: float) -> FrameSequence:
    numbers = frame_numbers(files)
    frames = (
        (number, number / fps, picture) for number, picture in zip(numbers, parallel_map(read_picture, files))
    )
    step = float(np.median(np.diff(numbers))) if len(numbers) > 1 else 1
    return FrameSequence(frames, len(files), max(fps / step, MIN_RATE_HZ))


def _video_frames(path: Path, fps: Optional[float]) -> Frames:
    with open_source([path], CameraSettings(fps=fps), core_count()) as source:
        for number, frame in enumerate(source):
            yield number, frame.time_s, frame.left


def read_boxes(path: Path) -> Dict[int, List[Box]]:
    """Reads each listed frame's boxes. A row with only a frame number marks a frame with no drone."""
    sheet = CsvReader(path, MAX_MB, _columns, ",".join(_COLUMNS), separators=",;\t| ")
    columns = sheet.layout
    boxes: Dict[int, Dict[Box, None]] = {}
    for line, row in sheet.rows():
        cells = [row[column].strip() for column in columns]
        frame, x, y, width, height = values = sheet.numbers(line, row, columns)
        if frame < 0 or frame % 1:
            raise sheet.fault(line, columns[0], f"{cells[0][:20]!r} is not the number in a file's name")
        found = boxes.setdefault(int(frame), {})
        if any(cells[1:]):
            for value, column, minimum in zip(values[1:], columns[1:], (-math.inf, -math.inf, 0, 0)):
                if not value > minimum:
                    raise sheet.fault(line, column, "missing" if math.isnan(value) else "the box has no size")
            found[x, y, width, height] = None  # a repeated row counts once
    return {frame: list(found) for frame, found in boxes.items()}


def _columns(names: List[str]) -> Optional[List[int]]:
    names = [_ALIASES.get(name, name) for name in names]
    return list(map(names.index, _COLUMNS)) if all(names.count(each) == 1 for each in _COLUMNS) else None


class AnnotatedFrame(NamedTuple):
    time_s: float
    picture: np.ndarray
    boxes: List[Box]


class AnnotatedClip:
    """A folder of frames with a `boxes.csv`."""

    def __init__(self, folder: Path, fps: Optional[float] = None) -> None:
        self._fps = fps or FPS
        if not folder.is_dir():
            raise InputError(f"{folder}: not a folder; give a folder of frames with a {BOXES_FILE}")
        self.folder, files = folder, list_images(folder)
        self.files: Dict[int, Path] = dict(zip(frame_numbers(files), files))
        named = [each for each in sorted(folder.iterdir()) if each.name.lower() == BOXES_FILE]
        if not named:
            raise InputError(f"{folder}: no {BOXES_FILE}; add one, with a row frame,x,y,w,h for each drone")
        self.boxes_file = named[-1]
        self.boxes = {
            frame: each for frame, each in read_boxes(self.boxes_file).items() if frame in self.files
        }
        if not self.boxes:
            raise InputError(f"{self.boxes_file}: lists none of the frames here; {self._range_hint()}")

    def annotated(self, frame: int) -> AnnotatedFrame:
        """Reads a frame, with its boxes clipped to the image."""
        if frame not in self.files:
            raise InputError(f"{self.folder}: no frame {frame}; {self._range_hint()}")
        if frame not in self.boxes:
            raise InputError(f"{self.boxes_file}: no row for frame {frame}; add one, or choose another frame")
        picture = read_picture(self.files[frame])
        height, width = picture.shape[:2]
        boxes = []
        for x, y, box_width, box_height in self.boxes[frame]:
            left = max(x, 0)
            top = max(y, 0)
            right = min(x + box_width, width)
            bottom = min(y + box_height, height)
            if min(right - left, bottom - top) < 2:
                raise InputError(
                    f"{self.boxes_file}: a box of frame {frame} covers next to nothing of the picture "
                    f"({width}x{height}); give x and y of the top left corner, then w and h, all in pixels"
                )
            boxes.append((left, top, right - left, bottom - top))
        return AnnotatedFrame(frame / self._fps, picture, boxes)

    def _range_hint(self) -> str:
        return f"choose among the numbers in the files' names, from {min(self.files)} to {max(self.files)}"


def clip_folders(folder: Path) -> List[Path]:
    """Returns the clips inside `folder`, or the folder itself if it is a clip."""
    inner = sorted(each.parent for each in folder.glob(f"*/{BOXES_FILE}"))
    return inner if inner and not (folder / BOXES_FILE).exists() else [folder]
