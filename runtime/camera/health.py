"""Camera faults, and the cheap checks of each image: black, washed out, frozen, or the same in both eyes."""

import math
from typing import List, NamedTuple, Optional, Sequence, Tuple

import cv2
import numpy as np

from .frame import Frame


class Fault(NamedTuple):
    """What is wrong with a camera: a few words for the pilot, and the remedy for the log."""

    text: str  # fits a ground station's line, and holds no number that changes, as each change is told
    fix: str

    def of(self, eye: str, source: str) -> "Fault":
        """Returns the fault with the camera's name. `eye` is left, right, or empty for the only one."""
        return Fault(f"{eye} camera {self.text}".lstrip(), f"{source}: {self.fix}")


class CapturedFrame(NamedTuple):
    """What cameras, or files in their place, hand to the feed: a frame, a fault, or both."""

    number: int
    time_s: float
    frame: Optional[Frame]
    fault: Optional[Fault]
    skew_s: Optional[float] = None


class CameraFault(Exception):
    """A camera cannot go on, and must be opened again."""

    def __init__(self, fault: Fault) -> None:
        super().__init__(fault.text)
        self.fault = fault


# Of one camera.
STARTING = Fault("starting", "wait for its first frame")
RESTARTING = Fault("restarting", "wait for its first frame")
UNPLUGGED = Fault("unplugged", "no such device; check the cable and the name (ls /dev/v4l/by-id)")
SILENT = Fault("sends no frames", "check its cable and its power, and give each USB camera a bus of its own")
GARBAGE = Fault("sends garbage", "check its cable, or lower camera.size_px or camera.fps")
FROZEN = Fault("frozen", "it repeats one picture; check its cable and its power")
BLACK = Fault("black", "take off the lens cap, or add light, or raise camera.max_exposure_ms")
WHITE = Fault("washed out", "turn it from the sun, or fit a darker filter")
LATE = Fault("late", "frames arrive older than camera.max_age_ms; lower camera.size_px or camera.fps")

# Of a pair.
CHECKING = Fault("checking the cameras", "wait for the first look at both eyes")
SEEKING_STEP = Fault(
    "bringing cameras into step", "wait while the right one is restarted, for up to a minute"
)
OUT_OF_STEP = "cameras out of step"
IDENTICAL = Fault("both eyes show one picture", "check that the sources are two different cameras")
SWAPPED = Fault(
    "cameras look swapped",
    "near things lie further right in the right image; give the left one first, or swap the cables",
)


def out_of_step(skew_s: float, limit_s: float) -> Fault:
    return Fault(
        OUT_OF_STEP,
        f"their timestamps are {1000 * abs(skew_s):.1f} ms apart, over camera.max_skew_ms "
        f"({1000 * limit_s:g}); use a side-by-side stereo camera, or trigger both from one signal. If one "
        "does already, only their delivery differs: raise the limit, to less than half a frame",
    )


def misaligned(error_deg: float) -> Fault:
    if math.isinf(error_deg):
        return Fault("the eyes see different things", "check that both are clear and face the same way")
    return Fault(
        "cameras out of calibration",
        f"the eyes disagree by {error_deg:.2f} degrees; fix the cameras firmly, and run `jink calib make`",
    )


FROZEN_S = 0.15  # some cameras fill their rate by sending each picture twice
DARKEST, BRIGHTEST = 20, 245
_EVERY_ROW = 16


class ImageMonitor:
    """Checks a few rows of each of one eye's images.

    A real sensor's noise makes every frame differ. A file may be `noiseless`, until it shows otherwise.
    """

    def __init__(self, shape: Tuple[int, ...], noiseless: bool = False) -> None:
        self._rows = np.zeros((math.ceil(shape[0] / _EVERY_ROW), *shape[1:]), np.uint8)
        self._change = np.empty_like(self._rows)
        self._blocks = np.empty((min(len(self._rows), 10), 32, 3), np.uint8)
        self._changed_s: Optional[float] = None
        self._noiseless = noiseless

    def check(self, time_s: float, picture: np.ndarray) -> Optional[Fault]:
        """Returns BLACK, WHITE or FROZEN, or None for a good image."""
        rows = picture[::_EVERY_ROW]
        cv2.absdiff(rows, self._rows, self._change)
        np.copyto(self._rows, rows)
        changed = np.count_nonzero(self._change)
        if self._changed_s is not None and changed > self._change.size / 4:
            self._noiseless = False
        if changed or self._changed_s is None:
            self._changed_s = time_s
        if not DARKEST <= cv2.mean(self._rows)[1] <= BRIGHTEST:  # which spares most frames the resize
            cv2.resize(self._rows, self._blocks.shape[1::-1], self._blocks, interpolation=cv2.INTER_AREA)
            if self._blocks.max() < DARKEST:
                return BLACK
            if self._blocks.min() > BRIGHTEST:
                return WHITE
        return FROZEN if time_s - self._changed_s >= FROZEN_S and not self._noiseless else None


def identical(left: np.ndarray, right: np.ndarray) -> bool:
    """Whether two images are equal. A few rows are compared first, which usually settles it."""
    return not any(cv2.norm(left[::step], right[::step], cv2.NORM_INF) for step in (_EVERY_ROW, 1))


def usable_eyes(faults: Sequence[Optional[Fault]]) -> List[bool]:
    """Says for each eye whether its image goes to the detector.

    A bad picture beside a good one would give false depths. With no good one, it does no harm.
    """
    return [fault is None or (all(faults) and fault in (BLACK, WHITE, FROZEN)) for fault in faults]


def first_fault(faults: Sequence[Optional[Fault]], sources: Sequence[str]) -> Optional[Fault]:
    """Returns the first fault of one eye or two, with the eye's name.

    Two eyes that have the same fault are just `camera`.
    """
    if len(set(faults)) == 1:
        return faults[0] and faults[0].of("", ", ".join(sources))
    named = zip(faults, ("left", "right"), (sources[0], sources[-1]))
    return next(fault.of(eye, source) for fault, eye, source in named if fault)
