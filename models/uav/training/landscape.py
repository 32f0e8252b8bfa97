"""Paints the backgrounds that the general model is trained on: sky, clouds, woods, houses and masts."""

from typing import Any

import cv2
import numpy as np
from numpy.random import Generator

from ....runtime.sim.scenes.textures import fractal_noise, modulate, to_uint8

WIDTH, HEIGHT = 640, 448
_SUPERSAMPLING = 2  # things on the ground are drawn this much larger, and then shrunk


def _sky(rng: Generator) -> np.ndarray:
    blue = rng.random() ** 0.5 if rng.random() < 0.7 else 0.0
    top = rng.uniform(150, 250) * (1 - blue * np.array([0, 0.32, 0.58])) * rng.uniform(0.95, 1.05, 3)
    low = top + (rng.uniform(150, 255) * rng.uniform(0.9, 1, 3) - top) * rng.uniform(0.2, 1)
    down = np.linspace(0, 1.2, HEIGHT)[:, None, None] ** rng.uniform(1, 2.5)
    sky = np.repeat((top + (low - top) * down).astype(np.float32), WIDTH, axis=1)
    for _ in range(rng.choice(3, p=(0.3, 0.45, 0.25))):
        shape = fractal_noise(
            rng, (WIDTH, HEIGHT), rng.uniform(20, 140), rng.uniform(0.6, 1.2), rng.uniform(1.2, 3)
        )
        cover = np.clip((shape - rng.uniform(-0.8, 2)) * rng.uniform(0.4, 2.2), 0, 1) * rng.uniform(0.4, 1)
        lit = shape - np.roll(shape, rng.integers(2, 9), axis=0)
        cloud = top.max() * rng.uniform(0.72, 1.2) + rng.uniform(0, 25) * lit - rng.uniform(0, 12) * shape
        tint = rng.uniform(0.92, 1.02, (3, 1))
        cover = cover.astype(np.float32)
        sky = cv2.blendLinear(cv2.transform(cloud.astype(np.float32), tint), sky, cover, 1 - cover)
    return to_uint8(sky)


def _earth_colour(rng: Generator, low: float, high: float) -> np.ndarray:
    hue = ((0.55, 1, 0.7), (0.55, 0.85, 1.1), (0.95, 0.95, 0.95), (1.2, 1, 0.85))[rng.integers(4)]
    return rng.uniform(low, high) * np.array(hue) * rng.uniform(0.9, 1.1, 3)


def _line(canvas: np.ndarray, start: Any, end: Any, colour: np.ndarray, width_px: float) -> None:
    ends = [(int(_SUPERSAMPLING * x), int(_SUPERSAMPLING * y)) for x, y in (start, end)]
    cv2.line(canvas, ends[0], ends[1], colour.tolist(), max(int(_SUPERSAMPLING * width_px), 1))


def _polygon(canvas: np.ndarray, corners: Any, colour: np.ndarray) -> None:
    cv2.fillPoly(canvas, [(_SUPERSAMPLING * np.asarray(corners)).astype(np.int32)], colour.tolist())


def _tree(
    rng: Generator, canvas: np.ndarray, foot: np.ndarray, tall: float, kind: int, colour: np.ndarray
) -> None:
    """Draws a tree: `kind` 0 is bare, 1 a conifer and 2 in leaf."""
    top = foot - (rng.normal(0, 0.04) * tall, tall)
    count = int(12 + tall * (1.2, 1.5, 4)[kind])
    up = rng.uniform(0.25, 1, (count, 1))
    starts, aside = foot + (top - foot) * up, rng.uniform(-1, 1, (count, 1))
    if kind == 0:
        ends = starts + tall * (1.15 - up) * np.c_[0.35 * aside, -rng.uniform(0.15, 0.5, count)]
    elif kind == 1:
        ends = starts + tall * (1.03 - up) * np.c_[0.35 * aside, rng.uniform(0, 0.2, count)]
    else:
        starts = starts + tall * np.sqrt((1.02 - up) * (up - 0.2)) * np.c_[aside, 0 * aside]
        ends = starts + rng.normal(0, 1 + tall / 70, (count, 2))
    for shade, lines in enumerate(
        np.array_split((_SUPERSAMPLING * np.stack([starts, ends], 1)).astype(np.int32), 3)
    ):
        width = 1 if kind == 0 else 2 + int(tall / 40)
        cv2.polylines(canvas, list(lines), False, (colour * (0.7 + 0.3 * shade)).tolist(), width)
    if kind != 1:
        trunk = colour * (rng.uniform(1.5, 2.4) if rng.random() < 0.25 else 0.6)
        _line(canvas, foot, foot + (top - foot) * (0.85 - 0.25 * kind), trunk, tall / 60)


def _wood(rng: Generator, canvas: np.ndarray, ground: Any, tall: float) -> None:
    left = -20 if rng.random() < 0.4 else rng.uniform(-100, WIDTH)
    right = WIDTH + 20 if left == -20 else left + rng.uniform(10, 300)
    kind, colour = int(rng.integers(3)), _earth_colour(rng, 25, 110)
    dense = rng.random() < 0.6
    if dense:
        xs = np.linspace(left, right, 60)
        rise = tall * np.minimum(rng.uniform(0.4, 0.65, 60), np.minimum(xs - left, right - xs) / tall)
        _polygon(canvas, np.c_[xs, ground(xs) - rise], colour * 0.6)
    for x in rng.uniform(
        left, right, min(int((right - left) / tall * rng.uniform(2, 8 + 8 * dense)) + 1, 130)
    ):
        own_kind = kind if rng.random() < 0.85 else int(rng.integers(3))
        shade = colour * rng.uniform(0.7, 1.3)
        _tree(rng, canvas, np.array([x, ground(x)]), tall * rng.uniform(0.65, 1.1), own_kind, shade)


def _house(rng: Generator, canvas: np.ndarray, x: float, y: float) -> None:
    wide = np.exp(rng.uniform(1, 4.4))
    tall, wall = wide * rng.uniform(0.25, 0.8), rng.uniform(70, 255) * rng.uniform(0.85, 1, 3)
    _polygon(canvas, [(x, y), (x + wide, y), (x + wide, y - tall), (x, y - tall)], wall)
    roof = [(x, y - tall), (x + wide, y - tall), (x + wide * rng.random(), y - tall * rng.uniform(1, 1.6))]
    _polygon(canvas, roof, _earth_colour(rng, 30, 130))
    for along in np.arange(0.15, 0.9, rng.uniform(0.15, 0.5)) * wide:
        _line(canvas, (x + along, y - tall * 0.4), (x + along, y - tall * 0.65), wall * 0.25, wide / 14)


def _mast(rng: Generator, canvas: np.ndarray, x: float, y: float) -> None:
    tall, width = np.exp(rng.uniform(2.5, 5.5)), rng.uniform(0.7, 5)
    colour, top = rng.uniform(25, 230) * rng.uniform(0.8, 1, 3), np.array([x + rng.normal(0, 2), y - tall])
    _line(canvas, (x, y), top, colour, width)
    if rng.random() < 0.6:  # a lamp, a sign or a crossbar
        ends = top + np.c_[(-1, 1) * rng.uniform(0, 4 + tall / 12, 2), (0, 0)]
        _line(canvas, ends[0], ends[1], colour * rng.uniform(0.4, 1.2, 3), width * rng.uniform(0.7, 2.2))
    if rng.random() < 0.15:
        _line(canvas, (0, top[1] + rng.normal(0, 30)), (WIDTH, top[1] + rng.normal(0, 30)), colour / 3, 0.5)


def paint_landscape(rng: Generator) -> np.ndarray:
    """Paints a BGR landscape of WIDTH by HEIGHT. One in eight is all sky."""
    sky = _sky(rng)
    if rng.random() < 0.125:
        return sky
    horizon, tilt = HEIGHT * rng.uniform(0.5, 1.08), rng.normal(0, 0.03)
    canvas = cv2.resize(sky, None, fx=_SUPERSAMPLING, fy=_SUPERSAMPLING)
    xs = np.linspace(0, WIDTH, 320)

    def band(tops: np.ndarray, colour: np.ndarray) -> None:
        _polygon(canvas, [(0, 2 * HEIGHT), *np.c_[xs, tops], (WIDTH, 2 * HEIGHT)], colour)

    def ground(x: Any) -> Any:
        return horizon + tilt * (x - WIDTH / 2)

    hills = fractal_noise(rng, (len(xs), 2), 100, rng.uniform(0.5, 1.1))[0]
    band(ground(xs) - rng.uniform(1, 9) * (2 + hills), _earth_colour(rng, 25, 100))
    for depth in np.sort(rng.random(rng.integers(1, 7))):
        band(
            ground(xs) + (HEIGHT - horizon) * depth**2 + rng.normal(0, 0.02) * xs, _earth_colour(rng, 40, 170)
        )
    for _ in range(rng.integers(0, 7)):
        _house(rng, canvas, x := rng.uniform(0, WIDTH), ground(x) + rng.uniform(-4, 14))
    for tall in np.sort(np.exp(rng.uniform(2.3, 5, rng.integers(0, 5)))):
        _wood(rng, canvas, ground, tall)
    for _ in range(rng.choice((0, 0, 1, 4, 9, 14))):
        _mast(rng, canvas, x := rng.uniform(0, WIDTH), ground(x) + rng.uniform(0, 70))
    for _ in range(rng.integers(0, 14)):  # stones, bushes, cars
        spot = np.array([x := rng.uniform(0, WIDTH), ground(x) + rng.exponential(35) - 6])
        _line(canvas, spot, spot + rng.normal(0, (5, 1)), _earth_colour(rng, 10, 240), rng.uniform(1, 5))
    picture = cv2.resize(canvas, (WIDTH, HEIGHT), interpolation=cv2.INTER_AREA)
    solid = np.minimum(cv2.cvtColor(cv2.absdiff(picture, sky), cv2.COLOR_BGR2GRAY), 30) / np.float32(30)
    grain = fractal_noise(rng, (WIDTH, HEIGHT), 24, rng.uniform(-0.3, 0.4), rng.uniform(0.7, 3))
    return modulate(picture, 1 + np.float32(rng.uniform(0.02, 0.2)) * solid * grain)
