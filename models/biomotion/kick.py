"""The built-in kick: a run-up and an instep kick with the right foot, keyframed by joint angles."""

from typing import Dict, Optional

import numpy as np

from .takes import ANKLES, Action, Take, find_action, rotate_y

Curves = Dict[str, np.ndarray]
_FRAME_S = 1 / 120
# Seconds from the strike. The right foot lands at -1.3 and -0.58, and the left at -0.95 and -0.15.
_KEYFRAME_TIMES_S = np.array(
    (-1.5, -1.3, -1.12, -0.95, -0.76, -0.58, -0.35, -0.15, -0.06, 0, 0.08, 0.2, 0.55)
)
# Degrees. A limb swings forward, opens away from the body, and bends at the knee or the elbow.
_KEYFRAMES = {
    "right leg swings": (15, 20, 4, -14, 18, 28, -12, -28, -3, 26, 55, 68, 20),
    "right leg opens": (2, 2, 2, 2, 2, 2, 6, 14, 13, 5, -6, -18, -6),
    "right leg bends": (45, 12, 20, 30, 70, 18, 22, 80, 100, 44, 12, 15, 40),
    "right leg twists": (0, 0, 0, 0, 0, 0, 8, 18, 20, 18, 10, 0, 0),
    "left leg swings": (2, -12, 15, 24, 4, -16, 38, 38, 28, 18, 4, -6, -5),
    "left leg opens": (2, 2, 2, 2, 2, 2, 0, -4, -6, -6, -6, -4, 2),
    "left leg bends": (15, 28, 60, 15, 28, 40, 80, 15, 32, 40, 32, 20, 25),
    "right arm swings": (-5, -15, 0, 15, 0, -25, 0, 25, 15, 0, -20, -30, -5),
    "right arm opens": (10, 10, 10, 10, 12, 15, 25, 30, 28, 25, 25, 28, 18),
    "right arm bends": (35, 35, 45, 55, 55, 45, 45, 50, 45, 40, 35, 30, 30),
    "left arm swings": (5, 15, 0, -15, 0, 25, 15, -5, 5, 20, 40, 40, 10),
    "left arm opens": (10, 10, 10, 10, 12, 20, 60, 88, 80, 65, 35, 12, 15),
    "left arm bends": (40, 50, 45, 40, 50, 55, 35, 20, 20, 25, 40, 50, 35),
    "hips turn": (-30, -28, -30, -34, -30, -25, -34, -42, -32, -20, -6, 8, 15),
    "chest turns": (-30, -33, -30, -26, -29, -34, -24, -10, -14, -22, -30, -28, 0),
    "body tilts": (0, 0, 0, 0, 0, 1, 5, 12, 15, 15, 13, 9, 2),
    "trunk bows": (6, 7, 8, 9, 10, 9, 3, -4, -1, 4, 10, 14, 6),
    "path heads": (-30, -30, -30, -30, -29, -27, -23, -17, -11, -6, 0, 6, 12),
    "path runs": (0.5, 0.7, 0.9, 1.1, 1.4, 1.7, 2.1, 2.1, 1.7, 1.4, 1.1, 0.8, 0.5),  # heights a second
    "body hops": (0, 0, 0, 0, 0, 0, 0.04, 0, 0, 0, 0.005, 0.03, 0),  # heights
}
_APPROACH = ("hips turn", "chest turns", "path heads", "right leg twists")
_KEY_SIGMA, _TIMING_SIGMA_S = 0.15, 0.012  # of a curve's own spread, and of its timing, from player to player
_SHOULDER, _NECK, _HIP = (0.115, 0.34), 0.45, 0.06  # from the middle of the hips, in heights
_BONES = {"arm": (0.19, 0.16), "leg": (0.28, 0.28)}


def built_in_kick(style: Optional[int] = None) -> Action:
    """Poses the kick. A `style` seeds a random variation, as another player might do it."""
    keys = {name: np.array(values, float) for name, values in _KEYFRAMES.items()}
    times_s = np.arange(_KEYFRAME_TIMES_S[0], _KEYFRAME_TIMES_S[-1], _FRAME_S)
    if style is None:
        curves = {name: _hermite(values, times_s) for name, values in keys.items()}
    else:
        curves = _randomise(keys, times_s, np.random.default_rng(style))

    tilt, bow = np.radians(curves["body tilts"]), np.radians(curves["trunk bows"])
    head = np.stack([0 * bow, np.cos(bow), np.sin(bow)], axis=1)
    parts = {"arm": [_NECK * head], "leg": []}
    for limb, lights in parts.items():
        for side, out in (("right", -1), ("left", 1)):
            swing, opening, bend = (
                np.radians(curves[f"{side} {limb} {how}"]) for how in ("swings", "opens", "bends")
            )
            root = _SHOULDER[1] * head if limb == "arm" else 0 * head
            lights.append(root + np.array((out * (_SHOULDER[0] if limb == "arm" else _HIP), 0, 0)))
            for length, pitch in zip(_BONES[limb], (swing, swing + (bend if limb == "arm" else -bend))):
                bone = out * np.sin(opening) * np.cos(pitch), -np.cos(opening) * np.cos(pitch), np.sin(pitch)
                twist_deg = curves.get(f"{side} {limb} twists", 0.0)
                lights.append(lights[-1] + length * rotate_y(np.stack(bone, axis=1), twist_deg))
    upper = _tilt_and_turn(np.stack(parts["arm"], axis=1), tilt / 3, curves["chest turns"])
    figure = np.concatenate(
        [upper, _tilt_and_turn(np.stack(parts["leg"], axis=1), tilt, curves["hips turn"])], axis=1
    )

    heading = np.radians(curves["path heads"])
    steps = _FRAME_S * curves["path runs"] * np.stack([np.sin(heading), 0 * heading, np.cos(heading)])
    path = np.cumsum(steps.T, axis=0)
    path[:, 1] = curves["body hops"] + np.logaddexp(*(-30 * figure[:, ANKLES, 1].T)) / 30  # on the lower foot
    return find_action(Take(figure + path[:, None], _FRAME_S), "foot")


def _randomise(keys: Curves, times_s: np.ndarray, rng: np.random.Generator) -> Curves:
    # From a toe-poke with the leg upright to a side-foot with the leg swung wide.
    keys["right leg opens"] += rng.uniform(0, 20) * np.exp(-((_KEYFRAME_TIMES_S / 0.2) ** 2))
    keys["right leg twists"] *= rng.uniform(0.5, 2)
    keys["trunk bows"] *= rng.uniform(0, 3)
    approach, curves = rng.uniform(0.3, 1.5), {}
    paced_s = np.where(times_s < -0.3, -0.3 + (times_s + 0.3) * rng.uniform(0.5, 1.1), times_s)  # the run-up
    for name, values in keys.items():
        variability = 1.0 if "leg" in name or "path" in name else 2.5
        values *= (approach if name in _APPROACH else 1) * rng.normal(1, 0.15 * variability)
        values += rng.normal(0, _KEY_SIGMA * variability * values.std(), len(values))
        curves[name] = _hermite(
            values, np.clip(paced_s + rng.normal(0, _TIMING_SIGMA_S * variability), *times_s[[0, -1]])
        )
    return curves


def _hermite(values: np.ndarray, times_s: np.ndarray) -> np.ndarray:
    """Interpolates the keyframes by a cubic Hermite spline."""
    slopes, key = (
        np.gradient(values, _KEYFRAME_TIMES_S),
        np.searchsorted(_KEYFRAME_TIMES_S, times_s, "right") - 1,
    )
    span_s = np.diff(_KEYFRAME_TIMES_S)[key]
    t, rise = (times_s - _KEYFRAME_TIMES_S[key]) / span_s, np.diff(values)[key]
    ease = (1 - t) * (slopes[key] * span_s - rise) - t * (slopes[key + 1] * span_s - rise)
    return values[key] + t * rise + t * (1 - t) * ease


def _tilt_and_turn(lights: np.ndarray, tilt: np.ndarray, turn_deg: np.ndarray) -> np.ndarray:
    """Tilts the lights to the player's left, then turns them about the vertical."""
    cos, sin, (x, y, z) = np.cos(tilt)[:, None], np.sin(tilt)[:, None], np.moveaxis(lights, -1, 0)
    return rotate_y(np.stack([cos * x + sin * y, cos * y - sin * x, z], axis=-1), turn_deg[:, None])
