"""The flow's and the one-camera detector's kernels in plain NumPy, and pictures whose motion is known."""

import cv2
import numpy as np
from reference import drawn


def picture(texture, shift=(0, 0), zoom=1.0, focus=(0, 0), discs=(), light=1.0):
    """The texture enlarged about `focus` and then shifted, behind discs of (x, y, radius)."""
    middle = np.add(focus, 128)
    enlarged = cv2.warpAffine(
        texture, cv2.getRotationMatrix2D(tuple(map(float, middle)), 0, zoom), texture.shape[1::-1]
    )
    return drawn.pair(enlarged, 0, [drawn.Disc(*disc, 0) for disc in discs], shift, light)[0]


def stacked(grey):
    return np.stack([grey[r : len(grey) - 3 + r] for r in range(4)], axis=2).reshape(len(grey) - 3, -1)


def filled(flows, information, coarser):
    """`flows` is [row, column, 2] and `information` [row, column, 2, 2]. Returns [2, row, column]."""
    rows, columns = flows.shape[:2]
    upsampled_flow = 2 * cv2.resize(np.dstack(coarser), None, fx=2, fy=2)[:rows, :columns]
    lent = information * (2 / (2 + np.trace(information, axis1=2, axis2=3)))[..., None, None]
    result = np.zeros((2, rows, columns))
    for row, column in np.ndindex(rows, columns):
        votes = [
            (information[row, column], flows[row, column]),
            (0.3 * np.eye(2), upsampled_flow[row, column]),
        ]
        for y in np.clip([row - 1, row, row + 1], 0, rows - 1):
            votes += [(lent[y, x], flows[y, x]) for x in range(max(column - 1, 0), min(column + 2, columns))]
        result[:, row, column] = np.linalg.solve(sum(a for a, _ in votes), sum(a @ u for a, u in votes))
    return result


def background_flow(flow):
    _, rows, columns = flow.shape
    samples = np.array([flow[:, np.clip(np.arange(rows) + step, 0, rows - 1)] for step in (-6, -3, 0, 3, 6)])
    left, right = (flow[:, :, np.clip(np.arange(columns) + step, 0, columns - 1)] for step in (-6, 6))
    samples[0, :, :6], samples[1, :, :3] = left[:, :6], right[:, :3]
    return np.median(samples, axis=0)


def merge(a, b, threshold):
    """Equations 8 to 10, for flows given as (end, start)."""
    if any(np.linalg.norm(p - q) <= threshold for p in a for q in b):
        return True
    radii = [np.linalg.norm(flow[0] - flow[1]) / 2 for flow in (a, b)]
    return np.linalg.norm(a.mean(axis=0) - b.mean(axis=0)) + 1e-3 < abs(radii[0] - radii[1])


def clustered(flows, threshold):
    """Algorithm 3: merges groups until a whole search merges none. Returns sets of the flows' numbers."""
    groups = [{number} for number in range(len(flows))]
    while True:
        for a, b in ((a, b) for i, a in enumerate(groups) for b in groups[:i]):
            if any(merge(flows[i], flows[j], threshold) for i in a for j in b):
                b |= a
                groups.remove(a)
                break
        else:
            return groups


def shared_flow(flows, weights):
    mean = np.average(flows, axis=0, weights=weights)
    for _ in range(3):
        mean = np.average(flows, axis=0, weights=weights / (1 + ((flows - mean) ** 2).sum(axis=1) / 12) ** 2)
    return mean


def divergence(derotated, reach, elapsed_s):
    """Each block's divergence, where all have texture."""
    rates = np.full(derotated.shape[1:], -np.inf)
    for row, column in np.ndindex(*np.maximum(np.subtract(rates.shape, 2 * reach), 0)):
        x, y = derotated[:2, row : row + 2 * reach + 1 : reach, column : column + 2 * reach + 1 : reach]
        across, down = (x[:, 2] - x[:, 0]).sum(), (y[2] - y[0]).sum()
        off_centre = max(0.3 * max(abs(x.sum()), abs(y.sum())) - (across + down) / 2, 0)
        rates[row + reach, column + reach] = (min(across, down) - off_centre) / (48 * reach * elapsed_s)
    return rates
