"""Poses, rotations and the pinhole camera model, shared by the renderer and the ground truth.

World axes are north, east, down (NED). Body axes are forward, right, down.
"""

from typing import Any, Callable, NamedTuple, Tuple

import cv2
import numpy as np

from ...camera.frame import Rig


class Pose(NamedTuple):
    """The left camera's position, and its body-to-world rotation."""

    position: np.ndarray
    rotation: np.ndarray


DOWN = np.array([0.0, 0.0, 1.0])
PoseAt = Callable[[float], Any]  # a Pose, or any (position, rotation)


def rotation_matrix(rotation_vector: Any) -> np.ndarray:
    """Converts an axis-angle vector by Rodrigues' formula."""
    return cv2.Rodrigues(np.asarray(rotation_vector, float))[0]


def horizontal(azimuth_rad: float) -> np.ndarray:
    """The horizontal unit vector on a bearing."""
    return np.array([np.cos(azimuth_rad), np.sin(azimuth_rad), 0.0])


def unit(vector: Any) -> np.ndarray:
    return np.asarray(vector) / np.linalg.norm(vector)


def centred_rig(width: int, height: int, focal_px: float, baseline_m: float) -> Rig:
    """An ideal stereo rig whose principal point is the image centre."""
    return Rig(width, height, float(focal_px), (width - 1) / 2, (height - 1) / 2, baseline_m)


def projection_matrix(rig: Rig) -> np.ndarray:
    """The 3x3 matrix from a direction in the body frame to a homogeneous pixel."""
    return np.array([[rig.centre_x_px, rig.focal_px, 0], [rig.centre_y_px, 0, rig.focal_px], [1, 0, 0]])


def camera_view(rig: Rig, pose: Any, eye: int) -> Tuple[np.ndarray, np.ndarray]:
    """Returns camera `eye`'s position (0 is left), and its matrix from world direction to pixel."""
    position, rotation = np.asarray(pose[0], float), np.asarray(pose[1], float)
    return position + eye * rig.baseline_m * rotation[:, 1], projection_matrix(rig) @ rotation.T


def project(rig: Rig, pose: Any, point_m: np.ndarray, eye: int = 0) -> Tuple[float, float, float]:
    """Projects a world point to (x_px, y_px, depth_m)."""
    origin_m, to_pixel = camera_view(rig, pose, eye)
    x, y, depth_m = to_pixel @ (point_m - origin_m)
    return x / (depth_m or 1e-12), y / (depth_m or 1e-12), depth_m


def bounding_boxes(rig: Rig, axes: np.ndarray, centres: np.ndarray, is_box: np.ndarray) -> np.ndarray:
    """Exact image bounds (x0, y0, x1, y1) of ellipsoids, by their dual conics, and of boxes.

    Half-axes and centres are given as homogeneous pixels. A shape that is out of view has x0 > x1. One
    that is in view and extends behind the lens is unbounded.
    """

    def support(vectors: np.ndarray) -> np.ndarray:
        return np.where(is_box[:, None], np.abs(vectors).sum(axis=-1), np.linalg.norm(vectors, axis=-1))

    frustum = np.array([[1, 0, 2], [0, 1, 2], [-1, 0, rig.width + 1], [0, -1, rig.height + 1], [0, 0, 1.0]])
    distances, supports = centres @ frustum.T, support(frustum @ axes)
    with np.errstate(all="ignore"):
        dual = axes @ axes.swapaxes(-1, -2) - centres[..., :, None] * centres[..., None, :]
        centre = dual[..., :2, 2] / dual[..., 2:, 2]
        half = np.sqrt(centre**2 - dual[..., (0, 1), (0, 1)] / dual[..., 2:, 2])
        bounds = np.concatenate([centre - half, centre + half], axis=-1)
        if is_box.any():
            corners = centres[..., None] + axes @ (2.0 * np.indices((2, 2, 2)).reshape(3, 8) - 1)
            pixels = corners[..., :2, :] / corners[..., 2:, :]
            bounds = np.where(is_box[:, None], np.concatenate([pixels.min(-1), pixels.max(-1)], -1), bounds)
    unbounded = np.array([-1e6, -1e6, 1e6, 1e6])
    bounds[distances[..., 4] <= supports[..., 4] * 1.001] = unbounded
    bounds[(distances < -supports).any(axis=-1)] = -unbounded
    return bounds
