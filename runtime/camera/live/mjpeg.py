"""Keeps damaged Motion JPEG frames from the detector.

libjpeg decodes a frame that has lost bytes without an error: what follows the loss lands in the wrong
place, and the blocks for which no data is left come out mid-grey.
"""

import logging
import math
import struct
from typing import List, NamedTuple, Optional

import cv2
import numpy as np

from ..health import GARBAGE, CameraFault
from .device import STALL_S

log = logging.getLogger(__name__)

# Markers, from ITU-T T.81.
_START, _END = b"\xff\xd8", 0xD9
_FRAME_HEADERS, _RESTART_INTERVAL, _SCAN, _FIRST_RESTART = (0xC0, 0xC1), 0xDD, 0xDA, 0xD0
# Put in place of the end marker, this feeds the decoder's read-ahead and completes no block. OpenCV then
# fails on a scan that is too short, where the marker would let it fill the rest with grey.
_PADDING = b"\xff\x00" * 8
_FILL_LEVEL = 128
_MAX_SIDE_PX = 65500  # libjpeg's
_MAX_INTERVALS_CHECKED = 8  # bounds the cost of a view that is truly mid-grey
_MAX_CORNER_CHANGE = 8  # grey levels, from one frame to the next
_DROPS_TO_WARN = 10  # a camera's first few frames are often damaged


class _JpegHeader(NamedTuple):
    length: int  # the scan's data starts here
    size_at: int  # where the height and the width are written
    mcu_width: int  # a minimum coded unit is one block of each colour, and the luma blocks that they cover
    mcu_height: int
    mcus_across: int
    mcus: int
    interval: int  # minimum coded units between restart markers


def decode_whole(data: bytes) -> Optional[np.ndarray]:
    """Decodes one baseline JPEG to BGR. Returns None if any of it is missing."""
    header = _read_header(data)
    ends = header and _interval_ends(data, header)
    if not (header and ends):
        return None
    picture = _decode_strictly(data[: ends[-1]])
    if picture is None or len(ends) == 1 or header.interval * header.mcu_width > _MAX_SIDE_PX:
        return picture
    # A loss between two restart markers greys only the end of that interval. Decoded alone, it fails.
    rows, columns = np.divmod(np.arange(1, len(ends)) * header.interval - 1, header.mcus_across)
    ys = np.minimum(rows * header.mcu_height + header.mcu_height // 2, picture.shape[0] - 1)
    xs = np.minimum(columns * header.mcu_width + header.mcu_width // 2, picture.shape[1] - 1)
    for index in np.flatnonzero((picture[ys, xs] == _FILL_LEVEL).all(axis=1))[:_MAX_INTERVALS_CHECKED]:
        alone = bytearray(data[: header.length])
        struct.pack_into(">HH", alone, header.size_at, header.mcu_height, header.interval * header.mcu_width)
        start = ends[index - 1] + 2 if index else header.length
        if _decode_strictly(bytes(alone) + data[start : ends[index]]) is None:
            return None
    return picture


def _read_header(data: bytes) -> Optional[_JpegHeader]:
    """Walks the segments up to the first scan. Returns None if they are broken."""
    at, size_at, interval, marker = 2, 0, 0, 0
    try:
        while data.startswith(_START) and marker != _SCAN:
            at = data.index(b"\xff", at)  # some cameras leave stray bytes between segments
            marker, length = struct.unpack_from(">BH", data, at + 1)
            if marker in _FRAME_HEADERS:
                size_at = at + 5
            elif marker == _RESTART_INTERVAL:
                (interval,) = struct.unpack_from(">H", data, at + 4)
            at += 1 if marker == 0xFF else 2 + length
        height, width, colours, sampling = struct.unpack_from(">HHBxB", data, size_at)
    except (ValueError, struct.error):
        return None
    mcu_width, mcu_height = (8 * (sampling >> 4), 8 * (sampling & 15)) if colours > 1 else (8, 8)
    if not all((size_at, width, height, mcu_width, mcu_height)):
        return None
    across = math.ceil(width / mcu_width)
    mcus = across * math.ceil(height / mcu_height)
    return _JpegHeader(at, size_at, mcu_width, mcu_height, across, mcus, interval or mcus)


def _interval_ends(data: bytes, header: _JpegHeader) -> Optional[List[int]]:
    """Returns where each restart interval's data ends, or None if a marker is missing or misplaced."""
    values = np.frombuffer(data, np.uint8)
    places = header.length + np.flatnonzero(values[header.length : -1] == 0xFF)
    places = places[(values[places + 1] != 0) & (values[places + 1] != 0xFF)]
    restarts = math.ceil(header.mcus / header.interval) - 1
    markers, following = values[places[:restarts] + 1], values[places[restarts:] + 1]
    if not np.array_equal(markers, _FIRST_RESTART + np.arange(restarts) % 8):
        return None
    if len(following) == 0:  # some cameras send no end marker, and some fill their buffer with zeros
        return [*places.tolist(), len(data.rstrip(b"\0")) + 2]  # a scan may itself end in zeros
    closed = following[0] in (_END, _FIRST_RESTART + restarts % 8)
    return places[: restarts + 1].tolist() if closed else None


def _decode_strictly(unclosed: bytes) -> Optional[np.ndarray]:
    flags = cv2.IMREAD_COLOR | cv2.IMREAD_IGNORE_ORIENTATION
    return cv2.imdecode(np.frombuffer(unclosed + _PADDING, np.uint8), flags)


class GreyFillCheck:
    """Detects a truncated JPEG that another program has decoded: its last block suddenly turns grey."""

    def __init__(self) -> None:
        self._was_near_grey = False

    def shows_in(self, picture: np.ndarray) -> bool:
        corner = picture[-4:, -4:, :3]
        lowest, highest = int(corner.min()), int(corner.max())
        if lowest == highest == _FILL_LEVEL and not self._was_near_grey:
            return True
        self._was_near_grey = max(highest - _FILL_LEVEL, _FILL_LEVEL - lowest) <= _MAX_CORNER_CHANGE
        return False


class DropCounter:
    """Counts one connection's damaged frames, and logs once when there have been several."""

    def __init__(self, source: str) -> None:
        self._source, self._count = source, 0

    def add(self, waited_s: float) -> None:
        """Counts a damaged frame. Raises CameraFault if the wait for a whole one has been too long."""
        self._count += 1
        if self._count == _DROPS_TO_WARN:
            log.warning("%s: damaged frames are being dropped; %s", self._source, GARBAGE.fix)
        if waited_s > STALL_S:
            raise CameraFault(GARBAGE)
