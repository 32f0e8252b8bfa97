"""What can be wrong with a camera: a few words for the pilot, and the remedy for the log."""

import math
from typing import NamedTuple


class Fault(NamedTuple):
    text: str  # fits a ground station's line, and holds no number that changes, as each change is told
    fix: str

    def of(self, eye: str, source: str) -> "Fault":
        """With the camera's name. `eye` is left, right, or empty for the only one."""
        return Fault(f"{eye} camera {self.text}".lstrip(), f"{source}: {self.fix}")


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
