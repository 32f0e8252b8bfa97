"""The `camera` section of the settings."""

from typing import Literal, Optional, Tuple, Union

import msgspec
from msgspec import Meta
from typing_extensions import Annotated

MIN_RATE_HZ, MAX_RATE_HZ = 1, 1000
# Marks a file name: in a settings file it is relative to that file.
PATH = {"path": True}
Side = Annotated[int, Meta(ge=1)]


class CameraSettings(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """Where the frames come from, and how to read them."""

    fps: Annotated[
        Optional[Annotated[float, Meta(ge=MIN_RATE_HZ, le=MAX_RATE_HZ)]],
        Meta(description="Frames a second. Replaces the source's own times."),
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
        Optional[Tuple[Side, Side]],
        Meta(description="The frames' size before they were resized, where the calibration cannot tell."),
    ] = None
    lens: Annotated[
        Optional[Literal["pinhole", "fisheye"]],
        Meta(description="The lens model of an OpenCV calibration that names none."),
    ] = None
    rectified: Annotated[
        bool,
        Meta(description="The frames were rectified already, with the calibration's projection matrices."),
    ] = False
    mask: Annotated[
        Optional[str],
        Meta(description="A picture that is white over what to ignore, such as propellers.", extra=PATH),
    ] = None
