"""Draws large things into the simulator's scenery, as textured faces."""

from functools import lru_cache
from typing import List, Tuple

import cv2
import numpy as np
from numpy.random import Generator

from .....runtime.camera.rig import Rig
from .....runtime.sim import textures
from .....runtime.sim.action import Action
from .....runtime.sim.scenery import Scenery
from .things import Thing

_SKIN = 256  # texels each way
_SKINS_IN_A_SCENE, _SKINS = 4, 400


@lru_cache(maxsize=_SKINS)
def _skin(number: int) -> np.ndarray:
    """Mostly plain paint with windows and lamps, as made things are; its alpha is a ragged outline."""
    rng = np.random.default_rng(number)
    if number % 5 == 0:
        return textures.figure(rng)
    picture = np.full((_SKIN, _SKIN, 3), rng.uniform(10, 245) * rng.uniform(0.8, 1, 3), np.uint8)
    alpha = np.zeros((_SKIN, _SKIN), np.uint8)
    for count in range(int(rng.choice((4, 10, 30, 200)))):
        middle = rng.integers(0, _SKIN, 2)
        half = (rng.uniform(0.15, 1, 2) * (1.4, 0.8) * 90 / np.sqrt(1 + count / 3)).astype(int) + 1
        colour = (rng.uniform(0, 255) * rng.uniform(0.75, 1, 3)).tolist()
        if rng.random() < 0.6:
            cv2.rectangle(picture, (middle - half).tolist(), (middle + half).tolist(), colour, -1)
        else:
            cv2.ellipse(picture, middle.tolist(), half.tolist(), rng.uniform(0, 180), 0, 360, colour, -1)
    for _ in range(rng.integers(2, 6)):
        middle, half = (
            rng.integers(108, 148, 2).tolist(),
            [int(rng.integers(70, 108)), int(rng.integers(20, 90))],
        )
        cv2.ellipse(alpha, middle, half, rng.uniform(0, 180), 0, 360, (255,), -1)
    shade = cv2.resize(rng.normal(1, 0.1, (12, 12)), (_SKIN, _SKIN), interpolation=cv2.INTER_CUBIC)
    return textures.mip_mapped(np.clip(picture * shade[..., None], 0, 255).astype(np.uint8), alpha)


class Traffic(Scenery):
    """Scenery with things in it. Call `move` before drawing each frame."""

    def __init__(self, rng: Generator, seed: int, rig: Rig, action: Action, things: List[Thing]) -> None:
        super().__init__(rng, seed, rig, action, None)
        first_skin, self._still = len(self.textures), len(self.panels)
        self.textures += tuple(_skin(int(each)) for each in rng.integers(_SKINS, size=_SKINS_IN_A_SCENE))
        self._tints = np.r_[self._tints, rng.uniform(0.7, 1.1, (_SKINS_IN_A_SCENE, 1)).repeat(3, axis=1)]
        self._faces: List[Tuple[Thing, np.ndarray]] = []
        for thing in things:
            skin = first_skin + int(rng.integers(_SKINS_IN_A_SCENE))
            for face in _faces(thing.size_m):
                self._faces.append((thing, face))
                self._add(
                    skin, face @ thing.axes(0), (0, _SKIN, 0, _SKIN), layer=0, cutout=not thing.size_m[0]
                )
        self.panels = np.array(self._records, self.panels.dtype)
        for texture in range(1, first_skin):  # tarmac and walls are far plainer than the painted scenery
            faded, contrast = self.panels["texture"] == texture, min(np.exp(rng.uniform(-3, 1)), 1)
            self.panels["tint"][faded] *= contrast
            self.panels["haze"][faded] += (1 - contrast) * rng.uniform(30, 170)
        self.frames, self.layers, self.middles_m = map(np.array, (self._frames, self._layers, self._middles))

    def move(self, time_s: float) -> None:
        placed = None
        for index, (thing, face) in enumerate(self._faces, self._still):
            if thing is not placed:
                placed, axes, middle_m = thing, thing.axes(time_s), thing.position(np.array(time_s))
            self.frames[index] = (face @ axes).T
            self.frames[index, :, 2] += middle_m
            self.middles_m[index] = middle_m


def _faces(size_m: np.ndarray) -> List[np.ndarray]:
    """Each face's two texel steps and its corner, as rows, in the thing's own axes."""
    x, y, z = np.diag(size_m)
    sides = [(y, z, -x), (-y, z, x), (-x, z, -y), (x, z, y), (x, y, -z), (y, x, z)]
    shown = sides if size_m[0] else sides[:2]
    return [np.array([u / _SKIN, v / _SKIN, (out - u - v) / 2]) for u, v, out in shown]
