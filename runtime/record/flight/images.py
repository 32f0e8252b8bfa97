"""Encodes a flight's frames as PNG and JPEG, in the recorder's process, and those of the pages."""

import base64
import logging
import os
import queue
import struct
import threading
from contextlib import suppress
from typing import Optional, Tuple

import cv2
import numpy as np
from isal import isal_zlib

from .. import foxglove
from ..writer import LogWriter
from .frame_pool import FrameLease, FramePool
from .messages import EYES, PREVIEW

_SIGNATURE = b"\x89PNG\r\n\x1a\n"
_RGB = struct.pack("5B", 8, 2, 0, 0, 0)  # 8 bits of each colour, not interlaced
_SUB_FILTER = 1  # of every row
_CAMERAS = ("left", "right")
_SPARSE = 8  # one lossless frame in so many goes first, so a power cut thins them and leaves no hole
_JPEG = [cv2.IMWRITE_JPEG_QUALITY, 75]
_MAX_PAGE_WIDTH_PX = 640

log = logging.getLogger(__name__)


def encode_png(image: np.ndarray) -> bytes:
    """Encodes a BGR image as PNG, with ISA-L's deflate.

    OpenCV's encoder would lose frames on a Nano. At its best setting it takes 11 ms of a desktop's CPU for
    640x480, against 4 ms here, and a Nano is 10 to 15 times slower. One alarm's frames would then wait for
    half a minute, and be lost to a power cut or leave the next alarm no room in the pool.
    """
    height, width, _ = image.shape
    rows = cv2.cvtColor(image, cv2.COLOR_BGR2RGB).reshape(height, -1)
    filtered = np.empty((height, 1 + 3 * width), np.uint8)
    filtered[:, 0], filtered[:, 1:4] = _SUB_FILTER, rows[:, :3]
    np.subtract(rows[:, 3:], rows[:, :-3], out=filtered[:, 4:])
    pieces = [_SIGNATURE]
    for name, data in (
        (b"IHDR", struct.pack(">II", width, height) + _RGB),
        (b"IDAT", isal_zlib.compress(filtered.data, 1)),
        (b"IEND", b""),
    ):
        crc = isal_zlib.crc32(data, isal_zlib.crc32(name))
        pieces += struct.pack(">I", len(data)), name, data, struct.pack(">I", crc)
    return b"".join(pieces)


def downscaled(image: np.ndarray) -> np.ndarray:
    """Returns an image no wider than a page shows it."""
    scale = _MAX_PAGE_WIDTH_PX / image.shape[1]
    return image if scale >= 1 else cv2.resize(image, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA)


def data_url(image: np.ndarray, kind: str = "jpeg") -> str:
    data = cv2.imencode(f".{kind}", image, [cv2.IMWRITE_JPEG_QUALITY, 70] if kind == "jpeg" else [])[1]
    return f"data:image/{kind};base64,{base64.b64encode(data.tobytes()).decode()}"


class ImageEncoder:
    """Compresses and records leased frames, and releases them.

    Lossless frames are slow, so they have a thread of their own and are written later than the rest.
    """

    def __init__(self, pool: FramePool, writer: Optional[LogWriter], blocking: bool) -> None:
        cv2.setNumThreads(1)
        self.pool, self._writer, self._blocking = pool, writer, blocking
        self._releasing, self._error_logged = threading.Lock(), False
        self._waiting: queue.Queue[Tuple[bool, FrameLease]] = queue.PriorityQueue()
        threading.Thread(target=self._run_lossless_thread, name="lossless", daemon=True).start()

    @property
    def busy(self) -> bool:
        return self._waiting.unfinished_tasks > 0

    def handle(self, lease: FrameLease) -> None:
        if lease.use == "lossless":
            self._waiting.put((lease.number % _SPARSE > 0, lease))
        else:
            self._encode_and_release(lease)

    def close(self) -> None:
        with suppress(queue.Empty):  # the loop has ended, so this thread need not yield to it
            while True:
                self._encode_and_release(self._waiting.get_nowait()[1])
                self._waiting.task_done()
        self._waiting.join()

    def _run_lossless_thread(self) -> None:
        if not self._blocking:
            with suppress(AttributeError, OSError):
                os.setpriority(os.PRIO_PROCESS, threading.get_native_id(), 10)
        while True:
            self._encode_and_release(self._waiting.get()[1])
            self._waiting.task_done()

    def _encode_and_release(self, lease: FrameLease) -> None:
        try:
            if self._writer and lease.use != "view":
                self._record(self._writer, lease)
        except Exception as error:  # such as too little memory; the thread and the buffer are still needed
            if not self._error_logged:
                log.error("a picture could not be recorded: %r", error)
            self._error_logged = True
        with self._releasing:
            self.pool.released[lease.buffer] += 1
            self.pool.all_released[0] += 1

    def _record(self, writer: LogWriter, lease: FrameLease) -> None:
        lossless = lease.use == "lossless"
        if not writer.accepts_pictures(wait=lossless or self._blocking):
            return
        for eye in lease.eyes if lossless else lease.eyes[:1]:
            image = self.pool.images[lease.buffer][eye]
            if lossless:
                topic, data, kind = EYES[eye], encode_png(image), "png"
            else:
                topic, data, kind = PREVIEW, cv2.imencode(".jpg", image, _JPEG)[1].tobytes(), "jpeg"
            message = foxglove.picture(lease.time_s, _CAMERAS[eye], data, kind)
            writer.add_picture(topic, lease.time_s, message, lease.number)
