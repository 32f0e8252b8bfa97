"""Segments and tracks the silhouettes of detected drones, to measure their size precisely enough for looming.

Edges find a drone, but among clutter they are not all its own, and a size that jumps hides its growth.
So it is segmented by the colours that its ROI's border lacks. The ROI is small and of one size, so this
runs on the CPU.
"""

import math
from typing import List, Optional, Sequence

import cv2
import numpy as np

from ....kernels.uav.silhouette import BORDER_PIXELS, ROI_HEIGHT, ROI_WIDTH, moments
from ...camera.frame import Rig
from .tracks import Drone

MAX_TRACKS = 8
_COAST_S, _GROWING_COAST_S = 0.35, 2.0  # how long a track outlasts its last detection
_SLOW_GROWTH_HZ = 0.2  # of a drone that is five seconds away
_LOST_S = 0.15
_MAX_JUMP = 0.35  # in the logarithm of the size; a larger one is another object
_WHOLE_TO_PART = 1.5  # a whole is at least this much larger than its part
_MIN_SIZE_PX = 14.0
_MAX_JITTER = 0.1
_FAST_GROWTH_HZ = 2.0  # of a drone that is half a second away, and so no jitter
_MARGINS = (1.9, 1.6, 1.6)  # the ROI's size over the box's, in each iteration


class SilhouetteMeter:
    """Measures silhouettes. Images are as captured, and boxes are in the rectified image."""

    def __init__(self, rig: Rig) -> None:
        self._rig, self._warp = rig, np.zeros((2, 3))
        self._roi = np.zeros((ROI_HEIGHT, ROI_WIDTH, 3), np.uint8)
        self._source_px = np.zeros((ROI_HEIGHT, ROI_WIDTH, 2), np.float32)
        self._scratch = np.zeros((3, BORDER_PIXELS), np.int16), np.zeros((ROI_HEIGHT, ROI_WIDTH))
        moments(self._roi, *self._scratch)

    def measure(self, image: np.ndarray, guess: Drone) -> Optional[Drone]:
        """Returns the box of the silhouette near `guess`, if there is one."""
        centre, width, height = guess.centre, guess.width, guess.height
        for margin in _MARGINS:
            step_x = (margin * max(width, 0.7 * height) + 7) / ROI_WIDTH
            step_y = (margin * max(height, 0.3 * width) + 7) / ROI_HEIGHT
            self._sample_roi(image, centre, step_x, step_y)
            dx, dy, sigma_x, sigma_y = moments(self._roi, *self._scratch)
            if not sigma_x * sigma_y:
                return None
            centre += complex(dx * step_x, dy * step_y)
            width, height = 4 * sigma_x * step_x, 4 * sigma_y * step_y
        if not (0 <= centre.real < self._rig.width and 0 <= centre.imag < self._rig.height):
            return None
        return guess._replace(width=width, height=height).at(centre)

    def _sample_roi(self, image: np.ndarray, centre: complex, step_x: float, step_y: float) -> None:
        warp, source_px = self._warp, self._rig.source_px
        warp[0, 0], warp[0, 2] = step_x, centre.real - 0.5 - step_x * (ROI_WIDTH - 1) / 2
        warp[1, 1], warp[1, 2] = step_y, centre.imag - 0.5 - step_y * (ROI_HEIGHT - 1) / 2
        flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP, cv2.BORDER_REPLICATE
        if source_px is None:
            cv2.warpAffine(image, warp, (ROI_WIDTH, ROI_HEIGHT), self._roi, *flags)
        else:
            cv2.warpAffine(source_px[0], warp, (ROI_WIDTH, ROI_HEIGHT), self._source_px, *flags)
            cv2.remap(image, self._source_px, None, cv2.INTER_LINEAR, self._roi, cv2.BORDER_REPLICATE)  # type: ignore[call-overload]


class _SilhouetteTrack:
    def __init__(self, time_s: float, box: Drone) -> None:
        self.box, self.time_s = box, time_s
        self.detected_s, self.detected_px = time_s, box.size_px
        self.velocity = 0j  # pixels a second
        self.size_jitter = 2.5 * _MAX_JITTER  # recent relative jumps in size between frames

    def is_alive_at(self, time_s: float) -> bool:
        """Whether the track goes on. The spotter often loses a close drone, so a growing one lives on."""
        grows = math.log(self.box.size_px / self.detected_px) > _SLOW_GROWTH_HZ * (
            self.time_s - self.detected_s
        )
        if not self.time_s < time_s < self.detected_s + _GROWING_COAST_S:
            return False
        return grows or self.time_s - self.detected_s < _COAST_S

    def predicted(self, time_s: float) -> Drone:
        return self.box.at(self.box.centre + self.velocity * (time_s - self.time_s))

    def try_update(self, time_s: float, box: Optional[Drone]) -> bool:
        """Updates the track if the box's size is plausible, and returns whether it was."""
        if box is None:
            return False
        elapsed_s = time_s - self.time_s
        jump = abs(math.log(box.size_px / self.box.size_px)) - _FAST_GROWTH_HZ * min(elapsed_s, 0.1)
        if jump > _MAX_JUMP:
            return False
        self.size_jitter = max(0.7 * self.size_jitter + 0.3 * max(jump, 0), 0.6 * jump)
        self.velocity += ((box.centre - self.box.centre) - self.velocity * elapsed_s) / (elapsed_s + 0.03)
        self.box, self.time_s = box, time_s
        return True


class SilhouetteTracker:
    """Tracks up to MAX_TRACKS silhouettes, each started by a detection."""

    def __init__(self, rig: Rig) -> None:
        self._measure = SilhouetteMeter(rig).measure
        self._tracks: List[_SilhouetteTrack] = []

    def update(self, time_s: float, image: np.ndarray, detections: Sequence[Drone]) -> List[Drone]:
        """Returns the boxes of the tracks whose size is stable. `detections` are best first."""
        detections = detections[:MAX_TRACKS]
        tracks: List[_SilhouetteTrack] = []
        for track in self._tracks:
            if track.is_alive_at(time_s):
                found = self._reacquire(time_s, image, track, detections)
                if found and any(each.overlaps(track.box) for each in detections):
                    track.detected_s, track.detected_px = time_s, track.box.size_px
                if time_s - track.time_s < _LOST_S and not _is_tracked(track.box, tracks, time_s):
                    tracks.append(track)
        for drone in detections:
            if len(tracks) < MAX_TRACKS and not _is_tracked(drone, tracks, time_s):
                box = self._measure(image, drone)
                if box and not _is_tracked(box, tracks, time_s):
                    tracks.append(_SilhouetteTrack(time_s, box))
        self._tracks = tracks
        stable = [track.box for track in tracks if track.time_s == time_s and track.size_jitter < _MAX_JITTER]
        return [
            _with_min_size(box)
            for box in stable
            if not any(other.size_px > box.size_px and other.overlaps(box) for other in stable)
        ]

    def _reacquire(
        self, time_s: float, image: np.ndarray, track: _SilhouetteTrack, detections: Sequence[Drone]
    ) -> bool:
        """Measures in the predicted ROI, or failing that at the nearest detection."""
        predicted = track.predicted(time_s)
        if track.try_update(time_s, self._measure(image, predicted)):
            return True
        nearest = min(detections, key=lambda each: abs(each.centre - predicted.centre), default=None)
        gate_px = (predicted.size_px + 12) * (0.6 + 5 * (time_s - track.time_s))
        if nearest is None or abs(nearest.centre - predicted.centre) > gate_px:
            return False
        return track.try_update(time_s, self._measure(image, track.box.at(nearest.centre)))


def _with_min_size(box: Drone) -> Drone:
    """Gives all tiny boxes one size, because theirs is mostly blur, which varies."""
    zoom = max(_MIN_SIZE_PX / box.size_px, 1.0)
    return box._replace(width=zoom * box.width, height=zoom * box.height).at(box.centre)


def _is_tracked(box: Drone, tracks: Sequence[_SilhouetteTrack], time_s: float) -> bool:
    """Whether a track covers this box. A much smaller one does not count: it may be one arm of the drone."""
    return any(
        track.time_s == time_s
        and box.size_px < _WHOLE_TO_PART * track.box.size_px
        and box.overlaps(track.box)
        for track in tracks
    )
