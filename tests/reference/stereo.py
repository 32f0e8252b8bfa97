"""The default detector's kernels in plain NumPy, over images of [y, x, channel] and maps of [row, column]."""

import cv2
import numpy as np
from jink.kernels import records, resampling
from jink.kernels.records import CELL
from jink.kernels.stereo import change, depth, proposals


def box_means(image, side):
    """Rounded half up."""
    height, width = image.shape[0] // side, image.shape[1] // side
    boxes = image[: height * side, : width * side].reshape(height, side, width, side, *image.shape[2:])
    return np.floor(boxes.mean(axis=(1, 3)) + 0.5).astype(int)


def downscale(image, scale, gains):
    """Blue, green, red and grey."""
    small = box_means(image, scale)
    balanced = np.minimum(np.floor(small * np.floor(gains) / resampling.UNIT_GAIN + 0.5), 255)
    colour = np.where(small >= resampling._SATURATED, small, balanced)
    return np.dstack([colour, np.floor(colour @ [0.25, 0.5, 0.25] + 0.5)]).astype(int)


def edges(grey):
    gradients = np.pad(grey[:, 2:].astype(int) - grey[:, :-2], ((0, 0), (1, 1)))
    return np.clip(gradients, -resampling.MAX_GRADIENT, resampling.MAX_GRADIENT) + resampling.MAX_GRADIENT


def in_bands(image):
    """Each row of cells laid after the one above it."""
    return np.hstack(np.split(image, len(image) // CELL))


def pyramid(grey):
    levels = [grey]
    while len(levels) < resampling.LEVELS:
        levels.append(box_means(levels[-1], 2))
    return levels


def costs(left_grey, right_grey, slots):
    """[slot, cell]. A match that runs off a row's end goes on into the next band."""
    left, right = in_bands(edges(left_grey)), in_bands(edges(right_grey))
    padded = np.pad(right, ((0, 0), (slots, slots)), constant_values=resampling.MAX_GRADIENT)
    shifted = [np.roll(padded, slot - 1, axis=1)[:, slots:-slots] for slot in range(slots)]
    return np.abs(left - np.array(shifted)).reshape(slots, CELL, -1, CELL).sum(axis=(1, 3))


def depths(costs, across):
    """For each cell its disparity, the slot of that, and how clear it is (zero or less for not at all)."""
    padded = np.pad(costs, ((0, 0), (across + 1, across + 1)))
    around = sum(np.roll(padded, y * across + x, axis=1) for y in (-1, 0, 1) for x in (-1, 0, 1))
    return np.array([_best_match(curve) for curve in around[:, across + 1 : -across - 1].T.tolist()]).T


def _best_match(curve):
    best, found, disparity = depth._MAX_COST, 0, 0.0
    for slot, (before, cost, after) in enumerate(zip(curve, curve[1:], curve[2:]), 1):
        rise, valley = max(before, after) - cost, cost - abs(before - after) // 2
        if before >= cost < after and valley + valley // 8 + rise // 4 + rise // 8 + depth._NOISE // 2 < best:
            best, found, disparity = valley, slot, max(slot - 1 + (before - after) / (2 * rise + 1), 0)
    usual = 32 * np.mean([cost // 32 for cost in curve[1:-1]])
    return disparity, found, int(usual) - 2 * best - depth._NOISE


def balanced_gains(left, right, disparities, gains):
    down, across = disparities.shape
    sums = np.full((2, 3), depth._PRIOR_SUM)
    for row in np.arange(1, 2 * depth._SAMPLES_DOWN, 2) * down // (2 * depth._SAMPLES_DOWN):
        for column in np.arange(1, 2 * depth._SAMPLES_ACROSS, 2) * across // (2 * depth._SAMPLES_ACROSS):
            if disparities[row, column] >= 0:
                x, y = CELL * column + CELL // 2, CELL * row + CELL // 2
                pair = np.array(
                    [left[y, x, :3], right[y, max(x - int(disparities[row, column] + 0.5), 0), :3]]
                )
                sums += pair * (pair.max(axis=0) < depth._SATURATED)
    return np.clip(gains * sums[0] / sums[1], resampling.UNIT_GAIN // 2, 2 * resampling.UNIT_GAIN - 1)


def reproject(x, y, inverse_depth, motion, optics):
    focal, centre_x, centre_y = (
        float(optics[i]) for i in (records.FOCAL, records.CENTRE_X, records.CENTRE_Y)
    )
    rotation, translation = (
        np.float64(motion[first : first + 3]) for first in (records.ROTATION, records.TRANSLATION)
    )
    ray = (
        cv2.Rodrigues(rotation)[0] @ [(x - centre_x) / focal, (y - centre_y) / focal, 1]
        + translation * inverse_depth
    )
    return np.array([centre_x, centre_y]) + focal * ray[:2] / ray[2]


def _excess(tile, other, x, y, light):
    """Over the four pixels of `other` that lie around each of the tile's, when its corner is at (x, y)."""
    height, width = tile.shape[:2]
    if not (0 <= x < other.shape[1] - width and 0 <= y < other.shape[0] - height):
        return 0
    four = np.array([other[int(y) + j :, int(x) + i :][:height, :width] for j in (0, 1) for i in (0, 1)], int)
    weights = np.outer([1 - y % 1, y % 1], [1 - x % 1, x % 1]).ravel() * light
    then = np.minimum(np.floor(np.tensordot(weights, four, 1)), 255)
    return np.clip(np.abs(tile - then) - np.ptp(four, axis=0) // 4 - change._NOISE, 0, change._MAX_CHANGE)


def _tiles(inverse_depth):
    for row, pair in np.ndindex(inverse_depth.shape[0], inverse_depth.shape[1] // 2):
        x, y = 2 * CELL * pair, CELL * row
        yield x, y, np.s_[y : y + CELL, x : x + 2 * CELL], row * inverse_depth.shape[1] + 2 * pair


def changes(left, before, inverse_depth, motion, optics):
    changed, middle = np.zeros(left.shape, int), np.array([CELL - 0.5, CELL / 2 - 0.5])
    for x, y, tile, cell in _tiles(inverse_depth):
        near = float(max(*inverse_depth.flat[cell : cell + 2], 0))
        corner = reproject(*(middle + np.array([x, y])), near, motion, optics) - middle
        changed[tile] = _excess(left[tile], before, *corner, float(motion[records.GAIN]))
    return changed


def stereo_residuals(left, right, disparities, frame):
    changed, cells = np.zeros(left.shape, int), disparities.ravel()
    ends = np.arange(change.STRIPS + 1) * (disparities.shape[1] // 2) // change.STRIPS
    for x, y, tile, cell in _tiles(disparities):
        if ends[frame % change.STRIPS] - 1 <= x // (2 * CELL) <= ends[frame % change.STRIPS + 1]:
            disparity = max(cells[cell : cell + 2])
            if disparity < 0:
                disparity = max(*cells.take([cell - 2, cell + 3], mode="clip"), 0)
            changed[tile] = _excess(left[tile], right, x - float(disparity), y, 1)
    return cell_sums(changed)


def cell_sums(image):
    return image.reshape(len(image) // CELL, CELL, -1, CELL * image.shape[2]).sum(axis=(1, 3), dtype=int)


def _ring(cells, y, x, reach):
    return np.delete(np.pad(cells, reach, "edge")[y::reach, x::reach][:3, :3], 4)


def _is_peak(scores, y, x):
    return scores[y - 1 : y + 2, x - 1 : x + 2].argmax() == 4


def listed_proposals(motion_energy, stereo_residual, disparities, confidence, nearest_slot):
    """For each cue, a set of (score, cell)."""
    lists = [set() for _ in range(proposals.CUES)]
    for y, x in np.argwhere(nearest_slot[1:-1, 1:-1] > 1) + 1:
        cell = y * motion_energy.shape[1] + x
        for cue, scores in ((proposals.MOTION, motion_energy), (proposals.RESIDUAL, stereo_residual)):
            if scores[y, x] >= proposals._MIN_ENERGY and _is_peak(scores, y, x):
                lists[cue].add((256 * int(scores[y, x]) // (64 + _ring(scores, y, x, 3).sum() // 2), cell))
        limit = 0.85 * disparities[y, x] - 0.7
        alone = any((_ring(disparities, y, x, reach) > limit).sum() <= 1 for reach in (4, 9))
        if _is_peak(confidence, y, x) and limit > 0 and alone:
            lists[proposals.DEPTH].add((confidence[y, x], cell))
    return lists
