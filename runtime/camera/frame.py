"""The types that every stage shares: a frame, a frame event, and the rig that took them."""

from typing import Any, List, NamedTuple, Optional, Sequence, Tuple

import numpy as np

from ..errors import InputError

MIN_SIZE_PX, MAX_SIZE_PX = (64, 48), (8192, 8192)  # of one eye


class Frame(NamedTuple):
    """One capture, of one eye or two. Its images are C-contiguous uint8 BGR, valid until the next frame.

    One camera has no `right`. In a live run, either eye of a pair is None while it is lost.
    """

    time_s: float
    left: np.ndarray
    right: Optional[np.ndarray]


class FrameEvent(NamedTuple):
    """The input of one iteration of the loop: a frame, or the reason why there is none."""

    number: int  # of the newest frame, counted from 0; a gap shows that frames were skipped
    time_s: float  # on the autopilot link's clock: when the frame was exposed, or without one, now
    frame: Optional[Frame]
    inhibit_reason: Optional[str] = None  # why the aircraft must not be moved, in a few words for the pilot
    age_s: Optional[float] = None  # from the exposure to this frame event
    skew_s: Optional[float] = None  # how much later the right of two cameras stamps its frames


class Rig(NamedTuple):
    """The rectified cameras: two identical pinholes with square pixels, the right one `baseline_m` along +x.

    One camera alone has a `baseline_m` of 0. Camera axes are right, down, forward. Pixel centres lie on whole
    numbers.
    """

    width: int
    height: int
    focal_px: float
    centre_x_px: float
    centre_y_px: float
    baseline_m: float
    # float32 [eye, y, x, (x, y)]: where each ideal pixel lies in the frames as captured,
    # which have the same size. None when they are rectified already.
    source_px: Optional[np.ndarray] = None

    @property
    def eyes(self) -> int:
        return 2 if self.baseline_m else 1


def eyes_of(frame: Frame) -> List[np.ndarray]:
    """Returns the images that a frame has, the left one first."""
    return [eye for eye in (frame.left, frame.right) if eye is not None]


def frame_of(time_s: float, eyes: Sequence[Optional[np.ndarray]]) -> Frame:
    """Makes a frame of one eye or two."""
    # Only a live run's frames can lack the left eye, so `Frame` does not make every user check for it.
    return Frame(time_s, eyes[0], eyes[1] if len(eyes) == 2 else None)  # type: ignore[arg-type]


def checked_bgr(image: Any, size: Optional[Tuple[int, int]] = None) -> np.ndarray:
    """Returns a caller's image as kernels take it, and copies it only if it must.

    Kernels check no bounds, so anything else raises InputError. `size` is the width and height wanted.
    """
    if not isinstance(image, np.ndarray):
        given = "None, as cv2.imread gives for a bad file" if image is None else f"a {type(image).__name__}"
    elif image.dtype != np.uint8 or image.shape[2:] != (3,) or size not in (None, image.shape[1::-1]):
        given = f"{image.dtype} of shape {image.shape}"
    else:
        return image if image.flags.carray else np.array(image, order="C")  # or kernels would compile again
    width, height = size or ("width", "height")
    raise InputError(f"the picture is {given}; give a uint8 BGR array of shape ({height}, {width}, 3)")


def check_size(*size: int) -> None:
    """Refuses a frame size that the kernels, which check no bounds, cannot take."""
    fits = all(least <= side <= most for least, side, most in zip(MIN_SIZE_PX, size, MAX_SIZE_PX))
    if not (fits and all(isinstance(side, (int, np.integer)) for side in size)):
        least, most = ("x".join(map(str, limit)) for limit in (MIN_SIZE_PX, MAX_SIZE_PX))
        raise InputError(f"the rig is {size[0]}x{size[1]}; give whole pixels, from {least} to {most}")
