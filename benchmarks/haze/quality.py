"""How near each method brings hazy pictures to their clear twins."""

from collections import defaultdict
from pathlib import Path
from typing import Any, Callable, Dict, Iterable, Iterator, List, NamedTuple, Tuple

import cv2
import numpy as np

from ...runtime.apps.haze import METHODS
from ...runtime.apps.haze.dehazer import Dehazer
from ...runtime.camera.files.images import list_images
from ...runtime.camera.files.stills import read_image
from ...runtime.errors import InputError
from ...runtime.sim.scenes.scene import make_scene
from .peers import OpenCvDarkChannel
from .synthetic import KINDS, hazed

BEST_DB = 60.0  # stands for the infinity of a perfect copy, so that a mean can be taken
_WINDOW = 7


class Pair(NamedTuple):
    group: str
    hazy: np.ndarray
    clear: np.ndarray


def psnr_db(image: np.ndarray, truth: np.ndarray) -> float:
    return min(cv2.PSNR(image, truth), BEST_DB)


def ssim(image: np.ndarray, truth: np.ndarray) -> float:
    """Over even 7x7 windows that lie wholly inside, with sample variances, as scikit-image has it."""
    x, y, edge = image.astype(np.float32), truth.astype(np.float32), _WINDOW // 2
    mean_x, mean_y, squares, products = (
        cv2.blur(each, (_WINDOW, _WINDOW))[edge:-edge, edge:-edge] for each in (x, y, x * x + y * y, x * y)
    )
    both, each, sample = mean_x * mean_y, mean_x**2 + mean_y**2, _WINDOW**2 / (_WINDOW**2 - 1)
    light, detail = (0.01 * 255) ** 2, (0.03 * 255) ** 2
    likeness = (2 * both + light) * (2 * sample * (products - both) + detail)
    return float((likeness / ((each + light) * (sample * (squares - each) + detail))).mean())


def stored_pairs(folder: Path) -> Iterator[Pair]:
    """From hazy/NAME and clear/NAME. What comes before a name's first underscore is its group."""
    if not ((folder / "hazy").is_dir() and (folder / "clear").is_dir()):
        raise InputError(f"{folder}: no folders hazy and clear in it; give the folder that holds both")
    twins = {file.stem.casefold(): file for file in list_images(folder / "clear")}
    files = list_images(folder / "hazy")
    for file in files:
        if file.stem.casefold() not in twins:
            raise InputError(f"{file}: no picture of this name in {folder / 'clear'}; add it, or remove this")
    for file in files:
        hazy, clear = (read_image(each, cv2.IMREAD_COLOR) for each in (file, twins[file.stem.casefold()]))
        if hazy.shape != clear.shape:
            raise InputError(f"{file}: not the size of its clear twin; give both one size")
        prefix, underscore, _ = file.stem.partition("_")
        yield Pair(prefix if underscore and prefix.isalpha() else "", hazy, clear)


def made_pairs(seeds: range) -> Iterator[Pair]:
    """A simulated view for each seed, under each kind of haze in turn."""
    for seed in seeds:
        clear, kind = make_scene("hover", seed).render(0.0).left, KINDS[seed % len(KINDS)]
        yield Pair(kind, hazed(np.random.default_rng(seed), clear, kind), clear)


def score(pairs: Iterable[Pair]) -> List[Dict[str, Any]]:
    """A record for each method and group, and for the group "all"."""
    rows: Dict[Tuple[str, str], List[Tuple[float, float, float]]] = defaultdict(list)
    for group, hazy, clear in pairs:
        height, width = hazy.shape[:2]
        methods: Dict[str, Callable[[np.ndarray], np.ndarray]] = {
            **{method: Dehazer(width, height, method) for method in METHODS},
            "opencv": OpenCvDarkChannel(width, height),
            "untouched": np.asarray,
        }
        for name, dehaze in methods.items():
            kept_db, result = psnr_db(dehaze(clear), clear), dehaze(hazy)
            row = psnr_db(result, clear), ssim(result, clear), kept_db
            for each in dict.fromkeys(("all", group or "all")):
                rows[each, name].append(row)
    return [
        {
            "method": name,
            "group": group,
            "pairs": len(figures),
            **dict(zip(("psnr_db", "ssim", "clear_db"), np.mean(figures, axis=0).tolist())),
            "worst_clear_db": min(row[2] for row in figures),
        }
        for (group, name), figures in sorted(rows.items(), key=lambda item: item[0][0])
    ]
