"""Picks the mode of a calibration that describes the frames, and scales it to their size."""

from typing import List, Sequence

import numpy as np

from ..settings import CameraSettings
from .model import CalibrationFault, Mode, Size

# Where a file gives no size, its centre must be this near the frames', as a share of their size.
CENTRE_TOLERANCE = 0.08
SIZE_SETTING = "--set 'camera.calibrated_size_px=[WIDTH,HEIGHT]'"


def fit_mode(modes: Sequence[Mode], size: Size, grey: bool, settings: CameraSettings) -> Mode:
    """Returns the mode that describes frames of this size, with its camera matrices scaled to them."""
    modes = [
        mode for mode in modes if mode.grey in (None, grey) and (mode.rectified or not settings.rectified)
    ]
    if not modes:
        raise CalibrationFault(
            "camera.rectified is set, but there are no projection matrices to say how; "
            "give the raw frames, or the calibration of the rectified ones"
        )
    calibrated = settings.calibrated_size_px
    if modes[0].size is None:
        if calibrated is None:
            _check_centre(modes[0], size)
        modes = [modes[0]._replace(size=calibrated or size)]
    known = " or ".join(dict.fromkeys(_text(mode.size) for mode in modes if mode.size))
    # Of a raw and a rectified mode with one size, the raw one comes first and stays.
    by_size = {mode.size: mode for mode in reversed(modes) if mode.size}
    if calibrated:
        if calibrated not in by_size:
            raise CalibrationFault(
                f"made for {known}, not {_text(calibrated)}; check camera.calibrated_size_px"
            )
        by_size = {calibrated: by_size[calibrated]}
    if size in by_size:
        return by_size[size]
    fitting = [_scaled(mode, own, size) for own, mode in by_size.items() if same_shape(own, size)]
    if not fitting:
        remedy = "calibrate at this size, or resize without cropping or stretching"
        if settings.side_by_side and any(same_shape(own, (2 * size[0], size[1])) for own in by_size):
            remedy = f"if each picture is one eye's, drop --side-by-side; if not, {remedy}"
        elif not settings.side_by_side and any(same_shape(own, (size[0] // 2, size[1])) for own in by_size):
            remedy = f"if each picture holds both eyes, add --side-by-side; if not, {remedy}"
        raise CalibrationFault(
            f"made for {_text(calibrated) if calibrated else known}, but the frames are {_text(size)}, "
            f"which is another shape; {remedy}"
        )
    _check_agreement(fitting, size)
    return fitting[0]


def same_shape(one: Size, other: Size) -> bool:
    """Whether one size is the other resized, give or take the rounding of a side."""
    small, large = sorted((one, other))
    return abs(large[1] * small[0] / large[0] - small[1]) <= max(1, small[1] / small[0])


def _scaled(mode: Mode, own: Size, size: Size) -> Mode:
    x, y = size[0] / own[0], size[1] / own[1]
    # A resize keeps the image's outer edge in place, half a pixel beyond the first centre.
    resize = np.array([[x, 0, (x - 1) / 2], [0, y, (y - 1) / 2], [0, 0, 1]])
    cameras = tuple(camera._replace(matrix=resize @ camera.matrix) for camera in mode.cameras)
    return mode._replace(size=size, cameras=cameras)


def _check_agreement(fitting: List[Mode], size: Size) -> None:
    """Refuses modes that would scale to different camera matrices.

    Modes of one shape may be different crops of the sensor, with different focal lengths.
    """
    if not all(np.allclose(m.cameras[0].matrix, fitting[0].cameras[0].matrix, atol=1) for m in fitting):
        names = " or ".join(mode.name for mode in reversed(fitting))
        raise CalibrationFault(
            f"frames of {_text(size)} could be resized from {names}; say which with {SIZE_SETTING}"
        )


def _check_centre(mode: Mode, size: Size) -> None:
    centre = np.mean([camera.matrix[:2, 2] for camera in mode.cameras], axis=0)
    if (np.abs(centre / size - 0.5) > CENTRE_TOLERANCE).any():
        raise CalibrationFault(
            f"no image size is given, and the centre ({centre[0]:.0f}, {centre[1]:.0f}) does not suit "
            f"frames of {_text(size)}; give the size that was calibrated with {SIZE_SETTING}"
        )


def _text(size: Size) -> str:
    return f"{size[0]}x{size[1]}"
