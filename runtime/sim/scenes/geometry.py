"""The pinhole geometry that the renderer and the truth share."""

from typing import Any, Callable, NamedTuple, Tuple

import cv2
import numpy as np

from ...camera.frame import Rig


class Pose(NamedTuple):
    """Where the left camera is, and its rotation from body to world."""

    position: np.ndarray
    rotation: np.ndarray


PoseAt = Callable[[float], Any]  # a Pose, or any (position, rotation)


def rotation_matrix(rotation_vector: Any) -> np.ndarray:
    return cv2.Rodrigues(np.asarray(rotation_vector, float))[0]


def horizontal(azimuth_rad: float) -> np.ndarray:
    """The horizontal unit vector on a bearing."""
    return np.array([np.cos(azimuth_rad), np.sin(azimuth_rad), 0.0])


def unit(vector: Any) -> np.ndarray:
    return np.asarray(vector) / np.linalg.norm(vector)


def centred_rig(width: int, height: int, focal_px: float, baseline_m: float) -> Rig:
    return Rig(width, height, float(focal_px), (width - 1) / 2, (height - 1) / 2, baseline_m)


def projection(rig: Rig) -> np.ndarray:
    """From a direction in the body frame to a homogeneous pixel."""
    return np.array([[rig.centre_x_px, rig.focal_px, 0], [rig.centre_y_px, 0, rig.focal_px], [1, 0, 0]])


def eye_view(rig: Rig, pose: Any, eye: int) -> Tuple[np.ndarray, np.ndarray]:
    """An eye's place in the world, and the map from a world direction to its homogeneous pixel."""
    position, rotation = np.asarray(pose[0], float), np.asarray(pose[1], float)
    return position + eye * rig.baseline_m * rotation[:, 1], projection(rig) @ rotation.T


def project(rig: Rig, pose: Any, point_m: np.ndarray, eye: int = 0) -> Tuple[float, float, float]:
    """The x and y in pixels, and the depth, of a point in the world."""
    place, to_pixel = eye_view(rig, pose, eye)
    x, y, depth_m = to_pixel @ (point_m - place)
    return x / (depth_m or 1e-12), y / (depth_m or 1e-12), depth_m


def bounding_boxes(rig: Rig, axes: np.ndarray, centres: np.ndarray, is_box: np.ndarray) -> np.ndarray:
    """The exact x0, y0, x1, y1 of unit spheres and cubes, given their axes and centres as homogeneous pixels.

    One that is out of view has x0 > x1. One that is in view and reaches behind the lens has no bounds.
    """

    def reach(vectors: np.ndarray) -> np.ndarray:
        return np.where(is_box[:, None], np.abs(vectors).sum(axis=-1), np.linalg.norm(vectors, axis=-1))

    frustum = np.array([[1, 0, 2], [0, 1, 2], [-1, 0, rig.width + 1], [0, -1, rig.height + 1], [0, 0, 1.0]])
    heights, reaches = centres @ frustum.T, reach(frustum @ axes)
    with np.errstate(all="ignore"):
        dual = axes @ axes.swapaxes(-1, -2) - centres[..., :, None] * centres[..., None, :]
        middle = dual[..., :2, 2] / dual[..., 2:, 2]
        half = np.sqrt(middle**2 - dual[..., (0, 1), (0, 1)] / dual[..., 2:, 2])
        bounds = np.concatenate([middle - half, middle + half], axis=-1)
        if is_box.any():
            corners = centres[..., None] + axes @ (2.0 * np.indices((2, 2, 2)).reshape(3, 8) - 1)
            pixels = corners[..., :2, :] / corners[..., 2:, :]
            bounds = np.where(is_box[:, None], np.concatenate([pixels.min(-1), pixels.max(-1)], -1), bounds)
    everything = np.array([-1e6, -1e6, 1e6, 1e6])
    bounds[heights[..., 4] <= reaches[..., 4] * 1.001] = everything
    bounds[(heights < -reaches).any(axis=-1)] = -everything
    return bounds
