"""Parses sources (SCHEME://..., /dev/video0 or a file's name), and holds the table of camera drivers."""

import os
import re
from typing import Dict, List, Sequence

from ..common.redaction import redact_source
from ..errors import InputError
from .live.device import Driver
from .live.gstreamer import CSI_DRIVER, PIPELINE_DRIVER, RTSP_DRIVER
from .live.v4l2 import V4L2_DRIVER
from .settings import ADDRESS, FILE, CameraSettings, SourceAddress

DRIVERS: Dict[str, Driver] = {
    "v4l2": V4L2_DRIVER,
    "csi": CSI_DRIVER,
    "rtsp": RTSP_DRIVER,
    "rtsps": RTSP_DRIVER,
    "gst": PIPELINE_DRIVER,
}
MAX_ADDRESS_LENGTH = 4096
_UNPRINTABLE = re.compile("[\0-\x1f\x7f-\x9f\u2028\u2029\ud800-\udc7f]")


def addresses_of(sources: Sequence[object], settings: CameraSettings) -> List[SourceAddress]:
    """Parses one source, or the left and the right, and refuses those that cannot go together."""
    if not sources:
        raise InputError(f"no source; give one, or set camera.sources: {_spellings()}")
    if len(sources) > 2:
        raise InputError(f"{len(sources)} sources were given; give one, or the left and then the right")
    if len(sources) == 2 and settings.side_by_side:
        raise InputError(
            "--side-by-side (camera.side_by_side) takes one source, not two; drop one or the other"
        )
    addresses = [_address_of(str(source)) for source in sources]
    left, right = addresses[0], addresses[-1]
    if (left.kind == FILE) != (right.kind == FILE):
        raise InputError(f"{left.shown}, {right.shown}: a camera and a file; give two cameras or two files")
    places = {(each.kind, os.path.realpath(each.target)) for each in addresses}
    if len(places) < len(addresses):
        raise InputError(f"{left.shown}: given for both eyes; give the left and then the right")
    return addresses


def _address_of(text: str) -> SourceAddress:
    if ADDRESS.match(text):  # a long pipeline is written on several lines
        text = re.sub(r"[\t\r\n]", " ", text).strip()
    if not 0 < len(text) <= MAX_ADDRESS_LENGTH:
        raise InputError(f"a source's name has {len(text)} characters; write {_spellings()}")
    name = redact_source(text)
    if _UNPRINTABLE.search(text):
        raise InputError(f"{name!a}: holds a control character; correct the name, or rename the file")
    if os.path.isfile(text) or os.path.isdir(text):
        return SourceAddress(FILE, text, text)
    if text.startswith("/dev/") and not text.startswith("/dev/shm/"):
        text = f"v4l2://{text}"
    if ADDRESS.match(text):
        return _camera_at(text, " ".join(name.split()))
    if text.isdecimal():
        raise InputError(f"{text}: no such file; for a camera write /dev/video{text} or csi://{text}")
    if " ! " in text:
        name = redact_source(f"gst:{text}")[4:]
        raise InputError(f"{name}: no such file; for a GStreamer pipeline put gst: before it")
    return SourceAddress(FILE, text, name)


def _camera_at(text: str, name: str) -> SourceAddress:
    written, _, rest = text.partition(":")
    scheme = written.lower()
    if scheme not in DRIVERS:
        raise InputError(f"{name}: not a source; write {_spellings()}")
    driver = DRIVERS[scheme]
    target = driver.parse_target(rest[2:] if rest.startswith("//") else rest)
    if not target:
        raise InputError(f"{name}: not a source; write {driver.spelling}")
    return SourceAddress(scheme, target, name)


def _spellings() -> str:
    return f"{', '.join(dict.fromkeys(driver.spelling for driver in DRIVERS.values()))} or a file"
