"""The buffers and steps from a captured frame to the canvas, and from there to a network's inputs."""

from typing import Any, Dict, List, NamedTuple, Optional, Tuple

import numpy as np
from numpy import float32, int32, uint8, uint16

from ..program import KernelLaunch
from ..simt import WARP
from . import flow, inputs, resize
from .flow import CELL, PAD

LEVELS = 4
_GREY, _RGB = [[1, 2, 1]], [[0, 0, 4], [0, 4, 0], [4, 0, 0]]


class Letterbox(NamedTuple):
    """How a frame lies on the canvas: whole, in the middle, and with square pixels."""

    frame_size: Tuple[int, int]  # width, height
    canvas_size: Tuple[int, int]

    @property
    def scale(self) -> float:
        """Frame pixels to a canvas pixel."""
        return max(frame / canvas for frame, canvas in zip(self.frame_size, self.canvas_size))

    def on_frame(self, canvas_px: Any, axis: int) -> Any:
        return (canvas_px - (self.canvas_size[axis] - 1) / 2) * self.scale + (self.frame_size[axis] - 1) / 2

    def on_canvas(self, frame_px: np.ndarray, axis: int) -> np.ndarray:
        return (frame_px - (self.frame_size[axis] - 1) / 2) / self.scale + (self.canvas_size[axis] - 1) / 2

    def centres_px(self, axis: int) -> np.ndarray:
        return self.on_frame(np.arange(self.canvas_size[axis]), axis)

    def sampled(self, image: np.ndarray) -> np.ndarray:
        """The nearest element of [y, x, ...] to each pixel of the canvas."""
        x, y = (np.clip(np.rint(self.centres_px(i)), 0, self.frame_size[i] - 1).astype(int) for i in (0, 1))
        return image[np.ix_(y, x)]

    def seen(self, mask: Optional[np.ndarray] = None) -> np.ndarray:
        """uint8 [y, x] of the canvas: 1 where the frame lies and `mask` does not hide it."""
        x, y = (
            np.abs(self.centres_px(i) + 0.5 - size / 2) < size / 2 for i, size in enumerate(self.frame_size)
        )
        return (np.outer(y, x) & (True if mask is None else self.sampled(mask) == 0)).astype(uint8)


def resize_steps(
    captured: np.ndarray, letterbox: Letterbox, source_px: Optional[np.ndarray], canvas: np.ndarray
) -> List[KernelLaunch]:
    """The steps from [y, 3x + channel] to a grey or an RGB canvas, rectified if `source_px` is given."""
    (width, height), rows = letterbox.frame_size, canvas.shape[1]
    across = resize.filter_taps(letterbox.centres_px(0), letterbox.scale, width, resize.RUN)
    down = resize.filter_taps(letterbox.centres_px(1), letterbox.scale, height, 1)
    mixes = np.array(_GREY if len(canvas) == 1 else _RGB, int32)
    scratch = np.zeros((rows, 3 * width), uint16), np.zeros((rows, width + resize.RUN), int32)
    shrunk = canvas if source_px is None else np.zeros_like(canvas)
    steps = [KernelLaunch(resize.area_resize, (captured, mixes, *down, *across, *scratch, shrunk), rows, 256)]
    if source_px is not None:
        distorted_px = np.nan_to_num(letterbox.sampled(source_px))
        sources = np.stack([letterbox.on_canvas(distorted_px[..., axis], axis) for axis in (0, 1)], axis=-1)
        sources = np.clip(256 * sources, 0, 256 * (np.array(letterbox.canvas_size) - 1) - 1).astype(int32)
        steps.append(KernelLaunch(resize.remap, (shrunk, sources, canvas), rows, 5 * WARP))
    return steps


class InputSteps(NamedTuple):
    """Steps that read a canvas and a tick, and leave a network's inputs in `tensors`, by name."""

    steps: List[KernelLaunch]
    tensors: Dict[str, np.ndarray]


def appearance_steps(canvas: np.ndarray, seen: np.ndarray) -> InputSteps:
    """The input of the paper's network: the picture itself."""
    picture = np.zeros(canvas.shape, float32)
    return InputSteps(
        [KernelLaunch(resize.normalise, (canvas, seen, picture), len(seen), 256)], {"picture": picture}
    )


class _Level:
    """The buffers of one pyramid level."""

    def __init__(self, seen: np.ndarray, number: int) -> None:
        height, width = (side >> number for side in seen.shape)
        self.rows, self.columns, side = height // CELL, width // CELL, CELL << number
        shown = seen.reshape(self.rows, side, self.columns, side).mean(axis=(1, 3))
        self.seen = (shown > (0.4 if number else 0.9)).astype(float32)
        self.now, self.before = (np.zeros((height + 2 * PAD, width + 2 * PAD), float32) for _ in range(2))
        self.residual = np.zeros((height, width), float32)
        self.cells = np.zeros((self.rows, self.columns, flow.CELL_FIELDS), float32)
        self.flow = np.zeros((3, self.rows, self.columns), float32)
        self.y_px, self.x_px = (
            side * (index - (count - 1) / 2) for index, count in zip(np.indices(shown.shape), shown.shape)
        )

    def basis(self, focal_px: float, reach_px: float) -> np.ndarray:
        """The flow of each term of the camera's motion. Roll and zoom are in pixels at radius `reach_px`."""
        x, y = self.x_px.ravel(), self.y_px.ravel()
        xx, xy, yy = np.array([x * x, x * y, y * y]) / focal_px**2
        terms = [(1 + xx, xy), (xy, 1 + yy), (-y / reach_px, x / reach_px), (x / reach_px, y / reach_px)]
        return np.array(terms, float32)

    def compare_step(self, coarser: np.ndarray, gain: np.ndarray) -> KernelLaunch:
        arguments = self.now, self.before, self.seen, coarser, gain, self.cells, self.residual
        return KernelLaunch(flow.compare, arguments, self.rows, 2 * WARP)

    def flow_steps(self, coarser: np.ndarray, gain: np.ndarray) -> List[KernelLaunch]:
        return [
            self.compare_step(coarser, gain),
            KernelLaunch(flow.solve, (self.cells, self.flow), self.rows, 2 * WARP),
        ]


def motion_steps(canvas: np.ndarray, seen: np.ndarray, focal_px: float, tick: np.ndarray) -> InputSteps:
    """The inputs of the default network. The canvas is grey, and its sides are multiples of 32."""
    height, width = seen.shape
    full, half, quarter, eighth = levels = [_Level(seen, number) for number in range(LEVELS)]
    steps = [KernelLaunch(flow.load, (canvas, full.now, full.before), len(full.now), 2 * WARP)]
    for finer, level in zip(levels, levels[1:]):
        steps.append(KernelLaunch(flow.halve, (finer.now, level.now, level.before), len(level.now), 2 * WARP))

    still, gain, camera_motion = (
        np.zeros_like(eighth.flow),
        np.ones(1, float32),
        np.zeros(flow.CAMERA_TERMS, float32),
    )
    steps += [
        eighth.compare_step(still, np.ones(1, float32)),
        KernelLaunch(flow.estimate_gain, (eighth.cells, gain), 1),
    ]
    steps += eighth.flow_steps(still, gain) + quarter.flow_steps(eighth.flow, gain)
    steps += [*half.flow_steps(quarter.flow, gain), KernelLaunch(flow.estimate_gain, (half.cells, gain), 1)]
    steps += full.flow_steps(half.flow, gain)
    tolerances, residual = np.array(flow.TOLERANCES_PX, float32), np.zeros((3, half.seen.size), float32)
    steps.append(
        KernelLaunch(
            flow.fit_camera_motion,
            (half.flow, half.basis(focal_px, width / 2), tolerances, residual, camera_motion),
            1,
        )
    )

    basis, trail = full.basis(focal_px, width / 2), np.zeros_like(full.now)
    change, carried = np.zeros_like(full.residual), np.zeros_like(full.residual)
    picture, camera = (
        np.zeros((inputs.PICTURE_PLANES, height, width), float32),
        np.zeros(inputs.CAMERA_FIELDS, float32),
    )
    speeds, field = (
        np.zeros((planes, *full.seen.shape), float32) for planes in (inputs.STRETCH, inputs.FIELD_PLANES)
    )
    field[inputs.SEEN :] = full.seen, full.x_px / (width / 2), full.y_px / (width / 2)
    aligned = full.now, full.before, trail, full.seen, basis, camera_motion, gain, change, carried
    steps += [
        KernelLaunch(inputs.align, aligned, full.rows, 2 * WARP),
        KernelLaunch(
            inputs.write_picture,
            (full.now, change, full.residual, carried, tick, trail, picture),
            height,
            5 * WARP,
        ),
        KernelLaunch(inputs.derotate, (full.flow, basis, camera_motion, tick, speeds), full.rows, 2 * WARP),
        KernelLaunch(
            inputs.write_field, (speeds, full.flow, camera_motion, tick, field, camera), full.rows, 2 * WARP
        ),
    ]
    return InputSteps(steps, {"picture": picture, "field": field, "camera": camera})
