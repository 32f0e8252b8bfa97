"""PNG, three times as fast as OpenCV writes it, so that few lossless frames wait when the power is cut."""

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
from .frame_pool import Loan, Slots
from .messages import EYES, PREVIEW

_SIGNATURE = b"\x89PNG\r\n\x1a\n"
_RGB = struct.pack("5B", 8, 2, 0, 0, 0)  # 8 bits of each colour, not interlaced
_FROM_THE_LEFT = 1  # the filter of every row


def png_of(image: np.ndarray) -> bytes:
    """Of a BGR image."""
    height, width, _ = image.shape
    rows = cv2.cvtColor(image, cv2.COLOR_BGR2RGB).reshape(height, -1)
    filtered = np.empty((height, 1 + 3 * width), np.uint8)
    filtered[:, 0], filtered[:, 1:4] = _FROM_THE_LEFT, rows[:, :3]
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


_CAMERAS = ("left", "right")
_SPARSE = 8  # one lossless frame in so many goes first, so a power cut thins them and leaves no hole
_JPEG = [cv2.IMWRITE_JPEG_QUALITY, 75]

log = logging.getLogger(__name__)


class Pictures:
    """Lossless frames are slow, so they have a thread of their own and land later than the rest."""

    def __init__(self, slots: Slots, writer: Optional[LogWriter], blocking: bool) -> None:
        cv2.setNumThreads(1)
        self.slots, self._writer, self._blocking = slots, writer, blocking
        self._returning, self._complained = threading.Lock(), False
        self._waiting: queue.Queue[Tuple[bool, Loan]] = queue.PriorityQueue()
        threading.Thread(target=self._compress_on, name="lossless", daemon=True).start()

    @property
    def busy(self) -> bool:
        return self._waiting.unfinished_tasks > 0

    def take(self, loan: Loan) -> None:
        if loan.use == "lossless":
            self._waiting.put((loan.number % _SPARSE > 0, loan))
        else:
            self._finish(loan)

    def close(self) -> None:
        with suppress(queue.Empty):  # the loop has ended, so this thread need not yield to it
            while True:
                self._finish(self._waiting.get_nowait()[1])
                self._waiting.task_done()
        self._waiting.join()

    def _compress_on(self) -> None:
        if not self._blocking:
            with suppress(AttributeError, OSError):
                os.setpriority(os.PRIO_PROCESS, threading.get_native_id(), 10)
        while True:
            self._finish(self._waiting.get()[1])
            self._waiting.task_done()

    def _finish(self, loan: Loan) -> None:
        try:
            if self._writer and loan.use != "view":
                self._record(self._writer, loan)
        except Exception as error:  # such as too little memory; the thread and the slot are still needed
            if not self._complained:
                log.error("a picture could not be recorded: %r", error)
            self._complained = True
        with self._returning:
            self.slots.returned[loan.slot] += 1
            self.slots.all_returned[0] += 1

    def _record(self, writer: LogWriter, loan: Loan) -> None:
        lossless = loan.use == "lossless"
        if not writer.takes_pictures(wait=lossless or self._blocking):
            return
        for eye in loan.eyes if lossless else loan.eyes[:1]:
            image = self.slots.images[loan.slot][eye]
            if lossless:
                topic, data, kind = EYES[eye], png_of(image), "png"
            else:
                topic, data, kind = PREVIEW, cv2.imencode(".jpg", image, _JPEG)[1].tobytes(), "jpeg"
            message = foxglove.picture(loan.time_s, _CAMERAS[eye], data, kind)
            writer.add_picture(topic, loan.time_s, message, loan.number)
