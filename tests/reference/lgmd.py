"""The binocular LGMD's equations 1 to 16, as printed, in float64."""

from fractions import Fraction

import numpy as np

W_INHIBIT = np.array([[0.125, 0.25, 0.125], [0.25, 0, 0.25], [0.125, 0.25, 0.125]])
W_EXCITE = np.ones((3, 3)) / 9


def convolve(image, weights):
    height, width = image.shape
    padded = np.pad(image, 1)
    return sum(weights[i, j] * padded[i : i + height, j : j + width] for i in range(3) for j in range(3))


def g_layers(frames):
    """One eye's G layer, before its threshold, for each grey frame."""
    last, p = frames[0].astype(float), np.zeros(frames[0].shape)
    for frame in frames:
        inhibition = convolve(p, W_INHIBIT)
        p = frame - last + p / (1 + np.e)
        last = frame.astype(float)
        s = np.maximum(np.abs(p) - 0.3 * np.abs(inhibition), 0)
        ce = convolve(s, W_EXCITE)
        yield s * ce / (ce.max() / 4 + 0.01)


def threshold(g):
    return np.where(g >= 30, g, 0)


def match(left, right, disparities):
    width = left.shape[1]
    return np.array([np.sum(left[:, d:] * right[:, : max(width - d, 0)]) for d in range(disparities)])


def disparities(lefts, rights, count):
    """DP for each frame; 0 where nothing matches."""
    pairs = zip(g_layers(lefts), g_layers(rights))
    return [int(match(threshold(left), threshold(right), count).argmax()) for left, right in pairs]


def alarms(disparities_px, warning_frames=15):
    """Depths are exact, in units of the baseline times the focal length."""
    depths = [Fraction(1, disparity) if disparity else None for disparity in disparities_px]
    pairs = zip([None, *depths], depths)
    return [bool(last and now and now < warning_frames * (last - now) and now < last) for last, now in pairs]
