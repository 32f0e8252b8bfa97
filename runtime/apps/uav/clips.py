"""Clips: folders of frames with boxes."""

from pathlib import Path
from typing import Dict, List, NamedTuple, Optional

import numpy as np

from ...camera.images import list_images
from ...errors import InputError
from .boxes import BOXES_FILE, Box, read_boxes
from .footage import FPS, frame_numbers, read_picture


class Boxed(NamedTuple):
    time_s: float
    picture: np.ndarray
    boxes: List[Box]


class Clip:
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
            raise InputError(f"{self.boxes_file}: lists none of the frames here; {self._extent()}")

    def boxed(self, frame: int) -> Boxed:
        if frame not in self.files:
            raise InputError(f"{self.folder}: no frame {frame}; {self._extent()}")
        if frame not in self.boxes:
            raise InputError(f"{self.boxes_file}: no row for frame {frame}; add one, or choose another frame")
        picture = read_picture(self.files[frame])
        height, width = picture.shape[:2]
        boxes = []
        for x, y, wide, tall in self.boxes[frame]:
            left, top, right, bottom = max(x, 0), max(y, 0), min(x + wide, width), min(y + tall, height)
            if min(right - left, bottom - top) < 2:
                raise InputError(
                    f"{self.boxes_file}: a box of frame {frame} covers next to nothing of the picture "
                    f"({width}x{height}); give x and y of the top left corner, then w and h, all in pixels"
                )
            boxes.append((left, top, right - left, bottom - top))
        return Boxed(frame / self._fps, picture, boxes)

    def _extent(self) -> str:
        return f"choose among the numbers in the files' names, from {min(self.files)} to {max(self.files)}"


def clip_folders(folder: Path) -> List[Path]:
    """The clips within a folder that is not one itself."""
    inner = sorted(each.parent for each in folder.glob(f"*/{BOXES_FILE}"))
    return inner if inner and not (folder / BOXES_FILE).exists() else [folder]
