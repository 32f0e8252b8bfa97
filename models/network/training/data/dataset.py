"""Gathers the clips to train on, and holds some scenes back."""

import os
from functools import partial
from typing import List, Optional, Sequence, Set, Tuple

import numpy as np
from tqdm import tqdm

from .....runtime.errors import InputError
from .....runtime.sim.workers import over_scenes
from ...forms import Form
from ..clips import HIT_S, Clip
from .footage import PIECE_FRAMES, labelled_clips
from .labels import Label
from .scenes import simulated_clip

HELD_BACK = 0.05


def gather(form: Form, scenes: int, labels: Sequence[Label], jobs: Optional[int], quiet: bool) -> List[Clip]:
    """Users' clips come first, so that a fault in one is found before the long rendering."""
    room = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") // 2 // int(np.prod(form.canvas_shape))
    if scenes * PIECE_FRAMES > room:
        raise InputError(f"--scenes {scenes}: too many for this memory; give at most {room // PIECE_FRAMES}")
    room -= scenes * PIECE_FRAMES
    clips: List[Clip] = []
    for label in tqdm(labels, unit="clip", leave=False, disable=quiet or None):
        pieces = labelled_clips(form, label, room)
        room -= sum(len(piece.times_s) for piece in pieces)
        clips += pieces
    return clips + over_scenes(partial(simulated_clip, form), range(scenes), jobs, quiet)


def split(clips: Sequence[Clip], seed: int) -> Tuple[List[Clip], List[Clip]]:
    """Those to train on and those to check on. Neighbouring frames are alike, so no scene is in both."""
    scenes = list(dict.fromkeys(clip.scene for clip in clips))
    threats = {clip.scene for clip in clips if np.isfinite(clip.truth[:, HIT_S]).any()}
    rng = np.random.default_rng(seed)
    held: Set[str] = set()
    for name, wanted in (("with a collision", True), ("that are harmless", False)):
        alike = [scene for scene in scenes if (scene in threats) == wanted]
        if len(alike) < 2:
            raise InputError(f"training needs two scenes {name}, and has {len(alike)}; add clips or --scenes")
        held.update(
            alike[index] for index in rng.permutation(len(alike))[: max(round(HELD_BACK * len(alike)), 1)]
        )
    return [clip for clip in clips if clip.scene not in held], [clip for clip in clips if clip.scene in held]
