"""Procedural textures for the scenery, fractal noise, and mipmaps."""

from functools import lru_cache
from typing import Any, Callable, Dict, List, Optional, Tuple

import cv2
import numpy as np
from numpy.random import Generator

SIZE = 1024
SKYLINE_ROWS = 110  # a backdrop's outline against the sky lies within its top rows
BACKDROPS = ("leaves", "clouded", "foliage", "facades", "brick", "stripes", "tiles")
GROUNDS = ("grass", "gravel", "paving")


def to_uint8(levels: np.ndarray) -> np.ndarray:
    return np.clip(levels, 0, 255).astype(np.uint8)


def mip_mapped(image: np.ndarray, alpha: Optional[np.ndarray] = None) -> np.ndarray:
    """Packs mip levels down to 4x4 as `draw_panels` reads them. Each is low-passed against aliasing."""
    level = cv2.cvtColor(image, cv2.COLOR_BGR2BGRA)
    if alpha is not None:
        level[..., 3] = alpha
    packed = np.zeros(len(level) * (3 * len(level) + 2), np.uint32)
    while True:
        size = len(level)
        soft = cv2.GaussianBlur(cv2.copyMakeBorder(level, 2, 3, 2, 3, cv2.BORDER_WRAP), (5, 5), 0.8)
        texels = soft.view(np.uint32)[2:-2, 2:-2, 0]  # with the first row and column again at the end
        pairs = packed[size * size :][: 2 * size * (size + 1)].reshape(size, size + 1, 2)
        pairs[..., 0], pairs[..., 1] = texels[:-1], texels[1:]
        if size == 4:
            return packed
        level = cv2.resize(level, (size // 2, size // 2), interpolation=cv2.INTER_AREA)


def fractal_noise(
    rng: Generator, size: Tuple[int, int], grain_px: float, slope: float, stretch: float = 1
) -> np.ndarray:
    """Fractal noise of about unit variance, from `grain_px` down, and `stretch` times wider than tall."""
    field: np.ndarray = np.zeros((1, 1), np.float32)
    weight = 1.0
    while grain_px >= 1.5:
        shape = int(size[1] / grain_px) + 2, int(size[0] / grain_px / stretch) + 2
        field = cv2.resize(field, shape[::-1], interpolation=cv2.INTER_CUBIC)
        field = field + np.float32(weight) * rng.standard_normal(shape, np.float32)
        grain_px, weight = grain_px / 2, weight * 2**-slope
    field = cv2.resize(field, size)
    return (field - field.mean()) / field.std()


def tiling_noise(rng: Generator, slope: float = 0.0, finest: int = SIZE, coarsest: int = 4) -> np.ndarray:
    """Fractal noise that tiles, of unit variance: 1/f at slope 0, and smoother above."""
    field = rng.standard_normal((coarsest, coarsest), np.float32)
    while len(field) < SIZE:
        field = np.ascontiguousarray(cv2.pyrUp(np.pad(field, 2, "wrap"))[4:-4, 4:-4])
        if len(field) <= finest:
            octave = rng.random(field.shape, np.float32) - np.float32(0.5)
            field += octave * np.float32(2 * (coarsest / len(field)) ** slope)
    return (field - field[::8, ::8].mean()) / field[::8, ::8].std()


def modulate(image: np.ndarray, gain: np.ndarray) -> np.ndarray:
    """Multiplies a BGR image by a float32 gain for each pixel."""
    return cv2.multiply(image, cv2.cvtColor(gain, cv2.COLOR_GRAY2BGR), dtype=cv2.CV_8U)


def cutout(
    rng: Generator, image: np.ndarray, alpha: np.ndarray, grid: Tuple[int, int], gain: Any = 1.0
) -> np.ndarray:
    """Makes a texture with alpha, shaded by `gain` and by random blotches on a coarse `grid`."""
    blotches = cv2.resize(rng.normal(1, 0.1, grid), alpha.shape[::-1], interpolation=cv2.INTER_CUBIC)
    return mip_mapped(to_uint8(image * (gain * blotches)[..., None]), alpha)


def _weathered(rng: Generator, image: np.ndarray, depth: float) -> np.ndarray:
    """Varies the brightness with fractal noise."""
    return modulate(image, 1 + np.float32(depth) * tiling_noise(rng, -0.1))


def _random_colours(rng: Generator, count: int, saturation: float) -> np.ndarray:
    return np.clip(
        rng.uniform(20, 235, (count, 1)) * np.exp(saturation * rng.normal(size=(count, 3))), 0, 255
    )


def _dead_leaves(
    rng: Generator, colours: np.ndarray, radii_px: Tuple[float, float], boxes: float = 0
) -> np.ndarray:
    """The dead leaves model: overlapping shapes whose sizes follow natural scenes' inverse cube law."""
    count, margin = len(colours), int(radii_px[1]) + 1
    image = np.zeros((SIZE + 2 * margin, SIZE + 2 * margin, 3), np.uint8)
    radii = rng.uniform(radii_px[1] ** -2, radii_px[0] ** -2, count) ** -0.5
    shapes = np.c_[rng.integers(margin, SIZE + margin, (count, 2)), radii, radii * rng.uniform(0.4, 1, count)]
    angles = np.where(rng.random(count) < boxes, -1, rng.integers(0, 180, count)).tolist()
    for (x, y, long, short), angle, colour in zip(shapes.astype(int).tolist(), angles, colours.tolist()):
        if angle < 0:
            cv2.rectangle(image, (x - short, y - long), (x + short, y + long), colour, -1)
        else:
            cv2.ellipse(image, (x, y), (long, short), angle, 0, 360, colour, -1)
    for view in (image, image.swapaxes(0, 1)):  # what hangs over one edge comes in at the other
        for over, under in (
            (view[:margin], view[SIZE:][:margin]),
            (view[-margin:], view[margin : 2 * margin]),
        ):
            np.copyto(under, over, where=over.any(axis=2, keepdims=True))
    image = np.ascontiguousarray(image[margin:-margin, margin:-margin])
    bare = cv2.inRange(image, np.zeros(3), np.zeros(3))
    return cv2.add(image, (*(0.55 * colours.mean(axis=0)), 0), dst=image, mask=bare)


def _leaves(rng: Generator) -> np.ndarray:
    colours = _random_colours(rng, 14000, rng.uniform(0.1, 0.35))
    return _weathered(rng, _dead_leaves(rng, colours, (rng.uniform(3, 6), 90), rng.random()), 0.12)


def _clouded(rng: Generator) -> np.ndarray:
    fields = cv2.merge(
        [
            tiling_noise(rng, rng.uniform(-0.2, 0.2)),
            tiling_noise(rng, 0.2, 256),
            tiling_noise(rng, 0.2, 256),
        ]
    )
    mixing = np.c_[np.full(3, rng.uniform(35, 55)), rng.normal(0, 14, (3, 2)), rng.uniform(100, 140, 3)]
    return to_uint8(cv2.transform(fields, mixing))


def _foliage(rng: Generator) -> np.ndarray:
    leaf = np.array([rng.uniform(30, 70), rng.uniform(100, 140), rng.uniform(55, 135)])
    colours = np.clip(leaf * np.exp(rng.normal(0, 0.45, (20000, 1)) + rng.normal(0, 0.1, (20000, 3))), 1, 255)
    colours[rng.random(20000) < 0.015] = (240, 225, 210)  # sky through the gaps
    return _weathered(rng, _dead_leaves(rng, colours, (3, 22)), 0.35)


def _facades(rng: Generator) -> np.ndarray:
    image = np.empty((SIZE, SIZE, 3), np.uint8)
    ends = np.r_[0, np.sort(rng.choice(np.arange(64, SIZE, 64), 5, replace=False)), SIZE]
    for left, right, wall in zip(ends, ends[1:], _random_colours(rng, 6, 0.13) * 0.75 + 50):
        house, frame = image[:, left:right], _random_colours(rng, 1, 0.05)[0].tolist()
        house[:] = wall
        house[:, :3] = wall / 3
        across, down = rng.integers(14, 44), rng.integers(24, 56)
        wide, tall = int(across * rng.uniform(0.4, 0.75)), int(down * rng.uniform(0.45, 0.7))
        for y in range(8, SIZE, down):
            house[max(y - 7, 0) : y - 5] = wall * 0.75
            for x in range(8, right - left - wide, across):
                house[y : y + tall, x : x + wide] = frame
                glass = rng.uniform(15, 70) if rng.random() < 0.8 else rng.uniform(120, 240)
                house[y + 2 : y + tall - 1, x + 1 : x + wide - 1] = glass, glass * 0.9, glass * 0.8
    return _weathered(rng, image, 0.08)


def _masonry(rng: Generator, cell: Tuple[int, int], colour: Any, joint: float, stagger: int) -> np.ndarray:
    """Paints blocks with mortar between them. `cell` is the number of rows and columns."""
    blocks = np.asarray(colour) * (1 + rng.uniform(0.03, 0.18) * rng.normal(size=(*cell, 1)))
    y, x = np.arange(SIZE) * cell[0] / SIZE, np.arange(SIZE) * cell[1] / SIZE
    image = to_uint8(blocks)[:, x.astype(int)][y.astype(int)]
    image[:, x % 1 < 2 * cell[1] / SIZE] = image[y % 1 < 2 * cell[0] / SIZE] = joint
    odd = y.astype(int) % 2 == 1
    image[odd] = np.roll(image[odd], stagger * SIZE // (2 * cell[1]), axis=1)
    return _weathered(rng, np.ascontiguousarray(image), 0.09)


def _brick(rng: Generator) -> np.ndarray:
    across = int(rng.integers(28, 84))
    colour = np.array([65, 85, 160]) * rng.uniform(0.7, 1.3) * rng.uniform(0.88, 1.12, 3)
    return _masonry(rng, (2 * int(1.2 * across), across), colour, rng.uniform(150, 215), 1)


def _tiles(rng: Generator) -> np.ndarray:
    across = int(rng.integers(16, 80))
    return _masonry(
        rng, (across, across), _random_colours(rng, 1, 0.15)[0] * 0.6 + 90, rng.uniform(20, 70), 0
    )


def _stripes(rng: Generator) -> np.ndarray:
    bars = np.arange(SIZE) * rng.integers(24, 128) / SIZE % 1 < rng.uniform(0.25, 0.6)
    row = np.where(
        bars[:, None], _random_colours(rng, 1, 0.2) * 0.4, _random_colours(rng, 1, 0.15) * 0.5 + 115
    )
    return _weathered(rng, np.tile(row.astype(np.uint8), (SIZE, 1, 1)), 0.05)


def _grass(rng: Generator) -> np.ndarray:
    fields = cv2.merge([tiling_noise(rng, -0.3), tiling_noise(rng, 0.2, 256)])
    mixing = np.array([[17, 5, 70], [27, 2, 118], [23, 9, rng.uniform(85, 125)]])
    return to_uint8(cv2.transform(fields, mixing))


def _gravel(rng: Generator) -> np.ndarray:
    colours = (_random_colours(rng, 16000, 0.06) * 0.7 + 60) * (0.85, 0.95, 1)
    return _weathered(rng, _dead_leaves(rng, colours, (3, 20)), 0.18)


def _paving(rng: Generator) -> np.ndarray:
    across = 2 * int(rng.integers(8, 20))
    return _masonry(rng, (across, across), rng.uniform(110, 170) * rng.uniform(0.92, 1.08, 3), 55, 1)


def _sky(rng: Generator, cloudy: bool) -> np.ndarray:
    """Paints a sky with the horizon at the bottom."""
    height = np.linspace(1, 0, SIZE, dtype=np.float32)[:, None, None] ** 0.5
    column = (1 - height) * (240, 228, 215) + height * np.array([225, 150, 90]) * rng.uniform(0.9, 1.1, 3)
    clear = np.repeat(column.astype(np.uint8), SIZE, axis=1)
    if not cloudy:
        return clear
    cover = np.clip(tiling_noise(rng, 0.55, 512, 8) + np.float32(rng.uniform(-0.1, 1)), 0, 1)
    cloud = to_uint8(225 + 20 * tiling_noise(rng, 0.5, 256, 8))
    return cv2.blendLinear(cv2.cvtColor(cloud, cv2.COLOR_GRAY2BGR), clear, cover, 1 - cover)


def _skyline(rng: Generator, style: str) -> np.ndarray:
    """The alpha channel that cuts a backdrop's top edge."""
    if style == "facades":
        tops = np.repeat(rng.uniform(16, SKYLINE_ROWS - 20, 8), SIZE // 8)
    elif style in ("leaves", "clouded", "foliage"):
        ragged = tiling_noise(rng, 0.25, 256, 8)[:SKYLINE_ROWS]
        tops = np.clip(60 + 22 * ragged, 16, SKYLINE_ROWS - 1)
    else:
        tops = np.full(SIZE, 16)
    alpha = np.full((SIZE, SIZE), 255, np.uint8)
    alpha[:SKYLINE_ROWS][np.arange(SKYLINE_ROWS)[:, None] < tops] = 0
    return alpha


def figure(rng: Generator) -> np.ndarray:
    """Paints a standing person, who fills the height of a 256-texel cut-out."""
    shirt, trousers, hair = _random_colours(rng, 3, 0.3) * [[1], [0.5], [0.3]]
    skin = np.array([120, 150, 205]) * rng.uniform(0.4, 1.1)
    strokes: List[Any] = []
    for side in (-1, 1):
        elbow, hand = (side * rng.uniform(30, 40), 96), (side * rng.uniform(15, 45), rng.uniform(60, 135))
        strokes += [((side * 11, 135), (side * rng.uniform(12, 24), 246), 19, trousers)]
        strokes += [((side * 9, 62), (side * 7, 122), 30, shirt), ((side * 23, 56), elbow, 13, shirt)]
        strokes += [(elbow, hand, 10, skin)]
    strokes += [((0, 30), (0, 44), 10, skin), ((0, 17), (0, 20), 24, hair), ((0, 24), (0, 28), 20, skin)]
    image, alpha = np.full((256, 256, 3), shirt / 2, np.uint8), np.zeros((256, 256), np.uint8)
    for start, end, width, colour in strokes:
        ends = [(int(128 + x), int(y)) for x, y in (start, end)]
        cv2.line(image, ends[0], ends[1], colour.tolist(), width + 2)
        cv2.line(alpha, ends[0], ends[1], (255,), width, cv2.LINE_AA)
    roundness = 0.6 + 0.4 * np.minimum(cv2.distanceTransform(alpha, cv2.DIST_L2, 3) / 8, 1)
    return cutout(rng, image, alpha, (32, 64), roundness)


_PAINTERS: Dict[str, Callable[[Generator], np.ndarray]] = {
    "leaves": _leaves,
    "clouded": _clouded,
    "foliage": _foliage,
    "facades": _facades,
    "brick": _brick,
    "stripes": _stripes,
    "tiles": _tiles,
    "grass": _grass,
    "gravel": _gravel,
    "paving": _paving,
    "clear": lambda rng: _sky(rng, cloudy=False),
    "cloudy": lambda rng: _sky(rng, cloudy=True),
}


@lru_cache(maxsize=len(_PAINTERS) + 4)
def texture(style: str, variant: int) -> np.ndarray:
    """Returns the mipmapped texture of a style. Each `variant` is a different random one."""
    rng = np.random.default_rng([list(_PAINTERS).index(style), variant])
    return mip_mapped(_PAINTERS[style](rng), _skyline(rng, style) if style in BACKDROPS else None)


def photograph(image: np.ndarray) -> np.ndarray:
    """Makes a texture of a photograph."""
    shrinking = min(image.shape[:2]) > SIZE
    return mip_mapped(
        cv2.resize(image, (SIZE, SIZE), interpolation=cv2.INTER_AREA if shrinking else cv2.INTER_CUBIC)
    )
