"""The three dehazers in plain NumPy and float64, as docs/researcher/haze.md gives them."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view


def windows(image, down, across):
    padded = np.pad(image, ((down, down), (across, across)), "reflect")
    return sliding_window_view(padded, (2 * down + 1, 2 * across + 1))


def gaussian(sigma, reach):
    taps = np.exp(-(np.arange(-reach, reach + 1) ** 2) / (2 * sigma**2))
    return taps / taps.sum()


def blur(image, down, across=None):
    across = down if across is None else across
    return windows(image, len(down) // 2, len(across) // 2) @ across @ down


def box(image, reach):
    even = np.full(2 * reach + 1, 1 / (2 * reach + 1))
    return blur(blur(image, even, np.ones(1)), np.ones(1), even)


def mean_of_top(rank, worth, count):
    """Pixels that tie for the last place share it."""
    last = np.sort(rank)[-int(np.ceil(count))]
    return (worth[rank > last].sum() + (count - (rank > last).sum()) * worth[rank == last].mean()) / count


def grey_of(light):
    return light @ [0.114, 0.587, 0.299]


def recovered(light, rough, air):
    grey = grey_of(light)
    slope = (box(grey * rough, 30) - box(grey, 30) * box(rough, 30)) / (
        box(grey**2, 30) - box(grey, 30) ** 2 + 0.001
    )
    through = box(slope, 30) * grey + box(box(rough, 30) - slope * box(grey, 30), 30)
    return 255 * ((light - air) / np.clip(through, 0.1, 1)[..., None] + air)


def dark_channel(image):
    light = image / 255
    dark = windows(light.min(axis=2), 7, 7).min(axis=(2, 3))
    air = mean_of_top(dark.ravel(), light.mean(axis=2).ravel(), min(300, dark.size))
    return np.minimum(np.abs(recovered(light, 1 - 0.7 * dark / air, air)), 255)


def published(image):
    light, most, least = image / 255, image.max(axis=2).astype(int), image.min(axis=2).astype(int)
    on, off = (blur(1 / (1 + np.exp(-7 * (each / 255 - 0.5))), gaussian(1.4, 3)) for each in (most, least))
    on, off = windows(on, 7, 7).max(axis=(2, 3)), windows(off, 7, 7).min(axis=(2, 3))
    off = off + blur(off, gaussian(0.8, 3)) - blur(off, gaussian(0.7, 3))
    flat = windows(grey_of(light), 7, 7).std(axis=(2, 3)) < 0.08
    sky = (most / 255 > 0.65) & (10 * (most - least) < most) & flat
    among = on[sky] if sky.mean() >= 0.01 else on.ravel()
    air = mean_of_top(among, among, max(0.05 * among.size, 1))
    soft = blur(sky.astype(float), gaussian(5, 15))
    return np.clip(recovered(light, 0.65 * soft + (1 - soft) * (1 - 0.98 * off / air), air), 0, 255)


def cells_of(image):
    """The OFF and the ON of each colour, as [row, column, colour]."""
    height, width = image.shape[:2]
    down, across = (max(round(side / max(max(width, height) / 40, 4)), 2) for side in (height, width))
    means = (sliding_window_view(image.astype(int), (2, 2), (0, 1)).sum(axis=(3, 4)) + 2) // 4
    off, on = np.zeros((2, down, across, 3))
    for row, column in np.ndindex(down, across):
        top, end = row * height // down, (row + 1) * height // down
        pairs = min((end - top) // 2, 8)
        rows = means[top + np.arange(pairs) * (end - top) // pairs]
        cell = rows[:, column * width // across : (column + 1) * width // across - 1]
        off[row, column], on[row, column] = cell.min(axis=(0, 1)), cell.max(axis=(0, 1))
    return off, on


def veil_of(off, on):
    """Each cell's stretch, and the airlight."""
    dark, colour, contrast = off.min(axis=2), np.ptp(off, axis=2), np.maximum((on - off).mean(axis=2) - 4, 0)
    black = np.pad(on.max(axis=2) <= 6, 1, constant_values=True)
    by_a_bar = black[:-2, 1:-1] | black[2:, 1:-1] | black[1:-1, :-2] | black[1:-1, 2:]
    say = contrast**2 / (contrast**2 + 68**2) * ~(by_a_bar & (off.max(axis=2) <= 6))
    floor = np.average((dark + 4) ** -4, weights=say) ** -0.25 - 4
    colours = np.average(colour, weights=say)
    murk = np.average(dark - 0.85 * contrast, weights=say) - 1.45 * max(colours, 20 * (1 - colours))
    depth = np.clip((murk - 1.05 * floor) / 33 + 2, 0, 1)

    sky = np.average((off + on).reshape(-1, 3) / 2, 0, np.maximum(dark - dark.max() + 20, 0).ravel())
    by_range = 255 * max(floor, 20) / (255 - on.max() + max(floor, 20))
    level = 0.27 * sky.mean() + 0.43 * max(on.min(axis=2).max(), sky.mean()) + 0.265 * by_range
    level += depth * np.clip(1.5 - floor / 50, 0, 1) * (0.97 * sky.mean() - level)
    air = np.clip(level, 0.97 * sky.mean(), 255) * (0.3 + 0.7 * sky / sky.mean())

    said, pooled = (
        blur(each, gaussian(2, 5), gaussian(4, 10)) for each in (say * np.maximum(dark - colour / 4, 0), say)
    )
    veil = np.maximum(
        1.1 * floor - 29 + (0.15 + depth) * ((said + 0.003 * floor) / (pooled + 0.003) - floor), 0
    )
    trust = np.clip((sky.min() / sky.max() - 0.55) / 0.15, 0, 1) * say.mean() / (say.mean() + 0.001)
    return 1 / np.maximum(1 - trust * veil / air.min(), 1 / 2.75) - 1, air


def restored(image, stretch, air):
    for axis, size in enumerate(image.shape[:2]):
        centres = (np.arange(stretch.shape[axis]) + 0.5) * size / stretch.shape[axis] - 0.5
        spread = np.array([np.interp(np.arange(size), centres, one) for one in np.eye(len(centres))])
        stretch = stretch @ spread if axis else spread.T @ stretch
    stretch = np.minimum(stretch, 1 / (1 - 0.9 * np.minimum((image / air).min(axis=2), 1)) - 1)[..., None]
    shade = image.sum(axis=2, keepdims=True) / air.sum() * air
    tinted = ((image - shade) ** 2).sum(axis=2, keepdims=True)
    return np.clip(image + stretch * (shade - air + (image - shade) * tinted / (tinted + 13**2)), 0, 255)


def veil(image):
    return restored(image, *veil_of(*cells_of(image)))


def landscape(seed, width, height):
    """Coloured blocks, many of them nearly black, under a pale sky."""
    rng = np.random.default_rng(seed)
    blocks = 15 + 240 * rng.random((height // 3 + 1, width // 3 + 1, 1)) ** 2
    image = (blocks * rng.uniform(0.6, 1, (*blocks.shape[:2], 3))).repeat(3, 0).repeat(3, 1)[:height, :width]
    image[: height // 3] = 226, 219, 212
    return image.astype(np.uint8)


def under_haze(clear, far=0.55, near=0.55, air=215):
    through = np.linspace(far, near, len(clear))[:, None, None]
    return np.rint(clear * through + air * (1 - through)).astype(np.uint8)
