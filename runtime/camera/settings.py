"""The `camera` section of the settings, and the parsed address of a source."""

import re
from typing import Literal, NamedTuple, Optional, Tuple, Union

import msgspec
from msgspec import Meta
from typing_extensions import Annotated

MIN_RATE_HZ, MAX_RATE_HZ = 1, 1000
DEFAULT_RATE_HZ = 60
MAX_DELAY_MS = 500  # the supervisor takes a threat that is older for stale
# Marks a file name: in a settings file it is relative to that file.
PATH = {"path": True}
# What starts like this is no file name, wherever it is written.
ADDRESS = re.compile(r"(csi|gst):|\w+://", re.IGNORECASE)
WidthAndHeight = Tuple[Annotated[int, Meta(ge=1, title="width")], Annotated[int, Meta(ge=1, title="height")]]


class CameraSettings(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """Where the frames come from, and how to read them."""

    sources: Annotated[
        Tuple[str, ...],
        Meta(description="What `jink run` watches: one camera, or the left and the right.", extra=PATH),
    ] = ()
    fps: Annotated[
        Optional[Annotated[float, Meta(ge=MIN_RATE_HZ, le=MAX_RATE_HZ)]],
        Meta(description="Frames a second: asked of a camera (60 if unset), or in place of a file's times."),
    ] = None
    size_px: Annotated[
        Optional[WidthAndHeight],
        Meta(description="One eye's size, asked of a USB or CSI camera. By default the calibration's."),
    ] = None
    pixel_format: Annotated[
        Optional[Literal["MJPG", "YUYV", "UYVY", "GREY"]],
        Meta(description="Asked of a USB camera. By default the one that gives the best rate."),
    ] = None
    max_width_px: Annotated[
        int, Meta(ge=128, le=4096, description="A camera's wider eyes are shrunk, by a whole factor.")
    ] = 800
    max_exposure_ms: Annotated[
        float,
        Meta(ge=0, le=100, description="The longest exposure, against blur. 0 leaves it to the camera."),
    ] = 8.0
    delay_ms: Annotated[
        Optional[Annotated[float, Meta(ge=0, le=MAX_DELAY_MS)]],
        Meta(description="From a frame's exposure to its timestamp, as `jink hil` measures. Unset, a guess."),
    ] = None
    max_age_ms: Annotated[
        float, Meta(ge=10, le=1000, description="A camera's frame that is older on arrival is not used.")
    ] = 150.0
    max_skew_ms: Annotated[
        float, Meta(gt=0, le=50, description="Two cameras further apart in time are not used as a pair.")
    ] = 2.0
    right_start_s: Annotated[
        Optional[Annotated[float, Meta(ge=-3600, le=3600)]],
        Meta(description="How much later the right of two files starts. By default their clocks say."),
    ] = None
    side_by_side: Annotated[bool, Meta(description="Each picture holds both eyes, left first.")] = False
    calibration: Annotated[
        Tuple[str, ...], Meta(description="The calibration's files, in any order.", extra=PATH)
    ] = ()
    baseline_unit: Annotated[
        Union[Literal["m", "cm", "mm"], Annotated[float, Meta(gt=0, le=1)], None],
        Meta(description="The unit of a calibration that states none, or its length in metres."),
    ] = None
    calibrated_size_px: Annotated[
        Optional[WidthAndHeight],
        Meta(description="The frames' size before they were resized, where the calibration cannot tell."),
    ] = None
    lens: Annotated[
        Optional[Literal["pinhole", "fisheye"]],
        Meta(description="The lens model of an OpenCV calibration that names none."),
    ] = None
    field_of_view_deg: Annotated[
        float,
        Meta(ge=10, le=150, description="Along the longer side, for one camera that has no calibration."),
    ] = 70.0
    rectified: Annotated[
        bool,
        Meta(description="The frames were rectified already, with the calibration's projection matrices."),
    ] = False
    mask: Annotated[
        Optional[str],
        Meta(description="A picture that is white over what to ignore, such as propellers.", extra=PATH),
    ] = None


FILE = "file"


class SourceAddress(NamedTuple):
    """A source whose spelling has been checked."""

    kind: str  # FILE, or a scheme in `addresses.DRIVERS`
    target: str  # the path, or what the driver made of the rest of the address
    shown: str  # without its secrets
