"""Pairs the frames of two files that were taken at the same moment, and checks that by their pictures."""

import itertools
import logging
import math
from collections import deque
from typing import Deque, Iterator, Optional, Sequence, Tuple

import cv2
import numpy as np

from ...errors import InputError
from ..frame import Frame, Rig
from ..settings import CameraSettings
from .images import MAX_FRAME_NUMBER, ImageReader
from .readers import Reader, TimedImage

log = logging.getLogger(__name__)

RATE_TOLERANCE = 0.01
_UNIX_CLOCK_S = 1e9  # times beyond it are on a clock that both eyes share
_SETTING = "--set camera.right_start_s"
_GIVE_START = f"trim both alike, or say how much later the right one starts with {_SETTING}=SECONDS (or 0)"

LAG_WINDOW_FRAMES, _MAX_LAG_FRAMES = 128, 32
_SAMPLES = 240, 320  # rows and columns
_NOISE_LEVELS = 6
_MIN_MOTION_LEVELS, _MIN_MOVING_FRAMES = 20, 8
_MIN_LEAD = 0.3  # of the best lag's correlation over its rivals'

Indexed = Tuple[int, TimedImage]


class FilePairing:
    """Pairs two files' frames: by their times where both have them, and otherwise in order.

    Make it before any frame is decoded. It refuses files whose moments cannot be matched.
    """

    def __init__(self, left: Reader, right: Reader, settings: CameraSettings) -> None:
        self._left, self._right, self._settings = left, right, settings
        self.offset_s: Optional[float] = None  # of the right eye's times, if frames are paired by time
        self._rate_hz = settings.fps or left.rate_hz or right.rate_hz or 0
        if settings.fps is None and left.rate_hz and right.rate_hz:
            self._check_rates(left.rate_hz, right.rate_hz)
        if settings.right_start_s is not None:
            if not (settings.fps or (left.rate_hz and right.rate_hz)):
                raise InputError("camera.right_start_s needs the times of both eyes; give --fps")
            self.offset_s = settings.right_start_s
        elif (offset_s := self._offset_by_clocks_s()) is not None:
            self.offset_s = offset_s
        else:
            if isinstance(left, ImageReader) and isinstance(right, ImageReader):
                _match_numbers(left, right)
            _check_counts(left, right)

    def pairs(self, lefts: Iterator[TimedImage], rights: Iterator[TimedImage]) -> Iterator[Sequence[Indexed]]:
        """Yields each pair of frames, with their indexes in their own files."""
        if self.offset_s is None:
            return self._in_order(lefts, rights)
        return self._by_time(enumerate(lefts), enumerate(rights), self.offset_s)

    def _check_rates(self, left_hz: float, right_hz: float) -> None:
        # The rate of a folder's uneven times is a median, which is rough; a video states its own.
        stated = not any(isinstance(eye, ImageReader) for eye in (self._left, self._right))
        if not math.isclose(left_hz, right_hz, rel_tol=RATE_TOLERANCE if stated else 10 * RATE_TOLERANCE):
            raise InputError(
                f"{self._left.path} has {left_hz:.4g} frames a second, but {self._right.path} has "
                f"{right_hz:.4g}; record both eyes in step, or give --fps to pair them in order"
            )

    def _offset_by_clocks_s(self) -> Optional[float]:
        """Returns how much later the right eye starts, or None to pair the frames in order."""
        left, right, fps = self._left, self._right, self._settings.fps
        if left.start_s is None or right.start_s is None or not left.rate_hz:
            return None
        offset_s, half_s = right.start_s - left.start_s, 0.5 / left.rate_hz
        overlap = -(right.duration_s or math.inf) < offset_s < (left.duration_s or math.inf)
        if overlap and abs(offset_s) > half_s:
            log.warning(
                "%s starts %.3f s %s %s, and frames are paired by those clocks; "
                "if both began together, give %s=0",
                *(right.path, abs(offset_s), "after" if offset_s > 0 else "before", left.path, _SETTING),
            )
            return offset_s * (left.rate_hz / fps if fps else 1)
        if fps:
            return None
        if overlap and left.start_s > _UNIX_CLOCK_S:
            return offset_s
        # Each clock starts with its own file, so only their lengths can show that they began together.
        for attempt in range(2):
            if attempt:  # what a file states may be an estimate
                _recount(left, right)
            same_count = left.frame_count is not None and left.frame_count == right.frame_count
            if same_count or abs((left.duration_s or 0) - (right.duration_s or 0)) < half_s:
                return offset_s if overlap else 0.0
        raise _unequal(left, right)

    def _in_order(
        self, lefts: Iterator[TimedImage], rights: Iterator[TimedImage]
    ) -> Iterator[Sequence[Indexed]]:
        for index, (left, right) in enumerate(itertools.zip_longest(lefts, rights)):
            if left is None or right is None:
                path = (self._left if left is None else self._right).path
                raise InputError(f"{path}: ends after {index} frames, before the other eye; {_GIVE_START}")
            yield (index, left), (index, right)

    def _by_time(
        self, lefts: Iterator[Indexed], rights: Iterator[Indexed], offset_s: float
    ) -> Iterator[Sequence[Indexed]]:
        """Pairs by time, and skips a frame that has no partner within half a period."""
        left, right = next(lefts, None), next(rights, None)
        paired, skewed, tolerance_s = 0, 0, 0.501 / self._rate_hz
        while left and right:
            skew_s = (right[1][0] or 0) + offset_s - (left[1][0] or 0)
            if abs(skew_s) <= tolerance_s:
                paired += 1
                skewed += abs(skew_s) * 1000 > self._settings.max_skew_ms
                if skewed == 1 and abs(skew_s) * 1000 > self._settings.max_skew_ms:
                    log.warning(
                        "%s: taken %.0f ms apart from the left eye, so the depth of what moves will be off",
                        *(self._right.place(right[0]), abs(skew_s) * 1000),
                    )
                yield left, right
            if skew_s >= -tolerance_s:
                left = next(lefts, None)
            if skew_s <= tolerance_s:
                right = next(rights, None)
        if not paired:
            raise InputError(f"{self._left.path} and {self._right.path} share no moment; {_GIVE_START}")


class LagCheck:
    """Detects a time lag between two files, by cross-correlating each row's motion energy in time.

    A thing lies on the same row in both eyes at any depth. The check ends once the lag is known.
    `right_start_s` is the offset in use. If the user `chose` it, a lag is only warned of.
    """

    def __init__(self, rig: Rig, right_start_s: float, chose: bool) -> None:
        self._right_start_s, self._chose, self._known, self._count = right_start_s, chose, False, 0
        rows, columns = (
            np.linspace(0, side - 1, count).astype(int)
            for side, count in zip((rig.height, rig.width), _SAMPLES)
        )
        grid = np.array([np.dstack(np.meshgrid(columns, rows))] * 2)
        places_px = grid if rig.source_px is None else rig.source_px[:, rows[:, None], columns].round()
        self._maps = (places_px * [3, 1] + [1, 0]).astype(np.float32)  # to the green bytes of a BGR row
        self._recent: Deque[np.ndarray] = deque(maxlen=3)
        self._motion: Deque[np.ndarray] = deque(maxlen=LAG_WINDOW_FRAMES)  # [frame, eye, row]
        self._times_s: Deque[float] = deque(maxlen=LAG_WINDOW_FRAMES)

    def check(self, frame: Frame) -> None:
        if self._known or frame.right is None:
            return
        self._recent.append(np.vstack([self._shrunken(frame.left, 0), self._shrunken(frame.right, 1)]))
        self._times_s.append(frame.time_s)
        if len(self._recent) == 3:
            # Three-frame differencing, which ignores the single jump at a codec's key frame.
            before, now, after = self._recent
            moved = np.minimum(cv2.absdiff(before, now), cv2.absdiff(now, after))
            self._motion.append(moved.max(axis=1).reshape(2, -1))
        self._count += 1
        if self._count % (LAG_WINDOW_FRAMES // 2) == 0:
            self.conclude()

    def conclude(self) -> None:
        """Raises if the frames so far show a lag. One frame's cannot be told from none for sure."""
        lag = None if self._known else _lag_frames(np.array(self._motion, np.float32))
        self._known = self._known or lag is not None
        if lag is None or abs(lag) < 2:
            return
        period_s = float(np.median(np.diff(self._times_s)))
        start_s = round((round(self._right_start_s / period_s) - lag) * period_s, 4)
        message = (
            f"the eyes are out of step, as the right one shows each movement "
            f"{abs(lag) * period_s * 1000:.0f} ms {'later' if lag > 0 else 'earlier'}; "
            f"give {_SETTING}={start_s}"
        )
        if not self._chose:
            raise InputError(message)
        log.warning("%s", message)

    def _shrunken(self, image: np.ndarray, eye: int) -> np.ndarray:
        samples = cv2.remap(image.reshape(len(image), -1), self._maps[eye], None, cv2.INTER_NEAREST)
        return cv2.resize(samples, None, None, 0.5, 0.5, cv2.INTER_AREA)


def _lag_frames(motion: np.ndarray) -> Optional[int]:
    """Returns how many frames the right eye lags the left. None if too little moves to tell."""
    if len(motion) <= _MIN_MOVING_FRAMES:
        return None
    change = np.diff(np.maximum(motion - _NOISE_LEVELS, 0), axis=0)
    change -= change.mean(axis=2, keepdims=True)  # B-frames make the whole picture pulse
    size = np.linalg.norm(change, axis=2, keepdims=True)
    if np.count_nonzero(size > _MIN_MOTION_LEVELS, axis=0).min() < _MIN_MOVING_FRAMES:
        return None
    left, right = (change / (size + _MIN_MOTION_LEVELS)).swapaxes(0, 1)  # so that no one frame decides
    products = left @ right.T / (np.linalg.norm(left) * np.linalg.norm(right))
    correlation = {lag: products.trace(lag) for lag in range(-_MAX_LAG_FRAMES, _MAX_LAG_FRAMES + 1)}
    best = max(correlation, key=correlation.__getitem__)
    rival = max(value for lag, value in correlation.items() if abs(lag - best) > 1 or lag == 0 != best)
    return best if correlation[best] > rival + _MIN_LEAD else None


def _match_numbers(left: ImageReader, right: ImageReader) -> None:
    """Pairs folders that are numbered alike by number, so that a lost frame puts no others out of step."""
    lefts, rights = left.numbers, right.numbers
    if not (lefts and rights) or lefts == rights or len({*lefts} & {*rights}) <= len(lefts) / 2:
        return
    shift = rights[0] - lefts[0]
    if lefts[0] < MAX_FRAME_NUMBER and [number + shift for number in lefts] == list(rights):
        raise InputError(
            f"{left.path} is numbered from {lefts[0]}, but {right.path} from {rights[0]}; remove the frames "
            f"that the other eye lacks, or if both began together give {_SETTING}=0"
        )
    left.keep_shared(rights)
    right.keep_shared(lefts)
    lone = len(lefts) + len(rights) - 2 * left.frame_count
    log.warning("%s, %s: frames that only one eye has are passed over (%d)", left.path, right.path, lone)


def _check_counts(left: Reader, right: Reader) -> None:
    if len({left.frame_count, right.frame_count} - {None}) > 1:
        _recount(left, right)  # an MP4 that was trimmed without encoding also counts the frames it hides
        if left.frame_count != right.frame_count:
            raise _unequal(left, right)


def _recount(*readers: Reader) -> None:
    for reader in readers:
        if not isinstance(reader, ImageReader):
            reader.recount()


def _unequal(left: Reader, right: Reader) -> InputError:
    return InputError(
        f"{left.path} has {left.frame_count} frames, but {right.path} has {right.frame_count}; {_GIVE_START}"
    )
