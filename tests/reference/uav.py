"""The default spotter's kernels in plain NumPy."""

import numpy as np


def blocks(plane):
    """The 2 x 2 blocks, as [y, x, 4]."""
    height, width = plane.shape[0] // 2, plane.shape[1] // 2
    return (
        plane[: 2 * height, : 2 * width].reshape(height, 2, width, 2).swapaxes(1, 2).reshape(height, width, 4)
    )


def appearance(image):
    """The half-size grey image, and the first eight planes of cells."""
    whole = image[: len(image) // 4 * 4, : image.shape[1] // 4 * 4].astype(int)
    blue, green, red = (blocks(whole[..., channel]).sum(2) for channel in range(3))
    grey = (blue + 2 * green + red + 2) >> 2
    small = np.array([grey, blue - ((red + green) >> 1), red - green])
    padded = np.pad(small, ((0, 0), (1, 1), (1, 1)), "edge")
    left, right, up, down = (
        padded[:, 1:-1, :-2],
        padded[:, 1:-1, 2:],
        padded[:, :-2, 1:-1],
        padded[:, 2:, 1:-1],
    )
    edges = abs(left - right) + abs(up - down)
    fine = abs(left + right - 2 * small) + abs(up + down - 2 * small)
    slopes = np.array([abs(left - right)[0], np.maximum(edges[0], edges[1:].max(0) >> 1), fine[0]])
    slopes[..., [0, -1]] = 0
    sums = [blocks(each).sum(2) for each in (*small, *slopes)]
    return grey, np.array([*sums[:4], -4 * blocks(grey).min(2), 4 * blocks(grey).max(2), *sums[4:]])


def halved(cells):
    return np.array(
        [
            blocks(plane).max(2) if n in (4, 5) else (blocks(plane).sum(2) + 2) >> 2
            for n, plane in enumerate(cells)
        ]
    )


def motion(grey, earlier, shifts):
    """The three planes of motion, from the two earlier grey images."""
    height, width = grey.shape
    plain, beyond = [], []
    for then, (across, down, brighter) in zip(earlier, shifts):
        y, x = np.indices(grey.shape) + np.array([down, across])[:, None, None]
        seen = (y >= 0) & (y < height) & (x >= 1) & (x < width - 1)
        steps = ((0, 0), (0, 1), (0, -1), (1, 0), (-1, 0))
        near = np.array([then[np.clip(y + v, 0, height - 1), np.clip(x + u, 0, width - 1)] for v, u in steps])
        level = grey - brighter
        plain.append(np.ma.masked_where(~seen, abs(level - near[0])))
        beyond.append(np.ma.masked_where(~seen, abs(level - np.clip(level, near.min(0), near.max(0)))))
    plain, beyond = np.ma.array(plain), np.ma.array(beyond)
    return np.array([blocks(each.filled(0)).sum(2) for each in (plain.min(0), beyond.min(0), plain.sum(0))])


def windows(plane, side):
    return np.lib.stride_tricks.sliding_window_view(np.pad(plane, side // 2, "edge"), (side, side))


def saliency(cells, floor):
    ratios = []
    for plane, noise in ((cells[6], floor), (cells[10], 2 * floor)):
        core, whole = (windows(plane, side).sum((2, 3)) for side in (3, 7))
        ratios.append(core / 9 / ((whole - core) / 40 + noise))
    return np.maximum(*ratios)


def peaks(saliency):
    return np.argwhere((saliency >= 1.5) & (saliency == windows(saliency, 3).max((2, 3))))


def features(cells, y, x, statistics):
    """All but the last three, which say where the candidate came from."""
    dark, span = statistics[:2]
    floor = 8 + 0.005 * span
    window = np.array([windows(plane, 13)[y, x] for plane in cells]).astype(float)
    taps, cores = 6 + np.array([-3, -1, 0, 1, 3]), window[:, 5:8, 5:8]
    rims = np.hstack([window[:, 3, taps], window[:, 9, taps], window[:, taps, 3], window[:, taps, 9]])
    core, peak, rim, high, low = cores.mean((1, 2)), cores.max((1, 2)), rims.mean(1), rims.max(1), rims.min(1)
    contrast, edge, darker, brighter = peak[5] + peak[4] + floor, core[6] + floor, *(peak - high)[4:6]
    found = [rim[0], (rim[0] - dark) / span, (core - rim)[0] / span, (high - low)[0] / contrast]
    found += [each / span for n in (1, 2) for each in (rim[n], core[n] - rim[n])]
    found += [(rim[0] + peak[4]) / span, (peak[5] - rim[0]) / span, (peak[5] - rim[0]) / contrast]
    found += [darker / contrast, brighter / contrast, contrast / span, max(darker, brighter) / contrast]
    found += [core[3] / edge, rim[3] / (rim[6] + floor), peak[6] / contrast]
    found += [edge / (statistics[2] + floor), core[8] / (statistics[3] + floor)]
    for n in range(6, 11):
        found += [core[n] / span, core[n] / (rim[n] + floor), peak[n] / (high[n] + floor)]
        found += [core[n] / edge, rim[n] / span, peak[n] / (core[n] + floor)]
    for gap, step, pooled in ((2, 1, np.mean), (4, 1, np.max), (6, 2, np.mean)):
        line = 6 + step * np.arange(-2, 3)
        found += [pooled(window[6, 6 + side, line]) / edge for side in (-gap, gap)]
        found += sorted(pooled(window[6, line, 6 + side]) / edge for side in (-gap, gap))
    return np.array([*found, max(found[50:54]), found[55] - max(found[54], found[57])])
