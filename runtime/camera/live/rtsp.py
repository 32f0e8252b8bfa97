"""Network cameras."""

import os
import re
import shlex
import threading
from typing import Optional
from urllib.parse import unquote

from ..address import Address
from ..settings import CameraSettings
from .device import Kind
from .gstreamer import GStreamer

_JETSON_MARK = "/etc/nv_tegra_release"
# The credentials end at the first @ that a host follows, so they may hold an @ or a slash themselves.
_PLACE = re.compile(r"(?:(?P<credentials>.*?)@)??(?P<place>(?:[\w.-]+|\[[\w:.%]+\])(?::\d*)?(?:[/?]\S*)?)")


def _place_in(text: str) -> Optional[str]:
    return text if _PLACE.fullmatch(text) else None


def _connect(address: Address, _: CameraSettings, stopping: threading.Event) -> GStreamer:
    parts = _PLACE.fullmatch(address.target)
    assert parts
    source = "rtspsrc location=" + shlex.quote(f"{address.kind}://{parts['place']}")
    if parts["credentials"]:  # GStreamer would cut them at the first @, and an old one decodes no %40
        user, password = map(unquote, parts["credentials"].partition(":")[::2])
        source += f" user-id={shlex.quote(user)} user-pw={shlex.quote(password)}"
    # Over UDP a lost packet smears the picture, and a smear can look like a threat.
    head = f"{source} protocols=tcp latency=0 ! application/x-rtp,media=video ! decodebin"
    if os.path.exists(_JETSON_MARK):  # its decoder leaves frames where only nvvidconv reaches them
        head += " ! nvvidconv ! video/x-raw,format=BGRx"
    return GStreamer(head, address.shown, "check the address, the password and the network", stopping)


KIND = Kind("rtsp://HOST/PATH", _connect, _place_in, delivery_frames=3)
