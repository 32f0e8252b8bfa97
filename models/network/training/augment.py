"""Data augmentation. Each random choice holds for a whole clip.

It has the paper's (dropped frames, compression, rotation, translation, zoom), and other cameras' habits.
"""

import cv2
import numpy as np
from numpy.random import Generator

from .clips import SIZE_PX, X_PX, Y_PX, Clip

_MAX_ROTATION_DEG, _ZOOMS, _MAX_SHIFT = 12, (0.9, 1.4), 0.08
_MIN_FRAMES = 8


def augmented(clip: Clip, rng: Generator) -> Clip:
    """A randomly altered copy of a clip, with its labels to match."""
    clip = dropping_frames(clip, rng) if rng.random() < 0.3 else clip
    clip = clip._replace(canvases=np.array(clip.canvases), truth=clip.truth.copy())
    for chance, change in (
        (0.5, mirrored),
        (0.4, reframed),
        (0.3, widescreen),
        (0.12, behind_a_bonnet),
        (0.6, relit),
        (0.25, compressed),
        (0.08, repeating_frames),
        (0.35, wrong_focal_length),
    ):
        if rng.random() < chance:
            clip = change(clip, rng)
    x, y = np.rint(np.nan_to_num(clip.truth[:, [X_PX, Y_PX]])).astype(int).T
    rows, columns = (np.flatnonzero(clip.seen.any(axis=axis)) for axis in (1, 0))
    inside_x, inside_y = np.clip(x, columns[0], columns[-1]), np.clip(y, rows[0], rows[-1])
    gone = np.hypot(x - inside_x, y - inside_y) > 1 + 0.35 * clip.truth[:, SIZE_PX]
    clip.truth[:, X_PX] += inside_x - x
    clip.truth[:, Y_PX] += inside_y - y
    clip.truth[gone, X_PX:] = np.nan
    return clip


def _planes(clip: Clip) -> np.ndarray:
    return clip.canvases.reshape(-1, *clip.seen.shape)


def dropping_frames(clip: Clip, rng: Generator) -> Clip:
    count = len(clip.times_s)
    regular = np.arange(count) % rng.choice((2, 2, 3)) == 0
    kept = regular if rng.random() < 0.4 else rng.random(count) > rng.uniform(0.05, 0.35)
    if kept.sum() < _MIN_FRAMES:
        return clip
    return clip._replace(times_s=clip.times_s[kept], canvases=clip.canvases[kept], truth=clip.truth[kept])


def repeating_frames(clip: Clip, rng: Generator) -> Clip:
    """Repeats some frames, as a video does whose rate was converted."""
    for index in np.flatnonzero(rng.random(len(clip.times_s) - 1) < rng.uniform(0.1, 0.4)):
        clip.canvases[index + 1] = clip.canvases[index]
    return clip


def mirrored(clip: Clip, _: Generator) -> Clip:
    for plane in _planes(clip):
        cv2.flip(plane, 1, plane)
    clip.truth[:, X_PX] = clip.seen.shape[1] - 1 - clip.truth[:, X_PX]
    return clip._replace(seen=clip.seen[:, ::-1].copy())


def reframed(clip: Clip, rng: Generator) -> Clip:
    """Rotates, zooms and shifts the clip."""
    size, zoom = clip.seen.shape[::-1], rng.uniform(*_ZOOMS)
    middle, angle_deg = (np.array(size) - 1) / 2, rng.uniform(-1, 1) * _MAX_ROTATION_DEG
    matrix = cv2.getRotationMatrix2D(middle.tolist(), angle_deg, zoom)
    matrix[:, 2] += rng.uniform(-1, 1, 2) * _MAX_SHIFT * size[0]
    for plane in _planes(clip):
        plane[...] = cv2.warpAffine(plane, matrix, size, borderMode=cv2.BORDER_REPLICATE)
    clip.truth[:, [X_PX, Y_PX]] = clip.truth[:, [X_PX, Y_PX]] @ matrix[:, :2].T + matrix[:, 2]
    clip.truth[:, SIZE_PX] *= zoom
    seen = cv2.warpAffine(clip.seen, matrix, size, flags=cv2.INTER_NEAREST)
    return clip._replace(seen=seen, focal_px=clip.focal_px * zoom)


def widescreen(clip: Clip, rng: Generator) -> Clip:
    height, width = clip.seen.shape
    bar = int(height - width * rng.uniform(0.52, 0.62)) // 2
    planes, seen = _planes(clip), clip.seen.copy()
    planes[:, :bar], planes[:, -bar:] = planes[:, bar, None], planes[:, -bar - 1, None]
    seen[:bar] = seen[-bar:] = 0
    return clip._replace(seen=seen)


def behind_a_bonnet(clip: Clip, rng: Generator) -> Clip:
    """Freezes the bottom rows, as if an unmasked part of the vehicle were in view."""
    rows = np.flatnonzero(clip.seen.any(axis=1))
    top = int(rows[-1] - len(rows) * rng.uniform(0.05, 0.25))
    clip.canvases[:, :, top:] = clip.canvases[0, :, top:] // rng.integers(1, 5)
    return clip


def relit(clip: Clip, rng: Generator) -> Clip:
    """Changes the tone curve, from flat haze to a night of bare highlights. The exposure may hunt."""
    levels = np.linspace(0, 1, 256)[:: rng.choice((1, 1, 1, -1))]
    curve = levels ** (rng.uniform(2, 5) if rng.random() < 0.2 else np.exp(rng.normal(0, 0.3)))
    contrast = np.exp(rng.uniform(-1, 0.3))
    curve = 255 * (contrast * curve + rng.random() * max(1 - contrast, 0) / 2)
    gains = np.exp(np.cumsum(rng.normal(0, 0.03, len(clip.times_s))) * (rng.random() < 0.3))
    for canvas, gain in zip(clip.canvases, gains):
        for plane in canvas:
            cv2.LUT(plane, np.clip(gain * curve + 0.5, 0, 255).astype(np.uint8), plane)
    return clip


def compressed(clip: Clip, rng: Generator) -> Clip:
    how, soft = [cv2.IMWRITE_JPEG_QUALITY, int(rng.integers(65, 96))], rng.random() < 0.5
    for plane in _planes(clip):
        encoded = cv2.imencode(".jpg", cv2.GaussianBlur(plane, (3, 3), 0.7) if soft else plane, how)[1]
        plane[...] = cv2.imdecode(encoded, cv2.IMREAD_GRAYSCALE)
    return clip


def wrong_focal_length(clip: Clip, rng: Generator) -> Clip:
    """Misstates the focal length, as without a calibration."""
    return clip._replace(focal_px=clip.focal_px * np.exp(rng.uniform(-0.5, 0.5)))
