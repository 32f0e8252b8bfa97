"""Things drawn as many strokes, which are capsules in the world, and their projection into a camera."""

from typing import Any, Sequence, Tuple

import numpy as np

from ....kernels.render.strokes import STROKE
from ...camera.frame import Rig
from .geometry import PoseAt, camera_view

_NEAR_M = 0.05
_STEP_S = 0.002
_BANDING_RAD_PER_M = 40.0


class Strokes:
    """Capsules that stand still. Subclasses move them."""

    def __init__(self, ends_m: np.ndarray, radii_m: Any, colours: Any) -> None:
        self.ends_m = ends_m  # [stroke, end, axis]
        self.radii_m = np.broadcast_to(radii_m, len(ends_m))
        self.colours = np.broadcast_to(colours, (len(ends_m), 3))

    def at(self, times_s: np.ndarray, camera_m: np.ndarray) -> Tuple[np.ndarray, Any]:
        """Returns the ends at a few close times, as [time, stroke, end, axis], and each stroke's opacity."""
        return np.broadcast_to(self.ends_m, (len(times_s), *self.ends_m.shape)), 1.0


def project_strokes(
    things: Sequence[Strokes], rig: Rig, time_s: float, pose_at: PoseAt, eye: int, row_s: float
) -> Tuple[np.ndarray, np.ndarray]:
    """Returns the strokes in view as `draw_strokes` takes them, and their distances, farthest first."""
    times_s = time_s + np.array([-_STEP_S, _STEP_S])
    origins_m, to_pixels = map(np.array, zip(*(camera_view(rig, pose_at(t), eye) for t in times_s.tolist())))
    # Both eyes must see the same things, so it is the left one that these are placed around.
    placed = [thing.at(times_s, pose_at(time_s)[0]) for thing in things]
    offsets_m = np.concatenate([ends_m for ends_m, _ in placed], axis=1) - origins_m[:, None, None]
    opacities = np.concatenate([np.broadcast_to(opacity, ends_m.shape[1]) for ends_m, opacity in placed])
    radii_m = np.concatenate([thing.radii_m for thing in things])
    points = (offsets_m.reshape(2, -1, 3) @ to_pixels.swapaxes(1, 2)).reshape(offsets_m.shape)

    (x, y, depth_m), margin = points[0].T, rig.focal_px * (radii_m + 0.1)
    sides = x + margin, y + margin, rig.width * depth_m - x + margin, rig.height * depth_m - y + margin
    in_view = np.logical_and.reduce([side.max(axis=0) > 0 for side in (*sides, depth_m - 2 * _NEAR_M)])
    (seen,) = np.nonzero(in_view & (opacities > 0))
    ranges_m = np.linalg.norm(offsets_m[0, seen].mean(axis=1), axis=1)
    order = np.argsort(-ranges_m)
    seen = seen[order]

    points = _clipped_to_near_plane(points[:, seen])
    pixels, inverse_depths = points[..., :2] / points[..., 2:], 1 / points[..., 2].mean(axis=0)
    ends_px, rates = pixels.mean(axis=0), (pixels[1] - pixels[0]) / (2 * _STEP_S)
    late_s = (np.clip(ends_px[..., 1:], 0, rig.height) - (rig.height - 1) / 2) * row_s
    strokes = np.empty(len(seen), STROKE)
    strokes["ends_px"], strokes["rates_px_per_s"] = ends_px + late_s * rates, rates
    strokes["radii_px"] = rig.focal_px * radii_m[seen, None] * inverse_depths
    strokes["inverse_depths_per_m"], strokes["opacity"] = inverse_depths, opacities[seen]
    strokes["colour"] = np.concatenate([thing.colours for thing in things])[seen]
    lengths_m = np.linalg.norm(offsets_m[0, seen, 1] - offsets_m[0, seen, 0], axis=1)
    strokes["banding_rad"] = _BANDING_RAD_PER_M * lengths_m
    return strokes, ranges_m[order]


def _clipped_to_near_plane(points: np.ndarray) -> np.ndarray:
    """Moves an end that is behind the lens along its stroke, by the same share at every time."""
    others = points[:, :, ::-1]
    short_m = np.maximum(_NEAR_M - points[0, ..., 2], 0)
    share = short_m / np.maximum(others[0, ..., 2] - points[0, ..., 2], 1e-9)
    points = points + share[..., None] * (others - points)
    points[..., 2] = np.maximum(points[..., 2], _NEAR_M / 2)
    return points
