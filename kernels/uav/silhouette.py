"""Segments a drone in its ROI by the colours that the border lacks, and takes its moments. CPU only."""

import math

import numpy as np

from ..simt import helper, kernel

ROI_WIDTH, ROI_HEIGHT = 32, 20
BORDER_PIXELS = 2 * (ROI_WIDTH + ROI_HEIGHT) - 4
_MIN_CONTRAST = 18.0  # grey levels, summed over the channels
_MIN_FILL = 0.2  # of the ellipse with its moments; less is scattered noise


@helper
def _colour_distance(roi: np.ndarray, y: int, x: int, blue: float, green: float, red: float) -> float:
    return abs(roi[y, x, 0] - blue) + abs(roi[y, x, 1] - green) + abs(roi[y, x, 2] - red)


@helper
def _distance_to_border(roi: np.ndarray, border: np.ndarray, distances: np.ndarray) -> None:
    """Computes the L1 distance from each pixel's colour to the nearest colour on the ROI's border."""
    count = 0
    for y in range(ROI_HEIGHT):
        for x in range(0, ROI_WIDTH, ROI_WIDTH - 1 if 0 < y < ROI_HEIGHT - 1 else 1):
            for channel in range(3):
                border[channel, count] = roi[y, x, channel]
            count += 1
    blues, greens, reds = border[0], border[1], border[2]
    for y in range(ROI_HEIGHT):
        for x in range(ROI_WIDTH):
            blue, green, red = np.int16(roi[y, x, 0]), np.int16(roi[y, x, 1]), np.int16(roi[y, x, 2])
            nearest = np.int16(765)
            for i in range(BORDER_PIXELS):
                off = abs(np.int16(blues[i] - blue)) + abs(np.int16(greens[i] - green))
                nearest = min(nearest, np.int16(off + abs(np.int16(reds[i] - red))))
            distances[y, x] = nearest


@kernel
def moments(roi: np.ndarray, border: np.ndarray, distances: np.ndarray) -> tuple:
    """Returns the silhouette's centroid, from the ROI's centre, and its sigmas; zeros if there is none."""
    _distance_to_border(roi, border, distances)
    mass = blue = green = red = contrast = 1e-9
    for y in range(ROI_HEIGHT):
        for x in range(ROI_WIDTH):
            central = 1 - ((2 * x + 1) / ROI_WIDTH - 1) ** 2 - ((2 * y + 1) / ROI_HEIGHT - 1) ** 2
            weight = (distances[y, x] * max(central, 0.0)) ** 4
            mass, contrast = mass + weight, contrast + weight * distances[y, x]
            blue, green = blue + weight * roi[y, x, 0], green + weight * roi[y, x, 1]
            red += weight * roi[y, x, 2]
    blue, green, red, contrast = blue / mass, green / mass, red / mass, contrast / mass
    mass = sum_x = sum_y = sum_xx = sum_yy = sum_xy = 1e-9
    for y in range(ROI_HEIGHT):
        for x in range(ROI_WIDTH):
            # A pixel that the drone half covers lies half way between its colour and the background's.
            covered = distances[y, x] / (
                distances[y, x] + _colour_distance(roi, y, x, blue, green, red) + 1e-3
            )
            covered = max(covered, 0.7 * distances[y, x] / contrast)  # a drone may have a second colour
            weight = min(max((covered - 0.25) / 0.45, 0.0), 1.0)
            dx, dy = x - (ROI_WIDTH - 1) / 2, y - (ROI_HEIGHT - 1) / 2
            mass, sum_x, sum_y = mass + weight, sum_x + weight * dx, sum_y + weight * dy
            sum_xx, sum_yy = sum_xx + weight * dx * dx, sum_yy + weight * dy * dy
            sum_xy += weight * dx * dy
    dx, dy = sum_x / mass, sum_y / mass
    sigma_x, sigma_y = math.sqrt(abs(sum_xx / mass - dx * dx)), math.sqrt(abs(sum_yy / mass - dy * dy))
    ellipse = 4 * math.pi * math.sqrt(abs((sigma_x * sigma_y) ** 2 - (sum_xy / mass - dx * dy) ** 2))
    if contrast < _MIN_CONTRAST or mass < _MIN_FILL * ellipse:
        return 0.0, 0.0, 0.0, 0.0
    return dx, dy, sigma_x, sigma_y
