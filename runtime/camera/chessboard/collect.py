"""Collects views of the board, from pictures or from live cameras."""

import itertools
import time
from contextlib import closing, suppress
from typing import Callable, List, Optional, Sequence

import msgspec
import numpy as np
from tqdm import tqdm

from ...errors import InputError
from ..address import Address
from ..frame import MAX_SIZE_PX, Frame
from ..live.cameras import Cameras
from ..settings import CameraSettings
from ..source import open_source
from .board import Board
from .views import Views, moved_px

LIVE_VIEWS = 20
_MAX_SEARCHED = 300
_STILL_SHARE_PER_S = 0.03  # of the width; a moving board is blurred, bent, and not the same in both eyes
_STILL_S = 0.15


def from_files(addresses: Sequence[Address], settings: CameraSettings, board: Board) -> Views:
    """Of a long video, only some frames are searched."""
    untimed = msgspec.structs.replace(settings, fps=1)
    with open_source([address.target for address in addresses], untimed) as source:
        views, count = Views(board, (source.width, source.height)), source.frame_count
        step = max((count or 0) // _MAX_SEARCHED, 1)
        frames = tqdm(source, total=count, unit=" pictures", leave=False, disable=None, delay=0.5)
        for frame in itertools.islice(frames, 0, None, step):
            corners = board.find(_eyes(frame))
            if corners is not None:
                views.add(corners)
    return views


def from_cameras(
    addresses: Sequence[Address],
    settings: CameraSettings,
    board: Board,
    timeout_s: float,
    tell: Callable[[int, str], None],
) -> Views:
    """Until the views are enough, the time is up, or Ctrl-C. `tell` gets their count and what to do next."""
    # At full size, and whatever the skew: the board is held still.
    lenient = msgspec.structs.replace(settings, max_width_px=MAX_SIZE_PX[0], max_skew_ms=50, max_age_ms=1000)
    views: Optional[Views] = None
    before, before_s = None, 0.0
    deadline_s = time.monotonic() + timeout_s
    with closing(Cameras(addresses, lenient, awaited=False)) as cameras, suppress(KeyboardInterrupt):
        while time.monotonic() < deadline_s:
            _, time_s, frame, fault, _ = cameras.take(0.1)
            if fault:
                tell(len(views.corners) if views else 0, f"{fault.text}: {fault.fix}")
            if fault or frame is None or time_s < before_s + _STILL_S:
                continue
            views = views or Views(board, (frame.left.shape[1], frame.left.shape[0]))
            corners = board.find(_eyes(frame))
            reach_px = _STILL_SHARE_PER_S * views.size[0] * (time_s - before_s)
            if corners is not None and before is not None and moved_px(corners, before) < reach_px:
                views.add(corners)
            before, before_s = corners, time_s
            lacking = views.lacking(LIVE_VIEWS)
            if lacking is None:
                break
            tell(len(views.corners), f"{lacking}, and hold it still")
    if views is None:
        raise InputError(f"{addresses[0].shown}: gave no usable frame; check it with `jink doctor`")
    return views


def _eyes(frame: Frame) -> List[np.ndarray]:
    return [eye for eye in (frame.left, frame.right) if eye is not None]
