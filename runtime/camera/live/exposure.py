"""Auto-exposure with an upper limit, against motion blur. A USB camera's own has no limit to set."""

import fcntl
import math
import struct
from typing import Optional, Tuple

import cv2
import numpy as np

# From linux/videodev2.h and linux/v4l2-controls.h.
_GET, _SET, _QUERY = 0xC008561B, 0xC008561C, 0xC0445624
MODE, EXPOSURE, MAY_SLOW_DOWN, GAIN = 0x9A0901, 0x9A0902, 0x9A0903, 0x980913
MANUAL, AUTOMATIC = 1, 3
_STEPS_PER_MS = 10

DIM, BRIGHT, WASHED_OUT = 80, 150, 220  # mean grey levels
_PERIOD_S = 0.15  # a change takes a few frames to show
_STEP = 1.25  # a larger jump of the light would disturb the detector
_GAIN_STEPS = 16


class Controls:
    """A camera's V4L2 controls. None or False stands for one that it lacks or refuses."""

    def __init__(self, descriptor: int) -> None:
        self._descriptor = descriptor

    def get(self, control: int) -> Optional[int]:
        answer = self._ask(_GET, "Ii", control, 0)
        return answer[1] if answer else None

    def set(self, control: int, value: int) -> bool:
        return bool(self._ask(_SET, "Ii", control, value))

    def limits(self, control: int) -> Optional[Tuple[int, ...]]:
        return self._ask(_QUERY, "I36xii20x", control, 0, 0)[1:] or None

    def _ask(self, request: int, layout: str, *values: int) -> Tuple[int, ...]:
        try:
            return struct.unpack(layout, fcntl.ioctl(self._descriptor, request, struct.pack(layout, *values)))
        except OSError:
            return ()


class ExposureCap:
    """Holds the brightness with the exposure up to the cap, and beyond that with the gain."""

    def __init__(self, controls: Controls, longest_ms: float) -> None:
        self._controls, self._next_s = controls, -math.inf
        self.cap_ms: Optional[float] = None  # None where the camera does not allow it
        self._found = {}
        if not longest_ms:
            return
        # The mode comes last, as an automatic one locks the others.
        self._found = {control: controls.get(control) for control in (MAY_SLOW_DOWN, GAIN, EXPOSURE, MODE)}
        controls.set(MAY_SLOW_DOWN, 0)
        limits = controls.limits(EXPOSURE)
        if limits is None:
            return
        self._shortest = max(limits[0], 1)
        self._longest = min(max(int(longest_ms * _STEPS_PER_MS), self._shortest), limits[1])
        self._exposure = min(max(self._found[EXPOSURE] or self._longest, self._shortest), self._longest)
        self._gains = controls.limits(GAIN) or (0, 0)
        self._gain = self._found[GAIN] or self._gains[0]
        self._manual = self._take_over()
        if self._manual:
            self.cap_ms = self._longest / _STEPS_PER_MS
        else:
            self.restore()

    def adjust(self, now_s: float, picture: np.ndarray) -> None:
        """Moves the exposure or the gain one step towards a good brightness, if a step is due."""
        if self.cap_ms is None or now_s < self._next_s:
            return
        self._next_s = now_s + _PERIOD_S
        level = sum(cv2.mean(picture[::16])[:3]) / 3
        min_gain, max_gain = self._gains
        gain_step = math.ceil((max_gain - min_gain) / _GAIN_STEPS)
        if not self._manual:
            if (self._controls.get(EXPOSURE) or 0) > self._longest or level < DIM / 2:
                self._exposure = self._longest
                self._manual = self._take_over()
        elif level < DIM and self._exposure < self._longest:
            self._set_exposure(math.ceil(self._exposure * _STEP))
        elif level < DIM and self._gain < max_gain:
            self._set_gain(min(self._gain + gain_step, max_gain))
        elif level > BRIGHT and self._gain > min_gain:
            self._set_gain(max(self._gain - gain_step * (4 if level > WASHED_OUT else 1), min_gain))
        elif level > BRIGHT and self._exposure > self._shortest:
            self._set_exposure(int(self._exposure / (2 if level > WASHED_OUT else _STEP)))
        elif level > WASHED_OUT:  # in the sun, a camera's automatic goes shorter than it lets others
            self._manual = not self._controls.set(MODE, AUTOMATIC)

    def restore(self) -> None:
        """Puts the controls back as they were found, as a camera keeps them for the next program."""
        for control, value in self._found.items():
            if value is not None:
                self._controls.set(control, value)

    def _take_over(self) -> bool:
        return self._controls.set(MODE, MANUAL) and self._controls.set(EXPOSURE, self._exposure)

    def _set_exposure(self, exposure: int) -> None:
        self._exposure = min(max(exposure, self._shortest), self._longest)
        self._controls.set(EXPOSURE, self._exposure)

    def _set_gain(self, gain: int) -> None:
        self._gain = gain
        self._controls.set(GAIN, gain)
