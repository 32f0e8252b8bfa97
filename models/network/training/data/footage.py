"""Reads users' labelled videos, image folders and recordings, and cuts them into training clips."""

import contextlib
import math
from typing import Iterator, List, Optional, Tuple

import numpy as np

from .....runtime.camera.files.source import open_source
from .....runtime.camera.frame import Frame, Rig
from .....runtime.camera.rectify import load_rig
from .....runtime.camera.settings import CameraSettings
from .....runtime.errors import InputError
from .....runtime.record.flight.messages import EYES
from .....runtime.record.flight.reading import RecordedFlight
from .....runtime.record.folder import is_recording
from ...forms import LONGEST_GAP_S, Form
from ..clips import CLOSEST_S, HIT_S, Clip, Resizer, harmless_truth
from .labels import ClipLabel

CLIP_FRAMES, _MIN_FRAMES = 64, 4
NumberedFrames = Iterator[Tuple[int, Frame]]


@contextlib.contextmanager
def open_labelled(label: ClipLabel) -> Iterator[Tuple[Rig, Optional[np.ndarray], NumberedFrames]]:
    """Yields the rig, the mask if there is one, and the numbered frames up to any contact."""
    if is_recording(str(label.path)):
        flight = RecordedFlight(label.path)
        rig, mask, _ = flight.cameras
        yield rig, None if mask is None else mask[0], _until_contact(_lossless_frames(flight), label)
        return
    settings = CameraSettings(fps=label.fps)
    with open_source([label.path], settings) as source:
        rig = load_rig((), source.width, source.height, source.grey, settings, stereo=False)
        yield rig, None, _until_contact(enumerate(source), label)


def _lossless_frames(flight: RecordedFlight) -> NumberedFrames:
    """The left camera's lossless frames. Previews are too far apart to show motion."""
    if not len(flight.pictures.times_s[EYES[0].name]):
        raise InputError(f"{flight.path}: holds no lossless frames; record with record.lossless=always")
    return ((number, Frame(time_s, image, None)) for number, time_s, image in flight.lossless_frames(0))


def _until_contact(frames: NumberedFrames, label: ClipLabel) -> NumberedFrames:
    for number, frame in frames:
        yield number, frame
        if number == label.contact_frame:
            return
    if label.contact_frame is not None:
        raise InputError(
            f"{label.path}: has no frame {label.contact_frame}; correct its contact_frame, counting from 0"
        )


class CollisionInterval:
    """The times of a clip's onset and contact, found as its frames are read; infinite if it is harmless."""

    def __init__(self, label: ClipLabel) -> None:
        self._label, self.onset_s, self.contact_s = label, math.inf, math.inf

    def note(self, number: int, time_s: float) -> None:
        if self._label.onset_frame is not None and number >= self._label.onset_frame:
            self.onset_s, self.contact_s = min(self.onset_s, time_s), time_s

    def hit_s(self, times_s: np.ndarray) -> np.ndarray:
        return np.where(times_s >= self.onset_s, self.contact_s - times_s, np.inf)


def labelled_clips(form: Form, label: ClipLabel, max_frames: int) -> List[Clip]:
    """Samples frames at the rate that the loop would, and cuts them into clips of about two seconds."""
    times_s: List[float] = []
    canvases, interval = [], CollisionInterval(label)
    with open_labelled(label) as (rig, mask, frames):
        resizer = Resizer(form, rig.width, rig.height, None if rig.source_px is None else rig.source_px[0])
        for number, frame in frames:
            interval.note(number, frame.time_s)
            if not times_s or frame.time_s - times_s[-1] >= form.min_gap_s:
                times_s.append(frame.time_s)
                canvases.append(resizer(frame.left))
            if len(times_s) > max_frames:
                raise InputError(
                    f"{label.path}: too much footage for this memory; give less, or fewer --scenes"
                )
    times, truth = np.array(times_s), harmless_truth(len(times_s))
    truth[:, HIT_S] = interval.hit_s(times)
    truth[:, CLOSEST_S] = np.where(np.isfinite(truth[:, HIT_S]), truth[:, HIT_S], np.nan)
    seen, focal_px = resizer.letterbox.seen(mask), rig.focal_px / resizer.letterbox.scale
    clips = [
        Clip(label.scene, times[segment], np.array(canvases[segment]), seen, focal_px, truth[segment])
        for segment in _segments(times)
    ]
    if not clips:
        raise InputError(
            f"{label.path}: has no {_MIN_FRAMES} frames in a row under {LONGEST_GAP_S} s apart; "
            "give a longer clip, or its true fps"
        )
    return clips


def _segments(times_s: np.ndarray) -> Iterator[slice]:
    """Cuts at each gap in time, and backwards from the end, so that the approach to a contact stays whole."""
    breaks: List[int] = [0, *(1 + np.flatnonzero(np.diff(times_s) > LONGEST_GAP_S)), len(times_s)]
    for first, last in zip(breaks, breaks[1:]):
        for end in range(last, first + _MIN_FRAMES - 1, -CLIP_FRAMES):
            yield slice(max(end - CLIP_FRAMES, first), end)
