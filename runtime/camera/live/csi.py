"""A Jetson's CSI cameras, through Argus."""

import re
import threading
from typing import Optional

from ..address import Address
from ..settings import DEFAULT_RATE_HZ, CameraSettings
from .device import Granted, Kind, shrunken
from .gstreamer import GStreamer

USUAL_SIZE = (1280, 720)
_SHORTEST_EXPOSURE_NS = 34000  # Argus ignores a range that starts lower, whatever the sensor can do


def _sensor_in(text: str) -> Optional[str]:
    return str(int(text)) if re.fullmatch("[0-9]{1,2}", text) else None


def _connect(address: Address, settings: CameraSettings, stopping: threading.Event) -> GStreamer:
    eyes = 2 if settings.side_by_side else 1
    width, height = settings.size_px or USUAL_SIZE
    small_width, small_height = shrunken((width, height), settings.max_width_px)
    rate_hz = round(settings.fps or DEFAULT_RATE_HZ)
    exposure_ms = min(settings.max_exposure_ms, 1000 / rate_hz) or None
    head = f"nvarguscamerasrc sensor-id={address.target}"
    if exposure_ms:
        longest_ns = max(round(1e6 * exposure_ms), _SHORTEST_EXPOSURE_NS)
        head += f" exposuretimerange='{_SHORTEST_EXPOSURE_NS} {longest_ns}'"
    head += (
        f" ! video/x-raw(memory:NVMM),format=NV12,width={eyes * width},height={height},framerate={rate_hz}/1"
        f" ! nvvidconv ! video/x-raw,format=BGRx,width={eyes * small_width},height={small_height}"
    )
    fix = (
        "run `sudo systemctl restart nvargus-daemon`, then check the ribbon cable, "
        f"and that the sensor has {eyes * width}x{height} at {rate_hz} Hz (camera.size_px, camera.fps)"
    )
    granted = Granted(address.shown, eyes * width, height, "NV12", rate_hz, exposure_ms)
    return GStreamer(head, address.shown, fix, stopping, granted)


# nvarguscamerasrc leaves the stamping to its base class, which does it once the sensor has been read out,
# the ISP has finished, and the frame has been copied twice. The sensor's own timestamp is not passed on.
KIND = Kind("csi://0", _connect, _sensor_in, starts_its_sensor=True, delivery_frames=2)
