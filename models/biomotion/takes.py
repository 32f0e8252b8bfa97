"""A motion-capture take: the strike and the heading of its action, and its view from the front.

The viewer stands on +Z and Y is up. An angle is positive towards +X, which is the viewer's right.
"""

from typing import NamedTuple, Optional, Union

import numpy as np

FRAME_S = 1 / 60
LAG = 2  # frames over which a velocity is taken, so that sources of 30 Hz and more look alike
# The head, each arm from the shoulder down, then each leg from the hip down.
HEAD, WRISTS, ANKLES, LIGHTS = 0, [3, 6], [9, 12], 13
LIMBS = {"foot": ANKLES, "hand": WRISTS}
FRAMES, STRIKE = 90, 66
CLIP_S = (np.arange(-LAG, FRAMES) - STRIKE) * FRAME_S  # from the strike
_PEAK_S = np.linspace(-0.12, 0.12, 97)
_MIN_STRIKE_SPEED = 1.0  # heights a second


class Take(NamedTuple):
    lights: np.ndarray  # [frame, light, (x, y, z)], in heights from ankle to head
    frame_s: float

    def at(self, times_s: np.ndarray) -> np.ndarray:
        """Interpolates the lights at any times. Beyond its ends the figure stands still."""
        index = np.clip(times_s / self.frame_s, 0, len(self.lights) - 1)
        before = np.minimum(index.astype(int), len(self.lights) - 2)
        share = (index - before)[..., None, None].astype(self.lights.dtype)
        return self.lights[before] * (1 - share) + self.lights[before + 1] * share


class Action(NamedTuple):
    take: Take
    light: int  # that strikes or throws
    strike_s: float
    heading_deg: float

    @property
    def limb(self) -> str:
        return "foot" if self.light in ANKLES else "hand"

    def aimed(self, angle_deg: float = 0.0) -> Take:
        """Returns the take, rotated so that the ball goes this far to the viewer's right."""
        return self.take._replace(lights=rotate_y(self.take.lights, angle_deg - self.heading_deg))

    def clip(self, angles_deg: np.ndarray) -> np.ndarray:
        """Returns the experiment's stimuli: [angle, LAG + FRAMES, light, (x, y)]."""
        lights = self.take.at(self.strike_s + CLIP_S)
        return rotate_y(lights, (angles_deg - self.heading_deg)[:, None, None])[..., :2]


def rotate_y(lights: np.ndarray, angle_deg: Union[np.ndarray, float]) -> np.ndarray:
    """Rotates about the vertical. The angle is broadcast against all axes but the last."""
    angle = np.radians(angle_deg, dtype=lights.dtype)
    cos, sin, (x, y, z) = np.cos(angle), np.sin(angle), np.moveaxis(lights, -1, 0)
    return np.stack(np.broadcast_arrays(cos * x + sin * z, y, cos * z - sin * x), axis=-1)


def find_action(take: Take, limb: Optional[str] = None, heading_deg: Optional[float] = None) -> Action:
    """Finds the strike, when an ankle or a wrist is fastest, and the heading, the way that it then goes."""
    ends = LIMBS[limb] if limb else WRISTS + ANKLES
    extremities = Take(take.lights[:, ends], take.frame_s)
    times_s = np.arange(0, (len(take.lights) - 1) * take.frame_s, FRAME_S / 2)
    # A marker that jumps is fast on one side of a moment, and a limb on both.
    steps = [extremities.at(times_s + side * 2 * FRAME_S) - extremities.at(times_s) for side in (-1, 1)]
    chords = np.minimum(
        np.linalg.norm(steps[1] - steps[0], axis=2), 2.5 * np.linalg.norm(steps, axis=3).min(axis=0)
    )
    peak, end = np.unravel_index(np.argmax(chords), chords.shape)
    if chords[peak, end] < _MIN_STRIKE_SPEED * 4 * FRAME_S:
        raise ValueError(f"no {limb or 'hand or foot'} moves fast; give a take of a kick or a throw")
    # The direction swings by degrees from one sample to the next, so the whole peak has a say.
    near_s = times_s[peak] + _PEAK_S
    moves = (extremities.at(near_s + FRAME_S) - extremities.at(near_s - FRAME_S))[:, end]
    weights = np.linalg.norm(moves, axis=1) ** 4
    if heading_deg is None:
        heading_deg = float(np.degrees(np.arctan2(*(weights @ moves)[::2])))
    return Action(take, ends[end], float(np.average(near_s, weights=weights)), heading_deg)
